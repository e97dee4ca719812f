// The staged k loop for two waves on each SIMD, of which one multiplies while
// the other uses memory. Both run the same code, in turns that each end at a
// barrier, and the second half of the workgroup is one barrier behind:
//
//     first half:   load, read | multiply   | read     | multiply | store | ...
//     second half:             | load, read | multiply | read     | multiply
//     ...
//
// A step has a pair of turns for each round of reads. Its first turn starts the
// next step's loads, and its last turn at memory finishes them.

#include "../AmdInstructions.h"
#include "StagedLoop.h"

using namespace mlir;

namespace gemcut::distribute {
namespace {

using amd::Awaited;

class PingPongLoop : StagedLoop {
public:
  PingPongLoop(const Stage &stage, const Tile &tile)
      : StagedLoop(stage, tile) {}

  Values emit();

private:
  void emitStep(const Step &step);
  void startLoads(const Slots &slots, Advance how);
  /// Ends with a barrier.
  void finishLoads(const Slots &slots);
  /// Multiplies the fragments of the left factor from `begin` to `end`.
  void emitProductTurn(const WaveMma::Round &round, int64_t begin, int64_t end);
  void barrierInHalf(int64_t half);
};

void PingPongLoop::startLoads(const Slots &slots, Advance how) {
  for (unsigned source : sources) {
    load(source, slots);
    advance(source, how);
  }
}

void PingPongLoop::finishLoads(const Slots &slots) {
  machine.keepOrder();
  for (unsigned factor : {0, 1}) {
    store(factor, slots);
    state[Loaded + factor].clear();
  }
  amd::barrierAfter(e, program.usesDma() ? Awaited::SharedAndLoads
                                         : Awaited::Shared);
}

void PingPongLoop::emitProductTurn(const WaveMma::Round &round, int64_t begin,
                                   int64_t end) {
  amd::setPriority(e, 1);
  machine.keepOrder();
  stage.mma.multiplyRound(state[Sums], round, begin, end);
  machine.keepOrder();
  amd::setPriority(e, 0);
  amd::barrierAfter(e, Awaited::Nothing);
}

void PingPongLoop::emitStep(const Step &step) {
  const auto &[slots, nextSlots, how] = step;
  std::array<Values, 2> stepScales = loadedScales();
  int64_t rounds = stage.mma.rounds(), fragments = stage.mma.fragments(0);
  // A lone slot is free only once the other half has read it too, and loads
  // need time to arrive. Then the last round's products take two turns.
  bool finishesApart = program.schedule.stages == 1 || rounds == 1;
  for (int64_t number : llvm::seq(rounds)) {
    WaveMma::Round round = stage.mma.readRound(number, slots, stepScales);
    if (how && number == 0)
      startLoads(nextSlots, *how);
    bool finishes = how && number == rounds - 1;
    int64_t done = 0;
    if (finishes && finishesApart) {
      amd::barrierAfter(e, Awaited::Shared);
      done = fragments / 2;
      emitProductTurn(round, 0, done);
    }
    if (finishes)
      finishLoads(nextSlots);
    else
      amd::barrierAfter(e, Awaited::Shared);
    emitProductTurn(round, done, fragments);
  }
}

/// Waves go to the SIMDs in turn, so each SIMD has one of each half.
void PingPongLoop::barrierInHalf(int64_t half) {
  Index own =
      amd::uniform(e, stage.kernel.thread / (program.tiling.threads / 2));
  e.when(e.equal(own, half), [&] { amd::barrierAfter(e, Awaited::Nothing); });
}

Values PingPongLoop::emit() {
  start();
  startLoads(stage.slotsOf(0), Advance::Step);
  finishLoads(stage.slotsOf(0));
  state[Sums] = stage.mma.zeroSums();
  barrierInHalf(1);
  forEachStep([&](const Step &step) { emitStep(step); });
  barrierInHalf(0);
  return state[Sums];
}

} // namespace

Values emitPingPongLoop(const Stage &stage, const Tile &tile) {
  return PingPongLoop(stage, tile).emit();
}

} // namespace gemcut::distribute
