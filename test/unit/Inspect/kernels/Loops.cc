// Loops whose cycles can be worked out from the model's rules.

#include "Gpu.h"

#define TWICE(text) text text
#define EIGHT(text) TWICE(TWICE(TWICE(text)))
#define LOAD PICK("global_load_dword", "global_load_b32") " v20, %1, off\n"
#define LDS_READ PICK("ds_read_b32", "ds_load_b32") " v20, %2\n"
#ifdef __GFX12__
#define MATRIX "v_wmma_f32_16x16x16_f16 v[40:47], v[24:27], v[32:35], 0\n"
#elif defined(__GFX11__)
#define MATRIX "v_wmma_f32_16x16x16_f16 v[40:47], v[24:31], v[24:31], 0\n"
#else
#define MATRIX "v_mfma_f32_16x16x16f16 v[40:43], v[24:25], v[32:33], 0\n"
#endif
#define REPEAT(counter, label, body)                                           \
  "s_mov_b32 " counter ", %0\n" label ":\n" body "s_sub_u32 " counter          \
  ", " counter ", 1\n s_cmp_eq_u32 " counter ", 0\n s_cbranch_scc0 " label "b\n"

SHARED volatile uint32_t words[2048];

/// %1 and %2 are the lane's word in global memory and in LDS, `stride` words
/// from the next lane's. %3 is the wave's number.
#define SEQUENCE(name, text)                                                   \
  KERNEL name(uint32_t *data, unsigned passes, unsigned stride) {              \
    unsigned index = thread() % lanes * stride;                                \
    if (thread() < lanes)                                                      \
      words[index] = 0;                                                        \
    barrier();                                                                 \
    asm volatile(text                                                          \
                 :                                                             \
                 : "s"(passes), "v"(data + index), "v"(words + index),         \
                   "s"(__builtin_amdgcn_readfirstlane(thread() / lanes))       \
                 : "v20", "v21", "v47", "s20", "s21", "scc", "memory");        \
  }
#define LOOP(name, body) SEQUENCE(name, REPEAT("s20", "1", body))

LOOP(empty, "")
LOOP(idles, "s_nop 7\n")
LOOP(chains, EIGHT("v_add_f32 v20, v20, v20\n"))
LOOP(divides, "v_rcp_f32 v20, v21\n s_mul_hi_u32 s21, s20, s20\n")
LOOP(loads, LOAD WAIT_FOR_LOADS(0))
LOOP(loadsFlat, PICK("flat_load_dword", "flat_load_b32") " v20, %1\n" WAIT_FOR_LOADS(0) WAIT_FOR_LDS(0))
LOOP(prefetches, WAIT_FOR_LOADS(0) LOAD)
LOOP(readsLds, LDS_READ WAIT_FOR_LDS(0))
LOOP(floodsLds, LDS_READ)
LOOP(multiplies, EIGHT(MATRIX))
LOOP(saturates, EIGHT(EIGHT(MATRIX)))
LOOP(multipliesAndMoves, EIGHT(MATRIX "v_mov_b32 v20, 0\n"))

/// Wave 0 idles first, and then the others do.
#define TAKES_TURNS(between)                                                   \
  "s_cmp_eq_u32 %3, 0\n s_cbranch_scc0 2f\n" EIGHT("s_nop 15\n") "2:\n" between \
  "s_cmp_eq_u32 %3, 0\n s_cbranch_scc1 3f\n" EIGHT("s_nop 15\n") "3:\n" between
LOOP(overlaps, TAKES_TURNS(""))
LOOP(takesTurns, TAKES_TURNS(BARRIER))

/// All waves start together, and those from the fifth on may go first.
#define RACE(priority)                                                         \
  "s_cmp_lt_u32 %3, 4\n s_cbranch_scc1 2f\n s_setprio " #priority "\n 2:\n"    \
  BARRIER EIGHT(MATRIX)
SEQUENCE(favoursOld, RACE(0))
SEQUENCE(favoursYoung, RACE(1))

SEQUENCE(nests, REPEAT("s20", "1", EIGHT("v_mov_b32 v20, 0\n"))
                REPEAT("s20", "1", "v_mov_b32 v20, 0\n" REPEAT("s21", "2", MATRIX)))
SEQUENCE(jumpsBackOnce, "s_branch 2f\n 1:\n s_branch 3f\n 2:\n" MATRIX "s_branch 1b\n 3:\n")
