// An operand that can only be gathered element by element may be worth copying
// first, since the contraction reads each element many times and the copy once.
//
// A matrix is copied as its view shows it, with an aligned pitch. An image is
// copied with its channels last and padded. Where it has few, a row of the
// filter becomes one run of channels, and neighbouring runs overlap:
//
//     copy       r g b 0  r g b 0  r g b 0  r g b 0  r g b 0
//     pixel 0    [--------------------------]
//     pixel 1                      [--------------------------]
//
// Of an operand whose block scales go to the matrix instruction, only those are
// copied. Interleaved, the scales that a lane needs for a step are one load.
//
// Scales and zero points that wgmma's consumers read in each step are
// transposed, so that TMA can bring them. Constant codes of four bits are
// interleaved, as gemcut.prologue describes it.
//
// Both f32 operands can be copied as their pieces, which Pieces.h describes.
//
// A constant operand is copied once, so any gain is enough.

#ifndef GEMCUT_SCHEDULE_REPACKING_H
#define GEMCUT_SCHEDULE_REPACKING_H

#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::schedule {

struct Repacking {
  /// Copies each element of one view to the same place in the other.
  struct Copy {
    ir::View from, to;
    ir::Size elements;
    /// With dynamic sizes, at their hints.
    int64_t bytes = 0;
    unsigned side = 0;
    /// Set where it is of an input of the operand's prologue.
    std::optional<unsigned> input;
    /// Whether it interleaves codes. It then writes words, and `from` finds the
    /// first of each word's bytes; the others follow at every fourth.
    bool interleaves = false;
    /// For those two kinds: how the contraction then reads the copy.
    std::optional<ir::View> read;
    /// Whether it is made once, and so costs no time and no workspace.
    bool isPrepared = false;
    /// Whether it writes a tensor of `elements` for each piece.
    bool cutsIntoPieces = false;
  };

  /// Leaves out the `wanted` operands that need no copy, or cannot have one.
  Repacking(const Contraction &contraction, ir::Repack wanted,
            const target::Chip &chip);

  ir::Repack copied() const;
  /// Whether `views` replace the operands' own.
  bool changesViews() const {
    return llvm::any_of(copies, [](const Copy &copy) { return !copy.read; });
  }
  /// Those that are made at each launch.
  llvm::SmallVector<Copy, 0> repeatedCopies() const;
  int64_t workspaceBytes() const;
  Contraction applyTo(Contraction contraction) const;

  llvm::SmallVector<Copy, 0> copies;
  /// What the contraction reads then. An image's copy changes the digits of k
  /// in both.
  llvm::SmallVector<ir::View, 2> views;
  /// Those of the epilogue operands and the outputs, if they change: in
  /// backward-weight, the image's digits are theirs.
  llvm::SmallVector<ir::View, 0> resultViews;

private:
  void copyOperands(const Contraction &contraction, ir::Repack wanted,
                    const target::Chip &chip);
  std::optional<Copy> copyImage(const Contraction &contraction, unsigned side,
                                int64_t elementBytes, const target::Chip &chip);
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_REPACKING_H
