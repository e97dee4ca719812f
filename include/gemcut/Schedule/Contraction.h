// What scheduling needs to know of a contraction.

#ifndef GEMCUT_SCHEDULE_CONTRACTION_H
#define GEMCUT_SCHEDULE_CONTRACTION_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::schedule {

/// A buffer behind a view.
struct Operand {
  Operand() = default;
  Operand(const ir::View &view, mlir::Type buffer);

  /// `view` keeps the geometry that TMA's im2col mode needs.
  ir::View view, flat;
  mlir::Type elementType;
  int64_t elementBytes = 0;

  int64_t vectorWidth(ir::Group group) const {
    return flat.vectorWidth(group, elementBytes);
  }
  /// Of rows and columns, the one whose neighbours lie closer in memory.
  ir::Group contiguousGroup() const;
  /// An estimate of the distinct bytes that the view reaches.
  double footprintBytes() const;
};

struct Contraction {
  Contraction() = default;
  explicit Contraction(ir::ContractOp op);

  llvm::SmallVector<Operand, 2> factors, extras;
  Operand output;
  /// Of the factors.
  ElementType type = ElementType::F32;
  mlir::Type sumType;
  /// Slices that the output already has. They count in its batch.
  int64_t slices = 1;

  /// The contraction that writes this one's sums, slice by slice.
  Contraction partialSums(int64_t count) const;
  /// The sizes of batch, m, n and k.
  ir::Shape shape() const;
  /// The dimensions, ordered so that neighbouring threads along the first read
  /// neighbouring elements of the largest operand.
  std::array<ir::Dim, 4> contiguityOrder() const;
};

/// The dimension behind each group of factor 0 or 1, and of the output.
std::array<ir::Dim, 3> dimsOfFactor(unsigned factor);
inline constexpr std::array<ir::Dim, 3> dimsOfOutput = {ir::B, ir::M, ir::N};

/// The entries of `shape` for `dims`.
ir::Triple select(const ir::Shape &shape, const std::array<ir::Dim, 3> &dims);

inline int64_t ceilDiv(int64_t dividend, int64_t divisor) {
  return llvm::divideCeilSigned(dividend, divisor);
}

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_CONTRACTION_H
