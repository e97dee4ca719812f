#include "Scalarizer.h"

#include "../Fuse/Expression.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::fusion::LoopNest;
using gemcut::views::Input;

namespace gemcut {

static ShapedType typeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType());
}

static bool isKnown(Value tensor) {
  return isa<RankedTensorType>(tensor.getType()) &&
         hasKnownSizes(typeOf(tensor));
}

Scalarizer::Scalarizer(ContractOp scores,
                       const llvm::SmallPtrSetImpl<Operation *> &behind,
                       Size keys)
    : scores(scores), behind(behind), keys(std::move(keys)),
      builder(scores.getLoc(), scores.getContext()) {
  std::ignore = startScore(builder, region, {});
}

Value Scalarizer::read(const Input &input) {
  // This bounds the recursion, and the searches among what is known.
  constexpr int mostReads = 400;
  for (const auto &[earlier, value] : known)
    if (earlier.tensor == input.tensor &&
        earlier.view.flattened() == input.view.flattened())
      return value;
  if (++reads > mostReads)
    return {};
  Value value = compute(input);
  known.emplace_back(input, value);
  return value;
}

Value Scalarizer::compute(const Input &input) {
  Operation *op = input.tensor.getDefiningOp();
  if (op == scores)
    return readScores(input.view);
  if (TypedAttr constant = fusion::uniformValueOf(input.tensor)) {
    Operation *last = region.front().empty() ? nullptr : &region.front().back();
    return share(last, arith::ConstantOp::create(builder, constant));
  }
  if (!isKnown(input.tensor))
    return {};

  ShapedType type = typeOf(input.tensor);
  bool isComputed = op && LoopNest::classof(op) && !LoopNest(op).findFault() &&
                    (behind.contains(op) || !LoopNest(op).combiner());
  bool isReshape = op && views::isReshape(op) && isKnown(op->getOperand(0));
  if (isComputed || isReshape) {
    ShapedType source = isReshape ? typeOf(op->getOperand(0)) : type;
    std::optional<View> view = views::reshape(input.view, type, source);
    // What a mask hides is zero, and not what the op makes of zero.
    if (view && std::ssize(view->axes) == source.getRank() &&
        llvm::none_of(view->axes, [&](const ir::Axis &axis) {
          return view->needsCheck(axis);
        }))
      return isReshape ? read({op->getOperand(0), *view})
                       : readLoops(cast<OpResult>(input.tensor), *view);
  }
  return op && behind.contains(op) ? Value() : addLeaf(input);
}

Value Scalarizer::addLeaf(const Input &input) {
  if (!isStoredType(getElementTypeOrSelf(input.tensor)))
    return {};
  leaves.push_back(input);
  return region.addArgument(getElementTypeOrSelf(input.tensor),
                            builder.getLoc());
}

Value Scalarizer::readScores(const View &view) {
  ContractionParts parts(scores);
  View wanted = view.flattened(), written = parts.outputs[0].view;
  bool swapped = wanted != written.flattened();
  if ((swapped && wanted != written.transposed().flattened()) ||
      isSwapped.value_or(swapped) != swapped)
    return {};
  isSwapped = swapped;

  SmallVector<Value> arguments = {region.getArgument(AttendOp::ScoreArgument)};
  for (const auto &[tensor, added] : parts.epilogueOperands)
    arguments.push_back(
        addLeaf({tensor, swapped ? added.transposed() : added}));
  if (llvm::is_contained(arguments, Value()))
    return {};
  Block &epilogue = scores.getEpilogue().front();
  IRMapping values;
  values.map(epilogue.getArguments(), arguments);
  for (Operation &step : epilogue.without_terminator())
    builder.clone(step, values);
  return values.lookup(epilogue.back().getOperand(0));
}

Value Scalarizer::coordinateOf(const View &view, const ir::Axis &axis) {
  auto number = [&](const SizeSum &size) -> Value {
    if (size.isStatic())
      return arith::ConstantIntOp::create(builder, size.staticValue(), 64);
    return SizeOp::create(builder, builder.getI64Type(), size);
  };
  constexpr std::array<unsigned, 3> arguments = {
      AttendOp::BatchArgument, AttendOp::QueryArgument, AttendOp::KeyArgument};
  Value sum = number(axis.offset);
  for (Group group : allGroups) {
    Size inner = 1;
    for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
      Size below = std::exchange(inner, inner * view.extent(digit));
      if (axis.coefficients[digit] == 0 || view.extent(digit) == 1)
        continue;
      Value index = arith::ExtSIOp::create(
          builder, builder.getI64Type(), region.getArgument(arguments[group]));
      index = builder.createOrFold<arith::DivUIOp>(index, number(below));
      if (inner != view.size(group))
        index =
            arith::RemUIOp::create(builder, index, number(view.extent(digit)));
      index = builder.createOrFold<arith::MulIOp>(
          index, number(axis.coefficients[digit]));
      sum = builder.createOrFold<arith::AddIOp>(index, sum);
    }
  }
  return sum;
}

Value Scalarizer::readLoops(OpResult result, const View &view) {
  LoopNest nest(result.getOwner());
  Sizes sizes = nest.loopSizes();
  fusion::Dimensions order = fusion::inOrder(sizes.size());
  // The coordinate of each loop. Those of a reduction run over the keys.
  View space = view;
  if (nest.combiner()) {
    if (!view.broadcasts(Cols))
      return {};
    space.extents[Cols] = {keys};
    for (Axis &axis : space.axes) {
      axis.coefficients.resize(space.firstDigit(Cols));
      axis.coefficients.push_back(0);
    }
  }
  const Axis zero = {Sizes(space.numDigits())};
  SmallVector<Axis> loops(sizes.size(), zero);
  fusion::Read written = nest.written(result.getResultNumber(), order);
  for (auto [loop, axis] : llvm::zip(written.dimensions, space.axes))
    if (loop != fusion::Read::fixed)
      loops[loop] = axis;
  Size terms = 1;
  for (int loop : order) {
    if (llvm::is_contained(written.dimensions, loop) || sizes[loop] == 1)
      continue;
    if (std::exchange(terms, sizes[loop]) != 1)
      return {};
    loops[loop].coefficients.back() = 1;
  }
  if (nest.combiner() && terms != keys)
    return {};

  auto readAt = [&](const fusion::Read &operand) {
    Input input = {operand.value, space};
    input.view.axes.clear();
    for (auto [dimension, loop] : llvm::enumerate(operand.dimensions)) {
      Axis axis = loop == fusion::Read::fixed ? zero : loops[loop];
      axis.size = sizesOf(operand.value.getType())[dimension];
      axis.stride = stridesOf(operand.value.getType())[dimension];
      input.view.axes.push_back(axis);
    }
    return read(input);
  };
  auto isUnknown = [](const fusion::Read &operand) {
    return !operand.dimensions.empty() && !isKnown(operand.value);
  };
  if (llvm::any_of(nest.reads(order), isUnknown))
    return {};
  SmallVector<Value> elements = llvm::map_to_vector(nest.reads(order), readAt);
  if (llvm::is_contained(elements, Value()))
    return {};
  if (nest.combiner() == Combiner::Add) {
    Value start = readAt({nest.initialValue(), written.dimensions});
    if (!start || !matchPattern(start, m_AnyZeroFloat()))
      return {};
  }

  Block &body = region.front();
  Operation *last = body.empty() ? nullptr : &body.back();
  Value element = nest.evaluate(builder, result.getResultNumber(), elements);
  for (auto index :
       llvm::make_early_inc_range(body.getOps<linalg::IndexOp>())) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(index);
    Value coordinate = coordinateOf(space, loops[index.getDim()]);
    element = element == index ? coordinate : element;
    index.replaceAllUsesWith(coordinate);
    index.erase();
  }
  if (std::optional<Combiner> combiner = nest.combiner())
    element = resize(
        builder,
        ReduceRowOp::create(builder, element.getType(), *combiner, element),
        getElementTypeOrSelf(result));
  return share(last, element);
}

Value Scalarizer::share(Operation *last, Value result) {
  Block &body = region.front();
  OpBuilder::InsertionGuard guard(builder);
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           last ? std::next(last->getIterator()) : body.begin(), body.end()))) {
    if (op.getNumResults() != 1 || op.getNumRegions() > 0 ||
        !op.getResult(0).getType().isIntOrIndexOrFloat())
      return {};
    builder.setInsertionPoint(&op);
    Value own = op.getResult(0), same = withoutIndices(builder, &op);
    for (Operation &earlier : llvm::make_range(body.begin(), op.getIterator()))
      if (same == own &&
          OperationEquivalence::isEquivalentTo(
              &earlier, &op, OperationEquivalence::exactValueMatch, nullptr,
              OperationEquivalence::IgnoreLocations))
        same = earlier.getResult(0);
    if (same == own)
      continue;
    result = result == own ? same : result;
    own.replaceAllUsesWith(same);
    op.erase();
  }
  return result;
}

} // namespace gemcut
