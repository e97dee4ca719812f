#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/Structured.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace gemcut {
#define GEN_PASS_DEF_LOWERINDEXING
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;
using linalg::GenericOp;

namespace gemcut::import {
namespace {

Value createNumber(ImplicitLocOpBuilder &builder, const Size &size) {
  if (size.isStatic())
    return arith::ConstantIntOp::create(builder, size.staticValue(), 64);
  return SizeOp::create(builder, builder.getI64Type(), size);
}

/// The dimensions that follow a loop go into the operand's map, and the others
/// into the offset.
void lowerExtraction(GenericOp op, tensor::ExtractOp extract) {
  ImplicitLocOpBuilder builder(extract.getLoc(), extract);
  Value table = extract.getTensor(), zero = createNumber(builder, 0),
        offset = zero, isInside = arith::ConstantIntOp::create(builder, 1, 1);
  Sizes loops = loopSizesOf(op);
  SmallVector<AffineExpr> indices;
  for (auto [index, size, stride] :
       llvm::zip(extract.getIndices(), sizesOf(table.getType()),
                 stridesOf(table.getType()))) {
    if (std::optional<LoopIndex> found = loopBehind(index);
        found && loops[found->loop] == size &&
        !llvm::is_contained(indices, builder.getAffineDimExpr(found->loop))) {
      indices.push_back(builder.getAffineDimExpr(found->loop));
      continue;
    }
    indices.push_back(builder.getAffineConstantExpr(0));
    Value number =
        builder.createOrFold<arith::IndexCastOp>(builder.getI64Type(), index);
    isInside = builder.createOrFold<arith::AndIOp>(
        arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, number,
                              createNumber(builder, size)),
        isInside);
    if (size != 1)
      offset = builder.createOrFold<arith::AddIOp>(
          arith::MulIOp::create(builder, number, createNumber(builder, stride)),
          offset);
  }
  Value nothing = arith::ConstantOp::create(
      builder, builder.getZeroAttr(extract.getType()));
  if (spanOf(table.getType()) == 0)
    return extract.replaceAllUsesWith(nothing);
  Value element = addInput(
      op, table, AffineMap::get(op.getNumLoops(), 0, indices, op.getContext()));
  // All elements of a uniform tensor are the first.
  if (SplatElementsAttr uniform;
      offset != zero && !matchPattern(table, m_Constant(&uniform)))
    element = LookupOp::create(
        builder, element.getType(), element,
        arith::SelectOp::create(builder, isInside, offset, zero).getResult());
  extract.replaceAllUsesWith(
      builder.createOrFold<arith::SelectOp>(isInside, element, nothing));
}

/// Kernels have no index type. An index has 64 bits.
void useIntegers(GenericOp op) {
  Block &body = *op.getBody();
  ImplicitLocOpBuilder builder =
      ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), &body);
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op.getRegion(), captured);
  for (Value value : captured)
    if (std::optional<int64_t> number = getConstantIntValue(value);
        number && value.getType().isIndex())
      replaceAllUsesInRegionWith(value, createNumber(builder, *number),
                                 op.getRegion());
  for (Operation &step :
       llvm::make_early_inc_range(body.without_terminator())) {
    if (step.getNumResults() != 1)
      continue;
    // A cast of a dynamic size stays.
    if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(step) &&
        step.getOperand(0).getType().isIndex())
      continue;
    builder.setInsertionPoint(&step);
    if (Value same = withoutIndices(builder, &step);
        same != step.getResult(0)) {
      step.replaceAllUsesWith(ValueRange(same));
      step.erase();
    }
  }
}

class IndexLowering {
public:
  explicit IndexLowering(Block &block) : block(block) {}
  void lower(GenericOp op);

private:
  /// The numbers from zero, as i64.
  Value positionsUpTo(const Size &size, Location location);

  Block &block;
  SmallVector<std::pair<Size, Value>> positions;
};

Value IndexLowering::positionsUpTo(const Size &size, Location location) {
  for (const auto &[length, known] : positions)
    if (length == size)
      return known;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(location, &block);
  RankedTensorType type = getTensorType(Sizes{size}, builder.getI64Type());
  ContractionParts parts;
  parts.outputs = {
      {type, views::viewOfAll(type, alignmentOf(block.getParentOp()))}};
  ContractOp op = parts.create(builder, location);
  (void)startBody(builder, op.getEpilogue(), builder.getF32Type());
  Value column = ColumnOp::create(builder, builder.getI64Type());
  ir::YieldOp::create(builder, ValueRange(column));
  return positions.emplace_back(size, op.getResult(0)).second;
}

/// A lookup has a kernel of its own, so its reduction reads what that stores.
void storeTerms(GenericOp op) {
  Operation *joiner = joinerOf(op);
  if (!joiner || joiner->getNumOperands() != 2)
    return;
  OpOperand &term = joiner->getOpOperand(
      joiner->getOperand(0) == op.getRegionOutputArgs()[0] ? 1 : 0);
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value init = createEmpty(
      builder, getTensorType(loopSizesOf(op), term.get().getType()));
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  maps.back() = builder.getMultiDimIdentityMap(op.getNumLoops());
  auto terms = GenericOp::create(
      builder, init.getType(), op.getInputs(), init, maps,
      SmallVector(op.getNumLoops(), utils::IteratorType::parallel),
      [&](OpBuilder &body, Location at, ValueRange elements) {
        IRMapping values;
        values.map(op.getRegionInputArgs(), elements);
        for (Operation &step : op.getBody()->without_terminator())
          if (&step != joiner)
            body.clone(step, values);
        linalg::YieldOp::create(body, at, values.lookupOrDefault(term.get()));
      });
  term.set(addInput(op, terms.getResult(0), maps.back()));
  views::eraseDeadOps(*op.getBody());
}

void IndexLowering::lower(GenericOp op) {
  Block &body = *op.getBody();
  if (!op.hasPureTensorSemantics() || !hasKnownSizes(op.getOperation()))
    return;
  for (auto extract : llvm::to_vector(body.getOps<tensor::ExtractOp>()))
    if (extract.getTensor().getParentBlock() == &block &&
        hasKnownSizes(extract.getTensor().getType()))
      lowerExtraction(op, extract);
  views::eraseDeadOps(body);
  if (!body.getOps<tensor::ExtractOp>().empty())
    return;
  Sizes loops = loopSizesOf(op);
  for (auto index : llvm::to_vector(body.getOps<linalg::IndexOp>())) {
    AffineExpr loop = getAffineDimExpr(index.getDim(), op.getContext());
    index.replaceAllUsesWith(
        addInput(op, positionsUpTo(loops[index.getDim()], op.getLoc()),
                 AffineMap::get(op.getNumLoops(), 0, loop)));
    index.erase();
  }
  useIntegers(op);
  if (op.getNumReductionLoops() > 0 && readsPositions(body))
    storeTerms(op);
}

struct LowerIndexingPass : impl::LowerIndexingBase<LowerIndexingPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [](Block &block) {
          IndexLowering lowering(block);
          for (GenericOp op : llvm::to_vector(block.getOps<GenericOp>()))
            lowering.lower(op);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut::import
