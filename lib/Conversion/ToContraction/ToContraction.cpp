#include "Views.h"

#include "gemcut/Conversion/Passes.h"
#include "gemcut/Conversion/Scalars.h"
#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace gemcut {
#define GEN_PASS_DEF_TOCONTRACTION
#include "gemcut/Conversion/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;

namespace {

/// alpha * sum + beta * addend.
struct Scaling {
  double alpha = 1, beta = 0;
  Value addend;
  View addendView;
};

void buildEpilogue(ContractOp op, Type sumType, const Scaling &scaling) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  Block *body = builder.createBlock(&op.getEpilogue());
  Type outputType = op.getType().getElementType();
  Value value = body->addArgument(sumType, op.getLoc());
  if (scaling.alpha != 1 || scaling.addend) {
    Type type =
        sumType.isF32() && !outputType.isF64() ? sumType : builder.getF64Type();
    auto scaled = [&](Value term, double factor) -> Value {
      term = gemcut::convertScalar(builder, term, type);
      if (factor == 1)
        return term;
      return arith::MulFOp::create(builder, term,
                                   gemcut::createReal(builder, type, factor));
    };
    value = scaled(value, scaling.alpha);
    if (scaling.addend)
      value = arith::AddFOp::create(
          builder, value,
          scaled(body->addArgument(outputType, op.getLoc()), scaling.beta));
  }
  YieldOp::create(builder, gemcut::convertScalar(builder, value, outputType));
}

/// Adds one contraction of `source`'s first two operands.
FailureOr<Value> createContraction(Operation *source,
                                   const gemcut::Problem &problem,
                                   ContractionViews views, Scaling scaling,
                                   Value into) {
  SmallVector<View *> outputViews = {&views.output};
  if (scaling.addend)
    outputViews.push_back(&scaling.addendView);
  for (View *view : llvm::concat<View *const>(
           outputViews,
           llvm::to_vector(llvm::make_pointer_range(views.factors)))) {
    view->alignment = problem.alignment;
    if (std::optional<std::string> fault = view->findFault())
      return source->emitOpError("is too large: ") << *fault;
  }

  SmallVector<Value, 2> factors = source->getOperands().take_front(2);
  auto isEmpty = [](const View &view) {
    return view.size(Batch) * view.size(Rows) * view.size(Cols) == 0;
  };
  if (views.factors.empty() || llvm::any_of(views.factors, isEmpty)) {
    factors.clear();
    views.factors.clear();
    for (View *view : outputViews)
      *view = view->asBatch();
  } else if (View flat = views.output.flattened();
             flat.innerDistance(Rows) < flat.innerDistance(Cols)) {
    // Kernels write along n.
    std::swap(factors[0], factors[1]);
    std::swap(views.factors[0], views.factors[1]);
    for (View *view : outputViews)
      *view = view->transposed();
  }

  MLIRContext *context = source->getContext();
  OpBuilder builder(source);
  auto op = ContractOp::create(
      builder, source->getLoc(), source->getResult(0).getType(), factors,
      getViewsAttr(context, views.factors),
      scaling.addend ? ValueRange(scaling.addend) : ValueRange(),
      scaling.addend ? getViewsAttr(context, scaling.addendView) : nullptr,
      into, ViewAttr::get(context, views.output), /*slices=*/1,
      problem.type == gemcut::ElementType::TF32, /*schedule=*/nullptr);
  buildEpilogue(op, getElementType(context, gemcut::sumTypeOf(problem.type)),
                scaling);
  return op.getResult();
}

FailureOr<Value> lower(GemmOp op) {
  gemcut::Problem problem = op.describe();
  const auto &gemm = std::get<gemcut::GemmProblem>(problem.operation);
  Scaling scaling{gemm.alpha, gemm.beta, gemm.beta != 0 ? op.getC() : nullptr,
                  addendViewOf(gemm)};
  return createContraction(op, problem, viewsOf(gemm), scaling,
                           gemm.inPlace ? op.getC() : nullptr);
}

FailureOr<Value> lower(ConvOp op) {
  gemcut::Problem problem = op.describe();
  StringRef layout = op.getDirection() == Direction::Forward ? op.getYLayout()
                     : op.getDirection() == Direction::BackwardData
                         ? op.getXLayout()
                         : op.getWLayout();
  FailureOr<Value> result = Value();
  for (const ContractionViews &views :
       viewsOf(std::get<gemcut::ConvProblem>(problem.operation),
               layout.contains('g')))
    if (succeeded(result))
      result = createContraction(op, problem, views, {}, *result);
  return result;
}

struct ToContractionPass : gemcut::impl::ToContractionBase<ToContractionPass> {
  void runOnOperation() override {
    getOperation().walk([&](Operation *op) {
      if (!isa<GemmOp, ConvOp>(op))
        return;
      FailureOr<Value> result =
          isa<GemmOp>(op) ? lower(cast<GemmOp>(op)) : lower(cast<ConvOp>(op));
      if (failed(result))
        return signalPassFailure();
      op->getResult(0).replaceAllUsesWith(*result);
      op->erase();
    });
  }
};

} // namespace
