#include "gemcut/Runtime/Device.h"

#include "gemcut/Support/Error.h"

namespace gemcut {

ArgumentBytes Device::encodeTensorMap(const TensorMapArgument &,
                                      DeviceAddress) {
  throw Error(ErrorKind::BadInput,
              "the plan needs TMA, which " + name() + " does not have");
}

} // namespace gemcut
