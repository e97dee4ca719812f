// From LLVM IR to what a GPU's driver loads.

#ifndef GEMCUT_TARGET_CODEGEN_H
#define GEMCUT_TARGET_CODEGEN_H

#include "gemcut/Target/Chip.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace gemcut::target {

enum class CodeFormat : uint8_t { Llvm, Assembly, Binary };

struct Code {
  /// A binary is a linked code object for AMD chips, and PTX for NVIDIA's.
  std::string bytes;
  /// Whether a kernel of an AMD binary keeps registers in scratch memory.
  bool spills = false;
};

/// Optimises `module` and compiles it for `chip`. Thread-safe.
llvm::Expected<Code> generateCode(llvm::Module &module, const Chip &chip,
                                  CodeFormat format);

} // namespace gemcut::target

#endif // GEMCUT_TARGET_CODEGEN_H
