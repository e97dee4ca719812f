// Places the ops that no epilogue took: in a prologue, or in a contraction of
// their own.

#include "Fusion.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::fusion {

using Input = ContractionParts::Input;

/// `views` has one for each of the expression's inputs, of which `source` is
/// the operand's.
static Value buildPrologue(Operation *before, const Expression &expression,
                           ArrayRef<View> views, size_t source, Type element) {
  SmallVector<Input, 0> prologueOperands;
  for (auto [number, input] : llvm::enumerate(expression.inputs()))
    if (number != source)
      prologueOperands.push_back({input.value, withoutMasks(views[number])});
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  PrologueOp op = createPrologue(builder, expression.inputs()[source].value,
                                 prologueOperands, element);
  SmallVector<Value> elements =
      ValueRange(startBody(builder, op.getBody(), op->getOperandTypes()));
  std::rotate(elements.begin(), elements.begin() + 1,
              elements.begin() + source + 1);
  YieldOp::create(builder, expression.evaluate(builder, elements));
  return op;
}

/// bf16 has the range of an E8M0 scale and the digits of every narrow float,
/// and faster matrix instructions than f32.
static void narrowBlockScaled(Value operand, const View &view) {
  auto prologue = cast<PrologueOp>(operand.getDefiningOp());
  int pack = packOf(elementTypeOf(prologue.getSource().getType()));
  // The verifier will say what is wrong with such a view.
  if (pack > 1 && !view.flattened().inPacks(pack, 1))
    return;
  const schedule::MatrixOperand read(view, operand, /*tf32=*/false);
  if (read.type != ElementType::F32 || !read.isBlockScaled())
    return;
  Type narrow = BFloat16Type::get(operand.getContext());
  read.prologue->front().getResult(0).setType(narrow);
  operand.setType(cast<ShapedType>(operand.getType()).clone(narrow));
}

bool fusePrologue(ContractOp op, unsigned operand) {
  Value value = op.getInputs()[operand];
  auto type = cast<ShapedType>(value.getType());
  Read whole{value, inOrder(type.getRank())};
  Expression expression;
  expression.addValue(whole);
  const Read *source =
      llvm::find_if(expression.inputs(), [&](const Read &input) {
        return input.dimensions == whole.dimensions &&
               input.value.getType() ==
                   type.clone(getElementTypeOrSelf(input.value));
      });
  if (source == expression.inputs().end() ||
      !llvm::all_of(expression.inputs(), [](const Read &input) {
        return isElementType(getElementTypeOrSelf(input.value));
      }))
    return false;

  SmallVector<View, 2> views;
  View view = viewsIn(op.getFactorViews())[operand];
  for (const Read &input : expression.inputs()) {
    std::optional<View> found =
        &input == source ? view : redirect(view, type, input);
    if (!found)
      return false;
    views.push_back(*found);
  }
  op.getInputsMutable()[operand].set(
      buildPrologue(op, expression, views, source - expression.inputs().begin(),
                    type.getElementType()));
  if (op.getInputs().size() == 2 && !op.getTf32() &&
      isNarrowFloat(getElementTypeOrSelf(source->value)))
    narrowBlockScaled(op.getInputs()[operand], view);
  return true;
}

Space::Space(Operation *op, const std::array<Dimensions, 3> &groups,
             ArrayRef<Size> sizes) {
  blank.alignment = alignmentOf(op->getParentOp());
  for (Group group : allGroups)
    for (int dimension : groups[group]) {
      blank.extents[group].push_back(sizes[dimension]);
      digits.push_back(dimension);
    }
}

View Space::viewOf(const Read &read) const {
  View view = blank;
  auto type = cast<ShapedType>(read.value.getType());
  for (auto [dimension, size, stride] :
       llvm::zip(read.dimensions, sizesOf(type), stridesOf(type))) {
    view.axes.push_back({{}, 0, size, stride});
    for (int digit : digits)
      view.axes.back().coefficients.push_back(digit == dimension ? 1 : 0);
  }
  return view;
}

Dimensions byStride(const Read &read) {
  Sizes strides = stridesOf(read.value.getType());
  Dimensions order = inOrder(strides.size());
  llvm::stable_sort(order, [&](int left, int right) {
    return strides[left].estimate() > strides[right].estimate();
  });
  for (int &dimension : order)
    dimension = read.dimensions[dimension];
  return order;
}

bool hasStorableElements(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return isStoredType(element) && !isCode(elementTypeOf(element));
}

void requireStorable(Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  auto refuse = [&](StringRef reason) {
    std::string message;
    llvm::raw_string_ostream(message) << type << " must be stored, " << reason;
    throw Refusal(tensor.getLoc(), message);
  };
  if (!hasStorableElements(tensor))
    refuse("and no buffer holds such elements");
  if (spanOf(type) == 0 || !isStrided(type))
    return;
  Integers strides = staticValuesOf(stridesOf(type));
  int64_t reach = 0;
  Dimensions order = byStride({tensor, inOrder(type.getRank())});
  for (int dimension : llvm::reverse(order)) {
    int64_t steps = type.getDimSize(dimension) - 1;
    if (steps > 0 && strides[dimension] <= reach)
      refuse("and each stride must then step over all shorter dimensions");
    reach += steps * strides[dimension];
  }
}

ContractOp createElementwise(Operation *before, ContractionParts parts,
                             const Expression &expression, const Space &space) {
  for (const Read &input : expression.inputs())
    parts.epilogueOperands.push_back({input.value, space.viewOf(input)});
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  ContractOp op = parts.create(builder, builder.getLoc());
  // The type of the unused accumulator tells schedules how wide the values are.
  bool isDouble =
      llvm::any_of(expression.steps(), [](const Expression::Step &step) {
        return step.reducesRow &&
               getElementTypeOrSelf(step.result.value).isF64();
      });
  SmallVector<Type> types = {isDouble ? builder.getF64Type()
                                      : builder.getF32Type()};
  llvm::append_range(types, op.getEpilogueOperands().getTypes());
  ValueRange elements = startBody(builder, op.getEpilogue(), types);
  YieldOp::create(builder, expression.evaluate(builder, elements.drop_front()));
  return op;
}

void store(OpResult value) {
  Expression expression;
  store(value, expression);
}

ContractOp store(OpResult value, Expression &expression) {
  auto type = cast<ShapedType>(value.getType());
  SmallVector<Read> results = {{value, inOrder(type.getRank())}};
  std::array<Dimensions, 3> groups = {Dimensions(), byStride(results[0])};
  if (type.getRank() > 0)
    groups[Cols] = {groups[Rows].pop_back_val()};
  Space space(value.getOwner(), groups, sizesOf(type));

  // After an update in place, it would be too late to compute these.
  LoopNest nest(value.getOwner());
  for (OpResult other : nest.op->getResults())
    if (other != value && !other.use_empty() && hasStorableElements(other))
      results.push_back(
          nest.written(other.getResultNumber(), nest.loopsFor(results[0])));
  SmallVector<Value> destinations =
      putUpdatesFirst(results, destinationOf, expression);

  ContractionParts parts;
  for (auto [result, destination] : llvm::zip(results, destinations)) {
    requireStorable(result.value);
    expression.addValue(result);
    parts.outputs.push_back(
        {result.value.getType(), space.viewOf(result), destination});
  }
  ContractOp op = createElementwise(value.getOwner(), parts, expression, space);
  for (auto [result, stored] : llvm::zip(results, op.getResults()))
    result.value.replaceAllUsesWith(stored);
  return op;
}

ContractOp finishReduction(const LoopNest &nest, ArrayRef<Input> operand,
                           const View &output) {
  Value result = nest.op->getResult(0);
  Type wide = cast<ShapedType>(result.getType()).clone(accumulatorTypeOf(nest));
  ContractionParts parts;
  parts.operands.assign(operand);
  parts.outputs = {{wide, output}};
  parts.combiner = nest.combiner().value();
  ImplicitLocOpBuilder builder(result.getLoc(), nest.op);
  ContractOp op = parts.create(builder, result.getLoc());
  YieldOp::create(builder, startBody(builder, op.getEpilogue(), wide));
  requireStorable(op.getResult(0));

  // These become its epilogue.
  builder.setInsertionPoint(nest.op);
  Value total = combine(builder, parts.combiner, op.getResult(0),
                        resize(builder, nest.initialValue(), wide));
  result.replaceAllUsesWith(resize(builder, total, result.getType()));
  return op;
}

ContractOp reduceAlone(const LoopNest &nest) {
  Sizes sizes = nest.loopSizes();
  Dimensions loops = inOrder(sizes.size());
  Read result = nest.written(0, loops);
  Expression expression;
  expression.addReduction(nest, loops);
  if (expression.inputs().empty())
    throw Error(ErrorKind::BadInput, "it reduces only constants");
  const Read *source = llvm::max_element(
      expression.inputs(), [](const Read &left, const Read &right) {
        return productOf(sizesOf(left.value.getType())).estimate() <
               productOf(sizesOf(right.value.getType())).estimate();
      });

  SetVector<int> order(llvm::from_range, byStride(*source));
  order.insert_range(loops);
  order.remove(Read::fixed);
  Dimensions kept, reduced;
  for (int loop : order)
    (llvm::is_contained(result.dimensions, loop) ? kept : reduced)
        .push_back(loop);
  View output = Space(nest.op, {kept, {}, {}}, sizes).viewOf(result);
  if (llvm::is_contained(sizes, 0))
    return finishReduction(nest, {}, output);

  Space space(nest.op, {kept, {}, reduced}, sizes);
  auto views =
      llvm::map_to_vector<2>(expression.inputs(), [&](const Read &input) {
        return space.viewOf(input);
      });
  size_t number = source - expression.inputs().begin();
  return finishReduction(nest,
                         {{buildPrologue(nest.op, expression, views, number,
                                         accumulatorTypeOf(nest)),
                           views[number]}},
                         output);
}

} // namespace gemcut::fusion
