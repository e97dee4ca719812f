#include "gemcut/Dialect/Tile/Transforms/Accesses.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "gemcut/Schedule/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

static Limits limitsAround(Operation *op) {
  auto grid = op->getParentOfType<GridOp>();
  return grid ? grid.getLimits() : Limits::None;
}

static void setReach(Operation *op, schedule::Operand &operand) {
  if (!operand.view.isStatic())
    operand.setVariant(SizeVariant::of(op));
}

schedule::MatrixOperand sourceOf(Operation *op, Value source,
                                 const View &view) {
  auto ending = op->getAttrOfType<AxisAttr>("ending");
  bool gathers = bool(op->getAttr("index_view"));
  View aligned = view;
  if (gathers)
    aligned.alignment =
        std::gcd(view.alignment, view.axes[0].stride.coefficient() *
                                     elementBytesOf(source.getType()));
  schedule::MatrixOperand operand(aligned, source, /*tf32=*/false);
  operand.limited = {gathers || operand.isGathered, false,
                     limitsSize(limitsAround(op), K)};
  if (ending)
    operand.limited[llvm::to_underlying(ending.getValue())] = true;
  setReach(op, operand);
  for (schedule::Operand &input : operand.prologueOperands)
    setReach(op, input);
  return operand;
}

schedule::Operand inputOf(Operation *op, Value buffer, const View &view) {
  schedule::Operand operand(view, buffer);
  setReach(op, operand);
  return operand;
}

SmallVector<schedule::Output, 1> outputsOf(StoreOp op) {
  SmallVector<schedule::Output, 1> outputs;
  Limits limits = limitsAround(op);
  for (auto [target, view] :
       llvm::zip(op.getTargets(), viewsIn(op.getViews()))) {
    schedule::Output &output = outputs.emplace_back(view, target);
    output.limited = schedule::limitedGroupsOf(limits);
    setReach(op, output);
  }
  if (ArrayAttr reductions = op.getFoldsAttr())
    for (auto [output, reduction] :
         llvm::zip(llvm::reverse(outputs), llvm::reverse(reductions)))
      output.reduction = cast<ReductionAttr>(reduction);
  return outputs;
}

Triple toStored(const schedule::MatrixOperand &source, Triple elements) {
  for (Group group : allGroups)
    elements[group] = source.toStored(group, elements[group]);
  return elements;
}

bool roundsWords(const schedule::MatrixOperand &source, Type to, bool toTf32) {
  // Behind a prologue, f16 becomes bf16 like any other type.
  return toTf32 || (!source.prologue && source.storedType == ElementType::F16 &&
                    to.isBF16());
}

int64_t countSharers(CursorOp op) {
  return op.getMulticast() ? op->getParentOfType<GridOp>().getCluster() : 1;
}

schedule::Box boxOf(CursorOp op, const schedule::MatrixOperand &source) {
  auto tile = cast<SharedType>(op.getTile());
  return schedule::loadBox({.kMajor = tile.isKMajor(),
                            .swizzleBytes = tile.getLayout().getBytes(),
                            .overlaps = op.getOverlaps(),
                            .trims = op.getTrims()},
                           source, tile.getShape(), countSharers(op));
}

schedule::Window windowOf(WindowAttr attribute) {
  if (!attribute)
    return {};
  return {.taps = attribute.getTaps(),
          .image = attribute.getImage(),
          .run = attribute.getRun(),
          .pixelStep = attribute.getPixelStep(),
          .tapStep = attribute.getTapStep(),
          .planesIn = attribute.getInK() ? Cols : Batch,
          .shiftsRows = attribute.getShiftsRows()};
}

WindowAttr getWindowAttr(MLIRContext *context, const schedule::Window &window) {
  if (window.taps == 1)
    return {};
  return WindowAttr::get(context, window.taps, window.image, window.run,
                         window.pixelStep, window.tapStep,
                         window.planesIn == Cols, window.shiftsRows);
}

using MaybeRange = std::optional<IndexRange>;

/// The multiples of `step` below `count` times it.
static MaybeRange multiplesOf(int64_t step, const Size &count) {
  if (!count.isStatic())
    return std::nullopt;
  int64_t last = (count.staticValue() - 1) * step;
  return IndexRange{0, last, last == 0 ? 0 : step};
}

static MaybeRange rangeOfArgument(GridOp grid, unsigned number) {
  Size steps = grid.countSteps();
  int64_t parts = grid.getSlices() * grid.getKCluster();
  bool isWhole = parts == 1 && !grid.getStreamK();
  if (std::optional<Dim> ragged = raggedDimOf(grid.getLimits());
      ragged && (number == B || number == *ragged))
    return std::nullopt;
  if (number < 3)
    return multiplesOf(grid.getShape()[number],
                       grid.getTiles().getValue()[number]);
  if (!grid.getSteps() || number > GridOp::StepCount)
    return std::nullopt;
  if (number == GridOp::Slice)
    return multiplesOf(1, grid.getSlices());
  if (number == GridOp::FirstK)
    return multiplesOf(grid.getDepth(), isWhole ? 1 : steps);
  if (!steps.isStatic())
    return std::nullopt;
  int64_t count = steps.staticValue();
  if (isWhole && !limitsSize(grid.getLimits(), K))
    return IndexRange{count, count, count};
  return IndexRange{1, schedule::ceilDiv(count, parts), 1};
}

static MaybeRange rangeOfIndex(ForOp loop) {
  auto grid = loop->getParentOfType<GridOp>();
  if (grid && grid.getSteps() && loop.getStep() == grid.getDepth() &&
      loop.getFirst() == grid.getBody()->getArgument(GridOp::FirstK) &&
      loop.getCount() == grid.getBody()->getArgument(GridOp::StepCount))
    return multiplesOf(loop.getStep(), grid.countSteps());
  MaybeRange first = rangeOf(loop.getFirst()), count = rangeOf(loop.getCount());
  if (!first || !count)
    return std::nullopt;
  if (count->high <= 1)
    return first;
  return IndexRange{first->low,
                    first->high + (count->high - 1) * loop.getStep(),
                    std::gcd(first->multiple, loop.getStep())};
}

static MaybeRange rangeOfResult(Operation *op) {
  if (op->getNumOperands() != 2 || !isa<arith::ArithDialect>(op->getDialect()))
    return std::nullopt;
  MaybeRange left = rangeOf(op->getOperand(0)),
             right = rangeOf(op->getOperand(1));
  if (!left || !right)
    return std::nullopt;
  IndexRange a = *left, b = *right;
  int64_t common = std::gcd(a.multiple, b.multiple);
  if (isa<arith::AddIOp>(op))
    return IndexRange{a.low + b.low, a.high + b.high, common};
  if (isa<arith::SubIOp>(op))
    return IndexRange{a.low - b.high, a.high - b.low, common};
  if (isa<arith::MinSIOp>(op))
    return IndexRange{std::min(a.low, b.low), std::min(a.high, b.high), common};
  if (isa<arith::MaxSIOp>(op))
    return IndexRange{std::max(a.low, b.low), std::max(a.high, b.high), common};
  if (a.low < 0 || b.low < 0)
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return IndexRange{a.low * b.low, a.high * b.high, a.multiple * b.multiple};
  if (b.low != b.high || b.low == 0)
    return std::nullopt;
  if (isa<arith::DivUIOp>(op))
    return IndexRange{a.low / b.low, a.high / b.low,
                      a.multiple % b.low == 0 ? a.multiple / b.low : 1};
  if (isa<arith::RemUIOp>(op))
    return IndexRange{0, std::min(a.high, b.low - common), common};
  return std::nullopt;
}

MaybeRange rangeOf(Value index) {
  MaybeRange range;
  APInt constant;
  auto argument = dyn_cast<BlockArgument>(index);
  Operation *owner = index.getParentBlock()->getParentOp();
  if (matchPattern(index, m_ConstantInt(&constant))) {
    int64_t value = std::max<int64_t>(constant.getSExtValue(), -INT64_MAX);
    range = {value, value, std::abs(value)};
  } else if (!argument) {
    range = rangeOfResult(index.getDefiningOp());
  } else if (auto grid = dyn_cast<GridOp>(owner)) {
    range = rangeOfArgument(grid, argument.getArgNumber());
  } else if (isa<ForOp>(owner) && argument.getArgNumber() == 0) {
    range = rangeOfIndex(cast<ForOp>(owner));
  }
  // Threads compute indices in 32 bits.
  constexpr int64_t most = int64_t{1} << 30;
  if (range && (range->low < -most || range->high > most))
    return std::nullopt;
  return range;
}

FailureOr<Triple> proveCovers(Operation *op, ValueRange origin,
                              const Triple &shape, const View &view) {
  constexpr std::array names = {"batch", "row", "column"};
  Triple covers = shape;
  for (Group group : allGroups) {
    MaybeRange range = rangeOf(origin[group]);
    Size size = view.size(group);
    if (!range || range->low < 0 || !size.isStatic())
      return op->emitOpError("needs `covers`, since its ")
             << names[group] << " is not known to lie between 0 and 2^30 in a "
             << "view of static size";
    if (range->multiple % shape[group] != 0)
      return op->emitOpError("must start at a ")
             << names[group] << " that is a multiple of " << shape[group];
    if (range->high >= size.staticValue())
      covers[group] = range->high + shape[group];
  }
  return covers;
}

} // namespace gemcut::tile
