// Recognises the spellings of a softmax in what a Scalarizer wrote. Changes of
// precision on the way do not count.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SOFTMAX_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SOFTMAX_H

#include "mlir/IR/Value.h"

namespace gemcut::softmax {

/// `factor` times `value`.
struct Scaled {
  mlir::Value value;
  double factor = 1;
};

mlir::Value withoutCasts(mlir::Value value);
/// Looks through products with constants, and quotients by them.
Scaled withoutFactors(mlir::Value value);

/// The scores whose softmax `weight` is.
std::optional<Scaled> scoresOfWeight(mlir::Value weight);
/// The scores to whose softmax `power` is proportional along a row.
std::optional<Scaled> scoresOfPower(mlir::Value power);
/// Whether `quotient` is `dividend` over the sum of a row of `power`.
bool normalizes(mlir::Value quotient, mlir::Value dividend, mlir::Value power);

/// The weight, if `weight` is zero instead in a row whose scores are all minus
/// infinity, as in PyTorch's _safe_softmax. Else null.
mlir::Value withoutGuard(mlir::Value weight);

} // namespace gemcut::softmax

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_ATTENTION_SOFTMAX_H
