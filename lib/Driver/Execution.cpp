#include "Execution.h"

#include "gemcut/Problems/Operands.h"
#include "gemcut/Runtime/LoadedPlan.h"
#include "gemcut/Simulator/SimulatorDevice.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut::driver {
namespace {

/// What simulating `problem` costs, in billions of 16-bit multiply-adds.
double workOf(const Problem &problem) {
  double work =
      multiplyAddsOf(problem) * std::max(bitsOf(problem.type) / 16, 1);
  for (const Operand &operand : operandsOf(problem))
    work += 64.0 * std::max(operand.span(), operand.elements());
  return work * 1e-9;
}

/// Half a unit of work's worth of tiles.
uint64_t sampleSize(const Plan &plan, double work) {
  double tiles = 0;
  for (const Launch &launch : plan.launches)
    tiles = std::max(tiles, 1.0 * launch.grid[0] * launch.grid[2]);
  double share = work > 0 ? 0.5 / work : 1;
  return std::clamp(std::min(share, 0.25) * tiles, 2.0, 14.0);
}

/// Returns whether the result is right.
bool check(Trial &trial, const LoadedPlan &loaded, Result &result) {
  Verdict verdict =
      trial.check([&](auto addresses) { loaded.launch(addresses); });
  result.checked = verdict.checked;
  result.sampled = verdict.sampled;
  result.message = verdict.failure;
  if (!verdict.failure.empty())
    result.status = Result::Status::Fail;
  if (!result.folder.empty())
    trial.saveOperands(result.folder);
  return verdict.failure.empty();
}

} // namespace

void simulate(const Options &options, const Plan &plan, Result &result) {
  const Case &subject = result.subject;
  double work = workOf(subject.request.problem);
  TrialOptions trialOptions = {.seed = subject.seed};
  if (options.check == "sampled" ||
      (options.check == "auto" && result.folder.empty() &&
       work > options.wholeLimit)) {
    trialOptions.sampledWorkgroups = sampleSize(plan, work);
    result.sampled = true;
  }

  // Small cases share the cores better by running side by side.
  unsigned threads = work < 0.1 ? 1 : options.jobs;
  std::unique_ptr<SimulatorDevice> simulator =
      createSimulator(subject.target, {.threads = threads});
  Verifier verifier(*simulator, {.threads = threads});
  LoadedPlan loaded(*simulator, plan);
  Trial trial(verifier, subject.request.problem, plan.buffers, trialOptions);
  if (!check(trial, loaded, result))
    return;
  SimulatorCounters counters = simulator->counters();
  result.estimatedUs = counters.estimatedMicroseconds;
  result.matrixInstructions = counters.matrixInstructions;
}

GpuBench::GpuBench(Gpu &gpu, const Options &options)
    : gpu(gpu), options(options), verifier(gpu) {
  if (!options.peer.empty())
    vendor = std::make_unique<Vendor>(gpu);
}

void GpuBench::execute(const Plan &plan, Result &result) {
  const Problem &problem = result.subject.request.problem;
  LoadedPlan loaded(gpu, plan);
  Trial trial(verifier, problem, plan.buffers, {.seed = result.subject.seed});
  if (!check(trial, loaded, result) || options.command == Command::Fuzz)
    return;
  if (plan.launches.empty()) {
    result.time = Measurement();
    return;
  }

  BufferSets sets(gpu, plan.buffers, trial.prepareForTiming());
  std::vector<Work> contenders = {
      [&](auto addresses) { loaded.launch(addresses); }};
  // A problem's further schedules would only repeat the vendor's search.
  if (vendor && result.subject.rank.value_or(0) == 0) {
    try {
      Peer peer = vendor->prepare(problem, sets);
      contenders.push_back(peer.work);
      result.vendor = concat(peer.library, ", ", peer.algorithm);
    } catch (const PeerUnavailable &reason) {
      result.vendor = reason.what();
    }
  }
  TimingOptions timing = {.budgetUs = 1000 * options.timeBudgetMs};
  if (options.command == Command::Run)
    timing = {.budgetUs = 2000, .minSamples = 1};
  std::vector<Timing> times = timeInterleaved(gpu, sets, contenders, timing);
  result.time = Measurement{times[0].medianUs, times[0].spread()};
  if (times.size() > 1)
    result.vendorTime = Measurement{times[1].medianUs, times[1].spread()};
}

bool GpuBench::isLost() {
  try {
    gpu.synchronize();
    return false;
  } catch (const Error &) {
    return true;
  }
}

} // namespace gemcut::driver
