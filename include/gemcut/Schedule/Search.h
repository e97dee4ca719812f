// Lists the schedules that suit a contraction, and ranks them.

#ifndef GEMCUT_SCHEDULE_SEARCH_H
#define GEMCUT_SCHEDULE_SEARCH_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

class Pair;

struct Constraints {
  /// Schedule fields that the user has fixed. Those of a matrix instruction
  /// bind only contractions of two operands.
  std::string fields;
  /// Slices of k, or 0 for any number.
  int64_t splitK = 0;
  /// For partial sums, fused reductions and copies; negative for no limit.
  int64_t maxWorkspaceBytes = -1;
  /// The share of the registers that a schedule may be expected to use.
  int64_t registerPercent = 100;
};

/// A user's fields and slices bind a function's GEMMs; where it has none, its
/// attention kernels; and else its first contraction.
bool followsConstraints(mlir::Operation *op);

/// The legal schedules, the most promising first, for one contraction, for a
/// pair, for all members of a group, or for the first of several phases, which
/// a schedule may join. Fails if there is none.
llvm::Expected<std::vector<ir::Schedule>>
rankSchedules(llvm::ArrayRef<Contraction> members, const target::Chip &chip,
              const Constraints &constraints);

/// The first of those, found sooner.
llvm::Expected<ir::Schedule> chooseSchedule(llvm::ArrayRef<Contraction> members,
                                            const target::Chip &chip,
                                            const Constraints &constraints);

/// The cost model's microseconds with that schedule, if there is one.
std::optional<double> estimateFastest(llvm::ArrayRef<Contraction> members,
                                      const target::Chip &chip,
                                      const Constraints &constraints = {});
std::optional<double> estimateFastest(const Pair &pair,
                                      const target::Chip &chip,
                                      const Constraints &constraints);

/// The most slices, up to `wanted`, that cut `steps` into equal runs with none
/// left empty. Dynamic steps take any number, and mask those that are.
int64_t usableSlices(const ir::Size &steps, int64_t wanted);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_SEARCH_H
