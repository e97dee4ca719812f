// What changed between two runs.

#ifndef GEMCUT_DRIVER_COMPARISON_H
#define GEMCUT_DRIVER_COMPARISON_H

#include "gemcut/Driver/Results.h"

namespace gemcut {

struct Comparison {
  /// A table of the changes, worst first, and a summary.
  std::string text;
  /// The cases that no longer pass, or that newly fail.
  int broken = 0;
};

/// Pairs cases by problem and target. A time has changed if it moved by more
/// than the share `leastNoise`, and by more than its two spreads together.
Comparison compareResults(std::span<const Result> before,
                          std::span<const Result> after, double leastNoise);

} // namespace gemcut

#endif // GEMCUT_DRIVER_COMPARISON_H
