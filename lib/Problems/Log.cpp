// Command lines among other lines. A log repeats few commands very often, so
// each spelling is parsed once.

#include "OtherTools.h"
#include "TextFile.h"
#include "gemcut/Support/Text.h"

#include <unordered_map>

namespace gemcut {
namespace {

/// Without the sequences that colour a terminal.
std::string withoutEscapes(std::string_view line) {
  std::string plain;
  for (size_t at = 0; (at = line.find("\x1b[")) != std::string_view::npos;) {
    plain += line.substr(0, at);
    size_t last = line.find_first_not_of("0123456789;?", at + 2);
    line.remove_prefix(last == std::string_view::npos ? line.size() : last + 1);
  }
  return plain += line;
}

class Tally {
public:
  explicit Tally(std::string_view fileName) : fileName(fileName) {}

  void add(const std::string &command, int64_t line) {
    auto found = bySpelling.find(command);
    if (found == bySpelling.end())
      found = remember(command, read(command, line));
    for (size_t index : found->second)
      ++requests[index].problem.count;
  }

  bool isEmpty() const { return requests.empty(); }
  std::vector<Request> take() { return std::move(requests); }

private:
  using Spellings = std::unordered_map<std::string, std::vector<size_t>>;

  /// Where the command's problems are among `requests`.
  std::vector<size_t> read(const std::string &command, int64_t line) {
    std::vector<Request> found;
    try {
      found = readCommands(translateCommand(command));
    } catch (const Error &error) {
      found = {refusedRow(fileName, line, command, error.what())};
    }
    std::vector<size_t> indices;
    for (Request &request : found) {
      auto [entry, isNew] =
          byProblem.try_emplace(toString(request), requests.size());
      indices.push_back(entry->second);
      if (!isNew)
        continue;
      request.problem.name = concat("line_", line);
      request.problem.count = 0;
      requests.push_back(std::move(request));
    }
    requireFewProblems(requests.size(), fileName);
    return indices;
  }

  Spellings::iterator remember(const std::string &command,
                               std::vector<size_t> indices) {
    constexpr size_t mostBytes = size_t{32} << 20, bytesOfEntry = 128;
    rememberedBytes +=
        bytesOfEntry + command.size() + indices.size() * sizeof(size_t);
    if (rememberedBytes > mostBytes) {
      bySpelling.clear();
      rememberedBytes = 0;
    }
    return bySpelling.emplace(command, std::move(indices)).first;
  }

  std::string_view fileName;
  std::vector<Request> requests;
  std::unordered_map<std::string, size_t> byProblem;
  Spellings bySpelling;
  size_t rememberedBytes = 0;
};

} // namespace

ProblemFile readLog(std::istream &stream, std::string_view fileName,
                    const Flags &flags) {
  LineReader reader(stream, fileName);
  Tally tally(fileName);
  // As a log, such a list would lose its names and counts.
  bool isList = false;
  while (std::optional<std::string_view> next = reader.next()) {
    int64_t first = reader.lineNumber();
    std::string line = withoutEscapes(trimSpace(*next));
    isList |= first <= mostRowsAboveHeader && tally.isEmpty() &&
              headsListOfCommands(line);
    if (isList || line.starts_with('#'))
      continue;
    while (line.ends_with('\\')) {
      line.back() = ' ';
      line += withoutEscapes(trimSpace(reader.next().value_or("")));
      reader.requireShort(line, first);
    }
    if (std::string_view command = findCommand(line); !command.empty())
      tally.add(std::string(command), first);
  }
  if (!tally.isEmpty())
    return {tally.take()};
  if (isList && reader.keptBytes().empty())
    throwBadInput(printable(fileName), " is larger than the limit of ",
                  mostShapeListBytes, " bytes");
  if (auto rows = findShapeList(reader.keptBytes(), fileName, flags))
    return {.requests = std::move(*rows), .isShapeList = true};
  throwBadInput(printable(fileName), " has no shape list, no ", knownCommands);
}

} // namespace gemcut
