// The arithmetic of Schedule/Pieces.h.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_PIECES_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_PIECES_H

#include "mlir/IR/Builders.h"

namespace gemcut {

/// The three bf16 of an f32, the largest first.
llvm::SmallVector<mlir::Value>
cutIntoPieces(mlir::ImplicitLocOpBuilder &builder, mlir::Value number);
/// The f32 again, exactly.
mlir::Value joinPieces(mlir::ImplicitLocOpBuilder &builder,
                       mlir::ValueRange pieces);

} // namespace gemcut

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_PIECES_H
