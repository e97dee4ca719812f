// Plans a pair as its last part, with a reserve for what the rest of the kernel
// holds.

#include "gemcut/Schedule/Pair.h"

#include "Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

/// Those of a thread, which every tiling counts once.
constexpr int64_t addressRegisters = 20;
/// Where wgmma reads shared memory, each part of it starts at a multiple.
constexpr int64_t partAlignment = 1024;
constexpr int64_t largestCluster = 8;

static int64_t accumulatorRegisters(const Contraction &part,
                                    const Schedule &schedule,
                                    const Tiling &tiling) {
  return registersFor(
      tiling.tile[M] * tiling.tile[N] /
          (llvm::product_of(schedule.waves) * tiling.instruction->lanes()),
      elementBytesOf(part.accumulatorType));
}

static void shareKernel(Tiling &first, const Tiling &last) {
  first.producers = last.producers;
  first.movesRegisters = last.movesRegisters;
  first.threads = last.threads;
  first.sharedBytes = last.sharedBytes;
  first.registers = last.registers;
  first.registerLimit = last.registerLimit;
  first.occupancy = last.occupancy;
}

llvm::Expected<Pair::Plan> Pair::planGated(Schedule schedule,
                                           const Chip &chip) const {
  if (sharedSide == 1) {
    if (schedule.loop != Loop::Auto && schedule.loop != Loop::Plain)
      return illegal("GEMMs that share their right operand take loop=plain");
    if (const auto *unit = chip.findInstruction(schedule.mma);
        unit && canInterleave(*unit))
      schedule.loop = Loop::Plain;
  }
  Tiling first, last;
  if (llvm::Error error = planTiling(parts[0], schedule, chip).moveInto(first))
    return error;
  unsigned own = 1 - sharedSide;
  Reserve reserve = {accumulatorRegisters(parts[0], schedule, first),
                     schedule.stages * first.slotBytes(own), first.gathers()};
  if (!first.specializesWarps)
    reserve.registers +=
        first.operandRegisters / 2 +
        (schedule.loads == Loads::Dma
             ? 0
             : registersInFlight(parts[0].operands[own], first.operandTile(own),
                                 first.threads));
  if (llvm::Error error =
          planTiling(parts[1], schedule, chip, reserve).moveInto(last))
    return error;
  if (first.staging[sharedSide] != last.staging[sharedSide] ||
      first.staging[own].type != last.staging[own].type ||
      first.staging[own].kMajor != last.staging[own].kMajor)
    return illegal("the two GEMMs would lay out their operands differently");
  last.operandRegisters += first.operandRegisters / 2;
  shareKernel(first, last);
  return Plan{{schedule, schedule},
              {first, last},
              first.slotBytes(own) + last.slotBytes(0) + last.slotBytes(1)};
}

llvm::Expected<Pair::Plan> Pair::planChain(const Schedule &schedule,
                                           const Chip &chip) const {
  if (schedule.cluster > 1 || schedule.teams > 1 ||
      schedule.loop == Loop::PingPong || schedule.loads != Loads::Registers ||
      schedule.reads != Reads::Plain)
    return illegal("a chain takes no cluster, teams, loads, reads or "
                   "loop=pingpong");
  Tiling first, last;
  if (llvm::Error error = planTiling(parts[0], schedule, chip).moveInto(first))
    return error;
  auto [m, n, k] = schedule.tile;
  if (!llvm::isPowerOf2_64(n) || first.counts[N].staticValue() * n > 1 << 30)
    return illegal("a chain needs a tile whose n is a power of two, and at "
                   "most 2^30 columns");
  const target::MatrixInstruction &instruction = *first.instruction;
  bool hasOneStep = first.counts[K] == 1;
  Schedule next = schedule;
  next.tile = {m,
               roundUp(parts[1].shape()[N],
                       schedule.waves[1] * smallestWaveTile(instruction)[1])
                   .staticValue(),
               n};
  next.stages = hasOneStep ? schedule.stages : outerStages(schedule);
  if (!first.specializesWarps)
    next.loop = Loop::Plain;

  Reserve reserve = {first.registers - addressRegisters, first.sharedBytes,
                     first.gathers()};
  // The left operand of one step is copied once for all columns.
  if (hasOneStep)
    reserve.sharedBytes -=
        (schedule.stages -
         (first.specializesWarps ? outerStages(schedule) : 1)) *
        first.slotBytes(0);
  int64_t heldBytes = parts[1].operands[0].elementBytes;
  if (first.specializesWarps)
    reserve.registers =
        accumulatorRegisters(parts[0], schedule, first) * (4 + heldBytes) / 4;
  // Unless the accumulator has an operand's layout, it passes through memory.
  if (schedule.waves[1] > 1 || heldBytes != 2 || !first.specializesWarps)
    reserve.sharedBytes += m * n * heldBytes + partAlignment;
  if (llvm::Error error =
          planTiling(parts[1], next, chip, reserve).moveInto(last))
    return error;
  if (last.staging[0].converts || last.staging[0].roundsToTf32)
    return illegal(schedule.mma + " does not take the first GEMM's result as "
                                  "it is");
  shareKernel(first, last);
  return Plan{{schedule, next},
              {first, last},
              first.slotBytes(1) +
                  (hasOneStep ? last.slotBytes(1) : first.slotBytes(0))};
}

/// Those of a thread's accumulator.
static int64_t countRows(const Schedule &schedule,
                         const target::MatrixInstruction &instruction) {
  int64_t lanes = 1;
  for (target::Mode mode : instruction.d.lanes)
    if (mode.stride != 0 &&
        (mode.stride < instruction.m) != swapsOperands(instruction))
      lanes *= mode.size;
  return schedule.tile[0] / schedule.waves[0] / lanes;
}

llvm::Expected<Pair::Plan> Pair::planNorm(const Schedule &schedule,
                                          const Chip &chip) const {
  const Contraction &part = parts[0];
  Tiling tiling;
  if (llvm::Error error = planTiling(part, schedule, chip).moveInto(tiling))
    return error;
  int64_t across = tiling.counts[N].staticValue();
  if (across > 1 && (!chip.hasClusters || !tiling.specializesWarps ||
                     across > largestCluster || schedule.cluster > 1 ||
                     schedule.waves[1] > 1 || schedule.group > 1))
    return illegal("a row must fit the tile, or with wgmma a cluster of 8 "
                   "tiles, which takes no cluster, group or waves along n");
  bool exchanges = across > 1 || schedule.waves[1] > 1;
  if (exchanges && schedule.teams > 1)
    return illegal("teams cannot reduce across waves");

  // Whole tiles of the epilogue's operands arrive beside the accumulator.
  Reserve reserve = {accumulatorRegisters(part, schedule, tiling) / 2};
  int64_t threads =
      llvm::product_of(schedule.waves) * tiling.instruction->lanes();
  int64_t bytes =
      countRows(schedule, *tiling.instruction) * part.rowReductionBytes;
  if (exchanges)
    reserve.sharedBytes =
        part.rowReductions *
        ((across > 1 ? rowExchangeBytes(threads, bytes, across)
                     : threads * bytes) +
         (tiling.specializesWarps ? partAlignment : 0));
  if (llvm::Error error =
          planTiling(part, schedule, chip, reserve).moveInto(tiling))
    return error;
  return Plan{{schedule}, {tiling}, tiling.slotBytes(0) + tiling.slotBytes(1)};
}

llvm::Expected<Pair::Plan> Pair::planGather(const Schedule &schedule,
                                            const Chip &chip) const {
  Tiling first, last;
  if (llvm::Error error = planTiling(parts[0], schedule, chip).moveInto(first))
    return error;
  int64_t columns = first.tile[N], threads = llvm::product_of(schedule.waves) *
                                             first.instruction->lanes();
  if (schedule.teams > 1 || schedule.group > 1 ||
      !llvm::isPowerOf2_64(columns) || !llvm::isPowerOf2_64(threads))
    return illegal("a gather behind a GEMM takes no teams or group, and needs "
                   "powers of two for the tile's n and for the waves");
  int64_t run = std::max(
      {int64_t{16} / std::max<int64_t>(2, parts[1].operands[0].elementBytes),
       columns / threads});
  Schedule direct;
  direct.threads = {threads * run / columns, columns / run, 1, 1};
  direct.block = {1, run, 1, std::min<int64_t>(parts[1].staticShape()[K], 4)};
  if (llvm::Error error = planTiling(parts[1], direct, chip).moveInto(last))
    return error;
  return Plan{{schedule, direct},
              {first, last},
              first.slotBytes(0) + first.slotBytes(1)};
}

llvm::Expected<Pair::Plan> Pair::plan(const Schedule &schedule,
                                      const Chip &chip) const {
  if (schedule.isDirect() || schedule.split > 1 || schedule.kCluster > 1 ||
      schedule.streamK || schedule.taps > 1 || schedule.halo ||
      schedule.async != Sides::None || schedule.wideStores ||
      schedule.joinsPhases || schedule.repack != Repack::None)
    return illegal(
        "a pair needs a matrix instruction, and takes no split, "
        "kcluster, streamk, taps, halo, async, stores, phases or repack");
  return kind == Kind::Gated   ? planGated(schedule, chip)
         : kind == Kind::Chain ? planChain(schedule, chip)
         : kind == Kind::Norm  ? planNorm(schedule, chip)
                               : planGather(schedule, chip);
}

} // namespace gemcut::schedule
