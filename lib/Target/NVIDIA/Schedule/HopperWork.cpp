// Counts the work of a kernel whose producer warps feed wgmma.

#include "NvidiaCostModel.h"

#include "Schedule/CostModel.h"
#include "Schedule/Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

/// One for single elements, and zero for pieces of 16 bytes.
double narrownessOf(const Operand &operand) {
  int64_t width = operand.vectorWidth(operand.contiguous);
  return width * operand.elementBytes >= 16 ? 0 : 1 / real(width);
}

int64_t pitchOf(const Operand &operand) {
  return operand.flat.innerDistance(operand.contiguous == Rows ? Cols : Rows);
}

double bytesPerMicrosecond(const Chip &chip) {
  return real(chip.memoryGigabytesPerSecond) * 1e3;
}

bool isScattered(const Repacking::Copy &copy) {
  View from = copy.from.flattened();
  return from.innerDistance(Rows) != 1 && from.innerDistance(Cols) != 1;
}

class Counter {
public:
  Counter(const Contraction &contraction, const Schedule &schedule,
          const Tiling &tiling, const Chip &chip)
      : contraction(contraction), schedule(schedule), tiling(tiling),
        chip(chip), shape(contraction.staticShape()) {}

  WgmmaWork run();

private:
  void countLoads(unsigned number);
  void countMmas();
  void countQuantized();
  void countEpilogue();
  void countGrid();

  const Contraction &contraction;
  const Schedule &schedule;
  const Tiling &tiling;
  const Chip &chip;
  Shape shape;
  WgmmaWork work;
};

void Counter::countLoads(unsigned number) {
  const MatrixOperand &operand = contraction.operands[number];
  const Staging &staging = tiling.staging[number];
  WgmmaWork::Step &step = work.step;
  Triple tile = tiling.operandTile(number);
  int64_t rows = operand.sizes[Rows].staticValue(),
          sharers = number == 1 ? schedule.cluster : 1;
  int64_t own = tiling.halo ? tile[Rows] : schedule.tile[number];
  double filled = real(rows) / real(ceilDiv(rows, own) * own);
  double elements = real(llvm::product_of(tile) * staging.pieces);
  // A resident operand is loaded only until the ring is full.
  double share =
      staging.isResident
          ? std::min(1.0, real(schedule.stages *
                               concurrentWorkgroups(schedule, tiling, chip)) /
                              real(tiling.tileCount() * tiling.counts[K]))
          : 1;
  double bytes = share * elements * bitsOf(operand.storedType) / 8;
  double lineBytes = real(staging.swizzleBytes);
  // Overlapping rows are found in the compute unit's own cache.
  if (!operand.rowsOverlap())
    step.loads[number] = {bytes * filled,
                          operand.isInterleaved ? 0 : 128 / lineBytes - 1,
                          straddlingShare(operand, staging.swizzleBytes),
                          sharers > 1, staging.tma};
  if (!staging.tma) {
    int64_t pieceBytes =
        staging.viaRegisters
            ? operand.vectorWidth(operand.contiguous) * operand.elementBytes
            : asyncCopyBytes(operand);
    step.pieces +=
        scatterOf(operand) * bytes / real(pieceBytes * chip.waveSize);

    step.conversions += staging.converts ? elements / real(chip.waveSize) : 0;
    return;
  }
  Box box = loadBox(staging, operand, tile, sharers);
  double boxes = share *
                 real(staging.pieces * tile[Batch] * tile[box.contiguous]) /
                 real(box.width);
  double lines = boxes * real(box.lines * sharers);

  step.lines += lines;
  step.straddledLines += lines * straddlingShare(operand, staging.swizzleBytes);
  // Lines that end inside a box are slow where all units want the same few.
  if (Size length = operand.flat.extents[box.contiguous].back();
      !length.isMultipleOf(box.width)) {
    double cut = lines / real(ceilDiv(length, box.width));
    step.cutLines += cut;
    step.sharedCutLines +=
        cut / real(sharers) /
        std::sqrt(std::max(1.0, real(operand.sizes[box.stepped()]) / 64));
  }
  step.outsideLines += std::max(0.0, lines - bytes * filled / lineBytes);
}

void Counter::countMmas() {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  WgmmaWork::Step &step = work.step;
  auto [m, n, k] = schedule.tile;
  if (!instruction.readsSharedMemory()) {
    step.syncCycles =
        real(m * n * k * instruction.cycles) /
        real(instruction.m * instruction.n * instruction.k * chip.simds);
    step.syncReadBytes = real(tiling.staging[0].bytesFor(
        (m * schedule.waves[1] + n * schedule.waves[0]) * k));
    step.warpGroups =
        real(schedule.waves[0] * schedule.waves[1]) / real(chip.simds);
    return;
  }
  int64_t ringRows = llvm::product_of(tiling.operandTile(1)) / k;
  int64_t pieces = tiling.staging[0].pieces;
  int64_t mmas = pieces > 1 ? std::ssize(productsOfPieces) : schedule.taps;
  step.matrixCycles = real(m * n * k * mmas * instruction.cycles) /
                      real(instruction.m * instruction.n * instruction.k);
  // Each wgmma reads both of its operands.
  int64_t width =
      columnsPerMma(instruction, n / schedule.waves[1] / tiling.columnParts);
  int64_t rowsRead = m / instruction.m * (n / width) * (instruction.m + width);
  step.sharedBytes = real(tiling.staging[0].bytesFor(
      (rowsRead * mmas + pieces * (tiling.ringRows(0) + ringRows)) * k));
  step.hasFewProducers = tiling.producers < 8;
  step.widenedDepth = instruction.mostTerms != 0 ? real(k) : 0;
  step.isLone = schedule.waves[0] * schedule.waves[1] * tiling.occupancy == 1;
  step.viaRegisters =
      tiling.staging[0].viaRegisters || tiling.staging[1].viaRegisters;
  if (tiling.staging[0].isUnpacked || scalesSums(contraction, instruction))
    countQuantized();
}

void Counter::countQuantized() {
  WgmmaWork::Step &step = work.step;
  const MatrixOperand &left = contraction.operands[0];
  auto [m, n, k] = schedule.tile;
  bool isUnpacked = tiling.staging[0].isUnpacked,
       scalesLeft = scalesSums(left, *tiling.instruction);
  step.warpGroups = real(schedule.waves[0] * schedule.waves[1]);
  step.mmaWaits = real(tiling.columnParts);
  step.widenedDepth = 0;
  if (scalesSums(contraction, *tiling.instruction))
    step.scaledSums = real(m * n);
  if (isUnpacked || scalesLeft)
    for (auto [number, input] : llvm::enumerate(left.prologueOperands))
      if (!llvm::is_contained(tiling.stagedInputs, number) &&
          input.flat.repeatsAlong(Rows) % m != 0)
        step.loadedInputs += real(std::min(m, shape[M]));
  if (!isUnpacked)
    return;
  step.codes = real(m * k);
  step.plainCodes = left.isInterleaved ? 0 : step.codes;
  step.dequantizedCodes = scalesLeft || !left.prologue ? 0 : step.codes;
  step.sharedBytes = real(2 * (m / tiling.instruction->m + 1) * n * k + m * k);
}

void Counter::countEpilogue() {
  WgmmaWork::Epilogue &epilogue = work.epilogue;
  auto [m, n, k] = schedule.tile;
  double elements = real(std::min(m, shape[M]) * std::min(n, shape[N]));
  int64_t columns = n / schedule.waves[1],
          width = columnsPerRound(columns, schedule.wideStores),
          rest = columns % width;
  double rounds = real(columns / width + rest / columnsPerRound(rest));
  if (schedule.split > 1) {
    epilogue.storedBytes =
        elements * real(elementBytesOf(contraction.accumulatorType));
    epilogue.narrowBytes = epilogue.storedBytes * work.slices.narrowness;
  } else {
    for (const Output &output : contraction.outputs) {
      if (output.reduction || output.isOnChip)
        continue;
      double bytes = elements * scatterOf(output) * real(output.elementBytes);
      epilogue.storedBytes += bytes;
      epilogue.narrowBytes += bytes * narrownessOf(output);
      if (std::optional<Box> box = storeBox(output, width))
        epilogue.boxLines +=
            elements / (box->contiguous == Rows ? real(box->width)
                                                : real(columns) / rounds);
      if (output.contiguous == Cols)
        epilogue.splitLines +=
            real(std::min(m, shape[M])) * splitShare(output, n);
    }
    // The first only rounds, and is part of every store.
    epilogue.operations =
        real(std::max<int64_t>(contraction.epilogueOps - 1, 0) * m * n);
    for (const Operand &operand : contraction.epilogueOperands)
      if (operand.isFullSize() && !operand.repeatsRows())
        epilogue.loadedBytes += elements * real(operand.elementBytes);
  }
  epilogue.rounds =
      real(m / schedule.waves[0] / tiling.instruction->m) * rounds;
  if (epilogue.loadedBytes > 0 && !tiling.prefetchesFullSize)
    epilogue.waits = real(m / schedule.waves[0] * columns) / (64 * 64);

  epilogue.exchangedBytes = schedule.kCluster > 1 ? real(4 * m * n) : 0;
}

void Counter::countGrid() {
  int64_t parts = schedule.split * schedule.kCluster;
  work.steps = real(ceilDiv(tiling.counts[K], parts));
  work.workgroups = tiling.tileCount().staticValue() * parts;
  work.tilesPerUnit =
      ceilDiv(work.workgroups, unitsInClusters(chip, schedule.kCluster));
  work.occupancy = tiling.occupancy;
  work.teams = schedule.teams;
  work.kCluster = schedule.kCluster;
  work.stages = schedule.stages;
  work.multicasts = schedule.cluster > 1;
  work.joinsPhases = schedule.joinsPhases;
  if (const StreamK &plan = tiling.streamK) {
    // A workgroup writes one part of a tile, and may add up all of another's.
    work.stream = {real(plan.run) / work.steps,
                   real(ceilDiv(tiling.counts[K], plan.run)) *
                       real(4 * tiling.tile[M] * tiling.tile[N]),
                   work.workgroups /
                       concurrentWorkgroups(schedule, tiling, chip) *
                       tiling.occupancy};
  }
  work.fillsChip = 2 * work.workgroups > chip.computeUnits * tiling.occupancy;
  if (schedule.split > 1 && work.steps >= 32)
    work.drift = std::log2(real(tiling.tileCount()) /
                           real(tiling.counts[B] * schedule.cluster)) *
                 real(tiling.sharedBytes * tiling.occupancy) /
                 real(chip.sharedBytesPerUnit);
}

WgmmaWork Counter::run() {
  for (unsigned operand : {0, 1})
    if (!contraction.operands[operand].isOnChip)
      countLoads(operand);
  work.slices = countSliceWork(contraction, schedule, chip);
  countMmas();
  countEpilogue();
  countGrid();
  work.memoryMicroseconds = memoryMicroseconds(contraction, chip);
  work.megahertz = real(chip.megahertz);
  work.computeUnits = real(chip.computeUnits);
  return work;
}

} // namespace

double scatterOf(const Operand &operand) {
  int64_t distance = operand.flat.innerDistance(operand.contiguous);
  return distance == std::numeric_limits<int64_t>::max()
             ? 1
             : real(std::min<int64_t>(distance, 8));
}

double splitShare(const Operand &operand, int64_t length) {
  int64_t pitch = pitchOf(operand), bytes = operand.elementBytes;
  if (length >= operand.flat.size(operand.contiguous).estimate() ||
      pitch == std::numeric_limits<int64_t>::max())
    return 0;
  return 1 - real(std::gcd(std::gcd(pitch, length) * bytes, cacheLineBytes)) /
                 real(cacheLineBytes);
}

double straddlingShare(const Operand &operand, int64_t lineBytes) {
  int64_t pitch = pitchOf(operand);
  if (pitch == std::numeric_limits<int64_t>::max())
    return 0;
  return 1 - real(std::gcd(pitch * operand.elementBytes, lineBytes)) /
                 real(lineBytes);
}

int64_t unitsInClusters(const Chip &chip, int64_t size) {
  // A cluster lies within one group of units, and the least of those has 16.
  int64_t groups = std::max<int64_t>(chip.computeUnits / 16 - 1, 1);
  return size > 2 ? groups * (16 / size * size) : chip.computeUnits;
}

std::vector<CopyWork> countCopyWork(const Repacking &repacking,
                                    const Chip &chip) {
  std::vector<CopyWork> copies;
  for (const Repacking::Copy &copy : repacking.repeatedCopies())
    copies.push_back(
        {isScattered(copy), 2 * real(copy.bytes) / bytesPerMicrosecond(chip)});
  return copies;
}

SliceWork countSliceWork(const Contraction &member, const Schedule &schedule,
                         const Chip &chip) {
  if (schedule.split == 1)
    return {};
  Shape shape = member.staticShape();
  int64_t elementBytes = elementBytesOf(member.accumulatorType),
          width = std::gcd(shape[N], 16 / elementBytes);
  return {real(schedule.split),
          2 * real(shape[B] * shape[M]) *
              real(shape[N] * schedule.split * elementBytes) /
              bytesPerMicrosecond(chip),
          width * elementBytes == 16 ? 0 : 1 / real(width)};
}

WgmmaWork countWgmmaWork(const Contraction &member, const Schedule &schedule,
                         const Tiling &tiling, const Chip &chip) {
  if (tiling.changesViews())
    return Counter(tiling.applyTo(member), schedule, tiling, chip).run();
  return Counter(member, schedule, tiling, chip).run();
}

} // namespace gemcut::schedule
