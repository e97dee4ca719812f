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

/// Whether matrix units would have next to nothing to do, or cannot take the
/// factors.
static bool isThin(const Contraction &contraction, const Chip &chip) {
  Shape shape = contraction.shape();
  return contraction.factors.size() < 2 || std::min(shape[M], shape[N]) < 8 ||
         !chooseInstruction(contraction, chip);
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

namespace {

class Ranking {
public:
  Ranking(ArrayRef<Contraction> members, const Chip &chip,
          const Constraints &constraints)
      : members(members), contraction(*llvm::max_element(members, hasLessWork)),
        chip(chip), constraints(constraints), fields(constraints.fields) {}

  llvm::Expected<std::vector<Schedule>> run(bool variesLoop);

private:
  /// The workspace and the registers that a schedule is expected to lack, and
  /// then its estimate.
  using Score = std::tuple<int64_t, int64_t, double>;

  bool setsAny(ArrayRef<StringRef> names) const {
    return llvm::any_of(names,
                        [&](StringRef name) { return sets(fields, name); });
  }
  bool fixesTile() const { return setsAny({"tile", "waves"}); }
  llvm::Error readFields();
  /// Ranks `schedule`, with the user's fields, for each number of slices.
  void add(Schedule schedule);
  void addSplit(const Schedule &schedule, const Tiling &unsplit);

  ArrayRef<Contraction> members;
  const Contraction &contraction;
  const Chip &chip;
  const Constraints &constraints;

  StringRef fields;
  Schedule given;
  int64_t askedSplit = 0;
  bool wantsDirect = false, wantsMatrix = false;

  std::vector<std::pair<Score, Schedule>> ranked;
  llvm::StringSet<> seen;
  std::string lastReason;
};

llvm::Error Ranking::readFields() {
  if (llvm::Error error = given.update(fields))
    return error;
  askedSplit = sets(fields, "split") ? given.split : constraints.splitK;
  wantsDirect = setsAny({"threads", "block"}) ||
                (sets(fields, "mma") && given.isDirect());
  wantsMatrix = setsAny({"tile", "waves", "stages", "cluster", "kcluster",
                         "teams", "group", "loop", "loads", "reads"}) ||
                (sets(fields, "mma") && !given.isDirect());
  if (wantsDirect && wantsMatrix)
    return llvm::createStringError(
        "threads and block belong to mma=none; "
        "the other fields but taps and split belong to a matrix instruction");
  if (wantsMatrix && contraction.factors.size() < 2) {
    fields = "";
    wantsMatrix = false;
  }
  return llvm::Error::success();
}

void Ranking::add(Schedule schedule) {
  if (schedule.isDirect()
          ? !wantsDirect && (wantsMatrix || !isThin(contraction, chip))
          : wantsDirect)
    return;
  // Fields that go unprinted must not change when a schedule is read back.
  if (fixesTile()) {
    schedule.kCluster = schedule.teams = 1;
    schedule.loads = Loads::Registers;
    schedule.reads = Reads::Plain;
  }
  if (fixesTile() || setsAny({"threads", "block"}))
    schedule.taps = 1;
  cantFail(schedule.update(fields));
  schedule.split = 1;
  if (!seen.insert(schedule.str()).second)
    return;
  llvm::Expected<Tiling> tiling = planTiling(contraction, schedule, chip);
  if (!tiling && schedule.cluster > 1) {
    // Multicast suits some stride phases of a problem, and not others.
    llvm::consumeError(tiling.takeError());
    schedule.cluster = schedule.cluster == 2 ? 1 : schedule.cluster;
    tiling = planTiling(contraction, schedule, chip);
  }
  if (!tiling) {
    lastReason = llvm::toString(tiling.takeError());
    return;
  }
  for (int64_t split : listSplits(contraction, schedule, *tiling, chip,
                                  askedSplit, constraints.maxWorkspaceBytes)) {
    schedule.split = split;
    addSplit(schedule, *tiling);
  }
}

void Ranking::addSplit(const Schedule &schedule, const Tiling &unsplit) {
  auto tilings = planLaunch(members, schedule, chip);
  if (!tilings) {
    lastReason = llvm::toString(tilings.takeError());
    return;
  }
  int64_t lacking = 0, excess = 0;
  for (const Tiling &each : *tilings)
    lacking = std::max(lacking,
                       each.registers - each.registerLimit *
                                            constraints.registerPercent / 100);
  if (constraints.maxWorkspaceBytes >= 0 && schedule.split == 1)
    excess = std::max<int64_t>(0, foldBytes(contraction, unsplit) -
                                      constraints.maxWorkspaceBytes);
  ranked.push_back({{excess, lacking,
                     estimateMicroseconds(members, schedule, *tilings, chip)},
                    schedule});
}

llvm::Expected<std::vector<Schedule>> Ranking::run(bool variesLoop) {
  if (llvm::Error error = readFields())
    return error;
  std::vector<Schedule> candidates = listCandidates(contraction, chip);
  // Ping-pong has grids of waves that the other candidates lack.
  if (given.loop == Loop::PingPong ||
      (variesLoop && !fixesTile() && !sets(fields, "loop")))
    llvm::append_range(candidates,
                       listOtherLoops(candidates, contraction, chip));
  for (const Schedule &schedule : candidates)
    add(schedule);
  if (ranked.empty())
    return llvm::createStringError(
        "no legal schedule on " + chip.name +
        (fields.empty() ? "" : " has " + fields.str()) + ": " + lastReason);

  llvm::stable_sort(ranked, llvm::less_first());
  // The default comes first, and names no loop that the user has not. On
  // NVIDIA's chips it has no taps either, which were never timed there.
  bool takesTaps = chip.vendor == target::Vendor::Amd || given.taps > 1;
  auto standard = llvm::find_if(ranked, [&](const auto &entry) {
    return entry.second.loop == given.loop &&
           (takesTaps || entry.second.taps == 1);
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
llvm::Expected<std::vector<Schedule>>
rankDynamic(const Contraction &contraction, const Chip &chip,
            Constraints constraints, bool variesLoop) {
  // Partial sums grow with the sizes, past any cap.
  constraints.maxWorkspaceBytes =
      std::min<int64_t>(constraints.maxWorkspaceBytes, 0);
  std::vector<Schedule> legal;
  for (const Contraction &model : {contraction.atHints(), contraction}) {
    auto ranked = Ranking(model, chip, constraints).run(variesLoop);
    if (!ranked)
      return ranked;
    for (Schedule schedule : *ranked) {
      int64_t steps = schedule.stepsFor(contraction.shape()[K]);
      steps = ceilDiv(steps, schedule.kCluster);
      schedule.split = usableSlices(steps, schedule.split);
      // The number of slices becomes an extent, and must not pass for a size.
      while (contraction.standIns.isDynamic(schedule.split))
        schedule.split = usableSlices(steps, schedule.split - 1);
      if (llvm::expectedToOptional(planTiling(contraction, schedule, chip)) &&
          (legal.empty() || legal.back() != schedule))
        legal.push_back(schedule);
    }
    if (!legal.empty())
      return legal;
  }
  return llvm::createStringError("no schedule suits every size");
}

llvm::Expected<std::vector<Schedule>> rank(ArrayRef<Contraction> members,
                                           const Chip &chip,
                                           const Constraints &constraints,
                                           bool variesLoop) {
  if (members.size() == 1 && members[0].standIns)
    return rankDynamic(members[0], chip, constraints, variesLoop);
  return Ranking(members, chip, constraints).run(variesLoop);
}

} // namespace

llvm::Expected<std::vector<Schedule>>
rankSchedules(ArrayRef<Contraction> members, const Chip &chip,
              const Constraints &constraints) {
  return rank(members, chip, constraints, /*variesLoop=*/true);
}

llvm::Expected<Schedule> chooseSchedule(ArrayRef<Contraction> members,
                                        const Chip &chip,
                                        const Constraints &constraints) {
  auto ranked = rank(members, chip, constraints, /*variesLoop=*/false);
  if (!ranked)
    return ranked.takeError();
  return ranked->front();
}

} // namespace gemcut::schedule
