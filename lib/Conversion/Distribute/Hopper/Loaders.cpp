// The warps that fill the rings. A factor travels by TMA where its view allows,
// by cp.async where its pieces have four bytes or more and need no change, and
// else through registers.

#include "../LoopState.h"
#include "../ThreadCopy.h"
#include "Pipeline.h"
#include "TensorMap.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute::hopper {
namespace {

enum class Engine : uint8_t { Tma, Async, Registers };

Engine engineOf(const Program &program, unsigned factor) {
  if (program.tiling.staging[factor].tma)
    return Engine::Tma;
  return program.tiling.staging[factor].viaRegisters ? Engine::Registers
                                                     : Engine::Async;
}

bool uses(const Program &program, Engine engine) {
  return engineOf(program, 0) == engine || engineOf(program, 1) == engine;
}

/// Loads one factor's tiles. A step first fetches what needs no slot, and then
/// fills the slot.
class Loader {
public:
  virtual ~Loader() = default;
  /// Returns the cursor along k.
  virtual Values startTile(const Tile &tile) = 0;
  virtual void fetch(ValueRange cursor) {}
  virtual void fill(ValueRange cursor, const Index &slot,
                    const Index &barrier) = 0;
  virtual Values advance(ValueRange cursor) = 0;
  /// What TMA counts on the slot's barrier.
  virtual int64_t countedBytes() const { return 0; }
};

/// A cluster's workgroups each load a part of the right factor's lines for all.
class TmaLoader : public Loader {
public:
  TmaLoader(Kernel &kernel, unsigned factor)
      : kernel(kernel), e(kernel.e), dims(schedule::dimsOfFactor(factor)),
        operand(kernel.program.contraction.factors[factor]),
        sharers(factor == 1 ? kernel.program.schedule.cluster : 1),
        shape(schedule::select(kernel.program.tiling.tile, dims)),
        box(schedule::loadBox(kernel.program.tiling.staging[factor], operand,
                              shape, sharers)),
        map(kernel,
            schedule::planTensorLoad(operand, kernel.program.coveredTile(dims),
                                     box)
                .value(),
            operand),
        firstLine(sharers > 1 ? kernel.clusterRank() * box.lines : 0) {}

  Values startTile(const Tile &tile) override {
    std::array<Index, 3> origin = tile.originOf(dims);
    origin[box.stepped()] = origin[box.stepped()] + firstLine;
    batch = map.split(Batch, origin[Batch]);
    rows.clear();
    for (int64_t along = 0; along < shape[box.contiguous]; along += box.width)
      rows.push_back(
          map.split(Rows, origin[Rows] + (box.contiguous == Rows ? along : 0)));
    return toValues(map.split(Cols, origin[Cols]));
  }

  void fill(ValueRange cursor, const Index &slot,
            const Index &barrier) override {
    int64_t lineBytes = box.width * operand.elementBytes;
    Index to = slot + firstLine * lineBytes;
    Digits depth = toDigits(cursor);
    for (const Digits &row : rows) {
      TensorMap::Coordinates at = map.coordinatesAt({batch, row, depth});
      Instructions(kernel).loadTensor(to, map.descriptor(), at.corner,
                                      at.offsets, barrier, sharers);
      to = to + shape[box.stepped()] * lineBytes;
      if (box.contiguous == Cols)
        depth = advanceDigits(e, map.extents(Cols), depth, box.width);
    }
  }

  Values advance(ValueRange cursor) override {
    return toValues(
        advanceDigits(e, map.extents(Cols), toDigits(cursor), shape[Cols]));
  }

  int64_t countedBytes() const override {
    return shape[box.contiguous] * box.lines * sharers * operand.elementBytes;
  }

private:
  Values toValues(const Digits &digits) {
    return llvm::map_to_vector(
        digits, [&](const Index &digit) { return e.value(digit, 32); });
  }
  Digits toDigits(ValueRange values) {
    return llvm::map_to_vector<4>(values,
                                  [&](Value value) { return e.index(value); });
  }

  Kernel &kernel;
  Emitter &e;
  std::array<Dim, 3> dims;
  const schedule::Factor &operand;
  int64_t sharers;
  Triple shape;
  schedule::Box box;
  TensorMap map;
  Index firstLine;
  /// For the current tile: its batch, and the first row of each panel.
  Digits batch;
  SmallVector<Digits> rows;
};

class GatherLoader : public Loader {
public:
  GatherLoader(Kernel &kernel, unsigned factor, const Index &thread)
      : kernel(kernel),
        copy(kernel, factor, thread, kernel.program.tiling.loaders * warpSize),
        isAsync(engineOf(kernel.program, factor) == Engine::Async) {}

  Values startTile(const Tile &tile) override {
    reader.emplace(copy.read(tile));
    return reader->start(tile.origin[K]);
  }

  void fetch(ValueRange cursor) override {
    if (!isAsync)
      fetched = reader.value().load(cursor);
  }

  void fill(ValueRange cursor, const Index &slot, const Index &) override {
    if (!isAsync)
      return copy.store(reader.value(), fetched, slot);
    const Stream &source = reader.value().source();
    copy.forEachPiece(
        reader.value(), cursor, [&](const Access &access, const Index &offset) {
          Instructions(kernel).copyAsync(slot + offset, source.walk().buffer(),
                                         access, source.pieceBytes());
        });
  }

  Values advance(ValueRange cursor) override {
    return reader.value().advance(cursor);
  }

private:
  Kernel &kernel;
  ThreadCopy copy;
  bool isAsync;
  std::optional<FactorReader> reader;
  Values fetched;
};

class Loaders {
public:
  Loaders(Kernel &kernel, const Pipeline &pipeline, const Index &thread,
          Value isLeader)
      : kernel(kernel), program(kernel.program), hopper(kernel),
        pipeline(pipeline), isLeader(isLeader) {
    for (unsigned factor : {0, 1}) {
      if (engineOf(program, factor) == Engine::Tma)
        loaders[factor] = std::make_unique<TmaLoader>(kernel, factor);
      else
        loaders[factor] =
            std::make_unique<GatherLoader>(kernel, factor, thread);
    }
  }

  void emit() {
    kernel.forEachTile(
        pipeline.firstTurn(), [&](const Tile &tile, ValueRange turn) {
          Lists state = {loaders[0]->startTile(tile),
                         loaders[1]->startTile(tile), turn};
          loopWithLists(kernel.e, tile.steps, state, [&](const Index &) {
            Turn current = pipeline.read(state[2]);
            emitStep(current, state);
            for (unsigned factor : {0, 1})
              state[factor] = loaders[factor]->advance(state[factor]);
            state[2] = pipeline.nextTurn(current);
          });
          return state[2];
        });
    // A thread must outlive its copies.
    if (uses(program, Engine::Async))
      hopper.waitForCopies();
  }

private:
  void emitStep(const Turn &turn, const Lists &cursors) {
    for (unsigned factor : {0, 1})
      loaders[factor]->fetch(cursors[factor]);
    // A new barrier counts as having completed the phase before its first.
    hopper.waitForPhase(pipeline.empty(turn.slot), turn.parity ^ 1);

    Index full = pipeline.full(turn.slot);
    auto fillBy = [&](Engine engine) {
      for (unsigned factor : {0, 1})
        if (engineOf(program, factor) == engine)
          loaders[factor]->fill(cursors[factor],
                                pipeline.slotOf(factor, turn.slot), full);
    };
    if (uses(program, Engine::Tma)) {
      int64_t bytes = loaders[0]->countedBytes() + loaders[1]->countedBytes();
      kernel.e.when(isLeader, [&] {
        hopper.arriveAndExpect(full, bytes);
        fillBy(Engine::Tma);
      });
    }
    if (uses(program, Engine::Async)) {
      fillBy(Engine::Async);
      hopper.arriveAfterCopies(full);
    }
    if (uses(program, Engine::Registers)) {
      fillBy(Engine::Registers);
      hopper.fenceAsyncProxy();
      hopper.arrive(full);
    }
  }

  Kernel &kernel;
  const Program &program;
  Instructions hopper;
  const Pipeline &pipeline;
  Value isLeader;
  std::array<std::unique_ptr<Loader>, 2> loaders;
};

} // namespace

int64_t countLoaderArrivals(const Program &program) {
  int64_t arrivals = uses(program, Engine::Tma) ? 1 : 0;
  for (Engine engine : {Engine::Async, Engine::Registers})
    arrivals += uses(program, engine) ? program.tiling.loaders * warpSize : 0;
  return arrivals;
}

void emitLoaders(Kernel &kernel, const Pipeline &pipeline, const Index &warp) {
  Emitter &e = kernel.e;
  const schedule::Tiling &tiling = kernel.program.tiling;
  Index thread = e.index(e.value(kernel.thread - pipeline.consumers()));
  if (tiling.gathers())
    return Loaders(kernel, pipeline, thread, e.equal(thread, 0)).emit();
  // With nothing to gather, one thread does it all.
  Value isFirst = tiling.loaders > 1
                      ? e.equal(warp, pipeline.consumers() / warpSize)
                      : Value();
  e.when(isFirst, [&] {
    e.when(Instructions(kernel).elect(),
           [&] { Loaders(kernel, pipeline, thread, Value()).emit(); });
  });
}

} // namespace gemcut::distribute::hopper
