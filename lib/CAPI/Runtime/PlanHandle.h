// What a GemcutPlan holds.

#ifndef GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H
#define GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H

#include "gemcut-c/runtime.h"
#include "gemcut/Runtime/Plan.h"

#include <mutex>

struct GemcutPlan {
  explicit GemcutPlan(gemcut::Plan source);

  const gemcut::Plan plan;
  const std::string json;
  const std::vector<bool> launchesNeed;

  /// Made on first need, since it is a second copy of the weights.
  const std::string &serialized() const;

private:
  mutable std::once_flag isSerialized;
  mutable std::string bytes;
};

#endif // GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H
