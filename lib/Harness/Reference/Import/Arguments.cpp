// Chooses the random values of a function's arguments.

#include "Importer.h"

#include "Harness/Reference/Formats.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Harness/ProblemIR/Modules.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::verify {
namespace {

/// What the ops that read a value need of it.
struct Range {
  /// The most terms in a sum of which it is the second operand.
  double terms = 1;
  bool isPositive = false;
  /// For zero points: the type of their codes.
  std::optional<ElementType> codes;
  /// For indices: how many rows they choose from.
  std::optional<int64_t> rows;
  /// An i64 that becomes a float is a mask, for which 0 and 1 are meant.
  bool isMask = false;
};

/// The number of terms in each of `op`'s sums, if it has any.
std::optional<double> termsOf(Operation *op) {
  auto elements = [](Value tensor) {
    return std::max(1.0,
                    static_cast<double>(llvm::product_of(shapeOf(tensor))));
  };
  if (auto structured = dyn_cast<linalg::LinalgOp>(op);
      structured && structured.getNumReductionLoops() > 0) {
    double points = 1;
    for (int64_t size : structured.getStaticLoopRanges())
      points *= static_cast<double>(size);
    return points / elements(op->getResult(0));
  }
  // For m by k and k by n, this is k. It is near enough for a convolution.
  if (isa<ir::GemmOp, ir::ConvOp>(op))
    return std::sqrt(elements(op->getOperand(0)) * elements(op->getOperand(1)) /
                     elements(op->getResult(0)));
  return std::nullopt;
}

bool needsPositiveOperands(Operation *op) {
  return op
      ->walk([](Operation *step) {
        return llvm::is_contained<StringRef>({"math.sqrt", "math.rsqrt",
                                              "math.log", "math.log2",
                                              "math.log10"},
                                             step->getName().getStringRef())
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

bool makesFloatOfI64(Operation *op) {
  return op
      ->walk([](arith::SIToFPOp step) {
        return getElementTypeOrSelf(step.getIn()).isInteger(64)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Passes each need back to the arguments, as far as the nearest sum.
DenseMap<Value, Range> findRanges(Block &block) {
  DenseMap<Value, Range> ranges;
  for (Operation &op : llvm::reverse(block.without_terminator())) {
    if (std::optional<double> terms = termsOf(&op)) {
      if (op.getNumOperands() > 2 || isa<ir::GemmOp, ir::ConvOp>(op)) {
        Range &range = ranges[op.getOperand(1)];
        range.terms = std::max(range.terms, *terms);
      }
      continue;
    }
    if (auto quantized = dyn_cast<ir::DequantizeOp>(op)) {
      ElementType codes = ir::elementTypeOf(quantized.getCodes().getType());
      double largest = isInteger(codes) ? formatOf(codes).highest : 1;
      if (Value scales = quantized.getScales())
        ranges[scales].terms =
            ranges.lookup(quantized).terms * largest * largest;
      if (quantized.getZeros() && isInteger(codes))
        ranges[quantized.getZeros()].codes = codes;
      continue;
    }
    if (auto gather = dyn_cast<ir::GatherOp>(op)) {
      ranges[gather.getIndices()].rows = shapeOf(gather.getSource())[0];
      continue;
    }
    Range needed =
        op.getNumResults() ? ranges.lookup(op.getResult(0)) : Range();
    needed.isPositive |= needsPositiveOperands(&op);
    needed.isMask |= makesFloatOfI64(&op);
    for (Value operand : op.getOperands()) {
      Range &range = ranges[operand];
      range = {.terms = std::max(range.terms, std::exchange(needed.terms, 1)),
               .isPositive = range.isPositive || needed.isPositive,
               .isMask = range.isMask || needed.isMask};
    }
  }
  return ranges;
}

/// The types of operand that some contraction of `function` may round: f32 to
/// TF32, and f16 to bf16.
struct Roundings {
  bool ofSingles = false, ofHalves = false;
};

Roundings roundingsIn(func::FuncOp function, bool flushesHalves) {
  Roundings found;
  auto add = [&](const Problem &problem) {
    found.ofSingles |= problem.type == ElementType::TF32;
    found.ofHalves |= flushesHalves && keepsSubnormals(problem);
  };
  function.walk([&](ir::GemmOp op) { add(describeOp(op).value()); });
  function.walk([&](ir::ConvOp op) { add(describeOp(op).value()); });
  return found;
}

} // namespace

std::vector<Source> sourcesOf(func::FuncOp function, bool flushesHalves) {
  using enum ElementType;
  Roundings roundings = roundingsIn(function, flushesHalves);
  DenseMap<Value, Range> ranges = findRanges(function.front());
  std::vector<Source> sources;
  for (Value argument : function.getArguments()) {
    Range range = ranges.lookup(argument);
    ElementType type = bufferTypeOf(argument.getType()).value();
    // Narrow floats have no exponents to spare.
    double size = isInteger(type)    ? 127
                  : bitsOf(type) > 8 ? 2 / std::sqrt(range.terms)
                                     : 2;
    double low =
        range.isPositive || type == E8M0 || isUnsigned(type) ? size / 4 : -size;
    Spread spread = {low, size - low, gridOf(type)};
    if (range.rows) {
      // Some name no row.
      spread.low = -1;
      spread.width = static_cast<double>(*range.rows + 1);
    } else if (range.isMask && type == I64) {
      spread.low = 0;
      spread.width = 1;
    } else if (isCode(type) || type == Bool || range.codes) {
      Grid codes = gridOf(range.codes.value_or(type));
      spread.low = codes.lowest;
      spread.width = codes.highest - codes.lowest;
    } else if (type == F32 && roundings.ofSingles) {
      // The neighbour towards zero of a TF32 value. Rounding to nearest hardly
      // moves it, and truncation costs it a whole digit.
      spread.coarseEpsilon = 0x1p-10;
      spread.shortfall = 0.6 * spread.stored.epsilon;
    } else if (type == F16 && roundings.ofHalves) {
      spread.coarseEpsilon = gridOf(BF16).epsilon;
    } else if (flushesHalves) {
      // Small weights have many subnormals, whose bounds would hide faults.
      spread.least = 0x1p-14;
    }
    sources.push_back({.kind = Source::Uniform, .spread = spread});
  }
  return sources;
}

} // namespace gemcut::verify
