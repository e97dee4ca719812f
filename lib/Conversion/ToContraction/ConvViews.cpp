// All three directions relate the same coordinates,
//
//     x[n, c, p * stride + r * dilation - pad]   w[k, c, r]   y[n, k, p]
//
// and differ in which digits make up m, n and k.

#include "Views.h"

#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;

namespace gemcut::ir {
namespace {

/// A linear function of the digits of a contraction.
struct Linear {
  Linear(int64_t offset = 0) : offset(offset) {}

  Linear operator*(int64_t factor) const {
    return Linear().plus(*this, factor);
  }
  Linear operator+(const Linear &other) const { return plus(other, 1); }
  Linear operator-(const Linear &other) const { return plus(other, -1); }

  Linear plus(const Linear &other, int64_t factor) const {
    Linear sum = *this;
    sum.offset += factor * other.offset;
    for (auto [mine, theirs] : llvm::zip(sum.coefficients, other.coefficients))
      mine += factor * theirs;
    return sum;
  }

  /// Six digits for groups, images and channels, and three a spatial dimension.
  std::array<int64_t, 15> coefficients = {};
  int64_t offset;
};

using Digits = SmallVector<Linear, 6>;

Digits operator+(Digits left, const Digits &right) {
  left.append(right);
  return left;
}

struct Coordinate {
  Linear value;
  int64_t size, stride;
};
using Coordinates = SmallVector<Coordinate, 6>;

struct Convolution : ConvProblem {
  /// Whether the result has a dimension for the groups.
  bool resultHasGroups = false;
  StandIns *standIns = nullptr;

  /// Whether a tensor's groups and channels make one axis, where its strides
  /// allow. TMA's im2col mode has only one for them.
  bool joinsGroups(const ConvLayout &layout) const {
    const ConvLayout &result = direction == ConvDirection::Forward        ? y
                               : direction == ConvDirection::BackwardData ? x
                                                                          : w;
    return &layout != &result || !resultHasGroups;
  }
};

/// Builds the views of one contraction.
class ViewBuilder {
public:
  explicit ViewBuilder(const Convolution &conv);

  Linear addDigit(int64_t extent) {
    Linear digit;
    digit.coefficients.at(extents.size()) = 1;
    extents.push_back(extent);
    return digit;
  }
  /// Is the constant zero where the extent is one.
  Linear addOptionalDigit(int64_t extent) {
    return extent == 1 ? Linear() : addDigit(extent);
  }

  /// These take the tensor's spatial coordinates.
  Coordinates inX(const Digits &position) const {
    return inImages(conv.x, xGroup, c, conv.c, conv.input, position);
  }
  Coordinates inY(const Digits &position) const {
    return inImages(conv.y, yGroup, k, conv.k, conv.output(), position);
  }
  Coordinates inW(const Digits &tap) const;

  View view(const Digits &rows, const Digits &cols,
            const Coordinates &coordinates) const;

  Digits xChannels() const { return {xGroup, c}; }
  Digits yChannels() const { return {yGroup, k}; }
  Digits images() const { return {n}; }

private:
  Coordinates inImages(const ConvLayout &layout, const Linear &packedGroup,
                       const Linear &channel, int64_t channels,
                       ArrayRef<int64_t> sizes, const Digits &position) const;
  void addGrouped(Coordinates &coordinates, const Linear &packedGroup,
                  const ConvLayout &layout, const Coordinate &within) const;

  const Convolution &conv;
  Integers extents;
  int64_t groupsPerPack;
  /// x and y each count through a pack of groups, and w is zero where they
  /// differ.
  Linear pack, xGroup, yGroup, n, c, k;
};

/// Groups too small for a matrix instruction go side by side into one tile.
/// Depthwise ones do better without matrix instructions.
int64_t chooseGroupsPerPack(const Convolution &conv) {
  constexpr int64_t channelsPerPack = 32;
  if (std::min(conv.c, conv.k) < 2 * conv.groups)
    return 1;
  int64_t groups = channelsPerPack / (std::max(conv.c, conv.k) / conv.groups);
  while (groups > 1 && conv.groups % groups != 0)
    --groups;
  return std::max<int64_t>(groups, 1);
}

ViewBuilder::ViewBuilder(const Convolution &conv)
    : conv(conv), groupsPerPack(chooseGroupsPerPack(conv)),
      pack(addOptionalDigit(conv.groups / groupsPerPack)),
      xGroup(addOptionalDigit(groupsPerPack)),
      yGroup(addOptionalDigit(groupsPerPack)), n(addDigit(conv.n)),
      c(addDigit(conv.c / conv.groups)), k(addDigit(conv.k / conv.groups)) {}

void ViewBuilder::addGrouped(Coordinates &coordinates,
                             const Linear &packedGroup,
                             const ConvLayout &layout,
                             const Coordinate &within) const {
  Linear group = pack * groupsPerPack + packedGroup;
  if (conv.groups == 1 || (conv.joinsGroups(layout) &&
                           layout.group == within.size * within.stride)) {
    coordinates.push_back({group * within.size + within.value,
                           conv.groups * within.size, within.stride});
    return;
  }
  coordinates.append({{group, conv.groups, layout.group}, within});
}

Coordinates ViewBuilder::inImages(const ConvLayout &layout,
                                  const Linear &packedGroup,
                                  const Linear &channel, int64_t channels,
                                  ArrayRef<int64_t> sizes,
                                  const Digits &position) const {
  Coordinates coordinates = {{n, conv.n, layout.outer}};
  for (auto [value, size, stride] : llvm::zip(position, sizes, layout.spatial))
    coordinates.push_back({value, size, stride});
  addGrouped(coordinates, packedGroup, layout,
             {channel, channels / conv.groups, layout.channel});
  return coordinates;
}

Coordinates ViewBuilder::inW(const Digits &tap) const {
  Coordinates coordinates;
  addGrouped(coordinates, yGroup, conv.w,
             {k, conv.k / conv.groups, conv.w.outer});
  for (auto [r, size, stride] : llvm::zip(tap, conv.filter, conv.w.spatial))
    coordinates.push_back({conv.flip ? Linear(size - 1) - r : r, size, stride});
  coordinates.push_back({c, conv.c / conv.groups, conv.w.channel});
  if (groupsPerPack > 1)
    coordinates.push_back({xGroup - yGroup, 1, 0});
  return coordinates;
}

View ViewBuilder::view(const Digits &rows, const Digits &cols,
                       const Coordinates &coordinates) const {
  View view;
  for (const Coordinate &coordinate : coordinates)
    view.axes.push_back(
        {{}, coordinate.value.offset, coordinate.size, coordinate.stride});
  std::array<Digits, 3> groups = {Digits{pack}, rows, cols};
  for (Group group : allGroups) {
    for (const Linear &digit : groups[group]) {
      size_t number =
          llvm::find(digit.coefficients, 1) - digit.coefficients.begin();
      if (number >= extents.size())
        continue;
      view.extents[group].push_back(extents[number]);
      for (auto [axis, coordinate] : llvm::zip(view.axes, coordinates))
        axis.coefficients.push_back(coordinate.value.coefficients[number]);
    }
  }
  return view;
}

bool hasChannelsFirst(const ConvLayout &layout, ArrayRef<int64_t> sizes) {
  for (auto [size, stride] : llvm::zip(sizes, layout.spatial))
    if (size > 1 && stride < layout.channel)
      return true;
  return false;
}

/// Forward and backward-weight both slide the filter over x.
ContractionViews viewSliding(const Convolution &conv) {
  ViewBuilder builder(conv);
  Digits pixel, tap, position;
  for (auto [dim, size] : llvm::enumerate(conv.output())) {
    pixel.push_back(builder.addDigit(size));
    tap.push_back(builder.addDigit(conv.filter[dim]));
    position.push_back(pixel[dim] * (size == 1 ? 1 : conv.stride[dim]) +
                       tap[dim] * conv.dilation[dim] - conv.padBegin[dim]);
  }
  Coordinates x = builder.inX(position), w = builder.inW(tap),
              y = builder.inY(pixel);

  bool forward = conv.direction == ConvDirection::Forward;
  bool channelsFirst = hasChannelsFirst(conv.w, conv.filter) &&
                       (!forward || hasChannelsFirst(conv.x, conv.input));
  Digits window =
      channelsFirst ? builder.xChannels() + tap : tap + builder.xChannels();
  Digits pixels = builder.images() + pixel, filters = builder.yChannels();
  if (forward)
    return {{builder.view(pixels, window, x), builder.view(filters, window, w)},
            builder.view(pixels, filters, y)};
  return {{builder.view(filters, pixels, y), builder.view(window, pixels, x)},
          builder.view(filters, window, w)};
}

/// Positions of x along one dimension that meet the same number of taps:
///
///     x at  index * indexStep + phase * phaseStep + offset
///     w at  phase + tap * tapStep
///     y at  index - tap * pixelStep
///
/// for `phases` phases from `firstPhase`, and `taps` taps.
struct PhaseClass {
  int64_t indexStep = 1, phaseStep = 0, offset = 0;
  int64_t firstPhase = 0, phases = 1;
  int64_t taps = 0, tapStep = 1, pixelStep = 1;
};

int64_t strideOf(const Convolution &conv, size_t dim) {
  // A single window has no stride to speak of; this one gives each phase a tap.
  return conv.output()[dim] == 1 ? conv.filter[dim] * conv.dilation[dim]
                                 : conv.stride[dim];
}

int64_t phasesOf(const Convolution &conv, size_t dim) {
  return strideOf(conv, dim) /
         std::gcd(strideOf(conv, dim), conv.dilation[dim]);
}

/// Splits one dimension of x into classes. With `joinPhases`, phases that lack
/// the last tap get a zero for it.
SmallVector<PhaseClass, 3> listPhaseClasses(const Convolution &conv, size_t dim,
                                            bool joinPhases) {
  int64_t stride = strideOf(conv, dim), dilation = conv.dilation[dim];
  int64_t phases = phasesOf(conv, dim), common = stride / phases;
  int64_t filter = conv.filter[dim], pad = conv.padBegin[dim];
  int64_t longer = filter % phases;
  if (joinPhases && longer != 0)
    longer = phases;

  SmallVector<PhaseClass, 3> classes;
  if (longer > 0)
    classes.push_back({stride, dilation, -pad, 0, longer, filter / phases + 1,
                       phases, dilation / common});
  if (longer < phases)
    classes.push_back({stride, dilation, -pad, longer, phases - longer,
                       filter / phases, phases, dilation / common});
  // Strides and dilations with a common factor step over these altogether.
  if (common > 1)
    classes.push_back({common, 1, -pad, 1, common - 1});
  return classes;
}

/// How many steps reach below `size` from `start`, which is less than a step.
/// A dynamic count is at least one, and the bounds of x drop what is too much.
int64_t countSteps(int64_t start, int64_t step, int64_t size,
                   StandIns &standIns) {
  int64_t count = llvm::divideCeilSigned(size - start, step);
  if (!standIns.isDynamic(size) || (size % step == 0 && start >= 0))
    return count;
  Formula steps = (standIns.formulaOf(size) + (step - 1 - start)) / step;
  return standIns.derive(
      start > 0 ? Formula(Formula::Op::Max, steps, 1) : steps, count);
}

/// Nothing, where x has no position in one of the classes.
std::optional<ContractionViews> viewPhases(const Convolution &conv,
                                           ArrayRef<PhaseClass> classes) {
  ViewBuilder builder(conv);
  Digits indices = builder.images(), phases, taps, inX, inW, inY;
  bool isZero = false;
  for (auto [entry, size] : llvm::zip(classes, conv.input)) {
    int64_t low = entry.offset + entry.firstPhase * entry.phaseStep;
    int64_t high = low + (entry.phases - 1) * entry.phaseStep;
    int64_t first = llvm::divideCeilSigned(-high, entry.indexStep);
    int64_t count = countSteps(low + first * entry.indexStep, entry.indexStep,
                               size, *conv.standIns);
    if (count < 1)
      return std::nullopt;
    isZero |= entry.taps == 0;

    indices.push_back(builder.addDigit(count));
    phases.push_back(builder.addOptionalDigit(entry.phases));
    taps.push_back(builder.addDigit(entry.taps));
    Linear index = indices.back() + first;
    Linear phase = phases.back() + entry.firstPhase;
    inX.push_back(index * entry.indexStep + phase * entry.phaseStep +
                  entry.offset);
    inW.push_back(phase + taps.back() * entry.tapStep);
    inY.push_back(index - taps.back() * entry.pixelStep);
  }

  Digits columns = phases + builder.xChannels();
  Digits depth = taps + builder.yChannels();
  ContractionViews views{{}, builder.view(indices, columns, builder.inX(inX))};
  if (!isZero)
    views.factors = {builder.view(indices, depth, builder.inY(inY)),
                     builder.view(columns, depth, builder.inW(inW))};
  return views;
}

void addPhases(const Convolution &conv, bool joinPhases,
               SmallVectorImpl<PhaseClass> &chosen,
               SmallVectorImpl<ContractionViews> &contractions) {
  size_t rank = conv.input.size();
  if (chosen.size() == rank || (!chosen.empty() && chosen.back().taps == 0)) {
    // Once a dimension has no taps, all of the later ones are zero.
    SmallVector<PhaseClass, 3> classes(chosen.begin(), chosen.end());
    classes.resize(rank);
    if (std::optional<ContractionViews> views = viewPhases(conv, classes))
      contractions.push_back(*views);
    return;
  }
  for (PhaseClass entry : listPhaseClasses(conv, chosen.size(), joinPhases)) {
    chosen.push_back(entry);
    addPhases(conv, joinPhases, chosen, contractions);
    chosen.pop_back();
  }
}

} // namespace

SmallVector<ContractionViews, 1>
viewsOf(const ConvProblem &problem, bool resultHasGroups, StandIns &standIns) {
  Convolution conv{problem, resultHasGroups, &standIns};
  if (conv.direction != ConvDirection::BackwardData)
    return {viewSliding(conv)};

  // While all phases fit side by side in the narrowest useful tile, a missing
  // tap costs nothing, and one kernel reads y once.
  auto columns = static_cast<double>(conv.c) / static_cast<double>(conv.groups);
  for (size_t dim = 0; dim < conv.input.size(); ++dim)
    columns *= static_cast<double>(phasesOf(conv, dim));
  SmallVector<PhaseClass, 3> chosen;
  SmallVector<ContractionViews, 1> contractions;
  addPhases(conv, /*joinPhases=*/columns <= 16, chosen, contractions);
  return contractions;
}

} // namespace gemcut::ir
