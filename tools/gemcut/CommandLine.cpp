#include "Options.h"

#include "Examples.h"
#include "Lists.h"
#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Harness/Reference/DataKind.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace gemcut::driver {
namespace {

template <typename Value>
CLI::Option *addValue(CLI::App &app, const char *name, Value &value,
                      const char *valueName, const std::string &help) {
  return app.add_option(name, value, help)->type_name(valueName);
}

/// CLI::Range lets NaN through.
template <typename Number>
CLI::Validator within(Number lowest, Number highest) {
  auto check = [=](const std::string &word) {
    Number value{};
    return CLI::detail::lexical_cast(word, value) && value >= lowest &&
                   value <= highest
               ? ""
               : concat(quote(word), " is no number from ", lowest, " to ",
                        highest);
  };
  return {check, ""};
}

void addSeedFlag(CLI::App &app, Options &options, const char *help) {
  addValue(app, "--seed", options.seed, "N", help)
      ->check(within<int64_t>(0, INT64_MAX));
}

void addChoice(CLI::App &app, const char *name, std::string &value,
               const std::vector<std::string> &choices, const char *help) {
  app.add_option(name, value, help)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(joinWords(choices, "|"));
}

void addDataFlag(CLI::App &app, Options &options, const char *help) {
  addChoice(app, "--data", options.data,
            {dataKindNames.begin(), dataKindNames.end()}, help);
}

CLI::Option *addPositionals(CLI::App &app, Options &options, const char *name,
                            const std::string &help) {
  return app.add_option(name, options.positionals, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("");
}

void addPageFlag(CLI::App &app, const char *name, Options &options) {
  auto checkEnding = [](const std::string &path) {
    return isOneOf(toLower(splitAt(path, ".").back()), "html htm")
               ? ""
               : concat(quote(path), " does not end in .html");
  };
  app.add_option(name, options.report, "Write a page with plots and tables")
      ->check(checkEnding)
      ->type_name("FILE.html");
}

void addProblemFlags(CLI::App &app, Options &options) {
  addPositionals(app, options, "PROBLEMS", "See below");
  addValue(app, "--suite", options.suites, "LIST",
           "Some of `list suites`, with commas");
  addValue(app, "--only", options.only, "TEXT",
           "Keep the rows whose names hold this");
  for (const ProblemFlag &flag : problemFlags()) {
    // In the order of ProblemFlag::Scope.
    constexpr const char *groups[] = {
        "Sizes",     "Types",     "gemm and grouped-gemm",
        "conv",      "attention", "layer-norm and khatri-rao",
        "Prologues", "Epilogue",  "Kernels"};
    const std::string name = concat("--", flag.name), help(flag.help);
    // A switch takes a list for a grouped GEMM: --trans-a=1,0.
    CLI::Option *option =
        flag.value.empty()
            ? app.add_flag(name, help)
            : app.add_option(name, help)->type_name(std::string(flag.value));
    option->each([&options, &flag](const std::string &value) {
      options.problemFlags.set(
          flag.name, flag.value.empty() && value == "true" ? "1" : value);
    });
    option->group(groups[static_cast<int>(flag.scope)]);
  }
}

void addSweepFlags(CLI::App &app, Options &options) {
  addValue(app, "--target", options.targets, "LIST",
           "Some of `list targets`, with commas");
  addValue(app, "-j,--jobs", options.jobs, "N", "Cases in flight (one a core)")
      ->check(within(0, 1024));
  addValue(app, "--from", options.from, "N", "Start at the Nth case");
  app.add_flag("--verify-each", options.verifyEachPass,
               "Verify the IR after every pass");
  app.add_flag("--csv", options.csv, "Print a header, and one row a case")
      ->excludes("--json");
  addPageFlag(app, "--report", options);
  app.add_option("--earlier-results", options.earlierResults)->group("");
}

void addShardFlag(CLI::App &app, Options &options) {
  addValue(app, "--shard", options.shard, "I/N",
           "Keep every Nth case, from the Ith");
}

void addDeviceFlags(CLI::App &app, Options &options) {
  addChoice(app, "--device", options.device, {"auto", "sim", "hip", "cuda"},
            "auto prefers a GPU that fits");
}

void addCheckFlags(CLI::App &app, Options &options) {
  addValue(app, "--save", options.folder, "DIR",
           "Leave the plan and the operands");
  addSeedFlag(app, options, "Of the data and the wave order (0)");
  addDataFlag(app, options, "What to verify on (ordinary)");
  addChoice(app, "--check", options.check, {"auto", "whole", "sampled"},
            "How much the simulator runs");
  addValue(app, "--whole-limit", options.wholeLimit, "GMAC",
           "The most work that auto simulates whole (48)")
      ->check(within(0.0, 1e18));
  auto addFiles = [&](const char *name, auto &files, const char *help) {
    return addValue(app, name, files, "[NAME=]FILE.npy", help)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->allow_extra_args(false)
        ->excludes("--data");
  };
  addFiles("--feed", options.inputs, "In place of random data; one for each");
  addValue(app, "--tolerance", options.tolerance, "SHARE",
           "Of the largest expected value (half the digits)")
      ->check(within(0.0, 1e18))
      ->needs(addFiles("--expect", options.expected,
                       "In place of the reference's output"));
}

CLI::Option *addSyncChecksFlag(CLI::App &app, Options &options) {
  return app.add_flag("--no-sync-checks", options.skipsSyncChecks,
                      "Simulate on past races and missing waits");
}

void addLaunchFlags(CLI::App &app, Options &options) {
  addPositionals(app, options, "FILE",
                 "The code object, then each argument or OFFSET=ARGUMENT: a "
                 "number, a .npy file or zeros:BYTES")
      ->required();
  addValue(app, "--kernel", options.kernel, "NAME",
           "Needed if there are several");
  addValue(app, "--grid", options.grid, "X[,Y,Z]", "Workgroups")->required();
  addValue(app, "--block", options.block, "X[,Y,Z]", "Threads of a workgroup")
      ->required();
  addValue(app, "--lds", options.lds, "BYTES", "Dynamic LDS (0)");
  addSeedFlag(app, options, "Shuffles the simulator's waves");
  addSyncChecksFlag(app, options);
  addValue(app, "--save", options.folder, "DIR",
           "Write buffer i as arg<i>.npy");
}

void addInspectFlags(CLI::App &app, Options &options) {
  addValue(app, "--timeline", options.timeline, "FILE.json",
           "Write what each wave does, for Perfetto");
  addChoice(app, "--check", options.check, {"sampled", "none"},
            "With none, kernels are only traced");
  const char *group =
      "In place of PROBLEMS: FILE.hsaco [ARG...], as for launch";
  auto add = [&](const char *name, auto &value, const char *type,
                 const char *help) {
    addValue(app, name, value, type, help)->group(group);
  };
  add("--kernel", options.kernel, "NAME", "The default is all");
  add("--grid", options.grid, "X[,Y,Z]", "Workgroups; by default one runs");
  add("--block", options.block, "X[,Y,Z]", "Threads (the kernel's most)");
  add("--lds", options.lds, "BYTES", "Dynamic LDS (what the kernel uses)");
  addSyncChecksFlag(app, options)->group(group);
}

void readRivals(const std::string &list, Options &options) {
  for (std::string_view rival : splitAt(list, ",")) {
    if (rival != "vendor" && rival != "bare")
      throwBadInput("--vs takes vendor and bare, not ", quote(rival));
    (rival == "vendor" ? options.vsVendor : options.vsBare) = true;
  }
}

CLI::App *addCommand(CLI::App &app, Options &options, const char *name,
                     Command command, const char *help) {
  return app.add_subcommand(name, help)->callback([&options, command] {
    options.command = command;
  });
}

/// Those that compile or run kernels.
void addKernelCommands(CLI::App &app, Options &options) {
  auto add = [&](const char *name, Command command, const char *help) {
    CLI::App *sub = addCommand(app, options, name, command, help);
    sub->add_flag("--json", options.json, "Print one object a line");
    if (command != Command::Launch)
      addSweepFlags(*sub, options);
    if (command != Command::Compile && command != Command::Inspect)
      addDeviceFlags(*sub, options);
    if (command == Command::Run || command == Command::Bench)
      addCheckFlags(*sub, options);
    if (command != Command::Launch && command != Command::Fuzz) {
      addProblemFlags(*sub, options);
      addShardFlag(*sub, options);
      addValue(*sub, "--table", options.table, "FILE",
               "Take schedules from `tune`");
      sub->add_flag("--no-built-in-tables", options.ignoresBuiltInTables,
                    "Leave other schedules to the cost model");
    }
    return sub;
  };

  CLI::App *compile =
      add("compile", Command::Compile, "Write plans and binaries");
  addValue(*compile, "-o,--output", options.folder, "DIR",
           "Gets plan.json and more");
  addValue(*compile, "--emit", options.emit, "STAGE",
           "Print one of " + joinWords(stageNames(), " "))
      ->excludes("--output", "--json", "--csv", "--report");

  add("run", Command::Run, "Compile, launch and verify");

  CLI::App *bench = add("bench", Command::Bench, "Verify, then time");
  bench
      ->add_option_function<std::string>(
          "--vs",
          [&options](const std::string &list) { readRivals(list, options); },
          "Time the vendor's baseline, or the problem without its epilogue, "
          "too")
      ->type_name("vendor,bare");
  bench->add_flag("--alone", options.runsAlone,
                  "Let no run overlap the end of the one before it");
  addValue(*bench, "--schedules", options.schedules, "N",
           "Time the N most promising schedules")
      ->check(within(1, 100000));
  addValue(*bench, "--time-budget", options.timeBudgetMs, "MS",
           "Device time for each case (60)")
      ->check(within(0.0, 1e6));

  addInspectFlags(*add("inspect", Command::Inspect,
                       "Count and estimate what AMDGPU kernels do"),
                  options);

  addLaunchFlags(*add("launch", Command::Launch, "Run any AMDGPU code object"),
                 options);

  CLI::App *fuzz = add("fuzz", Command::Fuzz, "Verify random problems");
  addSeedFlag(*fuzz, options, "Picks the cases (0)");
  addDataFlag(*fuzz, options, "Only this kind (all in turn)");
  addValue(*fuzz, "--cases", options.cases, "N", "How many (100)")
      ->check(within(1, 10000000));
}

void addTuningCommands(CLI::App &app, Options &options) {
  CLI::App &tune = *addCommand(app, options, "tune", Command::Tune,
                               "Find the fastest schedules on a GPU");
  tune.add_flag("--json", options.json, "Print one object a line");
  addValue(tune, "--target", options.targets, "NAME", "One of `list targets`");
  addValue(tune, "--table", options.table, "FILE",
           "Gains the results (tuning.txt)");
  addValue(tune, "--budget", options.budget, "SECONDS",
           "For all problems together")
      ->check(within(0.0, 1e9));
  addValue(tune, "--candidates", options.candidates, "N",
           "For each problem (32, or all with a budget)")
      ->check(within(1, 1000000));
  addValue(tune, "-j,--jobs", options.jobs, "N",
           "Threads that compile (all cores but one)")
      ->check(within(0, 1024));
  addValue(tune, "--ptxas", options.ptxas, "PATH",
           "Assembles on those threads; or none");
  addSeedFlag(tune, options, "Of the data (0)");
  addValue(tune, "--shown-rows", options.shownRows, "N", "")->group("");
  addDeviceFlags(tune, options);
  addProblemFlags(tune, options);
  addShardFlag(tune, options);

  CLI::App &merge = *addCommand(app, options, "merge", Command::Merge,
                                "Join the tables of several tuners");
  addPositionals(merge, options, "FILE", "Tables from `tune`")->required();
  addValue(merge, "-o,--output", options.table, "FILE", "Gains their entries")
      ->required();
}

void addOtherCommands(CLI::App &app, Options &options) {
  CLI::App &test = *addCommand(app, options, "self-test", Command::SelfTest,
                               "Check and time this GPU, and write a report");
  addPositionals(test, options, "STEP", "Default: all");
  addValue(test, "-o,--output", options.report, "FILE",
           "The report (gemcut-self-test.json)");
  addChoice(test, "--device", options.device, {"auto", "hip", "cuda"},
            "auto prefers an AMD GPU");

  CLI::App &read = *addCommand(app, options, "read", Command::Read,
                               "Print problems in Gemcut's syntax, as CSV");
  addValue(read, "--target", options.targets, "NAME",
           "The chip whose fp8 a log's f8_r means");
  addProblemFlags(read, options);

  CLI::App *compare = addCommand(app, options, "compare", Command::Compare,
                                 "Show what changed between two runs");
  for (const char *name : {"OLD", "NEW"})
    compare->add_option(name, "Results of --json or --csv")
        ->each([&options](const std::string &path) {
          options.positionals.push_back(path);
        })
        ->required();
  addValue(*compare, "--noise", options.noisePercent, "PERCENT",
           "The least change of a time that counts (3)")
      ->check(within(0.0, 1e6));

  CLI::App *report = addCommand(app, options, "report", Command::Report,
                                "Make a page from saved results");
  addPositionals(*report, options, "FILE", "Results of --json or --csv")
      ->required();
  addPageFlag(*report, "-o,--output", options);
  report->get_option("--output")->required();

  addPositionals(*addCommand(app, options, "list", Command::List,
                             "List targets, suites, types and stages"),
                 options, "WHAT", "Default: all")
      ->type_name(joinWords(listNames(), "|"));
  addPositionals(*addCommand(app, options, "completion", Command::Completion,
                             "Print a script for a shell's completion"),
                 options, "SHELL", "")
      ->type_name("bash|zsh|fish");
}

std::vector<CLI::App *> commandsOf(CLI::App &app) {
  return app.get_subcommands([](CLI::App *) { return true; });
}

void describeProgram(CLI::App &app, Options &options) {
  app.name("gemcut");
  app.description("Compiles GEMMs, convolutions and attention to GPU kernels.");
  app.option_defaults()->take_last();
  app.set_version_flag("--version", "gemcut " GEMCUT_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return concat("gemcut: ", printable(error.what()), "\nSee --help.\n");
  });
  addKernelCommands(app, options);
  addTuningCommands(app, options);
  addOtherCommands(app, options);
  app.footer(helpFooter("", true));
  for (CLI::App *command : commandsOf(app))
    command->footer(
        helpFooter(command->get_name(),
                   command->get_option_no_throw("PROBLEMS") != nullptr));
}

void requireCommand(CLI::App &app, const std::string &word) {
  std::vector<std::string> names;
  for (const CLI::App *command : commandsOf(app))
    if (names.emplace_back(command->get_name()) == word)
      return;
  if (isOperation(word))
    throwBadInput(word, " needs a command in front, as in `gemcut run ", word,
                  " ...`");
  throwUnknown("command", word, names);
}

[[noreturn]] void refuseExtra(CLI::App &app) {
  std::string word = app.remaining(true).at(0), name = "gemcut";
  std::vector<std::string> flags = {"--help", "--version"};
  for (const CLI::App *command : app.get_subcommands()) {
    name = command->get_name();
    flags = {"--help"};
    for (const CLI::Option *option : command->get_options())
      flags.push_back(option->get_name());
  }
  throwBadInput(name, " does not take ", quote(word),
                suggestionFor(word.substr(0, word.find('=')), flags),
                "\nSee --help.");
}

} // namespace

std::variant<Options, int> parseCommandLine(std::vector<std::string> words) {
  Options options = {.words = words};
  auto dashes = std::ranges::find(words, "--");
  if (dashes != words.end() && words[0] != "launch") {
    options.foreignLine.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  if (!words.empty() && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }

  CLI::App app;
  describeProgram(app, options);
  if (!words.empty() && !words[0].starts_with('-'))
    requireCommand(app, words[0]);
  constexpr int badInput = static_cast<int>(ErrorKind::BadInput);
  try {
    std::ranges::reverse(words);
    app.parse(words);
  } catch (const CLI::ExtrasError &) {
    refuseExtra(app);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) ? badInput : 0;
  }
  if (!app.get_subcommands().empty())
    return options;
  std::cerr << app.help();
  return badInput;
}

std::map<std::string, std::vector<FlagOutline>> outlineCommands() {
  Options unused;
  CLI::App app;
  describeProgram(app, unused);
  std::map<std::string, std::vector<FlagOutline>> outlines;
  for (const CLI::App *command : commandsOf(app))
    for (const CLI::Option *option : command->get_options()) {
      FlagOutline flag = {option->get_name(), option->get_type_name()};
      if (option->get_positional())
        flag = {"", flag.value.empty() ? flag.name : flag.value};
      else if (option->get_expected_min() == 0)
        flag.value.clear();
      if (!option->get_group().empty())
        outlines[command->get_name()].push_back(flag);
    }
  return outlines;
}

} // namespace gemcut::driver
