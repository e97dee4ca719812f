#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::views {

bool isReshape(Operation *op) {
  return isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::ReshapeOp,
             tensor::CastOp>(op);
}

bool rearranges(Operation *op) {
  return isReshape(op) || isa<tensor::ExtractSliceOp, tensor::InsertSliceOp,
                              tensor::PadOp, tensor::ConcatOp>(op);
}

static bool isKnownTensor(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type && hasKnownSizes(type) && !isPacked(elementTypeOf(type));
}

bool isPlain(Value tensor) {
  return isKnownTensor(tensor) && !isStrided(tensor.getType());
}

bool differOnlyInOnes(ShapedType left, ShapedType right) {
  auto withoutOnes = [](ShapedType type) {
    Sizes sizes = sizesOf(type);
    llvm::erase(sizes, 1);
    return sizes;
  };
  return withoutOnes(left) == withoutOnes(right);
}

TypedAttr paddingOf(Operation *pad) {
  Value value = cast<tensor::PadOp>(pad).getConstantPaddingValue();
  TypedAttr constant;
  return value && matchPattern(value, m_Constant(&constant)) ? constant
                                                             : TypedAttr();
}

bool isZero(Attribute number) {
  return number && (matchPattern(number, m_PosZeroFloat()) ||
                    matchPattern(number, m_Zero()));
}

std::optional<SmallVector<SizeSum>> valuesOf(ArrayRef<OpFoldResult> numbers) {
  SmallVector<SizeSum> values;
  for (OpFoldResult number : numbers) {
    if (std::optional<int64_t> constant = getConstantIntValue(number))
      values.emplace_back(*constant);
    else if (auto size = cast<Value>(number).getDefiningOp<SizeOp>())
      values.push_back(size.getValue());
    else
      return std::nullopt;
  }
  return values;
}

View viewOfAll(ShapedType type, int64_t alignment) {
  Sizes all = sizesOf(type);
  ArrayRef<Size> shape = all;
  size_t columns = std::min<size_t>(shape.size(), 1);
  View view = View::packed({Sizes(), Sizes(shape.drop_back(columns)),
                            Sizes(shape.take_back(columns))});
  for (auto [axis, stride] : llvm::zip(view.axes, stridesOf(type)))
    axis.stride = stride;
  view.alignment = alignment;
  return view;
}

namespace {

/// A view whose first axes are the dimensions of a tensor, and whose other axes
/// only mask.
class Coordinates {
public:
  /// Fails where the axes of `view` are not the dimensions of `type`.
  static std::optional<Coordinates> of(View view, ShapedType type);

  Axis zero() const { return {Sizes(view.numDigits())}; }

  /// Takes the last dimension away, for use in another.
  Axis pop() { return dimensions.pop_back_val(); }
  /// Keeps the bounds of `axis`, whose coordinate is about to get others.
  void keepBounds(const Axis &axis) {
    if (view.needsCheck(axis))
      view.axes.push_back(axis.asMask());
  }
  /// Joins the last dimension and the one before it.
  void mergeLast();
  /// Cuts the last dimension in two, of which the second has `size`.
  bool splitLast(const Size &size);

  /// The view, now that the dimensions are those of `type`.
  View into(ShapedType type) &&;

  /// Holds the digits and the masks.
  View view;
  SmallVector<Axis, 4> dimensions;

private:
  void splitDigit(unsigned digit, const Size &inner);
};

std::optional<Coordinates> Coordinates::of(View view, ShapedType type) {
  if (view.base != 0 || llvm::is_contained(type.getShape(), 0))
    return std::nullopt;
  Coordinates result{std::move(view)};
  SmallVector<Axis, 4> &axes = result.view.axes;
  for (auto [size, stride] : llvm::zip(sizesOf(type), stridesOf(type))) {
    auto *found = llvm::find_if(axes, [&](const Axis &axis) {
      return axis.size == size && axis.stride == stride;
    });
    result.dimensions.push_back(found == axes.end() ? result.zero() : *found);
    result.dimensions.back().size = size;
    if (found != axes.end())
      axes.erase(found);
  }
  for (Axis &axis : axes)
    if (std::exchange(axis.stride, 0) != 0 && !isKnownAtMost(axis.size, 1))
      return std::nullopt;
  llvm::erase_if(
      axes, [&](const Axis &axis) { return !result.view.needsCheck(axis); });
  return result;
}

void Coordinates::mergeLast() {
  Axis inner = pop();
  keepBounds(inner);
  Axis &outer = dimensions.back();
  for (auto [sum, part] : llvm::zip(outer.coefficients, inner.coefficients))
    sum = (SizeSum(sum * inner.size) + part).factored();
  outer.offset = outer.offset * inner.size + inner.offset;
  outer.size *= inner.size;
}

void Coordinates::splitDigit(unsigned digit, const Size &inner) {
  Group group = digit < view.firstDigit(Rows)   ? Batch
                : digit < view.firstDigit(Cols) ? Rows
                                                : Cols;
  Size *extent = &view.extents[group][digit - view.firstDigit(group)];
  view.extents[group].insert(extent, std::exchange(*extent, inner) / inner);
  for (Axis &axis :
       llvm::concat<Axis>(view.axes, view.terms, view.repeats, dimensions))
    axis.coefficients.insert(&axis.coefficients[digit],
                             axis.coefficients[digit] * inner);
}

bool Coordinates::splitLast(const Size &size) {
  for (unsigned digit = view.numDigits(); digit-- > 0;) {
    Size step = dimensions.back().coefficients[digit];
    if (step.mayBeNegative() || !size.isMultipleOf(step))
      continue;
    Size steps = size / step, extent = view.extent(digit);
    if (steps != 1 && extent != 0 && extent != steps &&
        extent.isMultipleOf(steps))
      splitDigit(digit, steps);
  }
  Axis &outer = dimensions.back();
  Axis inner = zero();
  inner.size = size;
  std::tie(outer.offset, inner.offset) = outer.offset.divide(size);
  for (auto [high, low] : llvm::zip(outer.coefficients, inner.coefficients)) {
    if (high.isMultipleOf(size))
      high = high / size;
    else
      std::swap(high, low);
  }
  outer.size = outer.size / size;
  dimensions.push_back(inner);
  // Else the inner coordinate would have to carry into the outer one.
  return !view.needsCheck(inner);
}

View Coordinates::into(ShapedType type) && {
  for (auto [axis, size, stride] :
       llvm::zip_equal(dimensions, sizesOf(type), stridesOf(type))) {
    axis.size = size;
    axis.stride = stride;
  }
  view.axes.insert(view.axes.begin(), dimensions.begin(), dimensions.end());
  return std::move(view);
}

} // namespace

std::optional<View> reshape(const View &view, ShapedType from, ShapedType to) {
  std::optional<Coordinates> at = Coordinates::of(view, from);
  if (!at)
    return std::nullopt;
  // The new dimensions are cut off the end, and wait in front meanwhile, where
  // they follow any digit that splits.
  SmallVector<Axis, 4> &dimensions = at->dimensions;
  dimensions.insert(dimensions.begin(), at->zero());
  Sizes shape = sizesOf(to);
  for (auto [done, size] : llvm::enumerate(llvm::reverse(shape))) {
    for (; !dimensions.back().size.isMultipleOf(size); at->mergeLast())
      // The shapes' sizes are equal, but their symbols need not show that.
      if (dimensions.size() == done + 1)
        return std::nullopt;
    if (dimensions.back().size == size)
      dimensions.insert(dimensions.end() - 1, at->zero());
    else if (!at->splitLast(size))
      return std::nullopt;
    std::rotate(dimensions.begin(), dimensions.end() - 1, dimensions.end());
  }
  while (std::ssize(dimensions) > to.getRank())
    at->keepBounds(at->pop());
  return std::move(*at).into(to);
}

std::optional<View> embed(const View &view, ShapedType part, ShapedType whole,
                          Operation *slice) {
  auto box = cast<OffsetSizeAndStrideOpInterface>(slice);
  auto offsets = valuesOf(box.getMixedOffsets());
  auto sizes = valuesOf(box.getMixedSizes());
  auto steps = valuesOf(box.getMixedStrides());
  if (!offsets || !sizes || !steps)
    return std::nullopt;
  // A slice may drop dimensions of size one.
  ShapedType boxType = getTensorType(
      llvm::map_to_vector(*sizes, std::mem_fn(&SizeSum::factored)),
      part.getElementType());
  std::optional<View> full = reshape(view, part, boxType);
  std::optional<Coordinates> at =
      full ? Coordinates::of(*full, boxType) : std::nullopt;
  if (!at)
    return std::nullopt;
  for (auto [axis, offset, step, size] :
       llvm::zip(at->dimensions, *offsets, *steps, sizesOf(whole))) {
    if (axis.size != size || step != 1)
      at->keepBounds(axis);
    for (Size &coefficient : axis.coefficients)
      coefficient *= step.factored();
    axis.offset = axis.offset * step.factored() + offset;
  }
  return std::move(*at).into(whole);
}

std::optional<View> placeAt(const View &view, ShapedType part, ShapedType whole,
                            ArrayRef<SizeSum> offsets) {
  std::optional<Coordinates> at = Coordinates::of(view, part);
  if (!at)
    return std::nullopt;
  for (auto [axis, offset, size] :
       llvm::zip(at->dimensions, offsets, sizesOf(whole))) {
    if (axis.size != size)
      at->keepBounds(axis);
    axis.offset += offset;
  }
  return std::move(*at).into(whole);
}

static ShapedType typeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType());
}

static std::optional<View> throughPad(const View &view, tensor::PadOp pad) {
  auto lows = valuesOf(pad.getMixedLowPad());
  std::optional<Coordinates> at = Coordinates::of(view, pad.getType());
  if (!at || !lows)
    return std::nullopt;
  // Only static padding can be negative, and cut the source short.
  for (auto [axis, low, size] :
       llvm::zip(at->dimensions, *lows, sizesOf(pad.getSourceType()))) {
    if (isKnownAtMost(low, -1) ||
        isKnownAtMost(SizeSum(axis.size) + 1, low + size))
      at->keepBounds(axis);
    axis.offset -= low;
  }
  return std::move(*at).into(pad.getSourceType());
}

/// Through a transpose, a broadcast or any other op that yields its one input.
static std::optional<View> throughCopy(const View &view, linalg::LinalgOp op) {
  if (op.getNumDpsInputs() != 1 || op->getNumResults() != 1 ||
      op.getBlock()->getTerminator()->getOperand(0) !=
          op.getBlock()->getArgument(0))
    return std::nullopt;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  std::optional<Coordinates> at =
      Coordinates::of(view, typeOf(op->getResult(0)));
  if (!at || !maps[1].isPermutation() ||
      !maps[0].isProjectedPermutation(/*allowZeroInResults=*/true))
    return std::nullopt;

  SmallVector<Axis, 4> written = std::exchange(at->dimensions, {});
  for (AffineExpr index : maps[0].getResults()) {
    std::optional<unsigned> position = maps[1].getResultPosition(index);
    at->dimensions.push_back(position ? written[*position] : at->zero());
  }
  for (auto [index, axis] : llvm::zip(maps[1].getResults(), written))
    if (!maps[0].getResultPosition(index))
      at->keepBounds(axis);
  return std::move(*at).into(typeOf(op->getOperand(0)));
}

static std::optional<View> throughOp(const View &view, Operation *op,
                                     function_ref<bool(Attribute)> masks) {
  ShapedType source = typeOf(op->getOperand(0));
  ShapedType result = typeOf(op->getResult(0));
  if (isReshape(op)) {
    std::optional<View> exact = reshape(view, result, source);
    // Both lie alike in memory, so the old axes will do. They are the ones that
    // TMA knows, and only a further op needs new ones.
    Operation *next = op->getOperand(0).getDefiningOp();
    bool goesOn = exact && next && !isa<ContractOp>(next);
    return isPlain(op->getOperand(0)) && !goesOn ? view : exact;
  }
  if (isa<tensor::ExtractSliceOp>(op))
    return embed(view, result, source, op);
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return masks(paddingOf(pad)) ? throughPad(view, pad) : std::nullopt;
  if (auto copy = dyn_cast<linalg::LinalgOp>(op))
    return throughCopy(view, copy);
  return std::nullopt;
}

Input readThrough(Input input, function_ref<bool(Attribute)> masks) {
  for (;;) {
    Operation *op = input.tensor.getDefiningOp();
    if (!op || op->getNumOperands() == 0 || !isPlain(input.tensor) ||
        !isKnownTensor(op->getOperand(0)) ||
        llvm::is_contained(typeOf(op->getOperand(0)).getShape(), 0))
      return input;
    std::optional<View> view = throughOp(input.view, op, masks);
    if (!view || view->findFault())
      return input;
    input = {op->getOperand(0), *view};
  }
}

ContractOp absorbReshape(ContractOp op) {
  Operation *user = op->hasOneUse() ? *op->user_begin() : nullptr;
  if (!user || !isReshape(user) || op.getNumResults() > 1 ||
      !op.getInto().empty() || op.getFoldsAttr() || !isPlain(op.getResult(0)) ||
      !isPlain(user->getResult(0)))
    return nullptr;
  ContractionParts parts(op);
  ContractionParts::Output &output = parts.outputs[0];
  std::optional<View> view =
      reshape(output.view, typeOf(op.getResult(0)), typeOf(user->getResult(0)));
  if (!view)
    return nullptr;
  output = {user->getResult(0).getType(), *view};
  ContractOp successor = parts.replace(op);
  user->replaceAllUsesWith(successor);
  user->erase();
  return successor;
}

void orient(ContractionParts &parts) {
  // Limits name m and n.
  if (parts.sizes)
    return;
  bool swaps = llvm::all_of(parts.outputs, [](const auto &output) {
    View flat = output.view.flattened();
    return flat.innerDistance(Rows) < flat.innerDistance(Cols);
  });
  if (parts.operands.empty() || swaps)
    transpose(parts);
}

void transpose(ContractionParts &parts) {
  std::ranges::reverse(parts.operands);
  auto turn = [&](View &view) {
    view = parts.operands.empty() ? view.asBatch() : view.transposed();
  };
  for (ContractionParts::Output &output : parts.outputs)
    turn(output.view);
  for (Input &operand : parts.epilogueOperands)
    turn(operand.view);
}

void readThrough(AttendOp op) {
  SmallVector<View, 2> views = viewsIn(op.getInputViews());
  for (auto [operand, view] : llvm::zip(op.getInputsMutable(), views)) {
    // A page number adds to the first axis, which must stay what it is.
    unsigned number = operand.getOperandNumber();
    if (op.getPaged() && (number == AttendOp::K || number == AttendOp::V))
      continue;
    Input input = readThrough({operand.get(), view});
    operand.set(input.tensor);
    view = input.view;
  }
  op.setInputViewsAttr(getViewsAttr(op.getContext(), views));
}

void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace gemcut::views
