// What a GemcutPlan holds.

#ifndef GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H
#define GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H

#include "gemcut-c/runtime.h"
#include "gemcut/Runtime/Plan.h"

struct GemcutPlan {
  explicit GemcutPlan(gemcut::Plan source);

  const gemcut::Plan plan;
  const std::string json, serialized;
  const std::vector<bool> launchesNeed;
};

#endif // GEMCUT_LIB_CAPI_RUNTIME_PLANHANDLE_H
