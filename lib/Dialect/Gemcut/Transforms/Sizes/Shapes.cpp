#include "Shapes.h"

#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"
#include "gemcut/Support/Constraints.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gemcut::sizes {

using Op = Formula::Op;

SizeSum Shapes::numberOf(OpFoldResult number) const {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return *known;
  const auto *found = numbers.find(cast<Value>(number));
  require(found != numbers.end(),
          "a size does not follow from the arguments' shapes");
  return found->second;
}

namespace {

SizeSum times(const SizeSum &left, const SizeSum &right) {
  return SizeSum::apply(Op::Multiply, left, right);
}

SizeSum floorDiv(const SizeSum &dividend, const SizeSum &divisor) {
  return SizeSum::apply(Op::Divide, dividend, divisor);
}

SizeSum extremum(Op op, const SizeSum &left, const SizeSum &right) {
  if (isAlwaysAtMost(left, right))
    return op == Op::Min ? left : right;
  if (isAlwaysAtMost(right, left))
    return op == Op::Min ? right : left;
  return SizeSum::apply(op, left, right);
}

SizeSum ceilDiv(const SizeSum &dividend, const SizeSum &divisor) {
  return floorDiv(dividend + divisor - 1, divisor);
}

/// `operands` has the values of the dimensions, and then of the symbols.
SizeSum evaluate(AffineExpr expression, ArrayRef<SizeSum> operands,
                 unsigned dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return operands[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return operands[dimensions + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  SizeSum left = evaluate(binary.getLHS(), operands, dimensions);
  SizeSum right = evaluate(binary.getRHS(), operands, dimensions);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return times(left, right);
  case AffineExprKind::Mod:
    return SizeSum::apply(Op::Modulo, left, right);
  case AffineExprKind::CeilDiv:
    return ceilDiv(left, right);
  default:
    return floorDiv(left, right);
  }
}

class Inference : Equations {
public:
  explicit Inference(func::FuncOp function);

  void visit(Operation *op);
  Shapes finish();

private:
  /// Products and quotients reduce only once their operands are resolved.
  Shape numbersOf(ArrayRef<OpFoldResult> list) const {
    return llvm::map_to_vector<4>(
        list, [&](OpFoldResult x) { return resolve(result.numberOf(x)); });
  }
  Shape shapeOf(Value tensor) const { return result.shapes.lookup(tensor); }

  void assume(arith::CmpIPredicate how, SizeSum less, SizeSum more);
  void assume(Value condition);

  void requireWholePacks(Value tensor);
  void requireInside(AffineExpr index, ArrayRef<SizeSum> loops,
                     const SizeSum &size);

  std::optional<SizeSum> inferChoice(Value condition, OpFoldResult then,
                                     OpFoldResult otherwise);
  std::optional<SizeSum> inferNumber(Operation *op);
  Shape infer(linalg::LinalgOp op);
  Shape infer(ir::DequantizeOp op);
  Shape infer(ir::GatherOp op);
  Shape infer(ir::GemmOp op);
  Shape infer(ir::ConvOp op);
  Shape infer(ir::LayerNormOp op);
  Shape infer(ir::AmaxOp) { return {1}; }
  Shape infer(ir::KhatriRaoOp op);
  Shape infer(ir::AttentionOp op);
  Shape infer(ir::AttentionBackwardOp op);
  template <typename Attention>
  Shape inferAttended(Attention op, Value pages);
  Shape infer(tensor::PadOp op);
  template <typename SliceOp>
  Shape inferPart(SliceOp op, Value tensor);
  Shape infer(tensor::ExtractSliceOp op) {
    return inferPart(op, op.getSource());
  }
  Shape infer(tensor::InsertSliceOp op);
  Shape inferShape(Operation *op);

  Shapes result;
};

Inference::Inference(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    require(
        type && (type.hasStaticShape() || !type.getEncoding()),
        "every argument must be a ranked tensor, and packed if it is dynamic");
    Attribute given =
        function.getArgAttr(argument.getArgNumber(), hintAttrName);
    auto hint = dyn_cast_if_present<DenseI64ArrayAttr>(given);
    require(
        !given || (hint && hint.size() == type.getRank() &&
                   llvm::all_of(hint.asArrayRef(),
                                [](int64_t size) {
                                  return size > 0 && size <= int64_t{1} << 30;
                                })),
        "gemcut.hint must be an array<i64> with a size from 1 to 2^30 for each "
        "dimension");
    Shape &shape = result.shapes[argument];
    for (auto [dimension, size] : llvm::enumerate(type.getShape())) {
      if (!ShapedType::isDynamic(size)) {
        shape.emplace_back(size);
        continue;
      }
      shape.push_back(
          addSize(hint ? std::optional(hint[dimension]) : std::nullopt));
    }
    requireWholePacks(argument);
  }
}

void Inference::requireWholePacks(Value tensor) {
  if (Shape shape = shapeOf(tensor); !shape.empty() && !isStatic(shape.back()))
    requireMultiple(shape.back(), packOf(ir::elementTypeOf(tensor.getType())));
}

/// Front ends choose between sizes, as for a negative index. The choice that is
/// right at the hints becomes a requirement, unless it is right everywhere.
std::optional<SizeSum> Inference::inferChoice(Value condition,
                                              OpFoldResult then,
                                              OpFoldResult otherwise) {
  auto isKnown = [&](OpFoldResult x) {
    return getConstantIntValue(x) || result.numbers.contains(cast<Value>(x));
  };
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || !isKnown(test.getLhs()) || !isKnown(test.getRhs()) ||
      !isKnown(then) || !isKnown(otherwise))
    return std::nullopt;
  Shape sides = numbersOf({test.getLhs(), test.getRhs()});
  auto atHints = [&](const SizeSum &side) {
    return APInt(64, side.formula().evaluate(hints()), /*isSigned=*/true);
  };
  APInt left = atHints(sides[0]), right = atHints(sides[1]);
  bool holds = applyCmpPredicate(test.getPredicate(), left, right);
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate taken =
      holds ? test.getPredicate() : invertPredicate(test.getPredicate());
  if (llvm::is_contained({ult, ule, ugt, uge}, taken))
    return std::nullopt;
  assume(taken != ne ? taken : left.slt(right) ? slt : sgt, sides[0], sides[1]);
  return result.numberOf(holds ? then : otherwise);
}

/// Nothing for what is no size.
std::optional<SizeSum> Inference::inferNumber(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Shape shape = shapeOf(dim.getSource());
    int64_t index = dim.getConstantIndex().value_or(-1);
    require(index >= 0 && index < std::ssize(shape), "it names no dimension");
    return shape[index];
  }
  // Narrower integers would wrap.
  Type type = op->getResult(0).getType();
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return inferChoice(choice.getCondition(), choice.getTrueValue(),
                       choice.getFalseValue());
  if (Builder numbers(op); isa<arith::ExtUIOp>(op))
    return inferChoice(op->getOperand(0), numbers.getIndexAttr(1),
                       numbers.getIndexAttr(0));
  if (op->getNumOperands() == 0 || !(type.isIndex() || type.isInteger(64)) ||
      !llvm::all_of(op->getOperands(), [&](Value x) {
        return result.numbers.contains(x) || getConstantIntValue(x);
      }))
    return std::nullopt;
  Shape x = numbersOf(getAsOpFoldResult(op->getOperands()));
  return TypeSwitch<Operation *, std::optional<SizeSum>>(op)
      .Case([&](affine::AffineApplyOp apply) {
        AffineMap map = apply.getAffineMap();
        return evaluate(map.getResult(0), x, map.getNumDims());
      })
      .Case([&](arith::AddIOp) { return x[0] + x[1]; })
      .Case([&](arith::SubIOp) { return x[0] - x[1]; })
      .Case([&](arith::MulIOp) { return times(x[0], x[1]); })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>([&](auto) {
        order(0, x[0]);
        return floorDiv(x[0], x[1]);
      })
      .Case<arith::RemUIOp, arith::RemSIOp>([&](auto) {
        order(0, x[0]);
        return SizeSum::apply(Op::Modulo, x[0], x[1]);
      })
      .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>(
          [&](auto) { return ceilDiv(x[0], x[1]); })
      .Case([&](arith::MinSIOp) { return extremum(Op::Min, x[0], x[1]); })
      .Case([&](arith::MaxSIOp) { return extremum(Op::Max, x[0], x[1]); })
      // TOSA's size of a broadcast. Dynamic sizes do not broadcast.
      .Case([&](arith::MaxUIOp) {
        equate(x[0], x[1]);
        return x[0];
      })
      .Case([&](arith::IndexCastOp) { return x[0]; })
      .Default(std::nullopt);
}

void Inference::requireInside(AffineExpr index, ArrayRef<SizeSum> loops,
                              const SizeSum &size) {
  std::optional<SmallVector<int64_t>> linear = linearForm(index, loops.size());
  if (!linear)
    return;
  SizeSum low = linear->back(), high = low;
  for (auto [step, length] : llvm::zip(*linear, loops))
    (step < 0 ? low : high) += (length - 1) * step;
  order(0, low);
  order(high + 1, size);
}

Shape Inference::infer(linalg::LinalgOp op) {
  require(op.hasPureTensorSemantics(), "it must compute tensors");
  Shape loops(op.getNumLoops());
  llvm::SmallBitVector known(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, SizeSum>> windows;
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   shapeOf(operand.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop) {
        windows.emplace_back(index, size);
      } else if (known[loop.getPosition()]) {
        equate(loops[loop.getPosition()], size);
      } else {
        known.set(loop.getPosition());
        loops[loop.getPosition()] = size;
      }
    }
  }
  for (const auto &[index, size] : windows)
    requireInside(index, loops, size);
  for (auto [init, value] : llvm::zip(op.getDpsInits(), op->getResults()))
    result.shapes[value] = shapeOf(init);
  return shapeOf(op->getResult(0));
}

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

Shape Inference::infer(tensor::PadOp op) {
  Shape shape = shapeOf(op.getSource());
  for (auto [size, low, high] : llvm::zip(shape, numbersOf(op.getMixedLowPad()),
                                          numbersOf(op.getMixedHighPad()))) {
    order(0, low);
    order(0, high);
    size += low + high;
  }
  return shape;
}

/// The shape of the part of `tensor` that `op` reads or writes.
template <typename SliceOp>
Shape Inference::inferPart(SliceOp op, Value tensor) {
  Shape shape;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [i, whole, size, offset, step] : llvm::enumerate(
           shapeOf(tensor), numbersOf(op.getMixedSizes()),
           numbersOf(op.getMixedOffsets()), numbersOf(op.getMixedStrides()))) {
    order(0, offset);
    order(1, step);
    order(offset + times(size - 1, step) + 1, whole);
    if (!dropped[i])
      shape.push_back(size);
  }
  return shape;
}

Shape Inference::infer(tensor::InsertSliceOp op) {
  equate(inferPart(op, op.getDest()), shapeOf(op.getSource()));
  return shapeOf(op.getDest());
}

Shape Inference::inferShape(Operation *op) {
  auto productOf = [&](ArrayRef<SizeSum> shape, ArrayRef<int64_t> group) {
    SizeSum product = 1;
    for (int64_t dimension : group)
      product = times(product, resolve(shape[dimension]));
    return product;
  };
  return TypeSwitch<Operation *, Shape>(op)
      .Case<linalg::LinalgOp, ir::GemmOp, ir::ConvOp, ir::LayerNormOp,
            ir::DequantizeOp, ir::GatherOp, ir::AmaxOp, ir::KhatriRaoOp,
            ir::AttentionOp, ir::AttentionBackwardOp, tensor::PadOp,
            tensor::ExtractSliceOp, tensor::InsertSliceOp>(
          [&](auto known) { return infer(known); })
      .Case([&](tensor::EmptyOp empty) {
        return numbersOf(empty.getMixedSizes());
      })
      .Case([&](tensor::CastOp cast) { return shapeOf(cast.getSource()); })
      .Case([&](tensor::ReshapeOp reshape) {
        auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
        require(list, "its shape must be a tensor.from_elements");
        Shape shape = numbersOf(getAsOpFoldResult(list.getElements())),
              source = shapeOf(reshape.getSource());
        auto elementsIn = [&](const Shape &sizes) {
          return productOf(sizes,
                           llvm::to_vector(llvm::seq(std::ssize(sizes))));
        };
        equate(elementsIn(shape), elementsIn(source));
        return shape;
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        Shape shape;
        for (const auto &group : collapse.getReassociationIndices())
          shape.push_back(productOf(shapeOf(collapse.getSrc()), group));
        return shape;
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        Shape shape = numbersOf(expand.getMixedOutputShape());
        for (auto [size, group] : llvm::zip(shapeOf(expand.getSrc()),
                                            expand.getReassociationIndices()))
          equate(productOf(shape, group), size);
        return shape;
      })
      .Case([&](tensor::ConcatOp concat) {
        Shape shape = shapeOf(concat.getInputs()[0]);
        for (Value part : concat.getInputs().drop_front()) {
          Shape other = shapeOf(part);
          SizeSum total = shape[concat.getDim()] + other[concat.getDim()];
          shape[concat.getDim()] = other[concat.getDim()] = total;
          equate(shape, other);
        }
        return shape;
      })
      .Default([&](Operation *) {
        require(
            op->hasTrait<OpTrait::Elementwise>() || isa<linalg::SoftmaxOp>(op),
            "only contractions, elementwise ops, reductions, pads, slices and "
            "reshapes can");
        Shape shape;
        for (Value operand : op->getOperands()) {
          if (!isa<RankedTensorType>(operand.getType()))
            continue;
          if (shape.empty())
            shape = shapeOf(operand);
          equate(shape, shapeOf(operand));
        }
        return shape;
      });
}

void Inference::assume(arith::CmpIPredicate how, SizeSum less, SizeSum more) {
  using enum arith::CmpIPredicate;
  if (how == eq)
    return equate(less, more);
  if (how == sgt || how == sge)
    std::swap(less, more);
  order(how == slt || how == sgt ? less + 1 : less, more);
}

void Inference::assume(Value condition) {
  using enum arith::CmpIPredicate;
  if (auto both = condition.getDefiningOp<arith::AndIOp>()) {
    assume(both.getLhs());
    return assume(both.getRhs());
  }
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  require(test &&
              llvm::is_contained({eq, slt, sle, sgt, sge}, test.getPredicate()),
          "only the equality or the signed order of two sizes can be asserted");
  assume(test.getPredicate(), result.numberOf(test.getLhs()),
         result.numberOf(test.getRhs()));
}

void Inference::visit(Operation *op) {
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    assume(check.getArg());
    return op->erase();
  }
  if (op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex()) {
    if (std::optional<SizeSum> number = inferNumber(op))
      result.numbers[op->getResult(0)] = *number;
    return;
  }
  for (Type type : op->getResultTypes())
    require(!isa<UnrankedTensorType>(type), "its result has no rank");
  // A slice of static tensors may still start at a dynamic offset.
  auto isNumber = [&](Value x) { return result.numbers.contains(x); };
  if (op->getNumResults() > 0 &&
      (!ir::hasStaticShapes(op) ||
       (isa<OffsetSizeAndStrideOpInterface, tensor::PadOp>(op) &&
        llvm::any_of(op->getOperands(), isNumber)))) {
    Shape shape = inferShape(op);
    result.shapes[op->getResult(0)] = shape;
  }
  for (Value value : op->getResults()) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (!type)
      continue;
    Shape &shape = result.shapes[value];
    require(type.hasStaticShape() ||
                (std::ssize(shape) == type.getRank() && !type.getEncoding()),
            "its result must be packed, and have its operands' rank");
    if (std::ssize(shape) != type.getRank())
      shape.assign(type.getShape().begin(), type.getShape().end());
    for (auto [size, stated] : llvm::zip(shape, type.getShape()))
      if (ShapedType::isStatic(stated))
        equate(stated, std::exchange(size, stated));
    requireWholePacks(value);
  }
}

Shapes Inference::finish() {
  result.hints = hints();
  SmallVector<SizeSum *> sizes;
  for (Shape &shape : llvm::make_second_range(result.shapes))
    llvm::append_range(sizes, llvm::make_pointer_range(shape));
  unify(sizes);
  for (SizeSum &number : llvm::make_second_range(result.numbers))
    number = resolve(number);

  // No tensor is empty, which makes each symbol of its sizes at least one.
  std::vector<Formula> positive;
  for (const SizeSum *size : sizes) {
    ir::Size product = size->factored();
    llvm::append_range(positive, product.symbols());
    if (product.coefficient() < 0)
      positive.push_back(product.formula());
  }
  for (Formula &symbol : positive)
    symbol = isAtMost(1, symbol);
  for (const Formula &requirement :
       llvm::concat<const Formula>(positive, requirements))
    if (requirement != 1 &&
        !llvm::is_contained(result.requirements, requirement))
      result.requirements.push_back(requirement);
  return std::move(result);
}

} // namespace

FailureOr<Shapes> inferShapes(func::FuncOp function) {
  Operation *current = function;
  try {
    require(function.getBody().hasOneBlock(),
            "it must have a body of one block");
    Inference inference(function);
    for (Operation &op : llvm::make_early_inc_range(function.front()))
      inference.visit(current = &op);
    return inference.finish();
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::BadInput)
      throw;
    return current->emitOpError("cannot have dynamic sizes: ") << error.what();
  }
}

} // namespace gemcut::sizes
