#include "Hoisting.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::hoisting {

SmallVector<ContractOp> gemmsIn(Block &block) {
  return llvm::filter_to_vector(block.getOps<ContractOp>(), [](ContractOp op) {
    return op.getInputs().size() == 2 && !isEmpty(op) &&
           !op.getScheduleAttr() && !op.getPaired() && !firstOf(op);
  });
}

ImplicitLocOpBuilder builderBefore(ContractOp op) {
  ContractOp start = op;
  for (Operation *at = op->getPrevNode(); at; at = at->getPrevNode()) {
    if (isa<PrologueOp>(at))
      continue;
    auto earlier = dyn_cast<ContractOp>(at);
    if (!earlier || !((earlier.getGrouped() && start.getGrouped()) ||
                      (start.getDisjoint() &&
                       llvm::equal(start.getInto(), earlier.getResults()))))
      break;
    start = earlier;
  }
  return {op.getLoc(), start};
}

Value recompute(OpBuilder &builder, Value scalar, IRMapping &mapping) {
  if (Operation *step = scalar.getDefiningOp(); !mapping.contains(scalar)) {
    for (Value operand : step->getOperands())
      recompute(builder, operand, mapping);
    builder.clone(*step, mapping);
  }
  return mapping.lookup(scalar);
}

Compact::Compact(const View &view, function_ref<bool(unsigned)> kept) {
  std::array<Sizes, 3> extents = view.extents;
  for (Group group : allGroups)
    for (auto [digit, extent] : llvm::zip(view.digitsOf(group), extents[group]))
      if (!kept(digit))
        extent = 1;
  own = spread = View::packed(extents);
  spread.extents = view.extents;
  for (unsigned digit : llvm::reverse(llvm::seq(view.numDigits())))
    if (!kept(digit))
      spread.axes.erase(&spread.axes[digit]);
}

RankedTensorType Compact::typeOf(Type element) const {
  return getTensorType(own.sizes(), element);
}

Value addEpilogueOperand(ContractOp op, ContractionParts &parts,
                         const Input &input) {
  parts.epilogueOperands.push_back(input);
  return op.getEpilogue().addArgument(
      withoutSign(getElementTypeOrSelf(input.tensor)), op.getLoc());
}

ContractOp replaceAndTidy(ContractOp op, ContractionParts parts) {
  Block &body = op.getEpilogue().front();
  views::eraseDeadOps(body);
  for (unsigned number = parts.epilogueOperands.size(); number > 0; --number) {
    if (!body.getArgument(number).use_empty())
      continue;
    body.eraseArgument(number);
    parts.epilogueOperands.erase(&parts.epilogueOperands[number - 1]);
  }
  return parts.replace(op);
}

} // namespace gemcut::hoisting
