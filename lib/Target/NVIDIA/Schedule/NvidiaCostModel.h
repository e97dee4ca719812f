// NVIDIA's cost models, each in two halves. The first counts a kernel's work,
// and the second turns those counts into a time with the chip's rates. So
// gemcut-fit counts each timed kernel once, and tries many rates on it.

#ifndef GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIACOSTMODEL_H
#define GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIACOSTMODEL_H

#include <cstdint>
#include <span>
#include <vector>

namespace gemcut::ir {
struct Schedule;
} // namespace gemcut::ir
namespace gemcut::target {
struct Chip;
} // namespace gemcut::target

namespace gemcut::schedule {

struct Contraction;
struct NvidiaRates;
struct Operand;
struct Repacking;
struct Tiling;

/// The pass that adds the slices of split-K. All are zero without one.
struct SliceWork {
  double count = 0;
  /// At the memory's bandwidth, for the partial sums to be written and read.
  double memoryMicroseconds = 0;
  /// One where they are read in single elements, and zero for 16 bytes.
  double narrowness = 0;
};

/// One contraction in a kernel whose producer warps feed wgmma.
struct WgmmaWork {
  /// What an operand takes from the cache in a step.
  struct Load {
    double bytes = 0;
    /// For each of those, the bytes that its line lacks of 128.
    double narrowness = 0;
    /// The share of the rows that start inside a line.
    double straddling = 0;
    bool isMulticast = false, isTma = false;
  };
  struct Step {
    Load loads[2];
    double matrixCycles = 0, sharedBytes = 0;
    /// In their place, for warps that issue mma.sync.
    double syncCycles = 0, syncReadBytes = 0;
    /// The k after which narrow accumulators are widened, or zero.
    double widenedDepth = 0;
    /// Whether no other warp group multiplies meanwhile.
    bool isLone = false;
    /// Of TMA.
    double lines = 0, outsideLines = 0, straddledLines = 0;
    /// Those that the tensor ends in. In the second, each counts for more the
    /// fewer the tensor has.
    double cutLines = 0, sharedCutLines = 0;
    /// Of warps that gather.
    double pieces = 0, conversions = 0;
    bool hasFewProducers = false, viaRegisters = false;
    /// What the consumers do between their MMAs, in elements. Some of the codes
    /// are not interleaved, and some take scales or zero points one by one.
    double codes = 0, plainCodes = 0, dequantizedCodes = 0, scaledSums = 0;
    /// The scales and zero points that they load from global memory.
    double loadedInputs = 0;
    /// The warp groups that share that work, and how often each waits for MMAs.
    double warpGroups = 1, mmaWaits = 0;
  } step;
  /// Of one tile.
  struct Epilogue {
    double storedBytes = 0, loadedBytes = 0, exchangedBytes = 0;
    /// The stored bytes over the elements in each piece, where those are under
    /// 16 bytes.
    double narrowBytes = 0;
    double rounds = 0;
    /// Of the boxes through which it stores.
    double boxLines = 0;
    /// Of the cache, which another workgroup also writes to.
    double splitLines = 0;
    /// The blocks of 64 by 64 whose operands a warp group waits for.
    double waits = 0;
    /// The epilogue's ops times the tile's elements.
    double operations = 0;
  } epilogue;
  /// Of one workgroup. All are zero without stream-K.
  struct Stream {
    /// Its run of steps, as a share of a tile's.
    double share = 0;
    double scratchBytes = 0;
    int64_t wholeTiles = 0;
  } stream;

  /// Of one workgroup's tile.
  double steps = 0;
  int64_t workgroups = 0, tilesPerUnit = 0, occupancy = 1, teams = 1,
          stages = 2, kCluster = 1;
  bool multicasts = false, joinsPhases = false;
  /// Whether it leaves no room for the next kernel to start early.
  bool fillsChip = false;
  SliceWork slices;
  /// How far workgroups that share an operand can drift apart.
  double drift = 0;
  double memoryMicroseconds = 0, megahertz = 0, computeUnits = 0;
};

/// One contraction in a kernel with no matrix instruction.
struct DirectWork {
  /// Of one warp, in its whole tile.
  double fmas = 0, widenings = 0, accesses = 0, masks = 0, joins = 0, lines = 0;
  /// Of the accesses, those that work out k's digits anew. Of the lines, those
  /// that lie apart along k, which no other warp brings into the cache.
  double carries = 0, coldLines = 0;
  /// What one lane moves; the lines that the warp stores to; and over its
  /// stores that fill no sector, the bytes from one lane to the next.
  double laneBytes = 0, storeLines = 0, spreadBytes = 0;
  /// The second are those of a reduction among warps.
  double steps = 0, barrierRounds = 0;

  double warps = 0, workgroups = 0, occupancy = 1;
  /// In which a line of the largest operand is read.
  double piecesPerLine = 1;
  /// The share of its lines that two workgroups each take a part of.
  double splitLines = 0;
  /// Of the operands, which each row or column of tiles reads again.
  double cacheBytes = 0;
  /// At the memory's bandwidth.
  double memoryMicroseconds = 0;
  SliceWork slices;
  double megahertz = 0, computeUnits = 0, simds = 0;
};

/// One contraction in a kernel whose warps both load and multiply.
struct StagedWork {
  /// Of a workgroup's step. The first two are at the chip's nominal rates.
  double fmaCycles = 0, mmaCycles = 0;
  /// Of shared memory.
  double readBytes = 0, writtenBytes = 0;
  /// In a warp's instructions.
  double loads = 0, masks = 0, conversions = 0, transposed = 0;
  /// The loads, times how much further apart than neighbours their lanes lie.
  double scatteredLoads = 0;
  /// What the loads take from the cache, and what their lines lack.
  double cacheCycles = 0, shortLineCycles = 0;
  /// Of its epilogue: a warp's accesses, and their time at the cache's rate.
  double accesses = 0, accessCycles = 0;

  double steps = 0, stages = 1, warps = 0, workgroups = 0, occupancy = 1;
  /// At the memory's bandwidth.
  double memoryMicroseconds = 0;
  SliceWork slices;
  double megahertz = 0, computeUnits = 0, simds = 0;
};

/// A kernel that repacks an operand.
struct CopyWork {
  /// Whether the source is contiguous along neither its rows nor its columns.
  bool isScattered = false;
  /// At the memory's bandwidth.
  double memoryMicroseconds = 0;
};

/// Lanes whose elements are not neighbours each take a sector of their own.
double scatterOf(const Operand &operand);

/// Where tiles take `length` of an operand's contiguous elements each: how
/// often one ends inside a line of the cache that the next goes on in.
double splitShare(const Operand &operand, int64_t length);

std::vector<CopyWork> countCopyWork(const Repacking &repacking,
                                    const target::Chip &chip);
SliceWork countSliceWork(const Contraction &member,
                         const ir::Schedule &schedule,
                         const target::Chip &chip);
WgmmaWork countWgmmaWork(const Contraction &member,
                         const ir::Schedule &schedule, const Tiling &tiling,
                         const target::Chip &chip);
StagedWork countStagedWork(const Contraction &member,
                           const ir::Schedule &schedule, const Tiling &tiling,
                           const target::Chip &chip);
DirectWork countDirectWork(const Contraction &member,
                           const ir::Schedule &schedule, const Tiling &tiling,
                           const target::Chip &chip);

/// For one launch with these members, and any pass that sums its slices.
double microsecondsOf(std::span<const WgmmaWork> members,
                      const NvidiaRates &rates);
double microsecondsOf(std::span<const DirectWork> members,
                      const NvidiaRates &rates);
double microsecondsOf(std::span<const StagedWork> members,
                      const NvidiaRates &rates);
double microsecondsOf(const SliceWork &slices, const NvidiaRates &rates);
double microsecondsOf(const CopyWork &copy, const NvidiaRates &rates);

} // namespace gemcut::schedule

#endif // GEMCUT_LIB_TARGET_NVIDIA_SCHEDULE_NVIDIACOSTMODEL_H
