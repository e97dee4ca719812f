// Plans kernels whose producer warps feed warp groups that issue wgmma.

#include "Schedule/Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Search.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

Box loadBox(const Staging &staging, const MatrixOperand &operand,
            const Triple &tile, int64_t sharers) {
  if (tile[Cols] == 1)
    return {Rows, tile[Rows], 1};
  Box box{staging.kMajor ? Cols : Rows,
          staging.swizzleBytes / operand.elementBytes};
  box.lines = tile[box.stepped()] / sharers;
  box.overlaps = staging.overlaps;
  box.isTrimmed = staging.trims && staging.kMajor && sharers == 1;
  // With dynamic sizes, each launch trims it.
  if (box.isTrimmed && operand.sizes[Rows].isStatic())
    box.lines =
        std::min(box.lines, roundUp(operand.sizes[Rows], 8).staticValue());
  return box;
}

int64_t asyncCopyBytes(const MatrixOperand &operand) {
  Group along = operand.contiguous;
  View whole = operand.flat;
  for (Axis &axis : whole.axes)
    if (axis.stride == 0 && axis.coefficients[whole.innerDigit(along)] == 1)
      axis.size = roundUp(axis.size, 16);
  bool fillsUnits =
      !operand.isLimited() &&
      whole.vectorWidth(along, operand.elementBytes) * operand.elementBytes ==
          16;
  return fillsUnits ? 16 : operand.vectorWidth(along) * operand.elementBytes;
}

int64_t columnsPerRound(int64_t waveColumns, bool isWide) {
  return isWide && waveColumns > 64 ? 64 : std::gcd(waveColumns, 64);
}

bool suitWideRounds(ArrayRef<Output> outputs) {
  return llvm::all_of(outputs, [](const Output &output) {
    return output.flat.extents[Cols].size() == 1;
  });
}

int64_t columnsPerMma(const target::MatrixInstruction &instruction,
                      int64_t waveColumns) {
  return instruction.mostTerms != 0 && waveColumns > 192 ? waveColumns / 2
                                                         : waveColumns;
}

std::optional<Box> storeBox(const Operand &operand, int64_t width) {
  // A warp's rows fill a sector, which pays where there are many columns.
  if (!operand.isOnChip && operand.elementBytes == 2 &&
      operand.vectorWidth(Rows) == 8 &&
      operand.flat.size(Cols).estimate() >= 64)
    return Box{Rows, 16, width};
  // Four lanes' pairs of wider elements already fill a sector.
  if (operand.isOnChip || operand.elementBytes > 2 ||
      width * operand.elementBytes < 32 ||
      operand.flat.strideOf(operand.flat.innerDigit(Cols)) != 1 ||
      (operand.vectorWidth(Cols) * operand.elementBytes != 16 &&
       operand.flat.extents[Cols].back().estimate() < 16))
    return std::nullopt;
  return Box{Cols, width, 16};
}

int64_t sharedTotalsBytes(const Output &output, int64_t waveColumns) {
  if (!output.reduction)
    return 0;
  ArrayRef<int64_t> grain = output.reduction.getGrain();
  return grain[Rows] == 1 || grain[Rows] == warpRows
             ? 0
             : (grain[Cols] == 1 ? waveColumns : 1) * output.elementBytes;
}

int64_t storeBoxBytes(ArrayRef<Output> outputs, int64_t waveColumns,
                      bool isWide) {
  int64_t bytes = 0, totals = 0;
  for (const Output &output : outputs) {
    totals += sharedTotalsBytes(output, waveColumns);
    if (std::optional<Box> box =
            storeBox(output, columnsPerRound(waveColumns, isWide)))
      bytes = std::max(bytes, box->width * box->lines * output.elementBytes);
  }
  // A swizzled box is aligned to its size.
  return std::max(bytes, static_cast<int64_t>(llvm::alignTo(
                             totals, std::max<int64_t>(bytes, 16))));
}

void planProducerCopy(Staging &staging, const MatrixOperand &operand,
                      const Triple &tile, int64_t waveRows, int64_t sharers) {
  if (tile[Cols] == 1) {
    staging.kMajor = false;
    staging.swizzleBytes = std::gcd(staging.bytesFor(tile[Rows]), 128);
    staging.tma =
        !staging.converts && tile[Batch] == 1 && sharers == 1 &&
        tile[Rows] <= 256 && staging.swizzleBytes >= 32 &&
        planTensorLoad(operand, tile, loadBox(staging, operand, tile, 1));
    staging.viaRegisters = !staging.tma;
    return;
  }
  // Only for 16-bit types does wgmma transpose. Each f64 is read by itself.
  staging.kMajor = operand.contiguous == Cols ||
                   (bytesOf(staging.type) != 2 && bytesOf(staging.type) != 8);
  int64_t widest =
      std::gcd(staging.bytesFor(staging.kMajor ? tile[Cols] : waveRows), 128);
  bool isPlain =
      !staging.converts && staging.kMajor == (operand.contiguous == Cols);
  // TMA would fetch each row anew, where the threads find them in their cache.
  bool suitsTma = isPlain && !operand.rowsOverlap() && !staging.avoidsTma;
  for (staging.swizzleBytes = widest; suitsTma && staging.swizzleBytes >= 32;
       staging.swizzleBytes /= 2) {
    Box box = loadBox(staging, operand, tile, sharers);
    staging.tma = box.lines % 8 == 0 && planTensorLoad(operand, tile, box);
    if (staging.tma)
      break;
  }
  if (!staging.tma)
    staging.swizzleBytes = widest;
  staging.viaRegisters =
      !staging.tma &&
      (!isPlain || staging.roundsToTf32 ||
       operand.vectorWidth(operand.contiguous) * operand.elementBytes < 4);
}

/// Whether a tile.unpack can do what the operand's elements need first.
static bool holdsCodes(const MatrixOperand &operand) {
  using enum ElementType;
  return llvm::is_contained({I4, U4, I8, U8, E4M3, E5M2}, operand.storedType) &&
         !operand.isOnChip && (!operand.prologue || operand.codeAsFloat());
}

int64_t unpackedDepth(const MatrixOperand &operand,
                      const target::MatrixInstruction &instruction) {
  constexpr int64_t shortest = 64;
  int64_t longest = isPacked(operand.storedType) ? 256 : 128;
  if (!instruction.readsSharedMemory() || bitsOf(instruction.type()) != 16 ||
      !holdsCodes(operand) || operand.contiguous != Cols ||
      !operand.view.terms.empty() || masksOf(operand) > 0 ||
      operand.flat.extents[Rows].size() > 1 || !operand.sizes[Cols].isStatic())
    return 0;
  // A step has one scale and one zero point for each row, and no padding.
  int64_t depth = std::gcd(longest, operand.sizes[Cols].staticValue());
  for (const Operand &input : operand.prologueOperands)
    if (!input.flat.broadcasts(Cols))
      depth = std::gcd(depth, input.flat.repeatsAlong(Cols));
  Staging codes{operand.storedType};
  if (depth >= shortest)
    planProducerCopy(codes, operand, {1, instruction.m, depth}, instruction.m,
                     1);
  return codes.tma ? depth : 0;
}

bool readsInputsEachStep(const MatrixOperand &operand,
                         const target::MatrixInstruction &instruction) {
  return instruction.readsSharedMemory() &&
         (scalesSums(operand, instruction) ||
          unpackedDepth(operand, instruction) > 0);
}

/// A thread that loaded its scales from global memory would wait for them, and
/// keep wgmma from shared memory while its warp's 16 cache lines are looked up.
static void planStagedInputs(const Contraction &contraction,
                             const Schedule &schedule, Tiling &tiling) {
  const MatrixOperand &left = contraction.operands[0];
  // Ragged tiles start anywhere, and TMA only at multiples of 16 bytes.
  if (contraction.raggedDim() == M || schedule.joinsPhases ||
      !(tiling.staging[0].isUnpacked || scalesSums(left, *tiling.instruction)))
    return;
  for (auto [number, input] : llvm::enumerate(left.prologueOperands)) {
    std::optional<View> blocks = input.byBlocks();
    if (!blocks || blocks->size(Cols) == 1 || blocks->extents[Rows].size() > 1)
      continue;
    Operand column = input;
    column.setView(*blocks);
    int64_t rows = tiling.tile[M];
    if (!planTensorLoad(column, {1, rows * schedule.cluster, 1},
                        {Rows, rows, 1}))
      continue;
    int64_t bytes = tensorSlotBytes(rows * input.elementBytes);
    tiling.stagedInputs.push_back(number);
    tiling.stagedInputBytes += bytes;
    // Each ring starts at a multiple of 1 KiB.
    tiling.sharedBytes += schedule.stages * bytes + 1024;
  }
}

/// The registers that a step takes beside the accumulators.
static int64_t planStep(const Contraction &contraction,
                        const Schedule &schedule, Tiling &tiling) {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  auto [m, n, k] = schedule.tile;
  int64_t threads = tiling.threads, registers = 0;
  // The operand, and some of its codes.
  if (tiling.staging[0].isUnpacked)
    registers +=
        m * k / 2 / threads + (contraction.operands[0].isInterleaved ? 4 : 8);
  if (!scalesSums(contraction, instruction))
    return registers +
           (instruction.mostTerms != 0
                ? columnsPerMma(instruction, n / schedule.waves[1]) / 2
                : 0);
  // Gated GEMMs have a loop of their own.
  if (n > 128 && n % 32 == 0 && schedule.waves[1] == 1 && schedule.taps == 1 &&
      !contraction.paired && tiling.reserve.registers == 0)
    tiling.columnParts = 2;
  return registers + m * n / threads / tiling.columnParts + 8;
}

static void planStores(const Contraction &contraction, const Schedule &schedule,
                       const Chip &chip, Tiling &tiling) {
  int64_t waveColumns = tiling.tile[N] / schedule.waves[1];
  // With a kcluster, each warp of a group ends in another workgroup.
  tiling.waveGrain = {
      1, schedule.kCluster > 1 ? warpRows : tiling.tile[M] / schedule.waves[0],
      waveColumns};
  int64_t width = columnsPerRound(waveColumns, schedule.wideStores);
  tiling.sharedBytes +=
      tiling.threads / chip.waveSize * storeBoxesPerWarp *
      storeBoxBytes(contraction.outputs, waveColumns, schedule.wideStores);
  Triple tile = select(tiling.tile, dimsOfOutput);
  tile[Rows] *= schedule.cluster;
  for (const Output &output : contraction.outputs)
    if (std::optional<Box> box = storeBox(output, width))
      tiling.tmaStore |= planTensorStore(output, tile, *box).has_value();
}

/// Shares out the registers, and with them the number of producer warps.
static void planRegisters(const Contraction &contraction,
                          const Schedule &schedule, const Chip &chip,
                          Tiling &tiling) {
  int64_t consumers = tiling.threads / chip.waveSize;
  auto limitWith = [&](int64_t producers) {
    return std::min(mostRegisters,
                    chip.registersPerSimd /
                        ceilDiv(consumers + producers, chip.simds) / 8 * 8);
  };
  bool gathers = tiling.gathers();
  // Gathering is bound by latency, so it takes as many warps as fit.
  tiling.producers = !gathers ? 1 : tiling.registers <= limitWith(8) ? 8 : 4;
  bool canMove = !gathers && consumers == 8;
  if (tiling.columnParts > 1 && tiling.registers > consumerRegisters)
    tiling.producerRegisters = 24;
  int64_t limit = canMove ? registersAfterMove(2, tiling.producerRegisters)
                          : limitWith(tiling.producers);

  auto prefetches = [&](bool fullSize, int64_t rows, int64_t columns) {
    int64_t held = 0;
    for (const Operand &operand : contraction.epilogueOperands)
      if (operand.isFullSize() == fullSize)
        held += registersFor(
            (operand.flat.broadcasts(Rows) ? 1 : rows) *
                (operand.flat.broadcasts(Cols) ? 1 : columns),
            std::max<int64_t>(operand.elementBytes,
                              operand.vectorWidth(Cols) > 1 ? 2 : 4));
    if (held == 0 || tiling.registers + held > limit)
      return false;
    tiling.registers += held;
    return true;
  };
  // A lane has two of every 64 rows, and two of every eight columns.
  int64_t rows = tiling.tile[M] / schedule.waves[0] / 32;
  int64_t columns = tiling.waveGrain[Cols];
  tiling.prefetchesFullSize = prefetches(true, rows, columns / 4);
  tiling.prefetchesVectors = prefetches(false, rows, columns / 4);
  tiling.prefetchesFirstRound =
      !tiling.prefetchesFullSize &&
      prefetches(true, 2, columnsPerRound(columns, schedule.wideStores) / 4);
  // An epilogue with more to do is glad of every register.
  bool isBusy =
      !contraction.epilogueOperands.empty() || contraction.outputs.size() > 1;
  tiling.movesRegisters =
      canMove && tiling.registers + (isBusy ? 24 : 0) > limitWith(1);
  if (tiling.movesRegisters)
    tiling.producers = 4;

  int64_t gathering = 0, threads = tiling.producers * chip.waveSize;
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Triple tile = tiling.operandTile(number);
    int64_t width = operand.vectorWidth(operand.contiguous);
    if (tiling.staging[number].viaRegisters)
      gathering +=
          width * operand.elementBytes < 4 && operand.prologueOperands.empty()
              ? llvm::product_of(tile) / threads
              : registersInFlight(operand, tile, threads);
  }
  if (gathers)
    tiling.registers = std::max(tiling.registers, 64 + gathering);
  tiling.threads += threads;
}

/// With a kcluster, each workgroup receives all parts of some warps'
/// accumulators.
static llvm::Error planExchange(const Contraction &contraction,
                                const Schedule &schedule, const Chip &chip,
                                Tiling &tiling) {
  int64_t size = schedule.kCluster;
  if (size == 1)
    return llvm::Error::success();
  if (size > 8 || schedule.cluster > 1 || contraction.sizes ||
      contraction.grouped)
    return illegal("a kcluster has at most 8 workgroups, and takes no cluster, "
                   "no groups and no sizes on the device");
  Size steps = ceilDiv(contraction.shape()[K], tiling.tile[K]);
  int64_t parts = size * schedule.split;
  if (usableSlices(steps, parts) != parts)
    return illegal(Twine(steps.staticValue()) + " steps along k do not make " +
                   Twine(parts) + " equal parts");
  int64_t warps = tiling.threads / chip.waveSize;
  tiling.sharedBytes += ceilDiv(warps, size) * size *
                        (tiling.tile[M] * tiling.tile[N] * 4 / warps);
  return llvm::Error::success();
}

llvm::Error planWarpRoles(const Contraction &contraction,
                          const Schedule &schedule, const Chip &chip,
                          Tiling &tiling) {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  int64_t waveColumns = tiling.tile[N] / schedule.waves[1];
  if (waveColumns > 256)
    return illegal("one wgmma covers at most 256 columns");
  if (schedule.clusterSize() > 1 && !chip.hasClusters)
    return illegal(chip.name + " has no clusters");
  if (schedule.stages < 2 || schedule.stages > 16 || schedule.cluster > 2)
    return illegal("wgmma takes 2 to 16 stages, and a cluster of 1 or 2");
  if (instruction.mostTerms != 0 && tiling.tile[K] > instruction.mostTerms)
    return illegal(schedule.mma + " takes a tile's k of at most " +
                   Twine(instruction.mostTerms));
  if (instruction.mostTerms != 0 && schedule.taps > 1)
    return illegal(schedule.mma + " takes no taps");

  if (schedule.wideStores && !suitWideRounds(contraction.outputs))
    return illegal("stores=wide needs outputs whose columns are one dimension");

  int64_t step = planStep(contraction, schedule, tiling);
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    if (operand.isOnChip)
      continue;
    Triple tile = tiling.operandTile(number);
    if (number == 1)
      tile[Rows] /= tiling.columnParts;
    tiling.staging[number].overlaps =
        number == 0 ? schedule.taps > 1 : schedule.halo;
    tiling.staging[number].avoidsTma = schedule.copiesAsync(number);
    planProducerCopy(tiling.staging[number], operand, tile,
                     tile[Rows] / schedule.waves[number],
                     number == 1 ? schedule.cluster : 1);
    if (schedule.copiesAsync(number) && tiling.staging[number].viaRegisters)
      return illegal("cp.async needs an operand in aligned pieces of 4 bytes, "
                     "and can neither convert nor round it");
  }
  if (tiling.staging[0].isUnpacked && !tiling.staging[0].tma)
    return illegal("codes for registers need a tile that TMA can load");
  planStagedInputs(contraction, schedule, tiling);
  if (schedule.taps > 1 && !(tiling.staging[0].tma && tiling.staging[0].kMajor))
    return illegal("with wgmma, taps needs an image that TMA can load");
  if (const Staging &image = tiling.staging[1];
      tiling.halo &&
      !(image.tma && image.swizzleBytes == image.bytesFor(tiling.halo.width)))
    return illegal("a halo needs an image that TMA can load");
  // A thread's units lie at constant distances, from plane to plane too.
  if (schedule.taps > 1 && tiling.gathers() &&
      !llvm::isPowerOf2_64(tiling.tile[N]))
    return illegal("taps needs an n that is a power of two, or a filter that "
                   "TMA can load");
  auto isQuantized = [](const MatrixOperand &operand) {
    return operand.prologue && !operand.isInPieces;
  };
  if (!llvm::isPowerOf2_64(tiling.tile[K]) &&
      (tiling.gathers() || contraction.paired || tiling.reserve.registers > 0 ||
       tiling.staging[0].isUnpacked ||
       llvm::any_of(contraction.operands, isQuantized)))
    return illegal("the tile's k must be a power of two, but for plain "
                   "operands that TMA can load");
  if (schedule.joinsPhases && tiling.gathers())
    return illegal("with wgmma, joined phases need operands that TMA can load");
  if (schedule.cluster > 1 && !tiling.staging[1].tma)
    return illegal("a cluster needs a right operand that TMA can load");
  // The workgroups of a cluster must have the same columns of one group.
  if (schedule.cluster > 1 &&
      ((contraction.sizes && contraction.raggedDim() != N) ||
       contraction.grouped))
    return illegal("a cluster takes no groups, and no sizes on the device");

  if (schedule.teams > 2 || (schedule.teams > 1 && schedule.kCluster > 1))
    return illegal("there are 1 or 2 teams, and only 1 with a kcluster");
  if (llvm::Error error = planExchange(contraction, schedule, chip, tiling))
    return error;

  tiling.threads *= schedule.teams;
  planStores(contraction, schedule, chip, tiling);
  // The barriers, and room to align the rings.
  tiling.sharedBytes +=
      (schedule.kCluster > 1 ? 3072 : 2048) + (schedule.taps > 1 ? 1024 : 0);
  tiling.registers += step + (tiling.tmaStore ? 28 : tiling.halo ? 32 : 36);
  // The epilogue can then have all that a step has had.
  if (tiling.columnParts > 1)
    tiling.registers -= tiling.tmaStore ? 24 : 32;
  planRegisters(contraction, schedule, chip, tiling);
  return llvm::Error::success();
}

} // namespace gemcut::schedule
