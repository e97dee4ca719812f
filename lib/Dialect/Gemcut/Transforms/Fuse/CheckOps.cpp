// Names every op that cannot be compiled, so that one attempt shows all that a
// model lacks.

#include "Fusion.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::fusion {

/// For what is known before expandMath has found the constant exponents.
static LogicalResult checkStep(Operation *step) {
  bool isTranscendental =
      isa_and_present<math::MathDialect>(step->getDialect()) &&
      !isa<math::AbsFOp, math::CeilOp, math::ClampFOp, math::CopySignOp,
           math::FloorOp, math::FmaOp, math::PowFOp, math::RoundOp,
           math::RoundEvenOp, math::RsqrtOp, math::SqrtOp, math::TruncOp>(step);
  Type type = step->getNumResults() == 1
                  ? getElementTypeOrSelf(step->getResult(0))
                  : Type();
  if (isa<arith::RemFOp>(step) || (isTranscendental && type && type.isF64()))
    return step->emitOpError("has no instruction or approximation for ")
           << type;
  return success();
}

static LogicalResult checkOp(Operation &op) {
  if (LoopNest::classof(&op)) {
    bool isValid = succeeded(LoopNest(&op).check());
    op.walk([&](Operation *step) { isValid &= succeeded(checkStep(step)); });
    return success(isValid);
  }
  if (ElementsAttr elements; matchPattern(&op, m_Constant(&elements)) &&
                             !uniformValueOf(op.getResult(0)))
    if (std::optional<std::string> fault = Contents::findFault(elements))
      return op.emitOpError("cannot be compiled: ") << *fault;
  // A scalar or a shape is a fault only of an op that still needs it.
  bool givesData =
      llvm::any_of(op.getResultTypes(), llvm::IsaPred<ShapedType>) &&
      op.getNumOperands() + op.getNumRegions() > 0 &&
      !isa<tensor::EmptyOp, tensor::FromElementsOp>(op);
  if (givesData && !views::rearranges(&op) &&
      !isa_and_present<ir::GemcutDialect>(op.getDialect()))
    return op.emitOpError("cannot be compiled: it is no contraction, nor an "
                          "elementwise op, a reduction or a view");
  return success();
}

LogicalResult checkOps(Block &block) {
  bool isValid = true;
  for (Operation &op : block)
    isValid &= succeeded(checkOp(op));
  return success(isValid);
}

} // namespace gemcut::fusion
