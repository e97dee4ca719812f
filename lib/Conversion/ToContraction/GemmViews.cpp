#include "Views.h"

namespace gemcut::ir {

static View viewMatrix(int64_t batch, int64_t rows, int64_t cols,
                       const MatrixLayout &layout, bool rowsAreContiguous) {
  View view = View::packed({Integers{batch}, {rows}, {cols}});
  view.axes[Batch].stride = layout.batchStride;
  view.axes[Rows].stride = rowsAreContiguous ? 1 : layout.leading;
  view.axes[Cols].stride = rowsAreContiguous ? layout.leading : 1;
  return view;
}

ContractionViews viewsOf(const GemmProblem &gemm) {
  return {{viewMatrix(gemm.batch, gemm.m, gemm.k, gemm.a, gemm.transA),
           viewMatrix(gemm.batch, gemm.n, gemm.k, gemm.b, !gemm.transB)},
          viewMatrix(gemm.batch, gemm.m, gemm.n, gemm.d, false)};
}

View addendViewOf(const GemmProblem &gemm) {
  return viewMatrix(gemm.batch, gemm.m, gemm.n, gemm.c, false);
}

View scalesViewOf(const GemmProblem &gemm, int64_t rows) {
  View view =
      View::packed({Integers{gemm.batch}, {rows}, {gemm.k / scaleBlock}});
  view.extents[Cols].push_back(scaleBlock);
  for (Axis &axis : view.axes)
    axis.coefficients.push_back(0);
  return view;
}

} // namespace gemcut::ir
