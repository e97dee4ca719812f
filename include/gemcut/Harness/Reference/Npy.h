// NumPy's .npy files: little-endian arrays of numbers in C order.

#ifndef GEMCUT_HARNESS_REFERENCE_NPY_H
#define GEMCUT_HARNESS_REFERENCE_NPY_H

#include "gemcut/Support/ElementType.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gemcut {

struct NpyArray {
  /// As NumPy spells it, such as "<f4".
  std::string type;
  std::vector<int64_t> shape;
  std::string data;
};

/// The type in which operands are saved: floats under 32 bits become f32.
std::string npyTypeFor(ElementType type);

/// Where the tensor called `name` is saved. No name leads to another folder.
std::string npyPathFor(const std::string &folder, std::string name);

/// Throws an Error that says what is wrong with `bytes`.
NpyArray parseNpy(std::string_view bytes);
std::string formatNpy(const NpyArray &array);

} // namespace gemcut

#endif // GEMCUT_HARNESS_REFERENCE_NPY_H
