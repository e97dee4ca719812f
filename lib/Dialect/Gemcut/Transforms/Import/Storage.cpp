// Leaves kernels no booleans and no unsigned integers to load or store.

#include "Rewrites.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut::import {
namespace {

bool isUnsigned(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isUnsignedInteger() &&
         llvm::is_contained({8U, 16U, 32U, 64U},
                            element.getIntOrFloatBitWidth());
}

bool holdsBooleans(Value value) {
  return isa<RankedTensorType>(value.getType()) &&
         getElementTypeOrSelf(value).isSignlessInteger(1);
}

void setElementType(Value value, Type element) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  value.setType(shaped ? shaped.clone(element) : element);
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return;
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
    constant.setValueAttr(DenseResourceElementsAttr::get(
        cast<ShapedType>(value.getType()), resource.getRawHandle()));
  else if (auto dense = dyn_cast<DenseIntElementsAttr>(constant.getValue()))
    constant.setValueAttr(dense.mapValues(element, [&](const APInt &number) {
      return number.zext(element.getIntOrFloatBitWidth());
    }));
}

void noteTypes(func::FuncOp function, function_ref<bool(Value)> changes) {
  auto nameOf = [&](Value value) {
    unsigned bits = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
    return StringAttr::get(function.getContext(),
                           bits == 1 ? Twine("bool") : "u" + Twine(bits));
  };
  for (BlockArgument argument : function.getArguments())
    if (changes(argument))
      function.setArgAttr(argument.getArgNumber(), ir::typeAttrName,
                          nameOf(argument));
  for (auto [number, result] :
       llvm::enumerate(function.front().back().getOperands()))
    if (changes(result))
      function.setResultAttr(number, ir::typeAttrName, nameOf(result));
}

/// The ops on them say how they are meant, once they have been cast.
void dropSigns(func::FuncOp function) {
  SmallVector<Value> values;
  bool areCodes = false;
  function.walk([&](Operation *op) {
    auto add = [&](ValueRange given) {
      llvm::append_range(values, llvm::make_filter_range(given, isUnsigned));
    };
    add(op->getResults());
    for (Region &region : op->getRegions())
      add(region.getArguments());
    areCodes |= isa_and_present<ir::GemcutDialect>(op->getDialect()) &&
                llvm::any_of(op->getOperands(), isUnsigned);
  });
  // The gemcut dialect reads the sign of quantised codes from their type.
  if (areCodes || values.empty())
    return;
  noteTypes(function, isUnsigned);
  for (Value value : values)
    setElementType(value, ir::withoutSign(getElementTypeOrSelf(value)));
  function.walk([](UnrealizedConversionCastOp cast) {
    if (cast.getOperandTypes() != cast.getResultTypes())
      return;
    cast->replaceAllUsesWith(cast.getOperands());
    cast.erase();
  });
}

Value toBytes(Operation *before, Value booleans) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  return createMap(builder, booleans, builder.getI8Type(),
                   [](ImplicitLocOpBuilder &at, ValueRange x) {
                     return arith::ExtUIOp::create(at, at.getI8Type(), x[0]);
                   });
}

/// Makes `booleans` bytes, which its users compare with zero.
void readAsBytes(Value booleans) {
  ImplicitLocOpBuilder builder(booleans.getLoc(), booleans.getContext());
  builder.setInsertionPointAfterValue(booleans);
  auto uses = llvm::to_vector(llvm::make_pointer_range(booleans.getUses()));
  setElementType(booleans, builder.getI8Type());
  Value truths = createMap(builder, booleans, builder.getI1Type(),
                           [](ImplicitLocOpBuilder &at, ValueRange x) {
                             return arith::CmpIOp::create(
                                 at, arith::CmpIPredicate::ne, x[0],
                                 arith::ConstantIntOp::create(at, 0, 8));
                           });
  for (OpOperand *use : uses)
    use->set(truths);
}

void extractByte(tensor::ExtractOp op, Operation *owner) {
  op.getTensorMutable().set(toBytes(owner, op.getTensor()));
  ImplicitLocOpBuilder builder(op.getLoc(), op->getNextNode());
  op.getResult().setType(builder.getI8Type());
  auto truth = arith::TruncIOp::create(builder, builder.getI1Type(), op);
  op.getResult().replaceAllUsesExcept(truth, truth);
}

/// Between elementwise ops they stay booleans, and are never stored.
void widenBooleans(func::FuncOp function) {
  Block &block = function.front();
  noteTypes(function, holdsBooleans);
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    op->walk([&](tensor::ExtractOp extract) {
      if (holdsBooleans(extract.getTensor()))
        extractByte(extract, op);
    });
    ElementsAttr elements;
    bool isData =
        matchPattern(op, m_Constant(&elements)) && !elements.isSplat();
    if (!isData && !views::rearranges(op) && op != &block.back())
      continue;
    for (OpOperand &operand : op->getOpOperands())
      if (holdsBooleans(operand.get()))
        operand.set(toBytes(op, operand.get()));
    if (op->getNumResults() != 1 || !holdsBooleans(op->getResult(0)))
      continue;
    if (auto pad = dyn_cast<tensor::PadOp>(op)) {
      ImplicitLocOpBuilder builder(op->getLoc(), op);
      OpOperand &padding = pad.getBody()->back().getOpOperand(0);
      if (std::optional<int64_t> truth = getConstantIntValue(padding.get()))
        padding.set(arith::ConstantIntOp::create(builder, *truth & 1, 8));
    }
    readAsBytes(op->getResult(0));
  }
  for (Value argument : block.getArguments())
    if (holdsBooleans(argument))
      readAsBytes(argument);
}

} // namespace

void useSignlessBytes(func::FuncOp function) {
  dropSigns(function);
  widenBooleans(function);
  Block &block = function.front();
  function.setFunctionType(FunctionType::get(function.getContext(),
                                             block.getArgumentTypes(),
                                             block.back().getOperandTypes()));
}

} // namespace gemcut::import
