// Rewrites the region of an attention op, which takes a score and its indices.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCOREFUNCTION_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCOREFUNCTION_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut {

/// Gives `score` a block with the arguments of such a region, and moves
/// `builder` inside.
mlir::Block::BlockArgListType startScore(mlir::ImplicitLocOpBuilder &builder,
                                         mlir::Region &score,
                                         mlir::TypeRange operands);

/// For an op whose region yields only the score. Turns each mask there that
/// compares a key's index with its query's into `before` or `after`, for which
/// whole blocks are skipped. Drops a region with nothing left to do.
void simplifyScore(ir::AttendOp op);

/// Makes `score` also yield the derivative of its result. Throws Error where
/// that of an op is not known.
void yieldSlope(mlir::Block &score);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCOREFUNCTION_H
