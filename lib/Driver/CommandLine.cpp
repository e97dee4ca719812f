#include "Options.h"

#include "gemcut/Compiler/Compiler.h"
#include "gemcut/Support/Text.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace gemcut::driver {
namespace {

constexpr const char *problemsHelp = R"(PROBLEMS is one of:
  gemm --m 512 --n 256 --k 64 [--trans-b ...]
  conv --n 8 --c 64 --k 64 --input 56x56 --filter 3x3 [--pad 1 ...]
  --suite ck-resnet50 [--batch 256] [--dir fwd,bwd-data,bwd-weight]
  FILE...       .mlir, .csv, or a log of command lines; - is standard input
  -- MIOpenDriver convfp16 -n 8 ...        or a hipblaslt-bench line

Exit status: 0 all passed, 1 a wrong result or a fault, 2 bad input,
3 no such device.)";

void addChoice(CLI::App &app, const char *name, std::string &value,
               const std::vector<std::string> &choices, const char *help) {
  app.add_option(name, value, help)
      ->check(CLI::IsMember(choices).description(""))
      ->type_name(joinWords(choices, "|"));
}

void addProblemFlags(CLI::App &app, Options &options) {
  app.add_option("PROBLEMS", options.positionals, "See below")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("");
  app.add_option("--suite", options.suites, "Built-in suites, with commas")
      ->type_name("LIST");
  app.add_option("--only", options.only, "Keep the rows whose names hold this")
      ->type_name("TEXT");
  app.add_option("--shard", options.shard, "Keep every Nth case, from the Ith")
      ->type_name("I/N");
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
  app.footer(
      concat(problemsHelp, "\n\nSuites: ", joinWords(suiteNames(), " ")));
}

void addSweepFlags(CLI::App &app, Options &options) {
  app.add_option("--target", options.targets,
                 "Of " + joinWords(targetNames(), " "))
      ->type_name("LIST");
  app.add_option("-j,--jobs", options.jobs, "Cases in flight (one a core)")
      ->check(CLI::Range(0, 1024).description(""))
      ->type_name("N");
  app.add_option("--from", options.from, "Start at the Nth case")
      ->type_name("N");
  app.add_flag("--verify-each", options.verifyEachPass,
               "Verify the IR after every pass");
}

void addDeviceFlags(CLI::App &app, Options &options) {
  addChoice(app, "--device", options.device, {"auto", "sim", "hip", "cuda"},
            "auto prefers a GPU that fits");
}

void addCheckFlags(CLI::App &app, Options &options) {
  app.add_option("--save", options.folder, "Leave the plan and the operands")
      ->type_name("DIR");
  app.add_option("--seed", options.seed, "Of the random data (0)")
      ->type_name("N");
  addChoice(app, "--check", options.check, {"auto", "whole", "sampled"},
            "How much the simulator runs");
  app.add_option("--whole-limit", options.wholeLimit,
                 "The most work that auto simulates whole (48)")
      ->type_name("GMAC");
}

void addLaunchFlags(CLI::App &app, Options &options) {
  app.add_option("FILE", options.positionals,
                 "The code object, then a .npy file or a number for each "
                 "argument")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name("")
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
  app.add_option("--save", options.folder, "Write buffer i as arg<i>.npy")
      ->type_name("DIR");
}

void readRivals(const std::string &list, Options &options) {
  for (std::string_view rival : splitAt(list, ",")) {
    if (rival != "vendor" && rival != "bare")
      throwBadInput("--vs takes vendor and bare, not ", quote(rival));
    (rival == "vendor" ? options.vsVendor : options.vsBare) = true;
  }
}

void addCommands(CLI::App &app, Options &options) {
  auto add = [&](const char *name, Command command, const char *help) {
    CLI::App *sub = app.add_subcommand(name, help);
    sub->callback([&options, command] { options.command = command; });
    sub->add_flag("--json", options.json, "Print one object a line");
    if (command != Command::Launch)
      addSweepFlags(*sub, options);
    if (command != Command::Compile)
      addDeviceFlags(*sub, options);
    if (command == Command::Run || command == Command::Bench)
      addCheckFlags(*sub, options);
    if (command != Command::Launch && command != Command::Fuzz)
      addProblemFlags(*sub, options);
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
      ->excludes("--output", "--json");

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

  addLaunchFlags(*add("launch", Command::Launch, "Run any AMDGPU code object"),
                 options);

  CLI::App *fuzz = add("fuzz", Command::Fuzz, "Verify random problems");
  fuzz->add_option("--seed", options.seed, "Picks the cases (0)")
      ->type_name("N");
  fuzz->add_option("--cases", options.cases, "How many (100)")
      ->check(CLI::Range(1, 10000000).description(""))
      ->type_name("N");
}

} // namespace

std::variant<Options, int> parseCommandLine(int argc, char **argv) {
  Options options;
  options.words.assign(argv + 1, argv + argc);
  auto dashes = std::ranges::find(options.words, "--");
  if (dashes != options.words.end() && options.words[0] != "launch") {
    options.foreignLine.assign(dashes + 1, options.words.end());
    argc = static_cast<int>(dashes - options.words.begin()) + 1;
  }

  CLI::App app("Compiles GEMMs and convolutions to GPU kernels.", "gemcut");
  app.option_defaults()->take_last();
  app.set_version_flag("--version", "gemcut " GEMCUT_VERSION);
  app.require_subcommand(0, 1);
  app.failure_message([](const CLI::App *, const CLI::Error &error) {
    return concat("gemcut: ", printable(error.what()), "\nSee --help.\n");
  });
  addCommands(app, options);
  app.footer(problemsHelp);
  constexpr int badInput = static_cast<int>(ErrorKind::BadInput);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError &error) {
    return app.exit(error) ? badInput : 0;
  }
  if (!app.get_subcommands().empty())
    return options;
  std::cerr << app.help();
  return badInput;
}

} // namespace gemcut::driver
