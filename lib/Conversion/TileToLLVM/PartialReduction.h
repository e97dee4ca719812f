// Reduces an epilogue's values, first within each thread, then across the lanes
// of its wave, and last across a warp group, always in the same order.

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
  /// For boxes that one wave holds.
  void store();

  /// For boxes that a warp group holds: each warp leaves its totals at `place`
  /// in shared memory. After a barrier, the group joins and stores those of its
  /// warps, which lie `pitch` bytes apart.
  void share(const Index &place);
  void storeShared(const Index &first, int64_t pitch);

private:
  bool scatter(int64_t laneBit);
  /// Returns whether this lane is the one to write its totals.
  Value reduceInWave();
  void write(const Origin &first, const std::map<ir::Triple, Value> &values,
             Value writes);

  Kernel &kernel;
  const schedule::Output &output;
  ir::Triple covers, grain;
  ir::Group direction;
  int64_t laneBits = 0;
  tile::LayoutAttr layout;
  /// The box of the thread's first element, and the totals by their distance
  /// from that.
  std::array<Index, 3> firstBox;
  std::map<ir::Triple, Value> totals;
  Value active;
};

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_PARTIALREDUCTION_H
