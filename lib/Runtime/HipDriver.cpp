// Where the HIP runtime differs from the CUDA driver.

#include "GpuDriver.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <elf.h>

namespace gemcut {
namespace {

/// Offsets into hipDeviceProp_t, which begins with the name. The structure
/// changed in ROCm 6, along with the function that fills it.
struct PropertyLayout {
  size_t l2CacheSize, gcnArchName;
};
constexpr PropertyLayout rocm5Layout = {340, 396};
constexpr PropertyLayout rocm6Layout = {616, 1160};

SharedLibrary openLibrary() {
  std::vector<std::string> folders = {"", "/opt/rocm/lib"};
  if (const char *root = std::getenv("ROCM_PATH"); root && *root)
    folders.insert(folders.begin(), std::string(root) + "/lib");
  // A host's streams and addresses mean nothing to a second copy of HIP.
  // PyTorch brings its own, in some releases under the name without a number.
  return SharedLibrary({.title = "the HIP runtime",
                        .variable = "GEMCUT_HIP_LIBRARY",
                        .files = {"libamdhip64.so.7", "libamdhip64.so.6",
                                  "libamdhip64.so.5", "libamdhip64.so"},
                        .folders = folders,
                        .prefersLoaded = true});
}

/// HIP takes no size with a code object, and would read past a cut-off one.
bool isWholeCodeObject(const std::string &binary) {
  Elf64_Ehdr header;
  if (binary.size() < sizeof(header) || !binary.starts_with(ELFMAG))
    return false;
  std::memcpy(&header, binary.data(), sizeof(header));
  // The table of sections ends the file.
  return header.e_machine == EM_AMDGPU && header.e_shoff <= binary.size() &&
         uint64_t{header.e_shnum} * header.e_shentsize <=
             binary.size() - header.e_shoff;
}

class HipDriver final : public GpuDriver {
public:
  HipDriver() : GpuDriver(Device::Kind::Hip, openLibrary()) {}

  Properties properties(int ordinal) const override {
    using Query = Status(void *, int);
    Query *query = library.find<Query>("hipGetDevicePropertiesR0600");
    PropertyLayout layout = query ? rocm6Layout : rocm5Layout;
    if (!query)
      query = library.require("hipGetDeviceProperties");

    alignas(8) std::array<char, 4096> raw = {};
    check(query(raw.data(), ordinal), "read the device's properties",
          ErrorKind::NoDevice);
    int32_t l2Bytes = 0;
    std::memcpy(&l2Bytes, &raw[layout.l2CacheSize], sizeof(l2Bytes));
    // Features follow the chip, as in gfx942:sramecc+:xnack-.
    std::string target = &raw[layout.gcnArchName];
    target = target.substr(0, target.find(':'));
    return {raw[0] ? raw.data() : target, target,
            static_cast<uint64_t>(l2Bytes)};
  }

  std::string describe(Status status) const override {
    return errorName(status);
  }

  void attach(int ordinal) override {
    requireDevice(ordinal);
    context = ordinal;
  }

  int attachToCurrent() override {
    requireDevice(0);
    check(readContext(context), "read the current HIP device",
          ErrorKind::NoDevice);
    return static_cast<int>(context);
  }

  Status readContext(Context &current) const override {
    int ordinal = 0;
    Status status = getDevice(&ordinal);
    current = ordinal;
    return status;
  }

  Handle loadModule(const std::string &binary) const override {
    if (!isWholeCodeObject(binary))
      throw Error(ErrorKind::BadInput,
                  "the binary is not a whole AMDGPU code object");
    Handle module = nullptr;
    check(loadData(&module, binary.data()), "load the code object");
    return module;
  }

  void admit(Handle, const LaunchShape &shape) const override {
    // A dispatch counts work-items, in 32 bits for each axis.
    for (size_t axis = 0; axis < shape.grid.size(); ++axis)
      if (uint64_t{shape.grid[axis]} * shape.block[axis] > UINT32_MAX)
        throw Error(ErrorKind::BadInput,
                    "HIP cannot launch 2^32 or more work-items along an axis");
  }

private:
  Status setContext(Context wanted) const override {
    return setDevice(static_cast<int>(wanted));
  }

  const char *(*errorName)(Status) = library.require("hipGetErrorName");
  Status (*getDevice)(int *) = library.require("hipGetDevice");
  Status (*setDevice)(int) = library.require("hipSetDevice");
  Status (*loadData)(Handle *,
                     const void *) = library.require("hipModuleLoadData");
};

} // namespace

std::unique_ptr<GpuDriver> openHipDriver() {
  return std::make_unique<HipDriver>();
}

} // namespace gemcut
