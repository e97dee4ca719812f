// The kernel around an attention program, and how it is launched.

#include "../Kernel.h"
#include "../Reach.h"
#include "Program.h"

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Support/Constraints.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Attention;
using gemcut::schedule::AttentionTiling;

namespace gemcut::tile {

/// The conditions under which its indices fit their integers.
static std::vector<Formula> listAssumptions(const Attention &attention,
                                            const AttentionTiling &tiling,
                                            const Size &work) {
  std::vector<Formula> all = {
      isAtMost(attention.heldRows.formula(), longestSequence),
      isAtMost(attention.streamedRows.formula(), longestSequence),
      isAtMost(
          (work * (attention.holdsQueries ? 1 : attention.sharers)).formula(),
          int64_t{1} << 30)};
  int64_t rows = std::max(tiling.rows, 2 * tiling.step);
  int64_t columns =
      std::max({rows, *llvm::max_element(tiling.depths),
                *llvm::max_element(tiling.widths) * tiling.columnTiles});
  for (const schedule::Operand &operand : attention.inputs)
    assumeNarrow(all, operand, {0, rows, columns});
  for (const schedule::Operand &operand : attention.outputs)
    assumeNarrow(all, operand, {0, rows, columns});
  std::erase(all, Formula(1));
  return all;
}

static void describeLaunch(KernelOp kernel, GridOp grid,
                           const Attention &attention,
                           const AttentionTiling &tiling,
                           const target::Chip &chip) {
  Schedule schedule = attention.op.getScheduleAttr().getValue();
  Size work = grid.countTiles();
  kernel.setProducers(tiling.producers);
  kernel.setOccupancy(tiling.occupancy);
  if (attention.variant)
    kernel.setAssumptionsAttr(getFormulasAttr(
        kernel.getContext(), listAssumptions(attention, tiling, work)));
  // A chiplet must not get only the long tiles, or only the short ones.
  grid.setByChiplet(chip.chiplets > 1 && (!attention.isUneven() ||
                                          attention.batches.isMultipleOf(
                                              chip.chiplets * schedule.group)));

  int64_t most = tiling.specializesWarps()
                     ? chip.computeUnits * tiling.occupancy
                     : (int64_t{1} << 30) / tiling.threads;
  if (work.isStatic() ? work.staticValue() > most : tiling.specializesWarps())
    grid.setWorkgroups(most);
  grid.setPersistent(tiling.specializesWarps());
  grid.setSnakes(tiling.specializesWarps() && attention.isUneven());
  if (tiling.producerRegisters > 0) {
    grid.setMovesRegisters(true);
    grid.setProducerRegisters(tiling.producerRegisters);
  }
  if (!chip.hasDependentLaunch)
    return;
  // As for a contraction: the next kernel starts early only behind a short one,
  // and workgroups that are few must not meet on a compute unit.
  constexpr double shortMicroseconds = 12;
  if (estimateMicroseconds(attention, schedule, tiling, chip) <
      shortMicroseconds)
    grid.setShortIf("1");
  else if (tiling.specializesWarps() &&
           grid.countWorkgroups() <= chip.computeUnits)
    kernel.setExclusive(true);
}

LogicalResult buildKernel(OpBuilder &outer, AttendOp op,
                          const target::Chip &chip, StringRef name,
                          SmallVectorImpl<Value> &tensors) {
  ScheduleAttr given = op.getScheduleAttr();
  if (!given)
    return op.emitOpError("has no schedule; gemcut-select-schedule gives one");
  if (given.getValue().split != static_cast<int64_t>(op.getSlices()))
    return op.emitOpError("does not have the slices of its schedule; "
                          "gemcut-split-k makes them");
  const Attention attention(op);
  FailureOr<AttentionTiling> tiling =
      orReport(op, planTiling(attention, given.getValue(), chip));
  if (failed(tiling))
    return failure();

  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  KernelOp kernel = startKernel(builder, name);
  IRMapping buffers;
  for (Value tensor : llvm::concat<Value>(op.getInputs(), op.getResults()))
    addArgument(kernel, tensor, buffers, tensors);
  AttentionProgram program(builder, buffers, attention, *tiling, chip);
  op.isForward() ? buildForward(program) : buildBackward(program);
  describeLaunch(kernel, program.grid, attention, *tiling, chip);

  // Arithmetic on indices leaves constants behind.
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *inner) {
    if (inner->getNumResults() > 0 && isOpTriviallyDead(inner))
      inner->erase();
  });
  return success();
}

} // namespace gemcut::tile
