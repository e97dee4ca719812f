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
    /// Set where it is of the operand's scales: their view of the copy.
    std::optional<ir::View> scales;
    /// Whether it is made once, and so costs no time and no workspace.
    bool isPrepared = false;
  };

  /// Leaves out the `wanted` operands that need no copy, or cannot have one.
  Repacking(const Contraction &contraction, ir::Repack wanted,
            const target::Chip &chip);

  ir::Repack copied() const {
    return static_cast<ir::Repack>(int{copies[0].has_value()} +
                                   2 * int{copies[1].has_value()});
  }
  /// Whether `views` replace the operands' own.
  bool changesViews() const {
    return llvm::any_of(copies,
                        [](const auto &copy) { return copy && !copy->scales; });
  }
  /// Those that are made at each launch.
  llvm::SmallVector<Copy, 0> repeatedCopies() const;
  int64_t workspaceBytes() const;
  Contraction applyTo(Contraction contraction) const;

  std::array<std::optional<Copy>, 2> copies;
  /// What the contraction reads then. An image's copy changes the digits of k
  /// in both.
  llvm::SmallVector<ir::View, 2> views;
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_REPACKING_H
