// GEMM, convolution and the streaming ops, from their definitions.

#include "Importer.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::verify {
namespace {

using enum ScalarOp;

Type typeOf(Value tensor) { return getElementTypeOrSelf(tensor); }

/// Of the op that multiplies its first two operands.
double sumRoundoff(Operation *op) {
  Type left = typeOf(op->getOperand(0)), right = typeOf(op->getOperand(1));
  return std::max({verify::sumRoundoff(left, right),
                   verify::sumRoundoff(right, left),
                   scaledSumRoundoff(op->getOperands().take_front(2))});
}

/// Fixes the sizes of a ragged GEMM, which are an argument. Unequal batches
/// show more faults than equal ones.
std::vector<int64_t> chooseRaggedRows(Importer &known, ir::GemmOp op,
                                      const GemmProblem &sizes) {
  auto argument = dyn_cast<BlockArgument>(op.getSizes());
  if (!argument || op.getLimits() != ir::Limits::Ragged)
    refuse(op, "an m, n or k on the device is verified only in a function of "
               "one op, and ragged rows only as an argument");
  std::vector<int64_t> rows = known.raggedRows;
  if (rows.empty()) {
    rows = sizes.raggedRows;
    for (size_t i = 1; i < rows.size(); i += 2) {
      int64_t moved = rows[i - 1] * 2 / 3;
      rows[i - 1] -= moved;
      rows[i] += moved;
    }
  }
  std::vector<int32_t> words(rows.begin(), rows.end());
  std::vector<int32_t> &list =
      known.graph.arguments[argument.getArgNumber()].list;
  if (!list.empty() && list != words)
    refuse(op, "it shares its sizes with a GEMM of other rows");
  list = words;
  return rows;
}

Read gemm(Importer &known, ir::GemmOp op, const Problem &problem) {
  Graph &graph = known.graph;
  const auto &sizes = std::get<GemmProblem>(problem.operation);
  Indices shape = shapeOf(op), loops = shape;
  loops.push_back(sizes.k);
  if (op.getSizes())
    loops.insert(loops.begin(), sizes.batch);
  size_t rank = loops.size() - 1, m = rank - 2, n = rank - 1, k = rank;
  auto operand = [&](Value stored, Value scales, size_t line,
                     bool startsWithK) {
    size_t own = shapeOf(stored).size();
    // Loop 0 is the batch, where there is one.
    auto matrix = [&](const Read &tensor, size_t rows, size_t columns) {
      return along(tensor, ArrayRef<size_t>{0, rows, columns}.take_back(own),
                   rank + 1);
    };
    Read read = known.asMultiplied(known[stored], typeOf(stored),
                                   shapeOf(stored), problem);
    read = startsWithK ? matrix(read, k, line) : matrix(read, line, k);
    if (!scales)
      return read;
    Indices blocks = shapeOf(scales), spread = blocks;
    blocks.push_back(scaleBlock);
    spread.back() = sizes.k;
    Read repeated = graph.reshape(
        known[scales].at(leadingLoops(own, own + 1), own + 1), blocks, spread);
    return graph.apply({Multiply}, {read, matrix(repeated, line, k)}, loops);
  };

  double roundoff = sumRoundoff(op);
  Read zero = graph.constant({}), sums = zero;
  Reads terms = {operand(op.getA(), op.getAScales(), m, sizes.transA),
                 operand(op.getB(), op.getBScales(), n, !sizes.transB)};
  if (op.getSizes()) {
    int64_t first = 0, batch = 0;
    for (int64_t rows : chooseRaggedRows(known, op, sizes)) {
      std::vector<Coordinate> at = leadingLoops(3, 3);
      at[0].start = first;
      at.insert(at.begin(), {batch++, Indices(3)});
      if (rows > 0 && sizes.alpha != 0)
        sums = graph.place(
            graph.reduce({Add}, {terms[0].at(at, 3), terms[1].at(at, 3)}, zero,
                         {rows, sizes.n, sizes.k}, 1, roundoff),
            {rows, sizes.n}, sums, shape, {first, 0});
      first += rows;
    }
  } else if (sizes.alpha != 0) {
    sums = graph.reduce({Add}, terms, zero, loops, 1, roundoff);
  }
  if (sizes.alpha != 1 || sizes.beta != 0) {
    // A sum of two terms.
    Read addend =
        sizes.beta == 0
            ? zero
            : graph.apply({Multiply},
                          {known.toFloat(known[op.getC()], typeOf(op), shape),
                           graph.constant({sizes.beta})},
                          shape);
    loops = shape;
    loops.push_back(1);
    sums = graph.reduce(
        {Add},
        {sums.at(leadingLoops(shape.size(), loops.size()), loops.size()),
         graph.constant({sizes.alpha})},
        addend, loops, 1, roundoff == 0 ? 0x1p-53 : roundoff);
  }
  return known.saturated(sums, typeOf(op), shape);
}

/// x, w or y, seen as [outer, group, channel, space...]. The outer dimension is
/// the images, or the filters of a group.
class ConvTensor {
public:
  /// `letters` name the outer dimension, the channels, and the dimension that
  /// the groups divide unless they have their own.
  ConvTensor(ir::ConvOp op, Value value, StringRef layout, StringRef letters)
      : value(value), layout(layout), divided(letters[2]),
        order((letters.take_front(1) + "g" + letters.substr(1, 1) +
               op.getSpaceLetters())
                  .str()) {
    auto groups = static_cast<int64_t>(op.getGroups());
    Indices stored = shapeOf(value);
    for (char letter : order)
      shape.push_back(letter == 'g' ? groups
                                    : stored[layout.find(letter)] /
                                          (joinsGroups(letter) ? groups : 1));
  }

  Read fromStored(const Read &stored) const {
    std::vector<Coordinate> indices;
    for (char letter : layout) {
      indices.push_back(Coordinate::of(order.find(letter), order.size()));
      if (joinsGroups(letter))
        indices.back().steps[1] = shape[order.find(letter)];
    }
    return stored.at(indices, order.size());
  }

  Read toStored(Graph &graph, const Read &tensor) const {
    std::string apart = layout.str();
    if (!layout.contains('g'))
      apart.insert(layout.find(divided), "g");
    SmallVector<size_t> dimensions;
    Indices sizes;
    for (size_t i = 0; i < order.size(); ++i) {
      dimensions.push_back(apart.find(order[i]));
      sizes.push_back(shape[order.find(apart[i])]);
    }
    return graph.reshape(along(tensor, dimensions, order.size()), sizes,
                         shapeOf(value));
  }

  Value value;
  Indices shape;

private:
  bool joinsGroups(char letter) const {
    return letter == divided && !layout.contains('g');
  }

  StringRef layout;
  char divided;
  std::string order;
};

/// All directions relate x[p * stride + r * dilation - pad], w[r] and y[p]. The
/// operand that the window slides over is set among zeros first.
Read convolution(Importer &known, ir::ConvOp op, const Problem &problem) {
  Graph &graph = known.graph;
  const auto &conv = std::get<ConvProblem>(problem.operation);
  ConvTensor x(op, op.getX(), op.getXLayout(), "ncc"),
      w(op, op.getW(), op.getWLayout(), "kck"),
      y(op, op.getY(), op.getYLayout(), "nkk");
  bool givesX = conv.direction == ConvDirection::BackwardData,
       givesW = conv.direction == ConvDirection::BackwardWeight;
  const ConvTensor &result = givesX   ? x
                             : givesW ? w
                                      : y,
                   &image = givesX ? y : x, &other = givesW ? y : w;

  // The result's loops come first, then the other's space, then its channels
  // or images.
  size_t space = conv.input.size(), rank = 3 + space, count = rank + space + 1;
  Indices loops = result.shape, padded = image.shape, starts(rank),
          steps(rank, 1);
  loops.insert(loops.end(), other.shape.begin() + 3, other.shape.end());
  loops.push_back(other.shape[givesX || givesW ? 0 : 2]);
  Coordinate outer = Coordinate::of(0, count), group = Coordinate::of(1, count),
             channel = Coordinate::of(2, count),
             summed = Coordinate::of(count - 1, count);
  std::vector<Coordinate> inImage = {outer, group, summed},
                          inOther = {channel, group, summed};
  if (givesX)
    inOther = {summed, group, channel};
  if (givesW) {
    inImage = {summed, group, channel};
    inOther = {summed, group, outer};
  }
  for (size_t i = 0; i < space; ++i) {
    size_t point = givesW ? rank + i : 3 + i, tap = givesW ? 3 + i : rank + i;
    int64_t reach = (conv.filter[i] - 1) * conv.dilation[i];
    // Seen from x, y moves against the taps.
    bool isReversed = conv.flip != givesX;
    Coordinate position = {isReversed ? reach : 0, Indices(count)};
    position.steps[point] = givesX ? 1 : conv.stride[i];
    position.steps[tap] = isReversed ? -conv.dilation[i] : conv.dilation[i];
    inImage.push_back(position);
    inOther.push_back(Coordinate::of(rank + i, count));
    padded[3 + i] =
        conv.input[i] + (givesX ? reach : conv.padBegin[i] + conv.padEnd[i]);
    starts[3 + i] = givesX ? reach - conv.padBegin[i] : conv.padBegin[i];
    steps[3 + i] = givesX ? conv.stride[i] : 1;
  }

  auto operand = [&](const ConvTensor &tensor) {
    return tensor.fromStored(
        known.asMultiplied(known[tensor.value], typeOf(tensor.value),
                           shapeOf(tensor.value), problem));
  };
  Read zero = graph.constant({});
  Read among =
      graph.place(operand(image), image.shape, zero, padded, starts, steps);
  Read sums = graph.reduce(
      {Add}, {among.at(inImage, count), operand(other).at(inOther, count)},
      zero, loops, space + 1, sumRoundoff(op));
  return known.saturated(result.toStored(graph, sums), typeOf(op), shapeOf(op));
}

/// Each step may be off by a spacing of the arithmetic's type, which also
/// covers a kernel that fuses two of them.
Reads layerNorm(Importer &known, ir::LayerNormOp op) {
  Graph &graph = known.graph;
  Type type = typeOf(op.getMean());
  Indices shape = shapeOf(op.getX());
  auto step = [&](ScalarOp kind, Reads operands) {
    return graph.apply({.op = kind, .relativeSlack = 2 * roundoffOf(type)},
                       std::move(operands), shape);
  };
  auto average = [&](Reads terms) {
    Read sums = graph.reduce({Add}, std::move(terms), graph.constant({}), shape,
                             1, roundoffOf(type));
    return step(Divide, {along(sums, {0}, 2),
                         graph.constant({static_cast<double>(shape[1])})});
  };
  const Read &x = known[op.getX()];
  Read mean = average({x}), centred = step(Subtract, {x, mean});
  Read variance =
      step(Add, {average({centred, centred}),
                 graph.constant({op.getEpsilon().convertToDouble()})});
  Read invvar = step(Divide, {graph.constant({1}), step(Sqrt, {variance})});
  Read out = step(Multiply, {centred, invvar});
  if (op.getGamma())
    out = step(Multiply, {out, along(known[op.getGamma()], {1}, 2)});
  if (op.getBeta())
    out = step(Add, {out, along(known[op.getBeta()], {1}, 2)});
  auto perRow = [&](const Read &read) {
    return known.saturated(read.at({{0, {1}}, {0, {0}}}, 1), type, {shape[0]});
  };
  return {known.saturated(out, typeOf(op.getOut()), shape), perRow(mean),
          perRow(invvar)};
}

Read amax(Importer &known, ir::AmaxOp op) {
  Graph &graph = known.graph;
  Indices shape = shapeOf(op.getX());
  Read largest =
      graph.reduce({Maximum}, {graph.apply({Abs}, {known[op.getX()]}, shape)},
                   graph.constant({}), shape, 2, 0);
  return known.saturated(largest, typeOf(op), {}).at({}, 1);
}

Read khatriRao(Importer &known, ir::KhatriRaoOp op) {
  Value first = op.getMatrices()[0];
  Scalar multiply =
      roundingTo(ir::accumulatorTypeOf(first.getType(), op.getType()));
  multiply.op = Multiply;
  Read product = known[first];
  Indices shape = shapeOf(first);
  for (Value matrix : op.getMatrices().drop_front()) {
    Indices loops = {shape[0], shapeOf(matrix)[0], shape[1]};
    shape[0] *= loops[1];
    product =
        known.graph.reshape(known.graph.apply(multiply,
                                              {along(product, {0, 2}, 3),
                                               along(known[matrix], {1, 2}, 3)},
                                              loops),
                            loops, shape);
  }
  // One instruction may do the last product and its rounding.
  return known.saturated(product, typeOf(op), shape,
                         ir::elementBytesOf(op.getType()) < 4 ? 0x1p-24 : 0);
}

} // namespace

Reads Importer::importGemcut(Operation *op, const Problem &problem) {
  graph.multiplyAdds += multiplyAddsOf(problem);
  if (auto each = dyn_cast<ir::GemmOp>(op))
    return {gemm(*this, each, problem)};
  if (auto each = dyn_cast<ir::ConvOp>(op))
    return {convolution(*this, each, problem)};
  if (auto each = dyn_cast<ir::LayerNormOp>(op))
    return layerNorm(*this, each);
  if (auto each = dyn_cast<ir::AmaxOp>(op))
    return {amax(*this, each)};
  return {khatriRao(*this, cast<ir::KhatriRaoOp>(op))};
}

} // namespace gemcut::verify
