// Bounds a step of attention by its busiest unit, and by the chain of one
// wave's own work. No number here is fitted: they are the chips' published
// rates, and round guesses at latencies.

#include "gemcut/Schedule/Attention.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

/// In cycles: a round of waits in a step, and a load from memory.
constexpr double stepLatency = 200, memoryLatency = 1000;
constexpr double launchMicroseconds = 2;

/// Limits that are close together hinder each other.
double smoothMax(std::initializer_list<double> limits) {
  double sum = 0;
  for (double limit : limits)
    sum += std::pow(limit, 4);
  return std::pow(sum, 0.25);
}

struct Steps {
  double mean = 0, most = 0;
};

Steps countSteps(const Attention &attention, const AttentionTiling &tiling,
                 int64_t slices) {
  int64_t held = attention.atHints(attention.heldRows),
          streamed = attention.atHints(attention.streamedRows);
  int64_t shift = attention.op.getBottomRight() ? streamed - held : 0;
  int64_t tiles = ceilDiv(held, tiling.rows),
          samples = std::min<int64_t>(tiles, 32);
  Steps steps;
  for (int64_t sample : llvm::seq(samples)) {
    int64_t first =
        (2 * sample + 1) * tiles / (2 * samples) * tiling.rows + shift;
    int64_t from = 0, to = streamed;
    if (attention.op.getPacked() == 1 && attention.band.low)
      from = std::clamp(first + *attention.band.low, from, to);
    if (attention.op.getPacked() == 1 && attention.band.high)
      to = std::clamp(first + tiling.rows + *attention.band.high, from, to);
    auto own = static_cast<double>(
        ceilDiv(ceilDiv(to, tiling.step) - from / tiling.step, slices) *
        (attention.holdsQueries ? 1 : attention.sharers));
    steps.mean += own / static_cast<double>(samples);
    steps.most = std::max(steps.most, own);
  }
  return steps;
}

/// The cycles in which a wave turns one score of each lane into weights.
double cyclesPerScore(const Attention &attention, const Chip &chip) {
  AttendOp op = attention.op;
  double instructions = chip.convertsToBf16 ? 5 : 6;
  if (!op.getScore().empty())
    instructions +=
        static_cast<double>(op.getScore().front().getOperations().size());
  if (chip.vendor == target::Vendor::Nvidia)
    return std::max(8.0, instructions);
  // An exponential counts as four, and a wave of 64 takes four cycles for each.
  return (instructions + 3) * (chip.waveSize == 64 ? 4 : 1);
}

/// For each of `resident` workgroups on a compute unit to take a step.
double cyclesPerStep(const Attention &attention, const Schedule &schedule,
                     const AttentionTiling &tiling, const Chip &chip,
                     double resident) {
  const target::MatrixInstruction &instruction = *tiling.forScores;
  auto real = [](int64_t number) { return static_cast<double>(number); };
  double waves = real(schedule.waves[0]), bytes = bytesOf(instruction.type());
  double rows = real(tiling.rows) / waves, step = real(tiling.step);
  double depth = real(llvm::sum_of(tiling.depths)),
         columns = depth + real(llvm::sum_of(tiling.widths));

  double matrix = rows * step * columns * real(instruction.cycles) /
                  real(instruction.m * instruction.n * instruction.k);
  double vector =
      rows * step / real(instruction.lanes()) * cyclesPerScore(attention, chip);
  // Its waits, branches and addresses.
  if (tiling.specializesWarps())
    vector += rows;
  double reads = step * columns * (tiling.specializesWarps() ? rows / 64 : 1);
  if (tiling.held != AttentionTiling::Held::InRegisters)
    reads += rows * depth;
  double shared = (waves * reads * bytes + real(tiling.stepBytes)) /
                  real(4 * chip.sharedBanks);
  double cache = real(tiling.stepBytes) / real(chip.cacheBytesPerCycle);
  double perSimd =
      resident * real(tiling.threads / chip.waveSize) / real(chip.simds);

  double alone =
      tiling.lags ? std::max(matrix, matrix / 2 + vector) : matrix + vector;
  // Without producers, one stage takes a second barrier.
  alone += stepLatency * (schedule.stages == 1 ? 2 : 1);
  // Waves that meet at each step all multiply at the same time.
  if (!tiling.specializesWarps())
    alone *= std::max(1.0, waves / real(chip.simds) * 0.75);
  // A warp group with two fragments is left no registers to work ahead in.
  if (tiling.specializesWarps() && rows > 64)
    alone *= 1.5;
  // The steps whose copies are under way at once.
  double ahead = tiling.specializesWarps() ? real(schedule.stages) : 1;
  if (tiling.specializesWarps() && tiling.chunks != tiling.depths)
    ahead = real(tiling.chunkStages * tiling.chunks[0]) / depth / 2;
  return smoothMax({matrix * perSimd, vector * perSimd, shared * resident,
                    cache * resident, alone, memoryLatency / ahead}) *
         (schedule.loop == Loop::PingPong ? 0.97 : 1);
}

} // namespace

double estimateMicroseconds(const Attention &attention,
                            const Schedule &schedule,
                            const AttentionTiling &tiling, const Chip &chip) {
  int64_t work = attention.atHints(tiling.countWork(attention, schedule.split));
  int64_t perUnit = ceilDiv(work, chip.computeUnits);
  int64_t resident = std::min(perUnit, tiling.occupancy);
  double step = cyclesPerStep(attention, schedule, tiling, chip,
                              static_cast<double>(resident));
  Steps steps = countSteps(attention, tiling, schedule.split);

  // A tile waits for its first loads, unless those were fetched early, and
  // drains its last step and its stores.
  double ends = (tiling.heldStages > 1 ? 0.5 : 1.5) * memoryLatency + step / 2;
  double rounds = static_cast<double>(perUnit) / static_cast<double>(resident);
  // The last workgroups have their compute units to themselves.
  if (!tiling.specializesWarps())
    rounds = std::min(
        rounds, static_cast<double>(work) /
                        static_cast<double>(chip.computeUnits * resident) +
                    0.25);
  // Short tiles fill the gaps that long ones leave.
  if (steps.mean < 0.9 * steps.most)
    rounds = static_cast<double>(work) /
             static_cast<double>(chip.computeUnits * resident);
  double cycles =
      std::max(rounds * (steps.mean * step + ends), steps.most * step + ends);

  auto partials = static_cast<double>(partialBytes(attention, schedule.split));
  double bytes = partials;
  for (const Operand &operand : attention.inputs)
    bytes += operand.footprintBytes(attention.variant.hints);
  for (const Operand &operand : attention.outputs)
    bytes += operand.footprintBytes(attention.variant.hints);
  auto bandwidth = static_cast<double>(chip.memoryGigabytesPerSecond * 1000);
  double merging =
      partials > 0 ? launchMicroseconds + 2 * partials / bandwidth : 0;
  return launchMicroseconds + merging +
         smoothMax(
             {cycles / static_cast<double>(chip.megahertz), bytes / bandwidth});
}

} // namespace gemcut::schedule
