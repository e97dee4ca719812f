#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Support/Text.h"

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
  case ElementType::I4:
  case ElementType::I16:
  case ElementType::I64:
    return builder.getIntegerType(bitsOf(type));
  case ElementType::U4:
  case ElementType::U8:
  case ElementType::U16:
  case ElementType::U32:
  case ElementType::U64:
    return builder.getIntegerType(bitsOf(type), /*isSigned=*/false);
  case ElementType::Bool:
    return builder.getI1Type();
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
  if (type.isSignlessInteger(16) || type.isSignlessInteger(64))
    return type.isInteger(16) ? ElementType::I16 : ElementType::I64;
  static const std::vector<ElementType> all = allElementTypes();
  for (ElementType known : all)
    if (type == getElementType(type.getContext(), known))
      return known;
  return ElementType::I32;
}

bool isStoredType(Type type) {
  return type == getElementType(type.getContext(), elementTypeOf(type));
}

bool isElementType(Type type) {
  return isStoredType(type) && elementTypeOf(type) <= ElementType::U8;
}

Type accumulatorTypeOf(Type left, Type right) {
  return getElementType(
      left.getContext(),
      accumulatorTypeOf(elementTypeOf(left), elementTypeOf(right)));
}

int64_t elementBytesOf(Type type) {
  return (getElementTypeOrSelf(type).getIntOrFloatBitWidth() + 7) / 8;
}

Type withoutSign(Type type) {
  return type.isUnsignedInteger()
             ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
             : type;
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

template <typename Encoding>
static Encoding encodingOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? dyn_cast_if_present<Encoding>(tensor.getEncoding()) : nullptr;
}

bool hasKnownSizes(ShapedType type) {
  return type.hasStaticShape() || encodingOf<SizesAttr>(type);
}

bool hasKnownSizes(Operation *op) {
  auto isKnown = [](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return !shaped || hasKnownSizes(shaped);
  };
  return llvm::all_of(op->getOperandTypes(), isKnown) &&
         llvm::all_of(op->getResultTypes(), isKnown);
}

bool isStrided(Type type) {
  return encodingOf<Attribute>(type) && !encodingOf<SizesAttr>(type);
}

Integers staticValuesOf(ArrayRef<Size> sizes) {
  return llvm::map_to_vector<8>(sizes, std::mem_fn(&Size::staticValue));
}

static Integers dimensionsOf(ArrayRef<Size> shape) {
  return llvm::map_to_vector<8>(shape, [](const Size &size) {
    return size.isStatic() ? size.staticValue() : ShapedType::kDynamic;
  });
}

static Sizes packedStrides(ArrayRef<Size> shape) {
  Sizes strides(shape.size());
  Size stride = 1;
  for (size_t i = shape.size(); i-- > 0;) {
    strides[i] = stride;
    if (int64_t product = 0; llvm::MulOverflow(stride.coefficient(),
                                               shape[i].coefficient(), product))
      throwBadInput("a tensor's size overflows 64 bits");
    stride *= shape[i];
  }
  return strides;
}

RankedTensorType getTensorType(ArrayRef<int64_t> shape,
                               ArrayRef<int64_t> strides, Type elementType) {
  Attribute encoding;
  for (auto [size, stride, packed] :
       llvm::zip(shape, strides, packedStrides(Sizes(shape))))
    if (size > 1 && stride != packed)
      encoding = StridesAttr::get(elementType.getContext(), strides);
  return RankedTensorType::get(shape, elementType, encoding);
}

RankedTensorType getTensorType(ArrayRef<Size> shape, Type elementType) {
  Integers dimensions = dimensionsOf(shape);
  return RankedTensorType::get(
      dimensions, elementType,
      ShapedType::isStaticShape(dimensions)
          ? nullptr
          : SizesAttr::get(elementType.getContext(), Sizes(shape)));
}

Sizes sizesOf(Type type) {
  auto shaped = cast<ShapedType>(type);
  auto known = encodingOf<SizesAttr>(type);
  if (!known && !shaped.hasStaticShape())
    throwBadInput("has a dynamic size that no argument gives");
  if (!known)
    return Sizes(shaped.getShape());
  if (ArrayRef(dimensionsOf(known.getValue())) != shaped.getShape() ||
      llvm::any_of(known.getValue(), std::mem_fn(&Size::mayBeNegative)))
    throwBadInput("a tensor's #gemcut.sizes must repeat its shape, with "
                  "symbols for each ?");
  return known.getValue();
}

Sizes stridesOf(Type type) {
  Sizes shape = sizesOf(type);
  if (!isStrided(type))
    return packedStrides(shape);
  auto layout = encodingOf<StridesAttr>(type);
  if (!layout || layout.getStrides().size() != shape.size() ||
      llvm::any_of(layout.getStrides(), [](int64_t s) { return s < 0; }))
    throwBadInput("a tensor's encoding must be #gemcut.strides, with one "
                  "non-negative stride for each dimension");
  return Sizes(layout.getStrides());
}

Size spanOf(Type type) {
  Sizes shape = sizesOf(type), strides = stridesOf(type);
  if (llvm::is_contained(shape, 0))
    return 0;
  if (!cast<ShapedType>(type).hasStaticShape())
    return productOf(shape);
  int64_t span = 1;
  for (auto [size, stride] : llvm::zip(shape, strides)) {
    int64_t reach = 0;
    if (llvm::MulOverflow(size.staticValue() - 1, stride.staticValue(),
                          reach) ||
        llvm::AddOverflow(span, reach, span) || span > int64_t{1} << 56)
      throwBadInput("a tensor's span overflows 2^56");
  }
  return span;
}

} // namespace gemcut::ir
