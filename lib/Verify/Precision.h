// Which random values a problem gets, and how exact its results must be.
// docs/verification.md has the derivation.

#ifndef GEMCUT_LIB_VERIFY_PRECISION_H
#define GEMCUT_LIB_VERIFY_PRECISION_H

#include "Formats.h"
#include "gemcut/Problems/Problem.h"

namespace gemcut::verify {

struct Precision {
  Stream first, second, addend;
  Tolerance tolerance;
  /// SumInF32 where that is exact.
  Kernel sumKernel;
  /// Without its groupStep.
  Tail tail;
};

/// `terms` is the length of the longest sum. `inexactAdder` marks a chip that
/// may miss a sum even though its format could hold it.
Precision precisionOf(const Problem &problem, int64_t terms, uint64_t seed,
                      bool inexactAdder);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_PRECISION_H
