// Reduces an epilogue's values, first within each thread and then across the
// lanes of its wave, always in the same order.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_FOLD_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_FOLD_H

#include "Runs.h"

namespace gemcut::distribute {

/// Joins the values of the lanes whose numbers differ only in `laneBits`. Each
/// of them gets the result.
Value foldLanes(Kernel &kernel, ir::Combiner combiner, Value value,
                int64_t laneBits);

/// One tile's part of a folded output.
class Fold {
public:
  Fold(Kernel &kernel, const schedule::Output &output, const Tile &tile,
       const Runs &runs);

  /// `view` addresses the output, whose view says which elements count.
  void add(const Runs::Run &run, RunAddresser &view);
  void store();

private:
  Kernel &kernel;
  const schedule::Output &output;
  ir::Triple grain;
  ir::Group direction;
  int64_t laneBits = 0;
  /// The box of the thread's first element, and the totals by their distance
  /// from that.
  std::array<Index, 3> firstBox;
  std::map<ir::Triple, Value> totals;
  Value active;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_FOLD_H
