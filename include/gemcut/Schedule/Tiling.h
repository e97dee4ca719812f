// What follows from running a contraction with a schedule on a chip.

#ifndef GEMCUT_SCHEDULE_TILING_H
#define GEMCUT_SCHEDULE_TILING_H

#include "gemcut/Schedule/TensorCopy.h"
#include "gemcut/Target/Chip.h"

namespace gemcut::schedule {

/// How a factor's tiles reach shared memory, and lie there.
struct Staging {
  bool kMajor = true;
  int64_t swizzleBytes = 0;
  bool tma = false;
};

struct Tiling {
  /// Null for a direct schedule.
  const target::MatrixInstruction *instruction = nullptr;
  ir::Shape tile = {};
  /// Tiles along batch, m and n, and steps along all of k.
  ir::Shape counts = {};
  std::array<Staging, 2> staging;
  bool tmaStore = false;
  /// Waves that only produce.
  int64_t loaders = 0;
  int64_t threads = 0, sharedBytes = 0;
  /// Of one thread: an estimate, and the most that it can have.
  int64_t registers = 0, registerLimit = 0;
  /// Workgroups that fit on a compute unit.
  int64_t occupancy = 1;

  bool usesWgmma() const {
    return instruction && instruction->kind == target::MatrixUnit::Wgmma;
  }
  int64_t tileCount() const {
    return counts[ir::B] * counts[ir::M] * counts[ir::N];
  }
};

/// Fails, with the reason, where the schedule is not legal.
llvm::Expected<Tiling> planTiling(const Contraction &contraction,
                                  const ir::Schedule &schedule,
                                  const target::Chip &chip);

/// The elements along k that a lane reads from shared memory at once.
int64_t depthPerRead(const target::MatrixInstruction &instruction);
/// Whether the tile's n goes along the instruction's m. A lane's sums then lie
/// side by side in the output.
bool swapsOperands(const target::MatrixInstruction &instruction);
/// The smallest tile (m, n, k) of one wave.
ir::Triple smallestWaveTile(const target::MatrixInstruction &instruction);

/// The box of one TMA load, of which each workgroup of a cluster issues one.
Box loadBox(const Staging &staging, const ir::Triple &tile,
            int64_t elementBytes, int64_t sharers);
/// Whether the factor's pieces are wide enough for cp.async.
bool suitsAsyncCopy(const Operand &factor);
/// The box that a warp passes through shared memory on its way out after
/// wgmma, if the output suits that.
std::optional<Box> storeBox(const Operand &output, int64_t waveColumns);
/// Each warp fills one box while its previous one drains.
inline constexpr int64_t storeBoxesPerWarp = 2;

/// The widest load of a block of `operand`: its direction and its elements.
std::pair<ir::Group, int64_t> widestRun(const Operand &operand,
                                        const ir::Triple &block);

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_TILING_H
