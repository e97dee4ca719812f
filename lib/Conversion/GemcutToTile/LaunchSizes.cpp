// The part of a Member that follows from the sizes of a launch.

#include "Member.h"
#include "Reach.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Operand;

namespace gemcut::tile {

/// Those of the busiest compute unit.
static Size countSteps(const Member &member, int64_t grids) {
  int64_t parts = member.schedule.split * member.schedule.kCluster;
  return ceilDiv(member.tiling.counts[K], parts) *
         ceilDiv(member.tiling.tileCount() * parts * grids,
                 member.chip->computeUnits);
}

static Formula countBytes(const Member &member) {
  constexpr int64_t plenty = int64_t{1} << 40;
  Formula bytes;
  auto add = [&](const Operand &operand) {
    Formula span = operand.view.span().formula();
    bytes =
        bytes + Formula(Formula::Op::Min, span, plenty) * operand.elementBytes;
  };
  llvm::for_each(member.contraction.operands, add);
  llvm::for_each(member.contraction.epilogueOperands, add);
  llvm::for_each(member.contraction.outputs, add);
  return bytes;
}

Formula Member::runsForLong(size_t grids) const {
  constexpr int64_t microseconds = 7;
  const target::MatrixInstruction *instruction = tiling.instruction;
  if (!instruction)
    return isAtMost(microseconds * chip->memoryGigabytesPerSecond * 1000,
                    countBytes(*this));
  int64_t stepCycles = llvm::product_of(tiling.tile) * schedule.taps /
                       (instruction->m * instruction->n * instruction->k) *
                       instruction->cycles * instruction->lanes() /
                       (chip->waveSize * chip->simds);
  return isAtMost(microseconds * chip->megahertz / stepCycles + 1,
                  countSteps(*this, static_cast<int64_t>(grids)).formula());
}

std::vector<Formula> Member::assumptions() const {
  constexpr int64_t most = int64_t{1} << 30;
  SizeShape shape = contraction.shape();
  std::vector<Formula> all;
  for (const Size &size : {shape[B] * contraction.slices, shape[M], shape[N],
                           shape[K], countWork()})
    all.push_back(isAtMost(size.formula(), most));
  if (contraction.rowReductions > 0 && schedule.isDirect())
    all.push_back(isAtMost(shape[N].formula(), tiling.tile[N]));

  auto addNarrow = [&](const Operand &operand, const std::array<Dim, 3> &dims) {
    Triple overhang;
    for (Group group : allGroups) {
      // A cursor runs a few steps past the last.
      int64_t size = tiling.tile[dims[group]];
      overhang[group] = dims[group] == K
                            ? std::max(4 * size, coveredTile(dims)[group])
                            : size * schedule.cluster - 1;
    }
    assumeNarrow(all, operand, overhang);
  };
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    addNarrow(operand, schedule::dimsOfOperand(number));
    for (const Operand &input : operand.prologueOperands)
      addNarrow(input, schedule::dimsOfOperand(number));
  }
  for (const Operand &operand : contraction.epilogueOperands)
    addNarrow(operand, schedule::dimsOfOutput);
  for (const Operand &output : contraction.outputs)
    addNarrow(output, schedule::dimsOfOutput);
  std::erase(all, Formula(1));
  return all;
}

} // namespace gemcut::tile
