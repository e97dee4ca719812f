// read, compare and report: the commands that run nothing.

#include "Cases.h"
#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "gemcut/Driver/Comparison.h"
#include "gemcut/Driver/Records.h"
#include "gemcut/Driver/Report.h"
#include "gemcut/Harness/Readers/Csv.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut::driver {

static std::vector<Result> readResultFile(const std::string &path) {
  return readResults(readFile(path, mostResultBytes), path);
}

/// Gives native fp8 the encoding of --target, or of the target that `run`
/// takes.
static void settleFp8(const Options &options, std::vector<Request> &requests,
                      Console &console) {
  std::string target = options.targets;
  if (!target.empty())
    target = readTarget(target);
  if (target.empty() && std::ranges::any_of(requests, &Request::hasNativeFp8)) {
    target = Devices(options.device).defaultTarget();
    console.remark(concat("gemcut: note: fp8 has the encoding of ", target,
                          "; --target names another chip\n"));
  }
  for (Request &request : requests)
    request = forTarget(std::move(request), target);
}

int runRead(const Options &options) {
  std::vector<Request> requests = readRequests(options);
  Console console;
  settleFp8(options, requests, console);
  console.print("name,count,problem\n");
  int status = 0;
  for (const Request &request : requests) {
    const Problem &problem = request.problem;
    if (request.refusal.empty()) {
      console.print(csvLine(
          std::array{problem.name, concat(problem.count), toString(request)}));
    } else {
      console.remark(concat("gemcut: ", request.refusal, "\n"));
      status = static_cast<int>(ErrorKind::BadInput);
    }
  }
  return status;
}

int runCompare(const Options &options) {
  std::vector<Result> before = readResultFile(options.positionals.at(0));
  std::vector<Result> after = readResultFile(options.positionals.at(1));
  Comparison comparison =
      compareResults(before, after, options.noisePercent / 100);
  Console().print(comparison.text);
  return comparison.broken ? static_cast<int>(ErrorKind::Fault) : 0;
}

int runReport(const Options &options) {
  std::vector<Result> results;
  for (const std::string &path : options.positionals)
    std::ranges::move(readResultFile(path), std::back_inserter(results));
  writeFile(options.report,
            toHtml(results, joinWords(options.positionals, ", ")));
  return 0;
}

} // namespace gemcut::driver
