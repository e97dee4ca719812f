// The state of inferShapes. Shapes.cpp has the walk and upstream's ops,
// GemcutShapes.cpp Gemcut's own, and Numbers.cpp the arithmetic on integers.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_INFERENCE_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_INFERENCE_H

#include "Shapes.h"
#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace gemcut::sizes {

inline SizeSum times(const SizeSum &left, const SizeSum &right) {
  return SizeSum::apply(Formula::Op::Multiply, left, right);
}

inline SizeSum floorDiv(const SizeSum &dividend, const SizeSum &divisor) {
  return SizeSum::apply(Formula::Op::Divide, dividend, divisor);
}

inline SizeSum ceilDiv(const SizeSum &dividend, const SizeSum &divisor) {
  return floorDiv(dividend + divisor - 1, divisor);
}

class Inference : Equations {
public:
  explicit Inference(mlir::func::FuncOp function);

  void visit(mlir::Operation *op);
  Shapes finish();

private:
  /// Products and quotients reduce only once their operands are resolved.
  Shape numbersOf(llvm::ArrayRef<mlir::OpFoldResult> list) const {
    return llvm::map_to_vector<4>(list, [&](mlir::OpFoldResult x) {
      return resolve(result.numberOf(x));
    });
  }
  Shape shapeOf(mlir::Value tensor) const {
    return result.shapes.lookup(tensor);
  }

  void assume(mlir::arith::CmpIPredicate how, SizeSum less, SizeSum more);
  void assume(mlir::Value condition);

  void requireWholePacks(mlir::Value tensor);
  void requireInside(mlir::AffineExpr index, llvm::ArrayRef<SizeSum> loops,
                     const SizeSum &size);

  std::optional<SizeSum> inferChoice(mlir::Value condition,
                                     mlir::OpFoldResult then,
                                     mlir::OpFoldResult otherwise);
  std::optional<SizeSum> inferNumber(mlir::Operation *op);
  Shape infer(mlir::linalg::LinalgOp op);
  Shape infer(ir::DequantizeOp op);
  Shape infer(ir::GatherOp op);
  Shape infer(ir::GemmOp op);
  Shape infer(ir::ConvOp op);
  Shape infer(ir::LayerNormOp op);
  Shape infer(ir::AmaxOp) { return {1}; }
  Shape infer(ir::KhatriRaoOp op);
  Shape infer(ir::AttentionOp op);
  Shape infer(ir::AttentionBackwardOp op);
  template <typename Attention>
  Shape inferAttended(Attention op, mlir::Value pages);
  Shape infer(mlir::tensor::PadOp op);
  template <typename SliceOp>
  Shape inferPart(SliceOp op, mlir::Value tensor);
  Shape infer(mlir::tensor::ExtractSliceOp op) {
    return inferPart(op, op.getSource());
  }
  Shape infer(mlir::tensor::InsertSliceOp op);
  Shape inferShape(mlir::Operation *op);

  Shapes result;
};

} // namespace gemcut::sizes

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_SIZES_INFERENCE_H
