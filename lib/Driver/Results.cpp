#include "gemcut/Driver/Results.h"

#include "gemcut/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gemcut {
namespace {

using enum Result::Status;

const char *toString(Result::Status status) {
  return status == Pass ? "pass" : status == Fail ? "fail" : "refused";
}

std::string fixed(double value, int decimals) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*f", decimals, value);
  return text;
}

/// Counts characters, not bytes.
std::string padded(const std::string &text, size_t width, bool alignRight) {
  size_t length = std::ranges::count_if(
      text, [](char byte) { return (byte & 0xc0) != 0x80; });
  std::string space(width - std::min(width, length), ' ');
  return (alignRight ? space + text : text + space) + "  ";
}

struct Cells {
  std::string name, target, status, compileMs, estimate, time, rate, vendorTime,
      ratio, problem;
};

std::string layOut(const Table &table, const Cells &cells) {
  std::string line = padded(cells.name, table.nameWidth, false) +
                     padded(cells.target, 7, false) +
                     padded(cells.status, table.hasEstimates ? 14 : 7, false) +
                     padded(cells.compileMs, 10, true);
  if (table.hasEstimates)
    line += padded(cells.estimate, 12, true);
  if (table.hasTimes)
    line += padded(cells.time, 10, true) + padded(cells.rate, 7, true);
  if (table.hasVendor)
    line += padded(cells.vendorTime, 10, true) + padded(cells.ratio, 11, true);
  return line + cells.problem + "\n";
}

double vendorOverOurs(const Result &result) {
  return result.vendorTime->microseconds / result.time->microseconds;
}

bool hasRatio(const Result &result) {
  return result.time && result.vendorTime && result.time->microseconds > 0 &&
         result.vendorTime->microseconds > 0;
}

double teraflops(const Result &result) {
  double microseconds = result.time->microseconds;
  return microseconds > 0
             ? 2e-6 * multiplyAddsOf(result.subject.request.problem) /
                   microseconds
             : 0;
}

struct GeometricMean {
  double logs = 0;
  int count = 0;

  void add(double value) {
    logs += std::log(value);
    ++count;
  }
  std::string text() const {
    return concat(fixed(std::exp(logs / count), 2), "x (geometric mean of ",
                  count, ")");
  }
};

std::string_view kindOf(const Problem &problem) {
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  return conv ? toString(conv->direction) : "gemm";
}

struct TargetTotals {
  int problems = 0;
  double estimated = 0, ours = 0, oursBesideVendor = 0, vendor = 0;
  GeometricMean ratio, firstOverBest;
  std::map<std::string_view, GeometricMean> ratioByKind;

  void add(const Result &result) {
    const Problem &problem = result.subject.request.problem;
    auto count = static_cast<double>(problem.count);
    ++problems;
    estimated += count * result.estimatedUs.value_or(0);
    ours += result.time ? count * result.time->microseconds : 0;
    if (!hasRatio(result))
      return;
    oursBesideVendor += count * result.time->microseconds;
    vendor += count * result.vendorTime->microseconds;
    ratio.add(vendorOverOurs(result));
    ratioByKind[kindOf(problem)].add(vendorOverOurs(result));
  }

  std::string text(const std::string &target) const {
    std::string lines;
    auto line = [&](const auto &...parts) {
      lines += concat(target, ": ", parts..., "\n");
    };
    std::string total = concat("total of ", problems, " weighted by count: ");
    if (estimated > 0 && problems > 1)
      line(total, fixed(estimated, 1), " us (the simulator's estimate)");
    if (ours > 0 && problems > 1)
      line(total, fixed(ours, 1), " us");
    if (ratio.count) {
      line("vendor over ours: ", ratio.text(), "; weighted by count ",
           fixed(vendor, 1), " us over ", fixed(oursBesideVendor, 1), " us");
      if (ratioByKind.size() > 1)
        for (const auto &[kind, mean] : ratioByKind)
          line("vendor over ours, ", kind, ": ", mean.text());
    }
    if (firstOverBest.count)
      line("first schedule's time over the best one's: ", firstOverBest.text());
    return lines;
  }
};

double microsecondsOf(const Result &result) {
  return result.time ? result.time->microseconds
                     : result.estimatedUs.value_or(0);
}

/// `results` starts with a problem's first schedule.
double bestMicroseconds(std::span<const Result> results) {
  double best = microsecondsOf(results[0]);
  for (size_t i = 1; i < results.size() && results[i].subject.rank > 0; ++i)
    if (results[i].status == Pass)
      best = std::min(best, microsecondsOf(results[i]));
  return best;
}

std::string compileSummary(std::span<const Result> results) {
  std::vector<double> times;
  for (const Result &result : results)
    if (result.kernels)
      times.push_back(result.compileMs / result.kernels);
  if (times.empty())
    return "";
  std::ranges::sort(times);
  double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  return concat("; median compile ", fixed(median, 0), " ms a kernel");
}

} // namespace

std::string reproducerOf(const Result &result) {
  const Case &subject = result.subject;
  bool runs = result.device != "none";
  return concat("gemcut ", runs ? "run " : "compile ",
                toString(subject.request), " --target ", subject.target,
                runs ? " --device " + result.device : "",
                result.sampled ? " --check sampled" : "",
                runs && subject.seed ? concat(" --seed ", subject.seed) : "");
}

std::string toJson(const Result &result) {
  std::string line;
  llvm::raw_string_ostream stream(line);
  llvm::json::OStream json(stream);
  auto text = [&](const char *key, const std::string &value) {
    json.attribute(key, llvm::json::isUTF8(value) ? value
                                                  : llvm::json::fixUTF8(value));
  };
  auto textIfAny = [&](const char *key, const std::string &value) {
    if (!value.empty())
      text(key, value);
  };
  auto real = [&](const char *key, double value) {
    json.attributeBegin(key);
    json.rawValue(fixed(value, 3));
    json.attributeEnd();
  };

  const Request &request = result.subject.request;
  json.objectBegin();
  json.attribute("version", 1);
  textIfAny("name", request.problem.name);
  bool isOurs = result.foreignKernel.empty();
  text("problem", isOurs ? toString(request) : result.foreignKernel);
  json.attribute("count", request.problem.count);
  text("target", result.subject.target);
  text("device", result.device);
  text("status", toString(result.status));
  textIfAny("message", result.message);
  real("compile_ms", result.compileMs);
  json.attribute("kernels", result.kernels);
  json.attribute("schedules", llvm::json::Array(result.schedules));
  if (result.subject.rank)
    json.attribute("rank", *result.subject.rank);
  json.attribute("workspace_bytes", result.workspaceBytes);
  textIfAny("folder", result.folder);
  if (result.checked) {
    json.attribute("seed", result.subject.seed);
    json.attribute("sampled", result.sampled);
    json.attribute("checked_elements", *result.checked);
  }
  if (result.estimatedUs) {
    real("estimated_us", *result.estimatedUs);
    json.attribute("matrix_instructions", result.matrixInstructions);
  }
  if (result.time) {
    real("time_us", result.time->microseconds);
    real("time_spread", result.time->spread);
    if (isOurs)
      real("tflops", teraflops(result));
  }
  if (result.vendorTime) {
    real("vendor_us", result.vendorTime->microseconds);
    real("vendor_spread", result.vendorTime->spread);
  }
  textIfAny("vendor", result.vendor);
  json.objectEnd();
  return line + "\n";
}

std::string Table::header() const {
  return layOut(*this,
                {"name", "target", "status", "compile ms", "estimated us",
                 "time us", "TFLOP/s", "vendor us", "vendor/ours",
                 listsSchedules ? "schedule" : "problem"});
}

std::string Table::row(const Result &result) const {
  const Request &request = result.subject.request;
  Cells cells = {
      request.problem.name.empty() ? "-" : printable(request.problem.name),
      result.subject.target,
      concat(toString(result.status), result.sampled ? " (sampled)" : ""),
      result.status == Refused ? "-" : fixed(result.compileMs, 0),
      result.estimatedUs ? fixed(*result.estimatedUs, 1) : "-",
      result.time ? fixed(result.time->microseconds, 2) : "-",
      result.time ? fixed(teraflops(result), 1) : "-",
      result.vendorTime ? fixed(result.vendorTime->microseconds, 2) : "-",
      hasRatio(result) ? fixed(vendorOverOurs(result), 2) + "x" : "-",
      printable(toString(request))};
  if (!result.subject.rank)
    return layOut(*this, cells);
  cells.problem = request.schedule;
  return (result.subject.rank == 0 ? toString(request.problem) + "\n" : "") +
         layOut(*this, cells);
}

std::string tallyOf(std::span<const Result> results) {
  auto count = [&](Result::Status status) {
    return std::ranges::count(results, status, &Result::status);
  };
  auto sampled = std::ranges::count_if(results, [](const Result &result) {
    return result.status == Pass && result.sampled;
  });
  return concat(count(Pass), " passed",
                sampled ? concat(" (", sampled, " sampled)") : "", ", ",
                count(Fail), " failed, ", count(Refused), " refused",
                compileSummary(results), "\n");
}

std::string summaryOf(std::span<const Result> results) {
  std::string text = tallyOf(results);
  std::map<std::string, TargetTotals> targets;
  for (size_t i = 0; i < results.size(); ++i) {
    const Result &result = results[i];
    if (result.status != Pass || result.subject.rank > 0)
      continue;
    TargetTotals &totals = targets[result.subject.target];
    totals.add(result);
    if (double best = bestMicroseconds(results.subspan(i));
        result.subject.rank && best > 0)
      totals.firstOverBest.add(microsecondsOf(result) / best);
  }
  for (const auto &[target, totals] : targets)
    text += totals.text(target);
  return text;
}

int exitStatusOf(std::span<const Result> results) {
  if (std::ranges::count(results, Fail, &Result::status))
    return static_cast<int>(ErrorKind::Fault);
  if (std::ranges::count(results, Refused, &Result::status))
    return static_cast<int>(ErrorKind::BadInput);
  return 0;
}

} // namespace gemcut
