// Simulating, verifying and timing plans.

#include "Boundary.h"
#include "Handles.h"
#include "OwnThread.h"
#include "TestbedHandle.h"
#include "gemcut/Harness/Inspect/Inspect.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"
#include "gemcut/Runtime/Checks.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/Sizes.h"
#include "gemcut/Runtime/Timing.h"
#include "gemcut/Support/HostMemory.h"
#include "gemcut/Tune/Testbed.h"

#include <algorithm>
#include <mutex>

using namespace gemcut;
using namespace gemcut::capi;

namespace {

using Role = PlanBuffer::Role;

std::unique_ptr<SimulatorDevice> simulatorFor(const Plan &plan) {
  std::vector<std::string> targets = simulatedTargets();
  if (!std::ranges::count(targets, plan.target))
    throw Error(ErrorKind::NoDevice,
                concat("the plan is for ", printable(plan.target),
                       ", and the simulator has only ",
                       joinWords(targets, ", ")));
  double bytes = 0;
  for (const PlanBuffer &buffer : plan.buffers)
    bytes += static_cast<double>(buffer.bytes);
  requireHostMemory(bytes);
  return createSimulator(plan.target);
}

/// Only the `needed` buffers are touched.
void simulate(const Plan &plan, std::span<void *const> buffers,
              const std::vector<bool> &needed) {
  requireSizes(plan, {});
  requireBufferCount(plan, buffers.size());
  std::unique_ptr<SimulatorDevice> simulator = simulatorFor(plan);
  auto hostBytes = [&](size_t i) {
    const PlanBuffer &buffer = plan.buffers[i];
    uint64_t bytes =
        buffer.role == Role::Workspace || !needed[i] ? 0 : buffer.bytes;
    if (bytes > 0 && !buffers[i])
      throwBadInput("buffer ", buffer.name, " is null");
    return std::span(static_cast<std::byte *>(buffers[i]), bytes);
  };

  std::vector<DeviceAddress> addresses;
  for (size_t i = 0; i < buffers.size(); ++i) {
    addresses.push_back(
        simulator->allocate(std::max<uint64_t>(plan.buffers[i].bytes, 1)));
    // Outputs too, so that the gaps between their rows stay as they are.
    simulator->upload(addresses[i], hostBytes(i));
  }
  LoadedPlan(*simulator, plan).launch(addresses);

  // One output may lie in the gaps of another, so each brings only its changes.
  std::vector<std::vector<std::byte>> changes(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    changes[i].resize(plan.buffers[i].isInput() ? 0 : hostBytes(i).size());
    simulator->download(changes[i], addresses[i]);
    std::ranges::transform(changes[i], hostBytes(i), changes[i].begin(),
                           std::bit_xor<>());
  }
  for (size_t i = 0; i < buffers.size(); ++i)
    std::ranges::transform(changes[i], hostBytes(i), hostBytes(i).begin(),
                           std::bit_xor<>());
}

/// A plan on a testbed's device, with operands for its problem or function.
class Attempt {
public:
  /// `plan` is at `sizes`.
  Attempt(const GemcutTestbed &testbed, const Request &request,
          const Plan &plan, std::span<const int64_t> sizes)
      : turn(testbed.turn), gpu(testbed.gpu.get()),
        simulator(gpu ? nullptr : simulatorFor(plan)),
        ownVerifier(gpu ? nullptr : std::make_unique<Verifier>(*simulator)),
        loaded(gpu ? static_cast<Device &>(*gpu) : *simulator, plan),
        trial(trialOf(gpu ? *testbed.verifier : *ownVerifier, request, plan,
                      sizes)) {}

  void verify() {
    Verdict verdict = trial.check(loaded);
    if (!verdict.failure.empty())
      throw Error(ErrorKind::Fault, verdict.failure);
  }

  double microseconds() {
    if (loaded.plan().launches.empty())
      return 0;
    if (const Plan &plan = loaded.plan(); !gpu)
      return totalMicroseconds(
                 inspectPlan(plan, plan.target, trial.sizesOnDevice()))
          .value_or(0);
    std::vector<DeviceAddress> operands = trial.prepareForTiming();
    loaded.prepare(operands);
    BufferSets sets(*gpu, loaded.plan().buffers, operands);
    Work work = [&](auto addresses) { loaded.launch(addresses); };
    return timeInterleaved(*gpu, sets, {work})[0].medianUs;
  }

private:
  std::scoped_lock<std::mutex> turn;
  Gpu *gpu;
  std::unique_ptr<SimulatorDevice> simulator;
  std::unique_ptr<Verifier> ownVerifier;
  LoadedPlan loaded;
  Trial trial;
};

void attempt(const GemcutTestbed *testbed, const GemcutProblem *problem,
             const GemcutPlan *plan,
             const std::function<void(Attempt &)> &use) {
  nonNull(testbed, "testbed");
  nonNull(problem, "problem");
  Plan copy = planOf(plan);
  std::vector<int64_t> sizes;
  if (copy.dynamic) {
    sizes = copy.dynamic->hints;
    copy = withSizes(copy, sizes);
  }
  onOwnThread([&] {
    Request request = requestOf(*problem, copy.target);
    Attempt attempt(*testbed, request, copy, sizes);
    use(attempt);
  });
}

} // namespace

GemcutStatus gemcutSimulate(const GemcutPlan *plan, void *const *buffers,
                            size_t count) {
  return guard([&] {
    Plan copy = planOf(plan);
    onOwnThread([&] {
      simulate(copy, buffersAt(buffers, count), buffersForLaunches(copy));
    });
  });
}

GemcutStatus gemcutSimulatePreparation(const GemcutPlan *plan,
                                       void *const *buffers, size_t count) {
  return guard([&] {
    Plan copy = planOf(plan);
    copy.dynamic.reset();
    copy.launches = copy.preparation;
    onOwnThread([&] {
      simulate(copy, buffersAt(buffers, count),
               buffersUsedBy(copy, copy.launches));
    });
  });
}

GemcutStatus gemcutTestbedCreate(GemcutPlatform platform, int ordinal,
                                 GemcutTestbed **testbed) {
  return produce(testbed, [&] {
    auto created = std::make_unique<GemcutTestbed>();
    if (Device::Kind kind = kindOf(platform); kind != Device::Kind::Simulator)
      onOwnThread([&] {
        std::unique_ptr<Gpu> gpu = kind == Device::Kind::Hip
                                       ? openHipDevice(ordinal)
                                       : openCudaDevice(ordinal);
        created->verifier = std::make_unique<Verifier>(*gpu);
        created->gpu = std::move(gpu);
      });
    return created.release();
  });
}

void gemcutTestbedDestroy(GemcutTestbed *testbed) {
  // Closing a GPU makes it the thread's current one.
  if (testbed)
    guard([&] { onOwnThread([&] { delete testbed; }); });
}

GemcutStatus gemcutTestbedVerify(const GemcutTestbed *testbed,
                                 const GemcutProblem *problem,
                                 const GemcutPlan *plan) {
  return guard([&] { attempt(testbed, problem, plan, &Attempt::verify); });
}

GemcutStatus gemcutTestbedTime(const GemcutTestbed *testbed,
                               const GemcutProblem *problem,
                               const GemcutPlan *plan, double *microseconds) {
  return produce(microseconds, [&] {
    double time = 0;
    attempt(testbed, problem, plan,
            [&](Attempt &it) { time = it.microseconds(); });
    return time;
  });
}
