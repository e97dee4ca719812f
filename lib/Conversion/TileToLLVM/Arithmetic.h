// Runs the body of an epilogue or a prologue on runs of elements.

#ifndef GEMCUT_LIB_CONVERSION_TILETOLLVM_ARITHMETIC_H
#define GEMCUT_LIB_CONVERSION_TILETOLLVM_ARITHMETIC_H

#include "Machine.h"

#include "gemcut/Dialect/Gemcut/Ops.h"

namespace gemcut::lowering {

/// A value is a vector with one element for each of the run's, or a scalar that
/// holds for them all. Narrow floats travel as their carrierOf.
class Arithmetic {
public:
  Arithmetic(Emitter &emitter, Machine &machine, int64_t length)
      : e(emitter), machine(machine), length(length) {}

  /// Gives a gemcut.lookup for its offset, or a gemcut.column.
  using Locate = llvm::function_ref<Value(mlir::Operation &, Value offset)>;
  Values evaluate(mlir::Block &body, ValueRange arguments,
                  Locate locate = nullptr);
  /// Keeps the value of each element.
  Value widen(Value value, Type from, Type to);
  Value toVector(Value value);

private:
  /// Null unless `step` ends a saturating conversion to a narrow integer.
  Value quantize(mlir::Operation &step, const mlir::IRMapping &values);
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

} // namespace gemcut::lowering

#endif // GEMCUT_LIB_CONVERSION_TILETOLLVM_ARITHMETIC_H
