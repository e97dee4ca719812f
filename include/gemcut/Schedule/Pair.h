// Two contractions in one kernel. In all but the last form, the second takes
// the results of the first from registers.
//
//     Gated   d = f(x w, x v)      one loop, and two accumulators
//     Chain   d = f(x w) v         a loop over the columns of x w, each tile of
//                                  which is the next mma's left operand
//     Norm    d = norm(x w)        a workgroup, or a cluster, holds whole rows
//     Gather  d = gather(x w)      a workgroup computes whole columns of a
//                                  ragged GEMM, and reads its own stores back
//
// Both have the same schedule, whose tile is that of x w.

#ifndef GEMCUT_SCHEDULE_PAIR_H
#define GEMCUT_SCHEDULE_PAIR_H

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::schedule {

/// Whether `tensor` is a result of `first` that only `second` needs.
inline bool staysOnChip(mlir::Value tensor, mlir::Operation *first,
                        mlir::Operation *second) {
  return second && tensor.getDefiningOp() == first &&
         llvm::all_of(tensor.getUsers(),
                      [&](mlir::Operation *user) { return user == second; });
}

/// The slots of a chain's copies that are not in its innermost loop.
inline int64_t outerStages(const ir::Schedule &schedule) {
  return std::min<int64_t>(schedule.stages, 2);
}

class Pair {
public:
  enum class Kind : uint8_t { Gated, Chain, Norm, Gather };

  /// Fails, with the reason, unless the two have one of these forms.
  static llvm::Expected<Pair> of(const Contraction &first,
                                 const Contraction &second);

  struct Plan {
    /// One for each of `parts`. Every tiling but a gather's has the whole
    /// kernel's threads, registers and shared memory.
    llvm::SmallVector<ir::Schedule, 2> schedules;
    llvm::SmallVector<Tiling, 2> tilings;
    /// The shared memory that one more stage would take.
    int64_t stageBytes = 0;
  };
  /// Fails, with the reason, where the schedule is not legal.
  llvm::Expected<Plan> plan(const ir::Schedule &schedule,
                            const target::Chip &chip) const;

  Pair atHints(bool unaligned) const;

  Kind kind = Kind::Gated;
  /// The operand that gated GEMMs share.
  unsigned sharedSide = 0;
  /// A contraction for each GEMM, and for a gather. Of gated GEMMs and a norm,
  /// the last has both epilogues: the operands of the first and then of the
  /// second, and the outputs of the second and then those of the first that
  /// others need.
  llvm::SmallVector<Contraction, 2> parts;

private:
  llvm::Expected<Plan> planGated(ir::Schedule schedule,
                                 const target::Chip &chip) const;
  llvm::Expected<Plan> planChain(const ir::Schedule &schedule,
                                 const target::Chip &chip) const;
  llvm::Expected<Plan> planNorm(const ir::Schedule &schedule,
                                const target::Chip &chip) const;
  llvm::Expected<Plan> planGather(const ir::Schedule &schedule,
                                  const target::Chip &chip) const;
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_PAIR_H
