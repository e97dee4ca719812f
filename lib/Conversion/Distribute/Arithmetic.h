// Runs the body of an epilogue or a prologue on runs of elements.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_ARITHMETIC_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_ARITHMETIC_H

#include "Machine.h"

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::distribute {

/// A value is a vector with one element for each of the run's, or a scalar that
/// holds for them all. Narrow floats travel as their carrierOf.
class Arithmetic {
public:
  /// Replaces each run's value by that of its row.
  using RowFolder = mlir::function_ref<void(ir::Combiner, Values &)>;

  Arithmetic(Emitter &emitter, Machine &machine, int64_t length)
      : e(emitter), machine(machine), length(length) {}

  /// Takes the arguments of each run, and gives its results as vectors.
  SmallVector<Values, 1> evaluate(mlir::Block &body, ArrayRef<Values> arguments,
                                  RowFolder foldRows = nullptr);
  /// Keeps the value of each element.
  Value widen(Value value, Type from, Type to);
  Value toVector(Value value);

private:
  Value apply(mlir::Operation &step, const mlir::IRMapping &values);
  Value applyToVectors(mlir::Operation &step, Values operands);
  Value decode(Value codes, Type type);
  Value encode(Value value, mlir::FloatType fp8, bool saturates);
  Value resize(Value real, Type element);
  Value eachElement(Value value, Value (Machine::*function)(Value));

  Emitter &e;
  Machine &machine;
  int64_t length;
};

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_ARITHMETIC_H
