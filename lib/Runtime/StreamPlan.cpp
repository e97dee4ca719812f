#include "gemcut/Runtime/StreamPlan.h"

#include "GpuDriver.h"
#include "gemcut/Runtime/Checks.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Runtime/SizedPlans.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>

namespace gemcut {
namespace {

using Handle = GpuDriver::Handle;

/// One launch's arguments, in few enough bytes to lie on the stack. The drivers
/// copy them before they return.
struct EncodedArguments {
  /// More would pass the 4 KiB that both drivers give a kernel's arguments.
  static constexpr size_t mostMaps = 16, mostArguments = 256;

  std::array<TensorMap, mostMaps> maps;
  std::array<DeviceAddress, mostArguments> addresses;
  /// Into the two arrays above.
  std::array<const void *, mostArguments> pointers;
};

void requireFewArguments(const Launch &launch) {
  size_t maps = std::ranges::count_if(launch.arguments, [](const auto &it) {
    return std::holds_alternative<TensorMapArgument>(it);
  });
  if (maps > EncodedArguments::mostMaps ||
      launch.arguments.size() > EncodedArguments::mostArguments)
    throwBadInput("the kernel ", quote(launch.kernel), " has more than ",
                  EncodedArguments::mostArguments, " arguments or ",
                  EncodedArguments::mostMaps, " TMA descriptors");
}

struct Unloader {
  const GpuDriver *driver;

  void operator()(Handle module) const {
    // A context that is gone took its modules along.
    if (ContextScope scope(*driver, std::nothrow); scope.isEntered())
      driver->unloadModule(module);
  }
};

/// A plan's data on the device.
class UploadedData {
public:
  UploadedData(const GpuDriver &driver, uint64_t bytes) : driver(driver) {
    driver.check(driver.allocate(&address, std::max<uint64_t>(bytes, 1)),
                 "allocate the plan's data");
  }
  UploadedData(const UploadedData &) = delete;
  ~UploadedData() {
    if (ContextScope scope(driver, std::nothrow); scope.isEntered())
      driver.release(address);
  }

  /// On a stream of its own, which waits for no other.
  void fill(std::string_view contents) const {
    Handle stream = nullptr;
    driver.check(driver.createStream(&stream, GpuDriver::nonBlockingStream),
                 "create a stream");
    std::unique_ptr<void, GpuDriver::Status (*)(Handle)> owner(
        stream, driver.destroyStream);
    driver.check(
        driver.upload(address, contents.data(), contents.size(), stream),
        "upload the plan's data");
    driver.check(driver.waitForStream(stream), "upload the plan's data");
  }

  DeviceAddress address = 0;

private:
  const GpuDriver &driver;
};

} // namespace

std::string targetForDevice(Device::Kind kind, int ordinal) {
  std::unique_ptr<GpuDriver> driver = openDriver(kind);
  driver->requireDevice(ordinal);
  return targetFor(driver->properties(ordinal));
}

struct StreamPlan::Loaded {
  Loaded(Plan source, std::optional<int> ordinal);

  /// Calls `visit` with each launch at `sizes` and its kernel.
  template <typename Visit>
  void forEachLaunch(std::span<const int64_t> sizes,
                     std::span<void *const> buffers, Visit visit) const;
  void encode(const Launch &launch, std::span<void *const> buffers,
              EncodedArguments &encoded) const;

  /// Its binaries outlive the modules.
  Plan plan;
  mutable SizedPlans sizedPlans{plan};
  std::unique_ptr<GpuDriver> driver;
  std::vector<std::unique_ptr<void, Unloader>> modules;
  std::optional<UploadedData> data;
  /// One for each launch, and then for each of the preparation.
  std::vector<Handle> functions;
  /// For each buffer, whether it must have an address.
  std::vector<bool> launchesNeed, preparationNeeds;
  mutable std::atomic<bool> isPrepared = plan.preparation.empty();
};

StreamPlan::Loaded::Loaded(Plan source, std::optional<int> ordinal)
    : plan(std::move(source)) {
  validate(plan);
  launchesNeed = buffersForLaunches(plan);
  preparationNeeds = buffersUsedBy(plan, plan.preparation);
  std::vector<Launch> all = plan.launches;
  all.insert(all.end(), plan.preparation.begin(), plan.preparation.end());
  std::ranges::for_each(all, requireFewArguments);
  driver = openDriver(computeCapability(plan.target) > 0 ? Device::Kind::Cuda
                                                         : Device::Kind::Hip);
  if (ordinal)
    driver->attach(*ordinal);
  else
    ordinal = driver->attachToCurrent();
  GpuProperties device = driver->properties(*ordinal);
  requireRunnable(plan, device.name, device.chip);

  ContextScope scope(*driver);
  modules.reserve(plan.binaries.size());
  for (const Binary &binary : plan.binaries)
    modules.emplace_back(driver->loadModule(binary.contents),
                         Unloader{driver.get()});
  if (plan.data)
    data.emplace(*driver, plan.data->bytes).fill(plan.data->contents.view());
  // A kernel has one limit on its shared memory, for all of its launches.
  std::map<Handle, uint32_t> sharedBytes;
  for (const Launch &launch : all) {
    Handle function =
        driver->findKernel(modules[launch.binary].get(), launch.kernel);
    LaunchShape shape = shapeOf(launch);
    uint32_t &most = sharedBytes[function];
    most = shape.dynamicSharedBytes = std::max(most, shape.dynamicSharedBytes);
    driver->admit(function, shape);
    functions.push_back(function);
  }
}

static void checkAddresses(const Plan &plan, std::span<void *const> buffers,
                           const std::vector<bool> &needed) {
  requireBufferCount(plan, buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    if (needed[i])
      requireAddress(plan.buffers[i],
                     reinterpret_cast<DeviceAddress>(buffers[i]));
}

static void requirePrepared(bool isPrepared) {
  if (!isPrepared)
    throwBadInput("the plan has constants, which must be prepared before its "
                  "first launch");
}

template <typename Visit>
void StreamPlan::Loaded::forEachLaunch(std::span<const int64_t> sizes,
                                       std::span<void *const> buffers,
                                       Visit visit) const {
  std::shared_ptr<const SizedPlan> sized;
  if (plan.dynamic || !sizes.empty())
    sized = sizedPlans.at(sizes);
  const Plan &fixed = sized ? sized->plan : plan;
  checkAddresses(fixed, buffers, launchesNeed);
  ContextScope scope(*driver);
  for (size_t i = 0; i < fixed.launches.size(); ++i)
    visit(fixed.launches[i], functions[sized ? sized->origins[i] : i]);
}

void StreamPlan::Loaded::encode(const Launch &launch,
                                std::span<void *const> buffers,
                                EncodedArguments &encoded) const {
  auto resolve = [&](const PointerArgument &pointer) {
    return (pointer.buffer
                ? reinterpret_cast<DeviceAddress>(buffers[*pointer.buffer])
                : data.value().address) +
           pointer.byteOffset;
  };
  size_t maps = 0;
  for (size_t i = 0; i < launch.arguments.size(); ++i) {
    const Argument &argument = launch.arguments[i];
    if (const auto *recipe = std::get_if<TensorMapArgument>(&argument)) {
      TensorMap &map = encoded.maps[maps++];
      driver->encodeTensorMap(map, *recipe, resolve(recipe->base));
      encoded.pointers[i] = &map;
    } else {
      const auto *scalar = std::get_if<ScalarArgument>(&argument);
      encoded.addresses[i] =
          scalar ? scalar->value : resolve(std::get<PointerArgument>(argument));
      encoded.pointers[i] = &encoded.addresses[i];
    }
  }
}

class StreamPlan::Binding {
public:
  struct Step {
    Handle function;
    std::string kernel;
    LaunchShape shape;
    EncodedArguments arguments;
  };

  const Loaded *owner;
  /// Their arguments point into themselves, so they must not move.
  std::deque<Step> steps;
};

StreamPlan::StreamPlan(Plan plan, std::optional<int> ordinal)
    : loaded(std::make_unique<Loaded>(std::move(plan), ordinal)) {}

StreamPlan::~StreamPlan() = default;

void StreamPlan::prepare(std::span<void *const> buffers, void *stream) const {
  const Plan &plan = loaded->plan;
  checkAddresses(plan, buffers, loaded->preparationNeeds);
  ContextScope scope(*loaded->driver);
  EncodedArguments arguments;
  size_t number = plan.launches.size();
  for (const Launch &step : plan.preparation) {
    loaded->encode(step, buffers, arguments);
    loaded->driver->launchKernel(loaded->functions[number++], step.kernel,
                                 shapeOf(step), stream,
                                 arguments.pointers.data());
  }
  loaded->isPrepared = true;
}

void StreamPlan::launch(std::span<void *const> buffers, void *stream,
                        std::span<const int64_t> sizes) const {
  requirePrepared(loaded->isPrepared);
  EncodedArguments arguments;
  loaded->forEachLaunch(
      sizes, buffers, [&](const Launch &step, Handle function) {
        loaded->encode(step, buffers, arguments);
        loaded->driver->launchKernel(function, step.kernel, shapeOf(step),
                                     stream, arguments.pointers.data());
      });
}

std::shared_ptr<const StreamPlan::Binding>
StreamPlan::bind(std::span<void *const> buffers,
                 std::span<const int64_t> sizes) const {
  auto binding = std::make_shared<Binding>(Binding{loaded.get()});
  loaded->forEachLaunch(
      sizes, buffers, [&](const Launch &step, Handle function) {
        binding->steps.push_back({function, step.kernel, shapeOf(step)});
        loaded->encode(step, buffers, binding->steps.back().arguments);
      });
  return binding;
}

void StreamPlan::launch(const Binding &binding, void *stream) const {
  if (binding.owner != loaded.get())
    throwBadInput("the arguments were bound for another plan");
  requirePrepared(loaded->isPrepared);
  ContextScope scope(*loaded->driver);
  for (const Binding::Step &step : binding.steps)
    loaded->driver->launchKernel(step.function, step.kernel, step.shape, stream,
                                 step.arguments.pointers.data());
}

} // namespace gemcut
