#include "ScheduleUnsplit.h"
#include "gemcut/Dialect/Gemcut/Transforms/Tf32.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Repacking.h"

#include "mlir/IR/TypeUtilities.h"

namespace gemcut {
#define GEN_PASS_DEF_REPACKOPERANDS
#include "gemcut/Passes.h.inc"

using namespace mlir;

namespace {

using ir::ContractOp;
using schedule::Repacking;

ContractOp createCopy(Operation *before, Value source,
                      const Repacking::Copy &copy, bool roundsToTf32) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  Type element = getElementTypeOrSelf(source);
  ir::ContractionParts parts;
  parts.epilogueOperands = {{source, copy.from}};
  parts.outputs = {{ir::getTensorType(copy.elements, element), copy.to}};
  ContractOp op = parts.create(builder, before->getLoc());
  Value value =
      startBody(builder, op.getEpilogue(), {builder.getF32Type(), element})[1];
  ir::YieldOp::create(builder,
                      roundsToTf32 ? roundToStoredTf32(builder, value) : value);
  return op;
}

LogicalResult repack(ContractOp op, const target::Chip &chip) {
  ir::ScheduleAttr attribute = op.getScheduleAttr();
  if (!attribute || attribute.getValue().repack == ir::Repack::None)
    return success();
  const Repacking repacking(schedule::Contraction{op},
                            attribute.getValue().repack, chip);
  ir::ContractionParts parts(op);
  parts.repacked = true;
  // From here on the schedule says which operands are copies, and so rounded.
  ir::Schedule chosen = attribute.getValue();
  chosen.repack = repacking.copied();
  parts.schedule = ir::ScheduleAttr::get(op.getContext(), chosen);
  const target::MatrixInstruction *instruction =
      chip.findInstruction(chosen.mma);
  bool roundsToTf32 = instruction && instruction->takes(ElementType::TF32);
  for (auto [operand, view, copy] :
       llvm::zip(parts.operands, repacking.views, repacking.copies)) {
    if (repacking.changesViews())
      operand.view = view;
    if (!copy)
      continue;
    auto prologue = operand.tensor.getDefiningOp<ir::PrologueOp>();
    ContractOp copying =
        copy->scales
            ? createCopy(prologue, prologue.getPrologueOperands()[0], *copy,
                         /*roundsToTf32=*/false)
            : createCopy(op, operand.tensor, *copy, roundsToTf32);
    joinDispatch(copying, op, "repack");
    if (failed(scheduleUnsplit(copying, chip)))
      return failure();
    if (!copy->scales) {
      operand.tensor = copying.getResult(0);
      continue;
    }
    prologue.getPrologueOperandsMutable().assign(copying.getResult(0));
    prologue.setExtraViewsAttr(ArrayAttr::get(
        op.getContext(), ir::ViewAttr::get(op.getContext(), *copy->scales)));
  }
  parts.replace(op);
  return success();
}

struct RepackPass : impl::RepackOperandsBase<RepackPass> {
  void runOnOperation() override {
    if (failed(forEach<ContractOp>(getOperation(), repack)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
