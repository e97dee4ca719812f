#include "Cases.h"

#include "Console.h"
#include "gemcut/Harness/Problems/Random.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>

namespace gemcut::driver {
namespace {

/// A model's weights are in it, as two digits for each byte.
constexpr size_t mostMlirBytes = size_t{16} << 30;

/// Refuses the problem flags that are neither for kernels nor in `names`.
void allowOnly(const Flags &flags, const std::vector<std::string_view> &names,
               std::string_view source) {
  for (const ProblemFlag &flag : problemFlags())
    if (flags.has(flag.name) && flag.scope != ProblemFlag::Scope::Kernel &&
        !std::ranges::count(names, flag.name))
      throwBadInput("--", flag.name, " does not apply to ", source);
}

void allowListFlags(const Flags &flags) {
  std::vector<std::string_view> names =
      splitAt("batch dir layout in-layout filter-layout out-layout flip alpha "
              "beta in-place trans-a trans-b",
              " ");
  using enum ProblemFlag::Scope;
  for (const ProblemFlag &flag : problemFlags())
    if (flag.scope == Type || flag.scope == Prologue || flag.scope == Fused)
      names.push_back(flag.name);
  allowOnly(flags, names, "a suite or a shape list");
}

ProblemFile readByEnding(const std::string &path, const Flags &flags) {
  std::string ending = toLower(splitAt(path, ".").back());
  if (isOneOf(ending, "csv tsv xlsx xls ods"))
    return readCsvFile(readFile(path, mostShapeListBytes), path, flags);
  if (isOneOf(ending, "mlir mlirbc"))
    return {readMlirFunctions(readFile(path, mostMlirBytes), path)};
  if (path == "-")
    return readLog(std::cin, "standard input", flags);
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    std::string cause = std::generic_category().message(errno);
    throwBadInput(
        "cannot read ", printable(path), ": ", cause,
        suggestionFor(path, {operationNames.begin(), operationNames.end()}));
  }
  return readLog(file, path, flags);
}

/// Each once, behind `source`.
void printNotes(const std::vector<Request> &requests, std::string_view source) {
  std::set<std::string_view> printed;
  for (const Request &request : requests)
    for (const std::string &note : request.notes)
      if (printed.insert(note).second)
        Console().remark(concat("gemcut: note: ", source, ": ", note, "\n"));
}

std::vector<Request> readPath(const std::string &path, const Flags &flags) {
  ProblemFile file = readByEnding(path, flags);
  if (file.isShapeList)
    allowListFlags(flags);
  else
    allowOnly(flags, {}, printable(path));
  printNotes(file.requests, path == "-" ? "standard input" : printable(path));
  for (Request &request : file.requests)
    request.model = path == "-" ? "" : path;
  return std::move(file.requests);
}

std::vector<Request> readSources(const Options &options) {
  const std::vector<std::string> &words = options.positionals;
  const Flags &flags = options.problemFlags;
  if (!words.empty() && isOperation(words[0])) {
    if (words.size() > 1)
      throwBadInput(words[0], " does not take ", quote(words[1]));
    if (!options.suites.empty() || !options.foreignLine.empty())
      throwBadInput(words[0], " does not go with --suite or a line behind --");
    return readProblem(words[0], flags);
  }

  std::vector<Request> requests;
  auto append = [&](std::vector<Request> more) {
    std::ranges::move(more, std::back_inserter(requests));
  };
  if (!options.suites.empty()) {
    allowListFlags(flags);
    for (std::string_view suite : splitAt(options.suites, ","))
      append(readSuite(suite, flags));
  }
  for (const std::string &path : words)
    append(readPath(path, flags));
  if (const auto &line = options.foreignLine; !line.empty()) {
    allowOnly(flags, {}, "a line behind --");
    std::vector<Request> read =
        readCommand(line.size() == 1 ? splitWords(line[0]) : line);
    printNotes(read, "the line behind --");
    append(std::move(read));
  }
  return requests;
}

/// `subject` with each of its first `count` schedules.
std::vector<Case> withSchedules(Case subject, int count) {
  std::vector<Case> cases;
  if (count > 0 && subject.request.refusal.empty()) {
    try {
      const auto &function = subject.request.function;
      std::vector<std::string> schedules =
          function ? legalSchedulesMlir(function->source, function->fileName,
                                        compileOptionsOf(subject))
                   : legalSchedules(subject.request.problem,
                                    compileOptionsOf(subject));
      for (int rank = 0; rank < count && rank < std::ssize(schedules); ++rank) {
        cases.push_back(subject);
        cases.back().request.schedule = schedules[rank];
        cases.back().rank = rank;
      }
    } catch (const Error &error) {
      subject.request.refusedText = toString(subject.request);
      subject.request.refusal = error.what();
    }
  }
  if (cases.empty())
    cases.push_back(std::move(subject));
  return cases;
}

} // namespace

std::vector<Request> readRequests(const Options &options) {
  std::vector<Request> requests = readSources(options);
  if (requests.empty())
    throwBadInput("no problem given: name an operation such as gemm, a --suite "
                  "or a file");
  std::erase_if(requests, [&](const Request &request) {
    return request.problem.name.find(options.only) == std::string::npos;
  });
  if (requests.empty())
    throwBadInput("no row's name holds ", quote(options.only));
  for (Request &request : requests)
    applyKernelFlags(options.problemFlags, request);
  return requests;
}

std::vector<Case> listCases(const Options &options,
                            const std::vector<Request> &requests,
                            const std::vector<std::string> &targets) {
  std::vector<std::string_view> parts = splitAt(options.shard, "/");
  int64_t shard = parseInteger(parts[0]).value_or(0);
  int64_t shards = parts.size() == 2 ? parseInteger(parts[1]).value_or(0) : 0;
  if (shard < 1 || shard > shards)
    throwBadInput("--shard takes I/N with I from 1 to N, not ",
                  quote(options.shard));

  DataKind data = parseDataKind(options.data).value_or(DataKind::Ordinary);
  if (data != DataKind::Ordinary &&
      std::ranges::any_of(requests, [](const Request &request) {
        return (request.function && !request.hasProblem) ||
               isVerifiedAsFunction(request.problem);
      }))
    throwBadInput("--data ", options.data,
                  " does not apply to an MLIR function of several ops, or a "
                  "quantised GEMM");

  std::vector<Case> cases;
  int64_t position = 0;
  for (const Request &request : requests)
    for (const std::string &target : targets)
      if (position++ % shards == shard - 1)
        std::ranges::move(
            withSchedules({.request = forTarget(request, target),
                           .target = target,
                           .seed = static_cast<uint64_t>(options.seed),
                           .data = data},
                          options.schedules),
            std::back_inserter(cases));
  return cases;
}

Case randomCase(const Options &options, uint64_t index,
                const std::vector<std::string> &targets) {
  Random random(options.seed, index);
  Case subject = {randomRequest(random), random.pick(targets),
                  static_cast<uint64_t>(random.between(0, 999))};
  subject.request.problem.name = concat("case_", index + 1);
  using enum DataKind;
  subject.data = parseDataKind(options.data)
                     .value_or(std::array{Ordinary, NonFinite, Ordinary,
                                          Extreme}[index % 4]);
  if (isVerifiedAsFunction(subject.request.problem))
    subject.data = Ordinary;
  if (random.oneIn(3))
    return subject;
  subject = random.pick(withSchedules(subject, INT32_MAX));
  subject.rank.reset();
  return subject;
}

CompileOptions compileOptionsOf(const Case &subject) {
  return {.target = subject.target,
          .schedule = subject.request.schedule,
          .splitK = subject.request.splitK,
          .maxWorkspaceBytes = subject.request.maxWorkspaceBytes};
}

} // namespace gemcut::driver
