// A tile.grid, read into plain data and checked against its chip.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_PROGRAM_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_PROGRAM_H

#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Schedule/Tiling.h"

namespace gemcut::distribute {

struct Program {
  static mlir::FailureOr<Program> read(tile::GridOp grid,
                                       const target::Chip &chip);

  const target::Chip *chip = nullptr;
  /// As the tiling's window shows it.
  schedule::Contraction contraction;
  ir::Schedule schedule;
  /// Its staging, loaders and threads are those of the IR.
  schedule::Tiling tiling;
  /// Empty for a direct kernel.
  llvm::SmallVector<tile::RingType, 2> rings;
  int64_t workgroups = 1;
  /// Whether those are all that its kernel has.
  bool isAlone = true;
  mlir::Block *epilogue = nullptr;
  /// With stream-K.
  mlir::Value scratch;

  /// The second dimension of the launch. Resident workgroups take slices as
  /// they take tiles.
  int64_t launchRows() const { return tiling.usesWgmma() ? 1 : schedule.split; }
  bool hasDynamicShape() const { return contraction.hasDynamicShape(); }
  /// With a dynamic shape: whether workgroups loop over tiles. Else there is
  /// one for each, and `workgroups` is only a bound.
  bool staysResident() const {
    return tiling.usesWgmma() && schedule.kCluster == 1;
  }
  ir::Triple coveredTile(const std::array<ir::Dim, 3> &dims) const {
    return schedule::coveredTile(contraction, schedule, dims);
  }
  /// Turns a row and a k of a factor's ring into a distance in its view.
  template <typename Number>
  std::array<Number, 3> fromRing(unsigned factor,
                                 std::array<Number, 3> place) const {
    if (tiling.window.taps == 1)
      return place;
    int64_t rows = tiling.factorTile(factor)[ir::Rows];
    return {place[ir::Rows] / rows, place[ir::Rows] % rows, place[ir::Cols]};
  }
  bool usesDma() const { return schedule.loads == ir::Loads::Dma; }
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_PROGRAM_H
