#include "Softmax.h"

#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
using gemcut::ir::Combiner;

namespace gemcut::softmax {

Value withoutCasts(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

template <typename Op>
static Op as(Value value) {
  return withoutCasts(value).getDefiningOp<Op>();
}

static std::optional<double> constantOf(Value value) {
  FloatAttr constant;
  if (!matchPattern(withoutCasts(value), m_Constant(&constant)))
    return std::nullopt;
  return constant.getValueAsDouble();
}

Scaled withoutFactors(Value value) {
  Scaled scaled = {withoutCasts(value)};
  for (;;) {
    Operation *op = scaled.value.getDefiningOp();
    if (!isa_and_present<arith::MulFOp, arith::DivFOp>(op))
      return scaled;
    bool multiplies = isa<arith::MulFOp>(op);
    unsigned side = multiplies && constantOf(op->getOperand(0)) ? 0 : 1;
    std::optional<double> constant = constantOf(op->getOperand(side));
    if (!constant || !std::isnormal(*constant))
      return scaled;
    scaled = {withoutCasts(op->getOperand(1 - side)),
              multiplies ? scaled.factor * *constant
                         : scaled.factor / *constant};
  }
}

/// What `total` reduces, if it does so by one of `combiners`.
static Value termOf(Value total, ArrayRef<Combiner> combiners) {
  auto reduction = as<ir::ReduceRowOp>(total);
  return reduction && llvm::is_contained(combiners, reduction.getCombiner())
             ? withoutCasts(reduction->getOperand(0))
             : Value();
}

/// Looks through the subtraction of a row's largest element.
static Scaled withoutShift(Value exponent) {
  Scaled scaled = withoutFactors(exponent);
  auto difference = as<arith::SubFOp>(scaled.value);
  if (!difference)
    return scaled;
  Scaled left = withoutFactors(difference.getLhs()),
         right = withoutFactors(difference.getRhs());
  Value term = termOf(right.value, {Combiner::Max, Combiner::MaxNum});
  if (!term || withoutFactors(term).value != left.value)
    return scaled;
  return {left.value, left.factor * scaled.factor};
}

std::optional<Scaled> scoresOfPower(Value power) {
  Operation *op = withoutCasts(power).getDefiningOp();
  if (!isa_and_present<math::ExpOp, math::Exp2Op>(op))
    return std::nullopt;
  Value exponent = op->getOperand(0);
  double factor = isa<math::ExpOp>(op) ? 1 : std::numbers::ln2;
  if (auto fma = as<math::FmaOp>(exponent);
      fma && constantOf(fma.getB()) && constantOf(fma.getC())) {
    exponent = fma.getA();
    factor *= constantOf(fma.getB()).value();
  }
  Scaled scores = withoutShift(exponent);
  // log2(e) times ln(2) is one, but for the rounding of the constant.
  scores.factor *= std::abs(factor - 1) < 0x1p-23 ? 1 : factor;
  return scores;
}

/// The dividend and the divisor, in each way in which `value` has them.
static SmallVector<std::pair<Value, Value>, 2> quotientsOf(Value value) {
  SmallVector<std::pair<Value, Value>, 2> found;
  if (auto quotient = as<arith::DivFOp>(value))
    found.emplace_back(quotient.getLhs(), quotient.getRhs());
  if (auto product = as<arith::MulFOp>(value))
    for (unsigned side : {0, 1})
      if (auto inverse = as<arith::DivFOp>(product.getOperand(side));
          inverse && constantOf(inverse.getLhs()) == 1)
        found.emplace_back(product.getOperand(1 - side), inverse.getRhs());
  return found;
}

bool normalizes(Value quotient, Value dividend, Value power) {
  return llvm::any_of(quotientsOf(quotient), [&](const auto &parts) {
    return withoutCasts(parts.first) == withoutCasts(dividend) &&
           termOf(parts.second, Combiner::Add) == withoutCasts(power);
  });
}

/// Of exp(x - log(sum(exp(x)))), where x may also lose its largest element
/// in the sum, and the logarithm get that back.
static std::optional<Scaled> scoresOfLogSoftmax(Value weight) {
  auto power = as<math::ExpOp>(weight);
  auto difference = power ? as<arith::SubFOp>(power.getOperand()) : nullptr;
  if (!difference)
    return std::nullopt;
  Value x = withoutCasts(difference.getLhs()), rest = difference.getRhs(),
        shift;
  if (auto sum = as<arith::AddFOp>(rest)) {
    bool startsWithLog = as<math::LogOp>(sum.getLhs());
    rest = sum.getOperand(startsWithLog ? 0 : 1);
    shift = withoutCasts(sum.getOperand(startsWithLog ? 1 : 0));
  }
  auto logarithm = as<math::LogOp>(rest);
  Value term =
      logarithm ? termOf(logarithm.getOperand(), Combiner::Add) : Value();
  auto summed = term ? as<math::ExpOp>(term) : nullptr;
  if (!summed)
    return std::nullopt;
  auto shifted = as<arith::SubFOp>(summed.getOperand());
  bool isSame = shift ? shifted && withoutCasts(shifted.getLhs()) == x &&
                            withoutCasts(shifted.getRhs()) == shift
                      : withoutCasts(summed.getOperand()) == x;
  return isSame ? scoresOfPower(summed) : std::nullopt;
}

Value withoutGuard(Value weight) {
  auto choice = as<arith::SelectOp>(weight);
  auto all = choice && constantOf(choice.getTrueValue()) == 0
                 ? choice.getCondition().getDefiningOp<arith::TruncIOp>()
                 : nullptr;
  Value each = all ? termOf(all.getIn(), Combiner::Min) : Value();
  auto widened = each ? each.getDefiningOp<arith::ExtUIOp>() : nullptr;
  auto test =
      widened ? widened.getIn().getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test || test.getPredicate() != arith::CmpFPredicate::OEQ ||
      constantOf(test.getRhs()) != -INFINITY)
    return {};
  std::optional<Scaled> scores = scoresOfWeight(choice.getFalseValue());
  Scaled tested = withoutFactors(test.getLhs());
  return scores && tested.value == scores->value &&
                 tested.factor * scores->factor > 0
             ? choice.getFalseValue()
             : Value();
}

std::optional<Scaled> scoresOfWeight(Value weight) {
  for (auto [power, total] : quotientsOf(weight))
    if (normalizes(weight, power, power))
      return scoresOfPower(power);
  return scoresOfLogSoftmax(weight);
}

} // namespace gemcut::softmax
