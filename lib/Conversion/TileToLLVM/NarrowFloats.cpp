#include "NarrowFloats.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::arith;

namespace gemcut::lowering {
namespace {

struct Format {
  explicit Format(FloatType type)
      : semantics(type.getFloatSemantics()),
        mantissaBits(static_cast<int>(type.getFPMantissaWidth()) - 1),
        bias(1 - APFloat::semanticsMinExponent(semantics)),
        signBit(int64_t{1} << (type.getWidth() - 1)),
        largest(codeOf(APFloat::getLargest(semantics))) {}

  static int64_t codeOf(const APFloat &value) {
    return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
  }
  bool hasNaN() const { return APFloat::semanticsHasNaN(semantics); }
  bool hasInfinity() const { return APFloat::semanticsHasInf(semantics); }
  int64_t nan() const { return codeOf(APFloat::getNaN(semantics)); }
  /// Whether NaN has the code of minus zero.
  bool hasOneZero() const { return hasNaN() && nan() == signBit; }

  const llvm::fltSemantics &semantics;
  int mantissaBits, bias;
  int64_t signBit, largest;
};

/// Integer arithmetic in one shape and width.
struct Bits {
  Value operator()(int64_t number) const {
    return e.spread(e.integer(number, width), shape);
  }
  template <typename Op>
  Value apply(Value left, int64_t right) const {
    return Op::create(e, left, (*this)(right));
  }
  Value compare(CmpIPredicate predicate, Value left, int64_t right) const {
    return CmpIOp::create(e, predicate, left, (*this)(right));
  }
  Value replace(Value condition, int64_t then, Value otherwise) const {
    return SelectOp::create(e, condition, (*this)(then), otherwise);
  }
  Type type() const { return withElement(shape, e.getIntegerType(width)); }

  Emitter &e;
  Type shape;
  unsigned width;
};

constexpr int singleMantissa = 23, singleBias = 127;
constexpr int64_t singleInfinity = 0x7f800000, singleNaN = 0x7fc00000;

} // namespace

Type carrierOf(Type element) {
  return ir::isNarrowFloat(element) ? IntegerType::get(element.getContext(), 8)
                                    : ir::withoutSign(element);
}

Value decodeNarrow(Emitter &e, Value codes, FloatType type) {
  using enum CmpIPredicate;
  Bits bits{e, codes.getType(), 32};
  Type single = withElement(codes.getType(), e.getF32Type());
  Value code = ExtUIOp::create(e, bits.type(), codes);
  if (isa<Float8E8M0FNUType>(type)) {
    Value power = bits.apply<MaxUIOp>(bits.apply<ShLIOp>(code, singleMantissa),
                                      1 << (singleMantissa - 1));
    return e.bitcast(
        bits.replace(bits.compare(eq, code, 255), singleNaN, power), single);
  }

  // In an f32's fields the magnitude is off by a power of two, denormal or not.
  Format format(type);
  Value magnitude = bits.apply<AndIOp>(code, format.signBit - 1);
  Value small = e.bitcast(
      bits.apply<ShLIOp>(magnitude, singleMantissa - format.mantissaBits),
      single);
  Value power =
      createReal(e, e.getF32Type(), std::ldexp(1.0, singleBias - format.bias));
  Value result =
      e.bitcast(MulFOp::create(e, small, e.spread(power, single)), bits.type());
  if (format.hasOneZero())
    result =
        bits.replace(bits.compare(eq, code, format.nan()), singleNaN, result);
  else if (format.hasNaN())
    result = bits.replace(bits.compare(ugt, magnitude, format.largest),
                          singleNaN, result);
  if (format.hasInfinity())
    result = bits.replace(bits.compare(eq, magnitude, format.largest + 1),
                          singleInfinity, result);
  Value sign = bits.apply<ShLIOp>(bits.apply<AndIOp>(code, format.signBit),
                                  32 - type.getWidth());
  return e.bitcast(OrIOp::create(e, result, sign), single);
}

Value encodeFp8(Emitter &e, Value wide, FloatType fp8, bool saturates) {
  using enum CmpIPredicate;
  auto wideType = cast<FloatType>(getElementTypeOrSelf(wide));
  Format from(wideType), to(fp8);
  Bits bits{e, wide.getType(), wideType.getWidth()};
  auto bitsOf = [&](double number) {
    return wideType.isF32()
               ? llvm::bit_cast<int32_t>(static_cast<float>(number))
               : llvm::bit_cast<int64_t>(number);
  };
  Value raw = e.bitcast(wide, bits.type());
  Value whole = bits.apply<AndIOp>(raw, llvm::maxIntN(bits.width));
  Value magnitude =
      bits.apply<MinUIOp>(whole, bitsOf(largestOf(fp8) * (saturates ? 1 : 2)));

  // Adding a power of two whose last place is the target's does the rounding.
  int64_t lowest = from.bias + 1 - to.bias;
  Value exponent = bits.apply<MaxUIOp>(
      bits.apply<ShRUIOp>(magnitude, from.mantissaBits), lowest);
  Value power = bits.apply<ShLIOp>(
      bits.apply<AddIOp>(exponent, from.mantissaBits - to.mantissaBits),
      from.mantissaBits);
  Value sum = AddFOp::create(e, e.bitcast(magnitude, wide.getType()),
                             e.bitcast(power, wide.getType()));
  Value code =
      AddIOp::create(e, SubIOp::create(e, e.bitcast(sum, bits.type()), power),
                     bits.apply<ShLIOp>(bits.apply<SubIOp>(exponent, lowest),
                                        to.mantissaBits));

  // Infinity, or else NaN, follows the largest code.
  if (!saturates)
    code = bits.apply<MinUIOp>(code, to.largest + 1);
  Value sign =
      bits.apply<AndIOp>(bits.apply<ShRUIOp>(raw, bits.width - 8), to.signBit);
  if (to.hasOneZero())
    sign = bits.replace(bits.compare(eq, code, 0), 0, sign);
  code = bits.replace(
      bits.compare(ugt, whole, bitsOf(std::numeric_limits<double>::infinity())),
      to.nan(), OrIOp::create(e, code, sign));
  return TruncIOp::create(e, withElement(wide.getType(), e.getI8Type()), code);
}

Value unpackCodes(Emitter &e, ValueRange pieces, int64_t bits, int64_t count) {
  Values words = e.regroup(pieces, e.bitsType(std::gcd(count * bits / 8, 4)));
  int64_t wordBits = 8 * bytesOf(words[0].getType());
  Bits word{e, words[0].getType(), static_cast<unsigned>(wordBits)};
  Values codes;
  for (int64_t first = 0; first < count * bits; first += bits) {
    int64_t shift = first % wordBits;
    Value code = word.apply<ShRUIOp>(words[first / wordBits], shift);
    if (shift + bits > wordBits)
      code = OrIOp::create(
          e, code,
          word.apply<ShLIOp>(words[first / wordBits + 1], wordBits - shift));
    code = word.apply<AndIOp>(code, (1 << bits) - 1);
    codes.push_back(wordBits == 8 ? code
                                  : TruncIOp::create(e, e.getI8Type(), code));
  }
  return e.gather(codes);
}

} // namespace gemcut::lowering
