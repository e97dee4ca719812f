// What the verifiers of GEMM, convolution and the streaming ops share. Each
// check throws BadInput, and `verifyStatic` makes a diagnostic of that.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_IR_REQUIREMENTS_H
#define GEMCUT_LIB_DIALECT_GEMCUT_IR_REQUIREMENTS_H

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Constraints.h"

namespace gemcut::ir {

inline void require(bool holds, const llvm::Twine &message) {
  if (!holds)
    throw Error(ErrorKind::BadInput, message.str());
}

inline void requireEqual(int64_t found, int64_t expected,
                         const llvm::Twine &what) {
  require(found == expected, what + " is " + llvm::Twine(found) +
                                 ", but must be " + llvm::Twine(expected));
}

inline ElementType elementOf(mlir::Value tensor) {
  return elementTypeOf(tensor.getType());
}

inline void checkStrides(mlir::Value tensor, llvm::StringRef name,
                         bool isOutput = false) {
  Integers sizes = staticValuesOf(sizesOf(tensor.getType())),
           strides = staticValuesOf(stridesOf(tensor.getType()));
  validateStrides(name, sizes, strides, isOutput);
}

/// Of the first two operands, which are multiplied, and of the result.
inline void checkTypes(mlir::Operation *op, bool tf32,
                       bool hasSizesOnDevice = false) {
  ElementType left = elementOf(op->getOperand(0)),
              right = elementOf(op->getOperand(1));
  require(!tf32 || (left == ElementType::F32 && right == left),
          "tf32 needs f32 operands");
  // i32 is what subtracting a zero point gives.
  for (ElementType type : {left, right})
    if (type != ElementType::I32 || !isInteger(left) || !isInteger(right))
      validateOperandType(type, mlir::isa<GemmOp>(op), hasSizesOnDevice);
  validateOutputType("output", elementOf(op->getResult(0)), left, right);
}

/// Dynamic sizes are checked once they have values.
template <typename OpType>
mlir::LogicalResult verifyStatic(OpType op, void (*check)(OpType)) {
  return reportErrors(op, [&] {
    if (hasStaticShapes(op))
      check(op);
    return mlir::success();
  });
}

} // namespace gemcut::ir

#endif // GEMCUT_LIB_DIALECT_GEMCUT_IR_REQUIREMENTS_H
