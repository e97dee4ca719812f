// A guard for recursive parsers, whose stack a deeply nested text overflows.

#ifndef GEMCUT_SUPPORT_NESTING_H
#define GEMCUT_SUPPORT_NESTING_H

#include <string_view>

namespace gemcut {

inline constexpr int mostNesting = 200;

/// Throws BadInput if the brackets and operators of `text`, which is MLIR or
/// JSON, nest deeper than mostNesting. The message starts with `fileName`.
void requireShallow(std::string_view text, std::string_view fileName);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_NESTING_H
