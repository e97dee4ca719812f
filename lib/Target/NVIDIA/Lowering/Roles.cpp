// Producer and consumer warps, and the mbarriers between them.

#include "Exchange.h"
#include "RowExchange.h"

#include "Conversion/TileToLLVM/Lowerings.h"

#include "gemcut/Dialect/Tile/Transforms/Programs.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Schedule/Tiling.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace gemcut::tile;

namespace gemcut::lowering {

using hopper::Instructions;
using hopper::warpSize;

static int64_t countConsumers(Kernel &kernel) {
  return kernel.op.getThreads() * kernel.op.getTeams();
}

static void initBarriers(Kernel &kernel, RolesOp op) {
  Instructions hopper(kernel);
  for (MbarriersOp barriers : op->getBlock()->getOps<MbarriersOp>()) {
    for (int64_t slot : llvm::seq(barriers.countSlots())) {
      Stage stage{barriers, barriers.countSlots(), 0, slot};
      for (SlotState state : {SlotState::Full, SlotState::Empty})
        hopper.initBarrier(
            stage.barrier(state),
            (*barriers.getArrivals())[llvm::to_underlying(state)]);
    }
  }
  for (ReduceKOp reduce : collect<ReduceKOp>(op))
    if (!reduce.getPartials())
      hopper::Exchange(kernel, reduce).initBarriers();
  for (ReduceOp reduce : collect<ReduceOp>(op))
    if (reduce.getAcrossCluster())
      hopper::RowExchange(kernel, reduce).initBarriers();
  hopper.publishBarriers();
}

/// A new barrier counts as having completed the phase before its first.
static void awaitSlot(Kernel &kernel, const Stage &stage, SlotState state) {
  Index parity = state == SlotState::Full ? stage.parity : stage.parity ^ 1;
  Instructions(kernel).waitForPhase(stage.barrier(state), parity);
}

static void produce(Kernel &kernel, RolesOp op, GridOp grid) {
  Block &program = op.getProducers().front();
  kernel.lowerProgram(program);
  // A thread must outlive its copies.
  if (llvm::any_of(collect<CursorOp>(program), [](CursorOp cursor) {
        return cursor.getEngine() == Engine::Async;
      }))
    Instructions(kernel).waitForCopies();
  if (grid.getCluster() == 1)
    return;
  // An arrival from the cluster faults if its workgroup has exited. A relaxed
  // cluster barrier would not wait for those still on their way.
  for (Value last : program.back().getResults()) {
    if (!isa<StageType>(last.getType()))
      continue;
    auto awaitOne = [&](const Index &, ValueRange state) {
      kernel.unpack(state, last, last);
      auto stage = kernel.get<Stage>(last);
      awaitSlot(kernel, stage, SlotState::Empty);
      kernel.set(last, stage.next(kernel.e));
      return kernel.pack(last);
    };
    kernel.e.loop(0, kernel.get<Stage>(last).slots, 1, kernel.pack(last),
                  awaitOne);
  }
}

static int64_t countGroups(Kernel &kernel) {
  return countConsumers(kernel) / hopper::warpGroupSize;
}

static Index groupOf(Kernel &kernel) {
  return kernel.wave() / (hopper::warpGroupSize / warpSize);
}

/// Each warp group has a named barrier, after those of the teams and of all
/// consumers. It meets the group before it there.
static constexpr int64_t firstTurnBarrier = 4,
                         turnThreads = 2 * hopper::warpGroupSize;

static void takeTurn(Kernel &kernel) {
  Instructions(kernel).await(groupOf(kernel) + firstTurnBarrier, turnThreads);
}

static void passTurn(Kernel &kernel) {
  Index next = (groupOf(kernel) + 1) % countGroups(kernel);
  Instructions(kernel).signal(next + firstTurnBarrier, turnThreads);
}

void lower(Kernel &kernel, TakeTurnOp) { takeTurn(kernel); }

void lower(Kernel &kernel, PassTurnOp) { passTurn(kernel); }

static void consume(Kernel &kernel, Block &program) {
  Emitter &e = kernel.e;
  bool takesTurns = !collect<TakeTurnOp>(program).empty();
  if (takesTurns)
    e.when(e.equal(groupOf(kernel), countGroups(kernel) - 1),
           [&] { passTurn(kernel); });
  kernel.lowerProgram(program);
  // No barrier is left half reached.
  if (takesTurns)
    e.when(e.equal(groupOf(kernel), 0), [&] { takeTurn(kernel); });
}

void lower(Kernel &kernel, RolesOp op) {
  Emitter &e = kernel.e;
  Instructions hopper(kernel);
  GridOp grid = gridsOf(op.getConsumers().front())[0];
  int64_t consumers = countConsumers(kernel);
  Index warp = kernel.wave();
  e.when(e.equal(warp, 0),
         [&] { e.when(hopper.elect(), [&] { initBarriers(kernel, op); }); });
  kernel.machine->barrier();
  if (grid.getClusterSize() > 1)
    hopper.arriveAtCluster();
  if (grid.getCluster() > 1 || grid.getRowCluster())
    hopper.waitForCluster();

  auto consumeAll = [&] {
    if (grid.getMovesRegisters())
      hopper.growRegisters(schedule::registersAfterMove(
          countGroups(kernel), grid.getProducerRegisters()));
    consume(kernel, op.getConsumers().front());
  };
  auto produceAll = [&] {
    if (grid.getMovesRegisters())
      hopper.shrinkRegisters(grid.getProducerRegisters());
    llvm::SaveAndRestore thread(kernel.thread,
                                e.index(e.value(kernel.thread - consumers)));
    if (op.getOneProducer()) {
      e.when(
          kernel.op.getProducers() > 1 ? e.equal(warp, consumers / warpSize)
                                       : Value(),
          [&] { e.when(hopper.elect(), [&] { produce(kernel, op, grid); }); });
    } else {
      llvm::SaveAndRestore leader(kernel.isLeader, e.equal(kernel.thread, 0));
      produce(kernel, op, grid);
    }
    // The consumers wait before they send their accumulators.
    if (grid.getKCluster() > 1)
      hopper.waitForCluster();
  };
  e.when(e.within(warp, consumers / warpSize), consumeAll, produceAll);
}

void lower(Kernel &kernel, WaitOp op) {
  awaitSlot(kernel, kernel.get<Stage>(op.getStage()), op.getState());
  if (op.getFence())
    Instructions(kernel).fenceAsyncProxy();
}

void lower(Kernel &kernel, ArriveOp op) {
  Emitter &e = kernel.e;
  Instructions hopper(kernel);
  auto barrier = [&] {
    return kernel.get<Stage>(op.getStage()).barrier(op.getState());
  };
  if (op.getState() == SlotState::Empty) {
    int64_t cluster = op->getParentOfType<GridOp>().getCluster();
    Index lane = kernel.thread % warpSize;
    // An arrival does not wait for a warp's own reads, which TMA could
    // overtake.
    if (!usesWarpGroups(kernel.op, kernel.chip)) {
      hopper.fenceAsyncProxy();
      hopper.syncWarp();
    }
    return e.when(e.within(lane, cluster), [&] {
      if (cluster == 1)
        return hopper.arrive(barrier());
      hopper.arriveInCluster(barrier(), lane);
    });
  }
  if (op.getEngine() == Engine::Async)
    return hopper.arriveAfterCopies(barrier());
  if (op.getEngine() != Engine::Tma) {
    hopper.fenceAsyncProxy();
    return hopper.arrive(barrier());
  }
  Index bytes;
  for (Value fetched : op.getExpected())
    bytes = bytes + kernel.get<Transfer>(fetched).source->countedBytes();
  e.when(kernel.isLeader, [&] { hopper.arriveAndExpect(barrier(), bytes); });
}

static Index teamOf(Kernel &kernel) {
  return kernel.wave() / (kernel.op.getThreads() / warpSize);
}

void lower(Kernel &kernel, TeamOp op) {
  Index owner = kernel.index(op.getOwner());
  kernel.e.when(
      kernel.e.equal(owner, teamOf(kernel)),
      [&] { kernel.lower(*op.getBody()); },
      [&] { Instructions(kernel).await(owner + 1, countConsumers(kernel)); });
}

void lower(Kernel &kernel, HandOverOp) {
  Instructions(kernel).signal(teamOf(kernel) + 1, countConsumers(kernel));
}

} // namespace gemcut::lowering
