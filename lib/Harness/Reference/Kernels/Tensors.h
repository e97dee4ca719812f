// The items of the kernels that evaluate a function. docs/verification.md
// derives the bounds.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORS_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORS_H

#include "Reference.h"
#include "Scalars.h"

namespace gemcut::verify {

GEMCUT_INLINE Offsets movedBy(Offsets at, const Offsets &strides,
                              int64_t steps) {
  return {at.first + steps * strides.first, at.second + steps * strides.second,
          at.third + steps * strides.third, at.result + steps * strides.result};
}

/// `at`, moved to the point of `nest` with that number.
GEMCUT_INLINE Offsets offsetsAt(const Loops &nest, uint64_t point,
                                Offsets at = {}) {
#pragma nounroll
  for (int64_t i = 0; i < nest.count; ++i)
    at = movedBy(at, nest.loops[i].strides,
                 i + 1 < nest.count ? peel(point, nest.loops[i].size) : point);
  return at;
}

GEMCUT_INLINE Number numberAt(uint64_t address, int64_t offset) {
  auto pair = memoryAt<Lanes<double, 2>>(address, offset);
  return {pair[0], pair[1]};
}

GEMCUT_INLINE void storeNumber(uint64_t address, int64_t offset,
                               Number number) {
  memoryAt<Lanes<double, 2>>(address, offset) =
      Lanes<double, 2>{number.value, number.bound};
}

GEMCUT_INLINE Interval rightResultsOf(Number number) {
  if (!isFinite(number.bound))
    return {series::notANumber, series::infinity};
  return around(number.value, number.bound);
}

GEMCUT_INLINE void loadItem(const TensorJob &job, int64_t item) {
  Offsets at = offsetsAt(job.outer, item);
  const Region &from = job.region;
  int64_t offset = job.start + at.first;
  storeNumber(job.result, at.result,
              {from.address ? decode(from.storage, loadBits(from, offset))
                            : uniformAt(from.source, offset)});
}

GEMCUT_INLINE void applyItem(const TensorJob &job, int64_t item) {
  Offsets at = offsetsAt(job.outer, item);
  if (job.looksUp) {
    Number offset = numberAt(job.second, at.second);
    return storeNumber(job.result, at.result,
                       offset.bound == 0
                           ? numberAt(job.first, wholeOf(offset.value))
                           : Number{0, series::infinity});
  }
  storeNumber(job.result, at.result,
              applied(job.scalar, numberAt(job.first, at.first),
                      job.second ? numberAt(job.second, at.second) : Number(),
                      job.third ? numberAt(job.third, at.third) : Number()));
}

GEMCUT_INLINE void checkItem(const TensorJob &job, int64_t item,
                             Findings &findings) {
  Offsets at = offsetsAt(job.outer, item);
  judge(job.region, job.start + at.result,
        rightResultsOf(numberAt(job.first, at.first)), findings);
}

GEMCUT_INLINE Sum sumOf(Number term) {
  return {term.value, magnitude(term.value), term.bound,
          term.bound * term.bound,
          term.value != 0 || term.bound != 0 ? 1.0 : 0.0};
}

GEMCUT_INLINE Number productOf(Number a, Number b) {
  return {a.value * b.value, magnitude(a.value) * b.bound +
                                 (magnitude(b.value) + b.bound) * a.bound};
}

GEMCUT_INLINE Sum operator+(const Sum &a, const Sum &b) {
  return {a.total + b.total, a.magnitudes + b.magnitudes, a.bounds + b.bounds,
          a.squaredBounds + b.squaredBounds, a.terms + b.terms};
}

/// `roundoff` is that of a kernel's partial sums.
GEMCUT_INLINE Number resultOf(const Sum &sum, double roundoff) {
  // The terms' own errors are independent, and mostly well within their bounds.
  double inherited = 2 * __builtin_sqrt(sum.squaredBounds);
  inherited = inherited < sum.bounds ? inherited : sum.bounds;
  // Matrix units truncate, so their error grows faster than a random walk.
  double root = __builtin_sqrt(sum.terms);
  double ofMixed = 2 * sum.magnitudes * (4 + root / 4);
  // Behind one large term, such as a trained model's outlier, every addition
  // rounds at the size of the total.
  double ofDominated = 3 * root * magnitude(sum.total);
  double bound =
      inherited + roundoff * (ofMixed < ofDominated ? ofDominated : ofMixed);
  return {sum.total, __builtin_isnan(bound) ? series::infinity : bound};
}

/// Combines terms, or the Sums of slices, in their order.
class Accumulator {
public:
  GEMCUT_INLINE void add(const TensorJob &job, const Sum &part) {
    if (job.scalar.op == ScalarOp::Add) {
      // What an addition loses is kept, since a kernel may sum in f64 too.
      double total = sum.total + part.total, taken = total - sum.total;
      lost += (sum.total - (total - taken)) + (part.total - taken);
      sum = sum + part;
      return;
    }
    Number number = {part.total, part.bounds};
    if (!isEmpty)
      number = propagated(job.scalar, {sum.total, sum.bounds}, number, {},
                          [&](double a, double b, double, bool &) {
                            return combined(job.scalar, a, b);
                          });
    if (!isEmpty && job.roundoff > 0)
      number.bound += job.roundoff * magnitude(number.value);
    sum.total = number.value;
    sum.bounds = number.bound;
    isEmpty = false;
  }

  GEMCUT_INLINE Sum finish() {
    sum.total = isFinite(lost) && lost != 0 ? sum.total + lost : sum.total;
    return sum;
  }

private:
  Sum sum;
  double lost = 0;
  bool isEmpty = true;
};

/// Slice s takes terms s, s + slices, ..., so that neighbouring threads read
/// neighbouring terms. No slice is empty.
GEMCUT_INLINE void reduceItem(const TensorJob &job, int64_t item) {
  int64_t slices = job.joinsSlices ? 1 : job.slices;
  uint64_t element = item;
  int64_t slice = peel(element, slices);
  Offsets start = offsetsAt(job.outer, element);
  int64_t terms = job.joinsSlices ? job.slices : job.depth.points;
  Accumulator accumulator;
  // Term -1 is the initial value.
#pragma nounroll
  for (int64_t term = slices > 1 ? slice : -1; term < terms; term += slices) {
    Sum part;
    if (term < 0) {
      part = sumOf(numberAt(job.third, start.third));
    } else if (job.joinsSlices) {
      auto &slot = memoryAt<Sum>(job.partials, item * terms + term);
      part = {slot.total, slot.magnitudes, slot.bounds, slot.squaredBounds,
              slot.terms};
    } else {
      Offsets at = offsetsAt(job.depth, term, start);
      Number number = numberAt(job.first, at.first);
      part =
          sumOf(job.second ? productOf(number, numberAt(job.second, at.second))
                           : number);
    }
    accumulator.add(job, part);
  }

  Sum sum = accumulator.finish();
  if (slices == 1)
    return storeNumber(job.result, start.result,
                       job.scalar.op == ScalarOp::Add
                           ? resultOf(sum, job.roundoff)
                           : Number{sum.total, sum.bounds});
  auto &slot = memoryAt<Sum>(job.partials, item);
  slot.total = sum.total;
  slot.magnitudes = sum.magnitudes;
  slot.bounds = sum.bounds;
  slot.squaredBounds = sum.squaredBounds;
  slot.terms = sum.terms;
}

/// The same as `reduceItem` for a tile of sums of products. It loses digits of
/// f64, so it is for kernels that sum in f32 or in integers.
template <int Rows, int Columns>
GEMCUT_INLINE void contractItem(const TensorJob &job, uint64_t item) {
  using Row = Lanes<double, Columns>;
  int64_t column = peel(item, contractBlock.columns);
  int64_t row = peel(item, contractBlock.rows);
  row += contractBlock.rows *
         peel(item, blocksAlong(job.rows, Rows, contractBlock.rows));
  column +=
      contractBlock.columns *
      peel(item, blocksAlong(job.columns, Columns, contractBlock.columns));
  row *= Rows;
  column *= Columns;
  if (row >= job.rows.points || column >= job.columns.points)
    return;

  // Rows and columns past the end repeat the last, and are not stored.
  Offsets start = offsetsAt(job.outer, item), rows[Rows], columns[Columns];
  auto within = [](const Loops &nest, int64_t point) {
    return point < nest.points ? point : nest.points - 1;
  };
#pragma unroll
  for (int i = 0; i < Rows; ++i)
    rows[i] = offsetsAt(job.rows, within(job.rows, row + i), start);
#pragma unroll
  for (int j = 0; j < Columns; ++j)
    columns[j] = offsetsAt(job.columns, within(job.columns, column + j));

  Row totals[Rows] = {}, magnitudes[Rows] = {}, bounds[Rows] = {},
      squaredBounds[Rows] = {}, terms[Rows] = {};
  const Loops::Loop inner = job.depth.loops[0];
#pragma nounroll
  for (int64_t first = 0; first < job.depth.points; first += inner.size) {
    Offsets at = offsetsAt(job.depth, first, {0, start.second});
#pragma nounroll
    for (int64_t k = 0; k < inner.size;
         ++k, at = movedBy(at, inner.strides, 1)) {
      Row values{}, theirBounds{};
#pragma unroll
      for (int j = 0; j < Columns; ++j) {
        Number b = numberAt(job.second, at.second + columns[j].second);
        values[j] = b.value;
        theirBounds[j] = b.bound;
      }
      Row sizes = __builtin_elementwise_abs(values), most = sizes + theirBounds;
      Row counts = -__builtin_convertvector(
          __builtin_convertvector(most != 0, Lanes<int32_t, Columns>), Row);
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        Number a = numberAt(job.first, at.first + rows[i].first);
        double size = magnitude(a.value);
        Row bound = size * theirBounds + a.bound * most;
        totals[i] += a.value * values;
        magnitudes[i] += size * sizes;
        bounds[i] += bound;
        squaredBounds[i] += bound * bound;
        terms[i] += (size + a.bound != 0 ? 1.0 : 0.0) * counts;
      }
    }
  }

#pragma unroll
  for (int i = 0; i < Rows; ++i)
#pragma unroll
    for (int j = 0; j < Columns; ++j) {
      if (row + i >= job.rows.points || column + j >= job.columns.points)
        continue;
      Offsets at = movedBy(rows[i], columns[j], 1);
      Sum sum = {totals[i][j], magnitudes[i][j], bounds[i][j],
                 squaredBounds[i][j], terms[i][j]};
      storeNumber(
          job.result, at.result,
          resultOf(sum + sumOf(numberAt(job.third, at.third)), job.roundoff));
    }
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_TENSORS_H
