// Predicts a kernel's time from its schedule, without running it.

#ifndef GEMCUT_SCHEDULE_COSTMODEL_H
#define GEMCUT_SCHEDULE_COSTMODEL_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// For one launch: a contraction, or the members of a group, each with its
/// tiling. Includes the pass that sums slices. Only the order of the results
/// matters.
double estimateMicroseconds(llvm::ArrayRef<Contraction> members,
                            const ir::Schedule &schedule,
                            llvm::ArrayRef<Tiling> tilings,
                            const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_COSTMODEL_H
