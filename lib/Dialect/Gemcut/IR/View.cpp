#include "gemcut/Dialect/Gemcut/View.h"

#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <limits>

using namespace mlir;

namespace gemcut::ir {

View View::packed(const std::array<Sizes, 3> &extents) {
  View view;
  view.extents = extents;
  unsigned count = view.numDigits();
  view.axes.resize(count);
  Size stride = 1;
  for (unsigned digit = count; digit-- > 0;) {
    view.axes[digit] = {Sizes(count), 0, view.extent(digit), stride};
    view.axes[digit].coefficients[digit] = 1;
    stride *= view.extent(digit);
  }
  return view;
}

bool View::isStatic() const {
  auto allStatic = [](ArrayRef<Size> sizes) {
    return llvm::all_of(sizes, std::mem_fn(&Size::isStatic));
  };
  return base.isStatic() && llvm::all_of(extents, allStatic) &&
         llvm::all_of(axes, [&](const Axis &axis) {
           return allStatic(axis.coefficients) && axis.offset.isStatic() &&
                  axis.size.isStatic() && axis.stride.isStatic();
         });
}

View View::withSymbols(function_ref<int64_t(const Formula &)> valueOf) const {
  auto fix = [&](Size &size) {
    size = size.mapSymbols(
        [&](const Formula &symbol) -> Size { return valueOf(symbol); });
  };
  auto fixSum = [&](SizeSum &sum) {
    SizeSum fixed = sum.constantTerm();
    for (Size term : sum.symbolicTerms()) {
      fix(term);
      fixed += term;
    }
    sum = fixed;
  };
  View view = *this;
  fixSum(view.base);
  for (Sizes &group : view.extents)
    llvm::for_each(group, fix);
  for (Axis &axis : view.allAxes()) {
    llvm::for_each(axis.coefficients, fix);
    fixSum(axis.offset);
    fix(axis.size);
    fix(axis.stride);
  }
  return view;
}

unsigned View::firstDigit(Group group) const {
  unsigned first = 0;
  for (unsigned earlier = 0; earlier < group; ++earlier)
    first += extents[earlier].size();
  return first;
}

const Size &View::extent(unsigned digit) const {
  unsigned group = 0;
  while (digit >= extents[group].size())
    digit -= extents[group++].size();
  return extents[group][digit];
}

Size View::strideOf(unsigned digit) const {
  Size stride;
  for (const Axis &axis : axes) {
    if (axis.coefficients[digit].coefficient() == 0)
      continue;
    Size step = axis.coefficients[digit] * axis.stride;
    stride = stride == 0 ? step : (SizeSum(stride) + step).factored();
  }
  return stride;
}

SizeSum View::originOffset() const {
  SizeSum offset = base;
  for (const Axis &axis : axes)
    if (axis.offset != 0)
      offset += axis.offset * axis.stride;
  return offset;
}

Interval View::rangeOf(const Axis &axis) const {
  Interval range{axis.offset, axis.offset};
  for (auto [digit, step] : llvm::enumerate(axis.coefficients))
    if (step != 0)
      (step.mayBeNegative() != (extent(digit) == 0) ? range.low : range.high) +=
          (SizeSum(extent(digit)) - 1) * step;
  return range;
}

static bool hasKnownSigns(const Axis &axis) {
  return llvm::all_of(axis.coefficients, std::mem_fn(&Size::hasKnownSign));
}

bool View::needsCheck(const Axis &axis) const {
  Interval range = rangeOf(axis);
  return !hasKnownSigns(axis) || !isKnownAtMost(0, range.low) ||
         !isKnownAtMost(range.high + 1, axis.size);
}

bool View::broadcasts(Group group) const {
  for (const Axis &axis : axes)
    for (unsigned digit : digitsOf(group))
      if (axis.coefficients[digit] != 0 &&
          (axis.stride != 0 || needsCheck(axis)))
        return false;
  return true;
}

SizeSum View::span() const {
  SizeSum last = base;
  for (const Axis &axis : axes) {
    if (axis.size == 0)
      return 0;
    last += (SizeSum(axis.size) - 1) * axis.stride;
  }
  return last + 1;
}

/// The group of `digit`, and its place in that.
static std::pair<Group, unsigned> placeOf(const View &view, unsigned digit) {
  Group group = digit >= view.firstDigit(Cols)   ? Cols
                : digit >= view.firstDigit(Rows) ? Rows
                                                 : Batch;
  return {group, digit - view.firstDigit(group)};
}

void View::eraseDigit(unsigned digit) {
  auto [group, position] = placeOf(*this, digit);
  for (Axis &axis : allAxes())
    axis.coefficients.erase(axis.coefficients.begin() + digit);
  extents[group].erase(extents[group].begin() + position);
}

void View::splitDigit(unsigned digit, int64_t inner) {
  auto [group, position] = placeOf(*this, digit);
  Sizes &sizes = extents[group];
  sizes[position] = ceilDiv(sizes[position], inner);
  sizes.insert(sizes.begin() + position + 1, inner);
  for (Axis &axis : allAxes()) {
    Size step = axis.coefficients[digit];
    axis.coefficients.insert(axis.coefficients.begin() + digit, step * inner);
  }
}

void View::moveDigit(unsigned digit, Group group) {
  View before = *this;
  eraseDigit(digit);
  extents[group].push_back(before.extent(digit));
  for (auto [axis, old] : llvm::zip(allAxes(), before.allAxes()))
    axis.coefficients.insert(axis.coefficients.begin() + innerDigit(group),
                             old.coefficients[digit]);
}

std::optional<View> View::withDigits(Group group, const Sizes &digits) const {
  if (extents[group] == digits)
    return *this;
  View view = *this;
  view.extents[group] = digits;
  unsigned first = firstDigit(group);
  for (Axis &axis : view.allAxes()) {
    Size *place = axis.coefficients.begin() + first;
    axis.coefficients.insert(
        axis.coefficients.erase(place, place + extents[group].size()),
        digits.size(), 0);
  }
  // The digit that is being cut, what is left of it, and what has been taken.
  unsigned source = first + extents[group].size();
  Size left = 1, taken = 1;
  for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
    const Size &wanted = view.extent(digit);
    if (wanted == 1)
      continue;
    for (; left == 1 && source > first; taken = 1)
      left = extent(--source);
    if (!left.isMultipleOf(wanted))
      return std::nullopt;
    for (auto [axis, old] : llvm::zip(view.allAxes(), allAxes()))
      axis.coefficients[digit] = old.coefficients[source] * taken;
    left = left / wanted;
    taken *= wanted;
  }
  return view;
}

View View::withMergedDigits(Group group) const {
  View view = *this;
  Sizes &sizes = view.extents[group];
  for (unsigned inner = sizes.size(); inner-- > 1;) {
    unsigned digit = view.firstDigit(group) + inner;
    auto continuesInner = [&](const Axis &axis) {
      return axis.coefficients[digit - 1] ==
             axis.coefficients[digit] * sizes[inner];
    };
    if (sizes[inner - 1] == 1 || llvm::all_of(view.allAxes(), continuesInner)) {
      sizes[inner] *= sizes[inner - 1];
      view.eraseDigit(digit - 1);
    } else if (sizes[inner] == 1) {
      view.eraseDigit(digit);
    }
  }
  return view;
}

View View::flattened() const {
  // Masks, and last an axis whose coordinate is the offset.
  View view{extents, {}, originOffset(), alignment, {}, repeats};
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
      view.eraseDigit(view.firstDigit(group));
    for (Axis &axis : view.allAxes())
      axis.coefficients.insert(
          axis.coefficients.begin() + view.firstDigit(group), 0);
    view.extents[group] = {1};
  }

  Sizes strides = view.axes.pop_back_val().coefficients;
  for (auto [digit, stride] : llvm::enumerate(strides)) {
    bool descends = stride.coefficient() < 0;
    Axis own{Sizes(strides.size()), 0, view.extent(digit),
             descends ? -stride : stride};
    own.coefficients[digit] = descends ? -1 : 1;
    if (descends)
      own.offset = SizeSum(own.size) - 1;
    view.base -= own.offset * own.stride;
    view.axes.push_back(own);
  }
  return view;
}

View View::covering(const Triple &tile) const {
  View view = *this;
  for (Group group : allGroups) {
    Size all = size(group), &outer = view.extents[group][0];
    if (all.isMultipleOf(tile[group]))
      continue;
    Size inner = all / outer;
    if (all.isStatic())
      outer = ceilDiv(roundUp(all, tile[group]), inner.staticValue());
    else
      outer = Size::symbol(
          (all.formula() + (tile[group] - 2)) / inner.formula() + 1);
  }
  return view;
}

View View::transposed() const {
  View view = *this;
  std::swap(view.extents[Rows], view.extents[Cols]);
  for (Axis &axis : view.allAxes())
    std::rotate(axis.coefficients.begin() + firstDigit(Rows),
                axis.coefficients.begin() + firstDigit(Cols),
                axis.coefficients.end());
  return view;
}

View View::repeated(const Size &columns) const {
  View view = *this;
  view.extents[Cols].push_back(columns);
  for (Axis &axis : view.allAxes())
    axis.coefficients.emplace_back(0);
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
      extent(inner).coefficient() | originOffset().knownDivisor();
  for (unsigned digit : llvm::seq(numDigits()))
    if (digit != inner)
      numbers |= strideOf(digit).coefficient();
  for (const Axis &axis : axes) {
    if (axis.coefficients[inner] == 0)
      continue;
    if (axis.coefficients[inner] != 1)
      return 1;
    numbers |= axis.offset.knownDivisor() | axis.size.coefficient();
    for (auto [digit, step] : llvm::enumerate(axis.coefficients))
      if (digit != inner)
        numbers |= step.coefficient();
  }
  return numbers & -numbers;
}

int64_t View::innerDistance(Group group) const {
  int64_t stride = std::abs(strideOf(innerDigit(group)).estimate());
  return stride ? stride : std::numeric_limits<int64_t>::max();
}

int64_t View::repeatsAlong(Group group) const {
  unsigned inner = innerDigit(group);
  bool repeats = llvm::all_of(axes, [&](const Axis &axis) {
    return axis.coefficients[inner] == 0 ||
           (axis.stride == 0 && !needsCheck(axis));
  });
  return repeats ? extent(inner).coefficient() : 1;
}

std::optional<View> View::inPacks(int64_t pack, int64_t packBytes) const {
  // Only the columns may come in blocks.
  if (firstDigit(Cols) != 2 || numDigits() > 4 || axes.size() != numDigits())
    return std::nullopt;
  View view = *this;
  unsigned last = innerDigit(Cols);
  Group along = strideOf(last) == 1 ? Cols : Rows;
  unsigned contiguous = innerDigit(along);
  SmallVector<Size *> counts = {&view.extents[along].back(),
                                &view.axes[contiguous].size};
  for (unsigned digit : llvm::seq(numDigits())) {
    if (strideOf(digit).mayBeNegative())
      return std::nullopt;
    if (digit != contiguous)
      counts.push_back(&view.axes[digit].stride);
  }
  for (Size *count : counts) {
    if (!count->isMultipleOf(pack))
      return std::nullopt;
    *count = *count / pack * packBytes;
  }
  auto [packs, rest] = base.divide(pack);
  view.base = packs * packBytes;
  return rest == 0 && strideOf(contiguous) == 1 ? std::optional(view)
                                                : std::nullopt;
}

/// Where every symbol is one.
static double leastMagnitudeOf(const SizeSum &sum) {
  double magnitude = std::fabs(sum.constantTerm());
  for (const Size &term : sum.symbolicTerms())
    magnitude += std::fabs(term.coefficient());
  return magnitude;
}

std::optional<std::string> View::findFault() const {
  if (alignment < 1 || !llvm::isPowerOf2_64(alignment))
    return "the alignment must be a power of two";
  if (!isKnownAtMost(0, base))
    return "the base must not be negative";

  // Leaves room to round up to tiles and to count bytes in 64 bits.
  constexpr double limit = 0x1p56;
  double elements = 1;
  for (unsigned digit : llvm::seq(numDigits())) {
    if (extent(digit).mayBeNegative())
      return "extents must not be negative";
    elements *= std::max(1.0, leastMagnitudeOf(extent(digit)));
  }
  double reach = leastMagnitudeOf(base);
  for (const Axis &axis : allAxes()) {
    if (axis.size.mayBeNegative() || axis.stride.mayBeNegative())
      return "bounds and strides must not be negative";
    if (!hasKnownSigns(axis))
      return "each coefficient must keep its sign";
    double coordinate =
        leastMagnitudeOf(axis.offset) + leastMagnitudeOf(axis.size);
    for (auto [digit, step] : llvm::enumerate(axis.coefficients))
      coordinate += leastMagnitudeOf(step) * leastMagnitudeOf(extent(digit));
    reach += coordinate * std::max(1.0, leastMagnitudeOf(axis.stride));
  }
  if (elements > limit || reach > limit)
    return "its indices or offsets overflow 2^56";
  return std::nullopt;
}

llvm::hash_code hash_value(const View &view) {
  llvm::hash_code hash = llvm::hash_combine(view.base, view.alignment);
  for (const Sizes &sizes : view.extents)
    hash = llvm::hash_combine(hash, ArrayRef(sizes));
  for (const Axis &axis : view.axes)
    hash = llvm::hash_combine(hash, ArrayRef(axis.coefficients), axis.offset,
                              axis.size, axis.stride);
  return hash;
}

} // namespace gemcut::ir
