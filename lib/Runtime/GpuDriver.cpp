#include "GpuDriver.h"

namespace gemcut {

void GpuDriver::check(Status status, std::string_view action,
                      ErrorKind errorKind) const {
  if (status != success)
    throw Error(errorKind,
                "cannot " + std::string(action) + ": " + describe(status));
}

void GpuDriver::start(int ordinal) const {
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

} // namespace gemcut
