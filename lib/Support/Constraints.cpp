#include "gemcut/Support/Constraints.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace gemcut {

int64_t saturatingProduct(int64_t left, int64_t right) {
  int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product)
             ? std::numeric_limits<int64_t>::max()
             : product;
}

void requireInRange(std::string_view name, int64_t value, int64_t lowest,
                    int64_t highest) {
  if (value < lowest)
    throwBadInput(name, " must be at least ", lowest, ", not ", value);
  if (value > highest)
    throwBadInput(name, " = ", value, " is too large: the limit is ", highest);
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

void validateStrides(std::string_view name, std::span<const int64_t> sizes,
                     std::span<const int64_t> strides, bool isOutput) {
  int64_t elements = 1;
  std::vector<std::pair<int64_t, int64_t>> byStride;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (strides[i] < 0)
      throwBadInput(name, " has the negative stride ", strides[i]);
    elements = saturatingProduct(elements, sizes[i]);
    byStride.emplace_back(strides[i], sizes[i]);
  }
  std::string shape = concat("sizes ", joinNumbers(sizes, "x"));
  auto requireSmall = [&](int64_t count) {
    if (count > sizeLimit)
      throwBadInput(name, " is too large: ", shape,
                    " overflow the limit of 2^46 elements");
  };
  requireSmall(elements);
  shape += concat(" with strides ", joinNumbers(strides, ","));

  std::ranges::sort(byStride);
  int64_t span = 1;
  bool overlaps = false;
  for (auto [stride, size] : byStride) {
    requireSmall(std::max(stride, size));
    if (elements == 0 || size == 1)
      continue;
    overlaps |= stride < span;
    requireSmall(saturatingProduct(size - 1, stride));
    span += (size - 1) * stride;
    requireSmall(span);
  }
  if (isOutput && overlaps)
    throwBadInput("the output ", name, " overlaps itself: ", shape,
                  "; each stride must step over all shorter axes");
}

void validateRows(char letter, ElementType type, int64_t columns,
                  int64_t leading, int64_t batchStride) {
  if (leading < columns)
    throwBadInput("ld", letter, " = ", leading, " is less than the ", columns,
                  " elements of a stored row of ", letter);
  auto requireWholePacks = [&](const char *what, int64_t elements) {
    if (elements % packOf(type))
      throwBadInput(toString(type), " comes in packs of ", packOf(type),
                    ", which do not divide ", what, letter, " = ", elements);
  };
  requireWholePacks("the length of a stored row of ", columns);
  requireWholePacks("ld", leading);
  requireWholePacks("stride-", batchStride);
}

void validateOperandType(ElementType type, bool isOfGemm,
                         bool hasSizesOnDevice) {
  if (type == ElementType::I32)
    throwBadInput("i32 is only an output type; integer inputs are i8");
  if (type == ElementType::E8M0)
    throwBadInput("e8m0 is only the type of block scales");
  if (isCode(type))
    throwBadInput(toString(type),
                  " is only for the quantised operand of a GEMM");
  if (isPacked(type) && !isOfGemm)
    throwBadInput("the packed type ", toString(type),
                  " is only for a GEMM's operands");
  if (isPacked(type) && hasSizesOnDevice)
    throwBadInput("the packed type ", toString(type),
                  " does not go with an m, n or k on the device");
}

void validateOutputType(const char *what, ElementType type, ElementType left,
                        ElementType right) {
  if (type == ElementType::TF32)
    throwBadInput("tf32 is only an input type; its output is f32");
  if (isPacked(type) || isCode(type) || type == ElementType::E8M0)
    throwBadInput("the ", what, " type cannot be ", toString(type));
  for (ElementType operand : {left, right})
    if (isInteger(type) && !isInteger(operand))
      throwBadInput("the ", what, " type ", toString(type),
                    " needs integer inputs, not ", toString(operand));
}

void validateBlockScales(char letter, std::optional<ElementType> type,
                         int64_t k, bool hasSizesOnDevice) {
  if (!type || !(isFp8(*type) || isPacked(*type)))
    throwBadInput("block_scale_", letter,
                  " needs a GEMM's fp8, fp6, bf6 or fp4 operand with no cast");
  if (k % scaleBlock)
    throwBadInput("block scales need a k that is a multiple of ", scaleBlock,
                  ", not ", k);
  if (hasSizesOnDevice)
    throwBadInput("block scales do not go with an m, n or k on the device");
}

void validateStreamedType(std::string_view operation, ElementType type) {
  using enum ElementType;
  if (!isFp8(type) && type != F16 && type != BF16 && type != F32 && type != F64)
    throwBadInput(operation, " takes f16, bf16, f32, f64 or fp8, not ",
                  toString(type));
}

void ConvDimension::validateRanges() const {
  requireInRange("input", input, 1);
  requireInRange("filter", filter, 1);
  requireInRange("stride", stride, 1);
  requireInRange("dilation", dilation, 1);
  requireInRange("pad", padBegin, -sizeLimit);
  requireInRange("pad-end", padEnd, -sizeLimit);
  if (saturatingProduct(filter - 1, dilation) > sizeLimit)
    throwBadInput("a filter of ", filter, " with dilation ", dilation,
                  " overflows the limit of 2^46 elements");
}

void ConvDimension::validateFit(size_t axis) const {
  if (int64_t padded = input + padBegin + padEnd; window() > padded)
    throwBadInput("the filter does not fit: in spatial dimension ", axis + 1,
                  " it spans ", window(),
                  " elements, and the padded input has ", padded);
}

void AttentionSizes::validate() const {
  constexpr int64_t mostHeads = int64_t{1} << 16, mostRows = int64_t{1} << 30;
  requireInRange("batch", batch, 0, longestSequence);
  requireInRange("heads", heads, 1, mostHeads);
  requireInRange("kv-heads", kvHeads, 1, mostHeads);
  if (heads % kvHeads != 0)
    throwBadInput("heads = ", heads,
                  " must be a multiple of kv-heads = ", kvHeads);
  requireInRange("seq-q", seqQ, 0, longestSequence);
  requireInRange("seq-k", seqK, 0, longestSequence);
  requireInRange("head-dim", headDim, 1, largestHead);
  requireInRange("head-dim-v", headDimV, 1, largestHead);
  if (batch * heads >
      mostRows / std::max<int64_t>(1, std::max(seqQ, seqK) / 16))
    throwBadInput(
        "batch x heads x the longer sequence is too large: the limit is 2^34");
}

void validateAttentionType(ElementType type, bool isBackward) {
  using enum ElementType;
  if (type != F16 && type != BF16 && type != F32 &&
      (isBackward || !isFp8(type)))
    throwBadInput(isBackward
                      ? "attention's backward pass takes f16, bf16 or f32"
                      : "attention takes f16, bf16, f32 or fp8",
                  ", not ", toString(type));
}

void validateScores(std::optional<double> scale, std::optional<double> softcap,
                    bool hasWindow, bool isCausal) {
  validateScalar("scale", scale.value_or(1), ElementType::F32);
  validateScalar("softcap", softcap.value_or(1), ElementType::F32);
  if (softcap && *softcap <= 0)
    throwBadInput("softcap must be above 0, not ", *softcap);
  if (hasWindow && !isCausal)
    throwBadInput("a window needs a causal mask, at whose diagonal it ends");
}

} // namespace gemcut
