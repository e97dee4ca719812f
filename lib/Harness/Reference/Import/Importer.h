// Restates each op of a function from its definition, as nodes of a Graph.

#ifndef GEMCUT_LIB_HARNESS_REFERENCE_IMPORT_IMPORTER_H
#define GEMCUT_LIB_HARNESS_REFERENCE_IMPORT_IMPORTER_H

#include "Harness/Reference/Graph.h"
#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace gemcut::verify {

using Reads = std::vector<Read>;
struct Importer;

/// Throws BadInput, which says that there is no reference for `op` and why.
[[noreturn]] void refuse(mlir::Operation *op, const std::string &reason = "");

/// A scalar has no dimensions.
Indices shapeOf(mlir::Value value);

/// Of a buffer that holds a tensor of `type`, if any does.
std::optional<ElementType> bufferTypeOf(mlir::Type type);
/// Zero for a float, or for a tensor of them.
uint32_t integerBitsOf(mlir::Type type);
/// Of a FloatAttr or an IntegerAttr.
Number numberOf(mlir::Attribute constant);
/// Half the spacing of a float at 1.
double roundoffOf(mlir::Type type);
/// Of the partial sums of products of `operand`s, where the result has `type`.
double sumRoundoff(mlir::Type operand, mlir::Type type);

/// The same for a sum of products of `tensors`. Scaled fp8 counts as fp8.
double scaledSumRoundoff(mlir::ValueRange tensors);
/// An op of arith or math, on scalars or on tensors.
Scalar scalarOf(mlir::Operation *op);
/// Rounds to nearest even, and overflows, as arith.truncf does.
Scalar roundingTo(mlir::Type type);

/// The tensor whose dimensions follow those of `count` loops that are `chosen`.
Read along(const Read &tensor, llvm::ArrayRef<size_t> chosen, size_t count);
/// The ops from a product, through an exponential, to another product. Kernels
/// that fuse them as attention round at other places than they say.
llvm::DenseSet<mlir::Operation *> findAttentionOps(mlir::Block &block);
/// If `op` multiplies attention's f32 weights by values that were widened from
/// 16 bits, lets a kernel round the weights to that type, as PyTorch's do.
void mayNarrowWeights(Importer &known, mlir::Operation *op,
                      const llvm::DenseSet<mlir::Operation *> &inAttention);
/// Lets `node` keep more digits than its type has.
void keepDigits(Node &node);

struct Importer {
  /// The value so far of a tensor or a scalar.
  const Read &operator[](mlir::Value value) const { return values.at(value); }

  /// The same over `loops` loops, for a scalar.
  Read everywhere(mlir::Value value, size_t loops) const {
    return values.at(value).at({}, loops);
  }

  /// An integer's exact value as a float, and back again, where it wraps. They
  /// leave a float as it is.
  Read toFloat(const Read &read, mlir::Type type, const Indices &loops);
  Read fromFloat(const Read &read, mlir::Type type, const Indices &loops);
  /// Rounds a float to `type`, and saturates integers and fp8.
  Read saturated(const Read &read, mlir::Type type, const Indices &loops,
                 double relativeSlack = 0);
  /// As a float that a matrix instruction multiplies. `problem` is the op's, if
  /// it states one.
  Read asMultiplied(const Read &read, mlir::Type type, const Indices &loops,
                    const Problem &problem = {});

  /// Each gives the op's results.
  Reads import(mlir::Operation *op);
  Reads importLinalg(mlir::Operation *op);
  /// Of gemcut.attention, or of its backward op.
  Reads importAttention(mlir::Operation *op);
  Reads importGemcut(mlir::Operation *op, const Problem &problem);

  Graph graph;
  llvm::DenseMap<mlir::Value, Read> values;
  /// Whether the chip's matrix instructions read f16 subnormals as zero.
  bool flushesHalves = false;
  /// Of each ragged GEMM. If empty, its rows are shared out.
  std::vector<int64_t> raggedRows;
};

/// For each argument, with no key yet. Their sizes keep the function's values
/// in range.
std::vector<Source> sourcesOf(mlir::func::FuncOp function, bool flushesHalves);

} // namespace gemcut::verify

#endif // GEMCUT_LIB_HARNESS_REFERENCE_IMPORT_IMPORTER_H
