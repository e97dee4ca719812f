// The warp groups that multiply, and store the result.

#include "../LoopState.h"
#include "PartialSums.h"
#include "Pipeline.h"
#include "WarpStore.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <deque>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute::hopper {
namespace {

class Consumers {
public:
  Consumers(Kernel &kernel, const Pipeline &pipeline, const Exchange &exchange,
            const Index &warp);
  /// The state is a turn, and the team whose tile it is.
  Values takeOrSkip(const Tile &tile, ValueRange state);
  WarpStore &stores() { return store; }

private:
  Value describe(unsigned factor, const Index &slot, const Index &row,
                 int64_t k);
  void awaitSlot(const Turn &turn);
  void release(const Index &slot);
  /// The first rows that `tap` takes of the left and the right ring.
  std::array<Index, 2> rowsOf(int64_t tap) const;
  /// Each runs one tile's k loop, and moves `turn` on.
  Values accumulate(const Tile &tile, Values &turn);
  Values accumulateAndWiden(const Tile &tile, Values &turn);
  void handOver();
  Values emitTile(const Tile &tile, Values turn);

  Kernel &kernel;
  Emitter &e;
  const Program &program;
  const target::MatrixInstruction &instruction;
  Instructions hopper;
  const Pipeline &pipeline;
  const Exchange &exchange;
  Index warp;
  /// The team, the warp group's row and column in it, and the warp in that.
  Digits place;
  /// The warp group's block of the tile, and where it starts.
  int64_t rows, columns;
  Index firstRow, firstColumn;
  WarpStore store;
};

Consumers::Consumers(Kernel &kernel, const Pipeline &pipeline,
                     const Exchange &exchange, const Index &warp)
    : kernel(kernel), e(kernel.e), program(kernel.program),
      instruction(*program.tiling.instruction), hopper(kernel),
      pipeline(pipeline), exchange(exchange), warp(warp),
      place(splitDigits({program.schedule.teams, program.schedule.waves[0],
                         program.schedule.waves[1], warpGroupSize / warpSize},
                        warp)),
      rows(program.schedule.tile[0] / program.schedule.waves[0]),
      columns(program.schedule.tile[1] / program.schedule.waves[1]),
      firstRow(place[1] * rows), firstColumn(place[2] * columns),
      store(kernel, warp, pipeline.consumers() / warpSize,
            firstRow + place[3] * warpRows, firstColumn, rows, columns) {}

/// The offset is not swizzled: the hardware applies the swizzle itself.
Value Consumers::describe(unsigned factor, const Index &slot, const Index &row,
                          int64_t k) {
  tile::RingType ring = program.rings[factor];
  int64_t bytes = bytesOf(ring.getElementType()),
          swizzle = ring.getSwizzleBytes();
  Index offset = ring.getKMajor()
                     ? row * swizzle +
                           k * bytes / swizzle * ring.getRows() * swizzle +
                           k * bytes % swizzle
                     : row * (bytes * ring.getDepth()) + k * swizzle;
  return hopper.matrixDescriptor(ring, pipeline.slotOf(factor, slot) + offset);
}

void Consumers::awaitSlot(const Turn &turn) {
  hopper.waitForPhase(pipeline.full(turn.slot), turn.parity);
  if (program.tiling.gathers())
    hopper.fenceAsyncProxy();
}

void Consumers::release(const Index &slot) {
  int64_t cluster = program.schedule.cluster;
  Index lane = kernel.thread % warpSize;
  e.when(e.within(lane, cluster), [&] {
    if (cluster == 1)
      return hopper.arrive(pipeline.empty(slot));
    hopper.arriveInCluster(pipeline.empty(slot), lane);
  });
}

std::array<Index, 2> Consumers::rowsOf(int64_t tap) const {
  return {firstRow + program.tiling.window.planeOf(0, tap),
          firstColumn + tap * program.tiling.tile[N]};
}

Values Consumers::accumulate(const Tile &tile, Values &turn) {
  Lists state = {{}, turn, {turn[0]}};
  Values &blocks = state[0];
  Value &previousSlot = state[2][0];
  for (int64_t row = 0; row < rows; row += instruction.m)
    blocks.push_back(hopper.zeroSums(columns));
  loopWithLists(e, tile.steps, state, [&](const Index &step) {
    Turn current = pipeline.read(state[1]);
    awaitSlot(current);
    hopper.beginProducts();
    for (int64_t tap = 0; tap < program.schedule.taps; ++tap) {
      for (int64_t k = 0; k < program.tiling.tile[K]; k += instruction.k) {
        auto [row, column] = rowsOf(tap);
        Value right = describe(1, current.slot, column, k);
        for (Value &block : blocks) {
          block = hopper.multiply(describe(0, current.slot, row, k), right,
                                  block, columns);
          row = row + instruction.m;
        }
      }
    }
    hopper.commitProducts();
    // This step's products run on while the last step's slot is handed back.
    if (!step.isConstant()) {
      hopper.waitForProducts(1);
      e.when(e.within(0, step), [&] { release(e.index(previousSlot)); });
    }
    previousSlot = state[1][0];
    state[1] = pipeline.nextTurn(current);
  });

  handOver();
  Values sums;
  for (Value block : blocks)
    sums.append(hopper.finishSums(block));
  release(e.index(previousSlot));
  turn = state[1];
  return sums;
}

/// Each step's products start from zero, and are then added in f32. Meanwhile
/// the other warp group has the matrix units.
Values Consumers::accumulateAndWiden(const Tile &tile, Values &turn) {
  int64_t width = schedule::columnsPerProduct(instruction, columns);
  Lists state = {Values(rows * columns / warpGroupSize, e.zero(e.getF32Type())),
                 turn};
  loopWithLists(e, tile.steps, state, [&](const Index &) {
    Turn current = pipeline.read(state[1]);
    awaitSlot(current);
    Value *sum = state[0].begin();
    for (int64_t row = 0; row < rows; row += instruction.m) {
      for (int64_t column = 0; column < columns; column += width) {
        Value block;
        hopper.beginProducts();
        for (int64_t k = 0; k < program.tiling.tile[K]; k += instruction.k) {
          Value right = describe(1, current.slot, firstColumn + column, k);
          block = hopper.multiply(describe(0, current.slot, firstRow + row, k),
                                  right, block, width);
        }
        hopper.commitProducts();
        Values narrow = hopper.finishSums(block);
        if (row + instruction.m == rows && column + width == columns)
          release(current.slot);
        for (Value term : narrow)
          *sum = arith::AddFOp::create(e, *sum, term), ++sum;
      }
    }
    state[1] = pipeline.nextTurn(current);
  });
  handOver();
  turn = state[1];
  return state[0];
}

/// Lets the other team start on the next tile's slots. Until then their parity
/// could still be that of an earlier pass through the ring.
void Consumers::handOver() {
  if (program.schedule.teams > 1)
    hopper.signal(place[0] + 1, pipeline.consumers());
}

Values Consumers::emitTile(const Tile &tile, Values turn) {
  bool sharesK = program.schedule.kCluster > 1;
  if (!sharesK)
    store.startTile(tile);
  Values sums = instruction.mostTerms == 0 ? accumulate(tile, turn)
                                           : accumulateAndWiden(tile, turn);
  if (program.scratch) {
    PartialSums parts(kernel, warp);
    e.when(
        tile.isFinished,
        [&] { store.finishTile(tile, parts.collect(tile.helpers, sums)); },
        [&] { parts.publish(sums); });
    return turn;
  }
  if (!sharesK) {
    store.finishTile(tile, sums);
    return turn;
  }
  exchange.send(warp, sums);
  e.when(exchange.receives(warp), [&] {
    store.startTile(tile);
    store.finishTile(tile, exchange.receive(warp));
  });
  return turn;
}

Values Consumers::takeOrSkip(const Tile &tile, ValueRange state) {
  Values turn = state.drop_back();
  Index owner = e.index(state.back());
  if (program.schedule.teams == 1) {
    turn = emitTile(tile, turn);
  } else {
    e.when(
        e.equal(owner, place[0]), [&] { emitTile(tile, turn); },
        [&] { hopper.await(owner + 1, pipeline.consumers()); });
    turn = pipeline.turnAfter(pipeline.read(turn), tile.steps);
  }
  turn.push_back(e.value(owner ^ 1));
  return turn;
}

} // namespace

void emitConsumers(Grids grids, const Pipeline &pipeline,
                   const Exchange &exchange, const Index &warp) {
  std::deque<Consumers> consumers;
  for (Kernel &kernel : grids)
    consumers.emplace_back(kernel, pipeline, exchange, warp);
  for (Consumers &one : consumers)
    for (Consumers &other : consumers)
      one.stores().shareBoxesWith(other.stores());

  Values first = pipeline.firstTurn();
  first.push_back(grids[0].e.integer(0));
  Kernel::forEachTile(grids, first,
                      [&](size_t grid, const Tile &tile, ValueRange state) {
                        return consumers[grid].takeOrSkip(tile, state);
                      });
  consumers.front().stores().drain();
}

} // namespace gemcut::distribute::hopper
