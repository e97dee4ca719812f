// Hands each kernel to its chip's model, and holds NVIDIA's for the direct
// kernels of fewer than two operands.
//
// There, a step of the k loop takes as long as its busiest unit, or as its
// latency where too few workgroups share the compute unit to hide that. A
// kernel takes as long as its busiest compute unit, or as its memory traffic.

#include "CostModel.h"

#include "Planners.h"
#include "ReductionCost.h"

#include "Target/AMDGPU/Schedule/AmdCostModel.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

constexpr double sharedBytesPerCycle = 128;
constexpr double memoryLatency = 900;
constexpr double barrierCycles = 40;
/// In microseconds.
constexpr double launchTime = 2;

class Model {
public:
  Model(const Contraction &member, const Schedule &schedule,
        const Tiling &tiling, const Chip &chip)
      : contraction(member), schedule(schedule), tiling(tiling), chip(chip),
        shape(contraction.staticShape()) {}

  double microseconds() const;
  /// For a whole tile.
  Cost tileCost() const;

private:
  Cost directStep() const;
  Cost epilogue() const;
  double threadCopyCycles(const Operand &operand, double elements,
                          int64_t width) const;
  int64_t tilesPerUnit() const {
    return ceilDiv(shareOf(schedule, tiling).workgroups, chip.computeUnits);
  }
  double accumulatorBytes() const {
    return real(elementBytesOf(contraction.accumulatorType));
  }

  /// The elements of a tile over `dims`, and the share that is not overhang.
  double elementsOf(const std::array<Dim, 3> &dims) const {
    return real(llvm::product_of(select(tiling.tile, dims)));
  }
  double filledShare(const std::array<Dim, 3> &dims) const {
    double share = 1;
    for (Dim dim : dims)
      share *= std::min(1.0, real(shape[dim]) /
                                 real(tiling.counts[dim] * tiling.tile[dim]));
    return share;
  }

  const Contraction &contraction;
  const Schedule &schedule;
  const Tiling &tiling;
  const Chip &chip;
  Shape shape;
};

/// Every piece takes an address, its masks and a pass through the cache.
double Model::threadCopyCycles(const Operand &operand, double elements,
                               int64_t width) const {
  return elements / real(width) / 32 * real(4 + masksOf(operand));
}

Cost Model::directStep() const {
  double products = real(llvm::product_of(tiling.tile) * schedule.taps);
  double arithmetic = products / 32 / real(chip.simds), loading = 0;
  Dim fastest = contraction.contiguityOrder()[0];
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    std::array<Dim, 3> dims = dimsOfOperand(number);
    Triple block = tiling.window.blockOf(number, schedule.block);
    double elements = real(tiling.threads * llvm::product_of(block));
    double cycles =
        threadCopyCycles(operand, elements, widestRun(operand, block).second);
    // Neighbouring threads that are far apart each take a line of their own.
    for (Group group : allGroups)
      if (dims[group] == fastest && operand.flat.innerDistance(group) > 1)
        cycles *= std::min(4.0, real(schedule.threads[fastest]));
    loading += cycles;
    arithmetic += elements / 32 / real(chip.simds);
  }
  double busy = arithmetic + loading;
  return {busy, busy + memoryLatency};
}

Cost Model::epilogue() const {
  double elements = elementsOf(dimsOfOutput), bytes = 0, cycles = 0;
  auto add = [&](const Operand &operand, double elementBytes) {
    bytes += elements * filledShare(dimsOfOutput) * elementBytes;
    cycles += threadCopyCycles(
        operand, elements,
        widestRun(operand, select(tiling.tile, dimsOfOutput)).second);
  };
  bool partial = schedule.split > 1, waits = false;
  for (const Output &output : contraction.outputs)
    if (!output.isOnChip &&
        (&output == &contraction.output() || (!partial && output.isFullSize())))
      add(output, partial ? accumulatorBytes() : real(output.elementBytes));
  for (const Operand &operand : contraction.epilogueOperands) {
    if (partial || !operand.isFullSize())
      continue;
    add(operand, real(operand.elementBytes));
    waits = true;
  }
  double busy = overlapped({bytes / real(chip.cacheBytesPerCycle), cycles});
  busy += std::log2(real(schedule.threads[K])) *
          (barrierCycles + elements * accumulatorBytes() / sharedBytesPerCycle);
  busy += real(contraction.rowReductions) *
          std::log2(real(schedule.threads[N])) * real(tiling.threads) / 32;
  return {busy, busy + (waits ? 2 : 1) * memoryLatency};
}

Cost Model::tileCost() const {
  Cost step = directStep();
  Cost finish = epilogue();
  WorkShare share = shareOf(schedule, tiling);
  double steps = real(share.steps), tiles = real(share.tiles);
  return {steps * step.busy + tiles * finish.busy,
          steps * step.alone + tiles * finish.alone};
}

double Model::microseconds() const {
  Cost tile = tileCost();
  int64_t perUnit = tilesPerUnit();
  double busy = real(perUnit) * tile.busy;
  double alone = real(ceilDiv(perUnit, tiling.occupancy)) * tile.alone;
  double compute = std::max(busy, alone) + 0.1 * std::min(busy, alone);

  double outputs = real(shape[B]) * real(shape[M]) * real(shape[N]);
  double partials = schedule.split > 1
                        ? outputs * real(schedule.split) * accumulatorBytes()
                        : 0;
  double bytesPerMicrosecond = real(chip.memoryGigabytesPerSecond) * 1e3;

  double time = overlapped(
      {compute / real(chip.megahertz), memoryMicroseconds(contraction, chip)});
  // Partial sums are written at the end and read back, with nothing to overlap.
  if (partials > 0)
    time += launchTime + 2 * partials / bytesPerMicrosecond;
  return launchTime + time;
}

double estimateStreaming(ArrayRef<Contraction> members,
                         const Schedule &schedule, ArrayRef<Tiling> tilings,
                         const Chip &chip) {
  if (members.size() == 1)
    return Model(members[0], schedule, tilings[0], chip).microseconds();

  // Units take tiles as they come free, the longest first.
  double work = 0, longest = 0, tiles = 0, memory = 0;
  for (auto [member, tiling] : llvm::zip(members, tilings)) {
    Model model(member, schedule, tiling, chip);
    Cost tile = model.tileCost();
    work += real(tiling.tileCount()) *
            std::max(tile.busy, tile.alone / real(tiling.occupancy));
    tiles += real(tiling.tileCount());
    longest = std::max(longest, tile.alone);
    memory += memoryMicroseconds(member, chip);
  }
  double cycles =
      std::max(longest, work / real(chip.computeUnits) + 0.5 * work / tiles);
  return launchTime + overlapped({cycles / real(chip.megahertz), memory});
}

} // namespace

double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

double memoryMicroseconds(const Contraction &contraction, const Chip &chip) {
  double traffic = 0;
  for (const Operand &output : contraction.outputs)
    traffic += output.footprintBytes();
  for (const Operand &operand : contraction.epilogueOperands)
    traffic += operand.footprintBytes();
  for (const MatrixOperand &operand : contraction.operands)
    traffic += operand.footprintBytes() * (operand.isInPieces ? pieceCount : 1);
  return traffic / (real(chip.memoryGigabytesPerSecond) * 1e3);
}

double launchMicroseconds(const Tiling &tiling) {
  return tiling.specializesWarps ? launchWithWgmma() : launchTime;
}

double estimateMicroseconds(ArrayRef<Contraction> members,
                            const Schedule &schedule, ArrayRef<Tiling> tilings,
                            const Chip &chip) {
  if (chip.vendor == target::Vendor::Amd)
    return estimateOnAmd(members, schedule, tilings, chip);
  if (tilings[0].specializesWarps)
    return estimateWithWgmma(members, schedule, tilings, chip);
  if (!schedule.isDirect())
    return estimateStagedOnNvidia(members, schedule, tilings, chip);
  if (members[0].operands.size() == 2)
    return estimateDirectOnNvidia(members, schedule, tilings, chip);
  return estimateStreaming(members, schedule, tilings, chip);
}

double estimateMicroseconds(const Repacking &repacking, const Chip &chip) {
  return chip.vendor == target::Vendor::Amd ? estimateOnAmd(repacking, chip)
                                            : estimateOnNvidia(repacking, chip);
}

} // namespace gemcut::schedule
