// A plan for a host that has its own context, streams and memory.

#ifndef GEMCUT_RUNTIME_STREAMPLAN_H
#define GEMCUT_RUNTIME_STREAMPLAN_H

#include "gemcut/Runtime/Device.h"
#include "gemcut/Runtime/Plan.h"

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace gemcut {

/// The target to compile for so that a plan runs on a HIP or CUDA device. It
/// creates no context.
std::string targetForDevice(Device::Kind kind, int ordinal);

/// Any number of threads may use it at once. A launch that succeeds neither
/// allocates, loads nor waits. Every call leaves the thread's context as it
/// was.
class StreamPlan {
public:
  /// The arguments of every launch, for one set of buffers.
  class Binding;

  /// Loads `plan` on GPU number `ordinal`, or else in the calling thread's CUDA
  /// context or on its HIP device. Like CUDA's runtime, it takes device 0 for a
  /// thread that has no context.
  explicit StreamPlan(Plan plan, std::optional<int> ordinal = std::nullopt);
  /// The launches must have finished.
  ~StreamPlan();

  /// Queues the preparation, which must precede the first launch. Only the
  /// buffers that it uses need addresses.
  void prepare(std::span<void *const> buffers, void *stream) const;

  /// `buffers` has one device address for each of Plan::buffers. `sizes` are a
  /// dynamic plan's, and working new ones in allocates on the host.
  void launch(std::span<void *const> buffers, void *stream,
              std::span<const int64_t> sizes = {}) const;

  std::shared_ptr<const Binding>
  bind(std::span<void *const> buffers,
       std::span<const int64_t> sizes = {}) const;
  void launch(const Binding &binding, void *stream) const;

private:
  struct Loaded;
  std::unique_ptr<const Loaded> loaded;
};

} // namespace gemcut

#endif // GEMCUT_RUNTIME_STREAMPLAN_H
