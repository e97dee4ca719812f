// Lists the schedules of an attention kernel, and ranks them.

#include "../Planners.h"
#include "../Ranking.h"

#include "gemcut/Schedule/Attention.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

/// Tiles of unequal length are visited longest first, within as many batches as
/// share the cache. A chiplet takes whole such groups.
static int64_t batchesTogether(const Attention &attention, const Chip &chip) {
  constexpr int64_t cacheBytes = 16 << 20, most = 4096;
  if (!attention.isUneven())
    return 1;
  int64_t bytes =
      attention.atHints(attention.streamedRows) *
      (attention.widthOf(AttendOp::K) + attention.widthOf(AttendOp::V)) *
      attention.inputs[AttendOp::K].elementBytes;
  int64_t fitting = attention.holdsQueries
                        ? cacheBytes / bytes * attention.sharers
                        : cacheBytes / bytes / attention.sharers;
  int64_t batches = attention.atHints(attention.batches);
  if (batches % chip.chiplets == 0)
    batches /= chip.chiplets;
  // A group should give every compute unit a long tile and a short one.
  constexpr int64_t usualRows = 128;
  int64_t tiles = ceilDiv(attention.atHints(attention.heldRows), usualRows);
  int64_t count =
      std::min({batches, most,
                std::max(fitting, ceilDiv(2 * chip.computeUnits / chip.chiplets,
                                          tiles))});
  while (batches % count != 0 && count < std::min(batches, most))
    ++count;
  return count;
}

/// Each of `schedules` with each of `values` in its `field`.
template <typename Value, typename Setter>
static void vary(std::vector<Schedule> &schedules, ArrayRef<Value> values,
                 Setter set) {
  std::vector<Schedule> all;
  for (const Schedule &schedule : schedules)
    for (const Value &value : values)
      set(all.emplace_back(schedule), value);
  schedules = std::move(all);
}

/// Some may be illegal.
static std::vector<Schedule> listSchedules(const Attention &attention,
                                           const MatrixInstruction &instruction,
                                           const Chip &chip,
                                           bool variesCopies) {
  bool usesWarpGroups = instruction.readsSharedMemory();
  Triple unit = smallestWaveTile(instruction);
  int64_t widest = 0;
  for (const Attention::Product &product : attention.products)
    widest = std::max(widest, attention.widthOf(product.held));
  widest = ceilDiv(widest, unit[2]) * unit[2];

  Schedule plain = {.mma = instruction.name.str(), .loop = Loop::Plain};
  plain.group = batchesTogether(attention, chip);
  std::vector<Schedule> all = {plain};
  using Numbers = SmallVector<int64_t>;
  vary<int64_t>(all, usesWarpGroups ? Numbers{1, 2, 3} : Numbers{1, 2, 4, 8},
                [](Schedule &each, int64_t waves) { each.waves = {waves, 1}; });
  vary<int64_t>(all, usesWarpGroups ? Numbers{1, 2} : Numbers{1, 2, 4},
                [&](Schedule &each, int64_t fragments) {
                  each.tile[0] = each.waves[0] * fragments * unit[0];
                });
  vary<int64_t>(all,
                usesWarpGroups ? Numbers{16, 32, 48, 64, 80, 96, 112, 128, 160,
                                         176, 192, 208, 256}
                               : Numbers{16, 32, 64, 128},
                [](Schedule &each, int64_t step) { each.tile[1] = step; });
  // Wide heads may not fit otherwise.
  Numbers depths = {widest};
  if (widest * bytesOf(instruction.type()) > (usesWarpGroups ? 512 : 256))
    depths.push_back(64);
  vary<int64_t>(all, depths,
                [](Schedule &each, int64_t depth) { each.tile[2] = depth; });
  vary<int64_t>(all, usesWarpGroups ? Numbers{2, 3} : Numbers{1, 2},
                [](Schedule &each, int64_t stages) { each.stages = stages; });
  if (usesWarpGroups)
    vary<Loop>(all, {Loop::Plain, Loop::Interleaved, Loop::PingPong},
               [](Schedule &each, Loop loop) { each.loop = loop; });
  if (chip.loadsToShared && variesCopies)
    vary<Loads>(all, {Loads::Dma, Loads::Registers},
                [](Schedule &each, Loads loads) {
                  each.loads = loads;
                  each.reads = Reads::Transposed;
                });
  return all;
}

/// Slices only help tiles that are too few to keep the chip busy.
static SmallVector<int64_t> listSplits(const Attention &attention,
                                       const AttentionTiling &tiling,
                                       const Chip &chip) {
  int64_t tiles = attention.atHints(tiling.countWork(attention, 1));
  int64_t steps =
      ceilDiv(attention.atHints(attention.streamedRows), tiling.step);
  SmallVector<int64_t> splits = {1};
  for (int64_t slices : {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64})
    if (tiles * splits.back() < 2 * chip.computeUnits * tiling.occupancy &&
        usableSlices(steps, slices) > splits.back())
      splits.push_back(usableSlices(steps, slices));
  return splits;
}

llvm::Expected<std::vector<Schedule>>
rankSchedules(const Attention &attention, const Chip &chip,
              const Constraints &constraints) {
  Schedule given;
  if (llvm::Error error = given.update(constraints.fields))
    return error;
  const MatrixInstruction *instruction = chip.findInstruction(given.mma);
  bool hasTile = setsAny(constraints.fields, {"tile", "waves"});
  bool hasSplit =
      constraints.splitK > 0 || setsAny(constraints.fields, {"split"});
  auto fitsWorkspace = [&](int64_t slices) {
    // Partial results grow with dynamic sizes, past any cap.
    return slices == 1 || constraints.maxWorkspaceBytes < 0 ||
           (!attention.variant &&
            partialBytes(attention, slices) <= constraints.maxWorkspaceBytes);
  };

  std::vector<std::tuple<bool, double, Schedule>> ranked;
  std::string firstReason;
  llvm::StringSet<> seen;
  for (Schedule &schedule : listSchedules(
           attention,
           instruction ? *instruction : *chooseInstruction(attention, chip),
           chip, !hasTile)) {
    Loop listed = schedule.loop;
    if (constraints.splitK > 0)
      schedule.split = constraints.splitK;
    llvm::cantFail(schedule.update(constraints.fields));
    schedule.loop = schedule.loop == Loop::Auto ? listed : schedule.loop;
    while (!fitsWorkspace(schedule.split))
      schedule.split /= 2;
    if (!constraints.fields.empty() && !seen.insert(schedule.str()).second)
      continue;
    llvm::Expected<AttentionTiling> tiling =
        planTiling(attention, schedule, chip);
    if (!tiling) {
      std::string reason = llvm::toString(tiling.takeError());
      firstReason = firstReason.empty() ? reason : firstReason;
      continue;
    }
    // One that would spill comes last, and the least greedy of those first.
    int64_t limit =
        registerLimit(*tiling, chip) * constraints.registerPercent / 100;
    if (tiling->registers > limit) {
      ranked.emplace_back(true, tiling->registers - limit, schedule);
      continue;
    }
    for (int64_t slices : hasSplit ? SmallVector<int64_t>{schedule.split}
                                   : listSplits(attention, *tiling, chip)) {
      schedule.split = slices;
      if (fitsWorkspace(slices))
        ranked.emplace_back(
            false, estimateMicroseconds(attention, schedule, *tiling, chip),
            schedule);
    }
  }
  if (ranked.empty())
    return illegal(firstReason);

  std::ranges::stable_sort(ranked, {}, [](const auto &entry) {
    return std::pair(std::get<bool>(entry), std::get<double>(entry));
  });
  std::vector<Schedule> schedules;
  for (auto &[spills, microseconds, schedule] : ranked)
    if (!spills || schedules.empty())
      schedules.push_back(std::move(schedule));
  return schedules;
}

} // namespace gemcut::schedule
