// GEMM and convolution.

#include "Lowerings.h"
#include "Views.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::ir {

static bool mayHoldGradients(GemmOp op) { return op.getKeepSubnormals(); }
static bool mayHoldGradients(ConvOp op) {
  return op.getKeepSubnormals() || op.getDirection() != Direction::Forward;
}

template <typename SourceOp>
static ContractionParts partsOf(SourceOp source, const ContractionViews &views,
                                Value into) {
  ContractionParts parts;
  for (auto [operand, view] : llvm::zip(source->getOperands(), views.operands))
    parts.operands.push_back({operand, alignedFor(source, view)});
  parts.outputs = {
      {source->getResult(0).getType(), alignedFor(source, views.output), into}};
  parts.tf32 = source.getTf32();
  parts.keepSubnormals =
      mayHoldGradients(source) &&
      llvm::any_of(source->getOperands().take_front(2), [](Value operand) {
        return getElementTypeOrSelf(operand).isF16();
      });

  if (llvm::any_of(views.operands, [](const View &view) {
        return view.asBatch().size(Batch) == 0;
      }))
    parts.operands.clear();
  return parts;
}

/// The result is alpha * sum + beta * the epilogue operand, if there is one.
static Value createWithEpilogue(Operation *source, ContractionParts parts,
                                double alpha = 1, double beta = 0) {
  views::orient(parts);
  Type accumulatorType = accumulatorTypeOf(source->getOperand(0).getType(),
                                           source->getOperand(1).getType());
  bool isNarrow = accumulatorType.isF32() &&
                  !getElementTypeOrSelf(source->getResult(0)).isF64();
  auto scale = [&](ImplicitLocOpBuilder &builder, ValueRange terms) -> Results {
    bool hasProducts = !parts.operands.empty();
    if ((alpha == 1 || !hasProducts) && terms.size() == 1)
      return {terms[0]};
    Type type = isNarrow ? accumulatorType : builder.getF64Type();
    auto term = [&](unsigned number, double weight) {
      return Real{builder, convertScalar(builder, terms[number], type)} *
             weight;
    };
    // Adding an empty sum would turn -0 into 0.
    if (!hasProducts)
      return {term(1, beta).value};
    Real sum = term(0, alpha);
    return {terms.size() == 1 ? sum.value : (sum + term(1, beta)).value};
  };
  return createContraction(source, parts, accumulatorType, scale).getResult(0);
}

/// bf16 has the range of a scale, and the precision of every narrow type.
static Value applyScales(GemmOp op, Value operand, Value scales,
                         const View &view) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type wide = builder.getBF16Type();
  PrologueOp prologue =
      createPrologue(builder, operand, {{scales, alignedFor(op, view)}}, wide);
  ValueRange elements =
      startBody(builder, prologue.getBody(), prologue->getOperandTypes());
  YieldOp::create(builder, arith::ScalingExtFOp::create(
                               builder, wide, elements[0], elements[1], nullptr)
                               .getResult());
  return prologue;
}

Results lower(GemmOp op) {
  double alpha = op.getAlpha().convertToDouble();
  double beta = op.getC() ? op.getBeta().convertToDouble() : 0;
  ContractionParts parts =
      partsOf(op, viewsOf(op), op.getInPlace() ? op.getC() : Value());
  if (alpha == 0)
    parts.operands.clear();
  for (auto [operand, scales] :
       llvm::zip(parts.operands, std::array{op.getAScales(), op.getBScales()}))
    if (scales)
      operand.tensor = applyScales(op, operand.tensor, scales,
                                   scalesViewOf(operand.view, scales));
  for (auto [operand, isTransposed] :
       llvm::zip(parts.operands, std::array{op.getTransA(), !op.getTransB()}))
    if (auto quantized = operand.tensor.getDefiningOp<DequantizeOp>()) {
      if (op.getSizes() && op.getLimits() != Limits::Ragged)
        throwBadInput(
            "cannot have a quantised operand and m, n or k on the device");
      operand.tensor =
          dequantizeOnLoad(op, quantized, operand.view, isTransposed);
    }
  if (!parts.operands.empty())
    gatherOnLoad(op, parts.operands[0]);
  if (beta != 0)
    parts.epilogueOperands = {{op.getC(), addendViewOf(op)}};
  parts.sizes = op.getSizes();
  parts.limits = op.getLimits();
  parts.grouped = op.getGrouped() && !parts.operands.empty();
  return {createWithEpilogue(op, parts, alpha, beta)};
}

Results lower(ConvOp op) {
  Value result;
  for (const ContractionViews &views : viewsOf(op)) {
    ContractionParts parts = partsOf(op, views, result);
    parts.disjoint = bool(result);
    result = createWithEpilogue(op, parts);
  }
  return {result};
}

} // namespace gemcut::ir
