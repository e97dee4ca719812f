// The online softmax.
//
// A row's weights are exp2(score * factor - shift). The shift follows the row's
// largest score only once a weight would pass a bound, so most steps exchange
// nothing between lanes, and leave the accumulators alone.

#include "Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {
namespace {

using enum arith::CmpFPredicate;
using Block = AttentionProgram::Block;

class Softmax {
public:
  explicit Softmax(AttentionProgram &program);

  void buildPlain();
  void buildLagging();

private:
  /// What a loop carries for each row, and then the sum of the weighted values.
  /// The total weight has a part in each lane.
  enum : uint8_t { Largest, Bound, NegatedShift, Total, Sum, Weights };
  Values start();
  Value exceeds(ValueRange state, Value largest);
  /// Moves the shift to the largest scores so far. Changes `scores` to match,
  /// and gives what the earlier weights shrink by.
  Value rebase(Values &state, Value &scores, Value largest);
  /// Gives the weights in f32, and adds them to the total.
  Value weigh(Values &state, Value scores);
  Value largestOfLanes(Value scores);
  Value rounded(Value weights);
  Value scaled(Value tile, Value factors);
  void finish(ValueRange state);

  Value holds(const Real &left, arith::CmpFPredicate order, double right) {
    return arith::CmpFOp::create(builder, order, left.value,
                                 left.constant(right).value);
  }
  Real choose(Value condition, double then, const Real &otherwise) {
    return program.real(arith::SelectOp::create(
        builder, condition, otherwise.constant(then).value, otherwise.value));
  }
  /// The rounding of a large shift would overflow the weights. Such a row
  /// subtracts its largest score from each instead.
  struct Offsets {
    Value isOrdinary;
    Real subtracted, shift;
  };
  Offsets offsetsOf(const Real &largest);

  AttentionProgram &program;
  TileBuilder &builder;
  int64_t rows;
  /// What turns a score into natural units, and into powers of two.
  double scale, factor;
  /// In powers of two: the weight of the score that set the shift, and how much
  /// more a later one may have.
  double lift = 0, slack = 8;
};

Softmax::Softmax(AttentionProgram &program)
    : program(program), builder(program.builder), rows(program.tiling.rows),
      scale(program.hasFunction() ? 1
                                  : program.op.getScale().convertToDouble()),
      factor(scale * std::numbers::log2e) {
  // Small weights keep their digits in f16 only if large ones reach its top.
  const target::MatrixInstruction &instruction = *program.tiling.forOthers;
  if (instruction.type() == ElementType::F16) {
    slack = instruction.flushesSubnormals ? 2 : 6;
    lift = 15 - slack;
  }
}

Values Softmax::start() {
  return {builder.splat(std::numeric_limits<float>::lowest(), rows, 1),
          builder.splat(-INFINITY, rows, 1), builder.splat(0, rows, 1),
          builder.splat(0, rows, program.tiling.lanesPerRow), program.zeros(0)};
}

Value Softmax::largestOfLanes(Value scores) {
  ReduceOp largest =
      builder.reduce(Combiner::Max, scores, program.tiling.lanesPerRow);
  // A NaN reaches the results through its weight.
  largest.setNoNan(true);
  return largest;
}

Value Softmax::exceeds(ValueRange state, Value largest) {
  Value tile =
      builder.map({largest, state[Bound]}, [&](ValueRange x) -> Values {
        return {arith::CmpFOp::create(builder, OGT, x[0], x[1])};
      })[0];
  return AnyOp::create(builder, builder.getI1Type(), tile);
}

Softmax::Offsets Softmax::offsetsOf(const Real &largest) {
  Real shift = largest * factor;
  Value isOrdinary = holds(shift.apply<math::AbsFOp>(), OLE, 0x1p20);
  Value kept = arith::SelectOp::create(builder, isOrdinary, shift.value,
                                       shift.constant(0).value);
  return {isOrdinary, choose(isOrdinary, 0, largest),
          program.real(kept) - shift.constant(lift)};
}

Value Softmax::scaled(Value tile, Value factors) {
  return builder.map({tile, factors}, [&](ValueRange x) -> Values {
    return {arith::MulFOp::create(builder, x[0], x[1])};
  })[0];
}

Value Softmax::rebase(Values &state, Value &scores, Value largest) {
  ReduceOp ofRow = builder.reduce(Combiner::Max, largest);
  ofRow.setNoNan(true);
  Values next =
      builder.map({state[Largest], ofRow}, [&](ValueRange x) -> Values {
        Real before = program.real(x[0]),
             most = before.apply<arith::MaxNumFOp>(program.real(x[1]));
        Offsets from = offsetsOf(before), to = offsetsOf(most);
        Value bound = arith::SelectOp::create(builder, to.isOrdinary,
                                              (most + slack / factor).value,
                                              most.constant(-INFINITY).value);
        Real shrinkage =
            fastExp2((from.subtracted - to.subtracted)
                         .apply<math::FmaOp>(most.constant(factor),
                                             from.shift - to.shift));
        return {most.value,
                bound,
                to.shift.apply<arith::NegFOp>().value,
                shrinkage.value,
                to.subtracted.value,
                holds(to.subtracted, UNE, 0)};
      });
  Value shrinkage = next[3], subtracted = next[4], subtracts = next[5];
  std::copy_n(next.begin(), Total, state.begin());
  state[Total] = scaled(state[Total], shrinkage);
  scores = builder.when(
      AnyOp::create(builder, builder.getI1Type(), subtracts), scores,
      [&](ValueRange given) {
        return builder.map({given[0], subtracted}, [&](ValueRange x) -> Values {
          return {arith::SubFOp::create(builder, x[0], x[1])};
        });
      })[0];
  return shrinkage;
}

Value Softmax::weigh(Values &state, Value scores) {
  Value weights =
      builder.map({scores, state[NegatedShift]}, [&](ValueRange x) -> Values {
        Real score = program.real(x[0]);
        return {fastExp2(score.apply<math::FmaOp>(score.constant(factor),
                                                  program.real(x[1])))
                    .value};
      })[0];
  Value part =
      builder.reduce(Combiner::Add, weights, program.tiling.lanesPerRow);
  state[Total] = builder.map({state[Total], part}, [&](ValueRange x) -> Values {
    return {arith::AddFOp::create(builder, x[0], x[1])};
  })[0];
  return weights;
}

Value Softmax::rounded(Value weights) {
  return builder.map(weights, [&](ValueRange x) -> Values {
    return {program.roundWeight(x[0])};
  })[0];
}

void Softmax::finish(ValueRange state) {
  AttendOp op = program.op;
  Value total = builder.reduce(Combiner::Add, state[Total]);
  bool givesZeros = !op.getPlainSoftmax();
  Value inverse = builder.map(total, [&](ValueRange x) -> Values {
    Real sum = program.real(x[0]), reciprocal = fastReciprocal(sum);
    return {
        (givesZeros ? choose(holds(sum, OEQ, 0), 0, reciprocal) : reciprocal)
            .value};
  })[0];
  // A hidden value that is not finite must not show in a row with no weights.
  bool hides = program.attention.isUneven() || op.getLengths() ||
               op.getSlices() > 1 || program.hasFunction();
  program.store(0, {state[Sum], inverse}, [&](ValueRange x) {
    Real by = program.real(x[1]), o = program.real(x[0]) * by;
    return (givesZeros && hides ? choose(holds(by, OEQ, 0), 0, o) : o).value;
  });
  if (op.getNumResults() == 1)
    return;
  program.store(1, {state[Largest], total}, [&](ValueRange x) {
    Offsets offsets = offsetsOf(program.real(x[0]));
    Real rest = logOf(program.real(x[1]) * std::exp2(-lift)) +
                (offsets.shift + lift) * std::numbers::ln2;
    return (offsets.subtracted * scale + rest).value;
  });
}

void Softmax::buildPlain() {
  auto step = [&](Value at, ValueRange carried) {
    Block block = program.blockAt(builder.number(at));
    Value scores = program.score(block, program.multiply(block)[0])[0];
    Value largest = largestOfLanes(scores);
    Values state = carried;
    state.push_back(scores);
    state = builder.when(exceeds(state, largest), state, [&](ValueRange given) {
      Values next = given;
      Value shrinkage = rebase(next, next.back(), largest);
      next[Sum] = scaled(next[Sum], shrinkage);
      return next;
    });
    Value weights = rounded(weigh(state, state.pop_back_val()));
    state[Sum] = program.accumulate(block, 0, weights, state[Sum]);
    return state;
  };
  finish(program.loop(program.first, program.count, start(), step));
}

/// Both MMAs of a step start before its softmax, which needs only the first.
void Softmax::buildLagging() {
  int64_t size = program.tiling.step;
  Values state = start();
  Block first = program.blockAt(program.first);
  Value scores = program.score(first, program.multiply(first)[0])[0];
  rebase(state, scores, largestOfLanes(scores));
  state.push_back(rounded(weigh(state, scores)));

  auto step = [&](Value index, ValueRange carried) {
    Number at = builder.number(index);
    Block block = program.blockAt(at), previous = program.blockAt(at - size);
    Value product = program.multiply(block)[0];
    Value sum = program.accumulate(previous, 0, carried[Weights], carried[Sum]);
    Value own = program.score(block, product)[0], largest = largestOfLanes(own);
    Value hasGrown = exceeds(carried, largest);

    Values next = carried.take_front(Sum);
    next.append({builder.splat(1, rows, 1), own});
    next = builder.when(hasGrown, next, [&](ValueRange given) {
      Values changed = given;
      changed[Sum] = rebase(changed, changed.back(), largest);
      return changed;
    });
    // The accumulators come last, and until then their place has the factors.
    Value weights = weigh(next, next.back());
    next[Sum] = builder.when(hasGrown, sum, [&](ValueRange given) -> Values {
      return {scaled(given[0], next[Sum])};
    })[0];
    next[Weights] = rounded(weights);
    return next;
  };
  state = program.loop(program.first + size, program.count - 1, state, step);
  Block last = program.blockAt(program.first + (program.count - 1) * size);
  state[Sum] = program.accumulate(last, 0, state[Weights], state[Sum]);
  finish(state);
}

} // namespace

void buildForward(AttentionProgram &program) {
  Softmax softmax(program);
  program.tiling.lags ? softmax.buildLagging() : softmax.buildPlain();
}

} // namespace gemcut::tile
