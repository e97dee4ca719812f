#include "LaunchSizes.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Operand;

namespace gemcut::distribute {

static auto formulasOf(const Program &program) {
  return [&program](int64_t number) {
    return program.contraction.standIns.formulaOf(number);
  };
}

Formula workgroupsOf(ArrayRef<Program> programs) {
  const Program &first = programs[0];
  if (!first.staysResident())
    return countWorkgroups(programs, formulasOf(first));
  return {Formula::Op::Min, countWork(first, formulasOf(first)),
          first.workgroups};
}

/// Those of the busiest compute unit.
static Formula countSteps(const Program &program, int64_t grids) {
  auto sizeOf = formulasOf(program);
  int64_t parts = program.schedule.split * program.schedule.kCluster;
  int64_t units = program.chip->computeUnits;
  Formula work = countWork(program, sizeOf) * program.launchRows();
  return (countTiles(program, K, sizeOf) + (parts - 1)) / parts *
         ((work * grids + (units - 1)) / units);
}

static Formula countBytes(const Program &program) {
  constexpr int64_t plenty = int64_t{1} << 40;
  Formula bytes;
  auto add = [&](const Operand &operand) {
    Formula span = spanOf(operand.view, formulasOf(program));
    bytes =
        bytes + Formula(Formula::Op::Min, span, plenty) * operand.elementBytes;
  };
  llvm::for_each(program.contraction.factors, add);
  llvm::for_each(program.contraction.extras, add);
  llvm::for_each(program.contraction.outputs, add);
  return bytes;
}

Formula runsForLong(const Program &program, size_t grids) {
  constexpr int64_t microseconds = 7;
  const target::Chip &chip = *program.chip;
  const target::MatrixInstruction *instruction = program.tiling.instruction;
  if (!instruction)
    return isAtMost(microseconds * chip.memoryGigabytesPerSecond * 1000,
                    countBytes(program));
  int64_t stepCycles =
      llvm::product_of(program.tiling.tile) * program.schedule.taps /
      (instruction->m * instruction->n * instruction->k) * instruction->cycles *
      instruction->lanes() / (chip.waveSize * chip.simds);
  return isAtMost(microseconds * chip.megahertz / stepCycles + 1,
                  countSteps(program, static_cast<int64_t>(grids)));
}

/// How far apart the offsets can lie that a kernel computes, masked or not.
static Formula reachOf(const Program &program, const Operand &operand,
                       const std::array<Dim, 3> &dims) {
  auto sizeOf = formulasOf(program);
  const View &flat = operand.flat;
  Formula reach;
  for (const Axis &axis : operand.view.axes)
    reach = reach + sizeOf(axis.stride) * std::abs(axis.offset);
  for (Group group : allGroups) {
    // A cursor runs a few steps past the last.
    int64_t tile = program.tiling.tile[dims[group]];
    int64_t overhang =
        dims[group] == K ? 4 * tile : tile * program.schedule.cluster - 1;
    Formula inner = sizeOf(flat.size(group) / flat.extents[group][0]);
    for (unsigned digit : flat.digitsOf(group)) {
      Formula steps = sizeOf(flat.extent(digit)) - 1;
      if (digit == flat.firstDigit(group))
        steps = steps + (inner + (overhang - 1)) / inner;
      reach = reach + steps * sizeOf(std::abs(flat.strideOf(digit)));
    }
  }
  return reach;
}

std::vector<Formula> assumptionsOf(const Program &program) {
  const schedule::Contraction &contraction = program.contraction;
  auto sizeOf = formulasOf(program);
  constexpr int64_t most = int64_t{1} << 30;
  std::vector<Formula> all;
  for (int64_t size : contraction.shape())
    all.push_back(isAtMost(sizeOf(size), most));
  all.push_back(
      isAtMost(sizeOf(contraction.shape()[B]) * contraction.slices, most));
  all.push_back(isAtMost(countWork(program, sizeOf), most));

  auto addNarrow = [&](const Operand &operand, const std::array<Dim, 3> &dims) {
    if (operand.isKnownWide == false)
      for (const Formula &elements :
           {spanOf(operand.view, sizeOf), reachOf(program, operand, dims)})
        all.push_back(
            isAtMost(elements, schedule::narrowLimit / operand.elementBytes));
  };
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    addNarrow(factor, schedule::dimsOfFactor(number));
    for (const Operand &extra : factor.extras)
      addNarrow(extra, schedule::dimsOfFactor(number));
  }
  for (const Operand &extra : contraction.extras)
    addNarrow(extra, schedule::dimsOfOutput);
  for (const Operand &output : contraction.outputs)
    addNarrow(output, schedule::dimsOfOutput);
  std::erase(all, Formula(1));
  return all;
}

} // namespace gemcut::distribute
