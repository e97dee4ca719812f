// Which blocks a tile meets, and which of their scores count.

#include "Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

AttentionProgram::AttentionProgram(const ImplicitLocOpBuilder &outer,
                                   const IRMapping &buffers,
                                   const schedule::Attention &attention,
                                   const schedule::AttentionTiling &tiling,
                                   const target::Chip &chip)
    : builder(outer), attention(attention), tiling(tiling), op(attention.op),
      buffers(buffers), schedule(op.getScheduleAttr().getValue()),
      convertsToBf16(chip.convertsToBf16) {
  startGrid();
  findBlocks();
  holdRows();
}

/// The grid's rows are the batches, so that its bands are batches that share
/// the cache. Its columns count a batch's tiles, from the longest on.
void AttentionProgram::startGrid() {
  int64_t parts = tiling.columnTiles * schedule.split;
  Size rowTiles = ceilDiv(attention.heldRows, tiling.rows);
  GridOp::Properties fields = {};
  fields.setTiles(builder.getAttr<SizesAttr>(
      Sizes{1, attention.batches, rowTiles * parts}));
  fields.setShape(builder.getDenseI64ArrayAttr({1, 1, 1}));
  grid = GridOp::create(builder, TypeRange(), ValueRange(), fields);
  grid.setGroup(schedule.group);
  mlir::Block *body = builder.createBlock(
      &grid.getRegion(), {}, SmallVector<Type>(3, builder.getIndexType()),
      SmallVector<Location>(3, builder.getLoc()));
  builder.setInsertionPoint(tile::YieldOp::create(builder));

  batch = builder.number(body->getArgument(Rows));
  Number number = builder.number(body->getArgument(Cols));
  columnTile = number % tiling.columnTiles;
  slice = number / tiling.columnTiles % schedule.split;
  Number rowTile = rowTiles == 1 ? 0 : number / parts;
  if (attention.band.high)
    rowTile = builder.size(rowTiles) - 1 - rowTile;
  row = rowTile * tiling.rows;
}

void AttentionProgram::findBlocks() {
  int64_t step = tiling.step;
  auto packed = static_cast<int64_t>(op.getPacked());
  Number room = builder.size(attention.streamedRows),
         heldRows = builder.size(attention.heldRows);
  length = room;
  if (op.getLengths()) {
    unsigned input = op.getLengthsNumber();
    Value given = LoadIndexOp::create(
        builder, builder.getIndexType(), bufferOf(input), batch.in(builder),
        cast<ViewAttr>(op.getInputViews()[input]));
    length = builder.number(given).atLeast(0).atMost(room);
  }

  Number heldPositions = attention.holdsQueries ? heldRows / packed : heldRows;
  Number shift = 0;
  if (op.getBottomRight())
    shift = (attention.holdsQueries ? length : length / packed) - heldPositions;
  if (attention.band.low)
    low = shift + *attention.band.low;
  if (attention.band.high)
    high = shift + *attention.band.high;

  // The positions of packed queries start again with each head.
  bool isPacked = packed > 1, isOrdered = !isPacked || attention.holdsQueries;
  Number top = isPacked ? 0 : row;
  Number bottom =
      (isPacked ? heldPositions : (row + tiling.rows).atMost(heldRows)) - 1;
  Number from = 0, to = length;
  if (low && isOrdered)
    from = (top + *low).atLeast(0);
  if (high && isOrdered)
    to = (bottom + *high + 1).atLeast(0).atMost(length);
  Number begin = from / step;
  count = (to.ceilDiv(step) - begin).atLeast(0);
  if (schedule.split > 1) {
    Number share = count.ceilDiv(schedule.split), skipped = share * slice;
    begin = begin + skipped;
    count = (count - skipped).atLeast(0).atMost(share);
  }
  // Even a tile with no block may load its first.
  first = begin.atMost((room - 1) / step) * step;

  limit = length;
  bool mayBeEmpty =
      attention.isUneven() || op.getLengths() || schedule.split > 1;
  if (tiling.lags && mayBeEmpty) {
    limit = limit.atMost(first + count * step);
    count = count.atLeast(1);
  }
  hasEdges = attention.isUneven() || op.getLengths() ||
             (tiling.lags && mayBeEmpty) ||
             !attention.streamedRows.isMultipleOf(step);
  firstInner = low ? (bottom + *low).atLeast(0) : 0;
  Number innerEnd = high ? (top + *high + 1).atMost(limit) : limit;
  if (isOrdered || !attention.isUneven())
    innerRows = (innerEnd - firstInner - (step - 1)).atLeast(0);
}

AttentionProgram::Block AttentionProgram::blockAt(const Number &at,
                                                  const Number &sharer) const {
  return {attention.holdsQueries ? batch / attention.sharers
                                 : batch * attention.sharers + sharer,
          at};
}

Values AttentionProgram::loop(const Number &at, const Number &blocks,
                              ValueRange inits, TileBuilder::Step body) {
  Value start = at.in(builder);
  ForOp created =
      builder.loop(start, blocks.in(builder), tiling.step, inits, body);
  if (schedule.loop == Loop::PingPong)
    created.setOrder(Order::PingPong);
  return created.getResults();
}

Value AttentionProgram::positionOf(Value query) {
  if (op.getPacked() == 1)
    return query;
  int64_t positions = attention.inputs[AttendOp::Q].sizes[Rows].staticValue() /
                      static_cast<int64_t>(op.getPacked());
  return builder.createOrFold<arith::RemUIOp>(
      query, arith::ConstantIntOp::create(builder, positions, 32));
}

Value AttentionProgram::applyFunction(const Block &block, Value product,
                                      Values &slope) {
  Values inputs = {
      product, builder.broadcast(attention.holdsQueries ? batch : block.batch),
      heldNumbers(), streamedNumbers(block)};
  if (!attention.holdsQueries)
    std::swap(inputs[2], inputs[3]);
  inputs.append(block.operands);
  Values results = builder.map(inputs, [&](ValueRange elements) {
    auto constant = [&](uint64_t number) -> Value {
      return arith::ConstantIntOp::create(builder, static_cast<int64_t>(number),
                                          32);
    };
    Value head = elements[1], query = elements[2];
    if (uint64_t packed = op.getPacked(); packed > 1) {
      int64_t rows = attention.inputs[AttendOp::Q].sizes[Rows].staticValue();
      Value inBatch =
          arith::DivUIOp::create(builder, query, constant(rows / packed));
      head = arith::AddIOp::create(
          builder, inBatch,
          arith::MulIOp::create(builder, head, constant(packed)));
    }
    Values arguments = {
        (real(elements[0]) * op.getScale().convertToDouble()).value,
        arith::DivUIOp::create(builder, head, constant(op.getHeads())),
        arith::RemUIOp::create(builder, head, constant(op.getHeads())),
        positionOf(query), elements[3]};
    llvm::append_range(arguments, elements.drop_front(4));
    IRMapping values;
    mlir::Block &function = op.getScore().front();
    values.map(function.getArguments(), arguments);
    for (Operation &step : function.without_terminator())
      builder.clone(step, values);
    Values yielded =
        llvm::map_to_vector(function.back().getOperands(),
                            [&](Value each) { return values.lookup(each); });
    if (yielded.size() > 1 && matchPattern(yielded[1], m_OneFloat()))
      yielded.pop_back();
    return yielded;
  });
  slope.assign(results.begin() + 1, results.end());
  return results[0];
}

Value AttentionProgram::mask(const Block &block, Value scores) {
  Values inputs = {scores,
                   heldNumbers(),
                   streamedNumbers(block),
                   builder.broadcast(limit),
                   builder.broadcast(low.value_or(0)),
                   builder.broadcast(high.value_or(0))};
  return builder.map(inputs, [&](ValueRange elements) -> Values {
    using enum arith::CmpIPredicate;
    Value own = attention.holdsQueries ? positionOf(elements[1]) : elements[1];
    Value number = elements[2], end = elements[3];
    Value other = attention.holdsQueries ? number : positionOf(number);
    SmallVector<std::tuple<arith::CmpIPredicate, Value, Value>, 3> tests;
    if (high) {
      Value beyond = arith::AddIOp::create(
          builder, arith::AddIOp::create(builder, own, elements[5]),
          arith::ConstantIntOp::create(builder, 1, 32));
      // One comparison for each score is enough.
      if (other == number)
        end = arith::MinSIOp::create(builder, end, beyond);
      else
        tests.emplace_back(slt, other, beyond);
    }
    tests.emplace_back(slt, number, end);
    if (low)
      tests.emplace_back(sge, other,
                         arith::AddIOp::create(builder, own, elements[4]));
    Value isVisible;
    for (auto [order, left, right] : tests) {
      Value holds = arith::CmpIOp::create(builder, order, left, right);
      isVisible =
          isVisible ? arith::AndIOp::create(builder, isVisible, holds) : holds;
    }
    return {
        arith::SelectOp::create(builder, isVisible, elements[0],
                                real(elements[0]).constant(-INFINITY).value)};
  })[0];
}

Values AttentionProgram::score(const Block &block, Value product) {
  Values results;
  Value scores =
      hasFunction() ? applyFunction(block, product, results) : product;
  if (hasEdges) {
    Value offset = (block.at - firstInner).in(builder);
    Value isEdge = arith::CmpIOp::create(builder, arith::CmpIPredicate::uge,
                                         offset, innerRows.in(builder));
    scores = builder.when(isEdge, scores, [&](ValueRange given) -> Values {
      return {mask(block, given[0])};
    })[0];
  }
  results.insert(results.begin(), scores);
  return results;
}

} // namespace gemcut::tile
