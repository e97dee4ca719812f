#include "gemcut/Schedule/Window.h"

#include "Planners.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// The window of a digit of k, if that moves every axis as the pixels do.
static std::optional<Window> slideAlong(const View &left, unsigned position) {
  unsigned pixel = left.innerDigit(Rows);
  unsigned tap = left.firstDigit(Cols) + position;
  std::optional<std::pair<int64_t, int64_t>> steps;
  for (const Axis &axis : left.axes) {
    int64_t byPixel = axis.coefficients[pixel], byTap = axis.coefficients[tap];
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
  if (!steps || left.extent(tap) < 2 ||
      std::max({left.extent(tap), steps->first, std::abs(steps->second)}) >=
          longest)
    return std::nullopt;
  return Window{.taps = left.extent(tap),
                .width = left.extent(pixel),
                .pixelStep = steps->first,
                .tapStep = steps->second,
                .tapDigit = position};
}

llvm::Expected<Window> Window::of(const Contraction &contraction) {
  if (contraction.standIns || contraction.sizes)
    return illegal("taps needs static sizes");
  if (llvm::any_of(contraction.factors, [](const Factor &factor) {
        return !factor.extras.empty() || isPacked(factor.storedType);
      }))
    return illegal("taps takes no packed factor, and no prologue with further "
                   "inputs");

  const View &left = contraction.factors[0].view;
  std::optional<Window> window;
  if (!left.extents[Rows].empty() &&
      left.extents[Cols] == contraction.factors[1].view.extents[Cols])
    for (unsigned position : llvm::seq<unsigned>(left.extents[Cols].size()))
      if (std::optional<Window> found = slideAlong(left, position))
        window = found;
  auto hasWholeRows = [&](const Operand &operand) {
    return operand.flat.extents[Rows].back() % window->width == 0;
  };
  if (!window || window->width < 2 ||
      !llvm::all_of(contraction.outputs, hasWholeRows) ||
      !llvm::all_of(contraction.extras, hasWholeRows))
    return illegal("taps needs a filter that slides along the rows of the left "
                   "factor");
  return *window;
}

std::optional<int64_t> Window::pixelAt(int64_t plane, int64_t tap) const {
  int64_t moved = plane - firstPlane() - tap * tapStep;
  if (moved < 0 || moved % pixelStep != 0 || moved / pixelStep >= run)
    return std::nullopt;
  return moved / pixelStep;
}

/// Makes a digit of k the last of the batch.
static View withDigitInBatch(View view, unsigned position) {
  unsigned from = view.firstDigit(Cols) + position, to = view.firstDigit(Rows);
  for (Axis &axis : view.axes)
    std::rotate(axis.coefficients.begin() + to,
                axis.coefficients.begin() + from,
                axis.coefficients.begin() + from + 1);
  view.extents[Batch].push_back(view.extents[Cols][position]);
  view.extents[Cols].erase(view.extents[Cols].begin() + position);
  return view;
}

View Window::viewInputs(const View &left) const {
  View view = withDigitInBatch(left, tapDigit);
  view.extents[Batch].back() = planes(0);
  view.extents[Rows].back() = ceilDiv(width, run);
  for (Axis &axis : view.axes) {
    int64_t &byRow = axis.coefficients[view.innerDigit(Rows)];
    int64_t byPlane = byRow / pixelStep;
    axis.coefficients[view.innerDigit(Batch)] = byPlane;
    axis.offset -= firstPlane() * byPlane;
    byRow *= run;
  }
  return view;
}

/// Gives the pixels of a row a digit of their own, and masks those that the
/// runs add.
View Window::withOverhang(View flat) const {
  bool broadcasts = flat.broadcasts(Rows);
  unsigned row = flat.innerDigit(Rows);
  flat.extents[Rows].back() /= width;
  flat.extents[Rows].push_back(ceilDiv(width, run) * run);
  for (Axis &axis : flat.axes) {
    int64_t byPixel = broadcasts ? 0 : axis.coefficients[row];
    axis.coefficients[row] = byPixel * width;
    axis.coefficients.insert(axis.coefficients.begin() + row + 1, byPixel);
  }
  if (!broadcasts) {
    Axis &mask =
        flat.axes.emplace_back(Axis{Integers(flat.numDigits()), 0, width});
    mask.coefficients[row + 1] = 1;
  }
  return flat;
}

Contraction Window::applyTo(Contraction contraction) const {
  if (taps == 1)
    return contraction;
  Factor &left = contraction.factors[0], &right = contraction.factors[1];
  left.setView(viewInputs(left.view));
  right.setView(withDigitInBatch(right.view, tapDigit));
  if (overhangs()) {
    for (Operand &extra : contraction.extras)
      extra.setView(withOverhang(extra.flat));
    for (Operand &output : contraction.outputs)
      output.setView(withOverhang(output.flat));
  }
  for (Factor &factor : contraction.factors)
    factor.sizes = factor.flat.sizes();
  return contraction;
}

} // namespace gemcut::schedule
