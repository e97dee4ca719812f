// Numbers as the element types store and round them.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_NUMBERS_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_NUMBERS_H

#include "Job.h"

namespace gemcut::verify {

GEMCUT_INLINE double magnitude(double value) { return __builtin_fabs(value); }

GEMCUT_INLINE bool isFinite(double value) {
  return magnitude(value) < __builtin_inf();
}

/// A relative error. An infinity or a NaN has none.
GEMCUT_INLINE double shareOf(double share, double value) {
  return isFinite(value) ? share * magnitude(value) : 0;
}

GEMCUT_INLINE double powerOfTwo(int32_t exponent) {
  return __builtin_bit_cast(double, static_cast<uint64_t>(exponent + 1023)
                                        << 52);
}

/// To the nearest value, with ties to even.
GEMCUT_INLINE double roundTo(const Grid &grid, double value) {
  if (!isFinite(value))
    return value < 0 ? grid.belowLowest : value > 0 ? grid.aboveHighest : value;
  constexpr uint64_t exponentBits = uint64_t{0x7ff} << 52;
  auto power = __builtin_bit_cast(uint64_t, value) & exponentBits;
  double spacing = __builtin_bit_cast(double, power) * grid.epsilon;
  spacing = spacing < grid.leastSpacing ? grid.leastSpacing : spacing;
  // Doubles of this size are `spacing` apart, so the addition rounds.
  double shift = spacing * 0x1.8p52;
  double rounded = (value + shift) - shift;
  if (value < 2 * grid.lowest || rounded < grid.lowest)
    return grid.belowLowest;
  if (value > 2 * grid.highest || rounded > grid.highest)
    return grid.aboveHighest;
  return rounded;
}

GEMCUT_INLINE Interval roundTo(const Grid &grid, Interval values) {
  return {roundTo(grid, values.low), roundTo(grid, values.high)};
}

GEMCUT_INLINE Interval around(double value, double error) {
  error = isFinite(value) ? error : 0;
  return {value - error, value + error};
}

/// An infinity, or the NaN that `random` picks. Payloads of the lowest bit and
/// of all bits are those that a careless rounding turns into numbers.
GEMCUT_INLINE uint64_t encodeNonFinite(Storage storage, double value,
                                       uint64_t random) {
  uint64_t sign = uint64_t{1} << (storage.bits - 1);
  if (storage.coding == Coding::NegativeZeroIsNan)
    return sign;
  if (storage.coding == Coding::Exponent)
    return 255;
  uint64_t one = uint64_t{1} << storage.fraction;
  if (!__builtin_isnan(value))
    return (value < 0 ? sign : 0) | (sign - one);
  uint64_t payload = storage.coding == Coding::HighestIsNan || (random & 2)
                         ? one - 1
                     : random & 4 ? 1
                                  : one / 2;
  return (random & 1 ? sign : 0) | (sign - one) | payload;
}

/// `value` must be finite, and one that the storage holds exactly.
GEMCUT_INLINE uint64_t encode(Storage storage, double value) {
  auto wide = __builtin_bit_cast(uint64_t, value);
  if (storage.bits == 64)
    return storage.coding >= Coding::Integer ? static_cast<int64_t>(value)
                                             : wide;
  if (storage.coding >= Coding::Integer)
    return static_cast<uint32_t>(static_cast<int32_t>(value)) &
           ~0U >> (32 - storage.bits);
  if (value == 0)
    return 0;
  int32_t exponent =
      static_cast<int32_t>(wide >> 52 & 0x7ff) - 1023 + storage.bias;
  if (storage.coding == Coding::Exponent)
    return exponent;
  // The leading one adds the exponent field's last unit, or is shifted down
  // into a subnormal's fraction.
  uint32_t significand =
      (static_cast<uint32_t>(wide >> 21) | 1U << 31) >> (31 - storage.fraction);
  uint32_t code = exponent > 0
                      ? significand + ((exponent - 1U) << storage.fraction)
                      : significand >> (1 - exponent);
  return code | static_cast<uint32_t>(wide >> 63) << (storage.bits - 1);
}

GEMCUT_INLINE double decode(Storage storage, uint64_t bits) {
  constexpr double notANumber = __builtin_nan("");
  auto code = static_cast<uint32_t>(bits);
  if (storage.bits == 64)
    return storage.coding >= Coding::Integer
               ? static_cast<double>(static_cast<int64_t>(bits))
               : __builtin_bit_cast(double, bits);
  if (storage.coding == Coding::Unsigned)
    return code & ~0U >> (32 - storage.bits);
  if (storage.coding == Coding::Integer)
    return static_cast<int32_t>(code << (32 - storage.bits)) >>
           (32 - storage.bits);
  if (storage.coding == Coding::Exponent)
    return code == 255 ? notANumber
                       : powerOfTwo(static_cast<int32_t>(code) - storage.bias);

  uint32_t sign = 1U << (storage.bits - 1), rest = code & (sign - 1);
  uint32_t one = 1U << storage.fraction, field = rest >> storage.fraction;
  double value =
      static_cast<double>((rest & (one - 1)) | (field ? one : 0)) *
      powerOfTwo(static_cast<int32_t>((field ? field : 1) - storage.fraction) -
                 storage.bias);
  if (storage.coding == Coding::Ieee && rest >= sign - one)
    value = rest == sign - one ? __builtin_inf() : notANumber;
  if ((storage.coding == Coding::HighestIsNan && rest == sign - 1) ||
      (storage.coding == Coding::NegativeZeroIsNan && code == sign))
    value = notANumber;
  return code & sign ? -value : value;
}

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_NUMBERS_H
