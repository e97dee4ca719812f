#include "PartialReduction.h"

#include "Lowerings.h"

#include "Target/NVIDIA/Lowering/Instructions.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

PartialReduction::PartialReduction(Kernel &kernel,
                                   const schedule::Output &output,
                                   const Triple &covers, const Origin &origin,
                                   tile::LayoutAttr layout)
    : kernel(kernel), output(output), covers(covers),
      direction(layout.getRun().direction), layout(layout),
      firstBox(kernel.originIn(layout)), active(kernel.isFirstHolder(layout)) {
  for (Group group : allGroups) {
    grain[group] = output.reduction.getGrain()[group];
    firstBox[group] = (origin[group] + firstBox[group]) / grain[group];
    if (grain[group] > 1)
      laneBits |= layout.getLaneBits(kernel.chip.waveSize)[group];
  }
}

void PartialReduction::add(const Triple &start, Value vector,
                           RunAddresser &view) {
  Emitter &e = kernel.e;
  Combiner combiner = output.reduction.getCombiner();
  Triple point = start;
  for (Value element : view.masked(
           start, vector, identityOf(e, combiner, output.elementType))) {
    Value &total =
        totals[{point[Batch] / grain[Batch], point[Rows] / grain[Rows],
                point[Cols] / grain[Cols]}];
    total = total ? combine(e, combiner, total, element) : element;
    ++point[direction];
  }
}

/// One step of a reduce-scatter. Of two lanes that differ in `laneBit`, each
/// finishes half of the totals, which takes half the exchanges. False unless
/// the second half lies at one distance from the first.
bool PartialReduction::scatter(int64_t laneBit) {
  SmallVector<std::pair<Triple, Value>> all(totals.begin(), totals.end());
  size_t half = all.size() / 2;
  auto distanceAt = [&](size_t number) {
    Triple distance = all[half + number].first;
    for (Group group : allGroups)
      distance[group] -= all[number].first[group];
    return distance;
  };
  if (all.size() % 2 != 0 || half == 0 ||
      !llvm::all_equal(llvm::map_to_vector(llvm::seq(half), distanceAt)) ||
      *llvm::min_element(distanceAt(0)) < 0)
    return false;

  Emitter &e = kernel.e;
  Index lane = kernel.thread % kernel.chip.waveSize, side = lane / laneBit % 2;
  Value isSecond = e.equal(side, 1);
  totals.clear();
  for (auto [first, second] : llvm::zip(ArrayRef(all).take_front(half),
                                        ArrayRef(all).drop_front(half))) {
    Value kept =
        arith::SelectOp::create(e, isSecond, second.second, first.second);
    Value given =
        arith::SelectOp::create(e, isSecond, first.second, second.second);
    Values words = e.regroup(given, e.getI32Type());
    for (Value &word : words)
      word = kernel.machine->exchange(word, lane, laneBit);
    totals[first.first] = combine(e, output.reduction.getCombiner(), kept,
                                  e.join(words, kept.getType()));
  }
  for (Group group : allGroups)
    firstBox[group] = firstBox[group] + side * distanceAt(0)[group];
  return true;
}

Value PartialReduction::reduceInWave() {
  Emitter &e = kernel.e;
  while (laneBits != 0 && scatter(laneBits & -laneBits))
    laneBits &= laneBits - 1;
  for (Value &total : llvm::make_second_range(totals))
    total =
        reduceLanes(kernel, output.reduction.getCombiner(), total, laneBits);
  Value place =
      arith::AndIOp::create(e, e.value(kernel.thread), e.integer(laneBits));
  return e.both(active, e.equal(e.index(place), 0));
}

void PartialReduction::write(const Origin &first,
                             const std::map<Triple, Value> &values,
                             Value writes) {
  Emitter &e = kernel.e;
  SizeTriple counts = countBoxes(output.reduction, output.flat);
  Triple covered = covers;
  for (Group group : allGroups)
    covered[group] /= grain[group];
  schedule::Operand boxes(
      View::packed({Sizes{counts[Batch]}, {counts[Rows]}, {counts[Cols]}}),
      output.buffer);
  // No launch checks that they fit 32 bits.
  if (!boxes.view.isStatic())
    boxes.isKnownWide = true;
  GlobalTensor tensor = kernel.tensor(boxes, covered);
  PositionTable positions(tensor, first);
  for (auto [distance, total] : values) {
    Access access = tensor.access(positions.at(distance));
    access.valid = e.both(writes, access.valid);
    kernel.machine->store(tensor.buffer(), access,
                          e.bitcast(total, e.bitsType(output.elementBytes)));
  }
}

void PartialReduction::store() {
  Value writes = reduceInWave();
  write(firstBox, totals, writes);
}

void PartialReduction::share(const Index &place) {
  int64_t boxes = tile::countWarpColumns(layout) / grain[Cols];
  Value writes = reduceInWave();
  Index first = place + firstBox[Cols] % boxes * output.elementBytes;
  kernel.e.when(writes, [&] {
    for (auto [distance, total] : totals)
      kernel.storeShared(first + distance[Cols] * output.elementBytes, total);
  });
}

void PartialReduction::storeShared(const Index &first, int64_t pitch) {
  Emitter &e = kernel.e;
  int64_t boxes = tile::countWarpColumns(layout) / grain[Cols];
  for (int64_t done = 0; done < boxes; done += hopper::warpGroupSize) {
    Index box = kernel.thread % hopper::warpGroupSize + done;
    Value exists = e.within(box, boxes);
    Index place = first + e.choose(exists, box, 0) * output.elementBytes;
    Value total;
    for (int64_t warp : llvm::seq(hopper::warpGroupSize / hopper::warpSize)) {
      Value part = kernel.loadShared(place + warp * pitch, output.elementType);
      total = total ? combine(e, output.reduction.getCombiner(), total, part)
                    : part;
    }
    Origin at = firstBox;
    at[Cols] = at[Cols] - at[Cols] % boxes + box;
    write(at, {{Triple{}, total}}, exists);
  }
}

} // namespace gemcut::lowering
