/* libgemcut-runtime.so: loads launch plans, and launches them on the caller's
 * stream. It holds no compiler. docs/c-api.md is the manual.
 *
 *   GemcutPlan *plan;
 *   GemcutModule *module;
 *   gemcutPlanLoad("out", &plan);                // from gemcut compile -o out
 *   gemcutModuleLoad(plan, &module);             // on the current device
 *   gemcutModuleLaunch(module, buffers, 3, stream);
 *
 * These rules hold for gemcut.h too:
 *  - A function that fails sets its results to null or zero.
 *  - A getter gives null or zero for a null handle or an index out of range.
 *    What it returns lives as long as the handle.
 *  - Any number of threads may use a handle through a pointer to const.
 *  - Handles may be destroyed in any order, and destroying null does nothing.
 *  - Functions and enumerators are only ever added.
 */

#ifndef GEMCUT_C_RUNTIME_H
#define GEMCUT_C_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Grows by one with each release that adds to these headers. */
#define GEMCUT_API_VERSION 2

/* GEMCUT_API_VERSION of the loaded library. */
uint32_t gemcutApiVersion(void);
/* The release, such as "0.1.0". */
const char *gemcutVersion(void);

/* 1 to 3, and 5, are also the exit statuses of the gemcut command. */
typedef enum GemcutStatus {
  GEMCUT_OK = 0,
  /* A kernel gave a wrong result, or the device or its driver failed. */
  GEMCUT_FAULT = 1,
  /* An argument is malformed, or asks for what Gemcut does not support. */
  GEMCUT_BAD_INPUT = 2,
  /* There is no such device, or it cannot run the plan's target. */
  GEMCUT_NO_DEVICE = 3,
  /* The host ran out of memory or threads. */
  GEMCUT_OUT_OF_MEMORY = 4,
  /* A defect in Gemcut. */
  GEMCUT_INTERNAL_ERROR = 5
} GemcutStatus;

/* Why the calling thread's latest failed call failed. It is never null, and
 * lives until that thread's next failure. */
const char *gemcutLastError(void);

/* -- Plans ---------------------------------------------------------------- */

/* A compiled problem: its binaries, and how to launch them. It never changes.
 * A plan is code, and needs the same trust. */
typedef struct GemcutPlan GemcutPlan;

/* `path` is a plan's folder, or its plan.json. */
GemcutStatus gemcutPlanLoad(const char *path, GemcutPlan **plan);
/* Creates `folder` if need be. */
GemcutStatus gemcutPlanSave(const GemcutPlan *plan, const char *folder);
/* The plan with its binaries as one block of bytes, which the plan owns. */
GemcutStatus gemcutPlanSerialize(const GemcutPlan *plan, const void **data,
                                 size_t *size);
/* Copies what it needs of `data`, and refuses a damaged block. */
GemcutStatus gemcutPlanDeserialize(const void *data, size_t size,
                                   GemcutPlan **plan);
void gemcutPlanDestroy(GemcutPlan *plan);

const char *gemcutPlanProblem(const GemcutPlan *plan);
/* The chip, without a target's counts. */
const char *gemcutPlanTarget(const GemcutPlan *plan);
/* The text of plan.json, which also has each launch's arguments. */
const char *gemcutPlanJson(const GemcutPlan *plan);

typedef enum GemcutRole {
  GEMCUT_ROLE_NONE = 0,
  GEMCUT_ROLE_INPUT = 1,
  GEMCUT_ROLE_OUTPUT = 2,
  GEMCUT_ROLE_IN_OUT = 3,
  /* Needs no contents, but each launch in flight needs its own. */
  GEMCUT_ROLE_WORKSPACE = 4,
  /* An input that stays as it was when gemcutModulePrepare read it. */
  GEMCUT_ROLE_CONSTANT = 5,
  /* What that makes of the constants. Launches only read it. */
  GEMCUT_ROLE_PREPARED = 6
} GemcutRole;

/* The memory that the caller provides, in the order that launches take it. */
size_t gemcutPlanBufferCount(const GemcutPlan *plan);
/* An operand's name, such as "a" or "bias", "prepared" or "workspace". */
const char *gemcutPlanBufferName(const GemcutPlan *plan, size_t buffer);
GemcutRole gemcutPlanBufferRole(const GemcutPlan *plan, size_t buffer);
/* As --type spells it, such as "f16". */
const char *gemcutPlanBufferType(const GemcutPlan *plan, size_t buffer);
/* From the first element to the end of the last. */
uint64_t gemcutPlanBufferBytes(const GemcutPlan *plan, size_t buffer);
/* The address must be a multiple of this. */
uint32_t gemcutPlanBufferAlignment(const GemcutPlan *plan, size_t buffer);
/* 0 for a constant that only the preparation reads. After that it may be freed,
 * and launches take null for it. */
int gemcutPlanLaunchesNeedBuffer(const GemcutPlan *plan, size_t buffer);
/* The tensor that a buffer holds: a size and a stride for each dimension.
 * Strides count elements, of a packed type too. Both lists are null for what
 * is no operand, and for a stored plan that does not record them. */
size_t gemcutPlanBufferRank(const GemcutPlan *plan, size_t buffer);
const int64_t *gemcutPlanBufferShape(const GemcutPlan *plan, size_t buffer);
const int64_t *gemcutPlanBufferStrides(const GemcutPlan *plan, size_t buffer);

/* Kernels that run in order on one stream. An empty output has none. */
size_t gemcutPlanLaunchCount(const GemcutPlan *plan);
const char *gemcutPlanLaunchKernel(const GemcutPlan *plan, size_t launch);
const char *gemcutPlanLaunchSchedule(const GemcutPlan *plan, size_t launch);
/* The index of the binary that holds the kernel. */
size_t gemcutPlanLaunchBinary(const GemcutPlan *plan, size_t launch);
/* Three numbers each. The grid counts workgroups. */
const uint32_t *gemcutPlanLaunchGrid(const GemcutPlan *plan, size_t launch);
const uint32_t *gemcutPlanLaunchBlock(const GemcutPlan *plan, size_t launch);
/* Of dynamic shared memory. */
uint32_t gemcutPlanLaunchSharedBytes(const GemcutPlan *plan, size_t launch);

size_t gemcutPlanBinaryCount(const GemcutPlan *plan);
/* A file name that ends in .hsaco or .ptx. */
const char *gemcutPlanBinaryName(const GemcutPlan *plan, size_t binary);
/* A zero follows the data, as the CUDA driver wants after PTX. */
const void *gemcutPlanBinaryData(const GemcutPlan *plan, size_t binary);
size_t gemcutPlanBinarySize(const GemcutPlan *plan, size_t binary);

/* -- Launching ------------------------------------------------------------ */

typedef enum GemcutPlatform {
  /* Only gemcut.h has the simulator. */
  GEMCUT_PLATFORM_SIMULATOR = 0,
  GEMCUT_PLATFORM_HIP = 1,
  GEMCUT_PLATFORM_CUDA = 2
} GemcutPlatform;

/* The target to compile for so that a plan suits GPU number `ordinal`, such as
 * "gfx942" or "sm_90". Counts follow where the GPU differs from that chip's
 * best-known product: "sm_90:units=114". The text lives as long as the library.
 */
GemcutStatus gemcutDeviceTarget(GemcutPlatform platform, int ordinal,
                                const char **target);

/* A plan whose binaries are on one GPU. */
typedef struct GemcutModule GemcutModule;

/* Loads `plan` on the calling thread's current HIP device or in its current
 * CUDA context, as the plan's target says. A thread with no context gets device
 * 0's primary one. Do this before a graph capture. */
GemcutStatus gemcutModuleLoad(const GemcutPlan *plan, GemcutModule **module);
/* The same on GPU number `ordinal`, whichever is current; with CUDA, in its
 * primary context. */
GemcutStatus gemcutModuleLoadOn(const GemcutPlan *plan, int ordinal,
                                GemcutModule **module);
/* The module's launches must have finished, and no graph may still hold one. */
void gemcutModuleDestroy(GemcutModule *module);

/* Queues the kernels that fill the prepared buffer from the constants, and
 * takes null for every other buffer. A plan that has such kernels refuses to
 * launch before this. Call it again for other constants. */
GemcutStatus gemcutModulePrepare(const GemcutModule *module,
                                 void *const *buffers, size_t count,
                                 void *stream);

/* Queues the plan on `stream`, a hipStream_t or CUstream (cudaStream_t) of the
 * module's device, where null is the default stream. `buffers` has a device
 * address for each of the plan's buffers; that of an empty one may be null.
 *
 * It neither allocates, loads nor waits, so a graph may capture it. It leaves
 * the thread's current device or context as it found it. */
GemcutStatus gemcutModuleLaunch(const GemcutModule *module,
                                void *const *buffers, size_t count,
                                void *stream);

/* A module's arguments for one set of buffers. Launching it saves checking the
 * addresses and encoding TMA descriptors each time. */
typedef struct GemcutBinding GemcutBinding;

GemcutStatus gemcutBindingCreate(const GemcutModule *module,
                                 void *const *buffers, size_t count,
                                 GemcutBinding **binding);
void gemcutBindingDestroy(GemcutBinding *binding);
/* As gemcutModuleLaunch. */
GemcutStatus gemcutBindingLaunch(const GemcutBinding *binding, void *stream);

/* -- Dynamic sizes -------------------------------------------------------- */

/* The plan of a function with `?` in its arguments' shapes takes a size for
 * each, in order. Its getters describe it at its hints, with the launches of
 * all its variants. A static plan takes no sizes. */
size_t gemcutPlanSizeCount(const GemcutPlan *plan);

/* These refuse sizes that contradict each other. */
GemcutStatus gemcutPlanBufferBytesAt(const GemcutPlan *plan, size_t buffer,
                                     const int64_t *sizes, size_t sizeCount,
                                     uint64_t *bytes);
/* The static plan at `sizes`, for a host that launches or simulates that. */
GemcutStatus gemcutPlanWithSizes(const GemcutPlan *plan, const int64_t *sizes,
                                 size_t sizeCount, GemcutPlan **sized);
/* As gemcutModuleLaunch, but it allocates on the host for new sizes. */
GemcutStatus gemcutModuleLaunchAt(const GemcutModule *module,
                                  const int64_t *sizes, size_t sizeCount,
                                  void *const *buffers, size_t count,
                                  void *stream);
GemcutStatus gemcutBindingCreateAt(const GemcutModule *module,
                                   const int64_t *sizes, size_t sizeCount,
                                   void *const *buffers, size_t count,
                                   GemcutBinding **binding);

#ifdef __cplusplus
}
#endif

#endif /* GEMCUT_C_RUNTIME_H */
