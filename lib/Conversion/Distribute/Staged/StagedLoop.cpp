#include "StagedLoop.h"

#include "../AmdInstructions.h"

#include <numeric>

using namespace mlir;

namespace gemcut::distribute {

StagedLoop::StagedLoop(const Stage &stage, const Tile &tile)
    : stage(stage), tile(tile), program(stage.kernel.program),
      e(stage.kernel.e), machine(*stage.kernel.machine) {
  for (unsigned factor : {0, 1}) {
    if (program.usesDma())
      dmaCopies.emplace_back(stage.kernel, factor, stage.layouts[factor],
                             stage.rings[factor], tile);
    else
      readers.push_back(stage.copies[factor].read(tile));
  }
  scales = stage.mma.readScales(tile);
}

void StagedLoop::start() {
  const Index &k = tile.origin[ir::K];
  for (unsigned factor : {0, 1})
    state[Cursors + factor] = program.usesDma() ? dmaCopies[factor].start(k)
                                                : readers[factor].start(k);
  state[Cursors + ofScales] = scales.start(k);
}

void StagedLoop::advance(unsigned source, Advance how) {
  Values &cursor = state[Cursors + source];
  cursor = source == ofScales  ? scales.advance(cursor)
           : program.usesDma() ? dmaCopies[source].advance(cursor, how)
                               : readers[source].advance(cursor, how);
}

void StagedLoop::load(unsigned source, const Slots &slots) {
  ValueRange cursor = state[Cursors + source];
  if (source == ofScales)
    state[Loaded + source] = scales.load(cursor);
  else if (!program.usesDma())
    state[Loaded + source] = readers[source].load(cursor);
  else
    for (const auto &issue : dmaCopies[source].loads(cursor, slots[source]))
      issue();
}

void StagedLoop::store(unsigned factor, const Slots &slots) {
  if (!program.usesDma())
    stage.copies[factor].store(readers[factor], state[Loaded + factor],
                               slots[factor]);
}

void StagedLoop::awaitSlots() {
  if (program.usesDma())
    amd::barrierAfter(e, amd::Awaited::SharedAndLoads);
  else
    machine.barrier();
}

int64_t StagedLoop::stepsPerLap() const {
  int64_t steps = 0;
  for (const FactorReader &reader : readers)
    steps = std::gcd(steps, reader.stepsPerLap());
  for (const DmaCopy &copy : dmaCopies)
    steps = std::gcd(steps, copy.stepsPerLap());
  return steps;
}

void StagedLoop::repeat(const Index &begin, const Index &end,
                        function_ref<void(const Index &)> body) {
  if (begin.isConstant() && end.isConstant() &&
      begin.knownValue() >= end.knownValue())
    return;
  assign(state, e.loop(begin, end, 1, flatten(state),
                       [&](const Index &number, ValueRange carried) {
                         assign(state, carried);
                         body(number);
                         return flatten(state);
                       }));
}

StagedLoop::Step StagedLoop::nextStep(std::optional<Advance> how) {
  if (program.schedule.stages == 1)
    return {stage.slotsAt(0), stage.slotsAt(0), how};
  Index offset = e.index(state[Slot][0]), next = offset ^ stage.strides[0];
  state[Slot] = {e.value(next)};
  return {stage.slotsAt(offset), stage.slotsAt(next), how};
}

void StagedLoop::forEachStep(function_ref<void(const Step &)> emitStep) {
  if (program.schedule.stages > 1)
    state[Slot] = {e.integer(0)};
  // An inner loop for each lap leaves carries and masks to the outer one. For a
  // convolution, a lap is the channels of one tap.
  if (int64_t length = stepsPerLap(); length > 1) {
    // Counted from the start of the lap in which the first step lies.
    Index first = tile.origin[ir::K] / program.tiling.tile[ir::K] % length;
    Index begin = first + 1, end = first + tile.steps;
    repeat(begin / length, (end + (length - 1)) / length,
           [&](const Index &lap) {
             repeat(e.greatest(begin, lap * length),
                    e.least(end, (lap + 1) * length), [&](const Index &) {
                      emitStep(nextStep(Advance::StepInLap));
                    });
             for (unsigned factor : {0, 1})
               advance(factor, Advance::EndLap);
           });
  } else {
    repeat(0, tile.steps - 1,
           [&](const Index &) { emitStep(nextStep(Advance::Step)); });
  }
  emitStep(nextStep(std::nullopt));
}

} // namespace gemcut::distribute
