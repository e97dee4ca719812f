// The sizes and layouts of random problems.

#ifndef GEMCUT_LIB_HARNESS_PROBLEMS_RANDOMSHAPES_H
#define GEMCUT_LIB_HARNESS_PROBLEMS_RANDOMSHAPES_H

#include "gemcut/Harness/Problems/Random.h"

namespace gemcut {

/// A size of a matrix or a count of channels.
int64_t randomSize(Random &random, bool aligned);

enum class GemmSizes { Static, OnDevice, Ragged };

/// One that suits the types and block scales of `problem`.
GemmProblem randomGemm(Random &random, bool aligned, const Problem &problem,
                       GemmSizes sizes);

ConvProblem randomConv(Random &random, bool aligned);

AttentionProblem randomAttention(Random &random, bool aligned,
                                 const Problem &problem);

} // namespace gemcut

#endif // GEMCUT_LIB_HARNESS_PROBLEMS_RANDOMSHAPES_H
