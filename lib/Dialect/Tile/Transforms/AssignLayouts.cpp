#include "Layouts.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Tiling.h"

#include "mlir/IR/Iterators.h"

#include <numeric>

namespace gemcut {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {
namespace {

LogicalResult chooseInstruction(MmaOp op, const target::Chip &chip) {
  if (op.getInstruction())
    return success();
  Type left = elementOf(op.getLhs().getType()),
       right = elementOf(op.getRhs().getType());
  for (const target::MatrixInstruction &instruction : chip.instructions) {
    if (instruction.takes(elementTypeOf(left)) &&
        instruction.takes(elementTypeOf(right))) {
      op.setInstruction(instruction.name);
      return success();
    }
  }
  return op.emitOpError("multiplies ")
         << left << " by " << right << ", for which " << chip.name
         << " has no instruction; a copy can widen them";
}

/// Sets the kernel's threads, and returns whether its warps will have roles.
FailureOr<bool> planThreads(KernelOp kernel, const target::Chip &chip) {
  std::optional<bool> specializes;
  for (MmaOp mma : collect<MmaOp>(kernel)) {
    if (failed(chooseInstruction(mma, chip)))
      return failure();
    FailureOr<WaveTiling> tiling = planWaves(mma, chip);
    if (failed(tiling))
      return failure();
    if (kernel.getThreads() == 0)
      kernel.setThreads(tiling->countThreads());
    bool isAsync = tiling->instruction->readsSharedMemory();
    if (kernel.getThreads() != tiling->countThreads() ||
        specializes.value_or(isAsync) != isAsync)
      return mma.emitOpError("must have the ")
             << kernel.getThreads()
             << " threads of its kernel, and the same kind of instruction as "
                "its other mmas";
    if ((mma.getLhsScales() || mma.getRhsScales()) &&
        !tiling->instruction->takesScales)
      return mma.emitOpError("has scales, which its instruction does not take");
    if (mma.getOverwrites() && !isAsync)
      return mma.emitOpError("needs wgmma to overwrite its accumulator");
    if (!isAsync && kernel.getProducers() > 0 && !tiling->readsDoubles())
      return mma.emitOpError("needs wgmma for producers, or shared tiles of "
                             "f64 whose k is a multiple of 16");
    specializes = isAsync;
  }
  kernel.walk([&](Operation *op) {
    for (Type type : op->getResultTypes())
      if (auto tile = dyn_cast<RegistersType>(type);
          tile && tile.getLayout() && kernel.getThreads() == 0)
        kernel.setThreads(tile.getLayout().countThreads());
  });
  if (kernel.getThreads() == 0)
    kernel.setThreads(256);
  if (kernel.getThreads() % chip.waveSize != 0 || kernel.getThreads() > 1024)
    return kernel.emitOpError("needs whole waves of ")
           << chip.waveSize << " threads, and at most 1024";
  // An instruction that reads registers gets producers where the kernel asks.
  return (specializes.value_or(false) || kernel.getProducers() > 0) &&
         chip.specializesWarps && !collect<CopyOp>(kernel).empty();
}

LogicalResult checkGrids(KernelOp kernel, const target::Chip &chip,
                         bool specializes) {
  if (!specializes && (kernel.getTeams() > 1 || kernel.getProducers() > 0))
    return kernel.emitOpError("needs warp specialisation for teams or "
                              "producers, and its instruction has none");
  for (GridOp grid : collect<GridOp>(kernel)) {
    if ((grid.getClusterSize() > 1 && !chip.hasClusters) ||
        (!specializes &&
         (grid.getClusterSize() > 1 || grid.getMovesRegisters() ||
          (grid.getStreamK() && !schedule::addsOnArrival(chip)))))
      return grid.emitOpError("needs warp specialisation for a cluster, "
                              "stream_k or moves_registers");
    if ((grid.getKCluster() > 1 || grid.getStreamK()) && specializes &&
        llvm::any_of(collect<MmaOp>(grid), [](MmaOp mma) {
          return mma.getType().getElementType().isF64();
        }))
      return grid.emitOpError("cannot share k among accumulators of f64");
    if ((grid.getKCluster() > 1 || grid.getStreamK() || grid.addsSlices()) &&
        collect<ReduceKOp>(grid).size() != 1)
      return grid.emitOpError("shares k, so it needs one tile.reduce_k");
  }
  return success();
}

template <typename Op>
LogicalResult completeCovers(Op op, const Triple &shape, ArrayRef<View> views) {
  if (op.getCovers())
    return success();
  Triple covers = shape;
  for (const View &view : views) {
    FailureOr<Triple> own =
        proveCovers(op, {op.getBatch(), op.getRow(), op.getCol()}, shape, view);
    if (failed(own))
      return failure();
    for (Group group : allGroups)
      covers[group] = std::max(covers[group], (*own)[group]);
  }
  op.setCovers(ArrayRef<int64_t>(covers));
  return success();
}

LogicalResult completeAllCovers(KernelOp kernel) {
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    if (auto load = dyn_cast<LoadOp>(op))
      return completeCovers(load, load.getType().getShape(),
                            load.getView().getValue());
    if (auto copy = dyn_cast<CopyOp>(op)) {
      if (!copy.getCovers() && copy.getType().getBatch() > 1)
        return copy.emitOpError("needs `covers` for its planes");
      return completeCovers(copy, copy.getType().getShape(),
                            copy.getView().getValue());
    }
    auto store = dyn_cast<StoreOp>(op);
    if (!store)
      return success();
    SmallVector<View, 2> views = viewsIn(store.getViews());
    views.append(viewsIn(store.getEpilogueViewsAttr()));
    return completeCovers(store, store.getTileType().getShape(), views);
  });
  return failure(result.wasInterrupted());
}

void shareRightOperand(MmaOp mma) {
  auto type = dyn_cast<RegistersType>(mma.getRhs().getType());
  if (!type)
    return;
  ImplicitLocOpBuilder builder(mma.getLoc(), mma);
  mma.getRhsMutable().set(ShareOp::create(
      builder, SharedType::get(type.getShape(), type.getElementType()),
      mma.getRhs(), /*ring=*/Value()));
}

/// One thread can drive TMA, but only whole warp groups hand over registers.
LogicalResult planProducers(KernelOp kernel, const target::Chip &chip) {
  bool gathers = llvm::any_of(collect<CopyOp>(kernel), [](CopyOp copy) {
    return copy.getEngine() != Engine::Tma;
  });
  int64_t consumers = kernel.getThreads() * kernel.getTeams() / chip.waveSize;
  bool canMove = !gathers && consumers == 8 && kernel.getOccupancy() == 1;
  if (kernel.getProducers() == 0) {
    kernel.setProducers(gathers || canMove ? 4 : 1);
    kernel.walk([&](GridOp grid) { grid.setMovesRegisters(canMove); });
  }
  if (!llvm::is_contained({1, 2, 4, 8}, kernel.getProducers()) ||
      consumers + kernel.getProducers() > 32)
    return kernel.emitOpError("needs 1, 2, 4 or 8 producers, and at most 32 "
                              "warps");
  for (GridOp grid : collect<GridOp>(kernel))
    if (grid.getMovesRegisters() &&
        ((consumers != 8 && consumers != 12) || kernel.getProducers() != 4))
      return grid.emitOpError("moves registers only from 4 warps to 8 or 12");
  return success();
}

LogicalResult assignLayouts(KernelOp kernel, const target::Chip &chip) {
  if (kernel.getShared())
    return success();
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() > 0 && isOpTriviallyDead(op))
      op->erase();
  });
  kernel.walk(shareRightOperand);
  SmallVector<CopyOp> copies = collect<CopyOp>(kernel);
  for (CopyOp copy : copies)
    if (!llvm::all_of(copy->getUsers(), llvm::IsaPred<MmaOp>) &&
        !llvm::all_of(copy->getUsers(), llvm::IsaPred<UnpackOp, LoadSharedOp>))
      return copy.emitOpError("must be an operand of tile.mma");

  FailureOr<bool> specializes = planThreads(kernel, chip);
  if (failed(specializes) || failed(checkGrids(kernel, chip, *specializes)) ||
      failed(completeAllCovers(kernel)))
    return failure();
  for (CopyOp copy : copies)
    if (failed(planCopy(copy, chip, *specializes, kernel.getThreads())))
      return failure();
  if (*specializes && failed(planProducers(kernel, chip)))
    return failure();
  int64_t copiers = *specializes ? kernel.getProducers() * chip.waveSize
                                 : kernel.getThreads();
  for (CopyOp copy : copies)
    copy.setLayoutAttr(copy.getEngine() == Engine::Registers ||
                               copy.getEngine() == Engine::Async
                           ? copyLayout(copy, copiers, !*specializes)
                           : LayoutAttr());

  if (failed(assignRegisterLayouts(kernel, chip)))
    return failure();

  SmallVector<Value> shared(copies.begin(), copies.end());
  for (ShareOp share : collect<ShareOp>(kernel)) {
    SharedType tile = share.getType();
    int64_t lineBytes = tile.getDepth() * tile.getElementBits() / 8;
    if (lineBytes % 32 != 0 ||
        !llvm::all_of(share->getUsers(), llvm::IsaPred<MmaOp>))
      return share.emitOpError("must be an operand of tile.mma, with rows that "
                               "are multiples of 32 bytes");
    share.getResult().setType(tile.with(SwizzleAttr::get(
        kernel.getContext(), Major::K, std::gcd(lineBytes, 128), {})));
    shared.push_back(share);
  }
  // TMA, and an instruction that reads shared memory, know only the plain
  // swizzle.
  for (Value tile : shared)
    if (auto mma = dyn_cast<MmaOp>(*tile.user_begin());
        mma && !*specializes &&
        !chip.findInstruction(*mma.getInstruction())->readsSharedMemory() &&
        failed(assignSkew(tile, chip)))
      return failure();
  return success();
}

struct AssignLayoutsPass : gemcut::impl::AssignLayoutsBase<AssignLayoutsPass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), assignLayouts)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::tile
