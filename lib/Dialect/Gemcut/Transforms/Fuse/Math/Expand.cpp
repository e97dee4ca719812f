// Writes functions in terms of the arithmetic that GPUs have instructions for.

#include "../Fusion.h"
#include "Functions.h"

#include "gemcut/Dialect/Gemcut/Verifiers.h"

#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>

using namespace mlir;

namespace gemcut::fusion {

using enum arith::CmpFPredicate;

/// The powers that need no logarithm, and so work in f64 too. Null for others.
static Value simplePower(const Real &x, double y) {
  if (y == 0)
    return x.constant(1).value;
  // x^2 may overflow where its reciprocal is a subnormal.
  if (y == -2)
    return simplePower(x.constant(1) / x, 2);
  if (y == -1 || y == -0.5) {
    Real power = {x.builder, simplePower(x, -y)};
    return (x.constant(1) / power).value;
  }
  if (y == 0.5) {
    Real root = abs(sqrt(x));
    return choose(holds(x, OEQ, -INFINITY), INFINITY, root).value;
  }
  return y == 1   ? x.value
         : y == 2 ? (x * x).value
         : y == 3 ? (x * x * x).value
                  : Value();
}

/// Halves go away from zero.
static Real emitRound(const Real &x) {
  Real whole = x.apply<math::TruncOp>();
  Real further = whole + withSignOf(x, x.constant(1));
  return choose(holds(abs(x - whole), OGE, 0.5), further, whole);
}

/// The ops that are exact, or nearly, in any type. Null for others.
static Value expandInAnyType(Operation *op, ArrayRef<Real> operands) {
  const Real &x = operands[0];
  APFloat exponent(0.0);
  if (isa<math::PowFOp>(op) &&
      matchPattern(op->getOperand(1), m_ConstantFloat(&exponent)))
    return simplePower(x, exponent.convertToDouble());
  if (isa<math::RoundOp>(op))
    return emitRound(x).value;
  if (isa<math::RsqrtOp>(op)) {
    Real root = sqrt(x);
    return (x.constant(1) / root).value;
  }
  if (isa<math::ClampFOp>(op))
    return x.apply<arith::MaximumFOp>(operands[1])
        .apply<arith::MinimumFOp>(operands[2])
        .value;
  if (isa<math::IsNaNOp>(op))
    return holds(x, UNO, x);
  if (isa<math::IsInfOp, math::IsFiniteOp>(op))
    return holds(abs(x), isa<math::IsInfOp>(op) ? OEQ : OLT, INFINITY);
  return {};
}

/// Null for an op that is not transcendental.
static Value expandInSingle(Operation *op, ArrayRef<Real> operands) {
  if (isa<math::PowFOp>(op))
    return emitPow(operands[0], operands[1]).value;
  if (isa<math::Atan2Op>(op))
    return emitAtan2(operands[0], operands[1]).value;
  auto *emit =
      llvm::StringSwitch<Real (*)(const Real &)>(op->getName().stripDialect())
          .Case("exp", emitExp)
          .Case("expm1", emitExpm1)
          .Case("sinh", emitSinh)
          .Case("cosh", emitCosh)
          .Case("tanh", emitTanh)
          .Case("erf", emitErf)
          .Case("erfc", emitErfc)
          .Case("log", emitLog)
          .Case("log2", emitLog2)
          .Case("log10", emitLog10)
          .Case("log1p", emitLog1p)
          .Case("asinh", emitAsinh)
          .Case("acosh", emitAcosh)
          .Case("atanh", emitAtanh)
          .Case("cbrt", emitCbrt)
          .Case("sin", emitSin)
          .Case("cos", emitCos)
          .Case("tan", emitTan)
          .Case("asin", emitAsin)
          .Case("acos", emitAcos)
          .Case("atan", emitAtan)
          .Default(nullptr);
  return emit ? emit(operands[0]).value : Value();
}

/// Replaces a function by its formula. Types of 16 bits are computed in f32.
static void expand(Operation *op) {
  if (!isa_and_present<math::MathDialect>(op->getDialect()) ||
      isa<math::AbsFOp, math::CopySignOp, math::FmaOp, math::IsNormalOp>(op) ||
      op->getNumResults() != 1 || !llvm::all_equal(op->getOperandTypes()))
    return;
  Type type = op->getOperand(0).getType();
  if (!isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type))
    return;

  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type working = type.isF64() ? type : builder.getF32Type();
  SmallVector<Real, 3> operands;
  for (Value operand : op->getOperands())
    operands.push_back({builder, convertScalar(builder, operand, working)});
  Value result = expandInAnyType(op, operands);
  if (!result && working.isF32())
    result = expandInSingle(op, operands);
  if (!result) {
    Operation *wider = builder.clone(*op);
    wider->setOperands(
        llvm::map_to_vector(operands, std::mem_fn(&Real::value)));
    result = wider->getResult(0);
    result.setType(working);
  }
  op->getResult(0).replaceAllUsesWith(
      convertScalar(builder, result, op->getResult(0).getType()));
  op->erase();
}

LogicalResult expandMath(Block &block) {
  MLIRContext *context = block.getParentOp()->getContext();
  RewritePatternSet patterns(context);
  math::populateExpansionPatterns(patterns, {"ctlz"});
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  FrozenRewritePatternSet integers(std::move(patterns));
  IRRewriter rewriter(context);
  for (Operation &op : block) {
    if (!isa<ir::ContractOp, ir::PrologueOp, ir::AttendOp>(op) ||
        op.getRegion(0).empty())
      continue;
    auto simplify = [&] {
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, &op);
      (void)applyPatternsGreedily(
          op.getRegion(0), integers,
          GreedyRewriteConfig().setRegionSimplificationLevel(
              GreedySimplifyRegionLevel::Disabled));
    };
    // The first round finds the exponents that are constant.
    simplify();
    op.walk(expand);
    simplify();
    if (failed(op.getName().verifyInvariants(&op)) ||
        failed(op.getName().verifyRegionInvariants(&op)))
      return failure();
    // A score may hold any function until now.
    if (Region &score = op.getRegion(0); isa<ir::AttendOp>(op))
      if (failed(ir::verifySteps(score.front(), "a score")))
        return failure();
  }
  return success();
}

} // namespace gemcut::fusion

gemcut::Real gemcut::logOf(const Real &x) { return fusion::emitLog(x); }
