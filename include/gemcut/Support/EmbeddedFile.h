// A file that the build put into the program; see cmake/Embed.cmake.

#ifndef GEMCUT_SUPPORT_EMBEDDEDFILE_H
#define GEMCUT_SUPPORT_EMBEDDEDFILE_H

#include <span>
#include <string_view>

namespace gemcut {

struct EmbeddedFile {
  /// Without its folder and its last extension.
  std::string_view name;
  /// A zero byte follows.
  std::string_view contents;
};

} // namespace gemcut

#endif // GEMCUT_SUPPORT_EMBEDDEDFILE_H
