#include "EpilogueSplitter.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

EpilogueSplitter::Stage EpilogueSplitter::stageFor(ValueRange results) const {
  auto isInput = [&](Value scalar) {
    return tiles.contains(scalar) || isa<BlockArgument>(scalar);
  };
  DenseSet<Value> needed(results.begin(), results.end());
  for (Operation &op : llvm::reverse(body.without_terminator()))
    if (needed.contains(op.getResult(0)) && !isInput(op.getResult(0)))
      needed.insert_range(op.getOperands());

  Stage stage;
  for (BlockArgument argument : body.getArguments())
    if (needed.contains(argument))
      stage.inputs.insert(argument);
  for (Operation &op : body.without_terminator()) {
    if (!needed.contains(op.getResult(0)))
      continue;
    if (isInput(op.getResult(0)))
      stage.inputs.insert(op.getResult(0));
    else
      stage.ops.insert(&op);
  }
  return stage;
}

Values EpilogueSplitter::tilesOf(const Stage &stage) {
  Values all;
  for (Value scalar : stage.inputs)
    if (Value tile = tiles.lookup(scalar))
      all.push_back(tile);
  RegistersType whole = typeFor(builder.getI32Type());
  if (llvm::none_of(all, [&](Value tile) {
        return shapeOf(tile.getType()) == whole.getShape();
      }))
    all.push_back(
        SplatOp::create(builder, whole, builder.getI32IntegerAttr(0)));
  return all;
}

void EpilogueSplitter::cloneStage(const Stage &stage, Region &region,
                                  ValueRange results) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region);
  for (Type type : region.getParentOp()->getOperandTypes())
    if (isa<RegistersType>(type))
      block->addArgument(ir::withoutSign(elementOf(type)), builder.getLoc());
  IRMapping scalars;
  unsigned held = 0;
  for (Value scalar : stage.inputs)
    scalars.map(scalar,
                tiles.contains(scalar)
                    ? block->getArgument(held++)
                    : block->addArgument(scalar.getType(), scalar.getLoc()));
  for (Operation *op : stage.ops)
    builder.clone(*op, scalars);
  ir::YieldOp::create(builder, llvm::map_to_vector(results, [&](Value scalar) {
                        return scalars.lookup(scalar);
                      }));
}

void EpilogueSplitter::reduce(ReduceRowOp op) {
  Stage stage = stageFor(op.getValue());
  for (Value scalar : stage.inputs)
    if (!tiles.contains(scalar))
      tiles[scalar] = load(cast<BlockArgument>(scalar));

  llvm::SetVector<Value> live;
  Triple shape = tripleOf(member.tiling.tile);
  Value source = tiles.lookup(op.getValue());
  if (!source || shapeOf(source.getType()) != shape)
    live.insert(op.getValue());
  // Each stage makes its own constants.
  for (Operation *step : stage.ops)
    if (step->getNumOperands() > 0 &&
        llvm::any_of(step->getUsers(), [&](Operation *user) {
          return !stage.ops.contains(user);
        }))
      live.insert(step->getResult(0));
  if (!live.empty()) {
    Values given = tilesOf(stage);
    auto map =
        MapOp::create(builder,
                      llvm::map_to_vector(live,
                                          [&](Value scalar) -> Type {
                                            return typeFor(scalar.getType());
                                          }),
                      given);
    cloneStage(stage, map.getBody(), live.getArrayRef());
    for (auto [scalar, tile] : llvm::zip(live, map.getResults()))
      tiles[scalar] = tile;
  }
  Size columns = member.contraction.shape()[N];
  tiles[op] = ReduceOp::create(
      builder, RegistersType::get({shape[Batch], shape[Rows], 1}, op.getType()),
      op.getCombiner(), tiles.lookup(op.getValue()),
      columns == member.tiling.counts[N] * shape[Cols]
          ? SizesAttr()
          : builder.getAttr<SizesAttr>(Sizes{columns}),
      /*scratch=*/IntegerAttr(), member.needsRowCluster());
}

EpilogueSplitter::Rest EpilogueSplitter::reduceRows() {
  for (ReduceRowOp op : body.getOps<ReduceRowOp>())
    reduce(op);
  Stage stage = stageFor(body.back().getOperands());
  Rest rest = {tilesOf(stage)};
  for (Value scalar : stage.inputs)
    if (!tiles.contains(scalar))
      rest.unloaded.push_back(cast<BlockArgument>(scalar));
  return rest;
}

void EpilogueSplitter::finish(Region &region) {
  ValueRange results = body.back().getOperands();
  cloneStage(stageFor(results), region, results);
}

} // namespace gemcut::tile
