// Building and taking apart small strings.

#ifndef GEMCUT_SUPPORT_TEXT_H
#define GEMCUT_SUPPORT_TEXT_H

#include "gemcut/Support/Error.h"

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace gemcut {

/// The shortest text that reads back as `value`.
std::string formatReal(double value);

/// Joins strings and numbers.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::string text;
  [[maybe_unused]] auto append = [&text]<typename Part>(const Part &part) {
    if constexpr (std::is_floating_point_v<Part>)
      text += formatReal(part);
    else if constexpr (std::is_integral_v<Part> && !std::is_same_v<Part, char>)
      text += std::to_string(part);
    else
      text += part;
  };
  (append(parts), ...);
  return text;
}

template <typename... Parts>
[[noreturn]] void throwBadInput(const Parts &...parts) {
  throw Error(ErrorKind::BadInput, concat(parts...));
}

std::string joinNumbers(std::span<const int64_t> values,
                        std::string_view separator);
std::string joinWords(std::span<const std::string> words,
                      std::string_view separator);

/// Cuts at each of `separators`, and keeps empty pieces.
std::vector<std::string_view> splitAt(std::string_view text,
                                      std::string_view separators);
std::string_view trimSpace(std::string_view text);
std::string toLower(std::string_view text);

/// `text` with its control characters spelled out, safe for a terminal.
std::string printable(std::string_view text);
/// A user's text for a message: printable, in quotes and cut short.
std::string quote(std::string_view text);
/// `text` as one word that a shell leaves alone.
std::string shellWord(std::string_view text);

/// These take all of `text` or nothing.
std::optional<int64_t> parseInteger(std::string_view text);
std::optional<double> parseReal(std::string_view text);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_TEXT_H
