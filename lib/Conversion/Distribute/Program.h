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
  schedule::Contraction contraction;
  ir::Schedule schedule;
  /// Its staging, loaders and threads are those of the IR.
  schedule::Tiling tiling;
  /// Empty for a direct kernel.
  llvm::SmallVector<tile::RingType, 2> rings;
  int64_t workgroups = 1;
  mlir::Block *epilogue = nullptr;

  /// The second dimension of the launch. Resident workgroups take slices as
  /// they take tiles.
  int64_t launchRows() const { return tiling.usesWgmma() ? 1 : schedule.split; }
  /// The tile of a factor or of the output, as its view counts it. A cluster's
  /// workgroups count as one, since each overhangs as far as the last. Ragged
  /// tiles start anywhere, and count as one too.
  ir::Triple coveredTile(const std::array<ir::Dim, 3> &dims) const;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_PROGRAM_H
