// An MLIR context whose diagnostics become exceptions.

#ifndef GEMCUT_COMPILER_WORKBENCH_H
#define GEMCUT_COMPILER_WORKBENCH_H

#include "gemcut/Support/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <optional>
#include <string>
#include <string_view>

namespace mlir {
class PassManager;
} // namespace mlir

namespace gemcut {

bool holdsTilePrograms(mlir::ModuleOp file);

/// Modules must not outlive it.
class Workbench {
public:
  Workbench();

  mlir::MLIRContext &context() { return ownContext; }

  /// Takes text or bytecode.
  mlir::OwningOpRef<mlir::ModuleOp> parse(std::string_view source,
                                          std::string_view fileName);
  /// The same for one function, whose TOSA ops it lowers. Of a file with tile
  /// programs, it takes the function that says what they compute.
  mlir::OwningOpRef<mlir::ModuleOp> parseFunction(std::string_view source,
                                                  std::string_view fileName);

  mlir::OwningOpRef<mlir::ModuleOp>
  takeFunction(mlir::OwningOpRef<mlir::ModuleOp> file,
               std::string_view fileName);

  /// Who wrote the IR that passes start from.
  enum class Author : uint8_t { User, Compiler };

  /// Runs `passes`, and throws the first error that they report. That is bad
  /// input only where a pass refuses the user's program. It is internal if
  ///   - the pass says so, or fails without a word;
  ///   - the verifier rejects what a pass made;
  ///   - a pass refuses tile IR that the compiler wrote itself.
  void run(mlir::PassManager &passes, mlir::Operation *root,
           Author author = Author::User);

  /// Throws the first error that was reported, unless `result` is a success.
  /// For work on the user's IR outside a pass manager.
  void check(mlir::LogicalResult result);

private:
  void record(mlir::Diagnostic &diagnostic);

  mlir::MLIRContext ownContext;
  std::optional<Error> error;
  /// While set, every error is internal, and this says where it arose.
  std::optional<std::string> suspect;
  bool isInPass = false;
};

} // namespace gemcut

#endif // GEMCUT_COMPILER_WORKBENCH_H
