// What the test kernels need of the GPU, without any device library.

#ifndef GEMCUT_TEST_SIMULATOR_KERNELS_GPU_H
#define GEMCUT_TEST_SIMULATOR_KERNELS_GPU_H

#include <stdint.h>

#define KERNEL                                                                 \
  extern "C" [[clang::amdgpu_kernel]] [[gnu::visibility("protected")]] void
#define GLOBAL __attribute__((address_space(1)))
#define LDS __attribute__((address_space(3)))
#define SCRATCH __attribute__((address_space(5)))
#define SHARED [[clang::loader_uninitialized]] static LDS
#define ALWAYS_INLINE [[gnu::always_inline]] inline

template <typename T, int Count>
using Vector [[clang::ext_vector_type(Count)]] = T;

#ifdef __GFX9__
constexpr unsigned lanes = 64;
constexpr unsigned rawBufferFlags = 0x27000;
#define PICK(cdna, rdna) cdna
#else
constexpr unsigned lanes = 32;
constexpr unsigned rawBufferFlags = 0x31027000;
#define PICK(cdna, rdna) rdna
#endif

/// Waits until at most `count` global loads, or LDS accesses, are unfinished.
#ifdef __GFX12__
#define WAIT_FOR_LOADS(count) "s_wait_loadcnt " #count "\n"
#define WAIT_FOR_LDS(count) "s_wait_dscnt " #count "\n"
#define BARRIER "s_barrier_signal -1\n s_barrier_wait -1\n"
#else
#define WAIT_FOR_LOADS(count) "s_waitcnt vmcnt(" #count ")\n"
#define WAIT_FOR_LDS(count) "s_waitcnt lgkmcnt(" #count ")\n"
#define BARRIER "s_barrier\n"
#endif

ALWAYS_INLINE unsigned thread() { return __builtin_amdgcn_workitem_id_x(); }
ALWAYS_INLINE unsigned workgroup() { return __builtin_amdgcn_workgroup_id_x(); }

ALWAYS_INLINE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

ALWAYS_INLINE __amdgpu_buffer_rsrc_t
rawBuffer(void *base, unsigned bytes, unsigned flags = rawBufferFlags) {
  return __builtin_amdgcn_make_buffer_rsrc(base, 0, bytes, flags);
}

#endif // GEMCUT_TEST_SIMULATOR_KERNELS_GPU_H
