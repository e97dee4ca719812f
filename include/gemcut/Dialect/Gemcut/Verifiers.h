// Checks that contractions and the tile dialect share.

#ifndef GEMCUT_DIALECT_GEMCUT_VERIFIERS_H
#define GEMCUT_DIALECT_GEMCUT_VERIFIERS_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::ir {

/// There is one view for each tensor or buffer, and it stays inside. None has a
/// packed type.
mlir::LogicalResult verifyViews(mlir::Operation *op, mlir::TypeRange buffers,
                                llvm::ArrayRef<View> views);

/// The same for left and right operands, which may have packed types and
/// prologues.
mlir::LogicalResult verifyMatrixOperands(mlir::Operation *op,
                                         mlir::ValueRange operands,
                                         llvm::ArrayRef<View> views);

/// The same for outputs, the last of which have `reductions`, which may be
/// null.
mlir::LogicalResult verifyOutputs(mlir::Operation *op, mlir::TypeRange outputs,
                                  llvm::ArrayRef<View> views,
                                  mlir::ArrayAttr reductions);

/// GPUs have instructions for each op of `body`, which is a `place` such as "an
/// epilogue".
mlir::LogicalResult verifySteps(mlir::Block &body, llvm::StringRef place);
/// `region` is scalar arithmetic from `first` and one element of each of
/// `others` to one of each output.
mlir::LogicalResult verifyArithmetic(mlir::Operation *op, mlir::Region &region,
                                     mlir::Type first, mlir::TypeRange others,
                                     mlir::TypeRange outputs);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_VERIFIERS_H
