#include "Epilogue.h"

#include "Lowerings.h"
#include "NarrowFloats.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Epilogue::Epilogue(Kernel &kernel, tile::StoreOp op, const Runs &runs)
    : outputs(tile::outputsOf(op)), covers(tile::tripleOf(*op.getCovers())),
      origin(kernel.originOf(op)), kernel(kernel), op(op), runs(runs),
      isFirstHolder(kernel.isFirstHolder(op.getTileType().getLayout())),
      batches(outputs[0].flat.size(Batch)),
      arithmetic(kernel.e, *kernel.machine, runs.length) {
  if (Value slice = op.getSlice()) {
    bool wide = isHuge(batches);
    batches = batches / op->getParentOfType<tile::GridOp>().getSlices();
    origin[Batch] = origin[Batch] + kernel.index(slice).widenedIf(wide) *
                                        kernel.e.size(batches);
  }
  for (auto [buffer, view] :
       llvm::zip(op.getEpilogueOperands(), viewsIn(op.getEpilogueViewsAttr())))
    operands.push_back(tile::inputOf(op, buffer, view));
  // A lookup leaves the range that its view reaches.
  for (auto [number, operand] : llvm::enumerate(operands))
    if (isLookedUp(elementOf(number)))
      operand.isKnownWide = true;
  for (const schedule::Operand &operand : operands)
    readers.push_back(
        std::make_unique<RunAddresser>(kernel, operand, covers, origin, runs));
  for (const schedule::Output &output : outputs) {
    writers.push_back(std::make_unique<RunAddresser>(
        kernel, output, covers, origin, runs, /*isTarget=*/true));
    reductions.push_back(output.reduction ? std::make_unique<PartialReduction>(
                                                kernel, output, covers, origin,
                                                op.getTileType().getLayout())
                                          : nullptr);
  }
}

void Epilogue::prefetch(unsigned operand, ArrayRef<Triple> starts) {
  for (const Triple &start : starts)
    readers[operand]->load(start);
}

void Epilogue::prefetch(const Triple &start) {
  for (auto [number, reader] : llvm::enumerate(readers))
    if (!isOnlyLookedUp(number))
      reader->load(start);
}

int64_t Epilogue::loadedRegisters() const {
  int64_t registers = 0;
  for (const std::unique_ptr<RunAddresser> &reader : readers)
    registers += reader->loadedRegisters();
  return registers;
}

BlockArgument Epilogue::elementOf(size_t operand) {
  return op.getEpilogue().getArgument(op.getInputs().size() + operand);
}

bool Epilogue::isOnlyLookedUp(size_t operand) {
  Value element = elementOf(operand);
  return isLookedUp(element) &&
         llvm::all_of(element.getUses(), [](OpOperand &use) {
           return isa<LookupOp>(use.getOwner()) && use.getOperandNumber() == 0;
         });
}

Value Epilogue::locate(Operation &step, Value offset, const Triple &start) {
  if (auto lookup = dyn_cast<LookupOp>(step))
    return readers[cast<BlockArgument>(lookup.getElement()).getArgNumber() -
                   op.getInputs().size()]
        ->lookUp(start, offset);
  Index first = origin[Cols] + runs.origin[Cols] + start[Cols];
  return kernel.e.gather(
      llvm::map_to_vector(llvm::seq(runs.length), [&](int64_t further) {
        return kernel.e.value(first + (runs.direction == Cols ? further : 0),
                              64);
      }));
}

Values Epilogue::apply(ArrayRef<Registers> inputs, const Triple &start,
                       ArrayRef<Value> given) {
  Values values;
  for (const Registers &input : inputs)
    values.push_back(input.runAt(kernel.e, start, runs.run()));
  for (auto [number, reader] : llvm::enumerate(readers))
    values.push_back(
        number < given.size() && given[number] ? given[number]
        : isOnlyLookedUp(number)
            ? kernel.e.zero(carrierOf(operands[number].elementType))
            : reader->load(start));
  if (!op.getEpilogue().empty())
    values = arithmetic.evaluate(op.getEpilogue().front(), values,
                                 [&](Operation &step, Value offset) {
                                   return locate(step, offset, start);
                                 });
  for (Value &value : values)
    value = arithmetic.toVector(value);
  return values;
}

/// Past a slice's last batch lies the next slice's first.
Value Epilogue::isActive(const Triple &start) {
  Emitter &e = kernel.e;
  if (!op.getSlice() || batches.isMultipleOf(op.getTileType().getBatch()))
    return isFirstHolder;
  Index batch = kernel.index(op.getBatch()) + runs.origin[Batch] + start[Batch];
  return e.both(isFirstHolder, e.within(batch, e.size(batches)));
}

void Epilogue::write(unsigned output, const Triple &start, Value vector) {
  if (reductions[output])
    reductions[output]->add(start, vector, *writers[output]);
  else
    writers[output]->store(start, vector, isActive(start));
}

static bool isBehindWarpGroups(Kernel &kernel, tile::StoreOp op) {
  return tile::isWarpGroupLayout(op.getTileType().getLayout(), kernel.chip);
}

namespace {

class ThreadStore : public StartedStore {
public:
  ThreadStore(Kernel &kernel, tile::StoreOp op, ArrayRef<int64_t> prefetched)
      : runs(kernel, op.getTileType().getLayout()), epilogue(kernel, op, runs),
        registersAhead(kernel.chip.vendor == target::Vendor::Amd ? 32 : 0) {
    for (int64_t operand : prefetched)
      epilogue.prefetch(operand, runs.starts);
  }

  void finish(ArrayRef<Registers> inputs) override {
    // The registers that had been loaded when each run's loads began.
    Integers before;
    for (auto [number, start] : llvm::enumerate(runs.starts)) {
      while (registersAhead > 0 && before.size() < runs.starts.size() &&
             (before.size() <= number ||
              epilogue.loadedRegisters() < before[number] + registersAhead)) {
        before.push_back(epilogue.loadedRegisters());
        epilogue.prefetch(runs.starts[before.size() - 1]);
      }
      Values results = epilogue.apply(inputs, start);
      for (auto [output, vector] : llvm::enumerate(results))
        epilogue.write(output, start, vector);
    }
    for (const auto &reduction : epilogue.reductions)
      if (reduction)
        reduction->store();
  }

private:
  Runs runs;
  Epilogue epilogue;
  /// LLVM moves no load above a store to a buffer, so each run would wait for
  /// memory in turn. NVIDIA's assembler does move them.
  int64_t registersAhead;
};

} // namespace

static std::shared_ptr<StartedStore>
startStore(Kernel &kernel, tile::StoreOp op, tile::PrefetchOp early) {
  if (isBehindWarpGroups(kernel, op))
    return startWarpStore(kernel, op, early);
  return std::make_shared<ThreadStore>(
      kernel, op, early ? early.getNumbers() : ArrayRef<int64_t>());
}

/// A store in another block, as in a tile.reduce_k, may be lowered twice, and
/// only a warp group's can take that.
static bool canStartEarly(Kernel &kernel, tile::PrefetchOp op,
                          tile::StoreOp store) {
  return isBehindWarpGroups(kernel, store) ||
         op->getBlock() == store->getBlock();
}

void lower(Kernel &kernel, tile::PrefetchOp op) {
  auto store = cast<tile::StoreOp>(*op->user_begin());
  if (canStartEarly(kernel, op, store))
    kernel.set(op, startStore(kernel, store, op));
}

void lower(Kernel &kernel, tile::StoreOp op) {
  SmallVector<Registers, 2> inputs;
  for (Value input : op.getInputs())
    inputs.push_back(kernel.runsOf(input));
  Value started = op.getPrefetched();
  auto prefetch = started ? started.getDefiningOp<tile::PrefetchOp>() : nullptr;
  if (prefetch && canStartEarly(kernel, prefetch, op))
    return kernel.get<std::shared_ptr<StartedStore>>(started)->finish(inputs);
  startStore(kernel, op, {})->finish(inputs);
}

} // namespace gemcut::lowering
