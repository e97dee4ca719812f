// One thread's share of a tile.copy.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_THREADCOPY_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_THREADCOPY_H

#include "Kernel.h"

namespace gemcut::distribute {

/// Threads own 16-byte units along the factor's contiguous direction. Alignment
/// only decides in how many pieces a unit is loaded. Where that direction is
/// not the ring's, a thread owns a block of units and transposes it.
class ThreadCopy {
public:
  /// `thread` is one of `threads`, a power of two.
  ThreadCopy(Kernel &kernel, unsigned factor, const Index &thread,
             int64_t threads);

  FactorWalk walk(const Tile &tile) const;
  const GlobalBuffer &buffer() const { return tensor.buffer(); }
  int64_t pieceBytes() const { return width * operand.elementBytes; }
  SmallVector<Type> pieceTypes() const;

  /// Each takes one access or value for every piece, in the order of the walk.
  Values load(ArrayRef<Access> accesses) const;
  void store(ValueRange loaded, const Index &slot) const;
  /// For copies that bypass the registers, and so cannot transpose: calls
  /// `copy` with each piece's access and its offset in the slot.
  void forEachPiece(
      ArrayRef<Access> accesses,
      mlir::function_ref<void(const Access &, const Index &)> copy) const;

private:
  /// `depth` units, one above the other.
  struct Block {
    /// From the thread's first element, along the lines and across them.
    int64_t along, across;
    Value active;
  };

  size_t piecesPerBlock() const { return depth * unit / width; }
  void storeTransposed(const Block &block, ValueRange loaded,
                       const Index &slot) const;

  Kernel &kernel;
  unsigned factor;
  const schedule::Operand &operand;
  GlobalTensor tensor;
  SwizzledTile layout;
  ir::Group contiguous;
  bool transposes;
  /// In elements.
  int64_t unit = 1, width = 1, depth = 1;
  Index firstAlong, firstLine;
  SmallVector<Block> blocks;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_THREADCOPY_H
