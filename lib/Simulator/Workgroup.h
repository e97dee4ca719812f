// Runs a launch's workgroups, one at a time, on the calling thread.

#ifndef GEMCUT_SIMULATOR_WORKGROUP_H
#define GEMCUT_SIMULATOR_WORKGROUP_H

#include "Dispatch.h"
#include "Lds.h"
#include "Wave.h"

namespace gemcut::sim {

class WorkgroupRunner {
public:
  WorkgroupRunner(const Dispatch &dispatch, const SimulatorOptions &options);

  /// Throws a Fault that names the kernel, the workgroup and the instruction.
  void run(uint64_t workgroup);

  /// Of every workgroup that it has run.
  Tally tally;
  MemoryPort memory;

private:
  struct Race {
    uint32_t address;
    const Wave *wave;
  };

  std::optional<Race> runToEnd();
  /// Runs a wave until it ends or waits at a barrier.
  void advance(Wave &wave);
  /// Carries out a control op. Returns whether the wave goes on.
  bool steer(Wave &wave, const Op &op);
  [[noreturn]] void reportRace(Race race);
  [[noreturn]] void fault(unsigned wave, uint32_t instruction,
                          const std::string &what) const;
  std::string describe(uint32_t instruction) const;

  const Dispatch &dispatch;
  const Program &program;
  const uint64_t instructionLimit;
  Dim3 id{};
  uint64_t instructionsAtStart = 0;
  Lds lds;
  std::vector<Wave> waves;
  std::vector<uint32_t> vectorFiles, scalarFiles;
  std::vector<std::byte> scratch;
};

} // namespace gemcut::sim

#endif // GEMCUT_SIMULATOR_WORKGROUP_H
