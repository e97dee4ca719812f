// The parts of planTiling, one for each kind of kernel.

#ifndef GEMCUT_LIB_SCHEDULE_PLANNERS_H
#define GEMCUT_LIB_SCHEDULE_PLANNERS_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

inline constexpr int64_t mostThreads = 1024, mostRegisters = 256;

inline llvm::Error illegal(const llvm::Twine &why) {
  return llvm::createStringError(why);
}

inline int64_t registersFor(int64_t elements, int64_t elementBytes) {
  return ceilDiv(elements * elementBytes, 4);
}

/// Registers for a thread's share of a tile on its way to shared memory: the
/// data, and the addresses of its pieces.
int64_t registersInFlight(const Factor &factor, const ir::Triple &tile,
                          int64_t threads);

llvm::Error planDirect(const Contraction &contraction,
                       const ir::Schedule &schedule, const target::Chip &chip,
                       Tiling &tiling);
/// `tiling` has its instruction, its types, and the room for rings and sums.
llvm::Error planWarpRoles(const Contraction &contraction,
                          const ir::Schedule &schedule,
                          const target::Chip &chip, Tiling &tiling);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_PLANNERS_H
