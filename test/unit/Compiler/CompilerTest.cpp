#include "gemcut/Harness/ProblemIR/ProblemIR.h"

#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Harness/Problems/Random.h"
#include "gemcut/Runtime/Plan.h"
#include "gemcut/Support/Error.h"
#include "gemcut/Support/Text.h"

#include <gmock/gmock.h>

#include <future>

using namespace gemcut;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace {

Problem gemm(int64_t m, int64_t n, int64_t k) {
  return {.operation = GemmProblem{
              .m = m, .n = n, .k = k, .a = {k}, .b = {n}, .c = {n}, .d = {n}}};
}

Problem randomProblem(uint64_t seed) {
  Random random(seed, 0);
  return randomRequest(random).problem;
}

uint64_t workspaceOf(const Plan &plan) {
  const PlanBuffer &last = plan.buffers.back();
  return last.role == PlanBuffer::Role::Workspace ? last.bytes : 0;
}

TEST(Compiler, TheWorkspaceHoldsF32SlicesAndKeepsToItsCap) {
  constexpr uint64_t slice = uint64_t{32} * 32 * 4;
  Problem problem = gemm(32, 32, 8192);
  EXPECT_EQ(workspaceOf(compile(problem, {.splitK = 8})), 8 * slice);
  EXPECT_EQ(workspaceOf(compile(
                problem, {.splitK = 8, .maxWorkspaceBytes = 3 * slice - 1})),
            2 * slice);
  Plan none = compile(problem, {.maxWorkspaceBytes = 0});
  EXPECT_EQ(workspaceOf(none), 0U);
  EXPECT_EQ(none.launches.size(), 1U);
}

TEST(Compiler, AnEmptyOutputNeedsNoLaunch) {
  EXPECT_THAT(compile(gemm(0, 8, 8), {}).launches, testing::IsEmpty());
}

TEST(Compiler, GridsStayWithinTheHardwaresLimits) {
  for (const char *target : {"gfx942", "sm_80"}) {
    Launch launch =
        compile(gemm(1 << 21, 1 << 21, 16), {.target = target}).launches.at(0);
    EXPECT_LT(uint64_t{launch.grid[0]} * launch.block[0], uint64_t{1} << 31);
  }
}

TEST(Compiler, ThreadsGetTheSameBinary) {
  auto binary = [] {
    return compile(gemm(200, 100, 300), {}).binaries.at(0).contents;
  };
  std::future<std::string> other = std::async(std::launch::async, binary);
  EXPECT_EQ(binary(), other.get());
}

TEST(Compiler, TheFirstLegalScheduleIsTheDefault) {
  Problem problem = gemm(1000, 1000, 1000);
  CompileOptions options{.target = "sm_90"};
  std::vector<std::string> schedules = legalSchedules(problem, options);
  EXPECT_EQ(compile(problem, options).launches.at(0).schedule, schedules.at(0));
  options.schedule = schedules.back();
  EXPECT_EQ(compile(problem, options).launches.at(0).schedule,
            schedules.back());
}

// Partial sums are f32, so their kernel needs other resources than an unsplit
// one.
TEST(Compiler, SplitSchedulesAreLegalForThePartialSums) {
  CompileOptions options{
      .target = "sm_90", .schedule = "tile=192x192x64,waves=3x1", .splitK = 4};
  Problem problem = gemm(384, 384, 4096);
  EXPECT_THROW(legalSchedules(problem, options), Error);
  options.splitK = 1;
  EXPECT_NO_THROW(compile(problem, options));
}

TEST(Compiler, RefusalsNameTheirCause) {
  EXPECT_THAT([] { compile(gemm(8, 8, 8), {.target = "sm_20"}); },
              ThrowsMessage<Error>(HasSubstr("unknown target 'sm_20'")));
  EXPECT_THAT([] { emitStage(gemm(8, 8, 8), {}, "sass"); },
              ThrowsMessage<Error>(HasSubstr("unknown stage")));
  EXPECT_THAT([] { readMlirFunctions("\nfunc.func @f(", "in.mlir"); },
              ThrowsMessage<Error>(HasSubstr("in.mlir:2:")));
}

TEST(Compiler, MlirTextIsOneFunctionWithinTheWorkspacesCap) {
  auto refusal = [](const char *words) {
    return ThrowsMessage<Error>(HasSubstr(words));
  };
  EXPECT_THAT([] { compileMlir("", "in.mlir", {}); },
              refusal("in.mlir must hold one function"));
  EXPECT_THAT([] { compileMlir("func.func private @f()", "in.mlir", {}); },
              refusal("in.mlir:1:1: 'func.func' op must have a body"));
  EXPECT_THAT([] { compileMlir(std::string(9999, '['), "in.mlir", {}); },
              refusal("nest"));
  std::string endless = "!x = tensor<8xf32> func.func @f(%0: !x) -> !x {";
  for (int i = 0; i < 1001; ++i)
    endless += concat(" %", i + 1, " = arith.negf %", i, " : !x");
  EXPECT_THAT(
      [&] { compileMlir(endless + " return %1001 : !x }", "in.mlir", {}); },
      refusal("more than 1000 elementwise ops"));

  const char *chain = R"(!x = tensor<8x8xf16>
    func.func @f(%a: !x) -> !x {
      %0 = gemcut.gemm %a, %a : !x, !x -> !x
      %1 = gemcut.gemm %0, %a : !x, !x -> !x
      return %1 : !x
    })";
  EXPECT_EQ(
      workspaceOf(compileMlir(chain, "in.mlir", {.maxWorkspaceBytes = 128})),
      128U);
  EXPECT_THAT(
      [&] { compileMlir(chain, "in.mlir", {.maxWorkspaceBytes = 127}); },
      refusal("need 128 bytes of workspace, and the limit is 127"));
}

TEST(Compiler, ProblemsReadBackFromTheirIR) {
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Problem problem = randomProblem(seed);
    // These read back as functions.
    if (std::holds_alternative<GroupedGemmProblem>(problem.operation) ||
        std::holds_alternative<AttentionProblem>(problem.operation) ||
        problem.isQuantized())
      continue;
    // These are further ops.
    problem.epilogue = {};
    for (Prologue &prologue : problem.prologues)
      prologue = {.blockScales = prologue.blockScales};
    std::string text = emitStage(problem, {}, "gemcut");
    std::vector<Request> read = readMlirFunctions(text, "in.mlir");
    ASSERT_EQ(read.size(), 1U);
    // The IR does not hold the sizes that are read on the device.
    const auto *product = std::get_if<GemmProblem>(&problem.operation);
    if (!product || !hasSizesOnDevice(*product))
      EXPECT_EQ(multiplyAddsOf(read[0].problem), multiplyAddsOf(problem))
          << text;
    for (size_t i = 0; i < operandsOf(problem).size(); ++i)
      EXPECT_EQ(operandsOf(read[0].problem).at(i).span(),
                operandsOf(problem)[i].span())
          << text;
  }
}

// The simulator cannot run these, so their TMA recipes get the runtime's
// checks.
TEST(Compiler, HopperPlansAreValid) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Problem problem = randomProblem(seed);
    EXPECT_NO_THROW(validate(compile(problem, {.target = "sm_90"})))
        << toString(problem);
  }
}

} // namespace
