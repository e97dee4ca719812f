// The cost model for kernels whose warps both load and multiply, with mma.sync
// or with FMAs, on NVIDIA's chips.

#include "NvidiaCostModel.h"
#include "NvidiaRates.h"

#include "Schedule/CostModel.h"
#include "Schedule/Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

void countMmas(StagedWork &work, const Schedule &schedule, const Tiling &tiling,
               const Chip &chip) {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  auto [m, n, k] = schedule.tile;
  bool isFma = instruction.kind != target::MatrixUnit::MmaSync;
  (isFma ? work.fmaCycles : work.mmaCycles) =
      real(m * n * k * schedule.taps * instruction.cycles *
           instruction.lanes()) /
      real(instruction.m * instruction.n * instruction.k * chip.waveSize *
           chip.simds);
  for (unsigned side : {0, 1}) {
    double bytes =
        real(tiling.staging[side].bytesFor(tiling.ringRows(side) * k));
    work.writtenBytes += bytes;
    // Several lanes of FMAs read each element, and each pays for that.
    work.readBytes +=
        bytes * real(schedule.waves[1 - side]) *
        (isFma ? real(side == 0 ? instruction.n : instruction.m) / 4 : 1);
  }
}

void countLoads(StagedWork &work, const MatrixOperand &operand,
                const Staging &staging, const Triple &tile, const Chip &chip) {
  Group along = operand.contiguous;
  double perLane = real(llvm::product_of(tile)) / real(chip.waveSize);
  double loads = perLane / real(operand.vectorWidth(along));
  work.loads += loads;
  work.masks += loads * real(masksOf(operand));
  work.conversions += staging.converts || staging.roundsToTf32 ? perLane : 0;
  work.transposed += along == Rows ? perLane : 0;

  double storedBytes = bitsOf(operand.storedType) / 8.0;
  double filled = std::min(1.0, real(operand.sizes[Rows]) / real(tile[Rows]));
  double cycles = real(llvm::product_of(tile)) * storedBytes * filled /
                  real(chip.cacheBytesPerCycle);
  double runBytes = real(tile[along]) * storedBytes;
  work.cacheCycles += cycles;
  work.scatteredLoads += loads * (scatterOf(operand) - 1);
  work.shortLineCycles +=
      cycles * std::max(0.0, real(cacheLineBytes) / runBytes - 1);
}

void countEpilogue(StagedWork &work, const Contraction &contraction,
                   const Schedule &schedule, const Tiling &tiling,
                   const Chip &chip) {
  Triple tile = select(tiling.tile, dimsOfOutput);
  double elements = real(llvm::product_of(tile));
  auto add = [&](int64_t width, int64_t elementBytes) {
    work.accesses += elements / real(width * chip.waveSize);
    work.accessCycles +=
        elements * real(elementBytes) / real(chip.cacheBytesPerCycle);
  };
  if (schedule.split > 1) {
    int64_t bytes = elementBytesOf(contraction.accumulatorType);
    return add(work.slices.narrowness > 0 ? 1 : 16 / bytes, bytes);
  }
  for (const Output &output : contraction.outputs)
    if (!output.isOnChip && !output.reduction)
      add(widestRun(output, tile).second, output.elementBytes);
  for (const Operand &operand : contraction.epilogueOperands)
    if (operand.isFullSize())
      add(widestRun(operand, tile).second, operand.elementBytes);
}

Cost tileCost(const StagedWork &work, const NvidiaRates &rates) {
  double copying =
      (work.loads * rates.stagedLoadCycles + work.masks * rates.maskCycles +
       work.conversions * rates.conversionCycles +
       work.transposed * rates.transposeCycles +
       work.scatteredLoads * rates.scatterCycles) /
      work.simds;
  double shared =
      (work.readBytes + work.writtenBytes) / rates.stagedBytesPerCycle;
  double cache = work.cacheCycles * rates.stagedCachePace +
                 work.shortLineCycles * rates.shortLinePace;
  double matrix =
      work.fmaCycles * rates.fmaPace + work.mmaCycles * rates.mmaSyncPace;
  // FMAs take their turns at the scheduler with all other instructions.
  double issue = work.fmaCycles * rates.fmaPace + copying;
  double busy = overlapped({matrix, issue, shared, cache});
  // One warp hides none of its own waits.
  double alone =
      rates.stagedLonePace * (matrix + copying + shared) *
          std::max(1.0, work.simds / work.warps) +
      (work.stages == 1 ? rates.oneSlotLatency : rates.twoSlotLatency);
  double storing = work.accesses * rates.stagedStoreCycles +
                   work.accessCycles * rates.stagedStorePace;
  return {work.steps * busy + storing,
          work.steps * alone + storing + rates.stagedTileLatency};
}

} // namespace

StagedWork countStagedWork(const Contraction &member, const Schedule &schedule,
                           const Tiling &tiling, const Chip &chip) {
  std::optional<Contraction> changed;
  const Contraction &contraction =
      tiling.changesViews() ? changed.emplace(tiling.applyTo(member)) : member;
  StagedWork work;
  work.slices = countSliceWork(member, schedule, chip);
  countMmas(work, schedule, tiling, chip);
  for (auto [side, operand] : llvm::enumerate(contraction.operands))
    if (!operand.isOnChip)
      countLoads(work, operand, tiling.staging[side], tiling.operandTile(side),
                 chip);
  countEpilogue(work, contraction, schedule, tiling, chip);
  work.steps = real(ceilDiv(tiling.counts[K], schedule.split));
  work.stages = real(schedule.stages);
  work.warps = real(tiling.threads / chip.waveSize);
  work.workgroups = real(tiling.tileCount() * schedule.split);
  work.occupancy = real(tiling.occupancy);
  work.memoryMicroseconds = memoryMicroseconds(member, chip);
  work.megahertz = real(chip.megahertz);
  work.computeUnits = real(chip.computeUnits);
  work.simds = real(chip.simds);
  return work;
}

double microsecondsOf(std::span<const StagedWork> members,
                      const NvidiaRates &rates) {
  double busy = 0, alone = 0, longest = 0, workgroups = 0, memory = 0;
  for (const StagedWork &member : members) {
    Cost tile = tileCost(member, rates);
    busy += member.workgroups * tile.busy;
    alone += member.workgroups * tile.alone;
    longest = std::max(longest, tile.alone);
    workgroups += member.workgroups;
    memory += member.memoryMicroseconds / rates.stagedMemoryShare;
  }
  const StagedWork &first = members[0];
  double perUnit = std::ceil(workgroups / first.computeUnits);
  double turns = std::ceil(perUnit / first.occupancy);
  double cycles = perUnit * busy / workgroups +
                  std::max(longest, turns * alone / workgroups);
  return rates.stagedLaunch + overlapped({cycles / first.megahertz, memory}) +
         microsecondsOf(first.slices, rates);
}

double estimateStagedOnNvidia(ArrayRef<Contraction> members,
                              const Schedule &schedule,
                              ArrayRef<Tiling> tilings, const Chip &chip) {
  SmallVector<StagedWork, 1> work;
  for (auto [member, tiling] : llvm::zip(members, tilings))
    work.push_back(countStagedWork(member, schedule, tiling, chip));
  return microsecondsOf(work, modelParametersOf<NvidiaRates>(chip.name));
}

} // namespace gemcut::schedule
