#include "Pieces.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Schedule/Pieces.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::arith;

namespace gemcut {

SmallVector<Value> cutIntoPieces(ImplicitLocOpBuilder &builder, Value number) {
  Type half = builder.getBF16Type(), halfBits = builder.getI16Type();
  Real x{builder, number};
  // The first piece may round up, to twice the power of two below it.
  Value fits =
      CmpFOp::create(builder, CmpFPredicate::OLT, x.apply<math::AbsFOp>().value,
                     x.constant(0x1p127 / schedule::pieceScale).value);
  Value bits = BitcastOp::create(builder, builder.getI32Type(), number);
  Value upper =
      ShRUIOp::create(builder, bits, ConstantIntOp::create(builder, 16, 32));
  constexpr int64_t quietNan = 0x7fc0;
  std::array<Value, schedule::pieceCount> otherwise = {
      ConstantIntOp::create(builder, quietNan, 16),
      TruncIOp::create(builder, halfBits, upper),
      TruncIOp::create(builder, halfBits, bits)};

  SmallVector<Value> pieces;
  Value rest = (x * schedule::pieceScale).value, piece;
  for (Value other : otherwise) {
    if (piece)
      rest = SubFOp::create(builder, rest,
                            ExtFOp::create(builder, rest.getType(), piece));
    piece = TruncFOp::create(builder, half, rest);
    Value own = BitcastOp::create(builder, halfBits, piece);
    pieces.push_back(BitcastOp::create(
        builder, half, SelectOp::create(builder, fits, own, other)));
  }
  return pieces;
}

Value joinPieces(ImplicitLocOpBuilder &builder, ValueRange pieces) {
  Type single = builder.getF32Type();
  auto valueOf = [&](unsigned number) {
    return Real{builder, ExtFOp::create(builder, single, pieces[number])};
  };
  auto bitsOf = [&](unsigned number) -> Value {
    return ExtUIOp::create(
        builder, builder.getI32Type(),
        BitcastOp::create(builder, builder.getI16Type(), pieces[number]));
  };
  Real first = valueOf(0), second = valueOf(1);
  Real rest = second + valueOf(2);
  Value sum = ((first + rest) * (1 / schedule::pieceScale)).value;
  Value upper = bitsOf(1);
  upper =
      ShLIOp::create(builder, upper, ConstantIntOp::create(builder, 16, 32));
  Value kept = BitcastOp::create(builder, single,
                                 OrIOp::create(builder, upper, bitsOf(2)));
  Value fits =
      CmpFOp::create(builder, CmpFPredicate::ORD, first.value, first.value);
  return SelectOp::create(builder, fits, sum, kept);
}

} // namespace gemcut
