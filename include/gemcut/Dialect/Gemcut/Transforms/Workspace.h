// Packs the tensors that pass between kernels into one workspace. Two may share
// memory unless some launch lies in the lifetimes of both:
//
//     launch   0    1    2    3         offset
//     a        [-----]                  0
//     b             [-----]             bytes of a or c, whichever is larger
//     c                  [-----]        0
//
// A programmatic dependent launch does not change this. It touches no global
// memory before the launch ahead of it has ended, which has waited in its turn.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_WORKSPACE_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_WORKSPACE_H

#include "gemcut/Dialect/Gemcut/Size.h"

#include "llvm/ADT/StringRef.h"

#include <vector>

namespace gemcut {

/// On a tile.launch where an offset follows from dynamic sizes: for each of its
/// buffers, a formula that adds to the static offset.
inline constexpr llvm::StringLiteral offsetsAttrName = "gemcut.offsets";
/// On each of the last arguments of a function on buffers: the constant tensor
/// that it holds, and that the plan stores.
inline constexpr llvm::StringLiteral contentsAttrName = "gemcut.contents";

struct Lifetime {
  ir::Size bytes;
  /// The numbers of the first and the last launch that use the tensor.
  size_t first = 0, last = 0;
};

struct WorkspaceLayout {
  /// In bytes, for each tensor.
  std::vector<ir::SizeSum> offsets;
  ir::SizeSum bytes;
};

/// The layout is right at all sizes, and is chosen to be small at `hints`.
WorkspaceLayout planWorkspace(llvm::ArrayRef<Lifetime> tensors,
                              int64_t alignment, llvm::ArrayRef<int64_t> hints);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_WORKSPACE_H
