#include "Validate.h"

#include "gemcut/Problems/Layouts.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <bit>
#include <cmath>
#include <limits>

namespace gemcut {
namespace {

void validateTypes(const Problem &problem) {
  if (problem.type == ElementType::I32)
    throwBadInput("i32 is only an output type; integer inputs are i8");
  if (problem.outType == ElementType::TF32)
    throwBadInput("tf32 is only an input type; its output is f32");
  if (isInteger(problem.outType) && !isInteger(problem.type))
    throwBadInput("the output type ", toString(problem.outType),
                  " needs integer inputs, not ", toString(problem.type));
  if (problem.alignment < 1 || problem.alignment > 4096 ||
      !std::has_single_bit(static_cast<uint64_t>(problem.alignment)))
    throwBadInput("the alignment must be a power of two up to 4096, not ",
                  problem.alignment);
}

void validateScalar(const char *name, double value, ElementType type) {
  if (!std::isfinite(value))
    throwBadInput(name, " must be finite, not ", value);
  using Float = std::numeric_limits<float>;
  double size = std::abs(value);
  if (type != ElementType::F64 && value != 0 &&
      (size > Float::max() || size < Float::min()))
    throwBadInput(name, " = ", value,
                  " is outside the range of f32, in which it is applied");
}

void validateGemm(const GemmProblem &gemm, ElementType type) {
  requireInRange("batch", gemm.batch, 0);
  requireInRange("m", gemm.m, 0);
  requireInRange("n", gemm.n, 0);
  requireInRange("k", gemm.k, 0);
  validateScalar("alpha", gemm.alpha, type);
  validateScalar("beta", gemm.beta, type);
  for (const GemmMatrix &matrix : matricesOf(gemm)) {
    if (matrix.letter == 'c' && (gemm.beta == 0 || gemm.inPlace))
      continue;
    int64_t leading = (gemm.*matrix.layout).leading;
    if (leading < matrix.shape.columns)
      throwBadInput("ld", matrix.letter, " = ", leading, " is less than the ",
                    matrix.shape.columns, " elements of a stored row of ",
                    matrix.letter);
  }
}

void validateActivation(const Epilogue &epilogue, ElementType type) {
  using enum Activation;
  Activation activation = epilogue.activation;
  if (epilogue.gradient && activation != Relu && activation != Gelu)
    throwBadInput("a gradient needs the activation relu or gelu, not ",
                  toString(activation));
  if (type == ElementType::F64 &&
      (activation == Gelu || activation == GeluErf || activation == Swish))
    throwBadInput("the activation ", toString(activation),
                  " is not supported where the inputs or the output are f64");
  if (activation != Clamp)
    return;
  // An infinite bound leaves its own side open.
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (epilogue.clampLow != -infinity)
    validateScalar("the clamp's low bound", epilogue.clampLow, type);
  if (epilogue.clampHigh != infinity)
    validateScalar("the clamp's high bound", epilogue.clampHigh, type);
  if (epilogue.clampLow > epilogue.clampHigh)
    throwBadInput("the clamp's low bound ", epilogue.clampLow,
                  " is above its high bound ", epilogue.clampHigh);
}

void validateEpilogue(const Problem &problem) {
  const Epilogue &epilogue = problem.epilogue;
  validateActivation(epilogue, epilogueTypeOf(problem));
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  if (epilogue.scaleC && (!gemm || gemm->beta == 0))
    throwBadInput("scale_c needs a GEMM whose beta is not 0");
  if (gemm)
    return;
  if (epilogue.scaleA == ScaleShape::Vector)
    throwBadInput("a convolution's scale_a cannot be a vector");
  const char *vector = epilogue.bias          ? "bias"
                       : epilogue.alphaVector ? "alpha_vec"
                       : epilogue.scaleB == ScaleShape::Vector
                           ? "a vector scale_b"
                           : nullptr;
  if (vector && std::get<ConvProblem>(problem.operation).direction ==
                    ConvDirection::BackwardWeight)
    throwBadInput(vector, " runs along the output's features, and bwd-weight "
                          "has none");
}

void validateOperand(const Operand &operand) {
  std::vector<int64_t> sizes, strides;
  for (const Axis &axis : operand.axes) {
    if (axis.stride < 0)
      throwBadInput(operand.name, " has the negative stride ", axis.stride);
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  std::string shape = concat("sizes ", joinNumbers(sizes, "x"));
  if (operand.elements() > sizeLimit)
    throwBadInput(operand.name, " is too large: ", shape,
                  " overflow the limit of 2^46 elements");
  shape += concat(" with strides ", joinNumbers(strides, ","));
  bool tooLarge = operand.span() > sizeLimit;
  for (const Axis &axis : operand.axes)
    tooLarge |= axis.stride > sizeLimit || axis.size > sizeLimit;
  if (tooLarge)
    throwBadInput(operand.name, " is too large: ", shape,
                  " overflow the limit of 2^46 elements");
  if (operand.isOutput && !operand.hasDistinctElements())
    throwBadInput("the output ", operand.name, " overlaps itself: ", shape,
                  "; each stride must step over all shorter axes");
}

} // namespace

void requireInRange(std::string_view name, int64_t value, int64_t lowest,
                    int64_t highest) {
  if (value < lowest)
    throwBadInput(name, " must be at least ", lowest, ", not ", value);
  if (value > highest)
    throwBadInput(name, " = ", value, " is too large: the limit is ", highest);
}

void validateRanges(const ConvProblem &conv) {
  requireInRange("n", conv.n, 0);
  requireInRange("c", conv.c, 0);
  requireInRange("k", conv.k, 0);
  requireInRange("groups", conv.groups, 1);
  if (conv.c % conv.groups || conv.k % conv.groups)
    throwBadInput("groups = ", conv.groups, " must divide both c = ", conv.c,
                  " and k = ", conv.k);
  size_t rank = conv.input.size();
  if (rank < 1 || rank > 3)
    throwBadInput("a convolution has one to three spatial dimensions, not ",
                  rank);
  auto check = [&](const char *name, const std::vector<int64_t> &values,
                   int64_t lowest) {
    if (values.size() != rank)
      throwBadInput(name, " has ", values.size(), " dimensions, but input has ",
                    rank);
    for (int64_t value : values)
      requireInRange(name, value, lowest);
  };
  check("input", conv.input, 1);
  check("filter", conv.filter, 1);
  check("stride", conv.stride, 1);
  check("dilation", conv.dilation, 1);
  check("pad", conv.padBegin, -sizeLimit);
  check("pad-end", conv.padEnd, -sizeLimit);
  for (size_t i = 0; i < rank; ++i)
    if (saturatingProduct(conv.filter[i] - 1, conv.dilation[i]) > sizeLimit)
      throwBadInput("a filter of ", conv.filter[i], " with dilation ",
                    conv.dilation[i], " overflows the limit of 2^46 elements");
}

int64_t windowOf(const ConvProblem &conv, size_t axis) {
  return (conv.filter[axis] - 1) * conv.dilation[axis] + 1;
}

void validateShape(const ConvProblem &conv) {
  validateRanges(conv);
  for (size_t i = 0; i < conv.input.size(); ++i) {
    int64_t padded = conv.input[i] + conv.padBegin[i] + conv.padEnd[i];
    if (windowOf(conv, i) > padded)
      throwBadInput("the filter does not fit: in spatial dimension ", i + 1,
                    " it spans ", windowOf(conv, i),
                    " elements, and the padded input has ", padded);
  }
}

void validate(const Problem &problem) {
  validateTypes(problem);
  requireInRange("count", problem.count, 0);
  if (const auto *gemm = std::get_if<GemmProblem>(&problem.operation)) {
    validateGemm(*gemm, problem.type);
  } else {
    const auto &conv = std::get<ConvProblem>(problem.operation);
    validateShape(conv);
    for (const ConvLayout *layout : {&conv.x, &conv.w, &conv.y})
      if (layout->spatial.size() != conv.input.size())
        throwBadInput("a layout has ", layout->spatial.size(),
                      " spatial strides, but input has ", conv.input.size(),
                      " dimensions");
  }
  validateEpilogue(problem);
  for (const Operand &operand : operandsOf(problem))
    validateOperand(operand);
}

} // namespace gemcut
