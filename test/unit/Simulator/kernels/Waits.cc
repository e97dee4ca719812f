// Pairs of kernels that differ only in whether a wait is enough.

#include "Gpu.h"

#define LOAD(to) PICK("global_load_dword ", "global_load_b32 ") to ", %0, off\n"
#define STORE PICK("global_store_dword", "global_store_b32") " %0, v29, off\n"
#define SCALAR_LOAD(to) PICK("s_load_dword ", "s_load_b32 ") to ", %1, 0\n"
#define LDS_READ(to) PICK("ds_read_b32 ", "ds_load_b32 ") to ", %2\n"
#define LDS_WRITE PICK("ds_write_b32", "ds_store_b32") " %2, v29\n"
#define USE(source) "v_mov_b32 v28, " source "\n"
#ifdef __GFX12__
#define WAIT_FOR_SCALARS(count) "s_wait_kmcnt " #count "\n"
#else
#define WAIT_FOR_SCALARS(count) WAIT_FOR_LDS(count)
#endif

SHARED volatile uint32_t words[256];

/// %0 and %1 are `data` in vector and scalar registers. %2 is the lane's word
/// of LDS, and %3 that of a lane in the other wave.
#define SEQUENCE(name, text) \
  KERNEL name(uint32_t *data) { \
    words[thread()] = 0; \
    barrier(); \
    asm volatile(text \
                 : \
                 : "v"(data), "s"(data), "v"(words + thread()), "v"(words + (thread() ^ lanes)) \
                 : "v20", "v21", "v28", "v29", "s20", "s21", "scc", "memory"); \
  }
#define PAIR(name, before, enough, tooLittle, after) \
  SEQUENCE(name##Right, before enough after) \
  SEQUENCE(name##Wrong, before tooLittle after)

PAIR(load, LOAD("v20") LOAD("v21"), WAIT_FOR_LOADS(1), WAIT_FOR_LOADS(2), USE("v20"))
PAIR(laterLoad, LOAD("v20") LOAD("v21"), WAIT_FOR_LOADS(0), WAIT_FOR_LOADS(1), USE("v21"))
PAIR(overwrite, LOAD("v28"), WAIT_FOR_LOADS(0), WAIT_FOR_LDS(0), USE("0"))
PAIR(otherQueue, LOAD("v20"), WAIT_FOR_LOADS(0), "", LDS_READ("v20"))
PAIR(ldsRead, LDS_READ("v20") LDS_WRITE, WAIT_FOR_LDS(1), WAIT_FOR_LOADS(0), USE("v20"))
PAIR(permute, "ds_bpermute_b32 v20, %2, v29\n", WAIT_FOR_LDS(0), WAIT_FOR_LDS(1), USE("v20"))
PAIR(scalarLoad, SCALAR_LOAD("s20") SCALAR_LOAD("s21"), WAIT_FOR_SCALARS(0), WAIT_FOR_SCALARS(1), USE("s20"))
// The scalar load may be the one that has finished.
PAIR(ldsBehindScalar, LDS_READ("v20") SCALAR_LOAD("s20"), WAIT_FOR_LDS(0), WAIT_FOR_LDS(1), USE("v20"))
// A counter holds 63, so the next load waits for the first. RDNA 4 would need a
// register for each.
#ifndef __GFX12__
PAIR(fullCounter, LOAD("v20") ".rept 62\n" LOAD("v21") ".endr\n", LOAD("v21"), "", USE("v20"))
#endif
// Only the second iteration uses what the first one loaded.
PAIR(nextIteration, "s_mov_b32 s20, 2\n 1:\n", WAIT_FOR_LOADS(0), "",
     USE("v20") WAIT_FOR_LOADS(0) LOAD("v20") "s_sub_u32 s20, s20, 1\n s_cmp_eq_u32 s20, 0\n s_cbranch_scc0 1b\n")
PAIR(storeBeforeBarrier, LDS_WRITE, WAIT_FOR_LDS(0), WAIT_FOR_LDS(1),
     BARRIER WAIT_FOR_LDS(0) PICK("ds_read_b32", "ds_load_b32") " v20, %3\n")
PAIR(readBeforeBarrier, PICK("ds_read_b32", "ds_load_b32") " v20, %3\n", WAIT_FOR_LDS(0), "", BARRIER LDS_WRITE)

// Each of these is right on some families only.
SEQUENCE(countsOnStore, LOAD("v20") STORE WAIT_FOR_LOADS(1) USE("v20"))
SEQUENCE(loadsTwice, LOAD("v20") LOAD("v20"))

#ifdef __GFX12__
PAIR(both, LOAD("v20") LOAD("v21") LDS_READ("v29"), "s_wait_loadcnt_dscnt 0x100\n", "s_wait_loadcnt_dscnt 0x001\n", USE("v20") USE("v29"))
#endif

#ifdef __GFX9__
PAIR(fullLdsCounter, LDS_READ("v20") ".rept 14\n" LDS_WRITE ".endr\n", LDS_WRITE, "", USE("v20"))
// That wait also finishes the first store before a barrier.
#define OTHER_STORE "ds_write_b32 %2, v29 offset:512\n"
PAIR(fullBeforeBarrier, LDS_WRITE ".rept 14\n" OTHER_STORE ".endr\n", OTHER_STORE, "", BARRIER "ds_read_b32 v20, %3\n" WAIT_FOR_LDS(0))

/// Loads the wave's words of LDS.
#define DIRECT_LOAD \
  "v_readfirstlane_b32 s20, %2\n s_mov_b32 m0, s20\n s_nop 4\n" DIRECT_OPCODE
#ifdef __gfx90a__
#define DIRECT_OPCODE "global_load_dword %0, off lds\n"
#else
#define DIRECT_OPCODE "global_load_lds_dword %0, off\n"
#endif
PAIR(direct, DIRECT_LOAD LOAD("v21"), WAIT_FOR_LOADS(1), WAIT_FOR_LOADS(2) WAIT_FOR_LDS(0), LDS_READ("v20"))
// The load stays in flight over one barrier.
PAIR(directBeforeBarrier, DIRECT_LOAD BARRIER, WAIT_FOR_LOADS(0) BARRIER, BARRIER WAIT_FOR_LOADS(0), "ds_read_b32 v20, %3\n")
#endif
