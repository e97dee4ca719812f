// Loops over several threads.

#ifndef GEMCUT_SUPPORT_PARALLEL_H
#define GEMCUT_SUPPORT_PARALLEL_H

#include <cstdint>
#include <functional>

namespace gemcut {

/// `threads`, or the cores that this process may use where it is zero.
unsigned threadCount(unsigned threads);

/// Starts body(0) to body(count - 1) in that order, on up to `threads` threads
/// of which the caller is one. An exception ends the loop and is thrown again.
void parallelFor(uint64_t count, unsigned threads,
                 const std::function<void(uint64_t)> &body);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_PARALLEL_H
