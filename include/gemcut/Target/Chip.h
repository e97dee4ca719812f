// The chips and matrix instructions of mlir-dialects/Targets.

#ifndef GEMCUT_TARGET_CHIP_H
#define GEMCUT_TARGET_CHIP_H

#include "gemcut/Support/ElementType.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <vector>

namespace gemcut::target {

/// One digit of a lane's or a value's number.
struct Mode {
  int64_t size, stride;
};

/// Where each lane's values lie in a matrix. The digits of both numbers, least
/// significant first, times their strides, sum to row + rows * column.
///
/// The accumulators of a 16x16 MFMA have lanes {16:16, 4:4} and values {4:1}:
/// lane 17 has the digits (1, 1), so it holds rows 4 to 7 of column 1.
struct Layout {
  std::vector<Mode> lanes, values;

  int64_t valueCount() const;
  int64_t indexOf(int64_t lane, int64_t value) const;
};

enum class MatrixUnit : uint8_t { Mfma, Wmma, MmaSync, Wgmma, Fma };

/// d[m, n] += a[m, k] * b[n, k].
struct MatrixInstruction {
  llvm::StringRef name;
  MatrixUnit kind;
  /// Each operand may have any of these.
  std::vector<ElementType> types;
  int64_t m, n, k;
  /// Between two issues on one SIMD.
  int64_t cycles;
  Layout a, b, d;
  /// Replaces a or b for a packed type.
  Layout packedOperand;
  /// Whether a lane also gives each operand an E8M0 scale: that of its row, and
  /// of the block of k that it would hold in `packedOperand`.
  bool takesScales;
  /// Whether it reads subnormal operands as zero.
  bool flushesSubnormals;
  /// If not zero, its accumulators are narrower than f32, and must be added to
  /// f32 ones after this many terms.
  int64_t mostTerms;
  /// Whether two of them can share an issue slot, as RDNA's VOPD FMAs do.
  bool issuesInPairs;

  ElementType type() const { return types.front(); }
  bool takes(ElementType operand) const;
  /// Whether it reads its operands from shared memory itself, while the warps
  /// that issued it run on.
  bool readsSharedMemory() const { return b.lanes.empty(); }

  /// The threads that issue it together.
  int64_t lanes() const;
};

enum class Vendor : uint8_t { Amd, Nvidia };

/// Counts and rates are those of the chip's best-known product. They steer the
/// cost model; kernels are right on any product.
struct Chip {
  llvm::StringRef name;
  Vendor vendor;
  /// As LLVM spells them.
  llvm::StringRef processor, features;
  int64_t waveSize, computeUnits;
  /// Dies with a cache of their own, which take workgroups in turn.
  int64_t chiplets;
  /// In a compute unit.
  int64_t simds;
  /// 32-bit registers of one lane, shared by the SIMD's waves.
  int64_t registersPerSimd;
  int64_t sharedBytesPerUnit, sharedBytesPerWorkgroup;
  int64_t megahertz, memoryGigabytesPerSecond;
  /// From the last-level cache to one compute unit.
  int64_t cacheBytesPerCycle;
  /// Word 3 of a buffer descriptor.
  int64_t bufferFlags;
  /// Of shared memory, each 4 bytes wide. Writes use 32 of them.
  int64_t sharedBanks;
  /// The lanes whose 16-byte reads are served together with lane 0's are all
  /// the XORs of these.
  std::vector<int64_t> sharedReadLanes;
  /// Whether a wave can load 16 bytes a lane straight into shared memory, and
  /// whether it can transpose elements of 8 or 16 bits as it reads them there.
  bool loadsToShared, transposesReads;
  /// Whether one instruction rounds an f32 to bf16, or to TF32, with ties to
  /// even.
  bool convertsToBf16, convertsToTf32;
  /// Programmatic dependent launch: whether a kernel may start while the one
  /// before it is still running.
  bool hasDependentLaunch;
  /// Whether one instruction copies a whole box of a tensor, as TMA does.
  bool copiesTensors;
  /// Whether warps can take the roles of producers and consumers, with
  /// mbarriers between them.
  bool specializesWarps;
  /// Whether workgroups can form clusters that reach each other's shared
  /// memory.
  bool hasClusters;
  std::vector<MatrixInstruction> instructions;

  const MatrixInstruction *findInstruction(llvm::StringRef wanted) const;
};

llvm::ArrayRef<Chip> allChips();
llvm::Expected<const Chip &> findChip(llvm::StringRef name);

} // namespace gemcut::target

#endif // GEMCUT_TARGET_CHIP_H
