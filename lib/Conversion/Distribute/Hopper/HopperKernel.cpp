// Sets up the pipeline, and gives each warp its role.

#include "Pipeline.h"

namespace gemcut::distribute {

void emitHopperKernel(Kernel &kernel) {
  Emitter &e = kernel.e;
  const ir::Schedule &schedule = kernel.program.schedule;
  hopper::Instructions hopper(kernel);
  hopper::Pipeline pipeline(kernel);
  int64_t consumerWarps = pipeline.consumers() / hopper::warpSize;

  e.when(e.within(kernel.thread, schedule.stages), [&] {
    hopper.initBarrier(pipeline.full(kernel.thread),
                       hopper::countLoaderArrivals(kernel.program));
    hopper.initBarrier(pipeline.empty(kernel.thread),
                       consumerWarps * schedule.cluster);
    hopper.publishBarriers();
  });
  hopper.syncCluster();

  Index warp = hopper.uniform(kernel.thread / hopper::warpSize);
  bool movesRegisters = kernel.program.tiling.movesRegisters;
  e.when(
      e.within(warp, consumerWarps),
      [&] {
        if (movesRegisters)
          hopper.growRegisters(schedule::consumerRegisters);
        emitConsumers(kernel, pipeline, warp);
      },
      [&] {
        if (movesRegisters)
          hopper.shrinkRegisters(schedule::loaderRegisters);
        emitLoaders(kernel, pipeline, warp);
      });

  // A workgroup's barriers must outlive the other's arrivals on them.
  if (schedule.cluster > 1)
    hopper.syncCluster();
}

} // namespace gemcut::distribute
