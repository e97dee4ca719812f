#include "Views.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;

namespace gemcut::ir {

/// The batches are those of b. Ragged ones all share each other matrix.
static View viewMatrix(GemmOp op, Value matrix, bool transposed) {
  Sizes shape = sizesOf(matrix.getType()),
        strides = stridesOf(matrix.getType());
  if (Sizes b = sizesOf(op.getB().getType()); shape.size() == 2) {
    strides.insert(strides.begin(), b.size() == 2 ? shape[0] * strides[0] : 0);
    shape.insert(shape.begin(), b.size() == 2 ? 1 : b[0]);
  }
  strides[Cols] = 1;
  if (transposed) {
    std::swap(shape[Rows], shape[Cols]);
    std::swap(strides[Rows], strides[Cols]);
  }
  View view{{Sizes{shape[Batch]}, {shape[Rows]}, {shape[Cols]}}};
  for (Group group : allGroups) {
    view.axes.push_back({Sizes(3), 0, shape[group], strides[group]});
    view.axes.back().coefficients[group] = 1;
  }
  return view;
}

ContractionViews viewsOf(GemmOp op) {
  return {{viewMatrix(op, op.getA(), op.getTransA()),
           viewMatrix(op, op.getB(), !op.getTransB())},
          viewMatrix(op, op.getResult(), false)};
}

View addendViewOf(GemmOp op) { return viewMatrix(op, op.getC(), false); }

View scalesViewOf(const View &operand, Value scales) {
  View view = View::packed({operand.extents[Batch],
                            operand.extents[Rows],
                            {operand.size(Cols) / scaleBlock}});
  // Ragged batches share the rows of a.
  if (cast<ShapedType>(scales.getType()).getRank() == 2 &&
      operand.size(Batch) != 1)
    view.axes[Batch].stride = 0;
  view.extents[Cols].push_back(scaleBlock);
  for (Axis &axis : view.axes)
    axis.coefficients.push_back(0);
  return view;
}

} // namespace gemcut::ir
