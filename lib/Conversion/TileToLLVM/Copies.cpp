// Stages, slots and cursors, and the ops that hand a copy to its Source.

#include "Lowerings.h"
#include "ThreadCopy.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {
namespace {

std::unique_ptr<Source> createSource(Kernel &kernel, tile::CursorOp op) {
  if (isa<tile::RegistersType>(op.getTile()))
    return createScaleLoad(kernel, op);
  switch (op.getEngine()) {
  case tile::Engine::Dma:
    return createDmaCopy(kernel, op);
  case tile::Engine::Async:
    return createAsyncCopy(kernel, op);
  case tile::Engine::Tma:
    return createTensorCopy(kernel, op);
  default:
    return std::make_unique<ThreadCopy>(kernel, op);
  }
}

} // namespace

Stage Stage::next(Emitter &e) const {
  Stage result = *this;
  if (!barriers) {
    result.position = slots == 1 ? position : position ^ stride;
    return result;
  }
  Value stays = e.within(position + 1, slots);
  result.position = slots == 1 ? 0 : e.choose(stays, position + 1, 0);
  result.parity = slots == 1 ? parity ^ 1 : e.choose(stays, parity, parity ^ 1);
  return result;
}

Index Stage::barrier(tile::SlotState state) const {
  return (position + (state == tile::SlotState::Full ? 0 : slots)) *
             tile::mbarrierBytes +
         tile::MbarriersOp(barriers).getOffset();
}

void lower(Kernel &kernel, tile::FirstStageOp op) {
  if (auto ring = op.getOf().getDefiningOp<tile::RingOp>())
    return kernel.set(op, Stage{{}, ring.getSlots(), ring.getStride()});
  auto barriers = op.getOf().getDefiningOp<tile::MbarriersOp>();
  kernel.set(op, Stage{barriers, barriers.countSlots()});
}

void lower(Kernel &kernel, tile::NextStageOp op) {
  auto stage = kernel.get<Stage>(op.getStage());
  if (!op.getCount())
    return kernel.set(op, stage.next(kernel.e));
  Index passed = stage.position + kernel.index(op.getCount());
  stage.position = passed % stage.slots;
  stage.parity = (stage.parity + passed / stage.slots) % 2;
  kernel.set(op, stage);
}

void lower(Kernel &kernel, tile::SlotOp op) {
  auto ring = op.getRing().getDefiningOp<tile::RingOp>();
  auto stage = kernel.get<Stage>(op.getStage());
  Index offset = stage.position;
  if (stage.barriers)
    offset = offset * ring.getStride();
  // LLVM cannot see that a carried offset is zero or the stride. Where it
  // orders the instructions itself, that lets it fold offsets into immediates.
  else if (!offset.isConstant() && !kernel.step.hasNext)
    offset = kernel.e.index(arith::AndIOp::create(
        kernel.e, kernel.e.value(offset), kernel.e.integer(stage.stride)));
  kernel.set(op, offset + ring.getOffset());
}

void lower(Kernel &kernel, tile::CursorOp op) {
  std::shared_ptr<const Source> source = createSource(kernel, op);
  kernel.set(op, Transfer{source, source->start()});
}

void lower(Kernel &kernel, tile::AdvanceOp op) {
  auto [source, cursor] = kernel.get<Transfer>(op.getCursor());
  // Only a loop's own cursors follow its laps.
  Advance how =
      isa<BlockArgument>(op.getCursor()) ? kernel.step.how : Advance::Step;
  kernel.set(op, Transfer{source, source->advance(cursor, how)});
}

void lower(Kernel &kernel, tile::FetchOp op) {
  auto [source, cursor] = kernel.get<Transfer>(op.getCursor());
  kernel.set(op, Transfer{source, source->fetch(cursor)});
}

void lower(Kernel &kernel, tile::RefetchOp op) {
  auto [source, fetched] = kernel.get<Transfer>(op.getFetched());
  Values cursor = kernel.get<Transfer>(op.getCursor()).values;
  kernel.set(op, Transfer{source, source->refetch(op, fetched, cursor)});
}

void lower(Kernel &kernel, tile::RoundOp op) {
  auto [source, fetched] = kernel.get<Transfer>(op.getFetched());
  kernel.set(op, Transfer{source, source->round(op, fetched)});
}

void lower(Kernel &kernel, tile::FillOp op) {
  if (isa<tile::RegistersType>(op.getSource().getType()))
    return fillFromRegisters(kernel, op);
  auto [source, fetched] = kernel.get<Transfer>(op.getSource());
  source->fill(op, fetched);
}

void lower(Kernel &kernel, tile::ReceiveOp op) {
  auto [source, fetched] = kernel.get<Transfer>(op.getFetched());
  kernel.set(op,
             Registers::ofRuns(kernel, op.getType(), source->receive(fetched)));
}

} // namespace gemcut::lowering
