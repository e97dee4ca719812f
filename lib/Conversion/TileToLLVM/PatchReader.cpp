#include "PatchReader.h"

#include "Arithmetic.h"
#include "NarrowFloats.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::BlockLoads;

namespace gemcut::lowering {

PatchReader::PatchReader(Kernel &kernel, const Input &input,
                         const Triple &block, const Origin &origin, Type type)
    : loads(BlockLoads::of(input.operand, block).value()), kernel(kernel),
      e(kernel.e), operand(input.operand),
      buffer(input.tensor(kernel).buffer()), block(block), type(type) {
  const View &view = loads.origins();
  fixed.offset =
      e.size(view.originOffset() * operand.elementBytes, buffer.wide);
  for (const Axis &axis : llvm::concat<const Axis>(view.axes, view.terms))
    fixed.coordinates.push_back(e.size(axis.offset, buffer.wide));
  for (Group group : {Batch, Rows})
    fixed = fixed + positionOf(group, origin[group]);
}

Position PatchReader::positionOf(Group group, const Index &number) const {
  const View &view = loads.origins();
  Position sum{0, SmallVector<Index, 4>(fixed.coordinates.size())};
  Digits digits =
      splitDigits(e.radices(view.extents[group]), number / block[group]);
  for (auto [digit, value] : llvm::zip(view.digitsOf(group), digits)) {
    auto times = [&, wide = value.widenedIf(buffer.wide)](const Size &step) {
      return wide * e.size(step, buffer.wide);
    };
    Position part{times(view.strideOf(digit) * operand.elementBytes)};
    for (const Axis &axis : llvm::concat<const Axis>(view.axes, view.terms))
      part.coordinates.push_back(times(axis.coefficients[digit]));
    sum = sum + part;
  }
  return sum;
}

void PatchReader::moveTo(const Index &k) {
  position = fixed + positionOf(Cols, k);
  loaded.clear();
  widened.clear();
}

Value PatchReader::passes(const BlockLoads::Checks &checks, ArrayRef<Axis> axes,
                          ArrayRef<Index> coordinates) const {
  Value all;
  for (auto [axis, distance] : checks)
    all = e.both(all, e.within(coordinates[axis] + distance,
                               e.size(axes[axis].size, buffer.wide)));
  return all;
}

void PatchReader::loadPast(int64_t last) {
  constexpr int64_t registersAhead = 64;
  int64_t count = loads.countLoads();
  int64_t registers =
      schedule::ceilDiv(loads.countElements() * operand.elementBytes,
                        4 * std::max<int64_t>(count, 1));
  int64_t end =
      std::min(count, last + registersAhead / std::max<int64_t>(registers, 1));
  while (llvm::size(loaded) < end) {
    BlockLoads::Load load = loads.load(llvm::size(loaded));
    Access access{
        .offset = position.offset +
                  e.size(load.offset * operand.elementBytes, buffer.wide),
        .valid =
            passes(load.checks, loads.origins().axes, position.coordinates)};
    loaded.push_back(kernel.machine->load(
        buffer, access, e.bitsType(load.width * operand.elementBytes)));
  }
}

Value PatchReader::elementAt(const std::optional<BlockLoads::Place> &place) {
  if (!place)
    return e.zero(type);
  Values &elements = widened[place->load];
  if (elements.empty()) {
    Value bits = loaded[place->load];
    int64_t width = bytesOf(bits.getType()) / operand.elementBytes;
    Arithmetic arithmetic(e, *kernel.machine, width);
    Value run =
        e.join(bits, VectorType::get({width}, carrierOf(operand.elementType)));
    if (operand.prologue)
      run = arithmetic.evaluate(*operand.prologue, run)[0];
    elements = e.elementsOf(arithmetic.toVector(arithmetic.widen(
        run, getElementType(e.getContext(), operand.type), type)));
  }
  return elements[place->lane];
}

Value PatchReader::isTerm(const BlockLoads::Checks &checks) const {
  const View &view = loads.origins();
  return passes(checks, view.terms,
                ArrayRef(position.coordinates).drop_front(view.axes.size()));
}

} // namespace gemcut::lowering
