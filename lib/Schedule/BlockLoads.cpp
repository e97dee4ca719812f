#include "gemcut/Schedule/BlockLoads.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// Of the distances along one extent, and of a block's loads.
constexpr int64_t mostElements = 4096;

/// Each sum of one of `left` and one of `right`, once.
static Integers sumsOf(ArrayRef<int64_t> left, ArrayRef<int64_t> right) {
  Integers sums;
  for (int64_t first : left)
    for (int64_t second : right)
      sums.push_back(first + second);
  llvm::sort(sums);
  sums.erase(llvm::unique(sums), sums.end());
  return sums;
}

static int64_t distanceAlong(const Axis &axis, ArrayRef<int64_t> digits) {
  int64_t distance = 0;
  for (auto [digit, step] : llvm::zip(digits, axis.coefficients))
    distance += digit * step.coefficient();
  return distance;
}

std::optional<BlockLoads> BlockLoads::of(const Operand &operand,
                                         const Triple &block) {
  BlockLoads loads;
  loads.view = loads.firsts = operand.view;
  if (!loads.cutDigits(block) || !loads.listExtents())
    return std::nullopt;
  Extent &vector = loads.extents.back();
  loads.cutIntoPieces(vector, loads.alignmentOf(vector, operand.elementBytes));
  int64_t count = llvm::size(vector.pieces);
  for (Extent &extent : llvm::drop_end(loads.extents)) {
    loads.cutIntoPieces(extent, 1);
    if (count *= llvm::size(extent.pieces); count > mostElements)
      return std::nullopt;
  }
  return loads;
}

bool BlockLoads::cutDigits(const Triple &block) {
  spans.assign(view.numDigits(), 1);
  for (Group group : allGroups) {
    int64_t left = block[group];
    for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
      Size &extent = firsts.extents[group][digit - view.firstDigit(group)];
      int64_t span = extent.isMultipleOf(left) ? left : extent.coefficient();
      if (span != left && (!extent.isStatic() || left % span != 0))
        return false;
      spans[digit] = span;
      left /= span;
      extent = extent / span;
      for (Axis &axis : firsts.allAxes()) {
        Size &step = axis.coefficients[digit];
        if (span > 1 && !step.isStatic())
          return false;
        step *= extent == 1 ? 0 : span;
      }
    }
    if (left > 1)
      return false;
  }
  return true;
}

BlockLoads::Bounds BlockLoads::boundsAt(const Axis &ofFirsts,
                                        int64_t distance) const {
  Axis moved = ofFirsts;
  moved.offset += distance;
  if (!firsts.needsCheck(moved))
    return Bounds::Inside;
  Interval range = firsts.rangeOf(moved);
  return isKnownAtMost(range.high, -1) || isKnownAtMost(moved.size, range.low)
             ? Bounds::Outside
             : Bounds::Unknown;
}

bool BlockLoads::listExtents() {
  Extent settled;
  for (auto [number, axis] : llvm::enumerate(view.axes)) {
    Extent own{number, axis.stride};
    for (auto [span, step] : llvm::zip(spans, axis.coefficients)) {
      Integers moves;
      for (int64_t digit : llvm::seq(step == 0 ? 1 : span))
        moves.push_back(digit * step.coefficient());
      own.distances = sumsOf(own.distances, moves);
    }
    bool isSettled = axis.stride.isStatic();
    llvm::erase_if(own.distances, [&, number = number](int64_t distance) {
      Bounds bounds = boundsAt(firsts.axes[number], distance);
      isSettled &= bounds != Bounds::Unknown;
      return bounds == Bounds::Outside;
    });
    if (!isSettled) {
      extents.push_back(std::move(own));
      continue;
    }
    for (int64_t &distance : own.distances)
      distance *= axis.stride.staticValue();
    settled.distances = sumsOf(settled.distances, own.distances);
    if (llvm::size(settled.distances) > mostElements)
      return false;
  }
  extents.push_back(std::move(settled));
  llvm::stable_sort(extents, [](const Extent &left, const Extent &right) {
    auto keyOf = [](const Extent &extent) {
      return std::tuple(extent.stride == 1,
                        extent.axis && extent.distances.size() > 1,
                        -extent.stride.estimate());
    };
    return keyOf(left) < keyOf(right);
  });
  return true;
}

/// The widest loads along `vector` that are aligned, and wholly in or out of
/// bounds, where they are so in the first block.
int64_t BlockLoads::alignmentOf(const Extent &vector,
                                int64_t elementBytes) const {
  // The width must divide every number that is ORed in here.
  int64_t numbers = std::max<int64_t>(1, std::min<int64_t>(view.alignment, 16) /
                                             elementBytes);
  SizeSum origin = view.originOffset();
  numbers |= (origin - origin.constantTerm()).knownDivisor();
  for (unsigned digit : llvm::seq(view.numDigits()))
    numbers |= firsts.strideOf(digit).coefficient();
  for (const Extent &other : llvm::drop_end(extents))
    for (int64_t distance : other.distances)
      numbers |= distance * other.stride.coefficient();
  if (vector.axis) {
    const Axis &axis = firsts.axes[*vector.axis];
    numbers |= axis.size.coefficient() | (origin - axis.offset).knownDivisor();
    for (const Size &step : axis.coefficients)
      numbers |= step.coefficient();
  }
  return numbers & -numbers;
}

void BlockLoads::cutIntoPieces(Extent &extent, int64_t widest) {
  int64_t origin = view.originOffset().constantTerm();
  auto laneOf = [&](int64_t distance, int64_t width) {
    return llvm::mod(origin + distance, width);
  };
  // Along one axis, an element that nothing needs is in bounds if its
  // neighbours are, and may save a load.
  Integers distances = extent.distances;
  for (int64_t width = 4; extent.axis && width <= widest; width *= 2) {
    Integers more;
    for (int64_t distance : distances) {
      int64_t first = distance - laneOf(distance, width);
      if (2 * (llvm::lower_bound(distances, first + width) -
               llvm::lower_bound(distances, first)) >
          width)
        llvm::append_range(more, llvm::seq(first, first + width));
    }
    more.append(distances);
    distances = sumsOf(more, {0});
  }
  for (ArrayRef<int64_t> left = distances; !left.empty();) {
    int64_t width = widest;
    while (laneOf(left[0], width) != 0 || width > llvm::size(left) ||
           left[width - 1] != left[0] + width - 1)
      width /= 2;
    extent.pieces.push_back(
        {left[0], width,
         extent.axis &&
             boundsAt(firsts.axes[*extent.axis], left[0]) != Bounds::Inside});
    left = left.drop_front(width);
  }
}

BlockLoads::Load BlockLoads::load(int64_t number) const {
  Load load;
  for (const Extent &extent : llvm::reverse(extents)) {
    int64_t count = llvm::size(extent.pieces);
    const Extent::Piece &piece = extent.pieces[number % count];
    number /= count;
    load.offset += extent.stride * piece.distance;
    load.width *= piece.width;
    if (piece.isChecked)
      load.checks.push_back({extent.axis.value(), piece.distance});
  }
  return load;
}

Integers BlockLoads::digitsOf(Triple point) const {
  Integers digits(spans.size());
  for (Group group : allGroups) {
    for (unsigned digit : llvm::reverse(view.digitsOf(group))) {
      digits[digit] = point[group] % spans[digit];
      point[group] /= spans[digit];
    }
  }
  return digits;
}

std::optional<BlockLoads::Place> BlockLoads::find(const Triple &point) const {
  Integers digits = digitsOf(point), distances;
  int64_t settled = 0;
  for (auto [number, axis] : llvm::enumerate(view.axes)) {
    distances.push_back(distanceAlong(axis, digits));
    if (boundsAt(firsts.axes[number], distances.back()) == Bounds::Outside)
      return std::nullopt;
    if (!llvm::is_contained(
            llvm::map_range(extents, std::mem_fn(&Extent::axis)), number))
      settled += distances.back() * axis.stride.staticValue();
  }
  Place place;
  for (const Extent &extent : extents) {
    int64_t distance = extent.axis ? distances[*extent.axis] : settled;
    const Extent::Piece *piece =
        llvm::partition_point(extent.pieces, [&](const Extent::Piece &each) {
          return each.distance + each.width <= distance;
        });
    place = {place.load * llvm::size(extent.pieces) +
                 (piece - extent.pieces.begin()),
             distance - piece->distance};
  }
  return place;
}

std::optional<BlockLoads::Checks>
BlockLoads::termsAt(const Triple &point) const {
  Checks checks;
  for (auto [number, axis] : llvm::enumerate(view.terms)) {
    int64_t distance = distanceAlong(axis, digitsOf(point));
    Bounds bounds = boundsAt(firsts.terms[number], distance);
    if (bounds == Bounds::Outside)
      return std::nullopt;
    if (bounds == Bounds::Unknown)
      checks.push_back({static_cast<unsigned>(number), distance});
  }
  return checks;
}

int64_t BlockLoads::countLoads() const {
  int64_t count = 1;
  for (const Extent &extent : extents)
    count *= llvm::size(extent.pieces);
  return count;
}

int64_t BlockLoads::countElements() const {
  int64_t count = 1;
  for (const Extent &extent : extents)
    count *= llvm::size(extent.distances);
  return count;
}

int64_t BlockLoads::countCheckedLoads() const {
  int64_t unchecked = 1;
  for (const Extent &extent : extents)
    unchecked *=
        llvm::count_if(extent.pieces, std::not_fn(&Extent::Piece::isChecked));
  return countLoads() - unchecked;
}

} // namespace gemcut::schedule
