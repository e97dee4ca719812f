#include "Dispatches.h"

#include "Pipeline.h"

#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Schedule/Attention.h"
#include "gemcut/Schedule/Search.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace gemcut {

using ir::ContractOp;

static SmallVector<SmallVector<Operation *>, 0> dispatchesOf(ModuleOp module) {
  func::FuncOp function = *module.getOps<func::FuncOp>().begin();
  if (!function.getBody().hasOneBlock())
    return {};
  return findDispatches(function.front());
}

/// With nothing to read there is nothing to choose.
static bool hasChoice(Operation *any) {
  auto op = dyn_cast<ContractOp>(any);
  if (!op)
    return true;
  return (!op.getInputs().empty() || !op.getEpilogueOperands().empty()) &&
         !awaitsReduction(op);
}

std::vector<Dispatch> describeDispatches(ModuleOp module,
                                         const CompileOptions &options) {
  ScheduleOverrides overrides(options.schedule);
  std::vector<Dispatch> dispatches;
  for (const auto &members : dispatchesOf(module)) {
    Operation *op = members.front();
    DispatchMark mark = DispatchMark::of(op).value_or(DispatchMark());
    dispatches.push_back({mark.name, mark.key, overrides.fieldsFor(op).str(),
                          schedule::followsConstraints(op),
                          hasChoice(op) && !op->getAttr("schedule")});
  }
  return dispatches;
}

bool lowerRegisterBudgets(ModuleOp module, ModuleOp compiled,
                          const CompileOptions &options) {
  DenseSet<int64_t> spilling;
  SymbolTable binaries(compiled);
  compiled.walk([&](tile::LaunchOp launch) {
    std::optional<DispatchMark> mark = DispatchMark::of(launch);
    if (mark && binaries.lookup(launch.getKernel().getRootReference())
                    ->hasAttr(spillsAttrName))
      spilling.insert(mark->number);
  });

  constexpr int64_t leastPercentToLower = 50;
  ScheduleOverrides overrides(options.schedule);
  bool hasLowered = false;
  module.walk([&](Operation *op) {
    std::optional<DispatchMark> mark = DispatchMark::of(op);
    if (!mark || !spilling.contains(mark->number) ||
        mark->registerPercent < leastPercentToLower ||
        op->getAttr("schedule") || !overrides.fieldsFor(op).empty())
      return;
    mark->registerPercent = mark->registerPercent * 2 / 3;
    mark->attachTo(op);
    hasLowered = true;
  });
  return hasLowered;
}

/// The ops that a schedule for `dispatch`, or for none, would bind.
static SmallVector<Operation *> boundBy(ModuleOp module,
                                        std::optional<size_t> dispatch) {
  auto all = dispatchesOf(module);
  if (dispatch && *dispatch >= all.size())
    throwBadInput("there is no dispatch ", *dispatch, ", since there are ",
                  all.size());
  if (dispatch)
    return all[*dispatch];
  SmallVector<Operation *> ops;
  // A later pair that does not take the schedule comes apart.
  for (const auto &members : all)
    if (schedule::followsConstraints(members[0]))
      llvm::copy_if(members, std::back_inserter(ops), [&](Operation *member) {
        return schedule::followsConstraints(member) ||
               (ops.size() == 1 && ir::firstOf(cast<ContractOp>(member)));
      });
  return ops;
}

static std::vector<ir::Schedule>
orBadInput(llvm::Expected<std::vector<ir::Schedule>> ranking) {
  if (!ranking)
    throwBadInput(llvm::toString(ranking.takeError()));
  return std::move(*ranking);
}

/// Those of the first kernel that the others accept.
static std::vector<ir::Schedule>
rankAttention(ArrayRef<Operation *> ops, const target::Chip &chip,
              const schedule::Constraints &wanted) {
  std::vector<ir::Schedule> ranked = orBadInput(rankSchedules(
      schedule::Attention(cast<ir::AttendOp>(ops[0])), chip, wanted));
  for (Operation *op : ops.drop_front()) {
    const schedule::Attention other(cast<ir::AttendOp>(op));
    llvm::erase_if(ranked, [&](const ir::Schedule &candidate) {
      auto tiling =
          llvm::expectedToOptional(planTiling(other, candidate, chip));
      return !tiling || tiling->registers > registerLimit(*tiling, chip);
    });
  }
  return ranked;
}

static std::vector<ir::Schedule>
rankContractions(ArrayRef<ContractOp> ops, const target::Chip &chip,
                 const schedule::Constraints &wanted) {
  // The first stride phase is the longest. The others must accept its schedule.
  SmallVector<schedule::Contraction, 1> all(ops.begin(), ops.end());
  size_t together = ir::launchFrom(ops[0]).size();
  size_t phases = ir::phasesFrom(ops[0]).size();
  std::vector<ir::Schedule> ranked = orBadInput(schedule::rankSchedules(
      ArrayRef(all).take_front(std::max(together, phases)), chip, wanted));
  ir::Loop usual = ranked.front().loop;
  auto isLegal = [&](const ir::Schedule &candidate) {
    return llvm::all_of(
        ArrayRef(all).drop_front(together), [&](const auto &phase) {
          return llvm::expectedToOptional(
                     schedule::planTiling(phase, candidate, chip))
              .has_value();
        });
  };
  // Slices are chosen last, for a schedule that is legal without them.
  llvm::erase_if(ranked, [&](ir::Schedule candidate) {
    if (!isLegal(candidate))
      return true;
    return std::exchange(candidate.split, 1) > 1 && !isLegal(candidate);
  });
  // If that removed the cost model's choice, the best one with the same form of
  // k loop comes first.
  auto first = std::ranges::find(ranked, usual, &ir::Schedule::loop);
  if (first != ranked.end())
    std::rotate(ranked.begin(), first, first + 1);
  return ranked;
}

std::vector<std::string> rankSchedulesOf(ModuleOp module,
                                         std::optional<size_t> dispatch,
                                         const target::Chip &chip,
                                         const CompileOptions &options) {
  SmallVector<Operation *> ops = boundBy(module, dispatch);
  if (ops.empty() || !hasChoice(ops[0]))
    return {""};
  schedule::Constraints wanted = constraintsFor(
      ops[0], {options.schedule, options.splitK, maxWorkspaceOf(options)});
  std::vector<ir::Schedule> ranked =
      isa<ir::AttendOp>(ops[0])
          ? rankAttention(ops, chip, wanted)
          : rankContractions(contractionsIn(ops), chip, wanted);
  if (ranked.empty())
    return {""};
  std::vector<std::string> schedules;
  schedules.reserve(ranked.size());
  for (const ir::Schedule &candidate : ranked)
    schedules.push_back(candidate.str());
  return schedules;
}

} // namespace gemcut
