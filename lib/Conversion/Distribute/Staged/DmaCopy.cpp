#include "DmaCopy.h"

#include "../AmdInstructions.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute {

DmaCopy::DmaCopy(Kernel &kernel, unsigned factor, const SwizzledTile &layout,
                 int64_t ring, const Tile &tile)
    : kernel(kernel), factor(factor),
      loadBytes(kernel.program.chip->waveSize * amd::dmaLaneBytes),
      waveBytes(kernel.program.rings[factor].getSlotBytes() *
                kernel.program.chip->waveSize / kernel.program.tiling.threads),
      ring(ring),
      walk(kernel.e, kernel.factor(factor), listOrigins(layout, tile),
           kernel.program.contraction.factors[factor].toStored(
               Cols, kernel.program.tiling.tile[K])) {
  Index first =
      kernel.thread / kernel.program.chip->waveSize * waveBytes + ring;
  for (int64_t done = 0; done < waveBytes; done += amd::dmaReach)
    targets.push_back(amd::uniform(kernel.e, first + done));
}

SmallVector<std::array<Index, 3>>
DmaCopy::listOrigins(const SwizzledTile &layout, const Tile &tile) const {
  const schedule::Factor &operand = kernel.program.contraction.factors[factor];
  int64_t lanes = kernel.program.chip->waveSize;
  Index first = kernel.thread / lanes * waveBytes +
                kernel.thread % lanes * amd::dmaLaneBytes;
  SmallVector<std::array<Index, 3>> origins;
  for (int64_t done = 0; done < waveBytes; done += loadBytes) {
    auto [line, byte] = layout.placeAt(first + done);
    Index row = line, k = byte / operand.elementBytes;
    if (operand.contiguous == Rows)
      std::swap(row, k);
    std::array<Index, 3> origin = kernel.factorOrigin(tile, factor);
    std::array<Index, 3> place =
        kernel.program.fromRing<Index>(factor, {0, row, k});
    origins.push_back(
        {origin[Batch] + place[Batch], origin[Rows] + place[Rows], k});
  }
  return origins;
}

Values DmaCopy::start(const Index &k) const {
  return walk.start(
      kernel.program.contraction.factors[factor].toStored(Cols, k));
}

SmallVector<std::function<void()>> DmaCopy::loads(ValueRange cursor,
                                                  const Index &slot) const {
  SmallVector<std::function<void()>> all;
  int64_t done = 0;
  for (const Access &access : walk.accesses(cursor)) {
    all.emplace_back([=, this] {
      amd::loadToShared(
          kernel.e, *kernel.program.chip, walk.buffer(), access,
          kernel.sharedPointer(slot - ring + targets[done / amd::dmaReach]),
          done % amd::dmaReach);
    });
    done += loadBytes;
  }
  return all;
}

} // namespace gemcut::distribute
