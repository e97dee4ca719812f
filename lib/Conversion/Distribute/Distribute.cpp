#include "../ModuleTarget.h"
#include "Kernel.h"

#include "gemcut/Conversion/Passes.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace gemcut {
#define GEN_PASS_DEF_DISTRIBUTE
#include "gemcut/Conversion/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;

namespace {

/// Unrolled code computes each address afresh, and some that it never uses.
void removeRedundantOps(Operation *root) {
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

LogicalResult distributeKernel(tile::KernelOp op,
                               ArrayRef<tile::LaunchOp> launches,
                               const target::Chip &chip) {
  FailureOr<distribute::Program> program = distribute::Program::read(op, chip);
  if (failed(program))
    return failure();

  distribute::Emitter e(op.getLoc(), op);
  distribute::Kernel kernel(e, *program, op);
  Operation *function = e.getInsertionBlock()->getParentOp();
  if (program->schedule.isDirect())
    emitDirectKernel(kernel);
  else if (program->tiling.usesWgmma())
    emitHopperKernel(kernel);
  else
    emitStagedKernel(kernel);
  kernel.finish();
  removeRedundantOps(function);

  for (tile::LaunchOp launch : launches) {
    launch.setGrid(kernel.grid());
    launch.setBlock(program->tiling.threads);
    launch.setShared(
        kernel.machine->hasDynamicSharedMemory() ? kernel.sharedBytes() : 0);
    if (!kernel.tensorMaps().empty())
      launch.setTensorMapsAttr(e.getArrayAttr(kernel.tensorMaps()));
  }
  op.erase();
  return success();
}

struct DistributePass : gemcut::impl::DistributeBase<DistributePass> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const target::Chip *chip = targetOf(module);
    if (!chip)
      return signalPassFailure();

    DenseMap<Operation *, SmallVector<tile::LaunchOp, 1>> launches;
    SymbolTableCollection symbols;
    module.walk([&](tile::LaunchOp launch) {
      launches[symbols.lookupNearestSymbolFrom(launch, launch.getKernel())]
          .push_back(launch);
    });
    SmallVector<tile::KernelOp> kernels;
    module.walk([&](tile::KernelOp op) { kernels.push_back(op); });
    for (tile::KernelOp op : kernels)
      if (failed(distributeKernel(op, launches.lookup(op), *chip)))
        return signalPassFailure();
  }
};

} // namespace
