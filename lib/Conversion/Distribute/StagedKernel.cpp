// The k loop where every wave both produces and consumes. The next step's tiles
// travel from global memory into registers while this step's are multiplied:
//
//     load step 0
//     for each step:
//       barrier, with one stage: everyone has read the slot
//       store the loaded tiles to the slot
//       load the next step
//       barrier
//       multiply from the slot

#include "LoopState.h"
#include "ThreadCopy.h"
#include "WaveMma.h"

using namespace mlir;

namespace gemcut::distribute {

void emitStagedKernel(Kernel &kernel) {
  Emitter &e = kernel.e;
  const Program &program = kernel.program;
  int64_t stages = program.schedule.stages, threads = program.tiling.threads;
  std::array<ThreadCopy, 2> copies = {
      ThreadCopy(kernel, 0, kernel.thread, threads),
      ThreadCopy(kernel, 1, kernel.thread, threads)};
  std::array<int64_t, 2> rings;
  for (unsigned factor : {0, 1})
    rings[factor] =
        kernel.allocateShared(stages * program.rings[factor].getSlotBytes());
  WaveMma mma(kernel);

  kernel.forEachTile({}, [&](const Tile &tile, ValueRange) {
    std::array<FactorReader, 2> readers = {copies[0].read(tile),
                                           copies[1].read(tile)};
    WaveScales scales = mma.readScales(tile);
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
    sums = mma.zeroSums();

    loopWithLists(e, tile.steps, state, [&](const Index &step) {
      bool isOnlyStep = step.isConstant();
      if (stages == 1 && !isOnlyStep)
        kernel.machine->barrier();
      std::array<Index, 2> slots;
      for (unsigned factor : {0, 1}) {
        slots[factor] = step % stages * program.rings[factor].getSlotBytes() +
                        rings[factor];
        copies[factor].store(readers[factor], loaded[factor], slots[factor]);
        cursors[factor] = readers[factor].advance(cursors[factor]);
      }
      std::array<Values, 2> current = scales.split(loaded[2]);
      cursors[2] = scales.advance(cursors[2]);
      if (!isOnlyStep)
        loadWhen(e.within(step + 1, tile.steps));
      kernel.machine->barrier();
      sums = mma.multiply(sums, slots, current);
    });

    finishAndStore(kernel, tile, mma.toRuns(sums));
    if (kernel.revisits())
      kernel.machine->barrier();
    return Values();
  });
}

} // namespace gemcut::distribute
