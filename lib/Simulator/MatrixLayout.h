// Where a matrix instruction keeps each element of D = A B + C.
//
// An operand's registers are cut into items of one element each, low bits
// first. A place is item * lanes + lane. In every layout, neighbouring rows of
// A, and neighbouring columns of B and D, lie in neighbouring lanes.

#ifndef GEMCUT_SIMULATOR_MATRIXLAYOUT_H
#define GEMCUT_SIMULATOR_MATRIXLAYOUT_H

#include "Chip.h"

#include <optional>
#include <string>
#include <vector>

namespace gemcut::sim {

enum class MatrixType { F16, BF16, F32, XF32, F64, I8, I32 };

unsigned bytesOf(MatrixType type);

struct MatrixShape {
  MatrixType input, sum;
  /// D has `size` rows and as many columns.
  unsigned size, depth;
  /// The number of separate products.
  unsigned blocks = 1;
};

/// From a mnemonic such as v_mfma_f32_16x16x16_f16; `blocks` is left at 1.
std::optional<MatrixShape> parseMatrixShape(const std::string &mnemonic);

struct MatrixLayout {
  static constexpr unsigned tileRows = 4;

  /// Four rows of D, by up to 16 columns.
  struct Tile {
    /// The lanes of its first row in A and its first column in B, at k = 0.
    uint16_t aLane, bLane;
    /// Each row's first place in C and D.
    uint16_t rows[tileRows];
  };

  /// For each k, what to add to those lanes to get places.
  std::vector<uint16_t> steps;
  std::vector<Tile> tiles;
};

/// `highHalves` picks which half of each register holds RDNA 3's 16-bit sums.
MatrixLayout layOut(const MatrixShape &shape, Family family, bool highHalves);

/// The cycles for which the instruction holds one SIMD's matrix unit.
unsigned cyclesOf(const MatrixShape &shape, Family family);

} // namespace gemcut::sim

#endif // GEMCUT_SIMULATOR_MATRIXLAYOUT_H
