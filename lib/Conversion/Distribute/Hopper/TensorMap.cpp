#include "TensorMap.h"

#include "Instructions.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute::hopper {

TensorMap::TensorMap(Kernel &kernel, schedule::TensorCopy planned,
                     const schedule::Operand &operand)
    : e(kernel.e), copy(std::move(planned)) {
  int64_t elementBytes = operand.elementBytes;
  Integers sizes, byteStrides;
  for (unsigned number : copy.dimensions) {
    const Axis &axis = copy.view.axes[number];
    if (!sizes.empty())
      // A dimension of one element has no stride, but the descriptor needs one.
      byteStrides.push_back(std::max<int64_t>(16, axis.stride * elementBytes));
    sizes.push_back(axis.size);
  }
  pointer = kernel.function.addTensorMap(tile::TensorMapAttr::get(
      e.getContext(), argumentOf(operand.buffer), copy.view.base * elementBytes,
      elementBytes, sizes, byteStrides, copy.steps, copy.box,
      copy.box[0] * elementBytes, copy.lowerCorner, copy.upperCorner));
  Instructions(kernel).prefetchDescriptor(pointer);
}

TensorMap::Coordinates
TensorMap::coordinatesAt(const std::array<Digits, 3> &digits) const {
  const View &view = copy.view;
  auto coordinateOf = [&](const Axis &axis) {
    Index sum = axis.offset;
    for (Group group : allGroups)
      sum = sum + partOfCoordinate(view, axis, group, digits[group]);
    return sum;
  };
  Value inside;
  for (unsigned guard : copy.guards)
    inside = e.both(inside, e.within(coordinateOf(view.axes[guard]),
                                     view.axes[guard].size));

  Digits all;
  for (const Digits &group : digits)
    all.append(group);
  Coordinates result;
  for (auto [dimension, number] : llvm::enumerate(copy.dimensions)) {
    Axis axis = view.axes[number];
    if (dimension == 0) {
      // A box that fails a guard goes past the end, where TMA finds nothing.
      int64_t outside = schedule::ceilDiv(axis.size, 16) * 16;
      result.corner.push_back(
          e.value(e.choose(inside, coordinateOf(axis), outside), 32));
    } else if (size_t spatial = dimension - 1;
               spatial < copy.pixelDigits.size()) {
      unsigned pixel = copy.pixelDigits[spatial];
      int64_t lower = copy.lowerCorner[spatial];
      int64_t step = std::exchange(axis.coefficients[pixel], 0);
      result.corner.push_back(e.value(all[pixel] * step + lower, 32));
      result.offsets.push_back(
          e.value(e.choose(inside, coordinateOf(axis) - lower, 0), 16));
    } else {
      result.corner.push_back(e.value(coordinateOf(axis), 32));
    }
  }
  return result;
}

} // namespace gemcut::distribute::hopper
