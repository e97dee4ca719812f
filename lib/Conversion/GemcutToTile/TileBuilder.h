// Writes the ops of a tile program as one would write formulas.

#ifndef GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_TILEBUILDER_H
#define GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_TILEBUILDER_H

#include "gemcut/Dialect/Tile/Ops.h"

namespace gemcut::tile {

using mlir::Value;
using Values = llvm::SmallVector<Value>;

/// A value of type `index`, or a constant. Constants fold.
class Number {
public:
  Number(int64_t constant = 0) : constant(constant) {}
  Number(mlir::ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  Number operator+(const Number &other) const;
  Number operator-(const Number &other) const;
  Number operator*(const Number &other) const;
  /// These three take numbers that are not negative.
  Number operator/(const Number &other) const;
  Number operator%(const Number &other) const;
  Number ceilDiv(int64_t divisor) const {
    return (*this + (divisor - 1)) / divisor;
  }
  Number atMost(const Number &other) const;
  Number atLeast(const Number &other) const;

  Value in(mlir::ImplicitLocOpBuilder &at) const;

private:
  template <typename Op, typename Fold>
  Number apply(const Number &other, Fold fold) const;

  /// Null for a constant.
  mlir::ImplicitLocOpBuilder *builder = nullptr;
  Value value;
  int64_t constant = 0;
};

class TileBuilder : public mlir::ImplicitLocOpBuilder {
public:
  explicit TileBuilder(const mlir::ImplicitLocOpBuilder &outer)
      : ImplicitLocOpBuilder(outer) {}

  using Body = mlir::function_ref<Values(mlir::ValueRange)>;
  using Step = mlir::function_ref<Values(Value, mlir::ValueRange)>;

  Number number(Value index) { return {*this, index}; }
  Number size(const ir::Size &size);

  /// Of f32.
  Value splat(double number, int64_t rows, int64_t columns);
  Value iota(Axis axis, const Number &first, int64_t count);
  /// A tile of one i32.
  Value broadcast(const Number &number) { return iota(Axis::Rows, number, 1); }
  /// `body` takes and gives elements.
  Values map(mlir::ValueRange inputs, Body body);
  ReduceOp reduce(ir::Combiner combiner, Value tile, int64_t columns = 1);
  /// `body` takes, and replaces, the tiles.
  Values when(Value condition, mlir::ValueRange tiles, Body body);
  /// `body` takes the index, and what the step before gave.
  ForOp loop(Value first, Value count, int64_t step, mlir::ValueRange inits,
             Step body);
};

} // namespace gemcut::tile

#endif // GEMCUT_LIB_CONVERSION_GEMCUTTOTILE_TILEBUILDER_H
