// Lists and plans the f64 kernels in which TMA feeds warps that issue mma.sync.
// There is no wgmma for f64, and warps that load for themselves leave the
// matrix units idle for a third of the time.

#include "Schedule/Candidates.h"
#include "Schedule/Planners.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

/// A line of the widest swizzle.
constexpr int64_t doublesPerLine = 16;

bool canFeedByTma(const MatrixInstruction &instruction, const Chip &chip) {
  return chip.specializesWarps && chip.copiesTensors &&
         instruction.kind == target::MatrixUnit::MmaSync &&
         instruction.type() == ElementType::F64;
}

static void planRegisters(const Schedule &schedule, const Chip &chip,
                          Tiling &tiling) {
  // One instruction's depth of both operands, and their swizzled addresses.
  tiling.operandRegisters =
      registersFor((tiling.waveGrain[Rows] + tiling.waveGrain[Cols]) *
                       tiling.instruction->k / chip.waveSize,
                   bytesOf(ElementType::F64));
  tiling.registers += tiling.operandRegisters + 32;
  int64_t consumers = schedule.waves[0] * schedule.waves[1];
  tiling.movesRegisters =
      consumers == 8 && tiling.registers > chip.registersPerSimd / 3 / 8 * 8;
  tiling.producers = tiling.movesRegisters ? 4 : 1;
  tiling.threads += tiling.producers * chip.waveSize;
}

llvm::Error planDoubleRoles(const Contraction &contraction,
                            const Schedule &schedule, const Chip &chip,
                            Tiling &tiling) {
  if (!llvm::isPowerOf2_64(schedule.waves[0] * schedule.waves[1]))
    return illegal("the number of waves must be a power of two");
  if (schedule.stages < 2 || schedule.stages > 16 ||
      tiling.tile[K] % doublesPerLine != 0)
    return illegal("loads=dma takes 2 to 16 stages of f64, and a tile's k that "
                   "is a multiple of 16");
  if (schedule.clusterSize() > 1 || schedule.teams > 1 || schedule.streamK ||
      tiling.changesViews() || schedule.loop != Loop::Auto ||
      schedule.reads != Reads::Plain || contraction.paired)
    return illegal("with f64, loads=dma takes no cluster, kcluster, teams, "
                   "streamk, taps, halo, loop, reads or pair");
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Triple tile = tiling.operandTile(number);
    planProducerCopy(tiling.staging[number], operand, tile,
                     tile[Rows] / schedule.waves[number], 1);
    if (!tiling.staging[number].tma)
      return illegal("loads=dma needs operands that TMA can load");
  }
  tiling.waveGrain = {1, tiling.tile[M] / schedule.waves[0],
                      tiling.tile[N] / schedule.waves[1]};
  // The barriers, and room to align the rings.
  tiling.sharedBytes += 2048;
  planRegisters(schedule, chip, tiling);
  return llvm::Error::success();
}

void addDoublesByTma(const Contraction &contraction, const Chip &chip,
                     const MatrixInstruction &instruction,
                     std::vector<Schedule> &candidates) {
  Shape shape = contraction.staticShape();
  for (auto [tall, wide] : {std::pair(2, 2), {2, 4}, {4, 2}, {1, 4}, {4, 1}})
    for (int64_t rows : upToCovering({16, 32, 48, 64}, ceilDiv(shape[M], tall)))
      for (int64_t columns :
           upToCovering({16, 32, 48, 64}, ceilDiv(shape[N], wide))) {
        Schedule schedule{instruction.name.str(),
                          {tall * rows, wide * columns, doublesPerLine},
                          {tall, wide}};
        // A single row of warps is for a side that two would overhang.
        if ((tall == 1 && shape[M] > 48) || (wide == 1 && shape[N] > 48))
          continue;
        schedule.loads = Loads::Dma;
        schedule.group = bandHeight(shape, schedule);
        schedule.stages = 4;
        candidates.push_back(schedule);
      }
}

} // namespace gemcut::schedule
