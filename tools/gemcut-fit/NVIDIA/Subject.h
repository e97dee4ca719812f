// A problem as NVIDIA's cost models see it, under any schedule.

#ifndef GEMCUT_TOOLS_FIT_NVIDIA_SUBJECT_H
#define GEMCUT_TOOLS_FIT_NVIDIA_SUBJECT_H

#include "Target/NVIDIA/Schedule/NvidiaCostModel.h"

#include "gemcut/Harness/Problems/Reading.h"

#include <memory>

namespace gemcut::fit {

/// The kernels that one schedule gives a problem.
struct Kernels {
  double microseconds(const schedule::NvidiaRates &rates) const;

  /// With all the fields that the compiler prints.
  std::string schedule;
  /// Whether the search may make it the default.
  bool isEligible = true;
  std::vector<schedule::CopyWork> copies;
  /// The members of each launch.
  std::vector<std::vector<schedule::WgmmaWork>> wgmma;
  std::vector<std::vector<schedule::DirectWork>> direct;
  std::vector<std::vector<schedule::StagedWork>> staged;
};

/// Its functions throw an Error for what they cannot take.
class Subject {
public:
  /// `command` is a problem of one dispatch. A bandwidth of zero stands for
  /// that of the chip's record.
  Subject(std::string_view command, const std::string &target,
          int64_t gigabytesPerSecond = 0);
  ~Subject();

  const Request &request() const;
  /// A field that is left out is one.
  Kernels kernelsFor(std::string_view fields) const;
  /// All that the search considers, in the order of the built-in rates.
  std::vector<Kernels> candidates() const;

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace gemcut::fit

#endif // GEMCUT_TOOLS_FIT_NVIDIA_SUBJECT_H
