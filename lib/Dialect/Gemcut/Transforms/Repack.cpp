#include "Pieces.h"
#include "ScheduleUnsplit.h"
#include "gemcut/Dialect/Gemcut/Transforms/Tf32.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Pieces.h"
#include "gemcut/Schedule/Repacking.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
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
  Value value = startBody(builder, op.getEpilogue(),
                          {builder.getF32Type(), ir::withoutSign(element)})[1];
  ir::YieldOp::create(builder,
                      roundsToTf32 ? roundToStoredTf32(builder, value) : value);
  return op;
}

ContractOp createPieces(Operation *before, Value source,
                        const Repacking::Copy &copy) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  ir::ContractionParts parts;
  parts.epilogueOperands = {{source, copy.from}};
  parts.outputs.assign(
      schedule::pieceCount,
      {ir::getTensorType(copy.elements, builder.getBF16Type()), copy.to});
  ContractOp op = parts.create(builder, before->getLoc());
  Type single = builder.getF32Type();
  Value number = startBody(builder, op.getEpilogue(), {single, single})[1];
  ir::YieldOp::create(builder, cutIntoPieces(builder, number));
  return op;
}

/// The operand that `pieces` make up.
Value createJoined(Operation *before, ValueRange pieces, ir::View view) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  view.terms.clear();
  ir::PrologueOp op =
      createPrologue(builder, pieces[0], {{pieces[1], view}, {pieces[2], view}},
                     builder.getF32Type());
  op.setPieces(true);
  ValueRange scalars = startBody(builder, op.getBody(), pieces.getTypes());
  ir::YieldOp::create(builder, joinPieces(builder, scalars));
  return op;
}

/// Puts the two codes of each of four bytes into the halves of a word.
ContractOp createInterleaving(Operation *before, Value codes,
                              const Repacking::Copy &copy) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  Type byte = builder.getI8Type(), word = builder.getI32Type();
  Value bytes = ir::ReinterpretOp::create(
      builder, ir::getTensorType(ir::spanOf(codes.getType()) / 2, byte), codes);
  ir::ContractionParts parts;
  for (int64_t place : llvm::seq(4)) {
    parts.epilogueOperands.push_back({bytes, copy.from});
    parts.epilogueOperands.back().view.base += 4 * place;
  }
  parts.outputs = {{ir::getTensorType(copy.elements, word), copy.to}};
  ContractOp op = parts.create(builder, before->getLoc());
  ValueRange scalars =
      startBody(builder, op.getEpilogue(),
                {builder.getF32Type(), byte, byte, byte, byte});
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 32);
  };
  Value result = number(0);
  for (Value pair : llvm::reverse(scalars.drop_front())) {
    Value twice = arith::MulIOp::create(
        builder, arith::ExtUIOp::create(builder, word, pair), number(0x1001));
    result = arith::OrIOp::create(
        builder, arith::ShLIOp::create(builder, result, number(4)),
        arith::AndIOp::create(builder, twice, number(0xf000f)));
  }
  ir::YieldOp::create(builder, result);
  return op;
}

/// Each returns the contraction that copies.
ContractOp replaceInput(ir::PrologueOp prologue, const Repacking::Copy &copy) {
  OpOperand &input = prologue.getPrologueOperandsMutable()[copy.input.value()];
  ContractOp copying =
      createCopy(prologue, input.get(), copy, /*roundsToTf32=*/false);
  input.set(copying.getResult(0));
  SmallVector<ir::View, 2> views = ir::viewsIn(prologue.getExtraViewsAttr());
  views[copy.input.value()] = copy.read.value();
  prologue.setExtraViewsAttr(ir::getViewsAttr(prologue.getContext(), views));
  return copying;
}

ContractOp replaceCodes(ir::PrologueOp prologue, const Repacking::Copy &copy) {
  ContractOp copying = createInterleaving(prologue, prologue.getSource(), copy);
  auto typeLike = [&](Value tensor) {
    return ir::getTensorType(copy.elements * 8, getElementTypeOrSelf(tensor));
  };
  ImplicitLocOpBuilder builder(prologue.getLoc(), prologue);
  prologue.getSourceMutable().set(ir::ReinterpretOp::create(
      builder, typeLike(prologue.getSource()), copying.getResult(0)));
  prologue.getResult().setType(typeLike(prologue));
  prologue.setInterleaved(true);
  return copying;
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
  if (repacking.changesViews())
    for (auto [operand, view] : llvm::zip(parts.operands, repacking.views))
      operand.view = view;
  if (ArrayRef<ir::View> views = repacking.resultViews; !views.empty()) {
    for (ir::ContractionParts::Input &operand : parts.epilogueOperands)
      operand.view = views.consume_front();
    for (ir::ContractionParts::Output &output : parts.outputs)
      output.view = views.consume_front();
  }
  for (const Repacking::Copy &copy : repacking.copies) {
    ir::ContractionParts::Input &operand = parts.operands[copy.side];
    auto prologue = operand.tensor.getDefiningOp<ir::PrologueOp>();
    ContractOp copying;
    if (copy.input) {
      copying = replaceInput(prologue, copy);
    } else if (copy.interleaves) {
      copying = replaceCodes(prologue, copy);
      operand.view = copy.read.value();
    } else if (copy.cutsIntoPieces) {
      copying = createPieces(op, operand.tensor, copy);
      operand.tensor = createJoined(op, copying.getResults(), operand.view);
    } else {
      copying = createCopy(op, operand.tensor, copy, roundsToTf32);
      operand.tensor = copying.getResult(0);
    }
    joinDispatch(copying, op, "repack");
    if (failed(scheduleUnsplit(copying, chip)))
      return failure();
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
