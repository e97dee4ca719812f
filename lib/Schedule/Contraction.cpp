#include "gemcut/Schedule/Contraction.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

Operand::Operand(const View &view, Type type)
    : elementType(getElementTypeOrSelf(type)),
      elementBytes(elementBytesOf(type)) {
  setView(view);
}

Operand::Operand(const View &view, Value buffer)
    : Operand(view, buffer.getType()) {
  this->buffer = buffer;
  isConstant = ir::isConstant(buffer);
}

void Operand::setView(View given) {
  view = std::move(given);
  flat = view.flattened();
  contiguous =
      flat.innerDistance(Rows) < flat.innerDistance(Cols) ? Rows : Cols;
}

void Operand::setVariant(const SizeVariant &variant) {
  if (view.isStatic())
    return;
  if (!variant)
    throwBadInput("has symbols, and its module no ", variantAttrName.str());
  isKnownWide = variant.takesAnySize;
}

std::optional<View> Operand::withDigits(Group group,
                                        const Sizes &digits) const {
  if (std::optional<View> own = view.withDigits(group, digits))
    return own;
  // A flattened view's masks let it reach outside the buffer.
  if (flat.axes.size() > flat.numDigits() || !view.terms.empty())
    return std::nullopt;
  return flat.withDigits(group, digits);
}

std::optional<View> Operand::byBlocks() const {
  if (flat.extents[Cols].size() != 2 || flat.repeatsAlong(Cols) == 1 ||
      flat.axes.size() != flat.numDigits())
    return std::nullopt;
  View blocks = flat;
  blocks.extents[Cols].pop_back();
  blocks.axes.pop_back();
  for (Axis &axis : blocks.axes)
    axis.coefficients.pop_back();
  return blocks;
}

double Operand::footprintBytes(ArrayRef<int64_t> sizes) const {
  if (isOnChip)
    return 0;
  double elements = 1;
  for (Group group : allGroups)
    elements *= static_cast<double>(flat.size(group).evaluate(sizes));
  SizeSum span = view.span();
  auto reached = static_cast<double>(span.constantTerm());
  for (const Size &term : span.symbolicTerms())
    reached += static_cast<double>(term.evaluate(sizes));
  return std::min(elements, reached) * static_cast<double>(elementBytes);
}

bool Operand::isWide(const Triple &tile) const {
  if (isKnownWide)
    return *isKnownWide;
  View covering = flat.covering(tile);
  int64_t low = covering.originOffset().staticValue(), high = low, largest = 0;
  for (unsigned digit : llvm::seq(covering.numDigits())) {
    int64_t reach = covering.strideOf(digit).staticValue() *
                    (covering.extent(digit).staticValue() - 1);
    (reach < 0 ? low : high) += reach;
  }
  for (Group group : allGroups)
    largest = std::max(largest, covering.size(group).staticValue());
  largest = std::max(largest, (std::max(high, view.span().staticValue()) -
                               std::min<int64_t>(0, low)) *
                                  elementBytes);
  for (const Axis &axis : covering.axes) {
    if (!covering.needsCheck(axis))
      continue;
    Interval range = covering.rangeOf(axis);
    low = range.low.staticValue();
    high = range.high.staticValue();
    largest = std::max({largest, axis.size.staticValue(), high - low,
                        std::abs(low), std::abs(high)});
  }
  return largest > narrowLimit;
}

static Value sourceOf(Value value) {
  auto prologue = value.getDefiningOp<PrologueOp>();
  return prologue ? prologue.getSource() : value;
}

MatrixOperand::MatrixOperand(const View &elements, Value value, bool tf32)
    : Operand(elements, sourceOf(value)), sizes(flat.sizes()),
      storedType(elementTypeOf(elementType, tf32)),
      type(elementTypeOf(value.getType(), tf32)) {
  if (auto op = value.getDefiningOp<PrologueOp>()) {
    prologue = &op.getBody().front();
    for (auto [input, inputView] :
         llvm::zip(op.getPrologueOperands(), viewsIn(op.getExtraViewsAttr())))
      prologueOperands.emplace_back(inputView, input);
    isInterleaved = op.getInterleaved();
    isInPieces = op.getPieces();
    // That keeps TMA and wide runs from crossing what an index decides.
    limited[Batch] = isGathered = op.getGathers();
    if (isGathered && prologueOperands.size() == 1 &&
        prologue->back().getOperand(0) == prologue->getArgument(0))
      prologue = nullptr;
  }
  if (int pack = packOf(storedType); pack > 1) {
    contiguous = flat.strideOf(flat.innerDigit(Cols)) == 1 ? Cols : Rows;
    view = flat = flat.inPacks(pack, bytesFor(storedType, pack)).value();
    elementType = IntegerType::get(value.getContext(), 8);
  }
}

bool MatrixOperand::isBlockScaled() const {
  if (isGathered || prologueOperands.size() != 1 ||
      prologue->getOperations().size() != 2)
    return false;
  Operation &step = prologue->front();
  return isa<arith::ScalingExtFOp>(step) &&
         llvm::equal(step.getOperands(), prologue->getArguments()) &&
         llvm::equal(prologue->back().getOperands(), step.getResults()) &&
         isa<Float8E8M0FNUType>(prologueOperands[0].elementType) &&
         prologueOperands[0].flat.repeatsAlong(Cols) == scaleBlock;
}

int64_t MatrixOperand::scaledRun() const {
  if (isGathered || prologueOperands.size() != 1 || bitsOf(storedType) > 8 ||
      !view.terms.empty())
    return 0;
  auto product = prologue->back().getOperand(0).getDefiningOp<arith::MulFOp>();
  const Operand &scales = prologueOperands[0];
  if (!product || !product.getType().isF32() || scales.view.span() == 1 ||
      !isa<Float16Type, BFloat16Type, Float32Type>(scales.elementType))
    return 0;
  auto widens = [&](Operation *step) {
    return isa_and_present<arith::ExtFOp>(step) ||
           (isUnsigned(storedType)
                ? isa_and_present<arith::ExtUIOp, arith::UIToFPOp>(step)
                : isa_and_present<arith::ExtSIOp, arith::SIToFPOp>(step));
  };
  SmallVector<Value, 2> factors = product->getOperands();
  for (Value &factor : factors)
    while (widens(factor.getDefiningOp()) &&
           factor.getType().getIntOrFloatBitWidth() > 8)
      factor = factor.getDefiningOp()->getOperand(0);
  if (!std::ranges::is_permutation(
          factors, SmallVector<Value, 2>(ValueRange(prologue->getArguments()))))
    return 0;
  constexpr int64_t longest = 1024;
  return scales.flat.broadcasts(Cols)
             ? longest
             : std::gcd(scales.flat.repeatsAlong(Cols), longest);
}

Value MatrixOperand::codeAsFloat() const {
  if (!prologue || isGathered)
    return {};
  if (Value code = prologue->getArgument(0); isFp8(storedType))
    return code.hasOneUse() && isa<arith::ExtFOp>(*code.user_begin())
               ? code.user_begin()->getResult(0)
               : Value();
  if (!isInteger(storedType) || bitsOf(storedType) > 8)
    return {};
  bool isFirst = true, hasSign = false;
  for (Value code = prologue->getArgument(0); code.hasOneUse();) {
    Operation *user = *code.user_begin();
    bool isSigned = isa<arith::ExtSIOp, arith::SIToFPOp>(user);
    if (!isSigned && (hasSign || !isa<arith::ExtUIOp, arith::UIToFPOp>(user)))
      break;
    hasSign |= std::exchange(isFirst, false) && isSigned;
    code = user->getResult(0);
    if (isa<FloatType>(code.getType()))
      return code;
  }
  return {};
}

bool MatrixOperand::keepsZero() const {
  if (!prologue || isInPieces || isBlockScaled())
    return true;
  return prologueOperands.empty() &&
         llvm::all_of(prologue->without_terminator(), [](Operation &step) {
           return isa<arith::ExtFOp, arith::TruncFOp, arith::ExtSIOp,
                      arith::SIToFPOp>(step);
         });
}

Contraction::Contraction(ContractOp op)
    : combiner(op.getCombiner()), slices(static_cast<int64_t>(op.getSlices())),
      grouped(op.getGrouped()), repacked(op.getRepacked()),
      paired(op.getPaired()) {
  addOperands(op.getInputs(), op.getFactorViews(), op.getTf32());
  // Beside bf16, f16 is widened to f32, which loses nothing.
  bool hasBf16 = llvm::any_of(operands, [](const MatrixOperand &operand) {
    return operand.type == ElementType::BF16;
  });
  Repack copied = repacked && op.getScheduleAttr()
                      ? op.getScheduleAttr().getValue().repack
                      : Repack::None;
  for (auto [number, operand] : llvm::enumerate(operands)) {
    operand.keepsSubnormals = op.getKeepSubnormals() && !hasBf16;
    operand.isRounded = (llvm::to_underlying(copied) >> number & 1) != 0;
  }
  addEpilogue(op.getEpilogue().front(), op.getEpilogueOperands(),
              op.getExtraViewsAttr(), op.getOutputs(), op.getViews(),
              op.getFoldsAttr());
  setLimits(op.getSizes(), op.getLimits());
  setVariant(SizeVariant::of(op));
}

static void forEachOperand(Contraction &contraction,
                           function_ref<void(Operand &)> visit) {
  for (MatrixOperand &operand : contraction.operands) {
    visit(operand);
    llvm::for_each(operand.prologueOperands, visit);
  }
  llvm::for_each(contraction.epilogueOperands, visit);
  llvm::for_each(contraction.outputs, visit);
}

void Contraction::setVariant(SizeVariant given) {
  variant = std::move(given);
  forEachOperand(*this, [&](Operand &operand) { operand.setVariant(variant); });
}

Contraction Contraction::atHints(bool unaligned) const {
  Contraction typical = *this;
  typical.variant = {};
  typical.isAtHints = true;
  auto valueOf = [&](const Formula &symbol) {
    return symbol.evaluate(variant.hints) | (unaligned ? 1 : 0);
  };
  forEachOperand(typical, [&](Operand &operand) {
    operand.view = operand.view.withSymbols(valueOf);
    if (std::optional<std::string> fault = operand.view.findFault())
      throwBadInput("is too large at its hints: ", *fault);
    operand.flat = operand.view.flattened();
  });
  for (MatrixOperand &operand : typical.operands)
    for (Size &size : operand.sizes)
      size = size.mapSymbols(
          [&](const Formula &symbol) -> Size { return valueOf(symbol); });
  return typical;
}

void Contraction::addOperands(ValueRange values, ArrayAttr views, bool tf32) {
  for (auto [operand, view] : llvm::zip(values, viewsIn(views)))
    operands.emplace_back(view, operand, tf32);
}

void Contraction::addEpilogue(Block &body, ValueRange inputs,
                              ArrayAttr inputViews, ValueRange targets,
                              ArrayAttr views, ArrayAttr reductions) {
  accumulatorType = body.getArgument(0).getType();
  epilogueOps = llvm::count_if(body.without_terminator(), [](Operation &step) {
    return step.getNumOperands() > 0;
  });
  for (ReduceRowOp reduction : body.getOps<ReduceRowOp>()) {
    ++rowReductions;
    rowReductionBytes =
        std::max(rowReductionBytes, elementBytesOf(reduction.getType()));
  }
  for (auto [operand, view] : llvm::zip(inputs, viewsIn(inputViews)))
    epilogueOperands.emplace_back(view, operand);
  for (auto [target, view] : llvm::zip(targets, viewsIn(views)))
    outputs.emplace_back(view, target);
  if (reductions)
    for (auto [output, reduction] :
         llvm::zip(llvm::reverse(outputs), llvm::reverse(reductions)))
      output.reduction = cast<ReductionAttr>(reduction);
}

void Contraction::setLimits(Value buffer, Limits which) {
  sizes = buffer;
  limits = which;
  // Spare rows of an operand may be read, since their accumulators are never
  // stored.
  for (MatrixOperand &operand : operands)
    operand.limited[Cols] = limitsSize(limits, K);
  for (Output &output : outputs)
    output.limited = limitedGroupsOf(limits);
}

std::array<bool, 3> limitedGroupsOf(Limits limits) {
  auto ends = [&](Dim dim) {
    return limitsSize(limits, dim) || raggedDimOf(limits) == dim;
  };
  return {false, ends(M), ends(N)};
}

int64_t Contraction::raggedAlignment() const {
  if (operands.empty())
    return 1;
  auto runsAlongRows = [](const Operand &operand) {
    return operand.flat.innerDistance(Rows) == 1;
  };
  if (raggedDim() != N)
    return runsAlongRows(operands[0]) ||
                   llvm::any_of(operands[0].prologueOperands, runsAlongRows)
               ? 16
               : 1;
  // A thread's runs along the columns must be aligned too.
  return runsAlongRows(operands[1]) ||
                 llvm::any_of(operands[1].prologueOperands, runsAlongRows) ||
                 llvm::any_of(epilogueOperands,
                              [](const Operand &operand) {
                                return operand.vectorWidth(Cols) > 1;
                              })
             ? 16
             : 1;
}

Contraction Contraction::partialSums(int64_t count) const {
  SizeShape all = shape();
  Contraction partial = *this;
  partial.epilogueOperands.clear();
  partial.epilogueOps = 0;
  partial.slices = count;
  partial.outputs = {
      Output(View::packed({Sizes{count, all[B]}, {all[M]}, {all[N]}}),
             accumulatorType)};
  if (variant)
    partial.setVariant(variant);
  return partial;
}

SizeShape Contraction::shape() const {
  const View &flat = output().flat;
  return {flat.size(Batch) / slices, flat.size(Rows), flat.size(Cols),
          operands.empty() ? 0 : operands[0].sizes[Cols]};
}

Shape Contraction::staticShape() const {
  SizeShape sizes = shape();
  return {sizes[B].staticValue(), sizes[M].staticValue(),
          sizes[N].staticValue(), sizes[K].staticValue()};
}

std::array<Dim, 4> Contraction::contiguityOrder() const {
  SmallVector<std::pair<const Operand *, std::array<Dim, 3>>, 3> all;
  for (auto [number, operand] : llvm::enumerate(operands))
    all.emplace_back(&operand, dimsOfOperand(number));
  for (const Output &result : outputs)
    all.emplace_back(&result, dimsOfOutput);
  for (const Operand &operand : epilogueOperands)
    if (operand.isFullSize())
      all.emplace_back(&operand, dimsOfOutput);
  // A copy that narrows its elements still follows what it writes: scattered
  // stores cost more than scattered loads.
  auto weight = [&](const Operand *operand) {
    return operand->footprintBytes(variant.hints) /
           static_cast<double>(operands.empty() ? operand->elementBytes : 1);
  };
  llvm::stable_sort(all, [&](const auto &left, const auto &right) {
    return weight(left.first) > weight(right.first);
  });

  // Each dimension is ranked in the largest operand that has it.
  auto rank = [&](Dim dim) -> std::pair<size_t, int64_t> {
    for (auto [position, entry] : llvm::enumerate(all))
      for (Group group : allGroups)
        if (entry.second[group] == dim &&
            entry.first->flat.size(group).estimate() > 1)
          return {position, entry.first->flat.innerDistance(group)};
    return {all.size(), 0};
  };
  std::array<Dim, 4> order = {N, M, B, K};
  llvm::stable_sort(
      order, [&](Dim left, Dim right) { return rank(left) < rank(right); });
  return order;
}

std::array<Dim, 3> dimsOfOperand(unsigned side) {
  return {B, side == 0 ? M : N, K};
}

} // namespace gemcut::schedule
