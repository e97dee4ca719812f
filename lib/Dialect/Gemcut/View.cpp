#include "gemcut/Dialect/Gemcut/View.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <limits>

using namespace mlir;

namespace gemcut::ir {

View View::packed(const std::array<Integers, 3> &extents) {
  View view;
  view.extents = extents;
  unsigned count = view.numDigits();
  view.axes.resize(count);
  int64_t stride = 1;
  for (unsigned digit = count; digit-- > 0;) {
    view.axes[digit] = {Integers(count), 0, view.extent(digit), stride};
    view.axes[digit].coefficients[digit] = 1;
    stride *= view.extent(digit);
  }
  return view;
}

unsigned View::firstDigit(Group group) const {
  unsigned first = 0;
  for (unsigned earlier = 0; earlier < group; ++earlier)
    first += extents[earlier].size();
  return first;
}

int64_t View::extent(unsigned digit) const {
  unsigned group = 0;
  while (digit >= extents[group].size())
    digit -= extents[group++].size();
  return extents[group][digit];
}

int64_t View::size(Group group) const {
  return llvm::product_of(extents[group]);
}

int64_t View::strideOf(unsigned digit) const {
  int64_t stride = 0;
  for (const Axis &axis : axes)
    stride += axis.coefficients[digit] * axis.stride;
  return stride;
}

int64_t View::originOffset() const {
  int64_t offset = base;
  for (const Axis &axis : axes)
    offset += axis.offset * axis.stride;
  return offset;
}

static void widen(Interval &range, int64_t reach) {
  (reach < 0 ? range.low : range.high) += reach;
}

Interval View::rangeOf(const Axis &axis) const {
  Interval range{axis.offset, axis.offset};
  for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
    widen(range, coefficient * (extent(digit) - 1));
  return range;
}

bool View::needsCheck(const Axis &axis) const {
  Interval range = rangeOf(axis);
  return axis.isOpen || range.low < 0 || range.high >= axis.size;
}

bool View::broadcasts(Group group) const {
  for (const Axis &axis : axes)
    for (unsigned digit : digitsOf(group))
      if (axis.coefficients[digit] != 0 &&
          (axis.stride != 0 || needsCheck(axis)))
        return false;
  return true;
}

Interval View::offsetRange(Group group) const {
  Interval range;
  for (unsigned digit : digitsOf(group))
    widen(range, strideOf(digit) * (extent(digit) - 1));
  return range;
}

int64_t View::span() const {
  int64_t last = base;
  for (const Axis &axis : axes) {
    if (axis.size == 0)
      return 0;
    last += (axis.size - 1) * axis.stride;
  }
  return last + 1;
}

static void eraseDigit(View &view, Group group, unsigned position) {
  unsigned digit = view.firstDigit(group) + position;
  for (Axis &axis : view.axes)
    axis.coefficients.erase(axis.coefficients.begin() + digit);
  view.extents[group].erase(view.extents[group].begin() + position);
}

View View::withMergedDigits(Group group) const {
  View view = *this;
  Integers &sizes = view.extents[group];
  for (unsigned inner = sizes.size(); inner-- > 1;) {
    unsigned digit = view.firstDigit(group) + inner;
    auto continuesInner = [&](const Axis &axis) {
      return axis.coefficients[digit - 1] ==
             axis.coefficients[digit] * sizes[inner];
    };
    if (sizes[inner - 1] == 1 || llvm::all_of(view.axes, continuesInner)) {
      sizes[inner] *= sizes[inner - 1];
      eraseDigit(view, group, inner - 1);
    } else if (sizes[inner] == 1) {
      eraseDigit(view, group, inner);
    }
  }
  return view;
}

View View::flattened() const {
  // Masks, and last a stand-in axis that holds the offset.
  View view{extents, {}, originOffset(), alignment};
  for (const Axis &axis : axes)
    if (needsCheck(axis))
      view.axes.push_back(axis.asMask());
  Axis &offset = view.axes.emplace_back();
  for (unsigned digit : llvm::seq(numDigits()))
    offset.coefficients.push_back(strideOf(digit));

  for (Group group : allGroups) {
    view = view.withMergedDigits(group);
    if (view.size(group) != 1)
      continue;
    if (!view.extents[group].empty())
      eraseDigit(view, group, 0);
    for (Axis &axis : view.axes)
      axis.coefficients.insert(
          axis.coefficients.begin() + view.firstDigit(group), 0);
    view.extents[group] = {1};
  }

  Integers strides = view.axes.pop_back_val().coefficients;
  for (auto [digit, stride] : llvm::enumerate(strides)) {
    int64_t last = view.extent(digit) - 1;
    Axis own{Integers(strides.size()), stride < 0 ? last : 0, last + 1,
             std::abs(stride)};
    own.coefficients[digit] = stride < 0 ? -1 : 1;
    view.base -= own.offset * own.stride;
    view.axes.push_back(own);
  }
  return view;
}

View View::covering(const Triple &tile) const {
  View view = *this;
  for (Group group : allGroups) {
    int64_t inner = llvm::product_of(ArrayRef(extents[group]).drop_front());
    int64_t covered = llvm::divideCeilSigned(size(group), tile[group]);
    view.extents[group][0] =
        llvm::divideCeilSigned(covered * tile[group], inner);
  }
  return view;
}

View View::transposed() const {
  View view = *this;
  std::swap(view.extents[Rows], view.extents[Cols]);
  for (Axis &axis : view.axes)
    std::rotate(axis.coefficients.begin() + firstDigit(Rows),
                axis.coefficients.begin() + firstDigit(Cols),
                axis.coefficients.end());
  return view;
}

View View::asBatch() const {
  View view = *this;
  for (Group group : {Rows, Cols}) {
    view.extents[Batch].append(extents[group]);
    view.extents[group].clear();
  }
  return view;
}

int64_t View::vectorWidth(Group group, int64_t elementBytes) const {
  unsigned inner = innerDigit(group);
  if (strideOf(inner) != 1)
    return 1;

  // The width must divide every number that is ORed in here.
  int64_t numbers =
      std::max<int64_t>(1, std::min<int64_t>(alignment, 16) / elementBytes) |
      extent(inner) | originOffset();
  for (unsigned digit : llvm::seq(numDigits()))
    if (digit != inner)
      numbers |= strideOf(digit);
  for (const Axis &axis : axes) {
    if (axis.coefficients[inner] == 0)
      continue;
    if (axis.coefficients[inner] != 1)
      return 1;
    numbers |= axis.offset | axis.size;
    for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
      if (digit != inner)
        numbers |= coefficient;
  }
  return numbers & -numbers;
}

int64_t View::innerDistance(Group group) const {
  int64_t stride = std::abs(strideOf(innerDigit(group)));
  return stride ? stride : std::numeric_limits<int64_t>::max();
}

int64_t View::repeatsAlong(Group group) const {
  unsigned inner = innerDigit(group);
  bool repeats = llvm::all_of(axes, [&](const Axis &axis) {
    return axis.coefficients[inner] == 0 ||
           (axis.stride == 0 && !needsCheck(axis));
  });
  return repeats ? extent(inner) : 1;
}

std::optional<View> View::inPacks(int64_t pack, int64_t packBytes) const {
  if (numDigits() != 3 || axes.size() != 3)
    return std::nullopt;
  View view = *this;
  Group contiguous = strideOf(Cols) == 1 ? Cols : Rows;
  SmallVector<int64_t *> counts = {&view.base, view.extents[contiguous].data(),
                                   &view.axes[contiguous].size};
  for (Group group : allGroups) {
    if (strideOf(group) < 0)
      return std::nullopt;
    if (group != contiguous)
      counts.push_back(&view.axes[group].stride);
  }
  for (int64_t *count : counts) {
    if (*count % pack != 0)
      return std::nullopt;
    *count = *count / pack * packBytes;
  }
  return strideOf(contiguous) == 1 ? std::optional(view) : std::nullopt;
}

std::optional<std::string> View::findFault() const {
  if (alignment < 1 || !llvm::isPowerOf2_64(alignment))
    return "the alignment must be a power of two";
  if (base < 0)
    return "the base must not be negative";

  // Leaves room to round up to tiles and to count bytes in 64 bits.
  constexpr double limit = 0x1p56;
  double elements = 1;
  for (unsigned digit : llvm::seq(numDigits())) {
    if (extent(digit) < 0)
      return "extents must not be negative";
    elements *= std::max(1.0, static_cast<double>(extent(digit)));
  }
  auto reach = static_cast<double>(base);
  for (const Axis &axis : axes) {
    if (axis.size < 0 || axis.stride < 0)
      return "bounds and strides must not be negative";
    double coordinate = std::fabs(axis.offset) + std::fabs(axis.size);
    for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
      coordinate += std::fabs(coefficient) * std::fabs(extent(digit));
    reach += coordinate * std::max(1.0, std::fabs(axis.stride));
  }
  if (elements > limit || reach > limit)
    return "its indices or offsets overflow 2^56";
  return std::nullopt;
}

llvm::hash_code hash_value(const View &view) {
  llvm::hash_code hash = llvm::hash_combine(view.base, view.alignment);
  for (const Integers &sizes : view.extents)
    hash = llvm::hash_combine(hash, ArrayRef(sizes));
  for (const Axis &axis : view.axes)
    hash = llvm::hash_combine(hash, ArrayRef(axis.coefficients), axis.offset,
                              axis.size, axis.stride, axis.isOpen);
  return hash;
}

} // namespace gemcut::ir
