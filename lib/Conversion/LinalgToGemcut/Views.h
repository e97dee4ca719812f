// The views that turn a GEMM or a convolution into contractions.

#ifndef GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_VIEWS_H
#define GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_VIEWS_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::ir {

/// One contraction: views of the op's two operands, in their order, and of a
/// part of its result. There are no operands where that part is zero.
struct ContractionViews {
  llvm::SmallVector<View, 2> operands;
  View output;
};

ContractionViews viewsOf(GemmOp op);
/// The view of c.
View addendViewOf(GemmOp op);
/// The view that finds the block scale of each element of an operand.
View scalesViewOf(const View &operand, mlir::Value scales);

/// Between them, the contractions write each element of the result once. Their
/// output views have one axis for each dimension of the result, as fusion
/// needs.
llvm::SmallVector<ContractionViews, 1> viewsOf(ConvOp op);

} // namespace gemcut::ir

#endif // GEMCUT_LIB_CONVERSION_LINALGTOGEMCUT_VIEWS_H
