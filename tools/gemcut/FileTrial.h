// A plan on the user's own tensors: --feed, --expect and --save.

#ifndef GEMCUT_TOOLS_GEMCUT_FILETRIAL_H
#define GEMCUT_TOOLS_GEMCUT_FILETRIAL_H

#include "Options.h"
#include "gemcut/Driver/Results.h"
#include "gemcut/Runtime/Gpu.h"
#include "gemcut/Runtime/Plan.h"

namespace gemcut::driver {

inline bool hasTensorFiles(const Options &options) {
  return !options.inputs.empty() || !options.expected.empty();
}

/// The sizes of a dynamic plan at which the input files fit it.
std::vector<int64_t> sizesOfInputs(const Options &options, const Plan &plan);

/// Launches the static `plan`, compares and saves its outputs, and on a GPU
/// times it. Where no file is given, bench makes up the inputs.
void runOnFiles(const Options &options, const Plan &plan, Gpu *gpu,
                Result &result);

} // namespace gemcut::driver

#endif // GEMCUT_TOOLS_GEMCUT_FILETRIAL_H
