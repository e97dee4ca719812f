// The staged k loop with a product between any two accesses to memory, in an
// order that the back end must keep:
//
//     load step 0
//     for each step:
//       store this step, load the next  | products put off by the step before
//       barrier
//       the first reads                 | the rest of those
//       the other reads                 | this step's, except the last few
//       barrier, with one stage: everyone has read the slot
//     the products put off by the last step
//
// The first step finds zeros put off. The last is written apart, with no loads,
// so that the loop has no branch but its own.

#include "LoopState.h"
#include "StagedLoop.h"
#include "StepOrder.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <numeric>

using namespace mlir;

namespace gemcut::distribute {
namespace {

class InterleavedLoop {
public:
  InterleavedLoop(const Stage &stage, const Tile &tile)
      : stage(stage), tile(tile), e(stage.kernel.e),
        machine(*stage.kernel.machine), order(stage.mma, stage.kernel.program),
        readers{stage.copies[0].read(tile), stage.copies[1].read(tile)},
        scales(stage.mma.readScales(tile)) {}

  Values emit();

private:
  /// The lists of `state`. The first two are of each factor, and then of the
  /// scales.
  enum : uint8_t { Cursors = 0, Loaded = 3, Sums = 6, Kept, ListCount };
  static constexpr unsigned ofScales = 2;

  void repeat(const Index &begin, const Index &end,
              function_ref<void(const Index &)> body);
  void emitLaps(int64_t stepsPerLap);
  /// With no `how`, nothing is loaded.
  void emitStep(const Index &step, std::optional<Advance> how);
  void load(unsigned source, Advance how);
  void spreadProducts(Operation *start, int64_t first, int64_t count);
  void multiply(int64_t product);

  Values pack() const;
  void unpack();

  const Stage &stage;
  const Tile &tile;
  Emitter &e;
  Machine &machine;
  StepOrder order;
  std::array<FactorReader, 2> readers;
  WaveScales scales;
  Lists state = Lists(ListCount);
  /// What each read of the order gave last.
  SmallVector<WaveMma::Operands, 0> operands;
};

/// The words of a read travel as one vector, to stay in neighbouring registers.
Values InterleavedLoop::pack() const {
  Values packed;
  for (auto [read, parts] : llvm::zip(order.reads, operands)) {
    if (!order.keeps(read))
      continue;
    Values words;
    for (const Fragment &part : parts)
      words.append(part.words);
    packed.push_back(e.gather(words));
    if (parts[0].scale)
      packed.push_back(parts[0].scale);
  }
  return packed;
}

void InterleavedLoop::unpack() {
  ValueRange packed = state[Kept];
  for (auto [read, parts] : llvm::zip(order.reads, operands)) {
    if (!order.keeps(read))
      continue;
    Values all = e.elementsOf(take(packed, 1)[0]);
    ValueRange words = all;
    Value scale = parts[0].scale ? take(packed, 1)[0] : Value();
    for (Fragment &part : parts)
      part = {part.type, take(words, part.words.size()), scale};
  }
}

void InterleavedLoop::multiply(int64_t product) {
  auto [reads, operand, sum] = order.products[product];
  state[Sums][sum] =
      stage.mma.issue(operands[reads[0]][operand], operands[reads[1]][operand],
                      state[Sums][sum]);
}

void InterleavedLoop::load(unsigned source, Advance how) {
  Values &cursor = state[Cursors + source];
  if (source == ofScales) {
    state[Loaded + source] = scales.load(cursor);
    cursor = scales.advance(cursor);
    return;
  }
  state[Loaded + source] = readers[source].load(cursor);
  cursor = readers[source].advance(cursor, how);
}

/// Deals products out among the accesses to memory that follow `start`. A store
/// gets twice the share of a load.
void InterleavedLoop::spreadProducts(Operation *start, int64_t first,
                                     int64_t count) {
  SmallVector<std::pair<Operation *, int64_t>> accesses;
  int64_t total = 0;
  for (Operation *op = start->getNextNode(); op; op = op->getNextNode()) {
    if (isMemoryEffectFree(op))
      continue;
    total += op->getNumResults() == 0 ? 2 : 1;
    accesses.emplace_back(op, total);
  }
  OpBuilder::InsertionGuard guard(e);
  int64_t done = 0;
  for (auto [access, share] : accesses) {
    e.setInsertionPointAfter(access);
    machine.keepOrder();
    if (done == count * share / total)
      continue;
    for (; done < count * share / total; ++done)
      multiply(first + done);
    machine.keepOrder();
  }
}

void InterleavedLoop::emitStep(const Index &step, std::optional<Advance> how) {
  unpack();
  std::array<Index, 2> slots = stage.slotsOf(step);
  std::array<Values, 2> stepScales = scales.split(state[Loaded + ofScales]);
  machine.keepOrder();
  Operation *start = &*std::prev(e.getInsertionPoint());
  for (unsigned source : {0U, 1U, ofScales}) {
    if (source != ofScales)
      stage.copies[source].store(readers[source], state[Loaded + source],
                                 slots[source]);
    if (how)
      load(source, *how);
  }
  spreadProducts(start, order.firstPutOff(), order.underStores);
  machine.barrier();
  machine.keepOrder();

  for (int64_t at = -order.underReads; at <= order.firstPutOff(); ++at) {
    for (auto [read, parts] : llvm::zip(order.reads, operands)) {
      if (read.before != at)
        continue;
      machine.keepOrder();
      parts = stage.mma.read(read.what, slots, stepScales);
      machine.keepOrder();
    }
    // At the head of the loop, LLVM 22 would drop this barrier's wait for the
    // reads of the iteration before.
    if (at == order.firstPutOff() - order.underBranch && how &&
        stage.kernel.program.schedule.stages == 1) {
      machine.keepOrder();
      machine.barrier();
      machine.keepOrder();
    }
    if (at < order.firstPutOff())
      multiply(at < 0 ? at + order.count() : at);
  }
  state[Kept] = pack();
}

void InterleavedLoop::repeat(const Index &begin, const Index &end,
                             function_ref<void(const Index &)> body) {
  assign(state, e.loop(begin, end, 1, flatten(state),
                       [&](const Index &number, ValueRange carried) {
                         assign(state, carried);
                         body(number);
                         return flatten(state);
                       }));
}

/// An inner loop for each lap leaves carries and masks to the outer one. For a
/// convolution, a lap is the channels of one tap.
void InterleavedLoop::emitLaps(int64_t stepsPerLap) {
  // Counted from the start of the lap in which the first step lies.
  Index first = tile.origin[ir::K] / stage.kernel.program.tiling.tile[ir::K] %
                stepsPerLap;
  Index begin = first + 1, end = first + tile.steps;
  repeat(
      begin / stepsPerLap, (end + (stepsPerLap - 1)) / stepsPerLap,
      [&](const Index &lap) {
        repeat(e.greatest(begin, lap * stepsPerLap),
               e.least(end, (lap + 1) * stepsPerLap), [&](const Index &loaded) {
                 emitStep(loaded - begin, Advance::StepInLap);
               });
        for (unsigned factor : {0, 1})
          state[Cursors + factor] =
              readers[factor].advance(state[Cursors + factor], Advance::EndLap);
      });
}

Values InterleavedLoop::emit() {
  for (unsigned factor : {0, 1})
    state[Cursors + factor] = readers[factor].start(tile.origin[ir::K]);
  state[Cursors + ofScales] = scales.start(tile.origin[ir::K]);
  for (unsigned source : {0U, 1U, ofScales})
    load(source, Advance::Step);
  machine.keepOrder();
  state[Sums] = stage.mma.zeroSums();
  for (const StepOrder::Read &read : order.reads)
    operands.push_back(stage.mma.zeroOperands(read.what.factor));
  state[Kept] = pack();

  int64_t stepsPerLap =
      std::gcd(readers[0].stepsPerLap(), readers[1].stepsPerLap());
  if (stepsPerLap > 1)
    emitLaps(stepsPerLap);
  else
    repeat(0, tile.steps - 1,
           [&](const Index &step) { emitStep(step, Advance::Step); });
  emitStep(tile.steps - 1, std::nullopt);
  for (int64_t product : llvm::seq(order.firstPutOff(), order.count()))
    multiply(product);
  return state[Sums];
}

} // namespace

Values emitInterleavedLoop(const Stage &stage, const Tile &tile) {
  return InterleavedLoop(stage, tile).emit();
}

} // namespace gemcut::distribute
