#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Tiling.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

SmallVector<int64_t> wavesAlongRows(LayoutAttr layout, int64_t waveSize) {
  SmallVector<int64_t> threads = {0};
  int64_t place = waveSize;
  for (const Mode &mode : splitAt(layout.getThreads(), waveSize).second) {
    size_t before = threads.size();
    for (int64_t digit = 1; mode.isAlong(Cols) && digit < mode.size; ++digit)
      for (size_t i : llvm::seq(before))
        threads.push_back(threads[i] + digit * place);
    place *= mode.size;
  }
  return threads;
}

int64_t conversionPitch(RegistersType tile) {
  int64_t bytes = std::max<int64_t>(1, elementBytesOf(tile.getElementType()));
  // One unit more moves each row to other banks.
  return static_cast<int64_t>(llvm::alignTo(tile.getWidth() * bytes, 16)) +
         (tile.getWidth() > 1 ? 16 : 0);
}

int64_t countScratchBytes(Operation *op, const target::Chip &chip) {
  auto bytesOfAll = [](Value tile) {
    LayoutAttr layout = layoutOf(tile);
    return layout.countThreads() * layout.countValues() *
           elementBytesOf(elementOf(tile.getType()));
  };
  if (auto reduce = dyn_cast<ReduceOp>(op);
      reduce && reduce.getAcrossCluster()) {
    int64_t threads = layoutOf(reduce).countThreads();
    return schedule::rowExchangeBytes(
        threads, bytesOfAll(reduce) / threads,
        op->getParentOfType<GridOp>().getClusterSize());
  }
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return !reduce.isPartial() &&
                   wavesAlongRows(layoutOf(reduce.getSource()), chip.waveSize)
                           .size() > 1
               ? bytesOfAll(reduce)
               : 0;
  if (auto direct = dyn_cast<DirectOp>(op)) {
    int64_t below = 1;
    for (const Mode &mode : layoutOf(direct).getThreads()) {
      below *= mode.size;
      if (mode.along == Along::First && chip.waveSize % below != 0)
        return bytesOfAll(direct);
    }
    return 0;
  }
  if (auto convert = dyn_cast<ConvertLayoutOp>(op)) {
    RegistersType tile = convert.getType();
    return layoutOf(convert.getSource()).holdsSameElements(tile.getLayout())
               ? 0
               : tile.getBatch() * tile.getHeight() * conversionPitch(tile);
  }
  if (auto reduce = dyn_cast<ReduceKOp>(op); reduce && !reduce.getPartials()) {
    // Each workgroup has an inbox, and a barrier, for some of the warps.
    int64_t size = op->getParentOfType<GridOp>().getKCluster();
    int64_t warps =
        layoutOf(reduce.getAccumulator()).countThreads() / chip.waveSize;
    return llvm::divideCeilSigned(warps, size) *
           (size * bytesOfAll(reduce.getAccumulator()) / warps + mbarrierBytes);
  }
  return 0;
}

int64_t countPlaces(GridOp grid) {
  return grid.getStreamK() ? grid.countWorkgroups() + grid.getStreamK()->front()
                           : grid.countTiles().staticValue() * grid.getSlices();
}

int64_t countWaveBytes(ReduceKOp op, const target::Chip &chip) {
  RegistersType tile = op.getAccumulator().getType();
  return schedule::arrivalCounterBytes +
         tile.getLayout().countValues() * chip.waveSize *
             elementBytesOf(tile.getElementType());
}

bool isWarpGroupLayout(LayoutAttr layout, const target::Chip &chip) {
  // No instruction of a single warp has fragments this large.
  return chip.specializesWarps && layout.getFragment() >= 8;
}

LayoutAttr sideBySide(RegistersType half, const target::Chip &chip) {
  LayoutAttr layout = half.getLayout();
  // Where a warp has whole rows, this is the layout of a wider wgmma.
  bool widens = isWarpGroupLayout(layout, chip) &&
                countWarpColumns(layout) == half.getWidth();
  auto [values, rest] = splitAt(
      layout.getValues(), widens ? layout.getFragment() : layout.countValues());
  values.emplace_back(2, Cols, half.getWidth());
  values.append(rest);
  return LayoutAttr::get(half.getContext(), layout.getThreads(),
                         coalesced(values),
                         widens ? 2 * layout.getFragment() : 0, 0);
}

bool usesWarpGroups(KernelOp kernel, const target::Chip &chip) {
  return llvm::any_of(collect<MmaOp>(kernel), [&](MmaOp mma) {
    return isWarpGroupLayout(layoutOf(mma), chip);
  });
}

LogicalResult requireLayouts(KernelOp kernel) {
  auto isPlaced = [&](Type type) {
    if (auto registers = dyn_cast<RegistersType>(type))
      return registers.getLayout() &&
             registers.getLayout().countThreads() == kernel.getThreads();
    auto shared = dyn_cast<SharedType>(type);
    return !shared || shared.getLayout();
  };
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    auto copy = dyn_cast<CopyOp>(op);
    if (kernel.getThreads() == 0 ||
        !llvm::all_of(op->getResultTypes(), isPlaced) ||
        (isa<LoadOp, CopyOp, StoreOp>(op) && !op->getAttr("covers")) ||
        (copy && !copy.getEngine()))
      return op->emitOpError("lacks what tile-assign-layouts gives");
    return success();
  });
  return failure(result.wasInterrupted());
}

} // namespace gemcut::tile
