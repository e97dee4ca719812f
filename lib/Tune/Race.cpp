#include "Race.h"

#include "gemcut/Support/Error.h"

#include <algorithm>

namespace gemcut {
namespace {

using Candidates = std::vector<const Candidate *>;

/// The challengers that are timed again, with care.
constexpr size_t finalists = 3;
/// A smaller gain may be noise, and would make tables churn.
constexpr double leastGain = 1.01;
/// Some schedules are fast only in a short run. Where the finalists were such,
/// the next get a final of their own if they looked this much faster.
constexpr double promisedGain = 1.1;
constexpr int mostExtraFinals = 4;

class Race {
public:
  Race(Testbed &testbed, const Request &request, const Field &field)
      : testbed(testbed), field(field) {
    Candidates all = field.challengers;
    for (const Candidate *seeded : {field.standard, field.holder})
      if (seeded && !std::ranges::count(all, seeded))
        all.push_back(seeded);
    if (all.empty())
      return;
    arena = testbed.open(request, all);
    for (const Candidate *candidate : all)
      if (passes(*candidate, [&] {
            arena->admit(*candidate);
            return std::string();
          }))
        (isSeeded(candidate) ? seeds : challengers).push_back(candidate);
  }

  RaceResult run() {
    if (!result.lostDevice && challengers.size() > finalists) {
      quick = time(challengers, Arena::Pace::Quick);
      std::ranges::sort(challengers, {}, [&](auto *it) { return quick[it]; });
    }
    while (!result.lostDevice && !result.winner &&
           seeds.size() + challengers.size() > 0)
      runFinal();
    return result;
  }

private:
  bool isSeeded(const Candidate *candidate) const {
    return candidate == field.standard || candidate == field.holder;
  }

  /// `trial` says what is wrong, or throws it.
  bool passes(const Candidate &candidate,
              const std::function<std::string()> &trial) {
    if (result.lostDevice)
      return false;
    std::string failure;
    try {
      failure = trial();
    } catch (const Error &error) {
      // Memory that runs out is not the candidate's doing.
      if (error.kind() != ErrorKind::Fault)
        throw;
      failure = error.what();
      result.lostDevice = testbed.isLost();
    }
    if (!failure.empty())
      result.failures[candidate.schedule] = failure;
    return failure.empty();
  }

  std::map<const Candidate *, double> time(const Candidates &candidates,
                                           Arena::Pace pace) {
    std::vector<double> measured = arena->time(candidates, pace);
    std::map<const Candidate *, double> times;
    for (size_t i = 0; i < candidates.size(); ++i)
      result.times[candidates[i]->schedule] = times[candidates[i]] =
          measured[i];
    return times;
  }

  /// Finds the winner, or drops some candidates.
  void runFinal() {
    Candidates runners = seeds;
    runners.insert(runners.end(), challengers.begin(),
                   challengers.begin() +
                       std::min(finalists, challengers.size()));
    std::map<const Candidate *, double> times =
        time(runners, Arena::Pace::Careful);
    const Candidate *best = std::ranges::min(runners, {}, [&](auto *it) {
      return times[it] * (isSeeded(it) ? 1 : leastGain);
    });
    if (challengers.size() > finalists && extraFinals < mostExtraFinals &&
        quick[challengers[finalists]] * promisedGain < times[best]) {
      ++extraFinals;
      std::erase_if(challengers, [&](const Candidate *it) {
        return it != best && times.contains(it);
      });
      return;
    }
    if ((best == field.holder && field.holderIsVerified) ||
        passes(*best, [&] { return arena->verify(*best); })) {
      result.winner = best;
      result.winnerUs = times[best];
      result.standardUs = times[field.standard];
    }
    std::erase(seeds, best);
    std::erase(challengers, best);
  }

  Testbed &testbed;
  const Field &field;
  std::unique_ptr<Arena> arena;
  /// Those that are still in the race. Seeds always reach the final.
  Candidates seeds, challengers;
  std::map<const Candidate *, double> quick;
  int extraFinals = 0;
  RaceResult result;
};

} // namespace

RaceResult race(Testbed &testbed, const Request &request, const Field &field) {
  return Race(testbed, request, field).run();
}

} // namespace gemcut
