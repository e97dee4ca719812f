#include "Pipeline.h"

#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Support/Error.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int gemcut::runOptTool(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  registerPassesAndPipeline();
  mlir::registerCanonicalizerPass();
  mlir::registerCSEPass();
  mlir::LogicalResult result =
      mlir::MlirOptMain(argc, argv, "Runs Gemcut's passes\n", registry);
  return succeeded(result) ? 0 : static_cast<int>(ErrorKind::BadInput);
}
