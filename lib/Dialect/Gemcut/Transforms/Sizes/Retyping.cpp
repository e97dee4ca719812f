#include "Retyping.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using gemcut::ir::Sizes;

namespace gemcut::sizes {
namespace {

class Retyping {
public:
  Retyping(const Shapes &shapes, const Spelling &spelling)
      : shapes(shapes), spelling(spelling) {}

  Sizes extentsOf(Value tensor) const {
    return llvm::map_to_vector<6>(
        shapes.shapes.lookup(tensor),
        [&](const SizeSum &size) { return spelling.extent(size); });
  }
  /// Replaces the operands and attributes that give `op` its sizes.
  void restate(Operation *op) const;
  /// Returns the integer that takes the place of `cast`, or null.
  Value replaceCast(Operation *cast) const;

private:
  Shape offsetsOf(ArrayRef<OpFoldResult> list) const {
    return llvm::map_to_vector<4>(list, [&](OpFoldResult number) {
      return spelling.offset(shapes.numberOf(number));
    });
  }
  template <typename SliceOp>
  void restateSlice(SliceOp op, Value part) const;

  const Shapes &shapes;
  const Spelling &spelling;
};

/// Makes the dynamic ones of `numbers` the `operands`, and returns the list in
/// which upstream's ops keep the static ones.
template <typename Numbers>
SmallVector<int64_t> assign(MutableOperandRange operands,
                            const Numbers &numbers) {
  Operation *op = operands.getOwner();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  SmallVector<int64_t> list;
  SmallVector<Value> values;
  for (const SizeSum &number : Shape(numbers.begin(), numbers.end())) {
    list.push_back(number.isStatic() ? number.staticValue()
                                     : ShapedType::kDynamic);
    if (!number.isStatic())
      values.push_back(
          ir::SizeOp::create(builder, builder.getIndexType(), number));
  }
  operands.assign(values);
  return list;
}

template <typename SliceOp>
void Retyping::restateSlice(SliceOp op, Value part) const {
  llvm::SmallBitVector dropped = op.getDroppedDims();
  Sizes sizes = extentsOf(part), steps;
  for (unsigned dimension : dropped.set_bits())
    sizes.insert(sizes.begin() + dimension, 1);
  for (OpFoldResult step : op.getMixedStrides())
    steps.push_back(spelling.extent(shapes.numberOf(step)));
  op.setStaticOffsets(
      assign(op.getOffsetsMutable(), offsetsOf(op.getMixedOffsets())));
  op.setStaticSizes(assign(op.getSizesMutable(), sizes));
  op.setStaticStrides(assign(op.getStridesMutable(), steps));
}

void Retyping::restate(Operation *op) const {
  TypeSwitch<Operation *>(op)
      .Case([&](tensor::EmptyOp empty) {
        assign(empty.getDynamicSizesMutable(), extentsOf(empty));
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        expand.setStaticOutputShape(
            assign(expand.getOutputShapeMutable(), extentsOf(expand)));
      })
      .Case([&](tensor::ReshapeOp reshape) {
        ImplicitLocOpBuilder builder(op->getLoc(), op);
        auto sizes = llvm::map_to_vector(
            extentsOf(reshape), [&](const ir::Size &size) -> Value {
              return ir::SizeOp::create(builder, builder.getIndexType(), size);
            });
        if (!sizes.empty())
          reshape.getShapeMutable().set(
              tensor::FromElementsOp::create(builder, sizes));
      })
      .Case([&](tensor::ExtractSliceOp slice) { restateSlice(slice, slice); })
      .Case([&](tensor::InsertSliceOp insert) {
        restateSlice(insert, insert.getSource());
      })
      .Case([&](tensor::PadOp pad) {
        Shape lows = offsetsOf(pad.getMixedLowPad()), highs;
        for (auto [low, before, after] :
             llvm::zip(lows, extentsOf(pad.getSource()), extentsOf(pad)))
          highs.push_back(SizeSum(after) - before - low);
        pad.setStaticLow(assign(pad.getLowMutable(), lows));
        pad.setStaticHigh(assign(pad.getHighMutable(), highs));
      });
}

Value Retyping::replaceCast(Operation *cast) const {
  Value size = cast->getOperand(0);
  Type type = cast->getResult(0).getType();
  if (!size.getType().isIndex() || !shapes.numbers.contains(size) ||
      type.getIntOrFloatBitWidth() > 64)
    return {};
  ImplicitLocOpBuilder builder(cast->getLoc(), cast);
  SizeSum number = spelling.number(shapes.numbers.lookup(size));
  Value value = number.isStatic()
                    ? Value(arith::ConstantIntOp::create(
                          builder, number.staticValue(), 64))
                    : ir::SizeOp::create(builder, builder.getI64Type(), number);
  if (!type.isInteger(64))
    value = arith::TruncIOp::create(builder, type, value);
  cast->replaceAllUsesWith(ValueRange(value));
  return value;
}

/// Gives the body of `op` its own copy of what it takes of the `scalars`.
void computeInBody(linalg::GenericOp op, const DenseSet<Value> &scalars) {
  OpBuilder builder(op);
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (!scalars.contains(input->get()))
      continue;
    op.getMatchingBlockArgument(input).replaceAllUsesWith(input->get());
    input->set(arith::ConstantOp::create(
        builder, op.getLoc(), builder.getZeroAttr(input->get().getType())));
  }
  SetVector<Value> needed;
  getUsedValuesDefinedAbove(op.getRegion(), needed);
  needed.remove_if([&](Value value) { return !scalars.contains(value); });
  for (size_t done = 0; done < needed.size(); ++done)
    needed.insert_range(needed[done].getDefiningOp()->getOperands());
  SmallVector<Value> ordered = needed.takeVector();
  llvm::sort(ordered, [](Value left, Value right) {
    return left.getDefiningOp()->isBeforeInBlock(right.getDefiningOp());
  });
  builder.setInsertionPointToStart(op.getBody());
  IRMapping copies;
  for (Value value : ordered) {
    builder.clone(*value.getDefiningOp(), copies);
    replaceAllUsesInRegionWith(value, copies.lookup(value), op.getRegion());
  }
}

linalg::GenericOp generalize(linalg::FillOp fill) {
  ImplicitLocOpBuilder builder(fill.getLoc(), fill);
  auto generic = linalg::GenericOp::create(
      builder, fill.getResultTypes(), ValueRange(), fill.getOutputs(),
      fill.getIndexingMapsArray().back(), fill.getIteratorTypesArray(),
      [&](OpBuilder &body, Location at, ValueRange) {
        linalg::YieldOp::create(body, at, fill.getInputs());
      });
  fill->replaceAllUsesWith(generic);
  return generic;
}

/// Kernels take tensors and no scalars. So a scalar that follows from sizes,
/// such as the divisor of a mean, is computed in each body that uses it.
void sinkScalars(Block &block, DenseSet<Value> scalars) {
  auto isScalar = [&](Value value) { return scalars.contains(value); };
  auto isKnown = [&](Value value) {
    return isScalar(value) || value.getDefiningOp<arith::ConstantOp>();
  };
  for (Operation &op : block) {
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      computeInBody(generic, scalars);
    else if (llvm::none_of(op.getOperands(), isScalar))
      continue;
    else if (auto fill = dyn_cast<linalg::FillOp>(op))
      computeInBody(generalize(fill), scalars);
    else if (op.getNumResults() == 1 && op.hasTrait<OpTrait::Elementwise>() &&
             op.getResult(0).getType().isIntOrFloat() &&
             llvm::all_of(op.getOperands(), isKnown))
      scalars.insert(op.getResult(0));
  }
}

} // namespace

LogicalResult retype(func::FuncOp function, const Shapes &shapes,
                     const Spelling &spelling) {
  Retyping retyping(shapes, spelling);
  Block &body = function.front();
  for (Operation &op : body)
    if (op.getNumResults() == 1 && shapes.shapes.contains(op.getResult(0)))
      retyping.restate(&op);
  for (Value value : llvm::make_first_range(shapes.shapes))
    if (!ir::isStrided(value.getType()))
      value.setType(ir::getTensorType(retyping.extentsOf(value),
                                      getElementTypeOrSelf(value)));
  function.setFunctionType(
      FunctionType::get(function.getContext(), body.getArgumentTypes(),
                        body.getTerminator()->getOperandTypes()));

  // A body that computes with a size as an index gets it from a cast.
  for (auto generic : body.getOps<linalg::GenericOp>())
    visitUsedValuesDefinedAbove(generic.getRegion(), [&](OpOperand *use) {
      Value size = use->get();
      if (!size.getType().isIndex() || !shapes.numbers.contains(size) ||
          isa<arith::IndexCastOp, arith::IndexCastUIOp>(use->getOwner()))
        return;
      ImplicitLocOpBuilder builder(size.getLoc(), use->getOwner());
      use->set(arith::IndexCastOp::create(
          builder, size.getType(),
          arith::IndexCastOp::create(builder, builder.getI64Type(), size)));
    });
  DenseSet<Value> scalars;
  function.walk([&](Operation *op) {
    if (!isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
      return;
    Value number = retyping.replaceCast(op);
    if (number && op->getBlock() == &body)
      scalars.insert(number);
    if (number)
      op->erase();
  });
  if (!scalars.empty())
    sinkScalars(body, std::move(scalars));
  views::eraseDeadOps(body);
  WalkResult walk = function.walk([](tensor::DimOp dim) -> WalkResult {
    return dim.emitOpError("cannot be compiled: a dynamic size may only give "
                           "tensors their shapes, or be cast to an integer");
  });
  return failure(walk.wasInterrupted());
}

} // namespace gemcut::sizes
