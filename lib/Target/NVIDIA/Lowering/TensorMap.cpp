#include "TensorMap.h"

#include "Instructions.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering::hopper {

TensorMap::TensorMap(Kernel &kernel, schedule::TensorCopy planned,
                     const schedule::Operand &operand, bool roundsToTf32,
                     const std::optional<Formula> &lines)
    : e(kernel.e), copy(std::move(planned)) {
  Function &function = kernel.function;
  // The recipe has the numbers at the hints, and each launch its own.
  Function::Fields fields;
  auto describe = [&](const Twine &field, const SizeSum &number) {
    if (!number.isStatic())
      fields.emplace_back(field.str(), number.formula());
    return number.formula().evaluate(function.variant.hints);
  };
  int64_t elementBytes = operand.elementBytes;
  Integers sizes, byteStrides, upperCorner;
  for (unsigned number : copy.dimensions) {
    const Axis &axis = copy.view.axes[number];
    // A dimension of one element has no stride, but the descriptor needs one.
    if (!sizes.empty())
      byteStrides.push_back(
          describe(".byte_strides[" + Twine(byteStrides.size()) + "]",
                   axis.stride == 0 ? 16 : axis.stride * elementBytes));
    sizes.push_back(describe(".sizes[" + Twine(sizes.size()) + "]", axis.size));
  }
  for (const SizeSum &corner : copy.upperCorner) {
    upperCorner.push_back(describe(
        ".im2col.upper_corner[" + Twine(upperCorner.size()) + "]", corner));
    int64_t most = llvm::maxIntN(schedule::cornerBits(copy.pixelDigits.size()));
    if (!corner.isStatic())
      function.assumptions.push_back(both(isAtMost(-most - 1, corner.formula()),
                                          isAtMost(corner.formula(), most)));
  }
  int64_t byteOffset = describe(".byte_offset", copy.view.base * elementBytes);
  if (lines && *lines != copy.box[1])
    fields.emplace_back(copy.isIm2col() ? ".im2col.pixels" : ".box[1]", *lines);
  // The hardware swizzles by address, and would shuffle one long line.
  int64_t swizzleBytes = copy.box[1] == 1 ? 0 : copy.box[0] * elementBytes;
  auto [found, isNew] = function.findTensorMap(
      tile::TensorMapAttr::get(e.getContext(), argumentOf(operand.buffer),
                               byteOffset, elementBytes, sizes, byteStrides,
                               copy.steps, copy.box, swizzleBytes,
                               copy.lowerCorner, upperCorner, roundsToTf32),
      fields);
  pointer = found;
  if (isNew)
    kernel.once([&] { Instructions(kernel).prefetchDescriptor(pointer); });
}

TensorMap::Coordinates
TensorMap::coordinatesAt(const std::array<Digits, 3> &digits) const {
  const View &view = copy.view;
  auto coordinateOf = [&](const Axis &axis) {
    return lowering::coordinateOf(e, view, axis, digits);
  };
  Value inside;
  for (unsigned guard : copy.guards)
    inside = e.both(inside, isInBounds(e, view, view.axes[guard], digits));

  Digits all;
  for (const Digits &group : digits)
    all.append(group);
  Coordinates result;
  for (auto [dimension, number] : llvm::enumerate(copy.dimensions)) {
    Axis axis = view.axes[number];
    if (dimension == 0) {
      // A box that fails a guard goes past the end, where TMA finds nothing.
      Index outside = (e.size(axis.size) + 15) / 16 * 16;
      result.corner.push_back(
          e.value(e.choose(inside, coordinateOf(axis), outside), 32));
    } else if (size_t spatial = dimension - 1;
               spatial < copy.pixelDigits.size()) {
      unsigned pixel = copy.pixelDigits[spatial];
      int64_t lower = copy.lowerCorner[spatial];
      int64_t step = std::exchange(axis.coefficients[pixel], 0).staticValue();
      result.corner.push_back(e.value(all[pixel] * step + lower, 32));
      result.offsets.push_back(
          e.value(e.choose(inside, coordinateOf(axis) - lower, 0), 16));
    } else {
      result.corner.push_back(e.value(coordinateOf(axis), 32));
    }
  }
  return result;
}

} // namespace gemcut::lowering::hopper
