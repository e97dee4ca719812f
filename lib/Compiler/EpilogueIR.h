// Writes a problem's epilogue as a linalg.generic, for the compiler to fuse
// like any other tail.

#ifndef GEMCUT_LIB_COMPILER_EPILOGUEIR_H
#define GEMCUT_LIB_COMPILER_EPILOGUEIR_H

#include "gemcut/Problems/Problem.h"

#include "mlir/IR/Builders.h"

namespace gemcut {

struct EpilogueSite {
  /// The unrounded result of the GEMM or the convolution.
  mlir::Value sums;
  /// Null where beta is zero.
  mlir::Value c;
  mlir::RankedTensorType output;
  /// The output's dimensions that count its rows, and its features.
  llvm::SmallVector<unsigned, 2> rows, features;
};

/// Adds the epilogue's operands to the function that `builder` is in.
mlir::Value buildEpilogue(mlir::ImplicitLocOpBuilder &builder,
                          const Problem &problem, const EpilogueSite &site);

} // namespace gemcut

#endif // GEMCUT_LIB_COMPILER_EPILOGUEIR_H
