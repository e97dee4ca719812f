// Software pipelining. Where every wave both copies and multiplies, a step
// loads the next step's tiles into registers, or by DMA into the next slot:
//
//     fetch step 0                     fetch and fill step 0
//     for each step:                   for each step:
//       fill this step's slot            fetch and fill the next step
//       fetch the next step              use this step's slot
//       use the slot
//
// The barriers between them are left to tile-insert-barriers.

#include "gemcut/Dialect/Tile/Transforms/Programs.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

namespace gemcut {
#define GEN_PASS_DEF_PIPELINELOOPS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;

namespace gemcut::tile {
namespace {

using Builder = ImplicitLocOpBuilder;

/// A tile.copy, or a tile.load of block scales.
struct Source {
  Operation *op;
  /// Where it walks along its loop: the cursor that a step finds.
  Value cursor;
  Value fetched;

  ValueRange origin() const { return op->getOperands().slice(1, 3); }
  CopyOp copy() const { return dyn_cast<CopyOp>(op); }
};

Value createCursor(Builder &builder, Operation *op, ValueRange origin) {
  if (auto load = dyn_cast<LoadOp>(op))
    return CursorOp::create(
        builder, load.getSource(), origin[0], origin[1], origin[2],
        load.getView(), *load.getCovers(), Engine::Registers, load.getType(),
        LayoutAttr(), /*multicast=*/false, /*round_tf32=*/false,
        /*overflows=*/false, /*overlaps=*/false, /*trims=*/false,
        /*resident=*/false, AxisAttr(),
        /*end=*/Value(), /*indices=*/Value(), ir::ViewAttr());
  auto copy = cast<CopyOp>(op);
  return CursorOp::create(
      builder, copy.getSource(), origin[0], origin[1], origin[2],
      copy.getView(), *copy.getCovers(), *copy.getEngine(), copy.getType(),
      copy.getLayoutAttr(), copy.getMulticast(), copy.getRoundTf32(),
      copy.getOverflows(), copy.getOverlaps(), copy.getTrims(),
      copy.getResident(), copy.getEndingAttr(), copy.getEnd(),
      copy.getIndices(), copy.getIndexViewAttr());
}

Value createSlot(Builder &builder, CopyOp copy, Value stage) {
  return SlotOp::create(builder, copy.getType(), copy.getRing(), stage);
}

void createFill(Builder &builder, Value slot, Value source) {
  FillOp::create(builder, slot, source, /*barriers=*/Value(), /*stage=*/Value(),
                 /*part=*/IntegerAttr());
}

bool isOutside(ForOp loop, Value value) {
  return !loop->isAncestor(value.getParentBlock()->getParentOp());
}

bool walksAlong(ForOp loop, const Source &source) {
  ValueRange origin = source.origin();
  return loop && isOutside(loop, origin[0]) && isOutside(loop, origin[1]) &&
         origin[2] == loop.getIndex() &&
         shapeOf(source.op->getResultTypes()[0])[ir::Cols] == loop.getStep();
}

/// Whether `index` can be computed for any step of the loop.
bool followsFromStep(ForOp loop, Value index) {
  if (isOutside(loop, index) || index == loop.getIndex())
    return true;
  Operation *op = index.getDefiningOp();
  return op && isa<arith::ArithDialect>(op->getDialect()) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return followsFromStep(loop, operand);
         });
}

Value recompute(Builder &builder, ForOp loop, Value index, IRMapping &known) {
  if (!isOutside(loop, index) && !known.contains(index)) {
    for (Value operand : index.getDefiningOp()->getOperands())
      recompute(builder, loop, operand, known);
    builder.clone(*index.getDefiningOp(), known);
  }
  return known.lookupOrDefault(index);
}

/// The cursor of the step at which the loop's index is `at`.
Value createCursorAt(Builder &builder, ForOp loop, const Source &source,
                     Value at) {
  IRMapping known;
  known.map(loop.getIndex(), at);
  return createCursor(builder, source.op,
                      llvm::map_to_vector(source.origin(), [&](Value index) {
                        return recompute(builder, loop, index, known);
                      }));
}

/// Makes `loop` carry `init`, and returns what its body sees.
Value carryThrough(ForOp &loop, Value init) {
  loop = cast<ForOp>(carry(loop, init));
  return carriedBy(loop).back();
}

/// Runs `body` where another step follows, and returns what it gives.
SmallVector<Value> unlessLast(Builder &builder, size_t results,
                              function_ref<SmallVector<Value>()> body) {
  auto branch = IfOp::create(
      builder, SmallVector<Type>(results, builder.getType<FetchedType>()),
      HasNextOp::create(builder));
  OpBuilder::InsertionGuard guard(builder);
  builder.createBlock(&branch.getRegion());
  YieldOp::create(builder, body());
  return branch.getResults();
}

class Prefetcher {
public:
  Prefetcher(ForOp loop, const CopyGroup &group, ArrayRef<LoadOp> scales)
      : loop(loop), builder(group[0]->getLoc(), loop), last(group.back()) {
    for (CopyOp copy : group) {
      sources.push_back({copy});
      fillsAhead |= copy.getEngine() == Engine::Dma;
    }
    for (LoadOp load : scales)
      sources.push_back({load});
    fillsAhead |= loop.getOrder() == Order::PingPong;
  }

  void run() {
    startPipeline();
    rewriteStep();
  }

private:
  void startPipeline();
  void rewriteStep();
  SmallVector<Value> fetchNext(Value nextStage);
  bool isFilledAhead(const Source &source) const {
    return fillsAhead && source.copy();
  }
  static bool isDma(const Source &source) {
    return source.copy() && source.copy().getEngine() == Engine::Dma;
  }

  ForOp loop;
  Builder builder;
  CopyOp last;
  SmallVector<Source> sources;
  bool fillsAhead = false;
  Value stage;
};

void Prefetcher::startPipeline() {
  SmallVector<Value> cursors;
  for (const Source &source : sources)
    cursors.push_back(createCursorAt(builder, loop, source, loop.getFirst()));
  Value first = FirstStageOp::create(builder, last.getRing());
  // Scales come first, as in the interleaved loop, whose waits must also hold
  // on entry.
  for (auto [source, cursor] : llvm::zip(sources, cursors))
    if (!source.copy())
      source.fetched = FetchOp::create(builder, cursor);
  for (auto [source, cursor] : llvm::zip(sources, cursors)) {
    if (source.copy())
      source.fetched = FetchOp::create(builder, cursor);
    if (isDma(source))
      createFill(builder, createSlot(builder, source.copy(), first),
                 source.fetched);
    if (walksAlong(loop, source))
      source.cursor = AdvanceOp::create(builder, cursor);
  }
  for (const Source &source : sources)
    if (isFilledAhead(source) && !isDma(source))
      createFill(builder, createSlot(builder, source.copy(), first),
                 source.fetched);

  for (Source &source : sources)
    if (source.cursor)
      source.cursor = carryThrough(loop, source.cursor);
  for (Source &source : sources)
    if (!isFilledAhead(source))
      source.fetched = carryThrough(loop, source.fetched);
  stage = carryThrough(loop, first);
}

/// Returns the fetched tile of each source but those by DMA.
SmallVector<Value> Prefetcher::fetchNext(Value nextStage) {
  SmallVector<Value> fetched;
  for (const Source &source : sources) {
    Value cursor = source.cursor;
    if (!cursor)
      cursor =
          createCursorAt(builder, loop, source,
                         arith::AddIOp::create(builder, loop.getIndex(),
                                               arith::ConstantIndexOp::create(
                                                   builder, loop.getStep())));
    Value next = FetchOp::create(builder, cursor);
    if (isDma(source))
      createFill(builder, createSlot(builder, source.copy(), nextStage), next);
    else
      fetched.push_back(next);
  }
  return fetched;
}

void Prefetcher::rewriteStep() {
  builder.setInsertionPoint(last);
  for (const Source &source : sources) {
    Value tile;
    if (CopyOp copy = source.copy()) {
      tile = createSlot(builder, copy, stage);
      if (!fillsAhead)
        createFill(builder, tile, source.fetched);
    } else {
      Builder there(source.op->getLoc(), source.op);
      tile = ReceiveOp::create(there, source.op->getResultTypes()[0],
                               source.fetched);
    }
    source.op->getResult(0).replaceAllUsesWith(tile);
  }
  Value nextStage = NextStageOp::create(builder, stage, /*count=*/Value());
  setNext(stage, nextStage);
  SmallVector<Value> fetched =
      unlessLast(builder, sources.size() - llvm::count_if(sources, isDma),
                 [&] { return fetchNext(nextStage); });
  for (const Source &source : sources)
    if (source.cursor)
      setNext(source.cursor, AdvanceOp::create(builder, source.cursor));

  // A lone slot is free only once the step has read it.
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  const Value *next = fetched.begin();
  for (const Source &source : sources) {
    if (!isFilledAhead(source))
      setNext(source.fetched, *next++);
    else if (!isDma(source))
      unlessLast(builder, 0, [&] {
        createFill(builder, createSlot(builder, source.copy(), nextStage),
                   *next++);
        return SmallVector<Value>();
      });
    source.op->erase();
  }
}

/// Makes `loop` carry the tiles of `loads`, and loads the next step's before
/// `place`. A wave's loads arrive in order, so they must precede the copies'.
void loadAhead(ForOp &loop, ArrayRef<LoadOp> loads, Operation *place) {
  if (loads.empty())
    return;
  Builder builder(place->getLoc(), loop);
  auto loadAt = [&](Value index) {
    IRMapping known;
    known.map(loop.getIndex(), index);
    return llvm::map_to_vector(loads, [&](LoadOp load) {
      for (Value operand : Source{load}.origin())
        recompute(builder, loop, operand, known);
      Operation *clone = builder.clone(*load, known);
      cast<LoadOp>(clone).setAhead(false);
      return Value(clone->getResult(0));
    });
  };
  loop = cast<ForOp>(carry(loop, loadAt(loop.getFirst())));
  SmallVector<Value> carried(carriedBy(loop).take_back(loads.size()));
  builder.setInsertionPoint(place);
  auto branch = IfOp::create(builder, ValueRange(carried).getTypes(),
                             HasNextOp::create(builder), carried);
  builder.createBlock(&branch.getRegion());
  YieldOp::create(
      builder, loadAt(arith::AddIOp::create(
                   builder, loop.getIndex(),
                   arith::ConstantIndexOp::create(builder, loop.getStep()))));
  for (auto [load, now, next] :
       llvm::zip(loads, carried, branch.getResults())) {
    setNext(now, next);
    load->replaceAllUsesWith(ValueRange(now));
    load->erase();
  }
}

/// Fetches and fills where the copies stand.
void copyInPlace(const CopyGroup &group, Value stage) {
  auto loop = dyn_cast<ForOp>(group[0]->getParentOp());
  Builder builder(group[0]->getLoc(), group.back());
  SmallVector<Source> sources;
  for (CopyOp copy : group) {
    Source &source = sources.emplace_back(Source{copy});
    if (walksAlong(loop, source)) {
      Builder before(copy.getLoc(), loop);
      source.cursor = carryThrough(
          loop, createCursorAt(before, loop, source, loop.getFirst()));
    }
    source.fetched = FetchOp::create(
        builder, source.cursor ? source.cursor
                               : createCursor(builder, copy, source.origin()));
  }
  for (const Source &source : sources) {
    Value slot = createSlot(builder, source.copy(), stage);
    createFill(builder, slot, source.fetched);
    source.op->getResult(0).replaceAllUsesWith(slot);
  }
  for (const Source &source : sources)
    if (source.cursor)
      setNext(source.cursor, AdvanceOp::create(builder, source.cursor));
  if (barriersOf(CopyOp(group[0]).getRing()))
    NextStageOp::create(builder, stage, /*count=*/Value());
  for (CopyOp copy : group)
    copy.erase();
}

/// Those among, or right behind, the copies of `group`.
SmallVector<LoadOp> loadsBeside(const CopyGroup &group) {
  SmallVector<LoadOp> loads;
  for (Operation *op = group[0];
       isa<CopyOp, LoadOp>(op) || isa<arith::ArithDialect>(op->getDialect());
       op = op->getNextNode())
    if (auto load = dyn_cast<LoadOp>(op))
      loads.push_back(load);
  return loads;
}

void pipelineWaves(const CopyGroup &group) {
  auto loop = dyn_cast<ForOp>(group[0]->getParentOp());
  auto isKnownAhead = [&](Operation *op) {
    return llvm::all_of(Source{op}.origin(), [&](Value index) {
      return followsFromStep(loop, index);
    });
  };
  if (loop && llvm::all_of(group, isKnownAhead)) {
    SmallVector<LoadOp> scales, early;
    for (LoadOp load : llvm::filter_to_vector(loadsBeside(group), isKnownAhead))
      if (isa<Float8E8M0FNUType>(load.getType().getElementType()))
        scales.push_back(load);
      else if (load.getAhead())
        early.push_back(load);
    loadAhead(loop, early, group.back());
    return Prefetcher(loop, group, scales).run();
  }
  CopyOp last = group.back();
  Builder builder(last.getLoc(), last);
  copyInPlace(group, FirstStageOp::create(builder, last.getRing()));
}

/// So that a copy at indices that never change can walk along its loop.
void hoistIndexArithmetic(ForOp loop) {
  for (Operation &op : llvm::make_early_inc_range(*loop.getBody()))
    if (isa<arith::ArithDialect>(op.getDialect()) &&
        llvm::all_of(op.getOperands(),
                     [&](Value operand) { return isOutside(loop, operand); }))
      op.moveBefore(loop);
}

LogicalResult pipelineProgram(Block &program) {
  program.walk(hoistIndexArithmetic);
  llvm::MapVector<Operation *, Value> stages;
  for (const CopyGroup &group : copyGroupsIn(program)) {
    MbarriersOp barriers = barriersOf(CopyOp(group[0]).getRing());
    if (!barriers) {
      pipelineWaves(group);
      continue;
    }
    for (Operation *around = group[0]->getParentOp(); !isa<GridOp>(around);
         around = around->getParentOp())
      if (!isa<ForOp>(around))
        return group[0]->emitOpError("can only be in loops where producers "
                                     "copy, not under a condition");
    Value &stage = stages[barriers];
    if (!stage) {
      Builder builder(barriers.getLoc(), barriers->getNextNode());
      stage = FirstStageOp::create(builder, barriers);
    }
    copyInPlace(group, stage);
  }
  for (Value stage : llvm::make_second_range(stages))
    threadThroughLoops(stage, llvm::IsaPred<NextStageOp>);

  for (ShareOp share : collect<ShareOp>(program)) {
    Builder builder(share.getLoc(), share);
    Value slot = SlotOp::create(builder, share.getType(), share.getRing(),
                                FirstStageOp::create(builder, share.getRing()));
    createFill(builder, slot, share.getSource());
    share.replaceAllUsesWith(slot);
    share.erase();
  }
  return success();
}

LogicalResult pipelineKernel(KernelOp kernel, const target::Chip &) {
  WalkResult result = kernel.walk([](Operation *op) -> WalkResult {
    auto copy = dyn_cast<CopyOp>(op);
    auto share = dyn_cast<ShareOp>(op);
    if ((copy && !(copy.getRing() && copy.getCovers() && copy.getEngine())) ||
        (share && !share.getRing()))
      return op->emitOpError("has no ring; tile-allocate-shared gives one");
    if (copy &&
        (!copy.getType().getLayout() ||
         bool(copy.getLayout()) != (copy.getEngine() == Engine::Registers ||
                                    copy.getEngine() == Engine::Async)))
      return op->emitOpError("needs a swizzle, and a layout if threads copy");
    return success();
  });
  return failure(result.wasInterrupted() ||
                 llvm::any_of(programsOf(kernel), [](Block *program) {
                   return failed(pipelineProgram(*program));
                 }));
}

struct PipelinePass : gemcut::impl::PipelineLoopsBase<PipelinePass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), pipelineKernel)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::tile
