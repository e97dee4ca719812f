// Where a right kernel's matrix instructions depart from IEEE arithmetic.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_MATRIXUNIT_H
#define GEMCUT_LIB_HARNESS_REFERENCE_MATRIXUNIT_H

#include "gemcut/Harness/Problems/Problem.h"
#include "gemcut/Runtime/Device.h"

namespace gemcut::verify {

struct MatrixUnit {
  /// The type of operand that is rounded to nearest before it is multiplied,
  /// and the digits that it keeps: TF32, or f16 that gfx90a multiplies as bf16.
  std::optional<ElementType> roundedType;
  int roundedDigits = 0;
  /// Without this, some results may come from the unrounded operands.
  bool alwaysRounds = false;
  /// An operand below this type's normal numbers may be read as zero.
  std::optional<ElementType> flushedType;
  /// RDNA3's WMMA can miss a sum that f32 could hold.
  bool hasInexactAdder = false;
  /// What attention's weights are rounded to, if that is not its inputs' type.
  std::optional<ElementType> weightType;
};

/// `schedules` has one for each launch, or none for another library's kernels.
MatrixUnit matrixUnitOf(const Problem &problem, const Device &device,
                        std::span<const std::string> schedules);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_MATRIXUNIT_H
