// The function that a tile.kernel becomes, while it is being written.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_FUNCTION_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_FUNCTION_H

#include "Machine.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Tile/Ops.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace gemcut::lowering {

class Function {
public:
  /// Starts the function at `emitter`'s insertion point, and moves that inside.
  Function(Emitter &emitter, tile::KernelOp op, const target::Chip &chip);
  void finish();

  /// `buffer` is an argument of the tile.kernel.
  Value pointerTo(Value buffer);
  /// The numbers of an argument that follow from the dynamic sizes, by name.
  using Fields = SmallVector<std::pair<std::string, Formula>>;
  /// A pointer to a TMA descriptor among the arguments, and whether it is new.
  std::pair<Value, bool> findTensorMap(tile::TensorMapAttr recipe,
                                       const Fields &dynamic);
  ArrayRef<mlir::Attribute> tensorMaps() const { return recipes; }
  /// Once finished: all such numbers, by their paths in a launch.
  mlir::NamedAttrList formulas() const;

  Emitter &e;
  ir::SizeVariant variant;
  /// What its descriptors need of the dynamic sizes.
  std::vector<Formula> assumptions;
  std::unique_ptr<Machine> machine;
  mlir::LLVM::LLVMFuncOp op;
  Index thread;
  Value sharedBase;
  /// Of all roles.
  int64_t threads;
  int64_t sharedBytes;

private:
  void declareArguments();

  SmallVector<mlir::Attribute> recipes;
  SmallVector<std::pair<Value, Fields>, 0> descriptors;
  std::optional<SizeArguments> sizes;
  std::vector<std::tuple<Value, std::string, Formula>> fields;
};

inline unsigned argumentOf(Value buffer) {
  return mlir::cast<mlir::BlockArgument>(buffer).getArgNumber();
}

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_FUNCTION_H
