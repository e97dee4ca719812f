// The element types of problems and launch plans.

#ifndef GEMCUT_SUPPORT_ELEMENTTYPE_H
#define GEMCUT_SUPPORT_ELEMENTTYPE_H

#include <optional>
#include <string_view>

namespace gemcut {

/// TF32 is stored as f32, and may be multiplied with a 10-bit mantissa.
enum class ElementType { F16, BF16, F32, TF32, F64, I8, I32 };

std::string_view toString(ElementType type);
std::optional<ElementType> parseElementType(std::string_view name);
int bytesOf(ElementType type);
bool isInteger(ElementType type);

/// The type in which products of `type` are summed.
ElementType sumTypeOf(ElementType type);

} // namespace gemcut

#endif // GEMCUT_SUPPORT_ELEMENTTYPE_H
