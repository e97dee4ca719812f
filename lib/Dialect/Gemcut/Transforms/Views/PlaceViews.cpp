// Leaves a function nothing but contractions: their inputs read through what
// only moves elements, and the rest of that is copied.

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"

namespace gemcut {
#define GEN_PASS_DEF_PLACEVIEWS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;
using namespace gemcut::ir;
using namespace gemcut::views;

namespace {

/// `views` has one for each of `tensors`.
ArrayAttr foldAllViews(MutableOperandRange tensors, ArrayAttr views) {
  if (!views)
    return views;
  SmallVector<View, 2> all = viewsIn(views);
  for (auto [tensor, view] : llvm::zip(tensors, all)) {
    Input input = readThrough({tensor.get(), view});
    tensor.set(input.tensor);
    view = input.view;
  }
  return getViewsAttr(views.getContext(), all);
}

/// Whether `prologue` turns `element`, which may be null, into zero. It does so
/// with a zero point.
bool givesZero(PrologueOp prologue, Attribute element) {
  Block &body = prologue.getBody().front();
  DenseMap<Value, Attribute> known = {{body.getArgument(0), element}};
  for (Operation &step : body.without_terminator()) {
    auto operands = llvm::map_to_vector(
        step.getOperands(), [&](Value scalar) { return known.lookup(scalar); });
    SmallVector<OpFoldResult> results;
    if (llvm::is_contained(operands, nullptr) ||
        failed(step.fold(operands, results)) || results.empty())
      return false;
    auto same = dyn_cast<Value>(results[0]);
    known[step.getResult(0)] =
        same ? known.lookup(same) : cast<Attribute>(results[0]);
  }
  return isZero(known.lookup(body.back().getOperand(0)));
}

void setSource(PrologueOp prologue, Value source) {
  prologue.getSourceMutable().set(source);
  prologue.getResult().setType(cast<ShapedType>(source.getType())
                                   .clone(prologue.getType().getElementType()));
}

/// The view of a gather must keep its axes, and these leave them right.
void skipReshapes(PrologueOp prologue) {
  for (Operation *op = prologue.getSource().getDefiningOp();
       op && isReshape(op) && isPlain(op->getResult(0)) &&
       isPlain(op->getOperand(0));
       op = prologue.getSource().getDefiningOp())
    setSource(prologue, op->getOperand(0));
}

/// Exporters broadcast a linear layer's weights over the batch. That batch
/// makes further rows instead.
void shareWeights(ContractionParts &parts) {
  auto isShared = [](const Input &operand) {
    return operand.view.size(Batch) != 1 && operand.view.broadcasts(Batch) &&
           isConstant(operand.tensor);
  };
  if (llvm::any_of(parts.operands, [](const Input &operand) {
        return operand.tensor.getDefiningOp<PrologueOp>();
      }))
    return;
  if (isShared(parts.operands[0]))
    transpose(parts);
  if (!isShared(parts.operands[1]))
    return;
  auto joinRows = [](View &view) {
    view.extents[Rows].insert(view.extents[Rows].begin(),
                              view.extents[Batch].begin(),
                              view.extents[Batch].end());
    view.extents[Batch].clear();
  };
  for (View &weights = parts.operands[1].view; !weights.extents[Batch].empty();)
    weights.eraseDigit(0);
  joinRows(parts.operands[0].view);
  for (Input &operand : parts.epilogueOperands)
    joinRows(operand.view);
  for (ContractionParts::Output &output : parts.outputs)
    joinRows(output.view);
}

void foldInputViews(ContractOp op) {
  ContractionParts parts(op);
  for (Input &operand : parts.operands) {
    auto prologue = operand.tensor.getDefiningOp<PrologueOp>();
    if (!prologue) {
      operand = readThrough(operand, parts.combiner);
      continue;
    }
    prologue.setExtraViewsAttr(foldAllViews(
        prologue.getPrologueOperandsMutable(), prologue.getExtraViewsAttr()));
    if (!prologue->hasOneUse())
      continue;
    if (prologue.getGathers()) {
      skipReshapes(prologue);
      continue;
    }
    // What is masked is zero behind the prologue, which does not run there.
    Input source = readThrough({prologue.getSource(), operand.view},
                               [&](Attribute padding) {
                                 return parts.combiner == Combiner::Add &&
                                        givesZero(prologue, padding);
                               });
    setSource(prologue, source.tensor);
    operand.view = source.view;
  }
  // A lookup's offsets are those of its tensor as it is.
  for (auto [operand, element] :
       llvm::zip(parts.epilogueOperands,
                 op.getEpilogue().getArguments().drop_front()))
    if (!isLookedUp(element))
      operand = readThrough(operand);
  if (parts.operands.size() == 2 && !op.getFoldsAttr() && !parts.grouped &&
      !parts.schedule && !parts.sizes)
    shareWeights(parts);
  // An epilogue may have transposed the result.
  if (parts.operands.size() == 2 && !op.getFoldsAttr() && !parts.grouped &&
      !parts.schedule)
    orient(parts);
  parts.replace(op);
}

/// Makes the contractions that build one tensor, piece by piece.
class Copier {
public:
  Copier(Operation *before, Value like)
      : builder(before->getLoc(), before),
        type(cast<ShapedType>(like.getType())),
        alignment(alignmentOf(before->getParentOp())) {}

  View all(Value tensor) const {
    return viewOfAll(cast<ShapedType>(tensor.getType()), alignment);
  }
  /// Where `piece` goes, if it starts at `offsets`.
  View box(Value piece, ArrayRef<SizeSum> offsets) const;

  void copy(const Input &source, const View &to) { add({source}, to, {}); }
  /// Makes the contraction that gives `piece` write it at `offsets`, if nothing
  /// else needs it.
  bool redirect(Value piece, ArrayRef<SizeSum> offsets);
  void fill(TypedAttr number) { add({}, viewOfAll(type, alignment), number); }

  Value result;

private:
  void add(ArrayRef<Input> source, const View &to, TypedAttr number);

  ImplicitLocOpBuilder builder;
  ShapedType type;
  int64_t alignment;
};

View Copier::box(Value piece, ArrayRef<SizeSum> offsets) const {
  View view = all(piece);
  for (auto [axis, offset, size, stride] :
       llvm::zip(view.axes, offsets, sizesOf(type), stridesOf(type)))
    axis = {axis.coefficients, offset, size, stride};
  return view;
}

bool Copier::redirect(Value piece, ArrayRef<SizeSum> offsets) {
  auto op = piece.getDefiningOp<ContractOp>();
  if (!op || !piece.hasOneUse() || op.getNumResults() != 1 ||
      !op.getInto().empty() || op.getFoldsAttr() || op.getSizes() ||
      op.getGrouped() || op.getPaired() || firstOf(op) ||
      op.getScheduleAttr() || isEmpty(op) ||
      (result && !result.getDefiningOp()->isBeforeInBlock(op)))
    return false;
  ContractionParts parts(op);
  std::optional<View> view = placeAt(
      parts.outputs[0].view, cast<ShapedType>(piece.getType()), type, offsets);
  if (!view)
    return false;
  parts.outputs = {{type, *view, result}};
  result = parts.replace(op).getResult(0);
  return true;
}

void Copier::add(ArrayRef<Input> source, const View &to, TypedAttr number) {
  ContractionParts parts;
  parts.epilogueOperands.assign(source);
  parts.outputs = {{type, to, result}};
  OpBuilder::InsertionGuard guard(builder);
  ContractOp op = parts.create(builder, builder.getLoc());
  SmallVector<Type> types = {builder.getF32Type()};
  llvm::append_range(types, op.getEpilogueOperands().getTypes());
  Value element = startBody(builder, op.getEpilogue(), types).back();
  if (number)
    element = arith::ConstantOp::create(builder, number);
  YieldOp::create(builder, element);
  result = op.getResult(0);
}

/// The result of `op`, from contractions before it, or null.
Value rebuild(Operation *op) {
  Value result = op->getResult(0), source = op->getOperand(0);
  Copier copier(op, result);
  auto type = cast<ShapedType>(result.getType());
  if (Input read = readThrough({result, copier.all(result)});
      read.tensor != result) {
    copier.copy(read, copier.all(result));
  } else if (spanOf(type) == 0) {
    copier.fill(Builder(op).getZeroAttr(type.getElementType()));
  } else if (isReshape(op) && isPlain(result)) {
    View from = copier.all(source);
    View to = View::packed(from.extents);
    to.alignment = from.alignment;
    copier.copy({source, from}, to);
  } else if (auto pad = dyn_cast<tensor::PadOp>(op)) {
    auto lows = valuesOf(pad.getMixedLowPad());
    if (!lows || !paddingOf(pad))
      return {};
    copier.fill(paddingOf(pad));
    copier.copy({source, copier.all(source)}, copier.box(source, *lows));
  } else if (auto concat = dyn_cast<tensor::ConcatOp>(op)) {
    using Piece = std::pair<Value, SmallVector<SizeSum>>;
    SmallVector<Piece, 0> pieces;
    SmallVector<SizeSum> offsets(type.getRank());
    for (Value piece : concat.getInputs()) {
      pieces.emplace_back(piece, offsets);
      offsets[concat.getDim()] += sizesOf(piece.getType())[concat.getDim()];
    }
    llvm::erase_if(pieces, [&](const Piece &piece) {
      return copier.redirect(piece.first, piece.second);
    });
    for (const auto &[piece, start] : pieces)
      copier.copy({piece, copier.all(piece)}, copier.box(piece, start));
  } else if (auto insert = dyn_cast<tensor::InsertSliceOp>(op)) {
    std::optional<View> to =
        embed(copier.all(source), insert.getSourceType(), type, op);
    if (!to)
      return {};
    if (Value rest = insert.getDest(); !rest.getDefiningOp<tensor::EmptyOp>())
      copier.copy({rest, copier.all(rest)}, copier.all(rest));
    copier.copy({source, copier.all(source)}, *to);
  }
  return copier.result;
}

/// Gives a reshape's type to the result that nothing else uses.
bool retypeSource(Operation *reshape) {
  auto source = dyn_cast<OpResult>(reshape->getOperand(0));
  auto op = source ? dyn_cast<ContractOp>(source.getOwner()) : nullptr;
  if (!op || !source.hasOneUse() || !isPlain(source) ||
      !isPlain(reshape->getResult(0)) ||
      source.getResultNumber() < op.getInto().size())
    return false;
  source.setType(reshape->getResult(0).getType());
  reshape->replaceAllUsesWith(ValueRange(source));
  return true;
}

LogicalResult place(Operation *op) {
  if (!hasKnownSizes(op))
    return op->emitOpError("cannot be compiled: its sizes are not known");
  if (isReshape(op) && retypeSource(op))
    return success();
  Value copy = rebuild(op);
  if (!copy)
    return op->emitOpError("cannot be compiled: its offsets, sizes and padding "
                           "must be constants, and its result packed");
  op->replaceAllUsesWith(ValueRange(copy));
  op->erase();
  return success();
}

/// Each result gets a buffer of its own.
void copyRepeatedResults(Operation *terminator) {
  DenseSet<Value> returned;
  for (OpOperand &operand : terminator->getOpOperands()) {
    Value value = operand.get();
    auto type = dyn_cast<RankedTensorType>(value.getType());
    bool isComputed =
        isa<OpResult>(value) && !matchPattern(value, m_Constant());
    if (!type || !hasKnownSizes(type) ||
        (isComputed && returned.insert(value).second))
      continue;
    Copier copier(terminator, value);
    copier.copy({value, copier.all(value)}, copier.all(value));
    operand.set(copier.result);
  }
}

LogicalResult placeViews(Block &block) {
  copyRepeatedResults(block.getTerminator());
  // Backwards, so that an op is copied only if no later one reads through it.
  for (Operation *next = block.getTerminator(); next->getPrevNode();) {
    Operation *op = next->getPrevNode();
    if (isOpTriviallyDead(op)) {
      op->erase();
    } else if (rearranges(op)) {
      if (failed(place(op)))
        return failure();
    } else {
      if (auto contraction = dyn_cast<ContractOp>(op))
        foldInputViews(contraction);
      else if (auto attention = dyn_cast<AttendOp>(op))
        readThrough(attention);
      next = next->getPrevNode();
    }
  }
  return verify(block.getParentOp());
}

struct PlaceViewsPass : gemcut::impl::PlaceViewsBase<PlaceViewsPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), placeViews)))
      signalPassFailure();
  }
};

} // namespace
