// Each thread keeps a block of sums, and loads what that needs straight from
// global memory.

#include "Epilogue.h"
#include "LoopState.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute {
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

/// A thread's block of one factor.
class BlockReader {
public:
  BlockReader(Kernel &kernel, unsigned factor, std::array<Index, 3> origin)
      : kernel(kernel), operand(kernel.program.contraction.factors[factor]),
        tensor(kernel.factor(factor)),
        block(schedule::select(kernel.program.schedule.block,
                               schedule::dimsOfFactor(factor))),
        run(schedule::widestRun(operand, block)),
        pieces(pointsOf(block, run.first, run.second)),
        walk(kernel.e, tensor, origin, pieces, kernel.program.tiling.tile[K]) {}
  BlockReader(const BlockReader &) = delete;

  const FactorWalk &getWalk() const { return walk; }

  void load(ValueRange cursor) {
    Emitter &e = kernel.e;
    Type sumType = kernel.program.contraction.sumType;
    elements.resize(llvm::product_of(block));
    for (auto [piece, access] : llvm::zip(pieces, walk.accesses(cursor))) {
      Value bits =
          kernel.machine->load(tensor.buffer(), access,
                               e.bitsType(run.second * operand.elementBytes));
      Triple point = piece;
      for (Value element : e.regroup(bits, operand.elementType)) {
        if (sumType.isInteger() && operand.elementType != sumType)
          element = arith::ExtSIOp::create(e, sumType, element);
        else if (operand.elementType != sumType)
          element = arith::ExtFOp::create(e, sumType, element);
        elements[numberOf(point, block)] = element;
        ++point[run.first];
      }
    }
  }

  Value at(const Triple &point) const {
    return elements[numberOf(point, block)];
  }

private:
  Kernel &kernel;
  const schedule::Operand &operand;
  GlobalTensor tensor;
  Triple block;
  std::pair<Group, int64_t> run;
  SmallVector<Triple> pieces;
  FactorWalk walk;
  Values elements;
};

class DirectKernel {
public:
  explicit DirectKernel(Kernel &kernel);
  void emitTile(const Tile &tile);

private:
  Value add(Value left, Value right);
  Value addProduct(Value left, Value right, Value sum);
  Values sumOverK(const Tile &tile);
  void addAcrossThreads(Values &sums);
  Runs toRuns(const Tile &tile, ValueRange sums);

  Kernel &kernel;
  Emitter &e;
  const Schedule &schedule;
  Type sumType;
  Triple outputBlock;
  /// The thread's place along each dimension, and the distance in threads to
  /// its neighbour along k.
  std::array<Index, 4> place;
  int64_t distanceAlongK = 0;
  int64_t exchange = 0;
};

DirectKernel::DirectKernel(Kernel &kernel)
    : kernel(kernel), e(kernel.e), schedule(kernel.program.schedule),
      sumType(kernel.program.contraction.sumType),
      outputBlock(schedule::select(schedule.block, schedule::dimsOfOutput)) {
  int64_t distance = 1;
  for (Dim dim : kernel.program.contraction.contiguityOrder()) {
    if (schedule.threads[dim] > 1)
      place[dim] = kernel.thread / distance % schedule.threads[dim];
    if (dim == K)
      distanceAlongK = distance;
    distance *= schedule.threads[dim];
  }
  exchange = kernel.allocateShared(kernel.program.tiling.sharedBytes);
}

Value DirectKernel::add(Value left, Value right) {
  if (sumType.isInteger())
    return arith::AddIOp::create(e, left, right);
  return arith::AddFOp::create(e, left, right);
}

Value DirectKernel::addProduct(Value left, Value right, Value sum) {
  if (sumType.isInteger())
    return add(sum, arith::MulIOp::create(e, left, right));
  return math::FmaOp::create(e, left, right, sum);
}

Values DirectKernel::sumOverK(const Tile &tile) {
  SmallVector<std::unique_ptr<BlockReader>, 2> readers;
  Lists state;
  for (unsigned factor : llvm::seq(kernel.program.contraction.factors.size())) {
    std::array<Dim, 3> dims = schedule::dimsOfFactor(factor);
    std::array<Index, 3> origin = tile.originOf(dims);
    origin[Cols] = 0;
    for (Group group : allGroups)
      origin[group] =
          origin[group] + place[dims[group]] * schedule.block[dims[group]];
    readers.push_back(std::make_unique<BlockReader>(kernel, factor, origin));
    state.push_back(readers.back()->getWalk().start(tile.origin[K]));
  }
  Values &sums =
      state.emplace_back(llvm::product_of(outputBlock), e.zero(sumType));
  if (readers.empty())
    return sums;

  loopWithLists(e, tile.steps, state, [&](const Index &) {
    for (auto [reader, cursor] : llvm::zip(readers, state)) {
      reader->load(cursor);
      cursor = reader->getWalk().advance(cursor);
    }
    for (int64_t k = 0; k < schedule.block[K]; ++k) {
      for (auto [point, sum] : llvm::zip(pointsOf(outputBlock), sums)) {
        Value left = readers[0]->at({point[Batch], point[Rows], k});
        sum = readers.size() == 1
                  ? add(sum, left)
                  : addProduct(left,
                               readers[1]->at({point[Batch], point[Cols], k}),
                               sum);
      }
    }
  });
  return sums;
}

/// A tree: the upper half of the threads along k hands its sums to the lower
/// half, until the first thread has them all.
void DirectKernel::addAcrossThreads(Values &sums) {
  auto offsetOf = [&](size_t sum, int64_t further) {
    int64_t row = static_cast<int64_t>(sum) * kernel.program.tiling.threads;
    return (kernel.thread + row + further) * bytesOf(sumType) + exchange;
  };
  for (int64_t half = schedule.threads[K] / 2; half > 0; half /= 2) {
    e.when(e.within(place[K] - half, half), [&] {
      for (auto [number, sum] : llvm::enumerate(sums))
        kernel.storeShared(offsetOf(number, 0), sum);
    });
    kernel.machine->barrier();
    sums = e.computeWhen(
        e.within(place[K], half), ValueRange(sums).getTypes(), [&] {
          Values added;
          for (auto [number, sum] : llvm::enumerate(sums))
            added.push_back(add(
                sum, kernel.loadShared(offsetOf(number, half * distanceAlongK),
                                       sumType)));
          return added;
        });
  }
  if (schedule.threads[K] > 1 && kernel.revisits())
    kernel.machine->barrier();
}

Runs DirectKernel::toRuns(const Tile &tile, ValueRange sums) {
  const schedule::Contraction &contraction = kernel.program.contraction;
  auto [direction, width] =
      schedule::widestRun(contraction.output, outputBlock);
  // Past a slice's last batch lies the next slice's first.
  int64_t batches = contraction.shape()[B];
  bool overhangs =
      schedule.split > 1 && batches % kernel.program.tiling.tile[B] != 0;
  if (schedule.split > 1 && direction == Batch)
    width = std::gcd(width, batches);

  Runs runs{{}, direction};
  for (Group group : allGroups)
    runs.origin[group] =
        place[schedule::dimsOfOutput[group]] * outputBlock[group];
  Value isFirst = schedule.threads[K] > 1 ? e.equal(place[K], 0) : Value();
  for (const Triple &start : pointsOf(outputBlock, direction, width)) {
    Values run;
    for (Triple point = start; llvm::size(run) < width; ++point[direction])
      run.push_back(sums[numberOf(point, outputBlock)]);
    Value active = isFirst;
    if (overhangs)
      active = e.both(
          active, e.within(tile.origin[B] + runs.origin[Batch] + start[Batch],
                           batches));
    runs.runs.push_back({start,
                         vector::FromElementsOp::create(
                             e, VectorType::get({width}, sumType), run),
                         active});
  }
  return runs;
}

void DirectKernel::emitTile(const Tile &tile) {
  Values sums = sumOverK(tile);
  addAcrossThreads(sums);
  finishAndStore(kernel, tile, toRuns(tile, sums));
}

} // namespace

void emitDirectKernel(Kernel &kernel) {
  DirectKernel direct(kernel);
  kernel.forEachTile({}, [&](const Tile &tile, ValueRange) {
    direct.emitTile(tile);
    return Values();
  });
}

} // namespace gemcut::distribute
