// Finding a command in a line, and telling whose it is.

#include "OtherTools.h"
#include "gemcut/Problems/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

struct Tool {
  std::string_view name;
  OwnCommands (*translate)(Words);
};

constexpr Tool tools[] = {{"MIOpenDriver", translateMiopen},
                          {"hipblaslt-bench", translateHipblaslt},
                          {"rocblas-bench", translateRocblas},
                          {"ckProfiler", translateCkProfiler},
                          {"cutlass_profiler", translateCutlassProfiler}};

/// Whether `text` starts with the word `name`, as a shell or a logger writes
/// it.
bool startsWithProgram(std::string_view text, std::string_view name) {
  if (!text.starts_with(name))
    return false;
  text.remove_prefix(name.size());
  if (text.starts_with(".exe"))
    text.remove_prefix(4);
  return text.empty() ||
         std::string_view(" \t:\"'").find(text[0]) != std::string_view::npos;
}

/// Gemcut's, rocMLIR's and bare MIOpenDriver lines name no program.
bool isBareCommand(std::string_view text) {
  if (text.starts_with('-'))
    return text.find(" -k") != std::string_view::npos;
  std::string_view first = text.substr(0, text.find_first_of(" \t"));
  return (first.starts_with("conv") || isOperation(first)) &&
         trimSpace(text.substr(first.size())).starts_with('-');
}

/// Up to a pipe, a redirection, a further command or a comment.
std::vector<std::string> withoutShellTail(Words words) {
  std::vector<std::string> kept;
  for (const std::string &word : words) {
    if (word.find_first_of("|&;<>#") == 0 || word.starts_with("2>") ||
        word.starts_with("1>"))
      break;
    kept.push_back(word);
    if (word.ends_with(';')) {
      kept.back().pop_back();
      break;
    }
  }
  return kept;
}

} // namespace

OwnCommand parseOwnCommand(Words words) {
  if (words.empty() || !isOperation(words[0]))
    throwUnknown("operation", words.empty() ? "" : words[0],
                 {operationNames.begin(), operationNames.end()});
  std::vector<FlagSyntax> syntax;
  for (const ProblemFlag &flag : problemFlags())
    if (flag.appliesTo(words[0]))
      syntax.push_back({flag.name, !flag.value.empty()});
  return {words[0], parseFlags(words.subspan(1), syntax, words[0])};
}

std::string_view findCommand(std::string_view line) {
  // The last mention, since a prefix may hold the program's name too.
  for (const Tool &tool : tools) {
    std::string_view found;
    for (size_t at = line.find(tool.name); at != std::string_view::npos;
         at = line.find(tool.name, at + 1))
      if (startsWithProgram(line.substr(at), tool.name))
        found = line.substr(at);
    if (!found.empty())
      return found;
  }
  // A tuning database has its problem in a column behind the chip's.
  size_t tab = line.find('\t');
  if (isBareCommand(line))
    return line;
  while (tab != std::string_view::npos) {
    line.remove_prefix(tab + 1);
    tab = line.find('\t');
    if (isBareCommand(line.substr(0, tab)))
      return line.substr(0, tab);
  }
  return {};
}

OwnCommands translateCommand(std::string_view command) {
  for (const Tool &tool : tools)
    if (startsWithProgram(command, tool.name))
      return tool.translate(withoutShellTail(splitWords(command.substr(
          std::min(command.find_first_of(" \t"), command.size())))));
  std::vector<std::string> words = withoutShellTail(splitWords(command));
  if (words.size() < 2)
    return {};
  if (words[0].starts_with('-') || words[0].starts_with("convfp8") ||
      words[0].starts_with("convbf8"))
    return translateRocmlir(words);
  // MIOpenDriver has a conv too, whose flags are spelled otherwise.
  bool isOwn = words[0] != "conv" ||
               (words[1].starts_with("--") &&
                std::ranges::none_of(words, [](const std::string &word) {
                  return isOneOf(word, "-c --in_channels --batchsize");
                }));
  if (isOperation(words[0]) && isOwn)
    return {parseOwnCommand(words)};
  if (isOneOf(words[0], "conv convfp16 convbfp16 convint8 convbfp8"))
    return translateMiopen(words);
  return {};
}

void sweep(OwnCommands &commands, std::string_view name,
           const std::vector<std::string> &values) {
  if (commands.size() * values.size() > mostSweptProblems)
    throwBadInput("the line sweeps over more than ", mostSweptProblems,
                  " problems");
  OwnCommands swept;
  for (const OwnCommand &command : commands)
    for (const std::string &value : values)
      swept.emplace_back(command).flags.set(name, value);
  commands = std::move(swept);
}

std::vector<Request> readCommands(const OwnCommands &commands) {
  std::vector<Request> requests;
  for (const auto &[operation, flags] : commands)
    std::ranges::move(readProblem(operation, flags),
                      std::back_inserter(requests));
  return requests;
}

std::vector<Request> readCommand(Words words) {
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), [](const std::string &word) {
    return word.find_first_of(" \t") == std::string::npos ? word
                                                          : shellWord(word);
  });
  std::string line = joinWords(quoted, " ");
  OwnCommands commands = translateCommand(findCommand(line));
  if (commands.empty())
    throwBadInput(quote(line), " is no ", knownCommands);
  return readCommands(commands);
}

} // namespace gemcut
