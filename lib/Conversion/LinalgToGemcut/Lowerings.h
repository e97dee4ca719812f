// Each adds the contractions of one op before it, and returns their results.
// They throw Error where a view is too large.

#ifndef GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_LOWERINGS_H
#define GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_LOWERINGS_H

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

namespace gemcut::ir {

using Results = llvm::SmallVector<mlir::Value, 3>;

Results lower(GemmOp op);
Results lower(ConvOp op);
/// Adds linalg ops, and leaves it to gemcut-fuse to make contractions of them.
Results lower(LayerNormOp op);
Results lower(AmaxOp op);
Results lower(KhatriRaoOp op);
/// These two add gemcut.attend ops.
Results lower(AttentionOp op);
Results lower(AttentionBackwardOp op);
/// A gemcut.prologue for `user`, which sees the codes through `view`. That has
/// k along their rows if it `isTransposed`.
mlir::Value dequantizeOnLoad(GemmOp user, DequantizeOp op, const View &view,
                             bool isTransposed);
Results lower(GatherOp op);
/// Makes `left` read the source of its gemcut.gather, if it has one that `user`
/// need not store.
void gatherOnLoad(GemmOp user, ContractionParts::Input &left);
/// Gives null for any op but a linalg contraction, convolution or pooling.
mlir::Value lowerIfContraction(mlir::Operation *candidate);

/// `view` with the alignment of the buffers around `op`.
View alignedFor(mlir::Operation *op, View view);

/// Adds the contraction before `source`. `epilogue` gets the sum and an element
/// of each epilogue operand, and its values are rounded to the results' types.
ContractOp createContraction(
    mlir::Operation *source, ContractionParts parts, mlir::Type accumulatorType,
    mlir::function_ref<Results(mlir::ImplicitLocOpBuilder &, mlir::ValueRange)>
        epilogue);

} // namespace gemcut::ir

#endif // GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_LOWERINGS_H
