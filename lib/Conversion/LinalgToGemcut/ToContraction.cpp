#include "Lowerings.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"
#include "gemcut/Passes.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

namespace gemcut {
#define GEN_PASS_DEF_TOCONTRACTION
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;

namespace gemcut::ir {

View alignedFor(Operation *op, View view) {
  view.alignment = alignmentOf(op->getParentOp());
  if (std::optional<std::string> fault = view.findFault())
    throw Error(ErrorKind::BadInput, "is too large: " + *fault);
  return view;
}

ContractOp createContraction(
    Operation *source, ContractionParts parts, Type accumulatorType,
    function_ref<Results(ImplicitLocOpBuilder &, ValueRange)> epilogue) {
  for (auto &input : llvm::concat<ContractionParts::Input>(
           parts.operands, parts.epilogueOperands))
    input.view = alignedFor(source, input.view);
  for (ContractionParts::Output &output : parts.outputs)
    output.view = alignedFor(source, output.view);

  ImplicitLocOpBuilder builder(source->getLoc(), source);
  ContractOp op = parts.create(builder, source->getLoc());
  SmallVector<Type> types = {accumulatorType};
  llvm::append_range(types, op.getEpilogueOperands().getTypes());
  Results values =
      epilogue(builder, startBody(builder, op.getEpilogue(), types));
  for (auto [value, result] : llvm::zip(values, op.getResults()))
    value = convertScalar(builder, value, getElementTypeOrSelf(result));
  YieldOp::create(builder, values);
  return op;
}

namespace {

void replaceByContractions(Operation *op) {
  noteOrigin(op);
  Results results = TypeSwitch<Operation *, Results>(op)
                        .Case<GemmOp, ConvOp, LayerNormOp, AmaxOp, KhatriRaoOp,
                              AttentionOp, AttentionBackwardOp>(
                            [](auto problem) { return lower(problem); })
                        .Default([](Operation *other) {
                          Value result = lowerIfContraction(other);
                          return result ? Results{result} : Results();
                        });
  if (results.empty())
    return;
  op->replaceAllUsesWith(results);
  op->erase();
}

struct ToContractionPass : impl::ToContractionBase<ToContractionPass> {
  using Base::Base;

  LogicalResult replaceDynamicSizes(Block &body) {
    auto function = cast<func::FuncOp>(body.getParentOp());
    if (SizeVariant::of(function))
      return success();
    if (!hasDynamicSizes(function))
      return hasDynamicTypes(function) ? fixSizes(function, {}) : success();
    if (!llvm::hasSingleElement(*getOperation().getBody()))
      return function.emitOpError(
          "has dynamic sizes, so it needs a module of its own");
    return assignSymbols(function, anySize);
  }

  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [&](Block &body) {
          return replaceDynamicSizes(body);
        })))
      return signalPassFailure();
    getOperation().walk([&](Operation *op) {
      if (failed(reportErrors(op, [&] {
            replaceByContractions(op);
            return success();
          })))
        signalPassFailure();
    });
    // After the GEMMs, which may have taken all uses.
    getOperation().walk([&](GatherOp op) {
      if (failed(reportErrors(op, [&] {
            noteOrigin(op);
            if (!op->use_empty())
              op->replaceAllUsesWith(lower(op));
            op.erase();
            return success();
          })))
        signalPassFailure();
    });
    getOperation().walk([&](DequantizeOp op) {
      if (op->use_empty())
        return op.erase();
      if (llvm::none_of(op->getUsers(), llvm::IsaPred<GemmOp>))
        op.emitOpError("can only give the a or b of a gemcut.gemm");
      signalPassFailure();
    });
  }
};

} // namespace
} // namespace gemcut::ir
