// Forward-mode differentiation of a score function, in f32.

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;

namespace gemcut {
namespace {

class Differentiator {
public:
  explicit Differentiator(Block &score)
      : builder(score.back().getLoc(), &score.back()) {
    slopes[score.getArgument(0)] = constant(1).value;
  }

  void visit(Operation *op);
  Value slopeOf(Value value) {
    return slopes.contains(value) ? slopes[value] : constant(0).value;
  }

private:
  Real constant(double number) {
    return {builder, createReal(builder, builder.getF32Type(), number)};
  }
  Real single(Value value) {
    return {builder, convertScalar(builder, value, builder.getF32Type())};
  }
  /// Of the result of `op` with respect to its operand `number`.
  Value partial(Operation *op, unsigned number);
  Value pick(Value condition, Value chosen, Value other);

  ImplicitLocOpBuilder builder;
  /// Of the values that depend on the score.
  DenseMap<Value, Value> slopes;
};

Value Differentiator::partial(Operation *op, unsigned number) {
  using namespace std::numbers;
  Real x = single(op->getOperand(0)), y = single(op->getResult(0)),
       one = constant(1);
  auto operand = [&](unsigned which) { return single(op->getOperand(which)); };
  return TypeSwitch<Operation *, Real>(op)
      .Case<arith::AddFOp, arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return one; })
      .Case<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundOp,
            math::RoundEvenOp>([&](auto) { return constant(0); })
      .Case([&](arith::SubFOp) { return constant(number == 0 ? 1 : -1); })
      .Case([&](arith::NegFOp) { return constant(-1); })
      .Case<arith::MulFOp, math::FmaOp>(
          [&](auto) { return number == 2 ? one : operand(1 - number); })
      .Case([&](arith::DivFOp) {
        return (number == 0 ? one : y * -1) / operand(1);
      })
      .Case([&](math::PowFOp) {
        return number == 0 ? operand(1) * x.apply<math::PowFOp>(operand(1) + -1)
                           : y * x.apply<math::LogOp>();
      })
      .Case([&](math::AbsFOp) { return one.apply<math::CopySignOp>(x); })
      .Case([&](math::ExpOp) { return y; })
      .Case([&](math::Exp2Op) { return y * ln2; })
      .Case([&](math::ExpM1Op) { return y + 1; })
      .Case([&](math::LogOp) { return one / x; })
      .Case([&](math::Log2Op) { return constant(log2e) / x; })
      .Case([&](math::Log10Op) { return constant(log10e) / x; })
      .Case([&](math::Log1pOp) { return one / (x + 1); })
      .Case([&](math::SqrtOp) { return constant(0.5) / y; })
      .Case([&](math::RsqrtOp) { return y * y * y * -0.5; })
      .Case([&](math::TanhOp) { return one - y * y; })
      .Case([&](math::SinOp) { return x.apply<math::CosOp>(); })
      .Case([&](math::CosOp) { return x.apply<math::SinOp>() * -1; })
      .Case([&](math::AtanOp) { return one / (x * x + 1); })
      .Case([&](math::ErfOp) {
        return (x * x * -1).apply<math::ExpOp>() * (2 * inv_sqrtpi);
      })
      .Default([&](Operation *) -> Real {
        throwBadInput("has a score that passes through ",
                      op->getName().getStringRef().str(),
                      ", whose derivative is not known");
      })
      .value;
}

Value Differentiator::pick(Value condition, Value chosen, Value other) {
  // A hidden key has no weight, so any slope will do there.
  if (matchPattern(other, m_NegInfFloat()))
    return slopeOf(chosen);
  if (matchPattern(chosen, m_NegInfFloat()))
    return slopeOf(other);
  Value first = slopeOf(chosen);
  return builder.createOrFold<arith::SelectOp>(condition, first,
                                               slopeOf(other));
}

void Differentiator::visit(Operation *op) {
  auto varies = [&](Value value) { return slopes.contains(value); };
  Value result = op->getResult(0), slope;
  if (!isa<FloatType>(result.getType()) ||
      llvm::none_of(op->getOperands(), varies))
    return;
  auto isResult = [&](Value operand) -> Value {
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::OEQ, operand,
                                 result);
  };
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    slope = pick(select.getCondition(), select.getTrueValue(),
                 select.getFalseValue());
  } else if (isa<arith::MaximumFOp, arith::MaxNumFOp, arith::MinimumFOp,
                 arith::MinNumFOp>(op)) {
    slope =
        pick(isResult(op->getOperand(0)), op->getOperand(0), op->getOperand(1));
  } else {
    for (OpOperand &operand : op->getOpOperands()) {
      if (!varies(operand.get()))
        continue;
      Value term = builder.createOrFold<arith::MulFOp>(
          slopes[operand.get()], partial(op, operand.getOperandNumber()));
      slope = slope ? builder.createOrFold<arith::AddFOp>(slope, term) : term;
    }
  }
  slopes[result] = slope;
}

} // namespace

void yieldSlope(Block &score) {
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(score.without_terminator()));
  Differentiator differentiator(score);
  for (Operation *op : ops)
    differentiator.visit(op);
  auto yield = cast<ir::YieldOp>(score.back());
  yield.getValuesMutable().append(differentiator.slopeOf(yield.getOperand(0)));
}

} // namespace gemcut
