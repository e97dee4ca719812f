// A stand-in for a compiled kernel, into which a test can plant a fault. It
// takes its inputs from the device's memory, and scatters each product from the
// definition, where the verifier's reference gathers.

#ifndef GEMCUT_TEST_UNIT_VERIFY_MODELKERNEL_H
#define GEMCUT_TEST_UNIT_VERIFY_MODELKERNEL_H

#include "gemcut/Problems/Problem.h"
#include "gemcut/Runtime/Device.h"

namespace gemcut {

struct Habits {
  /// The last product of the output element at `victim` counts this often.
  int lastProductTimes = 1;
  int64_t victim = 0;
  /// Significand digits; zero means those of the problem's types.
  int inputDigits = 0, sumDigits = 0;
  bool truncatesInputs = false, truncatesSums = false, truncatesResult = false;
  /// Output elements outside these offsets are not stored.
  std::function<bool(int64_t)> stores;
  /// Stands in for the problem's epilogue, and may leave its operands unread.
  std::function<void(Epilogue &)> changeEpilogue;
  /// This vector runs along the wrong axis: rows for features, or the reverse.
  std::string turnedVector;
  bool forgetsGroups = false, reluPassesZero = false;
  /// The error of tanh, erf and exp, in units of the last place.
  float functionUlps = 0;
};

/// One for each of operandsOf(problem), then a workspace.
std::vector<PlanBuffer> modelBuffers(const Problem &problem);

void runModelKernel(Device &device, const Problem &problem,
                    std::span<const DeviceAddress> buffers,
                    const Habits &habits = {});

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_VERIFY_MODELKERNEL_H
