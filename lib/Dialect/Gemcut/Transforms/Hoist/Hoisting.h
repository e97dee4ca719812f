// For passes that move a part of a GEMM's work into contractions before it.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_HOISTING_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_HOISTING_H

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/IR/IRMapping.h"

namespace gemcut::hoisting {

using views::Input;

/// The GEMMs of `block` that have work to do and no schedule yet.
llvm::SmallVector<ir::ContractOp> gemmsIn(mlir::Block &block);

/// Inserts before `op`, and before the stride phases or the members of a group
/// that precede it, which must stay neighbours.
mlir::ImplicitLocOpBuilder builderBefore(ir::ContractOp op);

/// Computes `scalar` of another body anew, from the arguments in `mapping`.
mlir::Value recompute(mlir::OpBuilder &builder, mlir::Value scalar,
                      mlir::IRMapping &mapping);

/// A packed tensor with an element for each of `view`'s, but only one along a
/// digit that is not `kept`.
struct Compact {
  Compact(const ir::View &view, llvm::function_ref<bool(unsigned)> kept);
  mlir::RankedTensorType typeOf(mlir::Type element) const;

  /// Has an extent of one where `spread` repeats an element.
  ir::View own, spread;
};

/// Appends `input` to the epilogue operands, and gives its element in the
/// epilogue of `op`, which `parts` must then replace.
mlir::Value addEpilogueOperand(ir::ContractOp op, ir::ContractionParts &parts,
                               const Input &input);
/// Replaces `op`, without what its epilogue no longer uses.
ir::ContractOp replaceAndTidy(ir::ContractOp op, ir::ContractionParts parts);

} // namespace gemcut::hoisting

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_HOIST_HOISTING_H
