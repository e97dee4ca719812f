#include "AsyncMmas.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut::tile {
namespace {

using Builder = ImplicitLocOpBuilder;

/// Whether `loop` does nothing but wait for one stage and accumulate from it.
bool onlyAccumulates(ForOp loop) {
  auto accumulates = [&](MmaOp mma) {
    auto carried = dyn_cast<BlockArgument>(mma.getAccumulator());
    return mma.getAsync() && !mma.getOverwrites() && carried &&
           carried.getOwner() == loop.getBody() && carried.hasOneUse() &&
           mma->hasOneUse() &&
           yieldOf(loop.getRegion()).getOperand(carried.getArgNumber() - 1) ==
               mma;
  };
  auto releases = loop.getOps<ArriveOp>();
  return llvm::hasSingleElement(releases) && runsAtLeastOnce(loop) &&
         (*releases.begin())
                 .getBarriers()
                 .getDefiningOp<MbarriersOp>()
                 .countSlots() > 1 &&
         llvm::all_of(loop.getOps<MmaOp>(), accumulates) &&
         llvm::all_of(*loop.getBody(), [](Operation &op) {
           return isa<arith::ArithDialect>(op.getDialect()) ||
                  isa<SlotOp, WaitOp, MmaOp, ArriveOp, NextStageOp, YieldOp>(
                      op);
         });
}

/// Lets a step's MMAs run on while the slots of the step before are handed
/// back.
void overlapSteps(ForOp loop) {
  ArriveOp release = *loop.getOps<ArriveOp>().begin();
  Value stage = release.getStage();
  SmallVector<MmaOp> mmas(loop.getOps<MmaOp>());
  loop = cast<ForOp>(carry(
      loop, loop.getInits()[cast<BlockArgument>(stage).getArgNumber() - 1]));
  Value previous = carriedBy(loop).back();
  setNext(previous, stage);

  Builder builder(release.getLoc(), release);
  MmaWaitOp::create(builder, TypeRange(), ValueRange(), llvm::size(mmas));
  auto branch =
      IfOp::create(builder, TypeRange(), HasPreviousOp::create(builder));
  IfOp::ensureTerminator(branch.getRegion(), builder, builder.getLoc());
  release->moveBefore(branch.getBody()->getTerminator());
  release.getStageMutable().set(previous);

  builder.setInsertionPointAfter(loop);
  SmallVector<Value> pending =
      llvm::map_to_vector(mmas, [&](MmaOp mma) -> Value {
        return loop.getResult(
            cast<BlockArgument>(mma.getAccumulator()).getArgNumber() - 1);
      });
  auto wait =
      MmaWaitOp::create(builder, ValueRange(pending).getTypes(), pending, 0);
  for (auto [before, after] : llvm::zip(pending, wait.getResults()))
    before.replaceAllUsesExcept(after, wait);
  cast<ArriveOp>(builder.clone(*release))
      .getStageMutable()
      .set(loop.getResults().back());
}

/// Waits for each MMA of a block just before its result is needed. The slots
/// that it reads are handed back only then.
class WaitPlacer {
public:
  void place(Block &block);

private:
  struct Running {
    MmaOp mma;
    SmallVector<ArriveOp, 2> releases;
  };

  size_t countNeededBy(Operation *op);
  void finish(size_t count, Operation *before);
  void defer(ArriveOp release);

  SmallVector<Running, 0> running;
};

/// Whether the only use of `mma` is that another goes on adding to it.
bool isContinued(MmaOp mma) {
  auto next = mma->hasOneUse() ? dyn_cast<MmaOp>(*mma->user_begin()) : nullptr;
  return next && next.getAsync() && next->getBlock() == mma->getBlock() &&
         next.getAccumulator() == mma && !next.getOverwrites();
}

/// How many of the running MMAs must be complete before `op`.
size_t WaitPlacer::countNeededBy(Operation *op) {
  auto multiplies = [](Operation *inner) {
    return isa<MmaOp>(inner) ? WalkResult::interrupt() : WalkResult::advance();
  };
  // A fill from registers may overwrite what they read.
  if (op->hasTrait<OpTrait::IsTerminator>() || isa<FillOp, ForOp>(op) ||
      (op->getNumRegions() > 0 && op->walk(multiplies).wasInterrupted()) ||
      (isa<MmaOp>(op) && !cast<MmaOp>(op).getAsync()))
    return running.size();

  size_t count = 0;
  SmallVector<size_t> holders;
  auto wait = dyn_cast<WaitOp>(op);
  for (auto [number, each] : llvm::enumerate(running)) {
    if (!isContinued(each.mma) &&
        llvm::any_of(each.mma->getUsers(),
                     [&](Operation *user) { return op->isAncestor(user); }))
      count = number + 1;
    for (ArriveOp release : each.releases)
      if (wait && release.getBarriers() == wait.getBarriers())
        holders.push_back(number);
  }
  // The producers need a slot to fill, and should have all but one.
  if (!holders.empty() &&
      (holders.size() > 1 ||
       wait.getBarriers().getDefiningOp<MbarriersOp>().countSlots() == 1))
    count = std::max(count, holders.front() + 1);
  return count;
}

void WaitPlacer::finish(size_t count, Operation *before) {
  if (count == 0)
    return;
  SmallVector<Value> results;
  for (Running &each : MutableArrayRef(running).take_front(count))
    if (!isContinued(each.mma))
      results.push_back(each.mma);
  Builder builder(running[count - 1].mma.getLoc(), before);
  auto wait =
      MmaWaitOp::create(builder, ValueRange(results).getTypes(), results,
                        static_cast<int64_t>(running.size() - count));
  for (auto [result, finished] : llvm::zip(results, wait.getResults()))
    result.replaceAllUsesExcept(finished, wait);
  for (Running &each : MutableArrayRef(running).take_front(count))
    for (ArriveOp release : each.releases)
      release->moveBefore(before);
  running.erase(running.begin(), running.begin() + count);
}

void WaitPlacer::defer(ArriveOp release) {
  auto isGuarded = [&](Value operand) {
    auto slot = operand.getDefiningOp<SlotOp>();
    return slot && barriersOf(slot.getRing()) ==
                       release.getBarriers().getDefiningOp<MbarriersOp>();
  };
  for (Running &each : llvm::reverse(running))
    if (llvm::any_of(each.mma.getOperands(), isGuarded))
      return each.releases.push_back(release);
}

void WaitPlacer::place(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    finish(countNeededBy(&op), &op);
    if (auto mma = dyn_cast<MmaOp>(op); mma && mma.getAsync())
      running.push_back({mma});
    else if (auto release = dyn_cast<ArriveOp>(op))
      defer(release);
  }
}

/// Each run of MMAs with no wait for one in between becomes a turn.
void takeTurns(ForOp loop) {
  MmaOp last;
  for (Operation &op : *loop.getBody()) {
    if (auto mma = dyn_cast<MmaOp>(op)) {
      Builder builder(mma.getLoc(), mma);
      if (!std::exchange(last, mma))
        TakeTurnOp::create(builder);
    } else if (last && isa<MmaWaitOp, ForOp, YieldOp>(op)) {
      Builder builder(last.getLoc(), last->getNextNode());
      PassTurnOp::create(builder);
      last = {};
    }
  }
}

} // namespace

void makeMmasAsync(Block &consumers, const target::Chip &chip) {
  llvm::SetVector<Block *> blocks;
  // One that keeps few digits must widen its result at once, to add it to
  // others.
  for (MmaOp mma : collect<MmaOp>(consumers)) {
    const target::MatrixInstruction *instruction =
        chip.findInstruction(mma.getInstruction().value_or(""));
    auto start = mma.getAccumulator().getDefiningOp<SplatOp>();
    bool standsAlone =
        mma.getOverwrites() ||
        (start && matchPattern(start.getValue(), m_AnyZeroFloat()));
    mma.setAsync(instruction && instruction->readsSharedMemory() &&
                 (instruction->mostTerms == 0 || standsAlone));
    blocks.insert(mma->getBlock());
  }
  for (Block *block : blocks) {
    auto loop = dyn_cast<ForOp>(block->getParentOp());
    if (loop && onlyAccumulates(loop)) {
      overlapSteps(loop);
      continue;
    }
    WaitPlacer().place(*block);
    if (!loop || loop.getOrder() != Order::PingPong ||
        !loop->getParentOfType<RolesOp>())
      continue;
    auto kernel = loop->getParentOfType<KernelOp>();
    if (kernel.getThreads() > chip.simds * chip.waveSize &&
        kernel.getTeams() == 1)
      takeTurns(loop);
  }
}

} // namespace gemcut::tile
