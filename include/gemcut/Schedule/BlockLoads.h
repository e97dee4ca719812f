// The loads behind a thread's block of an operand, where that block is whole
// digits of the view. Each element then lies a constant distance from the
// block's first, along every axis. Elements at the same distances are loaded
// once, neighbours together, and only those near an edge are checked.

#ifndef GEMCUT_SCHEDULE_BLOCKLOADS_H
#define GEMCUT_SCHEDULE_BLOCKLOADS_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut::schedule {

class BlockLoads {
public:
  /// Nothing, if blocks would carry from one digit into the next.
  static std::optional<BlockLoads> of(const Operand &operand,
                                      const ir::Triple &block);

  /// That the coordinate at `distance` from the first element's is in bounds.
  struct Check {
    unsigned axis = 0;
    int64_t distance = 0;
  };
  using Checks = llvm::SmallVector<Check, 3>;
  struct Load {
    /// In elements, from the block's first.
    ir::SizeSum offset;
    int64_t width = 1;
    Checks checks;
  };
  struct Place {
    int64_t load = 0, lane = 0;
  };

  /// The view of the blocks' first elements.
  const ir::View &origins() const { return firsts; }
  /// Loads are numbered by rising address.
  Load load(int64_t number) const;
  /// Nothing, for an element that no block has in bounds.
  std::optional<Place> find(const ir::Triple &point) const;
  /// Of the view's `terms`. Nothing, for an element that is never one.
  std::optional<Checks> termsAt(const ir::Triple &point) const;

  int64_t countLoads() const;
  int64_t countElements() const;
  int64_t countCheckedLoads() const;

private:
  /// One axis; or, with no `axis`, all those whose bounds and strides are
  /// settled at compile time.
  struct Extent {
    std::optional<unsigned> axis;
    ir::Size stride = 1;
    /// Sorted.
    ir::Integers distances = {0};
    struct Piece {
      int64_t distance = 0, width = 1;
      bool isChecked = false;
    };
    llvm::SmallVector<Piece, 8> pieces;
  };
  enum class Bounds : uint8_t { Inside, Outside, Unknown };

  bool cutDigits(const ir::Triple &block);
  bool listExtents();
  void cutIntoPieces(Extent &extent, int64_t widest);
  int64_t alignmentOf(const Extent &vector, int64_t elementBytes) const;
  Bounds boundsAt(const ir::Axis &ofFirsts, int64_t distance) const;
  ir::Integers digitsOf(ir::Triple point) const;

  ir::View view, firsts;
  /// The values that each digit takes within a block.
  ir::Integers spans;
  /// The last is the one along which loads are vectors.
  llvm::SmallVector<Extent, 0> extents;
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_BLOCKLOADS_H
