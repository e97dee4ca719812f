// Command lines, alone or in a file.

#include "OtherTools.h"
#include "TextFile.h"
#include "gemcut/Support/Text.h"

namespace gemcut {
namespace {

using Words = std::span<const std::string>;

bool namesProgram(std::string_view word, std::string_view program) {
  if (word.ends_with(':'))
    word.remove_suffix(1);
  if (word.ends_with(".exe"))
    word.remove_suffix(4);
  return word.substr(word.find_last_of("/\\") + 1) == program;
}

std::vector<Request> readOwnCommand(Words words) {
  std::vector<FlagSyntax> syntax;
  for (const ProblemFlag &flag : problemFlags())
    syntax.push_back({flag.name, !flag.value.empty()});
  return readProblem(words[0], parseFlags(words.subspan(1), syntax, words[0]));
}

/// Nothing if the words are no command. A logger's prefix may come first.
std::vector<Request> readIfCommand(Words words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (namesProgram(words[i], "MIOpenDriver"))
      return readProblem("conv", translateMiopen(words.subspan(i + 1)));
    if (namesProgram(words[i], "hipblaslt-bench"))
      return readProblem("gemm", translateHipblaslt(words.subspan(i + 1)));
    for (const char *tool : {"rocblas-bench", "ckProfiler", "cutlass_profiler"})
      if (namesProgram(words[i], tool))
        throwBadInput("the command lines of ", tool, " are not supported");
  }
  if (words.size() < 2 || !words[1].starts_with('-'))
    return {};
  if (words[0] == "gemm" || (words[0] == "conv" && words[1].starts_with("--")))
    return readOwnCommand(words);
  if (words[0].starts_with("conv"))
    return readProblem("conv", translateMiopen(words));
  return {};
}

} // namespace

std::vector<Request> readCommand(Words words) {
  std::vector<Request> requests = readIfCommand(words);
  if (requests.empty())
    throwBadInput(quote(joinWords(words, " ")),
                  " is no gemm, conv, MIOpenDriver or hipblaslt-bench line");
  return requests;
}

std::vector<Request> readLog(std::string_view bytes,
                             std::string_view fileName) {
  std::string text = decodeText(bytes);
  std::vector<std::string_view> lines = splitAt(text, "\n");
  std::vector<Request> requests;
  for (size_t i = 0; i < lines.size(); ++i) {
    auto number = static_cast<int64_t>(i + 1);
    std::string line(trimSpace(lines[i]));
    if (line.starts_with('#'))
      continue;
    while (line.ends_with('\\') && i + 1 < lines.size()) {
      line.back() = ' ';
      line += trimSpace(lines[++i]);
    }
    size_t first = requests.size();
    try {
      for (Request &request : readIfCommand(splitWords(line)))
        requests.push_back(std::move(request));
    } catch (const Error &error) {
      requests.push_back(refusedRow(fileName, number, line, error.what()));
    }
    for (Request &request : std::span(requests).subspan(first))
      request.problem.name = concat("line_", number);
  }
  if (requests.empty())
    throwBadInput(printable(fileName),
                  " has no gemm, conv, MIOpenDriver or hipblaslt-bench line");
  return requests;
}

} // namespace gemcut
