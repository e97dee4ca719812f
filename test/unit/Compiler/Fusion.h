// Functions that no flag of the driver makes, against plain loops. The data are
// small integers, so most results are exact.

#ifndef GEMCUT_TEST_COMPILER_FUSION_H
#define GEMCUT_TEST_COMPILER_FUSION_H

#include "Function.h"

#include "gemcut/Support/Text.h"

#include <cmath>
#include <functional>

namespace gemcut::test {

/// Two tiles each way, the second not full.
inline constexpr int m = 70, n = 44, k = 40;
inline constexpr const char *aliases = R"(
  !a = tensor<70x40xf16>   !b = tensor<40x44xf16>  !d = tensor<70x44xf32>
  !turned = tensor<44x70xf32>  !square = tensor<40x40xf32>
  !m = tensor<70xf32>  !n = tensor<44xf32>  !one = tensor<f32>
  #ij = affine_map<(i, j) -> (i, j)>  #ji = affine_map<(i, j) -> (j, i)>
)";

inline Numbers table(int rows, int cols,
                     const std::function<double(int, int)> &at) {
  Numbers all;
  for (int i = 0; i < rows; ++i)
    for (int j = 0; j < cols; ++j)
      all.push_back(at(i, j));
  return all;
}

inline Numbers each(Numbers all, const std::function<double(double)> &change) {
  std::ranges::transform(all, all.begin(), change);
  return all;
}

inline Numbers product(const Numbers &a, const Numbers &b, int depth = k) {
  int cols = static_cast<int>(b.size()) / depth;
  return table(static_cast<int>(a.size()) / depth, cols, [&](int i, int j) {
    double sum = 0;
    for (int l = 0; l < depth; ++l)
      sum += a[i * depth + l] * b[l * cols + j];
    return sum;
  });
}

inline Numbers transposed(const Numbers &x, int rows, int cols) {
  return table(cols, rows, [&](int j, int i) { return x[i * cols + j]; });
}

using Join = double (*)(double, double);
inline double add(double x, double y) { return x + y; }
inline double multiply(double x, double y) { return x * y; }
inline double largest(double x, double y) {
  return std::isnan(y) || y > x ? y : x;
}
inline double smallest(double x, double y) {
  return std::isnan(y) || y < x ? y : x;
}

/// Joins element i of `x` to the total that `place` gives for i.
inline Numbers joinAll(const Numbers &x, Numbers totals, Join join,
                       const std::function<int(int)> &place) {
  for (int i = 0; i < static_cast<int>(x.size()); ++i)
    totals.at(place(i)) = join(totals.at(place(i)), x[i]);
  return totals;
}
inline int rowOf(int i) { return i / n; }
inline int colOf(int i) { return i % n; }
inline int whole(int) { return 0; }

inline auto areNear(const Numbers &expected, double bound) {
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

} // namespace gemcut::test

#endif // GEMCUT_TEST_COMPILER_FUSION_H
