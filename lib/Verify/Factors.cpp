#include "Factors.h"

#include "Epilogue.h"
#include "Prologue.h"
#include "gemcut/Problems/Operands.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

namespace gemcut::verify {
namespace {

using enum ElementType;

constexpr int tf32Digits = 11;
/// Hopper sums blocks of this many fp8 products in this many digits.
constexpr double fp8Block = 128;
constexpr int fp8SumDigits = 14;
/// Block scales stay this many binades from 1, far inside bf16's range.
constexpr int scaleReach = 12;

/// The most that any partial sum of `terms` products below 1 reaches. With
/// independent signs, Hoeffding's inequality puts the chance of more at 3e-14.
double peakOf(const Problem &problem, double terms) {
  std::vector<Operand> operands = operandsOf(problem);
  bool independent = std::holds_alternative<GemmProblem>(problem.operation) ||
                     operands[0].hasDistinctElements() ||
                     operands[1].hasDistinctElements();
  return independent ? std::min(terms, 8 * std::sqrt(terms)) : terms;
}

/// What is chosen for one factor.
struct Choice {
  /// Which factor.
  size_t index;
  /// Its values are limited by these.
  ElementType type;
  std::optional<CastPlan> cast;
  Format format;

  int digits = 1, exponent = 0, scaleExponent = 0;
  /// The values, and the block scales, have 2^spread exponents.
  int spread = 0, scaleSpread = 0;
  bool isScaled = false;

  /// The digits that a sum needs besides those of a significand.
  int furtherDigits() const {
    return (1 << spread) + (1 << scaleSpread) - 2 +
           (cast && cast->gain != 1 ? 2 : 0);
  }
  int lowestExponent() const {
    if (spread)
      return format.highestExponent;
    if (isInteger(type))
      return digits;
    return format.lowestExponent - isPacked(type);
  }
  int highestExponent() const {
    return std::max(format.highestExponent, lowestExponent());
  }
};

/// Chooses the two factors, of which `wide` gets digits first.
class Chooser {
public:
  Chooser(const Problem &problem, int64_t termCount, uint64_t seed)
      : problem(problem), termCount(termCount),
        terms(static_cast<double>(std::max<int64_t>(termCount, 1))),
        peak(peakOf(problem, terms)), random(seed), wide(begin(seed % 2)),
        narrow(begin(1 - seed % 2)) {}

  Factors choose(bool inexactAdder) {
    bool integers = sumTypeOf(problem) == I32;
    if (integers) {
      chooseIntegers();
    } else {
      chooseDigits();
      chooseExponents();
    }
    Factors result = {.gain = gain(), .exponent = exponent()};
    for (const Choice *choice : {&wide, &narrow})
      result.factors[choice->index] = finish(*choice);

    // A term and the running sum may each be truncated, by up to two roundoffs
    // of the largest magnitude.
    double error = 0;
    if (!integers && (usedDigits() > room() || inexactAdder))
      error = 2 * terms * 2 * roundoffOf(sumTypeOf(problem)) * peak;
    if (wide.type == TF32 && wide.digits > tf32Digits)
      error += std::ldexp(peak, 1 - tf32Digits);
    result.sumError = termCount ? std::ldexp(error, exponent()) : 0;
    result.typicalSum = termCount ? std::ldexp(typicalSum(), exponent()) : 0;
    bool fitsF32 = usedDigits() + bitsToHold(peak) <= formatOf(F32).digits;
    result.sumKernel = fitsF32 ? Kernel::SumInF32 : Kernel::SumInF64;
    return result;
  }

private:
  Choice begin(size_t index) const {
    Choice choice = {index, problem.multipliedType(index)};
    choice.format = formatOf(choice.type);
    choice.isScaled = problem.prologues[index].blockScales;
    choice.scaleSpread = choice.isScaled;
    if (!problem.prologues[index].cast)
      return choice;
    // Values that are summed as they are stored should also sum exactly.
    int storedDigits = formatOf(F64).digits;
    if (isSummed(index))
      storedDigits = std::max(storedRoom() - CastPlan::furtherBinades, 1);
    choice.cast = planCast(problem, index, storedDigits);
    choice.format = choice.cast->values;
    return choice;
  }

  bool isSummed(size_t index) const {
    return problem.epilogue.biasGradient ==
           (index ? BiasGradient::B : BiasGradient::A);
  }
  int storedRoom() const {
    return formatOf(epilogueTypeOf(problem)).digits - bitsToHold(peak);
  }
  /// The digits that a product may have if all partial sums are to be exact.
  int room() const {
    return formatOf(sumTypeOf(problem)).digits - bitsToHold(peak);
  }
  int usedDigits() const {
    return wide.digits + narrow.digits + wide.furtherDigits() +
           narrow.furtherDigits();
  }
  int exponent() const {
    return wide.exponent + narrow.exponent + wide.scaleExponent +
           narrow.scaleExponent;
  }
  double gain() const {
    return (wide.cast ? wide.cast->gain : 1) *
           (narrow.cast ? narrow.cast->gain : 1);
  }

  /// Where no product exceeds 1.
  double typicalSum() const {
    // The root mean square of 2^spread successive powers of two up to 1.
    auto thinning = [](int spread) {
      return std::sqrt((1 - std::pow(0.25, 1 << spread)) /
                       (0.75 * (1 << spread)));
    };
    // That of a product of two values in [1/2, 1) is 7/12.
    double sum = std::sqrt(terms) * 7 / 12 * gain();
    for (const Choice *choice : {&wide, &narrow})
      sum *= thinning(choice->spread) * thinning(choice->scaleSpread);
    return sum;
  }

  void chooseIntegers() {
    // Typical sums should stay in the output's range, where errors show.
    int sumBits = formatOf(problem.outType).highestExponent -
                  (problem.outType == F16 ? 2 : 0);
    if (problem.epilogue != Epilogue())
      sumBits = integerSumBits(problem);
    int digits = std::min(room(), sumBits - bitsToHold(std::sqrt(terms)));
    digits = std::clamp(digits, 2, 2 * formatOf(I8).digits);
    wide.exponent = wide.digits = digits - digits / 2;
    narrow.exponent = narrow.digits = digits / 2;
  }

  void chooseDigits() {
    // Up to here the bound on rounding stays far below one product. It would
    // still hide a missing cast, and add up in a sum of many results.
    double longestRoundedSum = sumTypeOf(problem) == F64 ? 65536 : 128;
    bool mayRound = terms <= longestRoundedSum && !wide.cast && !narrow.cast &&
                    problem.epilogue.biasGradient != BiasGradient::D;
    int left = room() - wide.furtherDigits() - narrow.furtherDigits();
    if (isFp8(wide.type) && isFp8(narrow.type)) {
      mayRound = false;
      left = std::min(
          left, fp8SumDigits -
                    bitsToHold(peakOf(problem, std::min(terms, fp8Block))));
    }
    wide.digits = wide.format.digits;
    narrow.digits = narrow.format.digits;
    if (!mayRound) {
      // One wide factor exposes a multiplier or an adder that is too narrow.
      int most = wide.type == TF32 ? tf32Digits : wide.digits;
      wide.digits = std::clamp(left - 2, 1, most);
      most = narrow.type == TF32 ? tf32Digits : narrow.digits;
      narrow.digits = std::clamp(left - wide.digits, 1, most);
    }

    // Digits to spare buy more exponents, first for the block scales.
    auto widen = [&](int &spread) {
      int before = std::exchange(spread, 2);
      spread = usedDigits() <= room() ? spread : before;
    };
    for (Choice *choice : {&wide, &narrow})
      if (choice->isScaled)
        widen(choice->scaleSpread);
    bool mayBeLarge =
        wide.isScaled || narrow.isScaled ||
        std::ldexp(typicalSum(), 8) <= sumSizesOf(problem).largest;
    for (Choice *choice : {&wide, &narrow})
      if (isPacked(choice->type) && mayBeLarge)
        widen(choice->spread);
  }

  /// Puts `choice` at the top of its cast's type, if `other` can make up for
  /// that, so that a cast which does not saturate shows.
  bool trySaturating(Choice &choice, const Choice &other, int largest) const {
    if (!choice.cast || !choice.cast->canSaturate)
      return false;
    double highest = formatOf(choice.type).highest;
    int top = bitsToHold(highest), digits = 1;
    while (std::fmod(highest, std::ldexp(1, top - digits)) != 0)
      ++digits;
    if (digits > choice.digits ||
        top + other.lowestExponent() - (other.isScaled ? scaleReach : 0) >
            largest)
      return false;
    choice.digits = digits;
    choice.format.lowestExponent = choice.format.highestExponent = top;
    return true;
  }

  void chooseExponents() {
    SumSizes sizes = sumSizesOf(problem);
    int wanted = sizes.wanted
                     ? exponentFor(0.75 * *sizes.wanted / typicalSum(), -24, 24)
                     : 0;
    int largest = exponentFor(0.75 * sizes.largest / typicalSum());
    if (!trySaturating(narrow, wide, std::max(wanted, largest)))
      trySaturating(wide, narrow, std::max(wanted, largest));

    // Each takes half, and what the other cannot. The seed leans an fp8 factor
    // to one side, which brings other exponent bits into play.
    auto fit = [](Choice &choice, int exponent) {
      choice.exponent = std::clamp(exponent, choice.lowestExponent(),
                                   choice.highestExponent());
    };
    auto lean = [&] { return static_cast<int>(random() % 9) - 4; };
    fit(wide, wanted / 2 + (isFp8(wide.type) ? lean() : 0));
    fit(narrow, wanted - wide.exponent);
    fit(wide, wanted - narrow.exponent);
    if (wide.isScaled && narrow.isScaled)
      wide.scaleExponent = lean();
    for (Choice *choice : {&narrow, &wide})
      if (choice->isScaled)
        choice->scaleExponent =
            std::clamp(choice->scaleExponent + wanted - exponent(), -scaleReach,
                       scaleReach);
  }

  Factor finish(const Choice &choice) {
    Stream stream =
        streamOf(random(), choice.digits, choice.exponent, choice.spread);
    if (isPacked(choice.type))
      stream = inPackedType(stream, choice.type);
    Factor factor = {sourceOf(stream), constantStream(1), constantStream(1),
                     isInteger(choice.type) || choice.digits <= storedRoom()};
    if (choice.isScaled)
      factor.blockScales =
          powersOfTwo(random(), choice.scaleExponent + 1, choice.scaleSpread);
    if (choice.cast) {
      factor.stored.kind = Source::Uncasted;
      factor.stored.uncast = uncastOf(*choice.cast, choice.exponent, random());
      factor.prescale = constantStream(factor.stored.uncast.prescale);
      factor.storedSumsAreExact =
          choice.cast->stored.digits + CastPlan::furtherBinades <= storedRoom();
    }
    return factor;
  }

  const Problem &problem;
  int64_t termCount;
  double terms, peak;
  std::mt19937_64 random;
  Choice wide, narrow;
};

} // namespace

Factors factorsOf(const Problem &problem, int64_t terms, uint64_t seed,
                  bool inexactAdder) {
  return Chooser(problem, terms, seed).choose(inexactAdder);
}

} // namespace gemcut::verify
