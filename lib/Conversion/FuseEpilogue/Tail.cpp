#include "Tail.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace gemcut::fusion {

bool mayBeElementwise(Operation *op) {
  return isa<linalg::LinalgOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && op->getNumResults() == 1 &&
          isa<RankedTensorType>(op->getResult(0).getType()));
}

/// The number that a constant scalar, or every element of a constant tensor,
/// is.
static TypedAttr uniformValueOf(Value value) {
  TypedAttr constant;
  if (!matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    return splat.getSplatValue<TypedAttr>();
  return isa<FloatAttr, IntegerAttr>(constant) ? constant : TypedAttr();
}

static InFlightDiagnostic refuse(Operation *op) {
  return op->emitOpError("cannot be fused: ");
}

/// What the body of `op` reads: operands, and values from around it.
static FailureOr<SmallVector<Read>> readsOf(linalg::LinalgOp op,
                                            ArrayRef<int> result) {
  if (!op.hasPureTensorSemantics() || op->getNumResults() != 1)
    return refuse(op) << "it must compute one tensor";
  if (op.getNumParallelLoops() != op.getNumLoops())
    return refuse(op) << "it has a reduction";
  if (op.hasIndexSemantics())
    return refuse(op) << "it uses linalg.index";
  AffineMap written = op.getMatchingIndexingMap(op.getDpsInitOperand(0));
  if (!written.isPermutation())
    return refuse(op) << "it does not write each element once";
  SmallVector<int> loops(result.size());
  for (auto [position, dimension] : llvm::enumerate(result))
    loops[written.getDimPosition(position)] = dimension;

  SmallVector<Read> reads;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
    if (!op.payloadUsesValueFromOperand(operand))
      continue;
    Read &read = reads.emplace_back(Read{operand->get()});
    for (AffineExpr index : op.getMatchingIndexingMap(operand).getResults()) {
      auto loop = dyn_cast<AffineDimExpr>(index);
      if (!loop && index != 0)
        return refuse(op) << "an operand is neither permuted nor broadcast";
      read.dimensions.push_back(loop ? loops[loop.getPosition()] : Read::fixed);
    }
  }
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  for (Value value : captured) {
    if (!uniformValueOf(value) || isa<ShapedType>(value.getType()))
      return refuse(op)
             << "its body uses a value that is not a scalar constant";
    reads.push_back({value});
  }
  return reads;
}

LogicalResult Tail::add(const Read &read) {
  if (llvm::is_contained(leaves, read) ||
      llvm::any_of(steps,
                   [&](const Step &step) { return step.result == read; }))
    return success();
  Operation *op = read.value.getDefiningOp();
  bool isConstant = bool(uniformValueOf(read.value));
  if (!isConstant && !(op && mayBeElementwise(op))) {
    leaves.push_back(read);
    return success();
  }

  Step step{read};
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    FailureOr<SmallVector<Read>> reads = readsOf(structured, read.dimensions);
    if (failed(reads))
      return failure();
    step.operands = *reads;
  } else {
    for (Value operand : op->getOperands()) {
      step.operands.push_back({operand});
      if (isa<ShapedType>(operand.getType()))
        step.operands.back().dimensions = read.dimensions;
    }
  }
  for (const Read &operand : step.operands) {
    auto tensor = dyn_cast<RankedTensorType>(operand.value.getType());
    if (!uniformValueOf(operand.value) && !(tensor && tensor.hasStaticShape()))
      return refuse(op) << "it reads " << operand.value.getType()
                        << ", which is neither a static tensor nor a constant";
    if (failed(add(operand)))
      return failure();
  }
  steps.push_back(step);
  members.insert(op);
  return success();
}

FailureOr<Tail> Tail::endingIn(Value result) {
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type || !type.hasStaticShape())
    return refuse(result.getDefiningOp()) << "its shape is not static";
  Tail tail;
  auto rank = static_cast<int>(type.getRank());
  if (failed(tail.add({result, llvm::to_vector<6>(llvm::seq(rank))})))
    return failure();
  return tail;
}

/// `operands` are in the order of readsOf.
static Value inlineBody(OpBuilder &builder, linalg::LinalgOp op,
                        ArrayRef<Read> reads, ValueRange operands) {
  IRMapping scalars;
  size_t next = 0;
  for (BlockArgument argument : op.getBlock()->getArguments())
    if (!argument.use_empty())
      scalars.map(argument, operands[next++]);
  for (; next < reads.size(); ++next)
    scalars.map(reads[next].value, operands[next]);
  for (Operation &scalar : op.getBlock()->without_terminator())
    builder.clone(scalar, scalars);
  return scalars.lookup(op.getBlock()->getTerminator()->getOperand(0));
}

Value Tail::evaluate(OpBuilder &builder, ValueRange elements) const {
  SmallVector<Read> known = leaves;
  SmallVector<Value> scalars = elements;
  for (const Step &step : steps) {
    SmallVector<Value> operands;
    for (const Read &operand : step.operands)
      operands.push_back(scalars[llvm::find(known, operand) - known.begin()]);

    Value tensor = step.result.value, scalar;
    Operation *op = tensor.getDefiningOp();
    if (TypedAttr constant = uniformValueOf(tensor)) {
      scalar = arith::ConstantOp::create(builder, op->getLoc(), constant);
    } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      scalar = inlineBody(builder, structured, step.operands, operands);
    } else {
      scalar = builder.clone(*op)->getResult(0);
      scalar.getDefiningOp()->setOperands(operands);
      scalar.setType(getElementTypeOrSelf(tensor));
    }
    known.push_back(step.result);
    scalars.push_back(scalar);
  }
  return scalars.back();
}

} // namespace gemcut::fusion
