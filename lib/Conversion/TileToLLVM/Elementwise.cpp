// The ops that each thread runs on its own elements.

#include "Arithmetic.h"
#include "Lowerings.h"
#include "NarrowFloats.h"
#include "Runs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

void lower(Kernel &kernel, tile::SplatOp op) {
  Value scalar = arith::ConstantOp::create(kernel.e, op.getValue());
  Registers tile = Registers::ofRuns(
      kernel, op.getType(),
      Values(kernel.runStarts(op.getType().getLayout()).size(), scalar));
  tile.isZero = op.getValue() == kernel.e.getZeroAttr(scalar.getType());
  kernel.set(op, tile);
}

void lower(Kernel &kernel, tile::IotaOp op) {
  auto axis = static_cast<Group>(op.getAxis());
  Index first = kernel.index(op.getFirst()) +
                kernel.originIn(op.getType().getLayout())[axis];
  llvm::SmallDenseMap<int64_t, Value> known;
  kernel.set(op,
             Registers::ofPoints(kernel, op.getType(), [&](const Triple &at) {
               Value &number = known[at[axis]];
               if (!number)
                 number = kernel.e.value(first + at[axis], 32);
               return number;
             }));
}

void lower(Kernel &kernel, tile::LoadOp op) {
  schedule::Operand operand =
      tile::inputOf(op, op.getSource(), op.getView().getValue());
  Runs runs(kernel, op.getType().getLayout());
  RunAddresser reader(kernel, operand, tile::tripleOf(*op.getCovers()),
                      kernel.originOf(op), runs);
  kernel.set(op, Registers::ofRuns(
                     kernel, op.getType(),
                     llvm::map_to_vector(runs.starts, [&](const Triple &start) {
                       return reader.load(start);
                     })));
}

void lower(Kernel &kernel, tile::LoadIndexOp op) {
  schedule::Operand operand =
      tile::inputOf(op, op.getSource(), op.getView().getValue());
  GlobalTensor tensor = kernel.tensor(operand, {1, 1, 1});
  Index batch = kernel.index(op.getBatch());
  Access access = tensor.access(tensor.locate(Batch, batch));
  access.valid = kernel.e.both(
      access.valid,
      kernel.e.within(batch, kernel.e.size(operand.view.size(Batch))));
  kernel.set(op, kernel.e.index(kernel.machine->load(tensor.buffer(), access,
                                                     kernel.e.getI32Type())));
}

/// A swizzle leaves a tile's first line as it is.
void lower(Kernel &kernel, tile::LoadSharedOp op) {
  Type element = carrierOf(op.getType().getElementType());
  Index slot = kernel.index(op.getSource()),
        row = kernel.originIn(op.getType().getLayout())[Rows];
  kernel.set(op,
             Registers::ofPoints(kernel, op.getType(), [&](const Triple &at) {
               return kernel.loadShared(
                   slot + (row + at[Rows]) * bytesOf(element), element);
             }));
}

void lower(Kernel &kernel, tile::ConcatOp op) {
  std::array halves = {kernel.runsOf(op.getLeft()),
                       kernel.runsOf(op.getRight())};
  int64_t width = op.getLeft().getType().getWidth();
  kernel.set(op, Registers::ofPoints(kernel, op.getType(), [&](Triple at) {
               const Registers &half = halves[at[Cols] / width];
               at[Cols] %= width;
               return half.at(kernel.e, at);
             }));
}

void lower(Kernel &kernel, tile::MapOp op) {
  SmallVector<Registers, 2> inputs;
  for (Value input : op.getInputs())
    inputs.push_back(kernel.runsOf(input));
  tile::LayoutAttr layout = tile::layoutOf(op.getResult(0));
  tile::Run run = layout.getRun();
  Arithmetic arithmetic(kernel.e, *kernel.machine, run.length);
  SmallVector<Values, 2> results(op.getNumResults());
  for (const Triple &start : kernel.runStarts(layout)) {
    Values arguments = llvm::map_to_vector(inputs, [&](const Registers &input) {
      return input.runAt(kernel.e, start, run);
    });
    for (auto [runs, value] : llvm::zip(
             results, arithmetic.evaluate(op.getBody().front(), arguments)))
      runs.push_back(value);
  }
  for (auto [result, runs] : llvm::zip(op.getResults(), results))
    kernel.set(result, Registers::ofRuns(kernel, result.getType(), runs));
}

} // namespace gemcut::lowering
