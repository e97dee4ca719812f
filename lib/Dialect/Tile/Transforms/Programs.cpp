#include "gemcut/Dialect/Tile/Transforms/Programs.h"

#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Tile/Transforms/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace gemcut::tile {

LogicalResult forEachKernel(
    ModuleOp module,
    function_ref<LogicalResult(KernelOp, const target::Chip &)> visit) {
  const target::Chip *chip = targetOf(module);
  if (!chip)
    return failure();
  SmallVector<KernelOp> kernels;
  module.walk<WalkOrder::PreOrder>([&](KernelOp kernel) {
    kernels.push_back(kernel);
    return WalkResult::skip();
  });
  for (KernelOp kernel : kernels)
    if (failed(reportErrors(kernel, [&] { return visit(kernel, *chip); })))
      return failure();
  return success();
}

SmallVector<CopyGroup> copyGroupsIn(Block &program) {
  SmallVector<CopyGroup> groups;
  for (CopyOp copy : collect<CopyOp>(program)) {
    Operation *before = copy->getPrevNode();
    while (before && (isa<LoadOp>(before) ||
                      isa<arith::ArithDialect>(before->getDialect())))
      before = before->getPrevNode();
    if (auto last = dyn_cast_if_present<CopyOp>(before);
        !last || last.getShares() != copy.getShares())
      groups.emplace_back();
    groups.back().push_back(copy);
  }
  return groups;
}

MbarriersOp barriersOf(Value ring) {
  for (Operation *user : ring.getUsers())
    if (auto barriers = dyn_cast<MbarriersOp>(user))
      return barriers;
  return {};
}

CursorOp cursorOf(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    Operation *loop = argument.getOwner()->getParentOp();
    size_t number = argument.getArgNumber() - carriedBy(loop)[0].getArgNumber();
    return cursorOf(initsOf(loop)[number].get());
  }
  Operation *op = value.getDefiningOp();
  unsigned number = cast<OpResult>(value).getResultNumber();
  if (isa<AdvanceOp, FetchOp, RefetchOp, RoundOp>(op))
    return cursorOf(op->getOperand(0));
  if (isa<ForOp, GridOp, JoinOp>(op))
    return cursorOf(initsOf(op)[number].get());
  if (isa<IfOp, SpreadOp>(op) &&
      number < yieldOf(op->getRegion(0)).getNumOperands())
    return cursorOf(yieldOf(op->getRegion(0)).getOperand(number));
  return dyn_cast<CursorOp>(op);
}

bool runsAtLeastOnce(ForOp loop) {
  auto grid = loop->getParentOfType<GridOp>();
  if (grid && grid.getSteps() &&
      loop.getCount() == grid.getBody()->getArgument(GridOp::StepCount))
    return true;
  std::optional<IndexRange> count = rangeOf(loop.getCount());
  return count && count->low >= 1;
}

bool runsOnlyOnce(ForOp loop) {
  std::optional<IndexRange> count = rangeOf(loop.getCount());
  return count && count->low == 1 && count->high == 1;
}

static Operation *createEmptyLike(OpBuilder &builder, Operation *model,
                                  ValueRange others, ValueRange inits) {
  SmallVector<Value> operands(others);
  llvm::append_range(operands, inits);
  Operation *loop = builder.insert(
      Operation::create(model->getLoc(), model->getName(), inits.getTypes(),
                        operands, model->getDiscardableAttrDictionary(),
                        model->getPropertiesStorage(), {}, 1));
  if (auto grid = dyn_cast<GridOp>(loop))
    grid.getProperties().operandSegmentSizes.back() = llvm::size(inits);
  return loop;
}

Operation *createLoopLike(OpBuilder &builder, Operation *model,
                          ValueRange others, ValueRange inits) {
  Operation *loop = createEmptyLike(builder, model, others, inits);
  SmallVector<Type> types(TypeRange(
      model->getRegion(0).getArguments().drop_back(model->getNumResults())));
  llvm::append_range(types, inits.getTypes());
  loop->getRegion(0).emplaceBlock().addArguments(
      types, SmallVector<Location>(types.size(), model->getLoc()));
  return loop;
}

Operation *carry(Operation *loop, ValueRange inits) {
  SmallVector<Value> all = OperandRange(initsOf(loop));
  ValueRange others = loop->getOperands().drop_back(all.size());
  llvm::append_range(all, inits);
  OpBuilder builder(loop);
  Operation *longer = createEmptyLike(builder, loop, others, all);
  Region &body = longer->getRegion(0);
  body.takeBody(loop->getRegion(0));
  for (Value init : inits)
    yieldOf(body).getValuesMutable().append(
        body.addArgument(init.getType(), init.getLoc()));
  loop->replaceAllUsesWith(longer->getResults().drop_back(inits.size()));
  loop->erase();
  return longer;
}

void setNext(Value carried, Value next) {
  auto argument = cast<BlockArgument>(carried);
  Operation *yield = argument.getOwner()->getTerminator();
  unsigned indices =
      argument.getOwner()->getNumArguments() - yield->getNumOperands();
  yield->setOperand(argument.getArgNumber() - indices, next);
}

/// Returns the value at the end of `block`.
static Value threadThrough(Block &block, Value variable, Value current,
                           function_ref<bool(Operation *)> isUpdate) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto isInside = [&](Operation *user) { return op.isAncestor(user); };
    auto updatesInside = [&](Operation *user) {
      return op.isProperAncestor(user) && isUpdate(user);
    };
    if (llvm::any_of(variable.getUsers(), updatesInside)) {
      Operation *loop = carry(&op, current);
      Value carried = carriedBy(loop).back();
      setNext(carried, threadThrough(*carried.getParentBlock(), variable,
                                     carried, isUpdate));
      current = loop->getResults().back();
    } else if (llvm::any_of(variable.getUsers(), isInside)) {
      variable.replaceUsesWithIf(
          current, [&](OpOperand &use) { return isInside(use.getOwner()); });
      if (isUpdate(&op))
        current = op.getResult(0);
    }
  }
  return current;
}

void threadThroughLoops(Value variable,
                        function_ref<bool(Operation *)> isUpdate) {
  threadThrough(*variable.getParentBlock(), variable, variable, isUpdate);
}

} // namespace gemcut::tile
