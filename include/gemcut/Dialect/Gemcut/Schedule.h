// Every tuning choice for one contraction, and its string form.

#ifndef GEMCUT_DIALECT_GEMCUT_SCHEDULE_H
#define GEMCUT_DIALECT_GEMCUT_SCHEDULE_H

#include "gemcut/Dialect/Gemcut/Size.h"

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <array>
#include <cstdint>
#include <string>

namespace gemcut::ir {

/// The dimensions of a contraction.
enum Dim : uint8_t { B, M, N, K };
using Shape = std::array<int64_t, 4>;
using SizeShape = std::array<Size, 4>;

/// How waves that both load and multiply order a step. `Auto` interleaves where
/// the chip and the number of steps suit that.
enum class Loop : uint8_t { Auto, Plain, Interleaved, PingPong };
/// The way from global to shared memory.
enum class Loads : uint8_t { Registers, Dma };
/// With `Transposed`, an operand that is not contiguous along k lies in shared
/// memory as it is, and the reads transpose it.
enum class Reads : uint8_t { Plain, Transposed };
/// The operands that are first copied to a better layout: a bit for each. With
/// `Pieces`, the copies of both hold the bf16 pieces of their f32.
enum class Repack : uint8_t { None, Left, Right, Both, Pieces };
/// A bit for each operand.
enum class Sides : uint8_t { None, Left, Right, Both };

/// Whether two contractions that could share a kernel do. `Auto` asks the cost
/// model.
enum class Pairing : uint8_t { Auto, Fused, Apart };

struct Schedule {
  /// The `mma` of a schedule that uses no matrix instruction.
  static constexpr llvm::StringLiteral direct = "none";

  /// The name of the matrix instruction.
  std::string mma = direct.str();

  /// With a matrix instruction: the workgroup's tile (m, n, k), and its grid of
  /// waves (m, n). For wgmma, a wave is a group of four warps.
  std::array<int64_t, 3> tile = {128, 128, 64};
  std::array<int64_t, 2> waves = {2, 2};
  /// Slots in each ring.
  int64_t stages = 2;
  /// Workgroups that share each tile of the right operand by multicast.
  int64_t cluster = 1;
  /// Workgroups that share each tile's k, and add their partial sums in shared
  /// memory.
  int64_t kCluster = 1;
  /// Ping-pong consumers: grids of `waves` that take a workgroup's tiles in
  /// turn, so that one multiplies while the other stores.
  int64_t teams = 1;
  /// The height in tiles of the bands in which the output is visited.
  int64_t group = 1;
  Loop loop = Loop::Auto;
  Loads loads = Loads::Registers;
  Reads reads = Reads::Plain;
  /// The operands that producer warps copy with cp.async, though TMA could.
  Sides async = Sides::None;
  /// Whether a warp stores 64 columns at a time where they do not divide its
  /// own, and the rest after them.
  bool wideStores = false;
  Repack repack = Repack::None;
  /// Whether the taps of a backward-weight share one copy of their pixels.
  bool halo = false;
  /// Whether the tiles that do not fill a round are shared out step by step.
  bool streamK = false;

  /// Without one: the grid of threads, and the block that each takes a step.
  Shape threads = {1, 1, 64, 1};
  Shape block = {1, 1, 1, 1};
  /// The rows and columns of the image that make up a block's pixels.
  std::array<int64_t, 2> patch = {1, 1};

  /// The taps of a filter's row that a step takes together, from one copy of
  /// their inputs. The k of a tile or a block is that of each tap.
  int64_t taps = 1;
  /// Whether the stride phases of a backward-data convolution share a launch.
  bool joinsPhases = false;
  Pairing pairing = Pairing::Auto;
  /// Slices of k.
  int64_t split = 1;

  bool operator==(const Schedule &) const = default;

  bool isDirect() const { return mma == direct; }
  bool hasPatch() const { return isDirect() && patch[0] * patch[1] > 1; }
  bool copiesAsync(unsigned side) const {
    return (static_cast<unsigned>(async) >> side & 1) != 0;
  }
  int64_t clusterSize() const { return cluster * kCluster; }
  /// What a workgroup takes in one step.
  Shape tileShape() const;
  Size stepsFor(const Size &k) const;

  /// Sets the fields that `text` names, as in "tile=128x64x32,stages=3".
  llvm::Error update(llvm::StringRef text);
  std::string str() const;
};

llvm::hash_code hash_value(const Schedule &schedule);

} // namespace gemcut::ir

#endif // GEMCUT_DIALECT_GEMCUT_SCHEDULE_H
