#include "WorkgroupCost.h"

#include "Schedule/CostModel.h"
#include "Schedule/Planners.h"
#include "Schedule/ReductionCost.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/BlockLoads.h"
#include "gemcut/Schedule/MatrixCycles.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {
namespace {

/// The first-level cache holds so many lines. In a cycle it looks up one, moves
/// so many bytes, and takes the addresses of so many lanes.
constexpr double cachedLines = 256, cacheWidth = 64, cacheLanes = 16;
constexpr int64_t unitBytes = 16;
constexpr double storedBytesPerCycle = 128, barrierCycles = 40;

/// Of a whole workgroup.
struct Accesses {
  double instructions = 0, cacheCycles = 0;

  void add(const Kernel &kernel, double count, double laneBytes, double lines) {
    double lanes = real(kernel.chip.waveSize);
    instructions += count;
    cacheCycles += count * std::max({lines, lanes / cacheLanes,
                                     lanes * laneBytes / cacheWidth});
  }
};

/// In a step. Some lines are still there from the steps before.
double missedBytes(const Kernel &kernel) {
  auto bytesOver = [&](int64_t steps) {
    Shape block = kernel.tiling.tile;
    block[K] *= steps;
    double bytes = 0;
    for (auto [side, lines] : llvm::enumerate(kernel.lines))
      if (!kernel.contraction.operands[side].isOnChip)
        bytes += lines.bytesOf(kernel.boxOf(side, block));
    return bytes;
  };
  double one = bytesOver(1), room = cachedLines * kernel.model.lineBytes;
  if (one == 0 || one > room)
    return one;
  int64_t steps = std::clamp<int64_t>(kernel.steps, 1, 4);
  return bytesOver(steps) / real(steps);
}

/// How often a step waits for a whole latency, since only so many bytes can be
/// under way.
double flightsOf(const Kernel &kernel, double missed) {
  return std::ceil(missed / kernel.model.bytesInFlight);
}

class MatrixStep {
public:
  explicit MatrixStep(const Kernel &kernel);
  PhaseCost cost() const;

private:
  void addCopy(unsigned side);
  void addScales(unsigned side);
  void addSumScales(unsigned side);
  /// Of a wave, to mask padding. Where k's innermost digit is whole steps,
  /// they run once for all of those; elsewhere each lane also counts its k.
  double maskInstructions(const MatrixOperand &operand, double pieces) const;
  /// The cycles of the MMAs that run while the tiles are stored.
  double deferredCycles() const;
  double alone(double latency) const;

  const Kernel &kernel;
  const Schedule &schedule;
  const Tiling &tiling;
  const target::Chip &chip;
  Accesses loads;
  /// Vector instructions of a wave: around its stores, and anywhere.
  double filling = 0, masking = 0;
  double matrix, writes, reads, missed;
  int64_t slotBytes;
  /// It then starts all its loads at once, and soon needs what they bring.
  bool roundsEarly = false;
};

MatrixStep::MatrixStep(const Kernel &kernel)
    : kernel(kernel), schedule(kernel.schedule), tiling(kernel.tiling),
      chip(kernel.chip), missed(missedBytes(kernel)),
      slotBytes(tiling.slotBytes(0) + tiling.slotBytes(1)) {
  const target::MatrixInstruction &unit = *tiling.instruction;
  double mmas = real(llvm::product_of(schedule.tile) * schedule.taps) /
                real(unit.m * unit.n * unit.k * kernel.waves());
  matrix = kernel.onEachSimd(mmas) / kernel.slot() *
           real(cyclesOf(unit, tiling.staging[0].type, tiling.staging[1].type));
  writes = real(slotBytes) / storedBytesPerCycle;
  reads = real(tiling.slotBytes(0) * schedule.waves[1] +
               tiling.slotBytes(1) * schedule.waves[0]) /
          real(4 * chip.sharedBanks);
  // With two slots, each address in LDS takes an addition.
  if (schedule.stages > 1)
    masking = real(2 + 2 * (tiling.tile[K] / smallestWaveTile(unit)[2]));
  // A packed FMA scales two partial sums, and adds them.
  if (scalesSums(kernel.contraction, unit))
    masking += real(tiling.copiesPerStep * tiling.tile[M] * tiling.tile[N]) /
               real(2 * tiling.threads);
  for (unsigned side : {0, 1})
    if (!kernel.contraction.operands[side].isOnChip)
      addCopy(side);
}

void MatrixStep::addCopy(unsigned side) {
  const MatrixOperand &operand = kernel.contraction.operands[side];
  const Staging &staging = tiling.staging[side];
  Triple box = kernel.boxOf(side, tiling.tile);
  Group along = operand.contiguous, across = along == Cols ? Rows : Cols;
  int64_t width = std::gcd(operand.vectorWidth(along), box[along]);
  int64_t unit = unitBytes / operand.elementBytes;
  bool transposes = staging.kMajor && along == Rows;

  // A thread takes 16 bytes. To transpose, its wave spreads over more lines.
  Triple ofWave = {1, 1, 1};
  ofWave[along] = std::min(box[along], unit * (transposes ? 8 : chip.waveSize));
  ofWave[across] = ceilDiv(unit * chip.waveSize, ofWave[along]);
  double elements = real(llvm::product_of(box)) / real(tiling.threads);
  double pieces = std::ceil(elements / real(unit)) * real(unit / width);
  loads.add(kernel, pieces * real(kernel.waves()),
            real(width * operand.elementBytes),
            std::min(kernel.lines[side].linesOf(ofWave), real(chip.waveSize)));

  if (appliesScales(operand, *tiling.instruction))
    addScales(side);
  if (scalesSums(operand, *tiling.instruction))
    addSumScales(side);
  masking += maskInstructions(operand, pieces);
  if (width * operand.elementBytes < 4)
    filling += 0.75 * pieces;
  else if (transposes && bytesOf(staging.type) <= 2)
    filling += elements * (bytesOf(staging.type) == 2 ? 0.5 : 2);
  if (staging.converts && operand.prologue &&
      !scalesSums(operand, *tiling.instruction)) {
    filling += 3.5 * elements;
  } else if (staging.converts || staging.roundsToTf32) {
    masking += (staging.converts ? 3.5 : 3) * elements;
    roundsEarly = true;
  }
}

/// Each wave loads its own, a byte for each lane and MMA operand.
void MatrixStep::addScales(unsigned side) {
  const target::MatrixInstruction &unit = *tiling.instruction;
  const Operand &scales = kernel.contraction.operands[side].prologueOperands[0];
  CacheLines lines(scales, static_cast<int64_t>(kernel.model.lineBytes));
  Triple tile = tiling.operandTile(side);
  int64_t width = scalesPerLoad(scales, schedule, tiling, side);
  loads.add(kernel,
            real(llvm::product_of(tile) * schedule.waves[1 - side]) /
                real(unit.m * unit.k * width),
            real(width), lines.linesOf({1, unit.m, unit.k}));
  missed += lines.bytesOf(tile);
  // Each is widened, and moved into the register of the step before.
  masking += 2 * real(llvm::product_of(tile)) /
             real(schedule.waves[side] * unit.m * unit.k * width);
}

/// Each wave loads one for each fragment of rows, unless a block has them all.
void MatrixStep::addSumScales(unsigned side) {
  const Operand &scales = kernel.contraction.operands[side].prologueOperands[0];
  int64_t rows = tiling.operandTile(side)[Rows], lanes = tiling.instruction->m;
  bool isShared = scales.flat.repeatsAlong(Rows) % rows == 0;
  double each = real(tiling.copiesPerStep *
                     (isShared ? 1 : rows / schedule.waves[side] / lanes));
  loads.add(kernel, each * real(kernel.waves()), real(scales.elementBytes),
            isShared ? 1 : real(lanes));
  masking += each;
}

double MatrixStep::maskInstructions(const MatrixOperand &operand,
                                    double pieces) const {
  constexpr double cursorInstructions = 12;
  const Sizes &digits = operand.flat.extents[Cols];
  if (digits.size() == 1)
    return 0;
  int64_t inner = digits.back().staticValue(), depth = tiling.tile[K];
  // The planes of a window share their compares.
  double each = masksOf(operand) == 0 ? 0 : schedule.taps > 1 ? 1 : 2;
  return inner % depth == 0 ? pieces * each * real(depth) / real(inner)
                            : pieces * (each + 1) + cursorInstructions;
}

double MatrixStep::deferredCycles() const {
  if (tiling.loop == Loop::Plain)
    return 0;
  // Their operands must stay in registers.
  int64_t rounds = tiling.tile[K] / smallestWaveTile(*tiling.instruction)[2];
  double share =
      tiling.registers + tiling.operandRegisters / 2 > tiling.registerLimit
          ? 0.5 / real(rounds)
          : 0.4;
  return std::min(1.5 * writes, share * matrix);
}

double MatrixStep::alone(double latency) const {
  double flights = flightsOf(kernel, missed), issue = kernel.onEachSimd(1);
  double perWave = loads.instructions / real(kernel.waves());
  // A vector instruction delays the next MMA, unless another wave has one.
  double masks = masking * issue * (kernel.waves() > chip.simds ? 0.5 : 1);
  if (schedule.loads == Loads::Dma) {
    double computing =
        overlapped({matrix, 0.8 * (reads + writes)}) + masks + barrierCycles;
    double loading = std::max(
        loads.cacheCycles / flights,
        flights > 1 ? 0 : matrix / (kernel.waves() > chip.simds ? 4 : 2));
    return std::max(computing + (flights - 1) * 0.7 * latency,
                    flights * latency + loading + barrierCycles);
  }

  double storing = std::max(writes, filling * issue + perWave * kernel.slot());
  double deferred = deferredCycles();
  double multiplying = std::max(matrix - deferred, reads) + masks;
  double barriers = barrierCycles * (schedule.stages == 1 ? 2 : 1.5);
  if (tiling.loop == Loop::Plain)
    return storing + barriers + (flights - 1) * latency +
           std::max(multiplying + 2 * kernel.model.ldsLatency,
                    latency + loads.cacheCycles / flights);
  double computing = std::max(storing, deferred) + multiplying + barriers;
  if (roundsEarly)
    computing += (flights - 1) * latency + std::max(0.0, latency - matrix / 2);
  return std::max(
      {computing,
       std::max(1.0, missed / kernel.model.bytesInFlight) * latency +
           loads.cacheCycles / 2,
       latency + storing / 2, loads.cacheCycles});
}

PhaseCost MatrixStep::cost() const {
  double share = std::min(1.0, real(kernel.waves()) / real(chip.simds));
  double vector = kernel.onEachSimd(filling + masking) * share;
  // RDNA multiplies on its vector ALU. On CDNA, vector instructions come in
  // bursts, during which the matrix unit runs dry.
  double port = vector + share * matrix * (chip.waveSize == 64 ? 0.7 : 1);
  return {.matrix = matrix * share,
          .vector = vector,
          .busy = std::max({matrix * share, port, reads + writes,
                            loads.cacheCycles, missed / cacheWidth}),
          .alone = atLatencies([&](double latency) { return alone(latency); }),
          .missed = missed};
}

/// The threads of one wave, along each dimension of a direct schedule.
Shape lanesOf(const Kernel &kernel) {
  Shape lanes = {};
  int64_t left = kernel.chip.waveSize;
  for (Dim dim : kernel.contraction.contiguityOrder()) {
    lanes[dim] = std::min(left, kernel.schedule.threads[dim]);
    left /= lanes[dim];
  }
  return lanes;
}

Shape timesEach(Shape block, const Shape &factors) {
  for (auto [size, factor] : llvm::zip(block, factors))
    size *= factor;
  return block;
}

/// Each step loads, waits, and multiplies.
PhaseCost costOfDirectStep(const Kernel &kernel) {
  constexpr double loopInstructions = 6;
  const Schedule &schedule = kernel.schedule;
  Shape ofWave = timesEach(schedule.block, lanesOf(kernel));
  Accesses loads;
  double instructions =
      real(llvm::product_of(schedule.block) * schedule.taps) + loopInstructions;
  for (auto [side, operand] : llvm::enumerate(kernel.contraction.operands)) {
    Triple block = kernel.boxOf(side, schedule.block);
    const CacheLines &lines = kernel.lines[side];
    double elements = real(llvm::product_of(block));
    double pieces = elements / real(widestRun(operand, block).second);
    double masks = 2 * pieces * real(masksOf(operand));
    if (kernel.tiling.patch) {
      BlockLoads distinct = BlockLoads::of(operand, block).value();
      elements = real(distinct.countElements());
      pieces = real(std::max<int64_t>(distinct.countLoads(), 1));
      masks = real(distinct.countCheckedLoads());
    }
    loads.add(kernel, pieces * real(kernel.waves()),
              elements / pieces * real(operand.elementBytes),
              lines.linesOf(kernel.boxOf(side, ofWave)) /
                  std::floor(lines.linesOf(block)));
    double widening = operand.elementBytes == 1   ? 2
                      : operand.elementBytes == 2 ? 0.75
                                                  : 0;
    instructions += pieces + masks + elements * widening;
  }
  double missed = missedBytes(kernel), issue = kernel.onEachSimd(instructions);
  double vector = instructions * kernel.slot() * real(kernel.waves()) /
                  real(kernel.chip.simds);
  double cache = std::max(loads.cacheCycles, missed / cacheWidth);
  return {.vector = vector,
          .busy = std::max(vector, cache),
          .alone = atLatencies([&](double latency) {
            return flightsOf(kernel, missed) * latency +
                   overlapped({issue, cache});
          }),
          .missed = missed};
}

} // namespace

Kernel::Kernel(const Contraction &contraction, const Schedule &schedule,
               const Tiling &tiling, const target::Chip &chip,
               const AmdModel &model)
    : contraction(contraction), schedule(schedule), tiling(tiling), chip(chip),
      model(model), steps(shareOf(schedule, tiling).steps) {
  for (const MatrixOperand &operand : contraction.operands)
    lines.emplace_back(operand, static_cast<int64_t>(model.lineBytes));
}

double Kernel::onEachSimd(double instructions) const {
  return instructions * slot() * real(ceilDiv(waves(), chip.simds));
}

Triple Kernel::boxOf(unsigned side, const Shape &block) const {
  const MatrixOperand &operand = contraction.operands[side];
  Triple box = tiling.window.blockOf(side, block);
  box[operand.contiguous] = std::max<int64_t>(
      1, operand.toStored(operand.contiguous, box[operand.contiguous]));
  return box;
}

PhaseCost costOfStep(const Kernel &kernel) {
  if (kernel.contraction.operands.empty())
    return {};
  return kernel.schedule.isDirect() ? costOfDirectStep(kernel)
                                    : MatrixStep(kernel).cost();
}

PhaseCost costOfEpilogue(const Kernel &kernel) {
  const Contraction &contraction = kernel.contraction;
  const Schedule &schedule = kernel.schedule;
  const Tiling &tiling = kernel.tiling;
  // A lane of a matrix kernel has eight neighbours in each of 16 rows.
  Triple ofLane = {1, 1, 8}, ofWave = {1, 16, kernel.chip.waveSize / 2};
  if (schedule.isDirect()) {
    ofLane = select(schedule.block, dimsOfOutput);
    ofWave = select(timesEach(schedule.block, lanesOf(kernel)), dimsOfOutput);
  }
  Triple tile = select(tiling.tile, dimsOfOutput);
  double elements = real(llvm::product_of(tile)), filled = elements;
  Shape shape = contraction.staticShape();
  for (Dim dim : dimsOfOutput)
    filled *= std::min(1.0, real(shape[dim]) /
                                real(tiling.counts[dim] * tiling.tile[dim]));

  PhaseCost cost;
  Accesses accesses;
  auto add = [&](const Operand &operand, int64_t elementBytes, bool stores) {
    int64_t width =
        std::min(widestRun(operand, ofLane).second, unitBytes / elementBytes);
    CacheLines units(operand, static_cast<int64_t>(cacheWidth) *
                                  operand.elementBytes / elementBytes);
    double count = elements / real(width * kernel.chip.waveSize);
    double touched = units.linesOf(ofWave) / std::floor(units.linesOf(ofLane));
    accesses.add(kernel, count, real(width * elementBytes), touched);
    if (!stores) {
      cost.missed += filled * real(elementBytes);
      return;
    }
    cost.stored += filled * real(elementBytes);
    cost.passed += count * touched * cacheWidth * filled / elements;
  };
  bool isPartial = schedule.split > 1;
  for (const Output &output : contraction.outputs)
    if (!output.isOnChip && (&output == &contraction.output() ||
                             (!isPartial && output.isFullSize())))
      add(output,
          isPartial ? elementBytesOf(contraction.accumulatorType)
                    : output.elementBytes,
          true);
  for (const Operand &operand : contraction.epilogueOperands)
    if (!isPartial && operand.isFullSize())
      add(operand, operand.elementBytes, false);

  bool awaitsVectors = !isPartial && !contraction.epilogueOperands.empty() &&
                       (!tiling.prefetchesVectors || bool(tiling.partials));
  double waits = std::max(flightsOf(kernel, cost.missed), real(awaitsVectors));

  // Those that find the tile count here too.
  constexpr double addressInstructions = 50;
  // Lanes put the accumulators of transposing reads back in order.
  double perLane = schedule.isDirect() ? real(llvm::product_of(ofLane))
                                       : elements / real(tiling.threads);
  double instructions = addressInstructions +
                        perLane * (tiling.staging[1].kMajor ? 1.5 : 2.5) +
                        2 * accesses.instructions / real(kernel.waves());
  double joins = 0;
  if (schedule.isDirect()) {
    joins = std::log2(real(schedule.threads[K]));
    instructions += 2 * perLane * joins;
    joins +=
        real(contraction.rowReductions) * std::log2(real(schedule.threads[N]));
  }
  double issue = kernel.onEachSimd(instructions);
  cost.vector = instructions * kernel.slot() * real(kernel.waves()) /
                real(kernel.chip.simds);
  cost.busy = std::max(cost.vector, accesses.cacheCycles);
  cost.alone = atLatencies([&](double latency) {
    return overlapped({issue, accesses.cacheCycles}) +
           joins * kernel.model.ldsLatency + (1 + waits) * latency;
  });
  return cost;
}

} // namespace gemcut::schedule
