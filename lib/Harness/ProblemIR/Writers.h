// Writes functions and linalg ops whose operands come up along the way.

#ifndef GEMCUT_LIB_HARNESS_PROBLEMIR_WRITERS_H
#define GEMCUT_LIB_HARNESS_PROBLEMIR_WRITERS_H

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace gemcut {

class FunctionWriter {
public:
  FunctionWriter(mlir::ModuleOp module, llvm::StringRef name,
                 int64_t alignment);

  mlir::Type typeOf(ElementType type) const;
  mlir::Value addInput(llvm::StringRef name, mlir::Type tensor);
  void addOutput(llvm::StringRef name, mlir::Value tensor);
  void finish();

  mlir::ImplicitLocOpBuilder builder;
  /// Ends each name.
  std::string suffix;
  /// The names of the inputs that are constants.
  llvm::SmallVector<llvm::StringRef> constants;

private:
  mlir::DictionaryAttr named(llvm::StringRef name);

  mlir::func::FuncOp function;
  llvm::SmallVector<mlir::Value> outputs;
};

/// An elementwise linalg.generic. The builder stays in its body until `finish`.
class Generic {
public:
  Generic(mlir::ImplicitLocOpBuilder &builder, int64_t rank);

  /// An element as `type`, of a tensor that has all dimensions, or those named.
  Real read(mlir::Value tensor, mlir::Type type) {
    return read(tensor, type, all);
  }
  Real read(mlir::Value tensor, mlir::Type type,
            llvm::ArrayRef<unsigned> dimensions);
  /// The same, of the tensor that the first result replaces.
  Real update(mlir::Value tensor, mlir::Type type);
  void write(mlir::Value element, mlir::RankedTensorType tensor);
  mlir::ValueRange finish();

private:
  mlir::ImplicitLocOpBuilder &builder;
  mlir::OpBuilder::InsertPoint outside;
  mlir::Region body;
  llvm::SmallVector<unsigned> all;
  llvm::SmallVector<mlir::Value> inputs, yielded;
  llvm::SmallVector<mlir::Type> results;
  llvm::SmallVector<mlir::AffineMap> maps;
  mlir::Value updated;
};

/// Joins zero and the elements of `source`, as `type`, along all but the `kept`
/// dimensions.
mlir::Value writeReduction(mlir::ImplicitLocOpBuilder &builder,
                           mlir::Value source, mlir::Type type,
                           ir::Combiner combiner,
                           llvm::ArrayRef<unsigned> kept);

} // namespace gemcut

#endif // GEMCUT_LIB_HARNESS_PROBLEMIR_WRITERS_H
