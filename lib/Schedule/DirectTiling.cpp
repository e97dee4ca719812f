// Plans kernels that use no matrix instruction.

#include "Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/BlockLoads.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

std::pair<Group, int64_t> widestRun(const Operand &operand,
                                    const Triple &block) {
  std::pair<Group, int64_t> widest = {Cols, 1};
  for (Group group : allGroups) {
    int64_t width = std::gcd(operand.vectorWidth(group), block[group]);
    if (width > widest.second)
      widest = {group, width};
  }
  return widest;
}

std::pair<Group, int64_t> outputRun(const Contraction &contraction,
                                    const Triple &block) {
  if (!contraction.operands.empty())
    return widestRun(contraction.output(), block);
  std::array<Dim, 4> order = contraction.contiguityOrder();
  auto direction = static_cast<Group>(order[order[0] == K ? 1 : 0]);
  if (contraction.raggedDim() == M || contraction.rowReductions > 0)
    direction = Cols;
  if (contraction.raggedDim() == N)
    direction = Rows;
  int64_t width = 1;
  for (const Output &output : contraction.outputs)
    width = std::max(width, output.vectorWidth(direction));
  for (const Operand &operand : contraction.epilogueOperands)
    width = std::max(width, operand.vectorWidth(direction));
  return {direction, std::gcd(width, block[direction])};
}

static Triple waveGrainOf(const Contraction &contraction,
                          const Schedule &schedule, int64_t waveSize) {
  Triple grain = select(schedule.block, dimsOfOutput);
  auto [direction, width] = outputRun(contraction, grain);
  int64_t lanesLeft = waveSize;
  for (Dim dim : contraction.contiguityOrder()) {
    int64_t lanes = std::min(lanesLeft, schedule.threads[dim]);
    lanesLeft /= lanes;
    if (dim == K)
      continue;
    auto group = static_cast<Group>(dim);
    if (contraction.operands.empty() && lanes < schedule.threads[dim])
      grain[group] = group == direction ? width : 1;
    grain[group] *= lanes;
  }
  return grain;
}

static llvm::Error checkFeatures(const Contraction &contraction,
                                 const Tiling &tiling) {
  for (const MatrixOperand &operand : contraction.operands)
    if (isPacked(operand.storedType))
      return illegal("a packed operand needs a matrix instruction");
  if (contraction.isRagged() &&
      (tiling.tile[B] > 1 || !contraction.operands.empty()))
    return illegal("ragged rows need a matrix instruction, or no operands and "
                   "one batch a tile");
  // Each launch checks a dynamic row.
  if (int64_t row = contraction.shape()[N].evaluate(contraction.variant.hints);
      contraction.rowReductions > 0 && tiling.tile[N] < row)
    return illegal("a tile must hold a whole row of " + Twine(row) +
                   " elements to reduce it");
  if (contraction.operands.empty() && tiling.tile[K] > 1)
    return illegal("with no operands, the threads and the block have a k of 1");
  return llvm::Error::success();
}

/// The larger operand passes by, and the thread holds the other one, widened.
static llvm::Error countPatchRegisters(const Contraction &contraction,
                                       const Schedule &schedule,
                                       Tiling &tiling) {
  constexpr int64_t mostInFlight = 64;
  std::array<int64_t, 2> elements = {};
  for (auto [side, operand] : llvm::enumerate(contraction.operands)) {
    std::optional<BlockLoads> loads =
        BlockLoads::of(operand, select(schedule.block, dimsOfOperand(side)));
    if (!loads)
      return illegal("with a patch, a block must have whole rows of taps, and "
                     "divide the channels");
    elements[side] = loads->countElements();
  }
  unsigned larger = elements[1] > elements[0];
  tiling.registers +=
      registersFor(elements[1 - larger],
                   elementBytesOf(contraction.accumulatorType)) +
      std::min(mostInFlight,
               registersFor(elements[larger],
                            contraction.operands[larger].elementBytes)) *
          3 / 4 -
      16;
  return llvm::Error::success();
}

llvm::Error planDirect(const Contraction &contraction, const Schedule &schedule,
                       const Chip &chip, Tiling &tiling) {
  auto product = [](const Shape &shape) {
    return std::min(shape[B] * shape[M], int64_t{1} << 20) * shape[N] *
           shape[K];
  };
  tiling.threads = product(schedule.threads);
  // Threads along the channels of patches need only make whole waves.
  int64_t free = tiling.patch ? schedule.threads[B] : 1;
  if (!llvm::isPowerOf2_64(tiling.threads / free) ||
      tiling.threads % chip.waveSize != 0 || tiling.threads > mostThreads)
    return illegal("the threads must multiply to a power of two from " +
                   Twine(chip.waveSize) + " to " + Twine(mostThreads));
  if (int64_t most = tiling.patch ? 2048 : 1024;
      product(schedule.block) > most / schedule.taps)
    return illegal("a thread's block may have at most " + Twine(most) +
                   " products");

  int64_t accumulators = product(schedule.block) / schedule.block[K];
  int64_t accumulatorBytes = elementBytesOf(contraction.accumulatorType);
  tiling.registers = 32 + registersFor(accumulators, accumulatorBytes);
  if (tiling.patch) {
    if (llvm::Error error = countPatchRegisters(contraction, schedule, tiling))
      return error;
  } else {
    for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
      Triple block = tiling.window.blockOf(number, schedule.block);
      int64_t width = widestRun(operand, block).second;
      tiling.registers += llvm::product_of(block) / width *
                          registersFor(width, operand.elementBytes) * 3 / 4;
    }
  }
  // With nothing to multiply, a thread loads all of its epilogue operands at
  // once.
  if (contraction.operands.empty())
    for (const Operand &operand : contraction.epilogueOperands) {
      Triple block = select(schedule.block, dimsOfOutput);
      for (Group group : allGroups)
        block[group] = operand.flat.broadcasts(group) ? 1 : block[group];
      tiling.registers +=
          registersFor(llvm::product_of(block), operand.elementBytes);
    }
  // A long row has no smaller tile to fall back on. What exceeds the registers
  // of two such rows is left to spill.
  constexpr int64_t longestRowRegisters = 32768;
  if (contraction.rowReductions > 0)
    tiling.registers = std::min(tiling.registers,
                                32 + 2 * longestRowRegisters / tiling.threads);
  if (schedule.threads[K] > 1)
    tiling.sharedBytes = tiling.threads * accumulators * accumulatorBytes;
  if (schedule.threads[N] > 1)
    tiling.sharedBytes += contraction.rowReductions * tiling.threads *
                          schedule.block[B] * schedule.block[M] * 8;
  tiling.waveGrain = waveGrainOf(contraction, schedule, chip.waveSize);
  return checkFeatures(contraction, tiling);
}

} // namespace gemcut::schedule
