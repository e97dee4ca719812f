// The copies that only producer warps can make: by TMA, and by cp.async.

#include "Instructions.h"
#include "TensorMap.h"

#include "Conversion/TileToLLVM/Lowerings.h"
#include "Conversion/TileToLLVM/ThreadCopy.h"

#include "gemcut/Schedule/Tiling.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

using hopper::Instructions;
using hopper::TensorMap;

/// With multicast, each workgroup of a cluster loads a part of the lines for
/// all.
class TensorCopy : public Source {
public:
  TensorCopy(Kernel &kernel, tile::CursorOp op);

  Values start() const override { return toValues(map.split(Cols, k)); }
  Values advance(ValueRange cursor, Advance) const override {
    return toValues(
        advanceDigits(e, map.extents(Cols), toDigits(cursor), shape[Cols]));
  }
  void fill(tile::FillOp op, ValueRange cursor) const override {
    e.when(kernel.isLeader, [&] {
      load(cursor, kernel.index(op.getSlot()),
           kernel.get<Stage>(op.getStage()).barrier(tile::SlotState::Full));
    });
  }
  Index countedBytes() const override {
    return e.given(lines * (shape[Batch] * shape[box.contiguous] * sharers *
                            operand.elementBytes));
  }

private:
  void load(ValueRange cursor, const Index &slot, const Index &barrier) const;
  Values toValues(const Digits &digits) const {
    return llvm::map_to_vector(
        digits, [&](const Index &digit) { return e.value(digit, 32); });
  }
  Digits toDigits(ValueRange values) const {
    return llvm::map_to_vector<4>(values,
                                  [&](Value value) { return e.index(value); });
  }

  Kernel &kernel;
  Emitter &e;
  Input input;
  const schedule::MatrixOperand &operand = input.operand;
  int64_t sharers;
  Triple shape;
  schedule::Box box;
  /// Those of the box, at the real sizes.
  Formula lines;
  TensorMap map;
  Index firstLine, k;
  /// Each plane's batch, and each panel's first row.
  SmallVector<Digits> planes, rows;
};

TensorCopy::TensorCopy(Kernel &kernel, tile::CursorOp op)
    : kernel(kernel), e(kernel.e), input(Input::of(kernel, op)),
      sharers(tile::countSharers(op)),
      shape(tile::toStored(operand, tile::shapeOf(op.getTile()))),
      box(tile::boxOf(op, operand)),
      lines(box.isTrimmed
                ? Formula(Formula::Op::Min,
                          roundUp(operand.sizes[Rows], 8).formula(), box.lines)
                : Formula(box.lines)),
      map(kernel,
          schedule::planTensorLoad(operand,
                                   tile::toStored(operand, input.covers), box)
              .value(),
          operand, op.getRoundTf32(),
          box.isTrimmed ? std::optional(lines) : std::nullopt),
      firstLine(sharers > 1 ? kernel.grid->clusterRank() * box.lines : 0) {
  Origin origin = input.withPlanes(kernel.originOf(op), Batch, shape[Batch]);
  origin[box.stepped()] = origin[box.stepped()] + firstLine;
  for (int64_t plane = 0; plane < shape[Batch]; ++plane)
    planes.push_back(map.split(Batch, origin[Batch] + plane));
  for (int64_t along = 0; along < shape[box.contiguous]; along += box.width)
    rows.push_back(
        map.split(Rows, origin[Rows] + (box.contiguous == Rows ? along : 0)));
  k = operand.toStored(Cols, origin[Cols]);
}

void TensorCopy::load(ValueRange cursor, const Index &slot,
                      const Index &barrier) const {
  int64_t lineBytes = box.width * operand.elementBytes;
  // The planes lie one above the other: within each panel along k, or else
  // each in panels of its own.
  int64_t blockBytes = shape[box.stepped()] * lineBytes;
  int64_t panelStep = box.contiguous == Cols ? shape[Batch] : 1;
  int64_t planeStep = box.contiguous == Cols ? 1 : llvm::size(rows);
  Digits depth = toDigits(cursor);
  Index panel = slot + firstLine * lineBytes;
  for (const Digits &row : rows) {
    Index to = std::exchange(panel, panel + panelStep * blockBytes);
    for (const Digits &plane : planes) {
      TensorMap::Coordinates at = map.coordinatesAt({plane, row, depth});
      Instructions(kernel).loadTensor(to, map.descriptor(), at.corner,
                                      at.offsets, barrier, sharers);
      to = to + planeStep * blockBytes;
    }
    if (box.contiguous == Cols)
      depth = advanceDigits(e, map.extents(Cols), depth, box.width);
  }
}

class AsyncCopy : public ThreadCopy {
public:
  using ThreadCopy::ThreadCopy;

  Values fetch(ValueRange cursor) const override { return cursor; }
  void fill(tile::FillOp op, ValueRange cursor) const override {
    const Stream &source = reader->source();
    int64_t pieceBytes = source.pieceBytes();
    int64_t copyBytes = schedule::asyncCopyBytes(reader->operand());
    SmallVector<Access, 4> pieces;
    forEachPiece(cursor, [&](const Access &access, const Index &offset) {
      int64_t before = llvm::size(pieces) * pieceBytes;
      pieces.push_back(access);
      if (before + pieceBytes < copyBytes)
        return;
      Instructions(kernel).copyAsync(
          kernel.index(op.getSlot()) + offset - before, source.walk().buffer(),
          pieces, pieceBytes, reader->operand().rowsOverlap());
      pieces.clear();
    });
  }
};

} // namespace

std::unique_ptr<Source> createTensorCopy(Kernel &kernel, tile::CursorOp op) {
  return std::make_unique<TensorCopy>(kernel, op);
}

std::unique_ptr<Source> createAsyncCopy(Kernel &kernel, tile::CursorOp op) {
  return std::make_unique<AsyncCopy>(kernel, op);
}

} // namespace gemcut::lowering
