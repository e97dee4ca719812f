// From a problem to its schedules or its plan, by way of the cache.

#include "Compiling.h"

#include "Boundary.h"
#include "Job.h"
#include "OwnThread.h"
#include "Worker.h"
#include "gemcut/Compiler/DiskCache.h"
#include "gemcut/Dialect/Gemcut/Weights.h"
#include "gemcut/Runtime/PlanFile.h"

#include "llvm-c/Target.h"

#include <atomic>

using namespace gemcut;
using namespace gemcut::capi;

namespace {

std::atomic<uint64_t> cacheHits, cacheMisses;

/// The compiler and the simulator each enter these in LLVM's list of targets on
/// first use, which two threads must not do at once.
[[gnu::constructor]] void registerTargets() {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeNVPTXTargetInfo();
}

/// A call's arguments, with their defaults filled in.
struct Order {
  Order(Task task, const GemcutProblem *problem, const GemcutOptions *given,
        std::optional<size_t> dispatch = {})
      : options(given ? *given : GemcutOptions()),
        job(describeJob(task, *nonNull(problem, "problem"), options, dispatch)),
        isBytecode(problem->mlir.starts_with("ML\xefR")),
        readsWeights(ir::mayNameWeightsFile(problem->mlir)) {
    if (task == Task::Compile)
      cacheFolder = options.cacheFolder.value_or(defaultCacheFolder());
    if (!cacheFolder.empty())
      cacheBytes =
          options.cacheBytes ? options.cacheBytes : defaultCacheBytes();
  }

  std::string answer() const {
    std::string message = withCache(job, cacheFolder, cacheBytes);
    // MLIR's reader can crash on damaged bytecode. Any other crash is a defect.
    if (!options.isInProcess)
      return doJobInWorker(message, isBytecode ? GEMCUT_BAD_INPUT
                                               : GEMCUT_INTERNAL_ERROR);
    std::string result;
    onOwnThread([&] { result = doJob(message); });
    return result;
  }

  GemcutOptions options;
  std::string job;
  bool isBytecode, readsWeights;
  /// Empty for no cache.
  std::string cacheFolder;
  uint64_t cacheBytes = 0;
};

std::string serializedPlan(const Order &order) {
  // A weights file may have changed. The kernels are cached all the same.
  if (order.cacheFolder.empty() || order.readsWeights)
    return order.answer();
  DiskCache cache(order.cacheFolder, order.cacheBytes);
  if (std::optional<std::string> known = cache.find(order.job)) {
    ++cacheHits;
    return std::move(*known);
  }
  ++cacheMisses;
  std::string plan = order.answer();
  cache.store(order.job, plan);
  return plan;
}

} // namespace

std::vector<Dispatch> capi::dispatchesOf(const GemcutProblem *problem,
                                         const GemcutOptions *options) {
  return readDispatches(Order(Task::ListDispatches, problem, options).answer());
}

std::vector<std::string> capi::schedulesOf(const GemcutProblem *problem,
                                           const GemcutOptions *options,
                                           std::optional<size_t> dispatch) {
  return readList(
      Order(Task::ListSchedules, problem, options, dispatch).answer());
}

Plan capi::compiledPlanOf(const GemcutProblem *problem,
                          const GemcutOptions *options) {
  return deserializePlan(serializedPlan({Task::Compile, problem, options}));
}

GemcutStatus gemcutListTargets(GemcutStrings **targets) {
  return produce(targets, [] { return new GemcutStrings{targetNames()}; });
}

GemcutStatus gemcutCheckSupport(const GemcutProblem *problem,
                                const GemcutOptions *options) {
  return guard([&] { serializedPlan({Task::Compile, problem, options}); });
}

GemcutStatus gemcutListSchedules(const GemcutProblem *problem,
                                 const GemcutOptions *options,
                                 GemcutStrings **schedules) {
  return produce(schedules, [&] {
    return new GemcutStrings{schedulesOf(problem, options, std::nullopt)};
  });
}

GemcutStatus gemcutListDispatches(const GemcutProblem *problem,
                                  const GemcutOptions *options,
                                  GemcutStrings **dispatches) {
  return produce(dispatches, [&] {
    std::vector<std::string> lines;
    for (const Dispatch &dispatch : dispatchesOf(problem, options))
      lines.push_back(concat(dispatch.key, " ", dispatch.name));
    return new GemcutStrings{lines};
  });
}

GemcutStatus gemcutListDispatchSchedules(const GemcutProblem *problem,
                                         const GemcutOptions *options,
                                         size_t dispatch,
                                         GemcutStrings **schedules) {
  return produce(schedules, [&] {
    return new GemcutStrings{schedulesOf(problem, options, dispatch)};
  });
}

GemcutStatus gemcutCompile(const GemcutProblem *problem,
                           const GemcutOptions *options, GemcutPlan **plan) {
  return produce(plan, [&] {
    std::string bytes = serializedPlan({Task::Compile, problem, options});
    GemcutPlan *result = nullptr;
    rethrow(gemcutPlanDeserialize(bytes.data(), bytes.size(), &result));
    return result;
  });
}

uint64_t gemcutCacheHits() { return cacheHits; }

uint64_t gemcutCacheMisses() { return cacheMisses; }
