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
    std::array<FactorWalk, 2> walks = {copies[0].walk(tile),
                                       copies[1].walk(tile)};
    Lists state(5);
    auto cursors = MutableArrayRef(state).slice(0, 2);
    auto loaded = MutableArrayRef(state).slice(2, 2);
    Values &sums = state[4];
    auto loadBoth = [&] {
      Values pieces;
      for (unsigned factor : {0, 1})
        pieces.append(
            copies[factor].load(walks[factor].accesses(cursors[factor])));
      return pieces;
    };
    SmallVector<Type> types = copies[0].pieceTypes();
    size_t leftPieces = types.size();
    types.append(copies[1].pieceTypes());
    auto loadWhen = [&](Value condition) {
      Values pieces = e.computeWhen(condition, types, loadBoth);
      loaded[0] = Values(ArrayRef(pieces).take_front(leftPieces));
      loaded[1] = Values(ArrayRef(pieces).drop_front(leftPieces));
    };

    for (unsigned factor : {0, 1})
      cursors[factor] = walks[factor].start(tile.origin[ir::K]);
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
        copies[factor].store(loaded[factor], slots[factor]);
        cursors[factor] = walks[factor].advance(cursors[factor]);
      }
      if (!isOnlyStep)
        loadWhen(e.within(step + 1, tile.steps));
      kernel.machine->barrier();
      sums = mma.multiply(sums, slots);
    });

    finishAndStore(kernel, tile, mma.toRuns(sums));
    if (kernel.revisits())
      kernel.machine->barrier();
    return Values();
  });
}

} // namespace gemcut::distribute
