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

Value ProgramBuilder::loadForStep(const Member &member, unsigned side,
                                  unsigned number, Origin at) {
  const schedule::Operand &input =
      member.contraction.operands[side].prologueOperands[number];
  Triple shape = member.tiling.operandTile(side), covers = member.covers(side);
  shape[Cols] = 1;
  // Ragged tiles start anywhere.
  if (input.flat.repeatsAlong(Rows) % shape[Rows] == 0 &&
      !member.contraction.isRagged())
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

Value ProgramBuilder::unpack(const Member &member, Value codes) {
  Operation *widening =
      *member.contraction.operands[0].prologue->getArgument(0).user_begin();
  return UnpackOp::create(
      builder,
      RegistersType::get(shapeOf(codes.getType()),
                         getElementType(builder.getContext(),
                                        member.tiling.instruction->type())),
      codes, isa<arith::ExtUIOp, arith::UIToFPOp>(widening));
}

Value ProgramBuilder::dequantize(const Member &member, Value codes,
                                 const Origin &at) {
  const schedule::MatrixOperand &operand = member.contraction.operands[0];
  Values inputs;
  for (unsigned number : llvm::seq(operand.prologueOperands.size()))
    inputs.push_back(loadForStep(member, 0, number, at));
  inputs.insert(inputs.begin(), unpack(member, codes));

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
    return {convertScalar(
        builder, scalars.lookup(operand.prologue->back().getOperand(0)),
        elements[0].getType())};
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
