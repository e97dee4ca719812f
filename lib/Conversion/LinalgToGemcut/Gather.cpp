// A gather becomes a prologue whose view leaves the source's row to an index.

#include "Lowerings.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;

namespace gemcut::ir {

/// Over one digit for each group, of which `digits` index the dimensions of
/// `tensor`. A dimension without one stays at zero.
static View viewOf(Value tensor, const SizeTriple &sizes,
                   ArrayRef<std::optional<Group>> digits) {
  View view{{Sizes{sizes[Batch]}, {sizes[Rows]}, {sizes[Cols]}}};
  for (auto [digit, size, stride] : llvm::zip(digits, sizesOf(tensor.getType()),
                                              stridesOf(tensor.getType()))) {
    view.axes.push_back({Sizes(3), 0, size, stride});
    if (digit)
      view.axes.back().coefficients[*digit] = 1;
  }
  return view;
}

/// `row`, `column` and `term` say which group counts each.
static ContractionParts::Input gatherOnLoad(Operation *user, GatherOp op,
                                            const SizeTriple &sizes, Group row,
                                            Group column, Group term) {
  SmallVector<ContractionParts::Input, 0> others;
  for (Value tensor : {Value(op.getWeights()), Value(op.getIndices())})
    if (tensor)
      others.push_back(
          {tensor, alignedFor(user, viewOf(tensor, sizes, {row, term}))});
  Value source = op.getSource();
  Type element = getElementTypeOrSelf(source);
  if (op.getWeights())
    element = accumulatorTypeOf(element, op.getWeights().getType());

  ImplicitLocOpBuilder builder(op.getLoc(), user);
  PrologueOp prologue = createPrologue(builder, source, others, element);
  prologue.setGathers(true);
  ValueRange scalars =
      startBody(builder, prologue.getBody(), prologue->getOperandTypes());
  Value value = convertScalar(builder, scalars[0], element);
  if (op.getWeights())
    value = combine(builder, Combiner::Mul, value,
                    convertScalar(builder, scalars[1], element));
  YieldOp::create(builder, value);

  View view = alignedFor(user, viewOf(source, sizes, {std::nullopt, column}));
  view.alignment =
      std::gcd(view.alignment, view.axes[0].stride.coefficient() *
                                   elementBytesOf(source.getType()));
  return {prologue, view};
}

void gatherOnLoad(GemmOp user, ContractionParts::Input &left) {
  auto op = left.tensor.getDefiningOp<GatherOp>();
  if (!op || op.getWeights() || op.getIndices().getType().getRank() != 1 ||
      spanOf(op.getSource().getType()) == 0 || user.getTransA() ||
      getElementTypeOrSelf(op) != getElementTypeOrSelf(op.getSource()) ||
      getElementTypeOrSelf(user.getB()).isInteger(32))
    return;
  left = gatherOnLoad(user, op, left.view.sizes(), Rows, Cols, Batch);
}

Results lower(GatherOp op) {
  Sizes shape = sizesOf(op.getType()),
        picks = sizesOf(op.getIndices().getType());
  SizeTriple sizes = {shape[0], shape[1], picks.size() == 2 ? picks[1] : 1};
  ContractionParts parts;
  if (productOf(sizes) != 0 && spanOf(op.getSource().getType()) != 0)
    parts.operands = {gatherOnLoad(op, op, sizes, Batch, Rows, Cols)};
  parts.outputs = {
      {op.getType(), viewOf(op, {shape[0], shape[1], 1}, {Batch, Rows})}};
  Type source = op.getSource().getType();
  Type sum = accumulatorTypeOf(
      source, op.getWeights() ? Type(op.getWeights().getType()) : source);
  return {createContraction(op, parts, sum,
                            [](ImplicitLocOpBuilder &, ValueRange total) {
                              return Results{total[0]};
                            })
              .getResult(0)};
}

} // namespace gemcut::ir
