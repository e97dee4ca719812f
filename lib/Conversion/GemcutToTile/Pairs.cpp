// The programs of two contractions that share a kernel. Schedule/Pair.h has
// their forms.

#include "ProgramBuilder.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

void ProgramBuilder::buildGated(const Member &first, unsigned sharedSide) {
  Value prefetched = prefetch(own);
  std::array members = {&first, &own};
  auto step = [&](Value k, ValueRange partial) {
    Operand shared = copy(own, sharedSide, origin(), k);
    auto others = llvm::map_to_vector(members, [&](const Member *member) {
      return copy(*member, 1 - sharedSide, origin(), k);
    });
    if (sharedSide == 0)
      shared = receive(own, shared);
    Values next;
    for (auto [member, other, accumulator] :
         llvm::zip(members, others, partial))
      next.push_back(sharedSide == 0 ? multiply(own, shared, other, accumulator)
                                     : multiply(own, receive(*member, other),
                                                shared, accumulator));
    return next;
  };
  Values inits = {zeros(first), zeros(own)};
  store(own, origin(),
        loop(own.tiling.loop, argument(GridOp::FirstK),
             argument(GridOp::StepCount), own.tiling.tile[K], inits, step),
        prefetched);
}

/// The epilogue may turn the zeros beyond the last column into anything, and an
/// infinity there would spoil the whole row of the next GEMM.
Value ProgramBuilder::clearOverhang(Value tile, Value column, int64_t columns) {
  auto type = cast<RegistersType>(tile.getType());
  if (columns % type.getWidth() == 0)
    return tile;
  Value numbers = IotaOp::create(
      builder,
      RegistersType::get({1, 1, type.getWidth()}, builder.getI32Type()),
      tile::Axis::Cols, column);
  auto op = MapOp::create(builder, Type(type), ValueRange{tile, numbers});
  OpBuilder::InsertionGuard guard(builder);
  ValueRange scalars = startBody(builder, op.getBody(),
                                 {type.getElementType(), builder.getI32Type()});
  Value isInside =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, scalars[1],
                            arith::ConstantIntOp::create(builder, columns, 32));
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(type.getElementType()));
  ir::YieldOp::create(builder, Value(arith::SelectOp::create(
                                   builder, isInside, scalars[0], zero)));
  return op.getResult(0);
}

void ProgramBuilder::buildChain(const Member &second) {
  const schedule::Tiling &tiling = own.tiling;
  Value firstK = argument(GridOp::FirstK);
  bool hasOneStep = tiling.counts[K] == 1;
  Operand lhs;
  if (hasOneStep) {
    lhs = copy(own, 0, origin(), firstK);
    lhs.tile.getDefiningOp<CopyOp>().setStages(
        schedule::outerStages(own.schedule));
  }

  auto step = [&](Value column, ValueRange partial) -> Values {
    Origin at = {argument(Batch), argument(Rows), column};
    Value accumulator;
    Operand weights;
    if (hasOneStep) {
      Operand rhs = copy(own, 1, at, firstK);
      weights = copy(second, 1, origin(), column);
      accumulator = multiply(own, receive(own, lhs), rhs, zeros(own));
    } else {
      accumulator = accumulate(at);
      weights = copy(second, 1, origin(), column);
    }
    Values results = map(own, at, accumulator);
    storeResults(own, at, results);
    auto between = cast<OpResult>(second.contraction.operands[0].buffer);
    Value operand = clearOverhang(results[between.getResultNumber()], column,
                                  own.contraction.shape()[N].staticValue());
    return {multiply(second, {operand}, weights, partial[0])};
  };
  Value count = constant(
      ceilDiv(own.contraction.shape()[N], tiling.tile[N]).staticValue());
  store(second, origin(),
        loop(Loop::Plain, argument(Cols), count, tiling.tile[N], zeros(second),
             step));
}

} // namespace gemcut::tile
