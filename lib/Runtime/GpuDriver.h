// What the launcher needs of the HIP runtime or the CUDA driver. Most calls of
// the two differ only in name; the rest are the virtual functions here.

#ifndef GEMCUT_LIB_RUNTIME_GPUDRIVER_H
#define GEMCUT_LIB_RUNTIME_GPUDRIVER_H

#include "gemcut/Runtime/Gpu.h"
#include "gemcut/Runtime/SharedLibrary.h"
#include "gemcut/Support/Error.h"

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>

namespace gemcut {

/// CUtensorMap.
struct alignas(128) TensorMap {
  std::array<uint64_t, 16> words;
};

/// Once it is attached to a device, any number of threads may use it.
class GpuDriver {
public:
  /// hipError_t or CUresult. These values are the same in both.
  using Status = int;
  static constexpr Status success = 0, outOfMemory = 2, noDevice = 100;
  static constexpr unsigned nonBlockingStream = 1;
  /// A stream, module, function, event or graph.
  using Handle = void *;
  /// Where a thread's calls go: a CUDA context, or a HIP device's number.
  using Context = intptr_t;

  virtual ~GpuDriver() = default;

  /// Starts the driver, and throws unless it has a device `ordinal`.
  void requireDevice(int ordinal) const;
  virtual GpuProperties properties(int ordinal) const = 0;
  virtual std::string describe(Status status) const = 0;

  /// One of these comes before the calls below. The second takes the calling
  /// thread's context, and returns the number of its device.
  virtual void attach(int ordinal) = 0;
  virtual int attachToCurrent() = 0;

  virtual Status readContext(Context &current) const = 0;
  /// Directs the calling thread's next calls to this device.
  Status makeCurrent() const { return setContext(context); }

  /// `binary` must outlive the module: HIP reads it again at a kernel's first
  /// use.
  virtual Handle loadModule(const std::string &binary) const = 0;
  Handle findKernel(Handle module, const std::string &name) const;
  /// Makes `shape` a legal one for `function`, or throws.
  virtual void admit(Handle function, const LaunchShape &shape) const = 0;

  /// These two allocate only to throw.
  void launchKernel(Handle function, const std::string &name,
                    const LaunchShape &shape, Handle stream,
                    const void *const *arguments) const;
  virtual void encodeTensorMap(TensorMap &map, const TensorMapArgument &recipe,
                               DeviceAddress base) const;

  /// Throws "cannot <action>: <status>" on failure.
  void check(Status status, std::string_view action,
             ErrorKind errorKind = ErrorKind::Fault) const;

  const Device::Kind kind;

protected:
  GpuDriver(Device::Kind kind, SharedLibrary library)
      : kind(kind), library(std::move(library)) {}

  virtual Status setContext(Context wanted) const = 0;
  virtual Status enqueue(Handle function, const LaunchShape &shape,
                         Handle stream, const void *const *arguments) const;

  const SharedLibrary library;
  Context context = 0;

private:
  friend class ContextScope;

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
                         const void *const *arguments, void **extra) =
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

/// These throw NoDevice if the library is missing.
std::unique_ptr<GpuDriver> openHipDriver();
std::unique_ptr<GpuDriver> openCudaDriver();
std::unique_ptr<GpuDriver> openDriver(Device::Kind kind);

/// Makes a driver's context the calling thread's, and then puts back the one
/// that was there.
class ContextScope {
public:
  explicit ContextScope(const GpuDriver &driver);
  ContextScope(const GpuDriver &driver, std::nothrow_t);
  ContextScope(const ContextScope &) = delete;
  ~ContextScope();

  bool isEntered() const { return status == GpuDriver::success; }

private:
  const GpuDriver &driver;
  GpuDriver::Context before = 0;
  GpuDriver::Status status;
};

} // namespace gemcut

#endif // GEMCUT_LIB_RUNTIME_GPUDRIVER_H
