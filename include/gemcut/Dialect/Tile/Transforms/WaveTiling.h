// How the waves of a workgroup, and the lanes of a wave, share a tile.mma.
//
// A wave's block of the accumulator is a grid of fragments, one for each
// instruction. A GEMM does not depend on the order of k, nor on which column
// of the tile feeds which column of a fragment. Both are chosen here so that a
// lane reads 16 contiguous bytes of each operand, and holds a long run of the
// result. So no layout is converted, not even where the result is the next
// mma's left operand. Only an instruction that mixes types and takes scales
// needs k in its own order.

#ifndef GEMCUT_DIALECT_TILE_TRANSFORMS_WAVETILING_H
#define GEMCUT_DIALECT_TILE_TRANSFORMS_WAVETILING_H

#include "gemcut/Dialect/Tile/Transforms/Accesses.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::tile {

/// The digits of a lane's or a value's number that move along the rows, or
/// along the columns, of an instruction's matrix.
class Component {
public:
  Component(llvm::ArrayRef<target::Mode> modes, int64_t matrixRows,
            bool alongRows);

  int64_t count() const;

  /// What `number` adds to the row or column.
  template <typename Number>
  Number offsetOf(const Number &number) const {
    Number offset = 0;
    for (const Digit &digit : digits)
      offset = offset + number / digit.place % digit.size * digit.stride;
    return offset;
  }
  /// Numbers the distinct offsets from 0 to count().
  template <typename Number>
  Number rankOf(const Number &number) const {
    return rank(number, &Digit::place);
  }
  /// The rank that contributes to a given row or column.
  template <typename Number>
  Number rankAt(const Number &offset) const {
    return rank(offset, &Digit::stride);
  }

private:
  struct Digit {
    int64_t place, size, stride;
  };

  template <typename Number>
  Number rank(const Number &number, int64_t Digit::*unit) const {
    Number result = 0;
    int64_t weight = 1;
    for (const Digit &digit : digits) {
      result = result + number / (digit.*unit) % digit.size * weight;
      weight *= digit.size;
    }
    return result;
  }

  llvm::SmallVector<Digit, 3> digits;
};

class WaveTiling {
public:
  /// A transposing read takes this many bytes from each of this many lanes.
  static constexpr int64_t pieceBytes = 8, transposedLanes = 16;

  /// The m or the n of the tile, as the instruction sees it.
  struct Side {
    /// In registers, or in shared memory.
    mlir::Type tile;
    ElementType type = ElementType::F16;
    const target::Layout *operand = nullptr;
    /// Of one fragment.
    int64_t size = 0;
    /// Whether these are the rows of the instruction's result.
    bool isResultRow = true;
    /// In each plane: the wave's fragments, and all rows.
    int64_t fragments = 0, planeRows = 0;
    /// Fragments whose elements interleave to form a lane's runs.
    int64_t interleaved = 1;
    /// The elements that a lane holds along this side, in one fragment.
    int64_t valuesPerLane = 1;
    bool isTransposed = false;

    /// A transposing read takes half of a unit of the swizzle, so lanes that
    /// all took the same half of interleaved fragments would leave half of the
    /// banks idle. Every other lane therefore trades its even and odd ones.
    bool trades() const { return isTransposed && interleaved > 1; }
    int64_t offsetOf(int64_t fragment) const {
      return fragment / fragments * planeRows +
             fragment % fragments / interleaved * size * interleaved +
             fragment % interleaved * valuesPerLane;
    }
  };

  /// Where a lane reads its first fragment of an operand.
  template <typename Number>
  struct Reader {
    Number row = 0, depth = 0;
    /// A transposing read takes a piece of several rows, for other lanes: its
    /// first row in even and in odd fragments, and its k.
    std::array<Number, 2> pieceRows = {0, 0};
    Number pieceDepth = 0;
  };

  /// Reports an error at `op` where the chip cannot multiply these tiles so.
  /// A lane's runs of the accumulator are at most `longestRun` long.
  static mlir::FailureOr<WaveTiling>
  plan(mlir::Operation *op, const target::Chip &chip,
       llvm::StringRef instruction, llvm::ArrayRef<int64_t> waves,
       WindowAttr window, mlir::Type lhs, mlir::Type rhs, int64_t longestRun);
  /// For ops that have their layouts, which these two check.
  static mlir::FailureOr<WaveTiling> of(MmaOp op, const target::Chip &chip);
  static mlir::FailureOr<WaveTiling> of(WaveOp op, const target::Chip &chip);

  int64_t countThreads() const {
    return waves[0] * waves[1] * instruction->lanes();
  }
  LayoutAttr accumulatorLayout() const;
  /// In which the left operand can stay in registers. Null if there is none.
  LayoutAttr operandLayout() const;
  LayoutAttr scalesLayout(unsigned side) const;

  /// The rest is for instructions that read registers. A step has one read of
  /// each fragment in each of its rounds, and fragments are numbered through
  /// all planes of the window.
  int64_t rounds() const;
  int64_t fragments(unsigned side) const {
    return window.planes(side) * sides[side].fragments;
  }
  /// The elements along k that a lane reads at once, and where a round's start.
  int64_t depthPerRead() const;
  int64_t depthOfRound(int64_t round) const;
  /// The instructions that one read feeds.
  int64_t partsPerRead() const;
  int64_t bytesPerRead(unsigned side) const;
  /// Whether each f64 of mma.sync's operands can be read by itself, from tiles
  /// of either major that have the plain swizzle.
  bool readsDoubles() const;
  /// The accumulator's fragment to which two fragments add, if they meet.
  std::optional<int64_t> fragmentOf(int64_t left, int64_t right) const;
  template <typename Number>
  Reader<Number> readerOf(unsigned side, const Number &wave,
                          const Number &lane) const;

  const target::MatrixInstruction *instruction = nullptr;
  std::array<int64_t, 2> waves = {};
  schedule::Window window;
  /// Whether the tile's n goes along the instruction's m.
  bool swapped = false;
  int64_t depth = 0;
  std::array<Side, 2> sides;

private:
  Side describeSide(unsigned number, mlir::Type tile, int64_t longestRun) const;
  /// The lanes that differ only in their k.
  int64_t laneGroups() const {
    return instruction->k / instruction->b.valueCount();
  }
  /// Whether those take turns along k. Otherwise each has one run of it, which
  /// must not start in the middle of a swizzle.
  bool interleavesK() const {
    return mlir::isa<RegistersType>(sides[0].tile) ||
           !llvm::isPowerOf2_64(depth);
  }
  LayoutAttr warpGroupLayout(int64_t columns, bool isOperand) const;
};

template <typename Number>
WaveTiling::Reader<Number> WaveTiling::readerOf(unsigned number,
                                                const Number &wave,
                                                const Number &lane) const {
  const Side &side = sides[number];
  Reader<Number> reader;
  Number origin = wave * (side.fragments * side.size);
  Component depths(side.operand->lanes, side.size, false);
  reader.depth =
      instruction->takesScales
          ? depths.offsetOf(lane)
          : depths.rankOf(lane) *
                (interleavesK() ? depthPerRead() : depth / laneGroups());
  Component lanes(instruction->d.lanes, instruction->m, side.isResultRow);
  Component values(instruction->d.values, instruction->m, side.isResultRow);
  auto inTile = [&](const Number &row) -> Number {
    if (number == 0)
      return origin + row;
    return origin +
           lanes.rankAt(row) * (side.interleaved * side.valuesPerLane) +
           values.rankAt(row);
  };
  reader.row =
      inTile(Component(side.operand->lanes, side.size, true).offsetOf(lane));
  if (!side.isTransposed)
    return reader;

  int64_t perPiece = pieceBytes / bytesOf(side.type);
  int64_t piecesPerLine = transposedLanes / perPiece;
  Number piece = lane % piecesPerLine;
  reader.pieceRows.fill(inTile(piece * perPiece));
  reader.pieceDepth = reader.depth + lane % transposedLanes / piecesPerLine;
  if (side.trades())
    for (int64_t parity : {0, 1})
      reader.pieceRows[parity] =
          reader.pieceRows[parity] + ((piece % 2) ^ parity) * perPiece;
  return reader;
}

} // namespace gemcut::tile

#endif // GEMCUT_DIALECT_TILE_TRANSFORMS_WAVETILING_H
