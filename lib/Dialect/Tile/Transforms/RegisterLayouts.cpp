// Spreads layouts from the matrix instructions over a kernel's tiles.
//
// A layout first flows forwards, from an op's inputs to its results. Only when
// that has settled does a tile take the layout that a user wants, and only when
// no user wants one does it get a default. Then each use that still disagrees
// gets a conversion.

#include "Layouts.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

/// What becomes of a value that a loop, an if or a reduce_k takes.
static SmallVector<Value, 2> successorsOf(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<ReduceKOp>(user))
    return {user->getRegion(0).getArgument(0)};
  Operation *loop = isa<YieldOp>(user) ? user->getParentOp() : user;
  if (!isa<ForOp, GridOp, JoinOp, IfOp>(loop))
    return {};
  unsigned number =
      use.getOperandNumber() + loop->getNumResults() - user->getNumOperands();
  if (isa<IfOp>(loop))
    return {loop->getResult(number)};
  return {carriedBy(loop)[number], loop->getResult(number)};
}

/// The size of the elements that `tile` first becomes in memory or as an
/// operand, or zero.
static int64_t finalElementBytes(Value tile, DenseSet<Value> &seen) {
  if (!seen.insert(tile).second)
    return 0;
  for (OpOperand &use : tile.getUses()) {
    Operation *user = use.getOwner();
    if (auto store = dyn_cast<StoreOp>(user))
      return elementBytesOf(store.getTargets()[0].getType());
    if (isa<ShareOp>(user) || (isa<MmaOp>(user) && use.getOperandNumber() < 2))
      return elementBytesOf(elementOf(tile.getType()));
    SmallVector<Value, 2> next = successorsOf(use);
    if (next.empty() && !isa<ReduceOp, AnyOp>(user))
      next = user->getResults();
    for (Value value : next)
      if (int64_t bytes = finalElementBytes(value, seen))
        return bytes;
  }
  return 0;
}

FailureOr<WaveTiling> planWaves(MmaOp op, const target::Chip &chip) {
  DenseSet<Value> seen;
  int64_t bytes = finalElementBytes(op.getResult(), seen);
  LayoutAttr given = op.getType().getLayout();
  return WaveTiling::plan(op, chip, op.getInstruction().value_or(""),
                          op.getWaves(), op.getWindowAttr(),
                          op.getLhs().getType(), op.getRightType(),
                          given   ? given.getRun().length
                          : bytes ? 16 / bytes
                                  : 4);
}

namespace {

class Assignment {
public:
  Assignment(KernelOp kernel, const target::Chip &chip)
      : kernel(kernel), chip(chip) {}

  LogicalResult run();

private:
  /// Gives `tile` what is left of `layout` at its shape, unless it has one.
  bool offer(Value tile, LayoutAttr layout);
  /// The layout of the first of `tiles` that has both one and `shape`.
  static LayoutAttr firstOf(ValueRange tiles, const Triple &shape);
  /// The layout in which the user of `use` takes it, if that is known yet.
  LayoutAttr wantedBy(OpOperand &use) const;
  bool spreadForwards(Value tile);
  LayoutAttr defaultFor(RegistersType type);
  void reconcile(OpOperand &use);

  KernelOp kernel;
  const target::Chip &chip;
  SmallVector<Value> tiles;
  DenseMap<Operation *, WaveTiling> tilings;
  /// A partial reduction with another width than its source's layout gives.
  ReduceOp misfit;
};

bool Assignment::offer(Value tile, LayoutAttr layout) {
  auto type = dyn_cast<RegistersType>(tile.getType());
  if (!layout || !type || type.getLayout())
    return false;
  tile.setType(type.with(layout.sliced(type.getShape())));
  return true;
}

LayoutAttr Assignment::firstOf(ValueRange tiles, const Triple &shape) {
  for (Value tile : tiles)
    if (shapeOf(tile.getType()) == shape && layoutOf(tile))
      return layoutOf(tile);
  return {};
}

LayoutAttr Assignment::wantedBy(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (auto mma = dyn_cast<MmaOp>(user)) {
    const WaveTiling &tiling = tilings.at(user);
    if (&use == &mma.getLhsMutable())
      return tiling.operandLayout();
    if (&use == &mma.getAccumulatorMutable())
      return layoutOf(mma);
    return tiling.scalesLayout(
        mma.getLhsScales() && use.getOperandNumber() == 3 ? 0 : 1);
  }
  if (auto store = dyn_cast<StoreOp>(user))
    return firstOf(store.getInputs(), store.getTileType().getShape());
  if (isa<MapOp, RecomputeOp>(user))
    return layoutOf(user->getResult(0));
  if (auto concat = dyn_cast<ConcatOp>(user))
    return layoutOf(concat.getLeft());
  SmallVector<Value, 2> next = successorsOf(use);
  return next.empty() ? LayoutAttr() : layoutOf(next[0]);
}

bool Assignment::spreadForwards(Value tile) {
  LayoutAttr layout = layoutOf(tile);
  bool hasChanged = false;
  if (auto map = tile.getDefiningOp<MapOp>())
    for (Value sibling : map.getResults())
      hasChanged |= offer(sibling, layout);
  for (OpOperand &use : tile.getUses()) {
    Operation *user = use.getOwner();
    if (auto reduce = dyn_cast<ReduceOp>(user); reduce && reduce.isPartial()) {
      if (layout.withOneColumnEach().getCoveredShape() ==
          reduce.getType().getShape())
        hasChanged |= offer(reduce, layout.withOneColumnEach());
      else
        misfit = reduce;
      continue;
    }
    if (auto concat = dyn_cast<ConcatOp>(user);
        concat && concat.getLeft() == tile)
      hasChanged |= offer(concat, sideBySide(concat.getLeft().getType(), chip));
    SmallVector<Value, 2> next = successorsOf(use);
    if (isa<ReduceOp, RecomputeOp>(user) ||
        (isa<MapOp>(user) &&
         shapeOf(user->getResultTypes()[0]) == shapeOf(tile.getType())))
      next = user->getResults();
    if (!next.empty() && !layoutOf(next[0]))
      for (Value value : next)
        hasChanged |= offer(value, layout);
  }
  return hasChanged;
}

/// Runs of up to 16 bytes, with neighbouring threads side by side.
LayoutAttr Assignment::defaultFor(RegistersType type) {
  Triple left = type.getShape();
  int64_t run = std::gcd(
      left[Cols],
      16 / std::max<int64_t>(2, elementBytesOf(type.getElementType())));
  left[Cols] /= run;
  Modes threads, values;
  int64_t spare = kernel.getThreads();
  for (Group group : {Cols, Rows, Batch}) {
    // Lanes exchange values by XOR, so each digit is a power of two.
    int64_t count = std::gcd(left[group], spare & -spare);
    int64_t stride = group == Cols ? run : 1;
    threads.emplace_back(count, group, stride);
    values.emplace_back(left[group] / count, group, count * stride);
    spare /= count;
  }
  threads.emplace_back(spare, Along::Copies);
  values = coalesced(values);
  values.insert(values.begin(), {run, Cols, 1});
  return LayoutAttr::getChecked(
      [&] { return kernel.emitOpError("has a tile that is too large: "); },
      type.getContext(), ArrayRef<Mode>(coalesced(threads)),
      ArrayRef<Mode>(values), int64_t{0}, int64_t{0});
}

void Assignment::reconcile(OpOperand &use) {
  Operation *user = use.getOwner();
  auto type = cast<RegistersType>(use.get().getType());
  LayoutAttr wanted = wantedBy(use);
  if (wanted)
    wanted = wanted.sliced(type.getShape());
  bool isOperand = isa<MmaOp>(user) && use.getOperandNumber() == 0;
  // These pick the elements that they need from a thread's registers.
  bool takesAnyOrder = isOperand || isa<MapOp, StoreOp>(user);
  if (wanted == type.getLayout() || (!wanted && !isOperand) ||
      (wanted && takesAnyOrder && wanted.holdsSameElements(type.getLayout())))
    return;

  ImplicitLocOpBuilder builder(user->getLoc(), user);
  if (isOperand)
    use.set(ShareOp::create(
        builder, SharedType::get(type.getShape(), type.getElementType()),
        use.get(), /*ring=*/Value()));
  else
    use.set(ConvertLayoutOp::create(builder, type.with(wanted), use.get(),
                                    /*scratch=*/IntegerAttr()));
}

LogicalResult Assignment::run() {
  for (MmaOp mma : collect<MmaOp>(kernel)) {
    FailureOr<WaveTiling> tiling = planWaves(mma, chip);
    if (failed(tiling))
      return failure();
    if (!offer(mma, tiling->accumulatorLayout()) &&
        layoutOf(mma) != tiling->accumulatorLayout())
      return mma.emitOpError("has a layout that its instruction does not give");
    tilings.try_emplace(mma, *tiling);
  }
  auto add = [&](ValueRange values) {
    llvm::copy_if(values, std::back_inserter(tiles), [](Value value) {
      return isa<RegistersType>(value.getType());
    });
  };
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (op->getNumRegions() == 1)
      add(op->getRegion(0).getArguments());
    add(op->getResults());
  });

  auto assign = [&](Value tile, LayoutAttr layout) {
    Operation *owner = isa<BlockArgument>(tile)
                           ? tile.getParentBlock()->getParentOp()
                           : tile.getDefiningOp();
    if (isa<ReduceOp, RecomputeOp, ReduceKOp, ConcatOp>(owner) ||
        !offer(tile, layout))
      return false;
    if (isa<ForOp, GridOp, JoinOp>(owner))
      for (auto [carried, result] :
           llvm::zip(carriedBy(owner), owner->getResults()))
        if (carried == tile || result == tile)
          offer(carried, layout), offer(result, layout);
    return true;
  };
  auto takesFromUser = [&](Value tile) {
    return !layoutOf(tile) && llvm::any_of(tile.getUses(), [&](OpOperand &use) {
      return assign(tile, wantedBy(use));
    });
  };
  // The largest tile first, since others may be slices of it.
  SmallVector<Value> bySize = tiles;
  llvm::stable_sort(bySize, [](Value left, Value right) {
    return llvm::product_of(shapeOf(left.getType())) >
           llvm::product_of(shapeOf(right.getType()));
  });
  bool isTooLarge = false;
  auto takesDefault = [&](Value tile) {
    if (layoutOf(tile) || isTooLarge)
      return false;
    LayoutAttr layout = defaultFor(cast<RegistersType>(tile.getType()));
    isTooLarge = !layout;
    return assign(tile, layout);
  };
  for (bool hasChanged = true; hasChanged;) {
    hasChanged = false;
    for (Value tile : tiles)
      hasChanged |= layoutOf(tile) && spreadForwards(tile);
    hasChanged = hasChanged ||
                 llvm::any_of(llvm::reverse(tiles), takesFromUser) ||
                 llvm::any_of(bySize, takesDefault);
  }
  if (isTooLarge)
    return failure();
  if (misfit)
    return misfit.emitOpError(
        "needs one column, or one for each thread along a row");

  for (Value tile : tiles) {
    if (layoutOf(tile).countThreads() != kernel.getThreads())
      return emitError(tile.getLoc(), "this tile's layout does not have the ")
             << kernel.getThreads() << " threads of its kernel";
    for (OpOperand &use : llvm::make_early_inc_range(tile.getUses()))
      reconcile(use);
  }
  return success();
}

} // namespace

LogicalResult assignRegisterLayouts(KernelOp kernel, const target::Chip &chip) {
  // A constant costs nothing to make again in another layout.
  for (SplatOp splat : collect<SplatOp>(kernel)) {
    while (!splat->hasOneUse() && !splat->use_empty())
      splat->use_begin()->set(OpBuilder(splat).clone(*splat)->getResult(0));
  }
  return Assignment(kernel, chip).run();
}

} // namespace gemcut::tile
