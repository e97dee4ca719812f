#include "gemcut/Target/Chip.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <functional>

namespace gemcut::target {

static int64_t countOf(llvm::ArrayRef<Mode> modes) {
  int64_t count = 1;
  for (Mode mode : modes)
    count *= mode.size;
  return count;
}

static int64_t offsetOf(llvm::ArrayRef<Mode> modes, int64_t number) {
  int64_t offset = 0;
  for (Mode mode : modes) {
    offset += number % mode.size * mode.stride;
    number /= mode.size;
  }
  return offset;
}

int64_t Layout::valueCount() const { return countOf(values); }

int64_t Layout::indexOf(int64_t lane, int64_t value) const {
  return offsetOf(lanes, lane) + offsetOf(values, value);
}

int64_t MatrixInstruction::lanes() const { return countOf(d.lanes); }

bool MatrixInstruction::takes(ElementType operand) const {
  return llvm::is_contained(types, operand);
}

const MatrixInstruction *Chip::findInstruction(llvm::StringRef wanted) const {
  for (const MatrixInstruction &instruction : instructions)
    if (instruction.name == wanted)
      return &instruction;
  return nullptr;
}

llvm::ArrayRef<Chip> allChips() {
  static const std::vector<Chip> chips = {
#include "gemcut/Target/Chips.cpp.inc"
  };
  return chips;
}

llvm::Expected<const Chip &> findChip(llvm::StringRef name) {
  for (const Chip &chip : allChips())
    if (chip.name == name)
      return chip;
  return llvm::createStringError(
      "unknown target '" + name + "'; the targets are " +
      llvm::join(llvm::map_range(allChips(), std::mem_fn(&Chip::name)), ", "));
}

} // namespace gemcut::target
