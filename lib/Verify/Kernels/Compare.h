// Holds results against the reference. docs/verification.md derives the bound.

#ifndef GEMCUT_LIB_VERIFY_KERNELS_COMPARE_H
#define GEMCUT_LIB_VERIFY_KERNELS_COMPARE_H

#include "Reference.h"
#include "Tail.h"

namespace gemcut::verify {

/// `value` as the output type holds it, rounded to nearest even.
GEMCUT_INLINE double roundToOutput(const Tolerance &type, double value) {
  constexpr uint64_t exponentBits = uint64_t{0x7ff} << 52;
  auto power = __builtin_bit_cast(uint64_t, value) & exponentBits;
  double spacing = __builtin_bit_cast(double, power) * type.epsilon;
  spacing = spacing < type.leastSpacing ? type.leastSpacing : spacing;
  // Doubles of this size are `spacing` apart, so the addition rounds.
  double shift = spacing * 0x1.8p52;
  double rounded = (value + shift) - shift;
  if (value < 2 * type.lowest || rounded < type.lowest)
    return type.belowLowest;
  if (value > 2 * type.highest || rounded > type.highest)
    return type.aboveHighest;
  return rounded;
}

/// For the element at `place`, which lies at `offset` in the result.
GEMCUT_INLINE Interval rightResults(const Job &job, double sum, Place place,
                                    int64_t offset, int64_t addendOffset) {
  const Tolerance &bound = job.tolerance;
  const Tail &tail = job.tail;
  double scale = 1, addend = 0, bias = 0, residual = 0;
  if (bound.beta != 0)
    addend = bound.beta *
             valueAt<double>(job.contraction.addendStream, addendOffset);
  if (tail.isPresent) {
    int64_t feature = place.group * tail.groupStep + place.column;
    scale = valueAt<double>(tail.alphaVector, feature) *
            valueAt<double>(tail.scaleA, place.row * tail.scaleAStep) *
            valueAt<double>(tail.scaleB, feature * tail.scaleBStep);
    addend *= valueAt<double>(tail.scaleC, 0);
    bias = valueAt<double>(tail.bias, feature);
    residual = valueAt<double>(tail.residual, offset);
  }
  double product = bound.alpha * scale * sum;
  double error = bound.absolute * magnitude(scale) +
                 bound.relative * (magnitude(product) + magnitude(addend) +
                                   magnitude(bias) + magnitude(residual));
  double t = product + addend + bias + residual;
  Interval right =
      tail.isPresent ? finish(tail, t, error, offset) : around(t, error);
  return {roundToOutput(bound, right.low), roundToOutput(bound, right.high)};
}

/// Calls visit(offset, rightResults) for each element in one row of one tile.
template <typename Visit>
GEMCUT_INLINE void visitRow(const Job &job, TileShape shape, int64_t item,
                            Visit visit) {
  const Contraction &problem = job.contraction;
  Place place = cornerOf(problem, shape, job.run.firstTile + item / shape.rows);
  place.row += item % shape.rows;
  if (place.row >= rowsOf(problem))
    return;
  Row row = splitRow(problem, place.row);
  int64_t result = offsetOf(problem.result, place.group, row);
  int64_t addend = offsetOf(problem.addend, place.group, row);
  int64_t sliceStride = job.run.tiles * shape.rows * shape.columns;
#pragma nounroll
  for (int j = 0; j < shape.columns && place.column + j < problem.columns;
       ++j) {
    double sum = 0;
    for (int64_t slice = 0; slice < job.run.slices; ++slice)
      sum += memoryAt<double>(job.run.sums,
                              slice * sliceStride + item * shape.columns + j);
    int64_t column = place.column + j;
    int64_t offset = result + column * problem.result.column;
    visit(offset,
          rightResults(job, sum, {place.group, place.row, column}, offset,
                       addend + column * problem.addend.column));
  }
}

GEMCUT_INLINE void compareItem(const Job &job, TileShape shape, int64_t item,
                               Findings &findings) {
  visitRow(job, shape, item, [&](int64_t offset, Interval right) {
    ++findings.checked;
    if (!right.holds(decode(job.region.storage, loadBits(job.region, offset))))
      findings.addWrong(job.region.guardBefore + offset);
  });
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_KERNELS_COMPARE_H
