// What one workgroup asks of its compute unit on an AMD chip.

#ifndef GEMCUT_LIB_TARGET_AMDGPU_SCHEDULE_WORKGROUPCOST_H
#define GEMCUT_LIB_TARGET_AMDGPU_SCHEDULE_WORKGROUPCOST_H

#include "Schedule/CacheLines.h"

#include "gemcut/Models/AmdModel.h"
#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// Cycles at each of LaunchDemand::latencies.
using AtLatencies = decltype(LaunchDemand::cycles);

template <typename Function>
AtLatencies atLatencies(Function cyclesAt) {
  AtLatencies cycles;
  llvm::transform(LaunchDemand::latencies, cycles.begin(), cyclesAt);
  return cycles;
}

/// Of a step, or of an epilogue.
struct PhaseCost {
  /// The mean cycles for which a SIMD's matrix unit is busy, and its ALU.
  double matrix = 0, vector = 0;
  /// The cycles of the compute unit's busiest part.
  double busy = 0;
  /// From start to end, with no other workgroup there.
  AtLatencies alone = {};
  /// Bytes that miss the first-level cache, and that stores pass to L2.
  double missed = 0, passed = 0;
  /// What the lanes store.
  double stored = 0;
};

/// A contraction, as its kernel sees it, under a schedule.
struct Kernel {
  Kernel(const Contraction &contraction, const ir::Schedule &schedule,
         const Tiling &tiling, const target::Chip &chip, const AmdModel &model);

  int64_t waves() const { return tiling.threads / chip.waveSize; }
  /// The cycles in which a wave issues one instruction.
  double slot() const { return chip.waveSize == 64 ? 4 : 1; }
  /// The cycles of a SIMD, where each wave issues so many `instructions`.
  double onEachSimd(double instructions) const;
  /// What a block of the contraction takes of an operand's view.
  ir::Triple boxOf(unsigned side, const ir::Shape &block) const;

  const Contraction &contraction;
  const ir::Schedule &schedule;
  const Tiling &tiling;
  const target::Chip &chip;
  const AmdModel &model;
  /// For each operand.
  llvm::SmallVector<CacheLines, 2> lines;
  int64_t steps;
};

PhaseCost costOfStep(const Kernel &kernel);
PhaseCost costOfEpilogue(const Kernel &kernel);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_TARGET_AMDGPU_SCHEDULE_WORKGROUPCOST_H
