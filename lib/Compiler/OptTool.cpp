#include "Pipeline.h"

#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Support/Error.h"
#include "gemcut/Support/Nesting.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

/// MLIR's own main, with a guard for its recursive parser.
static bool run(const std::string &input, const std::string &output,
                mlir::DialectRegistry &registry) {
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  std::string reason;
  std::unique_ptr<llvm::MemoryBuffer> source =
      config.shouldShowDialects() || config.shouldListPasses()
          ? llvm::MemoryBuffer::getMemBuffer("")
          : mlir::openInputFile(input, &reason);
  if (!source)
    throw gemcut::Error(gemcut::ErrorKind::BadInput, reason);
  if (!mlir::isBytecode(*source))
    gemcut::requireShallow(source->getBuffer(), input);

  std::unique_ptr<llvm::ToolOutputFile> file =
      mlir::openOutputFile(output, &reason);
  if (!file)
    throw gemcut::Error(gemcut::ErrorKind::BadInput, reason);
  if (failed(MlirOptMain(file->os(), std::move(source), registry, config)))
    return false;
  file->keep();
  return true;
}

int gemcut::runOptTool(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipeline();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  llvm::InitLLVM handlers(argc, argv);
  auto [input, output] = mlir::registerAndParseCLIOptions(
      argc, argv, "Runs Gemcut's passes\n", registry);
  try {
    return run(input, output, registry) ? 0
                                        : static_cast<int>(ErrorKind::BadInput);
  } catch (const Error &error) {
    llvm::errs() << error.what() << '\n';
    return static_cast<int>(error.kind());
  }
}
