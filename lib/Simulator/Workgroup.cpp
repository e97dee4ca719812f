#include "Workgroup.h"

#include "gemcut/Support/Text.h"

#include <numeric>
#include <utility>

namespace gemcut::sim {

WorkgroupRunner::WorkgroupRunner(const Dispatch &dispatch,
                                 const SimulatorOptions &options)
    : memory(dispatch.space), dispatch(dispatch),
      program(dispatch.loaded.program),
      instructionLimit(options.instructionLimit),
      lds(dispatch.ldsBytes(), options.widestVectors), waves(dispatch.waves()) {
  constexpr size_t cacheLine = 64;
  size_t lanes = program.lanes;
  size_t fileDwords =
      (program.vectorRegisters + 1 + Program::temporaryRegisters) * lanes;
  size_t scratchBytes = dispatch.scratchBytes() * lanes;
  vectorFiles.resize(waves.size() * fileDwords + cacheLine);
  scalarFiles.resize(waves.size() * program.scalars.size());
  scratch.resize(waves.size() * scratchBytes);
  uint32_t *firstFile =
      vectorFiles.data() +
      -reinterpret_cast<uintptr_t>(vectorFiles.data()) % cacheLine / 4;

  for (unsigned i = 0; i < waves.size(); ++i) {
    Wave &wave = waves[i];
    wave.index = i;
    wave.lanes = lanes;
    wave.allLanes = UINT64_MAX >> (64 - lanes);
    wave.lds = &lds;
    wave.memory = &memory;
    wave.vectors = firstFile + i * fileDwords;
    wave.scalars = &scalarFiles[i * program.scalars.size()];
    wave.scratch = std::span(scratch).subspan(i * scratchBytes, scratchBytes);
    std::copy(program.scalars.begin(), program.scalars.end(), wave.scalars);
    uint32_t *laneNumbers = wave.vectors + program.vectorRegisters * lanes;
    std::iota(laneNumbers, laneNumbers + lanes, 0);
  }
}

void WorkgroupRunner::run(uint64_t workgroup) {
  id = dispatch.idOf(workgroup);
  if (std::optional<Race> race = runToEnd())
    reportRace(*race);
}

std::optional<WorkgroupRunner::Race> WorkgroupRunner::runToEnd() {
  instructionsAtStart = tally.instructions;
  lds.reset();
  for (bool starting = true;; starting = false) {
    const Wave *waiting = nullptr, *ended = nullptr;
    for (Wave &wave : waves) {
      if (starting)
        dispatch.start(wave, id);
      lds.beginTurn(wave);
      advance(wave);
      if (std::optional<uint32_t> address = lds.endTurn())
        return Race{*address, &wave};
      const Wave *&first = wave.ended ? ended : waiting;
      first = first ? first : &wave;
    }
    if (!waiting)
      return std::nullopt;
    if (ended)
      fault(waiting->index, waiting->next - 1,
            concat("barrier deadlock: wave ", ended->index,
                   " ended without reaching this barrier"));
    lds.passBarrier();
  }
}

void WorkgroupRunner::advance(Wave &wave) {
  const Op *op = nullptr;
  try {
    do {
      const Instruction &first = program.instructions[wave.next];
      for (op = &program.ops[first.firstOp]; op->run; ++op)
        op->run(wave, *op);
      tally.add(program.instructions[op->instruction].after, first.before);
    } while (steer(wave, *op));
  } catch (const Trap &trap) {
    fault(wave.index, op->instruction, trap.what());
  }
}

bool WorkgroupRunner::steer(Wave &wave, const Op &op) {
  wave.next = op.instruction + 1;
  bool goesOn = true;
  switch (op.control) {
  case Control::BranchIfZero:
  case Control::BranchIfNonZero:
    if ((wave.read(op.sources[0]) == 0) ==
        (op.control == Control::BranchIfZero))
      wave.next = op.immediate;
    break;
  case Control::Jump:
    wave.next =
        program.find(wave.read(op.sources[0]) - dispatch.loaded.imageAddress);
    if (wave.next >= program.instructions.size())
      throw Trap("the wave jumps to no instruction, at " +
                 hex(wave.read(op.sources[0])));
    break;
  case Control::BarrierSignal:
    if (std::exchange(wave.signalled, true))
      throw Trap("barrier deadlock: the wave signals twice without waiting");
    break;
  case Control::BarrierWait:
    if (!std::exchange(wave.signalled, false) && waves.size() > 1)
      throw Trap("barrier deadlock: the wave waits without having signalled");
    goesOn = false;
    break;
  case Control::Barrier:
    goesOn = false;
    break;
  case Control::End:
    wave.ended = true;
    return false;
  }
  if (tally.instructions - instructionsAtStart > instructionLimit)
    throw Trap(concat("runaway loop: the workgroup has run more than ",
                      instructionLimit, " instructions"));
  // The trap that follows the last instruction of a function.
  if (const Op &behind = (&op)[1];
      behind.instruction == op.instruction && wave.next == op.instruction + 1)
    behind.run(wave, behind);
  return goesOn;
}

void WorkgroupRunner::reportRace(Race race) {
  unsigned wave = race.wave->index;
  uint32_t stop = race.wave->next - 1;
  lds.watch(race.address);
  runToEnd();
  if (auto accesses = lds.findWatchedRace()) {
    auto [first, second] = *accesses;
    fault(second.wave, second.instruction,
          concat("LDS race: it ", verbOf(second.kind), " byte ", race.address,
                 " with no barrier since wave ", first.wave, " ",
                 verbOf(first.kind), " it at ", describe(first.instruction)));
  }
  // The workgroup's own stores sent it another way the second time.
  fault(
      wave, stop,
      concat(
          "LDS race: since the last barrier, this wave and another used byte ",
          race.address));
}

std::string WorkgroupRunner::describe(uint32_t instruction) const {
  const Instruction &found = program.instructions[instruction];
  return concat(hex(found.address), " '", found.text, "'");
}

void WorkgroupRunner::fault(unsigned wave, uint32_t instruction,
                            const std::string &what) const {
  throw Error(ErrorKind::Fault,
              concat("kernel '", printable(dispatch.loaded.kernel.info.name),
                     "', workgroup (", id[0], ", ", id[1], ", ", id[2],
                     "), wave ", wave, ", instruction ", describe(instruction),
                     ": ", what));
}

} // namespace gemcut::sim
