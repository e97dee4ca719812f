// Chooses among the ways to arrange a GEMM's launches: with or without
// copies before it, and with its phases joined or apart.

#include "gemcut/Schedule/Search.h"

#include "CostModel.h"
#include "Ranking.h"

#include <map>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

int64_t usableSlices(const Size &steps, int64_t wanted) {
  if (!steps.isStatic())
    return wanted;
  int64_t count = steps.staticValue();
  return count == 0 ? 1 : ceilDiv(count, ceilDiv(count, wanted));
}

bool followsConstraints(Operation *op) {
  auto all = op->getBlock()->getOps<ContractOp>();
  auto isGemm = [](Operation *other) {
    auto contraction = dyn_cast<ContractOp>(other);
    return contraction && contraction.getInputs().size() == 2;
  };
  if (llvm::any_of(all, isGemm))
    return isGemm(op);
  return op->getBlock()->getOps<AttendOp>().empty() ? op == *all.begin()
                                                    : isa<AttendOp>(op);
}

namespace {

class Search {
public:
  Search(ArrayRef<Contraction> members, const Chip &chip,
         const Constraints &constraints, bool variesLoop,
         bool unaligned = false)
      : members(members), chip(chip), constraints(constraints),
        variesLoop(variesLoop), unaligned(unaligned) {}

  llvm::Expected<std::vector<Ranked>> run();

private:
  /// Whether the user leaves `field` to the search. A schedule that is read
  /// back must keep the fields that went unprinted.
  bool varies(StringRef field) const {
    return !setsAny(constraints.fields,
                    {field, "tile", "waves", "threads", "block"});
  }
  /// What the cost model sees.
  Contraction modelOf(const Contraction &contraction) const {
    return contraction.variant ? contraction.atHints(unaligned) : contraction;
  }
  std::vector<Ranked> score(ArrayRef<Contraction> launch,
                            const Constraints &limits);
  void addApart(ArrayRef<Contraction> launch);
  void addJoined();

  ArrayRef<Contraction> members;
  const Chip &chip;
  const Constraints &constraints;
  bool variesLoop, unaligned;
  Schedule given;
  std::vector<Ranked> ranked;
  std::string firstReason;
};

std::vector<Ranked> Search::score(ArrayRef<Contraction> launch,
                                  const Constraints &limits) {
  auto models = llvm::map_to_vector<1>(
      launch, [&](const Contraction &member) { return modelOf(member); });
  auto scored = scoreSchedules(models, chip, limits, variesLoop);
  if (scored)
    return std::move(*scored);
  std::string reason = llvm::toString(scored.takeError());
  if (firstReason.empty())
    firstReason = reason;
  return {};
}

void Search::addApart(ArrayRef<Contraction> launch) {
  SmallVector<Repack, 4> wishes = {given.repack}, tried;
  if (varies("repack"))
    wishes.append({Repack::Both, Repack::Left, Repack::Right, Repack::Pieces});
  for (Repack wish : wishes) {
    Repacking repacking(launch[0], wish, chip);
    Constraints rest = constraints;
    Repack copied = repacking.copied();
    if (rest.maxWorkspaceBytes >= 0)
      rest.maxWorkspaceBytes -= repacking.workspaceBytes();
    if (rest.maxWorkspaceBytes < 0 && constraints.maxWorkspaceBytes >= 0)
      copied = Repack::None;
    if (llvm::is_contained(tried, copied))
      continue;
    tried.push_back(copied);
    if (copied == Repack::None) {
      llvm::append_range(ranked, score(launch, constraints));
      continue;
    }

    Contraction repacked = repacking.applyTo(launch[0]);
    double copying = estimateMicroseconds(repacking, chip);
    // Kernels with mma.sync gather with all their waves, and gain little.
    const target::MatrixInstruction *unit = chooseInstruction(repacked, chip);
    bool mayPay =
        unit &&
        (unit->readsSharedMemory() || chip.vendor == target::Vendor::Amd) &&
        (ranked.empty() || copying < llvm::min_element(ranked)->microseconds);
    if (given.repack == Repack::None && !mayPay)
      continue;
    for (Ranked entry : score(repacked, rest)) {
      entry.schedule.repack = copied;
      entry.microseconds += copying;
      if (!entry.schedule.isDirect())
        ranked.push_back(std::move(entry));
    }
  }
}

/// The entries so far are for the first phase alone.
void Search::addJoined() {
  if (!ranked.empty()) {
    Ranked best = *llvm::min_element(ranked);
    double others = 0;
    for (const Contraction &member : members.drop_front()) {
      Contraction phase = modelOf(member);
      auto tiling =
          llvm::expectedToOptional(planTiling(phase, best.schedule, chip));
      others += tiling && best.schedule.repack == Repack::None
                    ? estimateMicroseconds(phase, best.schedule, *tiling, chip)
                    : best.microseconds;
    }
    for (Ranked &entry : ranked)
      entry.microseconds *= 1 + others / best.microseconds;
  }
  llvm::append_range(ranked, score(members, constraints));
}

llvm::Expected<std::vector<Ranked>> Search::run() {
  if (llvm::Error error = given.update(constraints.fields))
    return error;
  bool hasPhases = members.size() > 1 && !members[0].grouped;
  if (!hasPhases || !given.joinsPhases)
    addApart(hasPhases ? members.take_front() : members);
  bool splits = constraints.splitK > 1 || given.split > 1;
  if (hasPhases && (given.joinsPhases || (varies("phases") && !splits &&
                                          given.repack == Repack::None)))
    addJoined();
  if (ranked.empty())
    return llvm::createStringError(firstReason.empty()
                                       ? "repack needs a matrix instruction"
                                       : firstReason);

  llvm::stable_sort(ranked);
  // The default comes first, and names no loop that the user has not. Nor does
  // it stream k on Hopper: only timing tells the few problems where that pays.
  auto standard = llvm::find_if(ranked, [&](const Ranked &entry) {
    return entry.schedule.loop == given.loop &&
           (given.streamK || !entry.schedule.streamK || addsOnArrival(chip));
  });
  if (standard != ranked.end())
    std::rotate(ranked.begin(), standard, standard + 1);
  return std::move(ranked);
}

/// Ranks at the hints, and keeps what is legal at every size. Failing that, it
/// ranks at sizes that are no better aligned than their symbols promise.
llvm::Expected<std::vector<Ranked>> rankDynamic(ArrayRef<Contraction> phases,
                                                const Chip &chip,
                                                Constraints constraints,
                                                bool variesLoop) {
  const Contraction &contraction = phases[0];
  // Partial sums grow with the sizes, past any cap.
  constraints.maxWorkspaceBytes =
      std::min<int64_t>(constraints.maxWorkspaceBytes, 0);
  // A copy may pad k.
  std::map<Repack, Contraction> repacked;
  std::string lastReason;
  std::vector<Ranked> legal;
  for (bool unaligned : {contraction.variant.takesAnySize, true}) {
    auto ranked =
        Search(phases, chip, constraints, variesLoop, unaligned).run();
    if (!ranked)
      return ranked;
    for (Ranked &entry : *ranked) {
      Schedule &schedule = entry.schedule;
      auto [copied, isNew] = repacked.try_emplace(schedule.repack);
      if (isNew)
        copied->second =
            Repacking(contraction, schedule.repack, chip).applyTo(contraction);
      Size steps =
          ceilDiv(countSteps(copied->second, schedule), schedule.kCluster);
      schedule.split = usableSlices(steps, schedule.split);
      auto launch = schedule.joinsPhases ? phases : phases.take_front();
      if (llvm::Error error = planLaunch(launch, schedule, chip).takeError())
        lastReason = llvm::toString(std::move(error));
      else
        legal.push_back(std::move(entry));
    }
    if (!legal.empty())
      return legal;
  }
  return llvm::createStringError("no schedule suits every size: " + lastReason);
}

llvm::Expected<std::vector<Ranked>> rank(ArrayRef<Contraction> members,
                                         const Chip &chip,
                                         const Constraints &constraints,
                                         bool variesLoop) {
  if (members[0].paired && members.size() == 2) {
    llvm::Expected<Pair> pair = Pair::of(members[0], members[1]);
    if (!pair)
      return pair.takeError();
    return rankPair(*pair, chip, constraints);
  }
  if (members[0].variant && (members.size() == 1 || !members[0].grouped))
    return rankDynamic(members, chip, constraints, variesLoop);
  return Search(members, chip, constraints, variesLoop).run();
}

std::optional<double> timeOfFirst(llvm::Expected<std::vector<Ranked>> ranked) {
  if (ranked)
    return ranked->front().microseconds;
  llvm::consumeError(ranked.takeError());
  return std::nullopt;
}

} // namespace

llvm::Expected<std::vector<Schedule>>
rankSchedules(ArrayRef<Contraction> members, const Chip &chip,
              const Constraints &constraints) {
  auto ranked = rank(members, chip, constraints, /*variesLoop=*/true);
  if (!ranked)
    return ranked.takeError();
  std::vector<Schedule> schedules;
  for (Ranked &entry : *ranked)
    if (schedules.empty() || schedules.back() != entry.schedule)
      schedules.push_back(std::move(entry.schedule));
  return schedules;
}

llvm::Expected<Schedule> chooseSchedule(ArrayRef<Contraction> members,
                                        const Chip &chip,
                                        const Constraints &constraints) {
  auto ranked = rank(members, chip, constraints, /*variesLoop=*/false);
  if (!ranked)
    return ranked.takeError();
  return ranked->front().schedule;
}

std::optional<double> estimateFastest(ArrayRef<Contraction> members,
                                      const Chip &chip,
                                      const Constraints &constraints) {
  return timeOfFirst(rank(members, chip, constraints, /*variesLoop=*/false));
}

std::optional<double> estimateFastest(const Pair &pair, const Chip &chip,
                                      const Constraints &constraints) {
  return timeOfFirst(rankPair(pair, chip, constraints));
}

} // namespace gemcut::schedule
