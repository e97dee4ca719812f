// Writes functions in terms of the arithmetic that GPUs have instructions for.

#include "Fusion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <cmath>
#include <numbers>

using namespace mlir;

namespace gemcut::fusion {

using enum arith::CmpFPredicate;

static Value holds(const Real &left, arith::CmpFPredicate predicate,
                   const Real &right) {
  return arith::CmpFOp::create(left.builder, predicate, left.value,
                               right.value);
}

static Real choose(Value condition, const Real &then, const Real &otherwise) {
  return {then.builder, arith::SelectOp::create(then.builder, condition,
                                                then.value, otherwise.value)};
}

/// MLIR expands a power to exp(y log x), which is NaN for a negative base and
/// where y log x is zero times infinity. This leaves it the other cases.
static Real power(const Real &x, const Real &y) {
  auto hasFraction = [](const Real &number) {
    return holds(number.apply<math::TruncOp>(), ONE, number);
  };
  Real zero = x.constant(0), one = x.constant(1);
  Real base = x.apply<math::AbsFOp>();
  Real ofUnit =
      choose(holds(x, OEQ, one), one, choose(holds(y, UNO, y), y, one));
  Real size = choose(
      holds(y, OEQ, zero), one,
      choose(holds(base, OEQ, one), ofUnit, base.apply<math::PowFOp>(y)));
  Real whole =
      choose(hasFraction(y * 0.5), size.apply<math::CopySignOp>(x), size);
  Real root = choose(
      holds(x, OLT, zero),
      choose(holds(base, OEQ, x.constant(INFINITY)), size, x.constant(NAN)),
      size);
  return choose(hasFraction(y), root, whole);
}

/// MLIR's atan2 is NaN for two zeros or two infinities.
static Real angle(const Real &y, const Real &x) {
  Real rise = y.apply<math::AbsFOp>(), run = x.apply<math::AbsFOp>();
  Real one = x.constant(1);
  Real diagonal = choose(holds(rise, OEQ, x.constant(0)), rise, one);
  Real slope = choose(holds(rise, OEQ, run), diagonal, rise / run);
  Real acute = slope.apply<math::AtanOp>();
  Value pointsLeft = holds(one.apply<math::CopySignOp>(x), OLT, one);
  return choose(pointsLeft, x.constant(std::numbers::pi) - acute, acute)
      .apply<math::CopySignOp>(y);
}

/// Gives a function the form that MLIR's patterns get right: in f32, and with
/// its special cases taken out.
static void prepare(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()) ||
      isa<math::AbsFOp, math::CopySignOp, math::FmaOp>(op))
    return;
  Type type = op->getResult(0).getType();
  if (!isa<Float16Type, BFloat16Type, Float32Type>(type) ||
      llvm::count(op->getOperandTypes(), type) != op->getNumOperands())
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type single = builder.getF32Type();
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    return convertScalar(builder, operand, single);
  });
  Value result;
  if (isa<math::PowFOp>(op)) {
    result = power({builder, operands[0]}, {builder, operands[1]}).value;
  } else if (isa<math::Atan2Op>(op)) {
    result = angle({builder, operands[0]}, {builder, operands[1]}).value;
  } else {
    result = builder.clone(*op)->getResult(0);
    result.getDefiningOp()->setOperands(operands);
    result.setType(single);
  }
  op->getResult(0).replaceAllUsesWith(convertScalar(builder, result, type));
  op->erase();
}

LogicalResult expandMath(Block &block) {
  MLIRContext *context = block.getParentOp()->getContext();
  RewritePatternSet patterns(context);
  populateMathPolynomialApproximationPatterns(patterns);
  math::populateExpansionPatterns(patterns, {"rsqrt", "powf", "sinh", "cosh"});
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  FrozenRewritePatternSet math(std::move(patterns));
  IRRewriter rewriter(context);
  for (Operation &op : block) {
    if (!isa<ir::ContractOp, ir::PrologueOp>(op))
      continue;
    op.walk(prepare);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, &op);
    (void)applyPatternsGreedily(
        op.getRegion(0), math,
        GreedyRewriteConfig().setRegionSimplificationLevel(
            GreedySimplifyRegionLevel::Disabled));
    if (failed(op.getName().verifyInvariants(&op)) ||
        failed(op.getName().verifyRegionInvariants(&op)))
      return failure();
  }
  return success();
}

} // namespace gemcut::fusion
