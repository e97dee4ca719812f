// In backward-weight the pixels are k, and each tap has columns of its own. The
// taps of a filter's row meet the same pixels, each from one further on. So a
// step loads a run of pixels once, with a halo of those that the last tap
// adds, and one wgmma finds every tap's columns in it:
//
//     loaded    0  1  2  3  4  5  6  7  8  9
//     tap 0     k0 k1 k2 k3 k4 k5 k6 k7
//     tap 1        k0 k1 k2 k3 k4 k5 k6 k7
//     tap 2           k0 k1 k2 k3 k4 k5 k6 k7
//
// A step is a part of one row of the image, or whole rows. It never reaches
// past a row's end, so no zero fills it up.

#ifndef GEMCUT_SCHEDULE_HALO_H
#define GEMCUT_SCHEDULE_HALO_H

#include "gemcut/Dialect/Gemcut/Schedule.h"
#include "gemcut/Schedule/Contraction.h"

namespace gemcut::schedule {

/// The default is none. The image is the right operand.
struct Halo {
  /// With no tile yet. Fails, with the reason, where taps cannot share one.
  static llvm::Expected<Halo> of(const Contraction &contraction);
  /// Fails, with the reason, where the schedule's tile does not suit.
  llvm::Error fit(const ir::Schedule &schedule);

  /// Of a filter's row, and the pixels by which each moves on.
  int64_t taps = 1, tapStep = 0;
  /// The digits of the image's rows, which end in the taps and the channels,
  /// and those of its pixels.
  ir::Sizes window, pixels;
  /// The channels of one warp group.
  int64_t width = 0;
  /// A step takes a run of pixels from so many rows.
  int64_t run = 0, rows = 1;

  explicit operator bool() const { return taps > 1; }
  /// What a step loads of one row.
  int64_t depth() const { return run + ceilDiv((taps - 1) * tapStep, 8) * 8; }
  /// The contraction as its kernel sees it. The image has a plane for each of
  /// a step's rows, and the output's columns have a warp group's taps together.
  Contraction applyTo(Contraction contraction) const;
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_HALO_H
