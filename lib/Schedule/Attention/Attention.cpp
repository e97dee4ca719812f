#include "gemcut/Schedule/Attention.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

Attention::Attention(AttendOp op)
    : op(op), holdsQueries(op.isForward() || op.getKind() == Attended::Dq),
      variant(SizeVariant::of(op)) {
  for (auto [tensor, view] :
       llvm::zip(op.getInputs(), viewsIn(op.getInputViews())))
    inputs.emplace_back(view, tensor, /*tf32=*/false).setVariant(variant);
  for (auto [tensor, view] : llvm::zip(op.getResults(), viewsIn(op.getViews())))
    outputs.emplace_back(view, tensor).setVariant(variant);
  // What lies beyond a length may be anything, and must not meet a weight.
  inputs[AttendOp::V].limited[Rows] = op.getLengths();
  for (unsigned pool : {AttendOp::K, AttendOp::V})
    inputs[pool].limited[Batch] = op.getPaged();

  Attended kind = op.getKind();
  products = {{AttendOp::Q, AttendOp::K}};
  if (kind != Attended::Forward && kind != Attended::Dv)
    products.push_back({AttendOp::Gradient, AttendOp::V});
  if (holdsQueries)
    summed = {op.isForward() ? AttendOp::V : AttendOp::K};
  if (kind == Attended::Dkv || kind == Attended::Dk)
    summed = {AttendOp::Q};
  if (kind == Attended::Dkv || kind == Attended::Dv)
    summed.push_back(AttendOp::Gradient);

  if (op.getBefore())
    band.low = -op.getBeforeAttr().getInt();
  if (op.getAfter())
    band.high = op.getAfterAttr().getInt();
  if (!holdsQueries) {
    for (Product &product : products)
      std::swap(product.held, product.streamed);
    std::swap(band.low, band.high);
    for (std::optional<int64_t> *end : {&band.low, &band.high})
      if (*end)
        **end = -**end;
  }

  batches = inputs[products[0].held].sizes[Batch];
  heldRows = inputs[products[0].held].sizes[Rows];
  streamedRows = inputs[products[0].streamed].sizes[Rows];
  sharers =
      (inputs[AttendOp::Q].sizes[Batch] / inputs[AttendOp::K].sizes[Batch])
          .staticValue();
}

int64_t partialBytes(const Attention &attention, int64_t slices) {
  int64_t columns = attention.op.isForward() ? 1 : 0;
  for (unsigned input : attention.summed)
    columns += attention.widthOf(input);
  return slices == 1
             ? 0
             : attention.atHints(attention.batches * attention.heldRows) *
                       columns * slices * 4 +
                   workspaceAlignment;
}

} // namespace gemcut::schedule
