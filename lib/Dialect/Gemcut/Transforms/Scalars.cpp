#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using gemcut::ir::Combiner;

namespace gemcut {

Value createReal(ImplicitLocOpBuilder &builder, Type type, double value) {
  return arith::ConstantOp::create(builder, builder.getFloatAttr(type, value));
}

double largestOf(FloatType type) {
  return APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
}

Real saturate(const Real &x, FloatType type) {
  Real raised = x.apply<arith::MaximumFOp>(x.constant(-largestOf(type)));
  return raised.apply<arith::MinimumFOp>(x.constant(largestOf(type)));
}

static Value convertFloat(ImplicitLocOpBuilder &builder, Value value,
                          FloatType to) {
  unsigned bits = value.getType().getIntOrFloatBitWidth();
  if (bits < to.getWidth())
    return arith::ExtFOp::create(builder, to, value);
  if (bits < 32)
    value = arith::ExtFOp::create(builder, builder.getF32Type(), value);
  if (ir::isNarrowFloat(to))
    value = saturate({builder, value}, to).value;
  return arith::TruncFOp::create(builder, to, value);
}

Value unsaturated(Value value, FloatType fp8) {
  auto is = [](Value bound, double number) {
    APFloat constant(0.0);
    return matchPattern(bound, m_ConstantFloat(&constant)) &&
           constant.convertToDouble() == number;
  };
  auto lower = value.getDefiningOp<arith::MinimumFOp>();
  auto raise =
      lower ? lower.getLhs().getDefiningOp<arith::MaximumFOp>() : nullptr;
  return raise && is(lower.getRhs(), largestOf(fp8)) &&
                 is(raise.getRhs(), -largestOf(fp8))
             ? raise.getLhs()
             : Value();
}

Value convertScalar(ImplicitLocOpBuilder &builder, Value value, Type to) {
  Type from = value.getType();
  if (from == to)
    return value;
  if (isa<FloatType>(from) && isa<FloatType>(to))
    return convertFloat(builder, value, cast<FloatType>(to));
  if (isa<FloatType>(to)) {
    // By way of f32, a large integer would be rounded twice.
    Type exact = ir::isNarrowFloat(to) ? builder.getF32Type() : to;
    if (to.isBF16())
      exact = from.isInteger(8) ? builder.getF32Type() : builder.getF64Type();
    return convertScalar(builder,
                         arith::SIToFPOp::create(builder, exact, value), to);
  }

  if (from.isInteger() &&
      from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
    return arith::ExtSIOp::create(builder, to, value);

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

Value resize(ImplicitLocOpBuilder &builder, Value value, Type to) {
  if (value.getType() == to)
    return value;
  Type element = getElementTypeOrSelf(to);
  bool grows = element.getIntOrFloatBitWidth() >
               getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  if (element.isInteger())
    return grows ? Value(arith::ExtSIOp::create(builder, to, value))
                 : arith::TruncIOp::create(builder, to, value);
  return grows ? Value(arith::ExtFOp::create(builder, to, value))
               : arith::TruncFOp::create(builder, to, value);
}

Value withoutIndices(ImplicitLocOpBuilder &builder, Operation *op) {
  Type wide = builder.getI64Type();
  Value result = op->getResult(0);
  if (result.getType().isIndex())
    result.setType(wide);
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (auto number = dyn_cast<IntegerAttr>(constant.getValue());
        number && number.getType().isIndex())
      constant.setValueAttr(builder.getI64IntegerAttr(number.getInt()));
  if (!isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return result;
  Value source = op->getOperand(0);
  if (isa<arith::IndexCastUIOp>(op) &&
      source.getType().getIntOrFloatBitWidth() < 64)
    source = arith::ExtUIOp::create(builder, wide, source);
  return resize(builder, source, result.getType());
}

template <typename OnFloats, typename OnIntegers>
static Value applyEither(ImplicitLocOpBuilder &builder, Value left,
                         Value right) {
  if (getElementTypeOrSelf(left).isInteger())
    return OnIntegers::create(builder, left, right);
  return OnFloats::create(builder, left, right);
}

Value combine(ImplicitLocOpBuilder &builder, Combiner combiner, Value left,
              Value right) {
  using namespace arith;
  switch (combiner) {
  case Combiner::Add:
    return applyEither<AddFOp, AddIOp>(builder, left, right);
  case Combiner::Mul:
    return applyEither<MulFOp, MulIOp>(builder, left, right);
  case Combiner::Max:
    return applyEither<MaximumFOp, MaxSIOp>(builder, left, right);
  case Combiner::Min:
    return applyEither<MinimumFOp, MinSIOp>(builder, left, right);
  case Combiner::MaxNum:
    return applyEither<MaxNumFOp, MaxSIOp>(builder, left, right);
  case Combiner::MinNum:
    return applyEither<MinNumFOp, MinSIOp>(builder, left, right);
  }
  llvm_unreachable("every combiner is handled");
}

Value identityOf(ImplicitLocOpBuilder &builder, Combiner combiner, Type type) {
  bool isMaximum = combiner == Combiner::Max || combiner == Combiner::MaxNum;
  bool isMinimum = combiner == Combiner::Min || combiner == Combiner::MinNum;
  int plain = combiner == Combiner::Mul ? 1 : 0;
  if (type.isInteger()) {
    unsigned bits = type.getIntOrFloatBitWidth();
    return arith::ConstantIntOp::create(builder, type,
                                        isMaximum   ? llvm::minIntN(bits)
                                        : isMinimum ? llvm::maxIntN(bits)
                                                    : plain);
  }
  using Limits = std::numeric_limits<double>;
  if (combiner == Combiner::MaxNum || combiner == Combiner::MinNum)
    return createReal(builder, type, Limits::quiet_NaN());
  return createReal(builder, type,
                    isMaximum   ? -Limits::infinity()
                    : isMinimum ? Limits::infinity()
                                : plain);
}

std::optional<Combiner> combinerOf(Operation *op) {
  using namespace arith;
  return TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case<AddFOp, AddIOp>([](auto) { return Combiner::Add; })
      .Case<MulFOp, MulIOp>([](auto) { return Combiner::Mul; })
      .Case<MaximumFOp, MaxSIOp>([](auto) { return Combiner::Max; })
      .Case<MinimumFOp, MinSIOp>([](auto) { return Combiner::Min; })
      .Case([](MaxNumFOp) { return Combiner::MaxNum; })
      .Case([](MinNumFOp) { return Combiner::MinNum; })
      .Default(std::nullopt);
}

Block::BlockArgListType startBody(ImplicitLocOpBuilder &builder, Region &region,
                                  TypeRange types) {
  Block *body = builder.createBlock(&region);
  for (Type type : types)
    body->addArgument(getElementTypeOrSelf(type), builder.getLoc());
  return body->getArguments();
}

ir::PrologueOp
createPrologue(ImplicitLocOpBuilder &builder, Value source,
               ArrayRef<ir::ContractionParts::Input> prologueOperands,
               Type element) {
  SmallVector<Value> tensors;
  SmallVector<ir::View, 1> views;
  for (const auto &[tensor, view] : prologueOperands) {
    tensors.push_back(tensor);
    views.push_back(view);
  }
  return ir::PrologueOp::create(
      builder, cast<ShapedType>(source.getType()).clone(element), source,
      tensors,
      prologueOperands.empty() ? nullptr
                               : ir::getViewsAttr(builder.getContext(), views));
}

Real Real::operator+(const Real &other) const {
  return apply<arith::AddFOp>(other);
}
Real Real::operator-(const Real &other) const {
  return apply<arith::SubFOp>(other);
}
Real Real::operator*(const Real &other) const {
  return apply<arith::MulFOp>(other);
}
Real Real::operator/(const Real &other) const {
  return apply<arith::DivFOp>(other);
}

Real fastExp2(const Real &x) {
  return {x.builder,
          math::Exp2Op::create(x.builder, x.value, arith::FastMathFlags::afn)};
}

Real fastReciprocal(const Real &x) {
  return {x.builder, arith::DivFOp::create(x.builder, x.constant(1).value,
                                           x.value, arith::FastMathFlags::afn)};
}

} // namespace gemcut
