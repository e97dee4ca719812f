// Where a tile's bytes lie in shared memory.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_SWIZZLEDTILE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_SWIZZLEDTILE_H

#include "Emitter.h"

#include <optional>

namespace gemcut::tile {
class RingType;
} // namespace gemcut::tile

namespace gemcut::distribute {

/// Accesses that shared memory serves at once, unless they meet in a bank.
struct SharedPhase {
  struct Move {
    int64_t line = 0, byte = 0;
  };

  /// The places of the accesses differ by all the XORs of these.
  SmallVector<Move, 5> moves;
  /// Of one access, and of all banks side by side.
  int64_t bytes = 16, bankBytes = 128;
};

/// A tile in shared memory, with the layout of tile::RingType.
struct SwizzledTile {
  /// For each bit of a line's number: what it XORs into the number of a 16-byte
  /// unit, among those that make one row of all banks.
  using Skew = std::array<int64_t, 8>;

  int64_t lines = 0, swizzleBytes = 0;
  /// Without one, the layout is the one that TMA and wgmma know.
  std::optional<Skew> skew;

  /// If the ring is skewed, the layout has no conflict in any of `phases`.
  /// Where none is that good, the last phases count least.
  static SwizzledTile of(tile::RingType ring,
                         ArrayRef<SharedPhase> phases = {});

  /// The offset of `byte` in line `line + further`. Keeping `further` apart
  /// lets accesses whose swizzles agree share their address.
  Index offsetOf(const Index &line, int64_t further, const Index &byte) const;
  /// The line and the byte that lie at `offset`.
  std::pair<Index, Index> placeAt(const Index &offset) const;
  /// The distance between bytes of a line that are `swizzleBytes` apart.
  int64_t panelBytes() const { return lines * swizzleBytes; }
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_SWIZZLEDTILE_H
