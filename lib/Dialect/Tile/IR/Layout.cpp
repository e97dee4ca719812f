// The algebra of #tile.layout.

#include "gemcut/Dialect/Tile/Ops.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

int64_t countOf(ArrayRef<Mode> modes) {
  return llvm::product_of(llvm::map_range(modes, std::mem_fn(&Mode::size)));
}

Modes coalesced(ArrayRef<Mode> modes) {
  Modes result;
  for (const Mode &mode : modes) {
    if (mode.size == 1)
      continue;
    if (!result.empty() && result.back().along == mode.along &&
        result.back().size * result.back().stride == mode.stride)
      result.back().size *= mode.size;
    else
      result.push_back(mode);
  }
  return result;
}

std::pair<Modes, Modes> splitAt(ArrayRef<Mode> modes, int64_t count) {
  Modes low, high;
  for (const Mode &mode : modes) {
    int64_t inside = std::gcd(count, mode.size);
    count /= inside;
    if (inside > 1)
      low.emplace_back(inside, mode.along, mode.stride);
    if (inside < mode.size)
      high.emplace_back(mode.size / inside, mode.along, mode.stride * inside);
  }
  return {low, high};
}

/// The modes along `group`, by their strides.
static Modes sortedAlong(ArrayRef<Mode> modes, Group group) {
  Modes along = llvm::filter_to_vector(
      modes, [&](const Mode &mode) { return mode.isAlong(group); });
  std::ranges::sort(along, {}, &Mode::stride);
  return coalesced(along);
}

Run LayoutAttr::getRun() const {
  ArrayRef<Mode> values = getValues();
  // The runs of an accumulator reach across its fragments.
  Modes columns = sortedAlong(values, Cols);
  if (getFragment() > 0)
    values = columns;
  if (values.empty() || values[0].stride != 1)
    return {};
  return {values[0].group(), values[0].size};
}

SmallVector<Triple> LayoutAttr::listRuns() const {
  Run run = getRun();
  SmallVector<Triple> starts;
  for (int64_t value : llvm::seq(countValues()))
    if (Triple offset = offsetOf(getValues(), value);
        offset[run.direction] % run.length == 0)
      starts.push_back(offset);
  llvm::sort(starts);
  return starts;
}

Triple LayoutAttr::getLaneBits(int64_t waveSize) const {
  Triple bits = {};
  int64_t place = 1;
  for (const Mode &mode : splitAt(getThreads(), waveSize).first) {
    if (mode.moves())
      bits[mode.group()] |= (mode.size - 1) * place;
    place *= mode.size;
  }
  return bits;
}

LayoutAttr LayoutAttr::sliced(const Triple &shape) const {
  auto vanishes = [&](const Mode &mode) {
    return mode.moves() && mode.size > 1 && shape[mode.group()] == 1;
  };
  if (llvm::none_of(getThreads(), vanishes) &&
      llvm::none_of(getValues(), vanishes))
    return *this;
  Modes threads(getThreads()), values(getValues());
  for (Mode &mode : threads)
    if (vanishes(mode))
      mode = {mode.size, Along::Copies};
  llvm::erase_if(values, vanishes);
  return get(getContext(), coalesced(threads), values, 0, 0);
}

LayoutAttr LayoutAttr::withOneColumnEach() const {
  Modes threads(getThreads()), values(getValues());
  int64_t stride = 1;
  for (Mode &mode : threads)
    if (mode.isAlong(Cols))
      mode.stride = std::exchange(stride, stride * mode.size);
  llvm::erase_if(values, [](const Mode &mode) { return mode.isAlong(Cols); });
  return get(getContext(), coalesced(threads), values, 0, 0);
}

bool LayoutAttr::holdsSameElements(LayoutAttr other) const {
  return coalesced(getThreads()) == coalesced(other.getThreads()) &&
         llvm::all_of(allGroups, [&](Group group) {
           return sortedAlong(getValues(), group) ==
                  sortedAlong(other.getValues(), group);
         });
}

std::optional<Triple> LayoutAttr::getCoveredShape() const {
  Modes all(getThreads());
  llvm::append_range(all, getValues());
  Triple shape = {1, 1, 1};
  for (Group group : allGroups) {
    Modes along = sortedAlong(all, group);
    if (along.size() > 1 || (!along.empty() && along[0].stride != 1))
      return std::nullopt;
    shape[group] = countOf(along);
  }
  return shape;
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 ArrayRef<Mode> threads, ArrayRef<Mode> values,
                                 int64_t fragment, int64_t traded) {
  constexpr int64_t mostThreads = 1024, mostValues = 4096, longest = 1 << 24;
  for (auto [modes, most, what] : {std::tuple(threads, mostThreads, "threads"),
                                   std::tuple(values, mostValues, "values")}) {
    int64_t count = 1;
    for (const Mode &mode : modes) {
      if (mode.size < 1 || mode.size > most / count)
        return emitError() << "a layout has from 1 to " << most << " " << what;
      count *= mode.size;
      if (mode.moves() && (mode.stride < 1 || mode.stride > longest))
        return emitError() << "a layout's strides are from 1 to 2^24";
    }
  }
  if (!llvm::all_of(values, std::mem_fn(&Mode::moves)))
    return emitError() << "only threads can be copies, or first";
  if (fragment < 0 || traded < 0 ||
      (fragment > 0 && countOf(values) % (traded ? 2 * fragment : fragment)))
    return emitError() << "a layout's values must be whole fragments, and "
                          "whole pairs of them if they are traded";
  return success();
}

} // namespace gemcut::tile
