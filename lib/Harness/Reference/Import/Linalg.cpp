// A linalg op is its body, run at every point of its loops.

#include "Importer.h"

#include "Harness/Reference/Demand.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>

using namespace mlir;
using linalg::LinalgOp;

namespace gemcut::verify {
namespace {

/// Nothing unless `index` is linear in the `loops`.
std::optional<Coordinate> coordinateOf(AffineExpr index, size_t loops) {
  if (auto loop = dyn_cast<AffineDimExpr>(index))
    return Coordinate::of(loop.getPosition(), loops);
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return Coordinate{constant.getValue(), Indices(loops)};
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return std::nullopt;
  std::optional<Coordinate> left = coordinateOf(binary.getLHS(), loops),
                            right = coordinateOf(binary.getRHS(), loops);
  bool isSum = index.getKind() == AffineExprKind::Add;
  if (!left || !right ||
      !(isSum || (index.getKind() == AffineExprKind::Mul &&
                  isa<AffineConstantExpr>(binary.getRHS()))))
    return std::nullopt;
  left->start = isSum ? left->start + right->start : left->start * right->start;
  for (auto [step, other] : llvm::zip(left->steps, right->steps))
    step = isSum ? step + other : step * right->start;
  return left;
}

Value withoutWidening(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::ExtSIOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Its reads are over the op's loops, in the op's order.
class LoopNest {
public:
  LoopNest(Importer &known, LinalgOp op);

  Read result(unsigned number);

private:
  std::vector<Coordinate> indicesOf(OpOperand &operand);
  /// A value of the body, or one from outside that it uses.
  Read read(Value value);
  Read compute(Operation *step);
  /// Gives zero outside the tensor.
  Read extract(tensor::ExtractOp step);
  Read power(math::FPowIOp step);
  /// Whether `value` follows from the running value of a reduction.
  bool needsTotals(Value value);
  /// The op that combines a value with the total of a reduction.
  Operation *combinerOf(unsigned number);
  /// The operands of `term`, if it is a product that a matrix instruction may
  /// take. Raises `roundoff` to that instruction's.
  Reads operandsOf(Value term, double &roundoff);
  /// `order` lists the loops of the result, and then those of the terms.
  Read reduce(unsigned number, ArrayRef<size_t> order, size_t rank);

  Importer &known;
  Graph &graph;
  LinalgOp op;
  Indices loops;
  DenseMap<Value, Read> body;
};

LoopNest::LoopNest(Importer &known, LinalgOp op)
    : known(known), graph(known.graph), op(op),
      loops(ArrayRef(op.getStaticLoopRanges()).vec()) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    body[op.getMatchingBlockArgument(operand)] =
        known[operand->get()].at(indicesOf(*operand), loops.size());
}

std::vector<Coordinate> LoopNest::indicesOf(OpOperand &operand) {
  std::vector<Coordinate> indices;
  for (auto [expression, size] :
       llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                 shapeOf(operand.get()))) {
    std::optional<Coordinate> index = coordinateOf(expression, loops.size());
    if (!index)
      refuse(op, "an index is not linear in its loops");
    int64_t first = index->start, last = index->start;
    for (auto [step, extent] : llvm::zip(index->steps, loops))
      (step < 0 ? first : last) += step * (extent - 1);
    if (!llvm::is_contained(loops, 0) && (first < 0 || last >= size))
      refuse(op, "it reads outside a tensor");
    indices.push_back(*index);
  }
  return indices;
}

Read LoopNest::read(Value value) {
  if (value.getParentBlock() != op.getBlock())
    return known.everywhere(value, loops.size());
  if (!body.contains(value)) {
    Read computed = compute(value.getDefiningOp());
    body[value] = computed;
  }
  return body.at(value);
}

Read LoopNest::extract(tensor::ExtractOp step) {
  using enum ScalarOp;
  auto whole = [&](int64_t number) {
    return graph.constant({std::bit_cast<double>(number)});
  };
  auto onIndices = [&](ScalarOp kind, Reads operands) {
    return graph.apply({kind, {64, 64}, 64}, std::move(operands), loops);
  };
  auto orZero = [&](const Read &isInside, const Read &value, Type type) {
    Scalar choice = roundingTo(type);
    choice.op = Select;
    choice.operandBits[0] = 1;
    choice.operandBits[1] = choice.operandBits[2] = integerBitsOf(type);
    return graph.apply(choice, {isInside, value, whole(0)}, loops);
  };
  Indices shape = shapeOf(step.getTensor());
  if (llvm::is_contained(shape, 0) ||
      step.getTensor().getParentBlock() == op.getBlock())
    refuse(step);
  Read offset = whole(0), isInside = whole(-1);
  for (auto [index, size] : llvm::zip(step.getIndices(), shape)) {
    Read isBelow = graph.apply({CompareUnsigned, {64, 64}, 1, isLess},
                               {read(index), whole(size)}, loops);
    isInside = graph.apply({And, {1, 1}, 1}, {isInside, isBelow}, loops);
    offset = onIndices(
        AddInt, {onIndices(MultiplyInt, {offset, whole(size)}), read(index)});
  }
  offset = orZero(isInside, offset, IndexType::get(op.getContext()));
  Read element = graph.add({.kind = Node::Kind::Lookup,
                            .shape = loops,
                            .operands = {known[step.getTensor()], offset},
                            .extents = shape});
  return orZero(isInside, element, step.getType());
}

/// A kernel may multiply up to 16 factors one by one.
Read LoopNest::power(math::FPowIOp step) {
  Scalar scalar = roundingTo(step.getType());
  scalar.op = ScalarOp::Pow;
  scalar.relativeSlack = step.getType().isF64() ? 0x1p-48 : 0x1p-19;
  scalar.absoluteSlack = step.getType().isF64() ? 0x1p-1070 : 0x1p-145;
  return graph.apply(
      scalar,
      {read(step.getLhs()),
       known.toFloat(read(step.getRhs()), step.getRhs().getType(), loops)},
      loops);
}

Read LoopNest::compute(Operation *step) {
  if (auto lookup = dyn_cast<tensor::ExtractOp>(step))
    return extract(lookup);
  if (step->getNumResults() != 1 ||
      isa<ShapedType>(step->getResult(0).getType()) ||
      llvm::any_of(step->getOperandTypes(), llvm::IsaPred<ShapedType>))
    refuse(step);
  if (Attribute constant; matchPattern(step, m_Constant(&constant)))
    return graph.constant(numberOf(constant));
  if (auto index = dyn_cast<linalg::IndexOp>(step)) {
    Node counts = {Node::Kind::Constant, {loops[index.getDim()]}};
    for (int64_t count = 0; count < counts.shape[0]; ++count)
      counts.values.push_back({std::bit_cast<double>(count)});
    return graph.add(std::move(counts))
        .at({Coordinate::of(index.getDim(), loops.size())}, loops.size());
  }
  if (auto raised = dyn_cast<math::FPowIOp>(step))
    return power(raised);
  Scalar scalar = scalarOf(step);
  Reads operands;
  for (Value operand : step->getOperands())
    operands.push_back(read(operand));
  return graph.apply(scalar, operands, loops);
}

bool LoopNest::needsTotals(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *step = sources[i].getDefiningOp();
        step && step->getBlock() == op.getBlock())
      sources.insert_range(step->getOperands());
  return llvm::any_of(op.getRegionOutputArgs(),
                      [&](Value total) { return sources.contains(total); });
}

Operation *LoopNest::combinerOf(unsigned number) {
  Value total = op.getRegionOutputArgs()[number];
  Operation *combiner =
      op.getBlock()->getTerminator()->getOperand(number).getDefiningOp();
  if (!combiner || combiner->getNumOperands() != 2 ||
      !llvm::is_contained(combiner->getOperands(), total) ||
      needsTotals(combiner->getOperand(combiner->getOperand(0) == total)) ||
      scalarOf(combiner).op > lastCombiner)
    refuse(op, "it does not combine one value with its total");
  return combiner;
}

Reads LoopNest::operandsOf(Value term, double &roundoff) {
  Operation *product = withoutWidening(term).getDefiningOp();
  bool isInteger = product == term.getDefiningOp() &&
                   isa_and_present<arith::MulIOp>(product);
  if ((!isInteger && !isa_and_present<arith::MulFOp>(product)) ||
      product->getBlock() != op.getBlock())
    return {};
  Type type = product->getResult(0).getType();
  bool isNarrow = type.getIntOrFloatBitWidth() < 32;
  auto isStored = [&](Value operand) {
    auto argument = dyn_cast<BlockArgument>(withoutWidening(operand));
    // A double holds the products of narrow integers only.
    return argument && argument.getOwner() == op.getBlock() &&
           integerBitsOf(argument.getType()) <= 16;
  };
  // A sum's own bound covers the rounding of a product in f32 or f64.
  if (!llvm::all_of(product->getOperands(), isStored))
    return isInteger || isNarrow || type != term.getType()
               ? Reads()
               : Reads{read(product->getOperand(0)),
                       read(product->getOperand(1))};

  Reads operands;
  for (Value operand : product->getOperands()) {
    Value stored = withoutWidening(operand);
    operands.push_back(
        known.asMultiplied(read(stored), stored.getType(), loops));
    roundoff =
        std::max(roundoff, sumRoundoff(stored.getType(), term.getType()));
  }
  // Kernels may round a narrow product, as the op says, or keep it exact.
  if (!isInteger && isNarrow)
    operands[0] =
        graph.apply({.relativeSlack = roundoffOf(type)}, {operands[0]}, loops);
  return operands;
}

Read LoopNest::reduce(unsigned number, ArrayRef<size_t> order, size_t rank) {
  Operation *combiner = combinerOf(number);
  Value total = op.getRegionOutputArgs()[number];
  Value term = combiner->getOperand(combiner->getOperand(0) == total ? 1 : 0);
  Type type = term.getType();
  Scalar scalar = scalarOf(combiner);
  Indices sizes;
  std::vector<Coordinate> indices(loops.size());
  for (auto [position, loop] : llvm::enumerate(order)) {
    sizes.push_back(loops[loop]);
    indices[loop] = Coordinate::of(position, loops.size());
  }
  Indices shape(sizes.begin(), sizes.begin() + rank);
  std::vector<Coordinate> firstTerm = leadingLoops(rank, rank);
  firstTerm.resize(loops.size(), {0, Indices(rank)});
  Read initial = read(total).at(indices, loops.size()).at(firstTerm, rank);

  // Sums of integers are exact in f64, and wrap afterwards.
  bool isSum = scalar.op == ScalarOp::Add ||
               (scalar.op == ScalarOp::AddInt && integerBitsOf(type) <= 32);
  double roundoff =
      isSum || scalar.op == ScalarOp::Multiply ? sumRoundoff(type, type) : 0;
  Reads terms = isSum ? operandsOf(term, roundoff) : Reads();
  if (terms.size() == 2 && type.isF32())
    roundoff = std::max(roundoff, scaledSumRoundoff(op.getDpsInputs()));
  double points = Box::whole(loops).points(),
         count =
             Box::whole(Indices(sizes.begin() + rank, sizes.end())).points();
  if (!terms.empty())
    graph.multiplyAdds += points;
  else if (integerBitsOf(type) &&
           std::ldexp(count, integerBitsOf(type)) > 0x1p53)
    isSum = false;
  if (terms.empty())
    terms = {isSum ? known.toFloat(read(term), type, loops) : read(term)};
  for (Read &each : terms)
    each = each.at(indices, loops.size());

  Read result =
      graph.reduce(isSum ? Scalar{ScalarOp::Add} : scalar, terms,
                   isSum ? known.toFloat(initial, type, shape) : initial, sizes,
                   loops.size() - rank, roundoff);
  if (!integerBitsOf(type))
    return graph.apply(roundingTo(type), {result}, shape);
  return isSum ? known.fromFloat(result, type, shape) : result;
}

Read LoopNest::result(unsigned number) {
  // Each dimension of the result follows a loop of its own, or none.
  OpOperand &init = *op.getDpsInitOperand(number);
  SmallVector<utils::IteratorType> kinds = op.getIteratorTypesArray();
  std::vector<Coordinate> indices = indicesOf(init), kept;
  SmallVector<size_t> order;
  Indices written, starts, steps;
  for (auto [dimension, index] : llvm::enumerate(indices)) {
    written.push_back(1);
    starts.push_back(index.start);
    steps.push_back(1);
    for (auto [loop, step] : llvm::enumerate(index.steps)) {
      if (step == 0 || loops[loop] == 1)
        continue;
      if (written.back() != 1 || llvm::is_contained(order, loop) ||
          kinds[loop] != utils::IteratorType::parallel)
        refuse(op, "it scatters its result");
      order.push_back(loop);
      kept.push_back(Coordinate::of(dimension, indices.size()));
      written.back() = loops[loop];
      steps.back() = step;
    }
  }
  size_t rank = order.size();
  std::vector<Coordinate> point(loops.size(), {0, Indices(rank)});
  for (size_t loop = 0; loop < loops.size(); ++loop) {
    if (size_t position = llvm::find(order, loop) - order.begin();
        position < rank)
      point[loop] = Coordinate::of(position, rank);
    else if (loops[loop] != 1 && kinds[loop] == utils::IteratorType::parallel)
      refuse(op, "it writes an element more than once");
    else
      order.push_back(loop);
  }

  Read values = op.getNumReductionLoops() > 0
                    ? reduce(number, order, rank)
                    : read(op.getBlock()->getTerminator()->getOperand(number))
                          .at(point, rank);
  return graph.place(values.at(kept, indices.size()), written,
                     known[init.get()], shapeOf(init.get()), starts, steps);
}

/// A kernel may round each step to the element type, or keep more digits.
Read softmax(Importer &known, linalg::SoftmaxOp op) {
  using enum ScalarOp;
  Graph &graph = known.graph;
  Type type = op.getInputOperandType().getElementType();
  Indices shape = shapeOf(op.getInput());
  size_t rank = shape.size(), axis = op.getDimension();
  Scalar rounding = roundingTo(type);
  auto step = [&](ScalarOp kind, Reads operands, double ulpsOfF32 = 0) {
    return graph.apply({.op = kind,
                        .relativeSlack = roundoffOf(type) + ulpsOfF32 * 0x1p-23,
                        .absoluteSlack = rounding.grid.leastSpacing / 2},
                       std::move(operands), shape);
  };
  auto alongAxis = [&](ScalarOp kind, const Read &tensor, double initial,
                       double roundoff) {
    std::vector<Coordinate> from = leadingLoops(rank, rank + 1),
                            to = leadingLoops(rank, rank);
    from[axis] = Coordinate::of(rank, rank + 1);
    to[axis].steps[axis] = 0;
    Indices loops = shape;
    loops.push_back(std::exchange(loops[axis], 1));
    return graph
        .reduce({kind}, {tensor.at(from, rank + 1)}, graph.constant({initial}),
                loops, 1, roundoff)
        .at(to, rank);
  };
  const Read &x = known[op.getInput()];
  Read powers =
      step(Exp, {step(Subtract, {x, alongAxis(Maximum, x, -INFINITY, 0)})}, 5);
  Read total = step(Copy, {alongAxis(Add, powers, 0, sumRoundoff(type, type))});
  return graph.apply(rounding,
                     {graph.apply({.op = Divide, .relativeSlack = 0x1p-23},
                                  {powers, total}, shape)},
                     shape);
}

} // namespace

Reads Importer::importLinalg(Operation *op) {
  if (auto each = dyn_cast<linalg::SoftmaxOp>(op))
    return {softmax(*this, each)};
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured)
    refuse(op);
  LoopNest nest(*this, structured);
  Reads results;
  for (unsigned number = 0; number < op->getNumResults(); ++number)
    results.push_back(op->getResult(number).use_empty() ? Read()
                                                        : nest.result(number));
  return results;
}

} // namespace gemcut::verify
