// One kernel for each matrix instruction, under the instruction's name.

#include "Gpu.h"

/// A lane's registers of any operand.
using Registers = Vector<uint32_t, 32>;

template <int Count>
ALWAYS_INLINE auto &first(Registers *operand) {
  if constexpr (Count == 1)
    return *reinterpret_cast<uint32_t *>(operand + thread());
  else
    return *reinterpret_cast<Vector<uint32_t, Count> *>(operand + thread());
}

#define MATRIX(name, inputs, sums, modifiers)                                  \
  KERNEL name(Registers *a, Registers *b, Registers *c, Registers *d) {        \
    asm(#name " %0, %1, %2, %3 " modifiers                                     \
        : "=&v"(first<sums>(d))                                                \
        : "v"(first<inputs>(a)), "v"(first<inputs>(b)), "v"(first<sums>(c)));  \
  }
#define MFMA(name, inputs, sums) MATRIX(v_mfma_##name, inputs, sums, "")
#define WMMA(name, inputs, sums) MATRIX(v_wmma_##name, inputs, sums, "")

#if defined(__gfx90a__)
MFMA(f32_32x32x2f32, 1, 16)
MFMA(f32_16x16x4f32, 1, 4)
MFMA(f32_32x32x8f16, 2, 16)
MFMA(f32_16x16x16f16, 2, 4)
MFMA(i32_32x32x8i8, 1, 16)
MFMA(i32_16x16x16i8, 1, 4)
MFMA(f32_32x32x8bf16_1k, 2, 16)
MFMA(f32_16x16x16bf16_1k, 2, 4)
MFMA(f32_32x32x4bf16, 1, 16)
MFMA(f32_16x16x8bf16, 1, 4)
MFMA(f64_16x16x4f64, 2, 8)
#elif defined(__GFX9__)
MFMA(f32_32x32x2_f32, 1, 16)
MFMA(f32_16x16x4_f32, 1, 4)
MFMA(f32_32x32x8_f16, 2, 16)
MFMA(f32_16x16x16_f16, 2, 4)
MFMA(i32_32x32x16_i8, 2, 16)
MFMA(i32_16x16x32_i8, 2, 4)
MFMA(f32_32x32x8_bf16, 2, 16)
MFMA(f32_16x16x16_bf16, 2, 4)
MFMA(f64_16x16x4_f64, 2, 8)
MFMA(f32_32x32x1_2b_f32, 1, 32)
MFMA(f32_16x16x4_4b_f16, 2, 16)
MFMA(i32_4x4x4_16b_i8, 1, 4)
#elif defined(__GFX11__)
WMMA(f32_16x16x16_f16, 8, 8)
WMMA(f32_16x16x16_bf16, 8, 8)
WMMA(f16_16x16x16_f16, 8, 8)
WMMA(bf16_16x16x16_bf16, 8, 8)
MATRIX(v_wmma_i32_16x16x16_iu8, 4, 8, "neg_lo:[1,0,0]")
#else
WMMA(f32_16x16x16_f16, 4, 8)
WMMA(f32_16x16x16_bf16, 4, 8)
WMMA(f16_16x16x16_f16, 4, 4)
WMMA(bf16_16x16x16_bf16, 4, 4)
MATRIX(v_wmma_i32_16x16x16_iu8, 2, 8, "neg_lo:[1,0,0]")
#endif

#if defined(__gfx942__)
MFMA(f32_16x16x8_xf32, 2, 4)
MFMA(f32_32x32x4_xf32, 2, 16)
#elif defined(__gfx950__)
MFMA(f32_16x16x32_f16, 4, 4)
MFMA(f32_16x16x32_bf16, 4, 4)
MFMA(i32_16x16x64_i8, 4, 4)
MFMA(f32_32x32x16_f16, 4, 16)
MFMA(f32_32x32x16_bf16, 4, 16)
MFMA(i32_32x32x32_i8, 4, 16)
#endif
