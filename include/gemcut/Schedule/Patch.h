// A thread that takes a rectangle of pixels under all taps loads each input
// once. Four by four pixels under 3x3 taps need 36 inputs, not 144.
//
// A thread's block is a run of indices. So the pixels are renumbered in every
// view, to make each rectangle such a run:
//
//     (n, p, q)   becomes   (n, p / rows, q / columns, p % rows, q % columns)
//
// BlockLoads then finds the inputs that a block's products share.

#ifndef GEMCUT_SCHEDULE_PATCH_H
#define GEMCUT_SCHEDULE_PATCH_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut::schedule {

/// The default is none, and leaves the pixels as they are.
struct Patch {
  /// One of a single pixel. Fails, with the reason, where there can be no
  /// other.
  static llvm::Expected<Patch> of(const Contraction &contraction);

  /// Along the last two digits of the pixels.
  std::array<int64_t, 2> shape = {1, 1};
  /// The operand that the taps slide over.
  unsigned image = 0;
  /// In backward-weight, the pixels are k.
  ir::Dim pixelDim = ir::M, tapDim = ir::K;
  ir::Sizes pixels;

  int64_t size() const { return shape[0] * shape[1]; }
  explicit operator bool() const { return size() > 1; }
  /// The contraction as its kernel sees it. Its shape counts the overhanging
  /// pixels, which are not stored, and no terms of a sum.
  Contraction applyTo(Contraction contraction) const;
};

/// The steps along k that `schedule` takes, or that its slices share.
ir::Size countSteps(const Contraction &contraction,
                    const ir::Schedule &schedule);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_PATCH_H
