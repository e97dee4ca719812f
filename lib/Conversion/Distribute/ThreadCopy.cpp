#include "ThreadCopy.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute {

ThreadCopy::ThreadCopy(Kernel &kernel, unsigned factor, const Index &thread,
                       int64_t threads)
    : kernel(kernel), factor(factor),
      operand(kernel.program.contraction.factors[factor]),
      tensor(kernel.factor(factor)),
      layout(SwizzledTile::of(kernel.program.rings[factor])),
      contiguous(operand.contiguousGroup()),
      transposes(kernel.program.rings[factor].getKMajor() &&
                 contiguous == Rows) {
  tile::RingType ring = kernel.program.rings[factor];
  int64_t length = ring.getDepth(), lines = ring.getRows();
  if (contiguous == Rows)
    std::swap(length, lines);
  unit = std::gcd(16 / operand.elementBytes, length);
  width = std::gcd(operand.vectorWidth(contiguous), unit);
  int64_t units = length / unit;

  // The thread's number has three fields: units, lines, and further units.
  int64_t neighbours = std::gcd(units, threads);
  int64_t acrossLines = threads / neighbours;
  if (transposes) {
    auto share = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::max<int64_t>(1, units * lines / threads)));
    depth = std::min({share, 16 / operand.elementBytes, lines});
    acrossLines = std::min(lines / depth, threads);
    // Four neighbours read 64 bytes together, and still write to distinct
    // banks.
    neighbours = std::min<int64_t>(4, threads / acrossLines);
  }
  int64_t alongLines = threads / acrossLines;
  Index firstUnit = thread % neighbours;
  if (alongLines > neighbours)
    firstUnit = firstUnit + thread / (neighbours * acrossLines) * neighbours;
  firstAlong = firstUnit * unit;
  firstLine = thread / neighbours % acrossLines * depth;

  Emitter &e = kernel.e;
  for (int64_t line = 0; line < lines; line += acrossLines * depth) {
    for (int64_t along = 0; along < units; along += alongLines) {
      Value active;
      if (line + acrossLines * depth > lines)
        active = e.within(firstLine + line, lines);
      if (along + alongLines > units)
        active = e.both(active, e.within(firstUnit + along, units));
      blocks.push_back({along * unit, line, active});
    }
  }
}

FactorWalk ThreadCopy::walk(const Tile &tile) const {
  Group stepped = contiguous == Cols ? Rows : Cols;
  std::array<Index, 3> origin = tile.originOf(schedule::dimsOfFactor(factor));
  origin[Cols] = 0;
  origin[contiguous] = origin[contiguous] + firstAlong;
  origin[stepped] = origin[stepped] + firstLine;

  SmallVector<Triple> pieces;
  for (const Block &block : blocks) {
    for (int64_t line = 0; line < depth; ++line) {
      for (int64_t element = 0; element < unit; element += width) {
        Triple &piece = pieces.emplace_back();
        piece[contiguous] = block.along + element;
        piece[stepped] = block.across + line;
      }
    }
  }
  return {kernel.e, tensor, origin, pieces, kernel.program.tiling.tile[K]};
}

SmallVector<Type> ThreadCopy::pieceTypes() const {
  return SmallVector<Type>(blocks.size() * piecesPerBlock(),
                           kernel.e.bitsType(pieceBytes()));
}

Values ThreadCopy::load(ArrayRef<Access> accesses) const {
  Values loaded;
  for (Access access : accesses) {
    const Block &block = blocks[loaded.size() / piecesPerBlock()];
    access.valid = kernel.e.both(block.active, access.valid);
    loaded.push_back(kernel.machine->load(tensor.buffer(), access,
                                          kernel.e.bitsType(pieceBytes())));
  }
  return loaded;
}

void ThreadCopy::storeTransposed(const Block &block, ValueRange loaded,
                                 const Index &slot) const {
  Emitter &e = kernel.e;
  int64_t bytes = operand.elementBytes;
  Values elements = e.regroup(loaded, e.bitsType(bytes));
  for (int64_t row = 0; row < unit; ++row) {
    Values column;
    for (int64_t k = 0; k < depth; ++k)
      column.push_back(elements[k * unit + row]);
    kernel.storeShared(slot +
                           layout.offsetOf(firstAlong, block.along + row,
                                           (firstLine + block.across) * bytes),
                       e.join(column, e.bitsType(depth * bytes)));
  }
}

void ThreadCopy::store(ValueRange loaded, const Index &slot) const {
  Emitter &e = kernel.e;
  int64_t bytes = operand.elementBytes;
  for (auto [number, block] : llvm::enumerate(blocks)) {
    ValueRange pieces =
        loaded.slice(number * piecesPerBlock(), piecesPerBlock());
    e.when(block.active, [&, &block = block] {
      if (transposes)
        return storeTransposed(block, pieces, slot);
      kernel.storeShared(
          slot + layout.offsetOf(firstLine, block.across,
                                 (firstAlong + block.along) * bytes),
          e.join(pieces, e.bitsType(unit * bytes)));
    });
  }
}

void ThreadCopy::forEachPiece(
    ArrayRef<Access> accesses,
    function_ref<void(const Access &, const Index &)> copy) const {
  for (const Block &block : blocks) {
    kernel.e.when(block.active, [&] {
      Index offset =
          layout.offsetOf(firstLine, block.across,
                          (firstAlong + block.along) * operand.elementBytes);
      for (const Access &access : accesses.take_front(piecesPerBlock())) {
        copy(access, offset);
        offset = offset + pieceBytes();
      }
    });
    accesses = accesses.drop_front(piecesPerBlock());
  }
}

} // namespace gemcut::distribute
