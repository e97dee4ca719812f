// launch-overhead PLAN...: the host's time to queue a plan through the C API,
// beside that of the driver's launch calls alone, with ready arguments.
// A plan with dynamic sizes runs at its hints, and working out new sizes is
// timed apart.

#include "GpuDriver.h"
#include "Stopwatch.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/SizedPlans.h"
#include "gemcut/Runtime/Timing.h"

using namespace gemcut;

namespace {

/// Few enough that the driver's queue never fills.
constexpr int runsInBatch = 64, batches = 500;

/// The least that any host must do to launch a plan.
class BareLaunches {
public:
  BareLaunches(Gpu &gpu, const Plan &plan,
               std::span<const DeviceAddress> addresses)
      : driver(openDriver(gpu.kind())), stream(gpu.stream()),
        arguments(LoadedPlan(gpu, plan).bind(addresses)) {
    driver->attachToCurrent();
    for (const Launch &launch : plan.launches) {
      Step step = {
          driver->findKernel(
              driver->loadModule(plan.binaries[launch.binary].contents),
              launch.kernel),
          launch.kernel, shapeOf(launch)};
      driver->admit(step.function, step.shape);
      for (const ArgumentBytes &bytes : arguments.launches[steps.size()])
        step.pointers.push_back(bytes.data());
      steps.push_back(step);
    }
  }

  void operator()() const {
    for (const Step &step : steps)
      driver->launchKernel(step.function, step.name, step.shape, stream,
                           step.pointers.data());
  }

private:
  struct Step {
    GpuDriver::Handle function;
    std::string name;
    LaunchShape shape;
    std::vector<const void *> pointers;
  };

  std::unique_ptr<GpuDriver> driver;
  void *stream;
  BoundArguments arguments;
  std::vector<Step> steps;
};

void measure(const char *path) {
  Plan stored = loadPlan(path);
  std::vector<int64_t> sizes;
  if (stored.dynamic)
    sizes = stored.dynamic->hints;
  Plan plan = withSizes(stored, sizes);
  std::unique_ptr<Gpu> gpu =
      plan.target.starts_with("gfx") ? openHipDevice() : openCudaDevice();
  std::vector<DeviceBuffer> memory;
  std::vector<DeviceAddress> addresses;
  std::vector<void *> buffers;
  for (const PlanBuffer &buffer : plan.buffers) {
    addresses.push_back(memory.emplace_back(*gpu, buffer.bytes).address());
    buffers.push_back(reinterpret_cast<void *>(addresses.back()));
    gpu->fill(addresses.back(), std::byte{0}, buffer.bytes);
  }

  void *stream = gpu->stream();
  GemcutPlan *handle = nullptr;
  GemcutModule *module = nullptr;
  GemcutBinding *binding = nullptr;
  check(gemcutPlanLoad(path, &handle));
  check(gemcutModuleLoad(handle, &module));
  check(gemcutBindingCreateAt(module, sizes.data(), sizes.size(),
                              buffers.data(), buffers.size(), &binding));
  BareLaunches bare(*gpu, plan, addresses);

  std::array<std::vector<double>, 4> samples;
  auto sample = [&](size_t which, const auto &launch) {
    double batchUs = microsecondsOf([&] {
      for (int run = 0; run < runsInBatch; ++run)
        launch();
    });
    samples[which].push_back(batchUs / runsInBatch);
    gpu->synchronize();
  };
  SizedPlans forgetful(stored, /*capacity=*/0);
  for (int batch = 0; batch < batches; ++batch) {
    sample(3, [&] { forgetful.at(sizes); });
    sample(0, bare);
    sample(1, [&] { check(gemcutBindingLaunch(binding, stream)); });
    sample(2, [&] {
      check(gemcutModuleLaunchAt(module, sizes.data(), sizes.size(),
                                 buffers.data(), buffers.size(), stream));
    });
  }
  double bareUs = summarize(samples[0]).medianUs;
  std::printf("%s\n  on %s, %zu kernel(s): driver %.3f us; gemcutBindingLaunch "
              "%+.3f us; gemcutModuleLaunch %+.3f us\n",
              plan.problem.c_str(), gpu->name().c_str(), plan.launches.size(),
              bareUs, summarize(samples[1]).medianUs - bareUs,
              summarize(samples[2]).medianUs - bareUs);
  if (stored.dynamic)
    std::printf("  new sizes %+.3f us\n", summarize(samples[3]).medianUs);
  gemcutBindingDestroy(binding);
  gemcutModuleDestroy(module);
  gemcutPlanDestroy(handle);
}

} // namespace

int main(int argc, char **argv) try {
  if (argc < 2)
    throw Error(ErrorKind::BadInput, "usage: launch-overhead PLAN...");
  for (const char *path : std::span(argv + 1, argv + argc))
    measure(path);
} catch (const Error &error) {
  std::fprintf(stderr, "%s\n", error.what());
  return static_cast<int>(error.kind());
}
