#include "RepackQuantized.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {
namespace {

using Copy = Repacking::Copy;

/// The rows and the blocks whose scales one load of a wave can bring.
constexpr std::array<int64_t, 2> scaleGroup = {64, 8};

/// For a matrix of scales whose sides are whole groups of 64 rows by 8 blocks.
/// In a group, the eight bytes of each lane follow each other: those of four
/// fragments, for two instructions along k. WaveTiling has the rows of each.
Copy interleaveScales(View &view, unsigned side) {
  Sizes rows = side == 0 ? Sizes{4, 16} : Sizes{2, 4, 2, 4};
  const Integers strides =
      side == 0 ? Integers{1, 32, 4, 8} : Integers{2, 128, 1, 32, 4, 8};
  constexpr int64_t groupBytes = scaleGroup[0] * scaleGroup[1];
  int64_t down = view.size(Rows).staticValue() / scaleGroup[0],
          along = view.size(Cols).staticValue() / scaleGroup[1];
  Size batches = view.broadcasts(Batch) ? 1 : view.size(Batch);

  rows.insert(rows.begin(), down);
  View to = View::packed({Sizes{batches}, rows, {along, 2, 4}});
  Integers all = {along * down * groupBytes, groupBytes};
  all.append(strides.begin(), strides.end() - 2);
  all.push_back(down * groupBytes);
  all.append(strides.end() - 2, strides.end());
  for (auto [axis, stride] : llvm::zip_equal(to.axes, all))
    axis.stride = stride;

  View from = view;
  from.extents[Batch] = {batches};
  Size given = view.size(Batch);
  view = to;
  if (batches != given) {
    view.extents[Batch] = {given};
    view.axes.erase(view.axes.begin());
  }
  return {from, to, batches * (along * down * groupBytes)};
}

/// Makes the scales or zero points of each block along k contiguous.
std::optional<Copy> copyInput(const Operand &input, unsigned side,
                              bool isForInstruction, ArrayRef<int64_t> hints) {
  std::optional<View> blocks = input.byBlocks();
  if (!blocks || blocks->broadcasts(Rows) || blocks->innerDistance(Rows) == 1)
    return std::nullopt;
  View view = *blocks;
  // Blocks of several rows have few scales, and one block is read only once.
  if (isForInstruction ? !view.isStatic()
                       : view.extents[Rows].size() > 1 || view.size(Cols) == 1)
    return std::nullopt;
  bool hasWholeGroups = view.size(Rows).isMultipleOf(scaleGroup[0]) &&
                        view.size(Cols).isMultipleOf(scaleGroup[1]) &&
                        view.extents[Batch].size() == 1;
  Copy copy =
      isForInstruction && hasWholeGroups
          ? interleaveScales(view, side)
          : copyMatrix(view, input.elementBytes, hints, /*alongRows=*/true);
  view.extents[Cols].push_back(input.flat.extents[Cols].back());
  for (Axis &axis : view.axes)
    axis.coefficients.push_back(0);
  copy.bytes = (copy.elements * input.elementBytes).evaluate(hints);
  copy.read = view;
  copy.isPrepared = input.isConstant && copy.from.isStatic();
  return copy;
}

/// The rows of each block of `depth` codes follow each other, so that a step
/// reads one stretch of memory.
Copy interleaveCodes(const MatrixOperand &codes, int64_t depth) {
  const View &bytes = codes.flat;
  bool isShared = bytes.broadcasts(Batch);
  Size rows = bytes.size(Rows), blocks = codes.sizes[Cols] / depth;
  auto withStrides = [](View view, const Sizes &strides) {
    for (auto [axis, stride] : llvm::zip_equal(view.axes, strides))
      axis.stride = stride;
    return view;
  };
  View words = View::packed({Sizes{isShared ? 1 : bytes.size(Batch)},
                             {rows},
                             {blocks, depth / 32, 4}});
  Copy copy;
  copy.elements = words.span().factored();
  copy.bytes = 4 * copy.elements.staticValue();
  copy.from = withStrides(
      words, {bytes.strideOf(Batch), bytes.strideOf(Rows), depth / 2, 16, 1});
  copy.from.base = bytes.base;
  copy.from.alignment = bytes.alignment;
  Size block = rows * (depth / 8);
  copy.to = withStrides(words, {blocks * block, depth / 8, block, 4, 1});
  copy.read = withStrides(
      View::packed({Sizes{bytes.size(Batch)}, {rows}, {blocks, depth}}),
      {isShared ? 0 : blocks * block * 8, depth, block * 8, 1});
  copy.interleaves = copy.isPrepared = true;
  return copy;
}

} // namespace

SmallVector<Copy, 0> copyQuantized(const Contraction &contraction,
                                   unsigned side, const target::Chip &chip) {
  const MatrixOperand &operand = contraction.operands[side];
  const target::MatrixInstruction *unit = chooseInstruction(contraction, chip);
  if (!unit)
    return {};
  bool isForInstruction = appliesScales(operand, *unit);
  // TMA cannot bring the scales of ragged rows, which start anywhere.
  if (!isForInstruction && (side != 0 || !readsInputsEachStep(operand, *unit) ||
                            contraction.raggedDim() == M))
    return {};

  SmallVector<Copy, 0> copies;
  if (int64_t depth = unpackedDepth(operand, *unit);
      depth > 0 && operand.isConstant && operand.prologue &&
      isPacked(operand.storedType) && operand.flat.isStatic() &&
      operand.flat.numDigits() == 3 && !operand.isInterleaved)
    copies.push_back(interleaveCodes(operand, depth));
  for (auto [number, input] : llvm::enumerate(operand.prologueOperands))
    if (std::optional<Copy> copy = copyInput(input, side, isForInstruction,
                                             contraction.variant.hints)) {
      copy->input = number;
      copies.push_back(*copy);
    }
  for (Copy &copy : copies)
    copy.side = side;
  return copies;
}

} // namespace gemcut::schedule
