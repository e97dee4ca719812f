// Writes the structure of a dispatch. A GEMM with a bias is
//
//   f16[1; 512:128; 128:1] * f16[1; 256:1; 128:256] -> f16[1; 512:256; 256:1],
//   vectors
//
// where each operand has extent:stride for the digits of its batch, rows and
// columns.

#include "Describe.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/CodesLeft.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Schedule/Attention.h"
#include "gemcut/Schedule/Repacking.h"
#include "gemcut/Support/Text.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut {
namespace {

using Words = std::vector<std::string>;

/// For parts whose order depends only on the source.
std::string joinSorted(Words words, std::string_view separator) {
  std::ranges::sort(words);
  return joinWords(words, separator);
}

/// Such ops cost several times what an addition does.
bool isCostly(Operation &step) {
  return llvm::is_contained(
      {"arith.divf", "math.exp2", "math.log2", "math.sqrt", "math.rsqrt"},
      step.getName().getStringRef());
}

/// Behind a GEMM with one row, a bias looks like a residual, and is
/// likelier.
bool isBroadcast(const schedule::Operand &operand,
                 const schedule::Contraction &contraction) {
  auto isLong = [&](Group group) { return operand.flat.size(group) != 1; };
  return (!contraction.operands.empty() &&
          llvm::count_if(allGroups, isLong) <= 1) ||
         llvm::any_of(allGroups, [&](Group group) {
           return isLong(group) && operand.flat.broadcasts(group);
         });
}

class TensorWriter {
public:
  explicit TensorWriter(SizeVariant variant) : variant(std::move(variant)) {}
  std::string layout(const schedule::Operand &operand) const;
  std::string tensor(const schedule::Operand &operand) const {
    return concat(toString(elementTypeOf(operand.elementType)),
                  layout(operand));
  }

private:
  std::string number(const SizeSum &value) const;
  std::string mask(const View &flat, const ir::Axis &axis) const;

  SizeVariant variant;
};

class StructureWriter : TensorWriter {
public:
  explicit StructureWriter(ContractOp op)
      : TensorWriter(SizeVariant::of(op)), op(op), contraction(op) {}
  std::string write();

private:
  std::string matrixOperand(const schedule::MatrixOperand &operand) const;
  bool isRepackedOnce(unsigned side) const;
  Words traits();

  ContractOp op;
  const schedule::Contraction contraction;
};

/// Each function numbers its symbols differently, so the hints stand for them.
std::string TensorWriter::number(const SizeSum &value) const {
  if (value.isStatic())
    return concat(value.staticValue());
  return concat("?", value.formula().evaluate(variant.hints));
}

std::string TensorWriter::mask(const View &flat, const ir::Axis &axis) const {
  std::string text = number(axis.offset);
  for (unsigned digit : llvm::seq(flat.numDigits())) {
    const Size &step = axis.coefficients[digit];
    if (step == 0)
      continue;
    bool descends = step.coefficient() < 0;
    Size length = descends ? -step : step;
    text += concat(descends ? "-" : "+", length == 1 ? "" : number(length), "d",
                   digit);
  }
  return concat(text, "<", number(axis.size));
}

std::string TensorWriter::layout(const schedule::Operand &operand) const {
  const View &flat = operand.flat;
  Words parts, masks;
  for (Group group : allGroups) {
    Words digits;
    for (unsigned digit : flat.digitsOf(group))
      digits.push_back(flat.extent(digit) == 1
                           ? "1"
                           : concat(number(flat.extent(digit)), ":",
                                    number(flat.strideOf(digit))));
    parts.push_back(joinWords(digits, " "));
  }
  for (const ir::Axis &axis : flat.axes)
    if (flat.needsCheck(axis))
      masks.push_back(mask(flat, axis));
  if (!masks.empty())
    parts.push_back(joinSorted(masks, " "));
  // Of where a view starts, only the alignment counts.
  constexpr int64_t widestAccess = 16;
  int64_t alignment = std::gcd(std::min(flat.alignment, widestAccess),
                               flat.originOffset().knownDivisor() %
                                   widestAccess * operand.elementBytes);
  if (alignment < widestAccess)
    parts.push_back(concat("align ", alignment));
  return concat("[", joinWords(parts, "; "), "]");
}

std::string
StructureWriter::matrixOperand(const schedule::MatrixOperand &operand) const {
  std::string text = concat(toString(operand.storedType), layout(operand));
  if (operand.isGathered)
    text += " gathered";
  if (!operand.prologue)
    return text;
  Words inputs = {text};
  for (const schedule::Operand &input : operand.prologueOperands)
    inputs.push_back(tensor(input));
  return concat(toString(operand.type), "(", joinWords(inputs, ", "), ")");
}

/// Where no copy could help, a constant shares the tuning of any other operand.
bool StructureWriter::isRepackedOnce(unsigned side) const {
  auto module = op->getParentOfType<ModuleOp>();
  if (!module->hasAttr(targetAttrName) ||
      llvm::none_of(op->getOperands(), isConstant))
    return false;
  const target::Chip *chip = targetOf(module);
  if (!chip)
    return false;
  // Quantised weights become wgmma's left operand later, and are repacked then.
  if (side == 1 && movesCodesLeft(op, *chip))
    return contraction.operands[side].isConstant;
  return llvm::any_of(
      schedule::Repacking(contraction, Repack::Both, *chip).copies,
      [&](const auto &copy) { return copy.side == side && copy.isPrepared; });
}

/// The kind of epilogue, and the flags that limit the choice of a schedule.
Words StructureWriter::traits() {
  Words words;
  bool readsVectors = false;
  for (const schedule::Operand &operand : contraction.epilogueOperands) {
    // Without left and right operands, the epilogue's are all that the kernel
    // reads.
    if (!isBroadcast(operand, contraction) || contraction.operands.empty())
      words.push_back("reads " + tensor(operand));
    else
      readsVectors |= !llvm::all_of(allGroups, [&](Group group) {
        return operand.flat.broadcasts(group);
      });
  }
  std::ranges::sort(words);
  auto addIf = [&](bool holds, std::string word) {
    if (holds)
      words.push_back(std::move(word));
  };
  addIf(readsVectors, "vectors");
  DenseMap<Value, Variation> variations = variationsIn(op, contraction);
  addIf(llvm::any_of(op.getEpilogue().front(),
                     [&](Operation &step) {
                       return isCostly(step) && variations[step.getResult(0)] ==
                                                    Variation::PerElement;
                     }),
        "math");
  addIf(contraction.rowReductions > 0,
        concat(contraction.rowReductions, " row reductions"));
  addIf(contraction.limits != Limits::None,
        "limits " + stringifyLimits(contraction.limits));
  addIf(contraction.slices > 1, concat(contraction.slices, " slices"));
  for (auto [side, word] : {std::pair(0, "left"), std::pair(1, "right")})
    addIf(isRepackedOnce(side), concat("constant ", word));
  addIf(op.getKeepSubnormals(), "keep_subnormals");
  addIf(contraction.grouped, "grouped");
  addIf(contraction.paired, "paired");
  addIf(contraction.variant.takesAnySize, "any size");
  return words;
}

std::string StructureWriter::write() {
  Words operands, outputs;
  for (const schedule::MatrixOperand &each : contraction.operands)
    operands.push_back(matrixOperand(each));
  for (const schedule::Output &output : contraction.outputs) {
    outputs.push_back(tensor(output));
    if (output.reduction)
      outputs.back() +=
          concat(" reduced by ", joinNumbers(output.reduction.getGrain(), "x"));
  }
  Words parts = traits();
  parts.insert(parts.begin(),
               concat(joinWords(operands, " * "), operands.empty() ? "" : " ",
                      "-> ", joinSorted(outputs, " and ")));
  return joinWords(parts, ", ");
}

} // namespace

DenseMap<Value, Variation>
variationsIn(ContractOp op, const schedule::Contraction &contraction) {
  Block &body = op.getEpilogue().front();
  DenseMap<Value, Variation> variations;
  variations[body.getArgument(0)] = Variation::PerElement;
  for (auto [argument, operand] : llvm::zip(body.getArguments().drop_front(),
                                            contraction.epilogueOperands))
    variations[argument] = isBroadcast(operand, contraction)
                               ? Variation::Broadcast
                               : Variation::PerElement;
  for (Operation &step : body) {
    Variation most = Variation::Constant;
    for (Value operand : step.getOperands())
      most = std::max(most, variations.lookup(operand));
    for (Value result : step.getResults())
      variations[result] = most;
  }
  return variations;
}

std::string structureOf(ArrayRef<ContractOp> members) {
  Words parts;
  for (ContractOp member : members)
    parts.push_back(StructureWriter(member).write());
  return joinWords(parts, " | ");
}

std::string structureOf(AttendOp op) {
  const schedule::Attention attention(op);
  TensorWriter writer(attention.variant);
  Words inputs;
  for (const schedule::Operand &input : attention.inputs)
    inputs.push_back(writer.tensor(input));
  // Whether lse is written makes no difference to a schedule.
  Words parts = {concat("attention ", stringifyAttended(op.getKind()).str(),
                        "(", joinWords(inputs, ", "), ") -> ",
                        writer.tensor(attention.outputs[0]))};
  for (StringRef name : {"packed", "before", "after", "slices"})
    if (auto number = op->getAttrOfType<IntegerAttr>(name);
        number && (number.getInt() != 1 || name == "before" || name == "after"))
      parts.push_back(concat(name.str(), " ", number.getInt()));
  for (auto [holds, word] :
       {std::pair(op.getBottomRight(), "bottom right"),
        std::pair(!op.getScore().empty(), "function"),
        std::pair(attention.variant.takesAnySize, "any size")})
    if (holds)
      parts.emplace_back(word);
  return joinWords(parts, ", ");
}

} // namespace gemcut
