// gemcut run, bench and inspect on the folder of a plan.

#include "Commands.h"
#include "Console.h"
#include "Devices.h"
#include "Figures.h"
#include "FileTrial.h"
#include "Inspection.h"
#include "gemcut/Driver/Records.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Runtime/Sizes.h"
#include "gemcut/Support/Text.h"

#include "llvm/Support/FileSystem.h"

namespace gemcut::driver {

bool namesStoredPlan(const Options &options) {
  using enum Command;
  return (options.command == Run || options.command == Bench ||
          options.command == Inspect) &&
         !options.positionals.empty() &&
         (llvm::sys::fs::exists(options.positionals[0] + "/plan.json") ||
          splitAt(options.positionals[0], "/").back() == "plan.json");
}

static void checkFlags(const Options &options) {
  if (options.positionals.size() > 1)
    throwBadInput("a plan comes alone, without ",
                  quote(options.positionals[1]));
  auto refuseIf = [](bool isGiven, std::string_view flag) {
    if (isGiven)
      throwBadInput("a plan that is compiled already takes no --", flag);
  };
  for (const auto &[flag, value] : options.problemFlags.all())
    refuseIf(flag != "sizes", flag);
  refuseIf(!options.suites.empty(), "suite");
  refuseIf(!options.targets.empty(), "target");
  refuseIf(!options.table.empty(), "table");
  refuseIf(!options.report.empty(), "report");
  refuseIf(!options.data.empty(), "data");
  refuseIf(options.csv, "csv");
  refuseIf(options.vsVendor || options.vsBare, "vs");
  refuseIf(options.schedules > 0, "schedules");
}

static std::string lineOf(const Result &result, const Gpu *gpu) {
  std::string line = concat(
      printable(result.foreignKernel), ": ", result.kernels, " launches on ",
      gpu ? gpu->name() : "the simulator as " + result.subject.target);
  if (result.time)
    line += concat(", ", fixed(result.time->microseconds, 1), " us");
  if (result.estimatedUs)
    line += concat(", an estimated ", fixed(*result.estimatedUs, 1), " us");
  if (!result.checked)
    return line + "; not compared\n";
  return concat(line, "; ", *result.checked, " elements compared: ",
                result.status == Result::Status::Pass ? "pass\n" : "FAIL\n");
}

int runStoredPlan(const Options &options) {
  checkFlags(options);
  Plan plan = loadPlan(options.positionals[0]);
  plan = withSizes(plan, options.problemFlags.has("sizes")
                             ? options.problemFlags.integers("sizes")
                             : sizesOfInputs(options, plan));
  if (options.runsAlone)
    keepRunsApart(plan);
  bool inspects = options.command == Command::Inspect;
  if (inspects && plan.target.starts_with("sm_"))
    throwBadInput("inspect takes only AMDGPU targets, not ",
                  quote(plan.target));
  Devices devices(inspects ? "sim" : options.device);
  Gpu *gpu = devices.choose(plan.target);
  Result result = {.subject = {.target = plan.target},
                   .device = deviceWord(gpu),
                   .kernels = static_cast<int>(plan.launches.size()),
                   .folder = options.folder,
                   .foreignKernel = options.positionals[0]};
  for (const Launch &launch : plan.launches)
    result.schedules.push_back(launch.schedule);
  for (const PlanBuffer &buffer : plan.buffers)
    if (buffer.role == PlanBuffer::Role::Workspace)
      result.workspaceBytes = buffer.bytes;

  Console console([&] { return "running " + printable(result.foreignKernel); });
  runOnFiles(options, plan, gpu, result);
  console.print(options.json ? toJson(result)
                : inspects   ? describeReports(result)
                             : lineOf(result, gpu));
  if (!result.message.empty())
    console.remark(concat("gemcut: ", result.message, "\n"));
  return exitStatusOf({&result, 1});
}

} // namespace gemcut::driver
