#include "gemcut/Schedule/Instructions.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "gemcut/Schedule/Tiling.h"

using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

/// Whether every value of `narrow` is one of `wide`.
static bool holds(ElementType wide, ElementType narrow) {
  using enum ElementType;
  if (wide == F64 || (wide == F32 && narrow == TF32))
    return true;
  return (wide == F16 || wide == BF16 || wide == F32) &&
         bitsOf(narrow) < bitsOf(wide);
}

/// Packed elements are not transposed on their way to the instruction.
static bool takesAsItIs(const MatrixInstruction &instruction,
                        const MatrixOperand &operand, ElementType type) {
  return instruction.takes(type) &&
         (!isPacked(type) || operand.contiguous == ir::Cols);
}

bool appliesScales(const MatrixOperand &operand,
                   const MatrixInstruction &instruction) {
  return instruction.takesScales && operand.isBlockScaled() &&
         !operand.isLimited() &&
         takesAsItIs(instruction, operand, operand.storedType);
}

bool scalesSums(const MatrixOperand &operand,
                const MatrixInstruction &instruction) {
  return bitsOf(instruction.type()) <= 16 &&
         operand.scaledRun() >= smallestWaveTile(instruction)[ir::Cols];
}

static bool takesPieces(const MatrixInstruction &instruction,
                        const MatrixOperand &operand) {
  return operand.isInPieces && instruction.readsSharedMemory() &&
         instruction.type() == ElementType::BF16;
}

bool multipliesPieces(const Contraction &contraction,
                      const MatrixInstruction &instruction) {
  return contraction.operands.size() == 2 &&
         takesPieces(instruction, contraction.operands[0]) &&
         takesPieces(instruction, contraction.operands[1]);
}

bool scalesSums(const Contraction &contraction,
                const MatrixInstruction &instruction) {
  return multipliesPieces(contraction, instruction) ||
         llvm::any_of(contraction.operands, [&](const MatrixOperand &operand) {
           return scalesSums(operand, instruction);
         });
}

std::optional<ElementType> stagedTypeOf(const MatrixOperand &operand,
                                        const MatrixInstruction &instruction) {
  if (appliesScales(operand, instruction))
    return operand.storedType;
  if (operand.keepsSubnormals && instruction.flushesSubnormals) {
    // What is subnormal in f16 is normal in bf16.
    if (instruction.type() == ElementType::F16)
      return std::nullopt;
    if (operand.type == ElementType::F16)
      return instruction.type();
  }
  ElementType type =
      scalesSums(operand, instruction) ? operand.storedType : operand.type;
  if (takesAsItIs(instruction, operand, type))
    return type;
  if (holds(instruction.type(), type))
    return instruction.type();
  return std::nullopt;
}

bool canMultiply(const Contraction &contraction,
                 const MatrixInstruction &instruction) {
  if (multipliesPieces(contraction, instruction))
    return contraction.accumulatorType.isF32();
  ElementType sum = scalesSums(contraction, instruction)
                        ? ElementType::F32
                        : accumulatorTypeOf(instruction.type());
  return sum == ir::elementTypeOf(contraction.accumulatorType) &&
         llvm::all_of(contraction.operands, [&](const MatrixOperand &operand) {
           return stagedTypeOf(operand, instruction).has_value();
         });
}

const MatrixInstruction *chooseInstruction(const Contraction &contraction,
                                           const target::Chip &chip) {
  bool isKMajor =
      llvm::all_of(contraction.operands, [](const MatrixOperand &operand) {
        return operand.contiguous == ir::Cols;
      });
  // bf16 before f16, whose denormals some chips flush. Where wgmma cannot
  // transpose, its few producer warps would have to.
  auto cost = [&](const MatrixInstruction &instruction) {
    return std::tuple(bitsOf(instruction.type()),
                      instruction.type() != ElementType::BF16,
                      instruction.type() != ElementType::TF32,
                      instruction.readsSharedMemory() && !isKMajor &&
                          bitsOf(instruction.type()) != 16);
  };
  const MatrixInstruction *best = nullptr;
  for (const MatrixInstruction &instruction : chip.instructions)
    if (canMultiply(contraction, instruction) &&
        (!best || cost(instruction) < cost(*best)))
      best = &instruction;
  return best;
}

} // namespace gemcut::schedule
