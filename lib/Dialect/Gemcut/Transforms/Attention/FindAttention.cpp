// Replaces two GEMMs around a softmax by one gemcut.attend, and lets each such
// op write where its results' reshapes, transposes and casts would.

#include "../Fuse/Expression.h"
#include "Scalarizer.h"
#include "Softmax.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"
#include "gemcut/Passes.h"
#include "gemcut/Support/Constraints.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <queue>

namespace gemcut {
#define GEN_PASS_DEF_FINDATTENTION
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut::ir;
using gemcut::fusion::LoopNest;
using gemcut::views::Input;

namespace gemcut {
namespace {

bool holdsFloats(Value tensor) {
  Type type = getElementTypeOrSelf(tensor);
  return type.isF16() || type.isBF16() || type.isF32();
}

bool isPlainGemm(ContractOp op) {
  ContractionParts parts(op);
  auto isWhole = [](const Input &operand) {
    return holdsFloats(operand.tensor) && operand.view.terms.empty();
  };
  if (parts.operands.size() != 2 || parts.outputs.size() != 1 || isEmpty(op))
    return false;
  const ContractionParts::Output &output = parts.outputs[0];
  return llvm::all_of(parts.operands, isWhole) &&
         getElementTypeOrSelf(op.getInputs()[0]) ==
             getElementTypeOrSelf(op.getInputs()[1]) &&
         holdsFloats(op.getResult(0)) && !output.into && !output.reduction &&
         !parts.sizes && !parts.tf32 && !parts.keepSubnormals &&
         !parts.grouped && !parts.schedule;
}

/// The one op that uses `input`'s tensor, and the same elements in its result,
/// if it is a reshape, or elementwise and broadcasts none of them.
std::optional<Input> follow(const Input &input) {
  if (!input.tensor.hasOneUse() || !views::isPlain(input.tensor))
    return std::nullopt;
  Operation *user = *input.tensor.user_begin();
  if (user->getNumResults() != 1 ||
      !isa<RankedTensorType>(user->getResultTypes()[0]) ||
      !hasKnownSizes(cast<ShapedType>(user->getResultTypes()[0])))
    return std::nullopt;
  Value result = user->getResult(0);
  auto from = cast<ShapedType>(input.tensor.getType()),
       to = cast<ShapedType>(result.getType());
  std::optional<View> view =
      views::reshape(input.view, from, views::isReshape(user) ? to : from);
  if (!view || view->findFault())
    return std::nullopt;
  if (views::isReshape(user))
    return Input{result, *view};

  LoopNest nest(user);
  if (!LoopNest::classof(user) || nest.findFault() || nest.combiner())
    return std::nullopt;
  fusion::Dimensions order = fusion::inOrder(to.getRank());
  SmallVector<fusion::Read> reads = nest.reads(nest.loopsFor({result, order}));
  const auto *read = llvm::find_if(reads, [&](const fusion::Read &each) {
    return each.value == input.tensor;
  });
  if (read == reads.end())
    return std::nullopt;
  SmallVector<Axis, 4> axes;
  for (auto [dimension, size, stride] :
       llvm::zip(order, sizesOf(to), stridesOf(to))) {
    size_t count = llvm::count(read->dimensions, dimension);
    if (count > 1 || (count == 0 && size != 1))
      return std::nullopt;
    axes.push_back(count == 0
                       ? Axis{Sizes(view->numDigits())}
                       : view->axes[llvm::find(read->dimensions, dimension) -
                                    read->dimensions.begin()]);
    axes.back().stride = stride;
    if (axes.back().size != size)
      return std::nullopt;
  }
  for (auto [dimension, size] : llvm::zip(read->dimensions, sizesOf(from)))
    if (dimension == fusion::Read::fixed && size != 1)
      return std::nullopt;
  llvm::append_range(axes, llvm::drop_begin(view->axes, from.getRank()));
  view->axes = axes;
  return Input{result, *view};
}

/// Whether `op` only moves the elements of one tensor, or changes their type.
bool onlyMoves(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return views::isReshape(op) || isa<arith::TruncFOp>(op);
  Value yielded = structured.getBlock()->back().getOperand(0);
  if (auto rounding = yielded.getDefiningOp<arith::TruncFOp>())
    yielded = rounding.getIn();
  auto element = dyn_cast<BlockArgument>(yielded);
  return element && element.getOwner() == structured.getBlock() &&
         LoopNest(op).reads(fusion::inOrder(structured.getNumLoops())).size() ==
             1;
}

void absorbUsers(AttendOp op) {
  SmallVector<View, 2> views = viewsIn(op.getViews());
  // lse stays in f32.
  for (auto [result, view] : llvm::zip(
           op.getResults().take_front(op.isForward() ? 1 : op.getNumResults()),
           views))
    while (std::optional<Input> next = follow({result, view})) {
      Operation *user = next->tensor.getDefiningOp();
      if (!onlyMoves(user) || !holdsFloats(next->tensor))
        break;
      result.setType(next->tensor.getType());
      view = next->view;
      next->tensor.replaceAllUsesWith(result);
      user->erase();
    }
  op.setViewsAttr(getViewsAttr(op.getContext(), views));
}

/// Two GEMMs, and the ops between them.
class Candidate {
public:
  /// Finds the second GEMM, if all that follows from `first` leads to one.
  bool trace(ContractOp first);
  bool fuse();

private:
  /// Sets `output`.
  std::optional<softmax::Scaled> findScores(Scalarizer &scalars, Value weight);
  bool matchTypes();
  void replace(Scalarizer &scalars);

  ContractOp first, second;
  llvm::SmallPtrSet<Operation *, 16> behind;
  /// The ops behind both GEMMs, such as a division by the weights' sum.
  SmallVector<Operation *> late;
  Input q, k, v, weights, output;
  /// Whether a row with no visible key gives zeros, and not NaN.
  bool isSafe = false;
};

/// PyTorch's decomposition keeps the weights in f32, and widens v. Its fused
/// kernels round the weights instead, as this one does.
bool Candidate::matchTypes() {
  Type type = getElementTypeOrSelf(first.getInputs()[0]);
  if (getElementTypeOrSelf(v.tensor) == type)
    return true;
  std::optional<Input> result = output;
  while (result && getElementTypeOrSelf(result->tensor).isF32())
    result = follow(*result);
  std::optional<views::Narrowed> narrow = views::beforeWidening(v);
  if (!result || getElementTypeOrSelf(result->tensor) != type || !narrow ||
      getElementTypeOrSelf(narrow->input.tensor) != type || narrow->factor != 1)
    return false;
  v = narrow->input;
  return true;
}

bool Candidate::trace(ContractOp start) {
  first = start;
  behind.insert(first);
  // Only the users of these can be behind it, or late.
  auto isLater = [](Operation *left, Operation *right) {
    return right->isBeforeInBlock(left);
  };
  std::priority_queue<Operation *, SmallVector<Operation *>, decltype(isLater)>
      open;
  llvm::SmallPtrSet<Operation *, 16> seen, afterwards;
  auto addUsers = [&](Operation *op) {
    for (Operation *user : op->getUsers())
      if (user = first->getBlock()->findAncestorOpInBlock(*user);
          seen.insert(user).second)
        open.push(user);
  };
  auto isOpen = [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return behind.contains(operand.getDefiningOp());
    });
  };
  constexpr size_t mostOps = 100;
  addUsers(first);
  for (size_t waiting = open.size(); waiting > 0;) {
    Operation *op = open.top();
    open.pop();
    auto countFrom = [&](const llvm::SmallPtrSetImpl<Operation *> &ops) {
      return llvm::count_if(op->getOperands(), [&](Value operand) {
        return ops.contains(operand.getDefiningOp());
      });
    };
    int64_t uses = countFrom(behind);
    if (countFrom(afterwards) > 0) {
      afterwards.insert(op);
      if (uses > 0)
        late.push_back(op);
    } else if (uses == 1 && !second && isa<ContractOp>(op)) {
      afterwards.insert(second = cast<ContractOp>(op));
    } else if (LoopNest::classof(op) || views::isReshape(op)) {
      behind.insert(op);
    } else {
      return false;
    }
    if (behind.size() + afterwards.size() > mostOps)
      return false;
    addUsers(op);
    waiting = llvm::count_if(seen, [&](Operation *user) {
      return op->isBeforeInBlock(user) && isOpen(user);
    });
  }
  auto takesPower = [](Operation *op) {
    return op
        ->walk([](Operation *step) {
          return isa<math::ExpOp, math::Exp2Op>(step) ? WalkResult::interrupt()
                                                      : WalkResult::advance();
        })
        .wasInterrupted();
  };
  if (!second || late.size() > 1 || !isPlainGemm(second) ||
      llvm::none_of(behind, takesPower))
    return false;

  ContractionParts parts(second);
  Block &epilogue = second.getEpilogue().front();
  bool isSwapped = !behind.contains(second.getInputs()[0].getDefiningOp());
  weights = parts.operands[isSwapped];
  v = parts.operands[!isSwapped];
  v.view = v.view.transposed();
  const View &written = parts.outputs[0].view;
  output = {second.getResult(0), isSwapped ? written.transposed() : written};
  return matchTypes() && parts.epilogueOperands.empty() &&
         softmax::withoutCasts(epilogue.back().getOperand(0)) ==
             epilogue.getArgument(0);
}

std::optional<softmax::Scaled> Candidate::findScores(Scalarizer &scalars,
                                                     Value weight) {
  if (Value unguarded = softmax::withoutGuard(weight)) {
    weight = unguarded;
    isSafe = true;
  }
  if (late.empty())
    return softmax::scoresOfWeight(weight);
  if (isSafe)
    return std::nullopt;
  Value sums = scalars.read(output);
  while (output.tensor.getDefiningOp() != late[0]) {
    std::optional<Input> next = follow(output);
    if (!next)
      return std::nullopt;
    output = *next;
    behind.insert(output.tensor.getDefiningOp());
  }
  Value quotient = scalars.read(output);
  if (!quotient || !holdsFloats(output.tensor) ||
      !softmax::normalizes(quotient, sums, weight))
    return std::nullopt;
  return softmax::scoresOfPower(weight);
}

bool Candidate::fuse() {
  Scalarizer scalars(first, behind, weights.view.size(Cols));
  Value weight = scalars.read(weights);
  std::optional<softmax::Scaled> scores =
      weight ? findScores(scalars, weight) : std::nullopt;
  if (!scores || !scalars.isSwapped)
    return false;
  ContractionParts parts(first);
  q = parts.operands[*scalars.isSwapped];
  k = parts.operands[!*scalars.isSwapped];
  for (const View &view : {q.view, v.view})
    if (!view.size(Cols).isStatic() ||
        view.size(Cols).staticValue() > largestHead ||
        view.size(Rows).coefficient() > longestSequence)
      return false;

  Block &body = scalars.region.front();
  ImplicitLocOpBuilder builder(first.getLoc(), first.getContext());
  builder.setInsertionPointToEnd(&body);
  Real score = {builder, resize(builder, scores->value, builder.getF32Type())};
  YieldOp::create(builder, (score * scores->factor).value);
  views::eraseDeadOps(body);
  if (llvm::any_of(body.without_terminator(), [](Operation &op) {
        return !isa<SizeOp>(op) &&
               !isa<arith::ArithDialect, math::MathDialect>(op.getDialect());
      }))
    return false;
  replace(scalars);
  return true;
}

void Candidate::replace(Scalarizer &scalars) {
  SmallVector<Input, 0> inputs = {q, k, v};
  Block &body = scalars.region.front();
  for (auto [leaf, element] :
       llvm::zip(scalars.leaves,
                 body.getArguments().drop_front(AttendOp::FirstElement)))
    if (!element.use_empty())
      inputs.push_back(leaf);
  body.eraseArguments([](BlockArgument element) {
    return element.getArgNumber() >= AttendOp::FirstElement &&
           element.use_empty();
  });

  ImplicitLocOpBuilder builder(second.getLoc(), output.tensor.getDefiningOp());
  AttendOp::Properties fields = {};
  fields.setKind(builder.getAttr<AttendedAttr>(Attended::Forward));
  fields.setInputViews(
      getViewsAttr(builder.getContext(),
                   llvm::map_to_vector<2>(inputs, std::mem_fn(&Input::view))));
  fields.setViews(getViewsAttr(builder.getContext(), output.view));
  fields.setScale(builder.getF64FloatAttr(1));
  fields.setHeads(builder.getI64IntegerAttr(1));
  auto op = AttendOp::create(
      builder, output.tensor.getType(),
      llvm::map_to_vector(inputs, std::mem_fn(&Input::tensor)), fields);
  op.setPlainSoftmax(!isSafe);
  op.getScore().takeBody(scalars.region);
  simplifyScore(op);
  // Scores that are only rounded and scaled need no region.
  if (!op.getScore().empty()) {
    OpOperand &yielded = body.back().getOpOperand(0);
    softmax::Scaled rest = softmax::withoutFactors(yielded.get());
    if (rest.value == body.getArgument(AttendOp::ScoreArgument) &&
        AttendOp::foldsScale(rest.factor)) {
      yielded.set(rest.value);
      op.setScale(APFloat(rest.factor));
      simplifyScore(op);
    }
  }
  views::readThrough(op);
  output.tensor.replaceAllUsesWith(op.getResult(0));
}

void findAttention(Block &block) {
  bool hasFused = false;
  for (auto op : block.getOps<ContractOp>())
    if (Candidate candidate;
        op.getInputs().size() == 2 && isPlainGemm(op) && candidate.trace(op))
      hasFused |= candidate.fuse();
  if (hasFused)
    views::eraseDeadOps(block);
  for (auto op : block.getOps<AttendOp>())
    absorbUsers(op);
}

struct FindAttentionPass : impl::FindAttentionBase<FindAttentionPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), [](Block &block) {
          findAttention(block);
          return success();
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace gemcut
