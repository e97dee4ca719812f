// Runs many cases. Each worker compiles a case and then runs it: on a simulator
// of its own at once, or on the GPU when its turn comes. Results are printed in
// the order of the cases.

#include "Cases.h"
#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "Execution.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <algorithm>
#include <atomic>
#include <set>

namespace gemcut::driver {
namespace {

using enum Result::Status;

std::vector<std::string> readTargets(const Options &options, Devices &devices) {
  std::vector<std::string> known = targetNames(), targets;
  if (options.targets.empty()) {
    std::string target = devices.defaultTarget();
    if (options.command != Command::Fuzz || devices.choose(target))
      return {target};
    for (const std::string &simulated : simulatedTargets())
      if (std::ranges::count(known, simulated))
        targets.push_back(simulated);
    return targets;
  }
  for (std::string_view target : splitAt(options.targets, ",")) {
    if (!std::ranges::count(known, target))
      throwBadInput("unknown target ", quote(target), "; the targets are ",
                    joinWords(known, ", "));
    targets.emplace_back(target);
  }
  return targets;
}

/// Safe as a file name whatever the row is called.
std::string folderName(size_t index, const Case &subject) {
  std::string name = subject.request.problem.name.substr(0, 64);
  for (char &letter : name)
    if (!std::isalnum(static_cast<unsigned char>(letter)) && letter != '-')
      letter = '_';
  std::string number = concat(index + 1);
  number.insert(0, 3 - std::min<size_t>(number.size(), 3), '0');
  return concat(number, name.empty() ? "" : "-", name);
}

void describePlan(const Plan &plan, Result &result) {
  std::set<std::pair<uint32_t, std::string>> kernels;
  for (const Launch &launch : plan.launches) {
    kernels.emplace(launch.binary, launch.kernel);
    result.schedules.push_back(launch.schedule);
  }
  result.kernels = static_cast<int>(kernels.size());
  for (const PlanBuffer &buffer : plan.buffers)
    if (buffer.role == PlanBuffer::Role::Workspace)
      result.workspaceBytes += buffer.bytes;
  if (result.workspaceBytes >
      result.subject.request.maxWorkspaceBytes.value_or(UINT64_MAX))
    throw Error(ErrorKind::Fault,
                concat("the plan's workspace of ", result.workspaceBytes,
                       " bytes is over the cap"));
}

class Sweep {
public:
  Sweep(const Options &options, CompileFunction compiler);
  int run();

private:
  void chooseDevices();
  void runCase(size_t index);
  void process(size_t index, Result &result);
  void finish(size_t index, Result result);
  void report(const Result &result);
  void resumeInNewProcess();

  const Options &options;
  CompileFunction compiler;
  Devices devices;
  std::vector<std::string> targets;
  /// Empty for fuzz, whose workers draw their own.
  std::vector<Case> cases;
  size_t first = 0, count = 0;
  /// By target; null for the simulator.
  std::map<std::string, Gpu *> gpus;
  std::map<Gpu *, GpuBench> benches;
  Table table;
  bool printsTable;

  std::mutex mutex;
  std::condition_variable progressed;
  /// Those of the cases from `first` on, in order; then any that came early.
  std::vector<Result> results;
  std::map<size_t, Result> early;
  /// A case that cost us the GPU moves this up to just behind itself.
  std::atomic<size_t> end = 0;
  std::atomic<size_t> finished = 0;
  std::optional<Console> console;
};

Sweep::Sweep(const Options &options, CompileFunction compiler)
    : options(options), compiler(compiler), devices(options.device),
      printsTable(!options.json && options.emit.empty() &&
                  options.command != Command::Fuzz) {
  std::vector<std::string> stages = stageNames();
  if (!options.emit.empty() && !std::ranges::count(stages, options.emit))
    throwBadInput("unknown stage ", quote(options.emit), "; the stages are ",
                  joinWords(stages, ", "));
  if (options.check == "sampled" && !options.folder.empty())
    throwBadInput("--save needs whole operands, so not --check sampled");

  bool isFuzz = options.command == Command::Fuzz;
  std::vector<Request> requests;
  if (!isFuzz)
    requests = readRequests(options);
  targets = readTargets(options, devices);
  cases = listCases(options, requests, targets);
  end = count = isFuzz ? options.cases : cases.size();
  if (options.from < 1)
    throwBadInput("--from counts from 1");
  first = std::min<size_t>(options.from - 1, count);

  for (const Case &subject : cases)
    table.makeRoomFor(subject.request.problem);
  table.hasVendor = options.vsVendor;
  table.hasBare = options.vsBare;
  table.listsSchedules = options.schedules > 0;
  console.emplace(
      [this] { return concat(first + finished, " of ", count, " done"); });
  if (options.command != Command::Compile)
    chooseDevices();
}

void Sweep::chooseDevices() {
  std::map<std::string, std::vector<std::string>> targetsByDevice;
  for (const std::string &target : targets) {
    Gpu *gpu = gpus[target] = devices.choose(target);
    if (gpu && options.check == "sampled")
      throwBadInput("--check sampled needs --device sim");
    if (!gpu && (options.vsVendor || options.vsBare))
      throw Error(ErrorKind::NoDevice,
                  concat("--vs ", options.vsVendor ? "vendor" : "bare",
                         " needs a GPU, and ", target,
                         " would run on the simulator"));
    if (gpu)
      benches.try_emplace(gpu, *gpu, options, compiler);
    (gpu ? table.hasTimes : table.hasEstimates) = true;
    targetsByDevice[gpu ? concat(gpu->name(), " (", deviceWord(gpu), ")")
                        : "the simulator"]
        .push_back(target);
  }
  for (const auto &[device, names] : targetsByDevice)
    console->remark(concat("gemcut: running ", joinWords(names, ", "), " on ",
                           device, "\n"));
}

void Sweep::process(size_t index, Result &result) {
  const Case &subject = result.subject;
  if (!subject.request.refusal.empty())
    throwBadInput(subject.request.refusal);
  CrashNote note(reproducerOf(result));
  CompileOptions compileOptions = compileOptionsOf(subject);
  compileOptions.verifyEachPass = options.verifyEachPass;
  if (!options.emit.empty()) {
    result.emitted =
        emitStage(subject.request.problem, compileOptions, options.emit);
    return;
  }

  auto start = std::chrono::steady_clock::now();
  Plan plan = compiler(subject.request.problem, compileOptions);
  result.compileMs = std::chrono::duration<double, std::milli>(
                         std::chrono::steady_clock::now() - start)
                         .count();
  describePlan(plan, result);
  if (!options.folder.empty()) {
    result.folder =
        count == 1 ? options.folder
                   : concat(options.folder, "/", folderName(index, subject));
    savePlan(plan, result.folder);
  }
  if (options.command == Command::Compile)
    return;
  Gpu *gpu = gpus.at(subject.target);
  if (!gpu)
    return simulate(options, plan, result);

  {
    std::unique_lock lock(mutex);
    progressed.wait(
        lock, [&] { return first + results.size() == index || index >= end; });
  }
  if (index >= end)
    return;
  GpuBench &bench = benches.at(gpu);
  try {
    bench.execute(plan, result);
  } catch (const Error &) {
    if (bench.isLost())
      end = index + 1;
    throw;
  }
}

void Sweep::runCase(size_t index) {
  if (index >= end)
    return;
  bool isFuzz = options.command == Command::Fuzz;
  Result result = {isFuzz ? randomCase(options.seed, index, targets)
                          : cases[index]};
  if (options.command != Command::Compile)
    result.device = deviceWord(gpus.at(result.subject.target));
  // Every random problem is valid, so to refuse one is to fail.
  auto record = [&](const char *message, bool isRefusal) {
    result.status = isRefusal && !isFuzz ? Refused : Fail;
    result.message = message;
  };
  try {
    process(index, result);
  } catch (const Error &error) {
    record(error.what(), error.kind() == ErrorKind::BadInput);
  } catch (const std::bad_alloc &) {
    record("the problem does not fit in memory", true);
  } catch (const std::exception &error) {
    record(error.what(), false);
  }
  finish(index, std::move(result));
}

void Sweep::finish(size_t index, Result result) {
  std::lock_guard lock(mutex);
  // Waiting workers wake once the lock is free, even if printing throws.
  progressed.notify_all();
  ++finished;
  early.emplace(index, std::move(result));
  while (first + results.size() < end) {
    auto next = early.extract(first + results.size());
    if (!next)
      break;
    results.push_back(std::move(next.mapped()));
    report(results.back());
    results.back().emitted = std::string();
  }
}

void Sweep::report(const Result &result) {
  const Request &request = result.subject.request;
  if (options.json)
    console->print(toJson(result));
  else if (printsTable)
    console->print(table.row(result));
  else if (!result.emitted.empty())
    console->print(
        concat(count > 1 ? concat("// ----- ", toString(request), " --target ",
                                  result.subject.target, "\n")
                         : "",
               result.emitted, result.emitted.ends_with('\n') ? "" : "\n"));

  std::string lead = "gemcut: ";
  if (!request.problem.name.empty() && request.refusal.empty())
    lead += printable(request.problem.name) + ": ";
  if (result.status != Pass)
    console->remark(concat(lead, result.message, "\n"));
  if (result.status == Fail)
    console->remark(concat("  ", reproducerOf(result), "\n"));
  for (auto [name, member] : rivalFields)
    if (const Rival &rival = result.*member;
        !rival.description.empty() && !rival.time)
      console->remark(
          concat(lead, "no ", name, " time: ", rival.description, "\n"));
}

void Sweep::resumeInNewProcess() {
  std::string from = concat(end + 1);
  console->remark(
      concat("gemcut: the fault left the GPU unusable; a new process "
             "goes on from case ",
             from, "\n"));
  console.reset();
  std::string self = llvm::sys::fs::getMainExecutable("gemcut", nullptr);
  std::vector<llvm::StringRef> words = {self};
  words.insert(words.end(), options.words.begin(), options.words.end());
  words.insert(std::ranges::find(words, "--"), {"--from", from});
  llvm::sys::ExecuteAndWait(self, words);
}

int Sweep::run() {
  if (printsTable)
    console->print(table.header());
  parallelFor(count - first, options.jobs, [&](uint64_t i) {
    try {
      runCase(first + i);
    } catch (...) {
      std::lock_guard lock(mutex);
      end = 0;
      progressed.notify_all();
      throw;
    }
  });
  std::string summary =
      options.command == Command::Fuzz ? tallyOf(results) : summaryOf(results);
  if (options.json)
    console->remark(summary);
  else if (options.emit.empty())
    console->print(concat(printsTable ? "\n" : "", summary));
  if (end < count)
    resumeInNewProcess();
  return exitStatusOf(results);
}

} // namespace

int runSweep(const Options &options, CompileFunction compiler) {
  return Sweep(options, compiler).run();
}

} // namespace gemcut::driver
