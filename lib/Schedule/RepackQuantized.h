// The copies of a Repacking whose operands have prologues.

#ifndef GEMCUT_LIB_SCHEDULE_REPACKQUANTIZED_H
#define GEMCUT_LIB_SCHEDULE_REPACKQUANTIZED_H

#include "gemcut/Schedule/Repacking.h"

namespace gemcut::schedule {

/// Copies a matrix with an aligned pitch, and points `view` at the copy.
Repacking::Copy copyMatrix(ir::View &view, int64_t elementBytes,
                           llvm::ArrayRef<int64_t> hints, bool alongRows);

/// Those for the codes, scales and zero points of the operand on `side`.
llvm::SmallVector<Repacking::Copy, 0>
copyQuantized(const Contraction &contraction, unsigned side,
              const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_REPACKQUANTIZED_H
