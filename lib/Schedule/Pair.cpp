// Recognises pairs.

#include "gemcut/Schedule/Pair.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {

/// Whether each index gives the same element, and none is masked.
static bool findSameElements(const View &left, const View &right) {
  auto isMasked = [](const View &view) {
    return llvm::any_of(
        view.axes, [&](const Axis &axis) { return view.needsCheck(axis); });
  };
  return left.extents == right.extents && !isMasked(left) && !isMasked(right) &&
         left.originOffset() == right.originOffset() &&
         llvm::all_of(llvm::seq(left.numDigits()), [&](unsigned digit) {
           return left.extent(digit) == 1 ||
                  left.strideOf(digit) == right.strideOf(digit);
         });
}

static const Output *outputBehind(const Contraction &first,
                                  const Operand &operand) {
  const auto *found = llvm::find_if(first.outputs, [&](const Output &output) {
    return output.buffer == operand.buffer;
  });
  return found == first.outputs.end() ? nullptr : found;
}

static llvm::Error checkMember(const Contraction &member, bool mayHaveScales) {
  auto op = member.output().buffer.getDefiningOp<ContractOp>();
  if (!op.getInto().empty() || member.outputs.back().reduction ||
      member.grouped || member.slices > 1 || member.repacked)
    return illegal("a pair takes no `into`, reductions, group, slices or "
                   "repacking");
  if (llvm::any_of(member.operands, [&](const MatrixOperand &operand) {
        return (!mayHaveScales &&
                (operand.isBlockScaled() || operand.scaledRun() > 0)) ||
               (operand.codeAsFloat() && isPacked(operand.storedType)) ||
               !operand.view.terms.empty();
      }))
    return illegal("a pair takes no 4-bit codes and no views with terms, and "
                   "two GEMMs no block scales");
  return llvm::Error::success();
}

/// Each thread must hold the elements of `first` that it needs for `second`.
static llvm::Error checkUses(const Contraction &first,
                             const Contraction &second, bool isChain) {
  size_t uses = 0, aligned = 0;
  auto add = [&](const Operand &operand, bool mayBeHeld) {
    if (const Output *output = outputBehind(first, operand)) {
      ++uses;
      aligned += mayBeHeld && findSameElements(output->flat, operand.flat);
    }
  };
  for (auto [side, operand] : llvm::enumerate(second.operands)) {
    add(operand, side == 0 && !operand.prologue);
    for (const Operand &scale : operand.prologueOperands)
      add(scale, false);
  }
  for (const Operand &operand : second.epilogueOperands)
    add(operand, !isChain);
  if (uses == 0 || aligned != uses)
    return illegal("the second must take the results of the first element for "
                   "element, as its left operand or in its epilogue");
  return llvm::Error::success();
}

/// `base` with the epilogues of both.
static Contraction merge(Contraction base, const Contraction &first,
                         const Contraction &second) {
  base.epilogueOperands = first.epilogueOperands;
  llvm::copy_if(
      second.epilogueOperands, std::back_inserter(base.epilogueOperands),
      [&](const Operand &operand) { return !outputBehind(first, operand); });
  base.outputs = second.outputs;
  llvm::copy_if(first.outputs, std::back_inserter(base.outputs),
                [](const Output &output) { return !output.isOnChip; });
  base.rowReductions = second.rowReductions;
  base.rowReductionBytes = second.rowReductionBytes;
  return base;
}

static std::optional<unsigned> findSharedSide(const Contraction &first,
                                              const Contraction &second) {
  for (unsigned side : {0, 1}) {
    const MatrixOperand &own = first.operands[side],
                        &other = second.operands[side];
    if (own.buffer == other.buffer && own.prologue == other.prologue &&
        own.view == other.view && own.type == other.type &&
        llvm::equal(own.prologueOperands, other.prologueOperands,
                    [](const Operand &left, const Operand &right) {
                      return left.buffer == right.buffer &&
                             left.view == right.view;
                    }))
      return side;
  }
  return std::nullopt;
}

/// Column n of the gather must come from column n of the GEMM alone.
static llvm::Error checkGather(const Contraction &first,
                               const Contraction &second) {
  for (const Contraction *member : {&first, &second})
    if (llvm::Error error = checkMember(*member, /*mayHaveScales=*/true))
      return error;
  const MatrixOperand &rows = second.operands[0];
  const View &stored = first.output().flat, &read = rows.flat;
  if (first.operands.size() != 2 || first.raggedDim() != M || first.variant ||
      first.outputs.size() != 1 || second.sizes ||
      first.output().buffer != rows.buffer || !rows.buffer.hasOneUse())
    return illegal("a gather must be the only user of a static ragged GEMM");
  // Narrow weights are faster in a product that is transposed.
  if (bitsOf(first.operands[1].storedType) <
      bitsOf(first.operands[0].storedType))
    return illegal("a gather takes no weights narrower than their activations");
  bool hasSameColumns = stored.numDigits() == 3 && read.numDigits() == 3 &&
                        read.broadcasts(Batch) && read.broadcasts(Cols) &&
                        read.size(Rows) == stored.size(Cols) &&
                        read.strideOf(Rows) == stored.strideOf(Cols) &&
                        rows.view.axes[0].stride == stored.strideOf(Rows) &&
                        read.originOffset() == stored.originOffset();
  return hasSameColumns ? llvm::Error::success()
                        : illegal("a gather must take whole rows of the GEMM");
}

llvm::Expected<Pair> Pair::of(const Contraction &given,
                              const Contraction &second) {
  if (second.operands.size() == 1 && second.operands[0].isGathered) {
    if (llvm::Error error = checkGather(given, second))
      return error;
    return Pair{.kind = Kind::Gather, .parts = {given, second}};
  }
  if (given.operands.size() != 2 ||
      (second.operands.size() != 2 && second.rowReductions == 0))
    return illegal("a pair is a GEMM, and then a GEMM or a row reduction");
  bool isChain =
      !second.operands.empty() && outputBehind(given, second.operands[0]);
  for (const Contraction *member : {&given, &second})
    if (llvm::Error error = checkMember(*member, second.operands.empty()))
      return error;
  if ((given.sizes || second.sizes) &&
      (given.sizes != second.sizes || !given.isRagged() || !second.isRagged() ||
       isChain || second.operands.empty()))
    return illegal("of sizes on the device, a pair takes only the same ragged "
                   "rows in gated GEMMs");
  if (llvm::Error error = checkUses(given, second, isChain))
    return error;

  Contraction first = given;
  for (Output &output : first.outputs)
    output.isOnChip = staysOnChip(output.buffer, output.buffer.getDefiningOp(),
                                  second.output().buffer.getDefiningOp());
  bool hasStaticRows = first.shape()[N].isStatic();

  Pair pair;
  if (second.operands.empty()) {
    if (!hasStaticRows)
      return illegal("a row reduction behind a GEMM needs a static n");
    pair.kind = Kind::Norm;
    pair.parts = {merge(first, first, second)};
  } else if (isChain) {
    if (!hasStaticRows || !second.shape()[N].isStatic())
      return illegal("a chain needs a static n in both GEMMs");
    pair.kind = Kind::Chain;
    pair.parts = {first, second};
    pair.parts[1].operands[0].isOnChip = true;
  } else {
    std::optional<unsigned> side = findSharedSide(first, second);
    if (!side || first.accumulatorType != second.accumulatorType)
      return illegal("GEMMs that meet in an epilogue must share an operand");
    pair.sharedSide = *side;
    pair.parts = {first, merge(second, first, second)};
  }
  return pair;
}

Pair Pair::atHints(bool unaligned) const {
  Pair typical = *this;
  for (Contraction &part : typical.parts)
    if (part.variant)
      part = part.atHints(unaligned);
  return typical;
}

} // namespace gemcut::schedule
