#include "IntegerCodes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::hoisting {
namespace {

struct Range {
  int64_t low = 0, high = 0;

  static Range ofCodes(unsigned bits, bool isUnsigned) {
    return isUnsigned ? Range{0, static_cast<int64_t>(llvm::maxUIntN(bits))}
                      : Range{llvm::minIntN(bits), llvm::maxIntN(bits)};
  }
};

/// An integer of up to eight bits, and how it is read.
struct Narrow {
  Value value;
  bool isUnsigned = false;
};

/// What `scalar` is an exact conversion of.
std::optional<Narrow> narrowBehind(Value scalar) {
  bool isUnsigned = false;
  while (scalar.getType().getIntOrFloatBitWidth() > 8) {
    Operation *step = scalar.getDefiningOp();
    bool hasSign = isa_and_present<arith::ExtSIOp, arith::SIToFPOp>(step);
    // A sign that has been extended must not be read as a digit.
    if (hasSign ? isUnsigned
                : !isa_and_present<arith::ExtUIOp, arith::UIToFPOp>(step))
      return std::nullopt;
    isUnsigned = !hasSign;
    scalar = step->getOperand(0);
  }
  return scalar.getType().isInteger()
             ? std::optional<Narrow>({scalar, isUnsigned})
             : std::nullopt;
}

/// Of a zero point that is known to be a small integer.
std::optional<Range> rangeOfZero(Value zero) {
  if (std::optional<Narrow> narrow = narrowBehind(zero))
    return Range::ofCodes(narrow->value.getType().getIntOrFloatBitWidth(),
                          narrow->isUnsigned);
  APInt whole;
  APFloat real(0.0);
  double number = 0;
  if (matchPattern(zero, m_ConstantInt(&whole)))
    number = whole.signedRoundToDouble();
  else if (matchPattern(zero, m_ConstantFloat(&real)) && real.isInteger())
    number = real.convertToDouble();
  else
    return std::nullopt;
  if (std::abs(number) > 256)
    return std::nullopt;
  return Range{static_cast<int64_t>(number), static_cast<int64_t>(number)};
}

/// Takes the digits of k out of a view, if it does not depend on them.
std::optional<View> withoutDepth(const View &given) {
  View view = given.flattened();
  if (!view.broadcasts(Cols))
    return std::nullopt;
  llvm::erase_if(view.axes, [&](const Axis &axis) {
    return axis.stride == 0 && !view.needsCheck(axis);
  });
  view.terms.clear();
  for (Axis &axis : view.axes)
    axis.coefficients.truncate(view.firstDigit(Cols));
  view.extents[Cols].clear();
  return view;
}

/// Takes the scales and the zero point off what the prologue gives.
Value peel(Block &body, IntegerCodes &found) {
  DenseSet<Value> varying = {body.getArgument(0)};
  auto varies = [&](Value scalar) { return varying.contains(scalar); };
  for (Operation &step : body)
    if (llvm::any_of(step.getOperands(), varies))
      varying.insert_range(step.getResults());

  Value value = body.back().getOperand(0);
  while (auto product = value.getDefiningOp<arith::MulFOp>()) {
    bool isLeft = varies(product.getLhs());
    if (isLeft == varies(product.getRhs()))
      break;
    found.scales.push_back(product->getOperand(isLeft ? 1 : 0));
    value = product->getOperand(isLeft ? 0 : 1);
  }
  Operation *step = value.getDefiningOp();
  while (isa_and_present<arith::SIToFPOp, arith::ExtSIOp>(step))
    step = step->getOperand(0).getDefiningOp();
  if (!isa_and_present<arith::SubFOp, arith::SubIOp>(step) ||
      varies(step->getOperand(1)) ||
      step->getResult(0).getType().getIntOrFloatBitWidth() <= 8)
    return value;
  found.zero = step->getOperand(1);
  return step->getOperand(0);
}

} // namespace

std::optional<IntegerCodes> IntegerCodes::of(const Input &operand) {
  Type element = getElementTypeOrSelf(operand.tensor);
  auto prologue = operand.tensor.getDefiningOp<PrologueOp>();
  if (!prologue)
    return element.isSignlessInteger(8)
               ? std::optional(IntegerCodes{.codes = operand, .largest = 128})
               : std::nullopt;
  if (prologue.getGathers() ||
      (!element.isF32() && !element.isSignlessInteger(32)))
    return std::nullopt;

  IntegerCodes found = {.codes = {prologue.getSource(), operand.view},
                        .prologue = prologue};
  for (auto [tensor, view] : llvm::zip(prologue.getPrologueOperands(),
                                       viewsIn(prologue.getExtraViewsAttr()))) {
    std::optional<View> column = withoutDepth(view);
    if (!column || column->size(Rows) != operand.view.size(Rows))
      return std::nullopt;
    found.perRow.push_back({tensor, *column});
  }
  Block &body = prologue.getBody().front();
  std::optional<Narrow> code = narrowBehind(peel(body, found));
  if (!code || code->value != body.getArgument(0) ||
      !code->value.getType().isInteger(8))
    return std::nullopt;
  found.isUnsigned = code->isUnsigned;
  Range codes = Range::ofCodes(8, found.isUnsigned);
  if (std::optional<Range> zeros =
          found.zero ? rangeOfZero(found.zero) : Range())
    found.largest = std::max(codes.high - zeros->low, zeros->high - codes.low);
  else if (!element.isInteger() || !found.zero.getType().isInteger(32))
    return std::nullopt;
  return found;
}

} // namespace gemcut::hoisting
