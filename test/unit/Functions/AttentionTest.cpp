// The faults that attention's references must find.

#include "Devices.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Harness/Reference/Verifier.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Support/Text.h"

#include <gmock/gmock.h>

using namespace gemcut;
using testing::HasSubstr;

namespace {

const std::string target = "gfx942";

Problem problemOf(const std::string &flags) {
  return readCommand(
             splitWords(
                 "attention --heads 2 --seq-q 40 --seq-k 300 --head-dim 16 " +
                 flags))
      .front()
      .problem;
}

template <typename Expected>
std::string failureOf(const Problem &compiled, const Expected &expected) {
  Plan plan = compile(compiled, {.target = target});
  std::unique_ptr<Device> device = test::openDevice(target);
  LoadedPlan loaded(*device, plan);
  Verifier verifier(*device, {.threads = 1, .onDevice = false});
  return Trial(verifier, expected, plan, {.repeat = false})
      .check([&](auto addresses) { loaded.launch(addresses); })
      .failure;
}

TEST(Attention, BothReferencesFindPlantedFaults) {
  const std::vector<std::pair<std::string, std::string>> faults = {
      {"--causal --window 199", "--causal --window 200"},
      {"--causal --top-left", "--causal"},
      {"--causal", ""},
      {"--scale 0.2525", ""},
      {"--softcap 30", ""}};
  for (const std::string direction : {" --dir fwd", " --dir bwd"}) {
    for (const auto &[wrongFlags, rightFlags] : faults) {
      SCOPED_TRACE(wrongFlags + direction);
      Problem wrong = problemOf(wrongFlags + direction),
              right = problemOf(rightFlags + direction);
      FunctionGraph function =
          importFunction(emitStage(right, {}, "gemcut"), "test.mlir", target);
      EXPECT_EQ(failureOf(right, right), "");
      EXPECT_EQ(failureOf(right, function), "");
      EXPECT_THAT(failureOf(wrong, right), HasSubstr("elements are wrong"));
      EXPECT_THAT(failureOf(wrong, function), HasSubstr("elements are wrong"));
    }
  }
}

} // namespace
