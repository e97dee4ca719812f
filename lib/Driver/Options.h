// The command line, parsed.

#ifndef GEMCUT_LIB_DRIVER_OPTIONS_H
#define GEMCUT_LIB_DRIVER_OPTIONS_H

#include "gemcut/Problems/Reading.h"

#include <variant>

namespace gemcut::driver {

enum class Command { Compile, Run, Bench, Fuzz, Launch };

struct Options {
  Command command = Command::Run;
  /// All words behind the program's name.
  std::vector<std::string> words;
  /// gemm or conv, or files; for launch, the code object and its arguments.
  std::vector<std::string> positionals;
  /// The words behind `--`.
  std::vector<std::string> foreignLine;
  std::string suites;
  Flags problemFlags;

  std::string only, shard = "1/1";
  int64_t from = 1;

  std::string targets, device = "auto";
  bool json = false, verifyEachPass = false;
  unsigned jobs = 0;
  /// -o or --save.
  std::string folder;
  std::string emit;

  int64_t seed = 0;
  std::string check = "auto";
  double wholeLimit = 48;

  bool vsVendor = false, vsBare = false;
  int schedules = 0;
  double timeBudgetMs = 60;

  int64_t cases = 100;

  std::string kernel, grid, block;
  uint32_t lds = 0;
};

/// The options, or the exit status if the help or a complaint was printed.
std::variant<Options, int> parseCommandLine(int argc, char **argv);

} // namespace gemcut::driver

#endif // GEMCUT_LIB_DRIVER_OPTIONS_H
