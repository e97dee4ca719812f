// The part of a Grid that reads sizes on the device, and cuts tiles to them.

#include "Kernel.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Index Grid::readSize(const Index &entry, const Index &most) {
  Value sizes = op.getSizes();
  int64_t bytes = 4 * cast<ShapedType>(sizes.getType()).getNumElements();
  Value size =
      kernel.machine->load({kernel.function.pointerTo(sizes), 0, bytes},
                           {entry * 4}, e.getI32Type());
  return e.least(e.greatest(e.index(size), 0), most);
}

void Grid::readLimits() {
  for (Dim dim : {M, N, K})
    if (limitsSize(op.getLimits(), dim))
      limits[dim] = readSize(dim - M, (*op.getRoom())[dim]);
}

/// Finds the group that has the tile, whose number counts through all of them.
void Grid::placeRagged(Work &work, Dim dim) {
  ArrayRef<int64_t> room = *op.getRoom();
  int64_t height = shape[dim];
  Index number = work.origin[dim] / height;
  int64_t alignment = op.getAligned();
  // The rows and the tiles so far; then the group, the first row and the range
  // of the tile, which stays empty if no group has it.
  auto visit = [&](const Index &group, ValueRange state) -> Values {
    Index low = e.index(state[0]), before = e.index(state[1]);
    Index rows = readSize(group, Index(room[dim]) - low);
    Index first = low - low % alignment, high = low + rows;
    Index tiles =
        e.choose(e.equal(rows, 0), 0, (high - first + (height - 1)) / height);
    Value isHere = e.within(number - before, tiles);
    Values next = {e.value(high), e.value(before + tiles)};
    for (const Index &found :
         {group, first + (number - before) * height, low, high})
      next.push_back(
          e.value(e.choose(isHere, found, e.index(state[next.size()]))));
    return next;
  };
  Values state(6, e.integer(0));
  // Unrolled, the sizes are all loaded at once.
  if (room[B] > 16)
    state = e.loop(0, room[B], 1, state, visit);
  else
    for (int64_t group = 0; group < room[B]; ++group)
      state = visit(group, state);

  work.origin[B] = e.index(state[2]);
  work.origin[dim] = e.index(state[3]);
  work.starts[dim] = e.index(state[4]);
  work.ends[dim] = e.index(state[5]);
}

Value Grid::applyLimits(Work &work) {
  work.ends = limits;
  if (std::optional<Dim> ragged = raggedDimOf(op.getLimits()))
    placeRagged(work, *ragged);
  if (int64_t depth = shape[K]; limits[K])
    work.steps = e.greatest((*limits[K] + (depth - 1)) / depth, 1);
  Value isNeeded;
  for (Dim dim : {M, N})
    if (const std::optional<Index> &end = work.ends[dim])
      isNeeded = e.both(isNeeded, e.within(work.origin[dim], *end));
  return isNeeded;
}

} // namespace gemcut::lowering
