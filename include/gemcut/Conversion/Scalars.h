// Scalar arithmetic for epilogues.

#ifndef GEMCUT_CONVERSION_SCALARS_H
#define GEMCUT_CONVERSION_SCALARS_H

#include "mlir/IR/Builders.h"

namespace gemcut {

mlir::Value createReal(mlir::ImplicitLocOpBuilder &builder, mlir::Type type,
                       double value);

/// Rounds once to nearest even, and saturates integers.
mlir::Value convertScalar(mlir::ImplicitLocOpBuilder &builder,
                          mlir::Value value, mlir::Type to);

} // namespace gemcut

#endif // GEMCUT_CONVERSION_SCALARS_H
