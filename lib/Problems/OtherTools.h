// Command lines, restated as Gemcut's flags. A flag of another tool that
// changes the mathematics is honoured or refused by name.

#ifndef GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H
#define GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H

#include "gemcut/Problems/Reading.h"

namespace gemcut {

struct OwnCommand {
  std::string operation;
  Flags flags;
};

/// Several where a line sweeps; none if it is neither GEMM nor convolution.
using OwnCommands = std::vector<OwnCommand>;
using Words = std::span<const std::string>;

constexpr std::string_view knownCommands =
    "problem of Gemcut, nor a GEMM or convolution of MIOpenDriver, "
    "hipblaslt-bench, rocblas-bench, ckProfiler, cutlass_profiler or rocMLIR";

/// The part of `line` that may be a command, from its first word; or nothing.
std::string_view findCommand(std::string_view line);
/// Of such a part.
OwnCommands translateCommand(std::string_view command);
OwnCommand parseOwnCommand(Words words);
std::vector<Request> readCommands(const OwnCommands &commands);

/// These take the words behind the program's name.
OwnCommands translateMiopen(Words words);
OwnCommands translateHipblaslt(Words words);
OwnCommands translateRocblas(Words words);
OwnCommands translateCkProfiler(Words words);
OwnCommands translateCutlassProfiler(Words words);
/// The flags behind a sub-command of MIOpenDriver, as those of a conv.
Flags translateMiopenConv(const std::string &command, Words words);
/// A problem line of rocMLIR, which names no program.
OwnCommands translateRocmlir(Words words);

constexpr size_t mostSweptProblems = 10000;

/// Each command once with each of `values` for the flag `name`.
void sweep(OwnCommands &commands, std::string_view name,
           const std::vector<std::string> &values);

} // namespace gemcut

#endif // GEMCUT_LIB_PROBLEMS_OTHERTOOLS_H
