// Checks for attention, as a problem and as a kernel.

#include "Requirements.h"

#include "gemcut/Dialect/Gemcut/Verifiers.h"

using namespace mlir;

namespace gemcut::ir {

static ArrayRef<int64_t> shapeOf(Value tensor, int64_t rank,
                                 const Twine &name) {
  auto type = cast<RankedTensorType>(tensor.getType());
  requireEqual(type.getRank(), rank, "the rank of " + name);
  return type.getShape();
}

static void requireShape(Value tensor, ArrayRef<int64_t> shape, StringRef name,
                         bool isOutput = false) {
  constexpr std::array words = {"batch", "number of heads", "sequence length",
                                "head size"};
  for (auto [size, wanted, word] :
       llvm::zip(shapeOf(tensor, llvm::size(shape), name), shape, words))
    requireEqual(size, wanted, Twine("the ") + word + " of " + name);
  checkStrides(tensor, name, isOutput);
}

/// Checks q, k, v and the fields. `pages` may be null.
template <typename Op>
static AttentionSizes checkOperands(Op op, Value pages) {
  ArrayRef<int64_t> q = shapeOf(op.getQ(), 4, "q"),
                    k = shapeOf(op.getK(), 4, "k"),
                    v = shapeOf(op.getV(), 4, "v");
  AttentionSizes sizes = {q[0], q[1], k[1], q[2], k[2], q[3], v[3]};
  requireShape(op.getQ(), q, "q");
  int64_t entries = pages ? k[0] : q[0];
  requireShape(op.getK(), {entries, k[1], k[2], q[3]}, "k");
  requireShape(op.getV(), {entries, k[1], k[2], v[3]}, "v");
  if (pages) {
    ArrayRef<int64_t> table = shapeOf(pages, 2, "the table of pages");
    requireEqual(table[0], q[0], "the batch of the table of pages");
    checkStrides(pages, "the table of pages");
    require(k[0] > 0, "the pool needs a page");
    sizes.seqK *= table[1];
  }
  sizes.validate();

  validateAttentionType(elementOf(op.getQ()),
                        std::is_same_v<Op, AttentionBackwardOp>);
  require(elementOf(op.getK()) == elementOf(op.getQ()) &&
              elementOf(op.getV()) == elementOf(op.getQ()),
          "q, k and v must have one element type");
  auto valueOf = [](FloatAttr number) {
    return number ? std::optional(number.getValueAsDouble()) : std::nullopt;
  };
  validateScores(valueOf(op.getScaleAttr()), valueOf(op.getSoftcapAttr()),
                 op.getWindow().has_value(), op.getCausal().has_value());

  for (Value operand : op.getScoreOperands()) {
    std::array whole = {sizes.batch, sizes.heads, sizes.seqQ, sizes.seqK};
    require(
        llvm::equal(
            shapeOf(operand, 4, "a bias or mask"), whole,
            [](int64_t own, int64_t all) { return own == 1 || own == all; }),
        "each dimension of a bias or mask must be 1, or that of the scores, "
        "which are [batch, heads, queries, keys]");
    require(!isPacked(elementOf(operand)),
            "a bias or mask must have elements of whole bytes");
    checkStrides(operand, "a bias or mask");
  }
  return sizes;
}

static void checkForward(AttentionOp op) {
  require(op.getLengths() || !op.getPages(), "pages need lengths");
  AttentionSizes n = checkOperands(op, op.getPages());
  if (Value lengths = op.getLengths())
    requireShape(lengths, n.batch, "the lengths");
  requireShape(op.getO(), {n.batch, n.heads, n.seqQ, n.headDimV}, "o", true);
  requireShape(op.getLse(), {n.batch, n.heads, n.seqQ}, "lse", true);
  validateAttentionType(elementOf(op.getO()), /*isBackward=*/false);
}

static void checkBackward(AttentionBackwardOp op) {
  AttentionSizes n = checkOperands(op, {});
  std::array output = {n.batch, n.heads, n.seqQ, n.headDimV};
  requireShape(op.getO(), output, "o");
  requireShape(op.getGradient(), output, "the gradient of o");
  requireShape(op.getLse(), {n.batch, n.heads, n.seqQ}, "lse");
  validateAttentionType(elementOf(op.getO()), /*isBackward=*/true);
  require(elementOf(op.getGradient()) == elementOf(op.getQ()),
          "the gradient of o must have the element type of q");
  for (auto [gradient, primal, name] : llvm::zip(
           op.getResults(), op.getOperands(), std::array{"dq", "dk", "dv"})) {
    requireShape(gradient, cast<ShapedType>(primal.getType()).getShape(), name,
                 /*isOutput=*/true);
    validateAttentionType(elementOf(gradient), /*isBackward=*/true);
  }
}

/// Its functions are checked once gemcut-fuse has expanded them.
static LogicalResult verifyScore(Operation *op, ValueRange operands,
                                 size_t results) {
  Region &score = op->getRegion(0);
  if (score.empty())
    return operands.empty()
               ? success()
               : op->emitOpError("needs a region to use a bias or mask");
  Builder builder(op);
  SmallVector<Type> arguments(AttendOp::FirstElement, builder.getI32Type());
  arguments[AttendOp::ScoreArgument] = builder.getF32Type();
  for (Value operand : operands)
    arguments.push_back(getElementTypeOrSelf(operand));
  Block &body = score.front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  SmallVector<Type> yielded(results, builder.getF32Type());
  if (!llvm::equal(score.getArgumentTypes(), arguments) || !yield ||
      !llvm::equal(yield.getOperandTypes(), yielded))
    return op->emitOpError("needs a region that takes (")
           << arguments << ") and yields " << yielded;
  for (Operation &step : body.without_terminator())
    if (step.getNumResults() != 1 ||
        !step.getResult(0).getType().isIntOrFloat() ||
        !(isa<SizeOp>(step) ||
          llvm::is_contained<StringRef>({"arith", "math"},
                                        step.getName().getDialectNamespace())))
      return step.emitOpError("is not scalar arithmetic of one result, so it "
                              "cannot be part of a score");
  return success();
}

LogicalResult AttentionOp::verifyRegions() {
  return failure(failed(verifyStatic(*this, checkForward)) ||
                 failed(verifyScore(*this, getScoreOperands(), 1)));
}

LogicalResult AttentionBackwardOp::verifyRegions() {
  return failure(failed(verifyStatic(*this, checkBackward)) ||
                 failed(verifyScore(*this, getScoreOperands(), 1)));
}

/// The sizes that the view of each input, and then of each result, must have.
/// A backward kernel's lse and row sums may have further rows.
static SmallVector<SizeTriple> listSizes(AttendOp op, ArrayRef<View> inputs) {
  SizeTriple q = inputs[AttendOp::Q].sizes(), k = inputs[AttendOp::K].sizes();
  Size width = inputs[AttendOp::V].size(Cols);
  k[Cols] = q[Cols];
  SizeTriple v = {k[Batch], k[Rows], width}, o = {q[Batch], q[Rows], width};
  SmallVector<SizeTriple> all = {q, k, v};
  if (!op.isForward()) {
    Size rows = inputs[AttendOp::Lse].size(Rows);
    SizeTriple column = {
        q[Batch], isKnownAtMost(SizeSum(rows) + 1, q[Rows]) ? q[Rows] : rows,
        1};
    all.append({o, column, column});
  }
  if (op.getLengths())
    all.push_back({q[Batch], 1, 1});
  if (op.getPaged())
    all.push_back({k[Batch], k[Rows], 1});
  all.resize(inputs.size(), {q[Batch], q[Rows], k[Rows]});

  switch (op.getKind()) {
  case Attended::Forward:
    all.push_back(o);
    if (op.getNumResults() > 1)
      all.push_back({q[Batch], q[Rows], 1});
    break;
  case Attended::Dkv:
    all.append({k, v});
    break;
  default:
    all.push_back(op.getKind() == Attended::Dq   ? q
                  : op.getKind() == Attended::Dk ? k
                                                 : v);
  }
  for (SizeTriple &result : llvm::drop_begin(all, inputs.size()))
    result[Batch] *= static_cast<int64_t>(op.getSlices());
  return all;
}

static void checkKernel(AttendOp op) {
  SmallVector<View, 2> views = viewsIn(op.getInputViews());
  SmallVector<SizeTriple> wanted = listSizes(op, views);
  views.append(viewsIn(op.getViews()));
  require(
      llvm::equal(llvm::map_range(views, std::mem_fn(&View::sizes)), wanted),
      "its results, or the sizes of its views, do not suit its kind");

  const SizeTriple &q = wanted[AttendOp::Q], &v = wanted[AttendOp::V];
  for (const Size &size : llvm::concat<const Size>(q, v))
    require(size != 0, "it needs a query and a key");
  for (const Size &head : {q[Cols], v[Cols]}) {
    require(head.isStatic(), "its head sizes must be static");
    requireInRange("the head size", head.staticValue(), 1, largestHead);
  }
  for (const Size &rows : {q[Rows], v[Rows]})
    requireInRange("the sequence length", rows.coefficient(), 1,
                   longestSequence);
  auto packed = static_cast<int64_t>(op.getPacked());
  require(q[Batch].isMultipleOf(v[Batch]) && (q[Batch] / v[Batch]).isStatic() &&
              q[Rows].isMultipleOf(packed) &&
              (packed == 1 || q[Rows].isStatic()),
          "its queries must be whole groups of static size");
  for (IntegerAttr reach : {op.getBeforeAttr(), op.getAfterAttr()})
    if (reach)
      requireInRange("the reach of the mask", reach.getInt(),
                     -AttendOp::furthest, AttendOp::furthest);
  requireInRange("heads", op.getHeadsAttr().getInt(), 1, INT32_MAX);

  for (unsigned number : llvm::seq(op.getFirstScoreOperand())) {
    ElementType type = elementOf(op.getInputs()[number]);
    if (number >= op.getLengthsNumber())
      require(type == ElementType::I32, "lengths and pages must hold i32");
    else if (number >= AttendOp::Lse)
      require(type == ElementType::F32, "lse and the row sums must hold f32");
    else
      require(type == elementOf(op.getInputs()[0]),
              "its matrices must have one element type");
  }
  validateAttentionType(elementOf(op.getInputs()[0]), !op.isForward());
  for (Value result : op.getResults())
    validateAttentionType(elementOf(result), !op.isForward());
  require(op.isForward() || (!op.getLengths() && !op.getPaged()),
          "only fwd takes lengths and pages");
  double scale = op.getScale().convertToDouble();
  validateScalar("scale", scale, ElementType::F32);
  require(!op.getScore().empty() || AttendOp::foldsScale(scale),
          "it needs a region for this scale");
}

LogicalResult AttendOp::verifyRegions() {
  if (getInputs().size() < getFirstScoreOperand())
    return emitOpError("needs ") << getFirstScoreOperand() << " inputs";
  return failure(
      failed(verifyViews(*this, getInputs().getTypes(),
                         viewsIn(getInputViews()))) ||
      failed(verifyViews(*this, getResultTypes(), viewsIn(getViews()))) ||
      failed(reportErrors(*this,
                          [&] {
                            checkKernel(*this);
                            return success();
                          })) ||
      failed(verifyScore(*this, getInputs().drop_front(getFirstScoreOperand()),
                         isForward() ? 1 : 2)));
}

} // namespace gemcut::ir
