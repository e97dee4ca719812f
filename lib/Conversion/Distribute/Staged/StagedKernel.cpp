// The kernel around a staged k loop.

#include "StagedLoop.h"

using namespace mlir;

namespace gemcut::distribute {

static std::vector<ThreadCopy> copiesOf(Kernel &kernel) {
  std::vector<ThreadCopy> copies;
  if (!kernel.program.usesDma())
    for (unsigned factor : {0, 1})
      copies.emplace_back(kernel, factor, kernel.thread,
                          kernel.program.tiling.threads);
  return copies;
}

Stage::Stage(Kernel &kernel)
    : kernel(kernel), copies(copiesOf(kernel)), mma(kernel) {
  const Program &program = kernel.program;
  for (auto [factor, ring] : llvm::enumerate(program.rings)) {
    strides[factor] = ring.getSlotBytes();
    rings[factor] = kernel.allocateShared(ring.getStages() * strides[factor]);
    SmallVector<SharedPhase, 2> phases = {mma.readPhase(factor)};
    if (!copies.empty())
      phases.push_back(copies[factor].writePhase());
    layouts[factor] = SwizzledTile::of(ring, phases);
    if (!copies.empty())
      copies[factor].setLayout(layouts[factor]);
    mma.setLayout(factor, layouts[factor]);
  }
  if (program.chip->vendor == target::Vendor::Amd) {
    rings[1] = rings[0] + strides[0];
    strides.fill(strides[0] + strides[1]);
  }
}

Slots Stage::slotsOf(const Index &step) const {
  Slots slots;
  for (unsigned factor : {0, 1})
    slots[factor] =
        step % kernel.program.schedule.stages * strides[factor] + rings[factor];
  return slots;
}

static Values emitLoop(const Stage &stage, const Tile &tile) {
  switch (stage.kernel.program.tiling.loop) {
  case ir::Loop::Interleaved:
    return emitInterleavedLoop(stage, tile);
  case ir::Loop::PingPong:
    return emitPingPongLoop(stage, tile);
  default:
    return emitPlainLoop(stage, tile);
  }
}

void emitStagedKernel(Kernel &kernel) {
  Stage stage(kernel);
  kernel.forEachTile({}, [&](const Tile &tile, ValueRange) {
    finishAndStore(kernel, tile, stage.mma.toRuns(emitLoop(stage, tile)));
    if (kernel.revisits())
      kernel.machine->barrier();
    return Values();
  });
}

} // namespace gemcut::distribute
