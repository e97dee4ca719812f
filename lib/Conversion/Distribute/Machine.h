// The few things that a thread does differently on each vendor's chips.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_MACHINE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_MACHINE_H

#include "Emitter.h"

#include "gemcut/Target/Chip.h"

#include <memory>

namespace gemcut::distribute {

/// The memory behind a view.
struct GlobalBuffer {
  Value pointer;
  /// No access has a lower `offset`, and none that is valid passes `end`.
  int64_t lowest = 0, end = 0;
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

class Machine {
public:
  explicit Machine(Emitter &emitter) : e(emitter) {}
  virtual ~Machine() = default;

  /// Marks `function` as a kernel.
  virtual void declareKernel(mlir::Operation *function, int64_t threads,
                             int64_t occupancy, int64_t cluster) = 0;
  /// Whether the launch gives the size of shared memory, and not the binary.
  virtual bool hasDynamicSharedMemory() const = 0;

  virtual Index threadId(int64_t threads) = 0;
  virtual Index workgroupId(unsigned dimension, int64_t workgroups) = 0;
  /// Waits for the workgroup, and for its accesses to shared memory.
  virtual void barrier() = 0;

  /// Values have an Emitter::bitsType, and are aligned to their size.
  virtual Value load(const GlobalBuffer &buffer, const Access &access,
                     Type type) = 0;
  virtual void store(const GlobalBuffer &buffer, const Access &access,
                     Value value) = 0;

  /// `a` and `b` are the lane's operands, as 32-bit words.
  virtual Value multiply(const target::MatrixInstruction &instruction,
                         ValueRange a, ValueRange b, Value sums) = 0;

protected:
  Emitter &e;
};

std::unique_ptr<Machine> createAmdMachine(Emitter &emitter,
                                          const target::Chip &chip);
std::unique_ptr<Machine> createNvidiaMachine(Emitter &emitter);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_MACHINE_H
