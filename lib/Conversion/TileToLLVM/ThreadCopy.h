// One thread's share of a copy that passes through its registers.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_THREADCOPY_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_THREADCOPY_H

#include "OperandReader.h"
#include "SwizzledTile.h"

namespace gemcut::lowering {

/// Turns a row and a k of a tile in shared memory into a distance in its view.
template <typename Number>
std::array<Number, 3> inPlanes(tile::SharedType tile,
                               const std::array<Number, 3> &place) {
  if (tile.getBatch() == 1)
    return place;
  return {place[ir::Rows] / tile.getHeight(),
          place[ir::Rows] % tile.getHeight(), place[ir::Cols]};
}

/// The first two modes of the layout's values make a block: units along the
/// operand's contiguous direction, one above the other. Alignment only decides
/// in how many pieces a unit is loaded. Where that direction is not the tile's,
/// the thread transposes the block.
class ThreadCopy : public Source {
public:
  ThreadCopy(Kernel &kernel, tile::CursorOp op);

  Values start() const override { return reader->start(k); }
  Values advance(ValueRange cursor, Advance how) const override {
    return reader->advance(cursor, how);
  }
  int64_t stepsPerLap() const override { return reader->stepsPerLap(); }
  Values fetch(ValueRange cursor) const override {
    return reader->load(cursor);
  }
  Values refetch(tile::RefetchOp op, ValueRange fetched,
                 ValueRange cursor) const override;
  void fill(tile::FillOp op, ValueRange fetched) const override;
  Values round(tile::RoundOp op, Values fetched) const override;

protected:
  /// For copies that bypass the registers, and so can neither transpose nor
  /// convert: calls `copy` with each piece's access and its offset in the slot.
  void forEachPiece(
      ValueRange cursor,
      mlir::function_ref<void(const Access &, const Index &)> copy) const;

  Kernel &kernel;
  std::optional<OperandReader> reader;

private:
  struct Block {
    /// From the thread's first element, along the lines and across them.
    int64_t along, across;
    Value active;
  };

  void listBlocks(tile::LayoutAttr owners);
  OperandWalk::Carry carryOf(const Index &row, int64_t further) const;
  OperandRuns listRuns(Origin origin) const;
  void storeUnit(const Block &block, Values parts, const Index &slot) const;
  void storeTransposed(const Block &block, ValueRange parts,
                       const Index &slot) const;
  bool transposes() const { return tile.isKMajor() && contiguous == ir::Rows; }
  /// The instruction that packs two rounded halves can take them from two
  /// lines, which leaves nothing of the transposition to do.
  bool transposesAsItRounds() const {
    return transposes() && !roundsToTf32 && depth % 2 == 0;
  }
  /// A pair is two words, one above the other, among a thread's fetched ones.
  std::array<int64_t, 2> wordsOfPair(int64_t pair) const;
  void transposePair(Values &words, int64_t pair) const;
  /// The bytes that `elements` take in the tile.
  template <typename Number>
  Number bytesFor(const Number &elements) const {
    int64_t bits = tile.getElementBits();
    return bits < 8 ? elements / (8 / bits) : elements * (bits / 8);
  }

  tile::SharedType tile;
  SwizzledTile layout;
  ir::Group contiguous, stepped;
  /// In elements.
  int64_t unit, depth;
  /// The first row of the last thread.
  int64_t lastRow = 0;
  bool roundsToTf32, rounds = false;
  Index k, firstAlong, firstLine;
  SmallVector<Block> blocks;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_THREADCOPY_H
