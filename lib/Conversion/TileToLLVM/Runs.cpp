#include "Runs.h"

#include "NarrowFloats.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Runs::Runs(Kernel &kernel, tile::LayoutAttr layout)
    : origin(kernel.originIn(layout)), length(layout.getRun().length),
      direction(layout.getRun().direction), starts(kernel.runStarts(layout)) {}

static Origin firstOf(Origin origin, const Runs &runs) {
  for (Group group : allGroups)
    origin[group] = origin[group] + runs.origin[group];
  return origin;
}

RunAddresser::RunAddresser(Kernel &kernel, const schedule::Operand &operand,
                           const Triple &covers, const Origin &origin,
                           const Runs &runs, bool isTarget)
    : kernel(kernel), operand(operand),
      tensor(isTarget ? kernel.output(operand, covers)
                      : kernel.tensor(operand, covers)),
      positions(tensor, isTarget ? firstOf(origin, runs)
                                 : withoutBroadcasts(firstOf(origin, runs),
                                                     operand.flat)),
      direction(runs.direction), length(runs.length),
      width(std::gcd(operand.vectorWidth(direction), length)) {}

Access RunAddresser::accessAt(Triple distance, int64_t further) {
  distance[direction] += further;
  return tensor.access(positions.at(distance));
}

Value RunAddresser::load(const Triple &start) {
  Values pieces;
  for (int64_t done = 0; done < length; done += width) {
    Triple piece = start;
    piece[direction] += done;
    piece = withoutBroadcasts(piece, operand.flat);
    Value &value = loaded[piece];
    if (!value)
      value =
          kernel.machine->load(tensor.buffer(), accessAt(piece, 0),
                               kernel.e.bitsType(width * operand.elementBytes));
    pieces.push_back(value);
  }
  Type type = carrierOf(operand.elementType);
  if (width == 1 && llvm::all_equal(pieces))
    return kernel.e.bitcast(pieces[0], type);
  return kernel.e.join(pieces, VectorType::get({length}, type));
}

Value RunAddresser::lookUp(const Triple &start, Value offsets) {
  Emitter &e = kernel.e;
  Values each = e.elementsOf(offsets), pieces;
  int64_t together = each.size() == 1 ? width : 1;
  for (int64_t done = 0; done < length; done += together) {
    Triple piece = start;
    piece[direction] += done;
    Access access = accessAt(withoutBroadcasts(piece, operand.flat), 0);
    access.offset = access.offset +
                    e.index(each[done % each.size()]) * operand.elementBytes;
    pieces.push_back(kernel.machine->load(
        tensor.buffer(), access, e.bitsType(together * operand.elementBytes)));
  }
  return e.join(pieces,
                VectorType::get({length}, carrierOf(operand.elementType)));
}

/// Whether an axis of `flat` that only the columns move ends before `column`,
/// wherever the thread's own columns start.
static bool endsBefore(const View &flat, int64_t column) {
  return flat.extents[Cols].size() == 1 &&
         llvm::any_of(flat.axes, [&](const Axis &axis) {
           return axis.coefficients.back() == 1 &&
                  llvm::count(axis.coefficients, 0) + 1 == flat.numDigits() &&
                  isKnownAtMost(axis.size, axis.offset + column);
         });
}

void RunAddresser::store(const Triple &start, Value vector, Value active) {
  Emitter &e = kernel.e;
  int64_t done = 0;
  for (Value value :
       e.regroup(vector, e.bitsType(width * operand.elementBytes))) {
    int64_t further = std::exchange(done, done + width);
    if (endsBefore(operand.flat,
                   start[Cols] + (direction == Cols ? further : 0)))
      continue;
    Access access = accessAt(start, further);
    access.valid = e.both(active, access.valid);
    kernel.machine->store(tensor.buffer(), access, value);
  }
}

Values RunAddresser::masked(const Triple &start, Value vector, Value nothing) {
  Values elements = kernel.e.elementsOf(vector);
  for (auto [i, element] : llvm::enumerate(elements)) {
    int64_t further = static_cast<int64_t>(i) / width * width;
    if (Value valid = accessAt(start, further).valid)
      element = arith::SelectOp::create(kernel.e, valid, element, nothing);
  }
  return elements;
}

} // namespace gemcut::lowering
