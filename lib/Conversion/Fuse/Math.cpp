// Writes functions in terms of the arithmetic that GPUs have instructions for.

#include "Fusion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace gemcut::fusion {

/// MLIR expands a power to exp(y log x), which is NaN for a negative base and
/// where y log x is zero times infinity. This leaves it the other cases.
static void guardPower(math::PowFOp op) {
  if (!isa<Float16Type, BFloat16Type, Float32Type>(op.getType()))
    return;
  using enum arith::CmpFPredicate;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto holds = [&](const Real &left, arith::CmpFPredicate predicate,
                   const Real &right) -> Value {
    return arith::CmpFOp::create(builder, predicate, left.value, right.value);
  };
  auto choose = [&](Value condition, const Real &then, const Real &otherwise) {
    return Real{builder, arith::SelectOp::create(builder, condition, then.value,
                                                 otherwise.value)};
  };
  auto hasFraction = [&](const Real &number) {
    return holds(number.apply<math::TruncOp>(), ONE, number);
  };
  Real x{builder, convertScalar(builder, op.getLhs(), builder.getF32Type())};
  Real y{builder, convertScalar(builder, op.getRhs(), builder.getF32Type())};
  Real zero = x.constant(0), one = x.constant(1);
  Real infinity = x.constant(std::numeric_limits<double>::infinity());

  Real base = x.apply<math::AbsFOp>();
  Real power = choose(
      holds(y, OEQ, zero), one,
      choose(holds(base, OEQ, one),
             choose(holds(x, OEQ, one), one, choose(holds(y, UNO, y), y, one)),
             base.apply<math::PowFOp>(y)));
  Real whole =
      choose(hasFraction(y * 0.5), power.apply<math::CopySignOp>(x), power);
  Real root =
      choose(holds(x, OLT, zero),
             choose(holds(base, OEQ, infinity), power,
                    x.constant(std::numeric_limits<double>::quiet_NaN())),
             power);
  op.replaceAllUsesWith(choose(hasFraction(y), root, whole).as(op.getType()));
  op.erase();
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
    op.walk(guardPower);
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
