#include "Launch.h"

#include "Handover.h"
#include "Workgroup.h"
#include "gemcut/Support/Parallel.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <random>
#include <set>

namespace gemcut::sim {
namespace {

class Launch {
public:
  Launch(const Dispatch &dispatch, const SimulatorOptions &options,
         std::span<const std::unique_ptr<DeferredCopy>> copies)
      : dispatch(dispatch), options(options), copies(copies),
        runners(options.threads), handovers(dispatch), checks(options.threads) {
  }

  void runAll();
  void runSample(const Sampling &sampling);
  /// Tells the lazy allocations what happened to them. Returns whether a
  /// workspace is in use anew.
  bool publishStores();
  void count(SimulatorCounters &counters);
  /// Null unless the launch is a sample of a copy into a workspace.
  Allocation *targetOfCopy() const;

private:
  /// Runs `count` workgroups: those of `list`, or without one the first.
  void run(uint64_t count, const uint64_t *list);
  /// Runs those that have not run yet.
  void runNew(std::vector<uint64_t> workgroups);
  std::vector<uint64_t> pick(uint64_t first, uint64_t last, uint64_t random,
                             uint64_t seed) const;
  void collectTraffic();

  const Dispatch &dispatch;
  const SimulatorOptions &options;
  std::span<const std::unique_ptr<DeferredCopy>> copies;
  std::vector<std::unique_ptr<WorkgroupRunner>> runners;
  Handovers handovers;
  std::vector<HandoverCheck> checks;
  uint64_t finished = 0;
  /// Whether it loads from a workspace that sampling has left incomplete.
  bool readsPartial = false;
  std::vector<uint64_t> sampled;
  std::map<Allocation *, MemoryPort::LazyTraffic> traffic;
  std::mutex mutex;
};

void Launch::run(uint64_t count, const uint64_t *list) {
  // Workgroups start in order, so the lowest one that faults always runs.
  std::atomic<uint64_t> next = 0;
  uint64_t lowestFault = count;
  std::exception_ptr fault;
  parallelFor(std::min<uint64_t>(runners.size(), count), runners.size(),
              [&](uint64_t thread) {
                std::unique_ptr<WorkgroupRunner> &runner = runners[thread];
                if (!runner)
                  runner = std::make_unique<WorkgroupRunner>(dispatch, options);
                for (uint64_t i = next++; i < count; i = next++) {
                  try {
                    uint64_t workgroup = list ? list[i] : i;
                    checks[thread].begin(handovers, runner->memory, workgroup);
                    runner->run(workgroup);
                  } catch (...) {
                    next = count;
                    std::lock_guard lock(mutex);
                    if (i < lowestFault) {
                      lowestFault = i;
                      fault = std::current_exception();
                    }
                  }
                }
              });
  if (fault)
    std::rethrow_exception(fault);
  finished += count;
  collectTraffic();
}

void Launch::runAll() {
  if (!options.waveOrderSeed || !handovers.areChecked())
    return run(dispatch.workgroups(), nullptr);
  // Any of them may be the last to arrive at a counter.
  std::vector<uint64_t> order(dispatch.workgroups());
  std::iota(order.begin(), order.end(), 0);
  llvm::shuffle(order.begin(), order.end(),
                std::mt19937_64(*options.waveOrderSeed));
  run(order.size(), order.data());
}

void Launch::collectTraffic() {
  for (const auto &runner : runners) {
    if (!runner)
      continue;
    for (auto &[allocation, part] : runner->memory.lazyTraffic) {
      MemoryPort::LazyTraffic &total = traffic[allocation];
      total.stores.insert(total.stores.end(), part.stores.begin(),
                          part.stores.end());
      total.loaded |= part.loaded;
      total.droppedStores |= part.droppedStores;
    }
    runner->memory.lazyTraffic.clear();
  }
}

void Launch::runNew(std::vector<uint64_t> workgroups) {
  std::sort(workgroups.begin(), workgroups.end());
  workgroups.erase(std::unique(workgroups.begin(), workgroups.end()),
                   workgroups.end());
  std::erase_if(workgroups, [&](uint64_t workgroup) {
    return std::binary_search(sampled.begin(), sampled.end(), workgroup);
  });
  if (!copies.empty() && !readsPartial)
    DeferredCopy::supply(copies, dispatch, options, workgroups);
  run(workgroups.size(), workgroups.data());
  sampled.insert(sampled.end(), workgroups.begin(), workgroups.end());
  std::sort(sampled.begin(), sampled.end());
}

/// Some from each end of the grid, and distinct random ones from between.
std::vector<uint64_t> Launch::pick(uint64_t first, uint64_t last,
                                   uint64_t random, uint64_t seed) const {
  uint64_t total = dispatch.workgroups();
  first = std::min(first, total);
  last = std::min(last, total - first);
  uint64_t between = total - first - last;
  // Floyd's algorithm.
  std::set<uint64_t> chosen;
  std::mt19937_64 generator(seed);
  for (uint64_t limit = between - std::min(random, between); limit < between;
       ++limit)
    if (!chosen.insert(first + generator() % (limit + 1)).second)
      chosen.insert(first + limit);

  std::vector<uint64_t> picked(chosen.begin(), chosen.end());
  for (uint64_t i = 0; i < first + last; ++i)
    picked.push_back(i < first ? i : i + between);
  return picked;
}

void Launch::runSample(const Sampling &sampling) {
  std::vector<uint64_t> picked = pick(1, sampling.lastWorkgroups,
                                      sampling.randomWorkgroups, sampling.seed);
  // Scalar atomics keep a semaphore, on which the slices along z would wait
  // for ever without the first.
  if (std::ranges::any_of(dispatch.loaded.program.instructions,
                          [](const Instruction &instruction) {
                            return instruction.text.starts_with("s_atomic_");
                          })) {
    uint64_t slice = dispatch.workgroups() / dispatch.shape.grid[2];
    size_t count = picked.size();
    picked.resize(2 * count);
    for (size_t i = 0; i < count; ++i)
      picked[count + i] = picked[i] % slice;
  }
  runNew(std::move(picked));
  runNew(handovers.partnersOf(sampled));
  bool writesWorkspace = false, dropsStores = false;
  for (const auto &[allocation, use] : traffic) {
    readsPartial |= use.loaded && allocation->incomplete;
    writesWorkspace |=
        allocation->use == LazyUse::Workspace && !use.stores.empty();
    dropsStores |= use.droppedStores;
  }
  readsPartial &= copies.empty() || dropsStores;
  if (readsPartial) {
    // The first and the last of the writers ran, so the ends matter most.
    uint64_t half = Sampling::readerWorkgroups / 2;
    runNew(pick(half, Sampling::readerWorkgroups - half, 0, 0));
  } else if (writesWorkspace) {
    const Dim3 &grid = dispatch.shape.grid;
    std::vector<uint64_t> slices;
    for (uint64_t workgroup : sampled) {
      Dim3 id = dispatch.idOf(workgroup);
      for (uint64_t y = 0; y < grid[1]; ++y)
        slices.push_back(id[0] + grid[0] * (y + uint64_t{grid[1]} * id[2]));
    }
    runNew(std::move(slices));
  }
}

Allocation *Launch::targetOfCopy() const {
  const std::vector<Instruction> &code = dispatch.loaded.program.instructions;
  for (auto [index, instruction] : llvm::enumerate(code))
    if (instruction.flops > 0 ||
        instruction.target.value_or(UINT32_MAX) <= index)
      return nullptr;
  // The rows of a grid are slices of k.
  if (finished == dispatch.workgroups() || dispatch.shape.grid[1] > 1 ||
      traffic.size() != 1)
    return nullptr;
  const auto &[allocation, use] = *traffic.begin();
  return allocation->use == LazyUse::Workspace && !use.loaded ? allocation
                                                              : nullptr;
}

bool Launch::publishStores() {
  bool skipped = finished < dispatch.workgroups(), isAnew = false;
  for (auto &[allocation, use] : traffic) {
    bool stored = !use.stores.empty() || use.droppedStores;
    std::vector<ByteRange> &written = allocation->written,
                           &sources = allocation->sources;
    if (stored && allocation->consumed) {
      // The workspace is in use anew, and what it held is stale. A launch that
      // reads it too may share its sources with others.
      if (!use.loaded) {
        sources.clear();
        allocation->incomplete = false;
        isAnew = true;
      }
      written = sources;
    }
    if (!use.loaded && allocation->use == LazyUse::Workspace)
      llvm::append_range(sources, use.stores);
    written.insert(written.end(), use.stores.begin(), use.stores.end());
    mergeRanges(written);
    if (allocation->use == LazyUse::Workspace) {
      allocation->incomplete |= stored && (skipped || use.droppedStores);
      allocation->consumed = !stored;
    }
  }
  return isAnew;
}

void Launch::count(SimulatorCounters &counters) {
  Tally tally;
  uint64_t bytesMoved = 0;
  for (const auto &runner : runners) {
    if (runner) {
      tally.add(runner->tally, {});
      bytesMoved += runner->memory.bytesMoved;
    }
  }
  counters.workgroups += finished;
  counters.skippedWorkgroups += dispatch.workgroups() - finished;
  counters.instructions += tally.instructions;
  counters.matrixInstructions += tally.matrixInstructions;
  counters.matrixCycles += tally.matrixCycles;
  counters.globalBytes += bytesMoved;
}

} // namespace

void runLaunch(const std::shared_ptr<const Dispatch> &dispatch,
               const SimulatorOptions &options,
               const std::optional<Sampling> &sampling,
               std::vector<std::unique_ptr<DeferredCopy>> &copies,
               SimulatorCounters &counters) {
  Launch launch(*dispatch, options, copies);
  if (sampling)
    launch.runSample(*sampling);
  else
    launch.runAll();
  if (launch.publishStores())
    copies.clear();
  launch.count(counters);
  if (Allocation *workspace = launch.targetOfCopy())
    copies.push_back(
        std::make_unique<DeferredCopy>(dispatch, options, *workspace));
}

} // namespace gemcut::sim
