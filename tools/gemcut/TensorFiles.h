// Between .npy files and the bytes of a plan's buffers.

#ifndef GEMCUT_TOOLS_GEMCUT_TENSORFILES_H
#define GEMCUT_TOOLS_GEMCUT_TENSORFILES_H

#include "gemcut/Harness/Reference/Npy.h"
#include "gemcut/Runtime/Plan.h"

namespace gemcut::driver {

/// In row-major order. Each f64 and each 64-bit integer is exact.
using Elements = std::vector<long double>;

Elements elementsOf(const NpyArray &array);

/// These throw for a buffer of a packed type, or without a layout.
Elements elementsOf(const PlanBuffer &buffer, std::string_view memory);
NpyArray arrayOf(const PlanBuffer &buffer, std::string_view memory);
/// Floats are rounded to the buffer's type, and integers must fit it.
std::string memoryOf(const PlanBuffer &buffer, const Elements &elements);

/// The spacing of a float type at 1, or 0 for an integer type.
double epsilonOf(ElementType type);

} // namespace gemcut::driver

#endif // GEMCUT_TOOLS_GEMCUT_TENSORFILES_H
