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
  if (!steps || image.extent(tap) < 2 ||
      std::max({image.extent(tap), steps->first, std::abs(steps->second)}) >=
          longest)
    return std::nullopt;
  return Window{.taps = image.extent(tap),
                .width = image.extent(pixel),
                .pixelStep = steps->first,
                .tapStep = steps->second,
                .tapDigit = position};
}

/// The flattened view, unless its base would then depend on a dynamic size.
static const View &simplestView(const Operand &operand,
                                const StandIns &standIns) {
  bool startsAtASize = llvm::any_of(operand.view.axes, [&](const Axis &axis) {
    return axis.offset != 0 && standIns.isDynamic(axis.stride);
  });
  return startsAtASize ? operand.view : operand.flat;
}

llvm::Expected<Window> Window::of(const Contraction &contraction) {
  if (contraction.factors.size() != 2)
    return illegal("taps needs two factors");
  if (contraction.standIns.takesAnySize || contraction.sizes)
    return illegal(
        "taps takes no sizes on the device, and no unknown alignment");
  if (llvm::any_of(contraction.factors, [](const Factor &factor) {
        return !factor.extras.empty() || isPacked(factor.storedType);
      }))
    return illegal("taps takes no packed factor, and no prologue with further "
                   "inputs");

  for (unsigned factor : {0, 1}) {
    const View &image = contraction.factors[factor].view;
    if (image.extents[Rows].empty() ||
        image.extents[Cols] !=
            contraction.factors[1 - factor].view.extents[Cols])
      continue;
    auto hasWholeRows = [&](const Operand &operand) {
      int64_t width = image.extents[Rows].back();
      const Integers &pixels = simplestView(operand, contraction.standIns)
                                   .extents[factor == 0 ? Rows : Cols];
      return width > 1 && !pixels.empty() && pixels.back() % width == 0;
    };
    if (!llvm::all_of(contraction.outputs, hasWholeRows) ||
        !llvm::all_of(contraction.extras, hasWholeRows))
      continue;
    for (unsigned position = image.extents[Cols].size(); position-- > 0;) {
      if (std::optional<Window> window = slideAlong(image, position)) {
        window->image = factor;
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
  for (Axis &axis : view.axes) {
    Integers &coefficients = axis.coefficients;
    int64_t byTap = coefficients[from];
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
  for (Axis &axis : view.axes) {
    int64_t &byRow = axis.coefficients[view.innerDigit(Rows)];
    int64_t byPlane = byRow / pixelStep;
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
  view.extents[group].back() /= width;
  view.extents[group].push_back(coveredWidth());
  for (Axis &axis : view.axes) {
    int64_t byPixel = broadcasts ? 0 : axis.coefficients[row];
    axis.coefficients[row] = byPixel * width;
    axis.coefficients.insert(axis.coefficients.begin() + row + 1, byPixel);
  }
  if (!broadcasts) {
    Axis &mask =
        view.axes.emplace_back(Axis{Integers(view.numDigits()), 0, width});
    mask.coefficients[row + 1] = 1;
  }
  return view;
}

llvm::Error Window::fitDynamicSizes(const Contraction &contraction) {
  const StandIns &known = contraction.standIns;
  if (!known)
    return llvm::Error::success();
  bool hasStaticWidth = !known.isDynamic(width);
  if (known.isDynamic(taps) || known.isDynamic(planes(image)) ||
      known.isDynamic(run) ||
      (hasStaticWidth && known.isDynamic(coveredWidth())))
    return illegal("taps does not suit these dynamic sizes");
  if (hasStaticWidth || !overhangs())
    return llvm::Error::success();

  StandIns spare = known;
  for (const Operand &operand : llvm::concat<const Operand>(
           contraction.factors, contraction.extras, contraction.outputs))
    spare.reserve(operand.view);
  for (int64_t number : {planes(image), run, taps})
    spare.reserve(number);
  // Being larger than the width, it makes every view check its bounds.
  standIn = spare.freePrime(coveredWidth());
  return llvm::Error::success();
}

Contraction Window::applyTo(Contraction contraction) const {
  if (taps == 1)
    return contraction;
  if (StandIns &known = contraction.standIns; standIn != 0) {
    Formula pixels = known.formulaOf(width);
    known.values.push_back(shiftsRows ? pixels + reach()
                                      : (pixels + (run - 1)) / run);
    known.primes.push_back(standIn);
  }
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    factor.setView(number == image ? viewInputs(factor.view)
                                   : viewTaps(factor.view));
    factor.sizes = factor.flat.sizes();
    factor.sizes[planesIn] /= planes(number);
  }
  if (overhangs()) {
    for (Operand &extra : contraction.extras)
      extra.setView(withOverhang(simplestView(extra, contraction.standIns)));
    for (Operand &output : contraction.outputs)
      output.setView(withOverhang(simplestView(output, contraction.standIns)));
  }
  return contraction;
}

Triple Window::blockOf(unsigned factor, const Shape &block) const {
  Triple taken = select(block, dimsOfFactor(factor));
  taken[planesIn] *= planes(factor);
  if (factor == image)
    taken[Rows] = taken[Rows] / run + haloRows();
  return taken;
}

} // namespace gemcut::schedule
