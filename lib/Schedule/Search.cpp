#include "gemcut/Schedule/Search.h"

#include "Candidates.h"
#include "CostModel.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

int64_t usableSlices(int64_t steps, int64_t wanted) {
  return steps == 0 ? 1 : ceilDiv(steps, ceilDiv(steps, wanted));
}

bool followsConstraints(ContractOp op) {
  auto all = op->getBlock()->getOps<ContractOp>();
  auto isProduct = [](ContractOp other) {
    return other.getFactors().size() == 2;
  };
  return llvm::any_of(all, isProduct) ? isProduct(op) : op == *all.begin();
}

/// The numbers of slices to try: the one asked for, or those that fill the
/// chip.
static llvm::SmallSetVector<int64_t, 8>
listSplits(const Contraction &contraction, const Schedule &schedule,
           const Tiling &tiling, const Chip &chip, int64_t asked,
           int64_t maxWorkspaceBytes) {
  Shape shape = contraction.shape();
  // The slices are one dimension of the grid.
  int64_t most =
      contraction.factors.empty() || contraction.sizes || contraction.grouped
          ? 1
          : 65535;
  // After a split, a fold may need as much room as two slices.
  int64_t folds = llvm::count_if(contraction.outputs,
                                 [](const Output &x) { return bool(x.fold); });
  if (maxWorkspaceBytes >= 0)
    most = std::min(
        most, maxWorkspaceBytes / elementBytesOf(contraction.sumType) /
                      std::max<int64_t>(1, shape[B] * shape[M] * shape[N]) -
                  2 * folds);

  llvm::SmallSetVector<int64_t, 8> splits;
  auto add = [&](int64_t wanted) {
    splits.insert(usableSlices(ceilDiv(tiling.counts[K], schedule.kCluster),
                               std::max<int64_t>(1, std::min(wanted, most))));
  };
  add(asked);
  if (asked != 0)
    return splits;
  int64_t tiles = std::max<int64_t>(1, tiling.tileCount() * schedule.kCluster);
  int64_t room = chip.computeUnits * tiling.occupancy;
  for (int64_t workgroups : {chip.computeUnits / 4, chip.computeUnits / 2,
                             chip.computeUnits, room, 2 * room})
    add(workgroups / tiles);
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

static int64_t foldBytes(const Contraction &contraction, const Tiling &tiling) {
  int64_t bytes = 0;
  for (const Output &output : contraction.outputs) {
    if (!output.fold)
      continue;
    int64_t boxes = 1;
    for (Group group : allGroups) {
      int64_t grain = output.fold.getGrain()[group];
      boxes *= ceilDiv(output.flat.size(group),
                       grain ? grain : tiling.waveGrain[group]);
    }
    bytes += boxes * output.elementBytes;
  }
  return bytes;
}

static llvm::Expected<SmallVector<Tiling, 1>>
planLaunch(ArrayRef<Contraction> members, const Schedule &schedule,
           const Chip &chip) {
  SmallVector<Tiling, 1> tilings;
  for (const Contraction &member : members) {
    if (llvm::Error error =
            planTiling(member, schedule, chip).moveInto(tilings.emplace_back()))
      return error;
    if (tilings.back().movesRegisters != tilings[0].movesRegisters)
      return llvm::createStringError(
          "the members of a group would share out registers differently");
  }
  return tilings;
}

static bool hasLessWork(const Contraction &left, const Contraction &right) {
  auto work = [](const Shape &shape) {
    return std::accumulate(shape.begin(), shape.end(), 1.0,
                           std::multiplies<>());
  };
  return work(left.shape()) < work(right.shape());
}

static llvm::Expected<std::vector<Schedule>>
rank(ArrayRef<Contraction> members, const Chip &chip,
     const Constraints &constraints, bool variesLoop) {
  const Contraction &contraction = *llvm::max_element(members, hasLessWork);
  Schedule given;
  if (llvm::Error error = given.update(constraints.fields))
    return error;
  StringRef fields = constraints.fields;
  int64_t askedSplit = sets(fields, "split") ? given.split : constraints.splitK;
  auto setsAny = [&](ArrayRef<StringRef> names) {
    return llvm::any_of(names,
                        [&](StringRef name) { return sets(fields, name); });
  };
  bool wantsDirect = setsAny({"threads", "block"}) ||
                     (sets(fields, "mma") && given.isDirect());
  bool wantsMatrix = setsAny({"tile", "waves", "stages", "cluster", "kcluster",
                              "teams", "group", "loop", "loads", "reads"}) ||
                     (sets(fields, "mma") && !given.isDirect());
  if (wantsDirect && wantsMatrix)
    return llvm::createStringError(
        "threads and block belong to mma=none; "
        "the other fields but split belong to a matrix instruction");
  if (wantsMatrix && contraction.factors.size() < 2) {
    fields = "";
    wantsMatrix = false;
  }

  // By the workspace and the registers that they are expected to lack, and then
  // by their estimate.
  std::vector<std::pair<std::tuple<int64_t, int64_t, double>, Schedule>> ranked;
  llvm::StringSet<> seen;
  std::string lastReason;
  std::vector<Schedule> candidates = listCandidates(contraction, chip);
  if (variesLoop || given.loop == Loop::PingPong)
    llvm::append_range(candidates,
                       listOtherLoops(candidates, contraction, chip));
  for (Schedule &schedule : candidates) {
    if (schedule.isDirect()
            ? !wantsDirect && (wantsMatrix || !isThin(contraction))
            : wantsDirect)
      continue;
    // Fields that shape the tile stand for the whole of its schedule.
    if (setsAny({"tile", "waves"})) {
      schedule.kCluster = schedule.teams = 1;
      schedule.loop = Loop::Auto;
      schedule.loads = Loads::Registers;
      schedule.reads = Reads::Plain;
    }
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
    for (int64_t split :
         listSplits(contraction, schedule, *tiling, chip, askedSplit,
                    constraints.maxWorkspaceBytes)) {
      schedule.split = split;
      auto tilings = planLaunch(members, schedule, chip);
      if (!tilings) {
        lastReason = llvm::toString(tilings.takeError());
        continue;
      }
      int64_t lacking = 0, excess = 0;
      for (const Tiling &each : *tilings)
        lacking = std::max(lacking, each.registers -
                                        each.registerLimit *
                                            constraints.registerPercent / 100);
      if (constraints.maxWorkspaceBytes >= 0 && split == 1)
        excess = std::max<int64_t>(0, foldBytes(contraction, *tiling) -
                                          constraints.maxWorkspaceBytes);
      ranked.push_back(
          {{excess, lacking,
            estimateMicroseconds(members, schedule, *tilings, chip)},
           schedule});
    }
  }
  if (ranked.empty())
    return llvm::createStringError(
        "no legal schedule on " + chip.name +
        (fields.empty() ? "" : " has " + fields.str()) + ": " + lastReason);

  llvm::stable_sort(ranked, llvm::less_first());
  // The default comes first, and leaves the loop to `Auto`.
  auto standard = llvm::find_if(ranked, [&](const auto &entry) {
    return entry.second.loop == given.loop;
  });
  if (standard != ranked.end())
    std::rotate(ranked.begin(), standard, standard + 1);
  std::vector<Schedule> schedules;
  for (Schedule &schedule : llvm::make_second_range(ranked))
    if (schedules.empty() || schedules.back() != schedule)
      schedules.push_back(std::move(schedule));
  return schedules;
}

/// Ranks at the hints, and keeps what is legal at every size.
static llvm::Expected<std::vector<Schedule>>
rankDynamic(const Contraction &contraction, const Chip &chip,
            Constraints constraints, bool variesLoop) {
  // Partial sums grow with the sizes, past any cap.
  if (constraints.maxWorkspaceBytes >= 0)
    constraints.maxWorkspaceBytes = 0;
  auto ranked = rank(contraction.atHints(), chip, constraints, variesLoop);
  if (!ranked)
    return ranked;
  std::vector<Schedule> legal;
  for (Schedule schedule : *ranked) {
    int64_t steps = ceilDiv(contraction.shape()[K], schedule.tileShape()[K]);
    schedule.split = usableSlices(ceilDiv(steps, schedule.kCluster), schedule.split);
    if (!contraction.standIns.isDynamic(schedule.split) &&
        llvm::expectedToOptional(planTiling(contraction, schedule, chip)) &&
        (legal.empty() || legal.back() != schedule))
      legal.push_back(schedule);
  }
  if (!legal.empty())
    return legal;
  return rank(contraction, chip, {.splitK = 1, .registerPercent = constraints.registerPercent}, variesLoop);
}

static llvm::Expected<std::vector<Schedule>>
rankAny(ArrayRef<Contraction> members, const Chip &chip,
        const Constraints &constraints, bool variesLoop) {
  if (members.size() == 1 && members[0].standIns)
    return rankDynamic(members[0], chip, constraints, variesLoop);
  return rank(members, chip, constraints, variesLoop);
}

llvm::Expected<std::vector<Schedule>>
rankSchedules(ArrayRef<Contraction> members, const Chip &chip,
              const Constraints &constraints) {
  return rankAny(members, chip, constraints, /*variesLoop=*/true);
}

llvm::Expected<Schedule> chooseSchedule(ArrayRef<Contraction> members,
                                        const Chip &chip,
                                        const Constraints &constraints) {
  auto ranked = rankAny(members, chip, constraints, /*variesLoop=*/false);
  if (!ranked)
    return ranked.takeError();
  return ranked->front();
}

} // namespace gemcut::schedule
