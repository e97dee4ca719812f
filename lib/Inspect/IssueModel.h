// Replays a workgroup's trace on one compute unit, and finds the cycle at which
// each instruction issues. docs/inspect.md lists the rules and their sources.

#ifndef GEMCUT_LIB_INSPECT_ISSUEMODEL_H
#define GEMCUT_LIB_INSPECT_ISSUEMODEL_H

#include "MainLoop.h"
#include "gemcut/Inspect/Timeline.h"

namespace gemcut::inspect {

/// Copies of one workgroup that start together.
struct Round {
  const sim::Chip &chip;
  Code code;
  CodeRange mainLoop;
  const sim::WorkgroupTrace &trace;
  unsigned workgroups;
  /// Two in RDNA's WGP mode.
  unsigned computeUnits;
};

struct RoundTiming {
  uint64_t cycles = 0;
  double matrixUtilisation = 0;
  std::optional<LoopEstimate> mainLoop;
};

/// `timeline` may be null.
RoundTiming modelRound(const Round &round, Timeline *timeline);

} // namespace gemcut::inspect

#endif // GEMCUT_LIB_INSPECT_ISSUEMODEL_H
