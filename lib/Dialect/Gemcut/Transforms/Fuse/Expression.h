// Elementwise ops over one space of indices, seen as scalar arithmetic.

#ifndef GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_EXPRESSION_H
#define GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_EXPRESSION_H

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

namespace gemcut::fusion {

/// For each dimension of a tensor, or loop of an op: the dimension of the space
/// that indexes it.
using Dimensions = llvm::SmallVector<int, 6>;

inline Dimensions inOrder(size_t rank) {
  return llvm::to_vector<6>(llvm::seq(static_cast<int>(rank)));
}

/// A value as an op reads it.
struct Read {
  /// Along this dimension, only element zero is read.
  static constexpr int fixed = -1;

  mlir::Value value;
  Dimensions dimensions;

  bool operator==(const Read &) const = default;
};

/// A linalg op, or arithmetic on tensors.
class LoopNest {
public:
  static bool classof(mlir::Operation *op);
  explicit LoopNest(mlir::Operation *op) : op(op) {}

  /// Says why the op cannot be fused, if it cannot. The rest relies on this.
  mlir::LogicalResult check() const;
  /// The part of that which concerns its loops and its body, but for any
  /// linalg.index.
  std::optional<llvm::StringRef> findFault() const;

  ir::Sizes loopSizes() const;
  /// Of a reduction.
  std::optional<ir::Combiner> combiner() const;
  mlir::Value initialValue() const;

  /// What it reads, but for a reduction's initial value.
  llvm::SmallVector<Read> reads(llvm::ArrayRef<int> loops) const;
  Read written(unsigned result, llvm::ArrayRef<int> loops) const;
  /// The loops with which it gives `result`. Those that it reduces are fixed.
  Dimensions loopsFor(const Read &result) const;

  /// Given an element for each of `reads`, writes the arithmetic of one result.
  /// A reduction gives what it would join to its total, in at least 32 bits.
  mlir::Value evaluate(mlir::ImplicitLocOpBuilder &builder, unsigned result,
                       mlir::ValueRange elements) const;

  mlir::Operation *op;
};

/// The elements of the reduction `nest`'s result, as it accumulates them.
mlir::Type accumulatorTypeOf(const LoopNest &nest);

/// The ops behind some values, as arithmetic on one element of each input. It
/// becomes an epilogue or a prologue.
class Expression {
public:
  /// One op or constant, evaluated at one position.
  struct Step {
    Read result;
    llvm::SmallVector<Read> operands;
    /// Whether it is a whole reduction, whose last operand is the initial
    /// value.
    bool reducesRow = false;
  };
  /// Gives the loops with which to run the op behind a value, or nothing for a
  /// value that is loaded. A reduction's own loops must then span a row.
  using Placement = std::function<std::optional<Dimensions>(const Read &)>;

  /// Computes every elementwise op, and must meet no reduction.
  Expression() = default;
  explicit Expression(Placement placement) : placement(std::move(placement)) {}

  /// Each adds a value for `evaluate` to give, with the ops behind it.
  void addValue(const Read &read);
  void addReduction(const LoopNest &nest, llvm::ArrayRef<int> loops);

  /// The tensors that it reads and does not compute.
  llvm::ArrayRef<Read> inputs() const { return leaves; }
  /// Each comes after those that it reads.
  llvm::ArrayRef<Step> steps() const { return ordered; }

  /// Writes the scalar arithmetic, given one element for each of inputs().
  llvm::SmallVector<mlir::Value> evaluate(mlir::ImplicitLocOpBuilder &builder,
                                          mlir::ValueRange elements) const;

private:
  void visit(const Read &read);
  void addStep(const Step &step);

  /// Bounds the recursion of those two.
  static constexpr int mostDepth = 1000;
  int depth = 0;
  llvm::SmallVector<Read> leaves, roots;
  llvm::SmallVector<Step, 0> ordered;
  Placement placement;
};

/// The number that a constant scalar, or every element of a constant tensor,
/// is. Null for all else.
mlir::TypedAttr uniformValueOf(mlir::Value value);

/// Whether `value` is left for an Expression to compute.
bool isComputedInPlace(mlir::Value value);

} // namespace gemcut::fusion

#endif // GEMCUT_LIB_DIALECT_GEMCUT_TRANSFORMS_FUSE_EXPRESSION_H
