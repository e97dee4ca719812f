// The chip that a module is compiled for.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_MODULETARGET_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_MODULETARGET_H

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Target/Chip.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

inline constexpr llvm::StringLiteral targetAttrName =
    ir::GemcutDialect::TargetAttrHelper::getNameStr();

/// Reports an error and returns null where the module names no known chip.
inline const target::Chip *targetOf(mlir::ModuleOp module) {
  auto name = module->getAttrOfType<mlir::StringAttr>(targetAttrName);
  if (!name) {
    mlir::emitError(module.getLoc(), "the module has no gemcut.target; "
                                     "gemcut-select-schedule sets it");
    return nullptr;
  }
  llvm::Expected<const target::Chip &> chip = target::findChip(name);
  if (chip)
    return &*chip;
  mlir::emitError(module.getLoc(), llvm::toString(chip.takeError()));
  return nullptr;
}

/// Calls `visit` with each such op and the module's chip, until one fails or
/// throws. It may replace the op.
template <typename Op>
mlir::LogicalResult forEach(
    mlir::ModuleOp module,
    mlir::function_ref<mlir::LogicalResult(Op, const target::Chip &)> visit) {
  const target::Chip *chip = targetOf(module);
  if (!chip)
    return mlir::failure();
  mlir::WalkResult result = module.walk([&](Op op) -> mlir::WalkResult {
    return reportErrors(op, [&] { return visit(op, *chip); });
  });
  return mlir::failure(result.wasInterrupted());
}

/// Visits the body of each function that has one block, until `visit` fails or
/// throws.
inline mlir::LogicalResult
forEachBody(mlir::ModuleOp module,
            mlir::function_ref<mlir::LogicalResult(mlir::Block &)> visit) {
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.getBody().hasOneBlock() &&
        mlir::failed(
            reportErrors(function, [&] { return visit(function.front()); })))
      return mlir::failure();
  return mlir::success();
}

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_MODULETARGET_H
