// The part of gemcut-split-k that is for attention.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SLICES_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SLICES_H

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Target/Chip.h"

namespace gemcut {

/// If its schedule has a split, makes `op` write each slice's results in f32,
/// and adds the contractions that merge them in a fixed order.
mlir::LogicalResult splitAttention(ir::AttendOp op, const target::Chip &chip);

} // namespace gemcut

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SLICES_H
