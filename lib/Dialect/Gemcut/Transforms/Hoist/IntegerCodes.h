// Reads an operand as (code - zero point) x scales, where the codes are
// bytes and the rest stays the same along k.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_INTEGERCODES_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_INTEGERCODES_H

#include "Hoisting.h"

namespace gemcut::hoisting {

struct IntegerCodes {
  static std::optional<IntegerCodes> of(const Input &operand);

  /// What moves unsigned bytes into the range of i8.
  int64_t bias() const { return isUnsigned ? 128 : 0; }
  bool hasOffset() const { return zero || bias() != 0; }

  Input codes;
  bool isUnsigned = false;
  /// May be null, as may `zero`. The scalars lie in its body.
  ir::PrologueOp prologue;
  mlir::Value zero;
  llvm::SmallVector<mlir::Value, 2> scales;
  /// The prologue's operands, in views of one column.
  llvm::SmallVector<Input, 0> perRow;
  /// Of |code - zero|, unless that is only known modulo 2^32.
  std::optional<int64_t> largest;
};

} // namespace gemcut::hoisting

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_INTEGERCODES_H
