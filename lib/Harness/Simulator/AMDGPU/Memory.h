// The device's global memory.

#ifndef GEMCUT_LIB_HARNESS_SIMULATOR_AMDGPU_MEMORY_H
#define GEMCUT_LIB_HARNESS_SIMULATOR_AMDGPU_MEMORY_H

#include "Program.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"

#include <atomic>
#include <map>

namespace gemcut::sim {

class HandoverCheck;

/// Sorts `ranges`, and merges those that touch.
void mergeRanges(std::vector<ByteRange> &ranges);

/// Zeroed host memory.
class Mapping {
public:
  /// A sparse mapping may be larger than the host's memory. Throws BadInput.
  Mapping(uint64_t bytes, bool sparse);
  ~Mapping();
  Mapping(const Mapping &) = delete;
  Mapping &operator=(const Mapping &) = delete;

  std::byte *data() const { return start; }

private:
  std::byte *start;
  size_t length;
};

class Allocation {
public:
  /// It is lazy if it has a generator.
  Allocation(DeviceAddress base, uint64_t bytes, PageGenerator generator,
             LazyUse use);

  const DeviceAddress base;
  const uint64_t bytes;
  const LazyUse use;
  /// Whether a HandoverCheck has seen an atomic on it.
  std::atomic<bool> hasCounters = false;

  bool isLazy() const { return bool(generator); }
  bool contains(DeviceAddress address, uint64_t count) const {
    return address - base <= bytes && count <= bytes - (address - base);
  }
  /// Where it starts on the host. Lazy pages must be touched before use.
  std::byte *data() const { return mapping.data(); }
  /// Fills the lazy pages of a range. Threads may call it at once.
  void touch(uint64_t offset, uint64_t count) {
    if (!isLazy())
      return;
    for (uint64_t page = offset / pageBytes; page * pageBytes < offset + count;
         ++page)
      if (stateOf(page).load(std::memory_order_acquire) != Filled)
        fillPage(page);
  }
  /// Copies without keeping the pages that it generates.
  void read(uint64_t offset, std::span<std::byte> to) const;

  // The rest concerns lazy allocations, and changes only between launches.

  /// What kernels stored, merged.
  std::vector<ByteRange> written;
  /// Of a workspace: those of them whose launches did not read it. In no order.
  std::vector<ByteRange> sources;
  /// Of a workspace: sampling left out some of the stores to it.
  bool incomplete = false;
  /// Of a workspace: it was read after it was last written.
  bool consumed = false;

  /// The first written range that ends after `offset`; an empty one at the end
  /// of the allocation if there is none.
  ByteRange writtenFrom(uint64_t offset) const;

private:
  enum PageState : uint8_t { Empty, Filling, Filled };
  static constexpr uint64_t pageBytes = 4096;

  std::atomic_ref<uint8_t> stateOf(uint64_t page) const {
    return std::atomic_ref(
        reinterpret_cast<uint8_t *>(pageStates.data())[page]);
  }
  void fillPage(uint64_t page);
  void generate(uint64_t page, std::byte *to) const;

  PageGenerator generator;
  Mapping mapping, pageStates;
};

/// Only tables, such as the sizes of groups, steer a kernel, and they are
/// small.
inline bool isReadInDryRun(const Allocation &allocation) {
  return allocation.bytes <= 1 << 20;
}

/// Allocations lie gigabytes apart, and an address is not soon reused, so a
/// stray access hits nothing.
class AddressSpace {
public:
  AddressSpace();

  Allocation &allocate(uint64_t bytes, PageGenerator generator = {},
                       LazyUse use = LazyUse::Operand);
  void release(DeviceAddress address) noexcept;

  /// The allocation that `address` is in or near; null if there is none.
  Allocation *near(DeviceAddress address) const {
    uint64_t slot = address >> slotBits;
    return slot < slots.size() ? slots[slot] : nullptr;
  }
  /// The allocation that holds the whole range; null if there is none.
  Allocation *find(DeviceAddress address, uint64_t count) const {
    Allocation *allocation = near(address);
    return allocation && allocation->contains(address, count) ? allocation
                                                              : nullptr;
  }
  /// Says where a range that find() refuses lies.
  std::string describeStray(DeviceAddress address, uint64_t count) const;

private:
  static constexpr unsigned slotBits = 33;
  std::vector<Allocation *> slots;
  size_t nextSlot = 1;
  std::map<DeviceAddress, std::unique_ptr<Allocation>> allocations;
};

/// An allocation that the simulator makes for itself.
class OwnedAllocation {
public:
  OwnedAllocation(AddressSpace &space, uint64_t bytes)
      : space(space), allocation(space.allocate(bytes)) {}
  ~OwnedAllocation() { space.release(allocation.base); }
  OwnedAllocation(const OwnedAllocation &) = delete;
  OwnedAllocation &operator=(const OwnedAllocation &) = delete;

  Allocation *operator->() const { return &allocation; }

private:
  AddressSpace &space;
  Allocation &allocation;
};

/// One thread's view of memory during a launch, and what it did there.
class MemoryPort {
public:
  explicit MemoryPort(const AddressSpace &space) : space(space) {}

  const AddressSpace &space;
  uint64_t bytesMoved = 0;
  /// Null unless the kernel's workgroups may hand data to each other.
  HandoverCheck *handovers = nullptr;

  struct LazyTraffic {
    std::vector<ByteRange> stores;
    size_t mergedStores = 0;
    bool loaded = false;
    bool droppedStores = false;
  };
  std::map<Allocation *, LazyTraffic> lazyTraffic;

  /// If resolve() would give null for every active lane, all of which lie in
  /// `range` of a lazy allocation, does the same at once.
  bool skipsAll(Wave &wave, uint64_t active, Allocation &allocation,
                ByteRange range, AccessKind access);

  /// Where one lane's access lands on the host. Null, with the lane tainted, if
  /// sampling left its value unknown. Throws Trap if it is outside every
  /// buffer.
  std::byte *resolve(Wave &wave, unsigned lane, DeviceAddress address,
                     unsigned count, AccessKind access);
};

} // namespace gemcut::sim

#endif // GEMCUT_LIB_HARNESS_SIMULATOR_AMDGPU_MEMORY_H
