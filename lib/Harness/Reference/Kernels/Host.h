// The kernels' entry points on the host.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_HOST_H
#define GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_HOST_H

#include "TensorJob.h"

#include <functional>

namespace gemcut::verify {

/// Runs the items from `begin` up to `end`. The job's addresses are pointers.
Findings runOnHost(Kernel kernel, const Job &job, int64_t begin, int64_t end);
Findings runOnHost(TensorKernel kernel, const TensorJob &job, int64_t begin,
                   int64_t end);

/// Computes one tile, and calls `visit` with each element's offset and its
/// right results.
void visitHostTile(Kernel sumKernel, Job job, int64_t tile,
                   const std::function<void(int64_t, Interval)> &visit);

/// For an item whose scratch Attend has filled: calls `visit` with each
/// element's offset, and its right results before their rounding.
void visitAttended(const Attention &done, int64_t item,
                   const std::function<void(int64_t, Interval)> &visit);

/// What CompareNormalization or CompareKronecker holds an element against.
Interval rightResultsOnHost(Kernel kernel, const Job &job, int64_t offset);
/// The same for Check.
Interval rightResultsOnHost(Number number);
/// What Apply makes of one element.
Number appliedOnHost(const Scalar &scalar, Number a, Number b = {},
                     Number c = {});

/// The element that lies `offset` behind the one at `first`.
double decodeOnHost(Storage storage, const void *first, int64_t offset = 0);
double valueOnHost(const Stream &stream, int64_t offset);
bool isElementOnHost(const Region &region, int64_t offset);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_KERNELS_HOST_H
