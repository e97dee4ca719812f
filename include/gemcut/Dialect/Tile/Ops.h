// The tile dialect.

#ifndef GEMCUT_DIALECT_TILE_OPS_H
#define GEMCUT_DIALECT_TILE_OPS_H

#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/IR/SymbolTable.h"

#include "gemcut/Dialect/Tile/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "gemcut/Dialect/Tile/Attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "gemcut/Dialect/Tile/Types.h.inc"
#define GET_OP_CLASSES
#include "gemcut/Dialect/Tile/Ops.h.inc"

#endif // GEMCUT_DIALECT_TILE_OPS_H
