// Names a kernel for what it computes: the operation, the type, the sizes, and
// the steps of the epilogue.

#include "Describe.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut {
namespace {

using schedule::Contraction;
using Words = SmallVector<std::string>;

/// Tells an origin from the names that a front end gives to locations.
constexpr StringLiteral originPrefix = "gemcut.";

StringRef originOf(ContractOp op) {
  auto named = dyn_cast<NameLoc>(op.getLoc());
  StringRef origin = named ? named.getName().strref() : "";
  return origin.consume_front(originPrefix) ? origin : "";
}

/// Whether a coordinate moves with both the row and k, as under a filter.
bool hasWindow(const schedule::MatrixOperand &operand) {
  const View &view = operand.view;
  return llvm::any_of(view.axes, [&](const ir::Axis &axis) {
    auto movesWith = [&](Group group) {
      return llvm::any_of(view.digitsOf(group), [&](unsigned digit) {
        return axis.coefficients[digit] != 0 && view.extent(digit) != 1;
      });
    };
    return axis.stride != 0 && (movesWith(Batch) || movesWith(Rows)) &&
           movesWith(Cols);
  });
}

std::string wordFor(Combiner combiner) {
  return combiner == Combiner::Add   ? "sum"
         : combiner == Combiner::Mul ? "product"
                                     : stringifyCombiner(combiner).str();
}

std::string gemmKindOf(ContractOp op, const Contraction &contraction) {
  if (originOf(op).starts_with("conv"))
    return originOf(op).str();
  if (llvm::any_of(contraction.operands, hasWindow))
    return "conv";
  if (contraction.grouped)
    return "grouped_gemm";
  // As BLAS spells the layouts, for row-major matrices.
  return std::string(contraction.isRagged() ? "ragged_gemm_" : "gemm_") +
         (contraction.operands[0].contiguous == Cols ? 'n' : 't') +
         (contraction.operands[1].contiguous == Cols ? 't' : 'n');
}

/// Whether the op that it came from says all there is to say.
bool isNamedByOrigin(ContractOp op) {
  return !originOf(op).empty() && !originOf(op).starts_with("conv");
}

std::string kindOf(ContractOp op, const Contraction &contraction) {
  if (contraction.operands.size() == 2)
    return gemmKindOf(op, contraction);
  if (isNamedByOrigin(op))
    return originOf(op).str();
  if (contraction.operands.size() == 1)
    return (hasWindow(contraction.operands[0]) ? "pool_" : "reduce_") +
           wordFor(contraction.combiner);
  if (contraction.rowReductions > 0)
    return "row_reduce";
  if (contraction.epilogueOperands.empty())
    return "fill";
  return llvm::hasSingleElement(op.getEpilogue().front()) ? "copy"
                                                          : "elementwise";
}

bool isOperand(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && argument.getArgNumber() > 0;
}

/// Activations have been expanded by now, so most show as `exp`.
Words stepsOf(ContractOp op, const Contraction &contraction) {
  Words words;
  auto add = [&](StringRef word) {
    if (!llvm::is_contained(words, word))
      words.push_back(word.str());
  };
  bool isGemm = contraction.operands.size() == 2;
  DenseMap<Value, Variation> variations = variationsIn(op, contraction);
  for (Operation &step : op.getEpilogue().front().without_terminator()) {
    if (variations[step.getResult(0)] != Variation::PerElement)
      continue;
    StringRef name = step.getName().stripDialect();
    if (name == "exp2" || name == "log2" || name == "sqrt")
      add(name.rtrim('2'));
    if (isa<arith::MaximumFOp, arith::MaxNumFOp>(step) &&
        llvm::any_of(step.getOperands(), [](Value bound) {
          return matchPattern(bound, m_AnyZeroFloat());
        }))
      add("relu");
    for (auto [position, value] : llvm::enumerate(step.getOperands())) {
      bool isBroadcast = variations[value] == Variation::Broadcast;
      if (!isBroadcast && !isOperand(value))
        continue;
      if (name == "mulf" || (name == "fma" && position < 2))
        add(isBroadcast ? "scale" : "mul");
      else if (name == "addf" || name == "subf" || name == "fma")
        add(isBroadcast ? "bias" : isGemm ? "residual" : "add");
    }
  }
  for (const schedule::Output &output : contraction.outputs)
    if (output.reduction)
      add(wordFor(output.reduction.getCombiner()));
  return words;
}

} // namespace

void noteOrigin(Operation *op) {
  if (!isa<ConvOp, LayerNormOp, AmaxOp, KhatriRaoOp, AttentionBackwardOp>(op))
    return;
  std::string origin = (originPrefix + op->getName().stripDialect()).str();
  if (auto conv = dyn_cast<ConvOp>(op))
    origin += ("_" + stringifyDirection(conv.getDirection())).str();
  op->setLoc(
      NameLoc::get(StringAttr::get(op->getContext(), origin), op->getLoc()));
}

Location withOriginOf(ContractOp op, Location location) {
  if (originOf(op).empty())
    return location;
  return NameLoc::get(cast<NameLoc>(op.getLoc()).getName(), location);
}

std::string nameOf(ArrayRef<ContractOp> members) {
  ContractOp op = members.front();
  const Contraction contraction(op);
  Words words = {kindOf(op, contraction)};
  for (const schedule::MatrixOperand &operand : contraction.operands)
    if (StringRef type = toString(operand.storedType); type != words.back())
      words.push_back(type.str());
  if (contraction.operands.empty())
    words.emplace_back(toString(elementTypeOf(op.getResultTypes().front())));

  if (contraction.grouped)
    words.push_back("x" + llvm::utostr(members.size()));
  for (auto [letter, size] : llvm::zip(StringRef("bmnk"), contraction.shape()))
    if (!contraction.grouped && size.isStatic() && size.staticValue() > 1)
      words.push_back(letter + llvm::itostr(size.staticValue()));

  if (contraction.operands.size() != 1 && !isNamedByOrigin(op))
    llvm::append_range(words, stepsOf(op, contraction));
  if (ContractOp second = secondOf(op)) {
    const Contraction next(second);
    bool isGated =
        !next.operands.empty() && second.getInputs()[0].getDefiningOp() != op;
    if (isGated)
      words[0].insert(0, "gated_");
    else
      words.push_back(kindOf(second, next));
    if (Size n = next.shape()[N];
        !isGated && !next.operands.empty() && n.isStatic())
      words.push_back("n" + llvm::itostr(n.staticValue()));
    for (const std::string &step :
         next.operands.empty() ? Words() : stepsOf(second, next))
      if (!isGated || !llvm::is_contained(words, step))
        words.push_back(step);
  }
  if (contraction.variant.takesAnySize)
    words.emplace_back("any_size");
  return llvm::join(words, "_");
}

std::string nameOf(AttendOp op) {
  SmallVector<View, 2> views = viewsIn(op.getInputViews());
  const View &q = views[AttendOp::Q];
  auto packed = static_cast<int64_t>(op.getPacked());
  Words words = {
      "attention", stringifyAttended(op.getKind()).str(),
      std::string(toString(elementTypeOf(op.getInputs()[0].getType())))};
  for (auto [letter, size] :
       llvm::zip(StringRef("hqkd"),
                 Sizes{q.size(Batch) * packed, q.size(Rows) / packed,
                       views[AttendOp::K].size(Rows), q.size(Cols)}))
    if (size.isStatic())
      words.push_back(letter + llvm::itostr(size.staticValue()));
  for (auto [holds, word] :
       {std::pair(op.getAfter().has_value(), "causal"),
        std::pair(op.getBefore().has_value(), "window"),
        std::pair(op.getPaged(), "paged"),
        std::pair(SizeVariant::of(op).takesAnySize, "any_size")})
    if (holds)
      words.emplace_back(word);
  return llvm::join(words, "_");
}

} // namespace gemcut
