// A thread's share of an output tile, and its place in each tensor.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_RUNS_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_RUNS_H

#include "Kernel.h"

namespace gemcut::distribute {

/// Runs of `length` neighbouring elements.
struct Runs {
  struct Run {
    /// From `origin`. Along `direction`, both are multiples of the length.
    ir::Triple distance;
    /// A vector.
    Value elements;
    /// Whether the run is this thread's to write.
    Value active;
  };

  /// The thread's first batch, row and column within the tile.
  std::array<Index, 3> origin;
  int64_t length = 1;
  ir::Group direction = ir::Cols;
  /// The bits of a lane's number that move it along each group.
  ir::Triple laneBits = {};
  SmallVector<Run> runs;
};

/// Addresses runs in an extra or an output.
class RunAddresser {
public:
  RunAddresser(Kernel &kernel, const schedule::Operand &operand,
               const Tile &tile, const Runs &runs, bool isOutput = false);
  RunAddresser(const RunAddresser &) = delete;

  /// The tensor's elements in the place of a run: a scalar if they are one.
  /// What several runs share is loaded once, so every call must dominate the
  /// later ones.
  Value load(const ir::Triple &distance);
  void store(const Runs::Run &run);
  /// The run's elements, with `nothing` for those outside the view.
  Values masked(const Runs::Run &run, Value nothing);

private:
  Access accessAt(ir::Triple distance, int64_t further);

  Kernel &kernel;
  const schedule::Operand &operand;
  GlobalTensor tensor;
  PositionTable positions;
  ir::Group direction;
  /// The elements of a run, and of one access.
  int64_t length, width;
  std::map<ir::Triple, Value> loaded;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_RUNS_H
