// Kernels for what portable C++ cannot say: lanes, memory spaces and launches.

#include "Gpu.h"

/// Lane i passes 100 + i, and starts from 7 where nothing reaches it.
#define SHUFFLE(name, expression)                                              \
  KERNEL name(uint32_t *out) {                                                 \
    uint32_t lane = thread(), value = 100 + lane;                              \
    out[lane] = expression;                                                    \
  }
#define DPP(control, rows, banks, zeros)                                       \
  __builtin_amdgcn_update_dpp(7U, value, control, rows, banks, zeros)

SHUFFLE(quadPermute, DPP(0x1b, 15, 15, false))
SHUFFLE(rowShiftLeft, DPP(0x103, 15, 15, false))
SHUFFLE(rowShiftRightAndAdd, value + DPP(0x112, 15, 15, true))
SHUFFLE(rowRotateMasked, DPP(0x125, 2, 6, false))
SHUFFLE(rowMirror, DPP(0x140, 15, 15, false))
SHUFFLE(fromInactiveLane, lane == 5 ? 0 : DPP(0x111, 15, 15, false))
SHUFFLE(swizzleBits, __builtin_amdgcn_ds_swizzle(value, 0x441e))
SHUFFLE(swizzleQuads, __builtin_amdgcn_ds_swizzle(value, 0x8039))
SHUFFLE(pull, __builtin_amdgcn_ds_bpermute(4 * (lane * 5 + 3), value))
SHUFFLE(push, __builtin_amdgcn_ds_permute(4 * (lane + 3), value))
SHUFFLE(readLane, __builtin_amdgcn_readlane(value, 9))
SHUFFLE(readFirstLane, lane < 11 ? 0 : __builtin_amdgcn_readfirstlane(value))
SHUFFLE(countLanes,
        value - 100 +
            __builtin_amdgcn_mbcnt_hi(0x55555555,
                                      __builtin_amdgcn_mbcnt_lo(0x55555555, 0)))
#ifdef __GFX9__
SHUFFLE(acrossRows, DPP(0x142, 10, 15, false))
#else
SHUFFLE(acrossRows, __builtin_amdgcn_permlanex16(7, value, 0xffffffff,
                                                 0xffffffff, false, false))
SHUFFLE(eightLanes, __builtin_amdgcn_mov_dpp8(value, 001234567))
#endif
#ifdef __gfx950__
SHUFFLE(swapRows,
        __builtin_amdgcn_permlane16_swap(value, lane, false, false)[0])
SHUFFLE(swapHalves,
        __builtin_amdgcn_permlane32_swap(value, lane, false, false)[1])
#endif

KERNEL dots(const uint32_t *in, uint32_t *out) {
  using Halves = Vector<_Float16, 2>;
  const uint32_t *mine = in + thread();
  out[0] = __builtin_bit_cast(
      uint32_t, __builtin_amdgcn_fdot2(__builtin_bit_cast(Halves, mine[0]),
                                       -__builtin_bit_cast(Halves, mine[1]).yx,
                                       0.5F, false));
  out[1] = __builtin_amdgcn_udot4(mine[2], mine[3], 1, false);
  out[2] = __builtin_amdgcn_udot4(mine[2], mine[3], 0xfffffff0, true);
#ifdef __GFX9__
  out[3] = __builtin_amdgcn_sdot4(mine[2], mine[3], mine[0], false);
#else
  out[3] =
      __builtin_amdgcn_sudot4(true, mine[2], true, mine[3], mine[0], false);
#endif
}

#if defined(__gfx942__) || defined(__gfx950__) || defined(__GFX12__)
using Floats = Vector<float, 4>;
#define CONVERSIONS(Name, type) \
  KERNEL widens##Name(const int *in, Floats *singly, Floats *inPairs) { \
    int codes = in[thread()]; \
    singly[thread()] = {__builtin_amdgcn_cvt_f32_##type(codes, 0), __builtin_amdgcn_cvt_f32_##type(codes, 1), __builtin_amdgcn_cvt_f32_##type(codes, 2), __builtin_amdgcn_cvt_f32_##type(codes, 3)}; \
    inPairs[thread()].lo = __builtin_amdgcn_cvt_pk_f32_##type(codes, false); \
    inPairs[thread()].hi = __builtin_amdgcn_cvt_pk_f32_##type(codes, true); \
  } \
  KERNEL narrows##Name(const Floats *in, int *out) { \
    Floats x = in[thread()]; \
    int high = __builtin_amdgcn_cvt_pk_##type##_f32(x[2], x[3], 0, true); \
    out[thread()] = __builtin_amdgcn_cvt_pk_##type##_f32(x[0], x[1], high, false); \
  }
CONVERSIONS(Fp8, fp8)
CONVERSIONS(Bf8, bf8)
#endif

/// LLVM rescales around the instructions that flush subnormals.
KERNEL approximates(float *values) {
  float *mine = values + 4 * thread(), power = mine[0], tiny = mine[1];
  mine[0] = __builtin_exp2f(power);
  mine[1] = __builtin_sqrtf(tiny);
  mine[2] = __builtin_amdgcn_exp2f(power);
  mine[3] = __builtin_amdgcn_sqrtf(tiny);
}

/// Reverses 128 elements on their way through LDS and scratch.
template <typename T>
ALWAYS_INLINE void reverse(const T *in, T *out, unsigned slot) {
  SHARED T staged[128];
  staged[thread()] = in[thread()];
  staged[thread() + 64] = in[thread() + 64];
  barrier();
  T local[4];
  auto *inScratch = (volatile SCRATCH T *)local;
  inScratch[slot] = staged[127 - thread()];
  out[thread() + 64] = staged[63 - thread()];
  out[thread()] = inScratch[slot];
}
#define REVERSE(name, ...)                                                     \
  KERNEL name(const __VA_ARGS__ *in, __VA_ARGS__ *out, unsigned slot) {        \
    reverse(in, out, slot);                                                    \
  }
REVERSE(reverse1, uint8_t)
REVERSE(reverse2, uint16_t)
REVERSE(reverse4, uint32_t)
REVERSE(reverse8, uint64_t)
REVERSE(reverse16, Vector<uint32_t, 4>)

/// Instructions that LLVM selects only on some chips, or seldom.
KERNEL narrowAccesses(void *in, uint32_t *out) {
  uint32_t low = 0x11112222, high = low, wide = 0;
  asm volatile(PICK("global_load_sbyte_d16",
                    "global_load_d16_i8") " %0, %1, off offset:1"
               : "+v"(low)
               : "v"(in));
  asm volatile(PICK("global_load_short_d16_hi",
                    "global_load_d16_hi_b16") " %0, %1, off offset:2"
               : "+v"(high)
               : "v"(in));
  asm volatile(PICK("global_load_sshort", "global_load_i16") " %0, %3, off\n" WAIT_FOR_LOADS(0)
               : "=v"(wide), "+v"(low), "+v"(high)
               : "v"(in));
  out[0] = low;
  out[1] = high;
  out[2] = wide;
  __amdgpu_buffer_rsrc_t buffer = rawBuffer(out, 28);
  __builtin_amdgcn_raw_buffer_store_b96(
      __builtin_amdgcn_raw_buffer_load_b96(rawBuffer(in, 12), 0, 0, 0), buffer,
      12, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b16(high >> 16, buffer, 24, 0, 0);
  __builtin_amdgcn_raw_buffer_store_b8(1, buffer, 28, 0, 0);
}

#ifdef __GFX9__
KERNEL loadsStraightToLds(uint32_t *in, uint32_t *out) {
  SHARED uint32_t staged[128];
  __builtin_amdgcn_raw_ptr_buffer_load_lds(rawBuffer(in, 256), staged + 64, 4,
                                           4 * (63 - thread()), 0, 0, 0);
  barrier();
  out[thread()] = staged[64 + thread()];
}
#endif

#ifdef __gfx950__
#define WIDE_DIRECT_LOAD(bytes) \
  KERNEL loadsStraightToLds##bytes(uint32_t *in, Vector<uint32_t, 4> *out) { \
    SHARED Vector<uint32_t, 4> staged[65]; \
    staged[1 + thread()] = 7; \
    barrier(); \
    __builtin_amdgcn_s_setprio(1); \
    __builtin_amdgcn_raw_ptr_buffer_load_lds(rawBuffer(in, 1024), staged, bytes, 16 * thread(), 0, 16, 0); \
    __builtin_amdgcn_sched_barrier(0); \
    barrier(); \
    out[thread()] = staged[1 + thread()]; \
  }
WIDE_DIRECT_LOAD(12)
WIDE_DIRECT_LOAD(16)

/// Each 16 lanes read a block that is 16 elements wide, from the top of a
/// matrix with 64 columns.
template <typename T, typename Read>
ALWAYS_INLINE void transpose(const uint64_t *in, uint64_t *out, unsigned shift, Read read) {
  constexpr unsigned pieces = 2 * sizeof(T);
  SHARED uint64_t staged[65];
  staged[thread()] = in[thread()];
  unsigned block = thread() / 16, row = thread() % 16 / pieces;
  LDS uint64_t *piece = staged + (4 * row + block) * pieces + thread() % pieces;
  out[thread()] = __builtin_bit_cast(uint64_t, read((LDS char *)piece + shift));
}
KERNEL transposes2(const uint64_t *in, uint64_t *out, unsigned shift) {
  transpose<uint16_t>(in, out, shift, [](LDS char *at) {
    return __builtin_amdgcn_ds_read_tr16_b64_v4i16((LDS Vector<short, 4> *)at);
  });
}
KERNEL transposes1(const uint64_t *in, uint64_t *out, unsigned shift) {
  transpose<uint8_t>(in, out, shift, [](LDS char *at) {
    return __builtin_amdgcn_ds_read_tr8_b64_v2i32((LDS Vector<int, 2> *)at);
  });
}
#endif

/// Each wave takes a ticket, before and after a barrier.
KERNEL drawsTickets(uint32_t *out) {
  for (unsigned round = 0; round < 2; ++round) {
    if (thread() % lanes == 0)
      out[1 + __atomic_fetch_add(out, 1, __ATOMIC_RELAXED)] = thread() / lanes;
    barrier();
  }
}

KERNEL atomics(int32_t *integers, float *real, uint64_t *wide) {
  SHARED int32_t total;
  if (thread() == 0)
    total = 0;
  barrier();
  __atomic_fetch_add(&total, thread(), __ATOMIC_RELAXED);
  barrier();
  __atomic_fetch_max(integers, total, __ATOMIC_RELAXED);
  __atomic_fetch_min(integers + 1, -int32_t(thread()), __ATOMIC_RELAXED);
  integers[3 + __atomic_fetch_add(integers + 2, 1, __ATOMIC_RELAXED)] = 1;
  __atomic_fetch_add(real, 0.5F, __ATOMIC_RELAXED);
  __atomic_fetch_or(wide, uint64_t{1} << thread() % 64, __ATOMIC_RELAXED);
}

/// It has more live values than registers.
KERNEL __attribute__((amdgpu_num_vgpr(24)))
spills(volatile GLOBAL uint32_t *data) {
  uint32_t values[80];
#pragma unroll
  for (unsigned i = 0; i < 80; ++i)
    values[i] = data[thread() * 80 + i];
#pragma unroll
  for (unsigned i = 0; i < 80; ++i)
    data[thread() * 80 + i] = values[79 - i];
}

KERNEL coordinates(uint8_t tag, uint32_t *out) {
  // The first hidden arguments are the numbers of workgroups.
  auto *grid = (const __attribute__((address_space(4)))
                uint32_t *)__builtin_amdgcn_implicitarg_ptr();
  unsigned x = thread(), y = __builtin_amdgcn_workitem_id_y(),
           z = __builtin_amdgcn_workitem_id_z();
  unsigned gy = __builtin_amdgcn_workgroup_id_y(),
           gz = __builtin_amdgcn_workgroup_id_z();
  unsigned width = __builtin_amdgcn_workgroup_size_x(),
           height = __builtin_amdgcn_workgroup_size_y();
  unsigned threads = width * height * __builtin_amdgcn_workgroup_size_z();
  unsigned index = (workgroup() + grid[0] * (gy + grid[1] * gz)) * threads + x +
                   width * (y + height * z);
  out[index] = index + tag + __builtin_amdgcn_grid_size_x();
}

KERNEL copies(const uint32_t *in, uint32_t *out) {
  uint64_t index = uint64_t{workgroup()} * 256 + thread();
  out[index] = in[index] + 1;
}

/// Slice y of a sum, in tiles of 64 values.
KERNEL writesSlices(uint32_t *workspace, unsigned size) {
  unsigned index = workgroup() * 64 + thread(),
           slice = __builtin_amdgcn_workgroup_id_y();
  workspace[slice * size + index] = index + slice;
}

/// Adds three slices, in tiles of 96 values. With `throughLds`, lanes trade
/// their sums first.
KERNEL sumsSlices(const uint32_t *workspace, uint32_t *out, unsigned size,
                  unsigned throughLds) {
  SHARED uint32_t sums[96];
  unsigned first = workgroup() * 96, mine = thread();
  uint32_t sum = 0;
  for (unsigned slice = 0; slice < 3; ++slice)
    sum += workspace[slice * size + first + mine];
  if (throughLds) {
    sums[mine] = sum;
    barrier();
    sum = sums[mine = 95 - mine];
  }
  out[first + mine] = sum;
}
