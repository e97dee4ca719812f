// Simplifies the scalar ops of a linalg.generic.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace gemcut::import {

/// The only long dimension of `tensor`, if its elements count up from zero
/// along it, as those of an arange do.
static std::optional<unsigned> countingDimension(Value tensor) {
  ArrayRef<int64_t> shape = cast<ShapedType>(tensor.getType()).getShape();
  auto isLong = [](int64_t size) { return size != 1; };
  while (tensor.getDefiningOp() && views::isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  auto range = tensor.getDefiningOp<GenericOp>();
  if (llvm::count_if(shape, isLong) != 1 || !range ||
      range.getNumLoops() != 1 || range.getNumDpsInputs() != 0 ||
      range->getNumResults() != 1 || range.getNumReductionLoops() != 0 ||
      !loopBehind(range.getBody()->back().getOperand(0)))
    return std::nullopt;
  return llvm::find_if(shape, isLong) - shape.begin();
}

std::optional<LoopIndex> loopBehind(Value index) {
  if (!index.getType().isIndex() && !index.getType().isInteger(64))
    return std::nullopt;
  if (auto position = index.getDefiningOp<linalg::IndexOp>())
    return LoopIndex{static_cast<unsigned>(position.getDim())};
  if (auto cast = index.getDefiningOp<arith::IndexCastOp>())
    return loopBehind(cast.getIn());
  if (auto element = dyn_cast<BlockArgument>(index)) {
    auto op = dyn_cast<GenericOp>(element.getOwner()->getParentOp());
    OpOperand *input = op ? op.getMatchingOpOperand(element) : nullptr;
    std::optional<unsigned> dimension =
        input && op.isDpsInput(input) && !op.isScalar(input)
            ? countingDimension(input->get())
            : std::nullopt;
    auto loop =
        dimension ? dyn_cast<AffineDimExpr>(
                        op.getMatchingIndexingMap(input).getResult(*dimension))
                  : nullptr;
    return loop ? std::optional(LoopIndex{loop.getPosition()}) : std::nullopt;
  }
  auto choice = index.getDefiningOp<arith::SelectOp>();
  auto test =
      choice ? choice.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  std::optional<LoopIndex> found =
      test ? loopBehind(choice.getFalseValue()) : std::nullopt;
  if (!found)
    return std::nullopt;
  // A position is never negative, and a dynamic size does not broadcast.
  if (test.getPredicate() == arith::CmpIPredicate::slt &&
      test.getLhs() == choice.getFalseValue() && isZeroInteger(test.getRhs()))
    return found;
  if (test.getPredicate() == arith::CmpIPredicate::eq &&
      isOneInteger(test.getRhs()) && isZeroInteger(choice.getTrueValue()) &&
      test.getLhs().getParentBlock() != index.getParentBlock())
    return LoopIndex{found->loop, /*broadcasts=*/true};
  return std::nullopt;
}

void readAsOperands(GenericOp op) {
  for (auto extract :
       llvm::to_vector(op.getBody()->getOps<tensor::ExtractOp>())) {
    SmallVector<int64_t> loops = op.getStaticLoopRanges();
    SmallVector<AffineExpr> indices;
    for (auto [index, size] : llvm::zip(
             extract.getIndices(), extract.getTensor().getType().getShape())) {
      std::optional<LoopIndex> found = loopBehind(index);
      if (size == 1 && (isZeroInteger(index) || (found && found->broadcasts)))
        indices.push_back(getAffineConstantExpr(0, op.getContext()));
      else if (found && (found->broadcasts || (ShapedType::isStatic(size) &&
                                               loops[found->loop] == size)))
        indices.push_back(getAffineDimExpr(found->loop, op.getContext()));
    }
    auto map = AffineMap::get(op.getNumLoops(), 0, indices, op.getContext());
    if (indices.size() != extract.getIndices().size() ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
        extract.getTensor().getParentBlock() == op.getBody())
      continue;
    extract.replaceAllUsesWith(addInput(op, extract.getTensor(), map));
    views::eraseDeadOps(*op.getBody());
  }
}

/// By repeated squaring, in at least f32.
static Value expandPower(ImplicitLocOpBuilder &builder, math::FPowIOp op) {
  constexpr int64_t largestExpanded = 16;
  Type type = op.getType(), wide = type.isF64() ? type : builder.getF32Type();
  Real base = {builder, resize(builder, op.getLhs(), wide)};
  std::optional<int64_t> known = getConstantIntValue(op.getRhs());
  if (!known || *known < -largestExpanded || *known > largestExpanded) {
    Real exponent = {builder,
                     arith::SIToFPOp::create(builder, wide, op.getRhs())};
    return resize(builder, base.apply<math::PowFOp>(exponent).value, type);
  }
  Value square = *known < 0 ? (base.constant(1) / base).value : base.value,
        power;
  for (int64_t left = std::abs(*known); left > 0; left /= 2) {
    if (left % 2 == 1)
      power = power ? arith::MulFOp::create(builder, power, square) : square;
    square = arith::MulFOp::create(builder, square, square);
  }
  return resize(builder, power ? power : base.constant(1).value, type);
}

/// One instruction does for a comparison with a bound and the choice of it, as
/// in a ReLU. Null for other choices.
static Value asExtremum(ImplicitLocOpBuilder &builder, arith::SelectOp op) {
  auto test = op.getCondition().getDefiningOp<arith::CmpFOp>();
  APFloat bound(0.0);
  if (!test || test.getLhs() != op.getTrueValue() ||
      test.getRhs() != op.getFalseValue() ||
      test.getPredicate() != arith::CmpFPredicate::UGT ||
      !matchPattern(test.getRhs(), m_ConstantFloat(&bound)) || bound.isNaN() ||
      bound.isNegZero() || bound.bitcastToAPInt().getBitWidth() < 16)
    return {};
  return arith::MaximumFOp::create(builder, test.getLhs(), test.getRhs());
}

void simplifyBody(GenericOp op) {
  for (Operation &step : llvm::make_early_inc_range(*op.getBody())) {
    ImplicitLocOpBuilder builder(step.getLoc(), &step);
    Value simpler;
    // A kernel cannot stop. Where a check would fail, it follows IEEE 754, or
    // reads a zero.
    if (isa<cf::AssertOp>(step))
      step.erase();
    else if (auto dim = dyn_cast<tensor::DimOp>(step);
             dim && dim.getIndex().getParentBlock() != op.getBody())
      dim->moveBefore(op);
    else if (auto power = dyn_cast<math::FPowIOp>(step))
      simpler = expandPower(builder, power);
    else if (auto choice = dyn_cast<arith::SelectOp>(step))
      simpler = asExtremum(builder, choice);
    else if (auto product = dyn_cast<arith::MulFOp>(step))
      simpler = asGelu(builder, product);
    if (simpler)
      step.replaceAllUsesWith(ValueRange(simpler));
  }
  views::eraseDeadOps(*op.getBody());
}

} // namespace gemcut::import
