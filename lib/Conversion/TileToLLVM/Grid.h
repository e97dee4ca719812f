// Deals the tiles of a tile.grid out to workgroups.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_GRID_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_GRID_H

#include "Emitter.h"

#include "gemcut/Dialect/Tile/Ops.h"

namespace gemcut::lowering {

class Kernel;

/// The tile, and the part of its k, that a workgroup is at.
struct Work {
  Index slice;
  /// Its first batch, row, column and k.
  std::array<Index, 4> origin;
  /// Along k.
  Index steps;
  /// Where sizes on the device start the output along each dimension, and end
  /// it.
  std::array<Index, 4> starts;
  std::array<std::optional<Index>, 4> ends;
  /// Where a reduce_k adds through a buffer: which of the tile's parts this is,
  /// in the order of k, and where the first lies among those of all tiles.
  Index part, parts, firstPlace;
  /// With stream-K: whether these are its last steps.
  Value isFinished;
};

/// Whether indices below `size` need 64 bits. No launch lets a dynamic size.
inline bool isHuge(const ir::Size &size) {
  return size.isStatic() && size.staticValue() > int64_t{1} << 30;
}

/// What the grid of a group's member, or of a kernel, takes of a launch.
ir::SizeSum countWorkgroups(mlir::Block &program);

class Grid {
public:
  Grid(Kernel &kernel, tile::GridOp op);

  /// No access to global memory may come before this.
  void awaitEarlierKernel();
  /// Each threads what the grid carries through its body.
  Values takeAllTiles(ValueRange state);
  Values takeTile(const Work &work, ValueRange state);
  Work workAt(Index number);
  Index countWork();
  /// The steps along k whose products end up in the tile of `work`, whichever
  /// workgroups take them: the first, and the one after the last.
  std::pair<Index, Index> stepsOfSlice(const Work &work) const;
  Index clusterRank() const;

  /// The size of a tile, and the numbers of tiles and steps.
  ir::Shape shape;
  ir::SizeShape counts;

private:
  Index gatherOnChiplets(const Index &work, const Index &count);
  Values streamTiles(ValueRange state);

  // DeviceSizes.cpp
  Index readSize(const Index &entry, const Index &most);
  void readLimits();
  void placeRagged(Work &work, ir::Dim dim);
  /// Returns whether anything is left of the tile.
  Value applyLimits(Work &work);

  Kernel &kernel;
  Emitter &e;
  tile::GridOp op;
  Index workgroup;
  int64_t slices, kCluster, cluster;
  bool addsSlices;
  std::array<std::optional<Index>, 4> limits;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_GRID_H
