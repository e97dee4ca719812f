// Repacks a convolution's image: channels last, padded, and where there are
// few, joined with a row of the filter's taps.

#ifndef GEMCUT_LIB_SCHEDULE_IMAGECOPIER_H
#define GEMCUT_LIB_SCHEDULE_IMAGECOPIER_H

#include "gemcut/Schedule/Repacking.h"

namespace gemcut::schedule {

/// In bytes: what strides are multiples of, and the shortest line worth
/// loading.
constexpr int64_t repackedUnitBytes = 16, leastLineBytes = 32;

/// Makes the digit at `position` of k its last, and grows it to `extent` with
/// zeros.
void moveLast(ir::View &view, unsigned position, const ir::Size &extent);

/// Rearranges an image, and to match it the columns of each of `filters`.
class ImageCopier {
public:
  ImageCopier(ir::View &image, llvm::MutableArrayRef<ir::View> filters,
              int64_t elementBytes, llvm::ArrayRef<int64_t> hints)
      : image(image), filters(filters), hints(hints),
        unit(repackedUnitBytes / elementBytes),
        leastLine(leastLineBytes / elementBytes) {}

  /// Whether the channels fill a line with no padding.
  bool fillsLine() {
    return findChannels() && image.extents[ir::Cols][channel.position].evaluate(
                                 hints) >= leastLine;
  }
  std::optional<Repacking::Copy> run();

private:
  bool findChannels();
  void findTaps();
  ir::Size padChannels();
  ir::Size reachOf(const ir::Axis &axis, int64_t multiple);
  Repacking::Copy describeCopy(const ir::Size &paddedChannels);
  void foldFilterWidth(int64_t paddedChannels);

  ir::View &image;
  llvm::MutableArrayRef<ir::View> filters;
  llvm::ArrayRef<int64_t> hints;
  int64_t unit, leastLine;
  /// A position in k, and the axis that it moves.
  struct Digit {
    unsigned position = 0, axis = 0;
  };
  Digit channel;
  /// The taps along a row, if they are to be folded into the channels.
  std::optional<Digit> tap;
};

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_IMAGECOPIER_H
