// The schedules worth considering, before k is split.

#ifndef GEMCUT_LIB_SCHEDULE_CANDIDATES_H
#define GEMCUT_LIB_SCHEDULE_CANDIDATES_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// Some may be illegal.
std::vector<ir::Schedule> listCandidates(const Contraction &contraction,
                                         const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_CANDIDATES_H
