// compile-time TARGET PROBLEM...: the time of gemcutCompile in a worker, in the
// host's process, and from the cache. Each problem is one quoted argument.

#include "Stopwatch.h"
#include "gemcut-c/gemcut.h"
#include "gemcut/Runtime/Timing.h"

using namespace gemcut;

static double medianMs(const GemcutProblem *problem,
                       const GemcutOptions *options, int runs) {
  std::vector<double> samples(runs);
  for (double &sample : samples) {
    GemcutPlan *plan = nullptr;
    sample =
        microsecondsOf([&] { check(gemcutCompile(problem, options, &plan)); });
    gemcutPlanDestroy(plan);
  }
  return summarize(samples).medianUs / 1000;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    std::fputs("usage: compile-time TARGET PROBLEM...\n", stderr);
    return GEMCUT_BAD_INPUT;
  }
  GemcutOptions *options = nullptr;
  check(gemcutOptionsCreate(&options));
  check(gemcutOptionsSetTarget(options, argv[1]));
  for (const char *text : std::span(argv + 2, argv + argc)) {
    GemcutProblem *problem = nullptr;
    check(gemcutProblemParse(text, &problem));
    check(gemcutOptionsSetCacheFolder(options, ""));
    check(gemcutOptionsSetInProcess(options, 1));
    double inProcessMs = medianMs(problem, options, 7);
    check(gemcutOptionsSetInProcess(options, 0));
    double workerMs = medianMs(problem, options, 7);

    check(gemcutOptionsSetCacheFolder(options, nullptr));
    check(gemcutCheckSupport(problem, options));
    constexpr int lookUps = 201;
    uint64_t hits = gemcutCacheHits();
    double hitMs = medianMs(problem, options, lookUps);
    if (gemcutCacheHits() != hits + lookUps) {
      std::fputs("the cache is off, or cannot be written\n", stderr);
      return GEMCUT_BAD_INPUT;
    }
    std::printf("%s\n  worker %.0f ms; in process %.0f ms; cache hit %.2f ms\n",
                text, workerMs, inProcessMs, hitMs);
    gemcutProblemDestroy(problem);
  }
  gemcutOptionsDestroy(options);
}
