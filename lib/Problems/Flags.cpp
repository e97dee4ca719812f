#include "gemcut/Problems/Flags.h"

#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {

void Flags::set(std::string_view name, std::string_view value) {
  values[std::string(name)] = value;
}

std::string Flags::text(std::string_view name,
                        std::optional<std::string_view> fallback) const {
  if (auto found = values.find(name); found != values.end())
    return found->second;
  if (!fallback)
    throwBadInput("--", name, " is required");
  return std::string(*fallback);
}

int64_t Flags::integer(std::string_view name,
                       std::optional<int64_t> fallback) const {
  if (!has(name) && fallback)
    return *fallback;
  std::string word = text(name);
  if (std::optional<int64_t> value = parseInteger(word))
    return *value;
  if (word.size() > 18 && word.find_first_not_of("0123456789", 1) == word.npos)
    throwBadInput("--", name, " ", quote(word), " overflows 64 bits");
  throwBadInput("--", name, " takes a whole number, not ", quote(word));
}

double Flags::real(std::string_view name, double fallback) const {
  if (!has(name))
    return fallback;
  if (std::optional<double> value = parseReal(text(name)))
    return *value;
  throwBadInput("--", name, " takes a number, not ", quote(text(name)));
}

Flags parseFlags(std::span<const std::string> words,
                 std::span<const FlagSyntax> syntax, std::string_view tool) {
  Flags flags;
  for (size_t i = 0; i < words.size(); ++i) {
    std::string_view word = words[i];
    size_t equals = word.find('=');
    std::string_view spelling = word.substr(0, equals);
    auto flag = std::ranges::find_if(syntax, [&](const FlagSyntax &known) {
      if (spelling.starts_with("--"))
        return spelling.substr(2) == known.name;
      return spelling.size() == 2 && spelling[0] == '-' && known.letter &&
             spelling[1] == known.letter;
    });
    if (flag == syntax.end())
      throwBadInput(tool, " has no flag ", quote(spelling));
    if (equals != std::string_view::npos)
      flags.set(flag->name, word.substr(equals + 1));
    else if (!flag->takesValue)
      flags.set(flag->name);
    else if (++i < words.size())
      flags.set(flag->name, words[i]);
    else
      throwBadInput(spelling, " needs a value");
  }
  return flags;
}

std::vector<std::string> splitWords(std::string_view line) {
  std::vector<std::string> words;
  bool inWord = false;
  char openQuote = 0;
  for (char letter : line) {
    if (!openQuote && (letter == ' ' || letter == '\t')) {
      inWord = false;
      continue;
    }
    if (!inWord)
      words.emplace_back();
    inWord = true;
    if (openQuote && letter == openQuote)
      openQuote = 0;
    else if (!openQuote && (letter == '\'' || letter == '"'))
      openQuote = letter;
    else
      words.back() += letter;
  }
  return words;
}

} // namespace gemcut
