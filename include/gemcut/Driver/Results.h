// What became of each problem, and how the driver shows it.

#ifndef GEMCUT_DRIVER_RESULTS_H
#define GEMCUT_DRIVER_RESULTS_H

#include "gemcut/Problems/Reading.h"

namespace gemcut {

/// One problem on one target.
struct Case {
  Request request;
  std::string target;
  /// Of the random data, and of the choice of sampled workgroups.
  uint64_t seed = 0;
  /// The place of request.schedule among the legal ones, where several are
  /// timed.
  std::optional<int> rank;
};

/// Microseconds on hardware.
struct Measurement {
  double microseconds = 0;
  /// The interquartile range as a share of that.
  double spread = 0;
};

struct Result {
  enum class Status { Pass, Fail, Refused };

  Case subject;
  /// sim, hip or cuda; none where nothing runs.
  std::string device = "none";
  Status status = Status::Pass;
  /// Why it did not pass.
  std::string message;

  double compileMs = 0;
  int kernels = 0;
  /// Of each launch.
  std::vector<std::string> schedules;
  uint64_t workspaceBytes = 0;
  /// Where its files went.
  std::string folder;
  /// The stage that --emit asked for.
  std::string emitted;
  /// The kernel that `launch` ran, which stands in for a problem.
  std::string foreignKernel;

  /// The output elements that were compared.
  std::optional<uint64_t> checked;
  bool sampled = false;
  /// From the simulator.
  std::optional<double> estimatedUs;
  uint64_t matrixInstructions = 0;
  std::optional<Measurement> time, vendorTime;
  /// The library and its algorithm, or why there is no time for it.
  std::string vendor;
};

/// A command that runs the case again.
std::string reproducerOf(const Result &result);

/// One line.
std::string toJson(const Result &result);

/// Rows can be printed as they come, since the widths are fixed beforehand.
struct Table {
  size_t nameWidth = 4;
  bool hasEstimates = false, hasTimes = false, hasVendor = false;
  /// Each problem has a row for each of several schedules.
  bool listsSchedules = false;

  std::string header() const;
  std::string row(const Result &result) const;
};

/// One line: how many passed, and the median compile time.
std::string tallyOf(std::span<const Result> results);

/// The tally, then each target's totals weighted by count and geometric
/// means. Where several schedules were timed, totals count the first.
std::string summaryOf(std::span<const Result> results);

/// 1 if any failed, else 2 if any was refused, else 0.
int exitStatusOf(std::span<const Result> results);

} // namespace gemcut

#endif // GEMCUT_DRIVER_RESULTS_H
