// gemcut self-test. Each step is a process of its own, so that a fault or a
// hang costs only that step, and the report is saved after each.

#include "Columns.h"
#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "Figures.h"
#include "SelfTestSteps.h"
#include "gemcut/Driver/Records.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Json.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/TargetName.h"
#include "gemcut/Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Program.h"

namespace gemcut::driver {
namespace {

constexpr int reportVersion = 1;
constexpr unsigned mostSeconds = 900;

class TemporaryFile {
public:
  TemporaryFile() {
    if (std::error_code code =
            llvm::sys::fs::createTemporaryFile("gemcut", "txt", name))
      throw std::system_error(code, "cannot create a temporary file");
    remover.setFile(name);
  }
  llvm::StringRef path() const { return name; }
  std::string read() const { return readFile(path().str()); }

private:
  llvm::SmallString<128> name;
  llvm::FileRemover remover;
};

struct Outcome {
  /// Negative if the process did not start, crashed or hung.
  int status = 0;
  std::string log;
  std::vector<Result> results;
};

Outcome runGemcut(const std::string &command, std::string_view problems) {
  TemporaryFile input, output, log;
  writeFile(input.path().str(), problems);
  std::string self = llvm::sys::fs::getMainExecutable("gemcut", nullptr), cause;
  std::vector<llvm::StringRef> words = {self};
  llvm::append_range(words, splitAt(command, " "));
  words.emplace_back("--json");
  if (!problems.empty())
    words.emplace_back("-");
  Outcome outcome = {llvm::sys::ExecuteAndWait(
      self, words, std::nullopt, {input.path(), output.path(), log.path()},
      mostSeconds, 0, &cause)};
  outcome.log = log.read() + cause;
  // A crash may have cut the last line short.
  std::string lines = output.read();
  lines.resize(lines.rfind('\n') + 1);
  if (!lines.empty())
    outcome.results = readResults(lines, "the step's results");
  return outcome;
}

std::string timesOf(std::span<const Result> results) {
  std::vector<std::vector<std::string>> rows = {
      {"  us", "predicted", "vendor", "problem"}};
  for (const Result &result : results)
    if (result.time)
      rows.push_back({"  " + fixed(result.time->microseconds, 1),
                      result.estimatedUs ? fixed(*result.estimatedUs, 1) : "-",
                      result.vendor.time
                          ? fixed(result.vendor.time->microseconds, 1)
                          : "-",
                      toString(result.subject.request.problem)});
  return alignColumns(rows);
}

class SelfTest {
public:
  explicit SelfTest(const Options &options)
      : path(options.report.empty() ? "gemcut-self-test.json"
                                    : options.report) {
    Devices devices(options.device);
    target = devices.defaultTarget();
    const Gpu *gpu = devices.choose(target);
    if (!gpu)
      throw Error(ErrorKind::NoDevice,
                  "self-test needs a GPU: " + devices.whySimulated(target));
    device = deviceWord(gpu);
    report = llvm::json::Object{{"version", reportVersion},
                                {"gemcut", GEMCUT_VERSION},
                                {"gpu", toUtf8(gpu->name())},
                                {"target", target},
                                {"driver", gpu->properties().driverVersion},
                                {"steps", llvm::json::Array()}};
    save();
    console.print(concat(printable(gpu->name()), " (", target, ")\n"));
  }

  bool run(const SelfTestStep &step) {
    if (!step.chips.empty() && !isOneOf(chipOf(target), step.chips))
      return true;
    std::string command =
        concat(step.command, " --device ", device, " --target ", target);
    Outcome outcome = runGemcut(command, step.problems);
    bool isTimed = step.command.starts_with("bench");
    if (isTimed && device == "hip")
      addPredictions(step, outcome);
    record(step, command, outcome);
    console.print(concat(outcome.status == 0 ? "pass  " : "FAIL  ",
                         padded(std::string(step.name), 13, false), step.claim,
                         "\n", isTimed ? timesOf(outcome.results) : ""));
    return outcome.status == 0;
  }

  const std::string path;
  Console console;

private:
  void addPredictions(const SelfTestStep &step, Outcome &timed) const {
    Outcome predicted =
        runGemcut("inspect --check none --target " + target, step.problems);
    timed.log += predicted.log;
    for (auto [result, prediction] :
         llvm::zip(timed.results, predicted.results))
      result.estimatedUs = prediction.estimatedUs;
  }

  void record(const SelfTestStep &step, const std::string &command,
              const Outcome &outcome) {
    llvm::json::Array results;
    for (const Result &result : outcome.results)
      results.push_back(llvm::cantFail(llvm::json::parse(toJson(result))));
    report.getArray("steps")->push_back(
        llvm::json::Object{{"name", std::string(step.name)},
                           {"claim", std::string(step.claim)},
                           {"command", "gemcut " + command},
                           {"exit_status", outcome.status},
                           {"log", toUtf8(outcome.log)},
                           {"results", std::move(results)}});
    save();
  }

  void save() const {
    writeFile(path, llvm::formatv("{0:1}\n",
                                  llvm::json::Value(llvm::json::Object(report)))
                        .str());
  }

  std::string target, device;
  llvm::json::Object report;
};

} // namespace

int runSelfTest(const Options &options) {
  std::vector<std::string> names;
  for (const SelfTestStep &step : selfTestSteps())
    names.emplace_back(step.name);
  for (const std::string &wanted : options.positionals)
    if (!llvm::is_contained(names, wanted))
      throwUnknown("step", wanted, names);

  SelfTest test(options);
  int failed = 0;
  for (const SelfTestStep &step : selfTestSteps())
    if (options.positionals.empty() ||
        llvm::is_contained(options.positionals, step.name))
      failed += !test.run(step);
  test.console.print(concat(failed ? concat(failed, " failed") : "All passed",
                            ". The file to attach to a report is ",
                            printable(test.path), "\n"));
  return failed ? static_cast<int>(ErrorKind::Fault) : 0;
}

} // namespace gemcut::driver
