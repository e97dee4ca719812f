// What the host tells the kernels that evaluate a function, one op on whole
// tensors at a time. Strides count Numbers.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORJOB_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORJOB_H

#include "Job.h"

namespace gemcut::verify {

/// A value, and how far a right kernel may be from it.
struct Number {
  /// For an integer, the bits of its sign extension to 64: a true i1 is -1.
  double value = 0;
  /// Infinite where any value is right.
  double bound = 0;
};

enum class ScalarOp : uint32_t {
  // These can also combine the terms of a reduction.
  Add,
  Multiply,
  Maximum,
  Minimum,
  MaxNum,
  MinNum,
  AddInt,
  MultiplyInt,
  And,
  Or,
  Xor,
  MaxSigned,
  MinSigned,
  MaxUnsigned,
  MinUnsigned,

  // The other ops on integers.
  SubtractInt,
  AbsInt,
  LeadingZeros,
  ShiftLeft,
  ShiftRightSigned,
  ShiftRightUnsigned,
  DivideSigned,
  DivideUnsigned,
  RemainderSigned,
  RemainderUnsigned,
  CompareSigned,
  CompareUnsigned,
  ResizeSigned,
  ResizeUnsigned,
  FromSigned,
  FromUnsigned,
  FromBits,

  // The other ops that are exact, or rounded once.
  Copy,
  Select,
  Subtract,
  Divide,
  Negate,
  Abs,
  CopySign,
  Ceil,
  Floor,
  Truncate,
  Round,
  RoundEven,
  Sqrt,
  Fma,
  Clamp,
  Compare,
  IsNan,
  IsInfinite,
  IsFinite,
  ToSigned,
  ToUnsigned,
  ToWrapped,
  ToBits,

  // Approximations.
  Rsqrt,
  Cbrt,
  Pow,
  Exp,
  Exp2,
  Expm1,
  Log,
  Log2,
  Log10,
  Log1p,
  Erf,
  Erfc,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Atan2,
  Asinh,
  Acosh,
  Atanh,
  Sinh,
  Cosh,
  Tanh,

  /// These two keep the value, and widen its bound: a matrix instruction may
  /// round it to the result's grid, or read an f16 subnormal as zero.
  MayRound,
  MayFlush
};

constexpr ScalarOp lastCombiner = ScalarOp::MinUnsigned;

/// The outcomes of a comparison, as the bits of Scalar::holdsWhen.
constexpr uint32_t isLess = 1, isEqual = 2, isGreater = 4, isUnordered = 8;

/// One op on one element of each operand.
struct Scalar {
  ScalarOp op = ScalarOp::Copy;
  /// The widths of the integers among the operands, and zero for floats.
  uint32_t operandBits[3] = {};
  uint32_t resultBits = 0;
  uint32_t holdsWhen = 0;
  /// Of the float whose bits FromBits or ToBits takes.
  Storage storage = {};
  /// Of a float result.
  Grid grid = {};
  bool rounds = false, hasNegativeZero = true;
  /// What a kernel's version of the op may be off by, before it is rounded.
  double relativeSlack = 0, absoluteSlack = 0;
};

constexpr int mostLoops = 8;

/// For up to three operands, and the result.
struct Offsets {
  int64_t first = 0, second = 0, third = 0, result = 0;
};

/// A nest of loops, innermost first, whose points are numbered in their order.
struct Loops {
  struct Loop {
    int64_t size;
    Offsets strides;
  };

  int64_t count = 0, points = 1;
  Loop loops[mostLoops] = {};
};

/// A sum whose terms a kernel may add in any order. Other reductions use only
/// `total` and `bounds`.
struct Sum {
  double total = 0, magnitudes = 0, bounds = 0, squaredBounds = 0;
  /// Those that may not be zero.
  double terms = 0;
};

/// Each kernel reads the parts that concern it.
struct TensorJob {
  /// Addresses, of which an absent operand has zero. The third operand of a
  /// reduction is its initial value.
  uint64_t first = 0, second = 0, third = 0, result = 0;
  Scalar scalar;
  /// Over the result. Contract has three such nests: the first operand is the
  /// same along `columns`, and the second along `rows`.
  Loops outer, rows, columns;
  /// Over the terms of a reduction.
  Loops depth;
  /// Of a kernel's partial sums or products.
  double roundoff = 0;
  /// Reduce cuts its terms into slices. If there are several it leaves
  /// Sum[outer.points][slices] at `partials`, for a run with `joinsSlices`.
  int64_t slices = 1;
  uint64_t partials = 0;
  bool joinsSlices = false;
  /// Apply gives the first operand's element at the offset in the second.
  bool looksUp = false;
  /// Load takes `start` plus the first offset from its memory, or else from its
  /// source. Check holds the element at `start` plus the result's offset
  /// against the first operand.
  Region region = {};
  int64_t start = 0;
};

constexpr TileShape hostContractTile = {8, 8}, deviceContractTile = {4, 2};
/// Consecutive items of Contract cover a block of this many tiles.
constexpr TileShape contractBlock = {4, 32};

GEMCUT_INLINE int64_t blocksAlong(const Loops &loops, int tile, int block) {
  return divideUp(loops.points, tile * block);
}

GEMCUT_INLINE int64_t contractItems(const TensorJob &job, TileShape tile) {
  return job.outer.points *
         blocksAlong(job.rows, tile.rows, contractBlock.rows) *
         blocksAlong(job.columns, tile.columns, contractBlock.columns) *
         contractBlock.rows * contractBlock.columns;
}

enum class TensorKernel {
  /// An item of these three is an element.
  Load,
  Apply,
  Check,
  /// Combines values, or sums products. An item is a slice of an element.
  Reduce,
  /// Sums products that share their operands. An item is a tile.
  Contract
};

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORJOB_H
