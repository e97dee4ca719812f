// Reads the launch plan out of a compiled module.

#ifndef GEMCUT_LIB_COMPILER_PLANEXPORT_H
#define GEMCUT_LIB_COMPILER_PLANEXPORT_H

#include "WeightsFile.h"

#include "gemcut/Runtime/Plan.h"
#include "gemcut/Target/Chip.h"

#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

/// What the module's first gpu.binary holds.
llvm::StringRef compiledCodeOf(mlir::ModuleOp module);

/// `module` has one function, and has been through the whole pipeline.
Plan exportPlan(mlir::ModuleOp module, const target::Chip &chip);
/// The same without its data, which `weights` has.
Plan exportPlan(mlir::ModuleOp module, const target::Chip &chip,
                const WeightsFile &weights);

} // namespace gemcut

#endif // GEMCUT_LIB_COMPILER_PLANEXPORT_H
