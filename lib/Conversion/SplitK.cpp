#include "ModuleTarget.h"

#include "gemcut/Conversion/Passes.h"
#include "gemcut/Schedule/Search.h"

namespace gemcut {
#define GEN_PASS_DEF_SPLITK
#include "gemcut/Conversion/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace {

/// Adds the contraction that writes `op`'s sums, slice by slice.
Value createPartialSums(ContractOp op,
                        const gemcut::schedule::Contraction &contraction,
                        int64_t slices) {
  Shape shape = contraction.shape();
  OpBuilder builder(op);
  View view = contraction.partialSums(slices).output.view;
  auto partial = ContractOp::create(
      builder, op.getLoc(),
      RankedTensorType::get({slices, shape[B], shape[M], shape[N]},
                            contraction.sumType),
      op.getFactors(), op.getFactorViews(), /*extras=*/ValueRange(), nullptr,
      /*into=*/nullptr, ViewAttr::get(op.getContext(), view), slices,
      op.getTf32(), op.getScheduleAttr());
  Block *body = builder.createBlock(&partial.getEpilogue());
  YieldOp::create(builder, op.getLoc(),
                  body->addArgument(contraction.sumType, op.getLoc()));
  return partial;
}

LogicalResult split(ContractOp op, const gemcut::target::Chip &chip) {
  ScheduleAttr attribute = op.getScheduleAttr();
  if (!attribute || attribute.getValue().split == 1 || op.getSlices() > 1)
    return success();
  gemcut::schedule::Contraction contraction(op);
  Shape shape = contraction.shape();
  int64_t slices = attribute.getValue().split;
  int64_t steps =
      gemcut::schedule::ceilDiv(shape[K], attribute.getValue().tileShape()[K]);
  if (gemcut::schedule::usableSlices(steps, slices) != slices)
    return op.emitOpError("cannot cut ")
           << steps << " steps along k into " << slices << " equal slices";

  // What is left of `op` sums over the slices, with every output in its batch.
  MLIRContext *context = op.getContext();
  op.getFactorsMutable().assign(createPartialSums(op, contraction, slices));
  int64_t outputs = shape[B] * shape[M] * shape[N];
  View summed = View::packed({Integers{outputs}, {}, {slices}});
  summed.axes[0].stride = 1;
  summed.axes[1].stride = outputs;
  op.setFactorViewsAttr(getViewsAttr(context, summed));
  op.setViewAttr(ViewAttr::get(context, op.getView().getValue().asBatch()));
  SmallVector<View, 2> extras = viewsIn(op.getExtraViewsAttr());
  for (View &view : extras)
    view = view.asBatch();
  if (!extras.empty())
    op.setExtraViewsAttr(getViewsAttr(context, extras));
  op.setTf32(false);

  FailureOr<std::vector<Schedule>> ranked =
      gemcut::orReport(op, gemcut::schedule::rankSchedules(
                               gemcut::schedule::Contraction(op), chip, {}));
  if (succeeded(ranked))
    op.setScheduleAttr(ScheduleAttr::get(context, ranked->front()));
  return ranked;
}

struct SplitKPass : gemcut::impl::SplitKBase<SplitKPass> {
  void runOnOperation() override {
    const gemcut::target::Chip *chip = gemcut::targetOf(getOperation());
    if (!chip ||
        getOperation()
            .walk([&](ContractOp op) -> WalkResult { return split(op, *chip); })
            .wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
