// NumPy's .npy files: little-endian arrays of numbers in C order.

#ifndef GEMCUT_VERIFY_NPY_H
#define GEMCUT_VERIFY_NPY_H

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

/// Throws an Error that says what is wrong with `bytes`.
NpyArray parseNpy(std::string_view bytes);
std::string formatNpy(const NpyArray &array);

} // namespace gemcut

#endif // GEMCUT_VERIFY_NPY_H
