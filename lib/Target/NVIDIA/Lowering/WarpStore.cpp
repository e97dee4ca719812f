// One warp's store after wgmma.
//
// A lane holds pairs of columns, which are too short for global memory. So
// narrow epilogue operands and outputs pass through a box in shared memory,
// where they turn into whole rows. Each warp has boxes of its own, and waits
// for others only to reduce columns.

#include "Instructions.h"
#include "TensorMap.h"

#include "Conversion/TileToLLVM/Epilogue.h"
#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/NarrowFloats.h"
#include "Conversion/TileToLLVM/SwizzledTile.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Schedule/Tiling.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

using namespace hopper;

class WarpStore : public StartedStore {
public:
  WarpStore(Kernel &kernel, tile::StoreOp op);

  void prefetch(unsigned operand);
  void prefetchFirstRound() { prefetch(listRounds().front()); }
  void finish(ArrayRef<Registers> inputs) override;

private:
  /// An operand that passes through the boxes.
  struct Boxed {
    SwizzledTile layout;
    int64_t elementBytes = 0, columns = 0;
    /// A lane's pieces of the first box. Neighbouring lanes share a row.
    Runs rows;
    int64_t pieceBytes = 0, lanesPerRow = 0;
    /// Whether the box's lines are columns. Only TMA takes those.
    bool isTransposed = false;
    /// It has one of these two.
    std::optional<TensorMap> map;
    std::unique_ptr<RunAddresser> addresser;
  };

  /// The boxes of the rounds that take `columns` each.
  struct Boxes {
    int64_t columns = 0;
    /// Null for what goes straight from or to the registers.
    SmallVector<std::unique_ptr<Boxed>> operands, outputs;
  };

  /// The pairs that pass through the boxes together.
  struct Round {
    Boxes *boxes;
    ArrayRef<Triple> pairs;
  };

  Runs listPairs(tile::LayoutAttr layout);
  Boxes planBoxes(int64_t width, bool usesTma);
  std::unique_ptr<Boxed> planBoxes(const schedule::Operand &operand,
                                   int64_t width) const;
  SmallVector<Round> listRounds();
  void prefetch(const Round &round, unsigned operand);
  void prefetch(const Round &round);
  void address(Boxed &boxed, const schedule::Operand &operand, bool isTarget);
  Index offsetOfRow(const Boxed &boxed, const Triple &piece) const;
  Index offsetOfPair(const Boxed &boxed, const Triple &pair) const;
  Index takeBuffer();
  Values readBox(Boxed &input, const schedule::Operand &operand,
                 ArrayRef<Triple> round);
  void fillBox(const Boxed &output, const Index &buffer, ArrayRef<Triple> round,
               ValueRange values);
  void writeBox(Boxed &output, ArrayRef<Triple> round, ValueRange values);
  void finishReductions();

  Kernel &kernel;
  Emitter &e;
  Instructions hopper;
  /// The warp has 16 of every 64 rows from `firstRow`, and `columns` columns.
  Index lane, firstRow, firstColumn;
  int64_t columns;
  /// The lane's pairs, in the order of their registers.
  Runs pairs;
  Epilogue epilogue;
  int64_t boxBytes = 0;
  Index buffers;
  /// The second are for the columns that the first leave over.
  Boxes whole, rest;
  /// The boxes that went to TMA, each in the next buffer.
  int64_t buffersSent = 0;
};

Runs WarpStore::listPairs(tile::LayoutAttr layout) {
  tile::Modes ofWarp = tile::splitAt(layout.getThreads(), warpSize).second;
  Index warp = kernel.wave();
  Runs runs;
  runs.length = 2;
  kernel.once([&] {
    lane = kernel.thread % warpSize;
    Origin first = tile::offsetOf(ofWarp, warp);
    firstRow = first[Rows];
    firstColumn = first[Cols];
    runs.origin = {0, firstRow + lane / 4, firstColumn + lane % 4 * 2};
  });
  for (int64_t value = 0; value < layout.countValues(); value += 2)
    runs.starts.push_back(tile::offsetOf(layout.getValues(), value));
  return runs;
}

WarpStore::WarpStore(Kernel &kernel, tile::StoreOp op)
    : kernel(kernel), e(kernel.e), hopper(kernel),
      columns(tile::countWarpColumns(op.getTileType().getLayout())),
      pairs(listPairs(op.getTileType().getLayout())),
      epilogue(kernel, op, pairs) {
  int64_t width = schedule::columnsPerRound(columns, op.getWide());
  boxBytes = schedule::storeBoxBytes(epilogue.outputs, columns, op.getWide());
  buffers = kernel.wave() * (schedule::storeBoxesPerWarp * boxBytes) +
            *op.getScratch();
  whole = planBoxes(width, op.getTma());
  if (columns % width != 0)
    rest = planBoxes(schedule::columnsPerRound(columns % width), op.getTma());
}

WarpStore::Boxes WarpStore::planBoxes(int64_t width, bool usesTma) {
  Boxes boxes{width};
  for (const schedule::Output &output : epilogue.outputs) {
    std::unique_ptr<Boxed> &boxed = boxes.outputs.emplace_back(
        output.reduction ? nullptr : planBoxes(output, width));
    if (!boxed)
      continue;
    std::optional<schedule::TensorCopy> copy;
    if (usesTma)
      copy = schedule::planTensorStore(
          output, epilogue.covers, schedule::storeBox(output, width).value());
    if (copy)
      boxed->map.emplace(kernel, *copy, output);
    else if (boxed->isTransposed)
      boxed.reset();
    else
      address(*boxed, output, /*isTarget=*/true);
  }
  for (const schedule::Operand &operand : epilogue.operands) {
    std::unique_ptr<Boxed> &boxed = boxes.operands.emplace_back(
        operand.isFullSize() ? planBoxes(operand, width) : nullptr);
    if (boxed && boxed->isTransposed)
      boxed.reset();
    if (boxed)
      address(*boxed, operand, /*isTarget=*/false);
  }
  return boxes;
}

std::unique_ptr<WarpStore::Boxed>
WarpStore::planBoxes(const schedule::Operand &operand, int64_t width) const {
  int64_t lineBytes = width * operand.elementBytes;
  std::optional<schedule::Box> box = schedule::storeBox(operand, width);
  if (!box || lineBytes * warpRows > boxBytes)
    return nullptr;
  auto boxed = std::make_unique<Boxed>();
  boxed->elementBytes = operand.elementBytes;
  boxed->columns = width;
  boxed->isTransposed = box->contiguous == Rows;
  if (boxed->isTransposed) {
    boxed->layout = {width, warpRows * operand.elementBytes};
    return boxed;
  }
  int64_t length = operand.vectorWidth(Cols);
  int64_t lanes = std::min(width / length, warpSize);
  boxed->layout = {warpRows, lineBytes};
  boxed->pieceBytes = length * operand.elementBytes;
  boxed->lanesPerRow = lanes;
  boxed->rows.length = length;
  boxed->rows.origin = {0, firstRow + lane / lanes,
                        firstColumn + lane % lanes * length};
  for (int64_t row = 0; row < warpRows; row += warpSize / lanes)
    for (int64_t column = 0; column < width; column += lanes * length)
      boxed->rows.starts.push_back({0, row, column});
  return boxed;
}

void WarpStore::address(Boxed &boxed, const schedule::Operand &operand,
                        bool isTarget) {
  boxed.addresser = std::make_unique<RunAddresser>(
      kernel, operand, epilogue.covers, epilogue.origin, boxed.rows, isTarget);
}

Index WarpStore::offsetOfRow(const Boxed &boxed, const Triple &piece) const {
  Index byte = lane % boxed.lanesPerRow * boxed.pieceBytes +
               piece[Cols] * boxed.elementBytes;
  Index inUnit = boxed.pieceBytes < 16 ? byte % 16 : 0;
  return boxed.layout.offsetOf(lane / boxed.lanesPerRow, piece[Rows],
                               byte - inUnit) +
         inUnit;
}

Index WarpStore::offsetOfPair(const Boxed &boxed, const Triple &pair) const {
  int64_t byte = pair[Cols] % boxed.columns * boxed.elementBytes;
  return boxed.layout.offsetOf(lane / 4, pair[Rows] % warpRows,
                               byte - byte % 16) +
         lane % 4 * (2 * boxed.elementBytes) + byte % 16;
}

/// Where `piece` lies in the box whose first pair is `first`.
static Triple placeOf(const Triple &piece, const Triple &first) {
  return {0, first[Rows] + piece[Rows], first[Cols] + piece[Cols]};
}

/// A buffer that no lane and no store reads any more.
Index WarpStore::takeBuffer() {
  // The last tile may have ended on the buffer that this one starts on.
  if (kernel.storesByTma)
    e.when(e.equal(lane, 0), [&] {
      hopper.waitForStores(buffersSent == 0 ? 0
                                            : schedule::storeBoxesPerWarp - 1);
    });
  hopper.syncWarp();
  return buffers + buffersSent % schedule::storeBoxesPerWarp * boxBytes;
}

Values WarpStore::readBox(Boxed &input, const schedule::Operand &operand,
                          ArrayRef<Triple> round) {
  Values pieces;
  for (const Triple &piece : input.rows.starts)
    pieces.push_back(input.addresser->load(placeOf(piece, round[0])));
  Index buffer = takeBuffer();
  for (auto [piece, value] : llvm::zip(input.rows.starts, pieces))
    kernel.storeShared(buffer + offsetOfRow(input, piece),
                       e.bitcast(value, e.bitsType(input.pieceBytes)));
  hopper.syncWarp();
  return llvm::map_to_vector(round, [&](const Triple &pair) {
    return e.bitcast(kernel.loadShared(buffer + offsetOfPair(input, pair),
                                       e.bitsType(2 * input.elementBytes)),
                     VectorType::get({2}, carrierOf(operand.elementType)));
  });
}

void WarpStore::fillBox(const Boxed &output, const Index &buffer,
                        ArrayRef<Triple> round, ValueRange values) {
  Values bits = e.regroup(values, e.bitsType(2 * output.elementBytes));
  if (output.elementBytes == 1) {
    for (auto [pair, value] : llvm::zip(round, bits))
      kernel.storeShared(buffer + offsetOfPair(output, pair), value);
    return;
  }
  for (int64_t unit = 0; unit < output.columns / 8; unit += 2) {
    Index line = output.isTransposed
                     ? output.layout.offsetOf(lane % 8 + lane / 16 * 8,
                                              unit * 8, lane / 8 % 2 * 16)
                     : output.layout.offsetOf(lane % warpRows, 0,
                                              (lane / warpRows + unit) * 16);
    hopper.storeMatrices(buffer + line, ArrayRef(bits).slice(2 * unit, 4),
                         output.isTransposed);
  }
}

void WarpStore::writeBox(Boxed &output, ArrayRef<Triple> round,
                         ValueRange values) {
  Index buffer = takeBuffer();
  fillBox(output, buffer, round, values);
  if (!output.map) {
    hopper.syncWarp();
    for (const Triple &piece : output.rows.starts)
      output.addresser->store(
          placeOf(piece, round[0]),
          kernel.loadShared(buffer + offsetOfRow(output, piece),
                            e.bitsType(output.pieceBytes)));
    return;
  }

  const TensorMap &map = *output.map;
  hopper.fenceAsyncProxy();
  hopper.syncWarp();
  e.when(e.equal(lane, 0), [&] {
    std::array<Index, 3> at = epilogue.origin;
    std::array<Digits, 3> digits = {
        map.split(Batch, at[Batch]),
        map.split(Rows, at[Rows] + firstRow + round[0][Rows]),
        map.split(Cols, at[Cols] + firstColumn + round[0][Cols])};
    hopper.storeTensor(buffer, map.descriptor(),
                       map.coordinatesAt(digits).corner);
  });
  ++buffersSent;
}

SmallVector<WarpStore::Round> WarpStore::listRounds() {
  SmallVector<Round> rounds;
  for (ArrayRef<Triple> left = pairs.starts; !left.empty();) {
    Boxes &boxes =
        left[0][Cols] % columns + whole.columns <= columns ? whole : rest;
    rounds.push_back({&boxes, left.take_front(boxes.columns / 4)});
    left = left.drop_front(boxes.columns / 4);
  }
  return rounds;
}

void WarpStore::prefetch(const Round &round, unsigned operand) {
  if (Boxed *boxed = round.boxes->operands[operand].get())
    for (const Triple &piece : boxed->rows.starts)
      boxed->addresser->load(placeOf(piece, round.pairs[0]));
  else
    epilogue.prefetch(operand, round.pairs);
}

void WarpStore::prefetch(const Round &round) {
  for (unsigned operand : llvm::seq<unsigned>(epilogue.operands.size()))
    prefetch(round, operand);
}

void WarpStore::prefetch(unsigned operand) {
  for (const Round &round : listRounds())
    prefetch(round, operand);
}

void WarpStore::finish(ArrayRef<Registers> inputs) {
  SmallVector<Round> rounds = listRounds();
  for (auto [done, current] : llvm::enumerate(rounds)) {
    auto &[boxes, round] = current;
    auto &[width, operands, outputs] = *boxes;
    size_t perRound = round.size();
    SmallVector<Values> given(perRound);
    for (auto [boxed, operand] : llvm::zip(operands, epilogue.operands))
      for (auto [elements, value] :
           llvm::zip(given, boxed ? readBox(*boxed, operand, round)
                                  : Values(perRound)))
        elements.push_back(value);

    SmallVector<Values> results(outputs.size());
    for (auto [pair, elements] : llvm::zip(round, given)) {
      Values finished = epilogue.apply(inputs, pair, elements);
      for (auto [number, value] : llvm::enumerate(finished)) {
        if (outputs[number])
          results[number].push_back(value);
        else
          epilogue.write(number, pair, value);
      }
    }
    // The assembler moves no load above a box's fence, so each round would
    // wait for memory. This one's accumulators have made room for the next's.
    if (done + 1 < rounds.size())
      prefetch(rounds[done + 1]);
    for (auto [boxed, values] : llvm::zip(outputs, results))
      if (boxed)
        writeBox(*boxed, round, values);
  }
  finishReductions();
}

void WarpStore::finishReductions() {
  SmallVector<std::pair<PartialReduction *, int64_t>> shared;
  int64_t bytes = 0;
  for (auto [reduction, output] :
       llvm::zip(epilogue.reductions, epilogue.outputs)) {
    if (int64_t own = schedule::sharedTotalsBytes(output, columns))
      shared.emplace_back(reduction.get(), std::exchange(bytes, bytes + own));
    else if (reduction)
      reduction->store();
  }
  if (shared.empty())
    return;

  // These follow the named barriers at which warp groups take turns.
  constexpr int64_t firstBarrier = 8, warps = warpGroupSize / warpSize;
  Index barrier = kernel.wave() / warps + firstBarrier, own = takeBuffer();
  int64_t pitch = schedule::storeBoxesPerWarp * boxBytes;
  for (auto [reduction, offset] : shared)
    reduction->share(own + offset);
  hopper.await(barrier, warpGroupSize);
  for (auto [reduction, offset] : shared)
    reduction->storeShared(own - kernel.wave() % warps * pitch + offset, pitch);
  hopper.await(barrier, warpGroupSize);
}

} // namespace

std::unique_ptr<StartedStore> startWarpStore(Kernel &kernel, tile::StoreOp op,
                                             tile::PrefetchOp early) {
  auto store = std::make_unique<WarpStore>(kernel, op);
  for (int64_t operand : early ? early.getNumbers() : ArrayRef<int64_t>())
    store->prefetch(operand);
  if (early && early.getFirstRound())
    store->prefetchFirstRound();
  return store;
}

} // namespace gemcut::lowering
