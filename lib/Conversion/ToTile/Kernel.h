// Builds the tile program of one contraction.

#ifndef GEMCUT_LIB_CONVERSION_TOTILE_KERNEL_H
#define GEMCUT_LIB_CONVERSION_TOTILE_KERNEL_H

#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::tile {

/// The flat buffer that holds `tensor`.
mlir::MemRefType bufferTypeOf(mlir::Type tensor);

/// The kernel takes the factors, the extras and the output.
mlir::FailureOr<KernelOp> buildKernel(mlir::OpBuilder &builder,
                                      ir::ContractOp op,
                                      const target::Chip &chip,
                                      llvm::StringRef name);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_TOTILE_KERNEL_H
