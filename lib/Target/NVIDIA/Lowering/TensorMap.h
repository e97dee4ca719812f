// A TMA descriptor, and the coordinates of its boxes.

#ifndef GEMCUT_LIB_TARGET_NVIDIA_LOWERING_TENSORMAP_H
#define GEMCUT_LIB_TARGET_NVIDIA_LOWERING_TENSORMAP_H

#include "Conversion/TileToLLVM/Kernel.h"

#include "gemcut/Schedule/TensorCopy.h"

namespace gemcut::lowering::hopper {

class TensorMap {
public:
  struct Coordinates {
    Values corner;
    /// In im2col mode: the filter tap, as 16-bit offsets.
    Values offsets;
  };

  /// Adds the descriptor to the kernel's arguments. With `lines`, each launch
  /// works out the number of lines in a box.
  TensorMap(Kernel &kernel, schedule::TensorCopy copy,
            const schedule::Operand &operand, bool roundsToTf32 = false,
            const std::optional<Formula> &lines = {});

  Value descriptor() const { return pointer; }
  ArrayRef<ir::Size> extents(ir::Group group) const {
    return copy.view.extents[group];
  }
  Digits split(ir::Group group, const Index &number) const {
    return splitDigits(e.radices(extents(group)), number);
  }
  /// For the box whose first element has these digits.
  Coordinates coordinatesAt(const std::array<Digits, 3> &digits) const;

private:
  Emitter &e;
  schedule::TensorCopy copy;
  Value pointer;
};

} // namespace gemcut::lowering::hopper

#endif // GEMCUT_LIB_TARGET_NVIDIA_LOWERING_TENSORMAP_H
