#include "gemcut/Schedule/Contraction.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

Operand::Operand(const View &view, Type buffer)
    : view(view), flat(view.flattened()),
      elementType(getElementTypeOrSelf(buffer)),
      elementBytes(elementBytesOf(buffer)) {}

Group Operand::contiguousGroup() const {
  return flat.innerDistance(Rows) < flat.innerDistance(Cols) ? Rows : Cols;
}

double Operand::footprintBytes() const {
  auto elements = static_cast<double>(elementBytes);
  for (Group group : allGroups)
    elements *= static_cast<double>(flat.size(group));
  return std::min(elements, static_cast<double>(view.span() * elementBytes));
}

Contraction::Contraction(ContractOp op)
    : output(op.getView().getValue(), op.getType()),
      sumType(op.getEpilogue().getArgument(0).getType()),
      slices(static_cast<int64_t>(op.getSlices())) {
  for (auto [factor, view] :
       llvm::zip(op.getFactors(), viewsIn(op.getFactorViews())))
    factors.emplace_back(view, factor.getType());
  for (auto [extra, view] :
       llvm::zip(op.getExtras(), viewsIn(op.getExtraViewsAttr())))
    extras.emplace_back(view, extra.getType());
  type = elementTypeOf(factors.empty() ? sumType : factors[0].elementType,
                       op.getTf32());
}

Contraction Contraction::partialSums(int64_t count) const {
  Shape sizes = shape();
  Contraction partial = *this;
  partial.extras.clear();
  partial.slices = count;
  partial.output =
      Operand(View::packed({Integers{count, sizes[B]}, {sizes[M]}, {sizes[N]}}),
              sumType);
  return partial;
}

Shape Contraction::shape() const {
  return {output.flat.size(Batch) / slices, output.flat.size(Rows),
          output.flat.size(Cols),
          factors.empty() ? 0 : factors[0].flat.size(Cols)};
}

std::array<Dim, 4> Contraction::contiguityOrder() const {
  SmallVector<std::pair<const Operand *, std::array<Dim, 3>>, 3> operands;
  for (auto [number, factor] : llvm::enumerate(factors))
    operands.emplace_back(&factor, dimsOfFactor(number));
  operands.emplace_back(&output, dimsOfOutput);
  llvm::stable_sort(operands, [](const auto &left, const auto &right) {
    return left.first->footprintBytes() > right.first->footprintBytes();
  });

  // Each dimension is ranked in the largest operand that has it.
  auto rank = [&](Dim dim) -> std::pair<size_t, int64_t> {
    for (auto [position, entry] : llvm::enumerate(operands))
      for (Group group : allGroups)
        if (entry.second[group] == dim && entry.first->flat.size(group) > 1)
          return {position, entry.first->flat.innerDistance(group)};
    return {operands.size(), 0};
  };
  std::array<Dim, 4> order = {N, M, B, K};
  llvm::stable_sort(
      order, [&](Dim left, Dim right) { return rank(left) < rank(right); });
  return order;
}

std::array<Dim, 3> dimsOfFactor(unsigned factor) {
  return {B, factor == 0 ? M : N, K};
}

Triple select(const Shape &shape, const std::array<Dim, 3> &dims) {
  return {shape[dims[0]], shape[dims[1]], shape[dims[2]]};
}

} // namespace gemcut::schedule
