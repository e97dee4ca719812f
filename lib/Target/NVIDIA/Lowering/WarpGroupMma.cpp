// The mmas whose instruction reads shared memory, issued by warp groups.

#include "InlinePtx.h"
#include "Instructions.h"

#include "Conversion/TileToLLVM/Lowerings.h"

#include "gemcut/Schedule/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

class WarpGroupMma {
public:
  WarpGroupMma(Kernel &kernel, tile::MmaOp op, const tile::WaveTiling &tiling);

  /// Takes and gives a fragment for each block, of `width` columns. A null one
  /// starts from zero.
  Values accumulate(Values fragments, int64_t width);
  Values accumulate();
  /// The same for this mma and `next` together.
  std::array<Values, 2> accumulateWith(tile::MmaOp next);
  Values accumulateAndWiden();

private:
  /// `row` counts from the warp group's first.
  Value describe(unsigned side, int64_t row, int64_t k);
  Value describeShifted(int64_t k);
  Value moved(Value descriptor, int64_t by);
  /// Of the warp group's fragment number `block`.
  Values leftOperand(int64_t block, int64_t tap, int64_t k);

  Kernel &kernel;
  Emitter &e;
  tile::MmaOp op;
  const tile::WaveTiling &tiling;
  const target::MatrixInstruction &instruction;
  hopper::Instructions hopper;
  /// The warp group's block of the tile, and where it starts.
  int64_t blocks, columns;
  Index firstRow, firstColumn;
  /// With a left operand in registers: four words for each block and k.
  Values words;
  /// Of each operand's first row and k.
  std::array<Value, 2> descriptors;
};

WarpGroupMma::WarpGroupMma(Kernel &kernel, tile::MmaOp op,
                           const tile::WaveTiling &tiling)
    : kernel(kernel), e(kernel.e), op(op), tiling(tiling),
      instruction(*tiling.instruction), hopper(kernel),
      blocks(tiling.sides[0].fragments),
      columns(tiling.sides[1].planeRows / tiling.waves[1]) {
  Index warp = kernel.wave();
  kernel.once([&] {
    // The team, the warp group's row and column in it, and the warp in that.
    Digits place = splitDigits({0, tiling.waves[0], tiling.waves[1],
                                hopper::warpGroupSize / hopper::warpSize},
                               warp);
    firstRow = place[1] * (blocks * instruction.m);
    firstColumn = place[2] * columns;
  });
  if (!isa<tile::RegistersType>(op.getLhs().getType()))
    return;
  Registers left = kernel.runsOf(op.getLhs());
  tile::LayoutAttr layout = tiling.operandLayout();
  for (int64_t value = 0; value < layout.countValues(); value += 2)
    words.push_back(e.bitcast(
        left.vectorAt(e, tile::offsetOf(layout.getValues(), value), {Cols, 2}),
        e.getI32Type()));
  words = hopper.beforeMmas(words);
}

/// The offset is not swizzled: the hardware applies the swizzle itself.
Value WarpGroupMma::describe(unsigned side, int64_t row, int64_t k) {
  if (side == 1 && op.getShifts())
    return describeShifted(k);
  auto tile = cast<tile::SharedType>(tiling.sides[side].tile);
  int64_t bytes = bytesOf(tile.getElementType()),
          swizzle = tile.getLayout().getBytes();
  int64_t rowBytes = tile.isKMajor() ? swizzle : bytes * tile.getDepth();
  int64_t alongK =
      tile.isKMajor()
          ? k * bytes / swizzle * tile.getRows() * swizzle + k * bytes % swizzle
          : k * swizzle;
  Value &first = descriptors[side];
  if (!first)
    first = hopper.matrixDescriptor(tile,
                                    kernel.index(op.getOperand(side)) +
                                        (side == 0 ? firstRow : firstColumn) *
                                            rowBytes,
                                    tile.getDepth());
  return moved(first, (row * rowBytes + alongK) / 16);
}

/// Each shift is a panel, which starts a few lines after the one before.
Value WarpGroupMma::describeShifted(int64_t k) {
  auto tile = cast<tile::SharedType>(op.getRhs().getType());
  ArrayRef<int64_t> shifts = op.getShifts().value();
  int64_t swizzle = tile.getLayout().getBytes(),
          run = tiling.depth / tile.getBatch();
  int64_t rowBytes = bytesOf(tile.getElementType()) * tile.getDepth();
  Value &first = descriptors[1];
  if (!first)
    first = hopper.matrixDescriptor(
        tile, kernel.index(op.getRhs()) + firstColumn / shifts[0] * rowBytes,
        shifts[1]);
  auto unitsAt = [&](int64_t line) {
    return (line / run * tile.getHeight() * rowBytes + line % run * swizzle) /
           16;
  };
  // The upper word has the distance to the second eight lines, which may lie
  // in the next plane.
  int64_t gap = unitsAt(k + 8) - unitsAt(k) - 8 * swizzle / 16;
  return moved(first, unitsAt(k) + (gap << 32));
}

/// NVIDIA's assembler makes one instruction of an addition to the whole
/// descriptor, and three or four of what LLVM would turn it into.
Value WarpGroupMma::moved(Value descriptor, int64_t by) {
  return by == 0 ? descriptor
                 : computePtx(e, e.getI64Type(), descriptor,
                              "add.s64 $0, $1, " + std::to_string(by) + ";",
                              "=l,l");
}

Values WarpGroupMma::leftOperand(int64_t block, int64_t tap, int64_t k) {
  if (!words.empty())
    return Values(ArrayRef(words).slice(
        (block * tiling.depth + k) / instruction.k * 4, 4));
  return {
      describe(0, tiling.window.planeOf(0, tap) + block * instruction.m, k)};
}

Values WarpGroupMma::accumulate(Values fragments, int64_t width) {
  hopper.beginMmas();
  for (int64_t tap = 0; tap < tiling.window.taps; ++tap) {
    for (int64_t k = 0; k < tiling.depth; k += instruction.k) {
      Value right = describe(1, tap * tiling.sides[1].planeRows, k);
      for (int64_t block : llvm::seq(blocks))
        fragments[block] = hopper.multiply(
            tiling, leftOperand(block, tap, k), right, fragments[block], width,
            op.getOverwrites() && tap == 0 && k == 0);
    }
  }
  hopper.commitMmas();
  if (!op.getAsync())
    for (Value &fragment : fragments)
      fragment = hopper.fragmentOf(hopper.finishMmas(fragment));
  return fragments;
}

Values WarpGroupMma::accumulate() {
  auto given = kernel.get<Registers>(op.getAccumulator());
  return accumulate(given.isZero ? Values(blocks) : given.fragments(kernel),
                    columns);
}

std::array<Values, 2> WarpGroupMma::accumulateWith(tile::MmaOp next) {
  std::array<Values, 2> halves = {
      kernel.get<Registers>(op.getAccumulator()).fragments(kernel),
      kernel.get<Registers>(next.getAccumulator()).fragments(kernel)};
  Values joined;
  for (auto [left, right] : llvm::zip(halves[0], halves[1])) {
    Values elements = e.elementsOf(left);
    elements.append(e.elementsOf(right));
    joined.push_back(hopper.fragmentOf(elements));
  }
  for (auto [whole, left, right] :
       llvm::zip(accumulate(joined, 2 * columns), halves[0], halves[1])) {
    Values elements = e.elementsOf(whole);
    left = hopper.fragmentOf(ValueRange(elements).take_front(columns / 2));
    right = hopper.fragmentOf(ValueRange(elements).drop_front(columns / 2));
  }
  return halves;
}

/// The MMAs start from zero, and are then added in f32. Meanwhile the other
/// warp group has the matrix units.
Values WarpGroupMma::accumulateAndWiden() {
  int64_t width = schedule::columnsPerMma(instruction, columns);
  auto given = kernel.get<Registers>(op.getAccumulator());
  Values before = given.elements(kernel);
  const Value *sum = before.begin();
  Values fragments;
  for (int64_t block : llvm::seq(blocks)) {
    Values after;
    for (int64_t column = 0; column < columns; column += width) {
      Value narrow;
      hopper.beginMmas();
      for (int64_t k = 0; k < tiling.depth; k += instruction.k) {
        Value right = describe(1, column, k);
        narrow = hopper.multiply(tiling, leftOperand(block, 0, k), right,
                                 narrow, width);
      }
      hopper.commitMmas();
      for (Value term : hopper.finishMmas(narrow))
        after.push_back(given.isZero ? term
                                     : arith::AddFOp::create(e, *sum++, term));
    }
    fragments.push_back(hopper.fragmentOf(after));
  }
  return fragments;
}

/// The mma after `op`, if one instruction can serve both: they have one left
/// operand, and the right one of the second continues that of the first. Shared
/// memory is then read once for the left.
tile::MmaOp findContinuation(tile::MmaOp op) {
  auto next = dyn_cast<tile::MmaOp>(op->getNextNode());
  if (!next || !op.getAsync() || next.getLhs() != op.getLhs() ||
      next.getProperties() != op.getProperties() || op.getWindow() ||
      op.getTransposed() || op.getShifts() || op.getOverwrites() ||
      op.getWaves()[1] > 1 || next.getAccumulator() == op ||
      next.getRhs().getType() != op.getRhs().getType())
    return {};
  auto first = op.getRhs().getDefiningOp<tile::SlotOp>(),
       second = next.getRhs().getDefiningOp<tile::SlotOp>();
  if (!first || !second || first.getStage() != second.getStage())
    return {};
  auto own = first.getRing().getDefiningOp<tile::RingOp>(),
       other = second.getRing().getDefiningOp<tile::RingOp>();
  tile::SharedType tile = first.getType();
  bool hasWholeRows =
      tile.getBytes() == tile.getRows() * tile.getLayout().getBytes();
  bool continues = own.getStride() == other.getStride() &&
                   own.getOffset() + tile.getBytes() == other.getOffset() &&
                   (hasWholeRows || !tile.isKMajor());
  return continues && 2 * tile.getRows() <= 256 ? next : nullptr;
}

bool isContinuation(tile::MmaOp op) {
  auto before = dyn_cast_if_present<tile::MmaOp>(op->getPrevNode());
  return before && findContinuation(before) && !isContinuation(before);
}

} // namespace

void multiplyInWarpGroups(Kernel &kernel, tile::MmaOp op,
                          const tile::WaveTiling &tiling) {
  if (isContinuation(op))
    return;
  WarpGroupMma mma(kernel, op, tiling);
  if (tile::MmaOp next = findContinuation(op)) {
    std::array<Values, 2> halves = mma.accumulateWith(next);
    kernel.set(op, Registers::ofFragments(op.getType(), halves[0]));
    return kernel.set(next, Registers::ofFragments(op.getType(), halves[1]));
  }
  kernel.set(
      op, Registers::ofFragments(
              op.getType(), op.getAsync() || tiling.instruction->mostTerms == 0
                                ? mma.accumulate()
                                : mma.accumulateAndWiden()));
}

void lower(Kernel &kernel, tile::MmaWaitOp op) {
  hopper::Instructions hopper(kernel);
  // The hardware counts groups, and a continuation has none of its own.
  int64_t groups = op.getPending(), left = groups;
  for (Operation *before = op; before && left > 0;
       before = before->getPrevNode()) {
    if (auto mma = dyn_cast<tile::MmaOp>(before)) {
      --left;
      groups -= isContinuation(mma);
    }
  }
  if (op.getAccumulators().empty())
    return hopper.waitForMmas(groups);
  for (auto [pending, result] :
       llvm::zip(op.getAccumulators(), op.getResults())) {
    Values fragments = kernel.get<Registers>(pending).fragments(kernel);
    for (Value &fragment : fragments)
      fragment = hopper.fragmentOf(hopper.finishMmas(fragment, groups));
    kernel.set(result, Registers::ofFragments(result.getType(), fragments));
  }
}

} // namespace gemcut::lowering
