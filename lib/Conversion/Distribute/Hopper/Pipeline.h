// The rings and mbarriers between the loaders and the warp groups that
// multiply.
//
// Each slot has a `full` barrier, on which the loaders and their copies arrive,
// and an `empty` one, on which every warp of the tile's team does, across the
// cluster. Both sides count slots on from tile to tile, so the loaders fetch a
// tile's first steps while the last tile is still being stored.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PIPELINE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PIPELINE_H

#include "Exchange.h"

namespace gemcut::distribute::hopper {

/// One grid, or those of a joined kernel.
using Grids = llvm::MutableArrayRef<Kernel>;

/// A slot, and the parity of the passes through the ring so far.
struct Turn {
  Index slot, parity;
};

class Pipeline {
public:
  /// It lies at the same place for each of the `grids`.
  explicit Pipeline(Grids grids)
      : e(grids[0].e), stages(grids[0].program.schedule.stages),
        consumerThreads(grids[0].program.tiling.threads -
                        grids[0].program.tiling.loaders * warpSize) {
    for (Kernel &kernel : grids) {
      for (unsigned factor : {0, 1}) {
        slotBytes[factor] = kernel.program.rings[factor].getSlotBytes();
        rings[factor] = kernel.allocateShared(stages * slotBytes[factor]);
      }
      barriers = kernel.allocateShared(2 * stages * barrierBytes);
    }
  }

  /// The multiplying threads come first, and the loaders after them.
  int64_t consumers() const { return consumerThreads; }

  Index slotOf(unsigned factor, const Index &slot) const {
    return slot * slotBytes[factor] + rings[factor];
  }
  Index full(const Index &slot) const { return slot * barrierBytes + barriers; }
  Index empty(const Index &slot) const { return full(slot + stages); }

  /// A turn, as a loop carries it.
  Values firstTurn() const { return Values(2, e.integer(0)); }
  Turn read(ValueRange turn) const {
    return {e.index(turn[0]), e.index(turn[1])};
  }
  Values turnAfter(const Turn &turn, const Index &steps) const {
    Index count = turn.slot + steps;
    return {e.value(count % stages),
            e.value((turn.parity + count / stages) % 2)};
  }
  Values nextTurn(const Turn &turn) const {
    Value stays = e.within(turn.slot + 1, stages);
    return {e.value(e.choose(stays, turn.slot + 1, 0)),
            e.value(e.choose(stays, turn.parity, turn.parity ^ 1))};
  }

private:
  Emitter &e;
  int64_t stages, consumerThreads;
  std::array<int64_t, 2> slotBytes = {}, rings = {};
  int64_t barriers = 0;
};

/// The arrivals that fill one slot.
int64_t countLoaderArrivals(const Program &program);
void emitLoaders(Grids grids, const Pipeline &pipeline, const Index &warp);
void emitConsumers(Grids grids, const Pipeline &pipeline,
                   const Exchange &exchange, const Index &warp);

} // namespace gemcut::distribute::hopper

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PIPELINE_H
