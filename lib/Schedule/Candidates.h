// The schedules worth considering, before k is split.

#ifndef GEMCUT_LIB_SCHEDULE_CANDIDATES_H
#define GEMCUT_LIB_SCHEDULE_CANDIDATES_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// Some may be illegal.
std::vector<ir::Schedule> listCandidates(const Contraction &contraction,
                                         const target::Chip &chip);

/// The schedules that differ from one of `candidates` in naming their loop.
/// None is ever the default, so they are for a tuner to try.
std::vector<ir::Schedule>
listOtherLoops(llvm::ArrayRef<ir::Schedule> candidates,
               const Contraction &contraction, const target::Chip &chip);

void addStaged(const Contraction &contraction, const target::Chip &chip,
               const target::MatrixInstruction &instruction,
               std::vector<ir::Schedule> &candidates);
void addWarpSpecialized(const Contraction &contraction,
                        const target::Chip &chip,
                        const target::MatrixInstruction &instruction,
                        std::vector<ir::Schedule> &candidates);
void addDoublesByTma(const Contraction &contraction, const target::Chip &chip,
                     const target::MatrixInstruction &instruction,
                     std::vector<ir::Schedule> &candidates);
void addPatches(const Contraction &contraction, const target::Chip &chip,
                std::vector<ir::Schedule> &candidates);

/// The `options`, in ascending order, up to the first that covers `size`.
ir::Integers upToCovering(llvm::ArrayRef<int64_t> options, int64_t size);
/// The runs that share inputs, one of up to each length, with the least
/// overhang.
ir::Integers listRuns(Window window, llvm::ArrayRef<int64_t> longest);
/// Rows of tiles that keep a wide output's operands in the cache together.
int64_t bandHeight(const ir::Shape &shape, const ir::Schedule &schedule);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_CANDIDATES_H
