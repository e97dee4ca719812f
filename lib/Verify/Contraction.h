// A problem as the reference's loops.

#ifndef GEMCUT_LIB_VERIFY_CONTRACTION_H
#define GEMCUT_LIB_VERIFY_CONTRACTION_H

#include "Kernels/Job.h"
#include "gemcut/Problems/Operands.h"

namespace gemcut::verify {

/// Without its streams. The image is the first of operandsOf(problem), and the
/// other factor the second.
Contraction contractionOf(const Problem &problem);

/// The indices of the element at `offset`, along axes that nest.
std::vector<int64_t> indicesAt(const std::vector<Axis> &axes, int64_t offset);

/// The host tile that holds the result's element at `offset`.
int64_t hostTileAt(const Contraction &problem, int64_t offset);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_VERIFY_CONTRACTION_H
