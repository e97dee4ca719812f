#include "Addressing.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Digits splitDigits(ArrayRef<Index> extents, Index number) {
  Digits digits(extents.size());
  for (size_t i = extents.size(); i-- > 1;) {
    digits[i] = number % extents[i];
    number = number / extents[i];
  }
  if (!digits.empty())
    digits[0] = number;
  return digits;
}

Digits advanceDigits(Emitter &e, ArrayRef<Size> extents, Digits digits,
                     int64_t step) {
  Digits sizes = e.radices(extents);
  Digits steps = e.once([&] { return splitDigits(sizes, step); });
  Index carry;
  for (size_t i = extents.size(); i-- > 1;) {
    if (steps[i].isConstant() && steps[i].knownValue() == 0 &&
        carry.isConstant())
      continue;
    Index sum = digits[i] + carry + steps[i];
    Value fits = e.within(sum, sizes[i]);
    digits[i] = e.choose(fits, sum, sum - sizes[i]);
    carry = e.choose(fits, 0, 1);
  }
  if (!digits.empty())
    digits[0] = digits[0] + carry + steps[0];
  return digits;
}

/// What the digits of `group` add to a coordinate.
static Index partOfCoordinate(Emitter &e, const View &view, const Axis &axis,
                              Group group, ArrayRef<Index> digits) {
  Index part;
  for (auto [number, digit] : llvm::zip(view.digitsOf(group), digits))
    part = part + digit * e.size(axis.coefficients[number], digit.isWide());
  return part;
}

Index coordinateOf(Emitter &e, const View &view, const Axis &axis,
                   const std::array<Digits, 3> &digits) {
  Index sum = e.size(axis.offset);
  for (Group group : allGroups)
    sum = sum + partOfCoordinate(e, view, axis, group, digits[group]);
  return sum;
}

Value isInBounds(Emitter &e, const View &view, const Axis &axis,
                 const std::array<Digits, 3> &digits) {
  Index coordinate = coordinateOf(e, view, axis, digits);
  return e.within(coordinate, e.size(axis.size));
}

Position Position::operator+(const Position &other) const {
  Position sum{offset + other.offset, coordinates};
  for (auto [mine, theirs] : llvm::zip(sum.coordinates, other.coordinates))
    mine = mine + theirs;
  return sum;
}

GlobalTensor::GlobalTensor(Emitter &emitter, const schedule::Operand &operand,
                           const Triple &tile, Value pointer)
    : e(emitter), view(operand.flat.covering(tile)),
      elementBytes(operand.elementBytes) {
  memory = {.pointer = pointer, .wide = operand.isWide(tile)};
  e.once([&] {
    origin = bytes(operand.view.originOffset());
    lowestOfColumns = lowestOf(Cols);
    Index lowest = origin + lowestOf(Batch) + lowestOf(Rows) + lowestOfColumns;
    memory.lowest = lowest.isConstant()
                        ? std::min<int64_t>(0, lowest.knownValue())
                        : e.least(lowest, 0);
    memory.end = bytes(operand.view.span());
  });

  for (const Axis &axis : view.axes)
    if (view.needsCheck(axis))
      checkedAxes.push_back(axis);
  std::ranges::stable_partition(
      checkedAxes, [&](const Axis &axis) { return !movesWithColumns(axis); });
  for (const Axis &axis : checkedAxes) {
    Index offset = e.size(axis.offset, memory.wide);
    bounds.emplace_back(offset, e.size(axis.size, memory.wide));
  }
}

bool GlobalTensor::movesWithColumns(const Axis &axis) const {
  return llvm::any_of(view.digitsOf(Cols), [&](unsigned digit) {
    return axis.coefficients[digit] != 0;
  });
}

Index GlobalTensor::lowestOf(Group group) const {
  Index lowest;
  for (unsigned digit : view.digitsOf(group)) {
    Size stride = view.strideOf(digit);
    if (!stride.mayBeNegative())
      continue;
    Index reach = bytes((SizeSum(view.extent(digit)) - 1) * stride);
    lowest = lowest + (stride.hasKnownSign() ? reach : e.least(reach, 0));
  }
  return lowest;
}

void GlobalTensor::limit(Group group, const Index &begin, const Index &end) {
  Axis &axis = checkedAxes.emplace_back(Axis{Sizes(view.numDigits())});
  Size weight = view.size(group);
  for (unsigned digit : view.digitsOf(group))
    axis.coefficients[digit] = weight = weight / view.extent(digit);
  bounds.emplace_back(begin * -1, end - begin);
}

Position GlobalTensor::place(Group group, ArrayRef<Index> digits) const {
  Digits sized;
  Position position;
  for (auto [number, digit] : llvm::zip(view.digitsOf(group), digits)) {
    sized.push_back(digit.widenedIf(memory.wide));
    position.offset =
        position.offset + sized.back() * bytes(view.strideOf(number));
  }
  for (const Axis &axis : checkedAxes)
    position.coordinates.push_back(
        partOfCoordinate(e, view, axis, group, sized));
  // Rows that repeat are all read from the first of them.
  for (const Axis &axis : view.repeats) {
    auto digit = static_cast<unsigned>(llvm::find(axis.coefficients, 1) -
                                       axis.coefficients.begin());
    if (group != Rows || !llvm::is_contained(view.digitsOf(Rows), digit) ||
        llvm::count(axis.coefficients, 0) + 1 != view.numDigits())
      continue;
    Index at =
        sized[digit - view.firstDigit(Rows)] + e.size(axis.offset, memory.wide);
    position.offset =
        position.offset -
        e.choose(e.within(at, e.size(axis.size, memory.wide)), at, 0) *
            bytes(view.strideOf(digit));
  }
  return position;
}

Access GlobalTensor::access(const Position &position) const {
  Access access{position.offset + origin};
  for (auto [bound, part] : llvm::zip(bounds, position.coordinates))
    access.valid =
        e.both(access.valid, e.within(part + bound.first, bound.second));
  return access;
}

Access GlobalTensor::access(const Position &lane,
                            const Position &columns) const {
  // Lanes that step backwards would take their part below the lowest offset.
  if (view.strideOf(view.innerDigit(Cols)).mayBeNegative())
    return access(lane + columns);
  Access split = access(lane + Position{lowestOfColumns, columns.coordinates});
  split.uniform = columns.offset - lowestOfColumns;
  return split;
}

int64_t GlobalTensor::countMovingMasks() const {
  return llvm::count_if(
      checkedAxes, [&](const Axis &axis) { return movesWithColumns(axis); });
}

Position GlobalTensor::withFixedMasks(Position position) const {
  Value valid;
  for (auto [axis, bound, part] :
       llvm::zip(checkedAxes, bounds, position.coordinates)) {
    if (movesWithColumns(axis) || !bound.first.isConstant() ||
        !bound.second.isConstant())
      continue;
    valid = e.both(valid, e.within(part + bound.first, bound.second));
    part = bound.first * -1;
  }
  position.offset =
      position.offset + e.choose(valid, 0, std::numeric_limits<int32_t>::min());
  return position;
}

int64_t GlobalTensor::countTaps() const {
  unsigned inner = view.innerDigit(Cols);
  if (!view.isStatic() ||
      llvm::any_of(
          checkedAxes,
          [&](const Axis &axis) { return axis.coefficients[inner] != 0; }) ||
      llvm::any_of(bounds, [](const auto &bound) {
        return !bound.first.isConstant() || !bound.second.isConstant();
      }))
    return 0;
  return productOf(extents(Cols).drop_back()).staticValue();
}

Value GlobalTensor::listMaskedTaps(const Position &position) const {
  using arith::CmpIPredicate;
  Digits radices = e.radices(extents(Cols).drop_back());
  Value masked = e.integer(0);
  for (auto [axis, part] : llvm::zip(checkedAxes, position.coordinates)) {
    // The taps that move the coordinate equally far share their tests.
    std::map<int64_t, int64_t> tapsAt;
    for (int64_t tap : llvm::seq(countTaps()))
      tapsAt[partOfCoordinate(e, view, axis, Cols, splitDigits(radices, tap))
                 .knownValue()] |= int64_t{1} << tap;
    Axis unmoved = axis;
    for (unsigned digit : view.digitsOf(Cols))
      unmoved.coefficients[digit] = 0;
    Interval range = view.rangeOf(unmoved);
    Value coordinate = e.value(part + axis.offset.staticValue());
    auto maskIf = [&](CmpIPredicate predicate, int64_t limit, int64_t taps) {
      Value isOutside =
          arith::CmpIOp::create(e, predicate, coordinate, e.integer(limit));
      masked = arith::OrIOp::create(
          e, masked,
          e.value(e.choose(isOutside, static_cast<int32_t>(taps), 0)));
    };
    int64_t size = axis.size.staticValue();
    for (auto [moved, taps] : tapsAt) {
      if (range.low.staticValue() + moved < 0)
        maskIf(CmpIPredicate::slt, -moved, taps);
      if (range.high.staticValue() + moved >= size)
        maskIf(CmpIPredicate::sge, size - moved, taps);
    }
  }
  return masked;
}

Integers GlobalTensor::columnStrides() const {
  Integers strides;
  for (unsigned digit : view.digitsOf(Cols))
    strides.push_back(view.strideOf(digit).staticValue() * elementBytes);
  return strides;
}

const Position &PositionTable::along(Group group, int64_t distance) {
  auto [entry, isNew] = known[group].try_emplace(distance);
  if (isNew)
    entry->second = tensor.locate(group, origin[group] + distance);
  return entry->second;
}

Position PositionTable::at(const Triple &distance) {
  Position position = along(Batch, distance[Batch]);
  for (Group group : {Rows, Cols})
    position = position + along(group, distance[group]);
  return position;
}

OperandWalk::OperandWalk(Emitter &emitter, const GlobalTensor &tensor,
                         ArrayRef<std::array<Index, 3>> origins, int64_t step)
    : e(emitter), tensor(tensor), step(step),
      shared(tensor.extents(Cols).size() == 1 ||
             tensor.extents(Cols).back().isMultipleOf(step)) {
  // Up to this k, its product with a reciprocal that is exact has 32 bits.
  constexpr int64_t longest = 1 << 15;
  if (int64_t taps = tensor.canMaskByOffset() ? tensor.countTaps() : 0;
      taps > 1 && taps <= 32)
    looksUpTaps =
        shared ? stepsPerLap() == 1 && tensor.countMovingMasks() > 1
               : productOf(tensor.extents(Cols)).staticValue() <= longest;
  if (divides()) {
    int64_t all = productOf(tensor.extents(Cols)).staticValue(), weight = all;
    for (const Size &extent : tensor.extents(Cols).drop_back()) {
      weight /= extent.staticValue();
      fractionBits.push_back(llvm::Log2_64_Ceil(weight * all));
      scales.push_back(
          schedule::ceilDiv(int64_t{1} << fractionBits.back(), weight));
    }
    scales.push_back(tensor.columnStrides().back());
  }
  if (shared || divides())
    cursorOffsets.emplace_back(0);
  for (const std::array<Index, 3> &origin : origins)
    addPiece(tensor.locate(Batch, origin[Batch]) +
                 tensor.locate(Rows, origin[Rows]),
             origin[Cols], cursorOffsets.size());
}

OperandWalk::OperandWalk(Emitter &emitter, const GlobalTensor &tensor,
                         const std::array<Index, 3> &origin,
                         ArrayRef<Triple> pieces, int64_t step,
                         ArrayRef<Carry> carries)
    : OperandWalk(emitter, tensor, {}, step) {
  PositionTable table(tensor, origin);
  std::map<int64_t, size_t> cursors;
  for (auto [number, piece] : llvm::enumerate(pieces)) {
    auto along = [&](Group group) {
      return carries.empty() || carries[number][group].isConstant()
                 ? table.along(group, piece[group])
                 : tensor.locate(group, origin[group] + piece[group] +
                                            carries[number][group]);
    };
    Position position = along(Batch);
    position = position + along(Rows);
    addPiece(position, origin[Cols] + piece[Cols],
             cursors.try_emplace(piece[Cols], cursors.size()).first->second);
  }
}

void OperandWalk::addPiece(const Position &rest, const Index &k,
                           size_t cursor) {
  if (!shared && !divides()) {
    if (cursor == cursorOffsets.size())
      cursorOffsets.push_back(k);
    fixed.push_back({rest, cursor});
    return;
  }
  Digits inner(tensor.extents(Cols).size());
  inner.back() = k;
  Piece piece = {rest + tensor.place(Cols, inner), 0, k};
  if (looksUpTaps)
    piece.maskedTaps = tensor.listMaskedTaps(piece.rest);
  else if (tensor.canMaskByOffset() && stepsPerLap() <= 1 &&
           tensor.countMovingMasks() > 0)
    // LLVM would join these to the moving ones in every step.
    piece.rest = tensor.withFixedMasks(piece.rest);
  fixed.push_back(std::move(piece));
}

Digits OperandWalk::cursorIn(ValueRange state, size_t cursor) const {
  size_t count = tensor.extents(Cols).size();
  Digits digits;
  for (Value digit : state.slice(cursor * count, count))
    digits.push_back(e.index(digit));
  return digits;
}

void OperandWalk::append(Values &state, const Digits &digits) const {
  for (const Index &digit : digits)
    state.push_back(e.value(digit, tensor.buffer().wide ? 64 : 32));
}

Values OperandWalk::start(const Index &k) const {
  Values state;
  if (divides()) {
    for (int64_t scale : scales)
      state.push_back(e.value(k * scale, 32));
    return state;
  }
  for (const Index &offset : cursorOffsets)
    append(state, splitDigits(e.radices(tensor.extents(Cols)), k + offset));
  return state;
}

Values OperandWalk::advance(ValueRange state, Advance how) const {
  Values next;
  if (divides()) {
    for (auto [scaled, scale] : llvm::zip(state, scales))
      next.push_back(e.value(e.index(scaled) + step * scale, 32));
    return next;
  }
  for (size_t cursor : llvm::seq(cursorOffsets.size())) {
    Digits digits = cursorIn(state, cursor);
    if (how != Advance::Step)
      digits.back() =
          digits.back() + (how == Advance::StepInLap ? step : -step);
    if (how != Advance::StepInLap)
      digits = advanceDigits(e, tensor.extents(Cols), digits, step);
    append(next, digits);
  }
  return next;
}

int64_t OperandWalk::stepsPerLap() const {
  ArrayRef<Size> extents = tensor.extents(Cols);
  if (extents.size() == 1)
    return 0;
  return shared && extents.back().isStatic()
             ? extents.back().staticValue() / step
             : 1;
}

Access OperandWalk::accessAt(size_t piece, const Position &moving) const {
  const Position &rest = fixed[piece].rest;
  return shared ? tensor.access(rest, moving) : tensor.access(rest + moving);
}

Access OperandWalk::accessByTap(ValueRange state, size_t number) const {
  const Piece &piece = fixed[number];
  ArrayRef<Size> extents = tensor.extents(Cols);
  Digits cursor = cursorIn(state, 0);
  Access access;
  Index tap;
  if (shared) {
    access = accessAt(number, tensor.place(Cols, cursor));
    for (auto [digit, extent] : llvm::zip(cursor, extents.drop_back()))
      tap = tap * extent.staticValue() + digit;
  } else {
    // The offset moves by the innermost stride, and jumps where a digit grows.
    Integers strides = tensor.columnStrides();
    Index jumped;
    bool descends = strides.back() < 0;
    for (size_t digit : llvm::seq(extents.size() - 1)) {
      // A lane's part is computed whole, and so before the loop.
      Index own = e.index(e.value(piece.k * scales[digit], 32));
      tap = e.index(arith::ShRUIOp::create(e, e.value(own + cursor[digit]),
                                           e.integer(fractionBits[digit])));
      int64_t jump = strides[digit] -
                     strides[digit + 1] * extents[digit + 1].staticValue();
      jumped = jumped + tap * jump;
      descends |= jump < 0;
    }
    access = tensor.access(piece.rest);
    access.uniform = descends ? 0 : cursor.back();
    access.offset =
        access.offset + (descends ? jumped + cursor.back() : jumped);
  }
  Value bit = arith::ShRUIOp::create(e, piece.maskedTaps, e.value(tap, 32));
  Value beyond = arith::ShLIOp::create(e, bit, e.integer(31));
  return {access.offset + e.index(beyond), access.uniform};
}

Access OperandWalk::access(ValueRange state, size_t piece) const {
  if (looksUpTaps)
    return accessByTap(state, piece);
  return accessAt(piece,
                  tensor.place(Cols, cursorIn(state, fixed[piece].cursor)));
}

SmallVector<Access> OperandWalk::accesses(ValueRange state) const {
  SmallVector<Position> moving;
  for (size_t cursor : llvm::seq(looksUpTaps ? 0 : cursorOffsets.size()))
    moving.push_back(tensor.place(Cols, cursorIn(state, cursor)));
  SmallVector<Access> result;
  for (size_t piece : llvm::seq(fixed.size()))
    result.push_back(looksUpTaps
                         ? accessByTap(state, piece)
                         : accessAt(piece, moving[fixed[piece].cursor]));
  return result;
}

} // namespace gemcut::lowering
