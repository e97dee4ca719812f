// Verifies contractions, their views and their epilogues.

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::ir {

LogicalResult verifyViews(Operation *op, TypeRange buffers,
                          ArrayRef<View> views) {
  if (buffers.size() != views.size())
    return op->emitOpError("needs one view for each operand");
  try {
    for (auto [type, view] : llvm::zip(buffers, views)) {
      if (std::optional<std::string> fault = view.findFault())
        return op->emitOpError("has an invalid view: ") << *fault;
      if (view.span() > spanOf(cast<ShapedType>(type)))
        return op->emitOpError("has a view of ")
               << view.span() << " elements, which reaches past " << type;
    }
  } catch (const Error &error) {
    return op->emitOpError(error.what());
  }
  return success();
}

static bool isMachineScalar(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ||
         (type.isSignlessInteger() && type.getIntOrFloatBitWidth() <= 64);
}

static bool isMachineFunction(StringRef name) {
  return llvm::is_contained<StringRef>({"absf", "absi", "ceil", "copysign",
                                        "floor", "fma", "roundeven", "sqrt",
                                        "trunc"},
                                       name);
}

LogicalResult verifyEpilogue(Operation *op, Region &epilogue, Type sumType,
                             TypeRange extras, Type output) {
  SmallVector<Type> arguments = {sumType};
  for (Type extra : extras)
    arguments.push_back(getElementTypeOrSelf(extra));
  if (!llvm::equal(epilogue.getArgumentTypes(), arguments))
    return op->emitOpError("needs an epilogue that takes (")
           << arguments << ")";

  Block &body = epilogue.front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != getElementTypeOrSelf(output))
    return op->emitOpError("needs an epilogue that yields ")
           << getElementTypeOrSelf(output);

  for (Operation &step : body.without_terminator()) {
    StringRef dialect = step.getName().getDialectNamespace();
    if (dialect == "math" && !isMachineFunction(step.getName().stripDialect()))
      return step.emitOpError("has no instruction or approximation for ")
             << step.getResultTypes()
             << ", so it cannot be part of an epilogue";
    if ((dialect != "arith" && dialect != "math") ||
        !llvm::all_of(step.getResultTypes(), isMachineScalar))
      return step.emitOpError("is not scalar arithmetic, so it cannot be part "
                              "of an epilogue");
  }
  return success();
}

LogicalResult ContractOp::verifyRegions() {
  SmallVector<View, 2> factors = viewsIn(getFactorViews());
  SmallVector<View, 2> extras = viewsIn(getExtraViewsAttr());
  const View &output = getView().getValue();
  if (getFactors().size() > 2)
    return emitOpError("takes at most two factors");
  if (failed(verifyViews(*this, getFactors().getTypes(), factors)) ||
      failed(verifyViews(*this, getExtras().getTypes(), extras)) ||
      failed(verifyViews(*this, Type(getType()), output)))
    return failure();
  if (getInto() && getInto().getType() != getType())
    return emitOpError("must write into a tensor of its result's type");

  auto slices = static_cast<int64_t>(getSlices());
  for (auto [view, group] : llvm::zip(factors, std::array{Rows, Cols})) {
    if (output.size(Batch) % slices != 0 ||
        view.size(Batch) != output.size(Batch) / slices ||
        view.size(Rows) != output.size(group))
      return emitOpError("has a factor whose batch or rows do not match the "
                         "result");
    if (view.size(Cols) != factors[0].size(Cols) || view.size(Cols) == 0)
      return emitOpError("needs factors with the same, non-zero k");
  }
  if (factors.size() == 1 && output.size(Cols) != 1)
    return emitOpError("needs a result with one column to sum one factor");
  if (slices > 1 && (factors.empty() || !extras.empty()))
    return emitOpError("needs a factor and no extras to have slices");
  for (const View &view : extras)
    for (Group group : allGroups)
      if (view.size(group) != output.size(group))
        return emitOpError("has an extra whose shape is not the result's");

  Type sumType = getEpilogue().getNumArguments()
                     ? getEpilogue().getArgument(0).getType()
                     : Type();
  if (!factors.empty()) {
    Type input = getElementTypeOrSelf(getFactors().front());
    if (input != getElementTypeOrSelf(getFactors().back()))
      return emitOpError("needs factors of one element type");
    sumType = sumTypeOf(input);
  } else if (!sumType || !(sumType.isF64() || sumType.isSignlessInteger(32))) {
    sumType = Float32Type::get(getContext());
  }
  return verifyEpilogue(*this, getEpilogue(), sumType, getExtras().getTypes(),
                        getType());
}

} // namespace gemcut::ir
