// The order with a matrix instruction between any two accesses to memory:
//
//     for each step:
//       fill this step, fetch the next  | MMAs deferred by the step before
//       barrier
//       the first reads                 | the rest of those
//       the other reads                 | this step's, except the last few
//       barrier, with one slot: everyone has read it
//     the MMAs deferred by the last step
//
// The first step finds zeros deferred. With DMA, a step has only its last
// barrier, and the loads lie among its first MMAs. Without, the loads that a
// compute unit could not yet have under way lie among its later ones.

#include "StepOrder.h"

#include <numeric>

using namespace mlir;

namespace gemcut::tile {
namespace {

using Values = SmallVector<Value>;

class Interleaver {
public:
  Interleaver(PipelinedLoop &loop, const target::Chip &chip)
      : loop(loop), builder(loop.builder), order(loop, chip),
        operands(order.reads.size()), fetched(loop.sources.size()) {
    for (const PipelinedLoop::Source &source : loop.sources)
      earlyWords.push_back(countEarlyWords(source));
    listLateLoads();
  }

  void run();

private:
  int64_t countEarlyWords(PipelinedLoop::Source source) const;
  /// Counts the words of all sources together.
  void roundEarlyWords(int64_t begin, int64_t end);
  int64_t loadsOf(const PipelinedLoop::Source &source) const {
    return source.ring ? schedule::ceilDiv(
                             cast<SharedType>(CursorOp(source.origin).getTile())
                                 .getBytes(),
                             16 * loop.tiling.countThreads())
                       : 0;
  }
  void listLateLoads();
  /// Starts the source's loads that are not late.
  Value fetchEarly(size_t number);
  void fetchLate(size_t number, int64_t part);
  void fillAndFetch();
  /// Returns the source of each load by DMA, and its number there.
  SmallVector<std::pair<size_t, int64_t>> prepareDma();
  void writeStep();
  void issue(int64_t mma);
  /// No instruction moves into or out of what `write` writes.
  void inOrder(function_ref<void()> write) {
    loop.keepOrder();
    write();
    loop.keepOrder();
  }
  std::optional<Awaited> awaited() const {
    return loop.usesDma ? std::optional(Awaited::SharedAndDma) : std::nullopt;
  }

  PipelinedLoop &loop;
  ImplicitLocOpBuilder &builder;
  StepOrder order;
  /// What each read of the order gave last, and each source's latest fetch.
  Values operands, fetched;
  SmallVector<int64_t> earlyWords;
  /// The source of each, and its number there.
  SmallVector<std::pair<size_t, int64_t>> lateLoads;
};

/// Those that are rounded beside the MMAs of the step before. Between the
/// fills, too few MMAs run to hide that.
int64_t Interleaver::countEarlyWords(PipelinedLoop::Source source) const {
  CursorOp cursor = source.origin;
  if (!source.ring || loop.usesDma)
    return 0;
  schedule::MatrixOperand operand =
      sourceOf(cursor, cursor.getSource(), cursor.getView().getValue());
  LayoutAttr layout = cursor.getLayoutAttr();
  int64_t pieceBytes =
      operand.elementBytes * std::gcd(operand.vectorWidth(operand.contiguous),
                                      layout.getValues()[0].size);
  bool isEarly =
      !operand.prologue && pieceBytes >= 4 &&
      operand.elementBytes * 8 ==
          elementOf(cursor.getTile()).getIntOrFloatBitWidth() &&
      roundsWords(operand, elementOf(cursor.getTile()), cursor.getRoundTf32());
  return isEarly ? layout.countValues() * operand.elementBytes / 4 : 0;
}

void Interleaver::roundEarlyWords(int64_t begin, int64_t end) {
  for (auto [tile, words] : llvm::zip(fetched, earlyWords)) {
    if (std::max<int64_t>(begin, 0) < std::min(end, words))
      tile = RoundOp::create(builder, tile, std::max<int64_t>(begin, 0),
                             std::min(end, words));
    begin -= words;
    end -= words;
  }
}

void Interleaver::issue(int64_t mma) {
  auto [reads, part] = order.mmas[mma];
  loop.issue({operands[reads[0]], operands[reads[1]]},
             {order.reads[reads[0]].fragment, order.reads[reads[1]].fragment},
             part);
}

void Interleaver::listLateLoads() {
  // Rounding needs its words early.
  if (loop.usesDma || llvm::sum_of(earlyWords) > 0)
    return;
  int64_t loads = 0;
  for (auto [number, source] : llvm::enumerate(loop.sources))
    for (int64_t part : llvm::seq(loadsOf(source)))
      if (loads++ >= order.earlyLoads)
        lateLoads.emplace_back(number, part);
}

Value Interleaver::fetchEarly(size_t number) {
  const PipelinedLoop::Source &source = loop.sources[number];
  int64_t parts = loadsOf(source);
  int64_t late = llvm::count(llvm::make_first_range(lateLoads), number);
  if (late == 0)
    return loop.fetch(source);
  Value next = source.fetched;
  for (int64_t part : llvm::seq(parts - late))
    next = RefetchOp::create(builder, next, source.cursor, part, parts);
  return next;
}

void Interleaver::fetchLate(size_t number, int64_t part) {
  const PipelinedLoop::Source &source = loop.sources[number];
  Value &next = fetched[number];
  next = loop.unlessLast([&] {
    inOrder([&] {
      next = RefetchOp::create(builder, next, source.cursor, part,
                               loadsOf(source));
    });
    return Values{next};
  })[0];
  if (part + 1 == loadsOf(source))
    loop.advance(source);
}

void Interleaver::fillAndFetch() {
  SmallVector<Type> types(fetched.size(), builder.getType<FetchedType>());
  types.append(loop.accumulations.size(),
               loop.accumulations[0].carried.getType());
  auto spread = SpreadOp::create(builder, types);
  builder.createBlock(&spread.getAccesses());
  // Loads arrive in order, and the step ends by taking over the next scales.
  SmallVector<size_t> numbers = llvm::to_vector(llvm::seq(loop.sources.size()));
  std::ranges::stable_partition(
      numbers, [&](size_t number) { return !loop.sources[number].ring; });
  for (size_t number : numbers) {
    const PipelinedLoop::Source &source = loop.sources[number];
    if (source.ring)
      loop.fill(source.tile, source.fetched).setRounded(earlyWords[number] > 0);
    fetched[number] =
        loop.unlessLast([&] { return Values{fetchEarly(number)}; })[0];
  }
  YieldOp::create(builder, fetched);

  builder.createBlock(&spread.getMmas());
  for (int64_t number : llvm::seq(order.underStores))
    issue(order.firstDeferred() + number);
  Values accumulators;
  for (auto [accumulation, result] : llvm::zip(
           loop.accumulations, spread.getResults().drop_front(fetched.size())))
    accumulators.push_back(std::exchange(accumulation.accumulator, result));
  YieldOp::create(builder, accumulators);
  fetched = spread.getResults().take_front(fetched.size());

  builder.setInsertionPointAfter(spread);
  for (auto [number, source] : llvm::enumerate(loop.sources))
    if (!llvm::is_contained(llvm::make_first_range(lateLoads), number))
      loop.advance(source);
  loop.barrier(std::nullopt);
  loop.keepOrder();
}

SmallVector<std::pair<size_t, int64_t>> Interleaver::prepareDma() {
  SmallVector<std::pair<size_t, int64_t>> loads;
  fetched = loop.unlessLast([&] {
    return llvm::map_to_vector(
        loop.sources, [&](const auto &source) { return loop.fetch(source); });
  });
  for (auto [number, source] : llvm::enumerate(loop.sources)) {
    loop.advance(source);
    for (int64_t part : llvm::seq(loadsOf(source)))
      loads.emplace_back(number, part);
  }
  return loads;
}

void Interleaver::writeStep() {
  loop.startStep();
  SmallVector<std::pair<size_t, int64_t>> loads;
  if (loop.usesDma)
    loads = prepareDma();
  else
    fillAndFetch();

  // Rounding starts late, to leave the loads time to arrive.
  int64_t words = llvm::sum_of(earlyWords), end = order.firstDeferred();
  int64_t eighths = loop.tiling.instruction->takes(ElementType::TF32) ? 6 : 3;
  int64_t roundingMmas =
      std::max<int64_t>(1, std::min(2 * words, end * eighths / 8));
  auto wordsBefore = [&](int64_t mma) {
    int64_t passed = mma - end + roundingMmas;
    return words * std::clamp<int64_t>(passed, 0, roundingMmas) / roundingMmas;
  };
  auto inOrderUnlessLast = [&](function_ref<void()> write) {
    loop.unlessLast([&] { return inOrder(write), Values(); });
  };

  for (int64_t at = -order.underReads; at <= end; ++at) {
    for (auto [read, operand] : llvm::zip(order.reads, operands))
      if (read.before == at)
        inOrder(
            [&] { operand = loop.read(read.side, read.round, read.fragment); });
    for (auto [number, load] : llvm::enumerate(loads))
      if (order.placeOfLoad(static_cast<int64_t>(number), llvm::size(loads)) ==
          at)
        inOrderUnlessLast([&] {
          loop.fill(loop.nextSlot(loop.sources[load.first]),
                    fetched[load.first])
              .setPart(load.second);
        });
    for (auto [number, load] : llvm::enumerate(lateLoads))
      if (order.placeOfLateLoad(static_cast<int64_t>(number),
                                llvm::size(lateLoads)) == at)
        fetchLate(load.first, load.second);
    if (wordsBefore(at - 1) < wordsBefore(at))
      fetched = loop.unlessLast([&] {
        inOrder([&] { roundEarlyWords(wordsBefore(at - 1), wordsBefore(at)); });
        return fetched;
      });
    // At the head of the loop, LLVM 22 would drop this barrier's wait for the
    // reads of the step before.
    if (at == order.lastBarrier() && (loop.slots() == 1 || loop.usesDma))
      inOrderUnlessLast([&] { loop.barrier(awaited()); });
    if (at < end)
      issue(at < 0 ? at + order.count() : at);
  }
  for (auto [source, next] : llvm::zip(loop.sources, fetched))
    if (source.fetched)
      setNext(source.fetched, next);
  loop.finishStep();
}

void Interleaver::run() {
  auto initOf = [&](Value carried) -> OpOperand & {
    return loop.op
        .getInitsMutable()[cast<BlockArgument>(carried).getArgNumber() - 1];
  };
  // The waits at the head of the loop must also hold on entry. They would be
  // longer if LLVM changed the order of the first loads.
  for (const PipelinedLoop::Source &source : loop.sources) {
    auto first = source.fetched
                     ? initOf(source.fetched).get().getDefiningOp<FetchOp>()
                     : FetchOp();
    if (!first)
      continue;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfter(first);
    loop.keepOrder();
  }
  for (auto [source, words] : llvm::zip(loop.sources, earlyWords))
    if (words > 0)
      initOf(source.fetched)
          .set(
              RoundOp::create(builder, initOf(source.fetched).get(), 0, words));
  loop.keepOrder();
  if (loop.usesDma)
    loop.barrier(awaited());

  SmallVector<size_t> kept;
  Values zeros;
  for (auto [number, read] : llvm::enumerate(order.reads)) {
    if (!order.keeps(read))
      continue;
    kept.push_back(number);
    zeros.push_back(ZeroFragmentOp::create(builder, loop.accumulations[0].wave,
                                           static_cast<Side>(read.side),
                                           loop.isScaled(read.side)));
  }
  loop.op = cast<ForOp>(carry(loop.op, zeros));
  Values carried(carriedBy(loop.op).take_back(kept.size()));
  for (auto [number, argument] : llvm::zip(kept, carried))
    operands[number] = argument;
  writeStep();
  auto resultOf = [&](Value argument) {
    return loop.op.getResult(cast<BlockArgument>(argument).getArgNumber() - 1);
  };
  for (auto [number, argument] : llvm::zip(kept, carried))
    setNext(argument, std::exchange(operands[number], resultOf(argument)));

  builder.setInsertionPointAfter(loop.op);
  SmallVector<SmallVector<OpOperand *>, 2> uses;
  for (PipelinedLoop::Accumulation &accumulation : loop.accumulations) {
    accumulation.accumulator = resultOf(accumulation.carried);
    uses.emplace_back(
        llvm::make_pointer_range(accumulation.accumulator.getUses()));
  }
  for (int64_t mma : llvm::seq(order.firstDeferred(), order.count()))
    issue(mma);
  for (auto [accumulation, own] : llvm::zip(loop.accumulations, uses))
    for (OpOperand *use : own)
      use->set(accumulation.accumulator);
}

} // namespace

void interleave(PipelinedLoop &loop, const target::Chip &chip) {
  Interleaver(loop, chip).run();
}

} // namespace gemcut::tile
