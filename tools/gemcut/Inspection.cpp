#include "Inspection.h"

#include "Figures.h"
#include "gemcut/Harness/Inspect/Inspect.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/JSON.h"

namespace gemcut::driver {

/// What is updated in place is both read and written.
static double operandBytesOf(const Plan &plan) {
  double bytes = 0;
  for (const PlanBuffer &buffer : plan.buffers)
    if (buffer.isOperand())
      bytes += static_cast<double>(buffer.bytes) *
               (buffer.role == PlanBuffer::Role::InOut ? 2 : 1);
  return bytes;
}

void addReports(const Plan &plan, std::span<const std::vector<int32_t>> sizes,
                const std::string &timelinePath, Result &result) {
  Timeline timeline;
  result.reports = inspectPlan(plan, result.subject.target, sizes,
                               timelinePath.empty() ? nullptr : &timeline);
  result.estimatedUs = totalMicroseconds(result.reports);
  if (result.subject.request.hasProblem)
    result.minimumBytes = trafficBytesOf(result.subject.request.problem);
  else
    result.minimumBytes = operandBytesOf(plan);
  if (!timelinePath.empty())
    writeFile(timelinePath, timeline.toJson());
}

std::string describeReports(const Result &result) {
  const Request &request = result.subject.request;
  std::string text = concat(
      request.problem.name.empty() ? ""
                                   : printable(request.problem.name) + ": ",
      printable(result.foreignKernel.empty() ? toString(request)
                                             : result.foreignKernel),
      " on ", result.subject.target, "\n");
  for (auto [index, report] : llvm::enumerate(result.reports)) {
    text += toString(report);
    if (index < result.schedules.size())
      text += concat("    schedule        ", result.schedules[index], "\n");
  }
  std::optional<double> moved = totalGlobalBytes(result.reports);
  if (moved && result.minimumBytes > 0)
    text += concat("  moves ", fixed(*moved / *result.minimumBytes, 2),
                   " times the operands' ", fixed(*result.minimumBytes, 0),
                   " bytes, before any cache\n");
  return text + "\n";
}

void writeReports(llvm::json::OStream &json, const Result &result) {
  if (result.reports.empty())
    return;
  if (std::optional<double> moved = totalGlobalBytes(result.reports))
    json.attribute("global_bytes", uint64_t(*moved));
  if (result.minimumBytes)
    json.attribute("minimum_bytes", uint64_t(*result.minimumBytes));
  json.attributeArray("launches", [&] {
    for (const KernelReport &report : result.reports)
      writeJson(json, report);
  });
}

std::string summarizeReports(std::span<const Result> results) {
  int launches = 0, scratch = 0, divides = 0, conflicts = 0;
  for (const Result &result : results) {
    for (const KernelReport &report : result.reports) {
      ++launches;
      scratch += report.kernel.scratchBytes > 0;
      divides += report.mainLoop && report.mainLoop->divideSteps > 0;
      conflicts += report.profile && report.profile->mainLoopLds.conflicts > 0;
    }
  }
  return concat("launches: ", launches, "; with scratch: ", scratch,
                "; with divide steps in the main loop: ", divides,
                "; with bank conflicts there: ", conflicts, "\n");
}

} // namespace gemcut::driver
