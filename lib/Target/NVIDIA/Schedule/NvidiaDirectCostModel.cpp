// The cost model for GEMMs with no matrix instruction, on NVIDIA's chips.

#include "NvidiaCostModel.h"
#include "NvidiaRates.h"

#include "Schedule/CacheLines.h"
#include "Schedule/CostModel.h"
#include "Schedule/Planners.h"

#include "gemcut/Schedule/BlockLoads.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

constexpr int64_t sectorBytes = 32;

/// Adds the accesses to a thread's `block` of `operand`, so many `times`.
void addAccesses(DirectWork &work, double times, const Operand &operand,
                 const Triple &block, const Triple &lanes, bool hasDepth) {
  double lines = 1, alongDepth = 1;
  for (Group group : allGroups) {
    int64_t distance = operand.flat.innerDistance(group);
    if (distance == std::numeric_limits<int64_t>::max())
      continue;
    double apart = real(distance) * real(block[group] * operand.elementBytes);
    double along = std::clamp(real(lanes[group]) * apart / real(cacheLineBytes),
                              1.0, real(lanes[group]));
    lines *= along;
    if (group == Cols)
      alongDepth = along;
  }
  double elements = times * real(llvm::product_of(block));
  double accesses = elements / real(widestRun(operand, block).second);
  work.accesses += accesses;
  work.masks += accesses * real(masksOf(operand));
  work.lines += accesses * lines;
  if (hasDepth) {
    work.coldLines += accesses * lines * (1 - 1 / alongDepth);
    const Sizes &digits = operand.flat.extents[Cols];
    if (digits.size() > 1 && !digits.back().isMultipleOf(block[Cols]))
      work.carries += accesses;
  }
  work.widenings += operand.elementBytes < 4 ? elements : 0;
  work.laneBytes += elements * real(operand.elementBytes);
}

void addStores(DirectWork &work, const Operand &output, const Triple &block,
               const Triple &lanes) {
  double loadLines = work.lines;
  addAccesses(work, 1, output, block, lanes, false);
  work.storeLines = work.lines - loadLines;
  int64_t width = widestRun(output, block).second,
          run = block[output.contiguous];
  if (run > width && width * output.elementBytes < sectorBytes)
    work.spreadBytes = real(llvm::product_of(block) / width *
                            std::min(sectorBytes, run * output.elementBytes));
}

/// The lines that a warp's `lanes` touch, each in one of `blocks`.
double linesUnder(const View &blocks, int64_t elementBytes,
                  const Triple &lanes) {
  Integers offsets = {0};
  for (Group group : allGroups) {
    size_t count = offsets.size();
    for (int64_t lane : llvm::seq<int64_t>(1, lanes[group])) {
      int64_t offset = 0;
      for (unsigned digit : llvm::reverse(blocks.digitsOf(group))) {
        int64_t extent = blocks.extent(digit).staticValue();
        offset += lane % extent * blocks.strideOf(digit).staticValue();
        lane /= extent;
      }
      for (size_t earlier : llvm::seq(count))
        offsets.push_back(offsets[earlier] + offset * elementBytes);
    }
  }
  for (int64_t &offset : offsets)
    offset /= cacheLineBytes;
  llvm::sort(offsets);
  return real(llvm::unique(offsets) - offsets.begin());
}

/// As addAccesses, for a block of a patch.
void addSharedAccesses(DirectWork &work, double times, const Operand &operand,
                       const Triple &block, const Triple &lanes) {
  BlockLoads loads = BlockLoads::of(operand, block).value();
  double accesses = times * real(loads.countLoads());
  double elements = times * real(loads.countElements());
  work.accesses += accesses;
  work.masks += times * real(loads.countCheckedLoads());
  work.lines +=
      accesses * linesUnder(loads.origins(), operand.elementBytes, lanes);
  work.widenings += operand.elementBytes < 4 ? elements : 0;
  work.laneBytes += elements * real(operand.elementBytes);
}

double piecesPerLine(const Contraction &contraction, const Schedule &schedule) {
  Dim dim = contraction.contiguityOrder()[0];
  int64_t piece = schedule.tileShape()[dim];
  return dim == K || piece >= contraction.staticShape()[dim]
             ? 1
             : std::max(1.0,
                        real(cacheLineBytes) /
                            real(piece * contraction.operands[0].elementBytes));
}

DirectWork countWarp(const Contraction &contraction, const Schedule &schedule,
                     const Tiling &tiling, const Chip &chip) {
  Shape lanes = {};
  int64_t lanesLeft = chip.waveSize;
  for (Dim dim : contraction.contiguityOrder()) {
    lanes[dim] = std::min(lanesLeft, schedule.threads[dim]);
    lanesLeft /= lanes[dim];
  }

  DirectWork work;
  work.steps = real(ceilDiv(tiling.counts[K], schedule.split));
  work.fmas =
      work.steps * real(llvm::product_of(schedule.block) * schedule.taps);
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Triple block = tiling.window.blockOf(number, schedule.block),
           own = select(lanes, dimsOfOperand(number));
    if (tiling.patch)
      addSharedAccesses(work, work.steps, operand, block, own);
    else
      addAccesses(work, work.steps, operand, block, own, true);
  }
  Triple accumulators = select(schedule.block, dimsOfOutput);
  addStores(work, contraction.output(), accumulators,
            select(lanes, dimsOfOutput));
  double rounds = std::log2(real(schedule.threads[K]));
  work.joins = real(llvm::product_of(accumulators)) * rounds;
  work.barrierRounds = rounds - std::log2(real(lanes[K]));
  // A workgroup's patches find each other's inputs in their cache, and no more.
  for (auto [side, operand] : llvm::enumerate(contraction.operands))
    work.cacheBytes += tiling.patch
                           ? real(tiling.tileCount() * tiling.counts[K]) *
                                 CacheLines(operand, sectorBytes)
                                     .bytesOf(tiling.operandTile(side))
                           : 0;
  return work;
}

Cost tileCost(const DirectWork &work, const NvidiaRates &rates) {
  double issue =
      rates.startCycles + work.fmas * rates.fmaCycles +
      work.widenings * rates.widenCycles + work.accesses * rates.accessCycles +
      work.masks * rates.maskCycles + work.carries * rates.carryCycles +
      work.joins * rates.joinCycles;
  double cache = work.lines * rates.cacheLineCycles +
                 work.coldLines * rates.coldLineCycles +
                 work.storeLines * rates.storeLineCycles +
                 work.spreadBytes * rates.spreadByteCycles +
                 work.laneBytes * rates.laneByteCycles;
  return {
      work.warps * overlapped({issue / work.simds, cache}) *
          (1 + rates.loneWorkgroupWaste / (work.occupancy * work.occupancy)),
      issue * rates.lonePace + work.steps * rates.loadLatency +
          work.barrierRounds * rates.barrierLatency};
}

} // namespace

DirectWork countDirectWork(const Contraction &member, const Schedule &schedule,
                           const Tiling &tiling, const Chip &chip) {
  DirectWork work =
      tiling.changesViews()
          ? countWarp(tiling.applyTo(member), schedule, tiling, chip)
          : countWarp(member, schedule, tiling, chip);
  work.warps = real(tiling.threads) / real(chip.waveSize);
  work.workgroups = real(tiling.tileCount() * schedule.split);
  work.occupancy = real(tiling.occupancy);
  if (!tiling.patch)
    work.cacheBytes =
        member.operands[0].footprintBytes() * real(tiling.counts[N]) +
        member.operands[1].footprintBytes() * real(tiling.counts[M]);
  work.piecesPerLine = piecesPerLine(member, schedule);
  if (const Operand &image = member.operands[tiling.patch.image];
      tiling.patch && image.contiguous == Batch)
    work.splitLines =
        splitShare(image, tiling.tile[B]) *
        std::min(1.0, real(cacheLineBytes) /
                          real(tiling.tile[B] * image.elementBytes));
  work.memoryMicroseconds = memoryMicroseconds(member, chip);
  work.slices = countSliceWork(member, schedule, chip);
  work.megahertz = real(chip.megahertz);
  work.computeUnits = real(chip.computeUnits);
  work.simds = real(chip.simds);
  return work;
}

double microsecondsOf(std::span<const DirectWork> members,
                      const NvidiaRates &rates) {
  double busy = 0, alone = 0, workgroups = 0, memory = 0, cacheBytes = 0;
  for (const DirectWork &member : members) {
    Cost tile = tileCost(member, rates);
    busy += member.workgroups * tile.busy;
    alone += member.workgroups * tile.alone;
    workgroups += member.workgroups;
    cacheBytes += member.cacheBytes;
    memory += member.memoryMicroseconds / rates.memoryShare *
              (1 + rates.shortPieceWaste * (member.piecesPerLine - 1) +
               rates.splitLineWaste * member.splitLines);
  }
  const DirectWork &first = members[0];
  double perUnit = std::ceil(workgroups / first.computeUnits);
  double turns = std::max(1.0, perUnit / first.occupancy);
  double compute =
      (perUnit * busy + turns * alone) / workgroups / first.megahertz;
  return rates.directLaunch +
         std::lerp(
             overlapped({compute, memory, cacheBytes / rates.directCacheBytes}),
             compute + memory, rates.directExposure) +
         rates.directSlicesFactor * microsecondsOf(first.slices, rates);
}

double estimateDirectOnNvidia(ArrayRef<Contraction> members,
                              const Schedule &schedule,
                              ArrayRef<Tiling> tilings, const Chip &chip) {
  SmallVector<DirectWork, 1> work;
  for (auto [member, tiling] : llvm::zip(members, tilings))
    work.push_back(countDirectWork(member, schedule, tiling, chip));
  return microsecondsOf(work, modelParametersOf<NvidiaRates>(chip.name));
}

} // namespace gemcut::schedule
