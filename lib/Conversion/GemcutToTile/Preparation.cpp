// A launch must run every time if it touches storage that changes, and then all
// that it writes changes too. That also reaches earlier launches, such as the
// one that clears a tensor before this one updates it.

#include "Preparation.h"

using namespace mlir;
using gemcut::ir::ContractOp;

namespace gemcut::tile {

Value rootOf(Value tensor) {
  if (auto cast = tensor.getDefiningOp<ir::ReinterpretOp>())
    return rootOf(cast.getSource());
  auto op = tensor.getDefiningOp<ContractOp>();
  if (!op)
    return tensor;
  unsigned number = cast<OpResult>(tensor).getResultNumber();
  return number < op.getInto().size() ? rootOf(op.getInto()[number]) : tensor;
}

static bool readsSizes(Operation *op) {
  bool found = !op->getRegion(0).getOps<ir::SizeOp>().empty();
  op->getAttrDictionary().walk(
      [&](ir::ViewAttr view) { found |= !view.getValue().isStatic(); });
  return found || llvm::any_of(op->getOperands(), [](Value operand) {
           auto prologue = operand.getDefiningOp<ir::PrologueOp>();
           return prologue && readsSizes(prologue);
         });
}

static bool canPrepare(const PlannedLaunch &launch) {
  auto first = dyn_cast<ContractOp>(launch.op);
  return first && llvm::none_of(ir::launchFrom(first), readsSizes) &&
         llvm::all_of(launch.tensors, [](Value tensor) {
           return cast<ShapedType>(tensor.getType()).hasStaticShape();
         });
}

static SmallVector<Value> writtenBy(Operation *first) {
  auto contraction = dyn_cast<ContractOp>(first);
  if (!contraction)
    return first->getResults();
  SmallVector<Value> written;
  for (ContractOp member : ir::launchFrom(contraction)) {
    llvm::append_range(written, member.getResults());
    if (member.getScratch())
      written.push_back(member.getScratch());
  }
  return written;
}

void markPreparation(MutableArrayRef<PlannedLaunch> launches,
                     function_ref<bool(Value)> changes) {
  DenseMap<Value, SmallVector<PlannedLaunch *>> users;
  SmallVector<PlannedLaunch *> repeated;
  for (PlannedLaunch &launch : launches) {
    auto roots = llvm::map_range(launch.tensors, rootOf);
    for (Value root : roots)
      users[root].push_back(&launch);
    launch.prepares = canPrepare(launch) && llvm::none_of(roots, changes);
    if (!launch.prepares)
      repeated.push_back(&launch);
  }
  while (!repeated.empty())
    for (Value written : writtenBy(repeated.pop_back_val()->op))
      for (PlannedLaunch *user : std::exchange(users[rootOf(written)], {}))
        if (std::exchange(user->prepares, false))
          repeated.push_back(user);
}

} // namespace gemcut::tile
