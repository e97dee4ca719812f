#include "Expression.h"

#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using linalg::LinalgOp;

namespace gemcut::fusion {

bool LoopNest::classof(Operation *op) {
  return isa<LinalgOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
          isa<RankedTensorType>(op->getResult(0).getType()));
}

TypedAttr uniformValueOf(Value value) {
  TypedAttr constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    constant = dyn_cast<TypedAttr>(splat.getSplatValue<Attribute>());
  return isa_and_present<FloatAttr, IntegerAttr>(constant) ? constant
                                                           : TypedAttr();
}

bool isComputedInPlace(Value value) {
  Operation *op = value.getDefiningOp();
  return uniformValueOf(value) || (op && LoopNest::classof(op));
}

static SetVector<Value> capturesOf(Operation *op) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  return captured;
}

static bool hasWideEnoughAccumulator(Type element) {
  if (element.isSignlessInteger())
    return element.getIntOrFloatBitWidth() <= 32 || element.isInteger(64);
  return ir::elementTypeOf(element) != ElementType::I32;
}

std::optional<StringRef> LoopNest::findFault() const {
  auto op = dyn_cast<LinalgOp>(this->op);
  if (!op)
    return std::nullopt;
  if (!op.hasPureTensorSemantics() || op->getNumResults() == 0)
    return "it must compute tensors";
  for (Value value : capturesOf(op))
    if (!uniformValueOf(value) || isa<ShapedType>(value.getType()))
      return "its body uses a value that is not a scalar constant";
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr index : map.getResults())
      if (!isa<AffineDimExpr>(index) && index != 0)
        return "an operand is neither permuted nor broadcast";
  for (OpOperand &init : op.getDpsInitsMutable())
    if (!writesEachElementOnce(op, init))
      return "it does not write each element once";
  if (op.getNumReductionLoops() > 0 &&
      !(joinerOf(op) && combinerOf(joinerOf(op))))
    return "it reduces by something other than one sum, product, or signed "
           "maximum or minimum";
  if (op.getNumReductionLoops() > 0 &&
      !hasWideEnoughAccumulator(getElementTypeOrSelf(op->getResult(0))))
    return "only floats, and integers of 64 or at most 32 bits, can be reduced";
  return std::nullopt;
}

LogicalResult LoopNest::check() const {
  auto refuse = [&] { return op->emitOpError("cannot be fused: "); };
  if (auto structured = dyn_cast<LinalgOp>(op);
      structured && structured.hasIndexSemantics())
    return refuse() << "it uses linalg.index";
  if (std::optional<StringRef> fault = findFault())
    return refuse() << *fault;
  for (Value value : op->getOperands()) {
    auto tensor = dyn_cast<RankedTensorType>(value.getType());
    if (!uniformValueOf(value) && !(tensor && ir::hasKnownSizes(tensor)))
      return refuse()
             << "it reads " << value.getType()
             << ", which is neither a tensor of known sizes nor a constant";
    if (tensor && !tensor.getElementType().isIntOrIndexOrFloat())
      return refuse() << "the elements of " << tensor << " are not numbers";
    if (isa<BlockArgument>(value) &&
        !ir::isStoredType(getElementTypeOrSelf(value)))
      return refuse() << "it reads an argument of " << value.getType()
                      << ", and no buffer holds such elements";
  }
  return success();
}

ir::Sizes LoopNest::loopSizes() const {
  if (auto structured = dyn_cast<LinalgOp>(op))
    return loopSizesOf(structured);
  return ir::sizesOf(op->getResult(0).getType());
}

std::optional<ir::Combiner> LoopNest::combiner() const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured || structured.getNumReductionLoops() == 0)
    return std::nullopt;
  return combinerOf(joinerOf(structured));
}

Value LoopNest::initialValue() const {
  return cast<LinalgOp>(op).getDpsInits()[0];
}

static Read readThrough(Value value, AffineMap map, ArrayRef<int> loops) {
  Read read{value};
  for (AffineExpr index : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    read.dimensions.push_back(loop ? loops[loop.getPosition()] : Read::fixed);
  }
  return read;
}

static SmallVector<OpOperand *> operandsReadBy(LinalgOp op) {
  return llvm::filter_to_vector(
      op.getOpOperandsMatchingBBargs(), [&](OpOperand *operand) {
        return op.payloadUsesValueFromOperand(operand) &&
               !(op.isDpsInit(operand) && op.getNumReductionLoops() > 0);
      });
}

SmallVector<Read> LoopNest::reads(ArrayRef<int> loops) const {
  SmallVector<Read> all;
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured) {
    for (Value operand : op->getOperands())
      all.push_back({operand, isa<ShapedType>(operand.getType())
                                  ? Dimensions(loops)
                                  : Dimensions()});
    return all;
  }
  for (OpOperand *operand : operandsReadBy(structured))
    all.push_back(readThrough(
        operand->get(), structured.getMatchingIndexingMap(operand), loops));
  for (Value value : capturesOf(op))
    all.push_back({value});
  return all;
}

Read LoopNest::written(unsigned result, ArrayRef<int> loops) const {
  OpResult value = op->getResult(result);
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured)
    return {value, Dimensions(loops)};
  return readThrough(value, structured.getIndexingMapMatchingResult(value),
                     loops);
}

Dimensions LoopNest::loopsFor(const Read &result) const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured)
    return result.dimensions;
  Dimensions loops(structured.getNumLoops(), Read::fixed);
  Read own = written(cast<OpResult>(result.value).getResultNumber(),
                     inOrder(loops.size()));
  for (auto [loop, dimension] : llvm::zip(own.dimensions, result.dimensions))
    if (loop != Read::fixed)
      loops[loop] = dimension;
  return loops;
}

Type accumulatorTypeOf(const LoopNest &nest) {
  Type type = nest.op->getResult(0).getType();
  return ir::accumulatorTypeOf(type, type);
}

Value LoopNest::evaluate(ImplicitLocOpBuilder &builder, unsigned result,
                         ValueRange elements) const {
  auto structured = dyn_cast<LinalgOp>(op);
  if (!structured) {
    Operation *scalar = builder.clone(*op);
    scalar->setOperands(elements);
    scalar->getResult(0).setType(getElementTypeOrSelf(op->getResult(0)));
    return scalar->getResult(0);
  }

  IRMapping scalars;
  auto next = elements.begin();
  for (OpOperand *operand : operandsReadBy(structured))
    scalars.map(structured.getMatchingBlockArgument(operand), *next++);
  for (Value value : capturesOf(op))
    scalars.map(value, *next++);
  Operation *joiner = combiner() ? joinerOf(structured) : nullptr;
  for (Operation &scalar : structured.getBlock()->without_terminator())
    if (&scalar != joiner)
      builder.clone(scalar, scalars);
  if (!joiner)
    return scalars.lookup(
        structured.getBlock()->getTerminator()->getOperand(result));
  bool totalIsFirst =
      joiner->getOperand(0) == structured.getRegionOutputArgs()[0];
  return convertScalar(builder,
                       scalars.lookup(joiner->getOperand(totalIsFirst ? 1 : 0)),
                       accumulatorTypeOf(*this));
}

void Expression::addStep(const Step &step) {
  if (++depth > mostDepth)
    throwBadInput("more than ", mostDepth,
                  " elementwise ops follow each other");
  for (const Read &operand : step.operands)
    visit(operand);
  --depth;
  ordered.push_back(step);
}

void Expression::visit(const Read &read) {
  if (llvm::is_contained(leaves, read) ||
      llvm::any_of(ordered,
                   [&](const Step &step) { return step.result == read; }))
    return;
  if (!isComputedInPlace(read.value))
    return leaves.push_back(read);
  if (uniformValueOf(read.value))
    return addStep({read});
  LoopNest nest(read.value.getDefiningOp());
  std::optional<Dimensions> loops =
      placement ? placement(read) : nest.loopsFor(read);
  if (!loops)
    return leaves.push_back(read);
  Step step{read, nest.reads(*loops), nest.combiner().has_value()};
  if (step.reducesRow)
    step.operands.push_back({nest.initialValue(), read.dimensions});
  addStep(step);
}

void Expression::addValue(const Read &read) {
  visit(read);
  roots.push_back(read);
}

void Expression::addReduction(const LoopNest &nest, ArrayRef<int> loops) {
  roots.push_back(nest.written(0, loops));
  addStep({roots.back(), nest.reads(loops)});
}

static Value evaluateStep(ImplicitLocOpBuilder &builder,
                          const Expression::Step &step, ValueRange operands) {
  auto tensor = cast<OpResult>(step.result.value);
  if (TypedAttr constant = uniformValueOf(tensor))
    return arith::ConstantOp::create(builder, constant);
  LoopNest nest(tensor.getOwner());
  Value element = nest.evaluate(builder, tensor.getResultNumber(), operands);
  if (!step.reducesRow)
    return element;
  Type wide = element.getType();
  ir::Combiner combiner = nest.combiner().value();
  Value total = ir::ReduceRowOp::create(builder, wide, combiner, element);
  total =
      combine(builder, combiner, total, resize(builder, operands.back(), wide));
  return resize(builder, total, getElementTypeOrSelf(tensor));
}

SmallVector<Value> Expression::evaluate(ImplicitLocOpBuilder &builder,
                                        ValueRange elements) const {
  SmallVector<Read> known = leaves;
  SmallVector<Value> scalars = elements;
  auto scalarOf = [&](const Read &read) {
    return scalars[llvm::find(known, read) - known.begin()];
  };
  for (const Step &step : ordered) {
    scalars.push_back(evaluateStep(
        builder, step, llvm::map_to_vector(step.operands, scalarOf)));
    known.push_back(step.result);
  }
  return llvm::map_to_vector(roots, scalarOf);
}

} // namespace gemcut::fusion
