// The element types as numbers, and random values that they hold.

#ifndef GEMCUT_LIB_VERIFY_FORMATS_H
#define GEMCUT_LIB_VERIFY_FORMATS_H

#include "Kernels/Job.h"
#include "gemcut/Support/ElementType.h"

namespace gemcut::verify {

struct Format {
  Storage storage;
  /// Of the significand, the leading one included; of an integer's magnitude.
  int digits;
  /// Finite values lie below two to this power.
  int highestExponent;
};

Format formatOf(ElementType type);
Storage storageOf(ElementType type);

/// Half the spacing of `type` at 1.
double roundoffOf(ElementType type);

/// Magnitudes in [2^(exponent - 1), 2^exponent) with `digits` digits.
Stream streamOf(uint64_t key, int digits, int exponent);

/// `stream` with every significand bit of `type` random.
Stream withAllBits(Stream stream, ElementType type);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_FORMATS_H
