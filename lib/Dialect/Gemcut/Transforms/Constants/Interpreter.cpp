// Upstream's folders keep every value in the context, which a model's weights
// would outgrow. Floats are computed here as doubles, which have over twice the
// digits of an f32. So rounding again gives what one rounding would.

#include "Interpreter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <cmath>

using namespace mlir;

namespace gemcut::constants {
namespace {

/// Converts between the bits of a type and the host's numbers.
class Format {
public:
  explicit Format(Type type)
      : bits(type.getIntOrFloatBitWidth()), isBf16(type.isBF16()),
        semantics(type.isFloat() ? &cast<FloatType>(type).getFloatSemantics()
                                 : nullptr) {}

  int64_t integer(uint64_t lane) const {
    return llvm::SignExtend64(lane, bits);
  }
  uint64_t wrapped(uint64_t number) const {
    return number & llvm::maskTrailingOnes<uint64_t>(bits);
  }

  double real(uint64_t lane) const {
    if (bits == 32 || isBf16)
      return std::bit_cast<float>(static_cast<uint32_t>(lane << (32 - bits)));
    return bits == 64
               ? std::bit_cast<double>(lane)
               : APFloat(*semantics, APInt(bits, lane)).convertToDouble();
  }
  uint64_t rounded(double number) const {
    auto single = std::bit_cast<uint32_t>(static_cast<float>(number));
    if (bits >= 32)
      return bits == 32 ? single : std::bit_cast<uint64_t>(number);
    if (isBf16 && static_cast<float>(number) == number)
      return (single + 0x7fff + (single >> 16 & 1)) >> 16;
    APFloat narrow(number);
    bool isInexact = false;
    narrow.convert(*semantics, APFloat::rmNearestTiesToEven, &isInexact);
    return narrow.bitcastToAPInt().getZExtValue();
  }

  unsigned bits;

private:
  bool isBf16;
  const llvm::fltSemantics *semantics;
};

/// `function` takes the bits of up to three operands.
Step onBits(auto function) {
  return [=](ArrayRef<const Lanes *> operands, Lanes &result) {
    const Lanes &x = *operands.front(), &y = *operands[operands.size() / 2],
                &z = *operands.back();
    for (size_t i = 0; i < result.size(); ++i)
      result[i] = function(x[i], y[i], z[i]);
  };
}

Step interpretReal(Operation &op, Format from, Format to) {
  auto unary = [&](double (*function)(double)) {
    return onBits([=](uint64_t x, uint64_t, uint64_t) {
      return to.rounded(function(from.real(x)));
    });
  };
  auto binary = [&](auto function) {
    return onBits([=](uint64_t x, uint64_t y, uint64_t) {
      return to.rounded(function(from.real(x), from.real(y)));
    });
  };
  auto exact = [&](APFloat (*function)(const APFloat &, const APFloat &)) {
    return binary([=](double x, double y) {
      return function(APFloat(x), APFloat(y)).convertToDouble();
    });
  };
  using namespace arith;
  return TypeSwitch<Operation *, Step>(&op)
      .Case([&](AddFOp) { return binary(std::plus()); })
      .Case([&](SubFOp) { return binary(std::minus()); })
      .Case([&](MulFOp) { return binary(std::multiplies()); })
      .Case([&](DivFOp) { return binary(std::divides()); })
      .Case([&](MaximumFOp) { return exact(llvm::maximum); })
      .Case([&](MinimumFOp) { return exact(llvm::minimum); })
      .Case([&](MaxNumFOp) { return exact(llvm::maxnum); })
      .Case([&](MinNumFOp) { return exact(llvm::minnum); })
      .Case([&](math::CopySignOp) { return binary(::copysign); })
      .Case<ExtFOp, TruncFOp>(
          [&](auto) { return unary([](double x) { return x; }); })
      .Case([&](NegFOp) { return unary([](double x) { return -x; }); })
      .Case([&](math::AbsFOp) { return unary(::fabs); })
      .Case([&](math::SqrtOp) { return unary(::sqrt); })
      .Case([&](math::Exp2Op) { return unary(::exp2); })
      .Case([&](math::FloorOp) { return unary(::floor); })
      .Case([&](math::CeilOp) { return unary(::ceil); })
      .Case([&](math::TruncOp) { return unary(::trunc); })
      .Case([&](math::RoundEvenOp) { return unary(::nearbyint); })
      .Case([&](math::FmaOp) {
        return onBits([=](uint64_t x, uint64_t y, uint64_t z) {
          auto real = [&](uint64_t lane) { return from.real(lane); };
          auto single = [&](uint64_t lane) { return float(real(lane)); };
          return to.rounded(to.bits == 32
                                ? std::fma(single(x), single(y), single(z))
                                : std::fma(real(x), real(y), real(z)));
        });
      })
      .Case([&](CmpFOp test) {
        return onBits(
            [=, how = test.getPredicate()](uint64_t x, uint64_t y, uint64_t) {
              return applyCmpPredicate(how, APFloat(from.real(x)),
                                       APFloat(from.real(y)));
            });
      })
      .Case([&](FPToSIOp) {
        return onBits([=](uint64_t x, uint64_t, uint64_t) {
          double real = from.real(x);
          return std::abs(real) < 0x1p63 ? to.wrapped(int64_t(real)) : 0;
        });
      })
      .Default(Step());
}

Step interpretInteger(Operation &op, Format from, Format to) {
  auto binary = [&](auto function) {
    return onBits([=](uint64_t x, uint64_t y, uint64_t) {
      return to.wrapped(function(x, y));
    });
  };
  auto wide = [&](auto function) {
    return binary([=](uint64_t x, uint64_t y) {
      return APInt(function(APInt(from.bits, x), APInt(from.bits, y)))
          .getZExtValue();
    });
  };
  // What a kernel would leave undefined is zero.
  auto dividing = [&](APInt (APInt::*function)(const APInt &) const) {
    return wide([=](const APInt &x, const APInt &y) {
      return y.isZero() ? y : (x.*function)(y);
    });
  };
  auto shifting = [&](APInt (APInt::*function)(const APInt &) const) {
    return wide(
        [=](const APInt &x, const APInt &y) { return (x.*function)(y); });
  };
  auto converting = [&](bool isSigned) {
    return onBits(
        [=, semantics =
                &cast<FloatType>(op.getResultTypes()[0]).getFloatSemantics()](
            uint64_t x, uint64_t, uint64_t) {
          APFloat real(*semantics);
          real.convertFromAPInt(APInt(from.bits, x), isSigned,
                                APFloat::rmNearestTiesToEven);
          return real.bitcastToAPInt().getZExtValue();
        });
  };
  using namespace arith;
  return TypeSwitch<Operation *, Step>(&op)
      .Case([&](AddIOp) { return binary(std::plus()); })
      .Case([&](SubIOp) { return binary(std::minus()); })
      .Case([&](MulIOp) { return binary(std::multiplies()); })
      .Case([&](AndIOp) { return binary(std::bit_and()); })
      .Case([&](OrIOp) { return binary(std::bit_or()); })
      .Case([&](XOrIOp) { return binary(std::bit_xor()); })
      .Case([&](ShLIOp) { return shifting(&APInt::shl); })
      .Case([&](ShRUIOp) { return shifting(&APInt::lshr); })
      .Case([&](ShRSIOp) { return shifting(&APInt::ashr); })
      .Case([&](DivSIOp) { return dividing(&APInt::sdiv); })
      .Case([&](DivUIOp) { return dividing(&APInt::udiv); })
      .Case([&](RemSIOp) { return dividing(&APInt::srem); })
      .Case([&](RemUIOp) { return dividing(&APInt::urem); })
      .Case([&](MaxSIOp) { return wide(llvm::APIntOps::smax); })
      .Case([&](MinSIOp) { return wide(llvm::APIntOps::smin); })
      .Case([&](MaxUIOp) { return wide(llvm::APIntOps::umax); })
      .Case([&](MinUIOp) { return wide(llvm::APIntOps::umin); })
      .Case([&](math::AbsIOp) {
        return wide([](const APInt &x, const APInt &) { return x.abs(); });
      })
      .Case<ExtUIOp, TruncIOp>(
          [&](auto) { return binary([](uint64_t x, uint64_t) { return x; }); })
      .Case([&](ExtSIOp) {
        return binary([=](uint64_t x, uint64_t) { return from.integer(x); });
      })
      .Case([&](SIToFPOp) { return converting(true); })
      .Case([&](UIToFPOp) { return converting(false); })
      .Case([&](CmpIOp test) {
        return binary([=, how = test.getPredicate()](uint64_t x, uint64_t y) {
          return applyCmpPredicate(how, APInt(from.bits, x),
                                   APInt(from.bits, y));
        });
      })
      .Default(Step());
}

} // namespace

Step interpret(Operation &op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto real = dyn_cast<FloatAttr>(constant.getValue());
    APInt bits = real ? real.getValue().bitcastToAPInt()
                      : cast<IntegerAttr>(constant.getValue()).getValue();
    return
        [lane = bits.getZExtValue()](ArrayRef<const Lanes *>, Lanes &result) {
          llvm::fill(result, lane);
        };
  }
  if (isa<arith::SelectOp>(op))
    return onBits([](uint64_t x, uint64_t y, uint64_t z) { return x ? y : z; });
  if (isa<arith::BitcastOp>(op))
    return onBits([](uint64_t x, uint64_t, uint64_t) { return x; });
  if (op.getNumOperands() == 0 || op.getNumResults() != 1)
    return nullptr;
  Type from = op.getOperand(0).getType();
  return (from.isFloat() ? interpretReal : interpretInteger)(
      op, Format(from), Format(op.getResult(0).getType()));
}

} // namespace gemcut::constants
