// Horizontal fusion: GEMMs that read the same tensor, such as the projections
// to queries, keys and values, share a launch where the cost model finds that
// faster.

#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

namespace gemcut {
#define GEN_PASS_DEF_FORMGROUPS
#include "gemcut/Passes.h.inc"

using namespace mlir;
using ir::ContractOp;

namespace {

/// A group's code, and the time to compile it, grow with its members.
constexpr size_t mostMembers = 4;
/// Launches of their own overlap, which their estimates leave out. So a group's
/// must be below this share of their sum.
constexpr double largestShare = 0.9;

bool isPlainGemm(ContractOp op) {
  return op.getInputs().size() == 2 && op.getInto().empty() &&
         !op.getGrouped() && !op.getPaired() && !ir::firstOf(op) &&
         !op.getSizes() && !op.getFoldsAttr() && !op.getScheduleAttr() &&
         !DispatchMark::of(op) && !ir::isEmpty(op) &&
         !ir::SizeVariant::of(op) && ir::phasesFrom(op).size() == 1 &&
         llvm::none_of(op.getInputs(), [](Value operand) {
           return operand.getDefiningOp<ir::PrologueOp>();
         });
}

/// Neighbours that are marked `grouped` would be taken for one group.
bool touchesGroup(ContractOp op) {
  return llvm::any_of(
      ArrayRef{op->getPrevNode(), op->getNextNode()}, [](Operation *other) {
        auto contraction = dyn_cast_if_present<ContractOp>(other);
        return isa_and_present<ir::PrologueOp>(other) ||
               (contraction && contraction.getGrouped());
      });
}

/// The later GEMMs that read the left operand of `first` as it does, and whose
/// other operands are ready when it runs.
SmallVector<ContractOp> findMembers(ContractOp first) {
  auto isReady = [&](Value operand) {
    Operation *producer = operand.getDefiningOp();
    return !producer || producer->isBeforeInBlock(first);
  };
  Value left = first.getInputs()[0];
  SmallVector<ContractOp> members;
  for (Operation *user : left.getUsers())
    if (auto op = dyn_cast<ContractOp>(user);
        op && first->isBeforeInBlock(op) && isPlainGemm(op) &&
        !touchesGroup(op) && op.getInputs()[0] == left &&
        op.getFactorViews()[0] == first.getFactorViews()[0] &&
        !llvm::is_contained(members, op) &&
        llvm::all_of(op->getOperands(), isReady))
      members.push_back(op);
  members.push_back(first);
  llvm::sort(members, [](ContractOp one, ContractOp other) {
    return one->isBeforeInBlock(other);
  });
  members.truncate(std::min(members.size(), mostMembers));
  return members;
}

/// As for pairs, the user's fields can only rule a group out.
bool pays(ArrayRef<ContractOp> ops, const target::Chip &chip,
          const schedule::Constraints &wishes) {
  ir::Schedule given;
  // gemcut-select-schedule reports fields that cannot be read.
  llvm::consumeError(given.update(wishes.fields));
  if (given.pairing == ir::Pairing::Apart || given.split > 1 ||
      wishes.splitK > 1)
    return false;
  SmallVector<schedule::Contraction, 0> members(ops.begin(), ops.end());
  double apart = 0;
  for (schedule::Contraction &member : members) {
    apart += schedule::estimateFastest(member, chip).value_or(0);
    member.grouped = true;
  }
  std::optional<double> together = schedule::estimateFastest(members, chip);
  return together &&
         (*together < apart * largestShare ||
          given.pairing == ir::Pairing::Fused) &&
         (wishes.fields.empty() ||
          schedule::estimateFastest(members, chip, wishes));
}

struct FormGroupsPass : impl::FormGroupsBase<FormGroupsPass> {
  using Base::Base;

  void tryGroup(ContractOp first, const target::Chip &chip) {
    if (!isPlainGemm(first) || touchesGroup(first))
      return;
    SmallVector<ContractOp> members = findMembers(first);
    if (members.size() < 2 ||
        !pays(members, chip, constraintsFor(first, {schedule, splitK})))
      return;
    for (ContractOp member : llvm::reverse(members)) {
      member.setGrouped(true);
      if (member != first)
        member->moveAfter(first);
    }
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(targetAttrName, StringAttr::get(&getContext(), target));
    if (failed(forEach<ContractOp>(
            module, [&](ContractOp op, const target::Chip &chip) {
              tryGroup(op, chip);
              return success();
            })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
