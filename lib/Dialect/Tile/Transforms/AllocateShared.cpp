// Stacks rings, mbarriers and scratch in shared memory, in that order.

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Tiling.h"

namespace gemcut {
#define GEN_PASS_DEF_ALLOCATESHARED
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {
namespace {

class Allocator {
public:
  Allocator(KernelOp kernel, Block &program, const target::Chip &chip)
      : kernel(kernel), chip(chip),
        builder(ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &program)),
        alignment(usesWarpGroups(kernel, chip) || kernel.getProducers() > 0
                      ? swizzleAlignment
                      : 16) {}

  /// The grids of a join go through the rings of the first.
  LogicalResult allocate(GridOp grid);
  int64_t bytes() const { return most; }

private:
  int64_t take(int64_t bytes);
  int64_t countSlots(const CopyGroup &group);
  void allocateRings(const CopyGroup &group);
  LogicalResult shareRings(const CopyGroup &earlier, const CopyGroup &group);
  void allocateBoxes(StoreOp store);

  KernelOp kernel;
  const target::Chip &chip;
  ImplicitLocOpBuilder builder;
  int64_t alignment, top = 0, most = 0;
  /// Once the first grid has them: its copies' rings, and where they end.
  SmallVector<RingOp> rings;
  std::optional<int64_t> ringsEnd;
};

int64_t Allocator::take(int64_t bytes) {
  int64_t offset = schedule::ceilDiv(top, alignment) * alignment;
  top = offset + bytes;
  most = std::max(most, top);
  // The kernel is refused anyway, and the attribute must hold the number.
  return std::min<int64_t>(offset, INT32_MAX);
}

int64_t Allocator::countSlots(const CopyGroup &group) {
  bool isInLoop = isa<ForOp>(group[0]->getParentOp());
  int64_t slots = 0;
  for (CopyOp copy : group) {
    slots = std::max(slots, copy.getStages().value_or(isInLoop ? 2 : 1));
    // A load by DMA writes the next slot while this one is read.
    if (copy.getEngine() == Engine::Dma)
      slots = std::max<int64_t>(slots, 2);
  }
  // Without producers, nothing runs more than one step ahead.
  return kernel.getProducers() > 0 ? slots
                                   : std::min<int64_t>(slots, isInLoop ? 2 : 1);
}

/// Whether both are right operands for the same left one.
bool areSiblings(CopyOp one, CopyOp other) {
  auto userOf = [](CopyOp copy) {
    return copy->hasOneUse() ? dyn_cast<MmaOp>(*copy->user_begin()) : MmaOp();
  };
  MmaOp first = userOf(one), second = userOf(other);
  return first && second && one.getType() == other.getType() &&
         first.getRhs() == one && second.getRhs() == other &&
         first.getLhs() == second.getLhs();
}

void Allocator::allocateRings(const CopyGroup &group) {
  int64_t slots = countSlots(group);
  bool hasProducers = kernel.getProducers() > 0;
  SmallVector<Value> own;
  for (ArrayRef<CopyOp> left = group; !left.empty();) {
    // Where waves address the slots themselves, those of a step lie side by
    // side, so that one scalar offset serves them all. So do siblings, which
    // one wgmma can then read together.
    ArrayRef<CopyOp> run = left.take_while([&](CopyOp copy) {
      return !hasProducers || copy == left[0] || areSiblings(left[0], copy);
    });
    left = left.drop_front(run.size());
    int64_t together = 0;
    for (CopyOp copy : run)
      together += copy.getType().getBytes();
    if (hasProducers)
      together = schedule::tensorSlotBytes(together);
    int64_t offset = take(slots * together);
    for (CopyOp copy : run) {
      rings.push_back(RingOp::create(builder, slots, offset, together));
      copy.getRingMutable().assign(own.emplace_back(rings.back()));
      offset += copy.getType().getBytes();
    }
  }
  if (hasProducers)
    MbarriersOp::create(builder, own, take(2 * slots * mbarrierBytes),
                        /*arrivals=*/nullptr);
}

LogicalResult Allocator::shareRings(const CopyGroup &earlier,
                                    const CopyGroup &group) {
  auto areAlike = [](CopyOp left, CopyOp right) {
    return left.getType() == right.getType() &&
           left.getEngine() == right.getEngine() &&
           left.getShares() == right.getShares();
  };
  if (!llvm::equal(earlier, group, areAlike))
    return group[0]->emitOpError(
        "and the copies beside it must have the types, "
        "engines and names of those whose ring it "
        "shares");
  for (auto [from, to] : llvm::zip(CopyGroup(earlier), CopyGroup(group))) {
    // The producers could otherwise wait for a slot that is never handed back.
    Block *block = from->getBlock();
    Operation *next = block->findAncestorOpInBlock(*to);
    for (Operation *user : from->getUsers())
      if (next && !block->findAncestorOpInBlock(*user)->isBeforeInBlock(next))
        return from.emitOpError("is used after the next copy into its ring");
    to.getRingMutable().assign(from.getRing());
  }
  return success();
}

void Allocator::allocateBoxes(StoreOp store) {
  RegistersType tile = store.getTileType();
  if (!isWarpGroupLayout(tile.getLayout(), chip))
    return;
  SmallVector<schedule::Output, 1> outputs = outputsOf(store);
  store.setWide(store.getWide() && schedule::suitWideRounds(outputs));
  int64_t columns = schedule::columnsPerRound(
      countWarpColumns(tile.getLayout()), store.getWide());
  int64_t warps = kernel.getThreads() * kernel.getTeams() / chip.waveSize;
  store.setScratch(
      take(warps * schedule::storeBoxesPerWarp *
           schedule::storeBoxBytes(outputs, countWarpColumns(tile.getLayout()),
                                   store.getWide())));
  // Nothing orders TMA's stores before the loads of a second grid.
  bool isReadBack = llvm::range_size(kernel.getOps<GridOp>()) > 1;
  store.setTma(chip.copiesTensors && !isReadBack &&
               llvm::any_of(outputs, [&](auto &output) {
                 std::optional<schedule::Box> box =
                     schedule::storeBox(output, columns);
                 return box && !output.reduction &&
                        schedule::planTensorStore(
                            output, tripleOf(*store.getCovers()), *box);
               }));
}

LogicalResult Allocator::allocate(GridOp grid) {
  SmallVector<CopyOp> copies = collect<CopyOp>(grid);
  if (!ringsEnd) {
    DenseMap<Attribute, CopyGroup> named;
    for (CopyGroup &group : copyGroupsIn(*grid.getBody())) {
      Attribute name =
          kernel.getProducers() > 0 ? group[0].getSharesAttr() : nullptr;
      if (!name || !named.contains(name))
        allocateRings(group);
      else if (failed(shareRings(named[name], group)))
        return failure();
      named[name] = group;
    }
    ringsEnd = top;
  } else if (isa<JoinOp>(grid->getParentOp())) {
    auto fits = [](CopyOp copy, RingOp ring) {
      return copy.getEngine() == Engine::Tma &&
             copy.getType().getBytes() == ring.getStride();
    };
    if (!llvm::equal(copies, rings, fits))
      return grid.emitOpError("must copy tiles of the same sizes as the grid "
                              "that it joins, by TMA");
    for (auto [copy, ring] : llvm::zip(copies, rings))
      copy.getRingMutable().assign(ring);
  }
  top = *ringsEnd;
  grid.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto share = dyn_cast<ShareOp>(op)) {
      int64_t bytes = share.getType().getBytes();
      share.getRingMutable().assign(
          RingOp::create(builder, 1, take(bytes), bytes));
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      allocateBoxes(store);
    } else if (int64_t bytes = countScratchBytes(op, chip)) {
      op->setAttr("scratch", builder.getI64IntegerAttr(take(bytes)));
    }
  });
  return success();
}

LogicalResult allocateShared(KernelOp kernel, const target::Chip &chip) {
  if (kernel.getShared())
    return success();
  if (failed(requireLayouts(kernel)))
    return failure();
  // Ping-pong consumers work on different tiles at once, and would meet in such
  // memory.
  if (kernel.getTeams() > 1 &&
      kernel
          .walk([&](Operation *op) {
            return isa<ShareOp>(op) || countScratchBytes(op, chip) > 0
                       ? WalkResult::interrupt()
                       : WalkResult::advance();
          })
          .wasInterrupted())
    return kernel.emitOpError("cannot have teams, as its threads exchange "
                              "tiles through shared memory");

  int64_t bytes = 0;
  for (Block *program : programsOf(kernel)) {
    Allocator allocator(kernel, *program, chip);
    for (GridOp grid : gridsOf(*program))
      if (failed(allocator.allocate(grid)))
        return failure();
    bytes = std::max(bytes, allocator.bytes());
  }
  if (bytes > chip.sharedBytesPerWorkgroup)
    return kernel.emitOpError("needs ")
           << bytes << " bytes of shared memory, and " << chip.name << " has "
           << chip.sharedBytesPerWorkgroup;
  kernel.setShared(
      std::max(bytes, kernel.getExclusive() ? chip.sharedBytesPerUnit / 2 : 0));
  return success();
}

struct AllocateSharedPass
    : gemcut::impl::AllocateSharedBase<AllocateSharedPass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), allocateShared)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::tile
