// Turns an epilogue into a store, or into a map whose results stay on chip.

#include "EpilogueSplitter.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

Value ProgramBuilder::load(const Member &member, const Origin &at,
                           const schedule::Operand &operand,
                           LayoutAttr layout) {
  return LoadOp::create(
      builder,
      RegistersType::get(tripleOf(member.tiling.tile), operand.elementType,
                         layout),
      buffers.lookup(operand.buffer), at[Batch], at[Rows], at[Cols],
      builder.getAttr<ViewAttr>(operand.view),
      builder.getDenseI64ArrayAttr(member.coveredTile(schedule::dimsOfOutput)));
}

Values ProgramBuilder::map(const Member &member, const Origin &at,
                           Value accumulator) {
  Values tiles = {accumulator};
  for (const schedule::Operand &operand : member.contraction.epilogueOperands)
    tiles.push_back(load(member, at, operand, LayoutAttr()));
  auto op = MapOp::create(
      builder,
      llvm::map_to_vector(member.contraction.outputs,
                          [&](const schedule::Output &output) -> Type {
                            return RegistersType::get(
                                tripleOf(member.tiling.tile),
                                output.elementType);
                          }),
      tiles);
  IRMapping scalars;
  member.op.getEpilogue().cloneInto(&op.getBody(), scalars);
  return op.getResults();
}

StoreOp ProgramBuilder::createStore(const Member &member, const Origin &at,
                                    ValueRange inputs,
                                    ArrayRef<schedule::Operand> operands,
                                    Value prefetched) {
  struct Accesses {
    Values buffers;
    SmallVector<View, 2> views;
  };
  auto list = [&](const auto &all) {
    Accesses accesses;
    for (const schedule::Operand &operand : all) {
      if (operand.isOnChip)
        continue;
      accesses.buffers.push_back(buffers.lookup(operand.buffer));
      accesses.views.push_back(operand.view);
    }
    return accesses;
  };
  Accesses targets = list(member.contraction.outputs), sources = list(operands);
  MLIRContext *context = builder.getContext();
  return StoreOp::create(
      builder, inputs, targets.buffers, at[Batch], at[Rows], at[Cols],
      member.schedule.split > 1 ? argument(GridOp::Slice) : Value(),
      sources.buffers, prefetched, getViewsAttr(context, targets.views),
      operands.empty() ? ArrayAttr() : getViewsAttr(context, sources.views),
      builder.getDenseI64ArrayAttr(member.coveredTile(schedule::dimsOfOutput)),
      member.op.getFoldsAttr(), /*scratch=*/IntegerAttr(), /*tma=*/false,
      member.schedule.wideStores);
}

void ProgramBuilder::storeResults(const Member &member, const Origin &at,
                                  ValueRange results) {
  Values needed;
  for (auto [output, tile] : llvm::zip(member.contraction.outputs, results))
    if (!output.isOnChip)
      needed.push_back(tile);
  if (!needed.empty())
    createStore(member, at, needed, {});
}

void ProgramBuilder::store(const Member &member, const Origin &at,
                           ValueRange accumulators, Value prefetched) {
  const schedule::Contraction &contraction = member.contraction;
  Block &epilogue = member.epilogue();
  if (!accumulators.empty() && contraction.rowReductions == 0) {
    StoreOp op = createStore(member, at, accumulators,
                             contraction.epilogueOperands, prefetched);
    OpBuilder::InsertionGuard guard(builder);
    IRMapping scalars;
    scalars.map(
        epilogue.getArguments(),
        startBody(builder, op.getEpilogue(), epilogue.getArgumentTypes()));
    for (Operation &step : epilogue)
      builder.clone(step, scalars);
    return;
  }

  LayoutAttr layout =
      accumulators.empty() ? directLayout(member) : LayoutAttr();
  auto operandOf = [&](BlockArgument scalar) -> const schedule::Operand & {
    return contraction.epilogueOperands[scalar.getArgNumber() - 1];
  };
  auto loadTile = [&](BlockArgument scalar) {
    return load(member, at, operandOf(scalar), layout);
  };
  EpilogueSplitter splitter(builder, member, layout, loadTile);
  Value sum = epilogue.getArgument(0);
  if (!accumulators.empty()) {
    splitter.give(sum, accumulators[0]);
  } else {
    if (!sum.use_empty()) {
      auto identity = identityOf(builder, contraction.combiner, sum.getType())
                          .getDefiningOp<arith::ConstantOp>();
      splitter.give(sum,
                    SplatOp::create(builder, splitter.typeFor(sum.getType()),
                                    identity.getValue()));
      identity.erase();
    }
    // With nothing to multiply, there are registers for every load to start
    // before the first store. Only a store knows its elements' positions.
    if (!readsPositions(epilogue))
      for (BlockArgument scalar : epilogue.getArguments().drop_front())
        splitter.give(scalar, loadTile(scalar));
  }
  EpilogueSplitter::Rest rest = splitter.reduceRows();
  splitter.finish(createStore(member, at, rest.tiles,
                              llvm::map_to_vector<0>(rest.unloaded,
                                                     [&](BlockArgument scalar) {
                                                       return operandOf(scalar);
                                                     }))
                      .getEpilogue());
}

Value ProgramBuilder::prefetch(const Member &member) {
  Integers numbers;
  for (auto [number, operand] :
       llvm::enumerate(member.contraction.epilogueOperands))
    if (operand.isFullSize() ? member.tiling.prefetchesFullSize
                             : member.tiling.prefetchesVectors)
      numbers.push_back(static_cast<int64_t>(number));
  if (numbers.empty() && !member.tiling.prefetchesFirstRound)
    return {};
  return PrefetchOp::create(builder, numbers,
                            member.tiling.prefetchesFirstRound);
}

} // namespace gemcut::tile
