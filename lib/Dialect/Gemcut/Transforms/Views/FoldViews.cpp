// Clears the way for fusion: what only moves elements goes into the operands'
// views, or out from between a contraction and its epilogue.

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "gemcut/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"

namespace gemcut {
#define GEN_PASS_DEF_FOLDVIEWS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using gemcut::createEmpty;
using namespace gemcut::ir;
using namespace gemcut::views;

namespace {

void foldOperandViews(ContractOp op) {
  SmallVector<View, 2> views = viewsIn(op.getFactorViews());
  for (auto [operand, view] : llvm::zip(op.getInputsMutable(), views)) {
    Input input = readThrough({operand.get(), view}, op.getCombiner());
    operand.set(input.tensor);
    view = input.view;
  }
  op.setFactorViewsAttr(getViewsAttr(op.getContext(), views));
  narrowOperands(op);
}

/// A reshape that only adds or drops dimensions of size one is elementwise, and
/// fuses like any such op.
void makeElementwise(Operation *reshape) {
  Value source = reshape->getOperand(0), result = reshape->getResult(0);
  if (!isPlain(source) || !isPlain(result))
    return;
  auto from = cast<ShapedType>(source.getType());
  auto type = cast<ShapedType>(result.getType());
  if (!differOnlyInOnes(from, type))
    return;

  ImplicitLocOpBuilder builder(reshape->getLoc(), reshape);
  SmallVector<AffineExpr> indices;
  unsigned loop = 0;
  for (int64_t size : from.getShape()) {
    while (size != 1 && type.getDimSize(loop) == 1)
      ++loop;
    indices.push_back(size == 1 ? builder.getAffineConstantExpr(0)
                                : builder.getAffineDimExpr(loop++));
  }
  Value init = createEmpty(builder, type);
  reshape->replaceAllUsesWith(linalg::GenericOp::create(
      builder, type, source, init,
      ArrayRef{AffineMap::get(type.getRank(), 0, indices, builder.getContext()),
               builder.getMultiDimIdentityMap(type.getRank())},
      SmallVector<utils::IteratorType>(type.getRank(),
                                       utils::IteratorType::parallel),
      [](OpBuilder &body, Location at, ValueRange elements) {
        linalg::YieldOp::create(body, at, elements[0]);
      }));
  reshape->erase();
}

SetVector<Value> valuesUsedBy(Operation *op) {
  SetVector<Value> used(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), used);
  return used;
}

/// An epilogue can read only what is known before its contraction.
void hoistRearrangements(Block &block) {
  SetVector<Operation *> hoisted;
  for (Operation &op : llvm::reverse(block)) {
    if (!rearranges(&op) && !hoisted.contains(&op))
      continue;
    // This puts the set in the block's order, backwards.
    hoisted.remove(&op);
    hoisted.insert(&op);
    for (Value value : valuesUsedBy(&op))
      if (Operation *earlier = value.getDefiningOp();
          earlier && !isa<ContractOp, AttendOp>(earlier) &&
          isMemoryEffectFree(earlier))
        hoisted.insert(earlier);
  }
  for (Operation *op : llvm::reverse(hoisted)) {
    Operation *last = nullptr;
    for (Value value : valuesUsedBy(op))
      if (Operation *earlier = value.getDefiningOp();
          earlier && (!last || last->isBeforeInBlock(earlier)))
        last = earlier;
    if (last)
      op->moveAfter(last);
    else
      op->moveBefore(&block.front());
  }
}

void foldViews(Block &block) {
  if (llvm::none_of(block, [](Operation &op) {
        return rearranges(&op) || isa<linalg::LinalgOp>(op);
      }))
    return;
  for (auto op : block.getOps<ContractOp>())
    foldOperandViews(op);
  for (auto op : block.getOps<AttendOp>())
    readThrough(op);
  eraseDeadOps(block);
  for (Operation &op : llvm::make_early_inc_range(block))
    if (isReshape(&op))
      makeElementwise(&op);
  hoistRearrangements(block);
}

struct FoldViewsPass : gemcut::impl::FoldViewsBase<FoldViewsPass> {
  void runOnOperation() override {
    if (failed(gemcut::forEachBody(getOperation(), [](Block &block) {
          foldViews(block);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
