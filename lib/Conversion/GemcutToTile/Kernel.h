// Builds the tile program of one launch.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_KERNEL_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_KERNEL_H

#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::tile {

/// The flat buffer that holds `tensor`.
mlir::MemRefType bufferTypeOf(mlir::Type tensor);

/// The stored tensors that `op` reads.
llvm::SmallVector<mlir::Value> inputsOf(ir::ContractOp op);

/// Builds the kernel of one launch, and adds to `tensors` the one behind each
/// of its arguments.
mlir::LogicalResult buildKernel(mlir::OpBuilder &builder,
                                llvm::ArrayRef<ir::ContractOp> members,
                                const target::Chip &chip, llvm::StringRef name,
                                llvm::SmallVectorImpl<mlir::Value> &tensors);
mlir::LogicalResult buildKernel(mlir::OpBuilder &builder, ir::AttendOp op,
                                const target::Chip &chip, llvm::StringRef name,
                                llvm::SmallVectorImpl<mlir::Value> &tensors);

/// Adds a kernel with no arguments, and moves `builder` inside.
KernelOp startKernel(mlir::ImplicitLocOpBuilder &builder, llvm::StringRef name);
/// Gives `tensor` an argument, unless `buffers` has one for it.
void addArgument(KernelOp kernel, mlir::Value tensor, mlir::IRMapping &buffers,
                 llvm::SmallVectorImpl<mlir::Value> &tensors);

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_KERNEL_H
