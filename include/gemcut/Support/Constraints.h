// What Gemcut demands of the sizes, strides and types of a GEMM, a convolution,
// attention or a streaming op. The dialect's verifiers and the readers of
// command lines both apply these. Each check throws BadInput, which names the
// constraint.

#ifndef GEMCUT_SUPPORT_CONSTRAINTS_H
#define GEMCUT_SUPPORT_CONSTRAINTS_H

#include "gemcut/Support/ElementType.h"

#include <span>

namespace gemcut {

/// No size, stride or tensor may pass this many elements.
inline constexpr int64_t sizeLimit = int64_t{1} << 46;
inline constexpr int64_t mostRaggedBatches = 4096, mostKhatriRaoMatrices = 16;

/// Of values that are not negative.
int64_t saturatingProduct(int64_t left, int64_t right);

void requireInRange(std::string_view name, int64_t value, int64_t lowest,
                    int64_t highest = sizeLimit);

/// Checks that `value` is finite, and fits the arithmetic of `type`.
void validateScalar(const char *name, double value, ElementType type);

/// Checks that a tensor is within the limits, and that an output does not
/// overlap itself.
void validateStrides(std::string_view name, std::span<const int64_t> sizes,
                     std::span<const int64_t> strides, bool isOutput);

/// Checks that the stored rows of a GEMM's matrix are apart, and hold whole
/// packs of a packed type.
void validateRows(char letter, ElementType type, int64_t columns,
                  int64_t leading, int64_t batchStride);

void validateOperandType(ElementType type, bool isOfGemm,
                         bool hasSizesOnDevice);
/// `what` is "output" or "aux". `left` and `right` are the multiplied types.
void validateOutputType(const char *what, ElementType type, ElementType left,
                        ElementType right);
/// `type` is that of the operand, unless that is cast or no GEMM's.
void validateBlockScales(char letter, std::optional<ElementType> type,
                         int64_t k, bool hasSizesOnDevice);
/// Of an input or an output of LayerNorm, AMax or Khatri-Rao.
void validateStreamedType(std::string_view operation, ElementType type);

/// One spatial dimension of a convolution. A negative pad crops.
struct ConvDimension {
  int64_t input, filter, stride, dilation, padBegin, padEnd;

  /// From the filter's first tap to its last.
  int64_t window() const { return (filter - 1) * dilation + 1; }
  int64_t output() const {
    int64_t room = input + padBegin + padEnd - window();
    return room < 0 ? 0 : room / stride + 1;
  }

  /// Checks each member on its own. The other functions need this to hold.
  void validateRanges() const;
  /// Checks that the filter fits into the padded input. `axis` counts from 0.
  void validateFit(size_t axis) const;
};

/// Of the rows or columns that share a scale.
inline constexpr int64_t largestBlockSide = int64_t{1} << 28;

inline constexpr int64_t largestHead = 576, longestSequence = int64_t{1} << 28;

struct AttentionSizes {
  int64_t batch = 1, heads = 1, kvHeads = 1, seqQ = 0, seqK = 0;
  int64_t headDim = 0, headDimV = 0;

  bool operator==(const AttentionSizes &) const = default;
  void validate() const;
};

/// Of an operand or a result.
void validateAttentionType(ElementType type, bool isBackward);
void validateScores(std::optional<double> scale, std::optional<double> softcap,
                    bool hasWindow, bool isCausal);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_CONSTRAINTS_H
