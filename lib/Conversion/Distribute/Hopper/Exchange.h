// Adds up the sums of a cluster's workgroups, which each took a part of k.
//
// Warp w of workgroup w % size gets that warp's sums from every workgroup,
// written straight into its shared memory, and finishes them.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_EXCHANGE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_EXCHANGE_H

#include "Instructions.h"

namespace gemcut::distribute::hopper {

class Exchange {
public:
  /// Takes no room without a kcluster.
  Exchange(Kernel &kernel, int64_t warps);

  void initBarriers() const;
  void send(const Index &warp, ValueRange sums) const;
  Value receives(const Index &warp) const;
  Values receive(const Index &warp) const;

private:
  Index barrierOf(const Index &inbox) const {
    return inbox * barrierBytes + barriers;
  }
  /// Where the lane's first four sums from `sender` go.
  Index placeOf(const Index &warp, const Index &sender) const;

  Kernel &kernel;
  int64_t size, inboxes = 0, warpBytes = 0;
  int64_t buffer = 0, barriers = 0;
};

} // namespace gemcut::distribute::hopper

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_EXCHANGE_H
