// Functions that no flag of the driver makes, against plain loops. The data are
// small integers, so most results are exact.

#include "Function.h"

#include "gemcut/Support/Text.h"

#include <cmath>
#include <functional>

using namespace gemcut;
using namespace gemcut::test;

namespace {

/// Two tiles each way, the second not full.
constexpr int m = 70, n = 44, k = 40;
constexpr const char *aliases = R"(
  !a = tensor<70x40xf16>   !b = tensor<40x44xf16>  !d = tensor<70x44xf32>
  !turned = tensor<44x70xf32>  !square = tensor<40x40xf32>
  !m = tensor<70xf32>  !n = tensor<44xf32>  !one = tensor<f32>
  #ij = affine_map<(i, j) -> (i, j)>  #ji = affine_map<(i, j) -> (j, i)>
)";

Numbers table(int rows, int cols, const std::function<double(int, int)> &at) {
  Numbers all;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < cols; ++j)
      all.push_back(at(i, j));
  return all;
}

Numbers each(Numbers all, const std::function<double(double)> &change) {
  std::ranges::transform(all, all.begin(), change);
  return all;
}

Numbers product(const Numbers &a, const Numbers &b, int depth = k) {
  int cols = static_cast<int>(b.size()) / depth;
  return table(static_cast<int>(a.size()) / depth, cols, [&](int i, int j) {
    double sum = 0;
    for (int l = 0; l < depth; ++l)
      sum += a[i * depth + l] * b[l * cols + j];
    return sum;
  });
}

Numbers transposed(const Numbers &x, int rows, int cols) {
  return table(cols, rows, [&](int j, int i) { return x[i * cols + j]; });
}

using Join = double (*)(double, double);
double add(double x, double y) { return x + y; }
double multiply(double x, double y) { return x * y; }
double largest(double x, double y) { return std::isnan(y) || y > x ? y : x; }
double smallest(double x, double y) { return std::isnan(y) || y < x ? y : x; }

/// Joins element i of `x` to the total that `place` gives for i.
Numbers joinAll(const Numbers &x, Numbers totals, Join join,
                const std::function<int(int)> &place) {
  for (int i = 0; i < static_cast<int>(x.size()); ++i)
    totals.at(place(i)) = join(totals.at(place(i)), x[i]);
  return totals;
}
int rowOf(int i) { return i / n; }
int colOf(int i) { return i % n; }
int whole(int) { return 0; }

auto areNear(const Numbers &expected, double bound) {
  return testing::Pointwise(testing::NanSensitiveDoubleNear(bound), expected);
}

class Fusion : public testing::TestWithParam<std::string> {
protected:
  static Function build(const std::string &source,
                        const std::string &schedule = "tile=64x32x32",
                        int64_t splitK = 1) {
    return {aliases + source, {GetParam(), schedule, splitK}};
  }
  static Function run(const std::string &source,
                      const std::string &schedule = "tile=64x32x32",
                      int64_t splitK = 1) {
    Function f = build(source, schedule, splitK);
    f.run();
    return f;
  }
};

INSTANTIATE_TEST_SUITE_P(, Fusion,
                         testing::Values("gfx942", "gfx1100", "sm_90"),
                         nameOfTarget);

struct Combiner {
  const char *op;
  Join join;
  /// Those of the data, chosen so that a stray zero would show.
  double low, high;
};

const Combiner combiners[] = {{"addf", add, 1, 5},
                              {"mulf", multiply, -1, 1},
                              {"maximumf", largest, -900, -1},
                              {"minimumf", smallest, 1, 900},
                              {"maxnumf", std::fmax, -900, -1},
                              {"minnumf", std::fmin, 1, 900}};

/// Reduces %x by rows, by columns and whole.
std::string threeReductions(const std::string &op) {
  std::string start = "linalg.reduce { arith." + op + " } ins(%x : !d) outs(";
  return concat("%0 = ", start, "%m : !m) dimensions = [1] %1 = ", start,
                "%n : !n) dimensions = [0] %2 = ", start,
                "%one : !one) dimensions = [0, 1] "
                "return %0, %1, %2 : !m, !n, !one }");
}

/// The first buffers are the data and the three initial values. Most combiners
/// also meet one NaN.
void prepare(Function &f, const Combiner &combiner) {
  int step = combiner.join == multiply ? 2 : 1;
  int count = static_cast<int>(combiner.high - combiner.low) / step + 1;
  auto pick = [&](int i, int j) {
    return combiner.low + (i * i * 31 + j * j * 17 + i * j / 3) % count * step;
  };
  Numbers data = table(m, n, pick);
  if (combiner.join != add && combiner.join != multiply)
    data[66 * n + 5] = NAN;
  f.set(0, data);
  f.set(1, table(m, 1, pick));
  f.set(2, table(1, n, pick));
  f.set(3, {combiner.low});
}

void expectReductions(const Function &f, size_t first, Join join) {
  EXPECT_THAT(f[first], are(joinAll(f[0], f[1], join, rowOf)));
  EXPECT_THAT(f[first + 1], are(joinAll(f[0], f[2], join, colOf)));
  EXPECT_THAT(f[first + 2], are(joinAll(f[0], f[3], join, whole)));
}

TEST_P(Fusion, EveryCombinerFoldsRowsColumnsAndAll) {
  for (const Combiner &combiner : combiners) {
    SCOPED_TRACE(combiner.op);
    Function f = build(R"(
      func.func @f(%c: !d, %m: !m, %n: !n, %one: !one, %a: !a, %b: !b)
          -> (!m, !n, !one) {
        %x = gemcut.gemm %a, %b plus %c : !a, !b, !d -> !d )" +
                       threeReductions(combiner.op));
    prepare(f, combiner);
    f.set(4, Numbers(size_t{m} * k));
    f.run();
    expectReductions(f, 6, combiner.join);
    EXPECT_LT(f.plan.buffers.back().bytes, m * n * sizeof(float));
  }
}

TEST_P(Fusion, EveryCombinerReducesAlone) {
  for (const Combiner &combiner : combiners) {
    SCOPED_TRACE(combiner.op);
    Function f = build(
        "func.func @f(%x: !d, %m: !m, %n: !n, %one: !one) -> (!m, !n, !one) {" +
            threeReductions(combiner.op),
        "", 3);
    prepare(f, combiner);
    f.run();
    expectReductions(f, 4, combiner.join);
  }
}

TEST_P(Fusion, FoldsFollowEveryKindOfSchedule) {
  for (auto [schedule, splitK] : {std::pair{"tile=64x32x32", 2},
                                  {"tile=128x64x32,waves=2x1", 1},
                                  {"threads=1x8x4x2,block=1x2x4x2", 1}}) {
    SCOPED_TRACE(schedule);
    Function f = run(R"(
      func.func @f(%a: !a, %b: !b, %m: !m, %n: !n, %one: !one)
          -> (!m, !n, !one) {
        %x = gemcut.gemm %a, %b : !a, !b -> !d )" +
                         threeReductions("addf"),
                     schedule, splitK);
    Numbers x = product(f[0], f[1]);
    EXPECT_THAT(f[5], are(joinAll(x, f[2], add, rowOf)));
    EXPECT_THAT(f[6], are(joinAll(x, f[3], add, colOf)));
    EXPECT_THAT(f[7], are(joinAll(x, f[4], add, whole)));
  }
}

TEST_P(Fusion, AReductionMayFollowAFold) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: !b, %m: !m, %one: !one) -> !one {
      %x = gemcut.gemm %a, %b : !a, !b -> !d
      %rows = linalg.reduce { arith.addf } ins(%x : !d) outs(%m : !m) dimensions = [1]
      %top = linalg.reduce { arith.maximumf } ins(%rows : !m) outs(%one : !one) dimensions = [0]
      return %top : !one
    })");
  Numbers rows = joinAll(product(f[0], f[1]), f[2], add, rowOf);
  EXPECT_THAT(f[4], are(joinAll(rows, f[3], largest, whole)));
}

TEST_P(Fusion, AReductionMayFollowALoneOne) {
  Function f = run(R"(
    func.func @f(%x: !d, %n: !n, %one: !one) -> !one {
      %cols = linalg.reduce { arith.addf } ins(%x : !d) outs(%n : !n) dimensions = [0]
      %top = linalg.reduce { arith.minimumf } ins(%cols : !n) outs(%one : !one) dimensions = [0]
      return %top : !one
    })",
                   "");
  EXPECT_THAT(f[3], are(joinAll(joinAll(f[0], f[1], add, colOf), f[2], smallest,
                                whole)));
}

TEST_P(Fusion, ABatchFoldsAcrossItsMatrices) {
  Function f = run(R"(
    !x = tensor<3x70x44xf32>
    func.func @f(%a: tensor<3x70x40xf16>, %b: tensor<3x40x44xf16, #gemcut.strides<0, 44, 1>>,
                 %d: !d, %n: !n, %each: tensor<3xf32>) -> (!d, !n, tensor<3xf32>) {
      %x = gemcut.gemm %a, %b : tensor<3x70x40xf16>, tensor<3x40x44xf16, #gemcut.strides<0, 44, 1>> -> !x
      %0 = linalg.reduce { arith.addf } ins(%x : !x) outs(%d : !d) dimensions = [0]
      %1 = linalg.reduce { arith.addf } ins(%x : !x) outs(%n : !n) dimensions = [0, 1]
      %2 = linalg.reduce { arith.addf } ins(%x : !x) outs(%each : tensor<3xf32>) dimensions = [1, 2]
      return %0, %1, %2 : !d, !n, tensor<3xf32>
    })");
  Numbers x = product(f[0], f[1]);
  EXPECT_THAT(f[5],
              are(joinAll(x, f[2], add, [](int i) { return i % (m * n); })));
  EXPECT_THAT(f[6], are(joinAll(x, f[3], add, colOf)));
  EXPECT_THAT(f[7],
              are(joinAll(x, f[4], add, [](int i) { return i / (m * n); })));
}

/// A 1-D convolution of three taps, with a pad of one. Tensors are channels
/// last, with two images and 32 channels in each of x and y.
struct Conv {
  int width, stride, groups;

  int outputs() const { return (width - 1) / stride + 1; }
  /// Calls `visit` with the positions in x, w and y of each product.
  void forEach(const std::function<void(int, int, int)> &visit) const {
    int channels = 32 / groups;
    for (int y = 0; y < 2 * outputs() * 32; ++y)
      for (int tap = 0; tap < 3; ++tap) {
        int feature = y % 32, image = y / 32 / outputs();
        int pixel = y / 32 % outputs() * stride + tap - 1;
        for (int c = 0; c < channels && pixel >= 0 && pixel < width; ++c)
          visit((image * width + pixel) * 32 + feature / channels * channels +
                    c,
                (feature * 3 + tap) * channels + c, y);
      }
  }
  std::string types() const {
    return concat("!x = tensor<2x", width, "x32xf16> !w = tensor<32x3x",
                  32 / groups, "xf16> !y = tensor<2x", outputs(), "x32xf16>");
  }
  std::string attributes() const {
    return concat(R"( layout "nwc", "kwc", "nwk" stride [)", stride,
                  "] pad [1] groups ", groups);
  }
};

/// Sums %r, of `type`, over its middle dimension, and over all but its last.
std::string pooling(const std::string &type) {
  return concat("%0 = linalg.reduce { arith.addf } ins(%r : ", type,
                ") outs(%p : !p) dimensions = [1] "
                "%1 = linalg.reduce { arith.addf } ins(%r : ",
                type,
                ") outs(%q : !q) dimensions = [0, 1] return %0, %1 : !p, !q }");
}

/// The sums are f16, and are rounded once.
void expectPooled(const Function &f, const Numbers &r, int middle, int last) {
  auto half = [](double x) {
    return numberOf(ElementType::F16, codeOf(ElementType::F16, x));
  };
  Numbers pooled = joinAll(r, f[2], add, [&](int i) {
    return i / (middle * last) * last + i % last;
  });
  EXPECT_THAT(f[4], are(each(pooled, half)));
  EXPECT_THAT(
      f[5],
      are(each(joinAll(r, f[3], add, [&](int i) { return i % last; }), half)));
}

constexpr const char *perChannel = "!p = tensor<2x32xf16> !q = tensor<32xf16> ";

TEST_P(Fusion, PoolingFollowsAConvolution) {
  for (int groups : {1, 8, 32}) {
    SCOPED_TRACE(groups);
    Conv conv{37, 1, groups};
    Function f =
        run(concat(conv.types(), perChannel,
                   "func.func @f(%x: !x, %w: !w, %p: !p, %q: !q) -> (!p, !q) {"
                   "%r = gemcut.conv fwd %x, %w",
                   conv.attributes(), " : !x, !w -> !y ", pooling("!y")),
            groups == 32 ? "mma=none" : "tile=64x32x32");
    Numbers x = f[0], w = f[1], y(x.size());
    conv.forEach([&](int i, int j, int l) { y[l] += x[i] * w[j]; });
    expectPooled(f, y, 37, 32);
  }
}

// With 32 groups the stride phases share one contraction, whose last position
// is masked.
TEST_P(Fusion, PoolingFollowsStridedBackwardData) {
  for (int groups : {1, 32}) {
    SCOPED_TRACE(groups);
    Conv conv{37, 2, groups};
    Function f =
        run(concat(conv.types(), perChannel,
                   "func.func @f(%y: !y, %w: !w, %p: !p, %q: !q) -> (!p, !q) {"
                   "%dx = gemcut.conv bwd_data %y, %w",
                   conv.attributes(),
                   " : !y, !w -> !x %c = arith.constant dense<1.0> : !x "
                   "%r = arith.addf %dx, %c : !x ",
                   pooling("!x")),
            "");
    Numbers y = f[0], w = f[1], x(size_t{2} * 37 * 32, 1);
    conv.forEach([&](int i, int j, int l) { x[i] += y[l] * w[j]; });
    expectPooled(f, x, 37, 32);
  }
}

TEST_P(Fusion, AFoldSkipsWhatPackedGroupsMask) {
  Conv conv{37, 1, 8};
  Function f =
      run(concat(conv.types(),
                 "!p = tensor<32x4xf16> !q = tensor<4xf16> "
                 "func.func @f(%y: !y, %x: !x, %p: !p, %q: !q) -> (!p, !q) {"
                 "%r = gemcut.conv bwd_weight %y, %x",
                 conv.attributes(), " : !y, !x -> !w ", pooling("!w")));
  Numbers y = f[0], x = f[1], w(size_t{32} * 3 * 4);
  conv.forEach([&](int i, int j, int l) { w[j] += y[l] * x[i]; });
  expectPooled(f, w, 3, 4);
}

TEST_P(Fusion, OneKernelWritesSeveralOutputsInAnyOrder) {
  Function f = run(R"(
    !padded = tensor<70x44xi8, #gemcut.strides<47, 1>>
    func.func @f(%a: !a, %b: !b, %t: !turned) -> (!turned, !d, !padded) {
      %x = gemcut.gemm %a, %b : !a, !b -> !d
      %e = tensor.empty() : !turned
      %p = tensor.empty() : !padded
      %0:2 = linalg.generic {indexing_maps = [#ji, #ij, #ij, #ji], iterator_types = ["parallel", "parallel"]}
          ins(%x, %t : !d, !turned) outs(%e, %p : !turned, !padded) {
      ^bb0(%sum: f32, %other: f32, %unused: f32, %unread: i8):
        %difference = arith.subf %sum, %other : f32
        %above = arith.cmpf ogt, %sum, %other : f32
        %flag = arith.extui %above : i1 to i8
        linalg.yield %difference, %flag : f32, i8
      } -> (!turned, !padded)
      return %0#0, %x, %0#1 : !turned, !d, !padded
    })");
  Numbers x = product(f[0], f[1]), t = f[2];
  EXPECT_EQ(f.plan.launches.size(), 1U);
  EXPECT_THAT(f[3], are(table(n, m, [&](int j, int i) {
                return x[i * n + j] - t[j * m + i];
              })));
  EXPECT_THAT(f[4], are(x));
  Numbers flags = table(m, 47, [&](int i, int j) {
    return j >= n ? -1 : x[i * n + j] > t[j * m + i];
  });
  flags.resize(flags.size() - 3);
  EXPECT_THAT(f[5], are(flags));
}

TEST_P(Fusion, Softmax) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: !b) -> !d {
      %x = gemcut.gemm %a, %b alpha 0.125 : !a, !b -> !d
      %lowest = arith.constant dense<0xFF800000> : !m
      %zero = arith.constant 0.0 : f32
      %e = tensor.empty() : !d
      %v = tensor.empty() : !m
      %top = linalg.reduce { arith.maximumf } ins(%x : !d) outs(%lowest : !m) dimensions = [1]
      %tops = linalg.broadcast ins(%top : !m) outs(%e : !d) dimensions = [1]
      %shifted = arith.subf %x, %tops : !d
      %power = math.exp %shifted : !d
      %zeros = linalg.fill ins(%zero : f32) outs(%v : !m) -> !m
      %total = linalg.reduce { arith.addf } ins(%power : !d) outs(%zeros : !m) dimensions = [1]
      %totals = linalg.broadcast ins(%total : !m) outs(%e : !d) dimensions = [1]
      %0 = arith.divf %power, %totals : !d
      return %0 : !d
    })");
  Numbers powers =
      each(product(f[0], f[1]), [](double x) { return std::exp(x / 8); });
  Numbers totals = joinAll(powers, Numbers(m), add, rowOf);
  EXPECT_THAT(f[2], areNear(table(m, n,
                                  [&](int i, int j) {
                                    return powers[i * n + j] / totals[i];
                                  }),
                            1e-6));
}

TEST_P(Fusion, AMaskThatALaterKernelNeedsIsComputedAgain) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: !b, %m: !m) -> !d {
      %x = gemcut.gemm %a, %b : !a, !b -> !d
      %zero = arith.constant dense<0.0> : !d
      %positive = arith.cmpf ogt, %x, %zero : !d
      %kept = arith.select %positive, %x, %zero : tensor<70x44xi1>, !d
      %total = linalg.reduce { arith.addf } ins(%kept : !d) outs(%m : !m) dimensions = [1]
      %e = tensor.empty() : !d
      %totals = linalg.broadcast ins(%total : !m) outs(%e : !d) dimensions = [1]
      %0 = arith.select %positive, %totals, %zero : tensor<70x44xi1>, !d
      return %0 : !d
    })");
  Numbers x = product(f[0], f[1]);
  Numbers totals = joinAll(each(x, [](double y) { return std::max(y, 0.0); }),
                           f[2], add, rowOf);
  EXPECT_THAT(f[3], are(table(m, n, [&](int i, int j) {
                return x[i * n + j] > 0 ? totals[i] : 0;
              })));
}

TEST_P(Fusion, ASumMayMeetItsOwnTranspose) {
  Function f = run(R"(
    func.func @f(%a: !square) -> !square {
      %x = gemcut.gemm %a, %a : !square, !square -> !square
      %e = tensor.empty() : !square
      %t = linalg.transpose ins(%x : !square) outs(%e : !square) permutation = [1, 0]
      %0 = arith.subf %x, %t : !square
      return %0 : !square
    })",
                   "");
  Numbers x = product(f[0], f[0]);
  EXPECT_THAT(f[1], are(table(k, k, [&](int i, int j) {
                return x[i * k + j] - x[j * k + i];
              })));
}

// The tail of k must stay zero, although the prologue would make it otherwise.
TEST_P(Fusion, ProloguesTakeVectorsAlongRowsAndK) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: tensor<40x44xi8>, %rows: tensor<70xf16>, %deep: tensor<40xf16>) -> !d {
      %ea = tensor.empty() : !a
      %eb = tensor.empty() : !b
      %r = linalg.broadcast ins(%rows : tensor<70xf16>) outs(%ea : !a) dimensions = [1]
      %s = linalg.broadcast ins(%deep : tensor<40xf16>) outs(%eb : !b) dimensions = [1]
      %left = arith.addf %a, %r : !a
      %real = arith.sitofp %b : tensor<40x44xi8> to !b
      %scaled = arith.mulf %real, %s : !b
      %one = arith.constant dense<1.0> : !b
      %right = arith.addf %scaled, %one : !b
      %0 = gemcut.gemm %left, %right : !a, !b -> !d
      return %0 : !d
    })");
  Numbers a = f[0], b = f[1], rows = f[2], deep = f[3];
  EXPECT_EQ(f.plan.launches.size(), 1U);
  EXPECT_THAT(
      f[4],
      are(product(
          table(m, k, [&](int i, int j) { return a[i * k + j] + rows[i]; }),
          table(k, n,
                [&](int i, int j) { return b[i * n + j] * deep[i] + 1; }))));
}

TEST_P(Fusion, APrologueLeavesAConvolutionsPaddingZero) {
  Conv conv{37, 2, 1};
  Function f =
      run(concat(conv.types(), R"(
    func.func @f(%x: !x, %w: !w, %shift: tensor<32xf16>) -> !y {
      %e = tensor.empty() : !x
      %s = linalg.broadcast ins(%shift : tensor<32xf16>) outs(%e : !x) dimensions = [0, 1]
      %moved = arith.addf %x, %s : !x
      %0 = gemcut.conv fwd %moved, %w)",
                 conv.attributes(), " : !x, !w -> !y return %0 : !y }"));
  Numbers x = f[0], w = f[1], shift = f[2], y(f[3].size());
  conv.forEach(
      [&](int i, int j, int l) { y[l] += (x[i] + shift[i % 32]) * w[j]; });
  EXPECT_EQ(f.plan.launches.size(), 1U);
  EXPECT_THAT(f[3], are(y));
}

// The first product outlives the second in the workspace, and a transposed
// factor is stored.
TEST_P(Fusion, ProductsChain) {
  Function f = run(R"(
    func.func @f(%a: !square, %b: !square) -> !square {
      %zero = arith.constant dense<0.0> : !square
      %e = tensor.empty() : !square
      %t = linalg.transpose ins(%a : !square) outs(%e : !square) permutation = [1, 0]
      %0 = gemcut.gemm %t, %b : !square, !square -> !square
      %1 = arith.maximumf %0, %zero : !square
      %2 = gemcut.gemm %1, %a : !square, !square -> !square
      %3 = gemcut.gemm %2, %b : !square, !square -> !square
      %4 = arith.addf %3, %0 : !square
      return %4 : !square
    })",
                   "", 2);
  Numbers first = product(transposed(f[0], k, k), f[1]);
  Numbers last = product(
      product(each(first, [](double x) { return std::max(x, 0.0); }), f[0]),
      f[1]);
  EXPECT_THAT(f[2], are(joinAll(first, last, add, std::identity())));
}

TEST_P(Fusion, LinalgsOwnMatmulIsAReduction) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: !b, %c: !d) -> !d {
      %0 = linalg.matmul ins(%a, %b : !a, !b) outs(%c : !d) -> !d
      return %0 : !d
    })",
                   "");
  EXPECT_THAT(f[3],
              are(joinAll(product(f[0], f[1]), f[2], add, std::identity())));
}

TEST_P(Fusion, IntegerReductionsWrapAndKeepTheirSign) {
  Function f = run(R"(
    !x = tensor<70x44xi32>  !bytes = tensor<70x44xi8>
    func.func @f(%a: tensor<70x40xi8>, %b: tensor<40x44xi8>, %m: tensor<70xi8>, %n: tensor<44xi32>)
        -> (tensor<70xi8>, tensor<44xi32>) {
      %x = gemcut.gemm %a, %b : tensor<70x40xi8>, tensor<40x44xi8> -> !x
      %bytes = arith.trunci %x : !x to !bytes
      %far = arith.constant dense<1000> : !x
      %low = arith.subi %x, %far : !x
      %0 = linalg.reduce { arith.addi } ins(%bytes : !bytes) outs(%m : tensor<70xi8>) dimensions = [1]
      %start = arith.constant dense<2000> : tensor<44xi32>
      %init = arith.subi %n, %start : tensor<44xi32>
      %1 = linalg.reduce { arith.maxsi } ins(%low : !x) outs(%init : tensor<44xi32>) dimensions = [0]
      return %0, %1 : tensor<70xi8>, tensor<44xi32>
    })",
                   "");
  Numbers x = product(f[0], f[1]);
  EXPECT_THAT(f[4], are(each(joinAll(x, f[2], add, rowOf), [](double sum) {
                return static_cast<int8_t>(static_cast<int>(sum));
              })));
  EXPECT_THAT(f[5], are(joinAll(each(x, [](double y) { return y - 1000; }),
                                Numbers(n, -2000), largest, colOf)));
}

TEST_P(Fusion, EmptyTensorsLeaveTheInitialValues) {
  Function f = run(R"(
    !none = tensor<70x0xf32>
    func.func @f(%a: !a, %b: tensor<40x0xf16>, %m: !m, %n: tensor<0xf32>) -> (!m, tensor<0xf32>, !none) {
      %x = gemcut.gemm %a, %b : !a, tensor<40x0xf16> -> !none
      %y = arith.negf %x : !none
      %0 = linalg.reduce { arith.maximumf } ins(%y : !none) outs(%m : !m) dimensions = [1]
      %1 = linalg.reduce { arith.addf } ins(%y : !none) outs(%n : tensor<0xf32>) dimensions = [0]
      return %0, %1, %y : !m, tensor<0xf32>, !none
    })");
  EXPECT_THAT(f[4], are(f[2]));
}

TEST_P(Fusion, AFoldFollowsAnEmptySum) {
  Function f = run(R"(
    func.func @f(%c: !d, %m: !m, %n: !n, %one: !one, %a: tensor<70x0xf16>, %b: tensor<0x44xf16>)
        -> (!m, !n, !one) {
      %x = gemcut.gemm %a, %b plus %c : tensor<70x0xf16>, tensor<0x44xf16>, !d -> !d )" +
                       threeReductions("addf"),
                   "");
  expectReductions(f, 6, add);
}

TEST_P(Fusion, UpdatesHappenInPlace) {
  Function f = build(R"(
    func.func @f(%a: !a, %b: !b, %t: !turned, %v: !m) -> (!turned, !m) {
      %x = gemcut.gemm %a, %b : !a, !b -> !d
      %0 = linalg.generic {indexing_maps = [#ij, #ji], iterator_types = ["parallel", "parallel"]}
          ins(%x : !d) outs(%t : !turned) {
      ^bb0(%sum: f32, %old: f32):
        %new = arith.addf %sum, %old : f32
        linalg.yield %new : f32
      } -> !turned
      %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
          outs(%v : !m) {
      ^bb0(%old: f32):
        %new = arith.negf %old : f32
        linalg.yield %new : f32
      } -> !m
      return %0, %1 : !turned, !m
    })");
  Numbers t = f[2], v = f[3];
  f.run();
  EXPECT_EQ(f.plan.buffers.size(), 4U);
  EXPECT_THAT(f[2], are(joinAll(transposed(product(f[0], f[1]), m, n), t, add,
                                std::identity())));
  EXPECT_THAT(f[3], are(each(v, std::negate())));
}

TEST_P(Fusion, OneOpUpdatesTwoArguments) {
  Function f = build(R"(
    func.func @f(%x: !d, %t: !turned) -> (!d, !turned) {
      %0:2 = linalg.generic {indexing_maps = [#ij, #ji], iterator_types = ["parallel", "parallel"]}
          outs(%x, %t : !d, !turned) {
      ^bb0(%first: f32, %second: f32):
        linalg.yield %second, %first : f32, f32
      } -> (!d, !turned)
      return %0#0, %0#1 : !d, !turned
    })",
                     "");
  Numbers x = f[0], t = f[1];
  f.run();
  EXPECT_THAT(f[0], are(transposed(t, n, m)));
  EXPECT_THAT(f[1], are(transposed(x, m, n)));
}

TEST_P(Fusion, ConstantsAndScalarsAreTensorsToo) {
  Function f = run(R"(
    func.func @f(%x: !one) -> (!one, tensor<9xf8E4M3FN>, tensor<1x1xf32>) {
      %0 = arith.mulf %x, %x : !one
      %wide = arith.constant dense<1.5> : tensor<9xf32>
      %1 = arith.truncf %wide : tensor<9xf32> to tensor<9xf8E4M3FN>
      %e = tensor.empty() : tensor<1x1xf32>
      %2 = linalg.broadcast ins(%0 : !one) outs(%e : tensor<1x1xf32>) dimensions = [0, 1]
      return %0, %1, %2 : !one, tensor<9xf8E4M3FN>, tensor<1x1xf32>
    })",
                   "");
  EXPECT_THAT(f[1], are({f[0][0] * f[0][0]}));
  EXPECT_THAT(f[2], are(Numbers(9, 1.5)));
  EXPECT_THAT(f[3], are(f[1]));
}

TEST_P(Fusion, PowersAndAnglesTakeAnyPairOfNumbers) {
  Numbers values = {-INFINITY, -2, -1, -0.5, -0.0, 0, 0.5, 1, 3, INFINITY, NAN};
  auto onPairs = [&](Join join) {
    return table(11, 11,
                 [&](int i, int j) { return join(values[i], values[j]); });
  };
  Function f = build(R"(
    !x = tensor<11x11xf32>
    func.func @f(%x: !x, %y: !x) -> (!x, !x) {
      %0 = math.powf %x, %y : !x
      %1 = math.atan2 %x, %y : !x
      return %0, %1 : !x, !x
    })",
                     "");
  f.set(0, onPairs([](double x, double) { return x; }));
  f.set(1, onPairs([](double, double y) { return y; }));
  f.run();
  EXPECT_THAT(f[2], areNear(onPairs(std::pow), 1e-5));
  EXPECT_THAT(f[3], areNear(onPairs(std::atan2), 1e-6));
}

TEST_P(Fusion, FunctionsTakeNarrowerFloats) {
  Function f = run(R"(
    !x = tensor<70xbf16>
    func.func @f(%x: !x) -> !x {
      %0 = math.exp2 %x : !x
      return %0 : !x
    })",
                   "");
  EXPECT_THAT(f[1], are(each(f[0], [](double x) { return std::exp2(x); })));
}

TEST_P(Fusion, MembersOfAGroupMayDifferAndMeetAfterwards) {
  Function f = run(R"(
    func.func @f(%a: !a, %b: !b, %c: tensor<70x40xf8E5M2>) -> !d {
      %0 = gemcut.gemm %a, %b grouped : !a, !b -> !d
      %1 = arith.negf %0 : !d
      %2 = gemcut.gemm %c, %b grouped : tensor<70x40xf8E5M2>, !b -> !d
      %3 = arith.subf %2, %1 : !d
      return %3 : !d
    })");
  EXPECT_EQ(f.plan.launches.size(), 2U);
  EXPECT_THAT(f[3], are(joinAll(product(f[0], f[1]), product(f[2], f[1]), add,
                                std::identity())));
}

TEST_P(Fusion, IntegerDivisionRoundsEachWay) {
  Function f = run(R"(
    !x = tensor<70xi32>
    func.func @f(%x: !x) -> (!x, !x) {
      %two = arith.constant dense<2> : !x
      %0 = arith.floordivsi %x, %two : !x
      %1 = arith.ceildivsi %x, %two : !x
      return %0, %1 : !x, !x
    })",
                   "");
  EXPECT_THAT(f[1],
              are(each(f[0], [](double x) { return std::floor(x / 2); })));
  EXPECT_THAT(f[2], are(each(f[0], [](double x) { return std::ceil(x / 2); })));
}

} // namespace
