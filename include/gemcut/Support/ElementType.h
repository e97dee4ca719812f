// The element types of problems and launch plans.

#ifndef GEMCUT_SUPPORT_ELEMENTTYPE_H
#define GEMCUT_SUPPORT_ELEMENTTYPE_H

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace gemcut {

enum class ElementType {
  F16,
  BF16,
  F32,
  /// Stored as f32, and may be multiplied with a 10-bit mantissa.
  TF32,
  F64,
  I8,
  I32,
  /// fp8 in the OCP encodings, and in the FNUZ ones.
  E4M3,
  E5M2,
  E4M3FNUZ,
  E5M2FNUZ,
  /// E2M3, E3M2 and E2M1. Element i of a buffer has the bits from i * bitsOf
  /// upwards, counted from the lowest bit of the first byte.
  FP6,
  BF6,
  FP4,
  /// A block scale: 2^(e - 127), or NaN for 255.
  E8M0,
  /// The codes of quantised operands. Those of four bits lie as FP4's do.
  I4,
  U4,
  U8,
  /// Only a function's tensors have these, and no problem. A Bool is a byte.
  I16,
  I64,
  Bool,
  U16,
  U32,
  U64,
};

/// The elements along k that share one block scale.
inline constexpr int64_t scaleBlock = 32;

/// Those that problems have.
std::vector<ElementType> allElementTypes();
std::string_view toString(ElementType type);
/// Also takes other common spellings, such as fp8 and e2m1.
std::optional<ElementType> parseElementType(std::string_view name);
/// Also takes the types that no problem has.
std::optional<ElementType> parseBufferType(std::string_view name);

int bitsOf(ElementType type);
/// Of a type that is not packed.
int bytesOf(ElementType type);
/// The bytes that hold `elements` from the start of a buffer.
int64_t bytesFor(ElementType type, int64_t elements);
/// Rows of a packed type hold, and start at, multiples of this many elements: 2
/// for four bits, and 16 for FP6 and BF6. It is 1 for the other types.
int packOf(ElementType type);

bool isInteger(ElementType type);
bool isFp8(ElementType type);
/// Whether only dequantising gives its elements a use.
inline bool isCode(ElementType type) {
  return type >= ElementType::I4 && type <= ElementType::U8;
}
inline bool isUnsigned(ElementType type) {
  return type == ElementType::U4 || type == ElementType::U8 ||
         type >= ElementType::Bool;
}
inline bool isPacked(ElementType type) { return packOf(type) > 1; }

/// The type in which products of `type` are summed.
ElementType accumulatorTypeOf(ElementType type);
/// f64 if either is, i32 if both are integers, and else f32.
ElementType accumulatorTypeOf(ElementType left, ElementType right);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_ELEMENTTYPE_H
