// A plan on disk: plan.json, with its binaries beside it. docs/runtime.md has
// the format.

#ifndef GEMCUT_RUNTIME_PLANFILE_H
#define GEMCUT_RUNTIME_PLANFILE_H

#include "gemcut/Runtime/Plan.h"

#include <string>

namespace gemcut {

/// Creates `folder` if need be. Each file appears whole, and plan.json last.
void savePlan(const Plan &plan, const std::string &folder);

/// `path` is a plan's folder or its JSON file. The result is valid.
Plan loadPlan(const std::string &path);

} // namespace gemcut

#endif // GEMCUT_RUNTIME_PLANFILE_H
