// The copies, MMAs and stores of an attention kernel.

#include "Program.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

using Held = schedule::AttentionTiling::Held;

static Values valuesOf(TileBuilder &builder, ArrayRef<Number> numbers) {
  return llvm::map_to_vector(
      numbers, [&](const Number &each) { return each.in(builder); });
}

Value AttentionProgram::load(unsigned input, const View &view,
                             ArrayRef<Number> origin, const Triple &shape,
                             const Triple &covers) {
  Values at = valuesOf(builder, origin);
  return LoadOp::create(
      builder, RegistersType::get(shape, attention.inputs[input].elementType),
      bufferOf(input), at[Batch], at[Rows], at[Cols],
      builder.getAttr<ViewAttr>(view), builder.getDenseI64ArrayAttr(covers));
}

Value AttentionProgram::loadByQuery(unsigned input, const Block &block) {
  const View &view = attention.inputs[input].view;
  bool isColumn = input < op.getFirstScoreOperand();
  Triple shape = {1, tiling.rows, tiling.step};
  std::array origin = {attention.holdsQueries ? batch : block.batch, row,
                       block.at};
  if (Group keys = attention.holdsQueries ? Cols : Rows; isColumn) {
    shape[keys] = 1;
    origin[keys] = 0;
  }
  return load(input, attention.holdsQueries ? view : view.transposed(), origin,
              shape, shape);
}

CopyOp AttentionProgram::copy(unsigned input, const Number &ofBatch,
                              const Number &at, int64_t rows,
                              const Columns &columns,
                              const target::MatrixInstruction &user,
                              int64_t stages, bool transposes) {
  const schedule::MatrixOperand &source = attention.inputs[input];
  std::array origin = {ofBatch, at, columns.first};
  Triple shape = {1, rows, columns.count}, covers = {1, rows, columns.covered};
  auto oriented = [&](const View &view) {
    return builder.getAttr<ViewAttr>(transposes ? view.transposed() : view);
  };
  if (transposes) {
    std::swap(origin[Rows], origin[Cols]);
    std::swap(shape[Rows], shape[Cols]);
    std::swap(covers[Rows], covers[Cols]);
  }
  auto created = CopyOp::create(
      builder,
      SharedType::get(shape, getElementType(builder.getContext(), user.type())),
      bufferOf(input), valuesOf(builder, origin), oriented(source.view), covers,
      stages);
  if (schedule.loads == Loads::Dma)
    created.setEngine(Engine::Dma);
  created.setTransposingReads(schedule.reads == Reads::Transposed);
  if (source.limited[Rows]) {
    created.setEnding(transposes ? Axis::Cols : Axis::Rows);
    created.getEndMutable().assign(length.in(builder));
  }
  if (source.limited[Batch]) {
    created.getIndicesMutable().assign(bufferOf(op.getPagesNumber()));
    created.setIndexViewAttr(
        oriented(attention.inputs[op.getPagesNumber()].view.repeated(
            source.sizes[Cols])));
  }
  return created;
}

CopyOp AttentionProgram::copyHeld(size_t product, const Number &column,
                                  int64_t stages) {
  return copy(attention.products[product].held, batch, row, tiling.rows,
              {column, tiling.chunks[product], tiling.depths[product]},
              tiling.forProduct(product), stages);
}

CopyOp AttentionProgram::copyStreamed(const Block &block, size_t product,
                                      const Number &column) {
  int64_t chunk = tiling.chunks[product], depth = tiling.depths[product];
  CopyOp created =
      copy(attention.products[product].streamed, block.batch, block.at,
           tiling.step, {column, chunk, depth}, tiling.forProduct(product),
           chunk < depth ? tiling.chunkStages : schedule.stages);
  if (tiling.specializesWarps() && (tiling.lags || chunk < depth))
    created.setShares(product == 0 ? "scores" : "gradients");
  return created;
}

Value AttentionProgram::copySummed(Block &block, unsigned result) {
  unsigned input = attention.summed[result];
  if (block.columns[input])
    return block.columns[input];
  int64_t width = tiling.widths[result];
  CopyOp created =
      copy(input, block.batch, block.at, tiling.step,
           {columnTile * width, width, tiling.columnTiles * width},
           *tiling.forOthers, schedule.stages, /*transposes=*/true);
  if (tiling.lags)
    created.setShares("values");
  return block.columns[input] = created;
}

void AttentionProgram::holdRows() {
  for (auto [number, product] : llvm::enumerate(attention.products)) {
    Values &chunks = held.emplace_back();
    int64_t depth = tiling.depths[number];
    if (tiling.held == Held::InShared)
      for (int64_t column = 0; column < depth; column += tiling.chunks[number])
        chunks.push_back(copyHeld(number, column, tiling.heldStages));
    if (tiling.held != Held::InRegisters)
      continue;
    Triple shape = {1, tiling.rows, depth};
    Value rows = load(product.held, attention.inputs[product.held].view,
                      {batch, row, 0}, shape, shape);
    Type type =
        getElementType(builder.getContext(), tiling.forProduct(number).type());
    if (elementOf(rows.getType()) != type)
      rows = builder.map(rows, [&](ValueRange elements) -> Values {
        return {convertScalar(builder, elements[0], type)};
      })[0];
    chunks.push_back(rows);
  }
}

MmaOp AttentionProgram::mma(Value lhs, Value rhs, Value sum,
                            const target::MatrixInstruction &instruction) {
  return MmaOp::create(builder, sum.getType(), lhs, rhs, sum,
                       /*lhs_scales=*/Value(),
                       /*rhs_scales=*/Value(), schedule.waves,
                       builder.getStringAttr(instruction.name), WindowAttr(),
                       /*shifts=*/nullptr);
}

Value AttentionProgram::multiplyInChunks(const Block &block, size_t product) {
  const target::MatrixInstruction &instruction = tiling.forProduct(product);
  int64_t chunk = tiling.chunks[product];
  Value sum = builder.splat(0, tiling.rows, tiling.step);
  if (tiling.held == Held::InShared) {
    Number column = 0;
    for (Value lhs : held[product])
      sum = mma(
          lhs,
          copyStreamed(block, product, std::exchange(column, column + chunk)),
          sum, instruction);
    return sum;
  }
  Values range = valuesOf(builder, {0, tiling.depths[product] / chunk});
  auto step = [&](Value index, ValueRange partial) -> Values {
    Number column = builder.number(index);
    Value lhs = copyHeld(product, column, schedule.stages);
    return {mma(lhs, copyStreamed(block, product, column), partial[0],
                instruction)};
  };
  return builder.loop(range[0], range[1], chunk, sum, step).getResult(0);
}

Values AttentionProgram::multiply(Block &block) {
  // AMD's loads arrive in order, so these go before those of the next block.
  for (unsigned input :
       llvm::seq<unsigned>(op.getFirstScoreOperand(), op.getInputs().size()))
    block.operands.push_back(loadByQuery(input, block));

  Values products;
  if (tiling.chunks != tiling.depths) {
    for (size_t product : llvm::seq(attention.products.size()))
      products.push_back(multiplyInChunks(block, product));
    return products;
  }
  for (auto [number, product] : llvm::enumerate(attention.products))
    block.rows[product.streamed] = copyStreamed(block, number, 0);
  // With two slots, one barrier then serves the whole step.
  if (!tiling.specializesWarps() && schedule.stages > 1)
    for (unsigned result : llvm::seq(attention.summed.size()))
      copySummed(block, result);
  for (auto [number, product] : llvm::enumerate(attention.products))
    products.push_back(mma(held[number][0], block.rows[product.streamed],
                           builder.splat(0, tiling.rows, tiling.step),
                           tiling.forProduct(number)));
  return products;
}

Value AttentionProgram::roundWeight(Value weight) {
  Type type = getElementType(builder.getContext(), tiling.forOthers->type());
  if (!type.isBF16() || convertsToBf16 || hasFunction())
    return convertScalar(builder, weight, type);
  // Ties go away from zero, which takes a third of the instructions. The NaNs
  // that arithmetic and 16-bit inputs give have no low digits, and so stay
  // NaNs.
  auto constant = [&](int64_t number) -> Value {
    return arith::ConstantIntOp::create(builder, number, 32);
  };
  Value bits = arith::BitcastOp::create(builder, builder.getI32Type(), weight);
  bits = arith::AddIOp::create(builder, bits, constant(0x8000));
  bits = arith::ShRUIOp::create(builder, bits, constant(16));
  return arith::BitcastOp::create(
      builder, type,
      arith::TruncIOp::create(builder, builder.getI16Type(), bits));
}

Value AttentionProgram::accumulate(Block &block, unsigned result, Value weights,
                                   Value sum) {
  Value rows =
      tiling.transposes ? block.rows[attention.summed[result]] : Value();
  // Copies that lie side by side share their barriers.
  for (unsigned other : llvm::seq(attention.summed.size()))
    if (!rows)
      copySummed(block, other);
  MmaOp created = mma(weights, rows ? rows : copySummed(block, result), sum,
                      *tiling.forOthers);
  created.setTransposed(bool(rows));
  return created;
}

void AttentionProgram::store(unsigned result, ValueRange inputs,
                             function_ref<Value(ValueRange)> epilogue) {
  const schedule::Output &output = attention.outputs[result];
  // Of lse, only the first tile's column lies within the view.
  int64_t width = shapeOf(inputs[0].getType())[Cols];
  Values at =
      valuesOf(builder, {slice * builder.size(attention.batches) + batch, row,
                         columnTile * width});
  auto created = StoreOp::create(
      builder, inputs, buffers.lookup(output.buffer), at[Batch], at[Rows],
      at[Cols],
      /*slice=*/Value(), /*epilogue_operands=*/ValueRange(),
      /*prefetched=*/Value(), getViewsAttr(builder.getContext(), output.view),
      /*epilogue_views=*/ArrayAttr(),
      builder.getDenseI64ArrayAttr(
          {1, tiling.rows, tiling.columnTiles * width}),
      /*folds=*/ArrayAttr(), /*scratch=*/IntegerAttr());
  OpBuilder::InsertionGuard guard(builder);
  Value finished =
      epilogue(startBody(builder, created.getEpilogue(),
                         llvm::map_to_vector(inputs.getTypes(), elementOf)));
  ir::YieldOp::create(builder,
                      convertScalar(builder, finished, output.elementType));
}

} // namespace gemcut::tile
