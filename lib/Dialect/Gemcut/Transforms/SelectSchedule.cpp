#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Attention.h"

#include "mlir/IR/OperationSupport.h"

namespace gemcut {
#define GEN_PASS_DEF_SELECTSCHEDULE
#include "gemcut/Passes.h.inc"

using namespace mlir;

namespace {

using ir::ContractOp;

/// Whether the two differ only in the tensors that they take, their marks and
/// their schedules.
bool areAlike(Operation *left, Operation *right) {
  auto attributesOf = [](Operation *op) {
    NamedAttrList all(op->getAttrDictionary());
    all.erase(dispatchAttrName);
    all.erase("schedule");
    return all;
  };
  auto haveLikeSources = [](Value one, Value other) {
    auto first = one.getDefiningOp<ir::PrologueOp>(),
         second = other.getDefiningOp<ir::PrologueOp>();
    return first && second ? areAlike(first, second)
                           : !first && !second &&
                                 ir::isConstant(one) == ir::isConstant(other);
  };
  return llvm::equal(left->getOperandTypes(), right->getOperandTypes()) &&
         llvm::equal(left->getResultTypes(), right->getResultTypes()) &&
         attributesOf(left) == attributesOf(right) &&
         llvm::equal(left->getOperands(), right->getOperands(),
                     haveLikeSources) &&
         OperationEquivalence::isRegionEquivalentTo(
             &left->getRegion(0), &right->getRegion(0),
             OperationEquivalence::IgnoreLocations);
}

/// Which tensors the members of a pair share, and which others need.
SmallVector<ptrdiff_t> linksIn(ArrayRef<ContractOp> launch) {
  ContractOp first = launch[0], second = ir::secondOf(first);
  if (!second)
    return {};
  SmallVector<Value> known(first->getOperands());
  llvm::append_range(known, first->getResults());
  SmallVector<ptrdiff_t> links;
  for (Value operand : second->getOperands())
    links.push_back(llvm::find(known, operand) - known.begin());
  for (Value result : first->getResults())
    links.push_back(result.getNumUses());
  return links;
}

/// Asks the cost model once for launches that are alike.
class Chooser {
public:
  FailureOr<ir::Schedule> choose(ArrayRef<ContractOp> launch,
                                 const target::Chip &chip,
                                 const schedule::Constraints &wanted) {
    auto tied = [](const schedule::Constraints &each) {
      return std::tie(each.fields, each.splitK, each.maxWorkspaceBytes,
                      each.registerPercent);
    };
    for (const Choice &earlier : choices)
      if (tied(earlier.wanted) == tied(wanted) &&
          llvm::equal(earlier.launch, launch, areAlike) &&
          linksIn(earlier.launch) == linksIn(launch))
        return earlier.schedule;
    SmallVector<schedule::Contraction, 1> members(launch.begin(), launch.end());
    FailureOr<ir::Schedule> chosen =
        orReport(launch[0], schedule::chooseSchedule(members, chip, wanted));
    if (succeeded(chosen))
      choices.push_back({llvm::to_vector(launch), wanted, *chosen});
    return chosen;
  }

private:
  struct Choice {
    SmallVector<ContractOp> launch;
    schedule::Constraints wanted;
    ir::Schedule schedule;
  };
  std::vector<Choice> choices;
};

struct SelectSchedulePass : impl::SelectScheduleBase<SelectSchedulePass> {
  using Base::Base;

  LogicalResult select(ContractOp op, const target::Chip &chip,
                       Chooser &chooser) {
    if (ir::isEmpty(op) || awaitsReduction(op) || ir::firstOf(op))
      return success();
    // gemcut-to-tile plans a pair that has a schedule.
    if (op.getPaired() && op.getScheduleAttr())
      return success();
    if (ir::ScheduleAttr given = op.getScheduleAttr())
      return orReport(op, schedule::planTiling(schedule::Contraction(op),
                                               given.getValue(), chip));

    bool isShared = op.getGrouped() || op.getPaired();
    SmallVector<ContractOp> launch =
        isShared ? ir::launchFrom(op) : ir::phasesFrom(op);
    FailureOr<ir::Schedule> chosen = chooser.choose(
        launch, chip,
        constraintsFor(op, {schedule, splitK, maxWorkspace, registerPercent}));
    if (failed(chosen))
      return failure();
    if (!isShared && !chosen->joinsPhases)
      launch.truncate(1);
    for (ContractOp member : launch)
      if (!member.getScheduleAttr())
        member.setScheduleAttr(ir::ScheduleAttr::get(&getContext(), *chosen));
    return success();
  }

  LogicalResult select(ir::AttendOp op, const target::Chip &chip) {
    const schedule::Attention attention(op);
    if (ir::ScheduleAttr given = op.getScheduleAttr())
      return orReport(op, planTiling(attention, given.getValue(), chip));
    auto ranked = orReport(
        op, rankSchedules(attention, chip,
                          constraintsFor(op, {schedule, splitK, maxWorkspace,
                                              registerPercent})));
    if (succeeded(ranked))
      op.setScheduleAttr(ir::ScheduleAttr::get(&getContext(), ranked->front()));
    return ranked;
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(targetAttrName, StringAttr::get(&getContext(), target));
    Chooser chooser;
    if (failed(ScheduleOverrides(schedule).verify(module)) ||
        failed(
            forEach<ContractOp>(module,
                                [&](ContractOp op, const target::Chip &chip) {
                                  return select(op, chip, chooser);
                                })) ||
        failed(forEach<ir::AttendOp>(
            module, [&](ir::AttendOp op, const target::Chip &chip) {
              return select(op, chip);
            })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
