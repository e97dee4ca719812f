// The elementwise ops that compute one tensor, seen as a scalar expression.

#ifndef GEMCUT_LIB_CONVERSION_FUSEEPILOGUE_TAIL_H
#define GEMCUT_LIB_CONVERSION_FUSEEPILOGUE_TAIL_H

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"

namespace gemcut::fusion {

/// A value as the tail reads it.
struct Read {
  /// Along this dimension, the tail reads only element zero.
  static constexpr int fixed = -1;

  mlir::Value value;
  /// For each of its dimensions, the dimension of the tail's result that
  /// indexes it.
  llvm::SmallVector<int, 6> dimensions;

  bool operator==(const Read &) const = default;
};

/// Whether `op` is a linalg op, or arithmetic on tensors.
bool mayBeElementwise(mlir::Operation *op);

class Tail {
public:
  /// Fails, with a diagnostic, at an op that is not elementwise after all.
  static mlir::FailureOr<Tail> endingIn(mlir::Value result);

  /// The tensors that it reads and does not compute.
  llvm::ArrayRef<Read> inputs() const { return leaves; }
  /// Producers come before their users.
  llvm::ArrayRef<mlir::Operation *> ops() const {
    return members.getArrayRef();
  }

  /// Writes the scalar arithmetic, given one element for each of inputs().
  mlir::Value evaluate(mlir::OpBuilder &builder,
                       mlir::ValueRange elements) const;

private:
  /// One op, evaluated at one position.
  struct Step {
    Read result;
    llvm::SmallVector<Read> operands;
  };

  mlir::LogicalResult add(const Read &read);

  llvm::SmallVector<Read> leaves;
  llvm::SmallVector<Step, 0> steps;
  llvm::SetVector<mlir::Operation *> members;
};

} // namespace gemcut::fusion

#endif // GEMCUT_LIB_CONVERSION_FUSEEPILOGUE_TAIL_H
