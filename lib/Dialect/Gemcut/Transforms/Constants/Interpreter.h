// Runs an epilogue's scalar ops on the host, many elements at a time.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_CONSTANTS_INTERPRETER_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_CONSTANTS_INTERPRETER_H

#include "mlir/IR/Operation.h"

#include <functional>

namespace gemcut::constants {

/// The bits of some elements, with zeros above each.
using Lanes = std::vector<uint64_t>;
/// Fills the result, which has the length of each operand.
using Step = std::function<void(llvm::ArrayRef<const Lanes *>, Lanes &)>;

/// Null for an op of `arith` or `math` that only kernels run, and for any
/// other.
Step interpret(mlir::Operation &op);

} // namespace gemcut::constants

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_CONSTANTS_INTERPRETER_H
