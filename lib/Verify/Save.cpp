// Operands as .npy files.

#include "Kernels/Host.h"
#include "Setup.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Verify/Npy.h"

namespace gemcut::verify {
namespace {

/// Appends the elements below `first` in logical order.
void gather(std::span<const Axis> axes, Storage storage, const char *first,
            std::string &data) {
  int64_t size = bytesOf(storage);
  if (!axes.empty()) {
    for (int64_t i = 0; i < axes[0].size; ++i)
      gather(axes.subspan(1), storage, first + i * axes[0].stride * size, data);
  } else if (size == 2) {
    auto wide = static_cast<float>(decodeOnHost(storage, first));
    data.append(reinterpret_cast<const char *>(&wide), sizeof wide);
  } else {
    data.append(first, size);
  }
}

void save(const Operand &operand, Storage storage, const std::string &memory,
          const std::string &path) {
  NpyArray array = {storage == Storage::I8    ? "|i1"
                    : storage == Storage::I32 ? "<i4"
                    : storage == Storage::F64 ? "<f8"
                                              : "<f4",
                    logicalShape(operand)};
  if (operand.elements() > 0)
    gather(operand.axes, storage, memory.data(), array.data);
  writeFile(path, formatNpy(array));
}

} // namespace

void saveOperands(const Setup &setup, const std::string &folder) {
  for (const Buffer &buffer : setup.buffers) {
    Job job = {buffer.region};
    Region &region = job.region;
    std::string memory(region.span * bytesOf(region.storage), 0);
    setup.runner.device.download(std::as_writable_bytes(std::span(memory)),
                                 region.address);
    save(buffer.operand, region.storage, memory,
         concat(folder, "/", buffer.operand.name, ".npy"));
    if (&buffer != &setup.output())
      continue;
    if (region.hasValues) { // In place: c is what d held on entry.
      region.address = reinterpret_cast<uint64_t>(memory.data());
      runOnHost(Kernel::Paint, job, region.guardBefore,
                region.guardBefore + region.span);
      save(buffer.operand, region.storage, memory, folder + "/c.npy");
    }
    return;
  }
}

} // namespace gemcut::verify
