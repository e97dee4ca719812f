// Integer matrix instructions multiply signed bytes as they are stored. With x
// for an operand that has a zero point, and y for the other:
//
//     sum of (x - zx) (y - zy)
//         =  sum of x y  -  zx sum of (y - zy)  -  zy sum of x
//
// Each sum leaves out the terms in which either is padding, so in a convolution
// the second differs between the pixels. It is added up over the channels of
// each tap first, and then over the taps that a pixel has. All of this is exact
// modulo 2^32, as the accumulator is.

#include "IntegerCodes.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Contraction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace gemcut {
#define GEN_PASS_DEF_EXPANDZEROPOINTS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;
using namespace gemcut::ir;
using namespace gemcut::hoisting;

namespace {

SmallVector<Axis> masksOf(const View &view) {
  SmallVector<Axis> masks;
  for (const Axis &axis : view.axes)
    if (view.needsCheck(axis))
      masks.push_back(axis.asMask());
  return masks;
}

Value createInteger(ImplicitLocOpBuilder &builder, Type type, int64_t number) {
  return arith::ConstantIntOp::create(builder, type, number);
}

/// The code less its bias, in `type`.
Value signedCode(ImplicitLocOpBuilder &builder, const IntegerCodes &operand,
                 Value code, Type type) {
  if (operand.bias() != 0)
    code = arith::XOrIOp::create(
        builder, code, createInteger(builder, code.getType(), -operand.bias()));
  return resize(builder, code, type);
}

/// The zero point less the bias, as an i32.
Value signedZero(ImplicitLocOpBuilder &builder, const IntegerCodes &operand,
                 IRMapping &mapping) {
  Type wide = builder.getI32Type();
  Value zero = operand.zero ? recompute(builder, operand.zero, mapping)
                            : createInteger(builder, wide, 0);
  zero = zero.getType().isInteger()
             ? resize(builder, zero, wide)
             : arith::FPToSIOp::create(builder, wide, zero);
  return builder.createOrFold<arith::SubIOp>(
      zero, createInteger(builder, wide, operand.bias()));
}

/// The signed codes in `type`. With `perRow`, which are the operands of the
/// old prologue, they also lose their zero points.
Value createCodes(ImplicitLocOpBuilder &builder, IntegerCodes operand,
                  Type type, std::optional<ArrayRef<Input>> perRow = {}) {
  OpBuilder::InsertionGuard guard(builder);
  PrologueOp op = createPrologue(builder, operand.codes.tensor,
                                 perRow.value_or(ArrayRef<Input>()), type);
  ValueRange elements =
      startBody(builder, op.getBody(),
                llvm::map_to_vector(op->getOperands(), [](Value tensor) {
                  return withoutSign(getElementTypeOrSelf(tensor));
                }));
  Value value = signedCode(builder, operand, elements[0], type);
  if (perRow && operand.hasOffset()) {
    IRMapping mapping;
    mapping.map(operand.prologue.getBody().getArguments(), elements);
    value = arith::SubIOp::create(builder, value,
                                  signedZero(builder, operand, mapping));
  }
  YieldOp::create(builder, value);
  views::eraseDeadOps(op.getBody().front());
  return op;
}

/// A packed tensor of the sums along k.
Value createSums(ImplicitLocOpBuilder &builder, const Input &terms) {
  OpBuilder::InsertionGuard guard(builder);
  Sizes shape = {terms.view.size(Batch), terms.view.size(Rows)};
  ContractionParts parts;
  parts.operands = {terms};
  parts.operands[0].view.terms.clear();
  parts.outputs = {{getTensorType(shape, builder.getI32Type()),
                    View::packed({Sizes{shape[0]}, {shape[1]}, {}})}};
  ContractOp op = parts.create(builder, builder.getLoc());
  YieldOp::create(builder,
                  startBody(builder, op.getEpilogue(), op.getResultTypes()));
  return op.getResult(0);
}

class Expansion {
public:
  Expansion(ContractOp op, IntegerCodes left, IntegerCodes right)
      : op(op), parts(op), builder(builderBefore(op)),
        isTurned(!parts.sizes && right.hasOffset() &&
                 (!left.hasOffset() || !masksOf(right.codes.view).empty())),
        x(std::move(isTurned ? right : left)),
        y(std::move(isTurned ? left : right)), masks(masksOf(x.codes.view)) {}

  bool isExact() const;
  /// Of the sums that are not constant. Nothing where they have symbols.
  std::optional<int64_t> workspaceBytes() const;
  void apply();

private:
  bool isMasked(unsigned digit) const {
    return llvm::any_of(
        masks, [&](const Axis &mask) { return mask.coefficients[digit] != 0; });
  }
  /// With one batch where all have the same matrix, as ragged ones do.
  View termsOfX() const {
    View view = x.codes.view;
    if (view.broadcasts(Batch))
      llvm::fill(view.extents[Batch], 1);
    return view;
  }
  /// Over the batch, x's rows and y's rows.
  Compact layOutSumsOfY() const;
  /// The pixels that have all their taps along one side, and so the same sum.
  SmallVector<Axis, 0> findInterior() const;
  /// The extents of k, with ones for the digits that no mask depends on.
  Sizes tapExtents() const;
  Value sumYOverChannels();
  Value sumYOverTaps(Value perTap);
  /// Adds an epilogue operand whose rows are x's.
  Value read(Value tensor, const View &view) {
    return addEpilogueOperand(op, parts,
                              {tensor, isTurned ? view.transposed() : view});
  }

  ContractOp op;
  ContractionParts parts;
  ImplicitLocOpBuilder builder;
  /// Whether x is the right operand.
  bool isTurned;
  IntegerCodes x, y;
  SmallVector<Axis> masks;
};

bool Expansion::isExact() const {
  const View &own = x.codes.view, &other = y.codes.view;
  if ((y.hasOffset() && !masksOf(other).empty()) ||
      (x.hasOffset() && !masks.empty() &&
       own.extents[Cols] != other.extents[Cols]))
    return false;
  if (op->getRegion(0).getArgument(0).getType().isInteger())
    return true;
  // A sum of floats does not wrap.
  Size depth = own.size(Cols);
  return x.largest && y.largest && depth.isStatic() &&
         depth.staticValue() <= INT32_MAX / (*x.largest * *y.largest);
}

Compact Expansion::layOutSumsOfY() const {
  View all = x.codes.view;
  all.extents[Cols] = {y.codes.view.size(Rows)};
  return {all, [&](unsigned digit) {
            return !llvm::is_contained(all.digitsOf(Rows), digit) ||
                   isMasked(digit);
          }};
}

SmallVector<Axis, 0> Expansion::findInterior() const {
  const View &view = x.codes.view;
  SmallVector<Axis, 0> interior;
  for (unsigned digit : view.digitsOf(Rows)) {
    auto moves = [&](const Axis &mask) {
      return mask.coefficients[digit] != 0;
    };
    if (!view.isStatic() || llvm::count_if(masks, moves) != 1)
      continue;
    Axis taps = *llvm::find_if(masks, moves);
    int64_t step = std::exchange(taps.coefficients[digit], 0).staticValue();
    if (step < 0 ||
        llvm::any_of(
            ArrayRef(taps.coefficients).take_front(view.firstDigit(Cols)),
            [](const Size &other) { return other != 0; }))
      continue;
    Interval reach = view.rangeOf(taps);
    int64_t first = std::max<int64_t>(
        0, llvm::divideCeilSigned(-reach.low.staticValue(), step));
    int64_t last = llvm::divideFloorSigned(
        taps.size.staticValue() - 1 - reach.high.staticValue(), step);
    if (first >= last)
      continue;
    interior.push_back(
        {Sizes(view.firstDigit(Cols) + 1), -first, last - first + 1});
    interior.back().coefficients[digit] = 1;
  }
  return interior;
}

Sizes Expansion::tapExtents() const {
  Sizes taps = y.codes.view.extents[Cols];
  for (auto [number, extent] : llvm::enumerate(taps))
    if (!isMasked(x.codes.view.firstDigit(Cols) + number))
      extent = 1;
  return taps;
}

std::optional<int64_t> Expansion::workspaceBytes() const {
  SizeSum bytes;
  auto add = [&](const IntegerCodes &source, const Size &sums) {
    if (!isConstant(source.prologue ? Value(PrologueOp(source.prologue))
                                    : source.codes.tensor))
      bytes += roundUp(sums * 4, schedule::workspaceAlignment);
  };
  Size batch = x.codes.view.size(Batch);
  if (y.hasOffset())
    add(x, termsOfX().size(Batch) * x.codes.view.size(Rows));
  if (x.hasOffset())
    add(y, batch * y.codes.view.size(Rows) * productOf(tapExtents()));
  if (x.hasOffset() && !masks.empty())
    add(y, productOf(layOutSumsOfY().own.sizes()));
  return bytes.isStatic() ? std::optional(bytes.staticValue()) : std::nullopt;
}

/// Gives [batch, y's rows, taps].
Value Expansion::sumYOverChannels() {
  View view = y.codes.view;
  view.terms.clear();
  Sizes taps = tapExtents();
  unsigned first = view.firstDigit(Cols);
  // Each digit of k also appears among the rows, and counts in one place.
  if (!masks.empty()) {
    for (Axis &axis : view.axes) {
      Sizes moved(taps.size());
      for (auto [number, step] : llvm::enumerate(moved))
        if (taps[number] != 1)
          std::swap(step, axis.coefficients[first + number]);
      axis.coefficients.insert(axis.coefficients.begin() + first, moved.begin(),
                               moved.end());
    }
    view.extents[Rows].append(taps);
    for (auto [extent, tap] : llvm::zip(view.extents[Cols], taps))
      extent = extent / tap;
  }
  SmallVector<Input, 0> perRow = y.perRow;
  for (Input &input : perRow) {
    input.view = input.view.repeated(productOf(taps));
    input.view.extents[Rows].push_back(input.view.extents[Cols].pop_back_val());
    input.view = input.view.repeated(view.size(Cols));
  }
  return createSums(
      builder, {createCodes(builder, y, builder.getI32Type(), perRow), view});
}

Value Expansion::sumYOverTaps(Value perTap) {
  const View pixels = layOutSumsOfY().own;
  View view =
      View::packed({pixels.extents[Batch], pixels.extents[Cols], tapExtents()});
  unsigned firstRow = pixels.firstDigit(Rows), column = pixels.firstDigit(Cols);
  for (Axis &axis : view.axes)
    axis.coefficients.insert(axis.coefficients.begin() + firstRow,
                             column - firstRow, 0);
  for (Axis mask : masks) {
    mask.coefficients.insert(mask.coefficients.begin() + column, 0);
    view.axes.push_back(mask);
  }
  view.extents[Batch] = pixels.asBatch().extents[Batch];
  view.extents[Rows].clear();
  return createSums(builder, {perTap, view});
}

void Expansion::apply() {
  Type wide = builder.getI32Type();
  Size rows = x.codes.view.size(Rows), columns = y.codes.view.size(Rows);
  Value ofX, ofY;
  if (y.hasOffset()) {
    View view = termsOfX();
    Compact sums(View{{Sizes{x.codes.view.size(Batch)}, {rows}, {columns}}},
                 [&](unsigned group) {
                   return group == Rows ||
                          (group == Batch && view.size(Batch) != 1);
                 });
    ofX = read(createSums(builder, {createCodes(builder, x, wide), view}),
               sums.spread);
  }
  if (x.hasOffset()) {
    Value sums = sumYOverChannels();
    View view = layOutSumsOfY().spread;
    view.repeats = findInterior();
    ofY = read(masks.empty() ? sums : sumYOverTaps(sums), view);
  }

  IRMapping mapping;
  builder.setInsertionPoint(op);
  for (IntegerCodes *operand : {&x, &y}) {
    for (auto [number, input] : llvm::enumerate(operand->perRow))
      mapping.map(operand->prologue.getBody().getArgument(number + 1),
                  read(input.tensor,
                       operand == &x ? input.view.repeated(columns)
                                     : input.view.repeated(rows).transposed()));
    bool isPlain =
        !operand->isUnsigned &&
        getElementTypeOrSelf(operand->codes.tensor).isSignlessInteger(8);
    parts.operands[(operand == &y) != isTurned].tensor =
        isPlain ? operand->codes.tensor
                : createCodes(builder, *operand, builder.getI8Type());
  }

  Block &body = op.getEpilogue().front();
  builder.setInsertionPointToStart(&body);
  Value sum = body.insertArgument(0U, wide, op.getLoc());
  for (auto [operand, others] : {std::pair(&x, ofY), std::pair(&y, ofX)})
    if (others)
      sum = arith::SubIOp::create(
          builder, sum,
          arith::MulIOp::create(builder, signedZero(builder, *operand, mapping),
                                others));
  sum = convertScalar(builder, sum, body.getArgument(1).getType());
  for (Value scale : llvm::concat<Value>(x.scales, y.scales))
    sum =
        arith::MulFOp::create(builder, sum, recompute(builder, scale, mapping));
  body.getArgument(1).replaceAllUsesWith(sum);
  body.eraseArgument(1);
  parts.tf32 = false;
  replaceAndTidy(op, parts);
}

struct ExpandZeroPointsPass
    : gemcut::impl::ExpandZeroPointsBase<ExpandZeroPointsPass> {
  using Base::Base;

  /// The sums of all stride phases would be alive at once.
  bool hasRoom(ContractOp op, const Expansion &expansion) const {
    std::optional<int64_t> bytes = expansion.workspaceBytes();
    return maxWorkspace < 0 || bytes == 0 ||
           (bytes && *bytes <= maxWorkspace && !op.getDisjoint() &&
            phasesFrom(op).size() == 1);
  }

  void expand(ContractOp op) const {
    ContractionParts parts(op);
    auto left = IntegerCodes::of(parts.operands[0]),
         right = IntegerCodes::of(parts.operands[1]);
    // A thinner product would not use a matrix instruction, unless it is
    // ragged.
    auto isThin = [](const Input &operand) {
      Size rows = operand.view.size(Rows);
      return rows.isStatic() && rows.staticValue() < 8;
    };
    if (!left || !right || (!left->prologue && !right->prologue) ||
        (parts.sizes ? parts.limits != Limits::Ragged
                     : llvm::any_of(parts.operands, isThin)))
      return;
    Expansion expansion(op, *left, *right);
    if (expansion.isExact() && hasRoom(op, expansion))
      expansion.apply();
  }

  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [&](Block &block) {
          for (ContractOp op : gemmsIn(block))
            expand(op);
          views::eraseDeadOps(block);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
