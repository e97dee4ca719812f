#include "Ranking.h"

#include "Candidates.h"
#include "CostModel.h"
#include "ReductionCost.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

/// The parts into which to cut each tile's k, for the workgroups to fill the
/// chip or a share of it.
static std::array<int64_t, 5> listFillingParts(const Tiling &tiling,
                                               const Chip &chip,
                                               int64_t workgroupsPerPart) {
  int64_t tiles = std::max<int64_t>(1, tiling.tileCount().staticValue() *
                                           workgroupsPerPart);
  int64_t room = chip.computeUnits * tiling.occupancy;
  return {chip.computeUnits / 4 / tiles, chip.computeUnits / 2 / tiles,
          chip.computeUnits / tiles, room / tiles, 2 * room / tiles};
}

/// The numbers of slices to try: the one asked for, or those that fill the
/// chip.
static llvm::SmallSetVector<int64_t, 8>
listSplits(const Contraction &contraction, const Schedule &schedule,
           const Tiling &tiling, const Chip &chip, int64_t asked,
           int64_t maxWorkspaceBytes) {
  Shape shape = contraction.staticShape();
  // The slices are one dimension of the grid.
  int64_t most = contraction.operands.empty() || contraction.sizes ||
                         contraction.grouped || schedule.joinsPhases ||
                         schedule.streamK
                     ? 1
                     : 65535;
  // After a split, a fused reduction may need as much room as two slices.
  int64_t reductions = llvm::count_if(
      contraction.outputs, [](const Output &x) { return bool(x.reduction); });
  if (maxWorkspaceBytes >= 0)
    most = std::min(
        most, maxWorkspaceBytes / elementBytesOf(contraction.accumulatorType) /
                      std::max<int64_t>(1, shape[B] * shape[M] * shape[N]) -
                  2 * reductions);

  llvm::SmallSetVector<int64_t, 8> splits;
  auto add = [&](int64_t wanted) {
    splits.insert(usableSlices(ceilDiv(tiling.counts[K], schedule.kCluster),
                               std::max<int64_t>(1, std::min(wanted, most))));
  };
  add(asked);
  if (asked != 0)
    return splits;
  llvm::for_each(listFillingParts(tiling, chip, schedule.kCluster), add);
  return splits;
}

bool setsAny(StringRef fields, ArrayRef<StringRef> names) {
  return llvm::any_of(llvm::split(fields, ','), [&](StringRef item) {
    return llvm::is_contained(names, item.split('=').first.trim());
  });
}

void clearUnprinted(Schedule &schedule) {
  schedule.kCluster = schedule.teams = schedule.taps = 1;
  schedule.loads = Loads::Registers;
  schedule.reads = Reads::Plain;
  schedule.async = Sides::None;
  schedule.streamK = schedule.halo = schedule.wideStores = false;
  schedule.patch = {1, 1};
}

/// Whether matrix units would have next to nothing to do, or cannot take the
/// operands.
static bool isThin(const Contraction &contraction, const Chip &chip) {
  Shape shape = contraction.staticShape();
  return contraction.operands.size() < 2 || std::min(shape[M], shape[N]) < 8 ||
         !chooseInstruction(contraction, chip);
}

static int64_t reductionBytes(const Contraction &contraction,
                              const Tiling &tiling) {
  int64_t bytes = 0;
  for (const Output &output : contraction.outputs) {
    if (!output.reduction)
      continue;
    int64_t boxes = 1;
    for (Group group : allGroups) {
      int64_t grain = output.reduction.getGrain()[group];
      boxes *= ceilDiv(output.flat.size(group).staticValue(),
                       grain ? grain : tiling.waveGrain[group]);
    }
    bytes += boxes * output.elementBytes;
  }
  return bytes;
}

llvm::Expected<SmallVector<Tiling, 1>> planLaunch(ArrayRef<Contraction> members,
                                                  const Schedule &schedule,
                                                  const Chip &chip) {
  SmallVector<Tiling, 1> tilings;
  for (const Contraction &member : members) {
    if (llvm::Error error =
            planTiling(member, schedule, chip).moveInto(tilings.emplace_back()))
      return error;
    if (tilings.back().movesRegisters != tilings[0].movesRegisters)
      return llvm::createStringError(
          "the members of a group would share out registers differently");
    if (schedule.joinsPhases && tilings[0].specializesWarps &&
        !tilings.back().sharesPipelineWith(tilings[0]))
      return llvm::createStringError(
          "the phases would lay out shared memory differently");
  }
  return tilings;
}

static bool hasLessWork(const Contraction &left, const Contraction &right) {
  auto work = [](const Shape &shape) {
    return std::accumulate(shape.begin(), shape.end(), 1.0,
                           std::multiplies<>());
  };
  return work(left.staticShape()) < work(right.staticShape());
}

/// The member whose candidates all share: the largest of those whose
/// instruction suits the others too.
static const Contraction &leaderOf(ArrayRef<Contraction> members,
                                   const Chip &chip) {
  auto suitsAll = [&](const Contraction &member) {
    const target::MatrixInstruction *unit = chooseInstruction(member, chip);
    return unit && llvm::all_of(members, [&](const Contraction &other) {
             return canMultiply(other, *unit);
           });
  };
  return *llvm::max_element(
      members, [&](const Contraction &left, const Contraction &right) {
        return suitsAll(left) == suitsAll(right) ? hasLessWork(left, right)
                                                 : suitsAll(right);
      });
}

namespace {

class Ranking {
public:
  Ranking(ArrayRef<Contraction> members, const Chip &chip,
          const Constraints &constraints)
      : members(members), contraction(leaderOf(members, chip)), chip(chip),
        constraints(constraints), fields(constraints.fields) {}

  llvm::Expected<std::vector<Ranked>> run(bool variesLoop);

private:
  bool sets(ArrayRef<StringRef> names) const { return setsAny(fields, names); }
  bool joinsPhases() const {
    return members.size() > 1 && !contraction.grouped;
  }
  bool fixesTile() const { return sets({"tile", "waves"}); }
  llvm::Error readFields();
  /// Gives a candidate's block the pixels of the user's patch, if it can.
  bool fitPatch(Schedule &schedule);
  /// Ranks `schedule`, with the user's fields, for each number of slices.
  void add(Schedule schedule);
  void addSplit(const Schedule &schedule, const Tiling &unsplit);
  /// Whether the workspace's cap leaves room for the tiling's partial sums.
  bool hasRoomFor(const Tiling &tiling) const;
  /// For chips that add on arrival: `schedule` with the user's kcluster, and
  /// with the search's own ways to share k in one launch.
  void addGivenParts(Schedule schedule, const Tiling &whole);
  void addSharedK(const Schedule &schedule, const Tiling &whole);

  ArrayRef<Contraction> members;
  const Contraction &contraction;
  const Chip &chip;
  const Constraints &constraints;

  StringRef fields;
  Schedule given;
  int64_t askedSplit = 0;
  bool wantsDirect = false, wantsMatrix = false;

  std::vector<Ranked> ranked;
  llvm::StringSet<> seen;
  std::string lastReason = "the search has no such candidate for the problem";
};

llvm::Error Ranking::readFields() {
  if (llvm::Error error = given.update(fields))
    return error;
  askedSplit = sets({"split"}) ? given.split : constraints.splitK;
  wantsDirect = sets({"threads", "block"}) || given.hasPatch() ||
                (sets({"mma"}) && given.isDirect());
  wantsMatrix = sets({"tile", "waves", "stages", "cluster", "teams", "group",
                      "loop", "loads", "reads", "async", "stores", "repack",
                      "halo", "streamk"}) ||
                (sets({"kcluster"}) && !addsOnArrival(chip)) ||
                (sets({"mma"}) && !given.isDirect());
  if (wantsDirect && wantsMatrix)
    return llvm::createStringError(
        "threads, block and patch belong to mma=none; "
        "the other fields but taps, phases and "
        "split belong to a matrix instruction");
  if (wantsMatrix && contraction.operands.size() < 2) {
    fields = "";
    wantsMatrix = false;
  }
  return llvm::Error::success();
}

bool Ranking::fitPatch(Schedule &schedule) {
  if (!given.hasPatch())
    return !schedule.hasPatch();
  llvm::Expected<Patch> patch = Patch::of(contraction);
  if (!patch) {
    lastReason = llvm::toString(patch.takeError());
    return false;
  }
  schedule.block[patch->pixelDim] = llvm::product_of(given.patch);
  return schedule.hasPatch();
}

void Ranking::add(Schedule schedule) {
  if (schedule.isDirect()
          ? !wantsDirect && (wantsMatrix || !isThin(contraction, chip))
          : wantsDirect)
    return;
  if (fixesTile())
    clearUnprinted(schedule);
  if (sets({"threads", "block"}))
    clearUnprinted(schedule);
  if (sets({"taps"}) && !sets({"patch"}) && schedule.hasPatch())
    return;
  if (sets({"patch"}) && !sets({"block"}) && !fitPatch(schedule))
    return;
  cantFail(schedule.update(fields));
  schedule.split = 1;
  schedule.repack = Repack::None;
  schedule.joinsPhases = joinsPhases();
  // The user's wishes rule these out, and should be what an error names.
  if (schedule.streamK && !given.streamK && (askedSplit != 0 || joinsPhases()))
    return;
  if (schedule.kCluster > given.kCluster && joinsPhases())
    return;
  if (!seen.insert(schedule.str()).second)
    return;
  if (addsOnArrival(chip) && !schedule.streamK)
    schedule.kCluster = 1;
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
  // A kcluster of the search's own must leave the steps for the user's slices.
  if (schedule.kCluster > 1 && !sets({"kcluster"}) &&
      ceilDiv(tiling->counts[K].staticValue(), schedule.kCluster) < askedSplit)
    return;
  if (schedule.kCluster < given.kCluster && sets({"kcluster"}))
    return addGivenParts(schedule, *tiling);
  // Stream-K gives way where it has nothing to share, or no room.
  if (schedule.streamK && (!tiling->streamK || !hasRoomFor(*tiling))) {
    if (!given.streamK)
      return;
    schedule.streamK = false;
    tiling->streamK = {};
    tiling->partials = {};
  }
  if (addsOnArrival(chip) && askedSplit == 0 && !fixesTile() &&
      !sets({"threads", "block", "kcluster"}) && !given.streamK)
    addSharedK(schedule, *tiling);
  for (int64_t split : listSplits(contraction, schedule, *tiling, chip,
                                  askedSplit, constraints.maxWorkspaceBytes)) {
    schedule.split = split;
    addSplit(schedule, *tiling);
  }
}

bool Ranking::hasRoomFor(const Tiling &tiling) const {
  return constraints.maxWorkspaceBytes < 0 ||
         tiling.partials.bytes + workspaceAlignment +
                 reductionBytes(contraction, tiling) <=
             constraints.maxWorkspaceBytes;
}

/// As with slices, the length of k and the workspace's cap may lower it.
void Ranking::addGivenParts(Schedule schedule, const Tiling &whole) {
  schedule.split = std::max<int64_t>(askedSplit, 1);
  for (int64_t wanted = given.kCluster;; wanted = schedule.kCluster - 1) {
    schedule.kCluster = usableSlices(whole.counts[K], wanted);
    llvm::Expected<Tiling> tiling = planTiling(contraction, schedule, chip);
    if (!tiling) {
      lastReason = llvm::toString(tiling.takeError());
      return;
    }
    if (schedule.kCluster == 1)
      break;
    if (hasRoomFor(*tiling))
      return addSplit(schedule, *tiling);
  }
  for (int64_t split :
       listSplits(contraction, schedule, whole, chip, schedule.split,
                  constraints.maxWorkspaceBytes)) {
    schedule.split = split;
    addSplit(schedule, whole);
  }
}

void Ranking::addSharedK(const Schedule &schedule, const Tiling &whole) {
  if (members.size() > 1 || contraction.isAtHints)
    return;
  auto addIfLegal = [&](const Schedule &shared) {
    if (auto tiling =
            llvm::expectedToOptional(planTiling(contraction, shared, chip));
        tiling && tiling->partials && hasRoomFor(*tiling))
      addSplit(shared, *tiling);
  };
  Schedule shared = schedule;
  for (int64_t wanted : listFillingParts(whole, chip, 1)) {
    int64_t parts = usableSlices(whole.counts[K], std::max<int64_t>(wanted, 1));
    if (std::exchange(shared.kCluster, parts) != parts && parts > 1)
      addIfLegal(shared);
  }
  if (!schedule.isDirect() && !sets({"streamk"}) &&
      mayRepayStreamK(whole, chip)) {
    shared.kCluster = 1;
    shared.streamK = true;
    addIfLegal(shared);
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
    excess = std::max<int64_t>(0, reductionBytes(contraction, unsplit) -
                                      constraints.maxWorkspaceBytes);
  ranked.push_back({excess, lacking,
                    estimateMicroseconds(members, schedule, *tilings, chip),
                    schedule});
}

llvm::Expected<std::vector<Ranked>> Ranking::run(bool variesLoop) {
  if (llvm::Error error = readFields())
    return error;
  std::vector<Schedule> candidates = listCandidates(contraction, chip);
  // Ping-pong has grids of waves that the other candidates lack.
  if (given.loop == Loop::PingPong ||
      (variesLoop && !fixesTile() && !sets({"loop"})))
    llvm::append_range(candidates,
                       listOtherLoops(candidates, contraction, chip));
  for (const Schedule &schedule : candidates)
    add(schedule);
  if (ranked.empty())
    return llvm::createStringError(
        "no legal schedule on " + chip.name +
        (fields.empty() ? "" : " has " + fields.str()) + ": " + lastReason);

  return std::move(ranked);
}

} // namespace

llvm::Expected<std::vector<Ranked>>
scoreSchedules(ArrayRef<Contraction> members, const Chip &chip,
               const Constraints &constraints, bool variesLoop) {
  return Ranking(members, chip, constraints).run(variesLoop);
}

} // namespace gemcut::schedule
