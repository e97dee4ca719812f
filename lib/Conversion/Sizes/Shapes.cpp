#include "Shapes.h"

#include "gemcut/Conversion/DynamicSizes.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gemcut::sizes {

namespace {

class Inference : Equations {
public:
  explicit Inference(func::FuncOp function);

  void visit(Operation *op);
  Shapes finish();

private:
  AffineExpr constant(int64_t number) const {
    return getAffineConstantExpr(number, context);
  }
  AffineExpr numberOf(OpFoldResult number) const;
  Shape numbersOf(ArrayRef<OpFoldResult> list) const {
    return llvm::map_to_vector<4>(list,
                                  [&](OpFoldResult x) { return numberOf(x); });
  }
  Shape shapeOf(Value tensor) const { return result.shapes.lookup(tensor); }

  void assume(arith::CmpIOp test);

  AffineExpr inferNumber(Operation *op);
  Shape infer(linalg::LinalgOp op);
  Shape infer(ir::GemmOp op);
  Shape infer(ir::ConvOp op);
  Shape infer(tensor::PadOp op);
  template <typename SliceOp>
  Shape inferPart(SliceOp op, Value tensor);
  Shape infer(tensor::ExtractSliceOp op) {
    return inferPart(op, op.getSource());
  }
  Shape infer(tensor::InsertSliceOp op);
  Shape inferShape(Operation *op);

  MLIRContext *context;
  Shapes result;
  DenseMap<Value, AffineExpr> numbers;
};

Inference::Inference(func::FuncOp function) : context(function.getContext()) {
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
        shape.push_back(constant(size));
        continue;
      }
      shape.push_back(addSymbol(context, hint ? std::optional(hint[dimension])
                                              : std::nullopt));
    }
  }
}

AffineExpr Inference::numberOf(OpFoldResult number) const {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return constant(*known);
  AffineExpr found = numbers.lookup(cast<Value>(number));
  require(bool(found), "a size does not follow from the arguments' shapes");
  return found;
}

/// Null for what is no size.
AffineExpr Inference::inferNumber(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Shape shape = shapeOf(dim.getSource());
    int64_t index = dim.getConstantIndex().value_or(-1);
    require(index >= 0 && index < std::ssize(shape), "it names no dimension");
    return shape[index];
  }
  if (op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperands(), [&](Value x) {
        return numbers.contains(x) || getConstantIntValue(x);
      }))
    return {};
  Shape x = numbersOf(getAsOpFoldResult(op->getOperands()));
  return TypeSwitch<Operation *, AffineExpr>(op)
      .Case([&](affine::AffineApplyOp apply) {
        AffineMap map = apply.getAffineMap();
        return map.getResult(0).replaceDimsAndSymbols(
            ArrayRef(x).take_front(map.getNumDims()),
            ArrayRef(x).drop_front(map.getNumDims()));
      })
      .Case([&](arith::AddIOp) { return x[0] + x[1]; })
      .Case([&](arith::SubIOp) { return x[0] - x[1]; })
      .Case([&](arith::MulIOp) { return x[0] * x[1]; })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>([&](auto) {
        order(constant(0), x[0]);
        return x[0].floorDiv(x[1]);
      })
      .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>(
          [&](auto) { return x[0].ceilDiv(x[1]); })
      // TOSA's size of a broadcast. Dynamic sizes do not broadcast.
      .Case([&](arith::MaxUIOp) {
        equate(x[0], x[1]);
        return x[0];
      })
      .Case<arith::IndexCastOp>([&](auto) {
        return getElementTypeOrSelf(op->getResult(0)).isIndex() ||
                       op->getResult(0).getType().isInteger(64)
                   ? x[0]
                   : AffineExpr();
      })
      .Default(AffineExpr());
}

Shape Inference::infer(linalg::LinalgOp op) {
  require(op.hasPureTensorSemantics(), "it must compute tensors");
  Shape loops(op.getNumLoops());
  SmallVector<std::pair<AffineExpr, AffineExpr>> windows;
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [index, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   shapeOf(operand.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop)
        windows.emplace_back(index, size);
      else if (AffineExpr &known = loops[loop.getPosition()])
        equate(known, size);
      else
        known = size;
    }
  }
  Shape lasts =
      llvm::map_to_vector<4>(loops, [](AffineExpr x) { return x - 1; });
  for (auto [index, size] : windows)
    order(index.replaceDims(lasts) + 1, size);
  for (auto [init, value] : llvm::zip(op.getDpsInits(), op->getResults()))
    result.shapes[value] = shapeOf(init);
  return shapeOf(op->getResult(0));
}

Shape Inference::infer(ir::GemmOp op) {
  Shape a = shapeOf(op.getA()), b = shapeOf(op.getB());
  require(!op.getAScales() && !op.getBScales() && !op.getSizes() &&
              !op.getGrouped(),
          "it has block scales, sizes on the device or a group");
  require(a.size() >= 2 && a.size() == b.size(),
          "a and b must both have rank 2, or rank 3 for a batch");
  size_t rows = a.size() - 2;
  if (op.getTransA())
    std::swap(a[rows], a[rows + 1]);
  if (op.getTransB())
    std::swap(b[rows], b[rows + 1]);
  equate(ArrayRef(a).take_front(rows), ArrayRef(b).take_front(rows));
  equate(a[rows + 1], b[rows]);
  a.back() = b.back();
  if (op.getC())
    equate(a, shapeOf(op.getC()));
  return a;
}

Shape Inference::infer(ir::ConvOp op) {
  // The result's dynamic sizes are unknown so far.
  Shape shape;
  for (int64_t size : op.getType().getShape())
    shape.push_back(ShapedType::isDynamic(size) ? AffineExpr()
                                                : constant(size));
  Shape left = shapeOf(op.getLhs()), right = shapeOf(op.getRhs());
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
      require((size && isStatic(size)) ||
                  (which != W && StringRef("ndhw").contains(letter)),
              "only the images' number and size may be dynamic");
  }
  auto at = [&](Which which, char letter) -> AffineExpr & {
    require(layouts[which].contains(letter), "its layouts do not agree");
    return (*tensors[which])[layouts[which].find(letter)];
  };
  auto settle = [&](AffineExpr &size, AffineExpr value) {
    size ? equate(value, size) : void(size = value);
  };

  bool givesX = op.getDirection() == ir::Direction::BackwardData;
  settle(at(givesX ? X : Y, 'n'), at(givesX ? Y : X, 'n'));
  StringRef space = op.getSpaceLetters();
  for (auto [i, letter] : llvm::enumerate(space)) {
    auto entry = [&](std::optional<ArrayRef<int64_t>> list, int64_t otherwise) {
      require(!list || list->size() == space.size(),
              "it needs a stride, a dilation and a pad for each dimension");
      return list ? (*list)[i] : otherwise;
    };
    int64_t stride = entry(op.getStride(), 1), pad = entry(op.getPad(), 0);
    require(stride > 0, "its strides must be positive");
    AffineExpr lost = (at(W, letter) - 1) * entry(op.getDilation(), 1) - pad -
                      entry(op.getPadEnd(), pad);
    if (at(X, letter)) {
      settle(at(Y, letter), (at(X, letter) - lost - 1).floorDiv(stride) + 1);
    } else {
      // The smallest image that gives y.
      at(X, letter) = (at(Y, letter) - 1) * stride + lost + 1;
    }
  }
  require(!llvm::is_contained(shape, AffineExpr()), "its layouts do not agree");
  return shape;
}

Shape Inference::infer(tensor::PadOp op) {
  Shape shape = shapeOf(op.getSource());
  for (auto [size, low, high] :
       llvm::zip(shape, op.getMixedLowPad(), numbersOf(op.getMixedHighPad()))) {
    require(getConstantIntValue(low) >= 0,
            "its low padding must be constant, and not negative");
    order(constant(0), high);
    bool wasStatic = isStatic(size);
    size = size + numberOf(low) + high;
    require(wasStatic || !isStatic(size),
            "it pads a dynamic dimension up to a static size");
  }
  return shape;
}

/// The shape of the part of `tensor` that `op` reads or writes.
template <typename SliceOp>
Shape Inference::inferPart(SliceOp op, Value tensor) {
  Shape shape;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  for (auto [i, whole, size, offset, step] :
       llvm::enumerate(shapeOf(tensor), numbersOf(op.getMixedSizes()),
                       op.getMixedOffsets(), op.getMixedStrides())) {
    if (!isStatic(whole) || !isStatic(size)) {
      require(isZeroInteger(offset) && isOneInteger(step) && !dropped[i] &&
                  resolve(whole) == resolve(size),
              "a slice must take a dynamic dimension whole");
    }
    if (!dropped[i])
      shape.push_back(size);
  }
  return shape;
}

Shape Inference::infer(tensor::InsertSliceOp op) {
  Shape sizes = numbersOf(op.getMixedSizes()), whole = shapeOf(op.getDest());
  equate(sizes, shapeOf(op.getSource()));
  // TOSA's concatenation takes each part's sizes from that part.
  for (auto [size, available, offset] :
       llvm::zip(sizes, whole, op.getMixedOffsets()))
    if (isZeroInteger(offset) && isa<AffineSymbolExpr>(resolve(size)) &&
        isa<AffineSymbolExpr>(resolve(available)))
      equate(available, size);
  inferPart(op, op.getDest());
  return whole;
}

Shape Inference::inferShape(Operation *op) {
  auto productOf = [&](ArrayRef<AffineExpr> shape, ArrayRef<int64_t> group) {
    AffineExpr product = constant(1);
    for (int64_t dimension : group)
      product = product * shape[dimension];
    return product;
  };
  return TypeSwitch<Operation *, Shape>(op)
      .Case<linalg::LinalgOp, ir::GemmOp, ir::ConvOp, tensor::PadOp,
            tensor::ExtractSliceOp, tensor::InsertSliceOp>(
          [&](auto known) { return infer(known); })
      .Case([&](tensor::EmptyOp empty) {
        return numbersOf(empty.getMixedSizes());
      })
      .Case([&](tensor::CastOp cast) { return shapeOf(cast.getSource()); })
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
          AffineExpr total = shape[concat.getDim()] + other[concat.getDim()];
          require(isStatic(total), "it joins along a dynamic dimension");
          shape[concat.getDim()] = other[concat.getDim()] = total;
          equate(shape, other);
        }
        return shape;
      })
      .Default([&](Operation *) {
        require(op->hasTrait<OpTrait::Elementwise>(),
                "only products, elementwise ops, reductions, pads, slices and "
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

void Inference::assume(arith::CmpIOp test) {
  using enum arith::CmpIPredicate;
  require(test &&
              llvm::is_contained({eq, slt, sle, sgt, sge}, test.getPredicate()),
          "only the equality or the signed order of two sizes can be asserted");
  AffineExpr less = numberOf(test.getLhs()), more = numberOf(test.getRhs());
  if (test.getPredicate() == eq)
    return equate(less, more);
  if (llvm::is_contained({sgt, sge}, test.getPredicate()))
    std::swap(less, more);
  if (llvm::is_contained({slt, sgt}, test.getPredicate()))
    less = less + 1;
  order(less, more);
}

void Inference::visit(Operation *op) {
  if (auto check = dyn_cast<cf::AssertOp>(op)) {
    assume(check.getArg().getDefiningOp<arith::CmpIOp>());
    return op->erase();
  }
  if (op->getNumResults() == 1 && op->getResult(0).getType().isIntOrIndex()) {
    if (AffineExpr number = inferNumber(op))
      numbers[op->getResult(0)] = number;
    return;
  }
  for (Type type : op->getResultTypes())
    require(!isa<UnrankedTensorType>(type), "its result has no rank");
  if (op->getNumResults() > 0 && !ir::hasStaticShapes(op)) {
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
    shape.resize(type.getRank());
    for (auto [size, stated] : llvm::zip(shape, type.getShape())) {
      if (ShapedType::isDynamic(stated))
        continue;
      if (size)
        equate(constant(stated), size);
      size = constant(stated);
    }
  }
}

Shapes Inference::finish() {
  result.hints = hints();
  SetVector<AffineExpr> all;
  for (Shape &shape : llvm::make_second_range(result.shapes))
    for (AffineExpr &size : shape)
      all.insert(size = resolve(size));
  for (AffineExpr size : all)
    if (!isa<AffineConstantExpr>(size))
      result.requirements.push_back(isAtMost(1, toFormula(size)));
  for (const Formula &requirement : requirements)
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
    return current->emitOpError("cannot have dynamic sizes: ") << error.what();
  }
}

} // namespace gemcut::sizes
