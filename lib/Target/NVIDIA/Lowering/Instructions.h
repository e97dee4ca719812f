// Hopper's asynchronous instructions, on offsets into shared memory.

#ifndef GEMCUT_LIB_TARGET_NVIDIA_LOWERING_INSTRUCTIONS_H
#define GEMCUT_LIB_TARGET_NVIDIA_LOWERING_INSTRUCTIONS_H

#include "Conversion/TileToLLVM/Kernel.h"

#include "gemcut/Dialect/Tile/Transforms/WaveTiling.h"

#include "gemcut/Schedule/Tiling.h"

namespace gemcut::lowering::hopper {

inline constexpr int64_t warpSize = 32, warpGroupSize = 128;
using schedule::warpRows;

class Instructions {
public:
  explicit Instructions(Kernel &kernel) : kernel(kernel), e(kernel.e) {}

  /// True in one lane of the warp.
  Value elect();
  void syncWarp();
  /// The two halves of a barrier for the whole cluster, which orders only the
  /// mbarriers that were published.
  void arriveAtCluster();
  void waitForCluster();
  /// The two sides of a named barrier between `threads`.
  void signal(const Index &name, int64_t threads);
  void await(const Index &name, int64_t threads);
  /// Orders this thread's view of shared memory with TMA's and wgmma's.
  void fenceAsyncProxy();

  /// A whole warp group changes the registers that each of its threads has.
  void growRegisters(int64_t count);
  void shrinkRegisters(int64_t count);

  void initBarrier(const Index &barrier, int64_t arrivals);
  void publishBarriers();
  void waitForPhase(const Index &barrier, const Index &parity);
  void arrive(const Index &barrier);
  void arriveInCluster(const Index &barrier, const Index &rank);
  void arriveAndExpect(const Index &barrier, const Index &bytes);
  /// Arrives once this thread's earlier copyAsync calls are complete.
  void arriveAfterCopies(const Index &barrier);

  /// Writes four words to the workgroup `rank`, whose `barrier` counts them.
  void send(const Index &rank, const Index &to, ValueRange words,
            const Index &barrier);

  /// Copies neighbouring `pieces`, of which the valid ones come first, as one.
  /// What `recurs` is kept in the compute unit's cache.
  void copyAsync(const Index &to, const GlobalBuffer &buffer,
                 ArrayRef<Access> pieces, int64_t pieceBytes, bool recurs);
  void waitForCopies();

  void prefetchDescriptor(Value descriptor);
  /// With `sharers` above one, writes to every workgroup of the cluster.
  void loadTensor(const Index &to, Value descriptor, ValueRange coordinates,
                  ValueRange im2colOffsets, const Index &barrier,
                  int64_t sharers);
  void storeTensor(const Index &from, Value descriptor, ValueRange coordinates);
  /// Waits until all but the last `pending` stores have read their source.
  void waitForStores(int64_t pending);
  /// Each lane names one row of four 8x8 matrices.
  void storeMatrices(const Index &row, ValueRange words,
                     bool transposes = false);
  Values loadMatrices(const Index &row);

  /// Where wgmma finds the part of `tile` at `offset`. The panels of an
  /// mn_major one lie `panelLines` apart.
  Value matrixDescriptor(tile::SharedType tile, const Index &offset,
                         int64_t panelLines);
  /// A fragment is a struct of one instruction's accumulators.
  Value fragmentOf(ValueRange elements);
  Value zeroFragment(Type element, int64_t size);
  /// Keeps whatever computes `registers` ahead of the next beginMmas.
  Values beforeMmas(ValueRange registers);
  void beginMmas();
  /// `left` is a descriptor, or four words. With a null `accumulator`, starts
  /// from zero, as it does in the registers of one that it `overwrites`.
  Value multiply(const tile::WaveTiling &tiling, ValueRange left, Value right,
                 Value accumulator, int64_t columns, bool overwrites = false);
  void commitMmas();
  /// Waits until all but the last `pending` groups of MMAs are complete.
  void waitForMmas(int64_t pending);
  /// The same, and only then lets the fragment be read.
  Values finishMmas(Value fragment, int64_t pending = 0);

private:
  Value addressOf(const Index &offset);
  Value addressIn(const Index &rank, const Index &offset);

  Kernel &kernel;
  Emitter &e;
};

} // namespace gemcut::lowering::hopper

#endif // GEMCUT_LIB_TARGET_NVIDIA_LOWERING_INSTRUCTIONS_H
