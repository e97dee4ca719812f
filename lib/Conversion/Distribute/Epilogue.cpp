#include "Epilogue.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::distribute {

static std::array<Index, 3> operator+(std::array<Index, 3> left,
                                      const std::array<Index, 3> &right) {
  for (Group group : allGroups)
    left[group] = left[group] + right[group];
  return left;
}

static int64_t lengthOf(Value elements) {
  return cast<VectorType>(elements.getType()).getNumElements();
}

RunAddresser::RunAddresser(Kernel &kernel, const GlobalTensor &tensor,
                           const schedule::Operand &operand, const Tile &tile,
                           const Runs &runs)
    : kernel(kernel), tensor(tensor), operand(operand),
      positions(this->tensor, kernel.outputOrigin(tile) + runs.origin),
      direction(runs.direction) {}

std::pair<SmallVector<Access>, Type>
RunAddresser::piecesOf(const Runs::Run &run) {
  Triple distance = run.distance;
  int64_t length = lengthOf(run.elements);
  int64_t width = std::gcd(operand.vectorWidth(direction), length);
  SmallVector<Access> pieces;
  for (int64_t done = 0; done < length; done += width) {
    pieces.push_back(tensor.access(positions.at(distance)));
    pieces.back().valid = kernel.e.both(run.active, pieces.back().valid);
    distance[direction] += width;
  }
  return {pieces, kernel.e.bitsType(width * operand.elementBytes)};
}

Value RunAddresser::load(const Runs::Run &run) {
  auto [pieces, type] = piecesOf(run);
  Values loaded;
  for (const Access &piece : pieces)
    loaded.push_back(kernel.machine->load(tensor.buffer(), piece, type));
  return kernel.e.join(
      loaded, VectorType::get({lengthOf(run.elements)}, operand.elementType));
}

void RunAddresser::store(const Runs::Run &run) {
  auto [pieces, type] = piecesOf(run);
  for (auto [piece, value] :
       llvm::zip(pieces, kernel.e.regroup(run.elements, type)))
    kernel.machine->store(tensor.buffer(), piece, value);
}

Epilogue::Epilogue(Kernel &kernel, const Tile &tile, const Runs &sums)
    : kernel(kernel) {
  for (auto [number, extra] :
       llvm::enumerate(kernel.program.contraction.extras))
    extras.push_back(std::make_unique<RunAddresser>(
        kernel, kernel.extra(number), extra, tile, sums));
}

Value Epilogue::apply(const Runs::Run &run) {
  Emitter &e = kernel.e;
  Block &body = *kernel.program.epilogue;
  int64_t length = lengthOf(run.elements);
  IRMapping vectors;
  vectors.map(body.getArgument(0), run.elements);
  for (auto [argument, extra] :
       llvm::zip(body.getArguments().drop_front(), extras))
    vectors.map(argument, extra->load(run));

  for (Operation &scalar : body.without_terminator()) {
    Operation *copy = e.clone(scalar, vectors);
    for (auto [original, result] :
         llvm::zip(scalar.getResults(), copy->getResults())) {
      auto type = VectorType::get({length}, result.getType());
      if (scalar.hasTrait<OpTrait::ConstantLike>())
        vectors.map(original,
                    vector::BroadcastOp::create(e, type, result).getResult());
      else
        result.setType(type);
    }
  }
  return vectors.lookup(body.getTerminator()->getOperand(0));
}

void finishAndStore(Kernel &kernel, const Tile &tile, const Runs &sums) {
  Epilogue epilogue(kernel, tile, sums);
  RunAddresser output(kernel, kernel.output(),
                      kernel.program.contraction.output, tile, sums);
  for (const Runs::Run &run : sums.runs)
    output.store({run.distance, epilogue.apply(run), run.active});
}

} // namespace gemcut::distribute
