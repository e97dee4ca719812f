// Only a contraction of no operands can load from computed places. So each
// lookup gets one, with the elementwise ops behind it that need nothing else
// which is late. The four corners of a bilinear resize then share a kernel.

#include "Fusion.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::fusion {
namespace {

bool isElementwise(Operation *op) {
  return LoopNest::classof(op) && !LoopNest(op).combiner();
}

bool looksUp(Operation *op) {
  return isElementwise(op) && op->getNumRegions() == 1 &&
         readsPositions(op->getRegion(0).front());
}

/// Leaves a table's view only the alignment that any of its offsets keeps.
void alignTables(ContractOp op, ArrayRef<Read> inputs) {
  SmallVector<View, 2> views = viewsIn(op.getExtraViewsAttr());
  for (auto [element, input, view] :
       llvm::zip(op.getEpilogue().getArguments().drop_front(), inputs, views)) {
    Type type = input.value.getType();
    for (auto [dimension, size, stride] :
         llvm::zip(input.dimensions, sizesOf(type), stridesOf(type)))
      if (isLookedUp(element) && dimension == Read::fixed && size != 1)
        view.alignment = std::gcd(view.alignment,
                                  stride.coefficient() * elementBytesOf(type));
  }
  op.setExtraViewsAttr(getViewsAttr(op.getContext(), views));
}

} // namespace

void fuseLookups(Block &block) {
  // What is stored before a lookup can run, or follows from a GEMM or a
  // reduction, cannot be computed again beside it.
  DenseSet<Value> tables, late;
  SetVector<Operation *> members;
  for (Operation &op : block)
    if (looksUp(&op))
      for (BlockArgument element : op.getRegion(0).getArguments())
        if (isLookedUp(element))
          tables.insert(op.getOperand(element.getArgNumber()));
  if (tables.empty())
    return;
  auto isMember = [&](Value value) {
    return members.contains(value.getDefiningOp()) && !tables.contains(value);
  };
  for (Operation &op : block) {
    auto contraction = dyn_cast<ContractOp>(op);
    bool isLate = (contraction && !contraction.getInputs().empty()) ||
                  isa<AttendOp>(op) ||
                  (LoopNest::classof(&op) && !isElementwise(&op)) ||
                  llvm::any_of(op.getOperands(),
                               [&](Value x) { return late.contains(x); });
    auto isAsLarge = [&](Value operand) {
      return !isMember(operand) ||
             productOf(sizesOf(operand.getType())) ==
                 productOf(sizesOf(op.getResult(0).getType()));
    };
    if (looksUp(&op) ||
        (!isLate && isElementwise(&op) && op.getNumResults() == 1 &&
         hasStorableElements(op.getResult(0)) &&
         llvm::any_of(op.getOperands(), isMember) &&
         llvm::all_of(op.getOperands(), isAsLarge)))
      members.insert(&op);
    else if (isLate)
      late.insert_range(op.getResults());
  }

  auto placement = [&](const Read &read) -> std::optional<Dimensions> {
    Operation *op = read.value.getDefiningOp();
    bool isIndex = getElementTypeOrSelf(read.value).isInteger() &&
                   isElementwise(op) && !late.contains(read.value);
    if (tables.contains(read.value) || !(members.contains(op) || isIndex))
      return std::nullopt;
    return LoopNest(op).loopsFor(read);
  };
  for (Operation *op : members)
    for (OpResult result : op->getResults()) {
      bool isTable = tables.erase(result);
      if (!isTable && llvm::all_of(result.getUsers(), [&](Operation *user) {
            return members.contains(user);
          }))
        continue;
      Expression expression(placement);
      ContractOp stored = store(result, expression);
      if (stored.getExtraViewsAttr())
        alignTables(stored, expression.inputs());
    }
  views::eraseDeadOps(block);
}

} // namespace gemcut::fusion
