// PyTorch's decompositions of a linear layer and of attention widen their
// operands to f32, and the second scales them too.

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::views {

/// The one step of the elementwise op behind `tensor`, and what it takes for
/// the op's first input. Null if there is more to the op.
static std::pair<Operation *, Value> stepBehind(Value tensor) {
  if (auto widening = tensor.getDefiningOp<arith::ExtFOp>())
    return {widening, widening.getIn()};
  auto op = tensor.getDefiningOp<linalg::GenericOp>();
  if (!op || op->getNumResults() != 1 || op.getNumDpsInputs() == 0 ||
      !op.getIndexingMapsArray().front().isIdentity() ||
      !op.getIndexingMapsArray().back().isIdentity() ||
      op.getNumReductionLoops() > 0)
    return {};
  return {op.getBody()->back().getOperand(0).getDefiningOp(),
          op.getBody()->getArgument(0)};
}

/// Of a scalar in a body.
static std::optional<double> constantOf(Value scalar) {
  if (auto rounding = scalar.getDefiningOp<arith::TruncFOp>();
      rounding && rounding.getType().isF32())
    if (std::optional<double> wide = constantOf(rounding.getIn()))
      return static_cast<float>(*wide);
  if (auto element = dyn_cast<BlockArgument>(scalar))
    if (auto op =
            dyn_cast<linalg::GenericOp>(element.getOwner()->getParentOp()))
      scalar = op->getOperand(element.getArgNumber());
  APFloat number(0.0);
  if (!matchPattern(scalar, m_ConstantFloat(&number)))
    return std::nullopt;
  return number.convertToDouble();
}

std::optional<Narrowed> beforeWidening(Input input) {
  // A larger one could overflow the sum, or flush it, where the operands' own
  // products did not.
  constexpr double largestFactor = 1024;
  Narrowed found = {std::move(input)};
  while (getElementTypeOrSelf(found.input.tensor).isF32()) {
    Value tensor = found.input.tensor;
    auto [step, element] = stepBehind(tensor);
    if (!step || step->getNumOperands() == 0 || step->getOperand(0) != element)
      return std::nullopt;
    Value source = tensor.getDefiningOp()->getOperand(0);
    if (source.getType() !=
        cast<ShapedType>(tensor.getType()).clone(getElementTypeOrSelf(source)))
      return std::nullopt;
    if (isa<arith::MulFOp>(step))
      found.factor *= constantOf(step->getOperand(1)).value_or(0);
    else if (!isa<arith::ExtFOp>(step))
      return std::nullopt;
    found.input = readThrough({source, found.input.view});
  }
  Type type = getElementTypeOrSelf(found.input.tensor);
  if (!(type.isF16() || type.isBF16()) ||
      !(std::abs(std::log2(found.factor)) <= std::log2(largestFactor)))
    return std::nullopt;
  return found;
}

void narrowOperands(ContractOp op) {
  ContractionParts parts(op);
  if (parts.operands.size() != 2 || parts.schedule || parts.grouped ||
      !llvm::all_of(op.getInputs(),
                    [](Value x) { return getElementTypeOrSelf(x).isF32(); }))
    return;
  std::optional<Narrowed> left = beforeWidening(parts.operands[0]),
                          right = beforeWidening(parts.operands[1]);
  if (!left || !right ||
      getElementTypeOrSelf(left->input.tensor) !=
          getElementTypeOrSelf(right->input.tensor))
    return;
  op.getInputsMutable().assign({left->input.tensor, right->input.tensor});
  op.setFactorViewsAttr(
      getViewsAttr(op.getContext(), {left->input.view, right->input.view}));
  op.setTf32(false);
  Block &body = op.getEpilogue().front();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
  Value sum = body.getArgument(0),
        scaled = (Real{builder, sum} * (left->factor * right->factor)).value;
  if (scaled != sum)
    sum.replaceAllUsesExcept(scaled, scaled.getDefiningOp());
}

} // namespace gemcut::views
