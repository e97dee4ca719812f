// Device memory with an owner.

#ifndef GEMCUT_RUNTIME_DEVICEBUFFER_H
#define GEMCUT_RUNTIME_DEVICEBUFFER_H

#include "gemcut/Runtime/Device.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace gemcut {

/// It must not outlive its device.
class DeviceBuffer {
public:
  DeviceBuffer() = default;
  /// An empty buffer still has an address of its own.
  DeviceBuffer(Device &device, uint64_t bytes)
      : owner(&device), start(device.allocate(std::max<uint64_t>(bytes, 1))),
        size(bytes) {}
  DeviceBuffer(DeviceBuffer &&other) noexcept { swap(other); }
  DeviceBuffer &operator=(DeviceBuffer &&other) noexcept {
    DeviceBuffer(std::move(other)).swap(*this);
    return *this;
  }
  ~DeviceBuffer() {
    if (owner)
      owner->release(start);
  }

  DeviceAddress address() const { return start; }
  uint64_t bytes() const { return size; }

private:
  void swap(DeviceBuffer &other) noexcept {
    std::swap(owner, other.owner);
    std::swap(start, other.start);
    std::swap(size, other.size);
  }

  Device *owner = nullptr;
  DeviceAddress start = 0;
  uint64_t size = 0;
};

} // namespace gemcut

#endif // GEMCUT_RUNTIME_DEVICEBUFFER_H
