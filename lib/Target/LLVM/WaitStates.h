// CDNA does not wait for every result by itself, so LLVM pads with s_nop. Where
// two paths lead from an instruction to one that depends on it, LLVM 22 counts
// along whichever it visits first, which may be the longer.

#ifndef GEMCUT_LIB_TARGET_LLVM_WAITSTATES_H
#define GEMCUT_LIB_TARGET_LLVM_WAITSTATES_H

#include "llvm/IR/LegacyPassManager.h"

namespace gemcut::target {

/// Follows LLVM's hazard recogniser by a pass that pads the shorter path too.
class PassesWithWaitStates : public llvm::legacy::PassManager {
public:
  void add(llvm::Pass *pass) override;
};

} // namespace gemcut::target

#endif // GEMCUT_LIB_TARGET_LLVM_WAITSTATES_H
