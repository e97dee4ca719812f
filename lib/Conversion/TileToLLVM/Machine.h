// The few things that a thread does differently on each vendor's chips.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_MACHINE_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_MACHINE_H

#include "Emitter.h"

#include "gemcut/Target/Chip.h"

#include <memory>

namespace gemcut::lowering {

/// The memory behind a view.
struct GlobalBuffer {
  Value pointer;
  /// No access has a lower `offset`, and none that is valid passes `end`.
  Index lowest, end;
  /// Offsets need 64 bits.
  bool wide = false;
};

/// The place of a load or a store, at `offset + uniform` bytes.
struct Access {
  Index offset;
  /// The same in every lane, and not negative.
  Index uniform;
  /// Where this is false, a load gives zero and a store does nothing.
  Value valid;
};

/// A lane's part of one operand of a matrix instruction.
struct Fragment {
  ElementType type = ElementType::F16;
  /// Of 32 bits.
  Values words;
  /// An E8M0 in the low byte of a word; may be null.
  Value scale;
};

class Machine {
public:
  Machine(Emitter &emitter, const target::Chip &chip)
      : e(emitter), chip(chip) {}
  virtual ~Machine() = default;

  /// Marks `function` as a kernel.
  virtual void declareKernel(mlir::Operation *function, int64_t threads,
                             int64_t occupancy, int64_t cluster) = 0;
  /// Whether the launch gives the size of shared memory, and not the binary.
  virtual bool hasDynamicSharedMemory() const = 0;

  virtual Index threadId(int64_t threads) = 0;
  virtual Index workgroupId(unsigned dimension, int64_t workgroups) = 0;
  /// Tells the back end that `index` is the same in all lanes.
  virtual Index uniform(const Index &index) = 0;
  /// Waits for the workgroup, and for its accesses to shared memory.
  virtual void barrier() = 0;
  /// Around a barrier that must also order accesses to global memory.
  virtual void fence(mlir::LLVM::AtomicOrdering ordering) {}
  /// Asks the back end to move no instruction across this point.
  virtual void keepOrder() {}
  /// For programmatic dependent launch: waits for the one before to end, and
  /// lets the next one start before this one ends.
  virtual void awaitEarlierKernel() {}
  virtual void admitNextKernel() {}

  /// Values have an Emitter::bitsType, and are aligned to their size.
  virtual Value load(const GlobalBuffer &buffer, const Access &access,
                     Type type) = 0;
  virtual void store(const GlobalBuffer &buffer, const Access &access,
                     Value value) = 0;

  virtual Value multiply(const target::MatrixInstruction &instruction,
                         const Fragment &a, const Fragment &b,
                         Value accumulator) = 0;
  /// Comes between the last MMA of a fragment and other uses of it.
  virtual void settle(Value fragment) {}
  /// The `word` of the lane whose number differs from this `lane`'s in `bit`.
  virtual Value exchange(Value word, const Index &lane, int64_t bit) = 0;

  /// Whether `condition` holds in some lane of the wave.
  virtual Value inAnyLane(Value condition) = 0;
  /// Of an f32, to about one unit in the last place. Denormals are flushed.
  virtual Value approximateExp2(Value x) = 0;
  virtual Value approximateReciprocal(Value x) = 0;

  /// An f32 whose upper 19 bits are a TF32 nearest to `x`. Only a TF32
  /// instruction may read it.
  virtual Value roundToTf32(Value x) = 0;

  /// Rounds two f32 to a word of two `half`, which is f16 or bf16. Null where
  /// no instruction does that.
  virtual Value roundPair(Value low, Value high, Type half) { return {}; }

  /// A chip converts the fp8 types that it multiplies, in pairs: two f32 to an
  /// i16, saturating, and back.
  bool convertsFp8(ElementType type) const {
    return isFp8(type) &&
           llvm::any_of(chip.instructions, [&](const auto &instruction) {
             return instruction.takes(type);
           });
  }
  virtual Value encodePair(Value low, Value high, ElementType type) = 0;
  virtual Values decodePair(Value pair, ElementType type) = 0;

protected:
  Emitter &e;
  const target::Chip &chip;
};

std::unique_ptr<Machine> createAmdMachine(Emitter &emitter,
                                          const target::Chip &chip);
std::unique_ptr<Machine> createNvidiaMachine(Emitter &emitter,
                                             const target::Chip &chip);

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_MACHINE_H
