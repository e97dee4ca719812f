// The steps of gemcut-simplify-linalg. They run before dynamic sizes have
// symbols, and leave the ops that they replace dead.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_IMPORT_REWRITES_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_IMPORT_REWRITES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace gemcut::import {

void simplifyBody(mlir::linalg::GenericOp op);
/// Makes an operand of each tensor that the body only permutes or broadcasts.
void readAsOperands(mlir::linalg::GenericOp op);
/// Leaves one result and one combiner, if the op has others that are known.
void splitReduction(mlir::linalg::GenericOp op);
/// Returns whether it has found one that ends in `op`.
bool narrowVariance(mlir::linalg::GenericOp op);
void raiseConvolution(mlir::Operation *op);
void useSignlessBytes(mlir::func::FuncOp function);

using Body = llvm::function_ref<mlir::Value(mlir::ImplicitLocOpBuilder &,
                                            mlir::ValueRange)>;
/// A tensor.empty with the shape of `like`.
mlir::Value createEmptyLike(mlir::ImplicitLocOpBuilder &builder,
                            mlir::Value like, mlir::Type element);
/// An elementwise op on `inputs` of one shape.
mlir::Value createMap(mlir::ImplicitLocOpBuilder &builder,
                      mlir::ValueRange inputs, mlir::Type element, Body body);
/// Gives `op` one more input, and returns its element.
mlir::BlockArgument addInput(mlir::linalg::GenericOp op, mlir::Value tensor,
                             mlir::AffineMap map);

/// An index of a body that always equals the position in one of its loops.
struct LoopIndex {
  unsigned loop;
  /// Whether it would be zero if the dimension were of size one.
  bool broadcasts = false;
};
std::optional<LoopIndex> loopBehind(mlir::Value index);

/// The same value from a shorter formula in f32, if `op` ends torch-mlir's GELU
/// of a 16-bit float. Else null.
mlir::Value asGelu(mlir::ImplicitLocOpBuilder &builder, mlir::arith::MulFOp op);

} // namespace gemcut::import

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_IMPORT_REWRITES_H
