// Gives two contractions one kernel, where the cost model finds that faster.

#include "BlocksAsBatch.h"

#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Pair.h"

namespace gemcut {
#define GEN_PASS_DEF_FORMPAIRS
#include "gemcut/Passes.h.inc"

using namespace mlir;
using ir::ContractOp;
using schedule::Contraction;

namespace {

/// The ops that must move from between the two to behind `second`, since they
/// depend on `first`. Nothing if the two cannot become neighbours.
std::optional<SmallVector<Operation *>>
findDependents(ContractOp first, ContractOp second, Operation *gather) {
  SmallVector<Operation *> dependents;
  auto readsAny = [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return llvm::is_contained(dependents, operand.getDefiningOp());
    });
  };
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode()) {
    // An update in place is no use of what it overwrites, so it keeps its turn.
    auto other = dyn_cast<ContractOp>(op);
    if (other && (!other.getInto().empty() || other.getGrouped()))
      return std::nullopt;
    if (readsAny(op) ||
        (op != gather && llvm::is_contained(first->getUsers(), op))) {
      if (other && (ir::secondOf(other) || ir::firstOf(other)))
        return std::nullopt;
      dependents.push_back(op);
    }
  }
  if (readsAny(second))
    return std::nullopt;
  return dependents;
}

/// The user's fields can rule a pair out, but do not change what it is worth.
/// So the dispatches stay the same while a tuner tries their schedules.
bool pays(ArrayRef<Contraction> members, const schedule::Pair &pair,
          const target::Chip &chip, const schedule::Constraints &wishes) {
  ir::Schedule given;
  // gemcut-select-schedule reports fields that cannot be read.
  llvm::consumeError(given.update(wishes.fields));
  if (given.pairing == ir::Pairing::Apart)
    return false;
  std::optional<double> together =
      schedule::estimateFastest(pair, chip, wishes);
  if (!together || given.pairing == ir::Pairing::Fused)
    return together.has_value();

  double between = 0;
  for (const schedule::Output &output : members[0].outputs)
    between += output.footprintBytes(members[0].variant.hints);
  if (wishes.maxWorkspaceBytes >= 0 &&
      pair.kind != schedule::Pair::Kind::Gather &&
      between > static_cast<double>(wishes.maxWorkspaceBytes))
    return true;
  if (!wishes.fields.empty())
    together = schedule::estimateFastest(pair, chip, {});
  double apart = 0;
  for (const Contraction &member : members)
    apart += schedule::estimateFastest(member, chip).value_or(0);
  return together && *together < apart;
}

/// Looks through a gather.
ContractOp producerOf(Value operand) {
  auto prologue = operand.getDefiningOp<ir::PrologueOp>();
  return (prologue && prologue.getGathers() ? Value(prologue.getSource())
                                            : operand)
      .getDefiningOp<ContractOp>();
}

bool isFree(ContractOp op) {
  return !op.getPaired() && !ir::firstOf(op) && !op.getScheduleAttr() &&
         !ir::isEmpty(op) && !awaitsReduction(op) && !DispatchMark::of(op);
}

struct FormPairsPass : impl::FormPairsBase<FormPairsPass> {
  using Base::Base;

  void tryPair(ContractOp first, ContractOp second, const target::Chip &chip) {
    // The general variant is there to be right, and should compile quickly.
    if (first.getInputs().size() != 2 || !isFree(first) || !isFree(second) ||
        ir::SizeVariant::of(first).takesAnySize)
      return;
    const std::array members = {Contraction(first), Contraction(second)};
    BlocksAsBatch regrouped(first, second);
    std::optional<schedule::Pair> pair = llvm::expectedToOptional(
        schedule::Pair::of(Contraction(first), Contraction(second)));
    // The prologue of a gather stays between the two.
    Operation *gather = pair && pair->kind == schedule::Pair::Kind::Gather
                            ? second.getInputs()[0].getDefiningOp()
                            : nullptr;
    auto dependents =
        pair ? findDependents(first, second, gather) : std::nullopt;
    if (!dependents ||
        !pays(members, *pair, chip,
              constraintsFor(first, {schedule, splitK, maxWorkspace})))
      return;
    regrouped.keep();
    first->moveBefore(second);
    if (gather)
      gather->moveBefore(second);
    for (Operation *op : llvm::reverse(*dependents))
      op->moveAfter(second);
    first.setPaired(true);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::Expected<const target::Chip &> chip = target::findChip(target);
    if (!chip) {
      emitError(module.getLoc(), llvm::toString(chip.takeError()));
      return signalPassFailure();
    }
    module->setAttr(targetAttrName, StringAttr::get(&getContext(), target));
    SmallVector<ContractOp> all;
    module.walk([&](ContractOp op) { all.push_back(op); });
    for (ContractOp second : all)
      for (Value operand : second->getOperands())
        if (ContractOp first = producerOf(operand);
            first && first->getBlock() == second->getBlock() &&
            failed(reportErrors(first, [&] {
              tryPair(first, second, *chip);
              return success();
            })))
          return signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
