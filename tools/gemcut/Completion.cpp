// Shell completion. The scripts only ask the program, so they never go stale.
// Where it names nothing, the shell completes a file.

#include "Commands.h"
#include "Console.h"
#include "Lists.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut::driver {
namespace {

using Names = std::vector<std::string>;

constexpr std::pair<std::string_view, std::string_view> scripts[] = {
    {"bash", R"(_gemcut() {
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" completion -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _gemcut gemcut
)"},
    {"zsh", R"zsh(_gemcut() {
  local -a names=(${(f)"$(${~words[1]} completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a names || _files
}
compdef _gemcut gemcut
)zsh"},
    {"fish", R"(function __gemcut_complete
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    $words[1] completion -- $words[2..] "$partial" 2>/dev/null
end
complete -c gemcut -a '(__gemcut_complete)'
)"}};

Names namesOf(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces = splitAt(text, separator);
  return {pieces.begin(), pieces.end()};
}

Names valuesOf(const FlagOutline &flag) {
  if (flag.name == "--target" || flag.name == "--suite")
    return namesIn(flag.name.substr(2) + "s");
  if (isOneOf(flag.value, "TYPE STAGE"))
    return namesIn(toLower(flag.value) + "s");
  if (flag.value == "PROBLEMS")
    return {operationNames.begin(), operationNames.end()};
  if (flag.value.find('|') != std::string::npos)
    return namesOf(flag.value, "|");
  constexpr std::pair<std::string_view, std::string_view> choices[] = {
      {"--vs", "vendor bare"},
      {"--dir", "fwd bwd-data bwd-weight"},
      {"--activation", "relu gelu gelu-erf swish silu clamp"},
      {"--scale-a --scale-b", "scalar vector"},
      {"--layout --in-layout --filter-layout --out-layout", "nhwc nchw gnhwc"}};
  for (auto [flags, values] : choices)
    if (isOneOf(flag.name, flags))
      return namesOf(values, " ");
  return {};
}

/// What may stand in place of the last of `words`.
Names candidatesFor(const Names &words) {
  Names names;
  std::map<std::string, std::vector<FlagOutline>> commands = outlineCommands();
  if (words.size() == 1) {
    names = {"--help", "--version"};
    for (const auto &command : commands)
      names.push_back(command.first);
    return names;
  }
  // Another tool's line follows.
  if (std::count(words.begin(), words.end() - 1, "--"))
    return {};

  const std::vector<FlagOutline> &flags = commands[words[0]];
  for (const FlagOutline &flag : flags)
    if (flag.name == words[words.size() - 2] && !flag.value.empty())
      return valuesOf(flag);
  auto operation = std::find_if(words.begin(), words.end() - 1, isOperation);
  bool hasOperation = operation != words.end() - 1;
  for (const FlagOutline &flag : flags) {
    if (flag.name.empty() && !words.back().starts_with('-'))
      return words.size() == 2 ? valuesOf(flag) : Names();
    if (!flag.name.starts_with("--"))
      continue;
    std::string name = flag.name.substr(2);
    if (!hasOperation || findFlag(name, *operation) ||
        !std::ranges::count(problemFlags(), name, &ProblemFlag::name))
      names.push_back(flag.name);
  }
  return names;
}

/// A line for each. In a list with commas, the last entry is completed.
std::string complete(const Names &words) {
  const std::string &partial = words.back();
  std::string done = partial.substr(0, partial.rfind(',') + 1), lines;
  for (const std::string &name : candidatesFor(words))
    if ((done + name).starts_with(partial))
      lines += concat(done, name, "\n");
  return lines;
}

} // namespace

int runCompletion(const Options &options) {
  if (!options.foreignLine.empty()) {
    Console().print(complete(options.foreignLine));
    return 0;
  }
  std::string shell = joinWords(options.positionals, " ");
  Names shells;
  for (auto [name, script] : scripts) {
    if (shells.emplace_back(name) == shell) {
      Console().print(script);
      return 0;
    }
  }
  throwUnknown("shell", shell, shells);
}

} // namespace gemcut::driver
