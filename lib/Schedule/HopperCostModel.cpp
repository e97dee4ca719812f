// The cost model for kernels whose loaders feed wgmma. It has the shape of the
// general one. Its rates were fitted to the times of 4,600 kernels on an H100;
// docs/hopper.md says how.

#include "CostModel.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

// In cycles of the chip's nominal clock, which a busy chip exceeds.
constexpr double matrixPace = 0.85, sharedBytesPerCycle = 187;
constexpr double stepCycles = 35, multicastStepCycles = 45;
constexpr double slotLatency = 1620, registerLoadLatency = 234;
// A TMA line beyond the tensor costs more than one inside it.
constexpr double lineCycles = 1.25, outsideLineCycles = 4, boxCycles = 7.3;
// For a warp's piece of a gather, and to convert one element in each lane.
constexpr double pieceCycles = 2.65, registerPieceCycles = 0.9,
                 conversionCycles = 1.5;
// Lines narrower than 128 bytes count as more bytes.
constexpr double cacheBytesPerCycle = 213, narrowLineWaste = 2.64,
                 multicastSaving = 4.3;
constexpr double storeBytesPerCycle = 45, storeRoundCycles = 41,
                 extraLatency = 1620, exchangeBytesPerCycle = 15.4;

// For the whole chip, in a microsecond.
constexpr double cacheBytes = 23e6, outsideLines = 52e3, partialSumBytes = 2e6;
constexpr double memoryShare = 0.95, clusterMemoryShare = 0.91;
// In microseconds.
constexpr double launch = 2.3, multicastLaunch = 0.27, sumsLaunch = 1.65;

/// Lanes whose elements are not neighbours each take a sector of their own.
double scatterOf(const Operand &operand) {
  int64_t distance = operand.flat.innerDistance(operand.contiguous);
  return distance == std::numeric_limits<int64_t>::max()
             ? 1
             : real(std::min<int64_t>(distance, 8));
}

class Model {
public:
  Model(const Contraction &contraction, const Schedule &schedule,
        const Tiling &tiling, const Chip &chip)
      : contraction(contraction), schedule(schedule), tiling(tiling),
        chip(chip), shape(contraction.shape()),
        steps(real(
            ceilDiv(tiling.counts[K], schedule.split * schedule.kCluster))),
        workgroups(tiling.tileCount() * schedule.split * schedule.kCluster) {
    for (unsigned factor : {0, 1})
      addLoads(factor);
    costStep();
    costEpilogue();
  }

  /// For a unit that takes `tiles` tiles.
  double cycles(int64_t tiles) const;
  double computeMicroseconds() const;
  double trafficMicroseconds() const;
  double overheadMicroseconds() const;

private:
  void addLoads(unsigned number);
  void costStep();
  void costEpilogue();

  const Contraction &contraction;
  const Schedule &schedule;
  const Tiling &tiling;
  const Chip &chip;
  Shape shape;
  double steps;
  int64_t workgroups;
  /// In one step.
  double loadedBytes = 0, copyCycles = 0, gatherCycles = 0, linesOutside = 0;
  Cost step, epilogue;
};

void Model::addLoads(unsigned number) {
  const Factor &factor = contraction.factors[number];
  const Staging &staging = tiling.staging[number];
  Triple tile = select(tiling.tile, dimsOfFactor(number));
  int64_t rows = factor.sizes[Rows],
          sharers = number == 1 ? schedule.cluster : 1;
  double filled = real(rows) / real(ceilDiv(rows, tile[Rows]) * tile[Rows]);
  double elements = real(tile[Rows] * tile[Cols]);
  double bytes = elements * bitsOf(factor.storedType) / 8;
  double lineBytes = real(staging.swizzleBytes);
  loadedBytes += bytes * filled *
                 (1 + narrowLineWaste * (128 / lineBytes - 1)) /
                 (sharers > 1 ? multicastSaving : 1);
  if (!staging.tma) {
    gatherCycles +=
        scatterOf(factor) * bytes /
        real(factor.vectorWidth(factor.contiguous) * factor.elementBytes *
             chip.waveSize) *
        (pieceCycles + (staging.viaRegisters ? registerPieceCycles : 0));
    if (staging.converts)
      gatherCycles += elements / real(chip.waveSize) * conversionCycles;
    return;
  }
  Box box = loadBox(staging, factor, tile, sharers);
  double boxes = real(tile[box.contiguous]) / real(box.width);
  double lines = boxes * real(box.lines * sharers);
  double outside = std::max(0.0, lines - bytes * filled / lineBytes);
  copyCycles +=
      lines * lineCycles + boxes * boxCycles + outside * outsideLineCycles;
  linesOutside += outside;
}

void Model::costStep() {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  auto [m, n, k] = schedule.tile;
  double matrix = matrixPace * real(m * n * k * instruction.cycles) /
                  real(instruction.m * instruction.n * instruction.k);
  // Each wgmma reads both of its operands.
  int64_t width = columnsPerProduct(instruction, n / schedule.waves[1]);
  int64_t rowsRead = m / instruction.m * (n / width) * (instruction.m + width);
  double shared = real(tiling.staging[0].bytesFor((rowsRead + m + n) * k)) /
                  sharedBytesPerCycle;
  // A lone warp group leaves its matrix units idle while it widens its sums.
  if (instruction.mostTerms != 0)
    matrix *= schedule.waves[0] * schedule.waves[1] * tiling.occupancy > 1
                  ? std::max(1.0, 96.0 / real(k))
                  : 1 + 96.0 / real(k);

  step.busy = overlapped({matrix, shared, loadedBytes / cacheBytesPerCycle,
                          copyCycles + gatherCycles}) +
              stepCycles + (schedule.cluster > 1 ? multicastStepCycles : 0);
  double latency =
      tiling.staging[0].viaRegisters || tiling.staging[1].viaRegisters
          ? registerLoadLatency + gatherCycles
          : slotLatency / real(schedule.stages - 1);
  step.alone = overlapped({step.busy, latency, 0.7 * std::max(matrix, shared)});
}

void Model::costEpilogue() {
  auto [m, n, k] = schedule.tile;
  bool isPartial = schedule.split > 1;
  double elementBytes =
      isPartial ? real(elementBytesOf(contraction.sumType)) : 0;
  bool hasFullExtras = false;
  if (!isPartial) {
    for (const Output &output : contraction.outputs)
      elementBytes +=
          output.fold ? 0 : scatterOf(output) * real(output.elementBytes);
    for (const Operand &extra : contraction.extras)
      if (extra.isFullSize()) {
        elementBytes += 1.5 * real(extra.elementBytes);
        hasFullExtras = true;
      }
  }
  double storing = real(std::min(m, shape[M]) * std::min(n, shape[N])) *
                   elementBytes / storeBytesPerCycle *
                   (tiling.tmaStore ? 1 : 1.9);
  int64_t columns = n / schedule.waves[1];
  double rounds =
      real(m / schedule.waves[0] / tiling.instruction->m * columns) /
      real(columnsPerRound(columns));
  double waiting = hasFullExtras && !tiling.prefetchesExtras ? extraLatency : 0;
  epilogue = {2 * storing, storing + rounds * (storeRoundCycles + waiting)};
  if (schedule.kCluster > 1)
    epilogue.alone += real(4 * m * n) / exchangeBytesPerCycle;
}

double Model::cycles(int64_t tiles) const {
  double busy = real(tiles) * (steps * step.busy + epilogue.busy);
  int64_t turns = ceilDiv(tiles, tiling.occupancy);
  double loop = steps * step.alone;
  double alone =
      std::max(real(turns) * loop + epilogue.alone,
               real(ceilDiv(turns, schedule.teams)) * (loop + epilogue.alone));
  return std::max(busy, alone) + 0.1 * std::min(busy, alone);
}

double Model::computeMicroseconds() const {
  // A cluster lies within one group of units, and the least of those has 16.
  int64_t size = schedule.kCluster;
  int64_t units = size > 2 ? (chip.computeUnits / 16 - 1) * (16 / size * size)
                           : chip.computeUnits;
  return cycles(ceilDiv(workgroups, units)) / real(chip.megahertz);
}

double Model::trafficMicroseconds() const {
  double allSteps = real(workgroups) * steps;
  double share = schedule.clusterSize() > 1 ? clusterMemoryShare : memoryShare;
  return overlapped({memoryMicroseconds(contraction, chip) / share,
                     allSteps * loadedBytes / cacheBytes,
                     allSteps * linesOutside / outsideLines});
}

double Model::overheadMicroseconds() const {
  double time = launch + (schedule.cluster > 1 ? multicastLaunch : 0);
  if (schedule.split == 1)
    return time;
  double partials =
      real(shape[B]) * real(shape[M]) * real(shape[N]) * real(schedule.split);
  return time + sumsLaunch + 8 * partials / partialSumBytes;
}

} // namespace

double estimateWithWgmma(ArrayRef<Contraction> members,
                         const Schedule &schedule, ArrayRef<Tiling> tilings,
                         const Chip &chip) {
  if (members.size() == 1) {
    Model model(members[0], schedule, tilings[0], chip);
    return model.overheadMicroseconds() +
           overlapped(
               {model.computeMicroseconds(), model.trafficMicroseconds()});
  }

  // Each workgroup of a group starts cold, and takes one tile.
  double work = 0, longest = 0, tiles = 0, traffic = 0;
  for (auto [member, tiling] : llvm::zip(members, tilings)) {
    Model model(member, schedule, tiling, chip);
    work += real(tiling.tileCount()) *
            (model.cycles(tiling.occupancy) + slotLatency) /
            real(tiling.occupancy);
    tiles += real(tiling.tileCount());
    longest = std::max(longest, model.cycles(1));
    traffic += model.trafficMicroseconds();
  }
  double cycles =
      std::max(longest, work / real(chip.computeUnits) + 0.5 * work / tiles);
  return launch + overlapped({cycles / real(chip.megahertz), traffic});
}

} // namespace gemcut::schedule
