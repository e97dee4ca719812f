// What follows from running a contraction with a schedule on a chip.

#ifndef GEMCUT_SCHEDULE_TILING_H
#define GEMCUT_SCHEDULE_TILING_H

#include "gemcut/Schedule/Halo.h"
#include "gemcut/Schedule/Instructions.h"
#include "gemcut/Schedule/Patch.h"
#include "gemcut/Schedule/Pieces.h"
#include "gemcut/Schedule/TensorCopy.h"
#include "gemcut/Schedule/Window.h"

namespace gemcut::schedule {

/// How an operand's tiles reach shared memory, and lie there.
struct Staging {
  ElementType type = ElementType::F16;
  /// Whether the elements change on the way.
  bool converts = false;
  /// Whether they are rounded to TF32, since the instruction would truncate.
  /// TMA does that for free, and copies that only move bytes cannot.
  bool roundsToTf32 = false;
  bool kMajor = true;
  int64_t swizzleBytes = 0;
  /// With neither, the copy is cp.async.
  bool tma = false, viaRegisters = true;
  /// Whether cp.async is wanted even where TMA could do it.
  bool avoidsTma = false;
  /// Whether a tile also has the first rows of the next.
  bool overlaps = false;
  /// Whether rows that no tile has may be left out.
  bool trims = true;
  /// Whether each slot always gets the same tile, and so is filled only once.
  bool isResident = false;
  /// Whether there is no copy, as the tile is in registers.
  bool isHeld = false;
  /// Whether the tile has codes, which become the operand in registers.
  bool isUnpacked = false;
  /// The tiles of `type` that make up the operand's.
  int64_t pieces = 1;

  bool operator==(const Staging &) const = default;

  int64_t bytesFor(int64_t elements) const {
    return elements * (bitsOf(type) == 4 ? 4 : 8 * bytesOf(type)) / 8;
  }
};

/// How stream-K shares out the tiles that do not fill a round. Each cluster
/// takes an equal run of their steps, which meets at most two of them.
struct StreamK {
  /// The tiles, counted in clusters, and the steps of one run.
  int64_t tiles = 0, run = 0;
  /// Of the launch. Each also takes the same number of whole tiles.
  int64_t workgroups = 0;

  explicit operator bool() const { return tiles > 0; }
};

/// The most runs that meet one tile of `steps`.
inline int64_t countStreamKParts(int64_t steps, int64_t run) {
  return steps % run == 0 ? steps / run : ceilDiv(steps - 1, run) + 1;
}

/// The scratch in the workspace through which the workgroups of one launch add
/// their partial sums.
struct Partials {
  int64_t bytes = 0;
  /// The words at its start that must be zero.
  int64_t flags = 0;
  /// The most parts that a tile has.
  int64_t parts = 1;
  /// Where the last to arrive adds them: how many it takes at a time, and the
  /// accumulators' bytes in one workgroup.
  int64_t fanIn = 0, partBytes = 0;

  explicit operator bool() const { return bytes > 0; }
};

/// Whether the wave that arrives last adds the parts of a tile, for `kcluster`
/// and stream-K.
inline bool addsOnArrival(const target::Chip &chip) {
  return chip.instructions.front().kind == target::MatrixUnit::Mfma;
}
/// Such a wave has a cache line of counters before its partial sums, and keeps
/// this many registers of the others' in flight.
inline constexpr int64_t arrivalCounterBytes = 128, arrivalRegisters = 64;

/// What the other member of a Pair takes of their kernel.
struct Reserve {
  int64_t registers = 0, sharedBytes = 0;
  /// As Tiling::gathers.
  bool gathers = false;
};

struct Tiling {
  /// Null for a direct schedule.
  const target::MatrixInstruction *instruction = nullptr;
  ir::Shape tile = {};
  /// The copies of each operand in a step, which each lie within one block of
  /// the scales of partial sums.
  int64_t copiesPerStep = 1;
  /// Two where the registers only hold a step's sums, which are yet to be
  /// scaled, for half of the tile's columns at a time.
  int64_t columnParts = 1;
  /// The inputs of the left operand's prologue that TMA brings, a column in
  /// each step, and their bytes in one slot.
  llvm::SmallVector<unsigned, 2> stagedInputs;
  int64_t stagedInputBytes = 0;
  Window window;
  Patch patch;
  Halo halo;
  /// Tiles along batch, m and n, and steps along all of k.
  ir::SizeShape counts = {};
  /// The boxes of the output that lie within one wave, or one warp group.
  ir::Triple waveGrain = {};
  std::array<Staging, 2> staging;
  bool tmaStore = false;
  /// Whether full-size epilogue operands, and the others, are loaded before the
  /// k loop.
  bool prefetchesFullSize = false, prefetchesVectors = false;
  /// Failing that, whether the store's first round of them is.
  bool prefetchesFirstRound = false;
  /// Whether the producers hand registers to the waves that multiply.
  bool movesRegisters = false;
  /// What they keep then.
  int64_t producerRegisters = 40;
  /// The schedule's, and never `Auto`.
  ir::Loop loop = ir::Loop::Plain;
  /// Producer warps, which only load.
  int64_t producers = 0;
  int64_t threads = 0, sharedBytes = 0;
  /// Of one thread: an estimate, and the most that it can have.
  int64_t registers = 0, registerLimit = 0;
  /// Of the estimate, those for what it has read from shared memory.
  int64_t operandRegisters = 0;
  /// Workgroups that fit on a compute unit.
  int64_t occupancy = 1;
  StreamK streamK;
  Partials partials;
  /// The counts above include it.
  Reserve reserve;

  /// Whether producer warps fill the rings. They feed an instruction that reads
  /// shared memory itself, on a chip that can give warps roles.
  bool specializesWarps = false;

  /// Whether threads, and not TMA, copy some operand.
  bool gathers() const {
    return reserve.gathers || !(staging[0].tma || staging[0].isHeld) ||
           !staging[1].tma;
  }
  /// Whether the kernel sees other views than the contraction's, and those.
  bool changesViews() const { return window.taps > 1 || patch || halo; }
  Contraction applyTo(Contraction contraction) const {
    return halo.applyTo(patch.applyTo(window.applyTo(std::move(contraction))));
  }
  /// What a step takes of an operand's view.
  ir::Triple operandTile(unsigned side) const {
    if (halo && side == 1)
      return {halo.rows, tile[ir::N] / halo.taps, halo.depth()};
    return window.blockOf(side, tile);
  }
  /// Its planes lie one above the other in a ring.
  int64_t ringRows(unsigned side) const {
    ir::Triple own = operandTile(side);
    return own[ir::Batch] * own[ir::Rows];
  }
  int64_t slotBytes(unsigned side) const {
    return staging[side].isHeld
               ? 0
               : staging[side].pieces * staging[side].bytesFor(llvm::product_of(
                                            operandTile(side))) +
                     (side == 0 ? stagedInputBytes : 0);
  }
  ir::Size tileCount() const {
    return counts[ir::B] * counts[ir::M] * counts[ir::N];
  }
  /// Whether one workgroup can take tiles of both, through the same rings.
  bool sharesPipelineWith(const Tiling &other) const {
    return specializesWarps && !gathers() && staging == other.staging &&
           slotBytes(0) == other.slotBytes(0) &&
           sharedBytes == other.sharedBytes && threads == other.threads &&
           movesRegisters == other.movesRegisters;
  }
};

/// Fails, with the reason, where the schedule is not legal.
llvm::Expected<Tiling> planTiling(const Contraction &contraction,
                                  const ir::Schedule &schedule,
                                  const target::Chip &chip,
                                  const Reserve &reserve = {});

/// The workgroups that the chip holds at once, in whole clusters.
int64_t concurrentWorkgroups(const ir::Schedule &schedule, const Tiling &tiling,
                             const target::Chip &chip);

/// The tile of an input or of the output, as its view counts it. A cluster's
/// workgroups count as one, since each overhangs as far as the last. Ragged
/// tiles start anywhere, and count as one too.
ir::Triple coveredTile(const Contraction &contraction,
                       const ir::Schedule &schedule,
                       const std::array<ir::Dim, 3> &dims);
/// The same for the operand on `side`, in the elements that memory holds.
ir::Triple storedTile(const Contraction &contraction,
                      const ir::Schedule &schedule, const Tiling &tiling,
                      unsigned side);

/// NVIDIA's assembler orders instructions itself.
inline bool canInterleave(const target::MatrixInstruction &instruction) {
  return instruction.kind == target::MatrixUnit::Mfma ||
         instruction.kind == target::MatrixUnit::Wmma;
}

/// Why a copy cannot go by DMA, if it cannot. `covered` is its storedTile.
llvm::Error checkDmaCopy(const target::Chip &chip, const Staging &staging,
                         const MatrixOperand &side, const ir::Triple &covered,
                         int64_t slotBytes, int64_t threads);
/// The longest k of a tile whose codes can be unpacked in registers, were this
/// the left operand. Zero if they cannot.
int64_t unpackedDepth(const MatrixOperand &operand,
                      const target::MatrixInstruction &instruction);
/// Whether that left operand would gain if its prologue's inputs were staged.
bool readsInputsEachStep(const MatrixOperand &operand,
                         const target::MatrixInstruction &instruction);
/// TMA writes to multiples of 128 bytes.
inline int64_t tensorSlotBytes(int64_t bytes) {
  return ceilDiv(bytes, 128) * 128;
}
/// Completes `staging` for a copy by producer warps: with the widest swizzle
/// with which TMA can load the tile, and failing that the widest of all.
void planProducerCopy(Staging &staging, const MatrixOperand &side,
                      const ir::Triple &tile, int64_t waveRows,
                      int64_t sharers);

/// The elements along k that a lane reads from shared memory at once.
int64_t depthPerRead(const target::MatrixInstruction &instruction);
/// Whether the tile's n goes along the instruction's m. A lane's accumulators
/// then lie side by side in the output.
bool swapsOperands(const target::MatrixInstruction &instruction);
/// The smallest tile (m, n, k) of one wave.
ir::Triple smallestWaveTile(const target::MatrixInstruction &instruction);

/// The box of one TMA load, of which each workgroup of a cluster issues one.
/// It leaves out rows that no tile has, whose accumulators are never stored.
Box loadBox(const Staging &staging, const MatrixOperand &side,
            const ir::Triple &tile, int64_t sharers);
/// The bytes of one cp.async. That fills up with zeros, so a mask may end
/// inside them.
int64_t asyncCopyBytes(const MatrixOperand &side);
/// After wgmma, a warp finishes this many columns at a time. Wide rounds may
/// leave a rest, which has rounds of its own.
int64_t columnsPerRound(int64_t waveColumns, bool isWide = false);
/// Those start anywhere, so their boxes could straddle two digits.
bool suitWideRounds(llvm::ArrayRef<Output> outputs);
/// The share of an operand's rows that start inside a line of `lineBytes`.
double straddlingShare(const Operand &operand, int64_t lineBytes);
/// The columns of one wgmma. Narrow accumulators take a second set of
/// registers, which need not cover a wide tile at once.
int64_t columnsPerMma(const target::MatrixInstruction &instruction,
                      int64_t waveColumns);
/// What each of `groups` consumer warp groups gets, where one of producers
/// keeps `kept` registers and the workgroup fills its compute unit.
constexpr int64_t registersAfterMove(int64_t groups, int64_t kept) {
  int64_t all = 512 / (groups + 1) / 8 * 8 * (groups + 1);
  return (all - kept) / groups / 8 * 8;
}
/// With `movesRegisters`, unless the producers keep fewer.
inline constexpr int64_t consumerRegisters = registersAfterMove(2, 40);
/// The box that a warp passes through shared memory after wgmma, if the output
/// or the epilogue operand suits that.
std::optional<Box> storeBox(const Operand &operand, int64_t roundColumns);
/// The largest such box of any output, or all of a warp's shared totals.
int64_t storeBoxBytes(llvm::ArrayRef<Output> outputs, int64_t waveColumns,
                      bool isWide);
/// A warp has this many of the 64 rows of a wgmma.
inline constexpr int64_t warpRows = 16;
/// What a warp leaves in its box for a reduction over the rows of its group.
int64_t sharedTotalsBytes(const Output &output, int64_t waveColumns);
/// Each warp fills one box while its previous one drains.
inline constexpr int64_t storeBoxesPerWarp = 2;

/// The scratch for a row reduction across a cluster of `size`, where a thread
/// has `bytes` of totals. For each warp it has an mbarrier, and from each
/// sender whole 16-byte units for every four lanes.
inline int64_t rowExchangeBytes(int64_t threads, int64_t bytes, int64_t size) {
  return threads / 32 * (8 + size * 8 * ceilDiv(bytes, 16) * 16);
}

/// The widest load of a block of `operand`: its direction and its elements.
std::pair<ir::Group, int64_t> widestRun(const Operand &operand,
                                        const ir::Triple &block);
/// The runs in which a thread of a direct schedule finishes its block. With no
/// left or right operand, the threads' runs interleave.
std::pair<ir::Group, int64_t> outputRun(const Contraction &contraction,
                                        const ir::Triple &block);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_TILING_H
