// Checks for the ops that make, combine and store tiles.

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Verifiers.h"
#include "gemcut/Dialect/Tile/Ops.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

LogicalResult SplatOp::verify() {
  if (!isa<IntegerAttr, FloatAttr>(getValue()) ||
      getValue().getType() != getType().getElementType() ||
      isNarrowFloat(getValue().getType()))
    return emitOpError("needs a number of its elements' type, and that is no "
                       "narrow float");
  return success();
}

LogicalResult IotaOp::verify() {
  if (!getType().getElementType().isInteger(32))
    return emitOpError("gives elements of i32");
  return success();
}

LogicalResult LoadOp::verify() {
  if (getType().getElementType() != getSource().getType().getElementType())
    return emitOpError("must give the elements of its buffer");
  return verifyViews(*this, getSource().getType(), getView().getValue());
}

LogicalResult LoadIndexOp::verify() {
  if (!getSource().getType().getElementType().isInteger(32))
    return emitOpError("needs a buffer of i32");
  return verifyViews(*this, getSource().getType(), getView().getValue());
}

/// Of a copy or a cursor.
template <typename Op>
static LogicalResult verifyIndirections(Op op, Type tile) {
  Value end = op.getEnd(), indices = op.getIndices();
  if (bool(end) != bool(op.getEnding()) ||
      bool(indices) != bool(op.getIndexViewAttr()))
    return op.emitOpError("needs an axis and an index to end at, and a buffer "
                          "and a view to gather by");
  if (!end && !indices)
    return success();
  if (!isa<SharedType>(tile) || shapeOf(tile)[Batch] > 1 ||
      isPacked(elementTypeOf(op.getSource().getType())) ||
      op.getSource().template getDefiningOp<PrologueOp>())
    return op.emitOpError(
        "ends or gathers only one matrix of whole bytes, with "
        "no prologue, into shared memory");
  if (end && end.getParentRegion()->template getParentOfType<ForOp>())
    return op.emitOpError("needs an end that is computed outside all loops");
  if (!indices)
    return success();
  const View &view = op.getView().getValue(),
             &table = op.getIndexViewAttr().getValue();
  if (!getElementTypeOrSelf(indices).isInteger(32) ||
      table.sizes() != view.sizes() || view.axes.empty() ||
      view.rangeOf(view.axes[0]).low != 0 ||
      view.rangeOf(view.axes[0]).high != 0)
    return op.emitOpError("gathers by a view of i32 with its own view's sizes, "
                          "into a first coordinate that is otherwise zero");
  return verifyViews(op, indices.getType(), table);
}

static LogicalResult verifyCopy(Operation *op, Value source, ViewAttr view,
                                SharedType tile, LayoutAttr layout) {
  Type from = getElementTypeOrSelf(source), to = tile.getElementType();
  if (!isElementType(to) ||
      (from != to &&
       (to.isInteger() || isNarrowFloat(to) ||
        from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth() ||
        from.isInteger(32) || (from.isBF16() && to.isF16()))))
    return op->emitOpError("cannot convert ") << from << " to " << to;
  if (layout) {
    Triple covered = layout.getCoveredShape().value_or(Triple{});
    if (layout.getValues().size() < 2 || covered[Batch] != 1 ||
        covered[Rows] < tile.getRows() || covered[Cols] < tile.getDepth())
      return op->emitOpError("needs a layout that reaches each element once, "
                             "and whose values start with a block of runs");
  }
  return verifyMatrixOperands(op, source, view.getValue());
}

void CopyOp::build(OpBuilder &builder, OperationState &state, Type tile,
                   Value source, ValueRange origin, ViewAttr view,
                   const Triple &covers, int64_t stages) {
  state.addOperands(source);
  state.addOperands(origin);
  state.addTypes(tile);
  Properties &fields = state.getOrAddProperties<Properties>();
  fields.operandSegmentSizes = {1, 1, 1, 1};
  fields.setView(view);
  fields.setCovers(builder.getDenseI64ArrayAttr(covers));
  fields.setStages(builder.getI64IntegerAttr(stages));
}

LogicalResult CopyOp::verify() {
  if (failed(verifyIndirections(*this, getType())))
    return failure();
  if (getStages().value_or(1) > 16)
    return emitOpError("has at most 16 stages");
  if (getRing() && !getRing().getDefiningOp<RingOp>())
    return emitOpError("needs a tile.ring to copy into");
  return verifyCopy(*this, getSource(), getView(), getType(), getLayoutAttr());
}

LogicalResult CursorOp::verify() {
  if (failed(verifyIndirections(*this, getTile())))
    return failure();
  if (auto registers = dyn_cast<RegistersType>(getTile())) {
    if (!registers.getLayout() || getEngine() != Engine::Registers ||
        registers.getElementType() != getSource().getType().getElementType())
      return emitOpError("can only load its buffer's elements by registers, "
                         "in a layout");
    return verifyViews(*this, getSource().getType(), getView().getValue());
  }
  auto shared = cast<SharedType>(getTile());
  bool threadsCopy =
      getEngine() == Engine::Registers || getEngine() == Engine::Async;
  if (!shared.getLayout() || threadsCopy != bool(getLayout()))
    return emitOpError("needs a swizzle, and a layout if threads copy");
  return verifyCopy(*this, getSource(), getView(), shared, getLayoutAttr());
}

LogicalResult ShareOp::verify() {
  RegistersType from = getSource().getType();
  if (from.getShape() != getType().getShape() || from.getBatch() != 1 ||
      from.getElementType() != getType().getElementType())
    return emitOpError("must keep the shape and the elements, of one matrix");
  if (!isElementType(from.getElementType()) ||
      from.getElementType().getIntOrFloatBitWidth() < 8)
    return emitOpError("cannot write ") << from.getElementType();
  if (getRing() && !getRing().getDefiningOp<RingOp>())
    return emitOpError("needs a tile.ring to write into");
  return success();
}

LogicalResult UnpackOp::verify() {
  SharedType codes = getSource().getType();
  if (codes.getShape() != getType().getShape() || codes.getBatch() != 1)
    return emitOpError("must keep the shape, of one matrix");
  Type code = codes.getElementType();
  if (!(code.isInteger(4) || code.isInteger(8) ||
        isa<Float8E4M3FNType, Float8E5M2Type>(code)) ||
      !isa<Float16Type, BFloat16Type>(getType().getElementType()))
    return emitOpError("turns integers of four or eight bits, e4m3 or e5m2 "
                       "into f16 or bf16");
  if (getInterleaved() && !code.isInteger(4))
    return emitOpError("can only have integers of four bits interleaved");
  return success();
}

LogicalResult LoadSharedOp::verify() {
  SharedType column = getSource().getType();
  if (column.getShape() != getType().getShape() || column.getBatch() != 1 ||
      column.getWidth() != 1 || column.getElementBits() < 8 ||
      column.getElementType() != getType().getElementType())
    return emitOpError("must keep the shape and the elements, of one column of "
                       "whole bytes");
  return success();
}

static LogicalResult verifyMma(Operation *op, Type lhs, Type rhs,
                               RegistersType accumulator, WindowAttr window) {
  Triple left = shapeOf(lhs), right = shapeOf(rhs);
  if (left[Cols] != right[Cols])
    return op->emitOpError("needs operands with the same k");
  if (!isElementType(elementOf(lhs)) || !isElementType(elementOf(rhs)))
    return op->emitOpError("cannot multiply ")
           << elementOf(lhs) << " by " << elementOf(rhs);
  int64_t planes = 1, rows = left[Rows];
  if (window) {
    int64_t reach = (window.getTaps() - 1) * std::abs(window.getTapStep());
    if (window.getImage() != 0 || window.getInK() || !isa<SharedType>(lhs))
      return op->emitOpError("needs its window's image on the left, in shared "
                             "memory, with the planes in the batch");
    if (window.getShiftsRows())
      rows -= static_cast<int64_t>(llvm::alignTo(reach, 8));
    else
      planes += (window.getRun() - 1) * window.getPixelStep() + reach;
    rows *= window.getRun();
  }
  if (left[Batch] != planes || right[Batch] != (window ? window.getTaps() : 1))
    return op->emitOpError("needs one matrix of each operand, or the planes of "
                           "its window");
  Type sum = ir::accumulatorTypeOf(elementOf(lhs), elementOf(rhs));
  if (accumulator.getShape() != Triple{1, rows, right[Rows]} ||
      accumulator.getElementType() != sum)
    return op->emitOpError("needs an accumulator of ")
           << rows << "x" << right[Rows] << "x" << sum;
  return success();
}

Type MmaOp::getRightType() {
  auto tile = dyn_cast<SharedType>(getRhs().getType());
  if (std::optional<ArrayRef<int64_t>> shifts = getShifts(); tile && shifts)
    return SharedType::get({1, tile.getHeight() * shifts->front(),
                            shapeOf(getLhs().getType())[Cols]},
                           tile.getElementType(), tile.getLayout());
  if (!tile || !getTransposed())
    return getRhs().getType();
  SwizzleAttr swizzle = tile.getLayout();
  if (swizzle)
    swizzle =
        SwizzleAttr::get(getContext(), tile.isKMajor() ? Major::Mn : Major::K,
                         swizzle.getBytes(), {});
  return SharedType::get({tile.getBatch(), tile.getWidth(), tile.getHeight()},
                         tile.getElementType(), swizzle);
}

static bool hasHalo(MmaOp op, int64_t count, int64_t step) {
  constexpr int64_t longest = 256;
  auto tile = dyn_cast<SharedType>(op.getRhs().getType());
  if (!tile || tile.getElementBits() != 16 || op.getTransposed() ||
      op.getWindow() || std::max(count, step) > longest)
    return false;
  int64_t run = tile.getWidth() - llvm::alignTo((count - 1) * step, 8);
  return run % 8 == 0 &&
         tile.getBatch() * run == shapeOf(op.getLhs().getType())[Cols];
}

LogicalResult MmaOp::verify() {
  if (std::optional<ArrayRef<int64_t>> shifts = getShifts();
      shifts && !hasHalo(*this, shifts->front(), shifts->back()))
    return emitOpError("shifts only 16 bits in shared memory, whose planes "
                       "have the k of the left operand between them, in "
                       "eights, and each a halo");
  if (auto right = dyn_cast<SharedType>(getRhs().getType());
      getTransposed() && (!right || right.getElementBits() != 16 ||
                          getWaves()[1] > 1 || getWindow()))
    return emitOpError(
        "transposes only 16 bits in shared memory, with one wave "
        "along n and no window");
  for (unsigned side : {0, 1})
    if (Value scales = getScales(side);
        scales &&
        (shapeOf(scales.getType()) != shapeOf(getOperand(side).getType()) ||
         !isa<Float8E8M0FNUType>(elementOf(scales.getType()))))
      return emitOpError("needs E8M0 scales of their operand's shape");
  return verifyMma(*this, getLhs().getType(), getRightType(), getType(),
                   getWindowAttr());
}

LogicalResult WaveOp::verify() {
  return verifyMma(*this, getLhs(), getRhs(),
                   cast<RegistersType>(getAccumulator()), getWindowAttr());
}

template <typename Op>
static LogicalResult verifySources(Op op) {
  ValueRange sources = op.getSources();
  if (sources.empty() || op.getCovers().size() != 3 * sources.size() ||
      (op.getWindow() && sources.size() != 2))
    return op.emitOpError("needs operands, two for a window, and three numbers "
                          "that each covers");
  for (int64_t number : op.getOverflows().value_or(ArrayRef<int64_t>())) {
    auto prologue = number < llvm::size(sources)
                        ? sources[number].template getDefiningOp<PrologueOp>()
                        : nullptr;
    if (!prologue || prologue.getPrologueOperands().size() != 1)
      return op.emitOpError("can only let operands with block scales overflow");
  }
  if (ir::accumulatorTypeOf(sources.front().getType(),
                            sources.back().getType()) !=
      op.getType().getElementType())
    return op.emitOpError("needs a result whose elements suit its operands");
  return verifyMatrixOperands(op, sources, viewsIn(op.getViews()));
}

LogicalResult DirectOp::verify() {
  if (getSources().size() == 2 && getCombiner() != Combiner::Add)
    return emitOpError("can only add the products of two operands");
  LayoutAttr layout = getType().getLayout();
  Triple block = {1, 1, 1};
  std::array<int, 5> uses = {};
  if (layout)
    for (const Mode &mode : layout.getValues())
      block[mode.group()] *= mode.size;
  auto isAmiss = [&](const Mode &mode) {
    return ++uses[llvm::to_underlying(mode.along)] > 1 ||
           !(llvm::isPowerOf2_64(mode.size) || mode.isAlong(Batch)) ||
           (mode.moves() ? mode.stride != block[mode.group()]
                         : mode.along != Along::First);
  };
  if (!layout || llvm::any_of(layout.getThreads(), isAmiss) ||
      layout.countValues() * getDepth() > 2048)
    return emitOpError("needs a layout that gives each thread one block, of at "
                       "most 2048 products a step");
  if (getPatches() &&
      (getSources().size() != 2 || getWindow() || getOverflows()))
    return emitOpError("needs two operands for patches, and takes no window "
                       "and no overflows");
  return verifySources(*this);
}

LogicalResult RecomputeOp::verify() {
  if (getSources().size() != 2 || getType().getElementType().isInteger())
    return emitOpError(
        "needs a contraction of two operands, in floating point");
  if (auto grid = (*this)->getParentOfType<GridOp>(); !grid || !grid.getSteps())
    return emitOpError("needs a grid with steps along k");
  return verifySources(*this);
}

/// Each input has the size of `shape`, or one, along each group.
static LogicalResult verifyBroadcasts(Operation *op, TypeRange inputs,
                                      const Triple &shape) {
  for (Type input : inputs)
    for (auto [size, whole] : llvm::zip(shapeOf(input), shape))
      if (size != whole && size != 1)
        return op->emitOpError("cannot broadcast ") << input;
  return success();
}

static LogicalResult verifyBody(Operation *op, Region &body, TypeRange inputs,
                                TypeRange buffers, TypeRange outputs) {
  for (ReduceRowOp reduction : body.getOps<ReduceRowOp>())
    return reduction.emitOpError(
        "has no place in a tile program; tile.reduce does "
        "that");
  SmallVector<Type> arguments = llvm::map_to_vector(inputs, elementOf);
  llvm::append_range(arguments, buffers);
  return verifyArithmetic(op, body, arguments[0],
                          ArrayRef(arguments).drop_front(), outputs);
}

LogicalResult MapOp::verifyRegions() {
  if (getInputs().empty() || getResults().empty() ||
      !llvm::all_equal(llvm::map_range(getResultTypes(), shapeOf)))
    return emitOpError("needs an input, and results of one shape");
  return failure(
      failed(verifyBroadcasts(*this, getInputs().getTypes(),
                              shapeOf(getResultTypes()[0]))) ||
      failed(verifyBody(*this, getBody(), getInputs().getTypes(), {},
                        llvm::map_to_vector(getResultTypes(), elementOf))));
}

LogicalResult ReduceOp::verify() {
  RegistersType source = getSource().getType();
  Type element = source.getElementType();
  if (!element.isF32() && !element.isF64() && !element.isInteger(32))
    return emitOpError("reduces f32, f64 or i32");
  if (getType().getBatch() != source.getBatch() ||
      getType().getHeight() != source.getHeight() ||
      getType().getElementType() != element ||
      (isPartial() && getAcrossCluster()))
    return emitOpError("gives one element for each row, or for each thread's "
                       "part of it");
  if (getNoNan() && (element.isInteger() || getCombiner() != Combiner::Max))
    return emitOpError("takes no_nan only for the max of floats");
  if (getColumns() && getColumns()->getValue().size() != 1)
    return emitOpError("takes one number of columns");
  if (auto grid = dyn_cast<GridOp>((*this)->getParentOp());
      getAcrossCluster() && (!grid || !grid.getRowCluster()))
    return emitOpError("must be right inside a grid with a row_cluster");
  return success();
}

LogicalResult ConvertLayoutOp::verify() {
  if (getSource().getType().with({}) != getType().with({}))
    return emitOpError("can only change the layout");
  return success();
}

LogicalResult ConcatOp::verify() {
  RegistersType half = getLeft().getType();
  Triple shape = half.getShape();
  shape[Cols] *= 2;
  if (getRight().getType().with({}) != half.with({}) ||
      getType().getShape() != shape ||
      getType().getElementType() != half.getElementType())
    return emitOpError("takes two like tiles, and gives one twice as wide");
  return success();
}

LogicalResult ReduceKOp::verifyRegions() {
  auto grid = (*this)->getParentOfType<GridOp>();
  if (getRegion().getNumArguments() != 1 ||
      getRegion().getArgument(0).getType() != getAccumulator().getType() ||
      yieldOf(getRegion()).getNumOperands() != 0)
    return emitOpError("needs a body that takes the total, and yields nothing");
  if (!grid || (getPartials() ? !grid.getStreamK() && grid.getSlices() == 1
                              : grid.getKCluster() == 1))
    return emitOpError("needs a grid with a k_cluster, or one with stream_k or "
                       "slices and a buffer");
  if (getPartials() && (grid.hasDynamicCounts() || grid.getKCluster() > 1))
    return emitOpError("needs a static number of tiles, and no k_cluster, to "
                       "add through a buffer");
  for (Operation &op : getBody()->without_terminator())
    if (!isa<StoreOp, RecomputeOp, MapOp, LoadOp, PrefetchOp>(op) &&
        op.getName().getDialectNamespace() != "arith")
      return op.emitOpError("cannot run in only some of the warps");
  return success();
}

LogicalResult PrefetchOp::verify() {
  auto store = (*this)->hasOneUse() ? dyn_cast<StoreOp>(*(*this)->user_begin())
                                    : nullptr;
  if (!store || llvm::any_of(getNumbers(), [&](int64_t number) {
        return number >= llvm::size(store.getEpilogueOperands());
      }))
    return emitOpError("must name epilogue operands of one store");
  for (Value index : {store.getBatch(), store.getRow(), store.getCol()})
    if (!isa<BlockArgument>(index) ||
        !isa<GridOp>(index.getParentBlock()->getParentOp()))
      return emitOpError("needs a store at the indices of its grid");
  return success();
}

RegistersType StoreOp::getTileType() {
  return cast<RegistersType>(
      *llvm::max_element(getInputs().getTypes(), [](Type left, Type right) {
        return llvm::product_of(shapeOf(left)) <
               llvm::product_of(shapeOf(right));
      }));
}

LogicalResult StoreOp::verifyRegions() {
  if (getInputs().empty())
    return emitOpError("needs an input");
  TypeRange inputs = getInputs().getTypes(), targets = getTargets().getTypes();
  if (failed(verifyBroadcasts(*this, inputs, getTileType().getShape())) ||
      failed(
          verifyOutputs(*this, targets, viewsIn(getViews()), getFoldsAttr())) ||
      failed(verifyViews(*this, getEpilogueOperands().getTypes(),
                         viewsIn(getEpilogueViewsAttr()))))
    return failure();
  if (auto grid = (*this)->getParentOfType<GridOp>();
      getFolds() && grid &&
      (grid.getSizes() || (grid.getSlices() > 1 && !grid.addsSlices())))
    return emitOpError(
        "cannot have reductions with slices, or with sizes on the device");
  if (!getEpilogue().empty())
    return verifyBody(*this, getEpilogue(), inputs,
                      getEpilogueOperands().getTypes(), targets);
  if (!getEpilogueOperands().empty() ||
      !llvm::equal(inputs, targets, [](Type input, Type target) {
        return elementOf(input) == getElementTypeOrSelf(target);
      }))
    return emitOpError("needs an epilogue, unless each input has a target of "
                       "its type");
  return success();
}

} // namespace gemcut::tile
