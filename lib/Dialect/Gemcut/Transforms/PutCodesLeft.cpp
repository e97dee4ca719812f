#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/CodesLeft.h"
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

bool hasNarrowElements(Value operand) {
  if (auto prologue = operand.getDefiningOp<ir::PrologueOp>())
    operand = prologue.getSource();
  return bitsOf(ir::elementTypeOf(operand.getType())) <= 8;
}

LogicalResult putCodesLeft(ContractOp op, const target::Chip &chip) {
  if (!movesCodesLeft(op, chip))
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

bool movesCodesLeft(ContractOp op, const target::Chip &chip) {
  // Reductions and other limits name m and n.
  if (op.getInputs().size() != 2 || op.getScheduleAttr() ||
      (op.getSizes() && op.getLimits() != ir::Limits::Ragged) ||
      op.getFoldsAttr() || op.getPaired() || ir::firstOf(op) ||
      op.getGrouped() || op.getDisjoint() || ir::phasesFrom(op).size() > 1 ||
      !hasNarrowElements(op.getInputs()[1]) || ir::isEmpty(op))
    return false;
  const schedule::Contraction contraction(op);
  const target::MatrixInstruction *unit =
      schedule::chooseInstruction(contraction, chip);
  // An image is best left where its taps can share a tile.
  if (!unit || contraction.rowReductions > 0 ||
      contraction.operands[0].flat.extents[ir::Rows].size() > 1)
    return false;
  // Of two that could be unpacked, the one with more rows has more to gain.
  auto gainOf = [&](const schedule::MatrixOperand &operand) {
    return schedule::unpackedDepth(operand, *unit) > 0
               ? operand.sizes[ir::Rows].evaluate(contraction.variant.hints)
               : 0;
  };
  return gainOf(contraction.operands[1]) > gainOf(contraction.operands[0]);
}

} // namespace gemcut
