// Plans whose sizes are given at launch.

#ifndef GEMCUT_RUNTIME_SIZES_H
#define GEMCUT_RUNTIME_SIZES_H

#include "gemcut/Runtime/Plan.h"

namespace gemcut {

/// All of these throw unless `sizes` are as many as the plan takes, and meet
/// its requirements. A static plan takes none.
void requireSizes(const Plan &plan, std::span<const int64_t> sizes);

/// A plan at some sizes, without a copy of its binaries.
struct SizedPlan {
  /// Has the binaries' names only.
  Plan plan;
  /// For each of its launches: the one that it comes from.
  std::vector<size_t> origins;
};

SizedPlan resolveSizes(const Plan &plan, std::span<const int64_t> sizes);

/// The static plan that runs `plan` at `sizes`.
Plan withSizes(const Plan &plan, std::span<const int64_t> sizes);

/// Sets the numbers of `plan` to those at its hints.
void applyHints(Plan &plan);

} // namespace gemcut

#endif // GEMCUT_RUNTIME_SIZES_H
