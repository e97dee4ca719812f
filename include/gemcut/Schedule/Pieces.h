// An f32 is the sum of three bf16, its pieces, which the matrix units multiply
// exactly. Of the nine products of pieces, the three smallest are under 2^-25
// of the whole together, and are left out.
//
// The pieces are of the number times 2^16, so that those of a subnormal are
// exact too. A number that this would overflow has a NaN for its first piece,
// and its own bits in the others. That NaN sends its sums to tile.recompute.

#ifndef GEMCUT_SCHEDULE_PIECES_H
#define GEMCUT_SCHEDULE_PIECES_H

#include <algorithm>
#include <array>
#include <cstdint>

namespace gemcut::schedule {

inline constexpr int64_t pieceCount = 3;
inline constexpr double pieceScale = 0x1p16;

/// The pieces of the left and the right operand. The matrix units truncate, so
/// the small products come first.
inline constexpr std::array<std::array<unsigned, 2>, 6> productsOfPieces = {
    {{2, 0}, {1, 1}, {0, 2}, {1, 0}, {0, 1}, {0, 0}}};

/// A step's sums start from zero, and are added up with rounding to nearest.
/// Longer steps than this would err more than a chain of `depth` FMAs.
constexpr int64_t longestStepOfPieces(int64_t depth) {
  return std::min<int64_t>(depth / 8, 64);
}
/// With a shorter k, pieces err more than FMAs on data of a wide range.
inline constexpr int64_t leastDepthForPieces = 256;

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_PIECES_H
