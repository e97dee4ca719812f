#include "gemcut/Dialect/Tile/Transforms/WaveTiling.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Tiling.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::MatrixInstruction;

namespace gemcut::tile {

Component::Component(ArrayRef<target::Mode> modes, int64_t matrixRows,
                     bool alongRows) {
  int64_t place = 1;
  for (target::Mode mode : modes) {
    if (mode.stride != 0 && (mode.stride < matrixRows) == alongRows)
      digits.push_back({place, mode.size,
                        alongRows ? mode.stride : mode.stride / matrixRows});
    place *= mode.size;
  }
}

int64_t Component::count() const {
  return llvm::product_of(llvm::map_range(digits, std::mem_fn(&Digit::size)));
}

WaveTiling::Side WaveTiling::describeSide(unsigned number, Type tile,
                                          int64_t longestRun) const {
  Side side{.tile = tile,
            .type = elementTypeOf(elementOf(tile),
                                  instruction->takes(ElementType::TF32)),
            .isResultRow = (number == 0) != swapped,
            .planeRows = shapeOf(tile)[Rows]};
  side.operand = isPacked(side.type) ? &instruction->packedOperand
                 : side.isResultRow  ? &instruction->a
                                     : &instruction->b;
  side.size = side.isResultRow ? instruction->m : instruction->n;
  side.fragments = (side.planeRows - (number == 0 ? window.haloRows() : 0)) /
                   waves[number] / side.size;
  side.valuesPerLane =
      Component(instruction->d.values, instruction->m, side.isResultRow)
          .count();
  auto shared = dyn_cast<SharedType>(tile);
  side.isTransposed = shared && shared.getLayout() && !shared.isKMajor();
  // The rows of a transposed piece must be neighbours in the tile.
  if (number == 1 && (!side.isTransposed ||
                      pieceBytes / bytesOf(side.type) == side.valuesPerLane))
    side.interleaved = std::gcd(
        side.fragments, std::max<int64_t>(1, longestRun / side.valuesPerLane));
  return side;
}

static LogicalResult checkShapes(Operation *op, const WaveTiling &tiling) {
  const MatrixInstruction &instruction = *tiling.instruction;
  Triple smallest = schedule::smallestWaveTile(instruction);
  for (auto [number, side] : llvm::enumerate(tiling.sides)) {
    if (!instruction.takes(side.type))
      return op->emitOpError("cannot multiply ")
             << elementOf(side.tile) << " with " << instruction.name;
    int64_t rows =
        side.planeRows - (number == 0 ? tiling.window.haloRows() : 0);
    if (rows % smallest[number] != 0 ||
        rows / smallest[number] % tiling.waves[number] != 0)
      return op->emitOpError("must give each wave a multiple of ")
             << smallest[0] << "x" << smallest[1] << " for "
             << instruction.name;
  }
  if (tiling.depth % smallest[2] != 0)
    return op->emitOpError("needs a k that is a multiple of ") << smallest[2];
  if (auto mma = dyn_cast<MmaOp>(op);
      mma && mma.getTransposed() && !instruction.readsSharedMemory())
    return op->emitOpError("cannot transpose an operand for ")
           << instruction.name;
  int64_t columns = tiling.sides[1].planeRows / tiling.waves[1];
  int64_t rows = tiling.sides[0].fragments * tiling.sides[0].size;
  if (std::max(tiling.waves[0], tiling.waves[1]) > 32 ||
      tiling.countThreads() > 1024 ||
      rows * tiling.window.run * columns > 1024 * instruction.lanes())
    return op->emitOpError("has at most 1024 threads, and 1024 elements of the "
                           "accumulator in each");
  if (tiling.window.taps > 1 &&
      tiling.window.shiftsRows != instruction.readsSharedMemory())
    return op->emitOpError("shifts the rows of its window exactly if its "
                           "instruction reads shared memory");
  if (!instruction.readsSharedMemory())
    return llvm::isPowerOf2_64(tiling.countThreads())
               ? success()
               : op->emitOpError("needs a power of two of waves");
  if (columns > 256 ||
      (instruction.mostTerms != 0 && tiling.depth > instruction.mostTerms))
    return op->emitOpError("gives a warp group more columns, or a longer k, "
                           "than ")
           << instruction.name << " takes";
  return success();
}

FailureOr<WaveTiling> WaveTiling::plan(Operation *op, const target::Chip &chip,
                                       StringRef name, ArrayRef<int64_t> waves,
                                       WindowAttr window, Type lhs, Type rhs,
                                       int64_t longestRun) {
  WaveTiling tiling;
  tiling.instruction = chip.findInstruction(name);
  if (!tiling.instruction)
    return op->emitOpError("names no matrix instruction of ")
           << chip.name << ": '" << name << "'";
  llvm::copy(waves, tiling.waves.begin());
  tiling.window = windowOf(window);
  tiling.swapped = schedule::swapsOperands(*tiling.instruction);
  tiling.depth = shapeOf(lhs)[Cols];
  tiling.sides = {tiling.describeSide(0, lhs, longestRun),
                  tiling.describeSide(1, rhs, longestRun)};
  if (failed(checkShapes(op, tiling)))
    return failure();
  return tiling;
}

template <typename Op>
static FailureOr<WaveTiling> recover(Op op, const target::Chip &chip,
                                     StringRef instruction, Type lhs, Type rhs,
                                     Type accumulator) {
  LayoutAttr layout = cast<RegistersType>(accumulator).getLayout();
  auto isPlaced = [](Type tile) {
    auto shared = dyn_cast<SharedType>(tile);
    return shared && shared.getLayout();
  };
  constexpr StringLiteral advice =
      "does not have the layouts of its instruction; tile-assign-layouts gives "
      "them";
  if (!layout || !isPlaced(rhs))
    return op.emitOpError(advice);
  FailureOr<WaveTiling> tiling =
      WaveTiling::plan(op, chip, instruction, op.getWaves(), op.getWindowAttr(),
                       lhs, rhs, layout.getRun().length);
  if (failed(tiling))
    return failure();
  auto isHeld = [&] {
    auto registers = dyn_cast<RegistersType>(lhs);
    LayoutAttr wanted = tiling->operandLayout();
    return registers && registers.getLayout() && wanted &&
           registers.getLayout().holdsSameElements(wanted);
  };
  if (layout != tiling->accumulatorLayout() || !(isPlaced(lhs) || isHeld()))
    return op.emitOpError(advice);
  return tiling;
}

FailureOr<WaveTiling> WaveTiling::of(MmaOp op, const target::Chip &chip) {
  return recover(op, chip, op.getInstruction().value_or(""),
                 op.getLhs().getType(), op.getRightType(), op.getType());
}

FailureOr<WaveTiling> WaveTiling::of(WaveOp op, const target::Chip &chip) {
  return recover(op, chip, op.getInstruction(), op.getLhs(), op.getRhs(),
                 op.getAccumulator());
}

int64_t WaveTiling::depthPerRead() const {
  return schedule::depthPerRead(*instruction);
}

int64_t WaveTiling::rounds() const {
  return depth / laneGroups() / depthPerRead();
}

int64_t WaveTiling::depthOfRound(int64_t round) const {
  return round * depthPerRead() * (interleavesK() ? laneGroups() : 1);
}

int64_t WaveTiling::partsPerRead() const {
  return depthPerRead() / instruction->b.valueCount();
}

int64_t WaveTiling::bytesPerRead(unsigned side) const {
  return schedule::Staging{sides[side].type}.bytesFor(depthPerRead());
}

bool WaveTiling::readsDoubles() const {
  return instruction->kind == target::MatrixUnit::MmaSync && depth % 16 == 0 &&
         instruction->k == 8 && llvm::all_of(sides, [](const Side &side) {
           auto tile = dyn_cast<SharedType>(side.tile);
           return side.type == ElementType::F64 && tile &&
                  (!tile.getLayout() || tile.getLayout().getSkew().empty());
         });
}

std::optional<int64_t> WaveTiling::fragmentOf(int64_t left,
                                              int64_t right) const {
  int64_t tall = sides[0].fragments, wide = sides[1].fragments;
  std::optional<int64_t> pixel = window.pixelAt(left / tall, right / wide);
  if (!pixel)
    return std::nullopt;
  return (left % tall * window.run + *pixel) * wide + right % wide;
}

/// Maps the digits of an instruction's matrix to a tile. Those along its rows
/// keep their strides times `spacing`. Those along its columns keep theirs, or
/// with a `pitch` follow each other from that stride on.
static void appendModes(Modes &modes, ArrayRef<target::Mode> digits,
                        int64_t matrixRows, bool isSwapped, int64_t spacing,
                        int64_t pitch) {
  for (auto [size, stride] : digits) {
    bool isRow = stride < matrixRows;
    int64_t own = isRow ? stride : stride / matrixRows;
    if (stride == 0)
      modes.emplace_back(size, Along::Copies);
    else if (isRow != isSwapped)
      modes.emplace_back(size, Rows, own * spacing);
    else
      modes.emplace_back(size, Cols,
                         pitch ? std::exchange(pitch, pitch * size) : own);
  }
}

LayoutAttr WaveTiling::warpGroupLayout(int64_t columns, bool isOperand) const {
  Modes threads, values;
  appendModes(threads, instruction->d.lanes, instruction->m, false, 1, 0);
  appendModes(values, instruction->d.values, instruction->m, false, 1, 0);
  threads.append({isOperand ? Mode(waves[1], Along::Copies)
                            : Mode(waves[1], Cols, columns),
                  {waves[0], Rows, sides[0].fragments * instruction->m}});
  values.emplace_back(columns / instruction->n, Cols, instruction->n);
  int64_t fragment = isOperand ? 0 : countOf(values);
  values.emplace_back(sides[0].fragments, Rows, instruction->m);
  return LayoutAttr::get(sides[0].tile.getContext(), coalesced(threads),
                         coalesced(values), fragment, 0);
}

LayoutAttr WaveTiling::accumulatorLayout() const {
  const auto &[tall, wide] = sides;
  if (instruction->readsSharedMemory())
    return warpGroupLayout(wide.planeRows / waves[1], /*isOperand=*/false);
  Modes threads, values;
  int64_t run = wide.interleaved * wide.valuesPerLane;
  appendModes(threads, instruction->d.lanes, instruction->m, swapped,
              window.run, run);
  appendModes(values, instruction->d.values, instruction->m, swapped,
              window.run, 1);
  int64_t fragment = countOf(values), traded = 0;
  if (wide.trades())
    traded = countOf(ArrayRef(threads).take_until(
        [](const Mode &mode) { return mode.isAlong(Cols); }));
  threads.append({{waves[1], Cols, wide.fragments * wide.size},
                  {waves[0], Rows, tall.fragments * tall.size * window.run}});
  values.append(
      {{wide.interleaved, Cols, wide.valuesPerLane},
       {wide.fragments / wide.interleaved, Cols, wide.size * wide.interleaved},
       {window.run, Rows, 1},
       {tall.fragments, Rows, tall.size * window.run}});
  return LayoutAttr::get(tall.tile.getContext(), coalesced(threads),
                         coalesced(values), fragment, traded);
}

LayoutAttr WaveTiling::operandLayout() const {
  const Side &side = sides[0];
  if (instruction->takesScales || window.taps > 1)
    return {};
  if (instruction->readsSharedMemory())
    return bitsOf(side.type) == 16 ? warpGroupLayout(depth, /*isOperand=*/true)
                                   : LayoutAttr();
  Modes threads, all, values = {{depthPerRead(), Cols, 1}};
  appendModes(threads, side.operand->lanes, side.size, false, 1,
              depthPerRead());
  threads.append({{waves[1], Along::Copies},
                  {waves[0], Rows, side.fragments * side.size}});
  appendModes(all, side.operand->values, side.size, false, 1, 0);
  llvm::copy_if(all, std::back_inserter(values),
                [](const Mode &mode) { return mode.isAlong(Rows); });
  values.append({{rounds(), Cols, laneGroups() * depthPerRead()},
                 {side.fragments, Rows, side.size}});
  return LayoutAttr::get(side.tile.getContext(), coalesced(threads),
                         coalesced(values), 0, 0);
}

LayoutAttr WaveTiling::scalesLayout(unsigned number) const {
  const Side &side = sides[number];
  Component blocks(instruction->packedOperand.lanes, side.size, false);
  Modes threads;
  for (int64_t lane = 1; lane < instruction->lanes(); lane *= 2) {
    int64_t row = readerOf<int64_t>(number, 0, lane).row;
    threads.push_back(row > 0 ? Mode(2, Rows, row)
                              : Mode(2, Cols, blocks.offsetOf(lane)));
  }
  for (unsigned along : {1, 0})
    threads.push_back(along == number
                          ? Mode(waves[along], Rows, side.fragments * side.size)
                          : Mode(waves[along], Along::Copies));
  Modes values = {
      {side.interleaved, Rows, side.valuesPerLane},
      {side.fragments / side.interleaved, Rows, side.size * side.interleaved},
      {depth / instruction->k, Cols, instruction->k}};
  return LayoutAttr::get(side.tile.getContext(), coalesced(threads),
                         coalesced(values), 0, 0);
}

} // namespace gemcut::tile
