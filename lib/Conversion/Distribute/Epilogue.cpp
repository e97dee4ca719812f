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

/// Every index along a broadcast group finds what index zero finds.
template <typename Number>
static std::array<Number, 3> withoutBroadcasts(std::array<Number, 3> index,
                                               const View &view) {
  for (Group group : allGroups)
    if (view.size(group) > 1 && view.broadcasts(group))
      index[group] = 0;
  return index;
}

RunAddresser::RunAddresser(Kernel &kernel, GlobalTensor tensor,
                           const schedule::Operand &operand, const Tile &tile,
                           const Runs &runs)
    : kernel(kernel), tensor(std::move(tensor)), operand(operand),
      positions(this->tensor,
                withoutBroadcasts(kernel.outputOrigin(tile) + runs.origin,
                                  operand.flat)),
      direction(runs.direction) {}

std::pair<SmallVector<Triple>, Type>
RunAddresser::piecesOf(const Runs::Run &run) const {
  int64_t length = lengthOf(run.elements);
  int64_t width = std::gcd(operand.vectorWidth(direction), length);
  SmallVector<Triple> pieces;
  Triple distance = run.distance;
  for (int64_t done = 0; done < length; done += width) {
    pieces.push_back(withoutBroadcasts(distance, operand.flat));
    distance[direction] += width;
  }
  return {pieces, kernel.e.bitsType(width * operand.elementBytes)};
}

Value RunAddresser::load(const Runs::Run &run) {
  auto [pieces, type] = piecesOf(run);
  Values values;
  for (const Triple &piece : pieces) {
    Value &value = loaded[{piece, bytesOf(type)}];
    if (!value)
      value = kernel.machine->load(tensor.buffer(),
                                   tensor.access(positions.at(piece)), type);
    values.push_back(value);
  }
  return kernel.e.join(
      values, VectorType::get({lengthOf(run.elements)}, operand.elementType));
}

void RunAddresser::store(const Runs::Run &run) {
  auto [pieces, type] = piecesOf(run);
  for (auto [piece, value] :
       llvm::zip(pieces, kernel.e.regroup(run.elements, type))) {
    Access access = tensor.access(positions.at(piece));
    access.valid = kernel.e.both(run.active, access.valid);
    kernel.machine->store(tensor.buffer(), access, value);
  }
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
  // LLVM 22 miscompiles some arithmetic on vectors of one element for AMDGPU.
  bool isScalar = length == 1;
  IRMapping values;
  auto bind = [&](Value argument, Value elements) {
    values.map(argument,
               isScalar ? vector::ExtractOp::create(e, elements, 0) : elements);
  };
  auto widen = [&](Value scalar) -> Value {
    return vector::BroadcastOp::create(
        e, VectorType::get({length}, scalar.getType()), scalar);
  };
  bind(body.getArgument(0), run.elements);
  for (auto [argument, extra] :
       llvm::zip(body.getArguments().drop_front(), extras))
    bind(argument, extra->load(run));

  for (Operation &scalar : body.without_terminator()) {
    Operation *copy = e.clone(scalar, values);
    if (isScalar)
      continue;
    for (auto [original, result] :
         llvm::zip(scalar.getResults(), copy->getResults())) {
      if (scalar.hasTrait<OpTrait::ConstantLike>())
        values.map(original, widen(result));
      else
        result.setType(VectorType::get({length}, result.getType()));
    }
  }
  Value result = values.lookup(body.getTerminator()->getOperand(0));
  return isScalar ? widen(result) : result;
}

void finishAndStore(Kernel &kernel, const Tile &tile, const Runs &sums) {
  Epilogue epilogue(kernel, tile, sums);
  RunAddresser output(kernel, kernel.output(),
                      kernel.program.contraction.output, tile, sums);
  for (const Runs::Run &run : sums.runs)
    output.store({run.distance, epilogue.apply(run), run.active});
}

} // namespace gemcut::distribute
