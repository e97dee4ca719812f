// Running a plan on a device:
//
//   LoadedPlan loaded(device, plan);
//   loaded.run(addresses); // One for each of plan.buffers.
//   device.synchronize();

#ifndef GEMCUT_RUNTIME_LOADEDPLAN_H
#define GEMCUT_RUNTIME_LOADEDPLAN_H

#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Runtime/Plan.h"

#include <memory>
#include <span>
#include <vector>

namespace gemcut {

inline LaunchShape shapeOf(const Launch &launch) {
  return {launch.grid, launch.block, launch.dynamicSharedBytes,
          launch.isDependentLaunch};
}

/// The argument bytes of every launch of a plan, for one set of buffers.
struct BoundArguments {
  std::vector<std::vector<ArgumentBytes>> launches;
};

/// A plan whose binaries are on a device. It must not outlive the device.
class LoadedPlan {
public:
  /// Throws if the plan is malformed or its target does not fit the device.
  LoadedPlan(Device &device, Plan plan);

  const Plan &plan() const { return launchPlan; }

  /// Checks the addresses, one for each of Plan::buffers, against the plan's
  /// alignments, and encodes pointers and TMA descriptors.
  BoundArguments bind(std::span<const DeviceAddress> buffers) const;

  /// Queues the launches, and does not wait for them.
  void launch(const BoundArguments &arguments) const;
  void launch(std::span<const DeviceAddress> buffers) const {
    launch(bind(buffers));
  }
  /// Queues one of them.
  void launchOnly(size_t index, const BoundArguments &arguments) const;
  /// Queues the preparation.
  void prepare(std::span<const DeviceAddress> buffers) const;
  void run(std::span<const DeviceAddress> buffers) const {
    prepare(buffers);
    launch(buffers);
  }

private:
  BoundArguments bind(const std::vector<Launch> &launches,
                      std::span<const DeviceAddress> buffers) const;
  void queue(std::span<const Launch> launches,
             std::span<const std::vector<ArgumentBytes>> arguments) const;

  Device *device;
  Plan launchPlan;
  std::vector<std::unique_ptr<Module>> modules;
  DeviceBuffer data;
};

} // namespace gemcut

#endif // GEMCUT_RUNTIME_LOADEDPLAN_H
