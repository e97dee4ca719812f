#include "gemcut/Schedule/Search.h"

#include "Candidates.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/CostModel.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

int64_t usableSlices(int64_t steps, int64_t wanted) {
  return steps == 0 ? 1 : ceilDiv(steps, ceilDiv(steps, wanted));
}

/// The numbers of slices to try: the one asked for, or those that fill the
/// chip.
static llvm::SmallSetVector<int64_t, 8>
listSplits(const Contraction &contraction, const Tiling &tiling,
           const Chip &chip, int64_t asked, int64_t maxWorkspaceBytes) {
  Shape shape = contraction.shape();
  // The slices are one dimension of the grid.
  int64_t most = contraction.factors.size() == 2 ? 65535 : 1;
  if (maxWorkspaceBytes >= 0)
    most = std::min(most,
                    maxWorkspaceBytes / elementBytesOf(contraction.sumType) /
                        std::max<int64_t>(1, shape[B] * shape[M] * shape[N]));

  llvm::SmallSetVector<int64_t, 8> splits;
  auto add = [&](int64_t wanted) {
    splits.insert(usableSlices(tiling.counts[K],
                               std::max<int64_t>(1, std::min(wanted, most))));
  };
  add(asked);
  if (asked != 0)
    return splits;
  int64_t room = chip.computeUnits * tiling.occupancy;
  for (int64_t workgroups : {chip.computeUnits / 4, chip.computeUnits / 2,
                             chip.computeUnits, room, 2 * room})
    add(workgroups / std::max<int64_t>(1, tiling.tileCount()));
  return splits;
}

/// Whether `fields` sets the field `name`.
static bool sets(StringRef fields, StringRef name) {
  return llvm::any_of(llvm::split(fields, ','), [&](StringRef item) {
    return item.split('=').first.trim() == name;
  });
}

/// Whether matrix units would have next to nothing to do.
static bool isThin(const Contraction &contraction) {
  Shape shape = contraction.shape();
  return contraction.factors.size() < 2 || std::min(shape[M], shape[N]) < 8;
}

llvm::Expected<std::vector<Schedule>>
rankSchedules(const Contraction &contraction, const Chip &chip,
              const Constraints &constraints) {
  Schedule given;
  if (llvm::Error error = given.update(constraints.fields))
    return error;
  StringRef fields =
      contraction.factors.size() == 2 ? StringRef(constraints.fields) : "";
  int64_t askedSplit = sets(fields, "split") ? given.split : constraints.splitK;
  auto setsAny = [&](ArrayRef<StringRef> names) {
    return llvm::any_of(names,
                        [&](StringRef name) { return sets(fields, name); });
  };
  bool wantsDirect = setsAny({"threads", "block"}) ||
                     (sets(fields, "mma") && given.isDirect());
  bool wantsMatrix = setsAny({"tile", "waves", "stages", "cluster", "group"}) ||
                     (sets(fields, "mma") && !given.isDirect());
  if (wantsDirect && wantsMatrix)
    return llvm::createStringError("threads and block belong to mma=none; "
                                   "tile, waves, stages, cluster and "
                                   "group belong to a matrix instruction");

  // By the registers that they are expected to lack, and then by their
  // estimate.
  std::vector<std::tuple<int64_t, double, Schedule>> ranked;
  llvm::StringSet<> seen;
  std::string lastReason;
  for (Schedule schedule : listCandidates(contraction, chip)) {
    if (schedule.isDirect()
            ? !wantsDirect && (wantsMatrix || !isThin(contraction))
            : wantsDirect)
      continue;
    cantFail(schedule.update(fields));
    schedule.split = 1;
    if (!seen.insert(schedule.str()).second)
      continue;
    llvm::Expected<Tiling> tiling = planTiling(contraction, schedule, chip);
    if (!tiling && schedule.cluster > 1) {
      // Multicast suits some stride phases of a problem, and not others.
      llvm::consumeError(tiling.takeError());
      schedule.cluster = schedule.cluster == 2 ? 1 : schedule.cluster;
      tiling = planTiling(contraction, schedule, chip);
    }
    if (!tiling) {
      lastReason = llvm::toString(tiling.takeError());
      continue;
    }
    for (int64_t split : listSplits(contraction, *tiling, chip, askedSplit,
                                    constraints.maxWorkspaceBytes)) {
      schedule.split = split;
      llvm::Expected<Tiling> sliced = planTiling(contraction, schedule, chip);
      if (!sliced) {
        lastReason = llvm::toString(sliced.takeError());
        continue;
      }
      int64_t allowed =
          sliced->registerLimit * constraints.registerPercent / 100;
      ranked.emplace_back(
          std::max<int64_t>(0, sliced->registers - allowed),
          estimateMicroseconds(contraction, schedule, *sliced, chip), schedule);
    }
  }
  if (ranked.empty())
    return llvm::createStringError(
        "no legal schedule on " + chip.name +
        (fields.empty() ? "" : " has " + fields.str()) + ": " + lastReason);

  llvm::stable_sort(ranked, [](const auto &left, const auto &right) {
    return std::pair(std::get<0>(left), std::get<1>(left)) <
           std::pair(std::get<0>(right), std::get<1>(right));
  });
  std::vector<Schedule> schedules;
  for (auto &entry : ranked)
    if (schedules.empty() || schedules.back() != std::get<2>(entry))
      schedules.push_back(std::move(std::get<2>(entry)));
  return schedules;
}

} // namespace gemcut::schedule
