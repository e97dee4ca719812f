// Fuses reductions with the ops that apply their results to the same rows.
//
// A softmax has two kinds of value. Some have an element for each of x's, and
// the others one for each row:
//
//     m = max(x)    e = exp(x - m)    s = sum(e)    y = e / s
//     per row       whole             per row       whole
//
// A workgroup that holds a row computes them all from one load of x. The loops
// of one reduction give the space. Its region grows backwards to what it reads,
// and forwards to each op that is whole or per row in that space.

#include "Fusion.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::fusion {
namespace {

/// What the registers of one workgroup hold, with room to spare.
constexpr int64_t longestRowBytes = int64_t{128} << 10;
/// Where rows are strided, a workgroup needs this many to read whole sectors.
constexpr int64_t stridedRowsTogether = 16;
/// Each takes up to 8 KiB of shared memory.
constexpr size_t mostReductions = 6;

using Ops = SetVector<Operation *>;

bool isReduction(Operation *op) {
  return LoopNest::classof(op) && LoopNest(op).combiner();
}

bool hasOperandIn(Operation *op, const DenseSet<Value> &values) {
  return llvm::any_of(op->getOperands(),
                      [&](Value operand) { return values.contains(operand); });
}

/// Whether `value` is the one result of a contraction that has operands.
bool canHostEpilogue(Value value) {
  Operation *op = value.getDefiningOp();
  while (op && views::isReshape(op) && op->getOperand(0).hasOneUse())
    op = op->getOperand(0).getDefiningOp();
  auto host = dyn_cast_if_present<ContractOp>(op);
  return host && !host.getInputs().empty() && host.getNumResults() == 1;
}

class RowFusion {
public:
  explicit RowFusion(const LoopNest &seed);
  /// Leaves the ops that it has absorbed dead. Returns whether there are any.
  bool run();

private:
  /// Whether the dimensions of `read` that are longer than one are `wanted`, in
  /// any order.
  bool spans(const Read &read, ArrayRef<int> wanted) const;
  bool isWhole(const Read &read) const { return spans(read, all); }
  bool isPerRow(const Read &read) const { return spans(read, kept); }
  /// Gives the `loops` that are still fixed to the dimensions of a row.
  bool spreadAlongRow(const LoopNest &nest, Dimensions &loops) const;
  std::optional<Dimensions> loopsBehind(const Read &read);
  Expression startExpression() {
    return Expression([this](const Read &read) { return loopsBehind(read); });
  }

  void addWithSources(const LoopNest &nest, ArrayRef<int> loops);
  std::optional<Dimensions> loopsToJoin(const LoopNest &nest) const;
  bool growForwards();
  SmallVector<Operation *> membersInOrder() const;
  void leaveToEpilogue(Value accumulators);
  bool mustStay(Operation *member, const Ops &absorbed) const;
  SmallVector<Read> findResults() const;
  bool fits(const Read &largest) const;
  void replace(MutableArrayRef<Read> results, const Read &largest);

  LoopNest seed;
  Sizes sizes;
  /// The dimensions longer than one: those that count rows, those along a row,
  /// and both.
  Dimensions kept, reduced, all;

  /// The results of the region's ops, and those that follow from a reduction.
  llvm::MapVector<Value, Dimensions> placed;
  DenseSet<Value> afterReduction;
  Ops reductions;
  /// Values that are loaded, since an earlier epilogue computes them.
  DenseSet<Value> leftToEpilogues;
  /// Computes all of `placed`.
  Expression region = startExpression();
};

RowFusion::RowFusion(const LoopNest &seed)
    : seed(seed), sizes(seed.loopSizes()) {
  Read totals = seed.written(0, inOrder(sizes.size()));
  for (int loop : inOrder(sizes.size())) {
    if (sizes[loop] == 1)
      continue;
    all.push_back(loop);
    (llvm::is_contained(totals.dimensions, loop) ? kept : reduced)
        .push_back(loop);
  }
}

bool RowFusion::spans(const Read &read, ArrayRef<int> wanted) const {
  auto type = dyn_cast<ShapedType>(read.value.getType());
  if (!type)
    return false;
  Dimensions own;
  for (auto [dimension, size] : llvm::zip(read.dimensions, type.getShape()))
    if (size != 1)
      own.push_back(dimension);
  return std::ranges::is_permutation(own, wanted);
}

bool RowFusion::spreadAlongRow(const LoopNest &nest, Dimensions &loops) const {
  Dimensions left = reduced;
  for (auto [dimension, size] : llvm::zip(loops, nest.loopSizes())) {
    if (dimension != Read::fixed || size == 1)
      continue;
    int *found = llvm::find_if(left, [&](int x) { return sizes[x] == size; });
    if (found == left.end())
      return false;
    dimension = *found;
    left.erase(found);
  }
  return left.empty();
}

std::optional<Dimensions> RowFusion::loopsBehind(const Read &read) {
  if (leftToEpilogues.contains(read.value))
    return std::nullopt;
  LoopNest nest(read.value.getDefiningOp());
  Dimensions loops = nest.loopsFor(read);
  if (!nest.combiner())
    return loops;
  if (!isPerRow(read) || !spreadAlongRow(nest, loops) ||
      (reductions.size() == mostReductions && !reductions.contains(nest.op)))
    return std::nullopt;
  reductions.insert(nest.op);
  return loops;
}

/// Ops that only broadcast weights or constants stay outside the region, so
/// that their other users do not join it. It computes them all the same.
void RowFusion::addWithSources(const LoopNest &nest, ArrayRef<int> loops) {
  size_t known = region.steps().size();
  for (unsigned result : llvm::seq(nest.op->getNumResults()))
    region.addValue(nest.written(result, loops));
  auto readsRows = [&](const Read &operand) {
    return placed.contains(operand.value) ||
           (isWhole(operand) && llvm::is_contained(region.inputs(), operand));
  };
  for (const Expression::Step &step : region.steps().drop_front(known)) {
    const Read &result = step.result;
    LoopNest source(result.value.getDefiningOp());
    if (step.reducesRow || hasOperandIn(source.op, afterReduction))
      afterReduction.insert_range(source.op->getResults());
    if (!step.reducesRow && !((isWhole(result) || isPerRow(result)) &&
                              llvm::any_of(step.operands, readsRows)))
      continue;
    for (OpResult value : source.op->getResults())
      placed.try_emplace(
          value,
          source.written(value.getResultNumber(), source.loopsFor(result))
              .dimensions);
  }
}

/// The op must take each element of the region's values as it lies there.
std::optional<Dimensions> RowFusion::loopsToJoin(const LoopNest &nest) const {
  Dimensions loops(nest.loopSizes().size(), Read::fixed);
  bool readsRegion = false;
  for (const Read &read : nest.reads(inOrder(loops.size()))) {
    const auto *found = placed.find(read.value);
    if (found == placed.end())
      continue;
    readsRegion = true;
    for (auto [loop, dimension, size] :
         llvm::zip(read.dimensions, found->second,
                   cast<ShapedType>(read.value.getType()).getShape())) {
      if (size == 1)
        continue;
      if (loop == Read::fixed ||
          !llvm::is_contained({Read::fixed, dimension}, loops[loop]))
        return std::nullopt;
      loops[loop] = dimension;
    }
  }
  if (!readsRegion)
    return std::nullopt;
  Read result = nest.written(0, loops);
  if (nest.combiner()) {
    Dimensions outer = nest.loopsFor(result);
    bool joins = isPerRow(result) && spreadAlongRow(nest, outer) &&
                 reductions.size() < mostReductions;
    return joins ? std::optional(loops) : std::nullopt;
  }
  bool joins = isWhole(result) || isPerRow(result) ||
               (spreadAlongRow(nest, loops) && isWhole(nest.written(0, loops)));
  return joins ? std::optional(loops) : std::nullopt;
}

/// Returns whether an op has joined.
bool RowFusion::growForwards() {
  size_t before = placed.size();
  if (before == 0)
    return false;
  // These need a value of the region, and so are not known when it runs.
  DenseSet<Value> later;
  auto isPlaced = [&](Value value) { return placed.contains(value); };
  // Nothing can join behind the last reader of a placed value.
  Operation *last = seed.op;
  size_t counted = 0;
  auto hasReadersFrom = [&](Operation &op) {
    for (; counted < placed.size(); ++counted)
      for (Operation *user : placed.begin()[counted].first.getUsers())
        if (user = op.getBlock()->findAncestorOpInBlock(*user);
            last->isBeforeInBlock(user))
          last = user;
    return !last->isBeforeInBlock(&op);
  };
  for (Operation &op : llvm::make_range(membersInOrder().front()->getIterator(),
                                        seed.op->getBlock()->end())) {
    if (!hasReadersFrom(op))
      break;
    bool isLater = hasOperandIn(&op, later);
    if (llvm::any_of(op.getResults(), isPlaced) ||
        (!isLater && llvm::none_of(op.getOperands(), isPlaced)))
      continue;
    if (!isLater && LoopNest::classof(&op))
      if (std::optional<Dimensions> loops = loopsToJoin(LoopNest(&op)))
        addWithSources(LoopNest(&op), *loops);
    if (llvm::none_of(op.getResults(), isPlaced))
      later.insert_range(op.getResults());
  }
  return placed.size() > before;
}

SmallVector<Operation *> RowFusion::membersInOrder() const {
  Ops members;
  for (Value value : llvm::make_first_range(placed))
    members.insert(value.getDefiningOp());
  SmallVector<Operation *> ordered = members.takeVector();
  llvm::sort(ordered, [](Operation *left, Operation *right) {
    return left->isBeforeInBlock(right);
  });
  return ordered;
}

/// Splits the ops between a contraction and the first reduction, at the last
/// place where one value of the narrowest type is all that crosses.
void RowFusion::leaveToEpilogue(Value accumulators) {
  SmallVector<Operation *> members = membersInOrder();
  DenseSet<Value> derived = {accumulators}, left;
  Value cut = accumulators;
  for (Operation *op : members) {
    if (!hasOperandIn(op, derived))
      continue;
    Value result = op->getResult(0);
    if (afterReduction.contains(result))
      break;
    auto isUsedLater = [&](Value value) {
      return llvm::any_of(value.getUsers(), [&](Operation *user) {
        return op->isBeforeInBlock(user) && llvm::is_contained(members, user);
      });
    };
    bool crossesAlone =
        op->getNumResults() == 1 && llvm::none_of(derived, isUsedLater);
    derived.insert_range(op->getResults());
    if (crossesAlone && hasStorableElements(result) &&
        elementBytesOf(result.getType()) <= elementBytesOf(cut.getType())) {
      cut = result;
      left = derived;
    }
  }
  leftToEpilogues.insert_range(left);
  placed.remove_if(
      [&](const auto &entry) { return left.contains(entry.first); });
}

/// Whether the users of `member` outside the region get no value from it. The
/// op then stays, and it is the op's operands that are stored.
bool RowFusion::mustStay(Operation *member, const Ops &absorbed) const {
  LoopNest nest(member);
  Value first = member->getResult(0);
  Read result{first, placed.lookup(first)};
  SmallVector<Read> reads = nest.reads(nest.loopsFor(result));
  // Every thread of a row would read what one of them updates in place.
  if (auto updater = dyn_cast<DestinationStyleOpInterface>(member);
      updater && !nest.combiner() && !isWhole(result) &&
      llvm::any_of(updater.getDpsInits(), llvm::IsaPred<BlockArgument>))
    return true;
  // The epilogue before the region can add up its columns, and store nothing.
  if (hasOperandIn(member, leftToEpilogues) &&
      !afterReduction.contains(first) &&
      llvm::all_of(member->getUsers(), [&](Operation *user) {
        return isReduction(user) && !absorbed.contains(user);
      }))
    return true;
  // To repeat a broadcast or a widening costs less than to load its result.
  bool grows = !nest.combiner() && reads.size() == 1 &&
               ((isWhole(result) && !isWhole(reads[0])) ||
                elementBytesOf(first.getType()) >
                    elementBytesOf(reads[0].value.getType()));
  return llvm::any_of(member->getResults(), [&](Value value) {
    auto others =
        llvm::filter_to_vector(value.getUsers(), [&](Operation *user) {
          return !absorbed.contains(user);
        });
    return !others.empty() &&
           (!hasStorableElements(value) ||
            (grows && llvm::all_of(others, LoopNest::classof)));
  });
}

/// The values that ops outside the region need, the whole ones first.
SmallVector<Read> RowFusion::findResults() const {
  // What an input of the region needs must be known before it runs.
  Ops earlier;
  SmallVector<Operation *> members = membersInOrder();
  auto addSourceOf = [&](Value value) {
    if (Operation *source = value.getDefiningOp();
        source && !members.empty() && !source->isBeforeInBlock(members.front()))
      earlier.insert(source);
  };
  for (const Read &input : region.inputs())
    addSourceOf(input.value);
  llvm::for_each(leftToEpilogues, addSourceOf);
  for (size_t i = 0; i < earlier.size(); ++i)
    llvm::for_each(earlier[i]->getOperands(), addSourceOf);

  Ops absorbed;
  SmallVector<Read> results;
  for (Operation *member : llvm::reverse(members)) {
    if (earlier.contains(member) || mustStay(member, absorbed))
      continue;
    absorbed.insert(member);
    for (Value value : llvm::reverse(member->getResults()))
      if (llvm::any_of(value.getUsers(), [&](Operation *user) {
            return !absorbed.contains(user);
          }))
        results.push_back({value, placed.lookup(value)});
  }
  std::ranges::reverse(results);
  std::ranges::stable_partition(
      results, [&](const Read &result) { return isWhole(result); });
  return results;
}

bool RowFusion::fits(const Read &largest) const {
  int64_t bytes = 0;
  for (Operation *reduction : reductions)
    bytes =
        std::max(bytes, elementBytesOf(accumulatorTypeOf(LoopNest(reduction))));
  Dimensions order = byStride(largest);
  llvm::erase_if(order, [&](int x) { return !llvm::is_contained(all, x); });
  if (llvm::is_contained(kept, order.back()))
    bytes *= std::min(stridedRowsTogether, sizes[order.back()].estimate());

  Size length = 1;
  for (int dimension : reduced)
    length *= sizes[dimension];
  // The fast variant leaves rows that outgrow its tile to the general one.
  SizeVariant variant = SizeVariant::of(seed.op);
  return (length.isStatic() || !variant.takesAnySize) &&
         length.evaluate(variant.hints) <= longestRowBytes / bytes;
}

/// Moves the ops from `first` to `op` that need its results to right behind it.
void moveUsersBehind(ContractOp op, Operation *first) {
  DenseSet<Value> later(llvm::from_range, op.getResults());
  Operation *last = op;
  for (Operation *other = first; other != op;) {
    Operation *next = other->getNextNode();
    if (hasOperandIn(other, later)) {
      later.insert_range(other->getResults());
      other->moveAfter(std::exchange(last, other));
    }
    other = next;
  }
}

void RowFusion::replace(MutableArrayRef<Read> results, const Read &largest) {
  std::array<Dimensions, 3> groups;
  for (int dimension : byStride(largest))
    if (llvm::is_contained(all, dimension))
      groups[llvm::is_contained(kept, dimension) ? Rows : Cols].push_back(
          dimension);
  Space space(seed.op, groups, sizes);
  Axis firstColumn{Sizes(kept.size(), 0), 0, 1, 0};
  firstColumn.coefficients.append(reduced.size(), 1);

  SmallVector<Value> destinations = putUpdatesFirst(
      results,
      [&](const Read &result, const Expression &whole) {
        // A reduction leaves its initial value as it is.
        return isWhole(result) ? destinationOf(result, whole) : Value();
      },
      startExpression());
  ContractionParts parts;
  Expression expression = startExpression();
  for (auto [result, destination] : llvm::zip(results, destinations)) {
    requireStorable(result.value);
    expression.addValue(result);
    View view = space.viewOf(result);
    if (!isWhole(result))
      view.axes.push_back(firstColumn);
    parts.outputs.push_back({result.value.getType(), view, destination});
  }
  SmallVector<Operation *> members = membersInOrder();
  ContractOp op = createElementwise(members.back(), parts, expression, space);
  for (auto [result, stored] : llvm::zip(results, op.getResults()))
    result.value.replaceAllUsesWith(stored);
  moveUsersBehind(op, members.front());
}

bool RowFusion::run() {
  if (reduced.empty() || llvm::is_contained(sizes, 0))
    return false;
  addWithSources(seed, inOrder(sizes.size()));
  while (growForwards())
    ;

  std::optional<Read> largest;
  for (const Read &input : region.inputs()) {
    if (isPacked(elementTypeOf(input.value.getType())))
      return false;
    if (!isWhole(input))
      continue;
    if (!largest || elementBytesOf(input.value.getType()) >
                        elementBytesOf(largest->value.getType()))
      largest = input;
    if (canHostEpilogue(input.value))
      leaveToEpilogue(input.value);
  }
  // Without such a result, the reductions lose little in kernels of their own.
  // The first result also tells gemcut.fold_row where a row ends.
  SmallVector<Read> results = findResults();
  if (llvm::none_of(results, [&](const Read &result) {
        return isWhole(result) && afterReduction.contains(result.value);
      }))
    return false;
  // The ops that share a launch are those that follow each other.
  SmallVector<Operation *> members = membersInOrder();
  for (Operation *op = members.front(); op != members.back();
       op = op->getNextNode())
    if (auto contraction = dyn_cast<ContractOp>(op);
        contraction && contraction.getGrouped())
      return false;
  Read guide = largest.value_or(results[0]);
  if (!fits(guide))
    return false;
  replace(results, guide);
  return true;
}

} // namespace

void fuseRowReductions(Block &block) {
  Ops pending;
  for (Operation &op : llvm::reverse(block))
    if (isReduction(&op))
      pending.insert(&op);
  while (!pending.empty()) {
    if (!RowFusion(LoopNest(pending.pop_back_val())).run())
      continue;
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      if (!isOpTriviallyDead(&op))
        continue;
      pending.remove(&op);
      op.erase();
    }
  }
}

} // namespace gemcut::fusion
