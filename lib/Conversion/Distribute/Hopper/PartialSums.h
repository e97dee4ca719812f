// Passes a warp's sums to the same warp of a later workgroup, for stream-K.
//
// Each workgroup publishes at most once, so each warp has one place in the
// scratch, and a flag that says that it is filled.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PARTIALSUMS_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PARTIALSUMS_H

#include "Instructions.h"

namespace gemcut::distribute::hopper {

class PartialSums {
public:
  PartialSums(Kernel &kernel, const Index &warp);

  void publish(ValueRange sums) const;
  /// Adds those of the `helpers` clusters before this one, in a fixed order.
  Values collect(const Index &helpers, ValueRange sums) const;

private:
  Value flagOf(const Index &workgroup) const;
  /// Where the lane's four sums from `first` on lie.
  Value placeOf(const Index &workgroup, size_t first) const;

  Kernel &kernel;
  Emitter &e;
  /// Of one team.
  int64_t warps;
  Index warp;
  Value scratch;
};

} // namespace gemcut::distribute::hopper

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_PARTIALSUMS_H
