// All three directions relate the same coordinates,
//
//     x[n, c, p * stride + r * dilation - pad]   w[k, c, r]   y[n, k, p]
//
// and differ in which digits make up m, n and k.

#include "Views.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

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
  Size size, stride;
};
using Coordinates = SmallVector<Coordinate, 6>;

/// x, w or y. Its outer dimension is the images, or the filters of w.
struct ConvTensor {
  /// `letters` name the outer dimension, the channels, and the dimension that
  /// the groups divide unless they have their own.
  ConvTensor(ConvOp op, Value tensor, StringRef layout, StringRef letters);

  /// These two count within a group.
  Size outer, channels;
  Sizes spatial;
  Size outerStride, channelStride, groupStride;
  Sizes spatialStrides;
  /// Whether its groups and channels make one axis, where its strides allow.
  /// TMA's im2col mode has only one for them.
  bool joinsGroups;
};

ConvTensor::ConvTensor(ConvOp op, Value tensor, StringRef layout,
                       StringRef letters)
    : joinsGroups(tensor != op.getResult() || !layout.contains('g')) {
  Sizes sizes = sizesOf(tensor.getType()),
        strides = stridesOf(tensor.getType());
  if (size_t group = layout.find('g'); group != StringRef::npos) {
    groupStride = strides[group];
  } else {
    size_t divided = layout.find(letters[2]);
    sizes[divided] = sizes[divided] / static_cast<int64_t>(op.getGroups());
    groupStride = sizes[divided] * strides[divided];
  }
  outer = sizes[layout.find(letters[0])];
  outerStride = strides[layout.find(letters[0])];
  channels = sizes[layout.find(letters[1])];
  channelStride = strides[layout.find(letters[1])];
  for (char letter : op.getSpaceLetters()) {
    spatial.push_back(sizes[layout.find(letter)]);
    spatialStrides.push_back(strides[layout.find(letter)]);
  }
}

struct Convolution {
  explicit Convolution(ConvOp op);

  Direction direction;
  ConvTensor x, w, y;
  /// The channels are those of one group.
  int64_t groups, c, k;
  Integers filter, stride, dilation, pad;
  bool flip;
};

Convolution::Convolution(ConvOp op)
    : direction(op.getDirection()), x(op, op.getX(), op.getXLayout(), "ncc"),
      w(op, op.getW(), op.getWLayout(), "kck"),
      y(op, op.getY(), op.getYLayout(), "nkk"),
      groups(static_cast<int64_t>(op.getGroups())), c(x.channels.staticValue()),
      k(y.channels.staticValue()), filter(staticValuesOf(w.spatial)),
      flip(op.getFlip()) {
  auto list = [&](std::optional<ArrayRef<int64_t>> given, int64_t otherwise) {
    return given ? Integers(*given) : Integers(filter.size(), otherwise);
  };
  stride = list(op.getStride(), 1);
  dilation = list(op.getDilation(), 1);
  pad = list(op.getPad(), 0);
}

/// Builds the views of one contraction.
class ViewBuilder {
public:
  explicit ViewBuilder(const Convolution &conv);

  Linear addDigit(const Size &extent) {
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
    return inImages(conv.x, xGroup, c, position);
  }
  Coordinates inY(const Digits &position) const {
    return inImages(conv.y, yGroup, k, position);
  }
  Coordinates inW(const Digits &tap) const;

  View view(const Digits &rows, const Digits &cols,
            const Coordinates &coordinates) const;

  Digits xChannels() const { return {xGroup, c}; }
  Digits yChannels() const { return {yGroup, k}; }
  Digits images() const { return {n}; }

private:
  Coordinates inImages(const ConvTensor &tensor, const Linear &packedGroup,
                       const Linear &channel, const Digits &position) const;
  void addGrouped(Coordinates &coordinates, const Linear &packedGroup,
                  const ConvTensor &tensor, const Coordinate &within) const;

  const Convolution &conv;
  Sizes extents;
  int64_t groupsPerPack;
  /// x and y each count through a pack of groups, and w is zero where they
  /// differ.
  Linear pack, xGroup, yGroup, n, c, k;
};

/// Groups too small for a matrix instruction go side by side into one tile.
/// Depthwise ones do better without matrix instructions.
int64_t chooseGroupsPerPack(const Convolution &conv) {
  constexpr int64_t channelsPerPack = 32;
  if (std::min(conv.c, conv.k) < 2)
    return 1;
  int64_t groups = channelsPerPack / std::max(conv.c, conv.k);
  while (groups > 1 && conv.groups % groups != 0)
    --groups;
  return std::max<int64_t>(groups, 1);
}

ViewBuilder::ViewBuilder(const Convolution &conv)
    : conv(conv), groupsPerPack(chooseGroupsPerPack(conv)),
      pack(addOptionalDigit(conv.groups / groupsPerPack)),
      xGroup(addOptionalDigit(groupsPerPack)),
      yGroup(addOptionalDigit(groupsPerPack)), n(addDigit(conv.x.outer)),
      c(addDigit(conv.c)), k(addDigit(conv.k)) {}

void ViewBuilder::addGrouped(Coordinates &coordinates,
                             const Linear &packedGroup,
                             const ConvTensor &tensor,
                             const Coordinate &within) const {
  Linear group = pack * groupsPerPack + packedGroup;
  if (conv.groups == 1 || (tensor.joinsGroups &&
                           tensor.groupStride == within.size * within.stride)) {
    coordinates.push_back({group * within.size.staticValue() + within.value,
                           conv.groups * within.size, within.stride});
    return;
  }
  coordinates.append({{group, conv.groups, tensor.groupStride}, within});
}

Coordinates ViewBuilder::inImages(const ConvTensor &tensor,
                                  const Linear &packedGroup,
                                  const Linear &channel,
                                  const Digits &position) const {
  Coordinates coordinates = {{n, tensor.outer, tensor.outerStride}};
  for (auto [value, size, stride] :
       llvm::zip(position, tensor.spatial, tensor.spatialStrides))
    coordinates.push_back({value, size, stride});
  addGrouped(coordinates, packedGroup, tensor,
             {channel, tensor.channels, tensor.channelStride});
  return coordinates;
}

Coordinates ViewBuilder::inW(const Digits &tap) const {
  Coordinates coordinates;
  addGrouped(coordinates, yGroup, conv.w, {k, conv.k, conv.w.outerStride});
  for (auto [r, size, stride] :
       llvm::zip(tap, conv.filter, conv.w.spatialStrides))
    coordinates.push_back({conv.flip ? Linear(size - 1) - r : r, size, stride});
  coordinates.push_back({c, conv.c, conv.w.channelStride});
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

/// What lies outside a filter is another group's, or a tap that a phase lacks.
/// Unlike an image's padding, it is no part of the sum.
View withTerms(View filter) {
  for (const Axis &axis : filter.axes)
    if (filter.needsCheck(axis))
      filter.terms.push_back(axis.asMask());
  return filter;
}

bool hasChannelsFirst(const ConvTensor &tensor) {
  for (auto [size, stride] : llvm::zip(tensor.spatial, tensor.spatialStrides))
    if (size.estimate() > 1 &&
        stride.estimate() < tensor.channelStride.estimate())
      return true;
  return false;
}

/// Forward and backward-weight both slide the filter over x.
ContractionViews viewSliding(const Convolution &conv) {
  ViewBuilder builder(conv);
  Digits pixel, tap, position;
  for (auto [dim, size] : llvm::enumerate(conv.y.spatial)) {
    pixel.push_back(builder.addDigit(size));
    tap.push_back(builder.addDigit(conv.filter[dim]));
    position.push_back(pixel[dim] * (size == 1 ? 1 : conv.stride[dim]) +
                       tap[dim] * conv.dilation[dim] - conv.pad[dim]);
  }
  Coordinates x = builder.inX(position), w = builder.inW(tap),
              y = builder.inY(pixel);

  bool forward = conv.direction == Direction::Forward;
  bool channelsFirst =
      hasChannelsFirst(conv.w) && (!forward || hasChannelsFirst(conv.x));
  Digits window =
      channelsFirst ? builder.xChannels() + tap : tap + builder.xChannels();
  Digits pixels = builder.images() + pixel, filters = builder.yChannels();
  if (forward)
    return {{builder.view(pixels, window, x),
             withTerms(builder.view(filters, window, w))},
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
  return conv.y.spatial[dim] == 1 ? conv.filter[dim] * conv.dilation[dim]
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
  int64_t filter = conv.filter[dim], pad = conv.pad[dim];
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
Size countSteps(int64_t start, int64_t step, const Size &size) {
  SizeSum count = SizeSum::of((size.formula() + (step - 1 - start)) / step);
  if (start > 0 && !size.isStatic())
    count = SizeSum::apply(Formula::Op::Max, count, 1);
  return size.isMultipleOf(step) && start >= 0 ? size / step : count.asExtent();
}

/// The same elements as one row, in the order in which they lie.
View inMemoryOrder(View view) {
  auto distance = [&](unsigned digit) {
    return std::abs(view.strideOf(digit).estimate());
  };
  for (unsigned left = view.numDigits(); left > 0; --left) {
    unsigned outermost = 0;
    for (unsigned digit : llvm::seq(left))
      outermost = distance(digit) > distance(outermost) ? digit : outermost;
    view.moveDigit(outermost, Cols);
  }
  return view;
}

/// Nothing, where x has no position in one of the classes.
std::optional<ContractionViews> viewPhases(const Convolution &conv,
                                           ArrayRef<PhaseClass> classes) {
  ViewBuilder builder(conv);
  Digits indices = builder.images(), phases, taps, inX, inW, inY;
  bool isZero = false;
  for (auto [entry, size] : llvm::zip(classes, conv.x.spatial)) {
    int64_t low = entry.offset + entry.firstPhase * entry.phaseStep;
    int64_t high = low + (entry.phases - 1) * entry.phaseStep;
    int64_t first = llvm::divideCeilSigned(-high, entry.indexStep);
    Size count =
        countSteps(low + first * entry.indexStep, entry.indexStep, size);
    if (count.coefficient() < 1)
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
  if (isZero)
    views.output = inMemoryOrder(views.output);
  else
    views.operands = {
        builder.view(indices, depth, builder.inY(inY)),
        withTerms(builder.view(columns, depth, builder.inW(inW)))};
  return views;
}

void addPhases(const Convolution &conv, bool joinPhases,
               SmallVectorImpl<PhaseClass> &chosen,
               SmallVectorImpl<ContractionViews> &contractions) {
  size_t rank = conv.filter.size();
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

SmallVector<ContractionViews, 1> viewsOf(ConvOp op) {
  Convolution conv(op);
  if (conv.direction != Direction::BackwardData)
    return {viewSliding(conv)};

  // While all phases fit side by side in the narrowest useful tile, a missing
  // tap costs nothing, and one kernel reads y once.
  auto columns = static_cast<double>(conv.c);
  for (size_t dim = 0; dim < conv.filter.size(); ++dim)
    columns *= static_cast<double>(phasesOf(conv, dim));
  SmallVector<PhaseClass, 3> chosen;
  SmallVector<ContractionViews, 1> contractions;
  addPhases(conv, /*joinPhases=*/columns <= 16, chosen, contractions);
  return contractions;
}

} // namespace gemcut::ir
