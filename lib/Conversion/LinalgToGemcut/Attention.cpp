// Attention becomes one kernel. Its backward pass becomes one for the row sums
// of o times its gradient, one for dq, and one or two for dk and dv. Each
// computes the scores again, so that no sum is shared between workgroups.

#include "Lowerings.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Compose.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"

#include <numbers>

using namespace mlir;

namespace gemcut::ir {
namespace {

using Input = ContractionParts::Input;

/// Views of the tensors of one problem.
class Geometry {
public:
  /// `pages` may be null.
  Geometry(Value q, Value k, Value pages);

  /// Of [batch, heads, queries], and of any last dimension of `columns`. A
  /// dimension of size one is broadcast.
  View byQuery(Value tensor, ArrayRef<Size> columns) const;
  View byQuery(Value tensor) const {
    return byQuery(tensor, ArrayRef(sizesOf(tensor.getType())).drop_front(3));
  }
  View byKey(Value tensor) const;
  View ofLengths(Value lengths) const;
  View ofPages() const;

  Size batch, queries, keys;
  int64_t heads, keyHeads;
  /// The heads whose queries share a tile.
  int64_t packed = 1;

private:
  Value pages;
  /// Pages and their size, or just the keys.
  Sizes keyDigits;
};

Geometry::Geometry(Value q, Value k, Value pages) : pages(pages) {
  Sizes left = sizesOf(q.getType()), right = sizesOf(k.getType());
  batch = left[0];
  heads = left[1].staticValue();
  keyHeads = right[1].staticValue();
  queries = left[2];
  keyDigits = {right[2]};
  if (pages)
    keyDigits = {sizesOf(pages.getType())[1], right[2]};
  keys = productOf(keyDigits);
  // A few queries leave most of a tile's rows empty, as in decoding.
  constexpr int64_t few = 32;
  if (queries.isStatic() && queries.staticValue() <= few)
    packed = heads / keyHeads;
}

/// `digits` has, for each dimension of `tensor`, the digit that counts it in
/// ones, or -1.
View viewOf(Value tensor, const std::array<Sizes, 3> &extents,
            ArrayRef<int> digits) {
  View view{extents};
  for (auto [digit, size, stride] : llvm::zip(digits, sizesOf(tensor.getType()),
                                              stridesOf(tensor.getType()))) {
    view.axes.push_back({Sizes(view.numDigits()), 0, size, stride});
    if (digit >= 0 && (size != 1 || view.extent(digit) == 1))
      view.axes.back().coefficients[digit] = 1;
  }
  return view;
}

View Geometry::byQuery(Value tensor, ArrayRef<Size> columns) const {
  if (packed == 1)
    return viewOf(tensor, {Sizes{batch, heads}, {queries}, Sizes(columns)},
                  {0, 1, 2, 3});
  View view = viewOf(
      tensor, {Sizes{batch, keyHeads}, {packed, queries}, Sizes(columns)},
      {0, 2, 3, 4});
  Sizes &head = view.axes[1].coefficients;
  head[1] = head[2] * packed;
  return view;
}

View Geometry::byKey(Value tensor) const {
  std::array extents = {Sizes{batch, keyHeads}, keyDigits,
                        Sizes{sizesOf(tensor.getType())[3]}};
  return pages ? viewOf(tensor, extents, {-1, 1, 3, 4})
               : viewOf(tensor, extents, {0, 1, 2, 3});
}

View Geometry::ofLengths(Value lengths) const {
  return viewOf(lengths, {Sizes{batch, heads / packed}, {}, {}}, 0);
}

View Geometry::ofPages() const {
  return viewOf(pages, {Sizes{batch, keyHeads}, keyDigits, {}}, {0, 2});
}

template <typename Op>
double scaleOf(Op op) {
  if (op.getScale())
    return op.getScaleAttr().getValueAsDouble();
  return 1 / std::sqrt(sizesOf(op.getQ().getType())[3].staticValue());
}

template <typename Op>
void writeScore(Op op, Region &region) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  SmallVector<Value> arguments(
      startScore(builder, region, op.getScoreOperands().getTypes()));
  Value &score = arguments[AttendOp::ScoreArgument];
  if (FloatAttr cap = op.getSoftcapAttr()) {
    Real ratio = Real{builder, score} * (1 / cap.getValueAsDouble());
    score = (ratio.apply<math::TanhOp>() * cap.getValueAsDouble()).value;
  }
  if (op.getScore().empty()) {
    YieldOp::create(builder, score);
    return;
  }
  IRMapping values;
  values.map(op.getScore().getArguments(), arguments);
  for (Operation &step : op.getScore().front())
    builder.clone(step, values);
}

/// `inputs` lacks what the score takes. The kernel has no slope yet.
template <typename Op>
AttendOp createKernel(Op op, const Geometry &geometry, Attended kind,
                      SmallVector<Input, 0> inputs, ArrayRef<Input> outputs) {
  for (Value operand : op.getScoreOperands())
    inputs.push_back({operand, geometry.byQuery(operand, geometry.keys)});
  auto viewsOf = [&](ArrayRef<Input> tensors) {
    return getViewsAttr(op.getContext(),
                        llvm::map_to_vector<2>(tensors, [&](const Input &each) {
                          return alignedFor(op, each.view);
                        }));
  };
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  AttendOp::Properties fields = {};
  fields.setKind(builder.getAttr<AttendedAttr>(kind));
  fields.setInputViews(viewsOf(inputs));
  fields.setViews(viewsOf(outputs));
  fields.setScale(builder.getF64FloatAttr(scaleOf(op)));
  fields.setHeads(builder.getI64IntegerAttr(geometry.heads));
  auto kernel = AttendOp::create(
      builder,
      llvm::map_to_vector(
          outputs, [](const Input &each) { return each.tensor.getType(); }),
      llvm::map_to_vector(inputs, std::mem_fn(&Input::tensor)), fields);
  kernel.setPacked(geometry.packed);
  if (op.getCausal())
    kernel.setAfter(0);
  if (op.getWindow())
    kernel.setBefore(
        std::min<uint64_t>(*op.getWindow() - 1, AttendOp::furthest));
  kernel.setBottomRight(op.getCausal() == Causal::BottomRight);
  writeScore(op, kernel.getScore());
  simplifyScore(kernel);
  return kernel;
}

/// For a problem with no query or no key.
Value filled(Operation *op, Value like, double number) {
  ContractionParts parts;
  parts.outputs = {
      {like.getType(), views::viewOfAll(cast<ShapedType>(like.getType()), 1)}};
  return createContraction(op, parts, Float32Type::get(op->getContext()),
                           [&](ImplicitLocOpBuilder &builder, ValueRange) {
                             return Results{createReal(
                                 builder, builder.getF32Type(), number)};
                           })
      .getResult(0);
}

/// lse as the backward kernels subtract it. A row with no visible key gets the
/// other infinity, which makes its weights zero and not NaN.
Value exponentOffset(const Real &lse, bool hasRegion) {
  using enum arith::CmpFPredicate;
  ImplicitLocOpBuilder &builder = lse.builder;
  auto choose = [&](const Real &left, arith::CmpFPredicate order, double right,
                    const Real &then, const Real &otherwise) -> Real {
    Value holds = arith::CmpFOp::create(builder, order, left.value,
                                        left.constant(right).value);
    return {builder, arith::SelectOp::create(builder, holds, then.value,
                                             otherwise.value)};
  };
  Real guarded = choose(lse, OEQ, -INFINITY, lse.constant(INFINITY), lse);
  if (hasRegion)
    return guarded.value;
  // Once its last digit counts for more than one, rounding could make a weight
  // overflow.
  Real offset = guarded * -std::numbers::log2e,
       size = offset.apply<math::AbsFOp>();
  return choose(size, OGT, 0x1p24, offset - size * 0x1p-21, offset).value;
}

/// Gives the inputs Lse and Delta. Their rows are padded, so that a kernel
/// loads them with no masks.
std::array<Input, 2> prepareRows(AttentionBackwardOp op,
                                 const Geometry &geometry, bool hasRegion) {
  constexpr int64_t rowsOfTile = 64;
  Size rows = geometry.packed == 1 ? roundUp(geometry.queries, rowsOfTile)
                                   : geometry.queries * geometry.packed;
  // Each row is a batch of the contraction.
  auto byRow = [&](Value tensor) {
    View view = geometry.byQuery(tensor);
    if (geometry.packed == 1) {
      view.extents[Rows] = {rows};
      view.axes[2].coefficients[2] = 1;
    }
    view.extents[Batch].append(std::exchange(view.extents[Rows], {}));
    return alignedFor(op, view);
  };

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Type single = builder.getF32Type();
  Input gradient = {op.getGradient(), byRow(op.getGradient())};
  PrologueOp products = createPrologue(builder, op.getO(), gradient, single);
  ValueRange factors =
      startBody(builder, products.getBody(), products.getOperandTypes());
  Real left = {builder, convertScalar(builder, factors[0], single)};
  Real right = {builder, convertScalar(builder, factors[1], single)};
  YieldOp::create(builder, (left * right).value);

  Size batches = geometry.batch * (geometry.heads / geometry.packed);
  View column = View::packed({Sizes{batches}, {rows}, {}});
  ContractionParts parts;
  parts.operands = {{products, byRow(op.getO())}};
  parts.epilogueOperands = {{op.getLse(), byRow(op.getLse())}};
  parts.outputs.assign(
      2, {getTensorType({batches, rows}, single), column.asBatch()});
  ContractOp sums = createContraction(
      op, parts, single, [&](ImplicitLocOpBuilder &body, ValueRange elements) {
        return Results{exponentOffset({body, elements[1]}, hasRegion),
                       elements[0]};
      });
  return {{{sums.getResult(0), column}, {sums.getResult(1), column}}};
}

bool hasNoScores(const Geometry &geometry) {
  return geometry.batch * geometry.queries == 0 || geometry.keys == 0;
}

} // namespace

Results lower(AttentionOp op) {
  Geometry geometry(op.getQ(), op.getK(), op.getPages());
  if (hasNoScores(geometry))
    return {filled(op, op.getO(), 0), filled(op, op.getLse(), -INFINITY)};

  SmallVector<Input, 0> inputs = {{op.getQ(), geometry.byQuery(op.getQ())},
                                  {op.getK(), geometry.byKey(op.getK())},
                                  {op.getV(), geometry.byKey(op.getV())}};
  if (op.getLengths())
    inputs.push_back({op.getLengths(), geometry.ofLengths(op.getLengths())});
  if (op.getPages())
    inputs.push_back({op.getPages(), geometry.ofPages()});
  SmallVector<Input, 0> outputs = {{op.getO(), geometry.byQuery(op.getO())}};
  if (!op.getLse().use_empty())
    outputs.push_back({op.getLse(), geometry.byQuery(op.getLse())});
  AttendOp kernel =
      createKernel(op, geometry, Attended::Forward, inputs, outputs);
  kernel.setLengths(bool(op.getLengths()));
  kernel.setPaged(bool(op.getPages()));
  return {kernel.getResults().front(), kernel.getResults().back()};
}

Results lower(AttentionBackwardOp op) {
  Geometry geometry(op.getQ(), op.getK(), {});
  if (hasNoScores(geometry))
    return llvm::map_to_vector<3>(op.getResults(), [&](Value gradient) {
      return filled(op, gradient, 0);
    });

  Input dq = {op.getDq(), geometry.byQuery(op.getDq())},
        dk = {op.getDk(), geometry.byKey(op.getDk())},
        dv = {op.getDv(), geometry.byKey(op.getDv())};
  SmallVector<Input, 0> inputs = {
      {op.getQ(), geometry.byQuery(op.getQ())},
      {op.getK(), geometry.byKey(op.getK())},
      {op.getV(), geometry.byKey(op.getV())},
      {op.getGradient(), geometry.byQuery(op.getGradient())}};
  // Only a kernel's simplified score tells whether it keeps a region.
  AttendOp trial = createKernel(op, geometry, Attended::Dq, inputs, dq);
  bool hasRegion = !trial.getScore().empty();
  trial.erase();
  llvm::append_range(inputs, prepareRows(op, geometry, hasRegion));

  Results results;
  auto add = [&](Attended kind, ArrayRef<Input> outputs) {
    AttendOp kernel = createKernel(op, geometry, kind, inputs, outputs);
    if (hasRegion)
      yieldSlope(kernel.getScore().front());
    llvm::append_range(results, kernel.getResults());
  };
  add(Attended::Dq, dq);
  // Beyond this, a thread cannot hold the accumulators of both.
  constexpr int64_t widestTogether = 320;
  Size width = (SizeSum(dk.view.size(Cols)) + dv.view.size(Cols)).asExtent();
  if (width.staticValue() <= widestTogether && !op.getDk().use_empty() &&
      !op.getDv().use_empty()) {
    add(Attended::Dkv, {dk, dv});
  } else {
    add(Attended::Dk, dk);
    add(Attended::Dv, dv);
  }
  return results;
}

} // namespace gemcut::ir
