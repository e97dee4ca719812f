#include "gemcut/Schedule/Patch.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// The same view with these digits in `group`, if its own can be cut into them.
static std::optional<View> withDigits(const View &given, Group group,
                                      const Sizes &digits) {
  if (given.extents[group] == digits)
    return given;
  View view = given;
  view.extents[group] = digits;
  unsigned first = given.firstDigit(group);
  for (Axis &axis : view.allAxes()) {
    Size *place = axis.coefficients.begin() + first;
    axis.coefficients.insert(
        axis.coefficients.erase(place, place + given.extents[group].size()),
        digits.size(), 0);
  }
  // The digit that is being cut, what is left of it, and what has been taken.
  unsigned source = first + given.extents[group].size();
  Size left = 1, taken = 1;
  for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
    const Size &extent = view.extent(digit);
    if (extent == 1)
      continue;
    for (; left == 1 && source > first; taken = 1)
      left = given.extent(--source);
    if (!left.isMultipleOf(extent))
      return std::nullopt;
    for (auto [axis, old] : llvm::zip(view.allAxes(), given.allAxes()))
      axis.coefficients[digit] = old.coefficients[source] * taken;
    left = left / extent;
    taken *= extent;
  }
  return view;
}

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

static std::optional<View> withPixelDigits(const Operand &operand, Group group,
                                           const Sizes &pixels) {
  if (std::optional<View> view = withDigits(operand.view, group, pixels))
    return view;
  // A flattened view's masks let it reach outside the buffer.
  if (masksOf(operand) > 0 || !operand.view.terms.empty())
    return std::nullopt;
  return withDigits(operand.flat, group, pixels);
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
  // Of a filter that is larger than its output, the taps play the pixels' part.
  auto countAt = [&](Group group) {
    return image->view.size(group).evaluate(contraction.variant.hints);
  };
  if (countAt(Cols) > countAt(Rows))
    std::swap(patch.pixelDim, patch.tapDim);
  patch.pixels = image->view.extents[patch.pixelDim == K ? Cols : Rows];
  if (patch.pixels.size() == 1)
    patch.pixels.insert(patch.pixels.begin(), 1);

  bool suitsAll = true;
  forEachWithPixels(
      contraction, patch.pixelDim, [&](const Operand &operand, Group group) {
        suitsAll &= withPixelDigits(operand, group, patch.pixels).has_value();
      });
  if (!suitsAll)
    return illegal("a patch needs tensors that all have the image's rows");
  return patch;
}

/// Cuts the last two digits of `group`. Returns the axes within which a pixel
/// is no overhang.
static SmallVector<Axis, 2> cutIntoPatches(View &view, Group group,
                                           ArrayRef<int64_t> shape) {
  unsigned outer = view.innerDigit(group) - 1, inner = outer + 2;
  for (Axis &axis : view.allAxes()) {
    Sizes &moves = axis.coefficients;
    moves.insert(moves.begin() + inner, {moves[outer], moves[outer + 1]});
    for (unsigned side : {0, 1})
      moves[outer + side] *= shape[side];
  }
  Sizes &extents = view.extents[group];
  extents.append(shape.begin(), shape.end());
  SmallVector<Axis, 2> bounds;
  for (unsigned side : {0, 1}) {
    Size &extent = extents[extents.size() - 4 + side];
    if (!extent.isMultipleOf(shape[side])) {
      Axis &axis =
          bounds.emplace_back(Axis{Sizes(view.numDigits()), 0, extent});
      axis.coefficients[outer + side] = shape[side];
      axis.coefficients[inner + side] = 1;
    }
    extent = ir::ceilDiv(extent, shape[side]);
  }
  return bounds;
}

Contraction Patch::applyTo(Contraction contraction) const {
  if (!*this)
    return contraction;
  forEachWithPixels(contraction, pixelDim, [&](Operand &operand, Group group) {
    View view = withPixelDigits(operand, group, pixels).value();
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
