#include "Attention/Slices.h"
#include "ScheduleUnsplit.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Patch.h"
#include "gemcut/Schedule/Search.h"

namespace gemcut {
#define GEN_PASS_DEF_SPLITK
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace {

using gemcut::joinDispatch;
using gemcut::scheduleUnsplit;
using gemcut::schedule::Contraction;

/// Adds a contraction whose one result is its unrounded accumulators.
ContractOp createUnrounded(ContractOp before, const ContractionParts &parts,
                           StringRef job) {
  ImplicitLocOpBuilder builder(before.getLoc(), before);
  ContractOp op = parts.create(builder, before.getLoc());
  joinDispatch(op, before, job);
  YieldOp::create(builder, gemcut::startBody(builder, op.getEpilogue(),
                                             op.getResultTypes()));
  return op;
}

/// Adds the contraction that writes `op`'s partial sums slice by slice, and
/// returns them as an operand with every output in its batch.
ContractionParts::Input createPartialSums(ContractOp op, int64_t slices) {
  Contraction contraction(op);
  SizeShape shape = contraction.shape();
  ContractionParts parts(op);
  parts.epilogueOperands.clear();
  parts.disjoint = false;
  parts.slices = slices;
  parts.outputs = {{getTensorType({slices, shape[B], shape[M], shape[N]},
                                  contraction.accumulatorType),
                    contraction.partialSums(slices).output().view}};

  Size outputs = shape[B] * shape[M] * shape[N];
  View view = View::packed({Sizes{outputs}, {}, {slices}});
  view.axes[0].stride = 1;
  view.axes[1].stride = outputs;
  return {createUnrounded(op, parts, "split_k").getResult(0), view};
}

/// Only the flags at its start need a value. With none, nothing is launched.
LogicalResult provideScratch(ContractOp op, const gemcut::target::Chip &chip) {
  FailureOr<gemcut::schedule::Tiling> tiling = gemcut::orReport(
      op, gemcut::schedule::planTiling(Contraction(op),
                                       op.getScheduleAttr().getValue(), chip));
  if (failed(tiling) || !tiling->partials || op.getScratch())
    return tiling;
  const gemcut::schedule::Partials &plan = tiling->partials;
  ContractionParts parts;
  parts.outputs = {
      {RankedTensorType::get({plan.bytes / 4},
                             IntegerType::get(op.getContext(), 32)),
       View::packed({Sizes{}, {}, {plan.flags}})}};
  ContractOp clearing = createUnrounded(op, parts, "clear");
  op.getScratchMutable().assign(clearing.getResult(0));
  return isEmpty(clearing) ? success() : scheduleUnsplit(clearing, chip);
}

LogicalResult split(ContractOp op, const gemcut::target::Chip &chip) {
  ScheduleAttr attribute = op.getScheduleAttr();
  if (attribute && (attribute.getValue().streamK ||
                    (attribute.getValue().kCluster > 1 && !chip.hasClusters)))
    return provideScratch(op, chip);
  if (!attribute || attribute.getValue().split == 1 || op.getSlices() > 1)
    return success();
  Contraction contraction(op);
  if (contraction.sizes || contraction.grouped)
    return op.emitOpError("cannot split k in a group, or with sizes that are "
                          "read on the device");
  SizeShape shape = contraction.shape();
  int64_t slices = attribute.getValue().split;
  Size steps = gemcut::schedule::countSteps(contraction, attribute.getValue());
  if (gemcut::schedule::usableSlices(steps, slices) != slices)
    return op.emitOpError("cannot cut ")
           << steps.staticValue() << " steps along k into " << slices
           << " equal slices";

  ContractionParts rest(op);
  rest.operands = {createPartialSums(op, slices)};
  rest.tf32 = rest.keepSubnormals = false;
  if (op.getFoldsAttr()) {
    // Fused reductions need rows and columns, so the accumulators are first
    // stored whole.
    View whole = View::packed({Sizes{shape[B]}, {shape[M]}, {shape[N]}});
    ContractionParts adder;
    adder.operands = std::exchange(rest.operands, {});
    adder.combiner = rest.combiner;
    adder.outputs = {{getTensorType(ArrayRef(shape).drop_back(),
                                    contraction.accumulatorType),
                      whole.asBatch()}};
    ContractOp adding = createUnrounded(op, adder, "reduce");
    if (failed(scheduleUnsplit(adding, chip)))
      return failure();
    rest.epilogueOperands.push_back({adding.getResult(0), whole});
    Region &body = op.getEpilogue();
    Value sum = body.addArgument(contraction.accumulatorType, op.getLoc());
    body.getArgument(0).replaceAllUsesWith(sum);
  } else {
    for (ContractionParts::Input &operand : rest.epilogueOperands)
      operand.view = operand.view.asBatch();
    for (ContractionParts::Output &output : rest.outputs)
      output.view = output.view.asBatch();
  }
  joinDispatch(op, op, op.getFoldsAttr() ? "epilogue" : "reduce");
  return scheduleUnsplit(rest.replace(op), chip);
}

struct SplitKPass : gemcut::impl::SplitKBase<SplitKPass> {
  void runOnOperation() override {
    if (failed(gemcut::forEach<ContractOp>(getOperation(), split)) ||
        failed(
            gemcut::forEach<AttendOp>(getOperation(), gemcut::splitAttention)))
      signalPassFailure();
  }
};

} // namespace
