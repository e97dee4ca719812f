// The k loops in which every wave both produces and consumes. The next step's
// tiles travel from global memory into registers while this step's are
// multiplied.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGEDLOOP_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGEDLOOP_H

#include "ThreadCopy.h"
#include "WaveMma.h"

namespace gemcut::distribute {

/// The rings of the two factors, with a thread's ways into and out of them.
struct Stage {
  explicit Stage(Kernel &kernel);

  /// The offsets in shared memory of the slots of `step`.
  std::array<Index, 2> slotsOf(const Index &step) const;

  Kernel &kernel;
  std::array<ThreadCopy, 2> copies;
  WaveMma mma;
  std::array<int64_t, 2> rings = {};
};

/// Returns the sums of `tile`.
Values emitInterleavedLoop(const Stage &stage, const Tile &tile);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGEDLOOP_H
