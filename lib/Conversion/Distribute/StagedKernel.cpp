// The kernel around a staged k loop, and the plain form of that loop:
//
//     load step 0
//     for each step:
//       barrier, with one stage: everyone has read the slot
//       store the loaded tiles to the slot
//       load the next step
//       barrier
//       multiply from the slot

#include "LoopState.h"
#include "StagedLoop.h"

using namespace mlir;

namespace gemcut::distribute {

Stage::Stage(Kernel &kernel)
    : kernel(kernel),
      copies{
          ThreadCopy(kernel, 0, kernel.thread, kernel.program.tiling.threads),
          ThreadCopy(kernel, 1, kernel.thread, kernel.program.tiling.threads)},
      mma(kernel) {
  for (auto [factor, ring] : llvm::enumerate(kernel.program.rings)) {
    rings[factor] =
        kernel.allocateShared(ring.getStages() * ring.getSlotBytes());
    SwizzledTile layout = SwizzledTile::of(
        ring, {mma.readPhase(factor), copies[factor].writePhase()});
    copies[factor].setLayout(layout);
    mma.setLayout(factor, layout);
  }
}

std::array<Index, 2> Stage::slotsOf(const Index &step) const {
  std::array<Index, 2> slots;
  for (auto [factor, ring] : llvm::enumerate(kernel.program.rings))
    slots[factor] =
        step % ring.getStages() * ring.getSlotBytes() + rings[factor];
  return slots;
}

static Values emitPlainLoop(const Stage &stage, const Tile &tile) {
  Kernel &kernel = stage.kernel;
  Emitter &e = kernel.e;
  std::array<FactorReader, 2> readers = {stage.copies[0].read(tile),
                                         stage.copies[1].read(tile)};
  WaveScales scales = stage.mma.readScales(tile);
  // Of each factor, and then of the scales.
  Lists state(7);
  auto cursors = MutableArrayRef(state).slice(0, 3);
  auto loaded = MutableArrayRef(state).slice(3, 3);
  Values &sums = state[6];
  auto loadWhen = [&](Value condition) {
    Values all = e.computeWhen(condition, [&] {
      for (unsigned factor : {0, 1})
        loaded[factor] = readers[factor].load(cursors[factor]);
      loaded[2] = scales.load(cursors[2]);
      return flatten(loaded);
    });
    assign(loaded, all);
  };

  for (unsigned factor : {0, 1})
    cursors[factor] = readers[factor].start(tile.origin[ir::K]);
  cursors[2] = scales.start(tile.origin[ir::K]);
  loadWhen(Value());
  sums = stage.mma.zeroSums();

  loopWithLists(e, tile.steps, state, [&](const Index &step) {
    bool isOnlyStep = step.isConstant();
    if (kernel.program.schedule.stages == 1 && !isOnlyStep)
      kernel.machine->barrier();
    std::array<Index, 2> slots = stage.slotsOf(step);
    for (unsigned factor : {0, 1}) {
      stage.copies[factor].store(readers[factor], loaded[factor],
                                 slots[factor]);
      cursors[factor] = readers[factor].advance(cursors[factor]);
    }
    std::array<Values, 2> current = scales.split(loaded[2]);
    cursors[2] = scales.advance(cursors[2]);
    if (!isOnlyStep)
      loadWhen(e.within(step + 1, tile.steps));
    kernel.machine->barrier();
    sums = stage.mma.multiply(sums, slots, current);
  });
  return sums;
}

void emitStagedKernel(Kernel &kernel) {
  Stage stage(kernel);
  kernel.forEachTile({}, [&](const Tile &tile, ValueRange) {
    Values sums = kernel.program.tiling.interleaves
                      ? emitInterleavedLoop(stage, tile)
                      : emitPlainLoop(stage, tile);
    finishAndStore(kernel, tile, stage.mma.toRuns(sums));
    if (kernel.revisits())
      kernel.machine->barrier();
    return Values();
  });
}

} // namespace gemcut::distribute
