#include "gemcut/Runtime/SizedPlans.h"

namespace gemcut {

std::shared_ptr<const SizedPlan>
SizedPlans::at(std::span<const int64_t> sizes) {
  std::scoped_lock lock(mutex);
  if (auto known = entries.find(sizes); known != entries.end())
    return known->second;

  auto sized = std::make_shared<const SizedPlan>(resolveSizes(plan, sizes));
  oldestFirst.push_back(
      entries.emplace(std::vector(sizes.begin(), sizes.end()), sized).first);
  if (oldestFirst.size() > capacity) {
    entries.erase(oldestFirst.front());
    oldestFirst.pop_front();
  }
  return sized;
}

} // namespace gemcut
