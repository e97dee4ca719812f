// Keeps a dynamic plan worked out at the sizes that it has been launched at.

#ifndef GEMCUT_RUNTIME_SIZEDPLANS_H
#define GEMCUT_RUNTIME_SIZEDPLANS_H

#include "gemcut/Runtime/Sizes.h"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

namespace gemcut {

/// Any number of threads may use it at once.
class SizedPlans {
public:
  /// `plan` must outlive this. Beyond `capacity` sets of sizes, the oldest
  /// goes.
  explicit SizedPlans(const Plan &plan, size_t capacity = 1024)
      : plan(plan), capacity(capacity) {}

  /// As resolveSizes. It allocates only for sizes that it does not hold.
  std::shared_ptr<const SizedPlan> at(std::span<const int64_t> sizes);

private:
  struct Order {
    using is_transparent = void;

    bool operator()(std::span<const int64_t> left,
                    std::span<const int64_t> right) const {
      return std::ranges::lexicographical_compare(left, right);
    }
  };
  using Entries =
      std::map<std::vector<int64_t>, std::shared_ptr<const SizedPlan>, Order>;

  const Plan &plan;
  size_t capacity;
  std::mutex mutex;
  Entries entries;
  std::deque<Entries::iterator> oldestFirst;
};

} // namespace gemcut

#endif // GEMCUT_RUNTIME_SIZEDPLANS_H
