// The types, prologues and epilogue of a GEMM or a convolution.

#include "Validate.h"

#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <limits>

namespace gemcut {
namespace {

bool limitsDimensions(const GemmProblem &gemm) {
  return hasSizesOnDevice(gemm) && gemm.raggedRows.empty();
}

void validateQuantized(const Problem &problem, size_t operand) {
  ElementType type = problem.storedType(operand);
  const Prologue &prologue = problem.prologues[operand];
  char letter = "ab"[operand];
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  if (const auto *conv = std::get_if<ConvProblem>(&problem.operation)) {
    if (conv->direction == ConvDirection::BackwardWeight || prologue.block ||
        type != ElementType::I8 || !multipliesIntegers(problem))
      throwBadInput("a quantised convolution is fwd or bwd-data, with i8 "
                    "operands and no blocks of scales");
    if (problem.hasVectorOfZeros(1) && operand == 1 && conv->groups > 1 &&
        conv->direction == ConvDirection::BackwardData)
      throwBadInput("a grouped bwd-data takes no vector of zero points");
  } else if (!gemm || limitsDimensions(*gemm)) {
    throwBadInput("a quantised operand does not go with a grouped GEMM, or "
                  "with an m, n or k on the device");
  }
  if (bitsOf(type) > 16 || type == ElementType::E8M0 || prologue.cast ||
      prologue.prescale || prologue.blockScales)
    throwBadInput("a quantised ", letter,
                  " has a type of up to 16 bits, and no cast or E8M0 scales");
  if (problem.epilogue.biasGradient ==
      (operand == 0 ? BiasGradient::A : BiasGradient::B))
    throwBadInput("a bias gradient cannot come from the quantised ", letter);
  if (prologue.zeros && !isInteger(type))
    throwBadInput("--zero-", letter, " needs an integer type, not ",
                  toString(type));
  if (!prologue.block)
    return;
  auto [rows, depth] = *prologue.block;
  requireInRange("the rows of a block", rows, 1, largestBlockSide);
  requireInRange("the k of a block", depth, 1, largestBlockSide);
}

void validateOperand(const Problem &problem, size_t operand,
                     const GemmProblem *gemm) {
  using enum ElementType;
  ElementType type = problem.storedType(operand);
  char letter = "ab"[operand];
  bool isLimited = gemm && limitsDimensions(*gemm);
  if (problem.isQuantized(operand))
    return validateQuantized(problem, operand);
  validateOperandType(type, gemm != nullptr, isLimited);

  const Prologue &prologue = problem.prologues[operand];
  if (prologue.cast) {
    ElementType cast = *prologue.cast;
    if (isPacked(type))
      throwBadInput("the packed type ", toString(type), " cannot be cast");
    if (!isFp8(cast) && cast != F16 && cast != BF16 && cast != F32)
      throwBadInput("an operand can be cast to f16, bf16, f32 or fp8, not ",
                    toString(cast));
  } else if (prologue.prescale) {
    throwBadInput("prescale_", letter, " needs a cast of ", letter);
  }
  if (prologue.blockScales)
    validateBlockScales(
        letter, gemm && !prologue.cast ? std::optional(type) : std::nullopt,
        gemm ? gemm->k : 0, isLimited);
}

void validateBiasType(const Problem &problem, ElementType type) {
  using enum ElementType;
  if (!problem.epilogue.bias)
    throwBadInput("a bias type needs a bias");
  if (epilogueTypeOf(problem) == F64)
    throwBadInput("the bias is f64 where the inputs or the output are, not ",
                  toString(type));
  if (type != F16 && type != BF16)
    throwBadInput("a bias type other than f32 must be f16 or bf16, not ",
                  toString(type));
}

void validateTypes(const Problem &problem, const GemmProblem *gemm) {
  for (size_t operand : {0, 1})
    validateOperand(problem, operand, gemm);
  bool hasTf32 = problem.type == ElementType::TF32 ||
                 problem.storedType(1) == ElementType::TF32;
  bool storedAlike = problem.type == problem.storedType(1);
  bool castAlike = problem.prologues[0].cast.has_value() ==
                   problem.prologues[1].cast.has_value();
  if (hasTf32 && !(storedAlike && castAlike))
    throwBadInput("tf32 can be multiplied only with tf32");
  ElementType left = problem.multipliedType(0),
              right = problem.multipliedType(1);
  validateOutputType("output", problem.outType, left, right);
  if (problem.epilogue.auxType)
    validateOutputType("aux", *problem.epilogue.auxType, left, right);
  if (problem.epilogue.biasType)
    validateBiasType(problem, *problem.epilogue.biasType);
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

void validateFurtherOutputs(const Problem &problem, const GemmProblem *gemm) {
  const Epilogue &epilogue = problem.epilogue;
  if (epilogue.auxOutput && epilogue.gradient)
    throwBadInput("aux cannot be both an output and a gradient's input");
  if (epilogue.scaleAux && !epilogue.auxOutput)
    throwBadInput("scale_aux needs the output aux");
  if (epilogue.auxType && !epilogue.auxOutput && !epilogue.gradient)
    throwBadInput("an aux type needs the output aux, or a gradient");

  BiasGradient source = epilogue.biasGradient;
  bool isGrouped =
      std::holds_alternative<GroupedGemmProblem>(problem.operation);
  if ((epilogue.amax || source != BiasGradient::None) &&
      (isGrouped || (gemm && hasSizesOnDevice(*gemm))))
    throwBadInput(epilogue.amax ? "amax" : "a bias gradient",
                  " does not go with groups, ragged rows or sizes on the "
                  "device");
  if (source != BiasGradient::A && source != BiasGradient::B)
    return;
  if (!gemm)
    throwBadInput("a convolution's bias gradient comes from d, not ",
                  toString(source));
  if (ElementType type = problem.storedType(source == BiasGradient::B);
      isPacked(type))
    throwBadInput("a bias gradient cannot come from the packed type ",
                  toString(type));
}

void validateVectors(const Epilogue &epilogue, const ConvProblem &conv) {
  if (epilogue.scaleA == ScaleShape::Vector)
    throwBadInput("a convolution's scale_a cannot be a vector");
  if (conv.direction != ConvDirection::BackwardWeight)
    return;
  for (auto [present, name] :
       {std::pair(epilogue.bias, "bias"),
        {epilogue.alphaVector, "alpha_vec"},
        {epilogue.scaleB == ScaleShape::Vector, "a vector scale_b"},
        {epilogue.biasGradient != BiasGradient::None, "bias_grad"}})
    if (present)
      throwBadInput(name, " runs along the output's features, and bwd-weight "
                          "has none");
}

} // namespace

void validateFusion(const Problem &problem, const GemmProblem *gemm) {
  validateTypes(problem, gemm);
  validateActivation(problem.epilogue, epilogueTypeOf(problem));
  validateFurtherOutputs(problem, gemm);
  if (problem.epilogue.scaleC && (!gemm || gemm->beta == 0))
    throwBadInput("scale_c needs a GEMM whose beta is not 0");
  if (gemm)
    return;
  const auto &conv = std::get<ConvProblem>(problem.operation);
  validateVectors(problem.epilogue, conv);
  if (problem.constantB && conv.direction == ConvDirection::BackwardWeight)
    throwBadInput("--constant-b is for a filter, which bwd-weight computes");
}

} // namespace gemcut
