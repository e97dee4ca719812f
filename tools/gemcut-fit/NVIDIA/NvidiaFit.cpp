// Fits NVIDIA's cost models. Their job is to rank the schedules of one problem,
// so the loss is mostly on the differences among those, and on the regret: the
// time of the model's first choice over that of the fastest timed schedule.

#include "Nvidia.h"
#include "Subject.h"
#include "Timings.h"

#include "Target/NVIDIA/Schedule/NvidiaRates.h"

#include "gemcut/Support/Files.h"
#include "gemcut/Support/Parallel.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <algorithm>
#include <cmath>
#include <ostream>

using gemcut::schedule::NvidiaRates;

namespace gemcut::fit {
namespace {

constexpr unsigned oneInHeldOut = 4;
/// Of a problem's mean error and of its regret, where the errors of its rows
/// about that mean have one.
constexpr double meanWeight = 0.5, regretWeight = 0.5;
/// Errors in the logarithm of time beyond this count only linearly.
constexpr double errorScale = 0.1;
/// The loss takes the regret of a choice at random, which is smooth. A schedule
/// that is predicted to be slower by this share is e times less likely.
constexpr double temperature = 0.03;

/// On the held-out problems.
constexpr double mostRegret = 1.055, mostRegretOfKind = 1.11,
                 mostMedianError = 0.1;

struct Row {
  Kernels kernels;
  double microseconds = 0;
  /// Against the problem's fastest row.
  double logSlowdown = 0;
  /// Those of a problem add up to one.
  double weight = 0;
};

struct Case {
  std::string command;
  std::string_view kind;
  bool isHeldOut = false;
  std::vector<Row> rows;
  double fastest = INFINITY;
};

/// Layers with one filter, and GEMMs with one n and k, are near twins. So are a
/// layer's three directions, and a 1x1 layer and its GEMM.
std::string twinKeyOf(const Problem &whole) {
  Problem problem = membersOf(whole).front();
  auto keyOf = [](int64_t one, int64_t other, int64_t taps) {
    return concat(std::min(one, other), " ", std::max(one, other), " ", taps);
  };
  if (const auto *conv = std::get_if<ConvProblem>(&problem.operation)) {
    int64_t taps = 1;
    for (int64_t size : conv->filter)
      taps *= size;
    return keyOf(conv->c, conv->k, taps);
  }
  const auto &gemm = std::get<GemmProblem>(problem.operation);
  return keyOf(gemm.n, gemm.k, 1);
}

std::string_view kindOf(const Problem &problem, std::span<const Row> rows) {
  if (problem.isQuantized())
    return "Quantised";
  if (std::ranges::any_of(
          rows, [](const Row &row) { return !row.kernels.direct.empty(); }))
    return "Depthwise and thin";
  if (problem.storedType(0) == ElementType::F32 ||
      problem.storedType(0) == ElementType::F64)
    return "f32 and f64";
  if (bitsOf(problem.storedType(0)) != 16 ||
      bitsOf(problem.storedType(1)) != 16)
    return "fp8, i8 and tf32";
  if (problem.epilogue != Epilogue())
    return "Fused epilogues";
  if (const auto *conv = std::get_if<ConvProblem>(&problem.operation))
    return conv->direction == ConvDirection::Forward        ? "Forward"
           : conv->direction == ConvDirection::BackwardData ? "Backward-data"
                                                            : "Backward-weight";
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  return gemm && (gemm->a.leading | gemm->b.leading | gemm->d.leading) % 8 != 0
             ? "GEMMs, unaligned"
             : "GEMMs";
}

Case readCase(const Timings::Problem &timed, const std::string &chip,
              int64_t gigabytesPerSecond) {
  Subject subject(timed.command, chip, gigabytesPerSecond);
  Case result = {timed.command};
  result.rows.reserve(timed.rows.size());
  for (const auto &[schedule, microseconds] : timed.rows) {
    result.rows.push_back({subject.kernelsFor(schedule), microseconds});
    result.fastest = std::min(result.fastest, microseconds);
  }
  // How much slower a slow schedule is matters little.
  double weights = 0;
  for (Row &row : result.rows) {
    row.logSlowdown = std::log(row.microseconds / result.fastest);
    row.weight = std::exp(-2 * row.logSlowdown);
    weights += row.weight;
  }
  for (Row &row : result.rows)
    row.weight /= weights;
  const Problem &problem = subject.request().problem;
  result.kind = kindOf(problem, result.rows);
  result.isHeldOut = isHeldOut(twinKeyOf(problem), oneInHeldOut);
  return result;
}

void addResiduals(std::vector<double> &residuals, const Case &subject,
                  const NvidiaRates &rates) {
  size_t first = residuals.size();
  double mean = 0, least = INFINITY;
  for (const Row &row : subject.rows) {
    double error = std::log(row.kernels.microseconds(rates) / row.microseconds);
    residuals.push_back(error);
    mean += row.weight * error;
    if (row.kernels.isEligible)
      least = std::min(least, error + row.logSlowdown);
  }

  double chances = 0, regret = 0;
  for (size_t i = 0; i < subject.rows.size(); ++i) {
    const Row &row = subject.rows[i];
    double &error = residuals[first + i];
    if (row.kernels.isEligible) {
      double chance = std::exp((least - error - row.logSlowdown) / temperature);
      chances += chance;
      regret += chance * row.logSlowdown;
    }
    error = std::sqrt(row.weight) * softened(error - mean, errorScale);
  }
  residuals.push_back(meanWeight * softened(mean, errorScale));
  // The constant keeps the root smooth where there is no regret.
  if (chances > 0)
    residuals.push_back(regretWeight * std::sqrt(regret / chances + 0.01));
}

/// How the model does on some problems.
struct Score {
  std::vector<double> regrets, errors;
  /// Problems whose first choice among all candidates is none of their rows.
  int untimed = 0;

  double meanRegret() const {
    double sum = 0;
    for (double regret : regrets)
      sum += std::log(regret);
    return std::exp(sum / static_cast<double>(regrets.size()));
  }
};

class NvidiaFit : public Fit {
public:
  NvidiaFit(std::string chip, const std::string &path)
      : chip(std::move(chip)), timings(parseTimings(readFile(path), path)),
        cases(timings.problems.size()) {
    parallelFor(cases.size(), 0, [&](uint64_t i) {
      try {
        cases[i] = readCase(timings.problems[i], this->chip,
                            timings.gigabytesPerSecond);
      } catch (const Error &error) {
        throw Error(error.kind(), concat(printable(path), ": ",
                                         printable(timings.problems[i].command),
                                         ": ", error.what()));
      }
    });
  }

  std::vector<double> residuals(const ModelRecord &record) const override {
    NvidiaRates rates = NvidiaRates::read(record);
    std::vector<double> all;
    for (const Case &subject : cases)
      if (!subject.isHeldOut)
        addResiduals(all, subject, rates);
    return all;
  }

  double priorWeight() const override { return 0.1; }
  bool report(const ModelRecord &record, std::ostream &out) const override;

private:
  bool choosesTimed(const Case &subject, const NvidiaRates &rates) const;

  std::string chip;
  Timings timings;
  std::vector<Case> cases;
};

bool NvidiaFit::choosesTimed(const Case &subject,
                             const NvidiaRates &rates) const {
  double best = INFINITY;
  for (const Row &row : subject.rows)
    if (row.kernels.isEligible)
      best = std::min(best, row.kernels.microseconds(rates));
  return std::ranges::none_of(
      Subject(subject.command, chip, timings.gigabytesPerSecond).candidates(),
      [&](const Kernels &it) {
        return it.isEligible && it.microseconds(rates) < best;
      });
}

bool NvidiaFit::report(const ModelRecord &record, std::ostream &out) const {
  NvidiaRates rates = NvidiaRates::read(record);
  std::vector<int> isUntimed(cases.size());
  parallelFor(cases.size(), 0, [&](uint64_t i) {
    isUntimed[i] = cases[i].isHeldOut && !choosesTimed(cases[i], rates);
  });

  std::map<std::string_view, Score> kinds;
  Score heldOut, training;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case &subject = cases[i];
    const Row &choice =
        *std::ranges::min_element(subject.rows, {}, [&](const Row &row) {
          return std::pair(!row.kernels.isEligible,
                           row.kernels.microseconds(rates));
        });
    auto addTo = [&](Score &score) {
      score.regrets.push_back(choice.microseconds / subject.fastest);
      for (const Row &row : subject.rows)
        score.errors.push_back(
            std::abs(row.kernels.microseconds(rates) / row.microseconds - 1));
      score.untimed += isUntimed[i];
    };
    addTo(subject.isHeldOut ? heldOut : training);
    if (subject.isHeldOut)
      addTo(kinds[subject.kind]);
  }
  if (heldOut.regrets.empty() || training.regrets.empty())
    throwBadInput("there are too few problems to hold some out");

  auto print = [&](std::string_view name, const Score &score) {
    out << llvm::formatv("{0,-20}{1,8}{2,9}{3,8:F3}{4,7:F2}{5,14:P1}{6,9}\n",
                         name, score.regrets.size(), score.errors.size(),
                         score.meanRegret(), quantile(score.regrets, 1),
                         quantile(score.errors, 0.5),
                         &score == &training ? "-" : concat(score.untimed))
               .str();
  };
  out << "Timed on " << printable(timings.device) << "\n"
      << "Held out            Problems  Kernels  Regret  Worst  Median error  "
         "Untimed\n";
  bool passes = heldOut.meanRegret() <= mostRegret &&
                quantile(heldOut.errors, 0.5) <= mostMedianError;
  for (const auto &[kind, score] : kinds) {
    print(kind, score);
    passes &= score.meanRegret() <= mostRegretOfKind;
  }
  print("All", heldOut);
  print("Not held out", training);
  return passes;
}

} // namespace

std::unique_ptr<Fit> createNvidiaFit(const std::string &chip,
                                     const std::string &dataFolder) {
  return std::make_unique<NvidiaFit>(
      chip, concat(dataFolder, "/timings/", chip, ".txt"));
}

} // namespace gemcut::fit
