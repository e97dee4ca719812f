// Follows a function's dynamic sizes through its ops.

#ifndef GEMCUT_LIB_CONVERSION_SIZES_SHAPES_H
#define GEMCUT_LIB_CONVERSION_SIZES_SHAPES_H

#include "Equations.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/MapVector.h"

namespace gemcut::sizes {

using Shape = llvm::SmallVector<mlir::AffineExpr, 4>;

/// Symbol i is the function's size i. One that follows from others does not
/// appear in `shapes`.
struct Shapes {
  /// Of each tensor, in the function's order.
  llvm::MapVector<mlir::Value, Shape> shapes;
  std::vector<Formula> requirements;
  std::vector<int64_t> hints;
};

/// Reports an error at an op whose shapes it cannot follow. Erases the
/// assertions that it turns into requirements.
mlir::FailureOr<Shapes> inferShapes(mlir::func::FuncOp function);

} // namespace gemcut::sizes

#endif // GEMCUT_LIB_CONVERSION_SIZES_SHAPES_H
