#include "TileBuilder.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

Value Number::in(ImplicitLocOpBuilder &at) const {
  return builder ? value : arith::ConstantIndexOp::create(at, constant);
}

template <typename Op, typename Fold>
Number Number::apply(const Number &other, Fold fold) const {
  ImplicitLocOpBuilder *at = builder ? builder : other.builder;
  if (!at)
    return fold(constant, other.constant);
  Value left = in(*at), result = at->createOrFold<Op>(left, other.in(*at));
  if (auto folded = result.getDefiningOp<arith::ConstantIndexOp>())
    return folded.value();
  return {*at, result};
}

Number Number::operator+(const Number &other) const {
  return apply<arith::AddIOp>(other, std::plus());
}

Number Number::operator-(const Number &other) const {
  return apply<arith::SubIOp>(other, std::minus());
}

Number Number::operator*(const Number &other) const {
  return apply<arith::MulIOp>(other, std::multiplies());
}

Number Number::operator/(const Number &other) const {
  return apply<arith::DivUIOp>(other, std::divides());
}

Number Number::operator%(const Number &other) const {
  return apply<arith::RemUIOp>(other, std::modulus());
}

Number Number::atMost(const Number &other) const {
  return apply<arith::MinSIOp>(other, std::ranges::min);
}

Number Number::atLeast(const Number &other) const {
  return apply<arith::MaxSIOp>(other, std::ranges::max);
}

Number TileBuilder::size(const Size &size) {
  if (size.isStatic())
    return size.staticValue();
  return number(SizeOp::create(*this, getIndexType(), SizeSum(size)));
}

Value TileBuilder::splat(double number, int64_t rows, int64_t columns) {
  return SplatOp::create(*this,
                         RegistersType::get({1, rows, columns}, getF32Type()),
                         getF32FloatAttr(static_cast<float>(number)));
}

Value TileBuilder::iota(Axis axis, const Number &first, int64_t count) {
  Triple shape = {1, 1, 1};
  shape[llvm::to_underlying(axis)] = count;
  return IotaOp::create(*this, RegistersType::get(shape, getI32Type()), axis,
                        first.in(*this));
}

Values TileBuilder::map(ValueRange inputs, Body body) {
  Triple shape = {1, 1, 1};
  for (Value input : inputs)
    for (Group group : allGroups)
      shape[group] = std::max(shape[group], shapeOf(input.getType())[group]);
  Region region;
  SmallVector<Type> types;
  {
    InsertionGuard guard(*this);
    Values results = body(startBody(
        *this, region, llvm::map_to_vector(inputs.getTypes(), [](Type tile) {
          return withoutSign(elementOf(tile));
        })));
    ir::YieldOp::create(*this, results);
    for (Value result : results)
      types.push_back(RegistersType::get(shape, result.getType()));
  }
  auto op = MapOp::create(*this, types, inputs);
  op.getBody().takeBody(region);
  return op.getResults();
}

ReduceOp TileBuilder::reduce(Combiner combiner, Value tile, int64_t columns) {
  Triple shape = shapeOf(tile.getType());
  shape[Cols] = columns;
  return ReduceOp::create(*this,
                          RegistersType::get(shape, elementOf(tile.getType())),
                          combiner, tile, SizesAttr(), IntegerAttr());
}

Values TileBuilder::when(Value condition, ValueRange tiles, Body body) {
  auto op = IfOp::create(*this, tiles.getTypes(), condition, tiles);
  InsertionGuard guard(*this);
  createBlock(&op.getRegion());
  tile::YieldOp::create(*this, body(tiles));
  return op.getResults();
}

ForOp TileBuilder::loop(Value first, Value count, int64_t step,
                        ValueRange inits, Step body) {
  auto op = ForOp::create(*this, inits.getTypes(), first, step, count, inits,
                          OrderAttr());
  InsertionGuard guard(*this);
  Block *block = createBlock(&op.getRegion());
  block->addArgument(getIndexType(), getLoc());
  for (Value init : inits)
    block->addArgument(init.getType(), getLoc());
  tile::YieldOp::create(*this, body(op.getIndex(), carriedBy(op)));
  return op;
}

} // namespace gemcut::tile
