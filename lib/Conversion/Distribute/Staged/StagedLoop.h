// The k loops in which every wave both produces and consumes. The next step's
// tiles leave global memory while this step's are multiplied.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STAGEDLOOP_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STAGEDLOOP_H

#include "../LoopState.h"
#include "../ThreadCopy.h"
#include "DmaCopy.h"
#include "WaveMma.h"

namespace gemcut::distribute {

/// The rings of the two factors, with a thread's ways into and out of them.
struct Stage {
  explicit Stage(Kernel &kernel);

  Slots slotsOf(const Index &step) const;
  /// On AMD chips the slots of a step lie side by side, so that one scalar
  /// offset serves both.
  Slots slotsAt(const Index &offset) const {
    return {offset + rings[0], offset + rings[1]};
  }

  Kernel &kernel;
  /// Empty with DMA.
  std::vector<ThreadCopy> copies;
  WaveMma mma;
  std::array<SwizzledTile, 2> layouts;
  /// For each ring: its first slot, and the distance to the next.
  std::array<int64_t, 2> rings = {}, strides = {};
};

/// What all forms of the loop have in common, for one tile.
class StagedLoop {
protected:
  StagedLoop(const Stage &stage, const Tile &tile);

  /// A step has three sources: each factor, and then the scales.
  static constexpr unsigned ofScales = 2;
  static constexpr std::array<unsigned, 3> sources = {0, 1, ofScales};
  /// The lists of `state`: each source's cursor, what each has loaded, the
  /// sums, the offset of the step's slots, and the operands of products put
  /// off.
  enum : uint8_t { Cursors = 0, Loaded = 3, Sums = 6, Slot, Kept, ListCount };

  /// Points the cursors at the tile's first step.
  void start();
  void advance(unsigned source, Advance how = Advance::Step);
  /// Loads the source's step at its cursor into registers, or with DMA into its
  /// slot.
  void load(unsigned source, const Slots &slots);
  /// Finishes a factor's load. With DMA there is nothing left to do.
  void store(unsigned factor, const Slots &slots);
  std::array<Values, 2> loadedScales() const {
    return scales.split(state[Loaded + ofScales]);
  }
  /// Waits for the workgroup, and for whatever it is writing to the rings.
  void awaitSlots();

  struct Step {
    Slots slots, nextSlots;
    /// How the cursors advance. The last step has nothing to load.
    std::optional<Advance> how;
  };
  /// Writes the last step apart, so that the loop needs no test before its
  /// loads. The cursors must be one step ahead.
  void forEachStep(mlir::function_ref<void(const Step &)> emitStep);

  const Stage &stage;
  const Tile &tile;
  const Program &program;
  Emitter &e;
  Machine &machine;
  /// One of these two is empty.
  std::vector<FactorReader> readers;
  std::vector<DmaCopy> dmaCopies;
  WaveScales scales;
  /// What passes from step to step.
  Lists state = Lists(ListCount);

private:
  int64_t stepsPerLap() const;
  Step nextStep(std::optional<Advance> how);
  void repeat(const Index &begin, const Index &end,
              mlir::function_ref<void(const Index &)> body);
};

/// Each returns the sums of `tile`.
Values emitPlainLoop(const Stage &stage, const Tile &tile);
Values emitInterleavedLoop(const Stage &stage, const Tile &tile);
Values emitPingPongLoop(const Stage &stage, const Tile &tile);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_STAGEDLOOP_H
