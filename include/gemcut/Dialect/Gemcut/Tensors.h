// Element types and storage of the dialect's tensors.

#ifndef GEMCUT_DIALECT_GEMCUT_TENSORS_H
#define GEMCUT_DIALECT_GEMCUT_TENSORS_H

#include "gemcut/Dialect/Gemcut/View.h"
#include "gemcut/Support/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"

namespace gemcut::ir {

mlir::Type getElementType(mlir::MLIRContext *context, ElementType type);
/// Whether `type` is one that getElementType gives.
bool isElementType(mlir::Type type);
/// Of a scalar or shaped type whose elements the dialect's ops accept.
ElementType elementTypeOf(mlir::Type type, bool tf32 = false);
/// The type in which products of the elements of `left` and `right` are summed.
mlir::Type sumTypeOf(mlir::Type left, mlir::Type right);
/// The size of an element of a scalar or shaped type; 1 where it is packed.
int64_t elementBytesOf(mlir::Type type);
/// Whether `type` is a float of at most eight bits.
bool isNarrowFloat(mlir::Type type);

/// Whether no operand or result of `op` has a dynamic shape.
bool hasStaticShapes(mlir::Operation *op);

/// A tensor type that has an encoding only where `strides` are not packed.
mlir::RankedTensorType getTensorType(llvm::ArrayRef<int64_t> shape,
                                     llvm::ArrayRef<int64_t> strides,
                                     mlir::Type elementType);
/// Throws Error where the encoding is not a fitting StridesAttr, or the size
/// overflows.
Integers stridesOf(mlir::ShapedType type);
/// Elements from the first to the last. Throws as stridesOf does.
int64_t spanOf(mlir::ShapedType type);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_TENSORS_H
