// torch-mlir takes the variance of every norm in f64, for which most GPUs have
// few units. PyTorch's own kernels take it in f32.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using linalg::GenericOp;

namespace gemcut::import {
namespace {

/// The op that gives `tensor`, if all that it does is one `Step` on its inputs.
template <typename Step>
GenericOp producerBy(Value tensor) {
  auto op = tensor.getDefiningOp<GenericOp>();
  if (!op || op->getNumResults() != 1 || op.getNumDpsInputs() == 0)
    return nullptr;
  auto step = op.getBody()->back().getOperand(0).getDefiningOp<Step>();
  return step && step->getBlock() == op.getBody() &&
                 llvm::is_contained(step->getOperands(),
                                    op.getBody()->getArgument(0))
             ? op
             : nullptr;
}

/// The sum that `tensor` is a quotient of. Both join `ops`.
GenericOp sumBehindMean(Value tensor, SmallVectorImpl<GenericOp> &ops) {
  GenericOp mean = producerBy<arith::DivFOp>(tensor);
  GenericOp sum =
      mean ? producerBy<arith::AddFOp>(mean.getInputs()[0]) : nullptr;
  if (!sum || sum.getNumReductionLoops() == 0 || mean.getNumDpsInputs() != 1 ||
      sum.getNumDpsInputs() != 1 ||
      !sum.getOutputs()[0].getDefiningOp<linalg::FillOp>())
    return nullptr;
  ops.append({mean, sum});
  return sum;
}

/// Rebuilds ops on f64 for f32.
class Narrower {
public:
  explicit Narrower(Operation *before) : builder(before->getLoc(), before) {}

  Value narrow(Value value);
  void narrow(GenericOp op);

  IRMapping narrowed;

private:
  ImplicitLocOpBuilder builder;
};

Value Narrower::narrow(Value value) {
  Type single = builder.getF32Type();
  if (!getElementTypeOrSelf(value).isF64())
    return value;
  if (narrowed.contains(value))
    return narrowed.lookup(value);
  if (!isa<ShapedType>(value.getType()))
    return builder.createOrFold<arith::TruncFOp>(single, value);
  if (auto fill = value.getDefiningOp<linalg::FillOp>())
    return linalg::FillOp::create(builder, narrow(fill.getInputs()[0]),
                                  narrow(fill.getOutputs()[0]))
        .getResult(0);
  if (auto empty = value.getDefiningOp<tensor::EmptyOp>())
    return tensor::EmptyOp::create(builder, empty.getMixedSizes(), single);
  return createEmptyLike(builder, value, single);
}

void Narrower::narrow(GenericOp op) {
  auto narrowAll = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value x) { return narrow(x); });
  };
  SmallVector<Value> inputs = narrowAll(op.getInputs()),
                     inits = narrowAll(op.getOutputs());
  Operation *step = op.getBody()->back().getOperand(0).getDefiningOp();
  // The divisor may be computed in the body, or before it.
  IRMapping scalars;
  for (Value operand : step->getOperands())
    if (operand.getParentBlock() != op.getBody())
      scalars.map(operand, narrow(operand));
  auto copy =
      GenericOp::create(builder, inits[0].getType(), inputs, inits,
                        op.getIndexingMapsArray(), op.getIteratorTypesArray(),
                        [&](OpBuilder &body, Location at, ValueRange elements) {
                          scalars.map(op.getBody()->getArguments(), elements);
                          for (Operation &earlier : llvm::make_range(
                                   op.getBody()->begin(), step->getIterator()))
                            body.clone(earlier, scalars);
                          Operation *last = body.clone(*step, scalars);
                          body.setInsertionPoint(last);
                          for (OpOperand &operand : last->getOpOperands())
                            if (operand.get().getType().isF64())
                              operand.set(body.createOrFold<arith::TruncFOp>(
                                  at, body.getF32Type(), operand.get()));
                          last->getResult(0).setType(body.getF32Type());
                          body.setInsertionPointAfter(last);
                          linalg::YieldOp::create(body, at, last->getResult(0));
                        });
  narrowed.map(op.getResult(0), copy.getResult(0));
}

} // namespace

bool narrowVariance(GenericOp op) {
  if (op->getNumResults() != 1 ||
      !producerBy<arith::TruncFOp>(op.getResult(0)) ||
      !getElementTypeOrSelf(op.getInputs()[0]).isF64() ||
      !getElementTypeOrSelf(op.getResult(0)).isF32())
    return false;
  // From the last to the first.
  SmallVector<GenericOp> ops;
  GenericOp sum = sumBehindMean(op.getInputs()[0], ops);
  GenericOp square =
      sum ? producerBy<arith::MulFOp>(sum.getInputs()[0]) : nullptr;
  GenericOp deviation = square && llvm::all_equal(square.getInputs())
                            ? producerBy<arith::SubFOp>(square.getInputs()[0])
                            : nullptr;
  if (!deviation || deviation.getNumDpsInputs() != 2)
    return false;
  ops.append({square, deviation});
  Value wide = deviation.getInputs()[0];
  GenericOp first = sumBehindMean(deviation.getInputs()[1], ops),
            widening = producerBy<arith::ExtFOp>(wide);
  auto isPlain = [](GenericOp cast) {
    return cast.getNumDpsInputs() == 1 &&
           llvm::all_of(cast.getIndexingMapsArray(),
                        std::mem_fn(&AffineMap::isIdentity));
  };
  // Only a divisor takes further steps, and those read no element.
  auto hasOneStep = [](GenericOp each) {
    Operation *step = each.getBody()->back().getOperand(0).getDefiningOp();
    return llvm::all_of(each.getBody()->getArguments(),
                        [&](Value element) {
                          return llvm::all_of(
                              element.getUsers(),
                              [&](Operation *user) { return user == step; });
                        }) &&
           (each.getNumReductionLoops() > 0 ||
            each.getRegionOutputArgs()[0].use_empty());
  };
  if (!first || first.getInputs()[0] != wide || !widening || !isPlain(op) ||
      !isPlain(widening) || !llvm::all_of(ops, hasOneStep) ||
      !getElementTypeOrSelf(widening.getInputs()[0]).isF32())
    return false;

  Narrower narrower(op);
  narrower.narrowed.map(wide, widening.getInputs()[0]);
  for (GenericOp each : llvm::reverse(ops))
    narrower.narrow(each);
  op.getResult(0).replaceAllUsesWith(narrower.narrow(op.getInputs()[0]));
  return true;
}

} // namespace gemcut::import
