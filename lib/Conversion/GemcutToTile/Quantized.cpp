// Scales and zero points that are applied in registers, after shared memory.

#include "ProgramBuilder.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Tile/Transforms/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

static bool isSigned(const schedule::MatrixOperand &codes) {
  if (!codes.prologue)
    return !isUnsigned(codes.storedType);
  return !isa<arith::ExtUIOp, arith::UIToFPOp>(
      *codes.prologue->getArgument(0).user_begin());
}

/// `wide` in the type of the unpacked `code`, if that is known to be exact.
/// Integers of eight bits and one signedness differ by less than 256.
static Value exactHalfOf(ImplicitLocOpBuilder &builder, Value wide, Value code,
                         std::optional<bool> isSignedInteger) {
  if (auto widening = wide.getDefiningOp<arith::ExtFOp>())
    wide = widening.getIn();
  if (wide.getType() == code.getType())
    return wide;
  auto difference = wide.getDefiningOp<arith::SubFOp>();
  if (!difference || !isSignedInteger ||
      exactHalfOf(builder, difference.getLhs(), code, std::nullopt) != code)
    return {};
  Operation *zero = difference.getRhs().getDefiningOp();
  if (!(*isSignedInteger ? isa_and_present<arith::SIToFPOp>(zero)
                         : isa_and_present<arith::UIToFPOp>(zero)) ||
      zero->getOperand(0).getType().getIntOrFloatBitWidth() > 8)
    return {};
  return arith::SubFOp::create(
      builder, code,
      convertScalar(builder, difference.getRhs(), code.getType()));
}

/// Rounds a dequantised `code` to its type. An instruction takes two halves at
/// once, so they stay halves as far as the result is the same.
static Value roundToHalf(ImplicitLocOpBuilder &builder, Value result,
                         Value code, std::optional<bool> isSignedInteger) {
  Type half = code.getType();
  auto rounding = result.getDefiningOp<arith::TruncFOp>();
  if (!rounding || result.getType() != half ||
      !rounding.getIn().getType().isF32())
    return convertScalar(builder, result, half);
  auto product = rounding.getIn().getDefiningOp<arith::MulFOp>();
  Value left =
      exactHalfOf(builder, product ? product.getLhs() : rounding.getIn(), code,
                  isSignedInteger);
  if (!left || !product)
    return left ? left : result;
  // A code has at most eight digits, so its product with a half is exact in
  // f32.
  if (Value right = exactHalfOf(builder, product.getRhs(), code, std::nullopt);
      right && isSignedInteger &&
      (left == code || product.getLhs().getDefiningOp<arith::SubFOp>()))
    return arith::MulFOp::create(builder, left, right);
  Value wide = convertScalar(builder, left, builder.getF32Type());
  return convertScalar(
      builder, arith::MulFOp::create(builder, wide, product.getRhs()), half);
}

Value ProgramBuilder::loadForStep(const Member &member, unsigned side,
                                  unsigned number, Origin at) {
  const schedule::Operand &input =
      member.contraction.operands[side].prologueOperands[number];
  Triple shape = member.tiling.operandTile(side), covers = member.covers(side);
  shape[Cols] = 1;
  if (side == 1)
    shape[Rows] /= member.tiling.columnParts;
  // Ragged tiles start anywhere.
  if (input.flat.repeatsAlong(Rows) % shape[Rows] == 0 &&
      member.contraction.raggedDim() != (side == 0 ? M : N))
    shape[Rows] = 1;
  if (side == 1) {
    std::swap(at[Rows], at[Cols]);
    std::swap(shape[Rows], shape[Cols]);
    std::swap(covers[Rows], covers[Cols]);
  }
  return LoadOp::create(builder, RegistersType::get(shape, input.elementType),
                        buffers.lookup(input.buffer), at[Batch], at[Rows],
                        at[Cols],
                        builder.getAttr<ViewAttr>(
                            side == 1 ? input.view.transposed() : input.view),
                        builder.getDenseI64ArrayAttr(covers),
                        /*ahead=*/member.chip->vendor == target::Vendor::Amd);
}

Value ProgramBuilder::stageForStep(const Member &member, unsigned number,
                                   const Origin &at) {
  const schedule::Operand &input =
      member.contraction.operands[0].prologueOperands[number];
  int64_t depth = input.flat.repeatsAlong(Cols);
  Triple covers = member.covers(0);
  covers[Cols] = schedule::ceilDiv(covers[Cols], depth);
  Value block = arith::DivUIOp::create(builder, at[Cols], constant(depth));
  return CopyOp::create(
      builder,
      SharedType::get({1, member.tiling.tile[M], 1}, input.elementType),
      buffers.lookup(input.buffer), ValueRange{at[Batch], at[Rows], block},
      builder.getAttr<ViewAttr>(input.byBlocks().value()), covers,
      member.schedule.stages);
}

ProgramBuilder::Operand ProgramBuilder::receive(const Member &member,
                                                Operand left) {
  for (Value &input : left.inputs)
    if (auto column = dyn_cast<SharedType>(input.getType()))
      input = LoadSharedOp::create(
          builder,
          RegistersType::get(column.getShape(), column.getElementType()),
          input);
  if (!member.tiling.staging[0].isUnpacked)
    return left;

  const schedule::MatrixOperand &operand = member.contraction.operands[0];
  const target::MatrixInstruction &instruction = *member.tiling.instruction;
  left.tile =
      UnpackOp::create(builder,
                       RegistersType::get(shapeOf(left.tile.getType()),
                                          getElementType(builder.getContext(),
                                                         instruction.type())),
                       left.tile, !isSigned(operand), operand.isInterleaved);
  if (!operand.prologue || scalesSums(operand, instruction))
    return left;
  return {dequantize(member, left.tile, left.inputs)};
}

Value ProgramBuilder::dequantize(const Member &member, Value codes,
                                 ValueRange given) {
  const schedule::MatrixOperand &operand = member.contraction.operands[0];
  Values inputs = {codes};
  llvm::append_range(inputs, given);
  Value real = operand.codeAsFloat();
  return builder.map(inputs, [&](ValueRange elements) -> Values {
    IRMapping scalars;
    scalars.map(operand.prologue->getArguments().drop_front(),
                elements.drop_front());
    scalars.map(real, convertScalar(builder, elements[0], real.getType()));
    auto isKnown = [&](Value value) { return scalars.contains(value); };
    // That leaves out the steps from the code to its float.
    for (Operation &step : operand.prologue->without_terminator())
      if (llvm::all_of(step.getOperands(), isKnown))
        builder.clone(step, scalars);
    Value result = scalars.lookup(operand.prologue->back().getOperand(0));
    return {roundToHalf(builder, result, elements[0],
                        isInteger(operand.storedType)
                            ? std::optional(isSigned(operand))
                            : std::nullopt)};
  })[0];
}

Value ProgramBuilder::addScaled(Value accumulator, Value sums,
                                ValueRange scales) {
  Values inputs = {accumulator, sums};
  llvm::append_range(inputs, scales);
  return builder.map(inputs, [&](ValueRange elements) -> Values {
    Values x = llvm::map_to_vector(elements, [&](Value element) {
      return convertScalar(builder, element, builder.getF32Type());
    });
    Value scale =
        x.size() == 3 ? x[2] : arith::MulFOp::create(builder, x[2], x[3]);
    return {math::FmaOp::create(builder, x[1], scale, x[0])};
  })[0];
}

} // namespace gemcut::tile
