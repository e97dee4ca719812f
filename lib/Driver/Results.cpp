#include "gemcut/Driver/Results.h"

#include "Figures.h"
#include "gemcut/Support/Text.h"
#include "gemcut/Vendor/Vendor.h"

#include "llvm/Support/JSON.h"

#include <algorithm>
#include <map>

namespace gemcut {
namespace {

using namespace driver;
using enum Result::Status;

/// Counts characters, not bytes.
std::string padded(const std::string &text, size_t width, bool alignRight) {
  size_t length = std::ranges::count_if(
      text, [](char byte) { return (byte & 0xc0) != 0x80; });
  std::string space(width - std::min(width, length), ' ');
  return (alignRight ? space + text : text + space) + "  ";
}

struct Cell {
  const char *heading;
  size_t width;
  std::string text;
  bool alignsRight = true;
};

/// All but the last column, which has no width.
std::vector<Cell> cellsOf(const Table &table, const Result &result) {
  const Problem &problem = result.subject.request.problem;
  std::vector<Cell> cells = {
      {"name", table.nameWidth,
       problem.name.empty() ? "-" : printable(problem.name), false},
      {"target", 7, result.subject.target, false},
      {"status", table.hasEstimates ? 14U : 7U,
       concat(toString(result.status), result.sampled ? " (sampled)" : ""),
       false},
      {"compile ms", 10,
       result.status == Refused ? "-" : fixed(result.compileMs, 0)}};
  auto addTime = [&](const char *heading, std::optional<Measurement> time) {
    cells.push_back({heading, 10, time ? fixed(time->microseconds, 2) : "-"});
  };
  auto addPeer = [&](const char *time, const char *ratio, const Rival &peer) {
    addTime(time, peer.time);
    std::optional<double> speedUp = speedUpOver(peer, result);
    cells.push_back({ratio, std::string_view(ratio).size(),
                     speedUp ? fixed(*speedUp, 2) + "x" : "-"});
  };

  if (table.hasEstimates)
    cells.push_back({"estimated us", 12,
                     result.estimatedUs ? fixed(*result.estimatedUs, 1) : "-"});
  double us = microsecondsOf(result);
  if (table.hasTimes) {
    addTime("time us", result.time);
    cells.push_back(
        {"TFLOP/s", 7, result.time ? fixed(teraflopsOf(problem, us), 1) : "-"});
  }
  if (table.hasTimes && table.hasBandwidth)
    cells.push_back(
        {"GB/s", 6,
         result.time ? fixed(gigabytesPerSecondOf(problem, us), 0) : "-"});
  if (table.hasVendor)
    addPeer("vendor us", "vendor/ours", result.vendor);
  if (table.hasVendor && table.hasSecondVendor)
    addPeer("vendor2 us", "vendor2/ours", result.secondVendor);
  if (table.hasBare) {
    addTime("bare us", result.bare.time);
    std::optional<double> speedUp = speedUpOver(result.bare, result);
    cells.push_back(
        {"ours/bare", 9, speedUp ? fixed(1 / *speedUp, 3) + "x" : "-"});
  }
  return cells;
}

std::string describeMean(double value, int decimals, int count) {
  return concat(fixed(value, decimals), "x (geometric mean of ", count, ")");
}

std::string describeMean(const GeometricMean &mean) {
  return describeMean(mean.value(), 2, mean.count);
}

struct PeerTotals {
  RivalTotals all;
  std::map<std::string_view, RivalTotals> byKind;

  void add(const Rival &peer, const Result &result) {
    if (!speedUpOver(peer, result))
      return;
    all.add(peer, result);
    byKind[kindOf(result.subject.request.problem)].add(peer, result);
  }
};

struct TargetTotals {
  int problems = 0;
  double estimated = 0, ours = 0;
  PeerTotals vendor, secondVendor;
  RivalTotals bare;
  GeometricMean firstOverBest;

  void add(const Result &result) {
    auto count = static_cast<double>(result.subject.request.problem.count);
    ++problems;
    estimated += count * result.estimatedUs.value_or(0);
    ours += result.time ? count * result.time->microseconds : 0;
    vendor.add(result.vendor, result);
    secondVendor.add(result.secondVendor, result);
    bare.add(result.bare, result);
  }

  std::string text(const std::string &target) const {
    std::string lines;
    auto line = [&](const auto &...parts) {
      lines += concat(target, ": ", parts..., "\n");
    };
    auto peerLines = [&](const char *title, const PeerTotals &peer) {
      if (peer.byKind.empty())
        return;
      line(title, ": ", describeMean(peer.all.speedUp), "; weighted by count ",
           fixed(peer.all.theirsUs, 1), " us over ", fixed(peer.all.oursUs, 1),
           " us");
      if (peer.byKind.size() > 1)
        for (const auto &[kind, totals] : peer.byKind)
          line(title, ", ", kind, ": ", describeMean(totals.speedUp));
    };
    std::string total = concat("total of ", problems, " weighted by count: ");
    if (estimated > 0 && problems > 1)
      line(total, fixed(estimated, 1), " us (the simulator's estimate)");
    if (ours > 0 && problems > 1)
      line(total, fixed(ours, 1), " us");
    peerLines("vendor over ours", vendor);
    peerLines("vendor2 over ours", secondVendor);
    if (bare.speedUp.count)
      line("ours over bare: ",
           describeMean(1 / bare.speedUp.value(), 3, bare.speedUp.count));
    if (firstOverBest.count)
      line("first schedule's time over the best one's: ",
           describeMean(firstOverBest));
    return lines;
  }
};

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
  text("status", std::string(toString(result.status)));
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
    double us = result.time->microseconds;
    if (isOurs)
      real("tflops", teraflopsOf(request.problem, us));
    if (isOurs && hasBandwidthPeer(request.problem))
      real("gb_per_s", gigabytesPerSecondOf(request.problem, us));
  }
  for (auto [name, member] : rivalFields) {
    const Rival &rival = result.*member;
    if (rival.time) {
      real(concat(name, "_us").c_str(), rival.time->microseconds);
      real(concat(name, "_spread").c_str(), rival.time->spread);
    }
    textIfAny(concat(name).c_str(), rival.description);
  }
  json.objectEnd();
  return line + "\n";
}

void Table::makeRoomFor(const Problem &problem) {
  nameWidth = std::clamp<size_t>(problem.name.size(), nameWidth, 32);
  hasSecondVendor |= hasSecondPeer(problem);
  hasBandwidth |= hasBandwidthPeer(problem);
}

std::string Table::header() const {
  std::string line;
  for (const Cell &cell : cellsOf(*this, {}))
    line += padded(cell.heading, cell.width, cell.alignsRight);
  return line + (listsSchedules ? "schedule\n" : "problem\n");
}

std::string Table::row(const Result &result) const {
  const Request &request = result.subject.request;
  std::string line =
      result.subject.rank == 0 ? toString(request.problem) + "\n" : "";
  for (const Cell &cell : cellsOf(*this, result))
    line += padded(cell.text, cell.width, cell.alignsRight);
  return concat(line,
                result.subject.rank ? request.schedule
                                    : printable(toString(request)),
                "\n");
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
