// A merge is elementwise, with an operand for each slice. So a thread has all
// its loads under way at once, and no row has to be reduced.

#include "Slices.h"

#include "../ScheduleUnsplit.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut {

/// Adds each slice of `partial` to the operands, with `columns` columns.
static void readSlices(ContractionParts &parts, Value partial,
                       const Size &columns) {
  Sizes shape = sizesOf(partial.getType());
  View view = View::packed({Sizes{shape[1]}, {shape[2]}, {shape[3]}});
  if (shape[3] != columns)
    view = View::packed({Sizes{shape[1]}, {shape[2]}, {}}).repeated(columns);
  for (int64_t slice : llvm::seq(shape[0].staticValue())) {
    view.base = productOf(ArrayRef(shape).drop_front()) * slice;
    parts.epilogueOperands.push_back({partial, view});
  }
}

/// Gives o and lse. Each slice's o counts by its share of the total weight.
static SmallVector<Value> mergeSoftmax(ImplicitLocOpBuilder &builder,
                                       ValueRange elements, bool plainSoftmax) {
  size_t count = elements.size() / 2;
  Value largest = createReal(builder, builder.getF32Type(),
                             std::numeric_limits<float>::lowest());
  for (Value lse : elements.drop_front(count))
    largest = arith::MaxNumFOp::create(builder, largest, lse);
  Real most = {builder, largest}, zero = most.constant(0);
  Value sum = zero.value, total = zero.value;
  for (auto [o, lse] : llvm::zip(elements, elements.drop_front(count))) {
    Real weight = fastExp2((Real{builder, lse} - most) * std::numbers::log2e);
    sum = math::FmaOp::create(builder, o, weight.value, sum);
    total = arith::AddFOp::create(builder, total, weight.value);
  }
  Real weights = {builder, total};
  Value o = (Real{builder, sum} * fastReciprocal(weights)).value;
  if (!plainSoftmax)
    o = arith::SelectOp::create(builder,
                                arith::CmpFOp::create(builder,
                                                      arith::CmpFPredicate::OEQ,
                                                      total, zero.value),
                                zero.value, o);
  return {o, (most + logOf(weights)).value};
}

/// Replaces `results` of `whole`, from those of `sliced`.
static LogicalResult merge(AttendOp whole, ResultRange results,
                           ValueRange sliced, const target::Chip &chip) {
  SmallVector<View, 2> views = viewsIn(whole.getViews());
  Size columns = views[results[0].getResultNumber()].size(Cols);
  ContractionParts parts;
  for (Value partial : sliced)
    readSlices(parts, partial, columns);
  for (OpResult result : results) {
    View view = views[result.getResultNumber()];
    if (view.size(Cols) != columns) {
      // The first column writes lse.
      view = view.repeated(columns);
      view.axes.push_back({Sizes(view.numDigits()), 0, 1, 0});
      view.axes.back().coefficients.back() = 1;
    }
    parts.outputs.push_back({result.getType(), view});
  }

  ImplicitLocOpBuilder builder(whole.getLoc(), whole);
  ContractOp op = parts.create(builder, whole.getLoc());
  joinDispatch(op, whole, "merge");
  ValueRange elements =
      startBody(builder, op.getEpilogue(),
                SmallVector<Type>(1 + parts.epilogueOperands.size(),
                                  builder.getF32Type()))
          .drop_front();
  SmallVector<Value> merged = {elements[0]};
  if (whole.isForward())
    merged = mergeSoftmax(builder, elements, whole.getPlainSoftmax());
  else
    for (Value part : elements.drop_front())
      merged[0] = arith::AddFOp::create(builder, merged[0], part);
  merged.truncate(results.size());
  for (auto [value, result] : llvm::zip(merged, results))
    value = convertScalar(builder, value, getElementTypeOrSelf(result));
  ir::YieldOp::create(builder, merged);
  results.replaceAllUsesWith(op);
  return scheduleUnsplit(op, chip);
}

LogicalResult splitAttention(AttendOp op, const target::Chip &chip) {
  int64_t slices = op.getSchedule() ? op.getSchedule()->getValue().split : 1;
  if (slices == 1 || op.getSlices() > 1)
    return success();

  OpBuilder builder(op);
  SmallVector<SizeTriple> shapes =
      llvm::map_to_vector(viewsIn(op.getViews()), std::mem_fn(&View::sizes));
  if (op.isForward())
    shapes.resize(2, {shapes[0][Batch], shapes[0][Rows], 1});
  SmallVector<Type> types;
  SmallVector<View, 2> views;
  for (const auto &[batches, rows, columns] : shapes) {
    types.push_back(
        getTensorType({slices, batches, rows, columns}, builder.getF32Type()));
    views.push_back(View::packed({Sizes{slices, batches}, {rows}, {columns}}));
  }
  auto sliced = AttendOp::create(builder, op.getLoc(), types, op.getInputs(),
                                 op.getProperties());
  sliced->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  sliced.getScore().takeBody(op.getScore());
  sliced.setViewsAttr(getViewsAttr(op.getContext(), views));
  sliced.setSlices(slices);
  sliced.setPlainSoftmax(false);

  size_t merges = op.isForward() ? 1 : op.getNumResults();
  for (size_t number : llvm::seq(merges))
    if (failed(op.isForward()
                   ? merge(op, op.getResults(), sliced.getResults(), chip)
                   : merge(op, op.getResults().slice(number, 1),
                           sliced.getResult(number), chip)))
      return failure();
  op.erase();
  return success();
}

} // namespace gemcut
