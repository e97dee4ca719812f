#include "gemcut/Schedule/Patch.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// Calls `visit` with each operand that has pixels, and with their group in it.
template <typename Whole, typename Visit>
static void forEachWithPixels(Whole &contraction, Dim pixels, Visit visit) {
  auto visitIn = [&](auto &operand, const std::array<Dim, 3> &dims) {
    for (Group group : allGroups)
      if (dims[group] == pixels)
        visit(operand, group);
  };
  for (unsigned side : {0, 1})
    visitIn(contraction.operands[side], dimsOfOperand(side));
  for (auto &operand : contraction.epilogueOperands)
    visitIn(operand, dimsOfOutput);
  for (auto &output : contraction.outputs)
    visitIn(output, dimsOfOutput);
}

llvm::Expected<Patch> Patch::of(const Contraction &contraction) {
  ArrayRef<MatrixOperand> operands = contraction.operands;
  const auto *image = llvm::find_if(
      operands, [](const Operand &operand) { return isImage(operand.view); });
  if (operands.size() != 2 || image == operands.end())
    return illegal("a patch needs a filter that slides over an image");
  if (contraction.variant.takesAnySize || contraction.sizes ||
      contraction.outputs.back().reduction)
    return illegal("a patch takes no sizes on the device, no unknown alignment "
                   "and no fused reduction");
  if (llvm::any_of(operands, [](const MatrixOperand &operand) {
        return !operand.prologueOperands.empty() || !operand.keepsZero();
      }))
    return illegal("a patch takes no prologue but one that widens");

  Patch patch{.image = static_cast<unsigned>(image - operands.begin())};
  patch.pixelDim = dimsOfOperand(patch.image)[Rows];
  if (hasTapsInRows(image->view))
    std::swap(patch.pixelDim, patch.tapDim);
  patch.pixels = image->view.extents[patch.pixelDim == K ? Cols : Rows];
  if (patch.pixels.size() == 1)
    patch.pixels.insert(patch.pixels.begin(), 1);

  bool suitsAll = true;
  forEachWithPixels(
      contraction, patch.pixelDim, [&](const Operand &operand, Group group) {
        suitsAll &= operand.withDigits(group, patch.pixels).has_value();
      });
  if (!suitsAll)
    return illegal("a patch needs tensors that all have the image's rows");
  return patch;
}

/// Cuts the last two digits of `group`. Returns the axes within which a pixel
/// is no overhang.
static SmallVector<Axis, 2> cutIntoPatches(View &view, Group group,
                                           ArrayRef<int64_t> shape) {
  SmallVector<Axis, 2> bounds;
  View whole = view;
  unsigned outer = view.innerDigit(group) - 1;
  for (unsigned side : {0, 1}) {
    view.splitDigit(outer + side, shape[side]);
    view.moveDigit(outer + side + 1, group);
  }
  for (unsigned side : {0, 1}) {
    const Size &extent = whole.extent(outer + side);
    if (extent.isMultipleOf(shape[side]))
      continue;
    Axis &axis = bounds.emplace_back(Axis{Sizes(view.numDigits()), 0, extent});
    axis.coefficients[outer + side] = shape[side];
    axis.coefficients[outer + 2 + side] = 1;
  }
  return bounds;
}

Contraction Patch::applyTo(Contraction contraction) const {
  if (!*this)
    return contraction;
  forEachWithPixels(contraction, pixelDim, [&](Operand &operand, Group group) {
    View view = operand.withDigits(group, pixels).value();
    view.repeats.clear();
    SmallVector<Axis, 2> bounds = cutIntoPatches(view, group, shape);
    if (&operand == &contraction.operands[1 - image])
      view.terms.append(bounds);
    else if (&operand != &contraction.operands[image] &&
             !view.broadcasts(group))
      view.axes.append(bounds);
    operand.setView(view);
  });
  for (MatrixOperand &operand : contraction.operands)
    operand.sizes = operand.flat.sizes();
  return contraction;
}

Size countSteps(const Contraction &contraction, const Schedule &schedule) {
  std::optional<Patch> patch;
  if (schedule.hasPatch())
    patch = llvm::expectedToOptional(Patch::of(contraction));
  if (!patch || patch->pixelDim != K)
    return schedule.stepsFor(contraction.shape()[K]);
  patch->shape = schedule.patch;
  return schedule.stepsFor(patch->applyTo(contraction).shape()[K]);
}

} // namespace gemcut::schedule
