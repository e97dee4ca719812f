// Predicts a kernel's time from its schedule, without running it.

#ifndef GEMCUT_LIB_SCHEDULE_COSTMODEL_H
#define GEMCUT_LIB_SCHEDULE_COSTMODEL_H

#include "gemcut/Schedule/Repacking.h"
#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// For one launch: a contraction, or the members of a group, each with its
/// tiling. Includes the pass that sums slices. Only the order of the results
/// matters.
double estimateMicroseconds(llvm::ArrayRef<Contraction> members,
                            const ir::Schedule &schedule,
                            llvm::ArrayRef<Tiling> tilings,
                            const target::Chip &chip);

/// The part of that which every launch takes, on NVIDIA's chips.
double launchMicroseconds(const Tiling &tiling);

/// Its part for kernels whose producer warps feed wgmma.
double estimateWithWgmma(llvm::ArrayRef<Contraction> members,
                         const ir::Schedule &schedule,
                         llvm::ArrayRef<Tiling> tilings,
                         const target::Chip &chip);

double launchWithWgmma();
/// The compute units that clusters of `size` are sure to fill.
int64_t unitsInClusters(const target::Chip &chip, int64_t size);

/// And for GEMMs without matrix instructions, on NVIDIA's chips.
double estimateDirectOnNvidia(llvm::ArrayRef<Contraction> members,
                              const ir::Schedule &schedule,
                              llvm::ArrayRef<Tiling> tilings,
                              const target::Chip &chip);

/// And for those whose warps both load and multiply.
double estimateStagedOnNvidia(llvm::ArrayRef<Contraction> members,
                              const ir::Schedule &schedule,
                              llvm::ArrayRef<Tiling> tilings,
                              const target::Chip &chip);

/// For the kernels that make its copies.
double estimateMicroseconds(const Repacking &repacking,
                            const target::Chip &chip);
double estimateOnNvidia(const Repacking &repacking, const target::Chip &chip);

/// Cycles of a compute unit for one workgroup.
struct Cost {
  /// While it keeps some unit busy.
  double busy = 0;
  /// From start to end, when it runs alone.
  double alone = 0;
};

inline double real(int64_t value) { return static_cast<double>(value); }
inline double real(const ir::Size &size) { return real(size.staticValue()); }

/// The largest, and a little more where others come close: units never overlap
/// perfectly.
double overlapped(std::initializer_list<double> times);
/// To move each operand once.
double memoryMicroseconds(const Contraction &contraction,
                          const target::Chip &chip);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_COSTMODEL_H
