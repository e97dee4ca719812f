#include "SizedTrial.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Harness/Problems/Random.h"

#include <gtest/gtest.h>

using namespace gemcut;
using namespace gemcut::test;

namespace {

std::string tensorOf(const Sizes &shape, const std::string &element) {
  return concat("tensor<", joinNumbers(shape, "x"), "x", element, ">");
}

/// Tokens that are gathered, multiplied by their experts' weights, and put
/// back. The weights may be quantised.
std::string randomExperts(Random &random) {
  int64_t tokens = random.between(1, 40), routes = random.between(1, 5),
          experts = random.pick({1, 3, 8, 17}), rows = tokens * routes,
          n = random.pick({7, 24, 64, 136}), k = random.pick({18, 64, 128});
  std::string type = random.pick({"f16", "bf16", "bf16", "f32"}),
              code = random.pick({"i4", "ui4", "i8", "f8E4M3FN"});
  bool isQuantized = random.oneIn(3), isWeighted = !random.oneIn(4);
  return concat(
      "!x = ", tensorOf({tokens, k}, type),
      "\n!order = ", tensorOf({rows}, "i32"),
      "\n!rows = ", tensorOf({rows, k}, type),
      "\n!w = ", tensorOf({experts, n, k}, type),
      "\n!stored = ", tensorOf({experts, n, k}, isQuantized ? code : type),
      "\n!scales = ", tensorOf({experts, n, (k + 63) / 64}, "f32"),
      "\n!sizes = ", tensorOf({experts}, "i32"),
      "\n!y = ", tensorOf({rows, n}, "f32"),
      "\n!slots = ", tensorOf({tokens, routes}, "i32"),
      "\n!weights = ", tensorOf({tokens, routes}, "f32"),
      "\n!out = ", tensorOf({tokens, n}, "f32"), R"(
func.func @experts(%x: !x, %order: !order, %scales: !scales, %sizes: !sizes,
    %slots: !slots, %weights: !weights, %residual: !out, %stored: !stored)",
      random.oneIn(2) ? " {gemcut.constant}" : "", R"() -> !out {
  %rows = gemcut.gather %x[%order] : !x, !order -> !rows
)",
      isQuantized ? "  %w = gemcut.dequantize %stored scales(%scales : !scales)"
                    " block [1, 64] : !stored -> !w\n"
                  : "",
      "  %y = gemcut.gemm %rows, ", isQuantized ? "%w" : "%stored",
      R"( transposed sizes(%sizes : !sizes) limits ragged : !rows, !w -> !y
  %sums = gemcut.gather %y[%slots] )",
      isWeighted ? "weights(%weights : !weights) " : "", R"(: !y, !slots -> !out
  %out = arith.addf %sums, %residual : !out
  return %out : !out
})");
}

TEST(RandomExperts, MatchTheirOwnLoopsFusedAndApart) {
  for (int64_t seed = 0; seed < randomCases(21); ++seed) {
    Random random(seed, 1);
    std::string source = randomExperts(random), failure;
    const char *schedule = random.oneIn(3) ? "pairs=apart" : "pairs=fused";
    try {
      failure = failureAt(compileMlir(source, "test.mlir",
                                      {.target = targetFor(seed),
                                       .schedule = schedule,
                                       .verifyEachPass = true}),
                          source, {});
    } catch (const Error &error) {
      failure = error.what();
    }
    EXPECT_EQ(failure, "") << "seed " << seed << " --target " << targetFor(seed)
                           << " --schedule " << schedule << "\n"
                           << source;
  }
}

} // namespace
