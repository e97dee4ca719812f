// What `gemcut self-test` asks of a GPU: the facts that a simulator can only
// assume, from the most basic on.

#ifndef GEMCUT_TOOLS_GEMCUT_SELFTESTSTEPS_H
#define GEMCUT_TOOLS_GEMCUT_SELFTESTSTEPS_H

#include <span>
#include <string_view>

namespace gemcut::driver {

struct SelfTestStep {
  std::string_view name;
  /// What holds if it passes.
  std::string_view claim;
  /// A command of gemcut's, with its flags.
  std::string_view command;
  /// That command's problems, one on each line.
  std::string_view problems;
  /// With spaces between them. Empty for all.
  std::string_view chips;
};

std::span<const SelfTestStep> selfTestSteps();

} // namespace gemcut::driver

#endif // GEMCUT_TOOLS_GEMCUT_SELFTESTSTEPS_H
