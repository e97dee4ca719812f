#include "gemcut/Support/ElementType.h"

#include <array>
#include <cstddef>

namespace gemcut {
namespace {

struct TypeFacts {
  std::string_view name;
  int bytes;
  ElementType sum;
};

// In the order of the enumeration.
constexpr std::array<TypeFacts, 7> typeFacts = {{
    {"f16", 2, ElementType::F32},
    {"bf16", 2, ElementType::F32},
    {"f32", 4, ElementType::F32},
    {"tf32", 4, ElementType::F32},
    {"f64", 8, ElementType::F64},
    {"i8", 1, ElementType::I32},
    {"i32", 4, ElementType::I32},
}};

const TypeFacts &factsOf(ElementType type) {
  return typeFacts[static_cast<size_t>(type)];
}

} // namespace

std::string_view toString(ElementType type) { return factsOf(type).name; }

std::optional<ElementType> parseElementType(std::string_view name) {
  for (size_t i = 0; i < typeFacts.size(); ++i)
    if (typeFacts[i].name == name)
      return static_cast<ElementType>(i);
  return std::nullopt;
}

int bytesOf(ElementType type) { return factsOf(type).bytes; }

bool isInteger(ElementType type) { return sumTypeOf(type) == ElementType::I32; }

ElementType sumTypeOf(ElementType type) { return factsOf(type).sum; }

} // namespace gemcut
