#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CODESLEFT_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CODESLEFT_H

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Target/Chip.h"

namespace gemcut {

/// Whether gemcut-put-codes-left transposes `op`, so that its right operand
/// becomes the one that the matrix instruction takes from registers.
bool movesCodesLeft(ir::ContractOp op, const target::Chip &chip);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CODESLEFT_H
