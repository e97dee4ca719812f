// Finds the launches that give the same result every time.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PREPARATION_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PREPARATION_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::tile {

struct PlannedLaunch {
  /// The first op that it runs.
  mlir::Operation *op;
  mlir::StringAttr kernel;
  /// One for each of the kernel's arguments.
  llvm::SmallVector<mlir::Value> tensors;
  /// Whether it runs once, before all that do not.
  bool prepares = false;
};

/// The tensor that first occupied the storage of `tensor`.
mlir::Value rootOf(mlir::Value tensor);

/// Sets `prepares` where it can. `changes` tells the roots whose buffer the
/// caller may fill or read at each launch.
void markPreparation(llvm::MutableArrayRef<PlannedLaunch> launches,
                     llvm::function_ref<bool(mlir::Value)> changes);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_PREPARATION_H
