#include "gemcut/Schedule/Repacking.h"

#include "ImageCopier.h"
#include "Planners.h"
#include "RepackQuantized.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::schedule {
namespace {

using Copy = Repacking::Copy;

bool isWanted(Repack wanted, unsigned side) {
  return (llvm::to_underlying(wanted) >> side & 1) != 0;
}

/// TMA fills up a last unit with zeros. A thread loads only whole ones.
bool needsWholeUnits(const target::Chip &chip) {
  return chip.vendor == target::Vendor::Amd;
}

/// AMD's matrix instructions take runs along k, so threads transpose any other
/// operand. A constant spares them that for nothing.
bool isTransposedOnce(const MatrixOperand &operand, const target::Chip &chip) {
  return operand.isConstant && operand.contiguous == Rows &&
         chip.vendor == target::Vendor::Amd;
}

bool liesWell(const MatrixOperand &operand, const target::Chip &chip) {
  if (isTransposedOnce(operand, chip))
    return false;
  if (needsWholeUnits(chip) &&
      operand.vectorWidth(operand.contiguous) * operand.elementBytes <
          repackedUnitBytes)
    return false;
  return (operand.contiguous == Cols || operand.elementBytes == 2) &&
         planTensorLoad(
             operand, {1, 64, 64},
             {operand.contiguous, leastLineBytes / operand.elementBytes, 64});
}

bool movesWith(const View &view, const Axis &axis, Group group) {
  return llvm::any_of(view.digitsOf(group), [&](unsigned digit) {
    return axis.coefficients[digit] != 0 && view.extent(digit) != 1;
  });
}

/// Only 16-bit types can be multiplied as they lie either way.
bool staysAlongRows(const MatrixOperand &operand, ArrayRef<int64_t> hints,
                    const target::Chip &chip) {
  const View &flat = operand.flat;
  return !isTransposedOnce(operand, chip) && operand.elementBytes == 2 &&
         flat.size(Rows).evaluate(hints) >= 64 &&
         flat.innerDistance(Rows) < flat.innerDistance(Cols) &&
         (!needsWholeUnits(chip) ||
          flat.size(Rows).isMultipleOf(repackedUnitBytes / 2));
}

/// Grows a k of one digit to `depth`, with zeros.
void padDepth(MutableArrayRef<View> views, const Size &depth) {
  SmallVector<View, 2> merged;
  for (const View &view : views)
    if (merged.emplace_back(view.withMergedDigits(Cols)).extents[Cols].size() !=
        1)
      return;
  for (auto [view, whole] : llvm::zip(views, merged)) {
    moveLast(whole, 0, depth);
    view = whole;
  }
}

/// Keeps the order of the axes, and closes any gaps between them.
Copy copyAsItLies(View &view) {
  SmallVector<Axis *> axes;
  for (Axis &axis : view.axes)
    if (axis.stride != 0)
      axes.push_back(&axis);
  llvm::stable_sort(axes, [](const Axis *left, const Axis *right) {
    return left->stride.estimate() > right->stride.estimate();
  });
  Sizes sizes;
  for (const Axis *axis : axes)
    sizes.push_back(axis->size);
  View to = View::packed({Sizes{}, {}, sizes}), from = to;
  from.base = std::exchange(view.base, 0);
  from.alignment = std::exchange(view.alignment, to.alignment);
  for (auto [axis, source] : llvm::zip(axes, from.axes))
    std::swap(axis->stride, source.stride);
  return {from, to, productOf(sizes)};
}

/// Whether the matrix units could take the operands' pieces, and those err no
/// more than FMAs.
bool suitsPieces(const Contraction &contraction, const target::Chip &chip) {
  return chip.specializesWarps && contraction.accumulatorType.isF32() &&
         contraction.shape()[K].coefficient() >= leastDepthForPieces &&
         llvm::all_of(contraction.operands, [](const MatrixOperand &operand) {
           return operand.type == ElementType::F32;
         });
}

/// What the operand is like once it is in pieces, but for its view.
MatrixOperand asPieces(MatrixOperand operand) {
  operand.elementType = BFloat16Type::get(operand.elementType.getContext());
  operand.elementBytes = 2;
  operand.storedType = ElementType::BF16;
  operand.isInPieces = true;
  operand.prologueOperands.assign(pieceCount - 1, Operand(operand));
  return operand;
}

} // namespace

bool isImage(const View &view) {
  return llvm::any_of(view.axes, [&](const Axis &axis) {
    return axis.stride != 0 && movesWith(view, axis, Rows) &&
           movesWith(view, axis, Cols);
  });
}

bool hasTapsInRows(const View &view) {
  std::array<double, 3> sliding = {1, 1, 1};
  for (const Axis &axis : view.axes)
    if (axis.stride != 0 && movesWith(view, axis, Rows) &&
        movesWith(view, axis, Cols))
      for (Group group : {Rows, Cols})
        for (unsigned digit : view.digitsOf(group))
          if (axis.coefficients[digit] != 0)
            sliding[group] *=
                static_cast<double>(view.extent(digit).estimate());
  return sliding[Rows] < sliding[Cols];
}

Copy copyMatrix(View &view, int64_t elementBytes, ArrayRef<int64_t> hints,
                bool alongRows) {
  View from = (alongRows ? view.transposed() : view).withMergedDigits(Cols);
  from.terms.clear();
  bool isShared = from.broadcasts(Batch);
  if (isShared)
    llvm::fill(from.extents[Batch], 1);
  bool isLong =
      from.size(Cols).evaluate(hints) * elementBytes > 4 * cacheLineBytes;
  Size pitch =
      roundUp(from.size(Cols),
              (isLong ? cacheLineBytes : repackedUnitBytes) / elementBytes);
  // Whole rows take the widest stores.
  if (from.extents[Cols].size() == 1)
    moveLast(from, 0, pitch);
  View to = View::packed({Sizes{from.size(Batch)}, {from.size(Rows)}, {pitch}});
  Size elements = to.span().factored();
  to.extents[Cols] = {from.size(Cols)};

  SizeTriple strides = {isShared ? 0 : to.axes[Batch].stride, pitch, 1};
  if (alongRows)
    std::swap(strides[Rows], strides[Cols]);
  View packed{.extents = view.extents, .terms = view.terms};
  for (Group group : allGroups) {
    Axis &axis = packed.axes.emplace_back(
        Axis{Sizes(view.numDigits()), 0, 1, strides[group]});
    for (unsigned digit : llvm::reverse(view.digitsOf(group)))
      axis.coefficients[digit] =
          std::exchange(axis.size, axis.size * view.extent(digit));
  }
  view = packed;
  return Copy{from, to, elements};
}

Repacking::Repacking(const Contraction &contraction, Repack wanted,
                     const target::Chip &chip) {
  for (const MatrixOperand &operand : contraction.operands)
    views.push_back(operand.view);
  auto isPlain = [](const MatrixOperand &operand) {
    return !operand.prologue && !operand.isGathered &&
           !isPacked(operand.storedType);
  };
  if (wanted == Repack::None || views.size() != 2 || contraction.repacked ||
      contraction.variant.takesAnySize || contraction.grouped ||
      (contraction.sizes && contraction.raggedDim() != N))
    return;
  if (!llvm::all_of(contraction.operands, isPlain)) {
    for (unsigned side : {0, 1})
      if (isWanted(wanted, side))
        copies.append(copyQuantized(contraction, side, chip));
    return;
  }
  if (!contraction.sizes &&
      (wanted != Repack::Pieces || suitsPieces(contraction, chip)))
    copyOperands(contraction, wanted, chip);
}

/// In backward-weight the batch plays the channels' part, so that k is
/// contiguous. wgmma takes 16-bit channels last as well, which is faster unless
/// only the batch fills a line.
std::optional<Copy> Repacking::copyImage(const Contraction &contraction,
                                         unsigned side, int64_t elementBytes,
                                         const target::Chip &chip) {
  ArrayRef<int64_t> hints = contraction.variant.hints;
  ImageCopier alongK(views[side], views[1 - side], elementBytes, hints);
  View image = views[side].transposed();
  if (side == 1 && chip.specializesWarps && elementBytes == 2 &&
      hasTapsInRows(views[side]) && !contraction.outputs.back().reduction) {
    SmallVector<View, 0> results;
    auto add = [&](const Operand &operand) {
      std::optional<View> view = operand.withDigits(Cols, image.extents[Cols]);
      if (view)
        results.push_back(*view);
      return view.has_value();
    };
    if (llvm::all_of(contraction.epilogueOperands, add) &&
        llvm::all_of(contraction.outputs, add)) {
      ImageCopier alongRows(image, results, elementBytes, hints);
      std::optional<Copy> copy;
      if (alongRows.fillsLine() || !alongK.fillsLine())
        copy = alongRows.run();
      if (copy) {
        views[side] = image.transposed();
        resultViews = std::move(results);
        return copy;
      }
    }
  }
  return alongK.run();
}

void Repacking::copyOperands(const Contraction &contraction, Repack wanted,
                             const target::Chip &chip) {
  ArrayRef<int64_t> hints = contraction.variant.hints;
  bool cuts = wanted == Repack::Pieces;
  // Each copy then has the zeros that fill k's last unit.
  if (needsWholeUnits(chip) && llvm::none_of(views, isImage)) {
    Size depth = views[0].size(Cols);
    int64_t unit =
        repackedUnitBytes / std::min(contraction.operands[0].elementBytes,
                                     contraction.operands[1].elementBytes);
    if (!depth.isMultipleOf(unit) && depth.isStatic() &&
        llvm::any_of(contraction.operands, [](const MatrixOperand &operand) {
          return operand.contiguous == Cols;
        }))
      padDepth(views, roundUp(depth, unit));
  }

  // Images first, since they change what the other operand needs.
  for (bool takesImages : {true, false}) {
    for (unsigned number : {0, 1}) {
      MatrixOperand operand = contraction.operands[number];
      if (!(cuts || isWanted(wanted, number)) ||
          isImage(operand.view) != takesImages)
        continue;
      if (cuts)
        operand = asPieces(operand);
      operand.setView(views[number]);
      std::optional<Copy> copy;
      if (!takesImages && (cuts || !liesWell(operand, chip)))
        copy = copyMatrix(views[number], operand.elementBytes, hints,
                          staysAlongRows(operand, hints, chip));
      else if (!liesWell(operand, chip))
        copy = copyImage(contraction, number, operand.elementBytes, chip);
      if (cuts && !copy)
        copy = copyAsItLies(views[number]);
      if (!copy)
        continue;
      copy->cutsIntoPieces = cuts;
      copy->bytes = (copy->elements * operand.elementBytes).evaluate(hints) *
                    (cuts ? pieceCount : 1);
      copy->isPrepared = operand.isConstant && copy->from.isStatic();
      copy->side = number;
      copies.push_back(*copy);
    }
  }
  llvm::sort(copies, [](const Copy &left, const Copy &right) {
    return left.side < right.side;
  });
}

Repack Repacking::copied() const {
  if (!copies.empty() && copies[0].cutsIntoPieces)
    return Repack::Pieces;
  int sides = 0;
  for (const Copy &copy : copies)
    sides |= 1 << copy.side;
  return static_cast<Repack>(sides);
}

SmallVector<Copy, 0> Repacking::repeatedCopies() const {
  return llvm::filter_to_vector<0>(copies, std::not_fn(&Copy::isPrepared));
}

int64_t Repacking::workspaceBytes() const {
  int64_t bytes = 0;
  for (const Copy &copy : repeatedCopies()) {
    int64_t unit = workspaceAlignment * (copy.cutsIntoPieces ? pieceCount : 1);
    bytes += ceilDiv(copy.bytes, unit) * unit;
  }
  return bytes;
}

Contraction Repacking::applyTo(Contraction contraction) const {
  contraction.repacked = true;
  if (copied() == Repack::None)
    return contraction;
  if (changesViews()) {
    for (auto [operand, view] : llvm::zip(contraction.operands, views)) {
      operand.setView(view);
      operand.isRounded = false;
      operand.sizes = operand.flat.sizes();
    }
  }
  ArrayRef<View> results = resultViews;
  if (!results.empty()) {
    for (Operand &operand : contraction.epilogueOperands)
      operand.setView(results.consume_front());
    for (Operand &output : contraction.outputs)
      output.setView(results.consume_front());
  }
  for (const Copy &copy : copies) {
    MatrixOperand &operand = contraction.operands[copy.side];
    if (copy.input) {
      operand.prologueOperands[*copy.input].setView(copy.read.value());
    } else if (copy.interleaves) {
      operand.setView(copy.read.value().flattened().inPacks(2, 1).value());
      operand.isInterleaved = true;
    } else if (copy.cutsIntoPieces) {
      operand = asPieces(operand);
    } else {
      operand.isRounded = true;
    }
  }
  contraction.setVariant(contraction.variant);
  return contraction;
}

} // namespace gemcut::schedule
