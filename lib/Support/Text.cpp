#include "gemcut/Support/Text.h"

#include <array>
#include <charconv>

namespace gemcut {
namespace {

template <typename Number>
std::optional<Number> parseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  Number value{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return value;
}

} // namespace

std::string formatReal(double value) {
  std::array<char, 32> digits{};
  return {digits.begin(),
          std::to_chars(digits.begin(), digits.end(), value).ptr};
}

std::string joinNumbers(std::span<const int64_t> values,
                        std::string_view separator) {
  std::vector<std::string> words;
  for (int64_t value : values)
    words.push_back(std::to_string(value));
  return joinWords(words, separator);
}

std::string joinWords(std::span<const std::string> words,
                      std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i)
    text.append(i ? separator : "").append(words[i]);
  return text;
}

std::vector<std::string_view> splitAt(std::string_view text,
                                      std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (true) {
    size_t end = text.find_first_of(separators);
    pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos)
      return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string_view trimSpace(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos)
    return {};
  return text.substr(first, text.find_last_not_of(space) + 1 - first);
}

std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return lower;
}

std::string printable(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string shown;
  for (char letter : text) {
    auto code = static_cast<unsigned char>(letter);
    if (code < 0x20 || code == 0x7f)
      shown += concat("\\x", hex[code / 16], hex[code % 16]);
    else
      shown += letter;
  }
  return shown;
}

std::string quote(std::string_view text) {
  constexpr size_t longest = 80;
  return concat("'", printable(text.substr(0, longest)),
                text.size() > longest ? "...'" : "'");
}

std::string shellWord(std::string_view text) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyz0123456789,.:=_+-/";
  if (!text.empty() && toLower(text).find_first_not_of(plain) == text.npos)
    return std::string(text);
  std::string word = "'";
  for (char letter : text)
    word += letter == '\'' ? R"('"'"')" : concat(letter);
  return word + "'";
}

std::optional<int64_t> parseInteger(std::string_view text) {
  return parseNumber<int64_t>(text);
}

std::optional<double> parseReal(std::string_view text) {
  return parseNumber<double>(text);
}

} // namespace gemcut
