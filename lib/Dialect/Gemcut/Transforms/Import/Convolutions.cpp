// Finds the convolutions that front ends spell with several ops.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut::import {
namespace {

ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

bool isZeros(Value tensor) {
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  return matchPattern(fill ? fill.getInputs()[0] : tensor, m_PosZeroFloat());
}

/// Whether gemcut.conv takes the types of `op` as they are.
bool hasPlainTypes(Operation *op) {
  Type element = getElementTypeOrSelf(op->getOperand(0));
  return op->getNumResults() == 1 &&
         element == getElementTypeOrSelf(op->getOperand(1)) &&
         (element.isF16() || element.isBF16() || element.isF32()) &&
         getElementTypeOrSelf(op->getResult(0)).isF32();
}

DenseI64ArrayAttr asArray(DenseIntElementsAttr numbers) {
  return DenseI64ArrayAttr::get(numbers.getContext(),
                                llvm::to_vector(numbers.getValues<int64_t>()));
}

Value addTo(ImplicitLocOpBuilder &builder, Value sums, Value init) {
  return isZeros(init)
             ? sums
             : createMap(builder, {sums, init}, builder.getF32Type(),
                         [](ImplicitLocOpBuilder &at, ValueRange x) {
                           return arith::AddFOp::create(at, x[0], x[1]);
                         });
}

/// A convolution of an image that is spread over zeros is the gradient of a
/// strided one, with the filter mirrored. That multiplies by none of the zeros.
void raiseTransposed(linalg::Conv2DNchwFchwOp op) {
  auto spread = op.getInputs()[0].getDefiningOp<tensor::InsertSliceOp>();
  auto isOne = [](int64_t number) { return number == 1; };
  if (!spread || !hasPlainTypes(op) || !isZeros(spread.getDest()) ||
      spread->getNumOperands() != 2 || spread.getSourceType().getRank() != 4 ||
      op.hasDynamicShape() ||
      !llvm::all_of(op.getStrides().getValues<int64_t>(), isOne) ||
      llvm::all_of(spread.getStaticStrides(), isOne) ||
      shapeOf(spread).take_front(2) !=
          shapeOf(spread.getSource()).take_front(2))
    return;
  Value filter = op.getInputs()[1], result = op.getResult(0);
  SmallVector<int64_t> steps(spread.getStaticStrides().drop_front(2)), pads,
      ends;
  for (auto [step, offset, dilation, taps, given, wanted] :
       llvm::zip(steps, spread.getStaticOffsets().drop_front(2),
                 op.getDilations().getValues<int64_t>(),
                 shapeOf(filter).drop_front(2),
                 shapeOf(spread.getSource()).drop_front(2),
                 shapeOf(result).drop_front(2))) {
    int64_t reach = (taps - 1) * dilation;
    pads.push_back(reach - offset);
    ends.push_back((given - 1) * step + reach + 1 - wanted - pads.back());
  }
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto conv = ir::ConvOp::create(
      builder, result.getType(), ir::Direction::BackwardData,
      spread.getSource(), filter, "nchw", "ckhw", "nkhw",
      builder.getDenseI64ArrayAttr(steps), asArray(op.getDilations()),
      builder.getDenseI64ArrayAttr(pads), builder.getDenseI64ArrayAttr(ends));
  conv.setFlip(true);
  result.replaceAllUsesWith(addTo(builder, conv, op.getOutputs()[0]));
}

/// The tensor whose dimension `first` was split in two to give `split`.
Value beforeSplit(Value split, int64_t first) {
  auto expand = split.getDefiningOp<tensor::ExpandShapeOp>();
  return expand && expand.getSrcType().getRank() == 4 &&
                 expand.getReassociationIndices()[first].size() == 2
             ? expand.getSrc()
             : Value();
}

/// Only gemcut.conv packs small groups into one tile.
void raiseGrouped(linalg::Conv2DNgchwGfchwOp op) {
  Value image = beforeSplit(op.getInputs()[0], 1),
        filter = beforeSplit(op.getInputs()[1], 0),
        init = beforeSplit(op.getOutputs()[0], 1);
  auto joined = op->hasOneUse()
                    ? dyn_cast<tensor::CollapseShapeOp>(*op->user_begin())
                    : nullptr;
  if (!image || !filter || !init || !joined || !hasPlainTypes(op) ||
      joined.getType() != init.getType() ||
      joined.getReassociationIndices()[1].size() != 2 ||
      ShapedType::isDynamicShape(shapeOf(op.getInputs()[1])) ||
      ShapedType::isDynamicShape(shapeOf(image).drop_front()) ||
      ShapedType::isDynamicShape(shapeOf(init).drop_front()))
    return;
  for (auto [step, dilation, taps, given, wanted] :
       llvm::zip(op.getStrides().getValues<int64_t>(),
                 op.getDilations().getValues<int64_t>(),
                 shapeOf(filter).drop_front(2), shapeOf(image).drop_front(2),
                 shapeOf(init).drop_front(2)))
    if ((given - (taps - 1) * dilation - 1) / step + 1 != wanted)
      return;
  ImplicitLocOpBuilder builder(op.getLoc(), joined);
  auto conv = ir::ConvOp::create(
      builder, init.getType(), ir::Direction::Forward, image, filter, "nchw",
      "kchw", "nkhw", asArray(op.getStrides()), asArray(op.getDilations()),
      /*pad=*/nullptr, /*pad_end=*/nullptr);
  conv.setGroups(shapeOf(op.getInputs()[1])[0]);
  joined.replaceAllUsesWith(addTo(builder, conv, init));
}

} // namespace

void raiseConvolution(Operation *op) {
  if (auto plain = dyn_cast<linalg::Conv2DNchwFchwOp>(op))
    raiseTransposed(plain);
  else if (auto grouped = dyn_cast<linalg::Conv2DNgchwGfchwOp>(op))
    raiseGrouped(grouped);
}

} // namespace gemcut::import
