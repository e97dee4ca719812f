#include "gemcut/Schedule/Halo.h"

#include "Planners.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

llvm::Expected<Halo> Halo::of(const Contraction &contraction) {
  constexpr StringLiteral purpose =
      "a halo needs a backward-weight with channels last, and a stride of one "
      "along the rows";
  if (contraction.operands.size() != 2 ||
      !hasTapsInRows(contraction.operands[1].view))
    return illegal(purpose);
  const MatrixOperand &image = contraction.operands[1];
  const View &view = image.view;
  if (view.extents[Rows].size() < 2 || view.extents[Cols].size() < 2 ||
      image.contiguous != Rows)
    return illegal(purpose);
  unsigned tap = view.innerDigit(Rows) - 1, pixel = view.innerDigit(Cols);
  SmallVector<unsigned, 4> axes = axesThatUse(view, tap);
  if (axes.size() != 1 || axes != axesThatUse(view, pixel))
    return illegal(purpose);
  const Sizes &moves = view.axes[axes[0]].coefficients;
  // A box has at most 256 lines.
  constexpr int64_t longestHalo = 128;
  int64_t taps = view.extent(tap).coefficient();
  if (moves[pixel] != 1 || !view.extent(tap).isStatic() || taps < 2 ||
      !moves[tap].isStatic() || moves[tap].staticValue() < 1 ||
      moves[tap].staticValue() > longestHalo / (taps - 1))
    return illegal(purpose);

  Halo halo{taps, moves[tap].staticValue(), view.extents[Rows],
            view.extents[Cols]};
  auto hasWindow = [&](const Operand &operand) {
    return operand.withDigits(Cols, halo.window).has_value();
  };
  if (contraction.variant.takesAnySize || contraction.sizes ||
      contraction.outputs.back().reduction || image.prologue ||
      image.isInPieces || image.elementBytes != 2 || !view.terms.empty() ||
      !llvm::all_of(contraction.outputs, hasWindow) ||
      !llvm::all_of(contraction.epilogueOperands, hasWindow))
    return illegal("a halo needs a plain image of 16 bits, of a known "
                   "alignment, and takes no fused reduction");
  return halo;
}

llvm::Error Halo::fit(const Schedule &schedule) {
  auto [m, n, k] = schedule.tile;
  width = n / schedule.waves[1] / taps;
  if (!llvm::is_contained({16, 32, 64}, width) ||
      width * taps * schedule.waves[1] != n)
    return illegal("with a halo, a warp group's columns must be the " +
                   Twine(taps) + " taps of 16, 32 or 64 channels");
  const Size &length = pixels.back();
  run = length.isMultipleOf(k) ? k : length.coefficient();
  rows = k / run;
  if (run != k && (!length.isStatic() || run % 8 != 0 || k % run != 0 ||
                   !pixels.end()[-2].isMultipleOf(rows)))
    return illegal("with a halo, the tile's k must divide a row of pixels, or "
                   "be whole rows of a multiple of 8 that divide the image");
  return llvm::Error::success();
}

Contraction Halo::applyTo(Contraction contraction) const {
  if (!*this)
    return contraction;
  const Size &channels = window.back();
  Size padded = roundUp(channels, width);

  // The image's extra channels are whatever lies there, and never stored.
  MatrixOperand &image = contraction.operands[1];
  View view = image.view;
  view.extents[Rows].back() = padded;
  view.eraseDigit(view.innerDigit(Rows) - 1);
  unsigned row = view.innerDigit(Cols) - 1;
  view.splitDigit(row + 1, run);
  view.extents[Cols].back() = depth();
  view.splitDigit(row, rows);
  view.moveDigit(row + 1, Batch);
  image.setView(view);
  image.sizes = image.flat.sizes();

  auto renumber = [&](Operand &operand) {
    View result = operand.withDigits(Cols, window).value();
    result.repeats.clear();
    unsigned channel = result.innerDigit(Cols);
    if (padded != channels && !result.broadcasts(Cols)) {
      result.axes.push_back({Sizes(result.numDigits()), 0, channels});
      result.axes.back().coefficients[channel] = 1;
    }
    result.extents[Cols].back() = padded;
    result.splitDigit(channel, width);
    for (unsigned digit : {channel - 1, channel})
      result.moveDigit(digit, Cols);
    operand.setView(result);
  };
  llvm::for_each(contraction.epilogueOperands, renumber);
  llvm::for_each(contraction.outputs, renumber);
  return contraction;
}

} // namespace gemcut::schedule
