#include "ImageCopier.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

using Copy = Repacking::Copy;

/// The number of the one axis that `digit` moves.
static std::optional<unsigned> onlyAxisOf(const View &view, unsigned digit) {
  SmallVector<unsigned, 4> users = axesThatUse(view, digit);
  return users.size() == 1 ? std::optional(users[0]) : std::nullopt;
}

void moveLast(View &view, unsigned position, const Size &extent) {
  unsigned digit = view.firstDigit(Cols) + position;
  if (view.extent(digit) != extent) {
    view.axes.push_back({Sizes(view.numDigits()), 0, view.extent(digit)});
    view.axes.back().coefficients[digit] = 1;
  }
  view.moveDigit(digit, Cols);
  view.extents[Cols].back() = extent;
}

bool ImageCopier::findChannels() {
  if (image.extents[Cols] != filters[0].extents[Cols] ||
      llvm::any_of(image.axes,
                   [](const Axis &x) { return x.stride == 0 && x.size != 1; }))
    return false;
  for (unsigned digit : image.digitsOf(Cols)) {
    std::optional<unsigned> number = onlyAxisOf(image, digit);
    Axis own{Sizes(image.numDigits()), 0, image.extent(digit)};
    own.coefficients[digit] = 1;
    if (number && image.axes[*number].asMask() == own) {
      channel = {digit - image.firstDigit(Cols), *number};
      return true;
    }
  }
  return false;
}

void ImageCopier::findTaps() {
  unsigned pixel = image.innerDigit(Rows);
  std::optional<unsigned> number = onlyAxisOf(image, pixel);
  if (!number || !image.size(Cols).isStatic() ||
      image.extents[Cols][channel.position].staticValue() >= leastLine)
    return;
  const Sizes &moves = image.axes[*number].coefficients;
  if (moves[pixel].coefficient() < 1 ||
      llvm::count(moves, 0) + 2 != image.numDigits())
    return;
  for (unsigned digit : image.digitsOf(Cols))
    if (moves[digit] == 1 && image.extent(digit) != 1 &&
        onlyAxisOf(image, digit))
      tap = Digit{digit - image.firstDigit(Cols), *number};
}

Size ImageCopier::padChannels() {
  const Size &channels = image.extents[Cols][channel.position];
  // Four bytes are the least that a copy into shared memory takes.
  if (tap)
    return std::max(
        static_cast<int64_t>(llvm::PowerOf2Ceil(channels.staticValue())),
        unit / 4);
  // Longer lines load faster, and are worth a few zeros.
  int64_t usual = channels.evaluate(hints);
  for (int64_t line : {4 * leastLine, 2 * leastLine})
    if (5 * (ceilDiv(usual, line) * line - usual) <= usual)
      return roundUp(channels, line);
  return roundUp(channels, leastLine);
}

/// How many coordinates `axis` sweeps, rounded up to a `multiple`.
Size ImageCopier::reachOf(const Axis &axis, int64_t multiple) {
  Interval range = image.rangeOf(axis);
  return roundUp((range.high - range.low + 1).asExtent(), multiple);
}

/// Also points the image's axes at the copy.
Copy ImageCopier::describeCopy(const Size &paddedChannels) {
  SmallVector<unsigned, 5> order =
      llvm::to_vector(llvm::seq<unsigned>(image.axes.size()));
  llvm::stable_sort(order, [&](unsigned left, unsigned right) {
    auto keyOf = [&](unsigned number) {
      return std::tuple(number == channel.axis, tap && number == tap->axis,
                        -image.axes[number].stride.estimate());
    };
    return keyOf(left) < keyOf(right);
  });

  View from{{}, {}, image.base, image.alignment};
  for (auto [digit, number] : llvm::enumerate(order)) {
    Axis &axis = image.axes[number];
    Axis &source = from.axes.emplace_back(
        Axis{Sizes(order.size()), 0, axis.size, axis.stride});
    source.coefficients[digit] = 1;
    bool isFolded = tap && number == tap->axis;
    if (number == channel.axis) {
      axis.size = paddedChannels;
    } else if (isFolded || (tap && image.needsCheck(axis))) {
      // With the padding in memory, a run needs no mask.
      source.offset = image.rangeOf(axis).low;
      axis.offset -= source.offset;
      axis.size = reachOf(
          axis, isFolded ? ceilDiv(unit, paddedChannels.staticValue()) : 1);
    }
    from.extents[number == channel.axis || isFolded ? Cols : Rows].push_back(
        axis.size);
  }
  View to = View::packed(from.extents);
  for (auto [packed, number] : llvm::zip(to.axes, order))
    image.axes[number].stride = packed.stride;
  image.base = 0;
  image.alignment = to.alignment;
  return {from, to, to.span().factored()};
}

/// The channels become the last digit, and count through the taps too.
void ImageCopier::foldFilterWidth(int64_t paddedChannels) {
  Digit folded = tap.value();
  Size taps = image.extents[Cols][folded.position];
  Size run = roundUp(taps * paddedChannels, leastLine);
  unsigned later = channel.position - (channel.position > folded.position);
  for (View &filter : filters) {
    moveLast(filter, folded.position, run / paddedChannels);
    moveLast(filter, later, paddedChannels);
  }

  unsigned pixel = image.innerDigit(Rows);
  Axis &row = image.axes[folded.axis];
  row.stride *= std::exchange(row.coefficients[pixel], 1);
  row.size = image.extent(pixel);
  // The bound keeps the next pixel's inputs, which may be NaN, from the zeros.
  image.axes[channel.axis].size = taps * paddedChannels;
  image.eraseDigit(image.firstDigit(Cols) + folded.position);
  image.extents[Cols][later] = run;
  moveLast(image, later, run);
}

std::optional<Copy> ImageCopier::run() {
  if (!findChannels())
    return std::nullopt;
  findTaps();
  Size paddedChannels = padChannels();
  Copy copy = describeCopy(paddedChannels);
  if (tap) {
    foldFilterWidth(paddedChannels.staticValue());
    return copy;
  }
  // The copy holds the image's zeros.
  image.extents[Cols][channel.position] = paddedChannels;
  moveLast(image, channel.position, paddedChannels);
  for (View &filter : filters)
    moveLast(filter, channel.position, paddedChannels);
  return copy;
}

} // namespace gemcut::schedule
