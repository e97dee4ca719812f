/* libgemcut.so: the compiler, the simulator and the verifier. It needs
 * libgemcut-runtime.so beside it, and follows the rules in runtime.h.
 * docs/c-api.md is the manual.
 *
 *   GemcutProblem *problem;
 *   GemcutOptions *options;
 *   GemcutPlan *plan;
 *   gemcutProblemParse("gemm --m 512 --n 512 --k 256 --bias", &problem);
 *   gemcutOptionsCreate(&options);
 *   gemcutOptionsSetTarget(options, "gfx950");
 *   if (gemcutCompile(problem, options, &plan) != GEMCUT_OK)
 *     puts(gemcutLastError());
 */

#ifndef GEMCUT_C_GEMCUT_H
#define GEMCUT_C_GEMCUT_H

#include "gemcut-c/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/* -- Lists of strings ----------------------------------------------------- */

typedef struct GemcutStrings GemcutStrings;

size_t gemcutStringsCount(const GemcutStrings *strings);
const char *gemcutStringsAt(const GemcutStrings *strings, size_t index);
void gemcutStringsDestroy(GemcutStrings *strings);

/* -- Problems ------------------------------------------------------------- */

/* What to compile. It never changes. */
typedef struct GemcutProblem GemcutProblem;

/* One problem as the gemcut command takes it, such as
 * "conv --n 1 --c 64 --k 64 --input 56x56 --filter 3x3 --pad 1". Its
 * --schedule, --split-k and --max-workspace hold where the options set none. */
GemcutStatus gemcutProblemParse(const char *text, GemcutProblem **problem);
/* One function in MLIR's text or bytecode, which is copied now and read when it
 * is used. `name` stands for it in messages, and may be null. */
GemcutStatus gemcutProblemFromMlir(const void *data, size_t size,
                                   const char *name, GemcutProblem **problem);
void gemcutProblemDestroy(GemcutProblem *problem);

/* The problem's canonical text, or the name of its MLIR. */
const char *gemcutProblemText(const GemcutProblem *problem);

/* -- Options -------------------------------------------------------------- */

/* How to compile. Wherever options are taken, null means the defaults. */
typedef struct GemcutOptions GemcutOptions;

GemcutStatus gemcutOptionsCreate(GemcutOptions **options);
void gemcutOptionsDestroy(GemcutOptions *options);

/* One of gemcutListTargets, perhaps with counts as gemcutDeviceTarget gives
 * them. The default is "gfx942". */
GemcutStatus gemcutOptionsSetTarget(GemcutOptions *options, const char *target);
/* One of gemcutListSchedules, or some of its fields. Null or "", the default,
 * leaves the choice to the tuning tables and then the cost model. Bare fields
 * are for all GEMMs and convolutions. A part such as ";1:tile=64x64x64" is for
 * the dispatch with that number, key or name; see gemcutListDispatches. */
GemcutStatus gemcutOptionsSetSchedule(GemcutOptions *options,
                                      const char *schedule);
/* The number of slices of k. With 0, the default, the cost model chooses. */
GemcutStatus gemcutOptionsSetSplitK(GemcutOptions *options, int64_t slices);
/* The default is UINT64_MAX, for no limit. */
GemcutStatus gemcutOptionsSetMaxWorkspace(GemcutOptions *options,
                                          uint64_t bytes);
/* Whether the built-in table of tuned schedules applies. By default it does. */
GemcutStatus gemcutOptionsSetUseTuning(GemcutOptions *options, int use);
/* A table from gemcutTune or the gemcut command, which goes before the built-in
 * one and is read with each compilation. "" means none, and null, the default,
 * $GEMCUT_TUNING_TABLE. */
GemcutStatus gemcutOptionsSetTuningTable(GemcutOptions *options,
                                         const char *path);
/* By default each compilation runs in a short-lived process, which no input can
 * take the host down with. In the host's own process, as a sandbox or a
 * debugger may need, damaged bytecode or a fatal error of LLVM ends the host.
 */
GemcutStatus gemcutOptionsSetInProcess(GemcutOptions *options, int inProcess);
/* Where compiled plans and kernels are kept; "" turns the cache off. Null, the
 * default, means $GEMCUT_CACHE, else $XDG_CACHE_HOME/gemcut, else
 * ~/.cache/gemcut. */
GemcutStatus gemcutOptionsSetCacheFolder(GemcutOptions *options,
                                         const char *folder);
/* The cache drops its least recently used entries to stay within this. 0, the
 * default, means $GEMCUT_CACHE_BYTES, else 1 GiB. */
GemcutStatus gemcutOptionsSetCacheLimit(GemcutOptions *options, uint64_t bytes);

/* -- Compiling ------------------------------------------------------------ */

GemcutStatus gemcutListTargets(GemcutStrings **targets);

/* GEMCUT_OK if gemcutCompile takes the problem with these options. Otherwise
 * GEMCUT_BAD_INPUT, and gemcutLastError says why not. It costs as much as
 * compiling, and leaves the plan in the cache. */
GemcutStatus gemcutCheckSupport(const GemcutProblem *problem,
                                const GemcutOptions *options);

/* Values for gemcutOptionsSetSchedule, the most promising first. Where there is
 * nothing to choose, the one value is "". */
GemcutStatus gemcutListSchedules(const GemcutProblem *problem,
                                 const GemcutOptions *options,
                                 GemcutStrings **schedules);

/* A dispatch is what one schedule is chosen for: a kernel, with any copies and
 * reductions that the schedule adds. Each string has a dispatch's key in tuning
 * tables, a space and its name. Its index is the dispatch's number. */
GemcutStatus gemcutListDispatches(const GemcutProblem *problem,
                                  const GemcutOptions *options,
                                  GemcutStrings **dispatches);

/* As gemcutListSchedules, for one dispatch. To use one, put that number and a
 * colon before it. */
GemcutStatus gemcutListDispatchSchedules(const GemcutProblem *problem,
                                         const GemcutOptions *options,
                                         size_t dispatch,
                                         GemcutStrings **schedules);

/* A parsed problem's buffers are its operands, and those of MLIR are the
 * function's arguments and then the results that are not updated in place. Any
 * workspace comes last. */
GemcutStatus gemcutCompile(const GemcutProblem *problem,
                           const GemcutOptions *options, GemcutPlan **plan);

/* How many of this process's look-ups of a whole plan the cache has answered,
 * and has not. */
uint64_t gemcutCacheHits(void);
uint64_t gemcutCacheMisses(void);

/* -- Simulating, verifying, timing and tuning ----------------------------- */

/* Runs a plan for an AMD target on the host, and returns when it is done.
 * `buffers` has host memory of gemcutPlanBufferBytes for each of the plan's
 * buffers, at any alignment. A workspace or an empty buffer may be null. */
GemcutStatus gemcutSimulate(const GemcutPlan *plan, void *const *buffers,
                            size_t count);
/* The same for gemcutModulePrepare. */
GemcutStatus gemcutSimulatePreparation(const GemcutPlan *plan,
                                       void *const *buffers, size_t count);

/* A GPU or the simulator, on which plans are tried with Gemcut's own stream,
 * buffers and random data. Calls on one testbed take turns, and leave the
 * thread's current device or context as they found it. */
typedef struct GemcutTestbed GemcutTestbed;

/* The simulator ignores `ordinal`, and takes a plan for any AMD target. */
GemcutStatus gemcutTestbedCreate(GemcutPlatform platform, int ordinal,
                                 GemcutTestbed **testbed);
void gemcutTestbedDestroy(GemcutTestbed *testbed);

/* Compares every element that `plan` computes with the reference for `problem`.
 * A wrong one is GEMCUT_FAULT. A plan with dynamic sizes runs at its hints. The
 * testbed reads MLIR in the host's process, so give it only what has compiled.
 */
GemcutStatus gemcutTestbedVerify(const GemcutTestbed *testbed,
                                 const GemcutProblem *problem,
                                 const GemcutPlan *plan);

/* The median time of one run on operands that are not in the cache, as gemcut
 * bench measures it. The simulator's figure is a prediction. */
GemcutStatus gemcutTestbedTime(const GemcutTestbed *testbed,
                               const GemcutProblem *problem,
                               const GemcutPlan *plan, double *microseconds);

/* Times the first `candidates` schedules of each dispatch on the testbed's GPU,
 * and adds the fastest that verifies to the options' tuning table, which need
 * not exist. What the table already holds is not timed again. GEMCUT_FAULT
 * means that a candidate was wrong or faulted; the table then rejects it. */
GemcutStatus gemcutTune(const GemcutTestbed *testbed,
                        const GemcutProblem *problem,
                        const GemcutOptions *options, int64_t candidates);

#ifdef __cplusplus
}
#endif

#endif /* GEMCUT_C_GEMCUT_H */
