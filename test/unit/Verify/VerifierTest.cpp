#include "gemcut/Verify/Verifier.h"
#include "HostMemory.h"
#include "ModelKernel.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Problems/Random.h"
#include "gemcut/Support/Error.h"
#include "gemcut/Verify/Npy.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>

using namespace gemcut;

namespace {

using Addresses = std::span<const DeviceAddress>;

Problem problemOf(const std::string &line) {
  return readCommand(splitWords(line)).at(0).problem;
}

/// Checks the model kernel, which `afterwards` may follow with mischief.
struct Bench {
  explicit Bench(std::unique_ptr<SimulatorDevice> owned, bool onDevice)
      : device(std::move(owned)), verifier(*device, {1, onDevice}) {}
  Bench() : Bench(std::make_unique<HostMemory>(), false) {}

  Verdict check(const Problem &problem, const Habits &habits = {},
                const Trial::Launch &afterwards = {}) {
    return Trial(verifier, problem, modelBuffers(problem), options)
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
      int64_t elements = operandsOf(problem).back().elements();
      if (multiplyAddsOf(problem) > mostMultiplyAdds || elements > mostElements)
        continue;
      --count;
      options.seed = index;
      Verdict verdict =
          check(problem, {.truncatesSums = problem.type != ElementType::F64});
      ASSERT_EQ(verdict.failure, "") << toString(problem);
      ASSERT_EQ(verdict.checked, uint64_t(elements)) << toString(problem);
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

  std::unique_ptr<SimulatorDevice> device;
  Verifier verifier;
  TrialOptions options;
};

testing::AssertionResult holds(const std::string &text, const char *part) {
  return testing::AssertionResult(text.find(part) != std::string::npos)
         << "in: " << text;
}

TEST(Verifier, PassesRightResultsOfEveryKind) {
  Bench().passesRandomProblems(800, 1e6, 5000);
}

TEST(Verifier, AllowsTruncatingAddersAndTf32AtAnyLength) {
  Bench bench;
  for (std::string k : {"1", "7", "128", "129", "5000", "300000"}) {
    std::string gemm = "gemm --m 3 --n 2 --out-type f32 --k " + k + " --type ";
    for (const char *type : {"f16", "bf16", "f32"})
      EXPECT_EQ(bench.failure(gemm + type, {.truncatesSums = true}), "") << k;
    EXPECT_EQ(bench.failure(gemm + "tf32", {.inputDigits = 11,
                                            .truncatesInputs = true,
                                            .truncatesSums = true}),
              "")
        << k;
  }
}

TEST(Verifier, CatchesOneDroppedOrDoubledProduct) {
  Bench bench;
  for (std::string rest :
       {"1 --type f16", "128 --type bf16", "1024 --type bf16",
        "128 --type tf32", "16384 --type f16", "4096 --type i8",
        "1024 --type i8 --out-type i8", "65536 --type f64",
        "1000000 --type bf16 --out-type f32", "1000000 --type f32",
        "300000 --type f64"})
    for (int times : {0, 2}) {
      ++bench.options.seed;
      EXPECT_TRUE(holds(bench.failure("gemm --m 2 --n 1 --k " + rest,
                                      {.lastProductTimes = times, .victim = 1}),
                        "1 of 2 elements are wrong; the first is d[0,1,0] = "))
          << rest;
    }
}

TEST(Verifier, NamesTheWrongElementInLogicalOrder) {
  std::string conv =
      "conv --n 2 --c 4 --k 6 --groups 2 --input 5x7 --filter 2x3";
  Habits habits = {.lastProductTimes = 0, .victim = 47};
  Bench bench;
  EXPECT_TRUE(holds(bench.failure(conv, habits), "y[0,5,1,2]"));
  EXPECT_TRUE(
      holds(bench.failure(conv + " --dir bwd-weight", habits), "w[3,1,1,2]"));
}

TEST(Verifier, CatchesLostPrecision) {
  Bench bench;
  for (std::string k : {"16", "128", "129", "4096"}) {
    std::string gemm = "gemm --m 16 --n 16 --k " + k;
    EXPECT_NE(bench.failure(gemm + " --type f32", {.inputDigits = 11}), "")
        << k;
    EXPECT_NE(bench.failure(gemm + " --type f64", {.inputDigits = 24}), "")
        << k;
    EXPECT_NE(bench.failure(gemm, {.sumDigits = 11}), "") << k;
    EXPECT_NE(bench.failure(gemm + " --type bf16", {.truncatesResult = true}),
              "")
        << k;
  }
}

TEST(Verifier, CatchesAnElementThatWasNeverWritten) {
  Habits habits = {.stores = [](int64_t at) { return at != 7; }};
  for (std::string rest : {"--k 0", "--k 9 --type i8", "--k 9 --type f64"})
    EXPECT_TRUE(holds(Bench().failure("gemm --m 3 --n 5 " + rest, habits),
                      "(the poison)"))
        << rest;
}

TEST(Verifier, CatchesStrayWrites) { Bench().catchesStrayWrites(); }

TEST(Verifier, CatchesASecondRunThatDiffers) {
  Bench().catchesASecondRunThatDiffers();
}

TEST(Verifier, StrayReadsGiveNaN) {
  Bench bench;
  Problem problem = problemOf("gemm --m 1 --n 1 --k 4 --ldb 2");
  for (int shift : {-2, 2}) { // Into the guard band, and into the gaps.
    Trial trial(bench.verifier, problem, modelBuffers(problem));
    Verdict verdict = trial.check([&](Addresses at) {
      runModelKernel(*bench.device, problem, {{at[0], at[1] + shift, at[2]}});
    });
    EXPECT_TRUE(holds(verdict.failure, "nan"));
  }
}

TEST(Verifier, TheOutputAndTheWorkspaceStartAsNaN) {
  Bench bench;
  Problem problem = problemOf("gemm --m 4 --n 4 --k 1 --type f32");
  Trial trial(bench.verifier, problem, modelBuffers(problem));
  trial.check([&](Addresses at) {
    for (DeviceAddress address : at.subspan(2)) {
      std::vector<float> values(16);
      bench.device->download(std::as_writable_bytes(std::span(values)),
                             address);
      for (float value : values)
        EXPECT_TRUE(std::isnan(value));
    }
  });
}

TEST(Verifier, OperandsHaveExactlyTheStatedAlignment) {
  for (uint64_t alignment : {1, 4, 16, 4096})
    Bench().failure(
        "gemm --m 2 --n 2 --k 2 --align " + std::to_string(alignment), {},
        [&](Addresses at) {
          for (DeviceAddress address : at.first(3))
            EXPECT_EQ(address & -address, std::max<uint64_t>(alignment, 2));
        });
}

TEST(Verifier, RefusesAPlanThatWantsMoreThanTheProblemHas) {
  Bench bench;
  Problem problem = problemOf("gemm --m 2 --n 2 --k 2");
  for (PlanBuffer buffer : {PlanBuffer{.name = "a", .bytes = 10},
                            {.name = "a", .bytes = 8, .alignment = 32},
                            {.name = "c", .bytes = 8}})
    EXPECT_THROW(Trial(bench.verifier, problem, {&buffer, 1}), Error);
}

using Change = std::function<void(Epilogue &)>;

TEST(Epilogues, ALostTermShowsInEveryType) {
  std::vector<Change> changes = {
      [](Epilogue &tail) { tail.bias = false; },
      [](Epilogue &tail) { tail.alphaVector = false; },
      [](Epilogue &tail) { tail.scaleA = ScaleShape::None; },
      [](Epilogue &tail) { tail.scaleB = ScaleShape::None; },
      [](Epilogue &tail) { tail.scaleC = false; },
      [](Epilogue &tail) { tail.scaleD = false; },
      [](Epilogue &tail) { tail.residual = false; },
      [](Epilogue &tail) { tail.activation = Activation::None; }};
  Bench bench;
  for (std::string rest :
       {"0 --scale-a scalar", "9", "3000 --type bf16", "100 --type tf32",
        "70 --type f64", "500 --type i8", "500 --type i8 --out-type i8"}) {
    std::string gemm =
        "gemm --m 6 --n 7 --alpha-vec --scale-a vector --scale-b scalar --beta "
        "2 --scale-c --bias --residual --activation relu --scale-d --k " +
        rest;
    EXPECT_EQ(bench.failure(gemm), "") << rest;
    for (size_t i = 0; i < changes.size(); ++i) {
      bool scalesNothing = rest.starts_with("0") && i >= 1 && i <= 3;
      EXPECT_EQ(bench.failure(gemm, {.changeEpilogue = changes[i]}).empty(),
                scalesNothing)
          << rest << ", change " << i;
    }
  }
}

TEST(Epilogues, AVectorOnTheWrongAxisShows) {
  Bench bench;
  for (const char *name : {"alpha_vec", "scale_a", "scale_b", "bias"})
    EXPECT_NE(bench.failure("gemm --m 5 --n 5 --k 900 --type bf16 --alpha-vec "
                            "--scale-a vector --scale-b vector --bias",
                            {.turnedVector = name}),
              "")
        << name;
  for (std::string direction : {"fwd", "bwd-data"})
    EXPECT_NE(bench.failure("conv --c 4 --k 6 --groups 2 --input 5 --filter 2 "
                            "--bias --dir " +
                                direction,
                            {.forgetsGroups = true}),
              "");
}

TEST(Epilogues, EachActivationDiffersFromEveryOther) {
  using enum Activation;
  Bench bench;
  for (std::string rest :
       {"--k 16", "--k 2000 --alpha 300", "--k 200 --type f32 --alpha 0.001",
        "--k 200 --type i8 --out-type f16 --scale-b vector", "--k 0 --bias"})
    for (Activation right : {None, Relu, Gelu, GeluErf, Swish, Clamp}) {
      std::string gemm = "gemm --m 4 --n 64 " + rest + " --activation " +
                         std::string(toString(right)) +
                         (right == Clamp ? " --clamp -0.5,1" : "");
      for (Activation used : {None, Relu, Gelu, GeluErf, Swish, Clamp}) {
        Change change = [&](Epilogue &tail) { tail.activation = used; };
        EXPECT_EQ(bench.failure(gemm, {.changeEpilogue = change}).empty(),
                  used == right)
            << gemm << " as " << toString(used);
      }
    }
}

TEST(Epilogues, BothEndsOfAClampAndTheSlopesAreExercised) {
  Bench bench;
  for (std::string type : {"f16", "i8 --out-type i8", "i8"}) {
    std::string gemm =
        "gemm --m 9 --n 9 --k 300 --type " + type + " --activation ";
    for (const Change &change :
         std::vector<Change>{[](Epilogue &tail) { tail.clampLow -= 1; },
                             [](Epilogue &tail) { tail.clampHigh += 1; },
                             [](Epilogue &tail) { tail.clampLow = 0; }})
      EXPECT_NE(bench.failure(gemm + "clamp --clamp -20,30",
                              {.changeEpilogue = change}),
                "")
          << type;
    EXPECT_NE(bench.failure(gemm + "relu --gradient", {.reluPassesZero = true}),
              "")
        << type;
    Change asRelu = [](Epilogue &tail) { tail.activation = Activation::Relu; };
    EXPECT_NE(
        bench.failure(gemm + "gelu --gradient", {.changeEpilogue = asRelu}), "")
        << type;
  }
}

TEST(Epilogues, FunctionsMayBeOffByAFewUlpsAndNoMore) {
  Bench bench;
  for (std::string name : {"gelu", "gelu-erf", "swish", "gelu --gradient"}) {
    std::string gemm =
        "gemm --m 64 --n 64 --k 130 --out-type f32 --activation " + name;
    for (float ulps : {-4.0F, 4.0F})
      EXPECT_EQ(bench.failure(gemm, {.functionUlps = ulps}), "") << name;
    EXPECT_NE(bench.failure(gemm, {.functionUlps = 32}), "") << name;
  }
}

TEST(Epilogues, RequantisedResultsUseTheirRange) {
  Bench bench;
  for (std::string rest : {"--k 8", "--k 4096 --bias", "--k 300 --residual",
                           "--k 300 --scale-b vector"}) {
    std::vector<int8_t> results(400);
    Problem problem = problemOf(
        "gemm --m 20 --n 20 --type i8 --out-type i8 --scale-d " + rest);
    Verdict verdict = bench.check(problem, {}, [&](Addresses at) {
      bench.device->download(std::as_writable_bytes(std::span(results)),
                             at[at.size() - 2]);
    });
    EXPECT_EQ(verdict.failure, "") << rest;
    EXPECT_LT(std::ranges::count(results, 127), 20) << rest;
    EXPECT_GT(std::set(results.begin(), results.end()).size(), 60U) << rest;
  }
}

struct SampledCheck : testing::Test, Bench {
  SampledCheck() { options.sampledWorkgroups = 2; }
  void skipWorkgroups() {
    static_cast<HostMemory &>(*device).skippedWorkgroups = 1;
  }
  /// Its output has 1764 elements.
  std::string conv = "conv --n 3 --c 4 --k 12 --groups 2 --input 7x7 --filter "
                     "3x3 --pad 1 --layout nchw";
};

TEST_F(SampledCheck, JudgesWhatWasWritten) {
  skipWorkgroups();
  Habits habits = {.stores = [](int64_t at) { return at % 43 == 0; }};
  Verdict verdict = check(problemOf(conv), habits);
  EXPECT_EQ(verdict.failure, "");
  EXPECT_TRUE(verdict.sampled);
  EXPECT_EQ(verdict.checked, 42U);

  habits.lastProductTimes = 2;
  habits.victim = 860;
  EXPECT_TRUE(holds(failure(conv, habits), "1 of 42 elements are wrong"));
}

TEST_F(SampledCheck, DemandsTheLastElement) {
  skipWorkgroups();
  EXPECT_TRUE(
      holds(failure(conv, {.stores = [](int64_t at) { return at < 1500; }}),
            "did not write the last element of y"));
}

TEST_F(SampledCheck, IsWholeIfNoWorkgroupWasLeftOut) {
  passesRandomProblems(50, 1e5, 2000);
  EXPECT_EQ(failure(conv, {.stores = [](int64_t at) { return at != 9; }}),
            "1 of 1764 elements were never written");
}

TEST_F(SampledCheck, CatchesStrayWrites) { catchesStrayWrites(); }

TEST(DeviceKernels, JudgeAsTheHostDoes) {
  for (const char *chip :
       {"gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"}) {
    SCOPED_TRACE(chip);
    Bench bench(createSimulator(chip), true);
    bench.passesRandomProblems(25, 1e5, 3000);
    // Many slices of one tile, and several runs of tiles.
    for (std::string sizes : {"--m 2 --n 3 --k 5000", "--m 150 --n 130 --k 2"})
      EXPECT_TRUE(holds(
          bench.failure("gemm " + sizes, {.lastProductTimes = 0, .victim = 2}),
          "elements are wrong; the first is d[0,0,2]"));
    for (std::string name : {"gelu", "gelu-erf", "swish", "gelu --gradient"}) {
      std::string gemm = "gemm --m 9 --n 9 --k 1 --out-type f32 --activation ";
      EXPECT_EQ(bench.failure(gemm + name), "") << name;
      EXPECT_NE(bench.failure(gemm + name, {.functionUlps = 64}), "") << name;
    }
    bench.catchesStrayWrites();
    bench.catchesASecondRunThatDiffers();
  }
}

TEST(Npy, ReadsBackWhatItWrites) {
  for (const std::vector<int64_t> &shape :
       {std::vector<int64_t>{}, {3}, {2, 0, 5}}) {
    NpyArray array = {"<f4", shape,
                      std::string(shape.size() == 1 ? 12
                                  : shape.empty()   ? 4
                                                    : 0,
                                  'x')};
    std::string bytes = formatNpy(array);
    EXPECT_EQ((bytes.size() - array.data.size()) % 64, 0U);
    NpyArray read = parseNpy(bytes);
    EXPECT_EQ(read.type, array.type);
    EXPECT_EQ(read.shape, shape);
    EXPECT_EQ(read.data, array.data);
  }
}

TEST(Npy, RefusesWhatItWouldMisread) {
  std::string good = formatNpy({"<i2", {2, 2}, "12345678"});
  for (size_t size = 0; size < good.size(); ++size)
    EXPECT_THROW(parseNpy(good.substr(0, size)), Error) << size;
  for (const auto &[from, to] :
       {std::pair<std::string, const char *>("<i2", ">i2"),
        {"<i2", "<U2"},
        {"False", "True "},
        {"(2, 2)", "(2,-2)"},
        {"shape", "shade"}}) {
    std::string bad = good;
    EXPECT_THROW(parseNpy(bad.replace(bad.find(from), from.size(), to)), Error)
        << to;
  }
}

} // namespace
