#include "Host.h"

namespace gemcut {
namespace {

class Testbed : public Host,
                public testing::WithParamInterface<GemcutPlatform> {
protected:
  Testbed() {
    setenv("GEMCUT_CUDA_LIBRARY", CUDA_MODEL, 1);
    if (GetParam() == GEMCUT_PLATFORM_CUDA)
      gemcutOptionsSetTarget(options, "sm_90");
    owned = own(gemcutTestbedDestroy, gemcutTestbedCreate, GetParam(), 0);
    testbed = owned.get();
  }

  Owned<GemcutTestbed> owned;
  const GemcutTestbed *testbed = nullptr;
};

INSTANTIATE_TEST_SUITE_P(On, Testbed,
                         testing::Values(GEMCUT_PLATFORM_SIMULATOR,
                                         GEMCUT_PLATFORM_CUDA));

TEST_P(Testbed, PassesOnlyTheRightPlan) {
  auto problem = parse(smallGemm);
  auto plan = compile(problem);
  EXPECT_THAT(gemcutTestbedVerify(testbed, problem.get(), plan.get()), IsOk());
  auto doubled = parse(std::string(smallGemm) + " --alpha 2");
  EXPECT_THAT(gemcutTestbedVerify(testbed, doubled.get(), plan.get()),
              Fails(GEMCUT_FAULT, "wrong"));
  EXPECT_THAT(
      gemcutTestbedVerify(testbed, fromMlir(smallGemmMlir).get(), plan.get()),
      Fails(GEMCUT_BAD_INPUT, "not MLIR"));

  double microseconds = 0;
  EXPECT_THAT(
      gemcutTestbedTime(testbed, problem.get(), plan.get(), &microseconds),
      IsOk());
  EXPECT_GT(microseconds, 0);
}

TEST_P(Testbed, RefusesAnotherVendorsPlan) {
  bool isCuda = GetParam() == GEMCUT_PLATFORM_CUDA;
  gemcutOptionsSetTarget(options, isCuda ? "gfx942" : "sm_80");
  auto problem = parse(smallGemm);
  EXPECT_THAT(
      gemcutTestbedVerify(testbed, problem.get(), compile(problem).get()),
      Fails(GEMCUT_NO_DEVICE, "the plan is for"));
}

} // namespace
} // namespace gemcut
