// LLVM's reading of the narrow float formats, to judge the simulator's by.

#ifndef GEMCUT_TEST_SIMULATOR_NARROWFLOATS_H
#define GEMCUT_TEST_SIMULATOR_NARROWFLOATS_H

#include "llvm/ADT/APFloat.h"

namespace gemcut::test {

inline unsigned bitsOf(const llvm::fltSemantics &format) {
  return llvm::APFloat::getSizeInBits(format);
}

inline float decode(const llvm::fltSemantics &format, uint32_t code) {
  return llvm::APFloat(format, llvm::APInt(bitsOf(format), code))
      .convertToFloat();
}

inline uint32_t encode(const llvm::fltSemantics &format, float value) {
  llvm::APFloat number(value);
  bool losesBits = false;
  number.convert(format, llvm::APFloat::rmNearestTiesToEven, &losesBits);
  return number.bitcastToAPInt().getZExtValue();
}

/// What a chip means by "fp8" or "bf8".
inline const llvm::fltSemantics &formatOf(bool isBf8, bool isFnuz) {
  using llvm::APFloat;
  if (isFnuz)
    return isBf8 ? APFloat::Float8E5M2FNUZ() : APFloat::Float8E4M3FNUZ();
  return isBf8 ? APFloat::Float8E5M2() : APFloat::Float8E4M3FN();
}

} // namespace gemcut::test

#endif // GEMCUT_TEST_SIMULATOR_NARROWFLOATS_H
