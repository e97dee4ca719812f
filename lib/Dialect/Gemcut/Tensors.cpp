#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Support/Error.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::ir {

Type getElementType(MLIRContext *context, ElementType type) {
  Builder builder(context);
  switch (type) {
  case ElementType::F16:
    return builder.getF16Type();
  case ElementType::BF16:
    return builder.getBF16Type();
  case ElementType::F32:
  case ElementType::TF32:
    return builder.getF32Type();
  case ElementType::F64:
    return builder.getF64Type();
  case ElementType::I8:
  case ElementType::I32:
    return builder.getIntegerType(bitsOf(type));
  case ElementType::E4M3:
    return builder.getType<Float8E4M3FNType>();
  case ElementType::E5M2:
    return builder.getType<Float8E5M2Type>();
  case ElementType::E4M3FNUZ:
    return builder.getType<Float8E4M3FNUZType>();
  case ElementType::E5M2FNUZ:
    return builder.getType<Float8E5M2FNUZType>();
  case ElementType::FP6:
    return builder.getType<Float6E2M3FNType>();
  case ElementType::BF6:
    return builder.getType<Float6E3M2FNType>();
  case ElementType::FP4:
    return builder.getType<Float4E2M1FNType>();
  case ElementType::E8M0:
    return builder.getType<Float8E8M0FNUType>();
  }
  llvm_unreachable("every element type is handled");
}

ElementType elementTypeOf(Type type, bool tf32) {
  type = getElementTypeOrSelf(type);
  if (type.isF32())
    return tf32 ? ElementType::TF32 : ElementType::F32;
  for (ElementType known : allElementTypes())
    if (type == getElementType(type.getContext(), known))
      return known;
  return ElementType::I32;
}

bool isElementType(Type type) {
  return type == getElementType(type.getContext(), elementTypeOf(type));
}

Type sumTypeOf(Type left, Type right) {
  return getElementType(left.getContext(),
                        sumTypeOf(elementTypeOf(left), elementTypeOf(right)));
}

int64_t elementBytesOf(Type type) {
  return (getElementTypeOrSelf(type).getIntOrFloatBitWidth() + 7) / 8;
}

bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() <= 8;
}

bool hasStaticShapes(Operation *op) {
  auto isStatic = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return !shaped || shaped.hasStaticShape();
  };
  return llvm::all_of(op->getOperandTypes(), isStatic) &&
         llvm::all_of(op->getResultTypes(), isStatic);
}

static Integers packedStrides(ArrayRef<int64_t> shape) {
  Integers strides(shape.size());
  int64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    if (llvm::MulOverflow(strides[i], shape[i], stride))
      throw Error(ErrorKind::BadInput, "a tensor's size overflows 64 bits");
  }
  return strides;
}

RankedTensorType getTensorType(ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> strides, Type elementType) {
  Attribute encoding;
  for (auto [size, stride, packed] :
       llvm::zip(shape, strides, packedStrides(shape)))
    if (size > 1 && stride != packed)
      encoding = StridesAttr::get(elementType.getContext(), strides);
  return RankedTensorType::get(shape, elementType, encoding);
}

Integers stridesOf(ShapedType type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.getEncoding())
    return packedStrides(type.getShape());
  auto layout = dyn_cast<StridesAttr>(tensor.getEncoding());
  if (!layout || layout.getStrides().size() != type.getShape().size() ||
      llvm::any_of(layout.getStrides(), [](int64_t s) { return s < 0; }))
    throw Error(ErrorKind::BadInput,
                "a tensor's encoding must be #gemcut.strides, with one "
                "non-negative stride for each dimension");
  return Integers(layout.getStrides());
}

int64_t spanOf(ShapedType type) {
  Integers strides = stridesOf(type);
  if (llvm::is_contained(type.getShape(), 0))
    return 0;
  int64_t span = 1;
  for (auto [size, stride] : llvm::zip(type.getShape(), strides)) {
    int64_t reach = 0;
    if (llvm::MulOverflow(size - 1, stride, reach) ||
        llvm::AddOverflow(span, reach, span) || span > int64_t{1} << 56)
      throw Error(ErrorKind::BadInput, "a tensor's span overflows 2^56");
  }
  return span;
}

} // namespace gemcut::ir
