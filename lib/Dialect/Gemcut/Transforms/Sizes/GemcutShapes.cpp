// The shapes of the results of Gemcut's own ops.

#include "Inference.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Constraints.h"
#include "gemcut/Support/Error.h"

using namespace mlir;

namespace gemcut::sizes {

Shape Inference::infer(ir::DequantizeOp op) {
  Shape codes = shapeOf(op.getCodes()), blocks = codes;
  require(codes.size() >= 2,
          "the codes must have rank 2, or rank 3 for a batch");
  MutableArrayRef<SizeSum> matrix = MutableArrayRef(blocks).take_back(2);
  if (op.getTransposed())
    std::swap(matrix[0], matrix[1]);
  for (auto [size, side] : llvm::zip(matrix, op.getBlock())) {
    require(side <= largestBlockSide, "its block is too large");
    size = ceilDiv(resolve(size), SizeSum(side));
  }
  for (Value tensor : op->getOperands().drop_front())
    equate(blocks, shapeOf(tensor));
  return codes;
}

Shape Inference::infer(ir::GatherOp op) {
  Shape indices = shapeOf(op.getIndices());
  if (Value weights = op.getWeights())
    equate(indices, shapeOf(weights));
  return {indices[0], shapeOf(op.getSource())[1]};
}

Shape Inference::infer(ir::GemmOp op) {
  Shape a = shapeOf(op.getA()), b = shapeOf(op.getB());
  require(!op.getSizes() && !op.getGrouped(),
          "it has sizes on the device or a group");
  require(a.size() >= 2 && a.size() == b.size(),
          "a and b must both have rank 2, or rank 3 for a batch");
  size_t rows = a.size() - 2;
  if (op.getTransA())
    std::swap(a[rows], a[rows + 1]);
  if (op.getTransB())
    std::swap(b[rows], b[rows + 1]);
  equate(ArrayRef(a).take_front(rows), ArrayRef(b).take_front(rows));
  equate(a[rows + 1], b[rows]);
  for (const auto &[scales, length] :
       {std::pair{op.getAScales(), a[rows]}, {op.getBScales(), b.back()}}) {
    if (!scales)
      continue;
    requireMultiple(a.back(), scaleBlock);
    Shape blocks = a;
    blocks[rows] = length;
    blocks.back() = floorDiv(resolve(a.back()), scaleBlock);
    equate(blocks, shapeOf(scales));
  }
  a.back() = b.back();
  if (op.getC())
    equate(a, shapeOf(op.getC()));
  return a;
}

Shape Inference::infer(ir::ConvOp op) {
  // The result's dynamic sizes are unknown so far.
  using Partial = SmallVector<std::optional<SizeSum>, 4>;
  Partial shape, left(ArrayRef<SizeSum>(shapeOf(op.getLhs()))),
      right(ArrayRef<SizeSum>(shapeOf(op.getRhs())));
  for (int64_t size : op.getType().getShape())
    shape.push_back(ShapedType::isDynamic(size) ? std::optional<SizeSum>()
                                                : size);
  std::array tensors = {&left, &right, &shape};
  if (op.getDirection() == ir::Direction::BackwardData)
    tensors = {&shape, &right, &left};
  else if (op.getDirection() == ir::Direction::BackwardWeight)
    tensors = {&right, &shape, &left};
  std::array layouts = {op.getXLayout(), op.getWLayout(), op.getYLayout()};
  enum Which : uint8_t { X, W, Y };
  for (Which which : {X, W, Y}) {
    require(layouts[which].size() == tensors[which]->size(),
            "a layout needs one letter for each dimension");
    for (auto [letter, size] : llvm::zip(layouts[which], *tensors[which]))
      require((size && isStatic(*size)) ||
                  (which != W && StringRef("ndhw").contains(letter)),
              "only the images' number and size may be dynamic");
  }
  auto at = [&](Which which, char letter) -> std::optional<SizeSum> & {
    require(layouts[which].contains(letter), "its layouts do not agree");
    return (*tensors[which])[layouts[which].find(letter)];
  };
  auto known = [&](const std::optional<SizeSum> &size) {
    require(size.has_value(), "its layouts do not agree");
    return resolve(size.value_or(0));
  };
  auto settle = [&](std::optional<SizeSum> &size, const SizeSum &value) {
    size ? equate(value, *size) : void(size = value);
  };

  bool givesX = op.getDirection() == ir::Direction::BackwardData;
  settle(at(givesX ? X : Y, 'n'), known(at(givesX ? Y : X, 'n')));
  StringRef space = op.getSpaceLetters();
  for (auto [i, letter] : llvm::enumerate(space)) {
    auto entry = [&](std::optional<ArrayRef<int64_t>> list, int64_t otherwise) {
      require(!list || list->size() == space.size(),
              "it needs a stride, a dilation and a pad for each dimension");
      return list ? (*list)[i] : otherwise;
    };
    int64_t stride = entry(op.getStride(), 1), pad = entry(op.getPad(), 0);
    require(stride > 0, "its strides must be positive");
    SizeSum lost = (known(at(W, letter)) - 1) * entry(op.getDilation(), 1) -
                   pad - entry(op.getPadEnd(), pad);
    if (at(X, letter)) {
      settle(at(Y, letter),
             floorDiv(known(at(X, letter)) - lost - 1, stride) + 1);
    } else {
      // The smallest image that gives y.
      at(X, letter) = (known(at(Y, letter)) - 1) * stride + lost + 1;
    }
  }
  return llvm::map_to_vector<4>(shape, known);
}

Shape Inference::infer(ir::LayerNormOp op) {
  Shape x = shapeOf(op.getX());
  require(x.size() == 2, "x must have rank 2");
  for (Value vector : {op.getGamma(), op.getBeta()})
    if (vector)
      equate(ArrayRef(x).drop_front(), shapeOf(vector));
  for (Value vector : {op.getMean(), op.getInvvar()})
    result.shapes[vector] = {x[0]};
  return x;
}

Shape Inference::infer(ir::KhatriRaoOp op) {
  Shape product;
  for (Value matrix : op.getMatrices()) {
    Shape shape = shapeOf(matrix);
    require(shape.size() == 2, "its matrices must have rank 2");
    if (product.empty())
      product = {1, shape[1]};
    equate(product[1], shape[1]);
    product[0] = times(product[0], resolve(shape[0]));
  }
  return product;
}

/// The shape of o. `pages` may be null.
template <typename Attention>
Shape Inference::inferAttended(Attention op, Value pages) {
  Shape q = shapeOf(op.getQ()), k = shapeOf(op.getK()), v = shapeOf(op.getV());
  for (const Shape *shape : {&q, &k, &v})
    require(shape->size() == 4 && isStatic((*shape)[1]) &&
                isStatic((*shape)[3]),
            "q, k and v must have rank 4, with static heads and head sizes");
  equate(ArrayRef(k).drop_back(), ArrayRef(v).drop_back());
  equate(q[3], k[3]);
  SizeSum keys = k[2];
  if (pages) {
    Shape table = shapeOf(pages);
    require(table.size() == 2 && isStatic(k[2]),
            "its table must have rank 2, and its pages a static size");
    equate(q[0], table[0]);
    keys = times(keys, resolve(table[1]));
  } else {
    equate(q[0], k[0]);
  }
  for (Value operand : op.getScoreOperands()) {
    Shape shape = shapeOf(operand);
    require(shape.size() == 4, "a bias or mask must have rank 4");
    for (auto [size, whole] : llvm::zip(shape, Shape{q[0], q[1], q[2], keys}))
      if (size != 1)
        equate(whole, size);
  }
  q[3] = v[3];
  return q;
}

Shape Inference::infer(ir::AttentionOp op) {
  Shape o = inferAttended(op, op.getPages());
  if (op.getLengths())
    equate(ArrayRef(o).take_front(), shapeOf(op.getLengths()));
  result.shapes[op.getLse()] = Shape(ArrayRef(o).drop_back());
  return o;
}

Shape Inference::infer(ir::AttentionBackwardOp op) {
  Shape o = inferAttended(op, {});
  equate(o, shapeOf(op.getO()));
  equate(o, shapeOf(op.getGradient()));
  equate(ArrayRef(o).drop_back(), shapeOf(op.getLse()));
  for (auto [gradient, primal] : llvm::zip(op.getResults(), op.getOperands())) {
    Shape shape = shapeOf(primal);
    result.shapes[gradient] = shape;
  }
  return shapeOf(op.getQ());
}

} // namespace gemcut::sizes
