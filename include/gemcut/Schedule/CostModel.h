// Predicts a kernel's time from its schedule, without running it.

#ifndef GEMCUT_SCHEDULE_COSTMODEL_H
#define GEMCUT_SCHEDULE_COSTMODEL_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// For one launch: a contraction, or the members of a group, each with its
/// tiling. Includes the pass that sums slices. Only the order of the results
/// matters.
double estimateMicroseconds(llvm::ArrayRef<Contraction> members,
                            const ir::Schedule &schedule,
                            llvm::ArrayRef<Tiling> tilings,
                            const target::Chip &chip);

/// Its part for kernels whose loaders feed wgmma.
double estimateWithWgmma(llvm::ArrayRef<Contraction> members,
                         const ir::Schedule &schedule,
                         llvm::ArrayRef<Tiling> tilings,
                         const target::Chip &chip);

/// The largest, and a little more where others come close: units never overlap
/// perfectly.
double overlapped(std::initializer_list<double> times);
/// To move each operand once.
double memoryMicroseconds(const Contraction &contraction,
                          const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_COSTMODEL_H
