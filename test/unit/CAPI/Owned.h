// The C API's handles, with owners.

#ifndef GEMCUT_TEST_UNIT_CAPI_OWNED_H
#define GEMCUT_TEST_UNIT_CAPI_OWNED_H

#include "gemcut-c/runtime.h"

#include <gmock/gmock.h>
#include <memory>

namespace gemcut {

template <typename Handle>
using Owned = std::shared_ptr<Handle>;

/// Calls `create` with the arguments and a place for its result, and ends the
/// test if that fails.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> own(void (*destroy)(Handle *), Create create,
                  Arguments... arguments) {
  Handle *handle = nullptr;
  if (create(arguments..., &handle) != GEMCUT_OK)
    throw std::runtime_error(gemcutLastError());
  return {handle, destroy};
}

inline Owned<GemcutModule> loadModule(const Owned<GemcutPlan> &plan) {
  return own(gemcutModuleDestroy, gemcutModuleLoad, plan.get());
}

inline Owned<GemcutBinding> bindTo(const Owned<GemcutModule> &module,
                                   const std::vector<void *> &buffers) {
  return own(gemcutBindingDestroy, gemcutBindingCreate, module.get(),
             buffers.data(), buffers.size());
}

// NOLINTBEGIN(readability-identifier-naming): GoogleTest's macros name these.
MATCHER(IsOk, "") {
  *result_listener << gemcutLastError();
  return arg == GEMCUT_OK;
}

MATCHER_P2(Fails, status, words, "") {
  *result_listener << gemcutLastError();
  return arg == status &&
         std::string_view(gemcutLastError()).find(words) != std::string::npos;
}
// NOLINTEND(readability-identifier-naming)

} // namespace gemcut

#endif // GEMCUT_TEST_UNIT_CAPI_OWNED_H
