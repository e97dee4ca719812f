// Timing on a GPU: device events over graph replay, on buffers that are not in
// any cache, with the contenders taking turns.
//
//   BufferSets sets(gpu, plan.buffers, addresses);
//   Work ours = [&](auto buffers) { loaded.launch(buffers); };
//   Baseline baseline = vendor.prepare(problem, sets);
//   auto timings = timeInterleaved(gpu, sets, {ours, baseline.work});

#ifndef GEMCUT_RUNTIME_TIMING_H
#define GEMCUT_RUNTIME_TIMING_H

#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Runtime/Gpu.h"

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

namespace gemcut {

/// Queues one run of a problem on the given buffers, and does not wait.
using Work = std::function<void(std::span<const DeviceAddress>)>;

/// Copies of a problem's operands, enough to outgrow the caches, which share
/// its workspace. A 16-byte-aligned operand's copies are 256-byte aligned, and
/// others keep their misalignment. Set 0 is the original where that is placed
/// likewise, or is too large to copy. The workspace moves to such an address
/// too.
class BufferSets {
public:
  BufferSets(Gpu &gpu, std::span<const PlanBuffer> buffers,
             std::span<const DeviceAddress> addresses);

  size_t size() const { return sets.size(); }
  std::span<const DeviceAddress> operator[](size_t set) const {
    return sets[set];
  }
  /// What the addresses of each set point to.
  std::span<const PlanBuffer> buffers() const { return descriptions; }
  /// Of one set, without the workspace and the prepared buffer.
  uint64_t operandBytes() const { return setBytes; }

private:
  std::vector<PlanBuffer> descriptions;
  std::vector<std::vector<DeviceAddress>> sets;
  uint64_t setBytes = 0;
  DeviceBuffer copies;
  std::vector<DeviceBuffer> workspaces;
};

/// Microseconds for one run.
struct Timing {
  double medianUs = 0;
  /// The first and third quartile.
  double lowUs = 0, highUs = 0;
  int samples = 0;

  /// The interquartile range as a share of the median.
  double spread() const {
    return medianUs > 0 ? (highUs - lowUs) / medianUs : 0;
  }
};

/// The median and quartiles of at least one sample.
Timing summarize(std::vector<double> samplesUs);

/// Microseconds for one plain launch of each contender: rough, since the cache
/// is warm and the host's overhead counts.
std::vector<double> timeOnce(Gpu &gpu, const BufferSets &sets,
                             const std::vector<Work> &contenders);

struct TimingOptions {
  /// The device time to spend on all contenders together. Slow work exceeds it
  /// to reach `minSamples`.
  double budgetUs = 60000;
  int minSamples = 5;
};

/// One result for each contender. The outputs in `sets` are overwritten.
std::vector<Timing> timeInterleaved(Gpu &gpu, const BufferSets &sets,
                                    const std::vector<Work> &contenders,
                                    const TimingOptions &options = {});

} // namespace gemcut

#endif // GEMCUT_RUNTIME_TIMING_H
