#include "gemcut/Support/ElementType.h"

#include <algorithm>
#include <array>
#include <cstddef>

namespace gemcut {
namespace {

struct TypeFacts {
  /// The first is the one that is printed.
  std::array<std::string_view, 4> names;
  int bits;
  ElementType sum = ElementType::F32;
  int pack = 1;
};

// In the order of the enumeration.
constexpr std::array<TypeFacts, 24> typeFacts = {{
    {{"f16", "fp16", "float16", "half"}, 16},
    {{"bf16", "bfloat16"}, 16},
    {{"f32", "fp32", "float32"}, 32},
    {{"tf32"}, 32},
    {{"f64", "fp64", "float64", "double"}, 64, ElementType::F64},
    {{"i8", "int8"}, 8, ElementType::I32},
    {{"i32", "int32"}, 32, ElementType::I32},
    {{"e4m3", "fp8", "f8", "f8e4m3fn"}, 8},
    {{"e5m2", "bf8", "f8e5m2"}, 8},
    {{"e4m3fnuz", "fp8-fnuz", "f8e4m3fnuz"}, 8},
    {{"e5m2fnuz", "bf8-fnuz", "f8e5m2fnuz"}, 8},
    {{"fp6", "e2m3", "f6"}, 6, ElementType::F32, 16},
    {{"bf6", "e3m2"}, 6, ElementType::F32, 16},
    {{"fp4", "e2m1", "f4"}, 4, ElementType::F32, 2},
    {{"e8m0"}, 8},
    {{"i4", "int4"}, 4, ElementType::I32, 2},
    {{"u4", "uint4"}, 4, ElementType::I32, 2},
    {{"u8", "uint8"}, 8, ElementType::I32},
    {{"i16"}, 16, ElementType::I32},
    {{"i64"}, 64, ElementType::I64},
    {{"bool"}, 8, ElementType::I32},
    {{"u16"}, 16, ElementType::I32},
    {{"u32"}, 32, ElementType::I32},
    {{"u64"}, 64, ElementType::I64},
}};

const TypeFacts &factsOf(ElementType type) {
  return typeFacts[static_cast<size_t>(type)];
}

} // namespace

std::vector<ElementType> allElementTypes() {
  std::vector<ElementType> types(static_cast<size_t>(ElementType::U8) + 1);
  for (size_t i = 0; i < types.size(); ++i)
    types[i] = static_cast<ElementType>(i);
  return types;
}

std::string_view toString(ElementType type) { return factsOf(type).names[0]; }

std::optional<ElementType> parseBufferType(std::string_view name) {
  for (size_t i = 0; i < typeFacts.size(); ++i)
    if (!name.empty() && std::ranges::count(typeFacts[i].names, name) > 0)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

std::optional<ElementType> parseElementType(std::string_view name) {
  std::optional<ElementType> type = parseBufferType(name);
  return type <= ElementType::U8 ? type : std::nullopt;
}

int bitsOf(ElementType type) { return factsOf(type).bits; }

int bytesOf(ElementType type) { return (bitsOf(type) + 7) / 8; }

int64_t bytesFor(ElementType type, int64_t elements) {
  return elements / 8 * bitsOf(type) + (elements % 8 * bitsOf(type) + 7) / 8;
}

int packOf(ElementType type) { return factsOf(type).pack; }

bool isInteger(ElementType type) {
  return accumulatorTypeOf(type) == ElementType::I32 ||
         accumulatorTypeOf(type) == ElementType::I64;
}

bool isFp8(ElementType type) {
  return type >= ElementType::E4M3 && type <= ElementType::E5M2FNUZ;
}

ElementType accumulatorTypeOf(ElementType type) { return factsOf(type).sum; }

ElementType accumulatorTypeOf(ElementType left, ElementType right) {
  if (accumulatorTypeOf(left) == accumulatorTypeOf(right))
    return accumulatorTypeOf(left);
  return left == ElementType::F64 || right == ElementType::F64
             ? ElementType::F64
             : ElementType::F32;
}

} // namespace gemcut
