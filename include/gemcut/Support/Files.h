// Whole files. Each function throws an Error with the path and the cause.

#ifndef GEMCUT_SUPPORT_FILES_H
#define GEMCUT_SUPPORT_FILES_H

#include <cstdint>
#include <string>
#include <string_view>

namespace gemcut {

/// Also reads a pipe. Refuses more than `mostBytes`.
std::string readFile(const std::string &path,
                     size_t mostBytes = size_t{1} << 30);

/// Creates the folders above `path`. The file appears whole or not at all.
void writeFile(const std::string &path, std::string_view contents);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_FILES_H
