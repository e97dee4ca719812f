// Neighbouring pixels of a convolution meet the same inputs, under different
// taps. A run of four pixels under three taps needs six inputs, not twelve:
//
//     input     0  1  2  3  4  5
//     tap 0     p0 p1 p2 p3
//     tap 1        p0 p1 p2 p3
//     tap 2           p0 p1 p2 p3
//
// So the left factor is viewed with one row for each run, and one matrix, or
// plane, for each of a run's inputs. The right factor has a plane for each tap,
// and k loses its digit for the taps. A step copies all planes once, and
// multiplies each pair of them that meets in a pixel.

#ifndef GEMCUT_SCHEDULE_WINDOW_H
#define GEMCUT_SCHEDULE_WINDOW_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut::schedule {

/// The default is no window: one plane of each factor.
struct Window {
  /// The taps that slide along the innermost digit of m, with runs of one
  /// pixel. Fails, with the reason, where a step cannot share their inputs.
  static llvm::Expected<Window> of(const Contraction &contraction);

  int64_t taps = 1;
  /// The pixels of an image's row, and of a run. A row is whole runs.
  int64_t width = 1, run = 1;
  /// The inputs by which a pixel moves on, and a tap.
  int64_t pixelStep = 1, tapStep = 0;
  /// Among the digits of k.
  unsigned tapDigit = 0;

  int64_t planes(unsigned factor) const {
    return factor == 0
               ? (run - 1) * pixelStep + (taps - 1) * std::abs(tapStep) + 1
               : taps;
  }
  /// The pixel of a run that has the input of `plane` under `tap`, if any has.
  std::optional<int64_t> pixelAt(int64_t plane, int64_t tap) const;
  bool sharesInputs() const { return planes(0) < run * taps; }
  /// Whether the last run of a row has pixels beyond the image.
  bool overhangs() const { return width % run != 0; }

  /// The contraction as its kernel sees it: the planes are the last digit of
  /// the factors' batch, and m counts the overhanging pixels.
  Contraction applyTo(Contraction contraction) const;

private:
  int64_t firstPlane() const {
    return std::max<int64_t>(0, (1 - taps) * tapStep);
  }
  ir::View viewInputs(const ir::View &left) const;
  ir::View withOverhang(ir::View flat) const;
};

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_WINDOW_H
