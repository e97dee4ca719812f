#include "gemcut/Schedule/TensorCopy.h"

#include "Schedule/Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

SmallVector<unsigned, 4> axesThatUse(const View &view, unsigned digit) {
  SmallVector<unsigned, 4> users;
  for (auto [number, axis] : llvm::enumerate(view.axes))
    if (axis.coefficients[digit] != 0)
      users.push_back(number);
  return users;
}

/// Whether runs of `length` along `group` change only its innermost digit.
static bool runsStayInside(const View &view, Group group, int64_t length) {
  return view.extents[group].size() == 1 ||
         view.extents[group].back().isMultipleOf(length);
}

/// The limits of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col. Each
/// launch checks the magnitudes that have symbols.
static bool fitsDescriptor(const TensorCopy &copy, int64_t elementBytes) {
  const View &view = copy.view;
  int64_t unit = 16 / elementBytes;
  if (copy.dimensions.size() > 5 || view.alignment < 16 ||
      !isKnownAtMost(0, view.base) || view.base.knownDivisor() % unit != 0 ||
      view.axes[copy.dimensions[0]].stride != 1)
    return false;
  constexpr int64_t largestCoordinate = int64_t{1} << 30;
  for (unsigned number : copy.dimensions) {
    const Axis &axis = view.axes[number];
    Interval range = view.rangeOf(axis);
    for (const SizeSum &extreme :
         {SizeSum(axis.size), range.high, range.low * -1})
      if (extreme.isStatic() && extreme.staticValue() > largestCoordinate)
        return false;
    if (number != copy.dimensions[0] &&
        (!axis.stride.isMultipleOf(unit) || axis.stride.mayBeNegative() ||
         axis.stride.coefficient() * elementBytes >> 40 != 0))
      return false;
  }
  return true;
}

/// Whether every box starts on a 16-byte boundary of `axis`.
static bool startsAligned(const Axis &axis, unsigned innerDigit, int64_t unit) {
  for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
    if (digit == innerDigit ? coefficient != 1
                            : !coefficient.isMultipleOf(unit))
      return false;
  return axis.offset.knownDivisor() % unit == 0;
}

/// A padded digit has masks, as has a dynamic one that needs no padding. Such
/// a mask of an inner digit can be the bound of that digit's axis.
static View withMasksAsBounds(View flat) {
  for (Group group : allGroups) {
    for (unsigned digit : llvm::drop_begin(flat.digitsOf(group))) {
      Axis own{Sizes(flat.numDigits())};
      own.coefficients[digit] = 1;
      SmallVector<unsigned, 4> users = axesThatUse(flat, digit);
      Size bound = flat.axes[users.front()].size;
      auto isPlain = [&](unsigned number) {
        const Axis &axis = flat.axes[number];
        return axis.coefficients == own.coefficients && axis.offset == 0 &&
               (number == users.back() || axis.size == bound);
      };
      if (!llvm::all_of(users, isPlain))
        continue;
      flat.axes[users.pop_back_val()].size = bound;
      for (unsigned mask : llvm::reverse(users))
        flat.axes.erase(flat.axes.begin() + mask);
    }
  }
  return flat;
}

/// Tiled mode, on a view whose digits each have their own axis.
static std::optional<TensorCopy> planTiled(const Operand &operand,
                                           const Triple &tile, const Box &box) {
  const View flat = withMasksAsBounds(operand.flat);
  if (box.overlaps || !runsStayInside(flat, box.contiguous, box.width) ||
      !runsStayInside(flat, box.stepped(), box.lines) || box.lines > 256)
    return std::nullopt;

  TensorCopy copy{flat.covering(tile)};
  for (Group group : {box.contiguous, box.stepped()}) {
    unsigned digit = flat.innerDigit(group);
    SmallVector<unsigned, 4> users = axesThatUse(flat, digit);
    bool broadcasts = flat.strideOf(digit) == 0 && flat.extent(digit) != 1;
    if (users.size() != 1 || flat.strideOf(digit).mayBeNegative() || broadcasts)
      return std::nullopt;
    copy.dimensions.push_back(users[0]);
  }
  for (auto [number, axis] : llvm::enumerate(copy.view.axes)) {
    if (llvm::is_contained(copy.dimensions, number))
      continue;
    if (axis.stride != 0)
      copy.dimensions.push_back(number);
    else if (copy.view.needsCheck(axis))
      copy.guards.push_back(number);
  }
  copy.steps.assign(copy.dimensions.size(), 1);
  copy.box = copy.steps;
  copy.box[0] = box.width;
  copy.box[1] = box.lines;
  if (!fitsDescriptor(copy, operand.elementBytes))
    return std::nullopt;
  return copy;
}

/// Adds the spatial dimension whose pixels `digit` counts.
static bool addSpatialDimension(TensorCopy &copy, unsigned digit,
                                int64_t offsetBits) {
  const View &view = copy.view;
  unsigned number = axesThatUse(view, digit)[0];
  Axis taps = view.axes[number];
  Size move = std::exchange(taps.coefficients[digit], 0);
  Interval window = view.rangeOf(taps);
  if (!move.isStatic() || !window.low.isStatic() || !window.high.isStatic())
    return false;
  int64_t step = move.staticValue(), lower = window.low.staticValue();
  SizeSum upper =
      (SizeSum(view.extent(digit)) - 1) * step + lower + 1 - taps.size;
  if (!upper.isStatic())
    upper = SizeSum::of(upper.formula());
  if (step < 1 || step > 8 || !llvm::isIntN(offsetBits, lower) ||
      (upper.isStatic() && !llvm::isIntN(offsetBits, upper.staticValue())) ||
      !llvm::isUIntN(offsetBits, window.high.staticValue() - lower))
    return false;
  copy.dimensions.push_back(number);
  copy.steps.push_back(step);
  copy.pixelDigits.push_back(digit);
  copy.lowerCorner.push_back(lower);
  copy.upperCorner.push_back(upper);
  return true;
}

/// Whether `axis` is `digit` and nothing else, so that its bound ends the
/// digit.
static bool isOwnAxis(const View &view, const Axis &axis, unsigned digit) {
  return axis.offset == 0 && axis.size == view.extent(digit) &&
         axis.coefficients[digit] == 1 &&
         llvm::count(axis.coefficients, 0) + 1 == view.numDigits();
}

/// Im2col mode: the lines are the pixels (image, space...) of a convolution.
static std::optional<TensorCopy> planIm2col(const Operand &operand,
                                            const Box &box) {
  Group pixels = box.stepped();
  size_t rank = operand.view.extents[pixels].size();
  if (rank < 2 || rank > 4 || operand.view.extents[box.contiguous].empty() ||
      box.lines > 1024)
    return std::nullopt;

  TensorCopy copy{operand.view.withMergedDigits(box.contiguous)};
  View &view = copy.view;
  unsigned channel = view.innerDigit(box.contiguous);
  SmallVector<unsigned, 5> axes = axesThatUse(view, channel);
  if (axes.size() != 1)
    return std::nullopt;
  for (unsigned digit : view.digitsOf(pixels)) {
    SmallVector<unsigned, 4> users = axesThatUse(view, digit);
    if (users.size() != 1 || llvm::is_contained(axes, users[0]))
      return std::nullopt;
    axes.push_back(users[0]);
  }
  for (auto [number, axis] : llvm::enumerate(view.axes))
    if (!llvm::is_contained(axes, number) ||
        (axis.stride == 0 && axis.size != 1))
      return std::nullopt;

  unsigned image = view.firstDigit(pixels);
  bool wholeRuns = view.extent(channel).isMultipleOf(box.width);
  if (!isOwnAxis(view, view.axes[axes[1]], image) ||
      !startsAligned(view.axes[axes[0]], channel, 16 / operand.elementBytes) ||
      !(wholeRuns || (view.extents[box.contiguous].size() == 1 &&
                      isOwnAxis(view, view.axes[axes[0]], channel))))
    return std::nullopt;

  copy.dimensions = {axes[0]};
  copy.steps = {1};
  for (unsigned digit = view.innerDigit(pixels); digit > image; --digit)
    if (!addSpatialDimension(copy, digit, cornerBits(rank - 1)))
      return std::nullopt;
  // At some sizes, such a corner would not fit a descriptor.
  if (operand.isKnownWide == true &&
      !llvm::all_of(copy.upperCorner, std::mem_fn(&SizeSum::isStatic)))
    return std::nullopt;
  copy.dimensions.push_back(axes[1]);
  copy.steps.push_back(1);
  copy.box = {box.width, box.lines};
  if (!fitsDescriptor(copy, operand.elementBytes))
    return std::nullopt;

  // The last tile's boxes may start past the last tap.
  if (wholeRuns) {
    unsigned outer = view.firstDigit(box.contiguous);
    copy.guards.push_back(view.axes.size());
    view.axes.push_back({Sizes(view.numDigits()), 0, view.extent(outer), 0});
    view.axes.back().coefficients[outer] = 1;
  }
  return copy;
}

/// Tiled mode on the view's own axes, for boxes that are a whole digit of k
/// and overlap.
static std::optional<TensorCopy> planWithHalo(const Operand &operand,
                                              const Box &box) {
  TensorCopy copy{operand.view};
  const View &view = copy.view;
  if (view.extents[Rows].empty() || view.extents[Cols].empty() ||
      !runsStayInside(view, Rows, box.width) ||
      view.extents[Cols].back() != box.lines || box.lines > 256)
    return std::nullopt;
  for (Group group : {Rows, Cols}) {
    unsigned digit = view.innerDigit(group);
    SmallVector<unsigned, 4> users = axesThatUse(view, digit);
    if (users.size() != 1 || view.axes[users[0]].coefficients[digit] != 1 ||
        llvm::is_contained(copy.dimensions, users[0]))
      return std::nullopt;
    copy.dimensions.push_back(users[0]);
  }
  for (auto [number, axis] : llvm::enumerate(view.axes)) {
    if (axis.stride == 0)
      return std::nullopt;
    if (!llvm::is_contained(copy.dimensions, number))
      copy.dimensions.push_back(number);
  }
  copy.steps.assign(copy.dimensions.size(), 1);
  copy.box = copy.steps;
  copy.box[0] = box.width;
  copy.box[1] = box.lines;
  if (!startsAligned(view.axes[copy.dimensions[0]], view.innerDigit(Rows),
                     16 / operand.elementBytes) ||
      !fitsDescriptor(copy, operand.elementBytes))
    return std::nullopt;
  return copy;
}

std::optional<TensorCopy> planTensorLoad(const Operand &operand,
                                         const Triple &tile, const Box &box) {
  if (operand.isLimited())
    return std::nullopt;
  if (box.overlaps && box.contiguous == Rows)
    return planWithHalo(operand, box);
  if (std::optional<TensorCopy> copy = planTiled(operand, tile, box))
    return copy;
  return planIm2col(operand, box);
}

std::optional<TensorCopy> planTensorStore(const Operand &operand,
                                          const Triple &tile, const Box &box) {
  if (operand.isLimited() ||
      operand.vectorWidth(box.contiguous) * operand.elementBytes != 16)
    return std::nullopt;
  std::optional<TensorCopy> copy = planTiled(operand, tile, box);
  // Stores may not start at a negative coordinate.
  auto goesNegative = [&](unsigned number) {
    return !isKnownAtMost(0, copy->view.rangeOf(copy->view.axes[number]).low);
  };
  if (copy && llvm::any_of(copy->dimensions, goesNegative))
    return std::nullopt;
  return copy;
}

} // namespace gemcut::schedule
