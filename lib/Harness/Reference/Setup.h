// A trial's memory, and the words for what went wrong in it.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_SETUP_H
#define GEMCUT_LIB_HARNESS_REFERENCE_SETUP_H

#include "Judge.h"
#include "gemcut/Harness/Problems/Operands.h"

namespace gemcut {
class SimulatorDevice;
} // namespace gemcut

namespace gemcut::verify {

/// An operand or the workspace, in an allocation of its own.
struct Buffer {
  Operand operand;
  /// The address is an odd multiple of this, so it promises no more.
  int64_t alignment = 1;
  Region region{};
  DeviceAddress allocation = 0;
  /// The elements that sizes on the device leave in use.
  int64_t usedElements = 0;
  /// Of an operand that is an output.
  std::unique_ptr<Judge> judge;
  /// What a Listed source points to.
  std::vector<int32_t> list;
  Expectations::Derivation derivation;
  bool isWorkspace = false;
  /// Under which an output's first contents are saved, unless they are poison.
  std::string initialName;
};

class Setup {
public:
  Setup(Runner &runner, const Problem &problem, const Plan &plan,
        const TrialOptions &options);
  /// The plan's buffers are the arguments, the results that do not update one,
  /// and any workspace.
  Setup(Runner &runner, const FunctionGraph &unseeded, const Plan &plan,
        uint64_t seed);
  Setup(const Setup &) = delete;
  ~Setup() { release(); }

  /// Gives each buffer new memory with its first contents. Pages of `lazy` get
  /// theirs when they are touched.
  void allocate(SimulatorDevice *lazy = nullptr);

  /// One for each of the plan's buffers.
  std::vector<DeviceAddress> addresses() const;

  /// The one that can paint and inspect `buffer`.
  Runner &runnerFor(const Buffer &buffer) const {
    return buffer.list.empty() ? runner : *host;
  }

  /// `findings` are those of comparing `output`.
  std::string describeWrongResults(const Buffer &output,
                                   const Findings &findings) const;
  /// `item` counts from the start of the first guard band.
  static std::string describeStrayWrite(const Buffer &buffer, int64_t item);
  /// The same for a cell that an inspection found changed.
  std::string describeChange(const Buffer &buffer, int64_t item) const;

  Runner &runner;
  /// Runs nothing on the device.
  std::unique_ptr<Runner> host;
  /// Null for a problem. The judges read it.
  std::shared_ptr<Graph> function;
  /// The operands come before the workspace.
  std::vector<Buffer> buffers;
  size_t operandCount = 0;
  /// For each of the plan's buffers, its index in `buffers`.
  std::vector<size_t> planOrder;
  /// Whether the first and the last workgroup have work to do.
  bool hasFixedGrid = true;
  /// Whether it is known where those workgroups write. If not, a sample that
  /// misses an end of an output is no failure, and no check either.
  bool knowsGrid = true;
  /// How far from the output's ends those workgroups may stay, in elements.
  /// Backward-data goes by stride phases, and an end may lie in any of them.
  int64_t phaseSpan = 0;

private:
  void addOperands(const Problem &member, const std::string &suffix,
                   Expectations expected);
  size_t indexFor(const PlanBuffer &wanted);
  size_t addWorkspace(const PlanBuffer &wanted);
  void release();
};

/// The shape of an operand's .npy file, where groups are part of the channels.
std::vector<int64_t> logicalShape(const Operand &operand);

/// Runs some workgroups on the simulator, and judges all that they wrote. Gives
/// nothing where only a whole run can tell.
std::optional<Verdict> checkSample(Setup &setup, const Trial::Launch &launch,
                                   const TrialOptions &options);

void saveOperands(const Setup &setup, const std::string &folder);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_SETUP_H
