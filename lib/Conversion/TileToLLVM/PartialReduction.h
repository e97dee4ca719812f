// Reduces an epilogue's values, first within each thread and then across the
// lanes of its wave, always in the same order.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_PARTIALREDUCTION_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_PARTIALREDUCTION_H

#include "Runs.h"

namespace gemcut::lowering {

/// One tile's part of an output with a fused reduction.
class PartialReduction {
public:
  /// The tile starts at `origin` in the output's view.
  PartialReduction(Kernel &kernel, const schedule::Output &output,
                   const ir::Triple &covers, const Origin &origin,
                   tile::LayoutAttr layout);

  /// `view` addresses the output, whose view says which elements count.
  void add(const ir::Triple &start, Value vector, RunAddresser &view);
  void store();

private:
  bool scatter(int64_t laneBit);

  Kernel &kernel;
  const schedule::Output &output;
  ir::Triple covers, grain;
  ir::Group direction;
  int64_t laneBits = 0;
  /// The box of the thread's first element, and the totals by their distance
  /// from that.
  std::array<Index, 3> firstBox;
  std::map<ir::Triple, Value> totals;
  Value active;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_PARTIALREDUCTION_H
