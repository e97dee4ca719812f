#include "gemcut/Runtime/StreamPlan.h"

#include "GpuDriver.h"
#include "gemcut/Runtime/Checks.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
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

} // namespace

std::string targetForDevice(Device::Kind kind, int ordinal) {
  std::unique_ptr<GpuDriver> driver = openDriver(kind);
  driver->requireDevice(ordinal);
  std::string chip = driver->properties(ordinal).target;
  int capability = computeCapability(chip);
  return capability > 80 && capability != 90 ? "sm_80" : chip;
}

struct StreamPlan::Loaded {
  explicit Loaded(Plan source);

  void checkAddresses(std::span<void *const> buffers) const;
  void encode(const Launch &launch, std::span<void *const> buffers,
              EncodedArguments &encoded) const;
  void enqueue(size_t launch, const EncodedArguments &arguments,
               void *stream) const;

  Plan plan;
  std::unique_ptr<GpuDriver> driver;
  std::vector<std::unique_ptr<void, Unloader>> modules;
  /// One for each launch.
  std::vector<Handle> functions;
};

StreamPlan::Loaded::Loaded(Plan source) : plan(std::move(source)) {
  validate(plan);
  std::ranges::for_each(plan.launches, requireFewArguments);
  driver = openDriver(computeCapability(plan.target) > 0 ? Device::Kind::Cuda
                                                         : Device::Kind::Hip);
  GpuDriver::Properties device = driver->properties(driver->attachToCurrent());
  requireRunnable(plan, device.name, device.target);

  ContextScope scope(*driver);
  modules.reserve(plan.binaries.size());
  for (const Binary &binary : plan.binaries)
    modules.emplace_back(driver->loadModule(binary.contents),
                         Unloader{driver.get()});
  // A kernel has one limit on its shared memory, for all of its launches.
  std::map<Handle, uint32_t> sharedBytes;
  for (const Launch &launch : plan.launches) {
    Handle function =
        driver->findKernel(modules[launch.binary].get(), launch.kernel);
    LaunchShape shape = shapeOf(launch);
    uint32_t &most = sharedBytes[function];
    most = shape.dynamicSharedBytes = std::max(most, shape.dynamicSharedBytes);
    driver->admit(function, shape);
    functions.push_back(function);
  }
}

void StreamPlan::Loaded::checkAddresses(std::span<void *const> buffers) const {
  requireBufferCount(plan, buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    requireAddress(plan.buffers[i],
                   reinterpret_cast<DeviceAddress>(buffers[i]));
}

void StreamPlan::Loaded::encode(const Launch &launch,
                                std::span<void *const> buffers,
                                EncodedArguments &encoded) const {
  auto resolve = [&](const PointerArgument &pointer) {
    return reinterpret_cast<DeviceAddress>(buffers[pointer.buffer]) +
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
      encoded.addresses[i] = resolve(std::get<PointerArgument>(argument));
      encoded.pointers[i] = &encoded.addresses[i];
    }
  }
}

void StreamPlan::Loaded::enqueue(size_t launch,
                                 const EncodedArguments &arguments,
                                 void *stream) const {
  const Launch &step = plan.launches[launch];
  driver->launchKernel(functions[launch], step.kernel, shapeOf(step), stream,
                       arguments.pointers.data());
}

class StreamPlan::Binding {
public:
  std::vector<EncodedArguments> launches;
};

StreamPlan::StreamPlan(Plan plan)
    : loaded(std::make_unique<Loaded>(std::move(plan))) {}

StreamPlan::~StreamPlan() = default;

void StreamPlan::launch(std::span<void *const> buffers, void *stream) const {
  loaded->checkAddresses(buffers);
  ContextScope scope(*loaded->driver);
  EncodedArguments arguments;
  for (size_t i = 0; i < loaded->functions.size(); ++i) {
    loaded->encode(loaded->plan.launches[i], buffers, arguments);
    loaded->enqueue(i, arguments, stream);
  }
}

std::shared_ptr<const StreamPlan::Binding>
StreamPlan::bind(std::span<void *const> buffers) const {
  loaded->checkAddresses(buffers);
  ContextScope scope(*loaded->driver);
  auto binding = std::make_shared<Binding>();
  binding->launches.resize(loaded->functions.size());
  for (size_t i = 0; i < loaded->functions.size(); ++i)
    loaded->encode(loaded->plan.launches[i], buffers, binding->launches[i]);
  return binding;
}

void StreamPlan::launch(const Binding &binding, void *stream) const {
  if (binding.launches.size() != loaded->functions.size())
    throwBadInput("the arguments were bound for another plan");
  ContextScope scope(*loaded->driver);
  for (size_t i = 0; i < binding.launches.size(); ++i)
    loaded->enqueue(i, binding.launches[i], stream);
}

} // namespace gemcut
