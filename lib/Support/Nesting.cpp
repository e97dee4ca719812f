#include "gemcut/Support/Nesting.h"

#include "gemcut/Support/Text.h"

#include <algorithm>
#include <array>

namespace gemcut {
namespace {

/// The last position of the string or comment that starts at `at`, or `at`.
size_t skipProse(std::string_view text, size_t at) {
  if (text.substr(at).starts_with("//"))
    return std::min(text.find_first_of("\r\n", at), text.size());
  if (text[at] != '"')
    return at;
  // A string of weights has gigabytes, which find passes quickly.
  do
    at = std::min(text.find('"', at + 1), text.size());
  while (at < text.size() &&
         (at - text.find_last_not_of('\\', at - 1)) % 2 == 0);
  return at;
}

/// Each operator of an affine expression makes its tree deeper.
bool startsWithOperator(std::string_view text) {
  return std::ranges::any_of(
      std::array{"+", "-", "*", "mod", "floordiv", "ceildiv"},
      [&](const char *word) { return text.starts_with(word); });
}

} // namespace

void requireShallow(std::string_view text, std::string_view fileName) {
  constexpr std::string_view openers = "([{<", closers = ")]}>";
  // The closers that are due, each with a + for each operator since its last
  // comma. The > of -> and >= closes nothing.
  std::string due;
  size_t signs = 0;
  for (size_t at = 0; at < text.size(); at = skipProse(text, at) + 1) {
    char letter = text[at];
    if (letter == ',' || letter == ')' || letter == ']')
      due.resize(due.find_last_not_of('+') + 1);
    if (due.ends_with(')') || due.ends_with(']') || due.ends_with('+'))
      due.append(startsWithOperator(text.substr(at)) ? 1 : 0, '+');
    if (size_t kind = openers.find(letter); kind != std::string_view::npos)
      due += closers[kind];
    else if (letter != '+' && due.ends_with(letter) &&
             (letter != '>' || text[at - 1] != '-'))
      due.pop_back();
    else if (letter == '=' && at > 0 && text[at - 1] == '<')
      due.resize(due.size() - due.ends_with('>'));
    if (letter == '-')
      ++signs;
    else if (std::isalnum(static_cast<unsigned char>(letter)))
      signs = 0;
    if (due.size() + signs > mostNesting)
      throwBadInput(printable(fileName), " nests deeper than the limit of ",
                    mostNesting, " levels at byte ", at + 1);
  }
}

} // namespace gemcut
