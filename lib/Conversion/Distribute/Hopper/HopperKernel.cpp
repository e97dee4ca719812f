// Sets up the pipeline, and gives each warp its role.

#include "Pipeline.h"

namespace gemcut::distribute {

void emitHopperKernel(Kernel &kernel) {
  Emitter &e = kernel.e;
  const ir::Schedule &schedule = kernel.program.schedule;
  hopper::Instructions hopper(kernel);
  hopper::Pipeline pipeline(kernel);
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
        emitConsumers(kernel, pipeline, exchange, warp);
      },
      [&] {
        if (movesRegisters)
          hopper.shrinkRegisters(schedule::loaderRegisters);
        emitLoaders(kernel, pipeline, warp);
        // The consumers wait before they send their sums.
        if (schedule.kCluster > 1)
          hopper.waitForCluster();
      });

  // A workgroup's barriers must outlive the other's arrivals on them.
  if (schedule.cluster > 1) {
    hopper.arriveAtCluster();
    hopper.waitForCluster();
  }
}

} // namespace gemcut::distribute
