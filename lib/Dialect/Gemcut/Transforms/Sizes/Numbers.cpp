// Follows the integers that a function computes from its sizes, and what it
// asserts of them.

#include "Inference.h"

#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gemcut::sizes {
namespace {

using Op = Formula::Op;

SizeSum extremum(Op op, const SizeSum &left, const SizeSum &right) {
  if (isAlwaysAtMost(left, right))
    return op == Op::Min ? left : right;
  if (isAlwaysAtMost(right, left))
    return op == Op::Min ? right : left;
  return SizeSum::apply(op, left, right);
}

/// `operands` has the values of the dimensions, and then of the symbols.
SizeSum evaluate(AffineExpr expression, ArrayRef<SizeSum> operands,
                 unsigned dimensions) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return operands[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return operands[dimensions + symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  SizeSum left = evaluate(binary.getLHS(), operands, dimensions);
  SizeSum right = evaluate(binary.getRHS(), operands, dimensions);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return left + right;
  case AffineExprKind::Mul:
    return times(left, right);
  case AffineExprKind::Mod:
    return SizeSum::apply(Op::Modulo, left, right);
  case AffineExprKind::CeilDiv:
    return ceilDiv(left, right);
  default:
    return floorDiv(left, right);
  }
}

} // namespace

/// Front ends choose between sizes, as for a negative index. The choice that is
/// right at the hints becomes a requirement, unless it is right everywhere.
std::optional<SizeSum> Inference::inferChoice(Value condition,
                                              OpFoldResult then,
                                              OpFoldResult otherwise) {
  auto isKnown = [&](OpFoldResult x) {
    return getConstantIntValue(x) || result.numbers.contains(cast<Value>(x));
  };
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || !isKnown(test.getLhs()) || !isKnown(test.getRhs()) ||
      !isKnown(then) || !isKnown(otherwise))
    return std::nullopt;
  Shape sides = numbersOf({test.getLhs(), test.getRhs()});
  auto atHints = [&](const SizeSum &side) {
    return APInt(64, side.formula().evaluate(hints()), /*isSigned=*/true);
  };
  APInt left = atHints(sides[0]), right = atHints(sides[1]);
  bool holds = applyCmpPredicate(test.getPredicate(), left, right);
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate taken =
      holds ? test.getPredicate() : invertPredicate(test.getPredicate());
  if (llvm::is_contained({ult, ule, ugt, uge}, taken))
    return std::nullopt;
  assume(taken != ne ? taken : left.slt(right) ? slt : sgt, sides[0], sides[1]);
  return result.numberOf(holds ? then : otherwise);
}

/// Nothing for what is no size.
std::optional<SizeSum> Inference::inferNumber(Operation *op) {
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    Shape shape = shapeOf(dim.getSource());
    int64_t index = dim.getConstantIndex().value_or(-1);
    require(index >= 0 && index < std::ssize(shape), "it names no dimension");
    return shape[index];
  }
  // Narrower integers would wrap.
  Type type = op->getResult(0).getType();
  if (auto choice = dyn_cast<arith::SelectOp>(op))
    return inferChoice(choice.getCondition(), choice.getTrueValue(),
                       choice.getFalseValue());
  if (Builder numbers(op); isa<arith::ExtUIOp>(op))
    return inferChoice(op->getOperand(0), numbers.getIndexAttr(1),
                       numbers.getIndexAttr(0));
  if (op->getNumOperands() == 0 || !(type.isIndex() || type.isInteger(64)) ||
      !llvm::all_of(op->getOperands(), [&](Value x) {
        return result.numbers.contains(x) || getConstantIntValue(x);
      }))
    return std::nullopt;
  Shape x = numbersOf(getAsOpFoldResult(op->getOperands()));
  return TypeSwitch<Operation *, std::optional<SizeSum>>(op)
      .Case([&](affine::AffineApplyOp apply) {
        AffineMap map = apply.getAffineMap();
        return evaluate(map.getResult(0), x, map.getNumDims());
      })
      .Case([&](arith::AddIOp) { return x[0] + x[1]; })
      .Case([&](arith::SubIOp) { return x[0] - x[1]; })
      .Case([&](arith::MulIOp) { return times(x[0], x[1]); })
      .Case<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>([&](auto) {
        order(0, x[0]);
        return floorDiv(x[0], x[1]);
      })
      .Case<arith::RemUIOp, arith::RemSIOp>([&](auto) {
        order(0, x[0]);
        return SizeSum::apply(Op::Modulo, x[0], x[1]);
      })
      .Case<arith::CeilDivUIOp, arith::CeilDivSIOp>(
          [&](auto) { return ceilDiv(x[0], x[1]); })
      .Case([&](arith::MinSIOp) { return extremum(Op::Min, x[0], x[1]); })
      .Case([&](arith::MaxSIOp) { return extremum(Op::Max, x[0], x[1]); })
      // TOSA's size of a broadcast. Dynamic sizes do not broadcast.
      .Case([&](arith::MaxUIOp) {
        equate(x[0], x[1]);
        return x[0];
      })
      .Case([&](arith::IndexCastOp) { return x[0]; })
      .Default(std::nullopt);
}

void Inference::assume(arith::CmpIPredicate how, SizeSum less, SizeSum more) {
  using enum arith::CmpIPredicate;
  if (how == eq)
    return equate(less, more);
  if (how == sgt || how == sge)
    std::swap(less, more);
  order(how == slt || how == sgt ? less + 1 : less, more);
}

void Inference::assume(Value condition) {
  using enum arith::CmpIPredicate;
  if (auto both = condition.getDefiningOp<arith::AndIOp>()) {
    assume(both.getLhs());
    return assume(both.getRhs());
  }
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  require(test &&
              llvm::is_contained({eq, slt, sle, sgt, sge}, test.getPredicate()),
          "only the equality or the signed order of two sizes can be asserted");
  assume(test.getPredicate(), result.numberOf(test.getLhs()),
         result.numberOf(test.getRhs()));
}

} // namespace gemcut::sizes
