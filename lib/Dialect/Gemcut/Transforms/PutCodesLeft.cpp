#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Instructions.h"
#include "gemcut/Schedule/Tiling.h"

namespace gemcut {
#define GEN_PASS_DEF_PUTCODESLEFT
#include "gemcut/Passes.h.inc"

using namespace mlir;

namespace {

using ir::ContractOp;

LogicalResult putCodesLeft(ContractOp op, const target::Chip &chip) {
  // Reductions and other limits name m and n.
  if (op.getInputs().size() != 2 || op.getScheduleAttr() ||
      (op.getSizes() && op.getLimits() != ir::Limits::Ragged) ||
      op.getFoldsAttr() || op.getPaired() || ir::firstOf(op) ||
      op.getGrouped() || op.getDisjoint() || ir::phasesFrom(op).size() > 1 ||
      !op.getInputs()[1].getDefiningOp<ir::PrologueOp>() ||
      ir::isEmpty(op))
    return success();
  const schedule::Contraction contraction(op);
  const target::MatrixInstruction *unit =
      schedule::chooseInstruction(contraction, chip);
  if (!unit || contraction.rowReductions > 0)
    return success();
  // Of two that could be unpacked, the one with more rows has more to gain.
  auto gainOf = [&](const schedule::MatrixOperand &operand) {
    return schedule::unpackedDepth(operand, *unit) > 0
               ? operand.sizes[ir::Rows].evaluate(contraction.variant.hints)
               : 0;
  };
  if (gainOf(contraction.operands[1]) <= gainOf(contraction.operands[0]))
    return success();
  ir::ContractionParts parts(op);
  views::transpose(parts);
  if (parts.sizes)
    parts.limits = ir::Limits::RaggedN;
  parts.replace(op);
  return success();
}

struct PutCodesLeftPass : impl::PutCodesLeftBase<PutCodesLeftPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    module->setAttr(targetAttrName, StringAttr::get(&getContext(), target));
    if (failed(forEach<ContractOp>(module, putCodesLeft)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
