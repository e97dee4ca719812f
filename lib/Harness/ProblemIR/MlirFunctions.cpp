// The functions of an MLIR file, as requests.

#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"
#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Harness/ProblemIR/Modules.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace gemcut {

/// The problem of a function that returns one op of its arguments, in order.
static std::optional<Problem> problemOf(func::FuncOp function) {
  Operation *op =
      function.isDeclaration() ? nullptr : &function.front().front();
  if (!op || !ir::hasStaticShapes(op) ||
      !isa_and_present<func::ReturnOp>(op->getNextNode()) ||
      !llvm::equal(op->getNextNode()->getOperands(), op->getResults()) ||
      !llvm::equal(op->getOperands(), function.getArguments()))
    return std::nullopt;
  std::optional<Problem> problem = describeOp(op);
  if (!problem || llvm::none_of(op->getOperands(), ir::isConstant))
    return problem;
  // Of the ways to mark constants, a problem can state only one.
  auto gemm = dyn_cast<ir::GemmOp>(op);
  auto conv = dyn_cast<ir::ConvOp>(op);
  problem->constantB =
      gemm || (conv && conv.getDirection() != ir::Direction::BackwardWeight);
  for (Value operand : op->getOperands())
    if (!problem->constantB ||
        ir::isConstant(operand) != (operand == op->getOperand(1) ||
                                    (gemm && operand == gemm.getBScales())))
      return std::nullopt;
  return problem;
}

/// Keeps the locations, so that errors still point into the whole file.
static std::string textOf(func::FuncOp function) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  // MLIR prints the resources only of an op that has no parent.
  OwningOpRef<func::FuncOp> alone = function.clone();
  alone->print(stream, OpPrintingFlags().enableDebugInfo());
  return text;
}

std::vector<Request> readMlirFunctions(std::string_view source,
                                       std::string_view fileName) {
  Workbench bench;
  OwningOpRef<ModuleOp> module = bench.parse(source, fileName);
  if (holdsTilePrograms(*module)) {
    Request request = {};
    request.hasProblem = false;
    request.function = std::make_shared<MlirFunction>(
        MlirFunction{std::string(source), std::string(fileName)});
    module->walk([&](tile::KernelOp kernel) {
      request.problem.name = kernel.getName().str();
      return WalkResult::interrupt();
    });
    return {request};
  }
  bool hasSeveral = !llvm::hasSingleElement(*module->getBody());
  std::vector<Request> requests;
  for (auto function : module->getOps<func::FuncOp>()) {
    Request &request = requests.emplace_back();
    if (std::optional<Problem> problem = problemOf(function)) {
      validate(*problem);
      request.problem = *problem;
    } else {
      request.hasProblem = false;
      request.function = std::make_shared<MlirFunction>(
          MlirFunction{hasSeveral ? textOf(function) : std::string(source),
                       std::string(fileName), hasSeveral});
    }
    request.problem.name = function.getName().str();
  }
  if (requests.empty())
    throwBadInput(fileName, " has no function");
  return requests;
}

std::optional<Problem> problemAt(const MlirFunction &function,
                                 std::span<const int64_t> sizes) {
  Workbench bench;
  OwningOpRef<ModuleOp> module =
      bench.parse(function.source, function.fileName);
  if (holdsTilePrograms(*module))
    return std::nullopt;
  module = bench.takeFunction(std::move(module), function.fileName);
  auto only = cast<func::FuncOp>(module->front());
  // Contractions with symbols are past being a problem.
  if (ir::SizeVariant::of(only))
    return std::nullopt;
  bench.check(fixSizes(only, {sizes.data(), sizes.size()}));
  return problemOf(only);
}

void nameBuffers(Plan &plan, const Problem &problem) {
  Workbench bench;
  OwningOpRef<ModuleOp> module = buildModule(bench.context(), problem);
  auto function = cast<func::FuncOp>(module->front());
  SmallVector<DictionaryAttr> attributes;
  function.getAllArgAttrs(attributes);
  function.getAllResultAttrs(attributes);
  for (auto [buffer, named] : llvm::zip(plan.buffers, attributes))
    if (buffer.isOperand())
      buffer.name = named.getAs<StringAttr>(ir::nameAttrName).str();
}

} // namespace gemcut
