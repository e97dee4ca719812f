#include "gemcut/Dialect/Gemcut/Verifiers.h"

#include "gemcut/Dialect/Gemcut/Diagnostics.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::ir {

static LogicalResult verifyView(Operation *op, Type buffer, const View &view) {
  return reportErrors(op, [&]() -> LogicalResult {
    if (std::optional<std::string> fault = view.findFault())
      return op->emitOpError("has an invalid view: ") << *fault;
    if (hasKnownSizes(cast<ShapedType>(buffer)) &&
        isKnownAtMost(SizeSum(spanOf(buffer)) + 1, view.span()))
      return op->emitOpError("has a view of ")
             << view.span().formula().str() << " elements, which reaches past "
             << buffer;
    return success();
  });
}

LogicalResult verifyViews(Operation *op, TypeRange buffers,
                          ArrayRef<View> views) {
  if (buffers.size() != views.size())
    return op->emitOpError("needs one view for each operand");
  for (auto [type, view] : llvm::zip(buffers, views)) {
    if (isPacked(elementTypeOf(type)))
      return op->emitOpError(
                 "takes a packed type only as a left or right operand, not ")
             << type;
    if (failed(verifyView(op, type, view)))
      return failure();
  }
  return success();
}

static bool haveOneShape(const View &left, const View &right) {
  return llvm::all_of(allGroups, [&](Group group) {
    return left.size(group) == right.size(group);
  });
}

/// The last block of scales may overhang its operand.
static bool covers(const View &outer, const View &inner) {
  return llvm::all_of(allGroups, [&](Group group) {
    Size own = outer.size(group), wanted = inner.size(group);
    return own == wanted ||
           (group != Batch && !outer.extents[group].empty() &&
            outer.extents[group].back().isStatic() &&
            own == roundUp(wanted,
                           std::max<int64_t>(
                               1, outer.extents[group].back().staticValue())));
  });
}

LogicalResult verifyMatrixOperands(Operation *op, ValueRange operands,
                                   ArrayRef<View> views) {
  if (operands.size() > 2)
    return op->emitOpError("takes at most two operands");
  if (operands.size() != views.size())
    return op->emitOpError("needs one view for each operand");
  for (auto [operand, view] : llvm::zip(operands, views)) {
    if (failed(verifyView(op, operand.getType(), view)))
      return failure();
    if (elementTypeOf(operand.getType()) == ElementType::E8M0)
      return op->emitOpError(
          "cannot take block scales as a left or right operand");
    Type stored = operand.getType();
    if (auto prologue = operand.getDefiningOp<PrologueOp>()) {
      stored = prologue.getSource().getType();
      if (prologue.getGathers() &&
          (view.axes.empty() || view.axes[0].offset != 0 ||
           !view.terms.empty() ||
           llvm::count(view.axes[0].coefficients, 0) != view.numDigits()))
        return op->emitOpError("must leave the first coordinate of a gathered "
                               "operand at zero, and give it no terms");
      for (const View &own : viewsIn(prologue.getExtraViewsAttr()))
        if (!covers(own, view))
          return prologue.emitOpError(
              "has an operand whose shape is not its source's");
    }
    if (operands.size() == 2 && (!isElementType(getElementTypeOrSelf(stored)) ||
                                 !isElementType(getElementTypeOrSelf(operand))))
      return op->emitOpError("cannot multiply ") << stored;
    ElementType type = elementTypeOf(stored);
    if (isPacked(type) && !view.flattened().inPacks(packOf(type), 1))
      return op->emitOpError("needs a plain matrix with rows of whole packs, ")
             << packOf(type) << " elements each, to read " << stored;
  }
  return success();
}

static LogicalResult verifyReduction(Operation *op, ShapedType type,
                                     ReductionAttr reduction,
                                     const View &view) {
  return reportErrors(op, [&]() -> LogicalResult {
    Type element = type.getElementType();
    Size boxes = productOf(countBoxes(reduction, view));
    bool fits = hasKnownSizes(type)
                    ? spanOf(type) == boxes && productOf(sizesOf(type)) == boxes
                    : !boxes.isStatic();
    if (element != accumulatorTypeOf(element, element) || !fits)
      return op->emitOpError("needs ")
             << boxes.formula().str()
             << " packed elements of f32, f64, i32 or i64 for a reduction, not "
             << type;
    return success();
  });
}

LogicalResult verifyOutputs(Operation *op, TypeRange outputs,
                            ArrayRef<View> views, ArrayAttr reductions) {
  size_t reduced = reductions ? reductions.size() : 0;
  if (outputs.empty() || reduced > outputs.size())
    return op->emitOpError("needs a result, and one for each reduction");
  if (failed(verifyViews(op, outputs, views)))
    return failure();
  for (const View &view : views)
    if (!haveOneShape(view, views[0]))
      return op->emitOpError("has results whose views differ in shape");
  for (size_t i = 0; i < reduced; ++i)
    if (failed(verifyReduction(op,
                               cast<ShapedType>(outputs.take_back(reduced)[i]),
                               cast<ReductionAttr>(reductions[i]), views[0])))
      return failure();
  return success();
}

static bool isMachineScalar(Type type) {
  return isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type) ||
         (type.isSignlessInteger() &&
          llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                             type.getIntOrFloatBitWidth()));
}

static bool isMachineFunction(Operation &step) {
  StringRef name = step.getName().stripDialect();
  return llvm::is_contained<StringRef>({"absf", "absi", "ceil", "copysign",
                                        "floor", "fma", "roundeven", "sqrt",
                                        "trunc"},
                                       name) ||
         (name == "exp2" && step.getResult(0).getType().isF32());
}

/// Narrow floats are only constant or widened, or fp8 rounded to or selected.
static bool convertsNarrowFloat(Operation &step) {
  auto isKnown = [](Type type) {
    return isNarrowFloat(type) && elementTypeOf(type) != ElementType::I32;
  };
  StringRef name = step.getName().getStringRef();
  if (name == "arith.constant")
    return isKnown(step.getResult(0).getType());
  if (name == "arith.select")
    return isKnown(step.getResult(0).getType()) &&
           isFp8(elementTypeOf(step.getResult(0).getType()));
  if (name == "arith.truncf")
    return isMachineScalar(step.getOperand(0).getType()) &&
           isFp8(elementTypeOf(step.getResult(0).getType()));
  return (name == "arith.extf" || name == "arith.scaling_extf") &&
         llvm::all_of(step.getOperandTypes(), isKnown) &&
         isMachineScalar(step.getResult(0).getType());
}

static LogicalResult verifyStep(Operation &step, StringRef place) {
  StringRef dialect = step.getName().getDialectNamespace();
  // For NVIDIA's chips, LLVM's remainder is not exact.
  if ((dialect == "math" && !isMachineFunction(step)) ||
      step.getName().getStringRef() == "arith.remf")
    return step.emitOpError("has no instruction or approximation for ")
           << step.getResultTypes() << ", so it cannot be part of " << place;
  if (step.getAttr("roundingmode"))
    return step.emitOpError("cannot be part of ")
           << place << " with a rounding mode; kernels round to nearest even";
  bool widensCode =
      llvm::is_contained<StringRef>(
          {"arith.extsi", "arith.extui", "arith.sitofp", "arith.uitofp"},
          step.getName().getStringRef()) &&
      step.getOperand(0).getType().isInteger(4) &&
      isMachineScalar(step.getResult(0).getType());
  if (convertsNarrowFloat(step) || widensCode || isa<LookupOp>(step))
    return success();
  if (llvm::any_of(step.getOperandTypes(), isNarrowFloat) ||
      llvm::any_of(step.getResultTypes(), isNarrowFloat) ||
      step.getName().stripDialect().starts_with("scaling_"))
    return step.emitOpError("cannot be part of ")
           << place
           << ": narrow floats may only be extended, and fp8 truncated to or "
              "selected";
  if ((dialect != "arith" && dialect != "math" &&
       !isa<ReduceRowOp, SizeOp, ColumnOp>(step)) ||
      step.getNumResults() != 1 ||
      !isMachineScalar(step.getResult(0).getType()) ||
      !llvm::all_of(step.getOperandTypes(), isMachineScalar))
    return step.emitOpError("is not scalar arithmetic of one result, so it "
                            "cannot be part of ")
           << place;
  return success();
}

LogicalResult verifySteps(Block &body, StringRef place) {
  bool isValid = true;
  for (Operation &step : body.without_terminator()) {
    isValid &= succeeded(verifyStep(step, place));
    if (isa<LookupOp, ColumnOp>(step) &&
        (place != "an epilogue" || !body.getOps<ReduceRowOp>().empty()))
      return step.emitOpError("must be in an epilogue that reduces no rows");
  }
  return success(isValid);
}

LogicalResult verifyArithmetic(Operation *op, Region &region, Type first,
                               TypeRange others, TypeRange outputs) {
  StringRef place = isa<PrologueOp>(op) ? "a prologue" : "an epilogue";
  auto elementsOf = [](TypeRange types) {
    return llvm::map_to_vector(types, [](Type type) {
      return withoutSign(getElementTypeOrSelf(type));
    });
  };
  SmallVector<Type> arguments = elementsOf(others);
  arguments.insert(arguments.begin(), withoutSign(getElementTypeOrSelf(first)));
  if (!llvm::equal(region.getArgumentTypes(), arguments))
    return op->emitOpError("needs ")
           << place << " that takes (" << arguments << ")";

  Block &body = region.front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elementsOf(outputs)))
    return op->emitOpError("needs ")
           << place << " that yields " << elementsOf(outputs);
  return verifySteps(body, place);
}

} // namespace gemcut::ir
