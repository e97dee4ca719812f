// The warp groups that multiply, and store the result.

#include "../Epilogue.h"
#include "../LoopState.h"
#include "Pipeline.h"
#include "TensorMap.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute::hopper {
namespace {

/// Of the rows of one wgmma, those that a warp holds.
constexpr int64_t warpRows = 16;

class Consumers {
public:
  Consumers(Kernel &kernel, const Pipeline &pipeline, const Index &warp);
  void emit();

private:
  Index operandOffset(unsigned factor, const Index &row, int64_t k) const;
  void multiply(const Index &slot, Values &sums);
  void release(const Index &slot);
  Runs toRuns(ValueRange sums);
  void storeThroughShared(const Tile &tile, const Runs &sums);
  void drainBox(const Tile &tile, const Triple &corner, const Index &buffer,
                RunAddresser &output);

  Kernel &kernel;
  Emitter &e;
  const Program &program;
  const target::MatrixInstruction &instruction;
  Instructions hopper;
  const Pipeline &pipeline;
  /// The warp group's block of the tile, and where it starts.
  int64_t rows, columns;
  Index firstRow, firstColumn;
  Index lane, warpRow;
  /// The boxes in which the result leaves, and this warp's room for them.
  std::optional<schedule::Box> box;
  int64_t boxBytes = 0;
  Index boxes;
  std::optional<TensorMap> map;
};

Consumers::Consumers(Kernel &kernel, const Pipeline &pipeline,
                     const Index &warp)
    : kernel(kernel), e(kernel.e), program(kernel.program),
      instruction(*program.tiling.instruction), hopper(kernel),
      pipeline(pipeline),
      rows(program.schedule.tile[0] / program.schedule.waves[0]),
      columns(program.schedule.tile[1] / program.schedule.waves[1]),
      lane(kernel.thread % warpSize),
      box(schedule::storeBox(program.contraction.output, columns)) {
  Digits place =
      splitDigits({program.schedule.waves[0], program.schedule.waves[1],
                   warpGroupSize / warpSize},
                  warp);
  firstRow = place[0] * rows;
  firstColumn = place[1] * columns;
  warpRow = firstRow + place[2] * warpRows;
  if (!box)
    return;

  const schedule::Operand &output = program.contraction.output;
  boxBytes = box->width * box->lines * output.elementBytes;
  int64_t warpBytes = schedule::storeBoxesPerWarp * boxBytes;
  boxes = warp * warpBytes +
          kernel.allocateShared(pipeline.consumers() / warpSize * warpBytes);
  if (program.tiling.tmaStore)
    map.emplace(kernel,
                schedule::planTensorStore(
                    output, program.coveredTile(schedule::dimsOfOutput), *box)
                    .value(),
                program.outputArgument, output.elementBytes);
}

/// The unswizzled offset in a slot: the hardware applies the swizzle itself.
Index Consumers::operandOffset(unsigned factor, const Index &row,
                               int64_t k) const {
  tile::RingType ring = program.rings[factor];
  int64_t bytes = bytesOf(ring.getElementType()),
          swizzle = ring.getSwizzleBytes();
  if (!ring.getKMajor())
    return row * (bytes * ring.getDepth()) + k * swizzle;
  return row * swizzle + k * bytes / swizzle * ring.getRows() * swizzle +
         k * bytes % swizzle;
}

void Consumers::multiply(const Index &slot, Values &sums) {
  auto describe = [&](unsigned factor, const Index &row, int64_t k) {
    return hopper.matrixDescriptor(program.rings[factor],
                                   pipeline.slotOf(factor, slot) +
                                       operandOffset(factor, row, k));
  };
  hopper.beginProducts();
  for (int64_t k = 0; k < program.tiling.tile[K]; k += instruction.k) {
    Value right = describe(1, firstColumn, k);
    Index row = firstRow;
    for (Value &block : sums) {
      block = hopper.multiply(describe(0, row, k), right, block, columns);
      row = row + instruction.m;
    }
  }
  hopper.commitProducts();
}

void Consumers::release(const Index &slot) {
  int64_t cluster = program.schedule.cluster;
  e.when(e.within(lane, cluster), [&] {
    if (cluster == 1)
      return hopper.arrive(pipeline.empty(slot));
    hopper.arriveInCluster(pipeline.empty(slot), lane);
  });
}

/// Runs of two columns, in the order of the registers.
Runs Consumers::toRuns(ValueRange sums) {
  auto pair = VectorType::get({2}, program.contraction.sumType);
  Runs runs{{0, warpRow + lane / 4, firstColumn + lane % 4 * 2}};
  int64_t perInstruction = instruction.d.valueCount(), firstRowOfBlock = 0;
  for (Value block : sums) {
    Values values = hopper.finishSums(block);
    for (int64_t i = 0; i < columns / 2; i += 2) {
      int64_t index = instruction.d.indexOf(0, i % perInstruction);
      runs.runs.push_back(
          {{0, firstRowOfBlock + index % instruction.m,
            i / perInstruction * instruction.n + index / instruction.m},
           vector::FromElementsOp::create(e, pair,
                                          ArrayRef(values).slice(i, 2))});
    }
    firstRowOfBlock += instruction.m;
  }
  return runs;
}

/// Writes the box at `buffer` to `corner`, counted from the warp's first sum.
void Consumers::drainBox(const Tile &tile, const Triple &corner,
                         const Index &buffer, RunAddresser &output) {
  if (map) {
    hopper.fenceAsyncProxy();
    hopper.syncWarp();
    e.when(e.equal(lane, 0), [&] {
      std::array<Index, 3> at = kernel.outputOrigin(tile);
      std::array<Digits, 3> digits = {
          map->split(Batch, at[Batch]),
          map->split(Rows, at[Rows] + warpRow + corner[Rows]),
          map->split(Cols, at[Cols] + firstColumn + corner[Cols])};
      hopper.storeTensor(buffer, map->descriptor(),
                         map->coordinatesAt(digits).corner);
    });
    return;
  }
  hopper.syncWarp();
  int64_t units = boxBytes / warpRows / 16;
  SwizzledTile layout{warpRows, 16 * units};
  auto type = VectorType::get({8}, program.contraction.output.elementType);
  for (int64_t row = 0; row < warpRows; row += warpSize / units)
    output.store({{0, corner[Rows] + row, corner[Cols]},
                  kernel.loadShared(buffer + layout.offsetOf(lane / units, row,
                                                             lane % units * 16),
                                    type)});
}

/// Each warp turns its fragments into whole rows, a box at a time, and so needs
/// to wait for no other.
void Consumers::storeThroughShared(const Tile &tile, const Runs &sums) {
  int64_t units = boxBytes / warpRows / 16;
  SwizzledTile layout{warpRows, 16 * units};
  Epilogue epilogue(kernel, tile, sums);
  RunAddresser output(
      kernel, kernel.output(), program.contraction.output, tile,
      Runs{{0, warpRow + lane / units, firstColumn + lane % units * 8}});

  ArrayRef<Runs::Run> left = sums.runs;
  for (int64_t number = 0; !left.empty(); ++number) {
    Triple corner = left.front().distance;
    Index buffer = boxes + number % schedule::storeBoxesPerWarp * boxBytes;
    // The last tile may have ended on the buffer that this one starts on.
    if (map)
      e.when(e.equal(lane, 0), [&] {
        hopper.waitForStores(number == 0 ? 0 : schedule::storeBoxesPerWarp - 1);
      });
    hopper.syncWarp();
    for (int64_t unit = 0; unit < units; unit += 2, left = left.drop_front(4)) {
      Values words;
      for (const Runs::Run &run : left.take_front(4))
        words.push_back(e.bitcast(epilogue.apply(run), e.getI32Type()));
      hopper.storeMatrices(buffer +
                               layout.offsetOf(lane % warpRows, 0,
                                               (lane / warpRows + unit) * 16),
                           words);
    }
    drainBox(tile, corner, buffer, output);
  }
}

void Consumers::emit() {
  bool gathers =
      !program.tiling.staging[0].tma || !program.tiling.staging[1].tma;
  kernel.forEachTile(
      pipeline.firstTurn(), [&](const Tile &tile, ValueRange first) {
        Lists state = {{}, first, {first[0]}};
        Values &sums = state[0], &turn = state[1];
        Value &previousSlot = state[2][0];
        for (int64_t row = 0; row < rows; row += instruction.m)
          sums.push_back(hopper.zeroSums(columns));
        loopWithLists(e, tile.steps, state, [&](const Index &step) {
          Turn current = pipeline.read(turn);
          hopper.waitForPhase(pipeline.full(current.slot), current.parity);
          if (gathers)
            hopper.fenceAsyncProxy();
          multiply(current.slot, sums);
          // This step's products run on while the last step's slot is handed
          // back.
          if (!step.isConstant()) {
            hopper.waitForProducts(1);
            e.when(e.within(0, step), [&] { release(e.index(previousSlot)); });
          }
          previousSlot = turn[0];
          turn = pipeline.nextTurn(current);
        });
        Runs runs = toRuns(sums);
        release(e.index(previousSlot));
        if (box)
          storeThroughShared(tile, runs);
        else
          finishAndStore(kernel, tile, runs);
        return turn;
      });
  // Shared memory must outlive the stores that read it.
  if (map)
    e.when(e.equal(lane, 0), [&] { hopper.waitForStores(0); });
}

} // namespace

void emitConsumers(Kernel &kernel, const Pipeline &pipeline,
                   const Index &warp) {
  Consumers(kernel, pipeline, warp).emit();
}

} // namespace gemcut::distribute::hopper
