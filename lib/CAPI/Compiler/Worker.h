// Compiling in a process of its own.
//
// LLVM ends its process on a fatal error, MLIR's bytecode reader trusts its
// input, and LLD keeps global state and takes over signals. A worker keeps all
// of that from the host. Its program is this library, which has a main
// function.

#ifndef GEMCUT_LIB_CAPI_COMPILER_WORKER_H
#define GEMCUT_LIB_CAPI_COMPILER_WORKER_H

#include "gemcut-c/runtime.h"

#include <string>
#include <string_view>

namespace gemcut::capi {

/// As doJob. If the worker dies, throws a Failure with `statusOfCrash`.
std::string doJobInWorker(std::string_view job, GemcutStatus statusOfCrash);

} // namespace gemcut::capi

#endif // GEMCUT_LIB_CAPI_COMPILER_WORKER_H
