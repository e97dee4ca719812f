#include "Devices.h"
#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Runtime/LoadedPlan.h"

#include <gmock/gmock.h>

using namespace gemcut;
using namespace gemcut::test;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

constexpr int layers = 40, faultyLayer = 20;

/// Each layer gives %yN. `fault` makes that of one layer from its %t.
std::string network(const std::string &fault = "") {
  std::string text = "!x = tensor<24x64xf16>  !w = tensor<64x64xf16>\n"
                     "func.func @f(%y0: !x, %w: !w) -> !x {\n";
  for (int i = 1; i <= layers; ++i) {
    bool isFaulty = i == faultyLayer && !fault.empty();
    text += concat("%p", i, " = gemcut.gemm %y", i - 1, ", %w : !x, !w -> !x\n",
                   isFaulty ? "%t" : concat("%y", i), " = math.cos %p", i,
                   " : !x\n", isFaulty ? fault : "");
  }
  return concat(text, "return %y", layers, " : !x }");
}

struct Bench {
  explicit Bench(const std::string &compiled,
                 const std::string &target = "gfx942")
      : device(openDevice(target)),
        loaded(*device, compileMlir(compiled, "test.mlir", {.target = target})),
        verifier(*device, {.threads = 1, .onDevice = false}),
        trial(verifier, importFunction(network(), "test.mlir", target),
              loaded.plan()) {}

  std::unique_ptr<Device> device;
  LoadedPlan loaded;
  Verifier verifier;
  Trial trial;
};

TEST(Checkpoints, JudgeWhatIsTooDeepAsAWhole) {
  Bench whole(network());
  EXPECT_THAT(
      [&] { whole.trial.check([&](auto at) { whole.loaded.run(at); }); },
      ThrowsMessage<Error>(HasSubstr("cannot verify out0")));
  for (const char *target : {"gfx942", "sm_90"}) {
    Bench bench(network(), target);
    Verdict verdict = bench.trial.check(bench.loaded);
    EXPECT_EQ(verdict.failure, "") << target;
    EXPECT_EQ(verdict.checked, 24 * 64 * bench.loaded.plan().launches.size());
  }
}

TEST(Checkpoints, NameTheLaunchThatGetsARowWrong) {
  Bench bench(network(R"(%row = arith.constant dense<2.0> : tensor<1x64xf16>
    %y20 = tensor.insert_slice %row into %t[23, 0] [1, 64] [1, 1]
      : tensor<1x64xf16> into !x
  )"));
  // The row is overwritten behind its checkpoint, so the next one shows it.
  EXPECT_THAT(bench.trial.check(bench.loaded).failure,
              HasSubstr("stores the result of math.cos at test.mlir:46:8 with "
                        "64 of 1536 elements wrong; the first is [23,0] = "));
}

TEST(Checkpoints, NeverPassALayerThatIsWrongThroughout) {
  Bench bench(network(R"(%more = arith.constant dense<1.05> : !x
    %y20 = arith.mulf %t, %more : !x
  )"));
  EXPECT_THAT([&] { bench.trial.check(bench.loaded); },
              ThrowsMessage<Error>(HasSubstr("could be confirmed")));
}

} // namespace
