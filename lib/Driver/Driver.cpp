#include "gemcut/Driver/Driver.h"

#include "Commands.h"
#include "Console.h"
#include "gemcut/Support/Text.h"

namespace gemcut {

int runDriver(int argc, char **argv, CompileFunction compiler) {
  using namespace driver;
  auto complain = [](std::string_view message, ErrorKind kind) {
    Console().remark(concat("gemcut: ", message, "\n"));
    return static_cast<int>(kind);
  };
  try {
    if (splitAt(argv[0], "/").back() == "gemcut-opt")
      return runOptTool(argc, argv);
    std::variant<Options, int> parsed = parseCommandLine(argc, argv);
    const auto *options = std::get_if<Options>(&parsed);
    if (!options)
      return std::get<int>(parsed);
    return options->command == Command::Launch ? runLaunch(*options)
                                               : runSweep(*options, compiler);
  } catch (const Error &error) {
    return complain(error.what(), error.kind());
  } catch (const std::bad_alloc &) {
    return complain("out of memory", ErrorKind::BadInput);
  } catch (const std::exception &error) {
    return complain(error.what(), ErrorKind::Fault);
  }
}

} // namespace gemcut
