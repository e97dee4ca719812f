#include "BlocksAsBatch.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut {
namespace {

enum class End : uint8_t { Outer, Inner };

void appendToBatch(View &view, int64_t count,
                   function_ref<Size(Axis &)> coefficientOf) {
  unsigned place = view.firstDigit(Rows);
  for (Axis &axis : view.allAxes()) {
    Size coefficient = coefficientOf(axis);
    axis.coefficients.insert(axis.coefficients.begin() + place, coefficient);
  }
  view.extents[Batch].push_back(count);
}

/// Cuts a digit of `count` off one end of `group`, for the batch.
bool moveToBatch(View &view, Group group, End end, int64_t count) {
  view = view.withMergedDigits(group);
  if (view.extents[group].empty())
    return false;
  Size &extent = end == End::Outer ? view.extents[group].front()
                                   : view.extents[group].back();
  if (!extent.isMultipleOf(count))
    return false;
  unsigned digit =
      end == End::Outer ? view.firstDigit(group) : view.innerDigit(group);
  extent = extent / count;
  appendToBatch(view, count, [&, rest = extent](Axis &axis) {
    Size &step = axis.coefficients[digit];
    return end == End::Outer ? step * rest : std::exchange(step, step * count);
  });
  return true;
}

} // namespace

BlocksAsBatch::BlocksAsBatch(ContractOp gemm, ContractOp reduction) {
  if (!reduction.getInputs().empty() || gemm.getFoldsAttr() ||
      reduction.getFoldsAttr() ||
      reduction.getEpilogue().getOps<ReduceRowOp>().empty())
    return;
  SizeTriple whole = viewsIn(gemm.getViews())[0].sizes(),
             cut = viewsIn(reduction.getViews())[0].sizes();
  if (whole[Batch] != 1 || !whole[Cols].isStatic() || !cut[Cols].isStatic() ||
      whole[Cols] == cut[Cols] || !whole[Cols].isMultipleOf(cut[Cols]))
    return;
  int64_t blocks = (whole[Cols] / cut[Cols]).staticValue();
  auto takeFromRows = [&](View &view, size_t) {
    return moveToBatch(view, Rows, End::Inner, blocks);
  };
  if (!changeGemm(gemm, blocks) ||
      !change(reduction, reduction.getExtraViewsAttrName(), takeFromRows) ||
      !change(reduction, reduction.getViewsAttrName(), takeFromRows))
    restore();
}

bool BlocksAsBatch::changeGemm(ContractOp op, int64_t blocks) {
  Size columns = viewsIn(op.getViews())[0].size(Cols);
  auto changeOperand = [&](View &view, size_t side) {
    if (side == 0)
      appendToBatch(view, blocks, [](Axis &) { return 0; });
    return side == 0 || (view.size(Rows) == columns &&
                         moveToBatch(view, Rows, End::Outer, blocks));
  };
  for (OpOperand &operand : op.getInputsMutable())
    if (auto prologue = operand.get().getDefiningOp<PrologueOp>();
        prologue && !(prologue->hasOneUse() &&
                      change(prologue, prologue.getExtraViewsAttrName(),
                             [&](View &view, size_t) {
                               return changeOperand(view,
                                                    operand.getOperandNumber());
                             })))
      return false;
  auto takeFromColumns = [&](View &view, size_t) {
    return moveToBatch(view, Cols, End::Outer, blocks);
  };
  return change(op, op.getFactorViewsAttrName(), changeOperand) &&
         change(op, op.getExtraViewsAttrName(), takeFromColumns) &&
         change(op, op.getViewsAttrName(), takeFromColumns);
}

bool BlocksAsBatch::change(Operation *op, StringRef name, Change apply) {
  auto original = op->getAttrOfType<ArrayAttr>(name);
  if (!original)
    return true;
  SmallVector<View, 2> views = viewsIn(original);
  for (auto [number, view] : llvm::enumerate(views))
    if (!apply(view, number))
      return false;
  originals.emplace_back(op, NamedAttribute(name, original));
  op->setAttr(name, getViewsAttr(op->getContext(), views));
  return true;
}

void BlocksAsBatch::restore() {
  for (auto [op, original] : std::exchange(originals, {}))
    op->setAttr(original.getName(), original.getValue());
}

} // namespace gemcut
