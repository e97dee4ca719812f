// Runs many cases. Each worker compiles a case and then runs it: on a simulator
// of its own at once, or on the GPU when its turn comes. Results are printed in
// the order of the cases.

#include "Cases.h"
#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "Execution.h"
#include "Interruption.h"
#include "Listing.h"
#include "Tune.h"
#include "gemcut/Driver/Records.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/Sizes.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <algorithm>
#include <atomic>
#include <set>
#include <unistd.h>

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
  for (std::string_view target : splitAt(options.targets, ","))
    targets.push_back(readTarget(target));
  // What is only compiled may be meant for another machine.
  if (options.command != Command::Compile)
    for (std::string &target : targets)
      target = devices.fit(target);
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

/// A function that is one problem at its sizes gets that problem's verifier and
/// baselines, which know the buffers by name.
void applySizes(Plan &plan, Request &request) {
  if (request.sizes.empty())
    request.sizes = plan.dynamic.value().hints;
  plan = withSizes(plan, request.sizes);
  std::optional<Problem> problem = problemAt(*request.function, request.sizes);
  if (!problem)
    return;
  problem->name = request.problem.name;
  request.problem = *problem;
  request.hasProblem = true;
  nameBuffers(plan, *problem);
}

class Sweep {
public:
  Sweep(const Options &options, CompileFunction compiler);
  int run();

private:
  void chooseDevices();
  void runCase(size_t index);
  Plan compileCase(Result &result);
  void process(size_t index, Result &result);
  void finish(size_t index, Result result);
  void runCases();
  void concludeEarly();
  bool resumeInNewProcess();

  const Options &options;
  CompileFunction compiler;
  Tunings tunings;
  Devices devices;
  std::vector<std::string> targets;
  /// Empty for fuzz, whose workers draw their own.
  std::vector<Case> cases;
  size_t first = 0, count = 0;
  /// By target; null for the simulator.
  std::map<std::string, Gpu *> gpus;
  std::map<Gpu *, GpuBench> benches;
  Table table;

  std::mutex mutex;
  std::condition_variable progressed;
  /// The first case that is not yet listed, and those behind it that are done.
  size_t next = 0;
  std::map<size_t, Result> early;
  /// A case that cost us the GPU moves this up to just behind itself.
  std::atomic<size_t> end = 0;
  std::atomic<size_t> finished = 0;
  std::optional<Console> console;
  std::optional<Listing> listing;
};

Sweep::Sweep(const Options &options, CompileFunction compiler)
    : options(options), compiler(compiler), devices(options.device) {
  std::vector<std::string> stages = stageNames();
  if (!options.emit.empty() && !std::ranges::count(stages, options.emit))
    throwUnknown("stage", options.emit, stages);
  if (options.check == "sampled" && !options.folder.empty())
    throwBadInput("--save needs whole operands, so not --check sampled");

  bool isFuzz = options.command == Command::Fuzz;
  std::vector<Request> requests;
  if (!isFuzz)
    requests = readRequests(options);
  targets = readTargets(options, devices);
  tunings = tuningsOf(options);
  cases = listCases(options, requests, targets);
  end = count = isFuzz ? options.cases : cases.size();
  if (count > 1 && !options.timeline.empty())
    throwBadInput("--timeline takes one case, not ", count);
  if (options.from < 1)
    throwBadInput("--from counts from 1");
  if (std::cmp_greater(options.from, std::max<size_t>(count, 1)))
    throwBadInput("--from is ", options.from, ", but the last case is ", count);
  next = first = options.from - 1;

  for (const Case &subject : cases)
    table.makeRoomFor(subject.request.problem);
  for (const std::string &target : targets)
    table.targetWidth = std::max(table.targetWidth, target.size());
  table.hasVendor = options.vsVendor;
  table.hasBare = options.vsBare;
  table.listsSchedules = options.schedules > 0;
  console.emplace(
      [this] { return concat(first + finished, " of ", count, " done"); });
  if (options.command != Command::Compile)
    chooseDevices();
  listing.emplace(options, table, count, *console);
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
                         " would run on the simulator: ",
                         devices.whySimulated(target)));
    if (gpu)
      benches.try_emplace(gpu, *gpu, options, compiler, tunings);
    (gpu ? table.hasTimes : table.hasEstimates) = true;
    targetsByDevice[gpu ? concat(gpu->name(), " (", deviceWord(gpu), ")")
                        : concat("the simulator: ",
                                 devices.whySimulated(target))]
        .push_back(target);
  }
  for (const auto &[device, names] : targetsByDevice)
    console->remark(concat("gemcut: running ", joinWords(names, ", "), " on ",
                           device, "\n"));
}

/// With --emit, the plan is empty.
Plan Sweep::compileCase(Result &result) {
  const Request &request = result.subject.request;
  CompileOptions wishes = compileOptionsOf(result.subject);
  wishes.verifyEachPass = options.verifyEachPass;
  // Several cases keep the cores busy by running side by side.
  wishes.threads = count > 1 ? 1 : options.jobs;
  result.ignoresBuiltInTables = options.ignoresBuiltInTables;
  Plan plan;
  std::optional<CrashNote> note(reproducerOf(result));
  auto compileWith = [&](const CompileOptions &chosen) {
    const auto &function = request.function;
    if (options.emit.empty())
      plan = function
                 ? compileMlir(function->source, function->fileName, chosen)
                 : compiler(request.problem, chosen);
    else
      result.emitted = function
                           ? emitStageMlir(function->source, function->fileName,
                                           chosen, options.emit)
                           : emitStage(request.problem, chosen, options.emit);
  };
  auto announce = [&](const std::string &schedule) {
    result.tunedSchedule = schedule;
    note.emplace(reproducerOf(result));
  };
  auto warn = [&](const std::string &text) {
    console->remark(concat("gemcut: warning: ", text, "\n"));
  };
  withTunedSchedules(tunings, request, wishes, compileWith, {announce, warn});
  return plan;
}

void Sweep::process(size_t index, Result &result) {
  const Case &subject = result.subject;
  if (!subject.request.refusal.empty())
    throwBadInput(subject.request.refusal);
  auto start = std::chrono::steady_clock::now();
  Plan plan = compileCase(result);
  if (!options.emit.empty())
    return;
  result.compileMs = std::chrono::duration<double, std::milli>(
                         std::chrono::steady_clock::now() - start)
                         .count();
  CrashNote note(reproducerOf(result));
  if (!options.folder.empty()) {
    result.folder =
        count == 1 ? options.folder
                   : concat(options.folder, "/", folderName(index, subject));
    savePlan(plan, result.folder);
  }
  if (plan.dynamic || !subject.request.sizes.empty())
    applySizes(plan, result.subject.request);
  describePlan(plan, result);
  if (options.runsAlone)
    keepRunsApart(plan);
  if (options.command == Command::Compile)
    return;
  Gpu *gpu = gpus.at(subject.target);
  if (!gpu)
    return simulate(options, plan, result);

  {
    std::unique_lock lock(mutex);
    progressed.wait(lock, [&] { return next == index || index >= end; });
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
  Result result = {isFuzz ? randomCase(options, index, targets) : cases[index]};
  if (options.command != Command::Compile)
    result.device = deviceWord(gpus.at(result.subject.target));
  // Every random problem is valid, so to refuse one is to fail.
  auto record = [&](const std::string &message, bool isRefusal) {
    result.status = isRefusal && !isFuzz ? Refused : Fail;
    result.message = message;
  };
  try {
    process(index, result);
  } catch (const Error &error) {
    record(error.what(), error.kind() == ErrorKind::BadInput);
    result.isInternalError = error.kind() == ErrorKind::Internal;
  } catch (const std::bad_alloc &) {
    record("the problem does not fit in memory", true);
  } catch (const std::system_error &error) {
    record(error.what(), false);
  } catch (const std::exception &error) {
    record(concat(internalErrorPrefix, error.what()), false);
    result.isInternalError = true;
  }
  finish(index, std::move(result));
}

void Sweep::finish(size_t index, Result result) {
  std::lock_guard lock(mutex);
  // Waiting workers wake once the lock is free, even if printing throws.
  progressed.notify_all();
  ++finished;
  early.emplace(index, std::move(result));
  for (; next < end && early.contains(next); ++next)
    listing->add(std::move(early.extract(next).mapped()));
}

/// The lock is kept, since the process ends while workers are still busy.
void Sweep::concludeEarly() {
  mutex.lock();
  for (auto &[index, result] : early)
    if (index < end)
      listing->add(std::move(result));
  listing->conclude();
  console->remark(concat(
      "gemcut: interrupted after ", first + finished, " of ", count, " cases",
      next < count ? concat("; --from ", next + 1, " goes on") : "", "\n"));
}

void Sweep::runCases() {
  InterruptionWatch watch([this] { concludeEarly(); });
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
}

/// That process gets the results so far. Returns whether it concluded for both.
bool Sweep::resumeInNewProcess() {
  std::string from = concat(end + 1);
  console->remark(
      concat("gemcut: the fault left the GPU unusable; a new process "
             "goes on from case ",
             from, "\n"));
  std::unique_ptr<FILE, int (*)(FILE *)> earlier(std::tmpfile(), std::fclose);
  bool isWritten = earlier != nullptr;
  for (const Result &result : listing->results())
    isWritten = isWritten && std::fputs(toJson(result).c_str(), &*earlier) >= 0;
  if (!isWritten || std::fflush(earlier.get()) != 0) {
    console->remark("gemcut: cannot write a temporary file for it\n");
    return false;
  }
  // It shows the progress from here on, and reads the problems again.
  console.emplace();
  if (std::ranges::count(options.positionals, "-"))
    lseek(STDIN_FILENO, 0, SEEK_SET);

  std::string self = llvm::sys::fs::getMainExecutable("gemcut", nullptr);
  std::string path = concat("/dev/fd/", fileno(earlier.get()));
  std::vector<llvm::StringRef> words = {self};
  words.insert(words.end(), options.words.begin(), options.words.end());
  words.insert(std::ranges::find(words, "--"),
               {"--from", from, "--earlier-results", path});
  auto status = static_cast<ErrorKind>(llvm::sys::ExecuteAndWait(self, words));
  return status == ErrorKind::Fault || status == ErrorKind::Internal;
}

int Sweep::run() {
  runCases();
  if (end == count || !resumeInNewProcess())
    listing->conclude();
  return exitStatusOf(listing->results());
}

} // namespace

int runSweep(const Options &options, CompileFunction compiler) {
  return Sweep(options, compiler).run();
}

} // namespace gemcut::driver
