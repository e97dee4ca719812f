// What the host tells the verifier's kernels. This folder is freestanding C++,
// built for the host, for NVPTX and for AMDGPU. Sizes count elements.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_JOB_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_JOB_H

#include <stdint.h>

#define GEMCUT_INLINE inline __attribute__((always_inline))

namespace gemcut::verify {

enum class Coding : uint32_t {
  /// Floats whose highest exponent holds the infinities and the NaNs.
  Ieee,
  /// Floats without infinities, by where their NaN is.
  HighestIsNan,
  NegativeZeroIsNan,
  NoNan,
  /// An exponent alone, with no sign and no zero.
  Exponent,
  Integer,
  Unsigned
};

/// How an element lies in its bits.
struct Storage {
  Coding coding;
  uint32_t bits, fraction;
  int32_t bias;
};

/// Memory is read and written in cells. A cell is an element, or a byte of
/// elements that are shorter than that.
GEMCUT_INLINE int64_t cellBytes(Storage storage) {
  return (storage.bits + 7) / 8;
}

/// The values to which a type rounds.
struct Grid {
  /// Its spacing at 1, its least spacing and its range.
  double epsilon, leastSpacing, lowest, highest;
  /// What a value outside the range becomes.
  double belowLowest, aboveHighest;
};

/// Random values, as a function of their place in memory. They have a random
/// sign, a random significand, and mostly one exponent.
struct Stream {
  uint64_t key;
  /// As an f32, a value is the sum of these random and these constant bits.
  uint32_t randomBits, constantBits;
  /// The random bits that an f64 has below those.
  uint32_t randomLowBits;
  /// If not zero, one value in eight is zero, and the others' exponents are
  /// lowered by a random number under this mask. Not for a GEMM's operands.
  uint32_t exponentMask;
  /// Adding this and taking it off again rounds to the type's subnormals.
  float rounder;
  /// A value is not finite where a further random word is below this. It is an
  /// infinity if that word has a bit of the mask, and else a NaN.
  uint32_t nonFiniteBelow, infinityMask;
};

/// Finds stored values that a prologue turns into a stream's values.
struct Uncast {
  float prescale;
  /// From a stream's value to the stored one.
  double inverse;
  /// A sixteenth of the spacing that the cast's type has at those values.
  double step;
  Grid stored, multiplied;
};

/// Gives each row a size and a centre of its own.
struct RowShift {
  int64_t length;
  Stream sizes, centres;
  Grid stored;
};

/// One element that differs from its stream.
struct Spike {
  int64_t offset;
  uint64_t bits;
};

/// Spreads a function's argument evenly over a range.
struct Spread {
  double low, width;
  Grid stored;
  /// Smaller magnitudes become zero.
  double least;
  /// If not zero, a value is rounded to this spacing at 1 first, and then loses
  /// the share `shortfall`.
  double coarseEpsilon, shortfall;
};

/// What an operand's elements hold at first.
struct Source {
  enum Kind : uint32_t {
    Filler,
    Plain,
    Uncasted,
    Shifted,
    Spiked,
    Listed,
    Uniform
  };

  Kind kind;
  Stream stream;
  Uncast uncast;
  RowShift shift;
  Spike spike;
  /// The address of int32_t[], which only the host can reach.
  uint64_t list;
  /// A power of two on the stream's values, which takes them to the ends of
  /// their type. The reference leaves it to Tolerance::gain.
  double scale = 1;
  /// Takes only the key of the stream.
  Spread spread;
};

constexpr int mostAxes = 6;

/// An operand in memory, between its guard bands.
struct Region {
  /// Of element 0.
  uint64_t address;
  /// These three count cells.
  int64_t guardBefore, span, guardAfter;
  /// One past the offset of the last element that is in use.
  int64_t end;
  /// Longest stride first. With no axes, there are no gaps up to `end`.
  int64_t sizes[mostAxes], strides[mostAxes];
  uint32_t axes;
  Storage storage;
  Source source;
  /// The bits of an element in the guard bands and the gaps.
  uint64_t filler;
  uint32_t isWritable;
};

/// The strides of a tensor along the loops of a Contraction. A loop that does
/// not index the tensor has no meaning here.
struct Strides {
  int64_t group, outer, column, depth, spatial[3];
};

/// One spatial axis of a Contraction.
struct Window {
  int64_t points, taps, imageSize;
  int64_t pointStep, tapStep, origin, divisor;
};

/// A GEMM operand's scales, one for each block of depths in a row or a column.
struct BlockScales {
  Stream stream;
  int64_t groupStride, lineStride;
};
constexpr int64_t scaledDepths = 32;

/// The definition of every GEMM and convolution:
///
///   sum[group, outer, point, column] = over all taps and depths,
///       image[group, outer, at, depth] * other[group, column, tap, depth]
///
/// where at = (point * pointStep + tap * tapStep + origin) / divisor on each
/// spatial axis, and terms are left out unless that divides and lies inside the
/// image. A row is one (outer, point).
struct Contraction {
  int64_t groups, outer, columns, depth;
  Window windows[3];
  Strides image, other, addend, result;
  Stream imageStream, otherStream, addendStream;
  /// The groups are numbered from here, and rows before this one are left out.
  int64_t firstGroup, firstRow;
  uint32_t hasBlockScales;
  BlockScales imageScales, otherScales;
};

GEMCUT_INLINE int64_t rowsOf(const Contraction &problem) {
  const Window *axes = problem.windows;
  return problem.outer * axes[0].points * axes[1].points * axes[2].points;
}

GEMCUT_INLINE int64_t termsOf(const Contraction &problem) {
  const Window *axes = problem.windows;
  return problem.depth * axes[0].taps * axes[1].taps * axes[2].taps;
}

/// An epilogue's activation, or its slope at aux.
enum class Curve : uint32_t {
  /// Also ReLU, and no activation at all.
  Clamp,
  Gelu,
  GeluErf,
  Swish,
  ReluSlope,
  GeluSlope
};

/// An epilogue's values. An absent scale is a stream of ones, and an absent
/// addend one of zeros.
struct EpilogueValues {
  uint32_t isPresent;
  Curve curve;
  double low, high;
  Stream alphaVector, scaleA, scaleB, scaleC, scaleD, bias, residual, aux;
  /// One for a vector, and zero for a scalar.
  int64_t scaleAStep, scaleBStep;
  /// From the first feature of one group to that of the next.
  int64_t groupStep;
  /// The share of the result that roundings behind the curve may cost.
  double finalRelative;
};

/// From a sum to the results that are right.
struct Tolerance {
  double alpha, beta;
  /// The kernel's sum over that of the streams, from a prescale or from
  /// Source::scale.
  double gain;
  /// What the kernel's value may be off by before its one final rounding: an
  /// absolute part, and a share of |alpha * sum| + |beta * addend|. With an
  /// epilogue they bound t, and `absolute` is still to be multiplied by the
  /// scales.
  double absolute, relative;
  Grid output;
  /// Whether a sum that is NaN allows any result. The reference multiplies a
  /// non-finite filter by the image's zero border, which a kernel may skip.
  uint32_t nanIsOpen;
};

/// The results that are right, both ends included. A low end that is NaN lets
/// NaN in, and sets no limit; a high end that is NaN lets no number in.
struct Interval {
  double low, high;

  GEMCUT_INLINE bool holds(double value) const {
    if (__builtin_isnan(value))
      return __builtin_isnan(low);
    return !(value < low) && value <= high;
  }
};

/// The block of sums that one work item computes.
struct TileShape {
  int rows, columns;
};
constexpr TileShape hostTile = {16, 16}, deviceTile = {4, 8};
constexpr uint32_t deviceWorkgroup = 128;

GEMCUT_INLINE uint64_t divideUp(uint64_t value, uint64_t divisor) {
  return (value + divisor - 1) / divisor;
}

GEMCUT_INLINE int64_t rowTilesOf(const Contraction &problem, TileShape shape) {
  return divideUp(rowsOf(problem) - problem.firstRow, shape.rows);
}

GEMCUT_INLINE int64_t tilesOf(const Contraction &problem, TileShape shape) {
  return problem.groups * rowTilesOf(problem, shape) *
         divideUp(problem.columns, shape.columns);
}

/// Some tiles, each with its terms cut into slices so that few tiles still make
/// many work items.
struct TileRun {
  int64_t firstTile, tiles, slices, termsPerSlice;
  /// The address of double[slices][tiles][rows][columns].
  uint64_t sums;
};

/// What a reduction needs to know of some intervals.
struct Totals {
  /// The sums of their ends, and of their largest magnitudes and squares.
  double low = 0, high = 0, magnitudes = 0, squares = 0;
  /// The largest magnitude among them.
  Interval largest = {0, 0};

  GEMCUT_INLINE void add(const Totals &other) {
    low += other.low;
    high += other.high;
    magnitudes += other.magnitudes;
    squares += other.squares;
    largest = {__builtin_fmax(largest.low, other.largest.low),
               __builtin_fmax(largest.high, other.largest.high)};
  }
};

/// One item of TotalResults takes a column of this many tiles: a band.
constexpr int64_t bandTiles = 64;

/// One item of TotalLines takes this many elements of a line: a piece.
constexpr int64_t pieceLength = 1024;

/// Runs of a region's first contents, such as the rows of a batch of matrices.
struct Lines {
  int64_t first, count, length;
  int64_t perGroup, groupStride, lineStride, elementStride;
};

/// One row's statistics, and what a kernel's may be off by.
struct Statistics {
  double mean, meanError, invvar, invvarError;
};

/// LayerNorm's `out`.
struct Normalization {
  Source x;
  Stream gamma, beta;
};

/// One matrix of a Khatri-Rao product.
struct Multiplicand {
  uint64_t key, constantBits;
  /// The rows of the product of the later ones.
  uint64_t laterRows;
};

/// Khatri-Rao's `out`.
struct Kronecker {
  /// Each multiplicand has this with its own key and constant bits.
  Stream stream;
  int64_t columns, count;
  uint32_t inF64;
};

/// One output of attention, or of its backward pass.
struct Attention {
  enum Output : uint32_t { O, Lse, Dq, Dk, Dv };
  /// The rows of an item, and those of the other side that it meets at once.
  static constexpr int height = 4, width = 8;
  /// Where an item's numbers start in its scratch. The first two have one for
  /// each pair of rows, and the sums one for each element.
  enum Slot : int {
    Weights = 0,
    Gradients = height * width,
    Largest = 2 * Gradients,
    Total = Largest + height,
    Drift = Total + height,
    Bounds = Drift + height,
    SquaredBounds = Bounds + height,
    SquaredWeights = SquaredBounds + height,
    Sums = SquaredWeights + height
  };
  struct Tensor {
    Stream stream;
    int64_t batch, head, row, column;

    GEMCUT_INLINE int64_t offsetOf(int64_t b, int64_t h, int64_t i) const {
      return b * batch + h * head + i * row;
    }
  };
  /// Of the rows of the output's side with those of the other.
  struct Product {
    Tensor own, other;
    int64_t depth;
  };
  /// What the gradients take from the forward pass.
  struct Row {
    double lse, delta;
  };
  struct Place {
    int64_t batch, head, row;
  };

  int64_t batches, heads, keyHeads, queries, keys;
  /// Each is zero for none.
  int64_t pageSize, window;
  uint32_t isCausal, isTopLeft, hasFactors, hasBias;
  double scale, softcap;
  Output output;
  /// Of the output.
  int64_t heldHeads, heldRows, columns;
  Product scores, gradients;
  Tensor summed, factors, bias, result;
  /// What a kernel's weights may be off by: a share, and all of one below the
  /// least. The same for its dot products, in absolute terms.
  double weightRoundoff, leastWeight, scoreError, gradientError;
  /// The share of a sum that adding may cost, and a bound on what is summed.
  double sumShare, largestSummed;
  int64_t firstItem, items;
  /// The addresses of int64_t[batches] or zero, of a Row for each query, and of
  /// double[slotsPerItem()][items].
  uint64_t lengths, rows, scratch;

  GEMCUT_INLINE bool holdsQueries() const { return output <= Dq; }
  GEMCUT_INLINE int64_t slotsPerItem() const { return Sums + height * columns; }
  GEMCUT_INLINE int64_t itemsPerHead() const {
    return divideUp(heldRows, height);
  }
  GEMCUT_INLINE int64_t countItems() const {
    return batches * heldHeads * itemsPerHead();
  }
  GEMCUT_INLINE Place placeOf(int64_t item) const {
    int64_t head = item / itemsPerHead();
    return {head / heldHeads, head % heldHeads, item % itemsPerHead() * height};
  }
  /// A trial scatters the pages, backwards and among those of the other
  /// entries.
  GEMCUT_INLINE int64_t pageOf(int64_t batch, int64_t page) const {
    return (keys / pageSize - 1 - page) * batches + batch;
  }
};

constexpr uint64_t nowhere = ~uint64_t{0};

struct Findings {
  uint64_t wrong = 0, checked = 0;
  /// Counted from the start of the first guard band.
  uint64_t firstWrong = nowhere;
  /// Of the writable elements' bits and places.
  uint64_t digest = 0;

  GEMCUT_INLINE void add(const Findings &other) {
    wrong += other.wrong;
    checked += other.checked;
    firstWrong = other.firstWrong < firstWrong ? other.firstWrong : firstWrong;
    digest += other.digest;
  }
  GEMCUT_INLINE void addWrong(uint64_t place) { add({1, 0, place, 0}); }
};

/// Each kernel reads the parts that concern it.
struct Job {
  Region region;
  Contraction contraction;
  Tolerance tolerance;
  EpilogueValues epilogue;
  TileRun run;
  Lines lines;
  Normalization normalization;
  Kronecker kronecker;
  Attention attention;
  /// The band that TotalResults starts with.
  int64_t firstBand;
  /// The address of a Statistics for each row, of a Multiplicand for each
  /// matrix or, unless it is zero, of a double to take off each line's
  /// elements.
  uint64_t table;
  /// The address of Totals[items].
  uint64_t totals;
};

/// How a GPU's threads share a job.
struct Share {
  int64_t items, threads;
  /// The address of Findings[threads], or zero.
  uint64_t findings;
};

enum class Kernel {
  /// Gives a region its first contents. An item is a cell.
  Paint,
  /// Finds what changed and must not. An item is a cell.
  Inspect,
  /// An item is one slice of one tile.
  SumInF32,
  SumInF64,
  /// Holds a region against the sums. An item is one row of one tile.
  Compare,
  /// Totals the results before their rounding. An item is a column of a band.
  TotalResults,
  /// An item is one piece of one line.
  TotalLines,
  /// These two hold a region against its definition. An item is an element.
  CompareNormalization,
  CompareKronecker,
  /// Computes attention, and holds any region against it.
  Attend
};

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_JOB_H
