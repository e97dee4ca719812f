// Plans the kernels in which every wave both loads and multiplies.

#include "Planners.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixUnit;

namespace gemcut::schedule {

constexpr int64_t unitBytes = 16;

static llvm::Error planLoop(const Contraction &contraction,
                            const Schedule &schedule, const Chip &chip,
                            Tiling &tiling) {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  tiling.loop = schedule.loop;
  if (scalesSums(contraction, instruction)) {
    if (tiling.loop > Loop::Plain)
      return illegal("scales on partial sums need loop=plain");
    tiling.loop = Loop::Plain;
  }
  if (tiling.loop == Loop::Auto) {
    int64_t steps =
        ceilDiv(contraction.shape()[K].evaluate(contraction.variant.hints),
                tiling.tile[K] * schedule.split * schedule.kCluster);
    tiling.loop =
        canInterleave(instruction) && repaysInterleaving(steps, schedule.taps)
            ? Loop::Interleaved
            : Loop::Plain;
  }
  if (tiling.loop == Loop::Interleaved && !canInterleave(instruction))
    return illegal("loop=interleaved needs MFMA or WMMA");
  if (tiling.loop == Loop::PingPong &&
      (instruction.kind != MatrixUnit::Mfma ||
       tiling.threads != 2 * chip.simds * chip.waveSize))
    return illegal("loop=pingpong needs MFMA, and " + Twine(2 * chip.simds) +
                   " waves");
  return llvm::Error::success();
}

static llvm::Error planReads(const Contraction &contraction,
                             const Schedule &schedule, const Chip &chip,
                             Tiling &tiling) {
  bool transposes = schedule.reads == Reads::Transposed;
  if (transposes && !chip.transposesReads)
    return illegal(chip.name + " has no transposing reads");
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Staging &staging = tiling.staging[number];
    staging.kMajor = !transposes || operand.contiguous == Cols;
    int64_t lineBytes = staging.bytesFor(
        staging.kMajor ? tiling.tile[K] : tiling.ringRows(number));
    staging.swizzleBytes = std::gcd(lineBytes, 128);
    if (!staging.kMajor && (bytesOf(staging.type) > 2 || lineBytes % 32 != 0))
      return illegal("reads=transposed needs elements of 8 or 16 bits, and a "
                     "side of the tile that is a multiple of 32 bytes");
  }
  if (transposes && tiling.staging[0].kMajor && tiling.staging[1].kMajor)
    return illegal("reads=transposed needs an operand that is not contiguous "
                   "along k");
  return llvm::Error::success();
}

llvm::Error checkDmaCopy(const Chip &chip, const Staging &staging,
                         const MatrixOperand &operand, const Triple &covered,
                         int64_t slotBytes, int64_t threads) {
  if (!chip.loadsToShared)
    return illegal(chip.name + " has no wide loads to shared memory");
  if (staging.converts || staging.roundsToTf32 || bitsOf(staging.type) == 6)
    return illegal("loads=dma can neither convert an operand nor spread out "
                   "elements of 6 bits");
  if (operand.isGathered)
    return illegal("loads=dma cannot gather");
  if (staging.kMajor && operand.contiguous == Rows)
    return illegal("loads=dma needs reads=transposed for an operand that is "
                   "not contiguous along k");
  if (operand.vectorWidth(operand.contiguous) * operand.elementBytes <
      unitBytes)
    return illegal("loads=dma needs operands in aligned pieces of 16 bytes");
  if (slotBytes % (unitBytes * threads) != 0)
    return illegal("loads=dma needs tiles that give each thread the same "
                   "number of 16-byte pieces");
  if (operand.isWide(covered))
    return illegal("loads=dma needs operands of under 2 GiB");
  return llvm::Error::success();
}

static llvm::Error checkDma(const Contraction &contraction,
                            const Schedule &schedule, const Chip &chip,
                            const Tiling &tiling) {
  if (chip.loadsToShared && schedule.stages != 2)
    return illegal("loads=dma needs 2 stages");
  for (auto [number, operand] : llvm::enumerate(contraction.operands))
    if (llvm::Error error = checkDmaCopy(
            chip, tiling.staging[number], operand,
            storedTile(contraction, schedule, tiling, number),
            tiling.slotBytes(number) / tiling.copiesPerStep, tiling.threads))
      return error;
  return llvm::Error::success();
}

int64_t scalesPerLoad(const Operand &scales, const Schedule &schedule,
                      const Tiling &tiling, unsigned side) {
  if (scales.flat.extents[Rows].size() == 1)
    return 1;
  const target::MatrixInstruction &unit = *tiling.instruction;
  int64_t fragments =
      std::gcd(tiling.ringRows(side) / schedule.waves[side] / unit.m, 4);
  return fragments == 4 && tiling.tile[K] > unit.k ? 8 : fragments;
}

static void countRegisters(const Contraction &contraction,
                           const Schedule &schedule, const Chip &chip,
                           Tiling &tiling) {
  Triple smallest = smallestWaveTile(*tiling.instruction);
  std::array<int64_t, 2> operands = {};
  for (unsigned operand : {0, 1})
    operands[operand] =
        tiling.ringRows(operand) / schedule.waves[operand] / smallest[operand];
  // Planes pass by those of the other operand, and only a few are held.
  if (tiling.window.taps > 1) {
    int64_t &passing = *llvm::max_element(operands);
    passing = std::min<int64_t>(passing, 4);
  }
  // MMAs that start from zero wait for nothing, so ptxas keeps about half
  // of a step's results in flight, each set as large as the accumulator.
  if (int64_t terms = tiling.instruction->mostTerms)
    tiling.registers += tiling.registers * (tiling.tile[K] / terms) / 2;
  tiling.registers += 20;
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    const Staging &staging = tiling.staging[number];
    int64_t units =
        ceilDiv(tiling.slotBytes(number), unitBytes * tiling.threads);
    tiling.operandRegisters +=
        operands[number] * staging.bytesFor(depthPerRead(*tiling.instruction)) /
        4;
    if (staging.isHeld)
      continue;
    // A step's block scales, and the next one's, take a register a load.
    tiling.registers +=
        appliesScales(operand, *tiling.instruction)
            ? units * (unitBytes / 4 + 1) +
                  2 * operands[number] * tiling.tile[K] / smallest[2] /
                      std::min<int64_t>(
                          scalesPerLoad(operand.prologueOperands[0], schedule,
                                        tiling, number),
                          4)
        : scalesSums(operand, *tiling.instruction)
            ? units * (unitBytes / 4 + 1) +
                  2 * operands[number] * tiling.copiesPerStep
            : registersInFlight(operand, tiling.operandTile(number),
                                tiling.threads) +
                  (staging.converts ? 8 : 0);
    if (schedule.loads == Loads::Dma)
      tiling.registers -= units * unitBytes / 4;
    // The swizzle gives each fragment of a panel an address of its own.
    if (!staging.kMajor)
      tiling.registers += 4;
    // A masked buffer offset lives beside its parts, for a whole lap.
    if (chip.vendor == target::Vendor::Amd && masksOf(operand) > 0)
      tiling.registers += 2 * units;
  }
  tiling.registers += tiling.operandRegisters;
}

llvm::Error planStaged(const Contraction &contraction, const Schedule &schedule,
                       const Chip &chip, Tiling &tiling) {
  if (!llvm::isPowerOf2_64(schedule.waves[0] * schedule.waves[1]))
    return illegal("the number of waves must be a power of two");
  if (schedule.stages > 2 || schedule.cluster > 1)
    return illegal(schedule.mma + " takes 1 or 2 stages, and no cluster");
  if (schedule.teams > 1)
    return illegal("only wgmma takes teams");
  if (llvm::Error error = planLoop(contraction, schedule, chip, tiling))
    return error;
  if (llvm::Error error = planReads(contraction, schedule, chip, tiling))
    return error;
  if (schedule.loads == Loads::Dma)
    if (llvm::Error error = checkDma(contraction, schedule, chip, tiling))
      return error;
  tiling.waveGrain = {1, tiling.tile[M] / schedule.waves[0],
                      tiling.tile[N] / schedule.waves[1]};
  countRegisters(contraction, schedule, chip, tiling);
  return llvm::Error::success();
}

} // namespace gemcut::schedule
