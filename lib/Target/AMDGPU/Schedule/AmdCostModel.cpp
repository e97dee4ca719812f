#include "AmdCostModel.h"

#include "WorkgroupCost.h"

#include "Schedule/CostModel.h"
#include "Schedule/ReductionCost.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

/// To read the arguments and work out the first addresses.
constexpr double startCycles = 500;

MatrixKind kindOf(const Tiling &tiling) {
  if (!tiling.instruction)
    return MatrixKind::F16;
  ElementType type = tiling.staging[0].type;
  switch (std::max(bitsOf(type), bitsOf(tiling.staging[1].type))) {
  case 4:
  case 6:
    return MatrixKind::Narrower;
  case 8:
    return MatrixKind::EightBit;
  case 16:
    return type == ElementType::BF16 ? MatrixKind::BF16 : MatrixKind::F16;
  default:
    return MatrixKind::Wider;
  }
}

/// The tiles and steps, as a block of the contraction, that one die works on at
/// a time. Returns how many workgroups that is.
double findTilesOfDie(const Kernel &kernel, const WorkShare &share,
                      Shape &block) {
  const Tiling &tiling = kernel.tiling;
  const Schedule &schedule = kernel.schedule;
  int64_t dies = kernel.chip.chiplets;
  int64_t tiles =
      std::min(ceilDiv(share.workgroups, dies),
               ceilDiv(kernel.chip.computeUnits, dies) * tiling.occupancy);
  // The dies take the tiles of each slice of a split in turn.
  tiles = std::clamp<int64_t>(
      tiles, 1,
      std::max<int64_t>(1, tiling.tileCount().staticValue() /
                               (schedule.split > 1 ? dies : 1)));
  int64_t allRows = tiling.counts[M].staticValue();
  int64_t allColumns = tiling.counts[N].staticValue();
  int64_t rows = std::min({schedule.group, allRows, tiles});
  int64_t columns = std::min(ceilDiv(tiles, rows), allColumns);
  rows = std::min(std::max(rows, tiles / columns), allRows);
  int64_t batches = std::max<int64_t>(1, tiles / (rows * columns));
  block = {batches, rows, columns, kernel.steps};
  for (auto [size, tile] : llvm::zip(block, tiling.tile))
    size *= tile;
  return real(batches * rows * columns);
}

/// The bytes of the operands that the L2 caches fetch.
double fetchedBytes(const Kernel &kernel, const WorkShare &share) {
  if (share.workgroups == 0 || kernel.steps == 0)
    return 0;
  Shape block, alone = kernel.tiling.tile;
  alone[K] *= kernel.steps;
  double together = findTilesOfDie(kernel, share, block);
  // Under stream-K, a workgroup's steps may pass through several tiles.
  double laps = std::max(1.0, real(kernel.steps) /
                                  real(kernel.tiling.counts[K].staticValue()));
  double skewed = real(share.skewedSteps) / real(kernel.steps), bytes = 0;
  for (auto [side, operand] : llvm::enumerate(kernel.contraction.operands)) {
    const CacheLines &lines = kernel.lines[side];
    double all = real(share.workgroups) * laps *
                 std::lerp(lines.bytesOf(kernel.boxOf(side, block)) / together,
                           lines.bytesOf(kernel.boxOf(side, alone)), skewed);
    double size = operand.footprintBytes();
    for (const Operand &input : operand.prologueOperands)
      all *= 1 + input.footprintBytes() / std::max(size, 1.0);
    // A small operand stays in each L2 from one round to the next.
    bytes += size <= kernel.model.l2Bytes / 2
                 ? std::min(all, size * real(kernel.chip.chiplets))
                 : all;
  }
  return bytes;
}

/// What one workgroup takes, from its start to its end.
struct Workgroup {
  double busy = 0, missed = 0;
  AtLatencies alone = {};
  /// Of `alone`: before the first step and behind the last.
  AtLatencies ends = {};
};

/// Adds the traffic and the units' work of one member to `demand`.
Workgroup addMember(const Kernel &kernel, LaunchDemand &demand) {
  const Contraction &contraction = kernel.contraction;
  WorkShare share = shareOf(kernel.schedule, kernel.tiling);
  PhaseCost step = costOfStep(kernel), epilogue = costOfEpilogue(kernel);
  ReductionWork reduction = reductionWorkOf(kernel.tiling);
  double steps = real(share.steps), tiles = real(share.tiles);
  double count = real(share.workgroups), units = real(kernel.chip.computeUnits);
  double finished = real(kernel.tiling.tileCount() * kernel.schedule.split);

  demand.matrixCycles += count * steps * step.matrix / units;
  demand.vectorCycles +=
      (count * steps * step.vector + finished * epilogue.vector) / units;
  Traffic &traffic = demand.traffic;
  double partials = reduction.bytesWritten + reduction.bytesRead;
  double stored = finished * epilogue.stored;
  traffic.stored += stored + reduction.bytesWritten;
  traffic.toL2 += count * steps * step.missed + partials +
                  finished * (epilogue.missed + epilogue.passed);
  traffic.pastL2 += fetchedBytes(kernel, share) + partials + stored +
                    finished * epilogue.missed;
  traffic.workspace += partials;
  (kernel.schedule.split > 1 ? traffic.workspace : traffic.operands) += stored;
  traffic.operands += finished * epilogue.missed;
  // Only a repacked copy is marked as rounded.
  for (const MatrixOperand &operand : contraction.operands)
    (operand.isRounded ? traffic.workspace : traffic.operands) +=
        operand.footprintBytes();

  Workgroup workgroup = {steps * step.busy + tiles * epilogue.busy,
                         steps * step.missed + tiles * epilogue.missed};
  double rate = real(kernel.chip.cacheBytesPerCycle);
  for (auto [index, latency] : llvm::enumerate(LaunchDemand::latencies)) {
    // A pipelined loop starts with loads, and its last step has none.
    double filling =
        kernel.schedule.isDirect() ? 0 : std::min(latency, step.alone[0]);
    workgroup.ends[index] = startCycles + filling + epilogue.alone[index] +
                            reduction.roundTrips * latency +
                            reduction.serialBytes / rate;
    workgroup.alone[index] = steps * step.alone[index] + workgroup.ends[index] +
                             (tiles - 1) * (filling + epilogue.alone[index]);
  }
  return workgroup;
}

/// The cycles in which a compute unit runs `count` such workgroups, `together`
/// at a time.
double cyclesFor(const Workgroup &workgroup, double count, double together,
                 size_t index, const AmdModel &model) {
  double alone = workgroup.alone[index];
  if (together <= 1)
    return count * alone;
  double turns =
      count > 4 * together ? count / together : std::ceil(count / together);
  double busy =
      count * std::max(workgroup.busy, workgroup.missed / model.bytesInFlight *
                                           LaunchDemand::latencies[index]);
  // The first ones start together, and nothing hides their ends.
  double ends = workgroup.ends[index];
  return ends + overlapped({busy, turns * alone - ends});
}

/// A kernel that only moves bytes. Each thread waits for so many `loads` in
/// turn.
double estimateStream(const Traffic &traffic, double loads, const Chip &chip) {
  const AmdModel &model = AmdModel::of(chip.name, chip.computeUnits);
  double units = real(chip.computeUnits);
  double flights =
      (traffic.toL2 - traffic.stored) / units / model.bytesInFlight;
  return model
      .predict({.cycles = atLatencies([&](double latency) {
                  return startCycles + (1 + std::max(loads, flights)) * latency;
                }),
                .rounds = std::max(1.0, flights),
                .units = units,
                .dies = real(chip.chiplets),
                .traffic = traffic})
      .microseconds;
}

double estimateSlices(const Contraction &contraction, int64_t slices,
                      const Chip &chip) {
  Shape shape = contraction.staticShape();
  double partials = real(shape[B]) * real(shape[M]) * real(shape[N]) *
                    real(slices * elementBytesOf(contraction.accumulatorType));
  double stored = contraction.output().footprintBytes(), others = stored;
  for (const Operand &operand : contraction.epilogueOperands)
    others += operand.footprintBytes();
  return estimateStream({.toL2 = partials + others,
                         .pastL2 = partials + others,
                         .operands = others,
                         .workspace = partials,
                         .stored = stored},
                        std::ceil(std::log2(real(slices)) / 3), chip);
}

/// Moving operands takes power, which the model charges only to the matrix and
/// vector units. So a large GEMM is judged slower, the more it moves through
/// shared memory than tiles of 256x256 would, with 128x64 for each wave, and
/// the more else its loop issues. Returns a share of its time.
double wastedPower(const Contraction &contraction, const Schedule &schedule,
                   const Tiling &tiling, const LaunchDemand &demand,
                   const Chip &chip) {
  constexpr int64_t side = 256;
  if (schedule.isDirect())
    return 0;
  // A GEMM with a shorter k waits for memory. Taps read each input many times.
  int64_t leastDepth =
      contraction.operands[0].flat.extents[Cols].size() > 1 ? 256 : 1024;
  Shape shape = contraction.staticShape();
  if (shape[K] < leastDepth ||
      real(shape[B]) * real(shape[M]) * real(shape[N]) <
          real(chip.computeUnits * side * side) / 2)
    return 0;
  // Each row is loaded and written, and read by the waves that share it.
  double moved = real(tiling.ringRows(0) * (2 + schedule.waves[1]) +
                      tiling.ringRows(1) * (2 + schedule.waves[0])) /
                 real(tiling.tile[M] * tiling.tile[N] * schedule.taps);
  auto perProduct = [](int64_t m, int64_t n) {
    return 1 / real(m) + 1 / real(n);
  };
  double least =
      2 * perProduct(std::min(shape[M], side), std::min(shape[N], side)) +
      perProduct(side / 2, side / 4);
  return (moved > 1.03 * least ? 0.1 * moved / least : 0) +
         0.25 * demand.vectorCycles / demand.matrixCycles +
         (schedule.streamK ? 0.03 : 0);
}

} // namespace

LaunchDemand demandOf(ArrayRef<Contraction> members, const Schedule &schedule,
                      ArrayRef<Tiling> tilings, const Chip &chip) {
  const AmdModel &model = AmdModel::of(chip.name, chip.computeUnits);
  double units = real(chip.computeUnits);
  LaunchDemand demand = {
      .units = units, .dies = real(chip.chiplets), .kind = kindOf(tilings[0])};
  SmallVector<std::pair<Workgroup, double>, 1> kinds;
  double total = 0;
  for (auto [member, tiling] : llvm::zip(members, tilings)) {
    std::optional<Contraction> windowed;
    const Contraction &seen = tiling.changesViews()
                                  ? windowed.emplace(tiling.applyTo(member))
                                  : member;
    double count = real(shareOf(schedule, tiling).workgroups);
    kinds.emplace_back(addMember({seen, schedule, tiling, chip, model}, demand),
                       count);
    total += count;
  }
  double share = std::max(1.0, std::ceil(total / units));
  double together = std::min(share, real(tilings[0].occupancy));
  demand.rounds = std::ceil(share / together);
  // Each member has its part of the busiest unit's workgroups.
  for (auto [index, cycles] : llvm::enumerate(demand.cycles)) {
    double longest = 0;
    for (auto [workgroup, count] : kinds) {
      cycles += cyclesFor(workgroup, share, together, index, model) * count /
                std::max(total, 1.0);
      longest = std::max(longest, workgroup.alone[index]);
    }
    cycles = std::max(cycles, longest);
  }
  return demand;
}

double predictMicroseconds(const LaunchDemand &demand, const Chip &chip) {
  return AmdModel::of(chip.name, chip.computeUnits)
      .predict(demand)
      .microseconds;
}

double estimateOnAmd(ArrayRef<Contraction> members, const Schedule &schedule,
                     ArrayRef<Tiling> tilings, const Chip &chip) {
  LaunchDemand demand = demandOf(members, schedule, tilings, chip);
  double time =
      predictMicroseconds(demand, chip) *
      (1 + wastedPower(members[0], schedule, tilings[0], demand, chip));
  return schedule.split > 1
             ? time + estimateSlices(members[0], schedule.split, chip)
             : time;
}

double estimateOnAmd(const Repacking &repacking, const Chip &chip) {
  double time = 0;
  for (const Repacking::Copy &copy : repacking.repeatedCopies()) {
    double bytes = real(copy.bytes);
    time += estimateStream({.toL2 = 2 * bytes,
                            .pastL2 = 2 * bytes,
                            .operands = bytes,
                            .workspace = bytes,
                            .stored = bytes},
                           1, chip);
  }
  return time;
}

} // namespace gemcut::schedule
