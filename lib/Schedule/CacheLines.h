// How many cache lines a box of an operand touches.

#ifndef GEMCUT_LIB_SCHEDULE_CACHELINES_H
#define GEMCUT_LIB_SCHEDULE_CACHELINES_H

#include "gemcut/Schedule/Contraction.h"

namespace gemcut::schedule {

class CacheLines {
public:
  CacheLines(const Operand &operand, int64_t lineBytes);

  /// The bytes of those lines, as a mean over the places of such a box. Where
  /// rows share elements, as a convolution's do, each line counts once.
  double bytesOf(const ir::Triple &box) const;
  double linesOf(const ir::Triple &box) const {
    return bytesOf(box) / static_cast<double>(lineBytes);
  }

private:
  struct Digit {
    ir::Group group;
    /// The stride is in bytes. `below` is the product of the group's later
    /// extents.
    int64_t extent, stride, below;
  };
  /// By rising stride.
  llvm::SmallVector<Digit, 8> digits;
  int64_t elementBytes, lineBytes;
};

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_SCHEDULE_CACHELINES_H
