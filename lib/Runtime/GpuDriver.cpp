#include "GpuDriver.h"

#include "gemcut/Support/Text.h"

namespace gemcut {

void GpuDriver::check(Status status, std::string_view action,
                      ErrorKind errorKind) const {
  if (status != success)
    throw Error(errorKind,
                "cannot " + std::string(action) + ": " + describe(status));
}

void GpuDriver::requireDevice(int ordinal) const {
  std::string platform = kind == Device::Kind::Hip ? "HIP" : "CUDA";
  int count = 0;
  // Without a GPU, HIP's init fails with a vaguer status than its count does.
  Status started = init(0);
  Status counted = countDevices(&count);
  Status status = started == success || counted == noDevice ? counted : started;
  if (status != success)
    throw Error(ErrorKind::NoDevice,
                "no " + platform + " device was found: " + describe(status));
  if (ordinal < 0 || ordinal >= count)
    throw Error(ErrorKind::NoDevice,
                "no " + platform + " device has the number " +
                    std::to_string(ordinal) + "; the count is " +
                    std::to_string(count));
}

GpuDriver::Handle GpuDriver::findKernel(Handle module,
                                        const std::string &name) const {
  Handle function = nullptr;
  check(findFunction(&function, module, name.c_str()),
        "find the kernel " + name, ErrorKind::BadInput);
  return function;
}

GpuDriver::Status GpuDriver::enqueue(Handle function, const LaunchShape &shape,
                                     Handle stream,
                                     const void *const *arguments) const {
  return launch(function, shape.grid[0], shape.grid[1], shape.grid[2],
                shape.block[0], shape.block[1], shape.block[2],
                shape.dynamicSharedBytes, stream, arguments, nullptr);
}

void GpuDriver::launchKernel(Handle function, const std::string &name,
                             const LaunchShape &shape, Handle stream,
                             const void *const *arguments) const {
  if (Status status = enqueue(function, shape, stream, arguments))
    check(status,
          concat("launch ", name, " with grid ", toString(shape.grid),
                 ", block ", toString(shape.block), " and ",
                 shape.dynamicSharedBytes, " bytes of dynamic shared memory"));
}

void GpuDriver::encodeTensorMap(TensorMap &, const TensorMapArgument &,
                                DeviceAddress) const {
  throwBadInput("the plan needs TMA, which this GPU does not have");
}

std::unique_ptr<GpuDriver> openDriver(Device::Kind kind) {
  return kind == Device::Kind::Hip ? openHipDriver() : openCudaDriver();
}

ContextScope::ContextScope(const GpuDriver &driver, std::nothrow_t)
    : driver(driver), status(driver.readContext(before)) {
  if (isEntered() && before != driver.context)
    status = driver.makeCurrent();
}

ContextScope::ContextScope(const GpuDriver &driver)
    : ContextScope(driver, std::nothrow) {
  driver.check(status, "select the device");
}

ContextScope::~ContextScope() {
  if (isEntered() && before != driver.context)
    driver.setContext(before);
}

} // namespace gemcut
