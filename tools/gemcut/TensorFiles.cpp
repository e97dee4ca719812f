#include "TensorFiles.h"

#include "gemcut/Support/Text.h"

#include "llvm/ADT/APFloat.h"

#include <cmath>
#include <cstring>

namespace gemcut::driver {
namespace {

using llvm::APFloat;
using enum ElementType;

constexpr std::pair<std::string_view, ElementType> npyTypes[] = {
    {"f2", F16}, {"f4", F32}, {"f8", F64}, {"i1", I8},
    {"i2", I16}, {"i4", I32}, {"i8", I64}, {"u1", U8},
    {"u2", U16}, {"u4", U32}, {"u8", U64}, {"b1", Bool}};

const llvm::fltSemantics &semanticsOf(ElementType type) {
  switch (type) {
  case F16:
    return APFloat::IEEEhalf();
  case BF16:
    return APFloat::BFloat();
  case F64:
    return APFloat::IEEEdouble();
  case E4M3:
    return APFloat::Float8E4M3FN();
  case E5M2:
    return APFloat::Float8E5M2();
  case E4M3FNUZ:
    return APFloat::Float8E4M3FNUZ();
  case E5M2FNUZ:
    return APFloat::Float8E5M2FNUZ();
  case E8M0:
    return APFloat::Float8E8M0FNU();
  default:
    return APFloat::IEEEsingle();
  }
}

long double decode(ElementType type, const char *place) {
  uint64_t bits = 0;
  std::memcpy(&bits, place, bytesOf(type));
  if (isUnsigned(type))
    return bits;
  if (isInteger(type))
    return llvm::SignExtend64(bits, 8 * bytesOf(type));
  return APFloat(semanticsOf(type), llvm::APInt(8 * bytesOf(type), bits))
      .convertToDouble();
}

void encode(ElementType type, long double value, char *place) {
  uint64_t bits = 0;
  if (isInteger(type)) {
    int digits = type == Bool ? 1 : 8 * bytesOf(type) - !isUnsigned(type);
    long double limit = std::ldexp(1.0L, digits);
    if (value != std::trunc(value) || value >= limit ||
        value < (isUnsigned(type) ? 0 : -limit))
      throwBadInput(static_cast<double>(value), " is no ", toString(type));
    bits =
        value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
  } else {
    APFloat number(static_cast<double>(value));
    bool isRounded = false;
    number.convert(semanticsOf(type), APFloat::rmNearestTiesToEven, &isRounded);
    bits = number.bitcastToAPInt().getZExtValue();
  }
  std::memcpy(place, &bits, bytesOf(type));
}

/// Of each element, in row-major order.
std::vector<int64_t> byteOffsetsOf(const PlanBuffer &buffer) {
  if (isPacked(buffer.type))
    throwBadInput("NumPy has no type for the ", toString(buffer.type), " of ",
                  quote(buffer.name));
  if (!buffer.layout)
    throwBadInput("the plan does not record the shape of ", quote(buffer.name),
                  "; compile it again");
  std::vector<int64_t> offsets = {0};
  for (auto [size, stride] :
       llvm::zip(buffer.layout->shape, buffer.layout->strides)) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * size);
    for (int64_t offset : offsets)
      for (int64_t i = 0; i < size; ++i)
        finer.push_back(offset + i * stride * bytesOf(buffer.type));
    offsets = std::move(finer);
  }
  return offsets;
}

} // namespace

Elements elementsOf(const NpyArray &array) {
  for (auto [name, type] : npyTypes) {
    if (array.type.substr(1) != name)
      continue;
    Elements elements;
    for (size_t i = 0; i < array.data.size(); i += bytesOf(type))
      elements.push_back(decode(type, &array.data[i]));
    return elements;
  }
  throwBadInput("the array's type ", quote(array.type), " is no real number");
}

Elements elementsOf(const PlanBuffer &buffer, std::string_view memory) {
  Elements elements;
  for (int64_t offset : byteOffsetsOf(buffer))
    elements.push_back(decode(buffer.type, &memory[offset]));
  return elements;
}

std::string memoryOf(const PlanBuffer &buffer, const Elements &elements) {
  std::string memory(buffer.bytes, 0);
  for (auto [offset, element] :
       llvm::zip_equal(byteOffsetsOf(buffer), elements))
    encode(buffer.type, element, &memory[offset]);
  return memory;
}

NpyArray arrayOf(const PlanBuffer &buffer, std::string_view memory) {
  Elements elements = elementsOf(buffer, memory);
  // NumPy lacks the other floats, whose values are all in f32.
  auto [name, type] = npyTypes[1];
  for (auto known : npyTypes)
    if (known.second == buffer.type)
      std::tie(name, type) = known;
  NpyArray array = {concat(bytesOf(type) == 1 ? "|" : "<", name),
                    buffer.layout.value_or(TensorLayout()).shape,
                    std::string(elements.size() * bytesOf(type), 0)};
  for (auto [index, element] : llvm::enumerate(elements))
    encode(type, element, &array.data[index * bytesOf(type)]);
  return array;
}

double epsilonOf(ElementType type) {
  if (isInteger(type))
    return 0;
  int digits = static_cast<int>(
      APFloat::semanticsPrecision(semanticsOf(type == TF32 ? F16 : type)));
  return std::ldexp(1, 1 - digits);
}

} // namespace gemcut::driver
