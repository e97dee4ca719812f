#include "gemcut/Runtime/LoadedPlan.h"

#include "gemcut/Runtime/Checks.h"
#include "gemcut/Runtime/Sizes.h"
#include "gemcut/Support/Error.h"

#include <utility>

namespace gemcut {
namespace {

ArgumentBytes encode(Device &device, const Argument &argument,
                     std::span<const DeviceAddress> buffers,
                     DeviceAddress data) {
  auto resolve = [&](const PointerArgument &pointer) {
    return (pointer.buffer ? buffers[*pointer.buffer] : data) +
           pointer.byteOffset;
  };
  if (const auto *map = std::get_if<TensorMapArgument>(&argument))
    return device.encodeTensorMap(*map, resolve(map->base));
  const auto *scalar = std::get_if<ScalarArgument>(&argument);
  uint64_t word =
      scalar ? scalar->value : resolve(std::get<PointerArgument>(argument));
  auto bytes = std::as_bytes(std::span(&word, 1));
  return {bytes.begin(), bytes.end()};
}

} // namespace

LoadedPlan::LoadedPlan(Device &device, Plan plan)
    : device(&device), launchPlan(std::move(plan)) {
  validate(launchPlan);
  requireSizes(launchPlan, {});
  requireRunnable(launchPlan, device.name(), device.target());
  for (const Binary &binary : launchPlan.binaries)
    modules.push_back(device.load(binary.contents));
  if (const std::optional<PlanData> &given = launchPlan.data) {
    data = DeviceBuffer(device, given->bytes);
    device.upload(data.address(),
                  std::as_bytes(std::span(given->contents.view())));
  }
}

BoundArguments LoadedPlan::bind(std::span<const DeviceAddress> buffers) const {
  return bind(launchPlan.launches, buffers);
}

BoundArguments LoadedPlan::bind(const std::vector<Launch> &launches,
                                std::span<const DeviceAddress> buffers) const {
  requireBufferCount(launchPlan, buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    requireAddress(launchPlan.buffers[i], buffers[i]);
  BoundArguments bound;
  for (const Launch &launch : launches) {
    std::vector<ArgumentBytes> &arguments = bound.launches.emplace_back();
    for (const Argument &argument : launch.arguments)
      arguments.push_back(encode(*device, argument, buffers, data.address()));
  }
  return bound;
}

void LoadedPlan::launch(const BoundArguments &arguments) const {
  if (arguments.launches.size() != launchPlan.launches.size())
    throw Error(ErrorKind::BadInput,
                "the arguments were bound for another plan");
  queue(launchPlan.launches, arguments.launches);
}

void LoadedPlan::launchOnly(size_t index,
                            const BoundArguments &arguments) const {
  queue({&launchPlan.launches.at(index), 1},
        {&arguments.launches.at(index), 1});
}

void LoadedPlan::prepare(std::span<const DeviceAddress> buffers) const {
  queue(launchPlan.preparation, bind(launchPlan.preparation, buffers).launches);
}

void LoadedPlan::queue(
    std::span<const Launch> launches,
    std::span<const std::vector<ArgumentBytes>> arguments) const {
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch &step = launches[i];
    modules[step.binary]->launch(step.kernel, shapeOf(step), arguments[i]);
  }
}

} // namespace gemcut
