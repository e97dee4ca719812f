// The candidates in which every wave both loads and multiplies.

#include "Candidates.h"
#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;
using gemcut::target::MatrixUnit;

namespace gemcut::schedule {

/// Halves the longer side of the wave's tile until there are `fewestWaves`, and
/// a lane's accumulators take at most `accumulatorRegisters`.
static std::array<int64_t, 2> chooseWaves(const MatrixInstruction &instruction,
                                          std::array<int64_t, 2> tile,
                                          int64_t fewestWaves,
                                          int64_t accumulatorRegisters) {
  Triple smallest = smallestWaveTile(instruction);
  int64_t mostAccumulators = 4 * accumulatorRegisters /
                             bytesOf(accumulatorTypeOf(instruction.type())) *
                             instruction.lanes();
  std::array<int64_t, 2> waves = {1, 1};
  auto length = [&](int side) {
    int64_t part = tile[side] / waves[side];
    return part % (2 * smallest[side]) == 0 ? part : 0;
  };
  for (int64_t count = 1;
       count < fewestWaves || tile[0] * tile[1] > mostAccumulators * count;
       count *= 2) {
    if (length(0) == 0 && length(1) == 0)
      break;
    // A lane of FMAs reads least with as many rows as columns.
    int64_t aspect =
        instruction.issuesInPairs ? instruction.n / instruction.m : 1;
    waves[length(0) * aspect > length(1) ? 0 : 1] *= 2;
  }
  return waves;
}

/// Accumulators take half of a lane's registers.
constexpr int64_t usualAccumulatorRegisters = 128;

/// The tiles' m and n, with their waves.
static std::vector<Schedule> listTiles(const Shape &shape, const Chip &chip,
                                       const MatrixInstruction &instruction) {
  Integers heights = {16, 32, 64, 96, 128, 192, 256}, widths = heights;
  Integers accumulatorRegisters = {usualAccumulatorRegisters};
  // A wave that has a SIMD to itself can give MFMA more, which suits the tiles
  // between two powers of two.
  if (instruction.kind == MatrixUnit::Mfma) {
    heights = {16, 32, 64, 96, 128, 160, 192, 224, 256};
    accumulatorRegisters.push_back(224);
  }
  // FMAs that issue in pairs hold all operands of a round in registers.
  if (instruction.issuesInPairs)
    accumulatorRegisters = {usualAccumulatorRegisters / 2};
  // Only a tall tile gives each wave many accumulators of a narrow output.
  if (canInterleave(instruction) && shape[N] <= 64)
    heights.append({384, 512});
  std::vector<Schedule> tiles;
  for (int64_t m : upToCovering(heights, shape[M])) {
    for (int64_t n : upToCovering(widths, shape[N])) {
      for (int64_t registers : accumulatorRegisters) {
        Schedule schedule{
            instruction.name.str(),
            {m, n, 0},
            chooseWaves(instruction, {m, n}, chip.simds, registers)};
        schedule.group = bandHeight(shape, schedule);
        if (instruction.issuesInPairs &&
            llvm::product_of(schedule.waves) > 2 * chip.simds)
          continue;
        if (tiles.empty() || tiles.back() != schedule)
          tiles.push_back(schedule);
      }
    }
  }
  return tiles;
}

/// The same for steps that take a whole row of the filter.
static std::vector<Schedule> listWindows(const Shape &shape, const Chip &chip,
                                         const MatrixInstruction &instruction,
                                         const Window &window) {
  Triple smallest = smallestWaveTile(instruction);
  // A lane's stores take eight neighbouring accumulators.
  int64_t narrowest = smallest[1] * ceilDiv(8, instruction.d.valueCount());
  std::vector<Schedule> tiles;
  for (int64_t run : listRuns(window, {4, 7, 8, 16})) {
    for (int64_t n : upToCovering({16, 32, 64, 96, 128, 192, 256}, shape[N])) {
      for (int64_t waves : {chip.simds, 2 * chip.simds}) {
        for (int64_t across = 1;
             across <= std::clamp<int64_t>(n / narrowest, 1, waves);
             across *= 2) {
          int64_t m = waves / across * run * smallest[0];
          int64_t accumulators =
              m * n / waves / instruction.lanes() *
              bytesOf(accumulatorTypeOf(instruction.type())) / 4;
          if (accumulators > usualAccumulatorRegisters ||
              4 * accumulators <= usualAccumulatorRegisters)
            continue;
          Schedule &schedule = tiles.emplace_back(Schedule{
              instruction.name.str(), {m, n, 0}, {waves / across, across}});
          schedule.taps = window.taps;
          schedule.group = bandHeight(shape, schedule);
        }
      }
    }
  }
  return tiles;
}

/// Adds `schedule` with each way through shared memory that the chip has.
static void addStagings(Schedule schedule, const Contraction &contraction,
                        const Chip &chip, std::vector<Schedule> &candidates) {
  for (int64_t stages : {1, 2}) {
    schedule.stages = stages;
    candidates.push_back(schedule);
  }
  if (chip.transposesReads &&
      llvm::any_of(contraction.operands, [](const MatrixOperand &operand) {
        return operand.contiguous == Rows;
      })) {
    schedule.reads = Reads::Transposed;
    for (int64_t stages : {1, 2}) {
      schedule.stages = stages;
      candidates.push_back(schedule);
    }
  }
  if (chip.loadsToShared) {
    schedule.loads = Loads::Dma;
    candidates.push_back(schedule);
  }
}

void addStaged(const Contraction &contraction, const Chip &chip,
               const MatrixInstruction &instruction,
               std::vector<Schedule> &candidates) {
  Shape shape = contraction.staticShape();
  int64_t elementBytes = bytesOf(instruction.type());
  Integers depths;
  for (int64_t bytes : {32, 64, 128, 256})
    if (bytes / elementBytes >= smallestWaveTile(instruction)[2])
      depths.push_back(bytes / elementBytes);
  auto add = [&](std::vector<Schedule> tiles, ArrayRef<int64_t> options) {
    for (Schedule &schedule : tiles) {
      for (int64_t k : upToCovering(options, shape[K] / schedule.taps)) {
        schedule.tile[2] = k;
        addStagings(schedule, contraction, chip, candidates);
      }
    }
  };
  std::vector<Schedule> tiles = listTiles(shape, chip, instruction);
  add(tiles, depths);
  // A small tile waits for memory in every step, so it gains from few steps.
  if (canInterleave(instruction))
    for (int64_t bytes : {512, 1024}) {
      constexpr int64_t mostBytesInFlight = 256;
      auto isTooLarge = [&](const Schedule &tile) {
        return (tile.tile[0] + tile.tile[1]) * bytes >
               mostBytesInFlight * llvm::product_of(tile.waves) * chip.waveSize;
      };
      std::erase_if(tiles, isTooLarge);
      if (int64_t k = bytes / elementBytes; k / 2 < shape[K])
        add(tiles, k);
    }
  // Few channels are contiguous only together with their taps.
  const MatrixOperand &left = contraction.operands[0];
  if (!canInterleave(instruction) ||
      left.vectorWidth(Cols) * left.elementBytes < 8)
    return;
  if (auto window = llvm::expectedToOptional(Window::of(contraction));
      window && window->image == 0)
    add(listWindows(shape, chip, instruction, *window),
        ArrayRef(depths).take_front(2));
}

std::vector<Schedule> listOtherLoops(ArrayRef<Schedule> candidates,
                                     const Contraction &contraction,
                                     const Chip &chip) {
  std::vector<Schedule> others;
  for (Schedule schedule : candidates) {
    const MatrixInstruction *instruction = chip.findInstruction(schedule.mma);
    if (!instruction || !canInterleave(*instruction))
      continue;
    schedule.loop =
        repaysInterleaving(
            schedule.stepsFor(contraction.staticShape()[K]).staticValue(),
            schedule.taps)
            ? Loop::Plain
            : Loop::Interleaved;
    others.push_back(schedule);
    if (instruction->kind != MatrixUnit::Mfma)
      continue;
    schedule.loop = Loop::PingPong;
    schedule.waves =
        chooseWaves(*instruction, {schedule.tile[0], schedule.tile[1]},
                    2 * chip.simds, usualAccumulatorRegisters);
    others.push_back(schedule);
  }
  return others;
}

} // namespace gemcut::schedule
