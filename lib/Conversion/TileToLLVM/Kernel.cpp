#include "Lowerings.h"

#include "Target/NVIDIA/Lowering/Instructions.h"

#include "gemcut/Dialect/Tile/Transforms/Programs.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gemcut::ir;
using namespace gemcut::tile;

namespace gemcut::lowering {

Kernel::Kernel(Function &function, KernelOp op, const target::Chip &chip)
    : function(function), e(function.e), op(op), chip(chip),
      machine(function.machine.get()),
      usesDma(llvm::any_of(
          collect<CursorOp>(op),
          [](CursorOp cursor) { return cursor.getEngine() == Engine::Dma; })),
      thread(function.thread) {}

void Kernel::lower(Operation &inner) {
  e.setLoc(inner.getLoc());
  llvm::TypeSwitch<Operation *>(&inner)
      .Case<IssueOp, ReadOp, KeepOrderOp, GroupOp, JoinOp, GridOp, ForOp, IfOp,
            HasNextOp, HasPreviousOp, BarrierOp, PriorityOp, FirstStageOp,
            NextStageOp, SlotOp, CursorOp, AdvanceOp, FetchOp, RefetchOp,
            RoundOp, FillOp, ReceiveOp, MmaOp, WaveOp, ZeroFragmentOp, SpreadOp,
            SplatOp, IotaOp, LoadOp, MapOp, ReduceOp, ConvertLayoutOp, DirectOp,
            RecomputeOp, PrefetchOp, StoreOp, RolesOp, WaitOp, ArriveOp, TeamOp,
            HandOverOp, MmaWaitOp, ReduceKOp, AnyOp, LoadIndexOp, TakeTurnOp,
            PassTurnOp, UnpackOp, LoadSharedOp, ConcatOp>(
          [&](auto known) { lowering::lower(*this, known); })
      // Their users read these.
      .Case<RingOp, MbarriersOp, PrologueOp, tile::YieldOp>([](Operation *) {})
      .Default([&](Operation *other) { lowerIndexArithmetic(*this, other); });
}

void Kernel::lower(Block &block) {
  for (Operation &inner : block)
    lower(inner);
}

void Kernel::lowerProgram(Block &program) {
  Operation *outer = std::exchange(programStart, e.integer(0).getDefiningOp());
  std::optional<Index> outerWave = ownWave;
  storesByTma =
      llvm::any_of(collect<StoreOp>(program), std::mem_fn(&StoreOp::getTma));
  lower(program);
  // Shared memory must outlive the stores that read it.
  if (std::exchange(storesByTma, false))
    e.when(e.equal(thread % chip.waveSize, 0),
           [&] { hopper::Instructions(*this).waitForStores(0); });
  programStart = outer;
  ownWave = outerWave;
}

void Kernel::forward(ValueRange from, ValueRange to) {
  // A loop's step may swap what it carries.
  SmallVector<Lowered, 0> copies;
  for (Value value : from)
    copies.push_back(lookup(value));
  for (auto [value, copy] : llvm::zip(to, copies))
    set(value, std::move(copy));
}

Values Kernel::pack(ValueRange from) {
  Values packed;
  for (Value value : from) {
    const Lowered &lowered = lookup(value);
    if (const auto *number = std::get_if<Index>(&lowered)) {
      packed.push_back(e.value(*number, 32));
    } else if (const auto *tile = std::get_if<Registers>(&lowered)) {
      packed.append(tile->pack(*this));
    } else if (const auto *stage = std::get_if<Stage>(&lowered)) {
      if (stage->slots > 1)
        packed.push_back(e.value(stage->position));
      if (stage->barriers)
        packed.push_back(e.value(stage->parity));
    } else if (const auto *parts = std::get_if<Operands>(&lowered)) {
      // The words travel as one vector, to stay in neighbouring registers.
      Values words;
      for (const Fragment &part : *parts)
        words.append(part.words);
      packed.push_back(e.gather(words));
      if (Value scale = parts->front().scale)
        packed.push_back(scale);
    } else {
      packed.append(std::get<Transfer>(lowered).values);
    }
  }
  return packed;
}

void Kernel::unpack(ValueRange packed, ValueRange models, ValueRange to) {
  for (auto [model, value] : llvm::zip(models, to)) {
    Lowered lowered = lookup(model);
    if (auto *number = std::get_if<Index>(&lowered)) {
      *number = e.index(take(packed, 1)[0]);
    } else if (auto *tile = std::get_if<Registers>(&lowered)) {
      *tile = tile->unpack(*this, packed);
    } else if (auto *stage = std::get_if<Stage>(&lowered)) {
      if (stage->slots > 1)
        stage->position = e.index(take(packed, 1)[0]);
      if (stage->barriers)
        stage->parity = e.index(take(packed, 1)[0]);
    } else if (auto *parts = std::get_if<Operands>(&lowered)) {
      Values all = e.elementsOf(take(packed, 1)[0]);
      ValueRange words = all;
      Value scale = parts->front().scale ? take(packed, 1)[0] : Value();
      for (Fragment &part : *parts)
        part = {part.type, take(words, part.words.size()), scale};
    } else {
      Values &own = std::get<Transfer>(lowered).values;
      own = take(packed, own.size());
    }
    set(value, std::move(lowered));
  }
}

const SmallVector<Triple> &Kernel::runStarts(LayoutAttr layout) {
  auto [entry, isNew] = starts.try_emplace(layout.getAsOpaquePointer());
  if (isNew)
    entry->second = layout.listRuns();
  return entry->second;
}

Value Kernel::isFirstHolder(LayoutAttr layout) const {
  Value isFirst;
  int64_t place = 1;
  for (const Mode &mode : layout.getThreads()) {
    if (!mode.moves() && mode.size > 1)
      isFirst = e.both(isFirst, e.equal(thread / place % mode.size, 0));
    place *= mode.size;
  }
  return isFirst;
}

Index Kernel::wave() {
  if (!ownWave)
    ownWave = once([&] { return machine->uniform(thread / chip.waveSize); });
  return *ownWave;
}

GlobalTensor Kernel::source(const schedule::MatrixOperand &operand,
                            const Triple &covers) const {
  GlobalTensor result = tensor(operand, toStored(operand, covers));
  if (const std::optional<Index> &end = work->ends[K])
    result.limit(Cols, 0, *end);
  return result;
}

GlobalTensor Kernel::output(const schedule::Operand &operand,
                            const Triple &covers) const {
  GlobalTensor result = tensor(operand, covers);
  if (const std::optional<Index> &end = work->ends[M])
    result.limit(Rows, work->starts[M], *end);
  if (const std::optional<Index> &end = work->ends[N])
    result.limit(Cols, work->starts[N], *end);
  return result;
}

Value Kernel::loadShared(const Index &offset, Type type) const {
  return LLVM::LoadOp::create(e, type, sharedPointer(offset), bytesOf(type));
}

void Kernel::storeShared(const Index &offset, Value value) const {
  LLVM::StoreOp::create(e, value, sharedPointer(offset),
                        bytesOf(value.getType()));
}

void Kernel::barrier() {
  if (op.getProducers() == 0)
    return machine->barrier();
  // The producers take no part. Barriers 1 and 2 are those of the two teams of
  // ping-pong consumers.
  constexpr int64_t ofConsumers = 3;
  hopper::Instructions(*this).await(ofConsumers, op.getThreads());
}

} // namespace gemcut::lowering
