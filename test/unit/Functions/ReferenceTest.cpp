// The reference of functions: its series, its boxes, its kernels on a device,
// and the faults that it must find.

#include "Devices.h"
#include "Harness/Reference/Evaluation.h"
#include "Harness/Reference/Kernels/Host.h"
#include "Harness/Reference/Kernels/Scalars.h"
#include "RandomFunction.h"
#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Runtime/LoadedPlan.h"

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <random>

using namespace gemcut;
using namespace gemcut::test;
using namespace gemcut::verify;
using testing::HasSubstr;

namespace {

struct Judging {
  std::string target = "gfx942";
  bool onDevice = false;
  TrialOptions options = {.repeat = false};
  int64_t splitK = 0;
};

/// Compiles `compiled`, and judges it as `expected`.
Verdict judge(const std::string &compiled, const std::string &expected,
              const Judging &how = {}) {
  Plan plan = compileMlir(compiled, "test.mlir",
                          {.target = how.target, .splitK = how.splitK});
  std::unique_ptr<Device> device = openDevice(how.target);
  LoadedPlan loaded(*device, plan);
  Verifier verifier(*device, {.threads = 1, .onDevice = how.onDevice});
  return Trial(verifier, importFunction(expected, "test.mlir", how.target),
               plan, how.options)
      .check([&](auto addresses) { loaded.launch(addresses); });
}

std::string replaced(std::string text, const std::string &from,
                     const std::string &to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Reference, BoundsWhatTwoErrorsDoTogether) {
  EXPECT_EQ(applied({.op = ScalarOp::Multiply}, {2, 0.5}, {4, 1}, {}).bound,
            2.5 * 5 - 8);
  // Neither operand can change the answer alone.
  Scalar less = {.op = ScalarOp::Compare, .resultBits = 1, .holdsWhen = isLess};
  EXPECT_EQ(applied(less, {1, 0.75}, {2, 0.75}, {}).bound, 1);
  EXPECT_EQ(applied(less, {1, 0.25}, {2, 0.25}, {}).bound, 0);
}

const std::string gated = R"(
  !x = tensor<24x96xf16>  !w = tensor<96x20xf16>  !y = tensor<24x20xf16>
  func.func @f(%x: !x, %w: !w, %v: !w) -> !y {
    %one = arith.constant dense<1.0> : !y
    %gate = gemcut.gemm %x, %w : !x, !w -> !y
    %up = gemcut.gemm %x, %v : !x, !w -> !y
    %0 = arith.negf %gate : !y
    %1 = math.exp %0 : !y
    %2 = arith.addf %1, %one : !y
    %3 = arith.divf %gate, %2 : !y
    %4 = arith.mulf %3, %up : !y
    return %4 : !y
  })";

const std::string softmax = R"(
  !x = tensor<3x600xf32>  !r = tensor<3xf32>
  func.func @f(%x: !x) -> !x {
    %lowest = arith.constant dense<-1.0e30> : !r
    %zero = arith.constant dense<0.0> : !r
    %none = tensor.empty() : !x
    %max = linalg.reduce { arith.maximumf } ins(%x : !x) outs(%lowest : !r) dimensions = [1]
    %0 = linalg.broadcast ins(%max : !r) outs(%none : !x) dimensions = [1]
    %1 = arith.subf %x, %0 : !x
    %powers = math.exp %1 : !x
    %sum = linalg.reduce { arith.addf } ins(%powers : !x) outs(%zero : !r) dimensions = [1]
    %2 = linalg.broadcast ins(%sum : !r) outs(%none : !x) dimensions = [1]
    %3 = arith.divf %powers, %2 : !x
    return %3 : !x
  })";

const std::string streaming = R"(
  !a = tensor<4x40xf16>  !x = tensor<16x40xf16>  !g = tensor<40xf16>  !r = tensor<16xf32>
  func.func @f(%a: !a, %b: !a, %g: !g, %h: !g) -> (!x, !r, tensor<1xf32>) {
    %x = gemcut.khatri_rao %a, %b : !a, !a -> !x
    %y, %mean, %invvar = gemcut.layer_norm %x gamma(%g : !g) beta(%h : !g) epsilon 1.0e-5
        : !x -> !x, !r, !r
    %most = gemcut.amax %y : !x -> tensor<1xf32>
    return %y, %invvar, %most : !x, !r, tensor<1xf32>
  })";

std::vector<std::pair<std::string, std::string>> plantedFaults() {
  return {{replaced(gated, "mulf %3, %up", "mulf %3, %gate"), gated},
          {replaced(gated, "dense<1.0>", "dense<1.004>"), gated},
          // One term of 96 is lost.
          {replaced(gated, "%up = gemcut.gemm %x, %v : !x, !w", R"(
         %p = tensor.extract_slice %x[0, 0] [24, 95] [1, 1] : !x to tensor<24x95xf16>
         %q = tensor.extract_slice %v[0, 0] [95, 20] [1, 1] : !w to tensor<95x20xf16>
         %up = gemcut.gemm %p, %q : tensor<24x95xf16>, tensor<95x20xf16>)"),
           gated},
          // The sum is off by a tenth of an average term.
          {replaced(softmax, "dense<0.0>", "dense<0.025>"), softmax},
          {replaced(softmax, "math.exp", "math.exp2"), softmax},
          {replaced(streaming, "1.0e-5", "1.0e-4"), streaming},
          {replaced(streaming, "rao %a, %b", "rao %b, %a"), streaming},
          {replaced(streaming, "amax %y", "amax %x"), streaming}};
}

TEST(Reference, FindsPlantedFaults) {
  for (const std::string &right : {gated, softmax, streaming})
    EXPECT_EQ(judge(right, right).failure, "") << right;
  for (const auto &[wrong, right] : plantedFaults())
    EXPECT_THAT(judge(wrong, right).failure, HasSubstr("elements are wrong"))
        << wrong;
}

TEST(Reference, AllowsForSumsBehindOneLargeTerm) {
  const std::string dominated =
      R"(!a = tensor<64x384xf32>  !b = tensor<384x64xf32>
    func.func @f(%a: !a, %b: !b) -> tensor<64x64xf32> {
      %large = arith.constant dense<1.0e4> : tensor<64x1xf32>
      %x = tensor.insert_slice %large into %a[0, 0] [64, 1] [1, 1] : tensor<64x1xf32> into !a
      %0 = gemcut.gemm %x, %b : !a, !b -> tensor<64x64xf32>
      return %0 : tensor<64x64xf32>
    })";
  EXPECT_EQ(judge(dominated, dominated, {.splitK = 1}).failure, "");
  EXPECT_THAT(
      judge(replaced(dominated, "1.0e4", "1.00001e4"), dominated).failure,
      HasSubstr("elements are wrong"));
}

TEST(Reference, TakesSoftmaxAsOneOp) {
  const std::string named = R"(!x = tensor<3x600xf32>
    func.func @f(%x: !x) -> !x {
      %none = tensor.empty() : !x
      %0 = linalg.softmax dimension(1) ins(%x : !x) outs(%none : !x) -> !x
      return %0 : !x
    })";
  EXPECT_EQ(judge(softmax, named).failure, "");
  EXPECT_THAT(
      judge(softmax, replaced(named, "dimension(1)", "dimension(0)")).failure,
      HasSubstr("elements are wrong"));
}

struct ReferenceOnDevice : testing::TestWithParam<std::string> {};

TEST_P(ReferenceOnDevice, JudgesAsTheHostDoes) {
  Judging how = {.target = GetParam(), .onDevice = true};
  for (const std::string &right : {gated, softmax, streaming})
    EXPECT_EQ(judge(right, right, how).failure, "") << right;
  // The host confirms the first wrong element, or the message would differ.
  for (size_t fault : {1, 3}) {
    auto [wrong, right] = plantedFaults()[fault];
    EXPECT_THAT(judge(wrong, right, how).failure,
                HasSubstr("elements are wrong"))
        << wrong;
  }
}

TEST_P(ReferenceOnDevice, ComputesEachScalarOpAsTheHostDoes) {
  std::unique_ptr<Device> device = openDevice(GetParam());
  std::unique_ptr<Runner> runner = Runner::create(*device, {.onDevice = true});
  for (uint32_t code = 0; code <= static_cast<uint32_t>(ScalarOp::MayFlush);
       ++code) {
    using enum ScalarOp;
    auto op = static_cast<ScalarOp>(code);
    bool takesIntegers = op >= AddInt && op < Copy;
    bool givesInteger =
        (takesIntegers && op < FromSigned) || (op >= Compare && op < Rsqrt);
    uint32_t bits = takesIntegers ? 32 : 0;
    Scalar scalar = {op,
                     {bits, bits},
                     givesInteger ? 32U : 0U,
                     isLess,
                     {Coding::Ieee, 32, 23, 127},
                     {0x1p-10, 0x1p-24, -65504, 65504, -INFINITY, INFINITY}};
    Node values = {Node::Kind::Constant, {6}};
    for (double value : {-9.25, -0.75, 0.0, 0.125, 1.5, 7.0})
      values.values.push_back(
          takesIntegers ? Number{std::bit_cast<double>(int64_t(4 * value))}
                        : Number{value, value > 1 ? 0x1p-9 : 0});
    verify::Graph graph;
    Read list = graph.add(values);
    Read left = list.at({Coordinate::of(0, 2)}, 2),
         right = list.at({Coordinate::of(1, 2)}, 2);
    Read table = graph.apply(scalar, {left, right, left}, {6, 6});
    std::vector<Number> found =
        Evaluation(*runner, graph, table, Box::whole({6, 6})).download();
    for (size_t i = 0; i < found.size(); ++i) {
      Number a = values.values[i / 6],
             wanted = appliedOnHost(scalar, a, values.values[i % 6], a);
      auto isNear = [](double value) {
        return testing::NanSensitiveDoubleNear(
            value, 1e-9 * std::fmin(1e9, 1 + std::fabs(value)));
      };
      if (givesInteger)
        EXPECT_EQ(std::bit_cast<int64_t>(found[i].value),
                  std::bit_cast<int64_t>(wanted.value))
            << code << " at " << i;
      else
        EXPECT_THAT(found[i].value, isNear(wanted.value))
            << code << " at " << i;
      EXPECT_THAT(found[i].bound, isNear(wanted.bound)) << code << " at " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Chips, ReferenceOnDevice,
                         testing::Values("sm_90", "gfx90a", "gfx942", "gfx950",
                                         "gfx1100", "gfx1201"),
                         [](const auto &info) { return info.param; });

TEST(Reference, SeriesMatchTheCLibrary) {
  using enum ScalarOp;
  using Unary = double (*)(double);
  std::vector<double> arguments = {0.0, -0.0, 1,        -1,        0.5,
                                   2,   -3,   INFINITY, -INFINITY, NAN};
  std::mt19937 random(1);
  while (arguments.size() < 4000) {
    arguments.push_back(std::bit_cast<float>(static_cast<uint32_t>(random())));
    arguments.push_back(std::uniform_real_distribution<float>(-12, 12)(random));
  }
  auto expect = [&](ScalarOp op, double x, double y, double wanted) {
    Number found = appliedOnHost({op}, {x}, {y});
    bool isAngle = op == Sin || op == Cos || op == Tan;
    if (isAngle && std::isfinite(x) && std::fabs(x) >= 0x1p40)
      EXPECT_EQ(found.bound, INFINITY);
    else if (std::isnormal(static_cast<float>(wanted)))
      EXPECT_NEAR(found.value, wanted, 1e-12 * std::fabs(wanted))
          << int(op) << " of " << x << ", " << y;
    else
      EXPECT_THAT(static_cast<float>(found.value),
                  testing::NanSensitiveFloatEq(static_cast<float>(wanted)))
          << int(op) << " of " << x << ", " << y;
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    double x = arguments[i];
    for (auto [op, function] :
         std::initializer_list<std::pair<ScalarOp, Unary>>{
             {Cbrt, std::cbrt},   {Exp, std::exp},     {Exp2, std::exp2},
             {Expm1, std::expm1}, {Log, std::log},     {Log2, std::log2},
             {Log10, std::log10}, {Log1p, std::log1p}, {Erf, std::erf},
             {Erfc, std::erfc},   {Sin, std::sin},     {Cos, std::cos},
             {Tan, std::tan},     {Asin, std::asin},   {Acos, std::acos},
             {Atan, std::atan},   {Asinh, std::asinh}, {Acosh, std::acosh},
             {Atanh, std::atanh}, {Sinh, std::sinh},   {Cosh, std::cosh},
             {Tanh, std::tanh},   {Ceil, std::ceil},   {Floor, std::floor},
             {Round, std::round}})
      expect(op, x, 0, function(x));
    for (size_t j : {i % 10, i / 2, i * 7 % 11, i / 10 % 10}) {
      double y = arguments[j];
      expect(Pow, x, y, std::pow(x, y));
      expect(Atan2, x, y, std::atan2(x, y));
    }
  }
}

TEST(Reference, ABoxHoldsWhatTheWholeDoes) {
  std::unique_ptr<Device> device = openDevice("gfx942");
  std::unique_ptr<Runner> host = Runner::onHost(*device, 1);
  size_t cut = 0;
  for (int64_t seed = 0; seed < randomCases(60); ++seed) {
    FunctionGraph graph =
        importFunction(randomFunction(seed), "test.mlir", "gfx942");
    const auto &result = graph->results.back();
    Box whole = Box::whole(shapeOf(result.operand));
    std::vector<Number> all =
        Evaluation(*host, *graph, result.value, whole).download();
    double bytes = Demand(*graph, result.value, whole).peakBytes / 4,
           covered = 0;
    for (const Box &piece : piecesOf(*graph, result.value, whole, bytes)) {
      cut += covered > 0;
      covered += piece.points();
      int64_t count = 0;
      for (Number number :
           Evaluation(*host, *graph, result.value, piece).download()) {
        int64_t rest = count++, place = 0, stride = 1;
        for (size_t i = piece.sizes.size(); i-- > 0; stride *= whole.sizes[i]) {
          place += (piece.low[i] + rest % piece.sizes[i]) * stride;
          rest /= piece.sizes[i];
        }
        // The order of a sum depends on the box, and can tip a later rounding.
        ASSERT_THAT(number.value, testing::NanSensitiveDoubleNear(
                                      all[place].value, all[place].bound))
            << "seed " << seed;
      }
    }
    EXPECT_EQ(covered, whole.points());
  }
  EXPECT_GT(cut, 60U);
}

const std::string layer = R"(
  !x = tensor<2048x512xf16>  !w = tensor<512x2048xf16>  !y = tensor<2048x2048xf16>
  func.func @f(%x: !x, %w: !w) -> !y {
    %0 = gemcut.gemm %x, %w : !x, !w -> !y
    %1 = math.tanh %0 : !y
    return %1 : !y
  })";

TEST(Reference, JudgesASampleAndSaysSo) {
  for (int64_t slices : {1, 2}) {
    Judging how = {.options = {.sampledWorkgroups = 2}, .splitK = slices};
    Verdict verdict = judge(layer, layer, how);
    EXPECT_EQ(verdict.failure, "");
    EXPECT_TRUE(verdict.sampled);
    EXPECT_THAT(verdict.checked,
                testing::AllOf(testing::Gt(4096U), testing::Lt(1U << 20)));
    EXPECT_THAT(judge(replaced(layer, "tanh", "erf"), layer, how).failure,
                HasSubstr("elements are wrong"));
  }
}

TEST(Reference, RunsWholeWhatNoSampleCanJudge) {
  Verdict verdict =
      judge(streaming, streaming, {.options = {.sampledWorkgroups = 2}});
  EXPECT_EQ(verdict.failure, "");
  EXPECT_FALSE(verdict.sampled);
  EXPECT_EQ(verdict.checked, 16U * 40 + 16 + 1);
}

} // namespace
