// A quantised operand becomes a prologue. Blocks of every shape are views of
// the scales, with a digit along which the scale stays the same.

#include "Lowerings.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace gemcut::ir {

/// `isTurned` says that the rows of `blocks` run along the operand's k.
static View viewOfBlocks(Value blocks, ArrayRef<int64_t> block,
                         const View &operand, bool isTurned) {
  Sizes shape = sizesOf(blocks.getType()),
        strides = stridesOf(blocks.getType());
  if (shape.size() == 2) {
    shape.insert(shape.begin(), operand.size(Batch));
    strides.insert(strides.begin(), 0);
  }
  View view;
  view.extents[Batch] = {operand.size(Batch)};
  view.axes.push_back({{1, 0, 0, 0, 0}, 0, shape[0], strides[0]});
  for (Group group : {Rows, Cols}) {
    unsigned dimension = (group == Rows) == isTurned ? 2 : 1;
    Size size = operand.size(group);
    // One block for a whole side must not make the view any longer.
    Sizes digits = {1, size};
    if (shape[dimension] != 1)
      digits = {ceilDiv(size, block[dimension - 1]), block[dimension - 1]};
    view.extents[group] = digits;
    view.axes.push_back({Sizes(5), 0, shape[dimension], strides[dimension]});
    view.axes.back().coefficients[group == Rows ? 1 : 3] = 1;
  }
  return view;
}

Value dequantizeOnLoad(GemmOp user, DequantizeOp op, const View &view,
                       bool isTransposed) {
  SmallVector<ContractionParts::Input, 0> blocks;
  for (Value tensor : op->getOperands().drop_front())
    blocks.push_back(
        {tensor,
         alignedFor(user, viewOfBlocks(tensor, op.getBlock(), view,
                                       isTransposed != op.getTransposed()))});
  ImplicitLocOpBuilder builder(op.getLoc(), user);
  Type result = op.getType().getElementType(), single = builder.getF32Type();
  PrologueOp prologue = createPrologue(builder, op.getCodes(), blocks, result);
  SmallVector<Type> stored =
      llvm::map_to_vector(op->getOperands(), [](Value tensor) {
        return getElementTypeOrSelf(tensor);
      });
  ValueRange elements = startBody(builder, prologue.getBody(),
                                  llvm::map_to_vector(stored, withoutSign));
  if (result.isInteger()) {
    auto widened = [&](size_t number) -> Value {
      if (stored[number].isUnsignedInteger())
        return arith::ExtUIOp::create(builder, result, elements[number]);
      return resize(builder, elements[number], result);
    };
    Value value = widened(0);
    if (op.getZeros())
      value = arith::SubIOp::create(builder, value, widened(1));
    YieldOp::create(builder, value);
    return prologue;
  }
  auto real = [&](size_t number) -> Real {
    if (stored[number].isUnsignedInteger())
      return {builder,
              arith::UIToFPOp::create(builder, single, elements[number])};
    return {builder, convertScalar(builder, elements[number], single)};
  };
  Value value = real(0).value;
  if (op.getZeros())
    value = (Real{builder, value} - real(stored.size() - 1)).value;
  if (op.getScales())
    value = (Real{builder, value} * real(1)).value;
  YieldOp::create(builder, convertScalar(builder, value, result));
  return prologue;
}

} // namespace gemcut::ir
