// The epilogue of a tile.store, and its writes straight from the registers.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_EPILOGUE_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_EPILOGUE_H

#include "Arithmetic.h"
#include "PartialReduction.h"

namespace gemcut::lowering {

/// Works on a thread's runs, one at a time.
class Epilogue {
public:
  /// The `runs` are those of the store's tile, in any order.
  Epilogue(Kernel &kernel, tile::StoreOp op, const Runs &runs);

  /// Starts to load an epilogue operand for these runs.
  void prefetch(unsigned operand, ArrayRef<ir::Triple> starts);
  /// And every operand for one run.
  void prefetch(const ir::Triple &start);
  /// What all loads so far have taken.
  int64_t loadedRegisters() const;
  /// Each output's vector. `given` has the elements of the first epilogue
  /// operands, or null for those to be loaded.
  Values apply(ArrayRef<Registers> inputs, const ir::Triple &start,
               ArrayRef<Value> given = {});
  /// Stores the elements, or adds them to their reduction.
  void write(unsigned output, const ir::Triple &start, Value vector);

  SmallVector<schedule::Operand, 0> operands;
  SmallVector<schedule::Output, 1> outputs;
  /// Null for an output that is stored whole. They follow the last write.
  SmallVector<std::unique_ptr<PartialReduction>, 1> reductions;
  ir::Triple covers;
  /// Of the tile, in the views.
  Origin origin;

private:
  mlir::BlockArgument elementOf(size_t operand);
  bool isOnlyLookedUp(size_t operand);
  Value locate(mlir::Operation &step, Value offset, const ir::Triple &start);
  Value isActive(const ir::Triple &start);

  Kernel &kernel;
  tile::StoreOp op;
  Runs runs;
  Value isFirstHolder;
  /// Those of one slice.
  ir::Size batches;
  Arithmetic arithmetic;
  SmallVector<std::unique_ptr<RunAddresser>, 1> readers, writers;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_EPILOGUE_H
