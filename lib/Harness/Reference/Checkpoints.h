// Checks a deep function kernel by kernel. Error bounds grow with each layer,
// so the reference restarts from what the kernels stored on the way.
//
// Before a launch, each tensor that an earlier one left for it is looked for
// among the function's own, in every order of their dimensions. One that
// matches in every element is a checkpoint: it replaces its node in the graph,
// with a bound of zero. The compiler gives no hints, and a tensor that is not
// found, such as a padded copy, only makes the next step longer.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_CHECKPOINTS_H
#define GEMCUT_LIB_HARNESS_REFERENCE_CHECKPOINTS_H

#include "Demand.h"
#include "Setup.h"
#include "gemcut/Runtime/LoadedPlan.h"

namespace gemcut::verify {

/// Whether its results lie behind more than two contractions in a row.
bool isDeep(const Graph &graph);

class Checkpoints {
public:
  /// `setup` is of a function, whose graph this changes.
  Checkpoints(Setup &setup, const LoadedPlan &loaded);

  /// Runs the plan, one launch at a time.
  void follow(std::span<const DeviceAddress> addresses);

  /// Describes the first tensor that is right but for some of its elements.
  /// Empty if there is none.
  std::string describeNearMatch() const;
  /// Says how far into the plan checkpoints were found.
  std::string describeProgress() const;

  uint64_t checkedElements = 0;

private:
  /// From an argument of a launch to the end of its buffer.
  struct Memory {
    DeviceAddress address;
    uint64_t bytes;
  };
  /// A few right values of a tensor, from when its node was `depth` deep.
  struct Probe {
    int depth = 0;
    Box box;
    std::vector<Number> values;
  };

  std::vector<Memory>
  writableMemoryOf(const Launch &launch,
                   std::span<const DeviceAddress> addresses) const;
  std::vector<std::byte> download(DeviceAddress address, uint64_t bytes) const;
  bool find(Memory memory, size_t writer);
  const Probe &probeOf(size_t node, int depth);
  bool fits(const Probe &probe, Storage storage, DeviceAddress address,
            const Indices &strides) const;
  bool adopt(const Graph::Tensor &tensor, DeviceAddress address,
             std::span<const Indices> layouts, size_t writer);
  std::string describeElement(size_t node, const StoredTensor &stored,
                              int64_t offset) const;
  void forgetUnread();

  Setup &setup;
  Graph &graph;
  const LoadedPlan &loaded;
  /// By node.
  std::map<size_t, Probe> probes;
  std::map<size_t, std::string> nearMatches;
  std::vector<bool> isNeeded;
  /// The launches up to the last that wrote a checkpoint.
  size_t verifiedLaunches = 0;
};

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_CHECKPOINTS_H
