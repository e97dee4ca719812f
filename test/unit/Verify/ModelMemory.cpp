#include "ModelMemory.h"

#include "llvm/ADT/APFloat.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace gemcut {
namespace {

using enum ElementType;
using llvm::APFloat;

const llvm::fltSemantics &semanticsOf(ElementType type) {
  static const std::map<ElementType, const llvm::fltSemantics &> all = {
      {F16, APFloat::IEEEhalf()},
      {BF16, APFloat::BFloat()},
      {F32, APFloat::IEEEsingle()},
      {TF32, APFloat::IEEEsingle()},
      {F64, APFloat::IEEEdouble()},
      {E4M3, APFloat::Float8E4M3FN()},
      {E5M2, APFloat::Float8E5M2()},
      {E4M3FNUZ, APFloat::Float8E4M3FNUZ()},
      {E5M2FNUZ, APFloat::Float8E5M2FNUZ()},
      {FP6, APFloat::Float6E2M3FN()},
      {BF6, APFloat::Float6E3M2FN()},
      {FP4, APFloat::Float4E2M1FN()},
      {E8M0, APFloat::Float8E8M0FNU()}};
  return all.at(type);
}

} // namespace

double valueOfCode(ElementType type, uint64_t code) {
  if (isInteger(type))
    return type == I8 ? static_cast<int8_t>(code) : static_cast<int32_t>(code);
  APFloat number(semanticsOf(type), llvm::APInt(bitsOf(type), code));
  // E8M0's NaN has no payload, and would convert to infinity.
  return number.isNaN() ? std::nan("") : number.convertToDouble();
}

uint64_t codeOfValue(ElementType type, double value, Rounding rounding) {
  if (isInteger(type)) {
    double limit = std::ldexp(1, bitsOf(type) - 1);
    return static_cast<int64_t>(
        std::clamp(std::nearbyint(value), -limit, limit - 1));
  }
  if (bitsOf(type) < 16 && !rounding.overflows) {
    double largest = APFloat::getLargest(semanticsOf(type)).convertToDouble();
    value = std::clamp(value, -largest, largest);
  }
  APFloat number(value);
  bool inexact = false;
  number.convert(semanticsOf(type),
                 rounding.truncates ? APFloat::rmTowardZero
                                    : APFloat::rmNearestTiesToEven,
                 &inexact);
  return number.bitcastToAPInt().getZExtValue();
}

int64_t Tensor::offsetOf(const std::vector<int64_t> &index) const {
  int64_t offset = 0;
  for (size_t i = 0; i < index.size(); ++i)
    offset += index[i] * operand.axes[i].stride;
  return offset;
}

ModelMemory::ModelMemory(Device &device, const Problem &member,
                         std::span<const DeviceAddress> buffers,
                         const Habits &habits)
    : device(device), habits(habits) {
  for (const Operand &operand : operandsOf(member)) {
    Tensor &tensor = tensors[operand.name] = {operand, buffers[names.size()]};
    names.push_back(operand.name);
    size_t size = bytesFor(operand.type, operand.span());
    std::vector<std::byte> bytes(size + sizeof(uint64_t));
    device.download({bytes.data(), size}, tensor.address);
    int bits = bitsOf(operand.type);
    for (int64_t at = 0, end = operand.span() * bits; at < end; at += bits) {
      uint64_t word = 0;
      std::memcpy(&word, &bytes[at / 8], sizeof word);
      tensor.values.push_back(
          valueOfCode(operand.type, word >> at % 8 & ~0ULL >> (64 - bits)));
    }
    if (operand.name == habits.spoiled && habits.spoilInput)
      habits.spoilInput(tensor.values);
  }
}

void ModelMemory::store(const std::string &name, int64_t offset, double value) {
  const Tensor &tensor = tensors.at(name);
  bool isSpoiled = name == habits.spoiled;
  if (isSpoiled && habits.spoilOutput && offset == habits.victim)
    value = habits.spoilOutput(value);
  if (habits.stores && (isSpoiled || habits.spoiled.empty()) &&
      !habits.stores(offset))
    return;
  ElementType type = tensor.operand.type;
  uint64_t code = codeOfValue(type, value, habits.result);
  device.upload(tensor.address + offset * bytesOf(type),
                std::as_bytes(std::span(&code, 1)).first(bytesOf(type)));
}

} // namespace gemcut
