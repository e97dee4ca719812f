#include "gemcut/Compiler/Workbench.h"

#include "ExternalWeights.h"
#include "TileInput.h"

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Passes.h"
#include "gemcut/Support/Nesting.h"
#include "gemcut/Support/Text.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace gemcut {

static DialectRegistry createRegistry() {
  DialectRegistry registry;
  registerDialects(registry);
  return registry;
}

Workbench::Workbench()
    : ownContext(createRegistry(), MLIRContext::Threading::DISABLED) {
  ownContext.printOpOnDiagnostic(false);
  ownContext.getDiagEngine().registerHandler(
      [this](Diagnostic &diagnostic) { record(diagnostic); });
}

void Workbench::record(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
    return;
  std::string place;
  if (auto at = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>())
    place = concat(at.getFilename().str(), ":", at.getLine(), ":",
                   at.getColumn(), ": ");
  if (auto name = diagnostic.getLocation()->findInstanceOf<NameLoc>();
      name && !name.getName().strref().starts_with("gemcut."))
    place += concat(printable(name.getName().str()), ": ");
  // A pass that refuses several ops names them all.
  if (error && error->kind() == ErrorKind::BadInput && !suspect && isInPass)
    error.emplace(ErrorKind::BadInput,
                  concat(error->what(), "\n", place, diagnostic.str()));
  if (error)
    return;
  if (isInternalError(diagnostic))
    error.emplace(ErrorKind::Internal, place + diagnostic.str());
  else if (suspect)
    error.emplace(
        ErrorKind::Internal,
        concat(place, internalErrorPrefix, *suspect, ": ", diagnostic.str()));
  else
    error.emplace(ErrorKind::BadInput, place + diagnostic.str());
}

OwningOpRef<ModuleOp> Workbench::parse(std::string_view source,
                                       std::string_view fileName) {
  if (!isBytecode(llvm::MemoryBufferRef(source, fileName)))
    requireShallow(source, fileName);
  // The lexer needs a terminating zero.
  OwningOpRef<ModuleOp> module =
      parseSourceString<ModuleOp>(std::string(source), &ownContext, fileName);
  check(success(bool(module)));
  loadExternalWeights(*module, fileName);
  return module;
}

OwningOpRef<ModuleOp> Workbench::parseFunction(std::string_view source,
                                               std::string_view fileName) {
  return takeFunction(parse(source, fileName), fileName);
}

OwningOpRef<ModuleOp> Workbench::takeFunction(OwningOpRef<ModuleOp> module,
                                              std::string_view fileName) {
  if (holdsTilePrograms(*module)) {
    Operation *reference = findReference(*module);
    if (!reference)
      throwBadInput(fileName, " needs one function on tensors, which its "
                              "kernels are checked against; `compile --emit "
                              "gemcut` prints that of a problem");
    OwningOpRef<ModuleOp> alone = ModuleOp::create(module->getLoc());
    alone->push_back(reference->clone());
    module = std::move(alone);
  }
  Block &body = *module->getBody();
  if (!llvm::hasSingleElement(body) || !isa<func::FuncOp>(body.front()))
    throwBadInput(fileName, " must hold one function, and nothing else");
  PassManager passes(&ownContext);
  passes.addPass(createUpgrade());
  // The pass would load several dialects that other functions have no use for.
  if (ownContext.getLoadedDialect("tosa"))
    passes.addPass(createImportTosa());
  run(passes, *module);
  return module;
}

void Workbench::run(PassManager &passes, Operation *root, Author author) {
  // Instrumentation cannot tell a pass from the verifier behind it, but an
  // action spans the pass alone.
  std::string last = "a pass";
  ownContext.registerActionHandler(
      [&](function_ref<void()> work, const tracing::Action &action) {
        const auto *execution = dyn_cast<PassExecutionAction>(&action);
        if (!execution)
          return work();
        std::string name = execution->getPass().getArgument().str();
        last = name;
        suspect = author == Author::Compiler ? std::optional("in " + name)
                                             : std::nullopt;
        isInPass = true;
        work();
        isInPass = false;
        suspect = "after " + name;
        if (name == "gemcut-to-tile")
          author = Author::Compiler;
      });
  llvm::scope_exit restore([&] {
    ownContext.registerActionHandler(nullptr);
    suspect.reset();
    isInPass = false;
  });

  LogicalResult result = failure();
  try {
    result = passes.run(root);
  } catch (const Error &escaped) {
    throwInternal(concat("an exception left ", last, ": ", escaped.what()));
  }
  if (failed(result) && !error)
    throwInternal(concat(last, " failed without a diagnostic"));
  check(result);
}

void Workbench::check(LogicalResult result) {
  std::optional<Error> first = std::exchange(error, std::nullopt);
  if (succeeded(result))
    return;
  checkInvariant(first.has_value(), "a failure comes with a diagnostic");
  throw Error(*first);
}

} // namespace gemcut
