// An MLIR context whose diagnostics become exceptions.

#ifndef GEMCUT_COMPILER_WORKBENCH_H
#define GEMCUT_COMPILER_WORKBENCH_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <string>
#include <string_view>

namespace gemcut {

/// Modules must not outlive it.
class Workbench {
public:
  Workbench();

  mlir::MLIRContext &context() { return ownContext; }

  /// Takes text or bytecode.
  mlir::OwningOpRef<mlir::ModuleOp> parse(std::string_view source,
                                          std::string_view fileName);
  /// The same for one function, whose TOSA ops it lowers.
  mlir::OwningOpRef<mlir::ModuleOp> parseFunction(std::string_view source,
                                                  std::string_view fileName);

  /// Throws the first error that was reported, unless `result` is a success.
  void check(mlir::LogicalResult result) const;

private:
  mlir::MLIRContext ownContext;
  std::string error;
};

} // namespace gemcut

#endif // GEMCUT_COMPILER_WORKBENCH_H
