// Finds the ops behind a contraction, and moves them into its epilogue.

#include "Fusion.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Support/Error.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::fusion {

std::optional<View> redirect(View view, Type tensor, const Read &read) {
  Sizes shape = sizesOf(tensor), ownStrides = stridesOf(tensor);
  bool isEmpty = llvm::is_contained(shape, 0);
  // A diagonal moves along several of its dimensions at once.
  SmallVector<SizeSum> along(shape.size());
  for (auto [dimension, stride] :
       llvm::zip(read.dimensions, stridesOf(read.value.getType())))
    if (dimension != Read::fixed && shape[dimension] != 1 && !isEmpty)
      along[dimension] += stride;
  auto moves = [&] {
    return llvm::any_of(along, [](const SizeSum &step) { return step != 0; });
  };

  if (view.base != 0 && moves())
    return std::nullopt;
  view.base = 0;
  view.terms.clear();
  for (Axis &axis : view.axes) {
    SizeSum stride;
    for (size_t i : llvm::seq(shape.size()))
      if (axis.stride != 0 && shape[i] == axis.size &&
          ownStrides[i] == axis.stride)
        stride += std::exchange(along[i], 0);
    axis.stride = stride.factored();
  }
  return moves() ? std::nullopt : std::optional(view);
}

View withoutMasks(View view) {
  llvm::erase_if(view.axes, [](const Axis &axis) {
    return axis.stride == 0 && axis.size != 0;
  });
  return view;
}

Value destinationOf(const Read &value, const Expression &expression) {
  auto updater = value.value.getDefiningOp<DestinationStyleOpInterface>();
  if (!updater)
    return {};
  Value init = updater.getTiedOpOperand(cast<OpResult>(value.value))->get();
  // In any other order it would read elements that another thread has written.
  bool readsOwnElement =
      llvm::is_contained(expression.inputs(), Read{init, value.dimensions}) &&
      llvm::count_if(expression.inputs(), [&](const Read &input) {
        return input.value == init;
      }) == 1;
  return readsOwnElement && isa<BlockArgument>(init) && init.hasOneUse()
             ? init
             : Value();
}

SmallVector<Value> putUpdatesFirst(
    MutableArrayRef<Read> results,
    function_ref<Value(const Read &, const Expression &)> destination,
    Expression whole) {
  for (const Read &result : results)
    whole.addValue(result);
  auto find = [&](const Read &result) { return destination(result, whole); };
  std::ranges::stable_partition(
      results, [&](const Read &result) { return bool(find(result)); });
  return llvm::map_to_vector(results, find);
}

namespace {

class EpilogueFusion {
public:
  explicit EpilogueFusion(ContractOp host);
  ContractOp run();

private:
  struct Reduction {
    LoopNest nest;
    Read result;
  };

  bool canReduce() const;
  std::optional<Dimensions> loopsToJoin(const LoopNest &nest) const;
  void gather();
  bool isNeededElsewhere(Value value) const;
  View viewOf(const Read &read, ContractOp part) const;
  ContractionParts::Output outputFor(const Reduction &reduction) const;
  void finish(const Reduction &reduction, Value partials, ReductionAttr how);
  ContractOp fuseInto(ContractOp part, ContractOp earlier);

  ContractOp host;
  Value accumulators;
  /// Stride phases each write a part of the host's result; it comes last.
  SmallVector<ContractOp> parts;
  /// The values that have one element for each sum, and the ops behind them.
  llvm::MapVector<Value, Dimensions> placed;
  SetVector<Operation *> members;
  Expression expression;
  /// The results of the fused op, in order, and where they go in place.
  SmallVector<Read> stored;
  SmallVector<Value> destinations;
  SmallVector<Reduction> reductions;
};

EpilogueFusion::EpilogueFusion(ContractOp host)
    : host(host), accumulators(host.getResult(0)), parts{host} {
  while (!parts[0].getInto().empty()) {
    Value into = parts[0].getInto()[0];
    auto earlier = into.getDefiningOp<ContractOp>();
    if (!earlier || !into.hasOneUse() || earlier.getNumResults() > 1)
      break;
    parts.insert(parts.begin(), earlier);
  }
}

bool EpilogueFusion::canReduce() const {
  // What finishes a fused reduction gets its schedule only after those have
  // been split.
  ContractOp last = parts.back();
  bool finishesReduction = llvm::any_of(last.getInputs(), [](Value operand) {
    auto producer = operand.getDefiningOp<ContractOp>();
    return producer && ContractionParts(producer)
                           .outputs[cast<OpResult>(operand).getResultNumber()]
                           .reduction;
  });
  return !finishesReduction && parts.size() == 1 &&
         spanOf(accumulators.getType()) != 0;
}

/// The op must take each sum exactly once.
std::optional<Dimensions>
EpilogueFusion::loopsToJoin(const LoopNest &nest) const {
  Sizes sizes = nest.loopSizes();
  if (nest.combiner() && !canReduce())
    return std::nullopt;
  std::optional<Dimensions> joined;
  for (const Read &read : nest.reads(inOrder(sizes.size()))) {
    const auto *found = placed.find(read.value);
    if (found == placed.end())
      continue;
    // Loops and dimensions of size one come and go freely.
    Dimensions loops(sizes.size(), Read::fixed);
    for (auto [loop, dimension, size] :
         llvm::zip(read.dimensions, found->second,
                   cast<ShapedType>(read.value.getType()).getShape())) {
      if (size == 1)
        continue;
      if (loop == Read::fixed || loops[loop] != Read::fixed)
        return std::nullopt;
      loops[loop] = dimension;
    }
    if (llvm::count(loops, Read::fixed) != llvm::count(sizes, 1))
      return std::nullopt;
    if (joined.value_or(loops) != loops)
      return std::nullopt;
    joined = loops;
  }
  return joined;
}

/// What the earlier members of the group of `op` give, and what is yet to be
/// computed from that.
DenseSet<Value> valuesOfEarlierMembers(ContractOp op) {
  DenseSet<Value> values;
  if (!op.getGrouped())
    return values;
  for (Operation &earlier :
       llvm::make_range(op->getBlock()->begin(), op->getIterator())) {
    auto contraction = dyn_cast<ContractOp>(earlier);
    if (contraction && !contraction.getGrouped())
      values.clear();
    else if (contraction || llvm::any_of(earlier.getOperands(), [&](Value x) {
               return values.contains(x);
             }))
      values.insert_range(earlier.getResults());
  }
  return values;
}

void EpilogueFusion::gather() {
  placed[accumulators] =
      inOrder(cast<ShapedType>(accumulators.getType()).getRank());
  // These are not known when the host runs.
  DenseSet<Value> later = valuesOfEarlierMembers(host);
  // Nothing can join behind the last reader of a placed value.
  llvm::SmallPtrSet<Operation *, 8> readers;
  auto addReaders = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      readers.insert(op->getBlock()->findAncestorOpInBlock(*user));
  };
  addReaders(host);
  for (Operation *op = host->getNextNode(); !readers.empty();
       op = op->getNextNode()) {
    readers.erase(op);
    LoopNest nest(op);
    if (!LoopNest::classof(op)) {
      if (op->getNumResults() > 0 && !isComputedInPlace(op->getResult(0)))
        later.insert_range(op->getResults());
      continue;
    }
    SmallVector<Read> reads = nest.reads(inOrder(nest.loopSizes().size()));
    auto readsAnyOf = [&](const auto &values) {
      return llvm::any_of(
          reads, [&](const Read &read) { return values.contains(read.value); });
    };
    std::optional<Dimensions> loops =
        readsAnyOf(later) ? std::nullopt : loopsToJoin(nest);
    if (nest.combiner() ||
        (!loops && (readsAnyOf(later) || readsAnyOf(placed))))
      later.insert_range(op->getResults());
    if (!loops)
      continue;
    members.insert(op);
    if (nest.combiner()) {
      reductions.push_back({nest, nest.written(0, *loops)});
      continue;
    }
    addReaders(op);
    for (OpResult result : op->getResults())
      placed[result] =
          nest.written(result.getResultNumber(), *loops).dimensions;
  }

  // What no buffer holds, such as a mask, is computed again where it is needed.
  for (const auto &[value, dimensions] : llvm::reverse(placed))
    if (!hasStorableElements(value) && isNeededElsewhere(value))
      members.remove(value.getDefiningOp());
}

bool EpilogueFusion::isNeededElsewhere(Value value) const {
  return !llvm::all_of(value.getUsers(),
                       [&](Operation *user) { return members.contains(user); });
}

View EpilogueFusion::viewOf(const Read &read, ContractOp part) const {
  std::optional<View> view =
      redirect(viewsIn(part.getViews())[0], accumulators.getType(), read);
  if (!view)
    throw Error(ErrorKind::BadInput, "the contraction's view does not follow "
                                     "the dimensions of its result");
  return *view;
}

/// Whether `digit` moves through the result of a reduction, seen by `totals`.
bool isKept(const View &totals, unsigned digit) {
  return totals.strideOf(digit) != 0;
}

/// Fuses the reduction of whole groups, and leaves the rest to `finish`.
ContractionParts::Output
EpilogueFusion::outputFor(const Reduction &reduction) const {
  View view = viewOf(reduction.result, host);
  Integers grain;
  for (Group group : allGroups)
    grain.push_back(llvm::any_of(view.digitsOf(group), [&](unsigned digit) {
      return isKept(view, digit);
    }));
  for (Axis &axis : view.axes)
    axis.stride = 0;
  auto how = ReductionAttr::get(accumulators.getContext(),
                                reduction.nest.combiner().value(), grain);
  return {
      getTensorType(countBoxes(how, view), accumulatorTypeOf(reduction.nest)),
      view, /*into=*/nullptr, how};
}

/// Adds the contraction that joins the boxes of `partials`. Its operand's view
/// has one axis for each group, as gemcut-split-folds needs.
void EpilogueFusion::finish(const Reduction &reduction, Value partials,
                            ReductionAttr how) {
  View totals = withoutMasks(viewOf(reduction.result, host));
  SizeTriple boxes = countBoxes(how, totals);
  View operand = View::packed({Sizes{boxes[0]}, {boxes[1]}, {boxes[2]}});
  View output = totals;
  for (View *view : {&operand, &output}) {
    view->extents = {};
    for (Axis &axis : view->axes)
      axis.coefficients.clear();
  }
  for (bool kept : {true, false}) {
    for (Group group : allGroups) {
      Size weight = totals.size(group);
      for (unsigned digit : totals.digitsOf(group)) {
        weight = weight / totals.extent(digit);
        if (how.getGrain()[group] == 0 || isKept(totals, digit) != kept)
          continue;
        operand.extents[kept ? Batch : Cols].push_back(totals.extent(digit));
        for (auto [number, axis] : llvm::enumerate(operand.axes))
          axis.coefficients.push_back(number == group ? weight : 0);
        if (!kept)
          continue;
        output.extents[Batch].push_back(totals.extent(digit));
        for (auto [axis, old] : llvm::zip(output.axes, totals.axes))
          axis.coefficients.push_back(old.coefficients[digit]);
      }
    }
  }
  finishReduction(reduction.nest, {{partials, operand}}, output);
}

ContractOp EpilogueFusion::fuseInto(ContractOp part, ContractOp earlier) {
  ContractionParts fused(part);
  for (const Read &input : expression.inputs())
    if (input.value != accumulators)
      fused.epilogueOperands.push_back(
          {input.value, withoutMasks(viewOf(input, part))});
  fused.outputs.clear();
  for (auto [number, output] : llvm::enumerate(stored))
    fused.outputs.push_back(
        {output.value.getType(), viewOf(output, part),
         earlier ? earlier.getResult(number) : destinations[number]});
  for (const Reduction &reduction : reductions)
    fused.outputs.push_back(outputFor(reduction));

  ImplicitLocOpBuilder builder(members.back()->getLoc(), host);
  ContractOp op = fused.create(builder, withOriginOf(part, builder.getLoc()));
  IRMapping mapping;
  part.getEpilogue().cloneInto(&op.getEpilogue(), mapping);
  Block &body = op.getEpilogue().front();
  Operation *yield = body.getTerminator();
  SmallVector<Value> elements;
  for (const Read &input : expression.inputs())
    elements.push_back(input.value == accumulators
                           ? yield->getOperand(0)
                           : body.addArgument(getElementTypeOrSelf(input.value),
                                              builder.getLoc()));
  builder.setInsertionPoint(yield);
  yield->setOperands(expression.evaluate(builder, elements));
  return op;
}

ContractOp EpilogueFusion::run() {
  // A contraction that reads what it writes into is an in-place GEMM.
  ContractOp first = parts[0];
  if (!first.getInto().empty() &&
      !llvm::is_contained(first.getEpilogueOperands(), first.getInto()[0]))
    return host;
  gather();
  if (members.empty())
    return host;

  for (const auto &[value, dimensions] : placed)
    if (hasStorableElements(value) && isNeededElsewhere(value))
      stored.push_back({value, dimensions});
  destinations =
      putUpdatesFirst(stored, [&](const Read &output, const Expression &whole) {
        if (parts.size() > 1)
          return Value();
        return output.value == accumulators
                   ? ContractionParts(host).outputs[0].into
                   : destinationOf(output, whole);
      });
  for (const Read &output : stored) {
    requireStorable(output.value);
    expression.addValue(output);
  }
  for (const Reduction &reduction : reductions)
    expression.addReduction(reduction.nest,
                            loopsToJoin(reduction.nest).value());

  ContractOp fused;
  for (ContractOp part : parts)
    fused = fuseInto(part, fused);
  for (auto [number, reduction] : llvm::enumerate(reductions))
    finish(reduction, fused.getResult(stored.size() + number),
           cast<ReductionAttr>(fused.getFoldsAttr()[number]));
  for (auto [output, result] : llvm::zip(stored, fused.getResults()))
    output.value.replaceAllUsesWith(result);
  for (Operation *member : llvm::reverse(members))
    member->erase();
  for (ContractOp part : llvm::reverse(parts))
    part.erase();
  return fused;
}

} // namespace

ContractOp fuseEpilogue(ContractOp host) {
  if (host.getNumResults() > 1 || host.getFoldsAttr() || host.getSlices() > 1)
    return host;
  return EpilogueFusion(host).run();
}

} // namespace gemcut::fusion
