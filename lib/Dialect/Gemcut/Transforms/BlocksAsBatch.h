// A kernel can reduce whole rows of a GEMM's result. To reduce blocks of each
// row, as quantising the result does, the blocks become batches that share the
// left operand:
//
//     GEMM        [1] x [m] x [3 * 128]        [3] x [m] x [128]
//     reduction   [1] x [m * 3] x [128]   ->   [3] x [m] x [128]

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_BLOCKSASBATCH_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_BLOCKSASBATCH_H

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut {

/// Changes the views of both ops, if that applies to them, and changes them
/// back unless it is kept. What they compute stays the same.
class BlocksAsBatch {
public:
  BlocksAsBatch(ir::ContractOp gemm, ir::ContractOp reduction);
  BlocksAsBatch(const BlocksAsBatch &) = delete;
  ~BlocksAsBatch() { restore(); }

  void keep() { originals.clear(); }

private:
  using Change = llvm::function_ref<bool(ir::View &, size_t number)>;

  /// For each view in the attribute `name`, which may be missing.
  bool change(mlir::Operation *op, llvm::StringRef name, Change apply);
  bool changeGemm(ir::ContractOp op, int64_t blocks);
  void restore();

  llvm::SmallVector<std::pair<mlir::Operation *, mlir::NamedAttribute>>
      originals;
};

} // namespace gemcut

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_BLOCKSASBATCH_H
