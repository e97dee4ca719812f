// What to compute, apart from how. Sizes and strides count elements.

#ifndef GEMCUT_PROBLEMS_PROBLEM_H
#define GEMCUT_PROBLEMS_PROBLEM_H

#include "gemcut/Support/ElementType.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gemcut {

struct MatrixLayout {
  /// From one stored row to the next.
  int64_t leading = 0;
  /// From one matrix to the next. Zero broadcasts an input.
  int64_t batchStride = 0;

  bool operator==(const MatrixLayout &) const = default;
};

/// d = alpha * a b + beta * c, row-major. c has the output's type, and is an
/// operand only where beta is not zero.
struct GemmProblem {
  int64_t batch = 1, m = 0, n = 0, k = 0;
  /// a is stored as [k,m]; b is stored as [n,k].
  bool transA = false, transB = false;
  MatrixLayout a, b, c, d;
  double alpha = 1, beta = 0;
  /// d holds c on entry, and there is no buffer c.
  bool inPlace = false;

  bool operator==(const GemmProblem &) const = default;
};

enum class ConvDirection { Forward, BackwardData, BackwardWeight };

/// Where the elements of x, w or y lie.
struct ConvLayout {
  /// From image to image; for w, from filter to filter within a group.
  int64_t outer = 0;
  int64_t group = 0;
  /// From channel to channel within a group.
  int64_t channel = 0;
  std::vector<int64_t> spatial;

  bool operator==(const ConvLayout &) const = default;
};

/// y = x cross-correlated with w, or the gradient of x or w given that of y.
/// A gradient takes its tensor's name. A transposed convolution is a
/// backward-data problem.
struct ConvProblem {
  ConvDirection direction = ConvDirection::Forward;
  /// c and k are totals over all groups.
  int64_t n = 1, c = 0, k = 0, groups = 1;
  /// One entry for each of the one to three spatial dimensions. A negative
  /// pad crops.
  std::vector<int64_t> input, filter, stride, dilation, padBegin, padEnd;
  /// Mirrors the filter.
  bool flip = false;
  ConvLayout x, w, y;

  /// The spatial sizes of y.
  std::vector<int64_t> output() const;

  bool operator==(const ConvProblem &) const = default;
};

/// Gelu is the tanh form.
enum class Activation { None, Relu, Gelu, GeluErf, Swish, Clamp };

enum class ScaleShape { None, Scalar, Vector };

/// The elementwise work behind the sum. With i for the output's row, and j for
/// its feature (a GEMM's column, or a convolution's channel):
///
///     t = alpha * alpha_vec[j] * scale_a[i] * scale_b[j] * sum
///         + beta * scale_c * c + bias[j] + residual
///     output = scale_d * (gradient ? t * activation'(aux) : activation(t))
///
/// Each term is an input buffer of that name, present only where its field asks
/// for it. residual and aux have the output's type, shape and strides. The rest
/// are packed, and have the type of the arithmetic: f64 where the inputs or the
/// output are f64, else f32. A scalar is a buffer of one element.
struct Epilogue {
  bool bias = false, alphaVector = false;
  /// A convolution's scale_a is at most a scalar.
  ScaleShape scaleA = ScaleShape::None, scaleB = ScaleShape::None;
  bool scaleC = false, scaleD = false;
  bool residual = false;
  Activation activation = Activation::None;
  double clampLow = 0, clampHigh = 0;
  /// For Relu and Gelu.
  bool gradient = false;

  bool operator==(const Epilogue &) const = default;
};

struct Problem {
  /// The row's name in its suite or file; may be empty.
  std::string name;
  /// How often its model runs it.
  int64_t count = 1;
  /// Integer outputs saturate, after rounding to nearest even where alpha or
  /// beta scales them. Sums of integers wrap.
  ElementType type = ElementType::F16, outType = ElementType::F16;
  /// Every operand's address is a multiple of this power of two, and of its
  /// element size.
  int64_t alignment = 16;
  std::variant<GemmProblem, ConvProblem> operation;
  Epilogue epilogue;

  bool operator==(const Problem &) const = default;
};

/// fwd, bwd-data or bwd-weight.
std::string_view toString(ConvDirection direction);
/// none, relu, gelu, gelu-erf, swish or clamp.
std::string_view toString(Activation activation);
/// none, scalar or vector.
std::string_view toString(ScaleShape shape);

/// The input type, but i32 for i8 and f32 for tf32.
ElementType defaultOutType(ElementType type);

/// A valid problem in the driver's syntax, which reads back as the same
/// problem.
std::string toString(const Problem &problem);

/// Throws an Error that names the constraint which `problem` breaks.
void validate(const Problem &problem);

} // namespace gemcut

#endif // GEMCUT_PROBLEMS_PROBLEM_H
