#include "gemcut/Runtime/Device.h"

#include "gemcut/Runtime/Gpu.h"
#include "gemcut/Support/Error.h"

#include <charconv>

namespace gemcut {
namespace {

/// 90 for sm_90, and 0 for anything that is not an NVIDIA chip.
int computeCapability(std::string_view target) {
  constexpr std::string_view prefix = "sm_";
  int capability = 0;
  if (target.starts_with(prefix))
    std::from_chars(target.data() + prefix.size(),
                    target.data() + target.size(), capability);
  return capability;
}

} // namespace

ArgumentBytes Device::encodeTensorMap(const TensorMapArgument &,
                                      DeviceAddress) {
  throw Error(ErrorKind::BadInput,
              "the plan needs TMA, which " + name() + " does not have");
}

bool canRun(const Device &device, std::string_view target) {
  std::string own = device.target();
  // From sm_90 on, kernels use instructions that later chips drop.
  int needed = computeCapability(target);
  return own == target ||
         (needed > 0 && needed < 90 && needed <= computeCapability(own));
}

} // namespace gemcut
