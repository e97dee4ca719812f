// Collects timings. A pool chooses and compiles the schedules of the problems
// ahead, while the calling thread times those of one.

#include "Nvidia.h"
#include "Subject.h"
#include "Timings.h"

#include "Target/NVIDIA/Schedule/NvidiaRates.h"

#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Runtime/DeviceBuffer.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Tune/Testbed.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/ThreadPool.h"

#include <cmath>
#include <deque>
#include <iostream>
#include <random>

using gemcut::schedule::NvidiaRates;

namespace gemcut::fit {
namespace {

constexpr size_t mostSchedules = 26, leadingSchedules = 5;
/// A schedule that is predicted to be so much slower than the first is not
/// worth its time.
constexpr double mostSlowdown = 2.5;
/// The device time for each, in microseconds.
constexpr double budgetUs = 2500;
constexpr size_t problemsAhead = 6;

/// The kinds of schedule that have rates of their own.
constexpr std::string_view traits[] = {
    "mma=none",      "mma=wgmma",  "repack=left", "repack=right",
    "repack=both",   ",cluster=2", "kcluster=",   "teams=",
    "streamk=",      "taps=",      "async=",      "stores=",
    "loads=",        "patch=",     "halo=",       "repack=pieces",
    "phases=joined", ",split=1,"};

/// The model's first few, its best with and without each trait, and then the
/// first choices of models whose rates and results are disturbed at random. A
/// new fit is then likely to choose a schedule that was timed.
std::vector<std::string> chooseSchedules(std::vector<Kernels> all,
                                         const ModelRecord &record) {
  NvidiaRates rates = NvidiaRates::read(record);
  double limit = all.empty() ? 0 : mostSlowdown * all[0].microseconds(rates);
  std::erase_if(
      all, [&](const Kernels &it) { return it.microseconds(rates) > limit; });
  size_t wanted = std::min(mostSchedules, all.size());

  llvm::SetVector<const Kernels *> chosen;
  for (size_t i = 0; i < std::min(leadingSchedules, wanted); ++i)
    chosen.insert(&all[i]);
  for (std::string_view trait : traits)
    for (bool has : {true, false}) {
      auto first = std::ranges::find(all, has, [&](const Kernels &it) {
        return (it.schedule + ",").find(trait) != std::string::npos;
      });
      if (first != all.end() && chosen.size() < wanted)
        chosen.insert(&*first);
    }

  std::mt19937 random(all.size());
  std::lognormal_distribution<> rateNoise(0, 0.5), timeNoise(0, 0.06);
  while (chosen.size() < wanted) {
    ModelRecord disturbed = record;
    for (ModelParameter &parameter : disturbed.parameters())
      parameter.value *= rateNoise(random);
    NvidiaRates other = NvidiaRates::read(disturbed);
    std::pair<double, const Kernels *> best = {INFINITY, nullptr};
    for (const Kernels &it : all)
      if (!chosen.contains(&it))
        best =
            std::min(best, {it.microseconds(other) * timeNoise(random), &it});
    chosen.insert(best.second);
  }

  std::vector<std::string> schedules;
  schedules.reserve(wanted);
  for (const Kernels *it : chosen)
    schedules.push_back(it->schedule);
  return schedules;
}

/// Of a copy that is far larger than the cache.
int64_t measureGigabytesPerSecond(Gpu &gpu) {
  uint64_t bytes = 4 * gpu.evictionBytes();
  DeviceBuffer from(gpu, bytes), to(gpu, bytes);
  std::vector<std::function<void()>> copies(
      5, [&] { gpu.copy(to.address(), from.address(), bytes); });
  return std::llround(2e-3 * static_cast<double>(bytes) /
                      quantile(gpu.timeSteps(copies), 0.5));
}

class Collector {
public:
  Collector(const std::string &chip, const ModelRecord &record)
      : chip(chip), record(record), gpu(openCudaDevice()),
        testbed(createGpuTestbed(*gpu,
                                 {.ptxas = findPtxas(), .quickUs = budgetUs})),
        pool(llvm::hardware_concurrency(std::max(threadCount(0) - 1, 1U))) {
    if (targetFor(gpu->properties()) != chip)
      throw Error(ErrorKind::NoDevice,
                  concat("the GPU is ", targetFor(gpu->properties()), ", not ",
                         printable(chip)));
  }

  bool run(std::span<const std::string_view> commands, std::ostream &out) {
    out << formatHeader(gpu->name(), measureGigabytesPerSecond(*gpu));
    std::deque<std::shared_future<Batch>> ahead;
    bool timedAll = true;
    for (size_t next = 0, queued = 0; next < commands.size(); ++next) {
      for (; queued < commands.size() && ahead.size() < problemsAhead; ++queued)
        ahead.push_back(pool.async(
            [this, command = commands[queued]] { return start(command); }));
      out << formatProblem(commands[next]) << std::flush;
      try {
        out << formatRows(time(ahead.front().get())) << std::flush;
      } catch (const Error &error) {
        if (testbed->isLost())
          throw;
        std::cerr << printable(commands[next]) << ": " << error.what() << '\n';
        timedAll = false;
      }
      ahead.pop_front();
    }
    return timedAll;
  }

private:
  /// The pool's threads must not throw, so these carry their errors.
  struct Compiled {
    Candidate candidate;
    std::optional<Error> error;
  };
  struct Batch {
    Request request;
    std::vector<std::shared_future<Compiled>> schedules;
    std::optional<Error> error;
  };

  Compiled compileOne(const Problem &problem, const std::string &schedule) {
    try {
      Candidate candidate = {schedule, compile(problem, {.target = chip,
                                                         .schedule = schedule,
                                                         .threads = 1})};
      testbed->assemble(candidate);
      return {std::move(candidate)};
    } catch (const Error &error) {
      return {{schedule}, error};
    }
  }

  Batch start(std::string_view command) {
    Batch batch;
    try {
      Subject subject(command, chip);
      batch.request = subject.request();
      for (const std::string &schedule :
           chooseSchedules(subject.candidates(), record))
        batch.schedules.push_back(
            pool.async([this, problem = batch.request.problem, schedule] {
              return compileOne(problem, schedule);
            }));
    } catch (const Error &error) {
      batch.error = error;
    }
    return batch;
  }

  std::vector<TimedSchedule> time(const Batch &batch) {
    if (batch.error)
      throw Error(*batch.error);
    std::vector<const Candidate *> candidates;
    for (const std::shared_future<Compiled> &future : batch.schedules) {
      const auto &[candidate, error] = future.get();
      if (error)
        std::cerr << toString(batch.request) << " --schedule "
                  << candidate.schedule << ": " << error->what() << '\n';
      else
        candidates.push_back(&candidate);
    }
    if (candidates.empty())
      throwBadInput("no schedule compiles");
    std::unique_ptr<Arena> arena = testbed->open(batch.request, candidates);
    for (const Candidate *candidate : candidates)
      arena->admit(*candidate);
    std::vector<double> times = arena->time(candidates, Arena::Pace::Quick);
    std::vector<TimedSchedule> rows;
    rows.reserve(times.size());
    for (size_t i = 0; i < times.size(); ++i)
      rows.push_back({candidates[i]->schedule, times[i]});
    return rows;
  }

  const std::string &chip;
  const ModelRecord &record;
  std::unique_ptr<Gpu> gpu;
  std::unique_ptr<Testbed> testbed;
  /// Last, so that its threads end before what they use.
  llvm::DefaultThreadPool pool;
};

} // namespace

bool measureOnNvidia(const std::string &chip, const ModelRecord &record,
                     std::string_view problems, std::ostream &out) {
  std::vector<std::string_view> commands;
  for (std::string_view line : splitAt(problems, "\n"))
    if (line = trimSpace(line); !line.empty() && !line.starts_with('#'))
      commands.push_back(line);
  return Collector(chip, record).run(commands, out);
}

} // namespace gemcut::fit
