// torch-mlir spells a GELU of 16 bits as five ops that each round, which is
// slower and less accurate than PyTorch's own kernel with its one rounding.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;

namespace gemcut::import {

static bool isExactly(Value value, double number) {
  APFloat constant(0.0);
  return matchPattern(value, m_ConstantFloat(&constant)) &&
         constant.isExactlyValue(number);
}

/// The normal distribution's probability below `x`, within 7.5e-8, by formula
/// 26.2.17 of Abramowitz and Stegun.
static Real probabilityBelow(const Real &x) {
  using namespace std::numbers;
  constexpr double peak = inv_sqrtpi / sqrt2;
  Real t = fastReciprocal(x.apply<math::AbsFOp>().apply<math::FmaOp>(
      x.constant(0.2316419), x.constant(1)));
  Value series = x.constant(1.330274429 * peak).value;
  for (double next : {-1.821255978, 1.781477937, -0.356563782, 0.319381530})
    series =
        t.apply<math::FmaOp>(Real{x.builder, series}, x.constant(next * peak))
            .value;
  Real tail = fastExp2(x * x * (-log2e / 2)) * t * Real{x.builder, series};
  Value isNegative = arith::CmpFOp::create(x.builder, arith::CmpFPredicate::OLT,
                                           x.value, x.constant(0).value);
  return {x.builder, arith::SelectOp::create(x.builder, isNegative, tail.value,
                                             (x.constant(1) - tail).value)};
}

Value asGelu(ImplicitLocOpBuilder &builder, arith::MulFOp op) {
  Value x = op.getLhs(), two, one, half;
  using matchers::m_Any;
  auto scaled =
      m_Op<arith::DivFOp>(matchers::m_Val(x), m_Op<math::SqrtOp>(m_Any(&two)));
  auto gate = m_Op<arith::MulFOp>(
      m_Op<arith::AddFOp>(m_Op<math::ErfOp>(scaled), m_Any(&one)),
      m_Any(&half));
  Operation *factor = op.getRhs().getDefiningOp();
  if (!(x.getType().isF16() || x.getType().isBF16()) || !factor ||
      !matchPattern(factor, gate) || !isExactly(two, 2) || !isExactly(one, 1) ||
      !isExactly(half, 0.5))
    return {};
  Real wide = {builder, resize(builder, x, builder.getF32Type())};
  return resize(builder, (wide * probabilityBelow(wide)).value, x.getType());
}

} // namespace gemcut::import
