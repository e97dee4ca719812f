// A thread's share of a tile, and its place in each tensor.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_RUNS_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_RUNS_H

#include "Kernel.h"

namespace gemcut::lowering {

/// Runs of `length` neighbouring elements.
struct Runs {
  Runs() = default;
  Runs(Kernel &kernel, tile::LayoutAttr layout);

  tile::Run run() const { return {direction, length}; }

  /// The thread's first batch, row and column within the tile.
  Origin origin;
  int64_t length = 1;
  ir::Group direction = ir::Cols;
  /// From `origin`. Along `direction`, both are multiples of the length.
  SmallVector<ir::Triple> starts;
};

/// Addresses runs in global memory.
class RunAddresser {
public:
  /// The tile starts at `origin` in the view. A `target` is written.
  RunAddresser(Kernel &kernel, const schedule::Operand &operand,
               const ir::Triple &covers, const Origin &origin, const Runs &runs,
               bool isTarget = false);
  RunAddresser(const RunAddresser &) = delete;

  /// The tensor's elements in the place of a run: a scalar if they are one.
  /// What several runs share is loaded once, so every call must dominate the
  /// later ones.
  Value load(const ir::Triple &start);
  /// The elements that lie `offsets` behind those, which is one i64 or one for
  /// each.
  Value lookUp(const ir::Triple &start, Value offsets);
  int64_t loadedRegisters() const {
    return static_cast<int64_t>(loaded.size()) *
           schedule::ceilDiv(width * operand.elementBytes, 4);
  }
  void store(const ir::Triple &start, Value vector, Value active = {});
  /// The run's elements, with `nothing` for those outside the view.
  Values masked(const ir::Triple &start, Value vector, Value nothing);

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

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_RUNS_H
