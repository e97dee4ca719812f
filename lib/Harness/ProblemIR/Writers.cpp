#include "Writers.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using utils::IteratorType;

namespace gemcut {

FunctionWriter::FunctionWriter(ModuleOp module, StringRef name,
                               int64_t alignment)
    : builder(
          ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody())),
      function(func::FuncOp::create(builder, name,
                                    builder.getFunctionType({}, {}))) {
  if (alignment != ir::alignmentOf(function))
    function->setAttr(ir::GemcutDialect::AlignmentAttrHelper::getNameStr(),
                      builder.getI64IntegerAttr(alignment));
  builder.setInsertionPointToStart(function.addEntryBlock());
}

Type FunctionWriter::typeOf(ElementType type) const {
  return ir::getElementType(builder.getContext(), type);
}

DictionaryAttr FunctionWriter::named(StringRef name) {
  return builder.getDictionaryAttr(
      {{ir::nameAttrName, builder.getStringAttr(name + suffix)}});
}

Value FunctionWriter::addInput(StringRef name, Type tensor) {
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, tensor, named(name),
                                builder.getLoc());
  if (llvm::is_contained(constants, name))
    function.setArgAttr(position, ir::constantAttrName, builder.getUnitAttr());
  return function.getArgument(position);
}

void FunctionWriter::addOutput(StringRef name, Value tensor) {
  (void)function.insertResult(outputs.size(), tensor.getType(), named(name));
  outputs.push_back(tensor);
}

void FunctionWriter::finish() { func::ReturnOp::create(builder, outputs); }

Generic::Generic(ImplicitLocOpBuilder &builder, int64_t rank)
    : builder(builder), outside(builder.saveInsertionPoint()),
      all(llvm::to_vector(llvm::seq<unsigned>(rank))) {
  builder.createBlock(&body);
}

Real Generic::read(Value tensor, Type type, ArrayRef<unsigned> dimensions) {
  Value element = body.insertArgument(
      inputs.size(), getElementTypeOrSelf(tensor), builder.getLoc());
  inputs.push_back(tensor);
  maps.push_back(AffineMap::getMultiDimMapWithTargets(all.size(), dimensions,
                                                      builder.getContext()));
  return {builder, convertScalar(builder, element, type)};
}

Real Generic::update(Value tensor, Type type) {
  updated = tensor;
  Value old = body.addArgument(getElementTypeOrSelf(tensor), builder.getLoc());
  return {builder, convertScalar(builder, old, type)};
}

void Generic::write(Value element, RankedTensorType tensor) {
  yielded.push_back(element);
  results.push_back(tensor);
}

ValueRange Generic::finish() {
  linalg::YieldOp::create(builder, yielded);
  builder.restoreInsertionPoint(outside);
  SmallVector<Value> inits;
  if (updated)
    inits.push_back(updated);
  for (Type type : ArrayRef(results).drop_front(inits.size())) {
    inits.push_back(tensor::EmptyOp::create(builder, type, ValueRange()));
    body.addArgument(getElementTypeOrSelf(type), builder.getLoc());
  }
  maps.append(inits.size(), builder.getMultiDimIdentityMap(all.size()));
  auto generic = linalg::GenericOp::create(
      builder, results, inputs, inits, maps,
      SmallVector<IteratorType>(all.size(), IteratorType::parallel));
  generic.getRegion().takeBody(body);
  return generic.getResults();
}

Value writeReduction(ImplicitLocOpBuilder &builder, Value source, Type type,
                     ir::Combiner combiner, ArrayRef<unsigned> kept) {
  auto sourceType = cast<ShapedType>(source.getType());
  auto rank = static_cast<unsigned>(sourceType.getRank());
  SmallVector<IteratorType> loops(rank, IteratorType::reduction);
  SmallVector<int64_t> shape;
  for (unsigned dimension : kept) {
    loops[dimension] = IteratorType::parallel;
    shape.push_back(sourceType.getDimSize(dimension));
  }
  auto result = RankedTensorType::get(shape, type);
  Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(result));
  auto generic = linalg::GenericOp::create(
      builder, result, source, zeros,
      ArrayRef<AffineMap>{builder.getMultiDimIdentityMap(rank),
                          AffineMap::getMultiDimMapWithTargets(
                              rank, kept, builder.getContext())},
      loops);
  OpBuilder::InsertionGuard guard(builder);
  ValueRange terms =
      startBody(builder, generic.getRegion(), generic->getOperandTypes());
  linalg::YieldOp::create(builder,
                          combine(builder, combiner, terms[1],
                                  convertScalar(builder, terms[0], type)));
  return generic.getResult(0);
}

} // namespace gemcut
