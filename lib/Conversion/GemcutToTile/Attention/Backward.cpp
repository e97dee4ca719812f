// The gradients. With p = exp(s - lse) and ds = p * (do v^T - delta),
//
//     dq = scale * ds k        dk = scale * ds^T q        dv = p^T do
//
// A tile that holds keys computes the transposes of p and ds, so the weights
// are always a left operand in registers.

#include "Program.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

static Value probabilities(AttentionProgram &program, Value scores, Value lse) {
  return program.builder.map({scores, lse}, [&](ValueRange x) -> Values {
    Real score = program.real(x[0]), offset = program.real(x[1]);
    if (program.hasFunction())
      return {fastExp2((score - offset) * std::numbers::log2e).value};
    double factor =
        program.op.getScale().convertToDouble() * std::numbers::log2e;
    return {fastExp2(score.apply<math::FmaOp>(score.constant(factor), offset))
                .value};
  })[0];
}

/// The weights of each result. `inputs` has p, and for ds also do v^T, delta
/// and any slope.
static Values weigh(AttentionProgram &program, ValueRange inputs) {
  TileBuilder &builder = program.builder;
  return builder.map(inputs, [&](ValueRange x) {
    Values weights;
    for (unsigned summed : program.attention.summed) {
      Value weight = x[0];
      if (summed != AttendOp::Gradient)
        weight =
            (program.real(x[0]) * (program.real(x[1]) - program.real(x[2])))
                .value;
      if (summed != AttendOp::Gradient && x.size() > 3) {
        // The slope of a hidden score may be anything.
        Value zero = program.real(x[0]).constant(0).value;
        Value isHidden = arith::CmpFOp::create(
            builder, arith::CmpFPredicate::OEQ, x[0], zero);
        weight = arith::SelectOp::create(
            builder, isHidden, zero,
            arith::MulFOp::create(builder, weight, x[3]));
      }
      weights.push_back(program.roundWeight(weight));
    }
    return weights;
  });
}

void buildBackward(AttentionProgram &program) {
  TileBuilder &builder = program.builder;
  const schedule::Attention &attention = program.attention;
  Values sums, columns;
  for (unsigned result : llvm::seq(attention.summed.size()))
    sums.push_back(program.zeros(result));
  auto loadColumns = [&](const AttentionProgram::Block &block) {
    columns = {program.loadByQuery(AttendOp::Lse, block),
               program.loadByQuery(AttendOp::Delta, block)};
  };
  if (attention.holdsQueries)
    loadColumns(program.blockAt(0));

  auto addBlocks = [&](const Number &sharer, ValueRange inits) {
    return program.loop(
        program.first, program.count, inits, [&](Value at, ValueRange carried) {
          AttentionProgram::Block block =
              program.blockAt(builder.number(at), sharer);
          if (!attention.holdsQueries)
            loadColumns(block);
          Values products = program.multiply(block);
          Values scores = program.score(block, products[0]);
          Values inputs = {probabilities(program, scores[0], columns[0])};
          if (products.size() > 1) {
            inputs.append({products[1], columns[1]});
            llvm::append_range(inputs, llvm::drop_begin(scores));
          }
          Values next = weigh(program, inputs);
          for (auto [result, tile] : llvm::enumerate(next))
            tile = program.accumulate(block, result, tile, carried[result]);
          return next;
        });
  };
  if (attention.holdsQueries || attention.sharers == 1) {
    sums = addBlocks(0, sums);
  } else {
    Value zero = Number(0).in(builder);
    sums = builder
               .loop(zero, Number(attention.sharers).in(builder), 1, sums,
                     [&](Value sharer, ValueRange carried) {
                       return addBlocks(builder.number(sharer), carried);
                     })
               .getResults();
  }

  for (auto [result, summed] : llvm::enumerate(attention.summed)) {
    double scale = summed == AttendOp::Gradient
                       ? 1
                       : program.op.getScale().convertToDouble();
    program.store(result, sums[result], [&](ValueRange x) {
      return (program.real(x[0]) * scale).value;
    });
  }
}

} // namespace gemcut::tile
