#include "Arithmetic.h"

#include "NarrowFloats.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::lowering {

static bool isVector(Value value) { return isa<VectorType>(value.getType()); }

/// Integers of four bits arrive in bytes.
static Value asStored(Emitter &e, Value value, Type type) {
  if (!type.isInteger(4) || getElementTypeOrSelf(value).isInteger(4))
    return value;
  return arith::TruncIOp::create(e, withElement(value.getType(), e.getI4Type()),
                                 value);
}

Value Arithmetic::toVector(Value value) {
  return isVector(value)
             ? value
             : e.spread(value, VectorType::get({length}, value.getType()));
}

Value Arithmetic::resize(Value real, Type element) {
  Type from = getElementTypeOrSelf(real);
  Type type = withElement(real.getType(), element);
  if (from == element)
    return real;
  // No cast leads from one type of 16 bits straight to the other.
  if (from.getIntOrFloatBitWidth() == element.getIntOrFloatBitWidth())
    return resize(resize(real, e.getF32Type()), element);
  if (from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(e, type, real);
  return arith::TruncFOp::create(e, type, real);
}

Value Arithmetic::decode(Value codes, Type type) {
  ElementType known = ir::elementTypeOf(type);
  if (!machine.convertsFp8(known) || !isVector(codes) || length % 2 != 0)
    return decodeNarrow(e, codes, cast<FloatType>(type));
  Values singles;
  for (Value pair : e.regroup(codes, e.getI16Type()))
    singles.append(machine.decodePair(pair, known));
  return e.gather(singles);
}

Value Arithmetic::encode(Value value, FloatType fp8, bool saturates) {
  ElementType known = ir::elementTypeOf(fp8);
  if (getElementTypeOrSelf(value).isF64())
    return encodeFp8(e, value, fp8, saturates);
  value = resize(value, e.getF32Type());
  if (!saturates || !machine.convertsFp8(known) || !isVector(value) ||
      length % 2 != 0)
    return encodeFp8(e, value, fp8, saturates);
  Values singles = e.elementsOf(value), pairs;
  for (int64_t i = 0; i < length; i += 2)
    pairs.push_back(machine.encodePair(singles[i], singles[i + 1], known));
  return e.join(pairs, VectorType::get({length}, e.getI8Type()));
}

Value Arithmetic::widen(Value value, Type from, Type to) {
  if (from == to)
    return value;
  if (length == 1 && isVector(value))
    return toVector(widen(e.elementsOf(value)[0], from, to));
  Type type = withElement(value.getType(), to);
  value = asStored(e, value, from);
  if (to.isInteger())
    return arith::ExtSIOp::create(e, type, value);
  if (from.isUnsignedInteger())
    value =
        arith::UIToFPOp::create(e, withElement(type, e.getF32Type()), value);
  else if (from.isInteger())
    value =
        arith::SIToFPOp::create(e, withElement(type, e.getF32Type()), value);
  return resize(ir::isNarrowFloat(from) ? decode(value, from) : value, to);
}

Value Arithmetic::eachElement(Value value, Value (Machine::*function)(Value)) {
  Values results;
  for (Value element : e.elementsOf(value))
    results.push_back((machine.*function)(element));
  return isVector(value) ? e.gather(results) : results[0];
}

Value Arithmetic::applyToVectors(Operation &step, Values operands) {
  Operation *copy = step.clone();
  Value result = copy->getResult(0);
  result.setType(carrierOf(result.getType()));
  if (llvm::any_of(operands, isVector)) {
    for (Value &operand : operands)
      operand = toVector(operand);
    result.setType(VectorType::get({length}, result.getType()));
  }
  copy->setOperands(operands);
  e.insert(copy);
  return result;
}

static bool mayApproximate(Operation &step) {
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(step);
  arith::FastMathFlagsAttr flags =
      flagged ? flagged.getFastMathFlagsAttr() : nullptr;
  return flags && step.getResult(0).getType().isF32() &&
         bitEnumContainsAny(flags.getValue(), arith::FastMathFlags::afn);
}

/// Whether `step` rounds an f32 input to 16 bits, only for that to be widened.
static bool isRoundTrip(Operation &step) {
  return isa<arith::TruncFOp>(step) && isa<BlockArgument>(step.getOperand(0)) &&
         step.getOperand(0).getType().isF32() &&
         step.getResult(0).getType().getIntOrFloatBitWidth() == 16 &&
         llvm::any_of(step.getUsers(), llvm::IsaPred<arith::ExtFOp>);
}

/// Gives null where `machine` cannot round pairs.
static Value roundInPairs(Emitter &e, Machine &machine, Value singles,
                          Type half) {
  Values elements = e.elementsOf(singles), words;
  for (size_t i = 0; i < elements.size(); i += 2)
    if (!words.emplace_back(
            machine.roundPair(elements[i], elements[i + 1], half)))
      return {};
  return e.join(words, withElement(singles.getType(), half));
}

namespace {
/// An f32 that is rounded, held between two integers and made a narrow one.
struct Quantization {
  static std::optional<Quantization> of(Operation &step);

  Value real;
  arith::MaxNumFOp floor;
  arith::MinNumFOp ceiling;
};
} // namespace

std::optional<Quantization> Quantization::of(Operation &step) {
  if (!isa<arith::FPToSIOp, arith::FPToUIOp>(step) ||
      !step.getOperand(0).getType().isF32() ||
      step.getResult(0).getType().getIntOrFloatBitWidth() > 16)
    return std::nullopt;
  auto ceiling = step.getOperand(0).getDefiningOp<arith::MinNumFOp>();
  auto floor =
      ceiling ? ceiling.getLhs().getDefiningOp<arith::MaxNumFOp>() : nullptr;
  auto rounding =
      floor ? floor.getLhs().getDefiningOp<math::RoundEvenOp>() : nullptr;
  auto isSmallInteger = [](Value bound) {
    APFloat number(0.0F);
    return matchPattern(bound, m_ConstantFloat(&number)) &&
           number.isInteger() && std::abs(number.convertToFloat()) < 0x1p16F;
  };
  if (!rounding || !isSmallInteger(floor.getRhs()) ||
      !isSmallInteger(ceiling.getRhs()))
    return std::nullopt;
  return Quantization{rounding.getOperand(), floor, ceiling};
}

/// Rounding and converting each run at an eighth of the rate of an addition on
/// Hopper. Adding a float whose last place is one does both.
Value Arithmetic::quantize(Operation &step, const IRMapping &values) {
  std::optional<Quantization> found = Quantization::of(step);
  if (!found)
    return {};
  Value real = values.lookup(found->real);
  for (Operation *bound : {&*found->floor, &*found->ceiling})
    real = applyToVectors(*bound, {real, values.lookup(bound->getOperand(1))});
  Value whole = arith::AddFOp::create(
      e, real,
      e.spread(createReal(e, e.getF32Type(), 0x1.8p23), real.getType()));
  return arith::TruncIOp::create(
      e, withElement(real.getType(), step.getResult(0).getType()),
      e.bitcast(whole, withElement(real.getType(), e.getI32Type())));
}

Value Arithmetic::apply(Operation &step, const IRMapping &values) {
  Values operands = llvm::map_to_vector(
      step.getOperands(), [&](Value value) { return values.lookup(value); });
  Type type = step.getResult(0).getType();
  auto multiply = [&](Value left, Value right) -> Value {
    if (isVector(left) == isVector(right))
      return arith::MulFOp::create(e, left, right);
    left = toVector(left);
    return arith::MulFOp::create(e, left, toVector(right));
  };

  if (auto size = dyn_cast<ir::SizeOp>(step))
    return e.value(e.size(size.getValue(), /*wide=*/true), 64);
  if (auto constant = dyn_cast<arith::ConstantOp>(step);
      constant && ir::isNarrowFloat(type)) {
    APInt code =
        cast<FloatAttr>(constant.getValue()).getValue().bitcastToAPInt();
    return e.integer(code.zext(8).getSExtValue(), 8);
  }
  if (ir::isNarrowFloat(type) && isa<arith::TruncFOp>(step)) {
    auto fp8 = cast<FloatType>(type);
    Value unclamped = unsaturated(step.getOperand(0), fp8);
    return encode(unclamped ? values.lookup(unclamped) : operands[0], fp8,
                  bool(unclamped));
  }
  if (!operands.empty() && ir::isNarrowFloat(step.getOperand(0).getType())) {
    auto real = [&](unsigned number) {
      Value single =
          decode(operands[number], step.getOperand(number).getType());
      return type.isF64() ? resize(single, type) : single;
    };
    Value first = real(0);
    return resize(operands.size() == 2 ? multiply(first, real(1)) : first,
                  type);
  }
  // LLVM would round these one by one, which costs ResNet-50 5% on Hopper.
  if (isRoundTrip(step) && isVector(operands[0]) && length % 2 == 0)
    if (Value rounded = roundInPairs(e, machine, operands[0], type))
      return rounded;
  if (Value code = quantize(step, values))
    return code;
  if (isa<math::Exp2Op>(step) && mayApproximate(step))
    return eachElement(operands[0], &Machine::approximateExp2);
  if (isa<arith::DivFOp>(step) && mayApproximate(step))
    return multiply(operands[0],
                    eachElement(operands[1], &Machine::approximateReciprocal));
  return applyToVectors(step, operands);
}

Values Arithmetic::evaluate(Block &body, ValueRange arguments, Locate locate) {
  IRMapping values;
  auto give = [&](Value scalar, Value value) {
    // LLVM 22 miscompiles some arithmetic on vectors of one element for AMDGPU.
    values.map(scalar, asStored(e, length == 1 ? e.elementsOf(value)[0] : value,
                                scalar.getType()));
  };
  for (auto [argument, value] : llvm::zip(body.getArguments(), arguments))
    give(argument, value);
  for (Operation &step : body.without_terminator()) {
    if (auto lookup = dyn_cast<ir::LookupOp>(step))
      give(lookup, locate(step, values.lookup(lookup.getOffset())));
    else if (isa<ir::ColumnOp>(step))
      give(step.getResult(0), locate(step, {}));
    else
      values.map(step.getResult(0), apply(step, values));
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return values.lookup(value); });
}

} // namespace gemcut::lowering
