#include "Formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace gemcut::verify {

using enum ElementType;

Storage storageOf(ElementType type) {
  using enum Coding;
  switch (type) {
  case F16:
    return {Ieee, 16, 10, 15};
  case BF16:
    return {Ieee, 16, 7, 127};
  case F32:
  case TF32:
    break;
  case F64:
    return {Ieee, 64, 52, 1023};
  case I4:
  case I8:
  case I16:
  case I32:
  case I64:
    return {Integer, static_cast<decltype(Storage::bits)>(bitsOf(type))};
  case U4:
  case U8:
  case U16:
  case U32:
  case U64:
  case Bool:
    return {Unsigned, static_cast<decltype(Storage::bits)>(bitsOf(type))};
  case E4M3:
    return {HighestIsNan, 8, 3, 7};
  case E5M2:
    return {Ieee, 8, 2, 15};
  case E4M3FNUZ:
    return {NegativeZeroIsNan, 8, 3, 8};
  case E5M2FNUZ:
    return {NegativeZeroIsNan, 8, 2, 16};
  case FP6:
    return {NoNan, 6, 3, 1};
  case BF6:
    return {NoNan, 6, 2, 3};
  case FP4:
    return {NoNan, 4, 1, 1};
  case E8M0:
    return {Exponent, 8, 0, 127};
  }
  return {Ieee, 32, 23, 127};
}

Format formatOf(ElementType type) {
  Storage storage = storageOf(type);
  int bits = storage.bits, fraction = storage.fraction;
  if (storage.coding == Coding::Integer)
    return {bits - 1, 1, bits - 1, std::ldexp(1, bits - 1) - 1};
  if (type == Bool)
    return {1, 1, 1, 1};
  if (storage.coding == Coding::Unsigned)
    return {bits, 1, bits, std::ldexp(1, bits) - 1};
  if (storage.coding == Coding::Exponent)
    return {1, 1 - storage.bias, 1 + storage.bias, std::ldexp(1, storage.bias)};
  int digits = fraction + 1;
  int top =
      (1 << (bits - digits)) - storage.bias - (storage.coding == Coding::Ieee);
  bool lacksOne = storage.coding == Coding::HighestIsNan;
  return {digits, 2 - storage.bias, top - lacksOne,
          std::ldexp(1 - std::ldexp(1 + lacksOne, -digits), top)};
}

Grid gridOf(ElementType type) {
  Format format = formatOf(type);
  double highest = format.highest;
  if (double lowest = isUnsigned(type) ? 0 : -highest - 1; isInteger(type))
    return {0, 1, lowest, highest, lowest, highest};
  double beyond =
      bitsOf(type) < 16 ? highest : std::numeric_limits<double>::infinity();
  Grid grid = {0, 0, -highest, highest, -beyond, beyond};
  if (type != F64) {
    grid.epsilon = 2 * roundoffOf(type);
    grid.leastSpacing = std::ldexp(1, format.lowestExponent - format.digits);
  }
  return grid;
}

uint64_t fillerOf(Storage storage, bool isOutput) {
  uint64_t ones = ~uint64_t{0} >> (64 - storage.bits);
  switch (storage.coding) {
  case Coding::Integer:
    return (isOutput ? 0xa5a5a5a5 : 0x80808080) & ones;
  case Coding::Ieee:
    return isOutput ? ones : ones ^ (storage.bits == 8 ? 1 : 0x15);
  case Coding::HighestIsNan:
    return isOutput ? ones : ones >> 1;
  case Coding::NegativeZeroIsNan:
    return ones / 2 + 1;
  default:
    return ones;
  }
}

double roundoffOf(ElementType type) {
  return std::ldexp(1, -formatOf(type).digits);
}

double detourOf(ElementType arithmetic, ElementType output) {
  return arithmetic != F32 && !isInteger(output) && bitsOf(output) < 32
             ? roundoffOf(F32)
             : 0;
}

int bitsToHold(double value) { return std::ceil(std::log2(value)); }

int exponentFor(double size, int lowest, int highest) {
  return static_cast<int>(
      std::clamp<double>(std::round(std::log2(size / 0.75)), lowest, highest));
}

Stream streamOf(uint64_t key, int digits, int exponent, int spread) {
  auto leadingBits = [](int count, int width) -> uint32_t {
    count = std::clamp(count, 0, width);
    return ((1U << count) - 1) << (width - count);
  };
  uint32_t lower = (1U << spread) - 1;
  return {key, 1U << 31 | lower << 23 | leadingBits(digits - 1, 23),
          (static_cast<uint32_t>(126 + exponent) - lower) << 23,
          leadingBits(digits - 24, 29)};
}

Stream powersOfTwo(uint64_t key, int exponent, int spread) {
  Stream stream = streamOf(key, 1, exponent, spread);
  stream.randomBits &= ~(1U << 31);
  return stream;
}

Stream constantStream(float value) {
  return {.constantBits = std::bit_cast<uint32_t>(value)};
}

Stream streamNear(uint64_t key, double size, ElementType type) {
  Format format = formatOf(type);
  if (!isInteger(type))
    return streamOf(key, format.digits,
                    std::clamp(exponentFor(size), format.lowestExponent,
                               format.highestExponent - (type == F16 ? 2 : 0)));
  int exponent = exponentFor(size, 1, std::min(format.digits, 24));
  return streamOf(key, exponent, exponent);
}

Stream inPackedType(Stream stream, ElementType type) {
  stream.rounder = static_cast<float>(0x1.8p23 * gridOf(type).leastSpacing);
  return stream;
}

Stream withAllBits(Stream stream, ElementType type) {
  if (type == E8M0)
    return stream;
  Format format = formatOf(type == I32 ? I8 : type);
  if (isPacked(type))
    return inPackedType(
        streamOf(stream.key, format.digits, format.highestExponent, 2), type);
  return streamOf(stream.key, format.digits,
                  isInteger(type) ? format.digits : 0);
}

} // namespace gemcut::verify
