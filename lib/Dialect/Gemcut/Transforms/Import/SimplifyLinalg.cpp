#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

namespace gemcut {
#define GEN_PASS_DEF_SIMPLIFYLINALG
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using linalg::GenericOp;

namespace gemcut::import {

Value createEmptyLike(ImplicitLocOpBuilder &builder, Value like, Type element) {
  auto type = cast<RankedTensorType>(like.getType());
  return tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), like), element,
      type.getEncoding());
}

Value createMap(ImplicitLocOpBuilder &builder, ValueRange inputs, Type element,
                Body body) {
  Value init = createEmptyLike(builder, inputs[0], element);
  int64_t rank = cast<ShapedType>(init.getType()).getRank();
  return GenericOp::create(
             builder, init.getType(), inputs, init,
             SmallVector(inputs.size() + 1,
                         builder.getMultiDimIdentityMap(rank)),
             SmallVector(rank, utils::IteratorType::parallel),
             [&](OpBuilder &inner, Location at, ValueRange elements) {
               ImplicitLocOpBuilder scalars(at, inner);
               linalg::YieldOp::create(scalars, body(scalars, elements));
             })
      .getResult(0);
}

BlockArgument addInput(GenericOp op, Value tensor, AffineMap map) {
  auto number = static_cast<unsigned>(op.getNumDpsInputs());
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.insert(maps.begin() + number, map);
  op.getInputsMutable().append(tensor);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  return op.getBody()->insertArgument(number, getElementTypeOrSelf(tensor),
                                      op.getLoc());
}

namespace {

/// Leaves an op that upstream cannot lower, for gemcut-fuse to name.
void expandPacking(Operation *op) {
  IRRewriter rewriter(op);
  if (auto pack = dyn_cast<linalg::PackOp>(op))
    std::ignore = linalg::lowerPack(rewriter, pack,
                                    /*lowerPadLikeWithInsertSlice=*/false);
  else if (auto unpack = dyn_cast<linalg::UnPackOp>(op))
    std::ignore = linalg::lowerUnPack(rewriter, unpack,
                                      /*lowerUnpadLikeWithExtractSlice=*/false);
}

void simplify(func::FuncOp function) {
  Block &block = function.front();
  auto forEachOp = [&](function_ref<void(Operation *)> visit) {
    llvm::for_each(llvm::to_vector(llvm::make_pointer_range(block)), visit);
  };
  auto forEachGeneric = [&](function_ref<void(GenericOp)> visit) {
    for (GenericOp op : llvm::to_vector(block.getOps<GenericOp>()))
      if (op.hasPureTensorSemantics())
        visit(op);
  };
  forEachOp([](Operation *op) {
    if (auto check = dyn_cast<cf::AssertOp>(op);
        check && matchPattern(check.getArg(), m_One()))
      return op->erase();
    if (auto reduce = dyn_cast<linalg::ReduceOp>(op);
        reduce && (op->getNumResults() > 1 ||
                   getElementTypeOrSelf(reduce.getInits()[0]).isInteger(1))) {
      IRRewriter rewriter(op);
      std::ignore = linalg::generalizeNamedOp(rewriter, reduce);
      return;
    }
    expandPacking(op);
  });
  forEachOp(raiseConvolution);
  forEachGeneric(simplifyBody);
  forEachGeneric(readAsOperands);
  forEachGeneric(splitReduction);
  bool hasVariance = false;
  forEachGeneric([&](GenericOp op) { hasVariance |= narrowVariance(op); });
  useSignlessBytes(function);
  views::eraseDeadOps(block);
  // A norm then needs its mean only once.
  if (hasVariance) {
    IRRewriter rewriter(function);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
  }
}

struct SimplifyLinalgPass : impl::SimplifyLinalgBase<SimplifyLinalgPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [](Block &block) {
          simplify(cast<func::FuncOp>(block.getParentOp()));
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::import
