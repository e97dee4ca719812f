// The data and the bound of a problem with an epilogue.

#ifndef GEMCUT_LIB_VERIFY_EPILOGUE_H
#define GEMCUT_LIB_VERIFY_EPILOGUE_H

#include "Precision.h"

namespace gemcut::verify {

/// The bits that a typical sum of integers should have at most.
int integerSumBits(const Problem &problem);

/// Gives `precision` its tail, and sizes the data so that each term shows in
/// the output. `typicalSum` and `sumError` are those of its factors on entry.
void addEpilogue(const Problem &problem, double typicalSum, double sumError,
                 uint64_t seed, Precision &precision);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_EPILOGUE_H
