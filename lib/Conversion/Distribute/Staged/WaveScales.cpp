#include "WaveScales.h"

#include "../LoopState.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;

namespace gemcut::distribute {

void WaveScales::add(Kernel &kernel, unsigned factor, const FactorRuns &runs) {
  const schedule::Operand &scales =
      kernel.program.contraction.factors[factor].extras[0];
  sides.push_back({kernel.e, factor, runs.runs.size(),
                   Stream(kernel, scales,
                          kernel.tensor(scales, schedule::dimsOfFactor(factor)),
                          runs, kernel.program.tiling.tile[ir::K])});
}

Values WaveScales::start(const Index &k) const {
  Values cursor;
  for (const Side &side : sides)
    cursor.append(side.stream.walk().start(k));
  return cursor;
}

Values WaveScales::advance(ValueRange cursor) const {
  Values next;
  for (const Side &side : sides)
    next.append(side.stream.walk().advance(
        take(cursor, side.stream.walk().stateSize())));
  return next;
}

Values WaveScales::load(ValueRange cursor) const {
  Values loaded;
  for (const Side &side : sides)
    loaded.append(side.stream.load(
        side.stream.accesses(take(cursor, side.stream.walk().stateSize()))));
  return loaded;
}

std::array<Values, 2> WaveScales::split(ValueRange loaded) const {
  std::array<Values, 2> words;
  for (const Side &side : sides) {
    ValueRange own = take(loaded, side.stream.pieceCount());
    for (size_t run : llvm::seq(side.runs))
      words[side.factor].push_back(arith::ExtUIOp::create(
          side.e, side.e.getI32Type(), side.stream.elementsOf(own, run)));
  }
  return words;
}

} // namespace gemcut::distribute
