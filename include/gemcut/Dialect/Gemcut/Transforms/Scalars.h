// Scalar arithmetic for epilogues and prologues.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCALARS_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCALARS_H

#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/IR/Builders.h"

namespace gemcut {

mlir::Value createReal(mlir::ImplicitLocOpBuilder &builder, mlir::Type type,
                       double value);

/// Rounds once to nearest even, and saturates integers and fp8.
mlir::Value convertScalar(mlir::ImplicitLocOpBuilder &builder,
                          mlir::Value value, mlir::Type to);

/// Kernels have no index type, so `op`'s result becomes an i64. Returns what
/// stands for it, which is new for a cast. The operands have no index type.
mlir::Value withoutIndices(mlir::ImplicitLocOpBuilder &builder,
                           mlir::Operation *op);

/// Widens or narrows a scalar or tensor. Integers wrap, and floats overflow.
mlir::Value resize(mlir::ImplicitLocOpBuilder &builder, mlir::Value value,
                   mlir::Type to);

/// Takes scalars, vectors or tensors.
mlir::Value combine(mlir::ImplicitLocOpBuilder &builder, ir::Combiner combiner,
                    mlir::Value left, mlir::Value right);
/// The scalar that leaves any other as it is.
mlir::Value identityOf(mlir::ImplicitLocOpBuilder &builder,
                       ir::Combiner combiner, mlir::Type type);
std::optional<ir::Combiner> combinerOf(mlir::Operation *op);

/// Starts an epilogue or a prologue, with one argument for an element of each
/// of `types`, and moves `builder` inside.
mlir::Block::BlockArgListType startBody(mlir::ImplicitLocOpBuilder &builder,
                                        mlir::Region &region,
                                        mlir::TypeRange types);

/// Adds a prologue with no body yet, which gives `element`s.
ir::PrologueOp
createPrologue(mlir::ImplicitLocOpBuilder &builder, mlir::Value source,
               llvm::ArrayRef<ir::ContractionParts::Input> prologueOperands,
               mlir::Type element);

/// A number in a body, so that formulas read as formulas.
struct Real {
  mlir::ImplicitLocOpBuilder &builder;
  mlir::Value value;

  Real constant(double number) const {
    return {builder, createReal(builder, value.getType(), number)};
  }
  template <typename Op, typename... Others>
  Real apply(const Others &...others) const {
    return {builder, Op::create(builder, value, others.value...)};
  }
  mlir::Value as(mlir::Type type) const {
    return convertScalar(builder, value, type);
  }
  Real operator+(const Real &other) const;
  Real operator-(const Real &other) const;
  Real operator*(const Real &other) const;
  Real operator/(const Real &other) const;
  Real operator+(double number) const { return *this + constant(number); }
  Real operator*(double number) const {
    return number == 1 ? *this : *this * constant(number);
  }
};

/// The GPU's own instructions for an f32. They flush subnormals.
Real fastExp2(const Real &x);
Real fastReciprocal(const Real &x);
/// What gemcut-fuse makes of a math.log of an f32, for the passes behind it.
Real logOf(const Real &x);

double largestOf(mlir::FloatType type);
/// Clamps to the finite range of `type`, and keeps NaN.
Real saturate(const Real &x, mlir::FloatType type);
/// What `saturate` took to give `value`, or null.
mlir::Value unsaturated(mlir::Value value, mlir::FloatType fp8);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_SCALARS_H
