// The part of tile-specialize-warps that lets consumers run on beside their
// MMAs.

#ifndef GEMCUT_LIB_DIALECT_TILE_TRANSFORMS_ASYNCMMAS_H
#define GEMCUT_LIB_DIALECT_TILE_TRANSFORMS_ASYNCMMAS_H

#include "gemcut/Dialect/Tile/Transforms/Programs.h"

namespace gemcut::tile {

/// Makes each wgmma asynchronous, and waits for it as late as possible.
void makeMmasAsync(mlir::Block &consumers, const target::Chip &chip);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_DIALECT_TILE_TRANSFORMS_ASYNCMMAS_H
