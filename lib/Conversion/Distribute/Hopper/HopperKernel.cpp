// Sets up the pipeline, and gives each warp its role.

#include "../LaunchSizes.h"
#include "Pipeline.h"

namespace gemcut::distribute {

void emitHopperKernel(hopper::Grids grids) {
  Kernel &kernel = grids[0];
  Emitter &e = kernel.e;
  const ir::Schedule &schedule = kernel.program.schedule;
  hopper::Instructions hopper(kernel);
  hopper::Pipeline pipeline(grids);
  int64_t consumerWarps = pipeline.consumers() / hopper::warpSize;

  hopper::Exchange exchange(kernel, consumerWarps);

  Index warp = hopper.uniform(kernel.thread / hopper::warpSize);
  e.when(e.equal(warp, 0), [&] {
    e.when(hopper.elect(), [&] {
      for (int64_t slot = 0; slot < schedule.stages; ++slot) {
        hopper.initBarrier(pipeline.full(slot),
                           hopper::countLoaderArrivals(kernel.program));
        hopper.initBarrier(pipeline.empty(slot),
                           consumerWarps / schedule.teams * schedule.cluster);
      }
      exchange.initBarriers();
      hopper.publishBarriers();
    });
  });
  kernel.machine->barrier();
  if (schedule.clusterSize() > 1)
    hopper.arriveAtCluster();
  if (schedule.cluster > 1)
    hopper.waitForCluster();

  bool movesRegisters = kernel.program.tiling.movesRegisters;
  e.when(
      e.within(warp, consumerWarps),
      [&] {
        if (movesRegisters)
          hopper.growRegisters(schedule::consumerRegisters);
        emitConsumers(grids, pipeline, exchange, warp);
      },
      [&] {
        if (movesRegisters)
          hopper.shrinkRegisters(schedule::loaderRegisters);
        emitLoaders(grids, pipeline, warp);
        // The consumers wait before they send their sums.
        if (schedule.kCluster > 1)
          hopper.waitForCluster();
      });

  // Where two workgroups fit on a unit, they may land on one while another
  // idles.
  const target::Chip &chip = *kernel.program.chip;
  int64_t &sharedBytes = kernel.function.sharedBytes;
  if (kernel.program.workgroups <= chip.computeUnits &&
      kernel.program.isAlone && runsForLong(kernel.program, grids.size()) == 1)
    sharedBytes = std::max(sharedBytes, chip.sharedBytesPerUnit / 2);
}

} // namespace gemcut::distribute
