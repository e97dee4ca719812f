#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Passes.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace gemcut {
#define GEN_PASS_DEF_IMPORTTOSA
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;

namespace {

bool isTosa(Operation *op) {
  return isa_and_present<tosa::TosaDialect>(op->getDialect());
}

/// Upstream has no linalg op for this, and its decomposition multiplies by
/// inserted zeros. It is the gradient of a convolution's input.
LogicalResult toBackwardData(tosa::TransposeConv2DOp op) {
  if (op.getInputZeroPoint().value_or(1) != 0 ||
      op.getWeightZeroPoint().value_or(1) != 0)
    return op.emitOpError("cannot be compiled: its zero points must be 0");
  auto type = cast<RankedTensorType>(op.getType());

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  ArrayRef<int64_t> pad = op.getOutPad();
  bool isInteger = type.getElementType().isInteger();
  Type accumulatorType =
      isInteger ? type.getElementType() : builder.getF32Type();
  Value accumulators = gemcut::ir::ConvOp::create(
      builder, type.clone(accumulatorType), gemcut::ir::Direction::BackwardData,
      op.getInput(), op.getWeight(), "nhwc", "chwk", "nhwk", op.getStrideAttr(),
      /*dilation=*/nullptr, builder.getDenseI64ArrayAttr({-pad[0], -pad[2]}),
      builder.getDenseI64ArrayAttr({-pad[1], -pad[3]}));

  AffineMap all = builder.getMultiDimIdentityMap(4);
  AffineExpr channel =
      cast<ShapedType>(op.getBias().getType()).getDimSize(0) == 1
          ? builder.getAffineConstantExpr(0)
          : builder.getAffineDimExpr(3);
  Value init = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, op.getLoc(), accumulators),
      type.getElementType());
  op->replaceAllUsesWith(linalg::GenericOp::create(
      builder, type, ValueRange{accumulators, op.getBias()}, init,
      ArrayRef{all, AffineMap::get(4, 0, channel), all},
      SmallVector<utils::IteratorType>(4, utils::IteratorType::parallel),
      [&](OpBuilder &inner, Location at, ValueRange elements) {
        ImplicitLocOpBuilder body(at, inner);
        Value biased =
            gemcut::combine(body, gemcut::ir::Combiner::Add, elements[0],
                            gemcut::resize(body, elements[1], accumulatorType));
        linalg::YieldOp::create(
            body, gemcut::resize(body, biased, type.getElementType()));
      }));
  op.erase();
  return success();
}

/// Upstream has no lowering for this.
void toScaledGemm(tosa::MatmulTBlockScaledOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op->replaceAllUsesWith(gemcut::ir::GemmOp::create(
      builder, op.getType(), op.getAData(), op.getBData(), /*c=*/Value(),
      op.getAScale(), op.getBScale(), /*sizes=*/Value(), /*trans_a=*/false,
      /*trans_b=*/true, APFloat(1.0), APFloat(1.0)));
  op.erase();
}

/// Upstream computes 1 / (1 + e^-x) in the op's own type, and in f16 the power
/// overflows long before the result vanishes.
void computeInF32(tosa::SigmoidOp op) {
  auto type = cast<RankedTensorType>(op.getType());
  if (type.getElementTypeBitWidth() >= 32)
    return;
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type wide = type.clone(builder.getF32Type());
  Value result = tosa::SigmoidOp::create(
      builder, wide, tosa::CastOp::create(builder, wide, op.getInput()));
  op->replaceAllUsesWith(tosa::CastOp::create(builder, type, result));
  op.erase();
}

/// Upstream's chain of slices would lose that the parts' other sizes agree.
void toTensorConcat(tosa::ConcatOp op) {
  OpBuilder builder(op);
  op->replaceAllUsesWith(tensor::ConcatOp::create(
      builder, op.getLoc(), op.getType(), op.getAxis(), op.getInput1()));
  op.erase();
}

/// Upstream tests each dynamic size of an operand for 1, to broadcast it. Here
/// such sizes must be equal, which gemcut-to-contraction makes a requirement.
void dropDynamicBroadcasts(func::FuncOp function) {
  for (auto branch : llvm::make_early_inc_range(function.getOps<scf::IfOp>())) {
    auto test = branch.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
        !isOneInteger(test.getRhs()) || branch.getNumResults() != 1 ||
        !llvm::hasSingleElement(*branch.elseBlock()))
      continue;
    branch->replaceAllUsesWith(branch.elseYield().getResults());
    branch.erase();
  }
}

/// Refuses what upstream's passes cannot take, and any branch that
/// dropDynamicBroadcasts would mistake for theirs.
LogicalResult checkImportable(func::FuncOp function) {
  WalkResult walk = function.walk([](Operation *op) -> WalkResult {
    if (isa<scf::IfOp>(op))
      return op->emitOpError("cannot be compiled: a plan has no control flow");
    auto isUnranked = llvm::IsaPred<UnrankedTensorType>;
    if (isTosa(op) && (llvm::any_of(op->getOperandTypes(), isUnranked) ||
                       llvm::any_of(op->getResultTypes(), isUnranked)))
      return op->emitOpError("cannot be compiled: a tensor has no rank");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

struct ImportTosaPass : gemcut::impl::ImportTosaBase<ImportTosaPass> {
  static OpPassManager upstreamPasses() {
    OpPassManager passes(func::FuncOp::getOperationName());
    passes.addPass(tosa::createTosaToLinalgNamed());
    passes.addPass(tosa::createTosaToLinalg());
    passes.addPass(createTosaToArithPass({.includeApplyRescale = true}));
    passes.addPass(createTosaToTensorPass());
    passes.addPass(createCanonicalizerPass());
    return passes;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    upstreamPasses().getDependentDialects(registry);
    registry.insert<gemcut::ir::GemcutDialect>();
  }

  LogicalResult lowerTosa(func::FuncOp function) {
    auto stopAtTosa = [](Operation *op) {
      return isTosa(op) ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (!function.walk(stopAtTosa).wasInterrupted())
      return success();
    OpPassManager shapes(func::FuncOp::getOperationName());
    shapes.addPass(tosa::createTosaInferShapesPass());
    shapes.addPass(createCanonicalizerPass());
    if (failed(runPipeline(shapes, function)) ||
        failed(checkImportable(function)))
      return failure();
    for (auto op :
         llvm::make_early_inc_range(function.getOps<tosa::TransposeConv2DOp>()))
      if (failed(toBackwardData(op)))
        return failure();
    function.walk(toScaledGemm);
    function.walk(computeInF32);
    function.walk(toTensorConcat);
    OpPassManager upstream = upstreamPasses();
    if (failed(verify(function)) || failed(runPipeline(upstream, function)))
      return failure();
    dropDynamicBroadcasts(function);
    return success();
  }

  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (failed(gemcut::reportErrors(function,
                                      [&] { return lowerTosa(function); })))
        return signalPassFailure();
  }
};

} // namespace
