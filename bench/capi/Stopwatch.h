// What both benchmarks need.

#ifndef GEMCUT_BENCH_CAPI_STOPWATCH_H
#define GEMCUT_BENCH_CAPI_STOPWATCH_H

#include "gemcut-c/runtime.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace gemcut {

template <typename Work>
double microsecondsOf(const Work &work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(
             std::chrono::steady_clock::now() - start)
      .count();
}

inline void check(GemcutStatus status) {
  if (status == GEMCUT_OK)
    return;
  std::fprintf(stderr, "%s\n", gemcutLastError());
  std::exit(status);
}

} // namespace gemcut

#endif // GEMCUT_BENCH_CAPI_STOPWATCH_H
