#include "gemcut/Driver/Driver.h"

#include "CkProfiler.h"
#include "Commands.h"
#include "Console.h"
#include "gemcut/Support/Text.h"

#include <system_error>

namespace gemcut {

using namespace driver;

static int runCommand(const Options &options, CompileFunction compiler) {
  if (namesStoredPlan(options))
    return runStoredPlan(options);
  switch (options.command) {
  case Command::Inspect:
    return runInspect(options, compiler);
  case Command::Tune:
    return runTune(options, compiler);
  case Command::Merge:
    return runMerge(options);
  case Command::Launch:
    return runLaunch(options);
  case Command::SelfTest:
    return runSelfTest(options);
  case Command::Read:
    return runRead(options);
  case Command::Compare:
    return runCompare(options);
  case Command::Report:
    return runReport(options);
  case Command::List:
    return runList(options);
  case Command::Completion:
    return runCompletion(options);
  default:
    return runSweep(options, compiler);
  }
}

int runDriver(int argc, char **argv, CompileFunction compiler) {
  auto complain = [](std::string_view message, ErrorKind kind) {
    Console().remark(concat("gemcut: ", message, "\n"));
    return static_cast<int>(kind);
  };
  try {
    std::string program = toLower(splitAt(argv[0], "/").back());
    if (program == "gemcut-opt")
      return runOptTool(argc, argv);
    std::variant<Options, int> parsed =
        (program.ends_with("ckprofiler")
             ? parseCkProfilerLine
             : parseCommandLine)({argv + 1, argv + argc});
    const auto *options = std::get_if<Options>(&parsed);
    return options ? runCommand(*options, compiler) : std::get<int>(parsed);
  } catch (const Error &error) {
    return complain(error.what(), error.kind());
  } catch (const std::bad_alloc &) {
    return complain("out of memory", ErrorKind::BadInput);
  } catch (const std::system_error &error) {
    return complain(error.what(), ErrorKind::Fault);
  } catch (const std::exception &error) {
    return complain(concat(internalErrorPrefix, error.what()),
                    ErrorKind::Internal);
  }
}

} // namespace gemcut
