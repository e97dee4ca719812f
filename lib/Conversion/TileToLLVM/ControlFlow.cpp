// Loops, conditions, barriers, and arithmetic on indices.

#include "Lowerings.h"

#include "Target/AMDGPU/Lowering/AmdInstructions.h"

#include "gemcut/Dialect/Tile/Transforms/Programs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numeric>

using namespace mlir;

namespace gemcut::lowering {
namespace {

class Loop {
public:
  Loop(Kernel &kernel, tile::ForOp op)
      : kernel(kernel), e(kernel.e), op(op), carried(tile::carriedBy(op)),
        next(tile::yieldOf(op.getRegion()).getValues()),
        first(kernel.index(op.getFirst())), count(kernel.index(op.getCount())) {
  }

  void lowerOnlyStep();
  void lowerWhole();
  /// Writes the last step apart, so that the others need no test before their
  /// loads.
  void lowerPeeled();

private:
  void lowerStep(const Kernel::Step &step);
  Values repeat(const Index &begin, const Index &end, ValueRange state,
                function_ref<Values(Index, ValueRange)> body);
  Values takeStep(const Kernel::Step &step, ValueRange state);
  void placeAccumulators();
  int64_t stepsPerLap();
  Values endLap(ValueRange state);

  Kernel &kernel;
  Emitter &e;
  tile::ForOp op;
  ValueRange carried, next;
  Index first, count;
};

void Loop::lowerStep(const Kernel::Step &step) {
  llvm::SaveAndRestore inner(kernel.step, step);
  kernel.set(op.getIndex(), first + step.number * op.getStep());
  kernel.lower(*op.getBody());
}

Values Loop::takeStep(const Kernel::Step &step, ValueRange state) {
  kernel.unpack(state, op.getInits(), carried);
  lowerStep(step);
  return kernel.pack(next);
}

void Loop::lowerOnlyStep() {
  kernel.forward(op.getInits(), carried);
  lowerStep({0, 1, /*hasNext=*/false});
  kernel.forward(next, op.getResults());
}

void Loop::lowerWhole() {
  Values inits = kernel.pack(op.getInits());
  Value hasSteps;
  if (!tile::runsAtLeastOnce(op))
    hasSteps = arith::CmpIOp::create(e, arith::CmpIPredicate::sgt,
                                     e.value(count, 32), e.integer(0));
  auto loop = [&] {
    return repeat(0, count, inits, [&](const Index &number, ValueRange state) {
      return takeStep({number, count}, state);
    });
  };
  kernel.unpack(e.computeWhen(hasSteps, loop, inits), op.getInits(),
                op.getResults());
}

Values Loop::repeat(const Index &begin, const Index &end, ValueRange state,
                    function_ref<Values(Index, ValueRange)> body) {
  if (begin.isConstant() && end.isConstant() &&
      begin.knownValue() >= end.knownValue())
    return state;
  return e.loop(begin, end, 1, state, body);
}

int64_t Loop::stepsPerLap() {
  int64_t steps = 0;
  for (Value init : op.getInits())
    if (isa<tile::CursorType>(init.getType()))
      steps = std::gcd(steps, kernel.get<Transfer>(init).source->stepsPerLap());
  return steps;
}

Values Loop::endLap(ValueRange state) {
  kernel.unpack(state, op.getInits(), carried);
  for (Value value : carried) {
    if (!isa<tile::CursorType>(value.getType()))
      continue;
    auto [source, cursor] = kernel.get<Transfer>(value);
    kernel.set(value,
               Transfer{source, source->advance(cursor, Advance::EndLap)});
  }
  return kernel.pack(carried);
}

/// A wave that has a SIMD to itself can have more accumulators than fit into
/// VGPRs beside its operands. LLVM would then move some to and fro in every
/// step, unless they enter the loop in AGPRs.
void Loop::placeAccumulators() {
  constexpr int64_t mostInVgprs = 144;
  const target::Chip &chip = kernel.chip;
  Values tiles;
  llvm::copy_if(op.getInits(), std::back_inserter(tiles), [](Value init) {
    return isa<tile::RegistersType>(init.getType());
  });
  int64_t registers = 0;
  for (Value init : tiles)
    registers += tile::layoutOf(init).countValues() *
                 bytesOf(tile::elementOf(init.getType())) / 4;
  if (chip.instructions.front().kind != target::MatrixUnit::Mfma ||
      kernel.op.getThreads() > chip.simds * chip.waveSize ||
      registers <= mostInVgprs || !isa<tile::GridOp>(op->getParentOp()))
    return;
  for (Value init : tiles) {
    if (!init.hasOneUse() || tile::layoutOf(init).getFragment() == 0)
      continue;
    Values fragments = kernel.get<Registers>(init).fragments(kernel);
    for (Value &fragment : fragments)
      fragment = amd::moveToAgprs(e, fragment);
    kernel.set(init, Registers::ofFragments(init.getType(), fragments));
  }
}

void Loop::lowerPeeled() {
  placeAccumulators();
  Values state = kernel.pack(op.getInits());
  // An inner loop for each lap leaves carries and masks to the outer one. For a
  // convolution, a lap is the channels of one tap. Cursors are a step ahead.
  if (int64_t length = stepsPerLap(); length > 1) {
    // Counted from the start of the lap in which the first step lies.
    Index skipped = first / op.getStep() % length;
    Index begin = skipped + 1, end = skipped + count;
    auto takeLap = [&](const Index &lap, ValueRange before) {
      Index from = e.greatest(begin, lap * length);
      return endLap(repeat(from, e.least(end, (lap + 1) * length), before,
                           [&](const Index &ahead, ValueRange now) {
                             return takeStep({ahead - begin, count, true,
                                              Advance::StepInLap},
                                             now);
                           }));
    };
    state =
        repeat(begin / length, (end + (length - 1)) / length, state, takeLap);
  } else {
    state =
        repeat(0, count - 1, state, [&](const Index &number, ValueRange now) {
          return takeStep({number, count, /*hasNext=*/true}, now);
        });
  }
  kernel.unpack(state, op.getInits(), carried);
  lowerStep({count - 1, count, /*hasNext=*/false});
  kernel.forward(next, op.getResults());
}

/// Whether `index` is below `limit`.
Condition isBelow(Emitter &e, const Index &index, const Index &limit) {
  if (index.isConstant() && limit.isConstant())
    return {{}, index.knownValue() < limit.knownValue()};
  return {e.within(index, limit)};
}

} // namespace

void lower(Kernel &kernel, tile::ForOp op) {
  Loop loop(kernel, op);
  Index count = kernel.index(op.getCount());
  if (count.isConstant() && count.knownValue() == 1)
    loop.lowerOnlyStep();
  else if (op.getPeeled())
    loop.lowerPeeled();
  else
    loop.lowerWhole();
}

void lower(Kernel &kernel, tile::IfOp op) {
  auto [value, holds] = kernel.get<Condition>(op.getCondition());
  ValueRange yielded = tile::yieldOf(op.getRegion()).getValues();
  if (!holds && !op.getOtherwise().empty()) {
    kernel.forward(op.getOtherwise(), op.getResults());
  } else if (!holds) {
    for (Value result : op.getResults())
      kernel.set(result, {});
  } else if (!value || yielded.empty()) {
    kernel.e.when(value, [&] { kernel.lower(*op.getBody()); });
    kernel.forward(yielded, op.getResults());
  } else {
    Values otherwise = kernel.pack(op.getOtherwise());
    auto then = [&] {
      kernel.lower(*op.getBody());
      return kernel.pack(yielded);
    };
    kernel.unpack(kernel.e.computeWhen(value, then, otherwise), yielded,
                  op.getResults());
  }
}

void lower(Kernel &kernel, tile::AnyOp op) {
  Value any;
  for (Value element : kernel.runsOf(op.getSource()).elements(kernel))
    any = any ? arith::OrIOp::create(kernel.e, any, element) : element;
  kernel.set(op, Condition{kernel.machine->inAnyLane(any)});
}

void lower(Kernel &kernel, tile::HasNextOp op) {
  const Kernel::Step &step = kernel.step;
  kernel.set(op, step.hasNext ? Condition{{}, *step.hasNext}
                              : isBelow(kernel.e, step.number + 1, step.count));
}

void lower(Kernel &kernel, tile::HasPreviousOp op) {
  kernel.set(op, isBelow(kernel.e, 0, kernel.step.number));
}

void lower(Kernel &kernel, tile::BarrierOp op) {
  Emitter &e = kernel.e;
  Value takesPart;
  if (std::optional<int64_t> half = op.getHalf())
    takesPart = e.equal(
        kernel.machine->uniform(kernel.thread / (kernel.op.getThreads() / 2)),
        *half);
  e.when(takesPart, [&] {
    if (std::optional<tile::Awaited> awaited = op.getAwaited())
      return amd::barrierAfter(e, *awaited);
    kernel.barrier();
  });
}

void lower(Kernel &kernel, tile::KeepOrderOp) { kernel.machine->keepOrder(); }

void lower(Kernel &kernel, tile::PriorityOp op) {
  amd::setPriority(kernel.e, static_cast<int16_t>(op.getLevel()));
}

bool isIndexArithmetic(Operation *op) {
  using namespace arith;
  return isa<ConstantOp, AddIOp, SubIOp, MulIOp, DivUIOp, RemUIOp, MinSIOp,
             MaxSIOp, XOrIOp, CmpIOp, ir::SizeOp>(op) &&
         llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IndexType>) &&
         (isa<CmpIOp>(op) || op->getResult(0).getType().isIndex());
}

static Lowered compute(Emitter &e, Operation *op, const Index &left,
                       const Index &right) {
  using namespace arith;
  if (isa<AddIOp>(op))
    return left + right;
  if (isa<SubIOp>(op))
    return left - right;
  if (isa<MulIOp>(op))
    return left * right;
  if (isa<DivUIOp, RemUIOp>(op)) {
    // A division by zero is undefined, and must not stop the compiler.
    Index divisor = right.isConstant() && right.knownValue() == 0 ? 1 : right;
    return isa<DivUIOp>(op) ? left / divisor : left % divisor;
  }
  if (isa<MinSIOp>(op))
    return e.least(left, right);
  if (isa<MaxSIOp>(op))
    return e.greatest(left, right);
  if (isa<XOrIOp>(op))
    return left ^ right;
  unsigned bits = left.isWide() || right.isWide() ? 64 : 32;
  Value first = e.value(left, bits);
  return Condition{CmpIOp::create(e, cast<CmpIOp>(op).getPredicate(), first,
                                  e.value(right, bits))};
}

void lowerIndexArithmetic(Kernel &kernel, Operation *op) {
  Value result = op->getResult(0);
  if (auto constant = dyn_cast<arith::ConstantIndexOp>(op))
    return kernel.set(result, Index(constant.value()));
  if (auto size = dyn_cast<ir::SizeOp>(op))
    return kernel.set(result, kernel.e.size(size.getValue()));
  kernel.set(result, compute(kernel.e, op, kernel.index(op->getOperand(0)),
                             kernel.index(op->getOperand(1))));
}

} // namespace gemcut::lowering
