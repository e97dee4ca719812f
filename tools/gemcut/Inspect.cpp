// gemcut inspect: problems go through a sweep on the simulator, and the kernels
// of any other code object are run as far as the command line says how.

#include "gemcut/Harness/Inspect/Inspect.h"
#include "Commands.h"
#include "Console.h"
#include "Inspection.h"
#include "LaunchWords.h"
#include "gemcut/Driver/Records.h"
#include "gemcut/Support/Files.h"
#include "gemcut/Support/TargetName.h"
#include "gemcut/Support/Text.h"

#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Support/FileSystem.h"

#include <algorithm>

namespace gemcut::driver {
namespace {

/// Only the pages that a kernel touches take memory.
constexpr uint64_t zeroBufferBytes = uint64_t{16} << 30;

bool isCodeObject(const std::string &path) {
  llvm::file_magic magic;
  return path.ends_with(".hsaco") || path.ends_with(".co") ||
         (llvm::sys::fs::is_regular_file(path) &&
          !llvm::identify_magic(path, magic) &&
          magic == llvm::file_magic::elf_shared_object);
}

bool takesOnlyPointers(const KernelInfo &kernel) {
  return std::ranges::all_of(
      kernel.arguments, [](const KernelArgumentInfo &argument) {
        return argument.kind == KernelArgumentInfo::Kind::Pointer;
      });
}

std::vector<ArgumentBytes> zeroBuffersFor(const KernelInfo &kernel,
                                          SimulatorDevice &simulator) {
  std::vector<ArgumentBytes> arguments;
  while (arguments.size() < kernel.arguments.size()) {
    DeviceAddress address = simulator.allocateLazily(
        zeroBufferBytes, [](uint64_t, std::span<std::byte> page) {
          std::ranges::fill(page, std::byte{0});
        });
    auto bytes = std::as_bytes(std::span(&address, 1));
    arguments.emplace_back(bytes.begin(), bytes.end());
  }
  return arguments;
}

class ObjectInspection {
public:
  explicit ObjectInspection(const Options &options);
  int run();

private:
  Result inspect(const KernelInfo &kernel);
  sim::LaunchTrace launch(const KernelInfo &kernel, Result &result) const;

  const Options &options;
  std::span<const std::string> argumentWords;
  std::string binary;
  CodeObjectInfo object;
  KnownShape shape;
  Timeline timeline;
};

ObjectInspection::ObjectInspection(const Options &options)
    : options(options),
      argumentWords(std::span(options.positionals).subspan(1)),
      binary(readFile(options.positionals[0])),
      object(describeCodeObject(binary)) {
  shape.target =
      options.targets.empty() ? object.target : readTarget(options.targets);
  if (chipOf(shape.target) != object.target)
    throwBadInput("the code object is for ", printable(object.target), ", not ",
                  quote(shape.target));
  if (!options.grid.empty())
    shape.grid = readDimensions("--grid", options.grid);
  if (!options.block.empty())
    shape.block = readDimensions("--block", options.block);
  if (options.lds > 0)
    shape.dynamicSharedBytes = options.lds;
  if (object.kernels.empty())
    throwBadInput("the code object has no kernel");
  if (!options.kernel.empty() || !argumentWords.empty() || shape.grid)
    object.kernels = {findKernel(object, options.kernel)};
}

sim::LaunchTrace ObjectInspection::launch(const KernelInfo &kernel,
                                          Result &result) const {
  std::unique_ptr<SimulatorDevice> simulator = createSimulator(
      object.target, {.threads = options.jobs,
                      .checksSynchronization = !options.skipsSyncChecks});
  simulator->setSampling(Sampling{.randomWorkgroups = 2});
  std::vector<Buffer> buffers;
  std::vector<ArgumentBytes> arguments =
      argumentWords.empty()
          ? zeroBuffersFor(kernel, *simulator)
          : readArguments(argumentWords, kernel, *simulator, buffers);
  uint32_t lds = sim::getChip(object.target).ldsBytes;
  std::unique_ptr<Module> module = simulator->load(binary);
  auto launchOnce = [&] {
    module->launch(kernel.name,
                   {shape.grid.value_or(Dim3{1, 1, 1}), shape.blockFor(kernel),
                    shape.dynamicSharedBytes.value_or(
                        lds - std::min(lds, kernel.staticSharedBytes))},
                   arguments);
  };
  if (options.check != "none")
    launchOnce();

  result.matrixInstructions = simulator->counters().matrixInstructions;
  for (const Buffer &buffer : buffers)
    result.minimumBytes = result.minimumBytes.value_or(0) + buffer.bytes;
  return simulator->trace(Product(shape.target).sharedCaches(), launchOnce)[0];
}

Result ObjectInspection::inspect(const KernelInfo &kernel) {
  Result result = {.subject = {.target = shape.target},
                   .foreignKernel = kernel.name};
  result.reports = {inspectKernel(binary, kernel.name, shape)};
  if (argumentWords.empty() && !takesOnlyPointers(kernel)) {
    result.message = concat(printable(kernel.name),
                            " was not run: it takes numbers, so give its ",
                            kernel.arguments.size(), " arguments");
    if (!options.timeline.empty())
      result.status = Result::Status::Refused;
    return result;
  }
  result.device = "sim";
  try {
    sim::LaunchTrace trace = launch(kernel, result);
    result.reports = {
        inspectKernel(binary, kernel.name, shape, &trace,
                      options.timeline.empty() ? nullptr : &timeline)};
    result.estimatedUs = totalMicroseconds(result.reports);
  } catch (const Error &error) {
    result.status = error.kind() == ErrorKind::BadInput
                        ? Result::Status::Refused
                        : Result::Status::Fail;
    result.message =
        concat(error.what(),
               argumentWords.empty() && result.status == Result::Status::Fail
                   ? " (on buffers of zeros)"
                   : "");
  }
  return result;
}

int ObjectInspection::run() {
  Console console;
  std::vector<Result> results;
  for (const KernelInfo &kernel : object.kernels) {
    const Result &result = results.emplace_back(inspect(kernel));
    console.print(options.json ? toJson(result) : describeReports(result));
    if (!result.message.empty())
      console.remark(concat("gemcut: ", result.message, "\n"));
  }
  int status = exitStatusOf(results);
  if (!options.timeline.empty() && status == 0)
    writeFile(options.timeline, timeline.toJson());
  return status;
}

bool namesProblems(const Options &options) {
  return !options.suites.empty() || !options.foreignLine.empty() ||
         std::ranges::any_of(problemFlags(), [&](const ProblemFlag &flag) {
           return options.problemFlags.has(flag.name);
         });
}

} // namespace

int runInspect(const Options &options, CompileFunction compiler) {
  if (!options.positionals.empty() && isCodeObject(options.positionals[0])) {
    if (namesProblems(options))
      throwBadInput("a code object takes none of a problem's flags");
    return ObjectInspection(options).run();
  }
  if (!(options.kernel + options.grid + options.block).empty() || options.lds)
    throwBadInput("--kernel, --grid, --block and --lds need a FILE.hsaco");
  if (options.skipsSyncChecks)
    throwBadInput("--no-sync-checks needs a FILE.hsaco");
  for (std::string_view target : splitAt(options.targets, ","))
    if (!target.empty() && readTarget(target).starts_with("sm_"))
      throwBadInput("inspect takes only AMDGPU targets, not ", quote(target));
  Options sweep = options;
  sweep.device = "sim";
  if (sweep.check != "none")
    sweep.check = "sampled";
  return runSweep(sweep, compiler);
}

} // namespace gemcut::driver
