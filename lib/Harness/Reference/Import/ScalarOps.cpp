// The ops of the arith and math dialects, and what a kernel's may be off by.

#include "Importer.h"

#include "Harness/Reference/Formats.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringMap.h"

#include <bit>

using namespace mlir;

namespace gemcut::verify {
namespace {

using enum ScalarOp;

/// What a kernel's transcendental functions may be off by.
constexpr double functionUlps = 5;

std::optional<ScalarOp> findOp(StringRef name) {
  // clang-format off
  static const llvm::StringMap<ScalarOp> known = {
      {"addf", Add}, {"subf", Subtract}, {"mulf", Multiply}, {"divf", Divide},
      {"negf", Negate}, {"maximumf", Maximum}, {"minimumf", Minimum},
      {"maxnumf", MaxNum}, {"minnumf", MinNum}, {"scaling_extf", Multiply},
      {"absf", Abs}, {"copysign", CopySign}, {"ceil", Ceil}, {"floor", Floor},
      {"trunc", Truncate}, {"round", Round}, {"roundeven", RoundEven},
      {"sqrt", Sqrt}, {"fma", Fma}, {"clampf", Clamp}, {"cmpf", Compare},
      {"select", Select}, {"isnan", IsNan}, {"isinf", IsInfinite},
      {"isfinite", IsFinite},

      {"rsqrt", Rsqrt}, {"cbrt", Cbrt}, {"powf", Pow}, {"exp", Exp},
      {"exp2", Exp2}, {"expm1", Expm1}, {"log", Log}, {"log2", Log2},
      {"log10", Log10}, {"log1p", Log1p}, {"erf", Erf}, {"erfc", Erfc},
      {"sin", Sin}, {"cos", Cos}, {"tan", Tan}, {"asin", Asin}, {"acos", Acos},
      {"atan", Atan}, {"atan2", Atan2}, {"asinh", Asinh}, {"acosh", Acosh},
      {"atanh", Atanh}, {"sinh", Sinh}, {"cosh", Cosh}, {"tanh", Tanh},

      {"addi", AddInt}, {"subi", SubtractInt}, {"muli", MultiplyInt},
      {"absi", AbsInt}, {"ctlz", LeadingZeros}, {"andi", And}, {"ori", Or},
      {"xori", Xor}, {"maxsi", MaxSigned}, {"minsi", MinSigned},
      {"maxui", MaxUnsigned}, {"minui", MinUnsigned}, {"shli", ShiftLeft},
      {"shrsi", ShiftRightSigned}, {"shrui", ShiftRightUnsigned},
      {"divsi", DivideSigned}, {"divui", DivideUnsigned},
      {"remsi", RemainderSigned}, {"remui", RemainderUnsigned},
      {"cmpi", CompareSigned},

      {"extf", Copy}, {"truncf", Copy}, {"bitcast", Copy},
      {"extsi", ResizeSigned}, {"trunci", ResizeSigned},
      {"index_cast", ResizeSigned}, {"extui", ResizeUnsigned},
      {"index_castui", ResizeUnsigned}, {"sitofp", FromSigned},
      {"uitofp", FromUnsigned}, {"fptosi", ToSigned}, {"fptoui", ToUnsigned}};
  // clang-format on
  auto found = known.find(name);
  return found == known.end() ? std::nullopt : std::optional(found->second);
}

/// Tries the predicate on one pair of operands for each outcome.
void describeComparison(Operation *op, Scalar &scalar) {
  auto real = dyn_cast<arith::CmpFOp>(op);
  auto whole = dyn_cast<arith::CmpIOp>(op);
  for (auto [outcome, left] :
       {std::pair{isLess, 0U}, {isEqual, 1U}, {isGreater, 2U}})
    if (real ? applyCmpPredicate(real.getPredicate(), APFloat(1.0 * left),
                                 APFloat(1.0))
             : applyCmpPredicate(whole.getPredicate(), APInt(8, left),
                                 APInt(8, 1)))
      scalar.holdsWhen |= outcome;
  if (real &&
      applyCmpPredicate(real.getPredicate(),
                        APFloat::getNaN(APFloat::IEEEdouble()), APFloat(1.0)))
    scalar.holdsWhen |= isUnordered;
  if (whole && stringifyEnum(whole.getPredicate()).starts_with("u"))
    scalar.op = CompareUnsigned;
}

void addSlack(Operation *op, Type result, Scalar &scalar) {
  auto flags = dyn_cast<arith::ArithFastMathInterface>(op);
  bool isFast =
      flags && flags.getFastMathFlagsAttr() &&
      flags.getFastMathFlagsAttr().getValue() != arith::FastMathFlags::none;
  bool isDouble = result.isF64();
  if (scalar.op >= Rsqrt) {
    // Types of 16 bits are computed in f32.
    scalar.relativeSlack = functionUlps * (isDouble ? 0x1p-52 : 0x1p-23);
    scalar.absoluteSlack = functionUlps * (isDouble ? 0x1p-1074 : 0x1p-149);
    // The GPU's own instruction flushes subnormals.
    if (scalar.op == Exp2 && isFast && !isDouble)
      scalar.absoluteSlack = 0x1p-126;
  } else if (isFast) {
    scalar.relativeSlack = 4 * roundoffOf(result);
    // The reciprocal of a divisor past 2^126 is flushed. GELU and swish get
    // there with a dividend below 2^7.
    if (scalar.op == Divide && result.isF32())
      scalar.absoluteSlack = 0x1p-119;
  } else if (isa<arith::TruncFOp>(op) ||
             llvm::is_contained({Divide, Sqrt, Fma}, scalar.op)) {
    // One instruction may do a product and its truncation, and a narrow
    // quotient goes by way of f32.
    scalar.relativeSlack = isDouble ? 0x1p-53 : 0x1p-24;
  }
}

} // namespace

uint32_t integerBitsOf(Type type) {
  type = getElementTypeOrSelf(type);
  return type.isIndex()     ? 64
         : type.isInteger() ? type.getIntOrFloatBitWidth()
                            : 0;
}

Number numberOf(Attribute constant) {
  // APFloat converts the NaN of E8M0, which has no mantissa, to infinity.
  if (auto real = dyn_cast<FloatAttr>(constant))
    return {real.getValue().isNaN() ? NAN : real.getValueAsDouble()};
  return {std::bit_cast<double>(
      cast<IntegerAttr>(constant).getValue().getSExtValue())};
}

double roundoffOf(Type type) { return roundoffOf(ir::elementTypeOf(type)); }

double sumRoundoff(Type operand, Type type) {
  if (integerBitsOf(operand) && integerBitsOf(type))
    return 0;
  if (operand.isF64() || type.isF64())
    return 0x1p-53;
  // Hopper sums fp8 products in about 14 bits, 128 at a time.
  return isa<FloatType>(operand) && operand.getIntOrFloatBitWidth() == 8
             ? 0x1p-16
             : 0x1p-24;
}

double scaledSumRoundoff(ValueRange tensors) {
  auto isNarrow = [](Value tensor) {
    return ir::isNarrowFloat(getElementTypeOrSelf(tensor));
  };
  auto comesFromNarrow = [&](Value tensor) {
    Operation *op = tensor.getDefiningOp();
    return isNarrow(tensor) || (op && op->getNumOperands() > 1 &&
                                getElementTypeOrSelf(tensor).isF32() &&
                                llvm::any_of(op->getOperands(), isNarrow));
  };
  return llvm::count_if(tensors, comesFromNarrow) >= 2 ? 0x1p-16 : 0;
}

Scalar roundingTo(Type type) {
  if (uint32_t bits = integerBitsOf(type))
    return {.resultBits = bits};
  ElementType element = ir::elementTypeOf(type);
  Coding coding = storageOf(element).coding;
  Scalar scalar = {.grid = gridOf(element),
                   .rounds = true,
                   .hasNegativeZero = coding != Coding::NegativeZeroIsNan};
  if (coding != Coding::NoNan) {
    scalar.grid.aboveHighest = coding == Coding::Ieee ? INFINITY : NAN;
    scalar.grid.belowLowest = -scalar.grid.aboveHighest;
  }
  return scalar;
}

Scalar scalarOf(Operation *op) {
  StringRef dialect = op->getName().getDialectNamespace();
  std::optional<ScalarOp> found = findOp(op->getName().stripDialect());
  if (!found || (dialect != "arith" && dialect != "math"))
    refuse(op);
  Type from = getElementTypeOrSelf(op->getOperand(0)),
       to = getElementTypeOrSelf(op->getResult(0));
  for (Type type : {from, to})
    if (integerBitsOf(type) ? integerBitsOf(type) > 64
                            : !ir::isElementType(type))
      refuse(op, "it has no such type");
  if (to.isF64() && *found > Pow)
    refuse(op, "its series lack the last digits of f64");

  Scalar scalar = roundingTo(to);
  scalar.op = *found;
  for (auto [bits, type] : llvm::zip(scalar.operandBits, op->getOperandTypes()))
    bits = integerBitsOf(type);
  if (isa<arith::CmpFOp, arith::CmpIOp>(op))
    describeComparison(op, scalar);
  if (isa<arith::BitcastOp>(op) && from != to) {
    if (!integerBitsOf(from) && !integerBitsOf(to))
      refuse(op, "it casts one float to another");
    scalar.op = scalar.resultBits ? ToBits : FromBits;
    scalar.storage =
        storageOf(ir::elementTypeOf(scalar.resultBits ? from : to));
  }
  if (!scalar.resultBits)
    addSlack(op, to, scalar);
  return scalar;
}

} // namespace gemcut::verify
