#include "gemcut/Conversion/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace gemcut {

Value createReal(ImplicitLocOpBuilder &builder, Type type, double value) {
  return arith::ConstantOp::create(builder, builder.getFloatAttr(type, value));
}

Value convertScalar(ImplicitLocOpBuilder &builder, Value value, Type to) {
  Type from = value.getType();
  if (from == to)
    return value;
  if (isa<FloatType>(from) && isa<FloatType>(to)) {
    if (from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
      return arith::ExtFOp::create(builder, to, value);
    return arith::TruncFOp::create(builder, to, value);
  }
  if (isa<FloatType>(to)) {
    // By way of f32, a large integer would be rounded twice.
    Type exact = to.isBF16() ? builder.getF64Type() : to;
    return convertScalar(builder,
                         arith::SIToFPOp::create(builder, exact, value), to);
  }

  int64_t low = llvm::minIntN(to.getIntOrFloatBitWidth()), high = -(low + 1);
  if (isa<FloatType>(from)) {
    value = math::RoundEvenOp::create(builder, value);
    value = arith::MaxNumFOp::create(
        builder, value, createReal(builder, from, static_cast<double>(low)));
    value = arith::MinNumFOp::create(
        builder, value, createReal(builder, from, static_cast<double>(high)));
    return arith::FPToSIOp::create(builder, to, value);
  }
  value = arith::MaxSIOp::create(
      builder, value, arith::ConstantIntOp::create(builder, from, low));
  value = arith::MinSIOp::create(
      builder, value, arith::ConstantIntOp::create(builder, from, high));
  return arith::TruncIOp::create(builder, to, value);
}

} // namespace gemcut
