// One access to LDS, at the byte that `addresses` gives for each lane.

#include "Gpu.h"

SHARED volatile uint32_t words[4096];

/// A lane with a negative address takes no part.
template <typename T, typename Access>
ALWAYS_INLINE void accessAt(const int *addresses, Access access) {
  for (unsigned i = thread(); i < 4096; i += lanes)
    words[i] = 0;
  if (int address = addresses[thread()]; address >= 0)
    access((volatile LDS T *)((volatile LDS char *)words + address));
}

#define ACCESSES(bytes, ...)                                                   \
  KERNEL reads##bytes(const int *addresses) {                                  \
    accessAt<__VA_ARGS__>(addresses, [](auto *at) {                            \
      __VA_ARGS__ value = *at;                                                 \
      asm volatile("" : : "v"(value));                                         \
    });                                                                        \
  }                                                                            \
  KERNEL writes##bytes(const int *addresses) {                                 \
    accessAt<__VA_ARGS__>(addresses, [](auto *at) { *at = 1; });               \
  }
ACCESSES(4, uint32_t)
ACCESSES(8, uint64_t)
ACCESSES(16, Vector<uint32_t, 4>)

KERNEL updates4(const int *addresses) {
  accessAt<uint32_t>(addresses, [](auto *at) {
    __atomic_exchange_n(at, thread(), __ATOMIC_RELAXED);
  });
}
