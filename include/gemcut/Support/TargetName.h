// How a target is spelled: a chip, then the counts in which a GPU differs from
// that chip's best-known product.
//
//   sm_90                      H100 SXM
//   sm_90:units=114            H100 PCIe
//   gfx942:units=228:dies=6    MI300A
//   sm_89:units=148:shared=227 B200

#ifndef GEMCUT_SUPPORT_TARGETNAME_H
#define GEMCUT_SUPPORT_TARGETNAME_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gemcut {

struct TargetName {
  std::string chip;
  /// SMs, CUs, or RDNA's workgroup processors.
  std::optional<int64_t> units;
  /// Only AMD's chips take it.
  std::optional<int64_t> dies;
  /// Of one workgroup. Only NVIDIA's chips take it.
  std::optional<int64_t> sharedKib;
};

/// Also takes a product's name, such as mi300x, and a target ID's features.
/// Throws BadInput on a malformed count. The chip is not looked up.
TargetName parseTargetName(std::string_view text);
std::string toString(const TargetName &target);

/// The text before the first colon, and the text behind it.
std::string chipOf(std::string_view target);
std::string countsOf(std::string_view target);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_TARGETNAME_H
