#include "Figures.h"

#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/raw_ostream.h"

namespace gemcut::driver {

std::string_view toString(Result::Status status) {
  using enum Result::Status;
  return status == Pass ? "pass" : status == Fail ? "fail" : "refused";
}

std::string fixed(double value, int decimals) {
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.*f", decimals, value);
  return text;
}

std::string_view kindOf(const Problem &problem) {
  if (const auto *attention = std::get_if<AttentionProblem>(&problem.operation))
    return attention->backward ? "attention-bwd" : "attention";
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  return conv ? toString(conv->direction) : operationOf(problem);
}

double trafficBytesOf(const Problem &problem) {
  double bytes = 0;
  for (const Operand &operand : operandsOf(problem))
    bytes += static_cast<double>(std::min(operand.elements(), operand.span())) *
             bitsOf(operand.type) / 8;
  return bytes;
}

double teraflopsOf(const Problem &problem, double microseconds) {
  return microseconds > 0 ? 2e-6 * multiplyAddsOf(problem) / microseconds : 0;
}

double gigabytesPerSecondOf(const Problem &problem, double microseconds) {
  return microseconds > 0 ? 1e-3 * trafficBytesOf(problem) / microseconds : 0;
}

double microsecondsOf(const Result &result) {
  return result.time ? result.time->microseconds
                     : result.estimatedUs.value_or(0);
}

std::optional<double> speedUpOver(const Rival &rival, const Result &result) {
  if (!result.time || !rival.time || result.time->microseconds <= 0 ||
      rival.time->microseconds <= 0)
    return std::nullopt;
  return rival.time->microseconds / result.time->microseconds;
}

std::string GeometricMean::describe(int decimals) const {
  return concat(fixed(value(), decimals), "x (geometric mean of ", count, ")");
}

void RivalTotals::add(const Rival &rival, const Result &result) {
  std::optional<double> ratio = speedUpOver(rival, result);
  if (!ratio)
    return;
  auto count = static_cast<double>(result.subject.request.problem.count);
  oursUs += count * result.time->microseconds;
  theirsUs += count * rival.time->microseconds;
  speedUp.add(*ratio);
}

bool countsInTotals(const Result &result) {
  return result.status == Result::Status::Pass &&
         result.subject.rank.value_or(0) == 0;
}

void Totals::add(const Result &result) {
  const Problem &problem = result.subject.request.problem;
  auto count = static_cast<double>(problem.count);
  ++problems;
  estimatedUs += count * result.estimatedUs.value_or(0);
  measuredUs += result.time ? count * result.time->microseconds : 0;
  flops += count * 2 * multiplyAddsOf(problem);
  vendor.add(result.vendor, result);
  secondVendor.add(result.secondVendor, result);
  bare.add(result.bare, result);
}

} // namespace gemcut::driver
