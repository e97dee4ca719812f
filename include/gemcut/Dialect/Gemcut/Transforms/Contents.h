// The elements of constant tensors, as the bytes that kernels read.

#ifndef GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CONTENTS_H
#define GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CONTENTS_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Value.h"

#include <optional>
#include <string>

namespace gemcut {

/// Row-major, with packed elements end to end from their lowest bits on.
class Contents {
public:
  /// Why a plan cannot hold `elements`, if it cannot.
  static std::optional<std::string> findFault(mlir::Attribute elements);
  /// Nothing unless `tensor` is a constant that has no fault.
  static std::optional<Contents> of(mlir::Value tensor);
  explicit Contents(mlir::ElementsAttr elements);

  llvm::ArrayRef<char> bytes() const {
    return expanded.empty() ? stored : llvm::ArrayRef<char>(expanded);
  }
  /// Of its resource, if it is one.
  llvm::StringRef name() const;

  mlir::ElementsAttr elements;

private:
  llvm::ArrayRef<char> stored;
  std::vector<char> expanded;
};

/// A resource of zeros, and its bytes, for the caller to fill.
std::pair<mlir::ElementsAttr, llvm::MutableArrayRef<char>>
createResource(mlir::ShapedType type, const llvm::Twine &name);

} // namespace gemcut

#endif // GEMCUT_DIALECT_GEMCUT_TRANSFORMS_CONTENTS_H
