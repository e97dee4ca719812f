#include "gemcut/Schedule/Window.h"

#include "Planners.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// The window of a digit of k, if that moves every axis as the pixels do.
static std::optional<Window> slideAlong(const View &image, unsigned position) {
  unsigned pixel = image.innerDigit(Rows);
  unsigned tap = image.firstDigit(Cols) + position;
  std::optional<std::pair<int64_t, int64_t>> steps;
  for (const Axis &axis : image.axes) {
    if (!axis.coefficients[pixel].isStatic() ||
        !axis.coefficients[tap].isStatic())
      return std::nullopt;
    int64_t byPixel = axis.coefficients[pixel].staticValue(),
            byTap = axis.coefficients[tap].staticValue();
    if (byPixel == 0 && byTap == 0)
      continue;
    int64_t unit = std::gcd(byPixel, byTap) * (byPixel < 0 ? -1 : 1);
    std::pair own(byPixel / unit, byTap / unit);
    if (byPixel == 0 || byTap == 0 || steps.value_or(own) != own)
      return std::nullopt;
    steps = own;
  }
  // No tile has runs so long, and their planes could not be counted.
  constexpr int64_t longest = 1 << 16;
  int64_t taps =
      image.extent(tap).isStatic() ? image.extent(tap).staticValue() : 0;
  if (!steps || taps < 2 ||
      std::max({taps, steps->first, std::abs(steps->second)}) >= longest)
    return std::nullopt;
  return Window{.taps = taps,
                .width = image.extent(pixel),
                .pixelStep = steps->first,
                .tapStep = steps->second,
                .tapDigit = position};
}

/// The view that gets a digit for the pixels of a row. A flattened one has the
/// longest digits, but its masks let it reach outside the buffer.
static const View &pixelsOf(const Operand &operand) {
  return masksOf(operand) == 0 ? operand.flat : operand.view;
}

llvm::Expected<Window> Window::of(const Contraction &contraction) {
  if (contraction.operands.size() != 2)
    return illegal("taps needs two operands");
  if (contraction.variant.takesAnySize || contraction.sizes)
    return illegal(
        "taps takes no sizes on the device, and no unknown alignment");
  if (llvm::any_of(contraction.operands, [](const MatrixOperand &operand) {
        return !operand.prologueOperands.empty() ||
               isPacked(operand.storedType);
      }))
    return illegal("taps takes no packed operand, and no prologue with further "
                   "inputs");

  for (unsigned side : {0, 1}) {
    const View &image = contraction.operands[side].view;
    if (image.extents[Rows].empty() ||
        image.extents[Cols] !=
            contraction.operands[1 - side].view.extents[Cols])
      continue;
    auto hasWholeRows = [&](const Operand &operand) {
      const Size &width = image.extents[Rows].back();
      const Sizes &pixels = pixelsOf(operand).extents[side == 0 ? Rows : Cols];
      return width.estimate() > 1 && !pixels.empty() &&
             pixels.back().isMultipleOf(width);
    };
    if (!llvm::all_of(contraction.outputs, hasWholeRows) ||
        !llvm::all_of(contraction.epilogueOperands, hasWholeRows))
      continue;
    for (unsigned position = image.extents[Cols].size(); position-- > 0;) {
      if (std::optional<Window> window = slideAlong(image, position)) {
        window->image = side;
        return *window;
      }
    }
  }
  return illegal("taps needs a filter that slides along the rows of an image");
}

std::optional<int64_t> Window::pixelAt(int64_t plane, int64_t tap) const {
  int64_t moved = plane - planeOf(0, tap);
  if (moved < 0 || moved % pixelStep != 0 || moved / pixelStep >= run)
    return std::nullopt;
  return moved / pixelStep;
}

View Window::viewTaps(View view) const {
  unsigned from = view.firstDigit(Cols) + tapDigit;
  view.extents[Cols].erase(view.extents[Cols].begin() + tapDigit);
  view.extents[planesIn].push_back(taps);
  for (Axis &axis : view.allAxes()) {
    Sizes &coefficients = axis.coefficients;
    Size byTap = coefficients[from];
    coefficients.erase(coefficients.begin() + from);
    coefficients.insert(coefficients.begin() + view.innerDigit(planesIn),
                        byTap);
  }
  return view;
}

View Window::viewInputs(const View &pixels) const {
  View view = viewTaps(pixels);
  view.extents[planesIn].back() = planes(image);
  view.extents[Rows].back() = coveredWidth() / run;
  for (Axis &axis : view.allAxes()) {
    Size &byRow = axis.coefficients[view.innerDigit(Rows)];
    Size byPlane = byRow / pixelStep;
    axis.coefficients[view.innerDigit(planesIn)] = shiftsRows ? 0 : byPlane;
    axis.offset -= planeOf(0, 0) * byPlane;
    byRow *= run;
  }
  return view;
}

/// Gives the pixels of a row a digit of their own, and masks those that the
/// runs add.
View Window::withOverhang(View view) const {
  Group group = image == 0 ? Rows : Cols;
  bool broadcasts = view.broadcasts(group);
  unsigned row = view.innerDigit(group);
  view.extents[group].back() = view.extents[group].back() / width;
  view.extents[group].push_back(coveredWidth());
  for (Axis &axis : view.allAxes()) {
    Size byPixel = broadcasts ? 0 : axis.coefficients[row];
    axis.coefficients[row] = byPixel * width;
    axis.coefficients.insert(axis.coefficients.begin() + row + 1, byPixel);
  }
  if (!broadcasts) {
    Axis &mask =
        view.axes.emplace_back(Axis{Sizes(view.numDigits()), 0, width});
    mask.coefficients[row + 1] = 1;
  }
  return view;
}

Contraction Window::applyTo(Contraction contraction) const {
  if (taps == 1)
    return contraction;
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    operand.setView(number == image ? viewInputs(operand.view)
                                    : viewTaps(operand.view));
    operand.sizes = operand.flat.sizes();
    operand.sizes[planesIn] = operand.sizes[planesIn] / planes(number);
  }
  if (overhangs()) {
    for (Operand &operand : contraction.epilogueOperands)
      operand.setView(withOverhang(pixelsOf(operand)));
    for (Operand &output : contraction.outputs)
      output.setView(withOverhang(pixelsOf(output)));
  }
  return contraction;
}

Triple Window::blockOf(unsigned side, const Shape &block) const {
  Triple taken = select(block, dimsOfOperand(side));
  taken[planesIn] *= planes(side);
  if (side == image)
    taken[Rows] = taken[Rows] / run + haloRows();
  return taken;
}

} // namespace gemcut::schedule
