// One thread's share of a tile.copy whose loads write shared memory themselves.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_DMACOPY_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_DMACOPY_H

#include "../Kernel.h"

namespace gemcut::distribute {

/// A wave's load fills a run of the slot, lane by lane. So the swizzle cannot
/// choose where a lane writes, and chooses what it loads.
class DmaCopy {
public:
  /// `ring` is the offset of the first slot.
  DmaCopy(Kernel &kernel, unsigned factor, const SwizzledTile &layout,
          int64_t ring, const Tile &tile);

  /// As in FactorReader.
  Values start(const Index &k) const;
  Values advance(ValueRange cursor, Advance how) const {
    return walk.advance(cursor, how);
  }
  int64_t stepsPerLap() const { return walk.stepsPerLap(); }

  /// The loads of one step, for the caller to issue where it likes.
  SmallVector<std::function<void()>> loads(ValueRange cursor,
                                           const Index &slot) const;

private:
  SmallVector<std::array<Index, 3>> listOrigins(const SwizzledTile &layout,
                                                const Tile &tile) const;

  Kernel &kernel;
  unsigned factor;
  /// What one load of a wave fills, and all of them.
  int64_t loadBytes, waveBytes;
  int64_t ring;
  /// Where the wave's loads write in the first slot: one for all that are in
  /// reach of each other.
  SmallVector<Index> targets;
  FactorWalk walk;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_STAGED_DMACOPY_H
