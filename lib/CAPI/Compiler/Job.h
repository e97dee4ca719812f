// One piece of work for the compiler, as bytes. They hold all that the answer
// depends on, so they are both what a worker is sent and the cache's key.

#ifndef GEMCUT_LIB_CAPI_COMPILER_JOB_H
#define GEMCUT_LIB_CAPI_COMPILER_JOB_H

#include "Handles.h"

namespace gemcut::capi {

enum class Task { Compile, ListSchedules };

std::string describeJob(Task task, const GemcutProblem &problem,
                        const GemcutOptions &options);

/// A serialised plan, or a line for each schedule.
std::string doJob(std::string_view job);

} // namespace gemcut::capi

#endif // GEMCUT_LIB_CAPI_COMPILER_JOB_H
