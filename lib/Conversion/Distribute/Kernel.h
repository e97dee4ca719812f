// The function that a tile.kernel becomes, while it is being written.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_KERNEL_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_KERNEL_H

#include "Addressing.h"
#include "Program.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace gemcut::distribute {

/// The tile that a workgroup is at.
struct Tile {
  Index slice;
  /// Its first batch, row, column and k.
  std::array<Index, 4> origin;
  /// Along k.
  Index steps;

  std::array<Index, 3> originOf(const std::array<ir::Dim, 3> &dims) const {
    return {origin[dims[0]], origin[dims[1]], origin[dims[2]]};
  }
};

/// A tile in shared memory, with the layout of tile::RingType.
struct SwizzledTile {
  int64_t lines = 0, swizzleBytes = 0;
  bool skewed = false;

  static SwizzledTile of(tile::RingType ring);

  /// The offset of `byte` in line `line + further`. Keeping `further` apart
  /// lets accesses whose swizzles agree share their address.
  Index offsetOf(const Index &line, int64_t further, const Index &byte) const;
};

class Kernel {
public:
  /// Starts the function at `emitter`'s insertion point, and moves that inside.
  Kernel(Emitter &emitter, const Program &program, tile::KernelOp op);
  void finish();

  GlobalTensor factor(unsigned number) const;
  GlobalTensor extra(unsigned number) const;
  GlobalTensor output() const;
  /// The first batch, row and column of the tile in the output's view.
  std::array<Index, 3> outputOrigin(const Tile &tile) const;

  /// Runs `body` for each of this workgroup's tiles, and threads `state`
  /// through.
  void forEachTile(ValueRange state,
                   mlir::function_ref<Values(const Tile &, ValueRange)> body);
  /// Whether some workgroup takes more than one tile.
  bool revisits() const { return program.workgroups < workCount(); }
  /// This workgroup's place in its cluster.
  Index clusterRank() const { return workgroup % program.schedule.cluster; }
  std::array<int64_t, 2> grid() const;

  /// Returns an offset that is aligned for any swizzle.
  int64_t allocateShared(int64_t bytes);
  int64_t sharedBytes() const { return sharedTop; }
  Value sharedPointer(const Index &offset) const {
    return e.offsetPointer(sharedBase, offset);
  }
  Value loadShared(const Index &offset, Type type) const;
  void storeShared(const Index &offset, Value value) const;

  /// Adds a TMA descriptor to the arguments, and returns a pointer to it.
  Value addTensorMap(tile::TensorMapAttr recipe);
  ArrayRef<mlir::Attribute> tensorMaps() const { return recipes; }

  Emitter &e;
  const Program &program;
  std::unique_ptr<Machine> machine;
  Index thread;

private:
  void declareTensorMaps();
  int64_t workCount() const;
  Tile tileAt(Index work);

  mlir::LLVM::LLVMFuncOp function;
  Index workgroup;
  Value sharedBase;
  int64_t sharedTop = 0;
  SmallVector<mlir::Attribute> recipes;
};

/// Each writes the body of one kind of kernel.
void emitDirectKernel(Kernel &kernel);
void emitStagedKernel(Kernel &kernel);
void emitHopperKernel(Kernel &kernel);

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_KERNEL_H
