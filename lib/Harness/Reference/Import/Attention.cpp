// Attention in a function, from its definition. Its loops are the batch, the
// key head, the head among those that share it, the query, and then a key or a
// column.

#include "Importer.h"

#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <bit>

using namespace mlir;

namespace gemcut::verify {
namespace {

using enum ScalarOp;

constexpr double roundoff = 0x1p-24;
enum : uint8_t { Entry, KeyHead, Sharer, Query, Key, ScoreLoops };

template <typename Op>
class Definition {
public:
  Definition(Importer &known, Op op)
      : known(known), graph(known.graph), op(op),
        type(getElementTypeOrSelf(op.getQ())) {
    Indices q = shapeOf(op.getQ()), k = shapeOf(op.getK());
    loops = {q[0], k[1], q[1] / k[1], q[2], k[2]};
    scale = op.getScale() ? op.getScaleAttr().getValueAsDouble()
                          : 1 / std::sqrt(q[3]);
  }

  Reads forward();
  Reads backward();

private:
  Read step(ScalarOp kind, Reads operands, double slack = 4 * roundoff) {
    return graph.apply({.op = kind, .relativeSlack = slack},
                       std::move(operands), loops);
  }
  Read number(double value) { return graph.constant({value}); }
  Read compare(const Read &left, uint32_t holdsWhen, const Read &right) {
    return graph.apply({.op = Compare, .resultBits = 1, .holdsWhen = holdsWhen},
                       {left, right}, loops);
  }
  Read select(const Read &condition, const Read &then, const Read &otherwise) {
    return graph.apply({Select, {1}}, {condition, then, otherwise}, loops);
  }

  /// A tensor of [batch, heads, rows, columns] over `count` loops. Dimensions
  /// of size one are broadcast.
  Read at(const Read &read, Value tensor, size_t row, size_t column,
          size_t count) const;
  Read operand(Value tensor, size_t row, size_t column) {
    return at(known.asMultiplied(known[tensor], type, shapeOf(tensor)), tensor,
              row, column, ScoreLoops + 1);
  }
  /// The dot products of the rows of two tensors, by query and by key.
  Read multiply(Value byQuery, Value byKey);
  /// Of each row, and the same for each key.
  Read total(ScalarOp kind, const Read &terms, double initial) {
    return graph
        .reduce({kind}, {terms}, number(initial), loops, 1,
                kind == Add ? roundoff : 0)
        .at(leadingLoops(Key, ScoreLoops), ScoreLoops);
  }
  /// Counts along a loop: as floats, or as integers.
  Read counter(size_t loop, bool isInteger, int64_t step = 1);
  Read applyRegion(const Read &score);
  Read scores();
  /// Sums the weighted rows of `tensor` into one shaped like `result`.
  Read weigh(const Read &weights, Value tensor, Value result, double factor);

  Importer &known;
  Graph &graph;
  Op op;
  Type type;
  Indices loops;
  double scale;
  /// Of a capped score.
  std::optional<Read> slope;
};

template <typename Op>
Read Definition<Op>::at(const Read &read, Value tensor, size_t row,
                        size_t column, size_t count) const {
  Indices shape = shapeOf(tensor);
  std::vector<Coordinate> indices = {
      Coordinate::of(Entry, count), Coordinate::of(KeyHead, count),
      Coordinate::of(row, count), Coordinate::of(column, count)};
  if (row == Query) {
    indices[1].steps[KeyHead] = loops[Sharer];
    indices[1].steps[Sharer] = 1;
  }
  indices.resize(shape.size());
  for (auto [index, size] : llvm::zip(indices, shape))
    if (size == 1)
      index.steps = Indices(count);
  return read.at(indices, count);
}

template <typename Op>
Read Definition<Op>::multiply(Value byQuery, Value byKey) {
  Indices all = loops;
  all.push_back(shapeOf(byKey)[3]);
  graph.multiplyAdds += static_cast<double>(llvm::product_of(all));
  return graph.reduce(
      {Add},
      {operand(byQuery, Query, ScoreLoops), operand(byKey, Key, ScoreLoops)},
      number(0), all, 1, roundoff);
}

template <typename Op>
Read Definition<Op>::counter(size_t loop, bool isInteger, int64_t step) {
  Node counts = {Node::Kind::Constant, {loops[loop]}};
  for (int64_t count = 0; count < loops[loop]; ++count)
    counts.values.push_back({isInteger ? std::bit_cast<double>(count * step)
                                       : static_cast<double>(count)});
  return along(graph.add(std::move(counts)), loop, ScoreLoops);
}

template <typename Op>
Read Definition<Op>::applyRegion(const Read &score) {
  Read head = graph.apply(
      {AddInt, {32, 32}, 32},
      {counter(KeyHead, true, loops[Sharer]), counter(Sharer, true)}, loops);
  Reads arguments = {score, counter(Entry, true), head, counter(Query, true),
                     counter(Key, true)};
  for (Value tensor : op.getScoreOperands())
    arguments.push_back(at(known[tensor], tensor, Query, Key, ScoreLoops));
  Block &body = op.getScore().front();
  DenseMap<Value, Read> values;
  for (auto [argument, read] : llvm::zip(body.getArguments(), arguments))
    values[argument] = read;
  for (Operation &each : body.without_terminator()) {
    Reads operands;
    for (Value value : each.getOperands())
      operands.push_back(values.at(value));
    Attribute constant;
    values[each.getResult(0)] =
        matchPattern(&each, m_Constant(&constant))
            ? graph.constant(numberOf(constant))
            : graph.apply(scalarOf(&each), operands, loops);
  }
  return values.at(body.back().getOperand(0));
}

template <typename Op>
Read Definition<Op>::scores() {
  Read score = step(Multiply, {multiply(op.getQ(), op.getK()), number(scale)});
  if (FloatAttr given = op.getSoftcapAttr()) {
    Read cap = number(given.getValueAsDouble());
    Read ratio = step(Tanh, {step(Divide, {score, cap})}, 10 * roundoff);
    score = step(Multiply, {ratio, cap});
    slope = step(Subtract, {number(1), step(Multiply, {ratio, ratio})});
  }
  if (!op.getScore().empty())
    score = applyRegion(score);
  if (!op.getCausal())
    return score;
  auto diagonal = static_cast<double>(op.getCausal() == ir::Causal::BottomRight
                                          ? loops[Key] - loops[Query]
                                          : 0);
  Read ahead = step(Subtract, {counter(Key, false), counter(Query, false)}, 0);
  Read hidden = number(-INFINITY);
  score = select(compare(ahead, isGreater, number(diagonal)), hidden, score);
  if (!op.getWindow())
    return score;
  Read first = number(diagonal - static_cast<double>(*op.getWindow()));
  return select(compare(ahead, isGreater, first), score, hidden);
}

template <typename Op>
Read Definition<Op>::weigh(const Read &weights, Value tensor, Value result,
                           double factor) {
  // gfx90a's kernels multiply the gradients of f16 as bf16.
  bool isCoarser = std::is_same_v<Op, ir::AttentionBackwardOp> &&
                   known.flushesHalves && type.isF16();
  Read rounded = graph.apply(
      {.relativeSlack =
           isCoarser ? 0x1p-7 : std::max(roundoffOf(type), 4 * roundoff),
       .absoluteSlack = 0x1p-126},
      {weights}, loops);
  if (type.isF16())
    rounded = graph.apply({.absoluteSlack = 0x1p-25}, {rounded}, loops);
  bool byQuery = tensor == op.getK() || tensor == op.getV();
  constexpr size_t column = ScoreLoops, count = ScoreLoops + 1;
  // The result's loops come first.
  SmallVector<size_t> order = {Entry, KeyHead, Sharer, Query, column, Key};
  if (!byQuery)
    order = {Entry, KeyHead, Key, column, Sharer, Query};
  Indices sizes;
  SmallVector<size_t> places(count);
  for (auto [place, loop] : llvm::enumerate(order)) {
    sizes.push_back(loop == column ? shapeOf(tensor)[3] : loops[loop]);
    places[loop] = place;
  }
  graph.multiplyAdds += static_cast<double>(llvm::product_of(sizes));
  size_t reduced = byQuery ? 1 : 2;
  Read sums = graph.reduce(
      {Add},
      {along(rounded, ArrayRef(places).drop_back(), count),
       along(operand(tensor, byQuery ? Key : Query, column), places, count)},
      number(0), sizes, reduced, roundoff);
  sizes.resize(count - reduced);
  sums = graph.apply({.op = Multiply, .relativeSlack = 4 * roundoff},
                     {sums, number(factor)}, sizes);
  return known.saturated(graph.reshape(sums, sizes, shapeOf(result)),
                         getElementTypeOrSelf(result), shapeOf(result));
}

template <typename Op>
Reads Definition<Op>::forward() {
  if (op.getLengths() || op.getPages())
    refuse(op, "lengths and pages are verified only in a problem");
  Read score = scores();
  Read largest =
      step(Copy, {total(Maximum, score, std::numeric_limits<float>::lowest())});
  Read powers = step(Exp, {step(Subtract, {step(Copy, {score}), largest})},
                     32 * roundoff);
  Read sum = total(Add, powers, 0);
  Read lse = step(Add, {largest, graph.apply({.op = Log,
                                              .relativeSlack = 8 * roundoff,
                                              .absoluteSlack = 128 * roundoff},
                                             {sum}, loops)});
  // The largest power is one, unless the row has no key.
  Read weights = step(Divide, {powers, step(Maximum, {sum, number(0.5)})});
  Indices rows(loops.begin(), loops.end() - 1);
  std::vector<Coordinate> firstKey = leadingLoops(Key, Key);
  firstKey.push_back({0, Indices(Key)});
  return {weigh(weights, op.getV(), op.getO(), 1),
          graph.reshape(lse.at(firstKey, Key), rows, shapeOf(op.getLse()))};
}

template <typename Op>
Reads Definition<Op>::backward() {
  if (!op.getScore().empty())
    refuse(op, "it does not differentiate a region");
  Read lse = at(known[op.getLse()], op.getLse(), Query, Key, ScoreLoops);
  // A row with no key has no weights.
  lse = select(compare(lse, isEqual, number(-INFINITY)), number(INFINITY), lse);
  Read weights =
      step(Exp, {step(Subtract, {scores(), step(Copy, {lse})})}, 32 * roundoff);

  Indices rows = loops;
  rows.back() = shapeOf(op.getO())[3];
  Read delta =
      graph
          .reduce({Add},
                  {at(known[op.getO()], op.getO(), Query, Key, ScoreLoops),
                   at(known[op.getGradient()], op.getGradient(), Query, Key,
                      ScoreLoops)},
                  number(0), rows, 1, roundoff)
          .at(leadingLoops(Key, ScoreLoops), ScoreLoops);
  Read products = multiply(op.getGradient(), op.getV());
  Read gradients = step(Multiply, {weights, step(Subtract, {products, delta})});
  if (slope)
    gradients = step(Multiply, {gradients, *slope});
  return {weigh(gradients, op.getK(), op.getDq(), scale),
          weigh(gradients, op.getQ(), op.getDk(), scale),
          weigh(weights, op.getGradient(), op.getDv(), 1)};
}

bool isProduct(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return isa<ir::GemmOp>(op) ||
         (structured && linalg::isaContractionOpInterface(structured));
}

bool exponentiates(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return isa<linalg::SoftmaxOp, math::ExpOp, math::Exp2Op>(step)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

} // namespace

Reads Importer::importAttention(Operation *op) {
  if (auto forward = dyn_cast<ir::AttentionOp>(op))
    return Definition(*this, forward).forward();
  return Definition(*this, cast<ir::AttentionBackwardOp>(op)).backward();
}

DenseSet<Operation *> findAttentionOps(Block &block) {
  DenseSet<Operation *> found;
  for (Operation &first : block) {
    if (!isProduct(&first))
      continue;
    DenseSet<Operation *> between = {&first};
    Operation *second = nullptr;
    bool hasPower = false, hasTotal = false;
    for (Operation *op = first.getNextNode(); op; op = op->getNextNode()) {
      auto follows = [&](Value operand) {
        return between.contains(operand.getDefiningOp());
      };
      if (llvm::none_of(op->getOperands(), follows))
        continue;
      if (isProduct(op)) {
        second = second ? second : op;
        continue;
      }
      between.insert(op);
      auto structured = dyn_cast<linalg::LinalgOp>(op);
      hasPower |= exponentiates(op);
      hasTotal |= isa<linalg::SoftmaxOp>(op) ||
                  (structured && structured.getNumReductionLoops() > 0);
    }
    if (second && hasPower && hasTotal) {
      found.insert_range(between);
      // Its sums may be rounded and moved before they are divided.
      SmallVector<Operation *> chain = {second};
      while (chain.back()->hasOneUse() && !between.contains(chain.back()))
        chain.push_back(*chain.back()->user_begin());
      chain.resize(between.contains(chain.back()) ? chain.size() : 1);
      found.insert_range(chain);
    }
  }
  return found;
}

/// The type of `tensor` before ops that only move or widen it.
static Type storedTypeOf(Value tensor) {
  auto computes = [](Operation &step) {
    return !isa<arith::ExtFOp, linalg::YieldOp>(step);
  };
  while (Operation *op = tensor.getDefiningOp()) {
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (structured ? structured.getNumDpsInputs() != 1 ||
                         llvm::any_of(*structured.getBlock(), computes)
                   : !isa<arith::ExtFOp, tensor::CollapseShapeOp,
                          tensor::ExpandShapeOp, tensor::ReshapeOp,
                          tensor::ExtractSliceOp, tensor::CastOp>(op))
      break;
    tensor = op->getOperand(0);
  }
  return getElementTypeOrSelf(tensor);
}

void mayNarrowWeights(Importer &known, Operation *op,
                      const DenseSet<Operation *> &inAttention) {
  if (!isProduct(op))
    return;
  Value weights = op->getOperand(0), values = op->getOperand(1);
  if (!inAttention.contains(weights.getDefiningOp()))
    std::swap(weights, values);
  Type narrow = storedTypeOf(values);
  if (!inAttention.contains(weights.getDefiningOp()) ||
      !getElementTypeOrSelf(weights).isF32() ||
      !(narrow.isF16() || narrow.isBF16()))
    return;
  Node rounding = {.kind = Node::Kind::Apply, .scalar = roundingTo(narrow)};
  keepDigits(rounding);
  known.values[weights] =
      known.graph.apply(rounding.scalar, {known[weights]}, shapeOf(weights));
}

void keepDigits(Node &node) {
  Scalar &scalar = node.scalar;
  if (node.kind != Node::Kind::Apply || !scalar.rounds || scalar.resultBits ||
      scalar.grid.epsilon > 0x1p-7 ||
      !llvm::is_contained(
          {Copy, Add, Subtract, Multiply, Divide, Exp, Exp2, Log}, scalar.op))
    return;
  scalar.rounds = false;
  scalar.relativeSlack += std::max(scalar.grid.epsilon / 2, 4 * roundoff);
  scalar.absoluteSlack += scalar.grid.leastSpacing / 2;
}

} // namespace gemcut::verify
