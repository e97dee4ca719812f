// Each returns the exit status, or throws an Error before it starts work.

#ifndef GEMCUT_TOOLS_GEMCUT_COMMANDS_H
#define GEMCUT_TOOLS_GEMCUT_COMMANDS_H

#include "Options.h"
#include "gemcut/Driver/Driver.h"

namespace gemcut::driver {

/// compile, run, bench and fuzz.
int runSweep(const Options &options, CompileFunction compiler);

/// For --alone: the first launch waits for the end of the run before it.
inline void keepRunsApart(Plan &plan) {
  if (!plan.launches.empty())
    plan.launches.front().isDependentLaunch = false;
}

/// run, bench and inspect also take a plan's folder in place of problems.
bool namesStoredPlan(const Options &options);
int runStoredPlan(const Options &options);

int runLaunch(const Options &options);
int runSelfTest(const Options &options);

int runInspect(const Options &options, CompileFunction compiler);
int runTune(const Options &options, CompileFunction compiler);
int runMerge(const Options &options);
int runRead(const Options &options);
int runCompare(const Options &options);
int runReport(const Options &options);
int runList(const Options &options);
int runCompletion(const Options &options);

} // namespace gemcut::driver

#endif // GEMCUT_TOOLS_GEMCUT_COMMANDS_H
