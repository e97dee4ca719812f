// What the host tells the verifier's kernels. This folder is freestanding C++,
// built for the host, for NVPTX and for AMDGPU. Sizes count elements.

#ifndef GEMCUT_LIB_VERIFY_KERNELS_JOB_H
#define GEMCUT_LIB_VERIFY_KERNELS_JOB_H

#include <stdint.h>

#define GEMCUT_INLINE inline __attribute__((always_inline))

namespace gemcut::verify {

enum class Storage : uint32_t { F16, BF16, F32, F64, I8, I32 };

GEMCUT_INLINE int64_t bytesOf(Storage storage) {
  if (storage == Storage::F16 || storage == Storage::BF16)
    return 2;
  return storage == Storage::I8 ? 1 : storage == Storage::F64 ? 8 : 4;
}

/// An operand's random values, as a function of their place in memory. They
/// have a random sign, a random significand and one exponent.
struct Stream {
  uint64_t key;
  /// The random and the constant bits of the value as an f32.
  uint32_t randomBits, constantBits;
  /// The random bits that an f64 has below those.
  uint32_t randomLowBits;
  /// If not zero, one value in eight is zero, and the others' exponents are
  /// lowered by a random number under this mask. Not for a sum's factors.
  uint32_t exponentMask;
};

constexpr int mostAxes = 6;

/// An operand in memory, between its guard bands.
struct Region {
  /// Of element 0.
  uint64_t address;
  int64_t guardBefore, span, guardAfter;
  /// Longest stride first. With no axes, the span has no gaps.
  int64_t sizes[mostAxes], strides[mostAxes];
  uint32_t axes;
  Storage storage;
  Stream stream;
  /// The bits of the guard bands and the gaps.
  uint64_t filler;
  /// Whether the elements start with values, rather than with the filler.
  uint32_t hasValues;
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

/// An epilogue. An absent factor is a stream of ones, and an absent addend one
/// of zeros.
struct Tail {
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
  /// What the kernel's value may be off by before its one final rounding: an
  /// absolute part, and a share of |alpha * sum| + |beta * addend|. With a tail
  /// they bound t, and `absolute` is still to be multiplied by the scales.
  double absolute, relative;
  /// The output type: its spacing at 1, its least spacing and its range.
  double epsilon, leastSpacing, lowest, highest;
  /// What a value outside the range becomes.
  double belowLowest, aboveHighest;
};

/// The results that are right, both ends included.
struct Interval {
  double low, high;

  GEMCUT_INLINE bool holds(double value) const {
    return value >= low && value <= high;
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

GEMCUT_INLINE int64_t tilesOf(const Contraction &problem, TileShape shape) {
  return problem.groups * divideUp(rowsOf(problem), shape.rows) *
         divideUp(problem.columns, shape.columns);
}

/// Some tiles, each with its terms cut into slices so that few tiles still make
/// many work items.
struct TileRun {
  int64_t firstTile, tiles, slices, termsPerSlice;
  /// The address of double[slices][tiles][rows][columns].
  uint64_t sums;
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
  Tail tail;
  TileRun run;
};

/// How a GPU's threads share a job.
struct Share {
  int64_t items, threads;
  /// The address of Findings[threads], or zero.
  uint64_t findings;
};

enum class Kernel {
  /// Gives a region its first contents. An item is an element.
  Paint,
  /// Finds what changed and must not. An item is an element.
  Inspect,
  /// An item is one slice of one tile.
  SumInF32,
  SumInF64,
  /// Holds a region against the sums. An item is one row of one tile.
  Compare
};

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_KERNELS_JOB_H
