// Finds what would stop a kernel's lowering, before any of it is written.

#include "Lowerings.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Schedule/BlockLoads.h"
#include "gemcut/Schedule/Tiling.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gemcut::tile;

namespace gemcut::lowering {
namespace {

bool suitsTma(CursorOp op) {
  schedule::MatrixOperand source =
      sourceOf(op, op.getSource(), op.getView().getValue());
  return schedule::planTensorLoad(source,
                                  toStored(source, tripleOf(op.getCovers())),
                                  boxOf(op, source))
      .has_value();
}

bool suitsPatches(DirectOp op) {
  ir::Shape block = {1, 1, 1, op.getDepth()};
  for (const Mode &mode : op.getType().getLayout().getValues())
    block[mode.group()] *= mode.size;
  return llvm::all_of(llvm::seq(2U), [&](unsigned side) {
    schedule::MatrixOperand source =
        sourceOf(op, op.getSources()[side], ir::viewsIn(op.getViews())[side]);
    return source.prologueOperands.empty() && source.keepsZero() &&
           !source.isLimited() && !isPacked(source.storedType) &&
           schedule::BlockLoads::of(
               source, schedule::select(block, schedule::dimsOfOperand(side)));
  });
}

class Checker {
public:
  Checker(KernelOp kernel, const target::Chip &chip)
      : kernel(kernel), chip(chip) {}

  LogicalResult check(Operation *op);

private:
  LogicalResult require(Operation *op, bool holds, const Twine &otherwise) {
    return holds ? success() : op->emitOpError(otherwise);
  }
  LogicalResult requireCapability(Operation *op, bool has) {
    return require(op, has, "has no counterpart on " + chip.name);
  }
  bool isAmd() const { return chip.vendor == target::Vendor::Amd; }
  bool hasMfma() const {
    return chip.instructions.front().kind == target::MatrixUnit::Mfma;
  }
  static bool holdsAll(ValueRange tiles, LayoutAttr whole) {
    return llvm::all_of(tiles, [&](Value tile) {
      return layoutOf(tile).holdsSameElements(
          whole.sliced(shapeOf(tile.getType())));
    });
  }
  LogicalResult checkLayouts(Operation *op);
  LogicalResult checkFill(FillOp op);
  LogicalResult checkUnpack(UnpackOp op);
  LogicalResult checkReduceK(ReduceKOp op);
  LogicalResult checkWaveUser(Operation *op);
  static LogicalResult checkWaveBranch(IfOp op);

  KernelOp kernel;
  const target::Chip &chip;
  DenseMap<Value, WaveTiling> waves;
};

LogicalResult Checker::checkLayouts(Operation *op) {
  bool agree = true;
  if (auto store = dyn_cast<StoreOp>(op))
    agree = holdsAll(store.getInputs(), store.getTileType().getLayout());
  else if (isa<MapOp>(op))
    agree = holdsAll(op->getOperands(), layoutOf(op->getResult(0))) &&
            llvm::all_equal(llvm::map_range(op->getResults(), layoutOf));
  else if (auto reduce = dyn_cast<ReduceOp>(op); reduce && reduce.isPartial())
    agree =
        layoutOf(reduce) == layoutOf(reduce.getSource()).withOneColumnEach();
  else if (reduce)
    agree = holdsAll(op->getResults(), layoutOf(op->getOperand(0)));
  else if (auto concat = dyn_cast<ConcatOp>(op))
    agree = holdsAll(concat.getRight(), layoutOf(concat.getLeft())) &&
            holdsAll(op->getResults(),
                     sideBySide(concat.getLeft().getType(), chip));
  if (!agree)
    return op->emitOpError("has tiles whose layouts disagree");
  auto store = dyn_cast<StoreOp>(op);
  bool needsScratch =
      store ? isWarpGroupLayout(store.getTileType().getLayout(), chip)
            : countScratchBytes(op, chip) > 0;
  return require(op, needsScratch == bool(op->getAttr("scratch")),
                 "lacks what tile-allocate-shared gives");
}

LogicalResult Checker::checkFill(FillOp op) {
  SharedType slot = op.getSlot().getType();
  if (auto held = dyn_cast<RegistersType>(op.getSource().getType()))
    return require(op,
                   held.getShape() == slot.getShape() && slot.isKMajor() &&
                       held.getElementType() == slot.getElementType(),
                   "needs a k_major slot like its tile");
  CursorOp cursor = cursorOf(op.getSource());
  return require(
      op,
      cursor && cursor.getTile() == slot &&
          (cursor.getEngine() == Engine::Tma) == bool(op.getBarriers()),
      "needs a slot of its cursor's type, and a signal exactly for TMA");
}

LogicalResult Checker::checkUnpack(UnpackOp op) {
  LayoutAttr layout = op.getType().getLayout();
  auto alongK =
      llvm::filter_to_vector(layout.getThreads(), [](const Mode &mode) {
        return mode.isAlong(ir::Cols);
      });
  bool suitsWgmma = layout.getRun() == Run{ir::Cols, 2} && alongK.size() == 1 &&
                    splitAt(layout.getThreads(), chip.waveSize).first ==
                        Modes{{4, ir::Cols, 2}, {8, ir::Rows, 1}};
  return require(op,
                 suitsWgmma && op->getParentOfType<RolesOp>() &&
                     op.getSource().getType().isKMajor(),
                 "needs roles, a k_major tile, and the layout of wgmma's left "
                 "operand");
}

LogicalResult Checker::checkReduceK(ReduceKOp op) {
  RegistersType tile = op.getAccumulator().getType();
  auto grid = op->getParentOfType<GridOp>();
  int64_t elementBytes = ir::elementBytesOf(tile.getElementType());
  int64_t waves = kernel.getThreads() / chip.waveSize, bytes = 0;
  if (schedule::addsOnArrival(chip) && op.getPartials()) {
    if (elementBytes < 4)
      return op.emitOpError("needs an accumulator of 32 or 64 bits");
    bytes = countPlaces(grid) * waves * countWaveBytes(op, chip);
    if (bytes > schedule::narrowLimit)
      return op.emitOpError("has 2 GiB of partial sums, or more");
  } else {
    if (grid.addsSlices())
      return op.emitOpError("cannot add slices on ") << chip.name;
    if (!op->getParentOfType<RolesOp>() ||
        !isWarpGroupLayout(tile.getLayout(), chip) || elementBytes != 4)
      return op.emitOpError(
          "needs the 32-bit accumulator of consumer warp groups");
    if (!op.getPartials())
      return checkLayouts(op);
    bytes = countFlagBytes(grid.countWorkgroups(), waves) +
            grid.countWorkgroups() * llvm::product_of(tile.getShape()) * 4;
  }
  MemRefType buffer = op.getPartials().getType();
  return require(op,
                 buffer.hasStaticShape() &&
                     buffer.getNumElements() * ir::elementBytesOf(buffer) >=
                         bytes,
                 "needs a buffer of " + Twine(bytes) + " bytes");
}

LogicalResult Checker::checkWaveUser(Operation *op) {
  auto found = waves.find(op->getOperand(0));
  if (found == waves.end())
    return op->emitOpError("needs a tile.wave");
  const WaveTiling &tiling = found->second;
  bool fits = true;
  if (auto read = dyn_cast<ReadOp>(op)) {
    unsigned side = llvm::to_underlying(read.getSide());
    fits = read.getRound() < tiling.rounds() &&
           read.getFragment() < tiling.fragments(side) &&
           read.getSlot().getType() == tiling.sides[side].tile &&
           (!read.getScales() ||
            layoutOf(read.getScales()) == tiling.scalesLayout(side));
  } else if (auto issue = dyn_cast<IssueOp>(op)) {
    LayoutAttr layout = issue.getType().getLayout();
    fits = issue.getType() ==
               op->getOperand(0).getDefiningOp<WaveOp>().getAccumulator() &&
           issue.getPart() < tiling.partsPerRead() &&
           issue.getInto() * layout.getFragment() < layout.countValues();
  }
  return require(op, fits, "does not fit its tile.wave");
}

LogicalResult Checker::checkWaveBranch(IfOp op) {
  if (!op.getCondition().getDefiningOp<AnyOp>())
    return success();
  WalkResult result = op->walk([](Operation *inner) -> WalkResult {
    if (!inner->getAttr("scratch") &&
        (!isa<TileDialect>(inner->getDialect()) ||
         isa<MapOp, ReduceOp, SplatOp, IotaOp, LoadOp, ConvertLayoutOp, AnyOp,
             IfOp, tile::YieldOp>(inner)))
      return success();
    return inner->emitOpError("cannot run in only some of the waves");
  });
  return failure(result.wasInterrupted());
}

LogicalResult Checker::check(Operation *op) {
  auto hasBarriers = [&](Value barriers) {
    auto declared = barriers.getDefiningOp<MbarriersOp>();
    return require(op,
                   declared && declared.getArrivals() &&
                       op->getParentOfType<RolesOp>(),
                   "needs roles, and mbarriers that have their arrivals");
  };
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case<CopyOp, ShareOp>([&](Operation *) {
        return op->emitOpError("has yet to pass tile-pipeline");
      })
      .Case([&](MbarriersOp barriers) {
        return require(op, bool(barriers.getArrivals()),
                       "has yet to pass tile-specialize-warps");
      })
      .Case([&](MmaOp mma) -> LogicalResult {
        FailureOr<WaveTiling> tiling = WaveTiling::of(mma, chip);
        if (failed(tiling))
          return failure();
        auto right = dyn_cast<SharedType>(mma.getRhs().getType());
        if (mma.getShifts() &&
            (!tiling->instruction->readsSharedMemory() || right.isKMajor() ||
             right.getLayout().getBytes() * mma.getWaves()[1] !=
                 2 * right.getHeight()))
          return require(op, false,
                         "needs wgmma to shift, and an mn_major tile with one "
                         "panel for each warp group");
        return require(op, !mma.getOverwrites() || mma.getAsync(),
                       "must be async to overwrite its accumulator");
      })
      .Case([&](WaveOp wave) -> LogicalResult {
        FailureOr<WaveTiling> tiling = WaveTiling::of(wave, chip);
        if (failed(tiling))
          return failure();
        waves.try_emplace(wave, *tiling);
        return require(op, !tiling->instruction->readsSharedMemory(),
                       "needs an instruction that reads registers");
      })
      .Case<ReadOp, IssueOp, ZeroFragmentOp>(
          [&](Operation *) { return checkWaveUser(op); })
      .Case([&](FillOp fill) { return checkFill(fill); })
      .Case([&](RefetchOp refetch) {
        return require(
            op, cursorOf(refetch.getFetched()) == cursorOf(refetch.getCursor()),
            "needs a tile that was fetched at the same cursor");
      })
      .Case([&](ReceiveOp receive) {
        CursorOp cursor = cursorOf(receive.getFetched());
        return require(op, cursor && cursor.getTile() == receive.getType(),
                       "must give the tile of its cursor");
      })
      .Case([&](CursorOp cursor) {
        Engine engine = cursor.getEngine();
        if (engine == Engine::Tma && !suitsTma(cursor))
          return require(op, false, "has a view that TMA cannot load");
        return requireCapability(
            op, engine == Engine::Dma     ? chip.loadsToShared
                : engine == Engine::Tma   ? chip.copiesTensors
                : engine == Engine::Async ? chip.specializesWarps
                                          : true);
      })
      .Case<WaitOp, ArriveOp>(
          [&](auto user) { return hasBarriers(user.getBarriers()); })
      .Case<RolesOp, TeamOp, HandOverOp, MmaWaitOp>([&](Operation *) {
        return requireCapability(op, chip.specializesWarps);
      })
      .Case<TakeTurnOp, PassTurnOp>([&](Operation *) {
        return require(op,
                       op->getParentOfType<RolesOp>() &&
                           kernel.getTeams() == 1 &&
                           kernel.getThreads() > chip.simds * chip.waveSize,
                       "needs roles, one team, and several warp groups");
      })
      .Case([&](DirectOp direct) {
        if (direct.getPatches() && !suitsPatches(direct))
          return require(op, false,
                         "needs plain operands for patches, and blocks that "
                         "are whole digits of their views");
        return checkLayouts(op);
      })
      .Case([&](UnpackOp unpack) { return checkUnpack(unpack); })
      .Case([&](LoadSharedOp load) {
        return require(op, !load.getSource().getType().isKMajor(),
                       "needs an mn_major tile");
      })
      .Case([&](IfOp branch) { return checkWaveBranch(branch); })
      .Case([&](ReduceKOp reduce) { return checkReduceK(reduce); })
      .Case([&](ReduceOp reduce) {
        LayoutAttr layout = layoutOf(reduce.getSource());
        if (reduce.getAcrossCluster() &&
            (!isWarpGroupLayout(layout, chip) ||
             wavesAlongRows(layout, chip.waveSize).size() > 1))
          return require(op, false,
                         "needs the layout of an mma with one warp group along "
                         "its columns, to reduce across a cluster");
        return checkLayouts(op);
      })
      .Case<RoundOp, PriorityOp, SpreadOp>(
          [&](Operation *) { return requireCapability(op, isAmd()); })
      .Case([&](BarrierOp barrier) {
        return requireCapability(op, hasMfma() || !barrier.getAwaited());
      })
      .Case([&](FirstStageOp first) {
        return require(
            op,
            isa_and_nonnull<RingOp, MbarriersOp>(first.getOf().getDefiningOp()),
            "needs a tile.ring, or tile.mbarriers");
      })
      .Default([&](Operation *) {
        if (isa<TileDialect>(op->getDialect()))
          return checkLayouts(op);
        return require(op, isa<ir::PrologueOp>(op) || isIndexArithmetic(op),
                       "is no op of a tile program; arithmetic on elements "
                       "belongs in a tile.map, and indices take constant, "
                       "addi, subi, muli, divui, remui, minsi, maxsi, xori "
                       "and cmpi");
      });
}

} // namespace

LogicalResult checkLowerable(KernelOp kernel, const target::Chip &chip) {
  if (failed(requireLayouts(kernel)))
    return failure();
  if (!kernel.getShared())
    return kernel.emitOpError("has yet to pass tile-allocate-shared");
  Checker checker(kernel, chip);
  WalkResult result =
      kernel.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
        if (failed(checker.check(op)))
          return WalkResult::interrupt();
        // Their verifiers have checked their arithmetic.
        return isa<MapOp, StoreOp, ir::PrologueOp>(op) ? WalkResult::skip()
                                                       : WalkResult::advance();
      });
  return failure(result.wasInterrupted());
}

} // namespace gemcut::lowering
