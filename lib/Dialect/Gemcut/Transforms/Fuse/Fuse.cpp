// Takes out the row reductions, and then visits a function's ops in order. An
// elementwise op waits until a contraction before it takes it into its
// epilogue, or until something needs its value.

#include "Fusion.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Passes.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"

namespace gemcut {
#define GEN_PASS_DEF_FUSE
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;
using namespace gemcut::fusion;
using gemcut::views::eraseDeadOps;

namespace {

/// An `outs` that is never read must not keep its tensor alive.
void detachUnreadInits(const LoopNest &nest) {
  auto updater = dyn_cast<DestinationStyleOpInterface>(nest.op);
  if (!updater || nest.combiner())
    return;
  SmallVector<Read> reads = nest.reads(inOrder(nest.loopSizes().size()));
  OpBuilder builder(nest.op);
  for (OpOperand &init : updater.getDpsInitsMutable())
    if (llvm::none_of(
            reads, [&](const Read &read) { return read.value == init.get(); }))
      init.set(UnrealizedConversionCastOp::create(builder, nest.op->getLoc(),
                                                  init.get().getType(),
                                                  ValueRange())
                   .getResult(0));
}

/// Whether a later stride phase completes the result of `op`.
bool isUnfinished(ContractOp op) {
  auto next =
      op->hasOneUse() ? dyn_cast<ContractOp>(*op->user_begin()) : nullptr;
  return next && llvm::is_contained(next.getInto(), op.getResult(0));
}

/// An epilogue goes on behind a reshape.
ContractOp fuseWholeEpilogue(ContractOp op) {
  op = fuseEpilogue(op);
  while (ContractOp reshaped = gemcut::views::absorbReshape(op))
    op = fuseEpilogue(reshaped);
  return op;
}

/// Returns the op that stands in the place of `op` afterwards.
Operation *visit(Operation *op) {
  if (LoopNest::classof(op)) {
    if (!LoopNest(op).combiner())
      return op;
    ContractOp alone = reduceAlone(LoopNest(op));
    op->erase();
    return fuseWholeEpilogue(alone);
  }
  auto contraction = dyn_cast<ContractOp>(op);
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<RankedTensorType>(operand.get().getType()) ||
        !isComputedInPlace(operand.get()))
      continue;
    unsigned number = operand.getOperandNumber();
    if (!contraction || number >= contraction.getInputs().size() ||
        !fusePrologue(contraction, number))
      store(cast<OpResult>(operand.get()));
  }
  return contraction && !isUnfinished(contraction)
             ? fuseWholeEpilogue(contraction)
             : op;
}

LogicalResult fuse(Block &block) {
  if (failed(checkOps(block)))
    return failure();
  if (llvm::none_of(block, [](Operation &op) {
        return LoopNest::classof(&op) ||
               isa<arith::ConstantOp, gemcut::ir::AttendOp>(op);
      }))
    return success();
  for (Operation &op : block)
    if (LoopNest::classof(&op))
      detachUnreadInits(LoopNest(&op));
  eraseDeadOps(block);

  Location location = block.getParentOp()->getLoc();
  try {
    fuseLookups(block);
    fuseRowReductions(block);
    for (Operation *op = &block.front(); op; op = op->getNextNode()) {
      location = op->getLoc();
      op = visit(op);
    }
  } catch (const Refusal &refusal) {
    return emitError(refusal.location, "cannot be fused: ") << refusal.what();
  } catch (const gemcut::Error &error) {
    if (error.kind() != gemcut::ErrorKind::BadInput)
      throw;
    return emitError(location, "cannot be fused: ") << error.what();
  }
  eraseDeadOps(block);
  return expandMath(block);
}

struct FusePass : gemcut::impl::FuseBase<FusePass> {
  void runOnOperation() override {
    if (failed(gemcut::forEachBody(getOperation(), fuse)))
      signalPassFailure();
  }
};

} // namespace
