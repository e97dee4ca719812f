// Work that must not depend on the state of the caller's thread.

#ifndef GEMCUT_LIB_CAPI_COMPILER_OWNTHREAD_H
#define GEMCUT_LIB_CAPI_COMPILER_OWNTHREAD_H

#include <functional>

namespace gemcut::capi {

/// Runs `work` on a new thread, waits, and throws what it threw. That thread
/// has a large stack, default rounding, and a current GPU of its own.
void onOwnThread(const std::function<void()> &work);

} // namespace gemcut::capi

#endif // GEMCUT_LIB_CAPI_COMPILER_OWNTHREAD_H
