// fp8, packed types, block scales and casts.

#include "Bench.h"

#include <algorithm>

using namespace gemcut;
using enum ElementType;

namespace {

using Values = std::vector<double>;

const std::string narrowTypes[] = {"e4m3", "e5m2", "e4m3fnuz", "e5m2fnuz",
                                   "fp6",  "bf6",  "fp4"};

TEST(NarrowTypes, OneDroppedOrDoubledProductShows) {
  Bench bench;
  for (const std::string &type : narrowTypes)
    for (std::string rest : {"32", "8192", "8192 --type-b f16",
                             "4096 --block-scale-a --block-scale-b"}) {
      std::string gemm = "gemm --m 2 --n 1 --trans-b --out-type f32 --type " +
                         type + " --k " + rest;
      ++bench.options.seed;
      EXPECT_EQ(bench.failure(gemm), "") << gemm;
      for (int times : {0, 2})
        EXPECT_NE(bench.failure(gemm, {.lastProductTimes = times, .victim = 1}),
                  "")
            << gemm;
    }
}

TEST(NarrowTypes, NoEncodingPassesForAnother) {
  Bench bench;
  for (const std::string &right : narrowTypes)
    for (const std::string &name : narrowTypes) {
      ElementType used = *parseElementType(name);
      if (bitsOf(used) != bitsOf(*parseElementType(right)))
        continue;
      std::string gemm = "gemm --m 4 --n 16 --k 32 --type-b bf16 --type ";
      Habits reads = {.changeProblem = [&](Problem &it) { it.type = used; }};
      EXPECT_EQ(bench.failure(gemm + right, reads).empty(), name == right)
          << right << " read as " << name;
      Habits writes = {
          .changeProblem = [&](Problem &it) { it.outType = used; }};
      if (isFp8(used))
        EXPECT_EQ(
            bench.failure(gemm + "f16 --out-type " + right, writes).empty(),
            name == right)
            << right << " written as " << name;
    }
}

TEST(NarrowTypes, FourteenDigitsPassOnlyInBlocksOf128Terms) {
  Bench bench;
  for (std::string types : {"--type e4m3", "--type e4m3 --type-b e5m2",
                            "--cast-a e4m3 --cast-b e4m3"}) {
    std::string gemm = "gemm --m 16 --n 16 --k 8192 " + types;
    Habits hopper = {
        .sumDigits = 14, .truncatesSums = true, .promotesEvery = 128};
    EXPECT_EQ(bench.failure(gemm + " --out-type f32", hopper), "") << types;
    hopper.promotesEvery = 0;
    EXPECT_NE(bench.failure(gemm + " --out-type f32", hopper), "") << types;
    EXPECT_NE(bench.failure(gemm, hopper), "") << types;
  }
}

TEST(NarrowTypes, Fp8ResultsMustRoundAndSaturate) {
  Bench bench;
  for (std::string rest :
       {"e4m3", "e5m2 --scale-d", "e4m3fnuz --scale-a scalar"})
    for (Rounding fault : {Rounding{.truncates = true}, {.overflows = true}})
      EXPECT_NE(bench.failure(
                    "gemm --m 40 --n 40 --k 64 --type e4m3 --out-type " + rest,
                    {.result = fault}),
                "")
          << rest;
}

TEST(NarrowTypes, PackedElementsInTheWrongOrderShow) {
  auto swapPairs = [](Values &values) {
    for (size_t i = 0; i < values.size(); i += 2)
      std::swap(values[i], values[i + 1]);
  };
  for (std::string type : {"fp4", "fp6", "bf6"})
    EXPECT_NE(Bench().failure("gemm --m 2 --n 16 --k 32 --type " + type,
                              {.spoiled = "a", .spoilInput = swapPairs}),
              "");
}

TEST(NarrowTypes, LostOrMisplacedBlockScalesShow) {
  Bench bench;
  std::function<void(Values &)> faults[] = {
      [](Values &scales) { std::ranges::fill(scales, 1); },
      [](Values &scales) { scales.back() *= 2; },
      [](Values &scales) { std::ranges::rotate(scales, scales.begin() + 1); }};
  for (const std::string &type : narrowTypes)
    for (const char *name : {"block_scale_a", "block_scale_b"})
      for (const auto &fault : faults)
        EXPECT_NE(bench.failure("gemm --m 5 --n 16 --k 256 --block-scale-a "
                                "--block-scale-b --type " +
                                    type,
                                {.spoiled = name, .spoilInput = fault}),
                  "")
            << type << " " << name << " " << &fault - faults;
}

TEST(Casts, MustHappenAndRoundToNearest) {
  Bench bench;
  for (std::string rest :
       {"--cast-a e4m3", "--cast-b e5m2fnuz --prescale-b", "--cast-a bf16",
        "--type f32 --cast-a f16 --cast-b f16 --prescale-a",
        "--type bf16 --cast-a e4m3 --cast-b e5m2 --prescale-a --prescale-b"}) {
    std::string gemm = "gemm --m 8 --n 8 --k 300 " + rest;
    EXPECT_EQ(bench.failure(gemm), "") << rest;
    EXPECT_NE(bench.failure(gemm, {.skipsCasts = true}), "") << rest;
    EXPECT_NE(bench.failure(gemm, {.cast = {.truncates = true}}), "") << rest;
  }
}

TEST(Casts, ToFp8MustSaturate) {
  for (std::string type : {"e4m3", "e5m2", "e4m3fnuz"})
    EXPECT_NE(
        Bench().failure("gemm --m 8 --n 8 --k 64 --type f32 --cast-a " + type,
                        {.cast = {.overflows = true}}),
        "")
        << type;
}

TEST(Casts, ALostPrescaleShows) {
  Bench bench;
  for (std::string rest :
       {"f16 --cast-a e4m3", "e4m3 --cast-a f16", "e5m2 --cast-a e4m3",
        "i8 --cast-a bf16", "f64 --cast-a f32"})
    for (bench.options.seed = 0; bench.options.seed < 4; ++bench.options.seed)
      EXPECT_NE(
          bench.failure("gemm --m 4 --n 4 --k 50 --prescale-a --type " + rest,
                        {.spoiled = "prescale_a",
                         .spoilInput = [](Values &scale) { scale[0] = 1; }}),
          "")
          << rest;
}

} // namespace
