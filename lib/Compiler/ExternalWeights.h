// Weights that an MLIR file leaves in a safetensors file beside it:
//
//   module attributes {gemcut.weights = "model.safetensors"} {
//     ... arith.constant dense_resource<fc.weight> : tensor<8x32xf16>

#ifndef GEMCUT_LIB_COMPILER_EXTERNALWEIGHTS_H
#define GEMCUT_LIB_COMPILER_EXTERNALWEIGHTS_H

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

/// Gives each resource of `module` that has no data the tensor of its name,
/// which stays in the mapped file. A relative path starts at the folder of
/// `fileName`. Throws BadInput, which names the file.
void loadExternalWeights(mlir::ModuleOp module, std::string_view fileName);

} // namespace gemcut

#endif // GEMCUT_LIB_COMPILER_EXTERNALWEIGHTS_H
