// Checks what kernels compute, element by element. docs/verification.md says
// how.
//
//   Verifier verifier(device);
//   Trial trial(verifier, problem, plan);
//   Verdict verdict = trial.check(LoadedPlan(device, plan));

#ifndef GEMCUT_HARNESS_REFERENCE_VERIFIER_H
#define GEMCUT_HARNESS_REFERENCE_VERIFIER_H

#include "gemcut/Harness/Problems/Problem.h"
#include "gemcut/Harness/Reference/DataKind.h"
#include "gemcut/Runtime/Device.h"

#include <optional>

namespace gemcut {

class LoadedPlan;

namespace verify {
struct Graph;
class Runner;
class Setup;
} // namespace verify

/// A function as the reference evaluates it. Import.h makes one from MLIR.
using FunctionGraph = std::shared_ptr<const verify::Graph>;

double multiplyAddsOf(const FunctionGraph &function);

struct VerifierOptions {
  /// For work on the host. Zero means one for each core.
  unsigned threads = 0;
  /// Whether the device runs the generator, the reference and the comparison.
  /// By default a GPU does, if the build has them for its chip, but leaves the
  /// reference of a small function to the host.
  std::optional<bool> onDevice;
};

/// What the trials on one device share. It must not outlive the device.
class Verifier {
public:
  explicit Verifier(Device &device, const VerifierOptions &options = {});
  ~Verifier();

private:
  friend class Trial;
  std::unique_ptr<verify::Runner> runner;
};

/// Whether each output element follows from a few workgroups' work, which is
/// not so behind a reduction across workgroups.
bool canBeSampled(const Problem &problem);
/// Nor is it so where one kernel reads what another wrote, but for split-K.
bool canBeSampled(const FunctionGraph &function, const Plan &plan);

struct TrialOptions {
  uint64_t seed = 0;
  DataKind data = DataKind::Ordinary;
  /// Whether a second run must give the same bits. By default on GPUs.
  std::optional<bool> repeat;
  /// Makes the simulator run only the first, the last and this many other
  /// workgroups of each launch, over lazily backed memory. What
  /// cannot be sampled runs whole all the same.
  std::optional<uint64_t> sampledWorkgroups;
};

struct Verdict {
  /// Empty if all is well.
  std::string failure;
  bool sampled = false;
  /// The elements of all outputs that were compared.
  uint64_t checked = 0;
};

/// A problem's or a function's operands and workspace on a device, with random
/// inputs, poisoned outputs and guard bands. It must not outlive its verifier.
class Trial {
public:
  /// Queues the kernels on the given addresses, one for each PlanBuffer.
  using Launch = std::function<void(std::span<const DeviceAddress>)>;

  /// Throws a Fault if the plan's buffers do not fit `problem`, and BadInput if
  /// no check could tell a wrong result from a right one. The launches'
  /// schedules say which matrix instructions' rounding to expect.
  Trial(Verifier &verifier, const Problem &problem, const Plan &plan,
        const TrialOptions &options = {});
  /// For kernels that have no plan, such as another library's.
  Trial(Verifier &verifier, const Problem &problem,
        std::span<const PlanBuffer> buffers, const TrialOptions &options = {});
  /// The plan's buffers are the function's arguments, the results that are not
  /// updated in place, and any workspace. The data is always ordinary.
  Trial(Verifier &verifier, const FunctionGraph &function, const Plan &plan,
        const TrialOptions &options = {});
  ~Trial();

  /// A device's fault is thrown. So is BadInput, where a function's right
  /// results turn out too loose to judge by.
  Verdict check(const Launch &launch);
  /// The same, but a deep function is checked kernel by kernel.
  Verdict check(const LoadedPlan &loaded);

  /// For each PlanBuffer, the sizes that it holds for the kernels to read, such
  /// as those of ragged groups. Most hold none.
  std::vector<std::vector<int32_t>> sizesOnDevice() const;

  /// Writes each operand as `folder`/NAME.npy, as it is now.
  void saveOperands(const std::string &folder);

  /// Refills the inputs with every significand bit random, since a chip's speed
  /// depends on its data, and returns the buffers. Sizes on the device stay. No
  /// check need come first, and none may follow.
  std::vector<DeviceAddress> prepareForTiming();

private:
  TrialOptions options;
  std::unique_ptr<verify::Setup> setup;
};

} // namespace gemcut

#endif // GEMCUT_HARNESS_REFERENCE_VERIFIER_H
