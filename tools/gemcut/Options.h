// The command line, parsed.

#ifndef GEMCUT_TOOLS_GEMCUT_OPTIONS_H
#define GEMCUT_TOOLS_GEMCUT_OPTIONS_H

#include "gemcut/Harness/Problems/Reading.h"

#include <variant>

namespace gemcut::driver {

enum class Command {
  Compile,
  Run,
  Bench,
  Tune,
  Merge,
  Fuzz,
  SelfTest,
  Inspect,
  Launch,
  Read,
  Compare,
  Report,
  List,
  Completion
};

struct Options {
  Command command = Command::Run;
  /// All words behind the program's name.
  std::vector<std::string> words;
  /// An operation, or files; for launch, the code object and its arguments.
  std::vector<std::string> positionals;
  /// The words behind `--`.
  std::vector<std::string> foreignLine;
  std::string suites;
  Flags problemFlags;

  std::string only, shard = "1/1";
  int64_t from = 1;

  std::string targets, device = "auto";
  bool json = false, csv = false, verifyEachPass = false;
  /// Results are printed as ckProfiler prints them.
  bool posesAsCkProfiler = false;
  /// The page to write, or self-test's file.
  std::string report;
  /// A file with the results of the process that this one goes on for.
  std::string earlierResults;
  unsigned jobs = 0;
  /// -o or --save.
  std::string folder;
  std::string emit;

  int64_t seed = 0;
  /// One of dataKindNames; empty leaves the choice to the command.
  std::string data;
  std::string check = "auto";
  double wholeLimit = 48;
  /// The user's own tensors, each as FILE.npy or NAME=FILE.npy.
  std::vector<std::string> inputs, expected;
  std::optional<double> tolerance;

  bool vsVendor = false, vsBare = false;
  /// No run may start before the one before it has ended.
  bool runsAlone = false;
  int schedules = 0;
  double timeBudgetMs = 60;

  /// --table, or merge's output.
  std::string table;
  bool ignoresBuiltInTables = false;
  std::optional<double> budget;
  std::optional<int64_t> candidates;
  std::string ptxas;
  /// Of the process that this one goes on tuning for.
  std::optional<size_t> shownRows;

  int64_t cases = 100;

  double noisePercent = 3;

  std::string kernel, grid, block;
  uint32_t lds = 0;
  bool skipsSyncChecks = false;
  std::string timeline;
};

/// The default seed leaves the simulator's waves in the order of their numbers.
inline std::optional<uint64_t> waveOrderOf(uint64_t seed) {
  return seed ? std::optional(seed) : std::nullopt;
}

/// Takes the words behind the program's name. Returns the options, or the exit
/// status if the help or a complaint was printed.
std::variant<Options, int> parseCommandLine(std::vector<std::string> words);

struct FlagOutline {
  /// With its dashes; empty for the words that follow no flag.
  std::string name;
  /// What the help calls its value; empty for a switch.
  std::string value;
};

/// Each command's flags, as the help lists them.
std::map<std::string, std::vector<FlagOutline>> outlineCommands();

} // namespace gemcut::driver

#endif // GEMCUT_TOOLS_GEMCUT_OPTIONS_H
