// One thread's share of a copy whose loads write shared memory themselves.
//
// A wave's load fills a run of the slot, lane by lane. So the swizzle cannot
// choose where a lane writes, and chooses what it loads.

#include "AmdInstructions.h"

#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/ThreadCopy.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

class DmaCopy : public Source {
public:
  DmaCopy(Kernel &kernel, tile::CursorOp op);

  Values start() const override { return walk->start(k); }
  Values advance(ValueRange cursor, Advance how) const override {
    return walk->advance(cursor, how);
  }
  int64_t stepsPerLap() const override { return walk->stepsPerLap(); }
  /// A fill computes the addresses again, and CSE then keeps these.
  Values fetch(ValueRange cursor) const override {
    walk->accesses(cursor);
    return cursor;
  }
  void fill(tile::FillOp op, ValueRange cursor) const override;

private:
  Kernel &kernel;
  /// What one load of a wave fills.
  int64_t loadBytes;
  Index k;
  /// Where the wave's loads write in a slot: one for all that are in reach of
  /// each other.
  SmallVector<Index> targets;
  std::optional<OperandWalk> walk;
};

DmaCopy::DmaCopy(Kernel &kernel, tile::CursorOp op)
    : kernel(kernel), loadBytes(kernel.chip.waveSize * amd::dmaLaneBytes) {
  auto tile = cast<tile::SharedType>(op.getTile());
  SwizzledTile layout = SwizzledTile::of(tile);
  Input input = Input::of(kernel, op);
  const schedule::MatrixOperand &operand = input.operand;
  int64_t lanes = kernel.chip.waveSize;
  int64_t waveBytes = tile.getBytes() * lanes / kernel.op.getThreads();
  Origin origin = input.withPlanes(kernel.originOf(op), Batch, tile.getBatch());
  k = operand.toStored(Cols, origin[Cols]);

  Index first = kernel.thread / lanes * waveBytes +
                kernel.thread % lanes * amd::dmaLaneBytes;
  SmallVector<Origin> origins;
  for (int64_t done = 0; done < waveBytes; done += loadBytes) {
    auto [line, byte] = layout.placeAt(first + done);
    Index row = line, column = byte / operand.elementBytes;
    if (operand.contiguous == Rows)
      std::swap(row, column);
    Origin place = inPlanes<Index>(tile, {0, row, column});
    origins.push_back(
        {origin[Batch] + place[Batch], origin[Rows] + place[Rows], column});
  }
  GlobalTensor tensor = input.tensor(kernel);
  tensor.allowMasksByOffset();
  walk.emplace(kernel.e, tensor, origins,
               operand.toStored(Cols, tile.getDepth()));
  for (int64_t done = 0; done < waveBytes; done += amd::dmaReach)
    targets.push_back(
        kernel.machine->uniform(kernel.thread / lanes * waveBytes + done));
}

void DmaCopy::fill(tile::FillOp op, ValueRange cursor) const {
  for (int64_t part : llvm::seq<int64_t>(walk->countPieces())) {
    if (op.getPart().value_or(part) != part)
      continue;
    int64_t done = part * loadBytes;
    Access access = walk->access(cursor, part);
    amd::loadToShared(kernel.e, kernel.chip, walk->buffer(), access,
                      kernel.sharedPointer(kernel.index(op.getSlot()) +
                                           targets[done / amd::dmaReach]),
                      done % amd::dmaReach);
  }
}

} // namespace

std::unique_ptr<Source> createDmaCopy(Kernel &kernel, tile::CursorOp op) {
  return std::make_unique<DmaCopy>(kernel, op);
}

} // namespace gemcut::lowering
