// Warp specialisation. The program is copied twice, and each copy keeps its own
// ops. Both sides pass through the same slots in the same order, so neither can
// wait for the other for ever:
//
//     producers                      consumers
//       fetch
//       wait until the slot is empty
//       fill, and arrive on full       wait until the slot is full
//                                      multiply
//                                      arrive on empty

#include "AsyncMmas.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

namespace gemcut {
#define GEN_PASS_DEF_SPECIALIZEWARPS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;

namespace gemcut::tile {
namespace {

using Builder = ImplicitLocOpBuilder;

MbarriersOp barriersOfSlot(Value slot) {
  auto op = slot.getDefiningOp<SlotOp>();
  return op ? barriersOf(op.getRing()) : MbarriersOp();
}

/// The fills of one stage.
struct Handoff {
  MbarriersOp barriers;
  Value stage;
  SmallVector<FillOp, 2> fills;

  SmallVector<FillOp, 2> fillsBy(Engine engine) const {
    return llvm::filter_to_vector<2>(fills, [&](FillOp fill) {
      return cursorOf(fill.getSource()).getEngine() == engine;
    });
  }
  bool gathers() const { return fillsBy(Engine::Tma).size() < fills.size(); }
};

SmallVector<Handoff> handoffsIn(Block &program) {
  SmallVector<Handoff> handoffs;
  for (FillOp fill : collect<FillOp>(program)) {
    MbarriersOp barriers = barriersOfSlot(fill.getSlot());
    if (!barriers || !isa<FetchedType>(fill.getSource().getType()))
      continue;
    Value stage = fill.getSlot().getDefiningOp<SlotOp>().getStage();
    if (handoffs.empty() || handoffs.back().stage != stage)
      handoffs.push_back({barriers, stage});
    handoffs.back().fills.push_back(fill);
  }
  return handoffs;
}

/// An arrival does not wait for a thread's loads, which TMA could then
/// overtake. So a slot that is unpacked stays full until the mma has its
/// operand.
SmallVector<Operation *> readersOf(Value slot) {
  SmallVector<Operation *> readers(slot.getUsers());
  for (size_t i = 0; i < readers.size(); ++i)
    if (isa<UnpackOp, MapOp>(readers[i]))
      llvm::append_range(readers, readers[i]->getUsers());
  return readers;
}

/// Adds both sides' waits and arrivals to the one program.
void synchronize(Handoff &handoff, KernelOp kernel, const target::Chip &chip) {
  auto &[barriers, stage, fills] = handoff;
  Builder builder(fills[0].getLoc(), fills.back()->getNextNode());
  auto arrive = [&](Engine engine, ValueRange expected = {}) {
    ArriveOp::create(builder, SlotState::Full, handoff.barriers, handoff.stage,
                     EngineAttr::get(builder.getContext(), engine), expected);
  };
  WaitOp::create(builder, SlotState::Empty, barriers, stage);
  int64_t arrivals = 0;
  for (Engine engine : {Engine::Tma, Engine::Async, Engine::Registers}) {
    SmallVector<FillOp, 2> own = handoff.fillsBy(engine);
    if (own.empty())
      continue;
    if (engine == Engine::Tma)
      arrive(engine, llvm::map_to_vector(own, [](FillOp fill) -> Value {
               return fill.getSource();
             }));
    for (FillOp fill : own) {
      fill->moveBefore(builder.getBlock(), builder.getInsertionPoint());
      if (engine == Engine::Tma) {
        fill.getBarriersMutable().assign(barriers);
        fill.getStageMutable().assign(stage);
      }
    }
    if (engine != Engine::Tma)
      arrive(engine);
    arrivals +=
        engine == Engine::Tma ? 1 : kernel.getProducers() * chip.waveSize;
  }
  barriers.setArrivals(ArrayRef<int64_t>{
      arrivals, kernel.getThreads() / chip.waveSize *
                    fills[0]->getParentOfType<GridOp>().getCluster()});

  Operation *lastReader = WaitOp::create(builder, SlotState::Full, barriers,
                                         stage, handoff.gathers());
  for (FillOp fill : fills)
    for (Operation *user : readersOf(fill.getSlot()))
      if (Operation *here = builder.getBlock()->findAncestorOpInBlock(*user);
          lastReader->isBeforeInBlock(here))
        lastReader = here;
  builder.setInsertionPointAfter(lastReader);
  ArriveOp::create(builder, SlotState::Empty, barriers, stage, EngineAttr(),
                   ValueRange());
}

/// Copies what one role runs.
class RoleCopier {
public:
  RoleCopier(bool isProducer, Region &region)
      : isProducer(isProducer),
        builder(OpBuilder::atBlockEnd(&region.emplaceBlock())) {}

  void copy(Operation &op);

private:
  bool keeps(Type type) const {
    return isProducer ? !isa<RegistersType>(type)
                      : !isa<CursorType, FetchedType>(type);
  }
  bool keeps(Operation &op) const;
  SmallVector<Value> kept(ValueRange values) const {
    return llvm::filter_to_vector(
        values, [&](Value value) { return keeps(value.getType()); });
  }
  SmallVector<Value> copiesOf(ValueRange values) const {
    return llvm::map_to_vector(kept(values), [&](Value value) {
      return copies.lookupOrDefault(value);
    });
  }

  bool isProducer;
  OpBuilder builder;
  IRMapping copies;
};

bool RoleCopier::keeps(Operation &op) const {
  if (isa<arith::ArithDialect>(op.getDialect()) ||
      isa<NextStageOp, LoadIndexOp, ir::SizeOp>(op))
    return true;
  if (auto slot = dyn_cast<SlotOp>(op))
    return !isProducer || barriersOfSlot(slot);
  bool produces = isa<CursorOp, AdvanceOp, FetchOp>(op);
  if (auto fill = dyn_cast<FillOp>(op))
    produces = bool(barriersOfSlot(fill.getSlot()));
  else if (auto wait = dyn_cast<WaitOp>(op))
    produces = wait.getState() == SlotState::Empty;
  else if (auto arrive = dyn_cast<ArriveOp>(op))
    produces = arrive.getState() == SlotState::Full;
  return produces == isProducer;
}

void RoleCopier::copy(Operation &op) {
  if (!isa<ForOp, GridOp, JoinOp>(op)) {
    if (keeps(op))
      builder.clone(op, copies);
    return;
  }
  if (isProducer && kept(op.getResults()).empty())
    return;
  Operation *loop = createLoopLike(
      builder, &op, copiesOf(op.getOperands().drop_back(op.getNumResults())),
      copiesOf(OperandRange(initsOf(&op))));
  Block &from = op.getRegion(0).front(), &to = loop->getRegion(0).front();
  copies.map(kept(from.getArguments()), to.getArguments());
  copies.map(kept(op.getResults()), loop->getResults());
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&to);
  for (Operation &inner : from.without_terminator())
    copy(inner);
  YieldOp::create(builder, op.getLoc(), copiesOf(from.back().getOperands()));
}

/// Each team of ping-pong consumers skips the slots of the other's tiles.
LogicalResult formTeams(Block &consumers) {
  Builder builder =
      Builder::atBlockBegin(consumers.getParentOp()->getLoc(), &consumers);
  Value owner = arith::ConstantIndexOp::create(builder, 0);
  for (GridOp grid : gridsOf(consumers)) {
    SmallVector<WaitOp> waits = collect<WaitOp>(grid);
    auto loop =
        waits.size() == 1 ? dyn_cast<ForOp>(waits[0]->getParentOp()) : ForOp();
    if (!loop || loop->getParentOp() != grid || grid.getNumResults() != 1 ||
        !runsAtLeastOnce(loop) || grid.getKCluster() > 1 ||
        (!isa<BlockArgument>(loop.getCount()) &&
         loop.getCount().getParentBlock() == grid.getBody()))
      return grid.emitOpError("needs one loop with all its copies for teams, "
                              "whose count is the grid's, and no k_cluster");
    builder.setInsertionPointAfter(loop);
    HandOverOp::create(builder);
    Block &body = *grid.getBody();
    builder.setInsertionPointToStart(&body);
    auto team = TeamOp::create(builder, owner);
    TeamOp::ensureTerminator(team.getRegion(), builder, builder.getLoc());
    team.getBody()->getOperations().splice(
        team.getBody()->begin(), body.getOperations(),
        std::next(team->getIterator()), std::prev(body.end()));

    builder.setInsertionPointAfter(team);
    Value stage = carriedBy(grid)[0];
    setNext(stage, NextStageOp::create(builder, stage, loop.getCount()));
    arith::XOrIOp::create(builder, owner,
                          arith::ConstantIndexOp::create(builder, 1));
  }
  threadThroughLoops(owner, llvm::IsaPred<arith::XOrIOp>);
  return success();
}

bool isResident(Value fetched) { return cursorOf(fetched).getResident(); }

/// Leaves out the resident fills that `arrive` expects, once every slot has had
/// them.
LogicalResult fillOnce(ArriveOp arrive, Block &producers) {
  SmallVector<Value> others =
      llvm::filter_to_vector(arrive.getExpected(), std::not_fn(isResident));
  if (others.empty())
    return arrive.emitOpError(
        "needs a copy by TMA that is not marked resident");
  Builder builder = Builder::atBlockBegin(arrive.getLoc(), &producers);
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value passed = number(0);
  builder.setInsertionPoint(arrive);
  auto ring = arrive.getBarriers().getDefiningOp<MbarriersOp>().getRings()[0];
  Value slots = number(ring.getDefiningOp<RingOp>().getSlots());
  auto when = [&](arith::CmpIPredicate predicate) {
    auto op =
        IfOp::create(builder, TypeRange(),
                     arith::CmpIOp::create(builder, predicate, passed, slots));
    OpBuilder inside = OpBuilder::atBlockEnd(&op.getRegion().emplaceBlock());
    return YieldOp::create(inside, op.getLoc());
  };
  YieldOp first = when(arith::CmpIPredicate::ult),
          later = when(arith::CmpIPredicate::uge);
  Operation *count = arith::AddIOp::create(builder, passed, number(1));

  cast<ArriveOp>(OpBuilder(later).clone(*arrive))
      .getExpectedMutable()
      .assign(others);
  Block *step = arrive->getBlock();
  arrive->moveBefore(first);
  for (FillOp fill : llvm::make_early_inc_range(step->getOps<FillOp>()))
    if (llvm::is_contained(arrive.getExpected(), fill.getSource()) &&
        isResident(fill.getSource()))
      fill->moveBefore(first);
  threadThroughLoops(passed, [&](Operation *op) { return op == count; });
  return success();
}

LogicalResult specializeProgram(Block &program, KernelOp kernel,
                                const target::Chip &chip) {
  if (!program.getOps<RolesOp>().empty())
    return success();
  for (CopyOp copy : collect<CopyOp>(program))
    return copy.emitOpError("has yet to pass tile-pipeline");
  SmallVector<Handoff> handoffs = handoffsIn(program);
  for (Handoff &handoff : handoffs)
    synchronize(handoff, kernel, chip);

  Operation *work = &*llvm::find_if(program, llvm::IsaPred<GridOp, JoinOp>);
  Builder builder(work->getLoc(), work);
  auto roles = RolesOp::create(
      builder, llvm::none_of(handoffs, std::mem_fn(&Handoff::gathers)));
  RoleCopier(false, roles.getConsumers()).copy(*work);
  RoleCopier(true, roles.getProducers()).copy(*work);
  work->erase();

  Block &producers = roles.getProducers().front();
  for (ArriveOp arrive : collect<ArriveOp>(producers))
    if (llvm::any_of(arrive.getExpected(), isResident) &&
        failed(fillOnce(arrive, producers)))
      return failure();

  Block &consumers = roles.getConsumers().front();
  // A second grid copies nothing.
  for (GridOp second : llvm::make_early_inc_range(program.getOps<GridOp>())) {
    roles->moveBefore(second);
    second->moveBefore(&consumers, consumers.end());
  }
  makeMmasAsync(consumers, chip);
  return kernel.getTeams() > 1 ? formTeams(consumers) : success();
}

LogicalResult specializeKernel(KernelOp kernel, const target::Chip &chip) {
  for (Block *program : programsOf(kernel)) {
    if (program->getOps<MbarriersOp>().empty()) {
      if (kernel.getProducers() > 0)
        return kernel.emitOpError("has producers, and a program with no "
                                  "mbarriers; tile-allocate-shared gives them");
      makeMmasAsync(*program, chip);
    } else if (failed(specializeProgram(*program, kernel, chip))) {
      return failure();
    }
  }
  return success();
}

struct SpecializeWarpsPass
    : gemcut::impl::SpecializeWarpsBase<SpecializeWarpsPass> {
  void runOnOperation() override {
    if (failed(forEachKernel(getOperation(), specializeKernel)))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::tile
