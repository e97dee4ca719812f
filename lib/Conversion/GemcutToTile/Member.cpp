#include "Member.h"

#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

/// Why the epilogue's reductions cannot be lowered, if they cannot.
static std::optional<StringRef> findReductionFault(const Member &member) {
  const schedule::Contraction &contraction = member.contraction;
  if (contraction.rowReductions > 0 &&
      (!contraction.operands.empty() || contraction.sizes))
    return "cannot reduce rows with operands, or with sizes on the device";
  for (const schedule::Output &output : contraction.outputs) {
    if (!output.reduction)
      continue;
    if (contraction.sizes || contraction.slices > 1)
      return "cannot have reductions with slices, or with sizes on the device";
    for (auto [group, grain, held] : llvm::zip(
             allGroups, output.reduction.getGrain(), member.tiling.waveGrain))
      if (grain != 1 && grain != held &&
          !(group == Rows && member.tiling.specializesWarps &&
            grain == schedule::warpRows))
        return "has a reduction whose boxes are not what one wave holds; "
               "gemcut-split-folds cuts them";
  }
  return std::nullopt;
}

FailureOr<Member> Member::plan(ContractOp op, const target::Chip &chip) {
  if (!op.getScheduleAttr())
    return op.emitOpError("has no schedule; gemcut-select-schedule gives one");
  Member member{op, &chip, schedule::Contraction(op),
                op.getScheduleAttr().getValue()};
  if (member.schedule.split != member.contraction.slices)
    return op.emitOpError("has a schedule that splits k; gemcut-split-k does "
                          "that");
  if (member.schedule.repack != Repack::None && !op.getRepacked())
    return op.emitOpError(
        "has a schedule that repacks; gemcut-repack does that");
  // The copies have been made.
  member.schedule.repack = Repack::None;
  FailureOr<schedule::Tiling> tiling = orReport(
      op, schedule::planTiling(member.contraction, member.schedule, chip));
  if (failed(tiling))
    return failure();
  if (bool(tiling->partials) != bool(op.getScratch()))
    return op.emitOpError("must have scratch if its workgroups add partial "
                          "sums through it, and only then; gemcut-split-k "
                          "gives it");
  member.tiling = *tiling;
  member.contraction = tiling->applyTo(std::move(member.contraction));
  if (std::optional<StringRef> fault = findReductionFault(member))
    return op.emitOpError(*fault);
  return member;
}

/// In the order of Pair::parts.
static std::shared_ptr<Block>
mergeEpilogues(ContractOp first, const schedule::Contraction &both) {
  ContractOp second = secondOf(first);
  auto merged = std::make_shared<Block>();
  IRMapping scalars;
  auto take = [&](BlockArgument argument) {
    scalars.map(argument,
                merged->addArgument(argument.getType(), argument.getLoc()));
  };
  ImplicitLocOpBuilder builder(second.getLoc(), second.getContext());
  builder.setInsertionPointToEnd(merged.get());
  take(first.getEpilogue().getArgument(0));
  if (BlockArgument sum = second.getEpilogue().getArgument(0);
      !second.getInputs().empty())
    take(sum);
  else if (!sum.use_empty())
    scalars.map(sum, identityOf(builder, second.getCombiner(), sum.getType()));

  // From a result to the scalar that it holds.
  IRMapping results;
  for (ContractOp op : {first, second}) {
    Block &body = op.getEpilogue().front();
    for (auto [tensor, argument] : llvm::zip(
             op.getEpilogueOperands(), body.getArguments().drop_front())) {
      if (results.contains(tensor))
        scalars.map(argument, results.lookup(tensor));
      else
        take(argument);
    }
    for (Operation &step : body.without_terminator())
      builder.clone(step, scalars);
    for (auto [tensor, scalar] :
         llvm::zip(op.getResults(), body.back().getOperands()))
      results.map(tensor, scalars.lookup(scalar));
  }
  ir::YieldOp::create(builder,
                      llvm::map_to_vector(both.outputs, [&](auto &output) {
                        return results.lookup(output.buffer);
                      }));
  return merged;
}

FailureOr<SmallVector<Member, 0>> Member::plan(const schedule::Pair &pair,
                                               ContractOp first,
                                               const target::Chip &chip) {
  if (!first.getScheduleAttr())
    return first.emitOpError(
        "has no schedule; gemcut-select-schedule gives one");
  FailureOr<schedule::Pair::Plan> plan =
      orReport(first, pair.plan(first.getScheduleAttr().getValue(), chip));
  if (failed(plan))
    return failure();
  SmallVector<Member, 0> members;
  for (auto [op, part, schedule, tiling] :
       llvm::zip(launchFrom(first), pair.parts, plan->schedules, plan->tilings))
    members.push_back({op, &chip, part, schedule, tiling});
  // A chain's grid has one tile for all the columns that it loops over.
  if (pair.kind == schedule::Pair::Kind::Chain)
    members[0].tiling.counts[N] = 1;
  else if (pair.kind != schedule::Pair::Kind::Gather)
    members.back().merged = mergeEpilogues(first, pair.parts.back());
  return members;
}

Triple Member::covers(unsigned operand) const {
  return tiling.changesViews()
             ? schedule::storedTile(contraction, schedule, tiling, operand)
             : coveredTile(schedule::dimsOfOperand(operand));
}

bool Member::mayOverflow(unsigned number) const {
  const schedule::MatrixOperand &operand = contraction.operands[number];
  return operand.isBlockScaled() && operand.type == ElementType::BF16 &&
         contraction.operands.size() == 2 && tiling.window.taps == 1 &&
         !(tiling.instruction && appliesScales(operand, *tiling.instruction));
}

/// NVIDIA's FMAs take a predicate, which costs less than testing the results
/// unless a step has many taps. AMD's would each need a select.
bool Member::skipsPadding() const {
  return tiling.patch || (schedule.isDirect() && tiling.window.taps <= 2 &&
                          chip->vendor == target::Vendor::Nvidia);
}

bool Member::needsRecompute() const {
  auto spoils = [&](unsigned operand) {
    return mayOverflow(operand) || tiling.staging[operand].pieces > 1 ||
           (!contraction.operands[operand].view.terms.empty() &&
            !skipsPadding());
  };
  return contraction.operands.size() == 2 &&
         !contraction.accumulatorType.isInteger() && (spoils(0) || spoils(1));
}

int64_t Member::countWorkgroups() const {
  if (tiling.streamK)
    return tiling.streamK.workgroups;
  int64_t concurrent = schedule::concurrentWorkgroups(schedule, tiling, *chip);
  bool isPersistent =
      tiling.specializesWarps && schedule.kCluster == 1 && !needsRowCluster();
  if (!tiling.tileCount().isStatic())
    return isPersistent ? concurrent : std::numeric_limits<int32_t>::max();
  int64_t work = countWork().staticValue();
  // Producers overlap one tile's loads with the last one's stores, so those
  // workgroups are persistent, unless they would keep the rest of a group
  // waiting. Others loop only where a grid would pass 2^30 threads, and then
  // take equal shares.
  if (!tiling.specializesWarps || op.getGrouped()) {
    int64_t rounds = schedule::ceilDiv(work * tiling.threads,
                                       op.getGrouped() ? 1 << 24 : 1 << 30);
    return schedule::ceilDiv(work, rounds);
  }
  if (!isPersistent)
    return work;
  return std::min(work, concurrent);
}

} // namespace gemcut::tile
