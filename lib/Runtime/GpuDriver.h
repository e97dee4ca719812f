// What the launcher needs of the HIP runtime or the CUDA driver. Most calls of
// the two differ only in name; the rest are the virtual functions here.

#ifndef GEMCUT_LIB_RUNTIME_GPUDRIVER_H
#define GEMCUT_LIB_RUNTIME_GPUDRIVER_H

#include "gemcut/Runtime/Gpu.h"
#include "gemcut/Runtime/SharedLibrary.h"
#include "gemcut/Support/Error.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gemcut {

class GpuDriver {
public:
  /// hipError_t or CUresult. These values are the same in both.
  using Status = int;
  static constexpr Status success = 0, outOfMemory = 2, noDevice = 100;
  /// A stream, module, function, event or graph.
  using Handle = void *;

  struct Properties {
    std::string name, target;
    uint64_t l2Bytes = 0;
  };

  virtual ~GpuDriver() = default;

  virtual Properties properties() const = 0;
  virtual std::string describe(Status status) const = 0;
  /// Directs the calling thread's next calls to this device.
  virtual Status makeCurrent() const = 0;
  virtual Handle loadModule(const std::string &binary) const = 0;
  /// Makes `shape` a legal one for `function`, or throws.
  virtual void admit(Handle function, const LaunchShape &shape) const = 0;
  virtual Status enqueue(Handle function, const LaunchShape &shape,
                         Handle stream, const void **arguments) const {
    return launch(function, shape.grid[0], shape.grid[1], shape.grid[2],
                  shape.block[0], shape.block[1], shape.block[2],
                  shape.dynamicSharedBytes, stream, arguments, nullptr);
  }
  /// Nothing where the device has no TMA.
  virtual std::optional<ArgumentBytes>
  encodeTensorMap(const TensorMapArgument &recipe, DeviceAddress base) const {
    return std::nullopt;
  }

  /// Throws "cannot <action>: <status>" on failure.
  void check(Status status, std::string_view action,
             ErrorKind errorKind = ErrorKind::Fault) const;

  const Device::Kind kind;

protected:
  GpuDriver(Device::Kind kind, SharedLibrary library)
      : kind(kind), library(std::move(library)) {}

  /// Starts the driver, and throws unless it has a device `ordinal`.
  void start(int ordinal) const;

  const SharedLibrary library;

private:
  SharedLibrary::Symbol either(const char *hip, const char *cuda) const {
    return library.require(kind == Device::Kind::Hip ? hip : cuda);
  }

public:
  // clang-format off
  Status (*const init)(unsigned flags) =
      either("hipInit", "cuInit");
  Status (*const countDevices)(int *count) =
      either("hipGetDeviceCount", "cuDeviceGetCount");

  Status (*const allocate)(DeviceAddress *, size_t) =
      either("hipMalloc", "cuMemAlloc_v2");
  Status (*const release)(DeviceAddress) =
      either("hipFree", "cuMemFree_v2");
  Status (*const measureMemory)(size_t *free, size_t *total) =
      either("hipMemGetInfo", "cuMemGetInfo_v2");
  Status (*const upload)(DeviceAddress, const void *, size_t, Handle stream) =
      either("hipMemcpyHtoDAsync", "cuMemcpyHtoDAsync_v2");
  Status (*const download)(void *, DeviceAddress, size_t, Handle stream) =
      either("hipMemcpyDtoHAsync", "cuMemcpyDtoHAsync_v2");
  Status (*const copy)(DeviceAddress, DeviceAddress, size_t, Handle stream) =
      either("hipMemcpyDtoDAsync", "cuMemcpyDtoDAsync_v2");
  Status (*const fill)(DeviceAddress, unsigned char, size_t, Handle stream) =
      either("hipMemsetD8Async", "cuMemsetD8Async");

  Status (*const createStream)(Handle *, unsigned flags) =
      either("hipStreamCreateWithFlags", "cuStreamCreate");
  Status (*const destroyStream)(Handle) =
      either("hipStreamDestroy", "cuStreamDestroy_v2");
  Status (*const waitForStream)(Handle) =
      either("hipStreamSynchronize", "cuStreamSynchronize");

  Status (*const unloadModule)(Handle) =
      either("hipModuleUnload", "cuModuleUnload");
  Status (*const findFunction)(Handle *, Handle module, const char *name) =
      either("hipModuleGetFunction", "cuModuleGetFunction");
  Status (*const launch)(Handle function,
                         unsigned gridX, unsigned gridY, unsigned gridZ,
                         unsigned blockX, unsigned blockY, unsigned blockZ,
                         unsigned sharedBytes, Handle stream,
                         const void **arguments, void **extra) =
      either("hipModuleLaunchKernel", "cuLaunchKernel");

  Status (*const createEvent)(Handle *, unsigned flags) =
      either("hipEventCreateWithFlags", "cuEventCreate");
  Status (*const destroyEvent)(Handle) =
      either("hipEventDestroy", "cuEventDestroy_v2");
  Status (*const recordEvent)(Handle, Handle stream) =
      either("hipEventRecord", "cuEventRecord");
  Status (*const elapsedMs)(float *, Handle start, Handle stop) =
      either("hipEventElapsedTime", "cuEventElapsedTime");

  Status (*const beginCapture)(Handle stream, int mode) =
      either("hipStreamBeginCapture", "cuStreamBeginCapture_v2");
  Status (*const endCapture)(Handle stream, Handle *graph) =
      either("hipStreamEndCapture", "cuStreamEndCapture");
  Status (*const destroyGraph)(Handle) =
      either("hipGraphDestroy", "cuGraphDestroy");
  Status (*const instantiate)(Handle *, Handle graph, unsigned long long) =
      either("hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags");
  Status (*const destroyInstance)(Handle) =
      either("hipGraphExecDestroy", "cuGraphExecDestroy");
  Status (*const launchInstance)(Handle, Handle stream) =
      either("hipGraphLaunch", "cuGraphLaunch");
  // clang-format on
};

std::unique_ptr<Gpu> makeLauncher(std::unique_ptr<GpuDriver> driver);

} // namespace gemcut

#endif // GEMCUT_LIB_RUNTIME_GPUDRIVER_H
