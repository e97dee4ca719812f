#include "gemcut/Support/Parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <sched.h>
#include <thread>
#include <vector>

namespace gemcut {

unsigned threadCount(unsigned threads) {
  if (threads)
    return threads;
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0)
    return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void parallelFor(uint64_t count, unsigned threads,
                 const std::function<void(uint64_t)> &body) {
  std::atomic<uint64_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr firstError;
  auto work = [&] {
    try {
      for (uint64_t i = next++; i < count && !failed; i = next++)
        body(i);
    } catch (...) {
      if (!failed.exchange(true))
        firstError = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min<uint64_t>(threadCount(threads), count))
      helpers.emplace_back(work);
    work();
  }
  if (firstError)
    std::rethrow_exception(firstError);
}

} // namespace gemcut
