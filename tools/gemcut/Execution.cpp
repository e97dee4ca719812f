#include "Execution.h"

#include "Cases.h"
#include "FileTrial.h"
#include "Inspection.h"
#include "gemcut/Harness/Inspect/Inspect.h"
#include "gemcut/Harness/Peers/RocmTools.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Harness/Simulator/SimulatorDevice.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Support/HostMemory.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Tune/Testbed.h"

#include <algorithm>
#include <cmath>

namespace gemcut::driver {
namespace {

/// What a case's kernels are held against: its problem, or else its function.
class Expected {
public:
  Expected(const Case &subject, const Plan &plan)
      : problem(subject.request.problem), plan(plan) {
    const Request &request = subject.request;
    // A dynamic function of one op has both, and its problem is checked harder.
    if (!request.hasProblem || isVerifiedAsFunction(problem))
      function = importRequest(request, plan.target, request.sizes);
  }

  Trial trial(Verifier &verifier, const TrialOptions &options) const {
    return function ? Trial(verifier, function, plan, options)
                    : Trial(verifier, problem, plan, options);
  }
  bool allowsSample() const {
    return function ? canBeSampled(function, plan) : canBeSampled(problem);
  }
  double multiplyAdds() const {
    return function ? multiplyAddsOf(function) : multiplyAddsOf(problem);
  }

  /// What simulating it costs, in billions of 16-bit multiply-adds.
  double work() const {
    double work = multiplyAdds() * std::max(inputBits() / 16, 1);
    if (function)
      for (const PlanBuffer &buffer : plan.buffers)
        work += 64 * elementsOf(buffer);
    else
      for (const Operand &operand : operandsOf(problem))
        work += 64.0 * std::max(operand.span(), operand.elements());
    return work * 1e-9;
  }

  int inputBits() const {
    return bitsOf(function && !plan.buffers.empty() ? plan.buffers[0].type
                                                    : problem.type);
  }
  /// Of the main output.
  double outputElements() const {
    if (!function)
      return static_cast<double>(operandsOf(problem).back().elements());
    double most = 0;
    for (const PlanBuffer &buffer : plan.buffers)
      if (buffer.role == PlanBuffer::Role::Output ||
          buffer.role == PlanBuffer::Role::InOut)
        most = std::max(most, elementsOf(buffer));
    return most;
  }

private:
  static double elementsOf(const PlanBuffer &buffer) {
    return 8.0 * buffer.bytes / bitsOf(buffer.type);
  }

  const Problem &problem;
  const Plan &plan;
  FunctionGraph function;
};

/// Half a unit of work's worth of tiles.
uint64_t sampleSize(const Plan &plan, double work) {
  double tiles = 0;
  for (const Launch &launch : plan.launches)
    tiles = std::max(tiles, 1.0 * launch.grid[0] * launch.grid[2]);
  double share = work > 0 ? 0.5 / work : 1;
  return std::clamp(std::min(share, 0.25) * tiles, 2.0, 14.0);
}

/// Roughly the memory that simulating `plan` touches. A sampled tile reads both
/// operands along the whole sum, and the least of them if it is square.
double touchedBytes(const Plan &plan, const Expected &expected,
                    std::optional<uint64_t> sampledTiles) {
  double all = 0, largest = 0;
  for (const PlanBuffer &buffer : plan.buffers) {
    all += static_cast<double>(buffer.bytes);
    largest = std::max(largest, static_cast<double>(buffer.bytes));
  }
  // The verifier works on a copy of one buffer at a time.
  if (!sampledTiles)
    return all + largest;
  if (plan.launches.empty())
    return 0;
  double outputs = std::max(expected.outputElements(), 1.0);
  const Dim3 &grid = plan.launches.front().grid;
  double side = std::sqrt(outputs / grid[0] / grid[2]);
  double depth = expected.multiplyAdds() / outputs;
  return std::min(all,
                  *sampledTiles * 2 * side * depth * expected.inputBits() / 8);
}

/// Returns whether the result is right.
bool check(Trial &trial, const LoadedPlan &loaded, Result &result) {
  Verdict verdict = trial.check(loaded);
  result.checked = verdict.checked;
  result.sampled = verdict.sampled;
  result.message = verdict.failure;
  if (!verdict.failure.empty())
    result.status = Result::Status::Fail;
  if (!result.folder.empty())
    trial.saveOperands(result.folder);
  return verdict.failure.empty();
}

void timeRocmBaseline(Gpu &gpu, const Problem &problem, Rival &rival) {
  // The tool must have the GPU to itself.
  gpu.synchronize();
  try {
    ToolTime time = timeWithRocmTool(problem);
    rival = {time.description, Measurement{time.microseconds}};
  } catch (const BaselineUnavailable &reason) {
    rival.description = reason.what();
  }
}

/// `plan` on those of `sets` that have its buffers' names, with a workspace of
/// its own.
Work workOn(Gpu &gpu, const Plan &plan, const BufferSets &sets) {
  struct State {
    LoadedPlan loaded;
    std::vector<DeviceBuffer> workspaces;
    std::vector<DeviceAddress> addresses;
    /// From a place in the plan to a place in a set.
    std::vector<std::pair<size_t, size_t>> shared;
  };
  auto state = std::make_shared<State>(State{LoadedPlan(gpu, plan)});
  std::span<const PlanBuffer> known = sets.buffers();
  for (const PlanBuffer &buffer : plan.buffers) {
    auto match = std::ranges::find(known, buffer.name, &PlanBuffer::name);
    DeviceAddress own = 0;
    if (!buffer.isOperand() || match == known.end())
      own = state->workspaces.emplace_back(gpu, buffer.bytes).address();
    else
      state->shared.emplace_back(state->addresses.size(),
                                 match - known.begin());
    state->addresses.push_back(own);
  }
  return [state](std::span<const DeviceAddress> set) {
    for (auto [inPlan, inSet] : state->shared)
      state->addresses[inPlan] = set[inSet];
    state->loaded.launch(state->addresses);
  };
}

} // namespace

void simulate(const Options &options, const Plan &plan, Result &result) {
  if (hasTensorFiles(options))
    return runOnFiles(options, plan, nullptr, result);
  const Case &subject = result.subject;
  Expected expected(subject, plan);
  double work = expected.work();
  TrialOptions trialOptions = {.seed = subject.seed, .data = subject.data};
  bool isLarge = result.folder.empty() && work > options.wholeLimit;
  if (expected.allowsSample() &&
      (options.check == "sampled" || (options.check == "auto" && isLarge))) {
    trialOptions.sampledWorkgroups = sampleSize(plan, work);
    result.sampled = true;
  }

  bool isChecked = options.check != "none";
  if (isChecked)
    requireHostMemory(
        touchedBytes(plan, expected, trialOptions.sampledWorkgroups));

  // Small cases share the cores better by running side by side.
  unsigned threads = work < 0.1 ? 1 : options.jobs;
  std::unique_ptr<SimulatorDevice> simulator = createSimulator(
      plan.target,
      {.threads = threads, .waveOrderSeed = waveOrderOf(subject.seed)});
  Verifier verifier(*simulator, {.threads = threads});
  Trial trial = expected.trial(verifier, trialOptions);
  if (isChecked && !check(trial, LoadedPlan(*simulator, plan), result))
    return;
  result.matrixInstructions = simulator->counters().matrixInstructions;
  if (options.command == Command::Bench || options.command == Command::Inspect)
    addReports(plan, trial.sizesOnDevice(), options.timeline, result);
  else if (options.command == Command::Run)
    result.estimatedUs = totalMicroseconds(
        inspectPlan(plan, subject.target, trial.sizesOnDevice()));
}

/// What takes turns on one problem's buffers, and where each time goes.
class GpuBench::Contest {
public:
  explicit Contest(const BufferSets &sets) : sets(sets) {}

  void enter(Work work, std::optional<Measurement> &time) {
    works.push_back(std::move(work));
    times.push_back(&time);
  }

  void run(Gpu &gpu, const TimingOptions &options) const {
    std::vector<Timing> timings = timeInterleaved(gpu, sets, works, options);
    for (size_t i = 0; i < times.size(); ++i)
      *times[i] = Measurement{timings[i].medianUs, timings[i].spread()};
  }

  const BufferSets &sets;

private:
  std::vector<Work> works;
  std::vector<std::optional<Measurement> *> times;
};

GpuBench::GpuBench(Gpu &gpu, const Options &options, CompileFunction compiler,
                   const Tunings &tunings)
    : gpu(gpu), options(options), compiler(compiler), tunings(tunings),
      verifier(gpu) {
  if (options.vsVendor)
    vendor = std::make_unique<Vendor>(gpu);
}

void GpuBench::enterBaselines(Contest &contest, Result &result) {
  const Problem &problem = result.subject.request.problem;
  if (const Request &request = result.subject.request; !request.hasProblem) {
    try {
      Baseline baseline = vendor->prepare(
          libraryCallsOf(*request.function, request.sizes), contest.sets);
      result.vendor.description =
          concat(baseline.library, ": ", baseline.algorithm);
      contest.enter(baseline.work, result.vendor.time);
    } catch (const Error &reason) {
      result.vendor.description = reason.what();
    }
    return;
  }
  if (gpu.kind() == Device::Kind::Hip)
    return timeRocmBaseline(gpu, problem, result.vendor);
  auto enter = [&](BaselineRank rank, Rival &rival) {
    try {
      Baseline baseline = vendor->prepare(problem, contest.sets, rank);
      rival.description = concat(baseline.library, ", ", baseline.algorithm);
      contest.enter(baseline.work, rival.time);
    } catch (const BaselineUnavailable &reason) {
      rival.description = reason.what();
    }
  };
  enter(BaselineRank::First, result.vendor);
  if (hasSecondBaseline(problem))
    enter(BaselineRank::Second, result.secondVendor);
}

void GpuBench::enterBare(Contest &contest, Result &result) {
  Problem problem = withoutEpilogue(result.subject.request.problem);
  try {
    if (isVerifiedAsFunction(problem) || problem.constantB)
      throwBadInput("a quantised or constant operand is not timed without its "
                    "epilogue");
    Plan plan;
    withTunedSchedules(
        tunings, {problem}, compileOptionsOf(result.subject),
        [&](const CompileOptions &chosen) { plan = compiler(problem, chosen); },
        {.warn = [&](const std::string &warning) {
          result.bare.description = warning + "; ";
        }});
    LoadedPlan loaded(gpu, plan);
    Verdict verdict =
        Trial(verifier, problem, plan, {.seed = result.subject.seed})
            .check(loaded);
    if (!verdict.failure.empty())
      throw Error(ErrorKind::Fault, verdict.failure);
    if (plan.launches.empty())
      return;
    contest.enter(workOn(gpu, plan, contest.sets), result.bare.time);
    result.bare.description += plan.launches.front().schedule;
  } catch (const Error &error) {
    if (error.kind() != ErrorKind::BadInput)
      throw Error(error.kind(), concat("without its epilogue: ", error.what()));
    result.bare.description = error.what();
  }
}

void GpuBench::execute(const Plan &plan, Result &result) {
  if (hasTensorFiles(options))
    return runOnFiles(options, plan, &gpu, result);
  const Case &subject = result.subject;
  Trial trial =
      Expected(subject, plan)
          .trial(verifier, {.seed = subject.seed, .data = subject.data});
  const Problem &problem = result.subject.request.problem;
  LoadedPlan loaded(gpu, plan);
  if (!check(trial, loaded, result) || options.command == Command::Fuzz)
    return;
  if (plan.launches.empty()) {
    result.time = Measurement();
    return;
  }

  std::vector<DeviceAddress> operands = trial.prepareForTiming();
  loaded.prepare(operands);
  BufferSets sets(gpu, plan.buffers, operands);
  Contest contest(sets);
  contest.enter([&](auto addresses) { loaded.launch(addresses); }, result.time);
  if (options.vsBare && problem.epilogue != Epilogue())
    enterBare(contest, result);
  // A problem's further schedules would only repeat the vendor's search.
  if (vendor && result.subject.rank.value_or(0) == 0)
    enterBaselines(contest, result);
  TimingOptions timing = {.budgetUs = 1000 * options.timeBudgetMs};
  if (options.command == Command::Run)
    timing = {.budgetUs = 2000, .minSamples = 1};
  contest.run(gpu, timing);
}

bool GpuBench::isLost() { return refusesWork(gpu); }

} // namespace gemcut::driver
