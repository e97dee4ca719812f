// Lists and scores the schedules of a pair. Both build on those of its first
// GEMM alone.

#include "Candidates.h"
#include "CostModel.h"
#include "Ranking.h"

#include "Target/AMDGPU/Schedule/AmdCostModel.h"

#include "gemcut/Models/Record.h"

#include "llvm/ADT/StringSet.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

/// The cycles that so many `instructions` for each element of a tile add to its
/// `gemms` main loops. Those of other waves on the unit hide some.
double exposedCycles(double instructions, int64_t gemms,
                     const Schedule &schedule, const Tiling &tiling,
                     const Chip &chip) {
  const target::MatrixInstruction &unit = *tiling.instruction;
  double elements = real(tiling.tile[M] * tiling.tile[N]);
  double cycles = instructions * elements / real(32 * chip.simds);
  if (schedule.teams > 1)
    cycles -= real(gemms) * elements * real(tiling.counts[K] * tiling.tile[K]) *
              real(unit.cycles) / real(unit.m * unit.n * unit.k);
  return std::max(cycles, 0.0) / real(tiling.occupancy);
}

double microsecondsFor(double cyclesPerTile, const Tiling &tiling,
                       const Chip &chip) {
  return real(ceilDiv(tiling.tileCount().staticValue(), chip.computeUnits)) *
         cyclesPerTile / real(chip.megahertz);
}

/// As one GEMM whose tile has the columns, or the rows, of both.
double estimateGated(const Pair &pair, const Pair::Plan &plan,
                     const Chip &chip) {
  unsigned own = 1 - pair.sharedSide;
  const Contraction &both = pair.parts[1];
  Schedule schedule = plan.schedules[1];
  Tiling tiling = plan.tilings[1];
  schedule.tile[own] *= 2;
  tiling.tile[own == 0 ? M : N] *= 2;
  // SiLU has two transcendentals, which issue at an eighth of the rate, and
  // about eight other instructions.
  constexpr double instructions = 2 * 8 + 8;
  double gating = microsecondsFor(
      exposedCycles(instructions, 2, schedule, plan.tilings[1], chip), tiling,
      chip);
  double ownBytes = pair.parts[0].operands[own].footprintBytes();
  if (chip.vendor == target::Vendor::Amd) {
    LaunchDemand demand = demandOf(both, schedule, tiling, chip);
    demand.traffic.operands += ownBytes;
    return predictMicroseconds(demand, chip) + gating;
  }
  // The first's own operand takes its share of the bandwidth.
  Chip slower = chip;
  double bandwidth = real(chip.memoryGigabytesPerSecond);
  double bytes = memoryMicroseconds(both, chip) * bandwidth * 1e3;
  slower.memoryGigabytesPerSecond =
      std::llround(std::ceil(bandwidth * bytes / (bytes + ownBytes)));
  return estimateMicroseconds(both, schedule, tiling, slower) + gating;
}

/// As the two GEMMs in turn, on the compute units that the second keeps busy.
double estimateChain(const Pair &pair, const Pair::Plan &plan,
                     const Chip &chip) {
  int64_t tiles = plan.tilings[1].tileCount().staticValue();
  Chip busy = chip;
  busy.computeUnits = ceilDiv(tiles, ceilDiv(tiles, chip.computeUnits));
  Tiling first = plan.tilings[0];
  first.occupancy =
      std::min(first.occupancy, ceilDiv(tiles, chip.computeUnits));
  double second = estimateMicroseconds(pair.parts[1], plan.schedules[1],
                                       plan.tilings[1], chip);
  if (chip.vendor == target::Vendor::Amd)
    return predictMicroseconds(
               demandOf(pair.parts[0], plan.schedules[0], first, busy), chip) +
           second - AmdModel::of(chip.name, chip.computeUnits).launch;
  return estimateMicroseconds(pair.parts[0], plan.schedules[0], first, busy) +
         second - launchMicroseconds(first);
}

/// As the GEMM, and a few instructions for each element and reduction.
double estimateNorm(const Pair &pair, const Pair::Plan &plan,
                    const Chip &chip) {
  constexpr double instructions = 5, exchangeCycles = 300;
  const Tiling &tiling = plan.tilings[0];
  int64_t across = tiling.counts[N].staticValue();
  Chip usable = chip;
  usable.computeUnits = unitsInClusters(chip, across);
  double reductions = real(pair.parts[0].rowReductions);
  double cycles = reductions * exchangeCycles +
                  exposedCycles((reductions + 1) * instructions, 1,
                                plan.schedules[0], tiling, chip);
  // A cluster takes one tile, so nothing hides its first loads.
  if (across > 1)
    cycles +=
        modelRecordOf(chip.name)["clusterStartCycles"] / real(tiling.occupancy);
  return estimateMicroseconds(pair.parts[0], plan.schedules[0], tiling,
                              usable) +
         microsecondsFor(cycles, tiling, usable);
}

/// As the two in turn, on a compute unit for each column of tiles.
double estimateGather(const Pair &pair, const Pair::Plan &plan,
                      const Chip &chip) {
  Tiling first = plan.tilings[0];
  int64_t columns = first.counts[N].staticValue(),
          together = ceilDiv(columns, chip.computeUnits);
  Chip busy = chip;
  busy.computeUnits = ceilDiv(columns, together);
  first.occupancy = std::min(first.occupancy, together);
  // Each round of the gather waits for its indices, and then for its rows.
  constexpr double roundCycles = 1200;
  const Tiling &last = plan.tilings[1];
  double gathering = roundCycles * real(last.counts[B] * last.counts[K]) *
                     real(ceilDiv(together, first.occupancy)) /
                     real(chip.megahertz);
  return gathering +
         (chip.vendor == target::Vendor::Amd
              ? predictMicroseconds(
                    demandOf(pair.parts[0], plan.schedules[0], first, busy),
                    chip)
              : estimateMicroseconds(pair.parts[0], plan.schedules[0], first,
                                     busy));
}

/// The tiling with the kernel's registers and shared memory.
const Tiling &wholeKernelOf(const Pair &pair, const Pair::Plan &plan) {
  return pair.kind == Pair::Kind::Gather ? plan.tilings.front()
                                         : plan.tilings.back();
}

/// The tiles and waves that suit the pair, in place of those of `alone`.
SmallVector<Schedule, 4> adapt(const Pair &pair, const Schedule &alone,
                               const target::MatrixInstruction &instruction) {
  SmallVector<Schedule, 4> all;
  int64_t waves = llvm::product_of(alone.waves);
  if (pair.kind == Pair::Kind::Gated) {
    all.assign(2, alone);
    all[1].tile[1 - pair.sharedSide] /= 2;
  } else if (pair.kind == Pair::Kind::Chain) {
    all.assign(2, alone);
    all[1].waves = {waves, 1};
  } else if (instruction.readsSharedMemory() ||
             pair.kind == Pair::Kind::Gather) {
    all.push_back(alone);
    all[0].group = alone.cluster;
  } else {
    int64_t narrowest = smallestWaveTile(instruction)[1];
    for (int64_t across = 1; across <= waves; across *= 2) {
      Schedule &wide = all.emplace_back(alone);
      wide.waves = {waves / across, across};
      wide.tile[1] =
          roundUp(pair.parts[0].shape()[N], across * narrowest).staticValue();
      wide.group = 1;
    }
  }
  return all;
}

class PairRanking {
public:
  PairRanking(const Pair &pair, const Chip &chip,
              const Constraints &constraints)
      : pair(pair), chip(chip), constraints(constraints) {}

  llvm::Expected<std::vector<Ranked>> run();

private:
  std::optional<Pair::Plan> add(const Schedule &schedule);
  /// Also adds the most stages for one workgroup a unit, and for two.
  void addWithStages(Schedule schedule);

  const Pair &pair;
  const Chip &chip;
  const Constraints &constraints;
  std::vector<Ranked> ranked;
  llvm::StringSet<> seen;
  std::string lastReason = "the chip has no matrix instruction for it";
};

std::optional<Pair::Plan> PairRanking::add(const Schedule &schedule) {
  if (!seen.insert(schedule.str()).second)
    return std::nullopt;
  llvm::Expected<Pair::Plan> plan = pair.plan(schedule, chip);
  if (!plan) {
    lastReason = llvm::toString(plan.takeError());
    return std::nullopt;
  }
  const Tiling &tiling = wholeKernelOf(pair, *plan);
  int64_t lacking = std::max<int64_t>(
      0, tiling.registers -
             tiling.registerLimit * constraints.registerPercent / 100);
  auto *estimate = pair.kind == Pair::Kind::Gated   ? estimateGated
                   : pair.kind == Pair::Kind::Chain ? estimateChain
                   : pair.kind == Pair::Kind::Norm  ? estimateNorm
                                                    : estimateGather;
  ranked.push_back({0, lacking, estimate(pair, *plan, chip), schedule});
  return std::move(*plan);
}

void PairRanking::addWithStages(Schedule schedule) {
  constexpr int64_t mostStages = 8;
  schedule.stages = 2;
  std::optional<Pair::Plan> plan = add(schedule);
  if (!plan)
    return;
  const Tiling &tiling = wholeKernelOf(pair, *plan);
  int64_t reserved = chip.sharedBytesPerUnit - chip.sharedBytesPerWorkgroup;
  for (int64_t occupancy = 1;
       occupancy <= std::min<int64_t>(tiling.occupancy, 2); ++occupancy) {
    int64_t spare =
        chip.sharedBytesPerUnit / occupancy - reserved - tiling.sharedBytes;
    schedule.stages = std::min(2 + spare / plan->stageBytes, mostStages);
    add(schedule);
  }
}

llvm::Expected<std::vector<Ranked>> PairRanking::run() {
  StringRef fields = constraints.fields;
  if (llvm::Error error = Schedule().update(fields))
    return error;
  if (constraints.splitK > 1 || setsAny(fields, {"threads", "block", "patch"}))
    return llvm::createStringError(
        "a pair takes no split, threads, block or patch");
  for (const Schedule &alone : listCandidates(pair.parts[0], chip)) {
    if (alone.isDirect() || alone.kCluster > 1 || alone.streamK ||
        alone.taps > 1 || alone.halo || alone.async != Sides::None ||
        alone.wideStores)
      continue;
    const target::MatrixInstruction &unit = *chip.findInstruction(alone.mma);
    for (Schedule schedule : adapt(pair, alone, unit)) {
      if (setsAny(fields, {"tile", "waves"}))
        clearUnprinted(schedule);
      cantFail(schedule.update(fields));
      if (unit.readsSharedMemory() && !setsAny(fields, {"stages"}))
        addWithStages(schedule);
      else
        add(schedule);
    }
  }
  if (ranked.empty())
    return llvm::createStringError(
        "no legal schedule on " + chip.name +
        (fields.empty() ? "" : " has " + fields.str()) + ": " + lastReason);
  llvm::stable_sort(ranked);
  return std::move(ranked);
}

} // namespace

llvm::Expected<std::vector<Ranked>> rankPair(const Pair &pair, const Chip &chip,
                                             const Constraints &constraints) {
  if (!pair.parts[0].variant)
    return PairRanking(pair, chip, constraints).run();
  // What is legal at the hints need not be at every size.
  for (bool unaligned : {false, true}) {
    Pair typical = pair.atHints(unaligned);
    auto ranked = PairRanking(typical, chip, constraints).run();
    if (!ranked)
      return ranked;
    std::erase_if(*ranked, [&](const Ranked &entry) {
      return !llvm::expectedToOptional(pair.plan(entry.schedule, chip));
    });
    if (!ranked->empty())
      return ranked;
  }
  return llvm::createStringError("no schedule of the pair suits every size");
}

} // namespace gemcut::schedule
