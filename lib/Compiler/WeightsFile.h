// The constant tensors of a plan, as one file in the safetensors format. A
// loader uploads it whole, so its offsets are those of the plan's pointers.

#ifndef GEMCUT_LIB_COMPILER_WEIGHTSFILE_H
#define GEMCUT_LIB_COMPILER_WEIGHTSFILE_H

#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"
#include "gemcut/Runtime/Plan.h"

#include "mlir/IR/BuiltinOps.h"

#include <deque>

namespace gemcut {

/// Such as "F16". Empty where the format has no such type.
std::string safetensorsTypeOf(mlir::ShapedType type);

class WeightsFile {
public:
  /// Equal tensors of the compiled `modules` are stored once.
  explicit WeightsFile(llvm::ArrayRef<mlir::ModuleOp> modules);

  /// Nothing for an argument that is one of the caller's buffers.
  std::optional<uint64_t> offsetOf(mlir::BlockArgument argument) const;
  /// Nothing if there is no tensor.
  std::optional<PlanData> write() const;

private:
  struct Entry {
    Contents contents;
    /// From the end of the header.
    uint64_t offset = 0;
  };

  void writeHeader();

  std::deque<Entry> entries;
  llvm::DenseMap<mlir::Value, const Entry *> byArgument;
  std::string header;
  uint64_t dataBytes = 0;
};

} // namespace gemcut

#endif // GEMCUT_LIB_COMPILER_WEIGHTSFILE_H
