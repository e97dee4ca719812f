// Requests, and how Gemcut's own flags give them. docs/problems.md has the
// syntax. Bad flags throw an Error.

#ifndef GEMCUT_HARNESS_PROBLEMS_READING_H
#define GEMCUT_HARNESS_PROBLEMS_READING_H

#include "gemcut/Harness/Problems/Flags.h"
#include "gemcut/Harness/Problems/Problem.h"

#include <memory>

namespace gemcut {

/// A function that is more than one problem's op.
struct MlirFunction {
  /// Holds nothing else.
  std::string source;
  std::string fileName;
  /// Whether its file holds other functions too.
  bool isOneOfSeveral = false;
  /// The words that give it, if it comes from no file.
  std::string command;
};

/// A valid problem with the user's wishes for its kernels, or a refused row.
struct Request {
  Problem problem;
  /// Zero, nothing and empty leave the choice to the compiler.
  int64_t splitK = 0;
  std::optional<uint64_t> maxWorkspaceBytes;
  std::string schedule;
  /// The model, suite or file that it comes from, if any.
  std::string model;
  /// If set, it is what gets compiled.
  std::shared_ptr<const MlirFunction> function;
  /// At which to run a function with dynamic sizes; empty for its hints.
  std::vector<int64_t> sizes;
  /// Whether `problem` has more than a name, as it has for a function of one
  /// op.
  bool hasProblem = true;

  /// Why the row is no problem, with its file and line. If so, only
  /// `problem.name` and `refusedText` have a meaning.
  std::string refusal;
  std::string refusedText;

  /// Whether its source's names for fp8 mean the encoding of whichever chip
  /// runs it. `problem` has OCP types until forTarget settles that.
  bool hasNativeFp8 = false;
  /// What its reader assumed or changed, for the user.
  std::vector<std::string> notes;
};

/// `request` with native fp8 in the encoding of `target`.
Request forTarget(Request request, std::string_view target);

/// The request as words for a shell, which read back as the same request.
std::string toString(const Request &request);

/// A flag of Gemcut's own syntax.
struct ProblemFlag {
  enum class Scope {
    Size,
    Type,
    Gemm,
    Conv,
    Attention,
    Other,
    Prologue,
    Fused,
    Kernel
  };

  std::string_view name;
  /// What its value is called in the help; empty for a switch.
  std::string_view value;
  Scope scope;
  std::string_view help;
  /// The operations that take it, where its scope does not tell.
  std::string_view operations;

  /// `operation` is one of operationNames.
  bool appliesTo(std::string_view operation) const;
};

std::span<const ProblemFlag> problemFlags();
/// Null if `operation` has no such flag.
const ProblemFlag *findFlag(std::string_view name, std::string_view operation);

bool isOperation(std::string_view word);

/// `operation` is one of operationNames. There is one request for each
/// direction.
std::vector<Request> readProblem(std::string_view operation,
                                 const Flags &flags);

/// Applies the flags of scope Kernel to the choices that `request` leaves open.
void applyKernelFlags(const Flags &flags, Request &request);

} // namespace gemcut

#endif // GEMCUT_HARNESS_PROBLEMS_READING_H
