// Builds and verifies contractions and their prologues.

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Verifiers.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace gemcut::ir {

ContractionParts::ContractionParts(ContractOp op)
    : combiner(op.getCombiner()), sizes(op.getSizes()),
      scratch(op.getScratch()), limits(op.getLimits()),
      slices(static_cast<int64_t>(op.getSlices())), tf32(op.getTf32()),
      keepSubnormals(op.getKeepSubnormals()), grouped(op.getGrouped()),
      disjoint(op.getDisjoint()), repacked(op.getRepacked()),
      paired(op.getPaired()), schedule(op.getScheduleAttr()) {
  for (auto [operand, view] :
       llvm::zip(op.getInputs(), viewsIn(op.getFactorViews())))
    operands.push_back({operand, view});
  for (auto [operand, view] :
       llvm::zip(op.getEpilogueOperands(), viewsIn(op.getExtraViewsAttr())))
    epilogueOperands.push_back({operand, view});
  for (auto [type, view] :
       llvm::zip(op.getResultTypes(), viewsIn(op.getViews())))
    outputs.push_back({type, view});
  for (auto [output, into] : llvm::zip(outputs, op.getInto()))
    output.into = into;
  if (ArrayAttr reductions = op.getFoldsAttr())
    for (auto [output, reduction] :
         llvm::zip(llvm::reverse(outputs), llvm::reverse(reductions)))
      output.reduction = cast<ReductionAttr>(reduction);
}

ContractOp ContractionParts::create(OpBuilder &builder,
                                    Location location) const {
  auto viewsOf = [&](const auto &parts) {
    return getViewsAttr(
        builder.getContext(),
        llvm::map_to_vector<2>(parts, [](const auto &x) { return x.view; }));
  };
  auto tensorsOf = [](ArrayRef<Input> inputs) {
    return llvm::map_to_vector(inputs, std::mem_fn(&Input::tensor));
  };
  SmallVector<Type> types;
  SmallVector<Value> into;
  SmallVector<Attribute> reductions;
  for (const Output &output : outputs) {
    types.push_back(output.type);
    if (output.into)
      into.push_back(output.into);
    if (output.reduction)
      reductions.push_back(output.reduction);
  }
  return ContractOp::create(
      builder, location, types, tensorsOf(operands), viewsOf(operands),
      tensorsOf(epilogueOperands),
      epilogueOperands.empty() ? nullptr : viewsOf(epilogueOperands), into,
      viewsOf(outputs),
      reductions.empty() ? nullptr : builder.getArrayAttr(reductions), combiner,
      sizes, limits, slices, tf32, keepSubnormals, grouped, disjoint, repacked,
      paired, scratch, schedule);
}

ContractOp ContractionParts::replace(ContractOp op) const {
  OpBuilder builder(op);
  ContractOp successor = create(builder, op.getLoc());
  successor->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  successor.getEpilogue().takeBody(op.getEpilogue());
  op->replaceAllUsesWith(successor);
  op.erase();
  return successor;
}

bool isEmpty(ContractOp op) {
  return viewsIn(op.getViews())[0].asBatch().size(Batch) == 0;
}

/// Null unless only prologues lie between the two.
static ContractOp nextContraction(ContractOp op) {
  Operation *after = op->getNextNode();
  while (isa_and_present<PrologueOp>(after))
    after = after->getNextNode();
  return dyn_cast_if_present<ContractOp>(after);
}

/// The phase that follows `op`, or null.
static ContractOp nextPhase(ContractOp op) {
  ContractOp next = nextContraction(op);
  auto isPlainGemm = [](ContractOp phase) {
    return phase.getInputs().size() == 2 && !phase.getGrouped() &&
           !phase.getSizes() && phase.getSlices() == 1 && !isEmpty(phase);
  };
  bool follows =
      next && next.getDisjoint() && isPlainGemm(op) && isPlainGemm(next) &&
      llvm::equal(op.getResults(), next.getInto()) &&
      llvm::all_of(op.getResults(), [](Value x) { return x.hasOneUse(); });
  return follows ? next : nullptr;
}

SmallVector<ContractOp> phasesFrom(ContractOp op) {
  SmallVector<ContractOp> phases = {op};
  if (!op.getInto().empty())
    if (auto before = op.getInto()[0].getDefiningOp<ContractOp>();
        before && nextPhase(before) == op)
      return phases;
  while (ContractOp next = nextPhase(phases.back()))
    phases.push_back(next);
  return phases;
}

ContractOp secondOf(ContractOp op) {
  return op.getPaired() ? nextContraction(op) : nullptr;
}

ContractOp firstOf(ContractOp op) {
  Operation *before = op->getPrevNode();
  while (isa_and_present<PrologueOp>(before))
    before = before->getPrevNode();
  auto first = dyn_cast_if_present<ContractOp>(before);
  return first && first.getPaired() ? first : nullptr;
}

SmallVector<ContractOp> launchFrom(ContractOp op) {
  if (ContractOp second = secondOf(op))
    return {op, second};
  if (ScheduleAttr schedule = op.getScheduleAttr();
      schedule && schedule.getValue().joinsPhases)
    return llvm::to_vector(
        ArrayRef<ContractOp>(phasesFrom(op)).take_while([&](ContractOp phase) {
          return phase.getScheduleAttr() == schedule;
        }));
  SmallVector<ContractOp> members = {op};
  for (Operation *next = op->getNextNode(); next && op.getGrouped();
       next = next->getNextNode()) {
    if (isa<PrologueOp>(next))
      continue;
    auto member = dyn_cast<ContractOp>(next);
    if (!member || !member.getGrouped() || isEmpty(member))
      break;
    members.push_back(member);
  }
  return members;
}

static LogicalResult verifyShapes(ContractOp op,
                                  const ContractionParts &parts) {
  const View &output = parts.outputs[0].view;
  for (auto [operand, group] :
       llvm::zip(parts.operands, std::array{Rows, Cols})) {
    const View &view = operand.view;
    if (!output.size(Batch).isMultipleOf(parts.slices) ||
        view.size(Batch) != output.size(Batch) / parts.slices ||
        view.size(Rows) != output.size(group))
      return op.emitOpError(
          "has an operand whose batch or rows do not match the "
          "result");
    if (view.size(Cols) != parts.operands[0].view.size(Cols) ||
        view.size(Cols) == 0)
      return op.emitOpError("needs operands with the same, non-zero k");
  }
  if (parts.operands.size() == 1 && output.size(Cols) != 1)
    return op.emitOpError("needs a result with one column to sum one operand");
  for (const ContractionParts::Input &operand : parts.epilogueOperands)
    for (Group group : allGroups)
      if (operand.view.size(group) != output.size(group))
        return op.emitOpError(
            "has an epilogue operand whose shape is not the result's");
  return success();
}

/// Some features need a kernel of their own kind.
static LogicalResult verifyFeatures(ContractOp op,
                                    const ContractionParts &parts) {
  bool reduces = bool(parts.outputs.back().reduction);
  bool reducesRows = !op.getEpilogue().getOps<ReduceRowOp>().empty();
  if (parts.slices > 1 &&
      (parts.operands.empty() || !parts.epilogueOperands.empty()))
    return op.emitOpError(
        "needs an operand, and no epilogue operands, to have slices");
  if (parts.slices > 1 && (reduces || parts.sizes || parts.grouped))
    return op.emitOpError(
        "cannot have slices with reductions, sizes or a group");
  if (ContractOp second = secondOf(op);
      parts.paired && (!second || second.getPaired() ||
                       second.getScheduleAttr() != parts.schedule))
    return op.emitOpError("is paired, so the next op must be a contraction "
                          "that has its schedule and is not paired itself");
  if (parts.scratch && !parts.scratch.hasOneUse())
    return op.emitOpError("must be the only user of its scratch");
  if (parts.operands.size() == 2 && parts.combiner != Combiner::Add)
    return op.emitOpError("can only add the products of two operands");
  if (reducesRows && (!parts.operands.empty() || parts.grouped))
    return op.emitOpError(
        "cannot reduce rows in a contraction with operands, or in a group");
  if (readsPositions(op.getEpilogue().front()) && !parts.operands.empty())
    return op.emitOpError("cannot have operands beside a lookup or a column");
  if (std::optional<std::string> fault = findLimitsFault(
          parts.limits, parts.sizes, parts.outputs[0].view.size(Batch)))
    return op.emitOpError(*fault);
  if (parts.sizes && (reduces || reducesRows))
    return op.emitOpError(
        "cannot have reductions with sizes that are read on the device");
  return success();
}

LogicalResult ContractOp::verifyRegions() {
  if (failed(verifyMatrixOperands(*this, getInputs(),
                                  viewsIn(getFactorViews()))) ||
      failed(verifyViews(*this, getEpilogueOperands().getTypes(),
                         viewsIn(getExtraViewsAttr()))) ||
      failed(verifyOutputs(*this, getResultTypes(), viewsIn(getViews()),
                           getFoldsAttr())))
    return failure();
  size_t reductions = getFoldsAttr() ? getFoldsAttr().size() : 0;
  if (getInto().size() + reductions > getNumResults() ||
      !llvm::equal(getInto().getTypes(),
                   getOutputs().take_front(getInto().size()).getTypes()))
    return emitOpError("must write into a tensor of its result's type");
  ContractionParts parts(*this);
  if (failed(reportErrors(*this, [&] { return verifyShapes(*this, parts); })) ||
      failed(reportErrors(*this, [&] { return verifyFeatures(*this, parts); })))
    return failure();

  Type accumulatorType = getEpilogue().getNumArguments()
                             ? getEpilogue().getArgument(0).getType()
                             : Type();
  if (!getInputs().empty())
    accumulatorType = accumulatorTypeOf(getInputs().front().getType(),
                                        getInputs().back().getType());
  else if (!accumulatorType ||
           !(accumulatorType.isF64() || accumulatorType.isSignlessInteger(32)))
    accumulatorType = Float32Type::get(getContext());
  return verifyArithmetic(*this, getEpilogue(), accumulatorType,
                          getEpilogueOperands().getTypes(), getResultTypes());
}

LogicalResult PrologueOp::verifyRegions() {
  ShapedType source = getSource().getType();
  if (source.clone(getType().getElementType()) != getType())
    return emitOpError("may change only the element type");
  if (isPacked(elementTypeOf(getType())))
    return emitOpError("cannot give a packed type");
  if (!getBody().getOps<ReduceRowOp>().empty())
    return emitOpError("cannot reduce rows");
  if (getGathers() &&
      (getPrologueOperands().empty() || isPacked(elementTypeOf(source)) ||
       elementTypeOf(getOperands().back().getType()) != ElementType::I32 ||
       getBody().getNumArguments() == 0 ||
       !getBody().getArguments().back().use_empty()))
    return emitOpError(
        "gathers, so it needs a source that is not packed, and a "
        "last operand of i32 that its body does not use");
  if (getInterleaved() && !source.getElementType().isInteger(4))
    return emitOpError("can only have integers of four bits interleaved");
  if (getPieces() &&
      (getNumOperands() != 3 || !getType().getElementType().isF32() ||
       !llvm::all_of(getOperandTypes(), [](Type type) {
         return elementTypeOf(type) == ElementType::BF16;
       })))
    return emitOpError("must join three pieces of bf16 into an f32");
  for (Value operand : getOperands())
    if (operand.getDefiningOp<PrologueOp>())
      return emitOpError("cannot read another prologue");
  if (failed(verifyViews(*this, getPrologueOperands().getTypes(),
                         viewsIn(getExtraViewsAttr()))))
    return failure();
  return verifyArithmetic(*this, getBody(), source,
                          getPrologueOperands().getTypes(), Type(getType()));
}

bool readsPositions(Block &body) {
  return llvm::any_of(body, llvm::IsaPred<LookupOp, ColumnOp>);
}

bool isLookedUp(Value element) {
  return llvm::any_of(element.getUsers(), [&](Operation *user) {
    auto lookup = dyn_cast<LookupOp>(user);
    return lookup && lookup.getElement() == element;
  });
}

LogicalResult LookupOp::verify() {
  auto element = dyn_cast<BlockArgument>(getElement());
  if (!element || element.getOwner() != (*this)->getBlock() ||
      (isa<ContractOp>((*this)->getParentOp()) && element.getArgNumber() == 0))
    return emitOpError("must take the element of an epilogue operand");
  return success();
}

LogicalResult ReinterpretOp::verify() {
  auto bitsIn = [](ShapedType type) -> std::optional<int64_t> {
    if (!type.hasStaticShape())
      return std::nullopt;
    return spanOf(type).staticValue() * bitsOf(elementTypeOf(type));
  };
  if (!bitsIn(getType()) || bitsIn(getType()) != bitsIn(getSource().getType()))
    return emitOpError("needs static shapes with the same number of bits");
  if (getSource().getDefiningOp<PrologueOp>())
    return emitOpError("cannot read a prologue");
  return success();
}

} // namespace gemcut::ir
