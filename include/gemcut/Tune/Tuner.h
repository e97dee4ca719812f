// Finds each problem's fastest right schedule by measurement. docs/tuning.md
// says how.

#ifndef GEMCUT_TUNE_TUNER_H
#define GEMCUT_TUNE_TUNER_H

#include "gemcut/Tune/Table.h"
#include "gemcut/Tune/Testbed.h"

namespace gemcut {

struct TuningTask {
  Problem problem;
  CompileOptions options;
};

struct TuningOutcome {
  /// What the table now holds.
  Tuning tuning;
  /// The candidates that this run added to `tuning.tried`.
  int64_t newlyTried = 0;
  /// What compiling and assembling them took, over all threads.
  double compileMs = 0;
  /// Whether the search reached its last candidate.
  bool isComplete = false;
  /// Why the compiler or the device cannot take the problem.
  std::string refusal;
  /// The microseconds of each schedule that this run timed.
  std::map<std::string, double> times;
  /// What went wrong in this run, by schedule.
  std::map<std::string, std::string> failures;
};

struct TunerOptions {
  /// Is read first, and gains each result at once.
  std::string tablePath;
  /// For each problem, counted from the top of the ranking.
  int64_t candidates = 32;
  /// Asked from several threads. Once it holds, no compilation starts. With it,
  /// every problem gets some candidates before any gets more.
  std::function<bool()> isOverBudget;
  /// For compiling. Zero leaves one core to the thread that drives the GPU.
  unsigned threads = 0;

  /// As legalSchedules and compile. Several threads call the second.
  std::function<std::vector<std::string>(const Problem &,
                                         const CompileOptions &)>
      rank;
  std::function<Plan(const Problem &, const CompileOptions &)> compile;

  /// Gets each task's number and outcome once, in order.
  std::function<void(size_t, const TuningOutcome &)> report;
  /// Gets each failure at once, with the schedule and what was wrong.
  std::function<void(const TuningTask &, const std::string &,
                     const std::string &)>
      complain;
};

/// Returns false if a candidate left the device unusable. The table then
/// rejects it, so a new process can go on from the first unreported task.
bool tune(std::span<const TuningTask> tasks, Testbed &testbed,
          const TunerOptions &options);

} // namespace gemcut

#endif // GEMCUT_TUNE_TUNER_H
