#include "Inference.h"

#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"
#include "gemcut/Support/Constraints.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gemcut::sizes {

SizeSum Shapes::numberOf(OpFoldResult number) const {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return *known;
  const auto *found = numbers.find(cast<Value>(number));
  require(found != numbers.end(),
          "a size does not follow from the arguments' shapes");
  return found->second;
}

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
