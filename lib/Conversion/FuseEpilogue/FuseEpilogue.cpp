#include "Tail.h"

#include "gemcut/Conversion/Passes.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace gemcut {
#define GEN_PASS_DEF_FUSEEPILOGUE
#include "gemcut/Conversion/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;
using gemcut::fusion::Read;
using gemcut::fusion::Tail;

namespace {

/// Moves one tail into the contractions that feed it.
class Fusion {
public:
  Fusion(Operation *last, const Tail &tail, const FrozenRewritePatternSet &math)
      : last(last), result(last->getResult(0)), tail(tail), math(math) {}

  LogicalResult run();

private:
  bool canHost(const Read &input) const;
  View viewOf(const Read &read, ContractOp part) const;
  Value destination() const;
  FailureOr<Value> fuseInto(ContractOp part, Value into);

  Operation *last;
  Value result;
  const Tail &tail;
  const FrozenRewritePatternSet &math;
  /// The input that is never stored.
  const Read *host = nullptr;
};

bool Fusion::canHost(const Read &input) const {
  auto op = input.value.getDefiningOp<ContractOp>();
  auto all = llvm::seq<int>(
      static_cast<int>(cast<ShapedType>(result.getType()).getRank()));
  return op && op.getSlices() == 1 &&
         std::is_permutation(input.dimensions.begin(), input.dimensions.end(),
                             all.begin(), all.end()) &&
         llvm::count_if(tail.inputs(), [&](const Read &other) {
           return other.value == input.value;
         }) == 1;
}

/// The view that finds, for each element that `part` writes, the matching one
/// of `read`.
View Fusion::viewOf(const Read &read, ContractOp part) const {
  View view = part.getView().getValue();
  ArrayRef<int64_t> shape = part.getType().getShape();
  Integers hostStrides = stridesOf(part.getType());
  Integers strides = stridesOf(cast<ShapedType>(read.value.getType()));
  for (Axis &axis : view.axes) {
    int64_t hostStride = std::exchange(axis.stride, 0);
    if (axis.size <= 1 || hostStride == 0 || llvm::is_contained(shape, 0))
      continue;
    auto dimensions = llvm::seq(shape.size());
    auto found = llvm::find_if(dimensions, [&](size_t i) {
      return shape[i] == axis.size && hostStrides[i] == hostStride;
    });
    if (found == dimensions.end() || view.base != 0)
      throw gemcut::Error(
          gemcut::ErrorKind::BadInput,
          "the contraction's view does not follow the dimensions "
          "of its result");
    for (auto [dimension, stride] : llvm::zip(read.dimensions, strides))
      axis.stride += dimension == host->dimensions[*found] ? stride : 0;
  }
  // Only the store needs masks that guard no address. Without them, a broadcast
  // input is loaded once for many elements.
  if (read.value != result)
    llvm::erase_if(view.axes, [](const Axis &axis) {
      return axis.stride == 0 && axis.size > 0;
    });
  return view;
}

/// The argument that the tail updates in place, if it does.
Value Fusion::destination() const {
  auto updater = dyn_cast<DestinationStyleOpInterface>(last);
  Value init = updater ? updater.getDpsInits()[0] : Value();
  auto reads = llvm::make_filter_range(
      tail.inputs(), [&](const Read &input) { return input.value == init; });
  // Any other order would read elements that another thread has written.
  bool readsOwnElement = llvm::hasSingleElement(reads) &&
                         llvm::is_sorted(reads.begin()->dimensions);
  return readsOwnElement && isa<BlockArgument>(init) && init.hasOneUse()
             ? init
             : Value();
}

FailureOr<Value> Fusion::fuseInto(ContractOp part, Value into) {
  SmallVector<Value> extras = part.getExtras();
  SmallVector<View, 2> views = viewsIn(part.getExtraViewsAttr());
  for (const Read &input : tail.inputs()) {
    if (&input == host)
      continue;
    extras.push_back(input.value);
    views.push_back(viewOf(input, part));
  }
  auto rank = static_cast<int>(part.getType().getRank());
  View output = viewOf({result, llvm::to_vector<6>(llvm::seq(rank))}, part);

  OpBuilder builder(last);
  MLIRContext *context = builder.getContext();
  auto fused = ContractOp::create(
      builder, last->getLoc(), result.getType(), part.getFactors(),
      part.getFactorViews(), extras,
      extras.empty() ? nullptr : getViewsAttr(context, views), into,
      ViewAttr::get(context, output), /*slices=*/1, part.getTf32(),
      part.getScheduleAttr());
  IRMapping mapping;
  part.getEpilogue().cloneInto(&fused.getEpilogue(), mapping);
  Block &body = fused.getEpilogue().front();
  Operation *yield = body.getTerminator();
  SmallVector<Value> elements;
  for (const Read &input : tail.inputs())
    elements.push_back(&input == host
                           ? yield->getOperand(0)
                           : body.addArgument(getElementTypeOrSelf(input.value),
                                              last->getLoc()));
  builder.setInsertionPoint(yield);
  yield->setOperand(0, tail.evaluate(builder, elements));

  (void)applyPatternsGreedily(
      fused.getEpilogue(), math,
      GreedyRewriteConfig().setRegionSimplificationLevel(
          GreedySimplifyRegionLevel::Disabled));
  if (failed(fused.verifyInvariants()) || failed(fused.verifyRegions()))
    return failure();
  return fused.getResult();
}

LogicalResult Fusion::run() {
  // The latest, since the others are then ready in time.
  for (const Read &input : tail.inputs())
    if (canHost(input) &&
        (!host || host->value.getDefiningOp()->isBeforeInBlock(
                      input.value.getDefiningOp())))
      host = &input;
  if (!host)
    return last->emitOpError(
        "cannot be fused: it does not take each element of "
        "a GEMM or a convolution exactly once");

  // Stride phases each write a part of the host. A contraction that reads what
  // it writes into is an in-place GEMM, and writes all.
  SmallVector<ContractOp> parts = {host->value.getDefiningOp<ContractOp>()};
  while (Value into = parts.back().getInto()) {
    auto earlier = into.getDefiningOp<ContractOp>();
    if (!earlier || !into.hasOneUse())
      break;
    parts.push_back(earlier);
  }
  ContractOp first = parts.back();
  if (first.getInto() && first.getView().getValue().asBatch().size(Batch) !=
                             first.getType().getNumElements())
    return last->emitOpError(
        "cannot be fused: the contraction writes only a part "
        "of its result");

  FailureOr<Value> fused = parts.size() == 1 ? destination() : Value();
  for (ContractOp part : llvm::reverse(parts))
    if (succeeded(fused))
      fused = fuseInto(part, *fused);
  if (failed(fused))
    return failure();

  Location location = last->getLoc();
  result.replaceAllUsesWith(*fused);
  for (Operation *op : llvm::reverse(tail.ops()))
    if (op->use_empty())
      op->erase();
  if (!parts[0]->use_empty())
    return emitError(location,
                     "cannot be fused: the contraction's result is also "
                     "needed elsewhere, and a kernel has one output");
  for (ContractOp part : parts)
    part.erase();
  return success();
}

struct FuseEpiloguePass : gemcut::impl::FuseEpilogueBase<FuseEpiloguePass> {
  LogicalResult fuse(Operation *last, const FrozenRewritePatternSet &math) {
    FailureOr<Tail> tail = Tail::endingIn(last->getResult(0));
    try {
      return failed(tail) ? failure() : Fusion(last, *tail, math).run();
    } catch (const gemcut::Error &error) {
      return last->emitOpError("cannot be fused: ") << error.what();
    }
  }

  void runOnOperation() override {
    // A tail ends where something other than an elementwise op takes its value.
    SmallVector<Operation *> ends;
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function.getBody().hasOneBlock())
        for (Operation &op : function.front())
          if (gemcut::fusion::mayBeElementwise(&op) &&
              !llvm::all_of(op.getUsers(), gemcut::fusion::mayBeElementwise))
            ends.push_back(&op);
    if (ends.empty())
      return;

    RewritePatternSet patterns(&getContext());
    populateMathPolynomialApproximationPatterns(patterns);
    math::populateExpansionPatterns(patterns,
                                    {"rsqrt", "powf", "sinh", "cosh"});
    FrozenRewritePatternSet math(std::move(patterns));
    for (Operation *last : ends)
      if (failed(fuse(last, math)))
        return signalPassFailure();

    // What is left of the tails: their constants and empty tensors.
    for (auto function : getOperation().getOps<func::FuncOp>())
      for (Block &block : function.getBody())
        for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
          if (isOpTriviallyDead(&op))
            op.erase();
  }
};

} // namespace
