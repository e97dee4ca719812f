// A view shows a buffer as a batch of matrices.
//
// Take the im2col matrix of a padded 3x3 convolution over x[8][56][56][64]. A
// row index splits into the digits (n, p, q) and a column index into (r, s, c).
// Four axes then give x's coordinates:
//
//     n         within 8,  stride 200704
//     p + r - 1 within 56, stride 3584
//     q + s - 1 within 56, stride 64
//     c         within 64, stride 1
//
// Where a coordinate is out of bounds, a read gives zero and a write is
// dropped. Any chain of splits, embeddings, pads, transposes and broadcasts
// composes into this one form. An axis of stride zero only masks: the axis
// `i - j within 1` keeps the diagonal. Any of these numbers may have symbols.

#ifndef GEMCUT_DIALECT_GEMCUT_VIEW_H
#define GEMCUT_DIALECT_GEMCUT_VIEW_H

#include "gemcut/Dialect/Gemcut/Size.h"

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVector.h"

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace gemcut::ir {

/// The three indices of a view. A left or right operand's columns are k.
enum Group : uint8_t { Batch, Rows, Cols };
inline constexpr std::array<Group, 3> allGroups = {Batch, Rows, Cols};

/// One number for each Group.
using Triple = std::array<int64_t, 3>;
using SizeTriple = std::array<Size, 3>;
using Integers = llvm::SmallVector<int64_t, 8>;

/// Includes both ends.
struct Interval {
  SizeSum low, high;
};

/// One coordinate of the buffer.
struct Axis {
  /// One for each digit of the view.
  Sizes coefficients;
  SizeSum offset;
  Size size = 1;
  /// In elements.
  Size stride = 0;

  /// The same bounds, with no address.
  Axis asMask() const { return {coefficients, offset, size, 0}; }

  bool operator==(const Axis &) const = default;
};

struct View {
  /// The extents of each group's digits, most significant first.
  std::array<Sizes, 3> extents;
  llvm::SmallVector<Axis, 4> axes;
  /// Elements added to every offset.
  SizeSum base;
  /// Of the buffer, in bytes.
  int64_t alignment = 16;
  /// For an operand of a GEMM whose zeros only fill up a tile. Outside the
  /// bounds of these axes the element is such a zero, and the sum has no term:
  /// an infinity or NaN of the other operand does not count there.
  llvm::SmallVector<Axis, 0> terms;
  /// A promise, which any pass may forget: while one of these is within its
  /// bounds, its value makes no difference to the element. A kernel then reads
  /// fewer cache lines.
  llvm::SmallVector<Axis, 0> repeats;

  bool operator==(const View &) const = default;

  /// A packed row-major array with the given extents.
  static View packed(const std::array<Sizes, 3> &extents);

  /// Whatever has a coefficient for each digit.
  auto allAxes() { return llvm::concat<Axis>(axes, terms, repeats); }
  auto allAxes() const {
    return llvm::concat<const Axis>(axes, terms, repeats);
  }
  bool isStatic() const;
  /// The static view in which each symbol has the given value.
  View withSymbols(llvm::function_ref<int64_t(const Formula &)> valueOf) const;

  /// Digits are numbered through all three groups.
  unsigned numDigits() const { return firstDigit(Cols) + extents[Cols].size(); }
  unsigned firstDigit(Group group) const;
  auto digitsOf(Group group) const {
    unsigned first = firstDigit(group);
    return llvm::seq<unsigned>(first, first + extents[group].size());
  }
  /// The least significant digit of a group that has digits.
  unsigned innerDigit(Group group) const {
    return firstDigit(group) + extents[group].size() - 1;
  }
  const Size &extent(unsigned digit) const;
  Size size(Group group) const { return productOf(extents[group]); }
  SizeTriple sizes() const { return {size(Batch), size(Rows), size(Cols)}; }

  /// How far the offset moves when `digit` grows by one.
  Size strideOf(unsigned digit) const;
  /// The offset when every digit is zero.
  SizeSum originOffset() const;
  Interval rangeOf(const Axis &axis) const;
  /// False only where `axis` is known to stay in its bounds.
  bool needsCheck(const Axis &axis) const;
  /// Whether the index along `group` changes no offset and no mask.
  bool broadcasts(Group group) const;
  /// One past the last element within the bounds.
  SizeSum span() const;

  /// The same view with the fewest digits, at least one a group. Each digit has
  /// an axis of its own, and the other axes only mask.
  View flattened() const;
  /// The same view and axes, with neighbouring digits of `group` joined where
  /// every axis allows.
  View withMergedDigits(Group group) const;
  /// The same view with these digits in `group`, if its own can be cut into
  /// them.
  std::optional<View> withDigits(Group group, const Sizes &digits) const;
  /// Cuts `digit` in two, and gives the second the extent `inner`. An extent
  /// that is no multiple of that is rounded up.
  void splitDigit(unsigned digit, int64_t inner);
  /// Makes `digit` the last of `group`.
  void moveDigit(unsigned digit, Group group);
  /// Keeps the elements for which it is zero.
  void eraseDigit(unsigned digit);
  /// Grows a flattened view to whole tiles. What it adds is out of bounds.
  View covering(const Triple &tile) const;
  View transposed() const;
  /// For a view of one column: that column, so many times.
  View repeated(const Size &columns) const;
  /// The same elements, with all digits in the batch.
  View asBatch() const;

  /// For a flattened view: the longest runs along `group`, of at most 16 bytes,
  /// that are contiguous, aligned, and wholly in or out of bounds.
  int64_t vectorWidth(Group group, int64_t elementBytes) const;
  /// For a flattened view: the Size::estimate of the distance between
  /// neighbours along `group`, or the largest number where it has none.
  int64_t innerDistance(Group group) const;
  /// For a flattened view: how many neighbours along `group` are known to be
  /// one element.
  int64_t repeatsAlong(Group group) const;
  /// For a flattened view of a batch of matrices, whose contiguous runs
  /// are whole packs of `pack` elements: the view of their `packBytes` bytes.
  std::optional<View> inPacks(int64_t pack, int64_t packBytes) const;

  /// Why the view is malformed or too large to compute with, if it is.
  std::optional<std::string> findFault() const;
};

llvm::hash_code hash_value(const View &view);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_VIEW_H
