#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Tiling.h"

#include "mlir/IR/TypeUtilities.h"

namespace gemcut {
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace {

/// The contraction that joins the boxes of `reduced` by its own combiner,
/// through a view with one axis for each group, or null.
ContractOp finisherOf(Value reduced, ReductionAttr reduction,
                      const SizeTriple &boxes) {
  auto op = reduced.hasOneUse() ? dyn_cast<ContractOp>(*reduced.user_begin())
                                : nullptr;
  if (!op || !llvm::equal(op.getInputs(), ValueRange(reduced)) ||
      op.getCombiner() != reduction.getCombiner() || op.getScheduleAttr())
    return nullptr;
  View view = viewsIn(op.getFactorViews())[0];
  View packed = View::packed({Sizes{boxes[0]}, {boxes[1]}, {boxes[2]}});
  return view.base == 0 && llvm::equal(view.axes, packed.axes,
                                       [](const Axis &left, const Axis &right) {
                                         return left.size == right.size &&
                                                left.stride == right.stride;
                                       })
             ? op
             : nullptr;
}

/// Adds the new boxes of each group that was reduced whole to the k of `op`.
void lengthen(ContractOp op, ReductionAttr coarse, const SizeTriple &boxes) {
  View view = viewsIn(op.getFactorViews())[0];
  View packed = View::packed({Sizes{boxes[0]}, {boxes[1]}, {boxes[2]}});
  for (Group group : allGroups) {
    view.axes[group].size = boxes[group];
    view.axes[group].stride = packed.axes[group].stride;
    if (coarse.getGrain()[group] != 0)
      continue;
    view.extents[Cols].push_back(boxes[group]);
    for (auto [number, axis] : llvm::enumerate(view.axes))
      axis.coefficients.push_back(number == group ? 1 : 0);
  }
  op.setFactorViewsAttr(getViewsAttr(op.getContext(), view));
}

LogicalResult split(ContractOp op, const gemcut::target::Chip &chip) {
  if (!op.getFoldsAttr() || !op.getScheduleAttr())
    return success();
  FailureOr<gemcut::schedule::Tiling> tiling = gemcut::orReport(
      op, gemcut::schedule::planTiling(gemcut::schedule::Contraction(op),
                                       op.getScheduleAttr().getValue(), chip));
  if (failed(tiling))
    return failure();

  ContractionParts parts(op);
  for (auto [output, result] : llvm::zip(parts.outputs, op.getResults())) {
    ReductionAttr coarse = output.reduction;
    if (!coarse || !llvm::is_contained(coarse.getGrain(), 0))
      continue;
    ContractOp finisher =
        finisherOf(result, coarse, countBoxes(coarse, output.view));
    if (!finisher)
      return op.emitOpError(
          "has a reduction that no unscheduled contraction of one "
          "operand finishes");
    Integers grain(coarse.getGrain());
    for (Group group : allGroups)
      grain[group] = grain[group] ? grain[group] : tiling->waveGrain[group];
    output.reduction =
        ReductionAttr::get(op.getContext(), coarse.getCombiner(), grain);
    SizeTriple boxes = countBoxes(output.reduction, output.view);
    output.type = getTensorType(boxes, getElementTypeOrSelf(output.type));
    lengthen(finisher, coarse, boxes);
  }
  parts.replace(op);
  return success();
}

struct SplitReductionsPass
    : gemcut::impl::SplitReductionsBase<SplitReductionsPass> {
  void runOnOperation() override {
    if (failed(gemcut::forEach<ContractOp>(getOperation(), split)))
      signalPassFailure();
  }
};

} // namespace
