// One wave's share of a tile.mma, for instructions that read registers.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVEMMA_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVEMMA_H

#include "../Epilogue.h"
#include "WaveScales.h"

namespace gemcut::distribute {

/// The offsets of the two factors' tiles in shared memory.
using Slots = std::array<Index, 2>;

/// The wave's block of sums is a grid of fragments, one for each instruction.
///
/// A product does not depend on the order of k, nor on which column of the tile
/// feeds which column of a fragment. Both are chosen here so that a lane reads
/// 16 contiguous bytes of each operand, and holds 16 contiguous bytes of the
/// output. No layout is ever converted. Only an instruction that mixes types
/// and takes scales needs k in its own order.
class WaveMma {
public:
  /// What a lane reads of one fragment at once. A step has one such read of
  /// each fragment in each of its rounds. The fragments are numbered through
  /// all planes of a schedule::Window.
  struct Read {
    unsigned factor = 0;
    int64_t round = 0, fragment = 0;
  };
  /// One operand for each instruction that a read feeds.
  using Operands = SmallVector<Fragment, 2>;
  /// For each factor, the operands of each fragment.
  using Round = std::array<SmallVector<Operands, 0>, 2>;

  explicit WaveMma(Kernel &kernel);

  int64_t rounds() const;
  int64_t fragments(unsigned factor) const {
    return window.planes(factor) * sides[factor].fragments;
  }
  /// The sums to which a fragment of each factor adds, if the two meet.
  std::optional<int64_t> sumOf(int64_t left, int64_t right) const;
  int64_t operandsPerRead() const;
  int64_t bytesPerRead(unsigned factor) const;
  /// The reads that shared memory serves together with the first lane's.
  SharedPhase readPhase(unsigned factor) const;
  void setLayout(unsigned factor, const SwizzledTile &layout) {
    layouts[factor] = layout;
  }

  Values zeroSums() const;
  WaveScales readScales(const Tile &tile) const;
  Operands read(const Read &read, const Slots &slots,
                const std::array<Values, 2> &scales) const;
  Round readRound(int64_t round, const Slots &slots,
                  const std::array<Values, 2> &scales) const;
  /// Operands of zeros, in the form that `read` gives.
  Operands zeroOperands(unsigned factor) const;
  Value issue(Fragment left, Fragment right, Value sums) const;
  /// The products of the left factor's fragments from `begin` to `end`.
  void multiplyRound(Values &sums, const Round &round, int64_t begin,
                     int64_t end) const;
  /// All reads and instructions of a step.
  Values multiply(ValueRange sums, const Slots &slots,
                  const std::array<Values, 2> &scales) const;
  Runs toRuns(ValueRange held) const;

private:
  /// The m or the n of the tile, as the instruction sees it.
  struct Side {
    ElementType type = ElementType::F16;
    const target::Layout *operand = nullptr;
    /// Of one fragment.
    int64_t size = 0;
    /// Whether these are the rows of the instruction's result.
    bool isResultRow = true;
    /// In each plane: the wave's fragments, and all rows.
    int64_t fragments = 0, planeRows = 0;
    /// Fragments whose sums interleave to form a lane's runs.
    int64_t interleaved = 1;
    /// The sums that a lane holds along this side, in one fragment.
    int64_t valuesPerLane = 1;
    /// In the tile: the wave's first row, the row and the k from which the lane
    /// reads, and its first sum.
    Index waveOrigin, readRow, readDepth, sumOrigin;
    /// The bits of a lane's number that move its sums along this side.
    int64_t laneBits = 0;
    /// A transposing read takes a piece of several rows, for other lanes: its
    /// first row in even and in odd fragments, and its k.
    bool isTransposed = false;
    std::array<Index, 2> pieceRows;
    Index pieceDepth;
    /// A piece is half of a unit of the swizzle, so lanes that all took the
    /// same half of interleaved fragments would leave half of the banks idle.
    /// Where this is 1, a lane's even and odd fragments have traded places.
    std::optional<Index> trades;

    int64_t offsetOf(int64_t fragment) const {
      return fragment / fragments * planeRows +
             fragment % fragments / interleaved * size * interleaved +
             fragment % interleaved * valuesPerLane;
    }
  };

  Side describeSide(unsigned factor, const Index &wave,
                    const Index &lane) const;
  /// For each instruction that one read feeds, the lane's operand.
  SmallVector<Values> readFragment(unsigned factor, int64_t fragment,
                                   int64_t depth, const Index &slot) const;
  Values readInOrder(unsigned factor, int64_t fragment, int64_t depth,
                     const Index &slot) const;
  Values readTransposed(unsigned factor, int64_t fragment, int64_t depth,
                        const Index &slot) const;
  /// Finishes a read of shared memory.
  Values wordsOf(Value read) const;
  /// Undoes the trades.
  Values inOrder(ValueRange sums) const;

  Kernel &kernel;
  const target::MatrixInstruction &instruction;
  const schedule::Window &window;
  bool swapped;
  /// The elements along k that one lane reads in a step.
  int64_t laneDepth;
  std::array<Side, 2> sides;
  std::array<SwizzledTile, 2> layouts;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_WAVEMMA_H
