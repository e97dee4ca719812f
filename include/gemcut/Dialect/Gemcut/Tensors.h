// Element types and storage of the dialect's tensors.

#ifndef GEMCUT_DIALECT_GEMCUT_TENSORS_H
#define GEMCUT_DIALECT_GEMCUT_TENSORS_H

#include "gemcut/Dialect/Gemcut/View.h"
#include "gemcut/Support/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"

namespace gemcut::ir {

mlir::Type getElementType(mlir::MLIRContext *context, ElementType type);
/// Whether `type` is one that problems have.
bool isElementType(mlir::Type type);
/// Whether kernels load and store it: those, i16 and i64.
bool isStoredType(mlir::Type type);
/// Of a scalar or shaped type whose elements the dialect's ops accept.
ElementType elementTypeOf(mlir::Type type, bool tf32 = false);
/// The type in which products of the elements of `left` and `right` are summed.
mlir::Type accumulatorTypeOf(mlir::Type left, mlir::Type right);
/// The size of an element of a scalar or shaped type; 1 where it is packed.
int64_t elementBytesOf(mlir::Type type);
/// The type in which `arith` takes an element.
mlir::Type withoutSign(mlir::Type type);
/// Whether `type` is a float of at most eight bits.
bool isNarrowFloat(mlir::Type type);

/// Whether no operand or result of `op` has a dynamic shape.
bool hasStaticShapes(mlir::Operation *op);
/// Whether `type` is static, or its encoding says what each `?` is.
bool hasKnownSizes(mlir::ShapedType type);
/// The same for each operand and result.
bool hasKnownSizes(mlir::Operation *op);

/// A tensor type that has an encoding only where `strides` are not packed.
mlir::RankedTensorType getTensorType(llvm::ArrayRef<int64_t> shape,
                                     llvm::ArrayRef<int64_t> strides,
                                     mlir::Type elementType);
/// A packed tensor type, with an encoding where a size has symbols.
mlir::RankedTensorType getTensorType(llvm::ArrayRef<Size> shape,
                                     mlir::Type elementType);
/// Whether `type` has strides of its own.
bool isStrided(mlir::Type type);

/// These three take a shaped type. They throw Error where a size is unknown or
/// overflows, or the encoding does not fit the shape.
Sizes sizesOf(mlir::Type type);
Sizes stridesOf(mlir::Type type);
/// Elements from the first to the last.
Size spanOf(mlir::Type type);
/// For sizes that have no symbols.
Integers staticValuesOf(llvm::ArrayRef<Size> sizes);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_TENSORS_H
