// What the passes on tile programs share.

#ifndef GEMCUT_DIALECT_TILE_TRANSFORMS_PROGRAMS_H
#define GEMCUT_DIALECT_TILE_TRANSFORMS_PROGRAMS_H

#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Target/Chip.h"

#include "mlir/IR/BuiltinOps.h"

namespace gemcut::tile {

/// Calls `visit` with each kernel and the module's chip, until one fails.
mlir::LogicalResult forEachKernel(
    mlir::ModuleOp module,
    mlir::function_ref<mlir::LogicalResult(KernelOp, const target::Chip &)>
        visit);

/// All ops of a kind in `root`, in the order of the text.
template <typename Op, typename Root>
llvm::SmallVector<Op> collect(Root &&root) {
  llvm::SmallVector<Op> ops;
  root.template walk<mlir::WalkOrder::PreOrder>(
      [&](Op op) { ops.push_back(op); });
  return ops;
}

/// Copies with only indices and loads between them, and one `shares`. They fill
/// their slots together.
using CopyGroup = llvm::SmallVector<CopyOp, 2>;
llvm::SmallVector<CopyGroup> copyGroupsIn(mlir::Block &program);

/// The mbarriers that guard `ring`, or null.
MbarriersOp barriersOf(mlir::Value ring);
/// The op that made a cursor, or the cursor of a fetched tile. May be null.
CursorOp cursorOf(mlir::Value value);
bool runsAtLeastOnce(ForOp loop);
bool runsOnlyOnce(ForOp loop);

/// Starts a loop like `model`, with an empty body that takes the model's
/// indices. `others` are the operands before `inits`.
mlir::Operation *createLoopLike(mlir::OpBuilder &builder,
                                mlir::Operation *model, mlir::ValueRange others,
                                mlir::ValueRange inits);
/// Replaces a loop by one that also carries `inits`, unchanged for now.
mlir::Operation *carry(mlir::Operation *loop, mlir::ValueRange inits);
/// Sets what a step leaves for the loop's argument `carried`.
void setNext(mlir::Value carried, mlir::Value next);

/// Treats `variable` as one that can change: each of its users of which
/// `isUpdate` holds gives its new value. Loops then carry it as needed.
void threadThroughLoops(mlir::Value variable,
                        mlir::function_ref<bool(mlir::Operation *)> isUpdate);

} // namespace gemcut::tile

#endif // GEMCUT_DIALECT_TILE_TRANSFORMS_PROGRAMS_H
