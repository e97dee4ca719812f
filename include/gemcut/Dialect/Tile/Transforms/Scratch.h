// The shared memory that ops need for themselves. tile-allocate-shared reserves
// it, and their lowerings use it.

#ifndef GEMCUT_DIALECT_TILE_TRANSFORMS_SCRATCH_H
#define GEMCUT_DIALECT_TILE_TRANSFORMS_SCRATCH_H

#include "gemcut/Dialect/Tile/Transforms/Accesses.h"
#include "gemcut/Dialect/Tile/Transforms/Programs.h"

namespace gemcut::tile {

inline constexpr int64_t mbarrierBytes = 8;
/// TMA and wgmma swizzle addresses, whose pattern repeats after this many
/// bytes.
inline constexpr int64_t swizzleAlignment = 1024;

/// For a reduce, a direct, a convert_layout or a reduce_k; else zero.
int64_t countScratchBytes(mlir::Operation *op, const target::Chip &chip);

/// What the flags take at the start of a reduce_k's buffer.
inline int64_t countFlagBytes(int64_t workgroups, int64_t warps) {
  return static_cast<int64_t>(llvm::alignTo(4 * workgroups * warps, 128));
}

/// The parts of tiles that have a place in the buffer of a reduce_k which adds
/// on arrival. Under stream-K, a part starts where a run or a tile does.
int64_t countPlaces(GridOp grid);
/// What one wave takes of a place.
int64_t countWaveBytes(ReduceKOp op, const target::Chip &chip);

/// The threads of the other waves that hold parts of thread 0's rows, and
/// thread 0.
llvm::SmallVector<int64_t> wavesAlongRows(LayoutAttr layout, int64_t waveSize);
/// The distance between the rows of a tile in a convert_layout's scratch.
int64_t conversionPitch(RegistersType tile);

/// Whether `layout` is that of the accumulator of a warp group's instruction.
bool isWarpGroupLayout(LayoutAttr layout, const target::Chip &chip);
inline int64_t countWarpColumns(LayoutAttr layout) {
  return 2 * layout.getFragment();
}
/// The layout of a tile.concat of two tiles like `half`.
LayoutAttr sideBySide(RegistersType half, const target::Chip &chip);
bool usesWarpGroups(KernelOp kernel, const target::Chip &chip);

/// Reports an error unless tile-assign-layouts has run.
mlir::LogicalResult requireLayouts(KernelOp kernel);

} // namespace gemcut::tile

#endif // GEMCUT_DIALECT_TILE_TRANSFORMS_SCRATCH_H
