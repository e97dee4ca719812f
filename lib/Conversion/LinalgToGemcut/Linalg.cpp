// Any linalg op that sums products of two tensors under linear index maps:
// matmuls and convolutions, named or generic. Pooling is the same with one
// tensor.
//
// A loop that indexes the result is m if only the first input follows it, n if
// only the second does, and else the batch. The other loops are k.

#include "Lowerings.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using linalg::LinalgOp;

namespace gemcut::ir {
namespace {

using Loops = SmallVector<unsigned>;

/// A value of the body that follows from one element of one tensor, and perhaps
/// from others that are broadcast over it, such as its scales.
struct Term {
  Value scalar;
  OpOperand *input = nullptr;
  /// The ops of the body that compute it.
  SetVector<Operation *> steps;
  SetVector<OpOperand *> others;
};

/// What an op joins to its total in each iteration.
struct Summand {
  Combiner combiner;
  /// Two are multiplied.
  SmallVector<Term, 2> terms;
};

std::optional<Term> termOf(LinalgOp op, Value scalar) {
  Term term{scalar};
  for (SmallVector<Value> open = {scalar}; !open.empty();) {
    Value value = open.pop_back_val();
    if (value.getParentBlock() != op.getBlock())
      continue;
    if (Operation *step = value.getDefiningOp()) {
      if (step->getNumRegions() > 0)
        return std::nullopt;
      if (term.steps.insert(step))
        llvm::append_range(open, step->getOperands());
      continue;
    }
    OpOperand *operand = op.getMatchingOpOperand(cast<BlockArgument>(value));
    if (op.isScalar(operand))
      continue;
    if (op.isDpsInit(operand))
      return std::nullopt;
    term.others.insert(operand);
  }
  auto spans = [&](OpOperand *input) {
    AffineMap own = op.getMatchingIndexingMap(input);
    return llvm::all_of(term.others, [&](OpOperand *other) {
      return other == input ||
             (own.isProjectedPermutation() &&
              llvm::all_of(op.getMatchingIndexingMap(other).getResults(),
                           [&](AffineExpr index) {
                             return own.getResultPosition(index);
                           }));
    });
  };
  const auto *widest = llvm::find_if(term.others, spans);
  if (widest == term.others.end())
    return std::nullopt;
  term.input = *widest;
  term.others.remove(term.input);
  return term;
}

std::optional<Summand> summandOf(LinalgOp op) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1 ||
      !hasKnownSizes(op.getOperation()) || op.hasIndexSemantics() ||
      op.getNumReductionLoops() == 0)
    return std::nullopt;
  Value total = op.getRegionOutputArgs()[0];
  Operation *joiner = joinerOf(op);
  std::optional<Combiner> combiner = joiner ? combinerOf(joiner) : std::nullopt;
  if (!combiner)
    return std::nullopt;

  Value joined = joiner->getOperand(joiner->getOperand(0) == total ? 1 : 0);
  if (std::optional<Term> only = termOf(op, joined);
      only && only->others.empty())
    return Summand{*combiner, {*only}};
  // Products are exact, whether or not the op rounds them before it widens.
  if (auto widened = joined.getDefiningOp<arith::ExtFOp>())
    joined = widened.getIn();
  Operation *product = joined.getDefiningOp();
  if (*combiner != Combiner::Add || !product ||
      combinerOf(product) != Combiner::Mul)
    return std::nullopt;
  std::optional<Term> left = termOf(op, product->getOperand(0));
  std::optional<Term> right = termOf(op, product->getOperand(1));
  if (!left || !right)
    return std::nullopt;
  if (left->input->getOperandNumber() > right->input->getOperandNumber())
    std::swap(left, right);
  return Summand{*combiner, {*left, *right}};
}

/// The tensor of `operand`, with each of `groups`' loops as a digit.
View viewOf(LinalgOp op, OpOperand *operand,
            const std::array<Loops, 3> &groups) {
  Sizes sizes = loopSizesOf(op);
  View view;
  for (Group group : allGroups)
    for (unsigned loop : groups[group])
      view.extents[group].push_back(sizes[loop]);
  auto type = cast<ShapedType>(operand->get().getType());
  for (auto [index, size, stride] :
       llvm::zip(op.getMatchingIndexingMap(operand).getResults(), sizesOf(type),
                 stridesOf(type))) {
    std::optional<SmallVector<int64_t>> linear =
        linearForm(index, sizes.size());
    if (!linear)
      throw Error(ErrorKind::BadInput,
                  "cannot be compiled: an index is not linear in the loops");
    ArrayRef<int64_t> coefficients = *linear;
    view.axes.push_back({{}, coefficients.back(), size, stride});
    for (const Loops &loops : groups)
      for (unsigned loop : loops)
        view.axes.back().coefficients.push_back(coefficients[loop]);
  }
  return alignedFor(op, view);
}

/// How far `loop` moves through the memory behind `operand`.
int64_t distanceAlong(LinalgOp op, OpOperand *operand, unsigned loop) {
  View view = viewOf(op, operand, {Loops(), {}, {loop}});
  view = views::readThrough({operand->get(), view}).view;
  return std::abs(view.strideOf(view.innerDigit(Cols)).estimate());
}

struct LoopGroups {
  Loops batch, m, n, k;
};

bool follows(LinalgOp op, const Term &term, unsigned loop) {
  return op.getMatchingIndexingMap(term.input).isFunctionOfDim(loop);
}

/// Orders k as the operand that is contiguous along it does.
void orderDepth(LinalgOp op, const Summand &summand, LoopGroups &loops) {
  Sizes sizes = loopSizesOf(op);
  auto nearest = [&](ArrayRef<unsigned> among) {
    int64_t least = std::numeric_limits<int64_t>::max();
    for (unsigned loop : among)
      if (int64_t distance = distanceAlong(op, summand.terms[0].input, loop);
          distance != 0 && sizes[loop].estimate() > 1)
        least = std::min(least, distance);
    return least;
  };
  OpOperand *guide = nearest(loops.k) < nearest(loops.m)
                         ? summand.terms.front().input
                         : summand.terms.back().input;
  llvm::stable_sort(loops.k, [&](unsigned left, unsigned right) {
    return distanceAlong(op, guide, left) > distanceAlong(op, guide, right);
  });
}

LoopGroups groupLoops(LinalgOp op, const Summand &summand) {
  AffineMap written =
      op.getMatchingIndexingMap(op.getDpsInitOperand(0)).dropZeroResults();
  LoopGroups loops;
  op.getReductionDims(loops.k);
  if (!writesEachElementOnce(op, *op.getDpsInitOperand(0)))
    throw Error(ErrorKind::BadInput,
                "cannot be compiled: it does not write each element once");
  for (unsigned dimension : llvm::seq(written.getNumResults())) {
    unsigned loop = written.getDimPosition(dimension);
    bool inLeft = follows(op, summand.terms.front(), loop);
    bool inRight = follows(op, summand.terms.back(), loop);
    (inLeft == inRight ? loops.batch
     : inLeft          ? loops.m
                       : loops.n)
        .push_back(loop);
  }
  orderDepth(op, summand, loops);
  return loops;
}

/// Adds an elementwise op before `op`, whose result is laid out as its first
/// input is. `maps` index the last inputs, and the others are read in order.
Value createMap(Operation *op, ValueRange inputs, Type element,
                function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> body,
                ArrayRef<AffineMap> maps = {}) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto like = cast<RankedTensorType>(inputs[0].getType());
  Value init = createEmpty(builder, like.clone(element));
  SmallVector<AffineMap> all(inputs.size() + 1,
                             builder.getMultiDimIdentityMap(like.getRank()));
  llvm::copy(maps, all.end() - 1 - maps.size());
  return linalg::GenericOp::create(
             builder, init.getType(), inputs, init, all,
             SmallVector<utils::IteratorType>(like.getRank(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &inner, Location at, ValueRange elements) {
               ImplicitLocOpBuilder scalars(at, inner);
               linalg::YieldOp::create(scalars, body(scalars, elements));
             })
      .getResult(0);
}

/// The tensor whose elements are `term`'s. Kernels widen an operand themselves,
/// and any other arithmetic will become its prologue.
Value operandFor(LinalgOp op, const Term &term, Type accumulatorType) {
  Value tensor = term.input->get();
  auto suits = [&](Type element) {
    return isElementType(element) && !isCode(elementTypeOf(element)) &&
           accumulatorTypeOf(element, element) == accumulatorType;
  };
  if (suits(getElementTypeOrSelf(tensor)) && term.others.empty() &&
      llvm::all_of(term.steps, llvm::IsaPred<arith::ExtFOp, arith::ExtSIOp>))
    return tensor;

  Type element =
      suits(term.scalar.getType()) ? term.scalar.getType() : accumulatorType;
  SmallVector<Value> inputs = {tensor};
  SmallVector<AffineMap> maps;
  for (OpOperand *other : term.others) {
    inputs.push_back(other->get());
    maps.push_back(op.getMatchingIndexingMap(other).compose(
        inverseAndBroadcastProjectedPermutation(
            op.getMatchingIndexingMap(term.input))));
  }
  return createMap(
      op, inputs, element,
      [&](ImplicitLocOpBuilder &scalars, ValueRange elements) {
        IRMapping mapping;
        for (OpOperand *operand : op.getDpsInputOperands())
          mapping.map(op.getMatchingBlockArgument(operand),
                      operand == term.input ? elements[0] : operand->get());
        for (auto [other, own] : llvm::zip(term.others, elements.drop_front()))
          mapping.map(op.getMatchingBlockArgument(other), own);
        for (Operation &step : *op.getBlock())
          if (term.steps.contains(&step))
            scalars.clone(step, mapping);
        return resize(scalars, mapping.lookup(term.scalar), element);
      },
      maps);
}

/// The constant that every element of `init` is, or null.
Attribute fillOf(Value init) {
  while (init.getDefiningOp() && views::isReshape(init.getDefiningOp()))
    init = init.getDefiningOp()->getOperand(0);
  if (auto fill = init.getDefiningOp<linalg::FillOp>())
    init = fill.getInputs()[0];
  Attribute constant;
  matchPattern(init, m_Constant(&constant));
  if (auto splat = dyn_cast_if_present<SplatElementsAttr>(constant))
    return splat.getSplatValue<Attribute>();
  return constant;
}

/// Joins the accumulators to the op's initial value, in an epilogue that leaves
/// that value's tensor as it is.
Value finish(LinalgOp op, Combiner combiner, Value accumulators) {
  Value init = op.getDpsInits()[0];
  Type element = getElementTypeOrSelf(init);
  bool readsInit = !init.getDefiningOp<tensor::EmptyOp>() &&
                   !(combiner == Combiner::Add && views::isZero(fillOf(init)));
  if (!readsInit && accumulators.getType() == init.getType())
    return accumulators;
  SmallVector<Value> inputs = {accumulators, init};
  return createMap(op, ArrayRef(inputs).drop_back(readsInit ? 0 : 1), element,
                   [&](ImplicitLocOpBuilder &scalars, ValueRange elements) {
                     Value total = elements[0];
                     if (readsInit)
                       total = combine(
                           scalars, combiner, total,
                           resize(scalars, elements[1], total.getType()));
                     return resize(scalars, total, element);
                   });
}

/// Whether gemcut-fuse can take the op, which may then join an epilogue.
bool isPlainReduction(LinalgOp op, const Summand &summand) {
  auto isProjection = [](AffineMap map) {
    return map.isProjectedPermutation(/*allowZeroInResults=*/true);
  };
  auto differs = [&](unsigned loop) {
    return follows(op, summand.terms.front(), loop) !=
           follows(op, summand.terms.back(), loop);
  };
  Loops parallel;
  op.getParallelDims(parallel);
  return llvm::all_of(op.getIndexingMapsArray(), isProjection) &&
         llvm::none_of(parallel, differs);
}

} // namespace

Value lowerIfContraction(Operation *candidate) {
  auto op = dyn_cast<LinalgOp>(candidate);
  std::optional<Summand> summand = op ? summandOf(op) : std::nullopt;
  if (!summand || isPlainReduction(op, *summand))
    return {};
  auto resultType = cast<RankedTensorType>(op->getResult(0).getType());
  Type element = resultType.getElementType();
  if (element.isSignlessInteger() ? element.getIntOrFloatBitWidth() > 32
                                  : !isElementType(element))
    throw Error(ErrorKind::BadInput,
                "cannot be compiled: only floats, and "
                "integers of at most 32 bits, can be summed");
  Type accumulatorType = accumulatorTypeOf(element, element);

  LoopGroups loops = groupLoops(op, *summand);
  ContractionParts parts;
  parts.combiner = summand->combiner;
  parts.outputs = {
      {resultType.clone(accumulatorType),
       viewOf(op, op.getDpsInitOperand(0), {loops.batch, loops.m, loops.n})}};
  if (!llvm::is_contained(loopSizesOf(op), 0))
    for (auto [term, rows] :
         llvm::zip(summand->terms, std::array{loops.m, loops.n}))
      parts.operands.push_back(
          {operandFor(op, term, accumulatorType),
           viewOf(op, term.input, {loops.batch, rows, loops.k})});
  // A maximum or a minimum can skip padding that equals its initial value.
  if (Attribute initial = fillOf(op.getDpsInits()[0]);
      initial &&
      !llvm::is_contained({Combiner::Add, Combiner::Mul}, parts.combiner))
    for (ContractionParts::Input &operand : parts.operands)
      operand = views::readThrough(
          operand, [&](Attribute padding) { return padding == initial; });
  views::orient(parts);
  ContractOp accumulators =
      createContraction(op, parts, accumulatorType,
                        [](ImplicitLocOpBuilder &, ValueRange sum) -> Results {
                          return {sum[0]};
                        });
  return finish(op, summand->combiner, accumulators.getResult(0));
}

} // namespace gemcut::ir
