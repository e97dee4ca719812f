// Loop-invariant code motion, where the loop is the host's launches of a plan.

#include "Hoisting.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <map>

namespace gemcut {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;
using namespace gemcut::ir;
using namespace gemcut::hoisting;

namespace {

/// Adds a contraction of no operands, which stores `scalars` of another body.
/// `arguments` of that body are the elements of the epilogue operands.
ResultRange createMap(ImplicitLocOpBuilder builder,
                      const ContractionParts &parts, ValueRange arguments,
                      ValueRange scalars) {
  ContractOp op = parts.create(builder, builder.getLoc());
  SmallVector<Type> types = {builder.getF32Type()};
  llvm::append_range(types, arguments.getTypes());
  IRMapping mapping;
  mapping.map(arguments,
              startBody(builder, op.getEpilogue(), types).drop_front());
  YieldOp::create(builder, llvm::map_to_vector(scalars, [&](Value scalar) {
                    return recompute(builder, scalar, mapping);
                  }));
  return op.getResults();
}

/// For a static view.
bool findsEachElementOnce(const View &view) {
  SmallVector<std::pair<int64_t, int64_t>> digits;
  for (unsigned digit : llvm::seq(view.numDigits()))
    if (view.extent(digit) != 1)
      digits.emplace_back(std::abs(view.strideOf(digit).staticValue()),
                          view.extent(digit).staticValue());
  llvm::sort(digits);
  int64_t reach = 0;
  for (auto [stride, extent] : digits) {
    if (stride <= reach)
      return false;
    reach += stride * (extent - 1);
  }
  return true;
}

/// Stores what the operand's prologue gives, if that is no wider than its
/// source. The copy has the source's layout.
void foldPrologue(ContractOp op, OpOperand &operand, View view) {
  auto prologue = operand.get().getDefiningOp<PrologueOp>();
  if (!prologue || prologue.getGathers() || !isConstant(prologue) ||
      !view.isStatic() || !findsEachElementOnce(view) ||
      !prologue.getOps<SizeOp>().empty())
    return;
  ElementType from = elementTypeOf(prologue.getSource().getType());
  if (isPacked(from) ||
      bitsOf(elementTypeOf(prologue.getType())) > bitsOf(from))
    return;
  view.terms.clear();
  ContractionParts parts;
  parts.epilogueOperands = {{prologue.getSource(), view}};
  for (auto [tensor, own] : llvm::zip(prologue.getPrologueOperands(),
                                      viewsIn(prologue.getExtraViewsAttr()))) {
    if (own.sizes() != view.sizes())
      return;
    own.terms.clear();
    parts.epilogueOperands.push_back({tensor, own});
  }
  parts.outputs = {{prologue.getType(), view}};
  Block &body = prologue.getBody().front();
  operand.set(createMap(builderBefore(op), parts, body.getArguments(),
                        body.back().getOperands())[0]);
}

/// Stores what an epilogue computes from constants that are the same in each
/// row, or in each column.
class EpilogueFolder {
public:
  explicit EpilogueFolder(ContractOp op)
      : op(op), parts(op), body(op.getEpilogue().front()) {}

  void run();

private:
  /// A bit for each Group along which a constant differs.
  using Groups = unsigned;
  static constexpr Groups everywhere = 1 << Rows | 1 << Cols;

  /// Nothing for what is no constant, or differs everywhere.
  std::optional<Groups> groupsOf(Value scalar);
  bool isVector(Value scalar) { return groupsOf(scalar).has_value(); }
  /// The other operand of a step that scales or shifts it by a vector.
  Value transformedBy(Operation *step);
  void joinScalesAndShifts(Operation *last);
  bool isWorthStoring(Value scalar);
  void store(Groups groups, ValueRange scalars);

  ContractOp op;
  ContractionParts parts;
  Block &body;
  DenseMap<Value, std::optional<Groups>> known;
};

std::optional<EpilogueFolder::Groups> EpilogueFolder::groupsOf(Value scalar) {
  if (auto found = known.find(scalar); found != known.end())
    return found->second;
  Groups groups = 0;
  if (Operation *step = scalar.getDefiningOp()) {
    groups = isa<SizeOp>(step) ? everywhere : 0;
    for (Value operand : step->getOperands())
      groups |= groupsOf(operand).value_or(everywhere);
  } else if (unsigned number = cast<BlockArgument>(scalar).getArgNumber();
             number > 0 &&
             isConstant(parts.epilogueOperands[number - 1].tensor)) {
    View flat = parts.epilogueOperands[number - 1].view.flattened();
    for (Group group : allGroups)
      if (!flat.broadcasts(group))
        groups |= flat.size(group).isStatic() ? 1 << group : everywhere;
  } else {
    groups = everywhere;
  }
  return known[scalar] = (groups & everywhere) == everywhere
                             ? std::nullopt
                             : std::optional(groups);
}

Value EpilogueFolder::transformedBy(Operation *step) {
  if (!isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(step) ||
      !step->getResult(0).getType().isF32())
    return {};
  Value left = step->getOperand(0), right = step->getOperand(1);
  if (isVector(left) == isVector(right))
    return {};
  return isVector(right) ? left : isa<arith::SubFOp>(step) ? Value() : right;
}

void EpilogueFolder::joinScalesAndShifts(Operation *last) {
  SmallVector<std::pair<Operation *, Value>> steps;
  Value x = last->getResult(0);
  Groups groups = 0;
  while (Value inner = transformedBy(x.getDefiningOp())) {
    Operation *step = x.getDefiningOp();
    Value vector = step->getOperand(step->getOperand(0) == inner ? 1 : 0);
    groups |= groupsOf(vector).value_or(everywhere);
    if ((groups & everywhere) == everywhere || (step != last && !x.hasOneUse()))
      break;
    steps.emplace_back(step, vector);
    x = inner;
  }
  // Other runs are short already, and literals and scalars cost no loads.
  if (steps.size() < 3 || groups == 0)
    return;
  ImplicitLocOpBuilder builder(last->getLoc(), last);
  Value scale, shift;
  for (auto [step, vector] : llvm::reverse(steps)) {
    if (isa<arith::MulFOp>(step)) {
      scale = scale ? arith::MulFOp::create(builder, scale, vector) : vector;
      shift = shift ? arith::MulFOp::create(builder, shift, vector) : shift;
      continue;
    }
    if (isa<arith::SubFOp>(step))
      vector = arith::NegFOp::create(builder, vector);
    shift = shift ? arith::AddFOp::create(builder, shift, vector) : vector;
  }
  x = scale ? arith::MulFOp::create(builder, x, scale) : x;
  last->getResult(0).replaceAllUsesWith(
      shift ? arith::AddFOp::create(builder, x, shift) : x);
}

/// A conversion alone would cost as much to load as it does to repeat.
bool EpilogueFolder::isWorthStoring(Value scalar) {
  if (!isElementType(scalar.getType()) ||
      isPacked(elementTypeOf(scalar.getType())) ||
      groupsOf(scalar).value_or(0) == 0)
    return false;
  while (isa_and_present<CastOpInterface>(scalar.getDefiningOp()))
    scalar = scalar.getDefiningOp()->getOperand(0);
  return scalar.getDefiningOp() != nullptr;
}

void EpilogueFolder::store(Groups groups, ValueRange scalars) {
  SizeTriple sizes = parts.outputs[0].view.sizes();
  Compact compact(View{{Sizes{sizes[Batch]}, {sizes[Rows]}, {sizes[Cols]}}},
                  [&](unsigned group) { return (groups >> group & 1) != 0; });
  ContractionParts map;
  SmallVector<Value> arguments;
  for (auto [argument, operand] :
       llvm::zip(body.getArguments().drop_front(), parts.epilogueOperands)) {
    if (!isVector(argument) || (*groupsOf(argument) & ~groups) != 0)
      continue;
    View view = operand.view.flattened();
    for (Group group : allGroups)
      if ((groups >> group & 1) == 0)
        llvm::fill(view.extents[group], 1);
    llvm::erase_if(view.axes, [&](const Axis &axis) {
      return axis.stride == 0 && !view.needsCheck(axis);
    });
    map.epilogueOperands.push_back({operand.tensor, view});
    arguments.push_back(argument);
  }
  for (Value scalar : scalars)
    map.outputs.push_back({compact.typeOf(scalar.getType()), compact.own});
  ResultRange tensors = createMap(builderBefore(op), map, arguments, scalars);
  for (auto [scalar, tensor] : llvm::zip(scalars, tensors))
    scalar.replaceAllUsesWith(
        addEpilogueOperand(op, parts, {tensor, compact.spread}));
}

void EpilogueFolder::run() {
  if (llvm::none_of(op.getEpilogueOperands(), isConstant))
    return;
  DenseSet<Value> live(llvm::from_range, body.back().getOperands());
  std::map<Groups, SmallVector<Value>> stored;
  // Backwards, so that the longest run and the largest expression win.
  for (Operation *step = body.back().getPrevNode(); step;
       step = step->getPrevNode()) {
    Value scalar = step->getResult(0);
    if (!live.contains(scalar))
      continue;
    if (isWorthStoring(scalar)) {
      stored[groupsOf(scalar).value_or(0)].push_back(scalar);
      continue;
    }
    Operation *before = step->getPrevNode();
    joinScalesAndShifts(step);
    live.insert_range(step->getPrevNode() == before
                          ? ValueRange(step->getOperands())
                          : step->getPrevNode()->getResults());
  }
  for (const auto &[groups, scalars] : llvm::reverse(stored))
    store(groups, scalars);
  replaceAndTidy(op, parts);
}

LogicalResult foldConstants(Block &block) {
  if (llvm::none_of(block.getArguments(), isConstant) &&
      block.getOps<arith::ConstantOp>().empty())
    return success();
  for (ContractOp op : gemmsIn(block)) {
    for (auto [operand, view] :
         llvm::zip(op.getInputsMutable(), viewsIn(op.getFactorViews())))
      foldPrologue(op, operand, view);
    EpilogueFolder(op).run();
  }
  views::eraseDeadOps(block);
  return success();
}

struct FoldConstantsPass : gemcut::impl::FoldConstantsBase<FoldConstantsPass> {
  void runOnOperation() override {
    if (failed(forEachBody(getOperation(), foldConstants)))
      signalPassFailure();
  }
};

} // namespace
