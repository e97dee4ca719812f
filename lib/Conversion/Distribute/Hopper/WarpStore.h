// One warp's epilogue after wgmma.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_WARPSTORE_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_WARPSTORE_H

#include "../Epilogue.h"
#include "Instructions.h"
#include "TensorMap.h"

namespace gemcut::distribute::hopper {

/// A lane holds pairs of columns, which are too short for global memory. So
/// narrow extras and outputs pass through a box in shared memory, where they
/// turn into whole rows. Each warp has boxes of its own, and waits for no
/// other.
class WarpStore {
public:
  /// The warp has 16 of every 64 `rows` from `firstRow`, and `columns` columns.
  WarpStore(Kernel &kernel, const Index &warp, int64_t warps,
            const Index &firstRow, const Index &firstColumn, int64_t rows,
            int64_t columns);

  /// For the grids of a joined kernel, whose boxes lie in the same place.
  void shareBoxesWith(const WarpStore &other) { usesTma |= other.usesTma; }

  /// Comes before the k loop, which hides the loads that it starts. With a
  /// kcluster it comes after.
  void startTile(const Tile &tile);
  /// `sums` are in the order of their registers.
  void finishTile(const Tile &tile, ValueRange sums);
  /// Follows the last tile.
  void drain();

private:
  /// An operand that passes through the boxes.
  struct Boxed {
    SwizzledTile layout;
    int64_t elementBytes = 0;
    /// A lane's pieces of the first box. Neighbouring lanes share a row.
    Runs rows;
    int64_t pieceBytes = 0, lanesPerRow = 0;
    std::optional<TensorMap> map;
    /// For the current tile.
    std::unique_ptr<RunAddresser> addresser;
  };

  std::unique_ptr<Boxed> planBoxes(const schedule::Operand &operand) const;
  Index offsetOfRow(const Boxed &boxed, const Runs::Run &piece) const;
  Index offsetOfPair(const Boxed &boxed, const Runs::Run &pair) const;
  Index takeBuffer();
  Values readBox(Boxed &extra, const schedule::Operand &operand,
                 ArrayRef<Runs::Run> round);
  void fillBox(const Boxed &output, const Index &buffer,
               ArrayRef<Runs::Run> round, ValueRange values);
  void writeBox(Boxed &output, const Tile &tile, ArrayRef<Runs::Run> round,
                ValueRange values);

  Kernel &kernel;
  Emitter &e;
  const schedule::Contraction &contraction;
  Instructions hopper;
  Index lane, firstRow, firstColumn;
  int64_t columns, roundColumns, boxBytes;
  /// The lane's pairs, without their sums.
  Runs pairs;
  Index buffers;
  /// Null for an operand that goes straight from or to the registers.
  SmallVector<std::unique_ptr<Boxed>> extras, outputs;
  std::optional<Epilogue> epilogue;
  /// The boxes of the current tile that went to TMA, each in the next buffer.
  int64_t buffersSent = 0;
  bool usesTma = false;
};

} // namespace gemcut::distribute::hopper

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_HOPPER_WARPSTORE_H
