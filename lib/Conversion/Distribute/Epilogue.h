// Finishes a thread's sums, and writes them.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H

#include "Kernel.h"

namespace gemcut::distribute {

/// A thread's share of a tile, as runs of neighbouring elements.
struct Runs {
  struct Run {
    /// From `origin`. Along `direction`, both are multiples of the run's
    /// length.
    ir::Triple distance;
    /// A vector.
    Value elements;
    /// Whether the run is this thread's to write.
    Value active;
  };

  /// The thread's first batch, row and column within the tile.
  std::array<Index, 3> origin;
  ir::Group direction = ir::Cols;
  SmallVector<Run> runs;
};

/// Addresses runs in one tensor.
class RunAddresser {
public:
  RunAddresser(Kernel &kernel, GlobalTensor tensor,
               const schedule::Operand &operand, const Tile &tile,
               const Runs &runs);
  RunAddresser(const RunAddresser &) = delete;

  /// The tensor's elements in the place of `run`. What several runs share is
  /// loaded once, so every call must dominate the later ones.
  Value load(const Runs::Run &run);
  void store(const Runs::Run &run);

private:
  /// Where the pieces of a run start, and their type.
  std::pair<SmallVector<ir::Triple>, Type> piecesOf(const Runs::Run &run) const;

  Kernel &kernel;
  GlobalTensor tensor;
  const schedule::Operand &operand;
  PositionTable positions;
  ir::Group direction;
  std::map<std::pair<ir::Triple, int64_t>, Value> loaded;
};

class Epilogue {
public:
  Epilogue(Kernel &kernel, const Tile &tile, const Runs &sums);

  /// The output's elements for one run of sums.
  Value apply(const Runs::Run &run);

private:
  Kernel &kernel;
  SmallVector<std::unique_ptr<RunAddresser>, 1> extras;
};

/// Applies the epilogue and stores straight from the registers.
void finishAndStore(Kernel &kernel, const Tile &tile, const Runs &sums);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_EPILOGUE_H
