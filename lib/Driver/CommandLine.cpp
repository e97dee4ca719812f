#include "Options.h"

#include "Examples.h"
#include "Lists.h"
#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Problems/Names.h"
#include "gemcut/Support/Text.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace gemcut::driver {
namespace {

void addChoice(CLI::App &app, const char *name, std::string &value,
               const std::vector<std::string> &choices, const char *help) {
  app.add_option(name, value, help)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(joinWords(choices, "|"));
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
  app.add_option("--suite", options.suites,
                 "Some of `list suites`, with commas")
      ->type_name("LIST");
  app.add_option("--only", options.only, "Keep the rows whose names hold this")
      ->type_name("TEXT");
  for (const ProblemFlag &flag : problemFlags()) {
    // In the order of ProblemFlag::Scope.
    constexpr const char *groups[] = {"Sizes",
                                      "Types",
                                      "gemm and grouped-gemm",
                                      "conv",
                                      "layer-norm and khatri-rao",
                                      "Prologues",
                                      "Epilogue",
                                      "Kernels"};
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
  app.add_option("--target", options.targets,
                 "Some of `list targets`, with commas")
      ->type_name("LIST");
  app.add_option("-j,--jobs", options.jobs, "Cases in flight (one a core)")
      ->check(CLI::Range(0, 1024).description(""))
      ->type_name("N");
  app.add_option("--from", options.from, "Start at the Nth case")
      ->type_name("N");
  app.add_flag("--verify-each", options.verifyEachPass,
               "Verify the IR after every pass");
  app.add_flag("--csv", options.csv, "Print a header, and one row a case")
      ->excludes("--json");
  addPageFlag(app, "--report", options);
  app.add_option("--earlier-results", options.earlierResults)->group("");
}

void addShardFlag(CLI::App &app, Options &options) {
  app.add_option("--shard", options.shard, "Keep every Nth case, from the Ith")
      ->type_name("I/N");
}

void addDeviceFlags(CLI::App &app, Options &options) {
  addChoice(app, "--device", options.device, {"auto", "sim", "hip", "cuda"},
            "auto prefers a GPU that fits");
}

void addCheckFlags(CLI::App &app, Options &options) {
  app.add_option("--save", options.folder, "Leave the plan and the operands")
      ->type_name("DIR");
  app.add_option("--seed", options.seed, "Of the data and the wave order (0)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
  addChoice(app, "--check", options.check, {"auto", "whole", "sampled"},
            "How much the simulator runs");
  app.add_option("--whole-limit", options.wholeLimit,
                 "The most work that auto simulates whole (48)")
      ->type_name("GMAC");
}

void addLaunchFlags(CLI::App &app, Options &options) {
  addPositionals(app, options, "FILE",
                 "The code object, then a .npy file or a number for each "
                 "argument")
      ->required();
  app.add_option("--kernel", options.kernel, "Needed if there are several")
      ->type_name("NAME");
  app.add_option("--grid", options.grid, "Workgroups")
      ->type_name("X[,Y,Z]")
      ->required();
  app.add_option("--block", options.block, "Threads of a workgroup")
      ->type_name("X[,Y,Z]")
      ->required();
  app.add_option("--lds", options.lds, "Dynamic LDS (0)")->type_name("BYTES");
  app.add_option("--seed", options.seed, "Shuffles the simulator's waves")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
  app.add_option("--save", options.folder, "Write buffer i as arg<i>.npy")
      ->type_name("DIR");
}

void addInspectFlags(CLI::App &app, Options &options) {
  app.add_option("--timeline", options.timeline,
                 "Write what each wave does, for Perfetto")
      ->type_name("FILE.json");
  auto add = [&](const char *name, auto &value, const char *type,
                 const char *help) {
    app.add_option(name, value, help)
        ->type_name(type)
        ->group("In place of PROBLEMS: FILE.hsaco [ARG...], as for launch");
  };
  add("--kernel", options.kernel, "NAME", "The default is all");
  add("--grid", options.grid, "X[,Y,Z]", "Workgroups; by default one runs");
  add("--block", options.block, "X[,Y,Z]", "Threads (the kernel's most)");
  add("--lds", options.lds, "BYTES", "Dynamic LDS (what the kernel uses)");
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
      sub->add_option("--table", options.table, "Take schedules from `tune`")
          ->type_name("FILE");
      sub->add_flag("--no-built-in-tables", options.ignoresBuiltInTables,
                    "Leave other schedules to the cost model");
    }
    return sub;
  };

  CLI::App *compile =
      add("compile", Command::Compile, "Write plans and binaries");
  compile->add_option("-o,--output", options.folder, "Gets plan.json and more")
      ->type_name("DIR");
  compile
      ->add_option("--emit", options.emit,
                   "Print one of " + joinWords(stageNames(), " "))
      ->type_name("STAGE")
      ->excludes("--output", "--json", "--csv", "--report");

  add("run", Command::Run, "Compile, launch and verify");

  CLI::App *bench = add("bench", Command::Bench, "Verify, then time");
  bench
      ->add_option_function<std::string>(
          "--vs",
          [&options](const std::string &list) { readRivals(list, options); },
          "Time the vendor's peer, or the problem without its epilogue, too")
      ->type_name("vendor,bare");
  bench
      ->add_option("--schedules", options.schedules,
                   "Time the N most promising schedules")
      ->check(CLI::Range(1, 100000).description(""))
      ->type_name("N");
  bench
      ->add_option("--time-budget", options.timeBudgetMs,
                   "Device time for each case (60)")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("MS");

  addInspectFlags(*add("inspect", Command::Inspect,
                       "Count and estimate what AMDGPU kernels do"),
                  options);

  addLaunchFlags(*add("launch", Command::Launch, "Run any AMDGPU code object"),
                 options);

  CLI::App *fuzz = add("fuzz", Command::Fuzz, "Verify random problems");
  fuzz->add_option("--seed", options.seed, "Picks the cases (0)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
  fuzz->add_option("--cases", options.cases, "How many (100)")
      ->check(CLI::Range(1, 10000000).description(""))
      ->type_name("N");
}

void addTuningCommands(CLI::App &app, Options &options) {
  CLI::App &tune = *addCommand(app, options, "tune", Command::Tune,
                               "Find the fastest schedules on a GPU");
  auto add = [&](const char *name, auto &value, const char *type,
                 const char *help) {
    return tune.add_option(name, value, help)->type_name(type);
  };
  tune.add_flag("--json", options.json, "Print one object a line");
  add("--target", options.targets, "NAME", "One of `list targets`");
  add("--table", options.table, "FILE", "Gains the results (tuning.txt)");
  add("--budget", options.budget, "SECONDS", "For all problems together")
      ->check(CLI::Range(0.0, 1e9).description(""));
  add("--candidates", options.candidates, "N",
      "For each problem (32, or all with a budget)")
      ->check(CLI::Range(1, 1000000).description(""));
  add("-j,--jobs", options.jobs, "N",
      "Threads that compile (all cores but one)")
      ->check(CLI::Range(0, 1024).description(""));
  add("--ptxas", options.ptxas, "PATH", "Assembles on those threads; or none");
  add("--seed", options.seed, "N", "Of the data (0)");
  add("--shown-rows", options.shownRows, "N", "")->group("");
  addDeviceFlags(tune, options);
  addProblemFlags(tune, options);
  addShardFlag(tune, options);

  CLI::App &merge = *addCommand(app, options, "merge", Command::Merge,
                                "Join the tables of several tuners");
  addPositionals(merge, options, "FILE", "Tables from `tune`")->required();
  merge.add_option("-o,--output", options.table, "Gains their entries")
      ->type_name("FILE")
      ->required();
}

void addOtherCommands(CLI::App &app, Options &options) {
  addProblemFlags(*addCommand(app, options, "read", Command::Read,
                              "Print problems in Gemcut's syntax, as CSV"),
                  options);

  CLI::App *compare = addCommand(app, options, "compare", Command::Compare,
                                 "Show what changed between two runs");
  for (const char *name : {"OLD", "NEW"})
    compare->add_option(name, "Results of --json or --csv")
        ->each([&options](const std::string &path) {
          options.positionals.push_back(path);
        })
        ->required();
  compare
      ->add_option("--noise", options.noisePercent,
                   "The least change of a time that counts (3)")
      ->check(CLI::Range(0.0, 1e6).description(""))
      ->type_name("PERCENT");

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
  app.description("Compiles GEMMs and convolutions to GPU kernels.");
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
