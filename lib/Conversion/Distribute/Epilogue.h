// Finishes a thread's sums, and writes them.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H

#include "Arithmetic.h"
#include "Fold.h"

namespace gemcut::distribute {

/// Works on the runs of `sums`, one at a time.
class Epilogue {
public:
  Epilogue(Kernel &kernel, const Tile &tile, const Runs &sums);

  /// Starts to load an extra for every run.
  void prefetch(unsigned extra, const Runs &sums);
  /// Each output's elements. `given` has the elements of the first extras, or
  /// null for those to be loaded.
  Values apply(const Runs::Run &run, ArrayRef<Value> given = {});
  /// Applies the epilogue to all `runs` side by side, and writes them.
  void applyAndWrite(ArrayRef<Runs::Run> runs, Arithmetic::RowFolder foldRows);
  /// Stores the elements, or adds them to their fold.
  void write(unsigned output, const Runs::Run &run, Value elements);
  /// Follows the last write.
  void finish();

private:
  Values argumentsFor(const Runs::Run &run, ArrayRef<Value> given = {});

  Kernel &kernel;
  Arithmetic arithmetic;
  SmallVector<std::unique_ptr<RunAddresser>, 1> extras, outputs;
  /// Null for an output that is stored whole.
  SmallVector<std::unique_ptr<Fold>, 1> folds;
};

/// Applies the epilogue and stores straight from the registers.
void finishAndStore(Kernel &kernel, const Tile &tile, const Runs &sums,
                    Arithmetic::RowFolder foldRows = nullptr);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H
