#include "OperandReader.h"

#include "Arithmetic.h"
#include "NarrowFloats.h"
#include "Recompute.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Input Input::of(Kernel &kernel, tile::CursorOp op) {
  Input input = {tile::sourceOf(op, op.getSource(), op.getView().getValue()),
                 tile::tripleOf(op.getCovers()), op.getOverflows()};
  if (std::optional<tile::Axis> axis = op.getEnding())
    input.end = {static_cast<Group>(*axis), kernel.index(op.getEnd())};
  if (Value indices = op.getIndices())
    input.indices =
        tile::inputOf(op, indices, op.getIndexViewAttr().getValue());
  return input;
}

GlobalTensor Input::tensor(Kernel &kernel) const {
  GlobalTensor result = kernel.source(operand, covers);
  if (end)
    result.limit(end->first, 0, end->second);
  return result;
}

Origin Input::withPlanes(Origin origin, Group group, int64_t planes) const {
  if (planes > 1)
    origin[group] =
        origin[group].widenedIf(isHuge(operand.flat.size(group))) * planes;
  return origin;
}

Origin Input::originFor(const schedule::Window &window, unsigned number,
                        const Origin &origin, const Index &k) const {
  Index row = origin[number == 0 ? Rows : Cols];
  return withPlanes(
      {origin[Batch], number == window.image ? row / window.run : row, k},
      window.planesIn, window.planes(number));
}

Stream::Stream(Kernel &kernel, const schedule::Operand &operand,
               const GlobalTensor &tensor, const OperandRuns &runs,
               int64_t step, bool isPadded)
    : kernel(kernel), elementType(carrierOf(operand.elementType)),
      elementBytes(operand.elementBytes), length(runs.length),
      width(std::gcd(operand.vectorWidth(runs.direction), length)) {
  auto shared = [&](auto index) {
    return isPadded ? index : withoutBroadcasts(index, operand.flat);
  };
  if (!isPadded)
    repeats = operand.flat.size(runs.direction) != 1 &&
                      operand.flat.broadcasts(runs.direction)
                  ? length
                  : std::gcd(operand.flat.repeatsAlong(runs.direction), length);

  SmallVector<Triple> pieces;
  SmallVector<OperandWalk::Carry, 0> carries;
  std::map<Triple, size_t> known;
  for (const OperandRuns::Run &run : runs.runs) {
    SmallVector<size_t> &numbers = piecesOfRun.emplace_back();
    for (int64_t done = 0; done < length; done += width * repeats) {
      Triple piece = run.distance;
      piece[runs.direction] += done;
      auto [entry, isNew] = known.try_emplace(shared(piece), pieces.size());
      if (isNew) {
        pieces.push_back(entry->first);
        active.push_back(run.active);
        carries.push_back(run.carry);
      }
      numbers.push_back(entry->second);
    }
  }
  walker.emplace(kernel.e, tensor, shared(runs.origin), pieces, step, carries);
}

SmallVector<Access> Stream::accesses(ValueRange cursor) const {
  SmallVector<Access> all = walk().accesses(cursor);
  for (auto [access, isActive] : llvm::zip(all, active))
    access.valid = kernel.e.both(isActive, access.valid);
  return all;
}

Access Stream::access(ValueRange cursor, size_t piece) const {
  Access access = walk().access(cursor, piece);
  access.valid = kernel.e.both(active[piece], access.valid);
  return access;
}

Values Stream::load(ArrayRef<Access> accesses) const {
  return llvm::map_to_vector(accesses, [&](const Access &access) {
    return kernel.machine->load(walk().buffer(), access,
                                kernel.e.bitsType(pieceBytes()));
  });
}

Values Stream::piecesOf(ValueRange all, size_t run) const {
  return llvm::map_to_vector(piecesOfRun[run],
                             [&](size_t number) { return all[number]; });
}

Value Stream::elementsOf(ValueRange loaded, size_t run) const {
  Emitter &e = kernel.e;
  Values pieces = piecesOf(loaded, run);
  if (repeats == length)
    return e.bitcast(pieces[0], elementType);
  Values repeated;
  for (Value piece : pieces)
    repeated.append(repeats, piece);
  return e.join(repeated, VectorType::get({length}, elementType));
}

OperandReader::OperandReader(Kernel &kernel, Input given, OperandRuns runs,
                             int64_t step, Type type, Combiner combiner)
    : kernel(kernel), input(std::move(given)), combiner(combiner), type(type),
      direction(runs.direction), length(runs.length),
      carriesMasks(type &&
                   (!operand().keepsZero() || combiner != Combiner::Add)) {
  ArrayRef<schedule::Operand> others = operand().prologueOperands;
  if (operand().isGathered)
    input.indices = others.consume_back();
  OperandRuns stored = runs;
  stored.length = operand().toStored(direction, length);
  stored.origin[direction] =
      operand().toStored(direction, runs.origin[direction]);
  for (OperandRuns::Run &run : stored.runs)
    run.distance[direction] =
        operand().toStored(direction, run.distance[direction]);
  GlobalTensor tensor = input.tensor(kernel);
  if (runs.masksByOffset && !carriesMasks && !gathers())
    tensor.allowMasksByOffset();
  streams.emplace_back(kernel, operand(), tensor, stored,
                       operand().toStored(Cols, step), /*isPadded=*/true);
  if (type)
    for (const schedule::Operand &source : others)
      streams.emplace_back(kernel, source, kernel.tensor(source, input.covers),
                           runs, step, /*isPadded=*/false);
  if (const std::optional<schedule::Operand> &indices = input.indices)
    streams.emplace_back(kernel, *indices,
                         kernel.tensor(*indices, input.covers), runs, step,
                         /*isPadded=*/false);
  if (const Stream &table = streams.back();
      operand().isGathered &&
      operand().prologueOperands.back().flat.broadcasts(Cols))
    fixedIndices = table.load(table.accesses(table.walk().start(0)));
}

Values OperandReader::start(const Index &k) const {
  Values cursor = source().walk().start(operand().toStored(Cols, k));
  for (const Stream &stream : llvm::drop_begin(streams))
    cursor.append(stream.walk().start(k));
  return cursor;
}

Values OperandReader::advance(ValueRange cursor, Advance how) const {
  Values next;
  for (const Stream &stream : streams)
    next.append(
        stream.walk().advance(take(cursor, stream.walk().stateSize()), how));
  return next;
}

int64_t OperandReader::stepsPerLap() const {
  int64_t steps = 0;
  for (const Stream &stream : streams)
    steps = std::gcd(steps, stream.walk().stepsPerLap());
  return steps;
}

SmallVector<Access> OperandReader::accesses(ValueRange cursor) const {
  SmallVector<Access> all =
      source().accesses(take(cursor, source().walk().stateSize()));
  if (!gathers())
    return all;
  Emitter &e = kernel.e;
  const Stream &table = streams.back();
  Values loaded = fixedIndices.empty()
                      ? table.load(table.accesses(
                            cursor.take_back(table.walk().stateSize())))
                      : fixedIndices;
  const Axis &axis = operand().view.axes[0];
  bool wide = source().walk().buffer().wide;
  for (size_t run : llvm::seq(source().runCount())) {
    Values indices = e.elementsOf(table.elementsOf(loaded, run));
    ArrayRef<size_t> pieces = source().numbersOf(run);
    for (auto [i, piece] : llvm::enumerate(pieces)) {
      Index index = e.index(indices[i * indices.size() / pieces.size()]);
      Access &access = all[piece];
      access.valid = e.both(access.valid, e.within(index, e.size(axis.size)));
      access.offset = access.offset +
                      index.widenedIf(wide) *
                          e.size(axis.stride * operand().elementBytes, wide);
    }
  }
  return all;
}

Values OperandReader::load(ValueRange cursor) const {
  SmallVector<Access> own = accesses(cursor);
  Values loaded = source().load(own), masks;
  if (carriesMasks)
    for (const Access &access : own)
      masks.push_back(access.valid ? access.valid : kernel.e.integer(1, 1));
  take(cursor, source().walk().stateSize());
  for (const Stream &stream :
       ArrayRef(streams).drop_front().drop_back(gathers() ? 1 : 0))
    loaded.append(
        stream.load(stream.accesses(take(cursor, stream.walk().stateSize()))));
  loaded.append(masks);
  return loaded;
}

Values OperandReader::finish(ValueRange loaded, size_t run) const {
  if (!type)
    return source().piecesOf(loaded, run);

  Emitter &e = kernel.e;
  Values elements;
  for (const Stream &stream : ArrayRef(streams).drop_back(gathers() ? 1 : 0)) {
    ValueRange pieces = take(loaded, stream.pieceCount());
    elements.push_back(&stream == &source() && isPacked(operand().storedType)
                           ? unpackCodes(e, stream.piecesOf(pieces, run),
                                         bitsOf(operand().storedType), length)
                           : stream.elementsOf(pieces, run));
  }
  Arithmetic arithmetic(e, *kernel.machine, length);
  if (input.overflows)
    return {scaleOrOverflow(kernel, operand(), arithmetic.toVector(elements[0]),
                            elements[1], type)};
  Value result = operand().prologue
                     ? arithmetic.evaluate(*operand().prologue, elements)[0]
                     : elements[0];
  Type own = getElementType(e.getContext(), operand().type);
  result = arithmetic.toVector(arithmetic.widen(result, own, type));
  if (!carriesMasks)
    return {result};

  Value nothing = identityOf(e, combiner, carrierOf(type));
  Values masks = source().piecesOf(loaded, run), kept = e.elementsOf(result);
  // The pieces of a pack lie in or out of the view together.
  for (auto [i, element] : llvm::enumerate(kept))
    element = arith::SelectOp::create(e, masks[i * masks.size() / length],
                                      element, nothing);
  return {e.gather(kept)};
}

} // namespace gemcut::lowering
