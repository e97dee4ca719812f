// Matches the types of operands to matrix instructions.

#ifndef GEMCUT_SCHEDULE_INSTRUCTIONS_H
#define GEMCUT_SCHEDULE_INSTRUCTIONS_H

#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::schedule {

/// The type in which `instruction` takes `operand`, if it can: its own,
/// its stored one where the instruction applies its block scales, or one that
/// holds all its values. For the sake of its subnormals, f16 may become bf16.
std::optional<ElementType>
stagedTypeOf(const MatrixOperand &operand,
             const target::MatrixInstruction &instruction);
bool appliesScales(const MatrixOperand &operand,
                   const target::MatrixInstruction &instruction);
/// Whether the instruction takes the operand's codes as they are stored, and
/// each step's sums are scaled instead.
bool scalesSums(const MatrixOperand &operand,
                const target::MatrixInstruction &instruction);
/// Whether the instruction takes the pieces of both operands one by one.
bool multipliesPieces(const Contraction &contraction,
                      const target::MatrixInstruction &instruction);
/// Whether a step's sums are scaled for either operand, or for their pieces.
bool scalesSums(const Contraction &contraction,
                const target::MatrixInstruction &instruction);
bool canMultiply(const Contraction &contraction,
                 const target::MatrixInstruction &instruction);

/// The instruction that takes the operands as they are, or else the narrowest
/// that holds them. May be null.
const target::MatrixInstruction *
chooseInstruction(const Contraction &contraction, const target::Chip &chip);

/// How many runs with scales of their own a step along k may have.
inline int64_t
mostScaledRunsPerStep(const target::MatrixInstruction &instruction) {
  return instruction.kind == target::MatrixUnit::Mfma ||
                 instruction.kind == target::MatrixUnit::Wmma
             ? 4
             : 1;
}

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_INSTRUCTIONS_H
