// The commands tune and merge.

#include "Tune.h"

#include "Cases.h"
#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "Figures.h"
#include "TuneRow.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Tune/Tuner.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <algorithm>
#include <atomic>
#include <chrono>

namespace gemcut::driver {
namespace {

using enum Result::Status;

std::string targetToTune(const Options &options, Devices &devices) {
  if (options.targets.empty())
    return devices.defaultTarget();
  if (options.targets.find(',') != std::string::npos)
    throwBadInput("tune takes one target, not ", quote(options.targets));
  return devices.fit(readTarget(options.targets));
}

std::string readPtxas(const std::string &wish) {
  if (wish.empty() || wish == "none")
    return wish.empty() ? findPtxas() : "";
  if (!llvm::sys::fs::can_execute(wish))
    throwBadInput("--ptxas takes a program's path or none, not ", quote(wish));
  return wish;
}

class TuneCommand {
public:
  TuneCommand(const Options &options, CompileFunction compiler)
      : options(options), compiler(compiler), devices(options.device),
        ptxas(readPtxas(options.ptxas)) {
    std::vector<Request> requests = readRequests(options);
    target = targetToTune(options, devices);
    cases = listCases(options, requests, {target});
    gpu = devices.choose(target);
    if (!gpu && options.device != "sim")
      throw Error(
          ErrorKind::NoDevice,
          concat("tune needs a GPU to time on, and ", target,
                 " would run on the simulator: ", devices.whySimulated(target),
                 ". With --device sim, it ranks by predicted times"));
    listRows();
    updateTuningFile(path, {});
    console.emplace(
        [this] { return concat(compiled.load(), " candidates compiled"); });
  }

  int run() {
    console->remark(gpu ? concat("gemcut: tuning on ", gpu->name(), " (",
                                 deviceWord(gpu), ")\n")
                        : concat("gemcut: tuning for ", target,
                                 " by prediction; no time is measured\n"));
    if (!options.json && !options.shownRows)
      console->print(TuneRow::header(nameWidth, !gpu));
    auto seed = static_cast<uint64_t>(options.seed);
    std::unique_ptr<Testbed> testbed =
        gpu ? createGpuTestbed(*gpu, {seed, ptxas})
            : createSimulatorTestbed(target, seed);
    if (!tune(tasks, *testbed, tunerOptions()))
      return resumeInNewProcess();
    showTasklessUpTo(rows.size());
    conclude();
    if (counts[Fail])
      return static_cast<int>(ErrorKind::Fault);
    return counts[Refused] ? static_cast<int>(ErrorKind::BadInput) : 0;
  }

private:
  /// A dispatch to tune, or a case that has none.
  struct Row {
    const Case *subject;
    std::optional<size_t> task;
    /// Among other rows of its case.
    bool isOneOfSeveral = false;
  };

  void listRows() {
    std::vector<std::vector<TuningTask>> tasksOfCase(cases.size());
    parallelFor(cases.size(), options.jobs, [&](uint64_t i) {
      Request &request = cases[i].request;
      if (!request.sizes.empty())
        throwBadInput("tune takes no --sizes: schedules are for a function's "
                      "gemcut.hint");
      if (!request.refusal.empty())
        return;
      try {
        CompileOptions wishes = compileOptionsOf(cases[i]);
        tasksOfCase[i] =
            tasksFor(request, wishes, listDispatches(request, wishes));
      } catch (const Error &error) {
        if (error.kind() != ErrorKind::BadInput)
          throw;
        request.refusedText = toString(request);
        request.refusal = error.what();
      }
    });
    for (size_t i = 0; i < cases.size(); ++i) {
      if (tasksOfCase[i].empty())
        rows.push_back({&cases[i]});
      for (TuningTask &task : tasksOfCase[i]) {
        rowOfTask.push_back(rows.size());
        rows.push_back({&cases[i], tasks.size(), tasksOfCase[i].size() > 1});
        tasks.push_back(std::move(task));
      }
    }
    for (const Row &row : rows)
      nameWidth =
          std::clamp<size_t>(describe(row, {}).name().size(), nameWidth, 32);
  }

  TuneRow describe(const Row &row, const TuningOutcome &outcome) const {
    return {*row.subject, outcome, row.task ? &tasks[*row.task] : nullptr,
            row.isOneOfSeveral};
  }

  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
        .count();
  }

  std::string reproducer(Request request, const CompileOptions &wishes) const {
    request.schedule = wishes.schedule;
    return concat("gemcut run ", printable(toString(request)), " --target ",
                  wishes.target, " --device ", deviceWord(gpu),
                  " --no-built-in-tables",
                  options.seed ? concat(" --seed ", options.seed) : "");
  }

  TunerOptions tunerOptions() {
    TunerOptions tuner = {.tablePath = path, .threads = options.jobs};
    tuner.rank = [](const TuningTask &task) {
      return listSchedules(task.request, task.options, task.dispatch);
    };
    if (options.budget) {
      tuner.isOverBudget = [this] { return seconds() >= *options.budget; };
      tuner.candidates = INT64_MAX;
    }
    tuner.candidates = options.candidates.value_or(tuner.candidates);
    tuner.compile = [this](const Request &request,
                           const CompileOptions &wishes) {
      CrashNote note(reproducer(request, wishes));
      ++compiled;
      if (const auto &function = request.function)
        return compileMlir(function->source, function->fileName, wishes);
      return compiler(request.problem, wishes);
    };
    tuner.report = [this](size_t task, const TuningOutcome &outcome) {
      showTasklessUpTo(rowOfTask[task]);
      showNext(outcome);
    };
    tuner.complain = [this](const TuningTask &task, const std::string &schedule,
                            const std::string &failure) {
      console->remark(
          concat("gemcut: ", failure, "\n  ",
                 reproducer(task.request, task.optionsFor(schedule)), "\n"));
    };
    return tuner;
  }

  void showTasklessUpTo(size_t end) {
    while (next < end)
      showNext(
          {.isComplete = true, .refusal = rows[next].subject->request.refusal});
  }

  void showNext(const TuningOutcome &outcome) {
    TuneRow row = describe(rows[next++], outcome);
    if (row.status() == Pass && !outcome.isComplete &&
        outcome.tuning.tried == 0) {
      ++unreached;
      return;
    }
    ++counts[row.status()];
    if (row.gain())
      gains.add(*row.gain());
    // An earlier process has shown the first rows.
    if (next <= options.shownRows.value_or(0))
      return;
    console->print(options.json ? row.json(deviceWord(gpu))
                                : row.text(nameWidth));
    if (row.status() != Pass && outcome.failures.empty())
      console->remark(concat("gemcut: ", row.message(), "\n"));
  }

  void conclude() {
    std::string text = concat(
        counts[Pass], " passed, ", counts[Fail], " failed, ", counts[Refused],
        " refused",
        unreached ? concat(", ", unreached, " not reached within the budget")
                  : "",
        "; ", compiled.load(), " candidates in ", fixed(seconds(), 1),
        " s; the table is ", printable(path), "\n");
    if (gains.count)
      text += concat("default over tuned: ", gains.describe(3), "\n");
    options.json ? console->remark(text) : console->print("\n" + text);
  }

  int resumeInNewProcess() {
    console->remark("gemcut: the fault left the GPU unusable; a new process "
                    "goes on without that schedule\n");
    console.reset();
    std::vector<std::string> words = options.words,
                             more = {"--shown-rows",
                                     concat(std::max(
                                         next, options.shownRows.value_or(0)))};
    if (options.budget)
      more.insert(
          more.end(),
          {"--budget", fixed(std::max(*options.budget - seconds(), 0.0), 3)});
    words.insert(std::ranges::find(words, "--"), more.begin(), more.end());
    words.insert(words.begin(),
                 llvm::sys::fs::getMainExecutable("gemcut", nullptr));
    llvm::sys::ExecuteAndWait(
        words[0], std::vector<llvm::StringRef>(words.begin(), words.end()));
    return static_cast<int>(ErrorKind::Fault);
  }

  const std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
  const Options &options;
  CompileFunction compiler;
  const std::string path = options.table.empty() ? "tuning.txt" : options.table;
  Devices devices;
  const std::string ptxas;
  std::string target;
  /// Null where times are predicted.
  Gpu *gpu = nullptr;
  std::vector<Case> cases;
  std::vector<Row> rows;
  std::vector<TuningTask> tasks;
  std::vector<size_t> rowOfTask;
  size_t nameWidth = 4;

  /// The first row that is not yet shown.
  size_t next = 0;
  std::map<Result::Status, int> counts;
  int unreached = 0;
  GeometricMean gains;
  std::atomic<int64_t> compiled = 0;
  std::optional<Console> console;
};

} // namespace

Tunings tuningsOf(const Options &options) {
  return {options.table.empty() ? TuningTable()
                                : readTuningTable(options.table),
          !options.ignoresBuiltInTables};
}

int runTune(const Options &options, CompileFunction compiler) {
  return TuneCommand(options, compiler).run();
}

int runMerge(const Options &options) {
  TuningTable all;
  for (const std::string &path : options.positionals)
    all.merge(readTuningTable(path));
  size_t entries = updateTuningFile(options.table, all).entries.size();
  Console().print(concat(printable(options.table), " has ", entries,
                         entries == 1 ? " entry\n" : " entries\n"));
  return 0;
}

} // namespace gemcut::driver
