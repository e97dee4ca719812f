// The compiler, for callers that know nothing of MLIR. Every function is
// thread-safe. It throws an Error of kind BadInput on input that it refuses,
// and of kind Internal where the compiler itself fails.

#ifndef GEMCUT_COMPILER_COMPILER_H
#define GEMCUT_COMPILER_COMPILER_H

#include "gemcut/Runtime/Plan.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gemcut {

/// What one schedule is chosen for: a kernel, with any copies and reductions
/// that the schedule adds to it.
struct Dispatch {
  /// What it computes, and the hash of its structure.
  std::string name, key;
  /// The fields that CompileOptions::schedule fixes for it.
  std::string fields;
  /// Whether it takes `splitK`, and a schedule that names no dispatch.
  bool isMain = false;
  /// Whether it has schedules that can be ranked before the others have theirs.
  bool isTunable = false;
};

/// Keeps compiled kernels between compilations by one build of Gemcut. Several
/// threads may use it at once.
class KernelCache {
public:
  virtual ~KernelCache() = default;

  virtual std::optional<std::string> find(std::string_view key) = 0;
  virtual void store(std::string_view key, std::string_view value) = 0;
};

struct CompileOptions {
  std::string target = "gfx942";
  /// Fields of a schedule that override the cost model's choice. Parts such as
  /// ";1:tile=64x64x64" are for the dispatch with that number, name or key.
  std::string schedule;
  /// The number of slices of k, or 0 to let the cost model choose. The length
  /// of k and `maxWorkspaceBytes` may lower it.
  int64_t splitK = 0;
  std::optional<uint64_t> maxWorkspaceBytes;
  /// Runs the IR verifier after every pass.
  bool verifyEachPass = false;
  /// For compiling different kernels side by side. Zero means one for each
  /// core.
  unsigned threads = 0;
  /// May be null.
  KernelCache *kernelCache = nullptr;
  /// If set, gets the dispatches and returns what takes the place of
  /// `schedule`.
  std::function<std::string(std::span<const Dispatch>)> reviseSchedule;
};

/// Compiles the one function of `source`, which is MLIR text or bytecode. The
/// plan's buffers are its arguments, the results that are not updated in place,
/// and any workspace. A `source` with tile programs starts from their stage.
Plan compileMlir(std::string_view source, std::string_view fileName,
                 const CompileOptions &options);

/// The names that `emitStage` takes, in the order of the pipeline.
std::vector<std::string> stageNames();

/// The text of the function after `stage`.
std::string emitStageMlir(std::string_view source, std::string_view fileName,
                          const CompileOptions &options,
                          std::string_view stage);

/// In the order of their numbers. With dynamic sizes, those of the fast
/// variant.
std::vector<Dispatch> listDispatchesMlir(std::string_view source,
                                         std::string_view fileName,
                                         const CompileOptions &options);

/// Schedules that suit the dispatch with that number, the most promising first.
/// With none named, the first main one ranks them, and all main ones accept
/// them. Where there is nothing to choose, the one schedule is empty.
std::vector<std::string>
legalSchedulesMlir(std::string_view source, std::string_view fileName,
                   const CompileOptions &options,
                   std::optional<size_t> dispatch = {});

std::vector<std::string> targetNames();
/// The usual spelling of a target, with its counts. Throws BadInput unless the
/// compiler takes it.
std::string readTarget(std::string_view typed);

/// Makes the passes, and --gemcut-compile, known to the command line.
void registerPassesAndPipeline();

/// The main function of gemcut-opt.
int runOptTool(int argc, char **argv);

} // namespace gemcut

#endif // GEMCUT_COMPILER_COMPILER_H
