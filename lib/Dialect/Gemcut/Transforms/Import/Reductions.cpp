// Writes other reductions as sums, products, maxima and minima of one result.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using linalg::GenericOp;

namespace gemcut::import {
namespace {

/// A copy of `op` with the one result `init`, placed as its `number` is. It
/// yields what `body` gives, for the old body's values and the new total.
Value reduceAgain(
    GenericOp op, unsigned number, Value init,
    function_ref<Value(GenericOp, ImplicitLocOpBuilder &, IRMapping &)> body) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps[op.getNumDpsInputs()] = maps[op.getNumDpsInputs() + number];
  maps.truncate(op.getNumDpsInputs() + 1);
  auto again = GenericOp::create(builder, init.getType(), op.getInputs(), init,
                                 maps, op.getIteratorTypesArray());
  IRMapping values;
  ValueRange elements =
      startBody(builder, again.getRegion(), again->getOperandTypes());
  values.map(op.getRegionInputArgs(), elements);
  if (getElementTypeOrSelf(init) == op.getRegionOutputArgs()[number].getType())
    values.map(op.getRegionOutputArgs()[number], elements.back());
  for (Operation &step : op.getBody()->without_terminator())
    builder.clone(step, values);
  linalg::YieldOp::create(builder, body(again, builder, values));
  views::eraseDeadOps(*again.getBody());
  return again.getResult(0);
}

/// Whether `value` follows from the running value of a result.
bool dependsOn(Value value, Value total) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i)
    if (Operation *step = sources[i].getDefiningOp();
        step && step->getBlock() == total.getParentBlock())
      sources.insert_range(step->getOperands());
  return sources.contains(total);
}

bool dependsOnTotals(GenericOp op, Value value, Value spared = {}) {
  return llvm::any_of(op.getRegionOutputArgs(), [&](Value total) {
    return total != spared && dependsOn(value, total);
  });
}

/// The first position with a better value than all before it:
///
///     best' = max(best, x)        at' = x > best ? position : at
struct ArgExtremum {
  static std::optional<ArgExtremum> of(GenericOp op, unsigned number);

  /// The number of `best` among the results.
  unsigned best;
  Value term, position;
  bool isMaximum;
};

std::optional<ArgExtremum> ArgExtremum::of(GenericOp op, unsigned number) {
  auto choice =
      op.getBody()->back().getOperand(number).getDefiningOp<arith::SelectOp>();
  Operation *test = choice ? choice.getCondition().getDefiningOp() : nullptr;
  if (!isa_and_present<arith::CmpFOp, arith::CmpIOp>(test) ||
      op->getNumResults() != 2 ||
      choice.getFalseValue() != op.getRegionOutputArgs()[number] ||
      !choice.getType().isSignlessInteger())
    return std::nullopt;
  ArgExtremum found = {1 - number, test->getOperand(0), choice.getTrueValue()};
  Value total = op.getRegionOutputArgs()[found.best];
  auto real = dyn_cast<arith::CmpFOp>(test);
  StringRef order =
      real ? stringifyEnum(real.getPredicate())
           : stringifyEnum(cast<arith::CmpIOp>(test).getPredicate());
  found.isMaximum = order.ends_with("gt");
  Value better = op.getBody()->back().getOperand(found.best);
  // TOSA tests whether the extremum has changed, or chooses it by the same
  // test.
  if (auto same = better.getDefiningOp<arith::SelectOp>();
      same && same.getCondition() == choice.getCondition() &&
      same.getTrueValue() == found.term && same.getFalseValue() == total)
    better = {};
  if (better) {
    Operation *joiner = better.getDefiningOp();
    std::optional<ir::Combiner> combiner =
        joiner ? combinerOf(joiner) : std::nullopt;
    using enum ir::Combiner;
    if (!combiner ||
        !llvm::is_contained(found.isMaximum ? std::array{Max, MaxNum}
                                            : std::array{Min, MinNum},
                            *combiner) ||
        !llvm::is_contained(joiner->getOperands(), found.term) ||
        !llvm::is_contained(joiner->getOperands(), total))
      return std::nullopt;
  }
  if (!llvm::is_contained<StringRef>({"ogt", "olt", "sgt", "slt"}, order) ||
      test->getOperand(1) != total || dependsOnTotals(op, found.term) ||
      dependsOnTotals(op, found.position))
    return std::nullopt;
  return found;
}

/// The least position that has the extremum, which may be a NaN. Where no term
/// beats the initial extremum, the initial position stays.
Value findPosition(GenericOp op, unsigned number, const ArgExtremum &pattern,
                   Value best) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value init = op.getOutputs()[number];
  Type type = getElementTypeOrSelf(init);
  Value none = identityOf(builder, ir::Combiner::Min, type);
  Value nones = linalg::FillOp::create(builder, none,
                                       createEmptyLike(builder, init, type))
                    .getResult(0);
  auto areSame = [](ImplicitLocOpBuilder &at, Value left,
                    Value right) -> Value {
    using namespace arith;
    if (left.getType().isInteger())
      return CmpIOp::create(at, CmpIPredicate::eq, left, right);
    return OrIOp::create(
        at, CmpFOp::create(at, CmpFPredicate::OEQ, left, right),
        AndIOp::create(at, CmpFOp::create(at, CmpFPredicate::UNO, left, left),
                       CmpFOp::create(at, CmpFPredicate::UNO, right, right)));
  };
  Value least = reduceAgain(
      op, number, nones,
      [&](GenericOp again, ImplicitLocOpBuilder &at, IRMapping &values) {
        Value extremum = addInput(
            again, best,
            op.getIndexingMapMatchingResult(op->getResult(pattern.best)));
        Value candidate = arith::SelectOp::create(
            at, areSame(at, values.lookupOrDefault(pattern.term), extremum),
            values.lookupOrDefault(pattern.position), none);
        return arith::MinSIOp::create(at, candidate,
                                      again.getRegionOutputArgs()[0]);
      });
  return createMap(builder, {least, init, best, op.getOutputs()[pattern.best]},
                   type, [&](ImplicitLocOpBuilder &at, ValueRange x) {
                     return arith::SelectOp::create(at, areSame(at, x[2], x[3]),
                                                    x[1], x[0]);
                   });
}

/// Any of them is their maximum, and all of them their minimum.
void reduceBooleans(GenericOp op) {
  Operation *joiner = joinerOf(op);
  if (!isa_and_present<arith::AndIOp, arith::OrIOp>(joiner) ||
      !joiner->getResult(0).getType().isInteger(1))
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  auto widen = [](ImplicitLocOpBuilder &at, ValueRange truth) -> Value {
    return arith::ExtUIOp::create(at, at.getI32Type(), truth[0]);
  };
  Value term = joiner->getOperand(
      joiner->getOperand(0) == op.getRegionOutputArgs()[0] ? 1 : 0);
  Value numbers = reduceAgain(
      op, 0, createMap(builder, op.getOutputs(), builder.getI32Type(), widen),
      [&](GenericOp again, ImplicitLocOpBuilder &at, IRMapping &values) {
        return combine(at,
                       isa<arith::OrIOp>(joiner) ? ir::Combiner::Max
                                                 : ir::Combiner::Min,
                       widen(at, values.lookupOrDefault(term)),
                       again.getRegionOutputArgs()[0]);
      });
  op.getResult(0).replaceAllUsesWith(
      createMap(builder, numbers, builder.getI1Type(),
                [](ImplicitLocOpBuilder &at, ValueRange x) {
                  return arith::TruncIOp::create(at, at.getI1Type(), x[0]);
                }));
}

} // namespace

void splitReduction(GenericOp op) {
  if (op.getNumReductionLoops() == 0 || op->getNumResults() == 0)
    return;
  if (op->getNumResults() == 1)
    return reduceBooleans(op);
  auto alone = [&](unsigned number, auto body) {
    return reduceAgain(op, number, op.getOutputs()[number], body);
  };
  for (unsigned number : llvm::seq(op->getNumResults())) {
    std::optional<ArgExtremum> pattern = ArgExtremum::of(op, number);
    if (!pattern || op.getIndexingMapMatchingResult(op->getResult(0)) !=
                        op.getIndexingMapMatchingResult(op->getResult(1)))
      continue;
    Value better = op.getBody()->back().getOperand(pattern->best);
    using enum ir::Combiner;
    ir::Combiner combiner = combinerOf(better.getDefiningOp())
                                .value_or(pattern->isMaximum ? MaxNum : MinNum);
    Value best =
        alone(pattern->best, [&](GenericOp again, ImplicitLocOpBuilder &at,
                                 IRMapping &values) {
          return combine(at, combiner, values.lookupOrDefault(pattern->term),
                         again.getRegionOutputArgs()[0]);
        });
    if (!op.getResult(number).use_empty())
      op.getResult(number).replaceAllUsesWith(
          findPosition(op, number, *pattern, best));
    op.getResult(pattern->best).replaceAllUsesWith(best);
    return;
  }
  for (auto [number, result] : llvm::enumerate(op->getResults())) {
    Value yielded = op.getBody()->back().getOperand(number);
    if (result.use_empty() ||
        dependsOnTotals(op, yielded, op.getRegionOutputArgs()[number]))
      continue;
    Value own = alone(
        number, [&](GenericOp, ImplicitLocOpBuilder &, IRMapping &values) {
          return values.lookupOrDefault(yielded);
        });
    result.replaceAllUsesWith(own);
    reduceBooleans(own.getDefiningOp<GenericOp>());
  }
}

} // namespace gemcut::import
