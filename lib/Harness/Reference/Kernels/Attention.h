// Attention from its definition, in f64, with a bound for each row's error.
// docs/verification.md derives the bound.
//
// An item is four rows of one head of an output. It meets the rows of the other
// side eight at a time, and keeps all its numbers in Attention::scratch.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_ATTENTION_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_ATTENTION_H

#include "Data.h"
#include "Transcendentals.h"

namespace gemcut::verify {

GEMCUT_INLINE double elementOf(const Attention::Tensor &tensor, int64_t start,
                               int64_t column) {
  return valueAt<float>(tensor.stream, start + column * tensor.column);
}

class AttentionItem {
public:
  GEMCUT_INLINE AttentionItem(const Attention &job, int64_t number)
      : job(job), number(number) {
    Attention::Place place = job.placeOf(job.firstItem + number);
    batch = place.batch;
    head = place.head;
    first = place.row;
    length = job.lengths ? memoryAt<int64_t>(job.lengths, batch) : job.keys;
    diagonal = job.isTopLeft ? 0 : length - job.queries;
  }

  /// Leaves the results and their errors in the scratch.
  GEMCUT_INLINE void compute() {
#pragma nounroll
    for (int64_t slot = 0; slot < job.slotsPerItem(); ++slot)
      at(slot) = 0;
#pragma nounroll
    for (int row = 0; row < height; ++row)
      at(Attention::Largest + row) = -0x1p1000;

    int64_t sharers = job.heads / job.keyHeads;
    int64_t begin = 0, end = job.holdsQueries() ? length : job.queries;
    int64_t last = first + height - 1;
    if (job.isCausal && job.holdsQueries()) {
      end = least(end, last + diagonal + 1);
      begin = job.window ? first + diagonal + 1 - job.window : 0;
    } else if (job.isCausal) {
      begin = first - diagonal;
      end = job.window ? least(end, last - diagonal + job.window) : end;
    }
#pragma nounroll
    for (int64_t sharer = 0; sharer < (job.holdsQueries() ? 1 : sharers);
         ++sharer) {
      int64_t other =
          job.holdsQueries() ? head / sharers : head * sharers + sharer;
#pragma nounroll
      for (int64_t from = begin < 0 ? 0 : begin; from < end; from += width)
        meet(other, from, end);
    }
#pragma nounroll
    for (int row = 0; row < height; ++row)
      finish(row);
  }

  /// Calls visit(offset, unroundedResults) for each element.
  template <typename Visit>
  GEMCUT_INLINE void visitResults(Visit visit) {
    bool isLse = job.output == Attention::Lse;
#pragma nounroll
    for (int row = 0; row < height && first + row < job.heldRows; ++row) {
      int64_t offset = job.result.offsetOf(batch, head, first + row);
#pragma nounroll
      for (int64_t column = 0; column < (isLse ? 1 : job.columns); ++column) {
        double value = isLse ? at(Attention::Largest + row) : sum(column, row);
        double error = isLse ? at(Attention::Drift + row)
                             : at(Attention::Bounds + row) +
                                   shareOf(at(Attention::Drift + row), value);
        // An infinite score gives an lse that is infinite or NaN, as it is
        // spelled.
        visit(offset + column * job.result.column,
              isLse && __builtin_isnan(value) ? Interval{value, __builtin_inf()}
                                              : around(value, error));
      }
    }
  }

private:
  static constexpr int height = Attention::height, width = Attention::width;
  static constexpr double roundoff = 0x1p-24;

  GEMCUT_INLINE static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
  }
  GEMCUT_INLINE GEMCUT_GLOBAL double &at(int64_t slot) const {
    return memoryAt<double>(job.scratch, slot * job.items + number);
  }
  GEMCUT_INLINE GEMCUT_GLOBAL double &sum(int64_t column, int row) const {
    return at(Attention::Sums + column * height + row);
  }

  /// Of the first element of a row, which may lie beyond the last.
  GEMCUT_INLINE int64_t startOf(const Attention::Tensor &tensor, bool byKey,
                                int64_t ofHead, int64_t row) const {
    if (byKey && job.pageSize)
      return tensor.offsetOf(job.pageOf(batch, row / job.pageSize), ofHead,
                             row % job.pageSize);
    return tensor.offsetOf(batch, ofHead, row);
  }

  /// Leaves the dot products of the item's rows and the block's from `slot` on.
  GEMCUT_INLINE void multiply(const Attention::Product &product, int64_t other,
                              int64_t from, int slot) {
    bool holdsQueries = job.holdsQueries();
    const auto &[own, theirs, depth] = product;
    int64_t left[height], right[width];
    double products[height * width] = {};
#pragma unroll
    for (int row = 0; row < height; ++row)
      left[row] = startOf(own, !holdsQueries, head, first + row);
#pragma unroll
    for (int row = 0; row < width; ++row)
      right[row] = startOf(theirs, holdsQueries, other, from + row);
#pragma nounroll
    for (int64_t column = 0; column < depth; ++column) {
      double held[height];
#pragma unroll
      for (int row = 0; row < height; ++row)
        held[row] = elementOf(own, left[row], column);
#pragma unroll
      for (int j = 0; j < width; ++j) {
        double value = elementOf(theirs, right[j], column);
#pragma unroll
        for (int row = 0; row < height; ++row)
          products[j * height + row] += held[row] * value;
      }
    }
#pragma unroll
    for (int i = 0; i < height * width; ++i)
      at(slot + i) = products[i];
  }

  struct Score {
    double value;
    /// Of the value: its factor, and the slope of its cap.
    double factor = 1, slope = 1;
    /// The size of the numbers that were rounded on the way.
    double size = 0;
  };

  GEMCUT_INLINE Score scoreOf(double product, int64_t queryHead, int64_t query,
                              int64_t key) const {
    int64_t behind = query + diagonal - key;
    if (query >= job.queries || key >= length ||
        (job.isCausal && (behind < 0 || (job.window && behind >= job.window))))
      return {-__builtin_inf()};
    Score score = {product * job.scale};
    if (job.softcap != 0) {
      double fall = series::expm1(-2 * magnitude(score.value / job.softcap));
      double ratio = series::withSignOf(score.value, -fall / (2 + fall));
      score = {job.softcap * ratio, 1, 1 - ratio * ratio};
    }
    if (job.hasFactors)
      score.factor = elementOf(
          job.factors, job.factors.offsetOf(batch, queryHead, query), key);
    score.value *= score.factor;
    score.size = magnitude(score.value);
    if (job.hasBias)
      score.value +=
          elementOf(job.bias, job.bias.offsetOf(batch, queryHead, query), key);
    return score;
  }

  /// Moves a row's reference to a larger score.
  GEMCUT_INLINE void rebase(int row, double largest, int done) {
    double by = series::exp(at(Attention::Largest + row) - largest);
    at(Attention::Largest + row) = largest;
    at(Attention::Total + row) *= by;
    at(Attention::Drift + row) *= by;
    at(Attention::Bounds + row) *= by;
    at(Attention::SquaredBounds + row) *= by * by;
    at(Attention::SquaredWeights + row) *= by * by;
#pragma nounroll
    for (int j = 0; j < done; ++j)
      at(Attention::Weights + j * height + row) *= by;
#pragma nounroll
    for (int64_t column = 0; column < job.columns; ++column)
      sum(column, row) *= by;
  }

  /// Turns one dot product into its weight, and adds up its error.
  GEMCUT_INLINE void weigh(int row, int j, int64_t other, int64_t index) {
    bool holdsQueries = job.holdsQueries(),
         isForward = job.output <= Attention::Lse;
    int64_t queryHead = holdsQueries ? head : other;
    int64_t query = holdsQueries ? first + row : index;
    auto &weight = at(Attention::Weights + j * height + row);
    Score score =
        scoreOf(weight, queryHead, query, holdsQueries ? index : first + row);
    weight = 0;
    if (score.value == -__builtin_inf())
      return;

    Attention::Row given = {};
    if (isForward && score.value > at(Attention::Largest + row))
      rebase(row, score.value, j);
    if (isForward) {
      given.lse = at(Attention::Largest + row);
    } else {
      auto &stored = memoryAt<Attention::Row>(
          job.rows, (batch * job.heads + queryHead) * job.queries + query);
      given = {stored.lse, stored.delta};
    }
    double exponentError =
        job.scoreError +
        4 * roundoff *
            (score.size + magnitude(score.value) + magnitude(given.lse) + 4);
    double p = series::exp(score.value - given.lse);
    double share = series::expm1(__builtin_fmin(2 * exponentError, 200));
    double own = p, bound = p * (job.weightRoundoff + share);
    if (job.output == Attention::Dq || job.output == Attention::Dk) {
      double gradient =
          at(Attention::Gradients + j * height + row) - given.delta;
      own = p * gradient * score.factor * score.slope;
      bound =
          p * magnitude(score.factor) *
          (magnitude(gradient) * (job.weightRoundoff * score.slope + share) +
           job.gradientError * (1 + share));
    }
    bound += __builtin_fmin(magnitude(own), job.leastWeight);
    weight = own;
    at(Attention::Total + row) += p;
    at(Attention::Drift + row) += p * share;
    at(Attention::Bounds + row) += bound;
    at(Attention::SquaredBounds + row) += bound * bound;
    at(Attention::SquaredWeights + row) += own * own;
  }

  GEMCUT_INLINE void meet(int64_t other, int64_t from, int64_t end) {
    multiply(job.scores, other, from, Attention::Weights);
    if (job.output == Attention::Dq || job.output == Attention::Dk)
      multiply(job.gradients, other, from, Attention::Gradients);
#pragma nounroll
    for (int i = 0; i < height * width; ++i)
      weigh(i % height, i / height, other, from + i / height);

    const Attention::Tensor &summed = job.summed;
    double weights[height * width];
    int64_t starts[width];
#pragma unroll
    for (int i = 0; i < height * width; ++i)
      weights[i] = at(Attention::Weights + i);
#pragma unroll
    for (int j = 0; j < width; ++j)
      starts[j] =
          startOf(summed, job.holdsQueries(), other, least(from + j, end - 1));
#pragma nounroll
    for (int64_t column = 0; column < job.columns; ++column) {
      double terms[height] = {};
#pragma unroll
      for (int j = 0; j < width; ++j) {
        double value = elementOf(summed, starts[j], column);
#pragma unroll
        for (int row = 0; row < height; ++row)
          terms[row] += weights[j * height + row] * value;
      }
#pragma unroll
      for (int row = 0; row < height; ++row)
        sum(column, row) += terms[row];
    }
  }

  /// Afterwards Largest is lse, Bounds the absolute error of each sum, and
  /// Drift its relative one. For lse that is absolute.
  GEMCUT_INLINE void finish(int row) {
    // The errors of the terms have random signs.
    constexpr double deviations = 4;
    double error =
        __builtin_fmin(at(Attention::Bounds + row),
                       deviations *
                           __builtin_sqrt(at(Attention::SquaredBounds + row))) +
        job.sumShare * deviations *
            __builtin_sqrt(at(Attention::SquaredWeights + row));
    double total = at(Attention::Total + row), drift = job.sumShare;
    double factor = job.output == Attention::Dv ? 1 : job.scale;
    if (job.output <= Attention::Lse) {
      factor = total == 0 ? 0 : 1 / total;
      drift += at(Attention::Drift + row) * factor;
      at(Attention::Largest + row) += series::log(total);
    }
    if (job.output == Attention::Lse)
      drift += 8 * roundoff * 16;
    at(Attention::Drift + row) = drift;
    at(Attention::Bounds + row) = error * magnitude(factor) * job.largestSummed;
#pragma nounroll
    for (int64_t column = 0; column < job.columns; ++column)
      sum(column, row) *= factor;
  }

  const Attention &job;
  int64_t number, batch, head, first, length, diagonal;
};

/// Holds job.region against the results, unless it has no address.
GEMCUT_INLINE void attendItem(const Job &job, int64_t number,
                              Findings &findings) {
  AttentionItem item(job.attention, number);
  item.compute();
  if (job.region.address)
    item.visitResults([&](int64_t offset, Interval results) {
      judge(job.region, offset, roundTo(job.tolerance.output, results),
            findings);
    });
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_ATTENTION_H
