#include "ThreadCopy.h"

#include "Rounding.h"

#include "Target/AMDGPU/Lowering/AmdInstructions.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

ThreadCopy::ThreadCopy(Kernel &kernel, tile::CursorOp op)
    : kernel(kernel), tile(cast<tile::SharedType>(op.getTile())),
      layout(SwizzledTile::of(tile)),
      contiguous(op.getLayoutAttr().getValues()[0].group()),
      stepped(contiguous == Cols ? Rows : Cols),
      unit(op.getLayoutAttr().getValues()[0].size),
      depth(op.getLayoutAttr().getValues()[1].size),
      roundsToTf32(op.getRoundTf32()), k(kernel.index(op.getCol())) {
  kernel.once([&] { listBlocks(op.getLayoutAttr()); });
  Input input = Input::of(kernel, op);
  const schedule::MatrixOperand &operand = input.operand;
  Type element = tile.getElementType();
  rounds = tile::roundsWords(operand, element, roundsToTf32);
  bool converts =
      operand.prologue || (operand.storedType != elementTypeOf(element) &&
                           !tile::roundsWords(operand, element, false));
  OperandRuns runs =
      listRuns(input.withPlanes(kernel.originOf(op), Batch, tile.getBatch()));
  reader.emplace(kernel, std::move(input), runs, tile.getDepth(),
                 converts ? element : Type());
}

void ThreadCopy::listBlocks(tile::LayoutAttr owners) {
  Emitter &e = kernel.e;
  Origin first = kernel.originIn(owners);
  firstAlong = first[contiguous];
  firstLine = first[stepped];
  Triple size = {1, tile.getRows(), tile.getDepth()};
  Triple last = tile::offsetOf(owners.getThreads(), owners.countThreads() - 1);
  lastRow = last[Rows];
  ArrayRef<tile::Mode> modes = owners.getValues().drop_front(2);
  for (int64_t number : llvm::seq(tile::countOf(modes))) {
    Triple distance = tile::offsetOf(modes, number);
    Value active;
    for (Group group : {stepped, contiguous})
      if (last[group] + distance[group] >= size[group])
        active = e.both(active,
                        e.within(first[group] + distance[group], size[group]));
    blocks.push_back({distance[contiguous], distance[stepped], active});
  }
}

/// Where the threads' rows do not divide a plane's, some of them reach into the
/// next.
OperandWalk::Carry ThreadCopy::carryOf(const Index &row,
                                       int64_t further) const {
  int64_t height = tile.getHeight();
  if (tile.getBatch() == 1 || llvm::isPowerOf2_64(height) ||
      std::min(lastRow, height - 1) + further < height)
    return {};
  Index crosses = kernel.e.choose(kernel.e.within(row + further, height), 0, 1);
  return {crosses, crosses * -height};
}

OperandRuns ThreadCopy::listRuns(Origin origin) const {
  OperandRuns runs{origin, contiguous, unit};
  runs.masksByOffset = kernel.chip.vendor == target::Vendor::Amd;
  runs.origin[Cols] = 0;
  Origin first;
  first[contiguous] = firstAlong;
  first[stepped] = firstLine;
  first = inPlanes(tile, first);
  for (Group group : {contiguous, stepped, Batch})
    runs.origin[group] = runs.origin[group] + first[group];
  for (const Block &block : blocks) {
    for (int64_t line = 0; line < depth; ++line) {
      Triple distance = {};
      distance[contiguous] = block.along;
      distance[stepped] = block.across + line;
      distance = inPlanes(tile, distance);
      runs.runs.push_back(
          {distance, block.active, carryOf(first[Rows], distance[Rows])});
    }
  }
  return runs;
}

void ThreadCopy::storeUnit(const Block &block, Values parts,
                           const Index &slot) const {
  Emitter &e = kernel.e;
  if (tile.getElementType().getIntOrFloatBitWidth() == 6) {
    parts = e.regroup(parts, e.getI32Type());
    parts.push_back(e.integer(0));
  }
  Index byte = bytesFor(firstAlong + block.along);
  for (Value part :
       e.regroup(parts, e.bitsType(std::min<int64_t>(16, bytesFor(unit))))) {
    kernel.storeShared(slot + layout.offsetOf(firstLine, block.across, byte),
                       part);
    byte = byte + 16;
  }
}

void ThreadCopy::storeTransposed(const Block &block, ValueRange parts,
                                 const Index &slot) const {
  Emitter &e = kernel.e;
  Values elements = e.regroup(parts, e.bitsType(bytesFor(1)));
  for (int64_t row = 0; row < unit; ++row) {
    Values column;
    for (int64_t k = 0; k < depth; ++k)
      column.push_back(elements[k * unit + row]);
    kernel.storeShared(slot +
                           layout.offsetOf(firstAlong, block.along + row,
                                           bytesFor(firstLine + block.across)),
                       e.join(column, e.bitsType(bytesFor(depth))));
  }
}

Values ThreadCopy::refetch(tile::RefetchOp op, ValueRange fetched,
                           ValueRange cursor) const {
  // A prologue's operands and masks come with the pieces.
  const Stream &stream = reader->source();
  auto count = static_cast<int64_t>(stream.pieceCount());
  if (llvm::size(fetched) != count || reader->gathers() ||
      !reader->operand().prologueOperands.empty())
    return Source::refetch(op, fetched, cursor);
  Values next = fetched;
  for (int64_t piece : llvm::seq(count * op.getPart() / op.getParts(),
                                 count * (op.getPart() + 1) / op.getParts()))
    next[piece] = stream.load(stream.access(cursor, piece))[0];
  return next;
}

void ThreadCopy::fill(tile::FillOp op, ValueRange fetched) const {
  Index slot = kernel.index(op.getSlot());
  size_t run = 0;
  for (const Block &block : blocks) {
    kernel.e.when(block.active, [&] {
      Values parts;
      for (int64_t line = 0; line < depth; ++line)
        parts.append(reader->finish(fetched, run++));
      if (rounds && !op.getRounded()) {
        parts = kernel.e.regroup(parts, kernel.e.getI32Type());
        for (Value &word : parts)
          word = roundWord(kernel, word, roundsToTf32);
      } else if (rounds && transposesAsItRounds()) {
        // LLVM folds this into the rest of the transposition.
        parts = kernel.e.regroup(parts, kernel.e.getI32Type());
        for (int64_t pair : llvm::seq(llvm::size(parts) / 2))
          transposePair(parts, pair);
      }
      if (transposes())
        storeTransposed(block, parts, slot);
      else
        storeUnit(block, parts, slot);
    });
  }
}

std::array<int64_t, 2> ThreadCopy::wordsOfPair(int64_t pair) const {
  int64_t perLine = bytesFor(unit) / 4, first = pair + pair / perLine * perLine;
  return {first, first + perLine};
}

void ThreadCopy::transposePair(Values &words, int64_t pair) const {
  Emitter &e = kernel.e;
  auto [upper, lower] = wordsOfPair(pair);
  Values halves = e.regroup({words[upper], words[lower]}, e.getI16Type());
  words[upper] = e.join({halves[0], halves[2]}, e.getI32Type());
  words[lower] = e.join({halves[1], halves[3]}, e.getI32Type());
}

Values ThreadCopy::round(tile::RoundOp op, Values fetched) const {
  Emitter &e = kernel.e;
  Values words = e.regroup(fetched, e.getI32Type());
  int64_t together = transposesAsItRounds() ? 2 : 1;
  for (int64_t number :
       llvm::seq(op.getBegin() / together, op.getEnd() / together)) {
    SmallVector<int64_t, 2> chosen = {number};
    if (together == 2)
      chosen = llvm::to_vector<2>(wordsOfPair(number));
    for (int64_t word : chosen)
      words[word] = roundWord(kernel, words[word], roundsToTf32);
    if (together == 2)
      transposePair(words, number);
    int64_t perPiece = llvm::size(words) / llvm::size(fetched);
    for (int64_t word : chosen) {
      // Or LLVM would move the arithmetic to its use, in the next step.
      amd::pin(e, words[word]);
      Value &piece = fetched[word / perPiece];
      piece = e.join(ArrayRef(words).slice(word - word % perPiece, perPiece),
                     piece.getType());
    }
  }
  return fetched;
}

void ThreadCopy::forEachPiece(
    ValueRange cursor,
    function_ref<void(const Access &, const Index &)> copy) const {
  SmallVector<Access> accesses = reader->accesses(cursor);
  const Access *next = accesses.begin();
  for (const Block &block : blocks) {
    kernel.e.when(block.active, [&] {
      Index offset = layout.offsetOf(firstLine, block.across,
                                     bytesFor(firstAlong + block.along));
      for (int64_t done = 0; done < bytesFor(unit);
           done += reader->source().pieceBytes())
        copy(*next++, offset + done);
    });
  }
}

} // namespace gemcut::lowering
