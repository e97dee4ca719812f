// Lists of strings, problems and options.

#include "Handles.h"

#include "Boundary.h"
#include "gemcut/Harness/Readers/Readers.h"
#include "gemcut/Runtime/PlanFile.h"
#include "gemcut/Support/TargetName.h"

#include <algorithm>

using namespace gemcut;
using namespace gemcut::capi;

Request capi::parseRequest(std::string_view text) {
  if (text.size() > mostLineBytes)
    throwBadInput("the problem is longer than ", mostLineBytes, " bytes");
  std::vector<Request> requests = readCommand(splitWords(text));
  if (requests.size() != 1)
    throwBadInput(quote(text), " stands for ", requests.size(),
                  " problems, and a handle holds one");
  if (!requests[0].refusal.empty())
    throwBadInput(requests[0].refusal);
  if (requests[0].function)
    throwBadInput(quote(text), " chains two problems, and a handle holds one; "
                               "give them as an MLIR function");
  return requests[0];
}

Request capi::requestOf(const GemcutProblem &problem, std::string_view target) {
  if (problem.request)
    return forTarget(*problem.request, target);
  return {.function = std::make_shared<MlirFunction>(
              MlirFunction{problem.mlir, problem.text}),
          .hasProblem = false};
}

CompileOptions capi::wishesOf(const GemcutProblem &problem,
                              CompileOptions options) {
  if (!problem.request)
    return options;
  if (options.schedule.empty())
    options.schedule = problem.request->schedule;
  if (options.splitK == 0)
    options.splitK = problem.request->splitK;
  if (!options.maxWorkspaceBytes)
    options.maxWorkspaceBytes = problem.request->maxWorkspaceBytes;
  return options;
}

std::string capi::tuningTableOf(const GemcutOptions &options) {
  const char *path = std::getenv("GEMCUT_TUNING_TABLE");
  return options.tuningTable.value_or(path ? path : "");
}

Plan capi::planOf(const GemcutPlan *plan) {
  const void *data = nullptr;
  size_t size = 0;
  rethrow(gemcutPlanSerialize(plan, &data, &size));
  return deserializePlan(bytesAt(data, size));
}

size_t gemcutStringsCount(const GemcutStrings *strings) {
  return strings ? strings->strings.size() : 0;
}

const char *gemcutStringsAt(const GemcutStrings *strings, size_t index) {
  return index < gemcutStringsCount(strings) ? strings->strings[index].c_str()
                                             : nullptr;
}

void gemcutStringsDestroy(GemcutStrings *strings) { delete strings; }

GemcutStatus gemcutProblemParse(const char *text, GemcutProblem **problem) {
  return produce(problem, [&] {
    Request request = parseRequest(nonNull(text, "text"));
    return new GemcutProblem{toString(request), request};
  });
}

GemcutStatus gemcutProblemFromMlir(const void *data, size_t size,
                                   const char *name, GemcutProblem **problem) {
  return produce(problem, [&] {
    return new GemcutProblem{.text = name ? name : "<mlir>",
                             .mlir = std::string(bytesAt(data, size))};
  });
}

void gemcutProblemDestroy(GemcutProblem *problem) { delete problem; }

const char *gemcutProblemText(const GemcutProblem *problem) {
  return problem ? problem->text.c_str() : nullptr;
}

GemcutStatus gemcutOptionsCreate(GemcutOptions **options) {
  return produce(options, [] { return new GemcutOptions; });
}

void gemcutOptionsDestroy(GemcutOptions *options) { delete options; }

template <typename Change>
static GemcutStatus set(GemcutOptions *options, const Change &change) {
  return guard([&] { change(*nonNull(options, "options")); });
}

GemcutStatus gemcutOptionsSetTarget(GemcutOptions *options,
                                    const char *target) {
  return set(options, [&](GemcutOptions &it) {
    it.compile.target = readTarget(nonNull(target, "target"));
  });
}

GemcutStatus gemcutOptionsSetSchedule(GemcutOptions *options,
                                      const char *schedule) {
  return set(options, [&](GemcutOptions &it) {
    it.compile.schedule = schedule ? schedule : "";
  });
}

GemcutStatus gemcutOptionsSetSplitK(GemcutOptions *options, int64_t slices) {
  return set(options, [&](GemcutOptions &it) {
    if (slices < 0)
      throwBadInput("the number of slices must not be negative");
    it.compile.splitK = slices;
  });
}

GemcutStatus gemcutOptionsSetMaxWorkspace(GemcutOptions *options,
                                          uint64_t bytes) {
  return set(options, [&](GemcutOptions &it) {
    it.compile.maxWorkspaceBytes =
        bytes > INT64_MAX ? std::nullopt : std::optional(bytes);
  });
}

GemcutStatus gemcutOptionsSetUseTuning(GemcutOptions *options, int use) {
  return set(options, [&](GemcutOptions &it) { it.usesTuning = use; });
}

GemcutStatus gemcutOptionsSetTuningTable(GemcutOptions *options,
                                         const char *path) {
  return set(options, [&](GemcutOptions &it) {
    it.tuningTable = path ? std::optional(path) : std::nullopt;
  });
}

GemcutStatus gemcutOptionsSetInProcess(GemcutOptions *options, int inProcess) {
  return set(options, [&](GemcutOptions &it) { it.isInProcess = inProcess; });
}

GemcutStatus gemcutOptionsSetCacheFolder(GemcutOptions *options,
                                         const char *folder) {
  return set(options, [&](GemcutOptions &it) {
    it.cacheFolder = folder ? std::optional(folder) : std::nullopt;
  });
}

GemcutStatus gemcutOptionsSetCacheLimit(GemcutOptions *options,
                                        uint64_t bytes) {
  return set(options, [&](GemcutOptions &it) { it.cacheBytes = bytes; });
}
