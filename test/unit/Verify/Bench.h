// Checks the model kernel with the verifier.

#ifndef GEMCUT_TEST_UNIT_VERIFY_BENCH_H
#define GEMCUT_TEST_UNIT_VERIFY_BENCH_H

#include "HostMemory.h"
#include "ModelKernel.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Harness/Problems/Random.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Harness/Reference/Verifier.h"

#include <gtest/gtest.h>

namespace gemcut {

using Addresses = std::span<const DeviceAddress>;

inline Problem problemOf(const std::string &line) {
  return readCommand(splitWords(line)).at(0).problem;
}

/// `afterwards` may follow the model kernel with mischief.
struct Bench {
  explicit Bench(std::unique_ptr<Device> owned, bool onDevice)
      : device(std::move(owned)), verifier(*device, {1, onDevice}) {}
  Bench() : Bench(std::make_unique<HostMemory>(), false) {}

  Verdict check(const Problem &problem, const Habits &habits = {},
                const Trial::Launch &afterwards = {}) {
    Plan plan = {.buffers = modelBuffers(problem)};
    for (const std::string &schedule : schedules)
      plan.launches.push_back({.schedule = schedule});
    return Trial(verifier, problem, plan, options)
        .check([&](Addresses buffers) {
          runModelKernel(*device, problem, buffers, habits);
          if (afterwards)
            afterwards(buffers);
        });
  }

  std::string failure(const std::string &line, const Habits &habits = {},
                      const Trial::Launch &afterwards = {}) {
    return check(problemOf(line), habits, afterwards).failure;
  }

  void passesRandomProblems(uint64_t count, double mostMultiplyAdds,
                            int64_t mostElements) {
    for (uint64_t index = 0; count > 0; ++index) {
      Random random(7, index);
      Problem problem = randomRequest(random).problem;
      if (index % 2)
        problem.epilogue = randomEpilogue(random, problem);
      int64_t elements = 0;
      for (const Operand &operand : operandsOf(problem))
        elements += operand.isOutput ? operand.elements() : 0;
      // The model kernel has no attention, and no quantised operands.
      if (isVerifiedAsFunction(problem) ||
          multiplyAddsOf(problem) > mostMultiplyAdds ||
          elements > mostElements ||
          std::holds_alternative<AttentionProblem>(problem.operation))
        continue;
      --count;
      options.seed = index;
      Verdict verdict = check(problem, {.truncatesSums = true});
      ASSERT_EQ(verdict.failure, "")
          << toString(problem) << " --seed " << index;
      std::string text = toString(problem);
      if (text.find("--device-") == text.npos &&
          text.find("--ragged") == text.npos)
        ASSERT_EQ(verdict.checked, uint64_t(elements)) << text;
    }
  }

  void catchesStrayWrites() {
    std::string gemm = "gemm --m 3 --n 5 --k 4 --ldd 8 --lda 6";
    struct Stray {
      size_t buffer;
      int64_t byte;
      const char *message;
    };
    for (Stray stray : std::initializer_list<Stray>{
             {2, -2, "a write landed 2 bytes before d"},
             {2, 42, "a write landed 0 bytes past the end of d"},
             {2, 4000, "a write landed 3958 bytes past the end of d"},
             {2, 14, "a write landed in a gap of d, at byte 14"},
             {0, 8, "a write landed in a gap of a, at byte 8"},
             {1, 6, "the input b was changed at byte 6"},
             {3, 64, "a write landed 0 bytes past the end of workspace"}})
      EXPECT_EQ(failure(gemm, {},
                        [&](Addresses at) {
                          device->fill(at[stray.buffer] + stray.byte, {}, 2);
                        }),
                stray.message);
  }

  void catchesASecondRunThatDiffers() {
    options.repeat = true;
    std::string gemm =
        "gemm --m 40 --n 30 --k 100 --type f32 --beta 1 --in-place";
    EXPECT_EQ(failure(gemm), "");
    // A change in the last bit is within the bound.
    int runs = 0;
    EXPECT_EQ(failure(gemm, {},
                      [&](Addresses at) {
                        std::byte low{};
                        device->download({&low, 1}, at[2] + 4000);
                        device->fill(at[2] + 4000, low ^ std::byte(runs++), 1);
                      }),
              "a second run gave other bits than the first");
  }

  std::unique_ptr<Device> device;
  Verifier verifier;
  TrialOptions options;
  /// What the model kernel claims to run.
  std::vector<std::string> schedules;
};

/// Spoils one element of an output.
inline Habits offAt(const std::string &output, int64_t offset) {
  return {.victim = offset, .spoiled = output, .spoilOutput = [](double value) {
            return value * 1.5 + (value < 0 ? -1 : 1);
          }};
}

inline testing::AssertionResult holds(const std::string &text,
                                      const std::string &part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << "in: " << text;
}

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_VERIFY_BENCH_H
