// Predicts a kernel's time from its schedule, without running it.

#ifndef GEMCUT_SCHEDULE_COSTMODEL_H
#define GEMCUT_SCHEDULE_COSTMODEL_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// Only the order of the results matters. Includes the pass that sums slices.
double estimateMicroseconds(const Contraction &contraction,
                            const ir::Schedule &schedule, const Tiling &tiling,
                            const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_COSTMODEL_H
