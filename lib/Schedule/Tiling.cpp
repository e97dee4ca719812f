#include "gemcut/Schedule/Tiling.h"

#include "Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Repacking.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

int64_t depthPerRead(const MatrixInstruction &instruction) {
  return std::max<int64_t>(instruction.b.valueCount(),
                           16 / bytesOf(instruction.type()));
}

bool swapsOperands(const MatrixInstruction &instruction) {
  return !instruction.d.values.empty() &&
         instruction.d.values[0].stride < instruction.m;
}

Triple smallestWaveTile(const MatrixInstruction &instruction) {
  // Two columns of instructions make the narrowest swizzle, and one stmatrix.
  if (instruction.readsSharedMemory())
    return {instruction.m, 2 * instruction.n, instruction.k};
  int64_t laneGroups = instruction.k / instruction.b.valueCount();
  int64_t depth = std::max<int64_t>(laneGroups * depthPerRead(instruction),
                                    32 / bytesOf(instruction.type()));
  if (swapsOperands(instruction))
    return {instruction.n, instruction.m, depth};
  return {instruction.m, instruction.n, depth};
}

int64_t registersInFlight(const MatrixOperand &operand, const Triple &tile,
                          int64_t threads) {
  Group along = operand.contiguous;
  int64_t width = operand.vectorWidth(along);
  int64_t elements = llvm::product_of(tile);
  int64_t pieces = ceilDiv(operand.toStored(along, elements), threads * width);
  int64_t registers = pieces * registersFor(width, operand.elementBytes) +
                      std::min<int64_t>(pieces, 16) * (1 + masksOf(operand));
  for (const Operand &input : operand.prologueOperands) {
    if (input.view.span() == 1)
      continue;
    int64_t run = std::max(input.vectorWidth(along),
                           std::gcd(input.flat.repeatsAlong(along), 8));
    registers +=
        ceilDiv(elements, threads * run) *
        (1 + registersFor(input.vectorWidth(along), input.elementBytes));
  }
  return registers;
}

int64_t concurrentWorkgroups(const Schedule &schedule, const Tiling &tiling,
                             const Chip &chip) {
  int64_t clusters = chip.computeUnits * tiling.occupancy / schedule.cluster;
  return std::max<int64_t>(clusters, 1) * schedule.cluster;
}

Triple coveredTile(const Contraction &contraction, const Schedule &schedule,
                   const std::array<Dim, 3> &dims) {
  Shape tile = schedule.tileShape();
  tile[M] *= schedule.cluster;
  if (std::optional<Dim> ragged = contraction.raggedDim())
    tile[*ragged] += contraction.shape()[*ragged].staticValue();
  // At some sizes, a whole slice lies beyond the end of k.
  if (!contraction.shape()[K].isStatic())
    tile[K] *= schedule.split * schedule.kCluster;
  return select(tile, dims);
}

Triple storedTile(const Contraction &contraction, const Schedule &schedule,
                  const Tiling &tiling, unsigned side) {
  Triple tile = coveredTile(contraction, schedule, dimsOfOperand(side));
  if (tiling.halo && side == 1)
    return tiling.operandTile(side);
  if (tiling.window.taps > 1) {
    Triple planes = tiling.operandTile(side);
    planes[Cols] += tile[Cols] - schedule.tileShape()[K];
    return planes;
  }
  for (Group group : allGroups)
    tile[group] = contraction.operands[side].toStored(group, tile[group]);
  return tile;
}

static llvm::Error planInstruction(const Contraction &contraction,
                                   const Schedule &schedule, const Chip &chip,
                                   Tiling &tiling) {
  if (contraction.operands.size() != 2)
    return illegal("a matrix instruction needs two operands");
  const MatrixInstruction *instruction = chip.findInstruction(schedule.mma);
  if (!instruction)
    return illegal(chip.name + " has no matrix instruction '" + schedule.mma +
                   "'");
  if (!canMultiply(contraction, *instruction))
    return illegal(schedule.mma + " does not multiply " +
                   Twine(toString(contraction.operands[0].type)) + " by " +
                   Twine(toString(contraction.operands[1].type)) +
                   (contraction.operands[0].keepsSubnormals &&
                            instruction->flushesSubnormals
                        ? " with their subnormals, which gradients need"
                        : " as they lie"));
  tiling.instruction = instruction;
  tiling.specializesWarps =
      (instruction->readsSharedMemory() && chip.specializesWarps) ||
      (schedule.loads == Loads::Dma && canFeedByTma(*instruction, chip));

  Triple smallest = smallestWaveTile(*instruction);
  auto [m, n, k] = schedule.tile;
  if (m % (schedule.waves[0] * smallest[0]) != 0 ||
      n % (schedule.waves[1] * smallest[1]) != 0)
    return illegal("each wave's part of the tile must be a multiple of " +
                   Twine(smallest[0]) + "x" + Twine(smallest[1]));
  if (tiling.specializesWarps && k % smallest[2] != 0)
    return illegal("the tile's k must be a multiple of " + Twine(smallest[2]));
  if (!tiling.specializesWarps && (!llvm::isPowerOf2_64(k) || k < smallest[2]))
    return illegal("the tile's k must be a power of two, at least " +
                   Twine(smallest[2]));
  tiling.threads = schedule.waves[0] * schedule.waves[1] * instruction->lanes();
  return llvm::Error::success();
}

/// A run is a thread's block of pixels. With a matrix instruction, a wave has
/// one fragment of each plane of inputs, and so as many pixels in a run as it
/// has fragments of accumulators along m.
static llvm::Error planWindow(const Contraction &contraction,
                              const Schedule &schedule, Tiling &tiling) {
  Window &window = tiling.window;
  if (llvm::Error error = Window::of(contraction).moveInto(window))
    return error;
  if (window.taps != schedule.taps)
    return illegal("taps must be 1, or the " + Twine(window.taps) +
                   " of a row of the filter");
  if (schedule.isDirect()) {
    window.run = schedule.block[window.pixelDim()];
    window.planesIn = Cols;
  } else if (window.image == 0 && tiling.specializesWarps) {
    window.shiftsRows = true;
    if (window.pixelStep != 1)
      return illegal("with wgmma, taps needs a stride of one along the rows");
  } else if (window.image == 0) {
    window.run = tiling.tile[M] / schedule.waves[0] /
                 smallestWaveTile(*tiling.instruction)[0];
  } else {
    return illegal("with a matrix instruction, taps needs channels last");
  }
  if (!window.shiftsRows && !window.sharesInputs())
    return illegal("taps needs longer runs: those of " + Twine(window.run) +
                   " pixels share no input");
  if (window.overhangs() && contraction.outputs.back().reduction)
    return illegal("with a fused reduction, taps needs runs that divide the " +
                   window.width.formula().str() + " pixels of a row");
  if (schedule.isDirect() || window.shiftsRows)
    return llvm::Error::success();
  // A thread's units then lie at constant distances, from plane to plane too.
  // MFMA and WMMA kernels also work out distances that differ, for the filter.
  for (unsigned operand : {0, 1})
    if (int64_t rows = tiling.operandTile(operand)[Rows];
        rows < 16 || !(llvm::isPowerOf2_64(rows) ||
                       (operand == 1 && canInterleave(*tiling.instruction))))
      return illegal(
          canInterleave(*tiling.instruction)
              ? "taps needs a tile whose number of runs is a power of two, at "
                "least 16"
              : "taps needs a tile whose n and whose number of runs are "
                "powers of two, at least 16");
  return llvm::Error::success();
}

static llvm::Error planPatch(const Contraction &contraction,
                             const Schedule &schedule, Tiling &tiling) {
  Patch &patch = tiling.patch;
  if (llvm::Error error = Patch::of(contraction).moveInto(patch))
    return error;
  patch.shape = schedule.patch;
  if (schedule.taps > 1 || schedule.block[patch.pixelDim] != patch.size())
    return illegal("a patch takes no taps, and a block of " +
                   Twine(patch.size()) + " pixels along " +
                   StringRef("bmnk").substr(patch.pixelDim, 1));
  return llvm::Error::success();
}

static llvm::Error planHalo(const Contraction &contraction,
                            const Schedule &schedule, Tiling &tiling) {
  if (!tiling.specializesWarps || schedule.taps > 1)
    return illegal("a halo needs wgmma, and takes no taps");
  if (llvm::Error error = Halo::of(contraction).moveInto(tiling.halo))
    return error;
  return tiling.halo.fit(schedule);
}

static llvm::Error planMatrix(const Contraction &contraction,
                              const Schedule &schedule, const Chip &chip,
                              Tiling &tiling) {
  const MatrixInstruction *instruction = tiling.instruction;
  int64_t m = tiling.tile[M], n = tiling.tile[N];
  for (auto [number, operand] : llvm::enumerate(contraction.operands)) {
    Staging &staging = tiling.staging[number];
    if (multipliesPieces(contraction, *instruction)) {
      // A dynamic k can be as short as its coefficient.
      int64_t depth = contraction.shape()[K].coefficient();
      if (tiling.tile[K] > longestStepOfPieces(depth))
        return illegal("pieces take a tile's k of at most 64, and of at most "
                       "an eighth of the whole k");
      staging = {.type = operand.storedType, .pieces = pieceCount};
      tiling.sharedBytes += schedule.stages * tiling.slotBytes(number);
      continue;
    }
    staging.type = stagedTypeOf(operand, *instruction).value();
    staging.isHeld = operand.isOnChip;
    staging.viaRegisters = !staging.isHeld;
    bool keepsBits = staging.type == operand.storedType ||
                     (staging.type == ElementType::F32 &&
                      operand.storedType == ElementType::TF32);
    staging.converts =
        !appliesScales(operand, *instruction) &&
        ((operand.prologue && !scalesSums(operand, *instruction)) ||
         !keepsBits);
    // A swizzle is 32 bytes at least.
    if (number == 0 && tiling.specializesWarps && tiling.tile[K] >= 64 &&
        tiling.tile[K] <= unpackedDepth(operand, *instruction))
      staging = {.type = operand.storedType, .isUnpacked = true};
    if (scalesSums(operand, *instruction) &&
        tiling.tile[K] > operand.scaledRun()) {
      tiling.copiesPerStep =
          std::max(tiling.copiesPerStep, tiling.tile[K] / operand.scaledRun());
      if (tiling.copiesPerStep > mostScaledRunsPerStep(*instruction) ||
          schedule.taps > 1)
        return illegal(
            "the tile's k may be at most " +
            Twine(operand.scaledRun() * mostScaledRunsPerStep(*instruction)) +
            " with these blocks of scales");
    }
    staging.roundsToTf32 =
        staging.type == ElementType::TF32 && !operand.isRounded;
    if (tiling.operandTile(number)[operand.contiguous] %
            packOf(operand.storedType) !=
        0)
      return illegal("the tile must hold whole packs of " +
                     Twine(toString(operand.storedType)));
    if (operand.isInterleaved && !staging.isUnpacked)
      return illegal("interleaved codes need a tile that unpacks them");
    tiling.sharedBytes += schedule.stages * tiling.slotBytes(number);
  }
  if (std::optional<Dim> ragged = contraction.raggedDim();
      ragged && tiling.tile[*ragged] % contraction.raggedAlignment() != 0)
    return illegal("ragged rows need a tile's m that is a multiple of 16");
  tiling.sharedBytes += tiling.reserve.sharedBytes;
  tiling.registers = tiling.reserve.registers +
                     registersFor(m * n / tiling.threads,
                                  elementBytesOf(contraction.accumulatorType));
  if (!instruction->readsSharedMemory() &&
      (schedule.async != Sides::None || schedule.wideStores))
    return illegal("only wgmma takes async and stores");
  if (!tiling.specializesWarps) {
    // A step's sums, and their scales.
    if (scalesSums(contraction, *instruction))
      tiling.registers += m * n / tiling.threads + 8;
    return planStaged(contraction, schedule, chip, tiling);
  }
  if (!instruction->readsSharedMemory())
    return planDoubleRoles(contraction, schedule, chip, tiling);
  // Warp groups that work between their mmas can take turns at those.
  bool mayTakeTurns =
      schedule.waves[0] * schedule.waves[1] == 2 &&
      (tiling.staging[0].isUnpacked || scalesSums(contraction, *instruction));
  if ((schedule.loop != Loop::Auto &&
       (!mayTakeTurns || schedule.loop == Loop::Interleaved)) ||
      schedule.loads != Loads::Registers || schedule.reads != Reads::Plain)
    return illegal("wgmma takes no loop, loads or reads");
  if (llvm::Error error = planWarpRoles(contraction, schedule, chip, tiling))
    return error;
  // That pays where they wait for scales from global memory.
  if (mayTakeTurns &&
      (schedule.loop == Loop::PingPong ||
       (schedule.loop == Loop::Auto && n >= 64 && tiling.stagedInputs.empty())))
    tiling.loop = Loop::PingPong;
  return llvm::Error::success();
}

static llvm::Error fitOnChip(const Chip &chip, Tiling &tiling) {
  if (tiling.threads > mostThreads)
    return illegal("it needs " + Twine(tiling.threads) +
                   " threads, and a workgroup has " + Twine(mostThreads));
  if (tiling.sharedBytes > chip.sharedBytesPerWorkgroup)
    return illegal("it needs " + Twine(tiling.sharedBytes) +
                   " bytes of shared memory, and " + chip.name + " has " +
                   Twine(chip.sharedBytesPerWorkgroup));

  int64_t waves = tiling.threads / chip.waveSize;
  // MFMA can keep its accumulators in a second file. Were that full, LLVM would
  // move them to and fro.
  int64_t most = mostRegisters;
  if (tiling.instruction &&
      tiling.instruction->kind == target::MatrixUnit::Mfma)
    most += mostRegisters / 2;
  auto limitWith = [&](int64_t workgroups) {
    int64_t share =
        chip.registersPerSimd / ceilDiv(workgroups * waves, chip.simds);
    return std::min(most, share / 8 * 8);
  };
  tiling.registerLimit = tiling.movesRegisters
                             ? registersAfterMove(2, tiling.producerRegisters)
                             : limitWith(1);
  // Others spill what does not fit, which is slow but right; wgmma cannot.
  int64_t tolerated = tiling.specializesWarps
                          ? tiling.registerLimit
                          : 2 * std::min(tiling.registerLimit, mostRegisters);
  if (tiling.registers > tolerated)
    return illegal("it needs about " + Twine(tiling.registers) +
                   " registers a thread, and has " +
                   Twine(tiling.registerLimit));

  // NVIDIA's driver reserves some, and AMD's chips hand it out in 128 granules.
  int64_t granule = chip.sharedBytesPerUnit / 128;
  int64_t sharedBytes = chip.vendor == target::Vendor::Nvidia
                            ? tiling.sharedBytes + 1024
                            : ceilDiv(tiling.sharedBytes, granule) * granule;
  auto fits = [&](int64_t workgroups) {
    return workgroups * waves <= 8 * chip.simds &&
           workgroups * sharedBytes <= chip.sharedBytesPerUnit &&
           tiling.registers <= limitWith(workgroups);
  };
  while (!tiling.movesRegisters && fits(tiling.occupancy + 1))
    ++tiling.occupancy;
  return llvm::Error::success();
}

static llvm::Error countTiles(const Contraction &contraction,
                              const Schedule &schedule, Tiling &tiling) {
  SizeShape shape = contraction.shape();
  int64_t cluster = schedule.isDirect() ? 1 : schedule.cluster;
  for (Dim dim : {B, N, K})
    tiling.counts[dim] = ceilDiv(shape[dim], tiling.tile[dim]);
  tiling.counts[M] = ceilDiv(shape[M], tiling.tile[M] * cluster) * cluster;
  if (contraction.rowReductions > 0 && schedule.isDirect() && shape[N] != 0)
    tiling.counts[N] = 1;
  if (contraction.sizes) {
    Shape room = contraction.staticShape();
    if (*llvm::max_element(room) > int64_t{1} << 29)
      return illegal("with sizes on the device, no size may pass 2^29");
    if (std::optional<Dim> ragged = contraction.raggedDim()) {
      int64_t size = tiling.tile[*ragged],
              overhang = size + contraction.raggedAlignment() - 2;
      tiling.counts[*ragged] = (room[*ragged] + room[B] * overhang) / size;
      tiling.counts[B] = 1;
    }
  }
  // Each launch checks the counts that have symbols.
  constexpr int64_t mostTiles = int64_t{1} << 30;
  if (tiling.tileCount().coefficient() >
          mostTiles / schedule.split / schedule.kCluster ||
      tiling.counts[K].coefficient() > mostTiles)
    return illegal("the problem has more than 2^30 tiles, or steps along k");
  return llvm::Error::success();
}

/// A small tile is over in a few latencies of memory, and has the registers to
/// save the one for a bias or scales.
static void planPrefetch(const Contraction &contraction,
                         const Schedule &schedule, Tiling &tiling) {
  constexpr int64_t mostAccumulators = 16;
  int64_t accumulators = llvm::product_of(select(tiling.tile, dimsOfOutput)) *
                         (schedule.isDirect() ? schedule.threads[K] : 1) /
                         tiling.threads;
  int64_t vectors = llvm::count_if(contraction.epilogueOperands,
                                   std::not_fn(&Operand::isFullSize));
  if (contraction.operands.size() < 2 || vectors == 0 ||
      vectors * accumulators > 2 * mostAccumulators)
    return;
  tiling.prefetchesVectors = true;
  tiling.registers += vectors * accumulators / 2;
}

/// A persistent workgroup may need the same part of an operand for all its
/// tiles, as with the filter of a layer of few channels. If whole tiles then
/// fill the ring, each slot keeps its step.
static void planResidence(const Contraction &contraction,
                          const Schedule &schedule, const Chip &chip,
                          Tiling &tiling) {
  const SizeShape &counts = tiling.counts;
  int64_t workgroups = concurrentWorkgroups(schedule, tiling, chip);
  if (!tiling.staging[0].tma || !tiling.staging[1].tma || counts[B] != 1 ||
      schedule.clusterSize() > 1 || schedule.split > 1 || tiling.streamK ||
      schedule.joinsPhases || contraction.grouped || contraction.paired ||
      contraction.sizes || !counts[K].isStatic() || counts[K] == 0 ||
      schedule.stages % counts[K].staticValue() != 0 ||
      tiling.tileCount().evaluate(contraction.variant.hints) <= workgroups)
    return;
  // Tiles are dealt out row by row, unless they are in bands.
  if (counts[N] == 1 || (counts[N].isStatic() && schedule.group == 1 &&
                         workgroups % counts[N].staticValue() == 0))
    tiling.staging[1].isResident = true;
  else
    tiling.staging[0].isResident = counts[M] == 1;
}

/// `contraction` has been through the tiling's window.
static llvm::Expected<Tiling> planKernel(const Contraction &contraction,
                                         const Schedule &schedule,
                                         const Chip &chip, Tiling tiling) {
  if (schedule.isDirect() &&
      llvm::any_of(contraction.operands,
                   std::mem_fn(&MatrixOperand::isInterleaved)))
    return illegal("interleaved codes need wgmma");
  if (llvm::Error error = schedule.isDirect()
                              ? planDirect(contraction, schedule, chip, tiling)
                              : planMatrix(contraction, schedule, chip, tiling))
    return error;
  if (chip.vendor == target::Vendor::Amd)
    planPrefetch(contraction, schedule, tiling);
  if (llvm::Error error = fitOnChip(chip, tiling))
    return error;

  if (llvm::Error error = countTiles(contraction, schedule, tiling))
    return error;
  if (llvm::Error error = planSharedK(contraction, schedule, chip, tiling))
    return error;
  planResidence(contraction, schedule, chip, tiling);
  return tiling;
}

llvm::Expected<Tiling> planTiling(const Contraction &contraction,
                                  const Schedule &schedule, const Chip &chip,
                                  const Reserve &reserve) {
  if (schedule.joinsPhases &&
      (schedule.clusterSize() > 1 || schedule.split > 1 || schedule.streamK ||
       schedule.repack != Repack::None || contraction.grouped))
    return illegal("joined phases take no cluster, kcluster, split, streamk, "
                   "repack or group");
  if (schedule.repack != Repack::None) {
    Schedule rest = schedule;
    rest.repack = Repack::None;
    return planTiling(
        Repacking(contraction, schedule.repack, chip).applyTo(contraction),
        rest, chip);
  }
  // What runs with a split schedule is a kernel that writes partial sums.
  if (schedule.split > 1 && contraction.slices == 1 &&
      !contraction.operands.empty())
    return planTiling(contraction.partialSums(schedule.split), schedule, chip);

  Tiling tiling;
  tiling.reserve = reserve;
  tiling.tile = schedule.tileShape();
  if (!schedule.isDirect())
    if (llvm::Error error =
            planInstruction(contraction, schedule, chip, tiling))
      return error;
  bool hasHalo = schedule.halo && !schedule.isDirect();
  if (schedule.taps == 1 && !schedule.hasPatch() && !hasHalo)
    return planKernel(contraction, schedule, chip, tiling);
  if (llvm::Error error = hasHalo ? planHalo(contraction, schedule, tiling)
                          : schedule.hasPatch()
                              ? planPatch(contraction, schedule, tiling)
                              : planWindow(contraction, schedule, tiling))
    return error;
  return planKernel(tiling.applyTo(contraction), schedule, chip, tiling);
}

} // namespace gemcut::schedule
