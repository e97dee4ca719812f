// The views that turn a GEMM or a convolution into contractions.

#ifndef GEMCUT_LIB_CONVERSION_TOCONTRACTION_VIEWS_H
#define GEMCUT_LIB_CONVERSION_TOCONTRACTION_VIEWS_H

#include "gemcut/Dialect/Gemcut/StandIns.h"
#include "gemcut/Problems/Problem.h"

namespace gemcut::ir {

/// One contraction: views of the op's two operands, in their order, and of a
/// part of its result. There are no factors where that part is zero.
struct ContractionViews {
  llvm::SmallVector<View, 2> factors;
  View output;
};

ContractionViews viewsOf(const GemmProblem &gemm);
/// The view of c.
View addendViewOf(const GemmProblem &gemm);
/// The view that finds the block scale of each element of a factor.
View scalesViewOf(const GemmProblem &gemm, int64_t rows);

/// Between them, the contractions write each element of the result once. Their
/// output views have one axis for each dimension of the result, as fusion
/// needs. The stride phases of a dynamic image add to `standIns`.
llvm::SmallVector<ContractionViews, 1>
viewsOf(const ConvProblem &conv, bool resultHasGroups, StandIns &standIns);

} // namespace gemcut::ir

#endif // GEMCUT_LIB_CONVERSION_TOCONTRACTION_VIEWS_H
