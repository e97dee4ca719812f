// Each thread keeps a block of accumulators, and loads what that needs straight
// from global memory.

#include "Lowerings.h"
#include "PatchReader.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Schedule/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

/// The points of `block` at multiples of `width` along `direction`.
SmallVector<Triple> pointsOf(const Triple &block, Group direction = Cols,
                             int64_t width = 1) {
  Triple step = {1, 1, 1};
  step[direction] = width;
  SmallVector<Triple> points;
  for (int64_t batch = 0; batch < block[Batch]; batch += step[Batch])
    for (int64_t row = 0; row < block[Rows]; row += step[Rows])
      for (int64_t col = 0; col < block[Cols]; col += step[Cols])
        points.push_back({batch, row, col});
  return points;
}

/// The place of `point` in pointsOf(block).
int64_t numberOf(const Triple &point, const Triple &block) {
  return (point[Batch] * block[Rows] + point[Rows]) * block[Cols] + point[Cols];
}

struct Element {
  Value value;
  /// Whether its products count. Null where they always do.
  Value isTerm;
};

/// A thread's block of one operand.
class BlockReader {
public:
  BlockReader(Kernel &kernel, tile::DirectOp op, const Input &input,
              const Triple &block, const Origin &origin, int64_t step)
      : e(kernel.e), block(block), runs(runsOf(input.operand, origin)),
        reader(kernel, input, runs, step, op.getType().getElementType(),
               op.getCombiner()),
        lacksTerms(op.getSkipsPadding() && !input.operand.view.terms.empty()) {}

  Values start(const Index &k) const { return reader.start(k); }

  /// Also moves the cursor on.
  void load(Values &cursor) {
    Values loaded = reader.load(cursor), masks = masksAt(cursor);
    cursor = reader.advance(cursor);
    elements.resize(llvm::product_of(block));
    for (auto [number, run] : llvm::enumerate(runs.runs)) {
      Values ofRun = reader.source().piecesOf(masks, number);
      Triple point = run.distance;
      for (auto [i, value] :
           llvm::enumerate(e.elementsOf(reader.finish(loaded, number)[0]))) {
        elements[numberOf(point, block)] = {
            value, ofRun[i * ofRun.size() / runs.length]};
        ++point[runs.direction];
      }
    }
  }

  Element at(const Triple &point) const {
    return elements[numberOf(point, block)];
  }

private:
  Values masksAt(ValueRange cursor) const {
    const Stream &source = reader.source();
    if (!lacksTerms)
      return Values(source.pieceCount());
    return llvm::map_to_vector(
        source.accesses(cursor.take_front(source.walk().stateSize())),
        [](const Access &access) { return access.valid; });
  }

  OperandRuns runsOf(const schedule::Operand &operand,
                     const std::array<Index, 3> &origin) const {
    auto [direction, width] = schedule::widestRun(operand, block);
    OperandRuns result{origin, direction, width};
    for (const Triple &point : pointsOf(block, direction, width))
      result.runs.push_back({point});
    return result;
  }

  Emitter &e;
  Triple block;
  OperandRuns runs;
  OperandReader reader;
  bool lacksTerms;
  SmallVector<Element> elements;
};

class Direct {
public:
  Direct(Kernel &kernel, tile::DirectOp op);
  Registers compute();

private:
  Value add(Value left, Value right) {
    return combine(e, op.getCombiner(), left, right);
  }
  Value addProduct(Element left, Element right, Value sum);
  Triple placeIn(unsigned operand, const Triple &sum, int64_t k) const;
  Values sumOverK();
  Values sumOverPatches();
  Values addPatch(MutableArrayRef<PatchReader> readers, Values sums);
  void addAcrossThreads(Values &accumulators);

  Kernel &kernel;
  Emitter &e;
  tile::DirectOp op;
  schedule::Window window;
  Type accumulatorType;
  /// What a thread takes in one step, and its place among the threads.
  Shape block = {1, 1, 1, 1};
  std::array<Index, 4> place;
  Triple outputBlock;
  /// Along k: the threads, the distance between them, and those of one wave.
  int64_t threads = 1, distance = 1, lanes = 1;
};

Direct::Direct(Kernel &kernel, tile::DirectOp op)
    : kernel(kernel), e(kernel.e), op(op),
      window(tile::windowOf(op.getWindowAttr())),
      accumulatorType(op.getType().getElementType()) {
  tile::LayoutAttr layout = op.getType().getLayout();
  for (const tile::Mode &mode : layout.getValues())
    block[mode.group()] *= mode.size;
  block[K] = op.getDepth();
  outputBlock = schedule::select(block, schedule::dimsOfOutput);
  int64_t below = 1;
  for (const tile::Mode &mode : layout.getThreads()) {
    place[mode.moves() ? static_cast<Dim>(mode.group()) : K] =
        kernel.once([&] { return kernel.thread / below % mode.size; });
    if (!mode.moves()) {
      threads = mode.size;
      distance = below;
      if (kernel.chip.waveSize % below == 0)
        lanes = std::min(kernel.chip.waveSize / below, threads);
    }
    below *= mode.size;
  }
}

Value Direct::addProduct(Element left, Element right, Value sum) {
  if (accumulatorType.isInteger())
    return add(sum, arith::MulIOp::create(e, left.value, right.value));
  Value added = math::FmaOp::create(e, left.value, right.value, sum);
  Value isTerm = e.both(left.isTerm, right.isTerm);
  return isTerm ? arith::SelectOp::create(e, isTerm, added, sum) : added;
}

/// Where an operand's block has its element for a sum. `k` counts every tap.
Triple Direct::placeIn(unsigned operand, const Triple &sum, int64_t k) const {
  int64_t row = sum[operand == 0 ? Rows : Cols];
  if (operand != window.image)
    return {sum[Batch], row, k};
  return {sum[Batch], row / window.run,
          k / window.taps * window.planes(operand) +
              window.planeOf(row % window.run, k % window.taps)};
}

Values Direct::sumOverK() {
  SmallVector<std::unique_ptr<BlockReader>, 2> readers;
  SmallVector<size_t, 2> cursorSizes;
  Values state;
  Shape tile = block;
  tile[K] *= threads;
  for (unsigned operand : llvm::seq(op.getSources().size())) {
    std::array<Dim, 3> dims = schedule::dimsOfOperand(operand);
    Input input = Input::of(op, operand);
    Triple own = window.blockOf(operand, block);
    Origin origin = input.originFor(window, operand, kernel.originOf(op),
                                    kernel.index(op.getK()));
    Index k = std::exchange(origin[Cols], 0);
    for (Group group : allGroups)
      origin[group] = origin[group] + place[dims[group]] * own[group];
    readers.push_back(std::make_unique<BlockReader>(
        kernel, op, input, own, origin, window.blockOf(operand, tile)[Cols]));
    Values cursor = readers.back()->start(k);
    cursorSizes.push_back(cursor.size());
    state.append(cursor);
  }
  size_t count = llvm::product_of(outputBlock);
  state.append(count, identityOf(e, op.getCombiner(), accumulatorType));

  auto takeStep = [&](const Index &, ValueRange before) {
    Values after;
    for (auto [reader, size] : llvm::zip(readers, cursorSizes)) {
      Values cursor = take(before, size);
      reader->load(cursor);
      after.append(cursor);
    }
    Values accumulators = before;
    for (int64_t k = 0; k < block[K] * window.taps; ++k) {
      for (auto [point, sum] : llvm::zip(pointsOf(outputBlock), accumulators)) {
        Element left = readers[0]->at(placeIn(0, point, k));
        sum = readers.size() == 1
                  ? add(sum, left.value)
                  : addProduct(left, readers[1]->at(placeIn(1, point, k)), sum);
      }
    }
    after.append(accumulators);
    return after;
  };
  state = e.loop(0, kernel.index(op.getCount()), 1, state, takeStep);
  return Values(ArrayRef(state).take_back(count));
}

/// The larger operand's elements are taken in the order of their loads, so that
/// each is soon done with.
Values Direct::addPatch(MutableArrayRef<PatchReader> readers, Values sums) {
  using schedule::BlockLoads;
  struct Factor {
    std::optional<BlockLoads::Place> place;
    std::optional<BlockLoads::Checks> terms;
  };
  std::array<std::vector<Factor>, 2> factors;
  std::array<Triple, 2> blocks;
  for (auto [side, reader] : llvm::enumerate(readers)) {
    blocks[side] = window.blockOf(side, block);
    for (const Triple &point : pointsOf(blocks[side]))
      factors[side].push_back(
          {reader.loads.find(point), reader.loads.termsAt(point)});
  }
  struct Product {
    size_t sum;
    std::array<const Factor *, 2> factors;
  };
  std::vector<Product> products;
  for (auto [sum, point] : llvm::enumerate(pointsOf(outputBlock))) {
    for (int64_t k : llvm::seq(block[K])) {
      Product product{sum};
      for (unsigned side : {0, 1})
        product.factors[side] =
            &factors[side][numberOf(placeIn(side, point, k), blocks[side])];
      if (product.factors[0]->terms && product.factors[1]->terms)
        products.push_back(product);
    }
  }
  unsigned larger =
      readers[1].loads.countElements() > readers[0].loads.countElements();
  auto loadOf = [](const Factor *factor) {
    return factor->place ? factor->place->load : 0;
  };
  llvm::stable_sort(products, [&](const Product &left, const Product &right) {
    return loadOf(left.factors[larger]) < loadOf(right.factors[larger]);
  });

  for (const Product &product : products) {
    std::array<Element, 2> elements;
    for (unsigned side : {larger, 1 - larger})
      readers[side].loadPast(loadOf(product.factors[side]));
    for (auto [element, reader, factor] :
         llvm::zip(elements, readers, product.factors))
      element = {reader.elementAt(factor->place),
                 reader.isTerm(factor->terms.value())};
    sums[product.sum] = addProduct(elements[0], elements[1], sums[product.sum]);
  }
  return sums;
}

Values Direct::sumOverPatches() {
  SmallVector<PatchReader, 0> readers;
  // A block lies wholly inside its view, or is left out.
  Value isInside;
  auto staysInside = [&](const Input &input, Group group, const Index &first) {
    const Size &size = input.operand.sizes[group];
    return size.isMultipleOf(input.covers[group])
               ? Value()
               : e.within(first, e.size(size, first.isWide()));
  };
  for (unsigned side : {0, 1}) {
    Input input = Input::of(op, side);
    Origin origin = input.originFor(window, side, kernel.originOf(op), 0);
    for (Group group : {Batch, Rows}) {
      Dim dim = schedule::dimsOfOperand(side)[group];
      origin[group] = origin[group] + place[dim] * block[dim];
      isInside = e.both(isInside, staysInside(input, group, origin[group]));
    }
    readers.emplace_back(kernel, input, window.blockOf(side, block), origin,
                         accumulatorType);
  }
  Input left = Input::of(op, 0);
  auto takeStep = [&](const Index &step, ValueRange before) {
    Index k = kernel.index(op.getK()) +
              (step.widenedIf(isHuge(left.operand.sizes[Cols])) * threads +
               place[K]) *
                  block[K];
    auto addProducts = [&] {
      for (PatchReader &reader : readers)
        reader.moveTo(k);
      return addPatch(readers, before);
    };
    return e.computeWhen(e.both(isInside, staysInside(left, Cols, k)),
                         addProducts, before);
  };
  return e.loop(0, kernel.index(op.getCount()), 1,
                Values(llvm::product_of(outputBlock), e.zero(accumulatorType)),
                takeStep);
}

/// A tree: the upper half of the waves along k hands its accumulators to the
/// lower half, until the first wave has them all, and joins those of its lanes.
void Direct::addAcrossThreads(Values &accumulators) {
  auto offsetOf = [&](size_t sum, int64_t further) {
    int64_t row = static_cast<int64_t>(sum) * kernel.op.getThreads();
    return (kernel.thread + row + further) * bytesOf(accumulatorType) +
           op.getScratch().value_or(0);
  };
  for (int64_t half = threads / 2; half >= lanes; half /= 2) {
    e.when(e.within(place[K] - half, half), [&] {
      for (auto [number, sum] : llvm::enumerate(accumulators))
        kernel.storeShared(offsetOf(number, 0), sum);
    });
    kernel.barrier();
    auto addUpperHalf = [&] {
      Values added;
      for (auto [number, sum] : llvm::enumerate(accumulators))
        added.push_back(
            add(sum, kernel.loadShared(offsetOf(number, half * distance),
                                       accumulatorType)));
      return added;
    };
    accumulators =
        e.computeWhen(e.within(place[K], half), addUpperHalf, accumulators);
  }
  for (Value &sum : accumulators)
    sum = reduceLanes(kernel, op.getCombiner(), sum, (lanes - 1) * distance);
}

Registers Direct::compute() {
  Values accumulators = op.getPatches() ? sumOverPatches() : sumOverK();
  addAcrossThreads(accumulators);
  return Registers::ofPoints(kernel, op.getType(), [&](const Triple &point) {
    return accumulators[numberOf(point, outputBlock)];
  });
}

} // namespace

void lower(Kernel &kernel, tile::DirectOp op) {
  kernel.set(op, Direct(kernel, op).compute());
}

} // namespace gemcut::lowering
