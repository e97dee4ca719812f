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
  // Limits and reductions name m and n.
  if (op.getInputs().size() != 2 || op.getScheduleAttr() || op.getSizes() ||
      op.getFoldsAttr() || op.getPaired() || ir::firstOf(op) ||
      op.getGrouped() || !op.getInputs()[1].getDefiningOp<ir::PrologueOp>() ||
      ir::isEmpty(op))
    return success();
  const schedule::Contraction contraction(op);
  const target::MatrixInstruction *unit =
      schedule::chooseInstruction(contraction, chip);
  if (unit && contraction.rowReductions == 0 &&
      schedule::unpackedDepth(contraction.operands[1], *unit) >
          schedule::unpackedDepth(contraction.operands[0], *unit)) {
    ir::ContractionParts parts(op);
    views::transpose(parts);
    parts.replace(op);
  }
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
