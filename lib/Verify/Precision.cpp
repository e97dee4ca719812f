#include "Precision.h"

#include "Epilogue.h"
#include "gemcut/Problems/Operands.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace gemcut::verify {
namespace {

using enum ElementType;

constexpr int tf32Digits = 11;

int bitsToHold(double value) { return std::ceil(std::log2(value)); }

/// The most that any partial sum of `terms` products below 1 reaches. With
/// independent signs, Hoeffding's inequality puts the chance of more at 3e-14.
double peakOf(const Problem &problem, double terms) {
  std::vector<Operand> operands = operandsOf(problem);
  bool independent = std::holds_alternative<GemmProblem>(problem.operation) ||
                     operands[0].hasDistinctElements() ||
                     operands[1].hasDistinctElements();
  return independent ? std::min(terms, 8 * std::sqrt(terms)) : terms;
}

/// The digits of the two factors.
struct Digits {
  int wide, narrow;
  /// Every partial sum, in any order, fits the sum's type.
  bool sumsAreExact;
};

Digits integerDigits(const Problem &problem, double terms, double peak) {
  // Typical sums should stay in the output's range, where errors show.
  int sumBits = formatOf(problem.outType).highestExponent -
                (problem.outType == F16 ? 2 : 0);
  if (problem.epilogue != Epilogue())
    sumBits = integerSumBits(problem);
  int room =
      std::min(31 - bitsToHold(peak), sumBits - bitsToHold(std::sqrt(terms)));
  room = std::clamp(room, 2, 2 * formatOf(I8).digits);
  return {room - room / 2, room / 2, true};
}

Digits floatDigits(ElementType type, double terms, double peak) {
  int digits = formatOf(type).digits;
  int room = formatOf(sumTypeOf(type)).digits - bitsToHold(peak);
  // Up to here the bound on rounding stays far below one product.
  double longestRoundedSum = type == F64 ? 65536 : 128;
  if (terms <= longestRoundedSum)
    return {digits, digits, 2 * digits <= room};
  if (type == TF32)
    digits = tf32Digits;
  // One wide factor exposes a multiplier or an adder that is too narrow.
  int wide = std::clamp(room - 2, 1, digits);
  int narrow = std::clamp(room - wide, 1, digits);
  return {wide, narrow, wide + narrow <= room};
}

void describeOutput(ElementType type, Tolerance &tolerance) {
  Format format = formatOf(type);
  if (isInteger(type)) {
    tolerance.leastSpacing = 1;
    tolerance.belowLowest = tolerance.lowest = -std::ldexp(1, format.digits);
    tolerance.aboveHighest = tolerance.highest = -tolerance.lowest - 1;
    return;
  }
  tolerance.highest = std::ldexp(1 - roundoffOf(type), format.highestExponent);
  tolerance.lowest = -tolerance.highest;
  tolerance.aboveHighest = std::numeric_limits<double>::infinity();
  tolerance.belowLowest = -tolerance.aboveHighest;
  if (type != F64) {
    tolerance.epsilon = 2 * roundoffOf(type);
    tolerance.leastSpacing =
        std::ldexp(tolerance.epsilon, 2 - format.highestExponent);
  }
}

Tolerance toleranceOf(const Problem &problem, double sumError) {
  Tolerance tolerance{.alpha = 1};
  if (const auto *gemm = std::get_if<GemmProblem>(&problem.operation))
    tolerance = {.alpha = gemm->alpha, .beta = gemm->beta};
  tolerance.absolute = std::abs(tolerance.alpha) * sumError;
  if (tolerance.alpha != 1 || tolerance.beta != 0) {
    // The sum and the scalar are converted, multiplied and added: four
    // roundings. In f64 the reference makes two of its own.
    bool inF64 = problem.type == F64;
    tolerance.relative = inF64 ? 5 * roundoffOf(F64) : 5 * roundoffOf(F32);
    tolerance.absolute += inF64 ? 0x1p-1073 : 0x1p-148;
  }
  // An i32 or f64 sum may pass through f32 on its way to 16 bits.
  if (sumTypeOf(problem.type) != F32 && gemcut::bytesOf(problem.outType) == 2)
    tolerance.relative += roundoffOf(F32);
  describeOutput(problem.outType, tolerance);
  return tolerance;
}

} // namespace

Precision precisionOf(const Problem &problem, int64_t termCount, uint64_t seed,
                      bool inexactAdder) {
  auto terms = static_cast<double>(std::max<int64_t>(termCount, 1));
  double peak = peakOf(problem, terms);
  bool integers = isInteger(problem.type);
  Digits digits = integers ? integerDigits(problem, terms, peak)
                           : floatDigits(problem.type, terms, peak);

  // A term and the running sum may each be truncated, by up to two roundoffs of
  // the largest magnitude.
  double sumError = 0;
  if (!digits.sumsAreExact || (inexactAdder && !integers))
    sumError = 2 * terms * 2 * roundoffOf(sumTypeOf(problem.type)) * peak;
  if (problem.type == TF32 && digits.wide > tf32Digits)
    sumError += std::ldexp(peak, 1 - tf32Digits);

  std::mt19937_64 keys(seed);
  auto factor = [&](int count) {
    return streamOf(keys(), count, integers ? count : 0);
  };
  Precision precision{factor(digits.wide), factor(digits.narrow)};
  if (seed % 2)
    std::swap(precision.first, precision.second);
  // The addend is as large as a product, or as its type allows.
  Format out = formatOf(problem.outType);
  int exponent =
      integers ? std::min(digits.wide + digits.narrow, out.highestExponent) : 0;
  precision.addend = streamOf(
      keys(), isInteger(problem.outType) ? exponent : out.digits, exponent);
  sumError = termCount ? sumError : 0;
  precision.tolerance = toleranceOf(problem, sumError);
  if (problem.epilogue != Epilogue()) {
    // The root mean square of a product is 7/12 of its limit.
    double typicalSum = std::ldexp(std::sqrt(termCount) * 7 / 12,
                                   integers ? digits.wide + digits.narrow : 0);
    addEpilogue(problem, typicalSum, sumError, keys(), precision);
  }
  bool fitsF32 =
      digits.wide + digits.narrow + bitsToHold(peak) <= formatOf(F32).digits;
  precision.sumKernel = fitsF32 ? Kernel::SumInF32 : Kernel::SumInF64;
  return precision;
}

} // namespace gemcut::verify
