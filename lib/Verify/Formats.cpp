#include "Formats.h"

#include <algorithm>
#include <cmath>

namespace gemcut::verify {

using enum ElementType;

Format formatOf(ElementType type) {
  switch (type) {
  case F16:
    return {Storage::F16, 11, 16};
  case BF16:
    return {Storage::BF16, 8, 128};
  case F64:
    return {Storage::F64, 53, 1024};
  case I8:
    return {Storage::I8, 7, 7};
  case I32:
    return {Storage::I32, 31, 31};
  default:
    return {Storage::F32, 24, 128};
  }
}

double roundoffOf(ElementType type) {
  return std::ldexp(1, -formatOf(type).digits);
}

Stream streamOf(uint64_t key, int digits, int exponent) {
  auto leadingBits = [](int count, int width) -> uint32_t {
    count = std::clamp(count, 0, width);
    return ((1U << count) - 1) << (width - count);
  };
  return {key, 1U << 31 | leadingBits(digits - 1, 23),
          static_cast<uint32_t>(126 + exponent) << 23,
          leadingBits(digits - 24, 29)};
}

Stream withAllBits(Stream stream, ElementType type) {
  int digits = formatOf(type == I32 ? I8 : type).digits;
  return streamOf(stream.key, digits, isInteger(type) ? digits : 0);
}

Storage storageOf(ElementType type) { return formatOf(type).storage; }

} // namespace gemcut::verify
