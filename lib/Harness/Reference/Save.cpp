// Operands as .npy files.

#include "Formats.h"
#include "Kernels/Host.h"
#include "Setup.h"
#include "gemcut/Harness/Reference/Npy.h"
#include "gemcut/Support/Files.h"

namespace gemcut::verify {
namespace {

/// Appends the elements below `offset` in logical order.
void gather(std::span<const Axis> axes, ElementType type, const char *memory,
            int64_t offset, std::string &data) {
  if (!axes.empty()) {
    for (int64_t i = 0; i < axes[0].size; ++i)
      gather(axes.subspan(1), type, memory, offset + i * axes[0].stride, data);
  } else if (bitsOf(type) < 32 && !isInteger(type)) {
    auto wide =
        static_cast<float>(decodeOnHost(storageOf(type), memory, offset));
    data.append(reinterpret_cast<const char *>(&wide), sizeof wide);
  } else if (isPacked(type)) {
    data += static_cast<char>(decodeOnHost(storageOf(type), memory, offset));
  } else {
    data.append(memory + offset * bytesOf(type), bytesOf(type));
  }
}

void save(const Operand &operand, const std::string &memory,
          const std::string &path) {
  NpyArray array = {npyTypeFor(operand.type), logicalShape(operand)};
  if (operand.elements() > 0)
    gather(operand.axes, operand.type, memory.data(), 0, array.data);
  writeFile(path, formatNpy(array));
}

} // namespace

void saveOperands(const Setup &setup, const std::string &folder) {
  for (const Buffer &buffer :
       std::span(setup.buffers).first(setup.operandCount)) {
    Job job = {buffer.region};
    Region &region = job.region;
    std::string memory(region.span * cellBytes(region.storage), 0);
    setup.runner.device.download(std::as_writable_bytes(std::span(memory)),
                                 region.address);
    save(buffer.operand, memory, npyPathFor(folder, buffer.operand.name));
    if (buffer.judge && region.source.kind != Source::Filler) {
      region.address = reinterpret_cast<uint64_t>(memory.data());
      runOnHost(Kernel::Paint, job, region.guardBefore,
                region.guardBefore + region.span);
      save(buffer.operand, memory, npyPathFor(folder, buffer.initialName));
    }
  }
}

} // namespace gemcut::verify
