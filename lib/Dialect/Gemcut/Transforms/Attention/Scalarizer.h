// Writes the ops between two GEMMs as arithmetic on one score, so that a
// softmax looks the same however it was cut into ops, reshaped and broadcast.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SCALARIZER_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SCALARIZER_H

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "mlir/IR/ImplicitLocOpBuilder.h"

namespace gemcut {

class Scalarizer {
public:
  /// `scores` is the first GEMM, and `behind` the ops that follow from it.
  Scalarizer(ir::ContractOp scores,
             const llvm::SmallPtrSetImpl<mlir::Operation *> &behind,
             ir::Size keys);

  /// The element of a tensor at a view's batch, query and key. A reduction over
  /// the keys gives a gemcut.reduce_row. Null if some op is not understood.
  mlir::Value read(const views::Input &input);

  /// With the arguments of a score function, and no terminator.
  mlir::Region region;
  /// One for each argument behind the indices.
  llvm::SmallVector<views::Input, 0> leaves;
  /// Once the scores have been read: whether their second operand is q.
  std::optional<bool> isSwapped;

private:
  mlir::Value compute(const views::Input &input);
  mlir::Value readScores(const ir::View &view);
  mlir::Value readLoops(mlir::OpResult result, const ir::View &view);
  mlir::Value addLeaf(const views::Input &input);
  /// As an i64.
  mlir::Value coordinateOf(const ir::View &view, const ir::Axis &axis);
  /// Replaces each op behind `last` by an equal earlier one, if there is one.
  mlir::Value share(mlir::Operation *last, mlir::Value result);

  ir::ContractOp scores;
  const llvm::SmallPtrSetImpl<mlir::Operation *> &behind;
  ir::Size keys;
  mlir::ImplicitLocOpBuilder builder;
  llvm::SmallVector<std::pair<views::Input, mlir::Value>, 0> known;
  int reads = 0;
};

} // namespace gemcut

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SCALARIZER_H
