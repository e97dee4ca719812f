// The staged k loop that leaves the order of instructions to the back end:
//
//     load step 0
//     for each step:
//       barrier, with one stage: everyone has read the slot
//       store the loaded tiles to the slot
//       load the next step
//       barrier
//       multiply from the slot
//
// With DMA there are no stores, and the loads follow the barrier, which frees
// their slot.

#include "StagedLoop.h"

using namespace mlir;

namespace gemcut::distribute {
namespace {

class PlainLoop : StagedLoop {
public:
  PlainLoop(const Stage &stage, const Tile &tile) : StagedLoop(stage, tile) {}

  Values emit();

private:
  void emitStep(const Index &step);
  void loadWhen(Value condition, const Index &step);
};

void PlainLoop::loadWhen(Value condition, const Index &step) {
  auto loaded = MutableArrayRef(state).slice(Loaded, sources.size());
  Values all = e.computeWhen(condition, [&] {
    Slots slots = program.usesDma() ? stage.slotsOf(step) : Slots();
    for (unsigned source : sources)
      load(source, slots);
    return flatten(loaded);
  });
  assign(loaded, all);
}

void PlainLoop::emitStep(const Index &step) {
  bool isOnlyStep = step.isConstant();
  if (program.schedule.stages == 1 && !isOnlyStep)
    machine.barrier();
  Slots slots = stage.slotsOf(step);
  for (unsigned factor : {0, 1}) {
    store(factor, slots);
    advance(factor);
  }
  std::array<Values, 2> stepScales = loadedScales();
  advance(ofScales);
  if (program.usesDma())
    awaitSlots();
  if (!isOnlyStep)
    loadWhen(e.within(step + 1, tile.steps), step + 1);
  if (!program.usesDma())
    awaitSlots();
  state[Sums] = stage.mma.multiply(state[Sums], slots, stepScales);
}

Values PlainLoop::emit() {
  start();
  loadWhen(Value(), 0);
  state[Sums] = stage.mma.zeroSums();
  loopWithLists(e, tile.steps, state,
                [&](const Index &step) { emitStep(step); });
  return state[Sums];
}

} // namespace

Values emitPlainLoop(const Stage &stage, const Tile &tile) {
  return PlainLoop(stage, tile).emit();
}

} // namespace gemcut::distribute
