#include "Recompute.h"

#include "Arithmetic.h"
#include "Lowerings.h"
#include "NarrowFloats.h"
#include "OperandReader.h"
#include "Runs.h"
#include "gemcut/Dialect/Gemcut/Transforms/Tf32.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>
#include <set>

using namespace mlir;
using namespace mlir::arith;
using namespace gemcut::ir;

namespace gemcut::lowering {

static FloatType storedTypeOf(Emitter &e,
                              const schedule::MatrixOperand &operand) {
  return cast<FloatType>(getElementType(e.getContext(), operand.storedType));
}

Value scaleOrOverflow(Kernel &kernel, const schedule::MatrixOperand &operand,
                      Value codes, Value scales, Type type) {
  Emitter &e = kernel.e;
  Type single = e.getF32Type();
  FloatType stored = storedTypeOf(e, operand);
  Arithmetic arithmetic(e, *kernel.machine,
                        cast<VectorType>(codes.getType()).getNumElements());
  Value scale =
      arithmetic.widen(scales, operand.prologueOperands[0].elementType, single);
  auto constant = [&](double number) {
    return e.spread(createReal(e, single, number), scale.getType());
  };

  // Some matrix units flush subnormals. Where a scale could make one, two huge
  // multipliers take its place: they overflow all but zeros, which often have
  // the smallest scale.
  double smallest =
      APFloat::getSmallest(stored.getFloatSemantics()).convertToDouble();
  Value isTiny = CmpFOp::create(e, CmpFPredicate::OLT, scale,
                                constant(0x1p-126 / smallest));
  Value huge = constant(0x1p127), one = constant(1);
  Value scaled = arithmetic.widen(codes, stored, single);
  for (Value usual : {one, scale})
    scaled = MulFOp::create(
        e, scaled,
        arithmetic.toVector(SelectOp::create(e, isTiny, huge, usual)));
  if (!type.isBF16())
    return arithmetic.widen(scaled, single, type);

  // No narrow type has more digits than bf16, so the low half is zero.
  Type words = withElement(scaled.getType(), e.getI32Type());
  Value high = ShRUIOp::create(e, e.bitcast(scaled, words),
                               e.spread(e.integer(16), words));
  return e.bitcast(
      TruncIOp::create(e, withElement(words, e.getI16Type()), high),
      withElement(words, type));
}

namespace {

using Place = Origin;

/// One row of an operand, read element by element.
class OperandRow {
public:
  /// That of the accumulator's element at `place`, which counts within the
  /// tile.
  OperandRow(Kernel &kernel, tile::RecomputeOp op, unsigned number,
             const Place &place)
      : kernel(kernel), e(kernel.e), number(number),
        input(Input::of(op, number)),
        window(tile::windowOf(op.getWindowAttr())),
        multiplied(cast<TypeAttr>(op.getTypes()[number]).getValue()),
        roundsToTf32(op.getRoundTf32()),
        origin(input.originFor(window, number, kernel.originOf(op), 0)),
        batch(place[Batch]), row(place[number == 0 ? Rows : Cols]) {}

  struct Element {
    /// An f64.
    Value value;
    /// Whether the sum has a term for it.
    Value valid;
  };
  Element at(const Index &k, const Index &tap) const;

private:
  Place placeInView(const Index &k, const Index &tap) const;
  Value isTerm(const Place &place) const;
  Element load(const GlobalTensor &tensor, const Place &place,
               const schedule::Operand &stored) const;
  Element loadStored(Place place) const;
  Value asMultiplied(Value value) const;

  Kernel &kernel;
  Emitter &e;
  unsigned number;
  Input input;
  const schedule::MatrixOperand &operand = input.operand;
  schedule::Window window;
  Type multiplied;
  bool roundsToTf32;
  Place origin;
  Index batch, row;
};

Place OperandRow::placeInView(const Index &k, const Index &tap) const {
  Place place = {batch, row, k};
  Index plane = tap;
  if (number == window.image) {
    plane = row % window.run * window.pixelStep + tap * window.tapStep +
            window.planeOf(0, 0);
    place[Rows] = row / window.run;
    if (window.shiftsRows)
      place[Rows] = place[Rows] + std::exchange(plane, 0);
  }
  place[window.planesIn] =
      place[window.planesIn] * window.planes(number) + plane;
  for (Group group : {Batch, Rows})
    place[group] = origin[group] + place[group];
  return place;
}

Value OperandRow::isTerm(const Place &place) const {
  const View &view = operand.view;
  if (view.terms.empty())
    return {};
  std::array<Digits, 3> digits;
  for (Group group : allGroups)
    digits[group] = splitDigits(e.radices(view.extents[group]), place[group]);
  Value inside;
  for (const Axis &axis : view.terms)
    inside = e.both(inside, isInBounds(e, view, axis, digits));
  return inside;
}

OperandRow::Element OperandRow::load(const GlobalTensor &tensor,
                                     const Place &place,
                                     const schedule::Operand &stored) const {
  Access access = tensor.access(PositionTable(tensor, place).at({}));
  // Shifted rows reach past the last tile.
  if (window.shiftsRows)
    access.valid = e.both(access.valid,
                          e.within(place[Rows], e.size(operand.sizes[Rows])));
  Value bits = kernel.machine->load(tensor.buffer(), access,
                                    e.bitsType(stored.elementBytes));
  return {e.bitcast(bits, carrierOf(stored.elementType)), access.valid};
}

OperandRow::Element OperandRow::loadStored(Place place) const {
  GlobalTensor tensor = kernel.source(operand, input.covers);
  if (!isPacked(operand.storedType))
    return load(tensor, place, operand);

  // A code of six bits may lie across two bytes.
  int64_t bits = bitsOf(operand.storedType), pack = packOf(operand.storedType);
  Index packStart =
      operand.toStored(operand.contiguous, place[operand.contiguous]);
  Index firstBit = place[operand.contiguous] % pack * bits;
  Values bytes;
  Value valid;
  for (int64_t bit : {int64_t{0}, bits - 1}) {
    place[operand.contiguous] = packStart + (firstBit + bit) / 8;
    Element byte = load(tensor, place, operand);
    bytes.push_back(byte.value);
    valid = byte.valid;
  }
  Value pair = e.join(bytes, e.getI16Type());
  Value code = TruncIOp::create(
      e, e.getI8Type(), ShRUIOp::create(e, pair, e.value(firstBit % 8, 16)));
  return {AndIOp::create(e, code, e.integer((1 << bits) - 1, 8)), valid};
}

/// Gives an f64, with the digits that the main loop keeps.
Value OperandRow::asMultiplied(Value value) const {
  Arithmetic arithmetic(e, *kernel.machine, 1);
  Type wide = e.getF64Type(),
       own = getElementType(e.getContext(), operand.type);
  if (roundsToTf32)
    value = roundToStoredTf32(e, value);
  else if (multiplied.isBF16() && own.isF16())
    value = arithmetic.widen(value, std::exchange(own, multiplied), multiplied);
  return arithmetic.widen(value, own, wide);
}

OperandRow::Element OperandRow::at(const Index &k, const Index &tap) const {
  Place place = placeInView(k, tap);
  auto [value, valid] = loadStored(place);
  valid = e.both(valid, isTerm(place));
  Values arguments = {value};
  for (const schedule::Operand &source : operand.prologueOperands)
    arguments.push_back(
        load(kernel.tensor(source, input.covers), place, source).value);

  Arithmetic arithmetic(e, *kernel.machine, 1);
  Type wide = e.getF64Type();
  if (input.overflows) {
    Value element = arithmetic.widen(value, storedTypeOf(e, operand), wide);
    Value scale = arithmetic.widen(
        arguments[1], operand.prologueOperands[0].elementType, wide);
    return {MulFOp::create(e, element, scale), valid};
  }
  if (operand.prologue)
    value =
        e.elementsOf(arithmetic.evaluate(*operand.prologue, arguments)[0])[0];
  return {asMultiplied(value), valid};
}

} // namespace

/// The element at `place`, which has a batch, a row and a column in the tile.
static Value sumExactly(Kernel &kernel, tile::RecomputeOp op,
                        const Place &place) {
  Emitter &e = kernel.e;
  OperandRow left(kernel, op, 0, place), right(kernel, op, 1, place);
  int64_t taps = tile::windowOf(op.getWindowAttr()).taps;
  int64_t depth = kernel.grid->shape[K];
  bool wide = isHuge(kernel.grid->counts[K] * depth);

  auto addStep = [&](const Index &step, ValueRange before) {
    auto addTerm = [&](const Index &inStep, ValueRange sum) -> Values {
      Index k = step.widenedIf(wide) * depth + inStep / taps,
            tap = inStep % taps;
      OperandRow::Element a = left.at(k, tap), b = right.at(k, tap);
      Value added = math::FmaOp::create(e, a.value, b.value, sum[0]);
      Value valid = e.both(a.valid, b.valid);
      return {valid ? SelectOp::create(e, valid, added, sum[0]) : added};
    };
    // A NaN is final, so data that is full of them leaves this path early.
    return e.computeWhen(
        CmpFOp::create(e, CmpFPredicate::ORD, before[0], before[0]),
        [&] { return e.loop(0, depth * taps, 1, before, addTerm); }, before);
  };
  auto [first, end] = kernel.grid->stepsOfSlice(*kernel.work);
  Value sum = e.loop(first, end, 1, e.zero(e.getF64Type()), addStep)[0];
  return resize(e, sum, op.getType().getElementType());
}

static Value isNotFinite(Emitter &e, Value real) {
  Value infinity = createReal(e, real.getType(), INFINITY);
  return CmpFOp::create(e, CmpFPredicate::UGE, math::AbsFOp::create(e, real),
                        infinity);
}

/// Where in the tile a thread has its sum of that `number`.
static Place placeOf(Emitter &e, const Runs &runs, const Index &number) {
  Place place = runs.origin;
  Index run = number / runs.length;
  for (Group group : allGroups) {
    Index distance = runs.starts[0][group];
    for (int64_t i = 1; i < std::ssize(runs.starts); ++i)
      if (runs.starts[i][group] != runs.starts[0][group])
        distance = e.choose(e.equal(run, i), runs.starts[i][group], distance);
    place[group] = place[group] + distance;
  }
  place[runs.direction] = place[runs.direction] + number % runs.length;
  return place;
}

/// Whether both operands have rows for the sum at `place`. TMA leaves out those
/// that a short matrix lacks, so their sums are of whatever lay in the slot.
static Value hasOperands(Kernel &kernel, tile::RecomputeOp op,
                         const Place &place) {
  Value inside;
  schedule::Window window = tile::windowOf(op.getWindowAttr());
  if (!kernel.chip.copiesTensors || window.run > 1)
    return inside;
  for (auto [number, group] : {std::pair(0U, Rows), {1U, Cols}}) {
    Size rows = Input::of(op, number).operand.sizes[Rows];
    if (rows.isStatic() && rows.staticValue() >= op.getType().getShape()[group])
      continue;
    Index row = kernel.originOf(op)[group] + place[group];
    inside = kernel.e.both(inside, kernel.e.within(row, kernel.e.size(rows)));
  }
  return inside;
}

/// Some of a thread's accumulators, which are finite only if all are right. An
/// infinity or NaN of one operand meets every row of the other, so one of those
/// accumulators speaks for them all.
static Values witnessesOf(Kernel &kernel, tile::RecomputeOp op,
                          const Runs &runs, ValueRange elements) {
  Emitter &e = kernel.e;
  std::array<bool, 3> matters = {true, false, false};
  for (auto [number, view] : llvm::enumerate(viewsIn(op.getViews()))) {
    matters[number == 0 ? Rows : Cols] |= llvm::is_contained(
        op.getOverflows().value_or(ArrayRef<int64_t>()), number);
    matters[number == 0 ? Cols : Rows] |=
        !view.terms.empty() && !op.getSkipsPadding();
  }
  // One product of pieces may overflow alone.
  if (Input::of(op, 0).operand.isInPieces)
    matters.fill(true);
  std::set<Triple> seen;
  Values witnesses;
  for (auto [number, sum] : llvm::enumerate(elements)) {
    Triple point = runs.starts[number / runs.length];
    point[runs.direction] += static_cast<int64_t>(number) % runs.length;
    Place place = runs.origin;
    for (Group group : allGroups) {
      place[group] = place[group] + point[group];
      point[group] = matters[group] ? point[group] : 0;
    }
    if (!seen.insert(point).second)
      continue;
    Value counts = hasOperands(kernel, op, place);
    witnesses.push_back(
        counts ? SelectOp::create(e, counts, sum, e.zero(sum.getType())) : sum);
  }
  return witnesses;
}

/// Gives a value that is finite only if all `values` are. An FMA takes in two
/// at once, and several chains of them hide each other's latency.
static Value joinNonFinite(Emitter &e, ArrayRef<Value> values) {
  Values chains(values.take_front(4));
  values = values.drop_front(chains.size());
  for (size_t i = 0; i + 1 < values.size(); i += 2) {
    Value &chain = chains[i / 2 % chains.size()];
    chain = math::FmaOp::create(e, values[i], values[i + 1], chain);
  }
  Value total = values.size() % 2 ? values.back() : chains.pop_back_val();
  for (Value chain : chains)
    total = AddFOp::create(e, total, chain);
  return total;
}

void lower(Kernel &kernel, tile::RecomputeOp op) {
  Emitter &e = kernel.e;
  Registers accumulator = kernel.runsOf(op.getAccumulator());
  Runs runs(kernel, op.getType().getLayout());
  Values elements;
  for (Triple point : runs.starts)
    for (int64_t done = 0; done < runs.length; ++done, ++point[runs.direction])
      elements.push_back(accumulator.at(e, point));
  Value total = joinNonFinite(e, witnessesOf(kernel, op, runs, elements));

  // Registers cannot be indexed, so the accumulators pass through the first in
  // turn.
  auto visit = [&](const Index &number, ValueRange queue) {
    Values rotated = queue.drop_front();
    Place place = placeOf(e, runs, number);
    rotated.append(e.computeWhen(
        e.both(isNotFinite(e, queue[0]), hasOperands(kernel, op, place)),
        [&]() -> Values { return {sumExactly(kernel, op, place)}; }, queue[0]));
    return rotated;
  };
  elements = e.computeWhen(
      isNotFinite(e, total),
      [&] { return e.loop(0, llvm::size(elements), 1, elements, visit); },
      elements);
  Values exact;
  for (ValueRange left = elements; !left.empty();)
    exact.push_back(e.gather(take(left, runs.length)));
  kernel.set(op, Registers::ofRuns(kernel, op.getType(), exact));
}

} // namespace gemcut::lowering
