// The gemcut dialect.

#ifndef GEMCUT_DIALECT_GEMCUT_OPS_H
#define GEMCUT_DIALECT_GEMCUT_OPS_H

#include "gemcut/Dialect/Gemcut/Schedule.h"
#include "gemcut/Dialect/Gemcut/View.h"
#include "gemcut/Problems/Problem.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "gemcut/Dialect/Gemcut/Dialect.h.inc"
#include "gemcut/Dialect/Gemcut/Enums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "gemcut/Dialect/Gemcut/Attrs.h.inc"
#define GET_OP_CLASSES
#include "gemcut/Dialect/Gemcut/Ops.h.inc"

namespace gemcut::ir {

/// On a function's argument or result: its name in the launch plan.
inline constexpr llvm::StringLiteral nameAttrName = "gemcut.name";
/// On a buffer argument: input, output, inout or workspace.
inline constexpr llvm::StringLiteral roleAttrName = "gemcut.role";

/// The alignment in bytes of the buffers of `function`.
int64_t alignmentOf(mlir::Operation *function);

/// The views in an array of ViewAttr, which may be null.
llvm::SmallVector<View, 2> viewsIn(mlir::ArrayAttr views);
mlir::ArrayAttr getViewsAttr(mlir::MLIRContext *context,
                             llvm::ArrayRef<View> views);

/// Checks that there is one view for each tensor or buffer, and that it stays
/// inside.
mlir::LogicalResult verifyViews(mlir::Operation *op, mlir::TypeRange buffers,
                                llvm::ArrayRef<View> views);

/// Checks that `epilogue` is scalar arithmetic from a sum and one element of
/// each extra to an element of `output`.
mlir::LogicalResult verifyEpilogue(mlir::Operation *op, mlir::Region &epilogue,
                                   mlir::Type sumType, mlir::TypeRange extras,
                                   mlir::Type output);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_OPS_H
