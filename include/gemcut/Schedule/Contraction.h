// What scheduling needs to know of a contraction.

#ifndef GEMCUT_SCHEDULE_CONTRACTION_H
#define GEMCUT_SCHEDULE_CONTRACTION_H

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/SizeVariant.h"

namespace gemcut::schedule {

/// The most bytes that 32-bit offsets reach. It leaves room for a cursor that
/// has stepped past the end.
inline constexpr int64_t narrowLimit = (int64_t{1} << 31) - (int64_t{1} << 24);

/// Each tensor in the workspace starts at a multiple of this many bytes.
inline constexpr int64_t workspaceAlignment = 256;

/// A buffer behind a view.
struct Operand {
  Operand() = default;
  Operand(const ir::View &view, mlir::Type type);
  Operand(const ir::View &view, mlir::Value buffer);

  mlir::Value buffer;
  /// `view` keeps the geometry that TMA's im2col mode needs.
  ir::View view, flat;
  mlir::Type elementType;
  int64_t elementBytes = 0;
  /// Of rows and columns, the one whose neighbours lie closer in memory.
  ir::Group contiguous = ir::Cols;
  /// Along these groups, a size on the device may end the view anywhere.
  std::array<bool, 3> limited = {};
  /// Whether it passes between the members of a Pair, and never through memory.
  bool isOnChip = false;
  /// Whether a copy of it can be made once, in the plan's preparation.
  bool isConstant = false;
  /// Set for a view with symbols, whose size cannot tell.
  std::optional<bool> isKnownWide;

  void setView(ir::View given);
  /// Throws Error where the view has symbols, and `variant` no sizes.
  void setVariant(const ir::SizeVariant &variant);
  bool isLimited() const { return llvm::is_contained(limited, true); }
  int64_t vectorWidth(ir::Group group) const {
    return limited[group] ? 1 : flat.vectorWidth(group, elementBytes);
  }
  /// Whether every row and column has elements of its own.
  bool isFullSize() const {
    return !flat.broadcasts(ir::Rows) && !flat.broadcasts(ir::Cols);
  }
  /// Whether it has so few distinct rows that a compute unit's cache keeps
  /// them.
  bool repeatsRows() const { return !flat.repeats.empty(); }
  /// Whether a row shares most of its sectors with the next.
  bool rowsOverlap() const {
    return flat.innerDistance(ir::Cols) == 1 &&
           flat.innerDistance(ir::Rows) <
               std::min(flat.extents[ir::Cols].back().estimate(),
                        32 / elementBytes);
  }
  /// Its view, or failing that its flat one, with these digits in `group`.
  std::optional<ir::View> withDigits(ir::Group group,
                                     const ir::Sizes &digits) const;
  /// For scales or zero points in blocks along k: the view that has a column
  /// for each block.
  std::optional<ir::View> byBlocks() const;
  /// An estimate of the distinct bytes that the view reaches, where the
  /// function has these `sizes`.
  double footprintBytes(llvm::ArrayRef<int64_t> sizes = {}) const;
  /// Whether offsets or coordinates need 64 bits, once the view is widened to
  /// whole tiles.
  bool isWide(const ir::Triple &tile) const;
};

/// The left or right operand. As an Operand, it is what memory holds: bytes,
/// for a packed type.
struct MatrixOperand : Operand {
  /// Looks through a gemcut.prologue.
  MatrixOperand(const ir::View &view, mlir::Value value, bool tf32);

  /// In elements, and of one plane of a Window.
  ir::SizeTriple sizes;
  /// Before the prologue, and after it.
  ElementType storedType, type;
  /// Whether f16 subnormals matter more than the three digits that bf16 lacks.
  bool keepsSubnormals = false;
  /// Whether a TF32 operand's elements have no more digits than TF32.
  bool isRounded = false;
  /// May be null.
  mlir::Block *prologue = nullptr;
  llvm::SmallVector<Operand, 0> prologueOperands;
  /// Whether the last of those has indices for the view's first axis. If the
  /// prologue does nothing else, it is null.
  bool isGathered = false;
  /// As gemcut.prologue has them.
  bool isInterleaved = false, isInPieces = false;

  /// Turns a number of elements along `group` into the Operand's.
  template <typename Number>
  Number toStored(ir::Group group, const Number &elements) const {
    int pack = group == contiguous ? packOf(storedType) : 1;
    return pack == 1 ? elements : elements / pack * bytesFor(storedType, pack);
  }
  /// Whether the prologue only applies a scale for each block along k.
  bool isBlockScaled() const;
  /// Where the prologue only widens codes of up to 8 bits to f32 and scales
  /// them: a power of two of elements along k that share each scale. Else zero.
  int64_t scaledRun() const;
  /// Where the prologue has no other use for integers of up to 8 bits, or for
  /// fp8, than to make wider floats of them: those. Else null.
  mlir::Value codeAsFloat() const;
  /// Whether the prologue gives zero where the views give zeros.
  bool keepsZero() const;
};

struct Output : Operand {
  using Operand::Operand;
  /// May be null.
  ir::ReductionAttr reduction;
};

struct Contraction {
  Contraction() = default;
  explicit Contraction(ir::ContractOp op);
  /// Each is for a reader of the IR, and in this order.
  void addOperands(mlir::ValueRange values, mlir::ArrayAttr views, bool tf32);
  void addEpilogue(mlir::Block &body, mlir::ValueRange inputs,
                   mlir::ArrayAttr inputViews, mlir::ValueRange targets,
                   mlir::ArrayAttr views, mlir::ArrayAttr reductions);
  void setLimits(mlir::Value buffer, ir::Limits which);
  /// Throws Error where a view has symbols, and `given` no sizes.
  void setVariant(ir::SizeVariant given);

  /// The left and the right one; one for a reduction, and none for a map.
  llvm::SmallVector<MatrixOperand, 0> operands;
  llvm::SmallVector<Operand, 0> epilogueOperands;
  llvm::SmallVector<Output, 0> outputs;
  mlir::Type accumulatorType;
  ir::Combiner combiner = ir::Combiner::Add;
  /// The ops of the epilogue that compute something.
  int64_t epilogueOps = 0;
  /// The epilogue's gemcut.fold_row ops, and the size of their widest type.
  int64_t rowReductions = 0, rowReductionBytes = 0;
  /// Slices that the output already has. They count in its batch.
  int64_t slices = 1;
  mlir::Value sizes;
  ir::Limits limits = ir::Limits::None;
  /// Whether it shares its launch.
  bool grouped = false;
  /// Whether its operands are the copies that its schedule asks for.
  bool repacked = false;
  /// Whether it is the first of a Pair.
  bool paired = false;
  ir::SizeVariant variant;
  /// Whether it is static only for the sake of a ranking.
  bool isAtHints = false;

  const Output &output() const { return outputs.front(); }
  std::optional<ir::Dim> raggedDim() const { return ir::raggedDimOf(limits); }
  bool isRagged() const { return raggedDim().has_value(); }
  /// A ragged group's first tile starts at a multiple of this.
  int64_t raggedAlignment() const;
  /// The contraction that writes this one's partial sums, slice by slice.
  Contraction partialSums(int64_t count) const;
  /// The static contraction at the sizes that schedules are chosen for. With
  /// `unaligned`, each symbol is made odd.
  Contraction atHints(bool unaligned) const;
  /// The sizes of batch, m, n and k.
  ir::SizeShape shape() const;
  /// For the cost model, which sees no symbols.
  ir::Shape staticShape() const;
  /// Whether the number of tiles, or of steps, follows from dynamic sizes.
  bool hasDynamicShape() const {
    return !llvm::all_of(shape(), std::mem_fn(&ir::Size::isStatic));
  }
  /// The dimensions, ordered so that neighbouring threads along the first read
  /// neighbouring elements of the largest operand.
  std::array<ir::Dim, 4> contiguityOrder() const;
};

/// The Operand::limited of an output.
std::array<bool, 3> limitedGroupsOf(ir::Limits limits);

/// The dimension behind each group of the operand on `side` 0 or 1, and of the
/// output.
std::array<ir::Dim, 3> dimsOfOperand(unsigned side);
inline constexpr std::array<ir::Dim, 3> dimsOfOutput = {ir::B, ir::M, ir::N};

/// The entries of `shape` for `dims`.
template <typename Number>
std::array<Number, 3> select(const std::array<Number, 4> &shape,
                             const std::array<ir::Dim, 3> &dims) {
  return {shape[dims[0]], shape[dims[1]], shape[dims[2]]};
}

inline int64_t ceilDiv(int64_t dividend, int64_t divisor) {
  return llvm::divideCeilSigned(dividend, divisor);
}

} // namespace gemcut::schedule

#endif // GEMCUT_SCHEDULE_CONTRACTION_H
