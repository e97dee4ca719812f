// Parts of `validate`, for readers that derive values from a partial problem.

#ifndef GEMCUT_LIB_PROBLEMS_VALIDATE_H
#define GEMCUT_LIB_PROBLEMS_VALIDATE_H

#include "gemcut/Problems/Problem.h"

namespace gemcut {

/// No size, stride or tensor may pass this many elements.
constexpr int64_t sizeLimit = int64_t(1) << 46;

void requireInRange(std::string_view name, int64_t value, int64_t lowest,
                    int64_t highest = sizeLimit);

/// Checks each size and each parameter of the window on its own.
void validateRanges(const ConvProblem &conv);

/// Checks all but the layouts.
void validateShape(const ConvProblem &conv);

/// From the filter's first tap to its last along `axis`.
int64_t windowOf(const ConvProblem &conv, size_t axis);

} // namespace gemcut

#endif // GEMCUT_LIB_PROBLEMS_VALIDATE_H
