// What to compute, apart from how. Sizes and strides count elements.

#ifndef GEMCUT_HARNESS_PROBLEMS_PROBLEM_H
#define GEMCUT_HARNESS_PROBLEMS_PROBLEM_H

#include "gemcut/Support/Constraints.h"

#include <array>
#include <cstdint>
#include <optional>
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

  /// The next two fields make the kernel read sizes from the i32 buffer
  /// `sizes`, and exclude each other. Their numbers are not compiled in: they
  /// are what a trial puts there. What the sizes leave out is not written.
  ///
  /// With one entry for each batch, a, c and d are single matrices (their batch
  /// strides are zero) whose rows the batches share out in order: batch i
  /// multiplies the next raggedRows[i] rows of a by its own b.
  std::vector<int64_t> raggedRows;
  /// For m, n and k, in the order of `sizes`, which has three entries: where
  /// one is set, the static size is only the room that the buffers have.
  std::array<std::optional<int64_t>, 3> deviceSizes;

  bool operator==(const GemmProblem &) const = default;
};

/// Independent GEMMs in one launch, with the problem's types and epilogue. Each
/// has operands of its own, whose names end in its number: a0, bias0, sizes0.
struct GroupedGemmProblem {
  std::vector<GemmProblem> groups;

  bool operator==(const GroupedGemmProblem &) const = default;
};

/// For each of the m packed rows of x, with n of at least one:
///
///     invvar = 1 / sqrt(population variance + epsilon)
///     out = (x - mean) * invvar * gamma + beta
///
/// gamma and beta [n] have x's type; mean and invvar [m] have the arithmetic's.
struct LayerNormProblem {
  int64_t m = 0, n = 0;
  bool gamma = true, beta = true;
  double epsilon = 1e-5;

  bool operator==(const LayerNormProblem &) const = default;
};

/// out [1] is the largest magnitude in the packed x [m,n]: zero if x is empty,
/// and NaN if it holds one.
struct AmaxProblem {
  int64_t m = 0, n = 0;

  bool operator==(const AmaxProblem &) const = default;
};

/// The column-wise Kronecker product of the packed in0, in1, ...
/// [rows[i],cols]. It is multiplied from left to right in the arithmetic's
/// type.
struct KhatriRaoProblem {
  std::vector<int64_t> rows;
  int64_t cols = 0;

  bool operator==(const KhatriRaoProblem &) const = default;
};

/// What gemcut.attention, or with `backward` gemcut.attention_backward, gives.
/// q, k, v and o are [batch,heads,seq,dim], and a gradient lies as its tensor
/// does.
struct AttentionProblem : AttentionSizes {
  bool backward = false;
  /// The diagonal meets the bottom right corner, unless it is `topLeft`.
  bool causal = false, topLeft = false;
  /// Zero for none.
  int64_t window = 0;
  std::optional<double> scale, softcap;
  /// Whether each score is then multiplied by an element of score_scale, and
  /// has one of score_bias added.
  bool scoreScale = false, scoreBias = false;
  /// What a trial puts into the buffer `lengths`, if there is one. seqK is then
  /// only the room.
  std::vector<int64_t> lengths;
  /// If not zero, k and v are pools of such pages, which `pages` lists.
  int64_t pageSize = 0;
  /// They lie as [batch,seq,heads,dim], or each of q, k, v and o that is
  /// `transposed` as [batch,heads,dim,seq].
  bool sequenceFirst = false;
  std::array<bool, 4> transposed = {};

  bool operator==(const AttentionProblem &) const = default;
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

/// What happens to an operand's elements before they are multiplied. The names
/// end in a for the first operand, and in b for the second.
struct Prologue {
  /// Converts to f32, multiplies by the f32 scalar prescale_a if `prescale`,
  /// and rounds to this float type, saturating if it is fp8.
  std::optional<ElementType> cast;
  bool prescale = false;
  /// For a GEMM's fp8 or packed operand with no cast, and a k that is a
  /// multiple of scaleBlock: multiplies by the packed E8M0 block_scale_a
  /// [batch,m,k/32] or block_scale_b [batch,n,k/32].
  bool blockScales = false;
  /// For a GEMM: so many rows of a, or features of b, and elements along k
  /// share an f32 of scale_a [batch, m / rows, k / depth], rounded up.
  std::optional<std::array<int64_t, 2>> block;
  /// Integers first lose an element of zero_a, which is shaped like scale_a:
  /// by blocks, or as the epilogue has it. With no scale it is a scalar.
  bool zeros = false;

  bool operator==(const Prologue &) const = default;
};

/// What the output bias_grad sums: a over k, to [batch,m]; b over k, to
/// [batch,n]; or the result before it is rounded, over all but a GEMM's batch
/// and the feature. A convolution has only the last. Operands count as stored.
enum class BiasGradient { None, A, B, D };

/// The elementwise work behind the sum. With i for the output's row, and j for
/// its feature (a GEMM's column, or a convolution's channel):
///
///     t = alpha * alpha_vec[j] * scale_a[i] * scale_b[j] * sum
///         + beta * scale_c * c + bias[j] + residual
///     u = gradient ? t * activation'(aux) : activation(t)
///     output = scale_d * u
///
/// Further outputs are aux = scale_aux * t, amax = the largest |u|, which is
/// zero for an empty output, and bias_grad.
///
/// Each term is a buffer of that name, present only where its field asks for
/// it. residual and aux have the output's shape and strides and, unless
/// `auxType` is set, its type. The rest are packed, and have the type of the
/// arithmetic, but for `biasType`: f64 where an input or the output is f64,
/// else f32. A scalar is a buffer of one element.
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
  /// Excludes `gradient`.
  bool auxOutput = false, scaleAux = false;
  std::optional<ElementType> auxType;
  /// These two are not for grouped GEMMs, nor for sizes on the device.
  bool amax = false;
  BiasGradient biasGradient = BiasGradient::None;
  /// F16 or BF16, for a bias that is stored narrower than f32 arithmetic.
  std::optional<ElementType> biasType;

  bool operator==(const Epilogue &) const = default;
};

struct Problem {
  /// The row's name in its suite or file; may be empty.
  std::string name;
  /// How often its model runs it.
  int64_t count = 1;
  /// Integer and fp8 outputs saturate, after rounding to nearest even. Sums of
  /// integers wrap. Only a GEMM's operands may be packed.
  ElementType type = ElementType::F16, outType = ElementType::F16;
  /// Of the second operand, where it differs from `type`.
  std::optional<ElementType> secondType;
  /// Every operand's address is a multiple of this power of two, and of its
  /// element size.
  int64_t alignment = 16;
  std::variant<GemmProblem, ConvProblem, GroupedGemmProblem, LayerNormProblem,
               AmaxProblem, KhatriRaoProblem, AttentionProblem>
      operation;
  /// Asks a GEMM or a forward convolution for what keepsSubnormals describes.
  bool keepSubnormals = false;
  /// These two are for GEMMs and convolutions.
  std::array<Prologue, 2> prologues;
  Epilogue epilogue;
  /// The second operand, its prologue's operands and scale_b are constants.
  bool constantB = false;

  /// How operand 0 or 1 is stored, and how it is multiplied.
  ElementType storedType(size_t operand) const {
    return operand == 0 ? type : secondType.value_or(type);
  }
  ElementType multipliedType(size_t operand) const {
    return isQuantized(operand)
               ? dequantizedType(operand)
               : prologues[operand].cast.value_or(storedType(operand));
  }
  /// Whether the operand holds codes, and the type of what they stand for.
  bool isQuantized(size_t operand) const {
    return prologues[operand].block || prologues[operand].zeros ||
           isCode(storedType(operand));
  }
  bool isQuantized() const { return isQuantized(0) || isQuantized(1); }
  ElementType dequantizedType(size_t operand) const;
  /// Whether zero points without blocks differ from row to row, or by feature.
  bool hasVectorOfZeros(size_t operand) const {
    return (operand == 0 ? epilogue.scaleA : epilogue.scaleB) ==
           ScaleShape::Vector;
  }

  bool operator==(const Problem &) const = default;
};

/// fwd, bwd-data or bwd-weight.
std::string_view toString(ConvDirection direction);
/// none, relu, gelu, gelu-erf, swish or clamp.
std::string_view toString(Activation activation);
/// none, scalar or vector.
std::string_view toString(ScaleShape shape);
/// none, a, b or d.
std::string_view toString(BiasGradient source);

/// In the order of Problem::operation.
inline constexpr std::array<std::string_view, 7> operationNames = {
    "gemm", "conv",       "grouped-gemm", "layer-norm",
    "amax", "khatri-rao", "attention"};
std::string_view operationOf(const Problem &problem);

/// The input type, but i32 for i8, f32 for tf32, and f16 for narrower floats.
ElementType defaultOutType(ElementType type);
/// That of the first float operand, and i32 only for a contraction of integers.
ElementType defaultOutType(const Problem &problem);

/// Whether both operands are integers when they are multiplied.
bool multipliesIntegers(const Problem &problem);

/// Whether f16 operands may hold gradients, whose subnormals must count. A chip
/// whose f16 matrix instruction reads those as zero rounds such operands to
/// bf16. This always holds for a convolution's gradients.
bool keepsSubnormals(const Problem &problem);

/// Whether only the reference for functions knows its operands. That one has
/// only ordinary data.
bool isVerifiedAsFunction(const Problem &problem);

/// Whether the kernel reads the buffer `sizes`.
bool hasSizesOnDevice(const GemmProblem &gemm);

/// A grouped GEMM's groups as problems of their own, or else `problem` alone.
std::vector<Problem> membersOf(const Problem &problem);

/// A valid problem in the driver's syntax, which reads back as the same
/// problem.
std::string toString(const Problem &problem);

/// Throws an Error that names the constraint which `problem` breaks.
void validate(const Problem &problem);

} // namespace gemcut

#endif // GEMCUT_HARNESS_PROBLEMS_PROBLEM_H
