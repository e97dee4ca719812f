#include "WaitStates.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"

#include <set>

using namespace llvm;

namespace gemcut::target {
namespace {

/// Behind an MFMA of f64, and behind anything but an MFMA.
constexpr int64_t longestHazard = 19, longestOtherHazard = 5;

class Padder {
public:
  explicit Padder(MachineFunction &function)
      : instructions(*function.getSubtarget().getInstrInfo()),
        registers(*function.getSubtarget().getRegisterInfo()) {
    model.init(&function.getSubtarget());
  }
  void padBehind(MachineBasicBlock &fork);

private:
  StringRef nameOf(const MachineInstr &instruction) const {
    return instructions.getName(instruction.getOpcode());
  }
  bool isMatrix(const MachineInstr &instruction) const {
    return nameOf(instruction).starts_with("V_MFMA");
  }
  int64_t waitStatesOf(const MachineInstr &instruction) const {
    if (nameOf(instruction).starts_with("S_NOP"))
      return instruction.getOperand(0).getImm() + 1;
    return instruction.isMetaInstruction() ? 0 : 1;
  }
  /// No fewer than any chip needs between the two.
  int64_t countNeeded(const MachineInstr &first,
                      const MachineInstr &second) const;
  void pad(MachineBasicBlock &fork, MachineBasicBlock &join, int64_t between);

  const TargetInstrInfo &instructions;
  const TargetRegisterInfo &registers;
  TargetSchedModel model;
};

int64_t Padder::countNeeded(const MachineInstr &first,
                            const MachineInstr &second) const {
  // The scalar unit waits by itself, but for M0.
  bool isScalar = nameOf(first).starts_with("S_");
  bool continuesSum =
      isMatrix(first) && isMatrix(second) && second.getOperand(3).isReg() &&
      second.getOperand(3).getReg() == first.getOperand(0).getReg();
  auto meets = [&](const MachineOperand &earlier) {
    return earlier.isReg() && !earlier.isImplicit() &&
           (!isScalar ||
            StringRef(registers.getName(earlier.getReg())) == "M0") &&
           any_of(second.operands(), [&](const MachineOperand &later) {
             return later.isReg() && (earlier.isDef() || later.isDef()) &&
                    registers.regsOverlap(earlier.getReg(), later.getReg());
           });
  };
  if (continuesSum || none_of(first.operands(), meets))
    return 0;
  if (!isMatrix(first))
    return nameOf(first).starts_with("V_") ? longestOtherHazard : 2;
  return nameOf(first).contains("F64") ? longestHazard
                                       : model.computeInstrLatency(&first) + 4;
}

void Padder::pad(MachineBasicBlock &fork, MachineBasicBlock &join,
                 int64_t between) {
  for (auto second = join.begin();
       second != join.end() && between < longestHazard;
       between += waitStatesOf(*second++)) {
    int64_t distance = between, missing = 0;
    for (auto first = fork.rbegin();
         first != fork.rend() && distance < longestHazard;
         distance += waitStatesOf(*first++))
      missing = std::max(missing, countNeeded(*first, *second) - distance);
    if (missing > 0 && !second->isMetaInstruction() &&
        !second->isTerminator()) {
      instructions.insertNoops(join, second, missing);
      between += missing;
    }
  }
}

void Padder::padBehind(MachineBasicBlock &fork) {
  // The lengths of the paths that LLVM follows back from each block's start.
  MapVector<MachineBasicBlock *, std::set<int64_t>> lengths;
  SmallVector<std::pair<MachineBasicBlock *, int64_t>> open;
  for (MachineBasicBlock *next : fork.successors())
    open.emplace_back(next, 0);
  while (!open.empty()) {
    auto [block, length] = open.pop_back_val();
    if (length > longestHazard || !lengths[block].insert(length).second)
      continue;
    for (const MachineInstr &instruction : *block)
      length += waitStatesOf(instruction);
    for (MachineBasicBlock *next : block->successors())
      open.emplace_back(next, length);
  }
  for (auto &[join, all] : lengths)
    if (all.size() > 1)
      pad(fork, *join, *all.begin());
}

struct WaitStatesPass : MachineFunctionPass {
  static inline char id = 0;
  WaitStatesPass() : MachineFunctionPass(id) {}

  bool runOnMachineFunction(MachineFunction &function) override {
    if (!function.getSubtarget().getCPU().starts_with("gfx9"))
      return false;
    Padder padder(function);
    for (MachineBasicBlock &block : function)
      padder.padBehind(block);
    return true;
  }
};

} // namespace

void PassesWithWaitStates::add(Pass *pass) {
  bool recognisesHazards = pass->getPassID() == &PostRAHazardRecognizerID;
  PassManager::add(pass);
  if (recognisesHazards)
    PassManager::add(new WaitStatesPass);
}

} // namespace gemcut::target
