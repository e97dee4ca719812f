#include "gemcut/Schedule/Tiling.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

static constexpr int64_t mostThreads = 1024, mostRegisters = 256;

static llvm::Error illegal(const Twine &why) {
  return llvm::createStringError(why);
}

int64_t depthPerRead(const MatrixInstruction &instruction) {
  return std::max<int64_t>(instruction.b.valueCount(),
                           16 / bytesOf(instruction.type));
}

bool swapsOperands(const MatrixInstruction &instruction) {
  return !instruction.d.values.empty() &&
         instruction.d.values[0].stride < instruction.m;
}

Triple smallestWaveTile(const MatrixInstruction &instruction) {
  // Two columns of instructions make the narrowest swizzle, and one stmatrix.
  if (instruction.kind == target::MatrixUnit::Wgmma)
    return {instruction.m, 2 * instruction.n, instruction.k};
  int64_t laneGroups = instruction.k / instruction.b.valueCount();
  int64_t depth = std::max<int64_t>(laneGroups * depthPerRead(instruction),
                                    32 / bytesOf(instruction.type));
  if (swapsOperands(instruction))
    return {instruction.n, instruction.m, depth};
  return {instruction.m, instruction.n, depth};
}

Box loadBox(const Staging &staging, const Triple &tile, int64_t elementBytes,
            int64_t sharers) {
  Box box{staging.kMajor ? Cols : Rows, staging.swizzleBytes / elementBytes};
  box.lines = tile[box.stepped()] / sharers;
  return box;
}

bool suitsAsyncCopy(const Operand &factor) {
  return factor.vectorWidth(factor.contiguousGroup()) * factor.elementBytes >=
         4;
}

std::optional<Box> storeBox(const Operand &output, int64_t waveColumns) {
  if (output.elementBytes != 2 || output.vectorWidth(Cols) != 8)
    return std::nullopt;
  return Box{Cols, std::gcd(waveColumns, 64), 16};
}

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

static int64_t registersFor(int64_t elements, int64_t elementBytes) {
  return ceilDiv(elements * elementBytes, 4);
}

static llvm::Error planDirect(const Contraction &contraction,
                              const Schedule &schedule, const Chip &chip,
                              Tiling &tiling) {
  auto product = [](const Shape &shape) {
    return std::min(shape[B] * shape[M], int64_t{1} << 20) * shape[N] *
           shape[K];
  };
  tiling.threads = product(schedule.threads);
  if (!llvm::isPowerOf2_64(tiling.threads) || tiling.threads < chip.waveSize ||
      tiling.threads > mostThreads)
    return illegal("the threads must multiply to a power of two from " +
                   Twine(chip.waveSize) + " to " + Twine(mostThreads));
  if (product(schedule.block) > 1024)
    return illegal("a thread's block may have at most 1024 products");

  int64_t sums = product(schedule.block) / schedule.block[K];
  int64_t sumBytes = elementBytesOf(contraction.sumType);
  tiling.registers = 32 + registersFor(sums, sumBytes);
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    Triple block = select(schedule.block, dimsOfFactor(number));
    int64_t width = widestRun(factor, block).second;
    tiling.registers += llvm::product_of(block) / width *
                        registersFor(width, factor.elementBytes) * 3 / 4;
  }
  if (schedule.threads[K] > 1)
    tiling.sharedBytes = tiling.threads * sums * sumBytes;
  return llvm::Error::success();
}

/// Registers for a thread's share of a tile on its way to shared memory: the
/// data, and the addresses of its pieces.
static int64_t registersInFlight(const Operand &factor, const Triple &tile,
                                 int64_t threads) {
  int64_t width = factor.vectorWidth(factor.contiguousGroup());
  int64_t pieces = ceilDiv(tile[Rows] * tile[Cols], threads * width);
  int64_t masks = factor.flat.axes.size() - factor.flat.numDigits();
  return pieces * registersFor(width, factor.elementBytes) +
         std::min<int64_t>(pieces, 16) * (1 + masks);
}

static void planRegisterStaging(const Contraction &contraction,
                                const Schedule &schedule, Tiling &tiling) {
  const MatrixInstruction &instruction = *tiling.instruction;
  Triple smallest = smallestWaveTile(instruction);
  tiling.registers += 20;
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    Triple tile = select(tiling.tile, dimsOfFactor(number));
    tiling.staging[number].swizzleBytes =
        std::gcd(tile[Cols] * factor.elementBytes, 128);
    int64_t fragments = tile[Rows] / schedule.waves[number] / smallest[number];
    tiling.registers += registersInFlight(factor, tile, tiling.threads) +
                        fragments * registersFor(depthPerRead(instruction),
                                                 factor.elementBytes);
  }
}

/// Takes the widest swizzle with which TMA can load the factor, and failing
/// that the widest of all.
static Staging planHopperStaging(const Operand &factor, const Triple &tile,
                                 int64_t waveRows, int64_t sharers) {
  bool kMajor = factor.contiguousGroup() == Cols;
  int64_t widest =
      std::gcd((kMajor ? tile[Cols] : waveRows) * factor.elementBytes, 128);
  for (int64_t bytes = widest; bytes >= 32; bytes /= 2) {
    Staging staging{kMajor, bytes, true};
    Box box = loadBox(staging, tile, factor.elementBytes, sharers);
    if (box.lines % 8 == 0 && planTensorLoad(factor, tile, box))
      return staging;
  }
  return {kMajor, widest, false};
}

static llvm::Error planWarpRoles(const Contraction &contraction,
                                 const Schedule &schedule, const Chip &chip,
                                 Tiling &tiling) {
  int64_t waveColumns = tiling.tile[N] / schedule.waves[1];
  if (waveColumns > 256)
    return illegal("one wgmma covers at most 256 columns");
  if (schedule.stages < 2 || schedule.stages > 16 || schedule.cluster > 2)
    return illegal("wgmma takes 2 to 16 stages, and a cluster of 1 or 2");

  bool gathers = false;
  int64_t throughRegisters = 0;
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    Triple tile = select(tiling.tile, dimsOfFactor(number));
    tiling.staging[number] =
        planHopperStaging(factor, tile, tile[Rows] / schedule.waves[number],
                          number == 1 ? schedule.cluster : 1);
    gathers |= !tiling.staging[number].tma;
    if (!tiling.staging[number].tma && !suitsAsyncCopy(factor))
      throughRegisters += tile[Rows] * tile[Cols];
  }
  if (schedule.cluster > 1 && !tiling.staging[1].tma)
    return illegal("a cluster needs a right factor that TMA can load");

  int64_t consumers = tiling.threads / chip.waveSize;
  if (std::optional<Box> box = storeBox(contraction.output, waveColumns)) {
    tiling.sharedBytes += consumers * storeBoxesPerWarp * box->width *
                          box->lines * contraction.output.elementBytes;
    Triple tile = select(tiling.tile, dimsOfOutput);
    tile[Rows] *= schedule.cluster;
    tiling.tmaStore =
        planTensorStore(contraction.output, tile, *box).has_value();
  }
  // The barriers, and room to align the rings.
  tiling.sharedBytes += 2048;

  tiling.registers += tiling.tmaStore ? 28 : 36;
  // Gathering is bound by latency, so it takes as many warps as fit.
  auto fits = [&](int64_t loaders) {
    return tiling.registers * ceilDiv(consumers + loaders, chip.simds) <=
           chip.registersPerSimd;
  };
  tiling.loaders = !gathers ? 1 : fits(8) ? 8 : 4;
  if (gathers)
    tiling.registers = std::max<int64_t>(
        tiling.registers,
        64 + throughRegisters / (tiling.loaders * chip.waveSize));
  tiling.threads += tiling.loaders * chip.waveSize;
  return llvm::Error::success();
}

static llvm::Error planMatrix(const Contraction &contraction,
                              const Schedule &schedule, const Chip &chip,
                              Tiling &tiling) {
  if (contraction.factors.size() != 2)
    return illegal("a matrix instruction needs two factors");
  const MatrixInstruction *instruction = chip.findInstruction(schedule.mma);
  if (!instruction)
    return illegal(chip.name + " has no matrix instruction '" + schedule.mma +
                   "'");
  if (instruction->type != contraction.type &&
      (instruction->type != ElementType::F32 ||
       contraction.type != ElementType::TF32))
    return illegal(schedule.mma + " does not multiply " +
                   Twine(toString(contraction.type)));
  tiling.instruction = instruction;

  Triple smallest = smallestWaveTile(*instruction);
  auto [m, n, k] = schedule.tile;
  int64_t waves = schedule.waves[0] * schedule.waves[1];
  if (m % (schedule.waves[0] * smallest[0]) != 0 ||
      n % (schedule.waves[1] * smallest[1]) != 0)
    return illegal("each wave's part of the tile must be a multiple of " +
                   Twine(smallest[0]) + "x" + Twine(smallest[1]));
  if (!llvm::isPowerOf2_64(k) || k < smallest[2])
    return illegal("the tile's k must be a power of two, at least " +
                   Twine(smallest[2]));

  tiling.threads = waves * instruction->lanes();
  tiling.sharedBytes =
      schedule.stages * (m + n) * k * bytesOf(contraction.type);
  tiling.registers =
      registersFor(m * n / tiling.threads, elementBytesOf(contraction.sumType));
  if (tiling.usesWgmma())
    return planWarpRoles(contraction, schedule, chip, tiling);

  if (!llvm::isPowerOf2_64(waves))
    return illegal("the number of waves must be a power of two");
  if (schedule.stages > 2 || schedule.cluster > 1)
    return illegal(schedule.mma + " takes 1 or 2 stages, and no cluster");
  planRegisterStaging(contraction, schedule, tiling);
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
  auto limitWith = [&](int64_t workgroups) {
    int64_t share =
        chip.registersPerSimd / ceilDiv(workgroups * waves, chip.simds);
    return std::min(mostRegisters, share / 8 * 8);
  };
  tiling.registerLimit = limitWith(1);
  // Others spill what does not fit, which is slow but right; wgmma cannot.
  int64_t tolerated = tiling.registerLimit * (tiling.usesWgmma() ? 1 : 2);
  if (tiling.registers > tolerated)
    return illegal("it needs about " + Twine(tiling.registers) +
                   " registers a thread, and has " +
                   Twine(tiling.registerLimit));

  int64_t reserved = chip.vendor == target::Vendor::Nvidia ? 1024 : 0;
  auto fits = [&](int64_t workgroups) {
    return workgroups * waves <= 8 * chip.simds &&
           workgroups * (tiling.sharedBytes + reserved) <=
               chip.sharedBytesPerUnit &&
           tiling.registers <= limitWith(workgroups);
  };
  while (fits(tiling.occupancy + 1))
    ++tiling.occupancy;
  return llvm::Error::success();
}

llvm::Expected<Tiling> planTiling(const Contraction &contraction,
                                  const Schedule &schedule, const Chip &chip) {
  // What runs with a split schedule is a kernel that writes partial sums.
  if (schedule.split > 1 && contraction.slices == 1 &&
      contraction.factors.size() == 2)
    return planTiling(contraction.partialSums(schedule.split), schedule, chip);

  Tiling tiling;
  tiling.tile = schedule.tileShape();
  if (llvm::Error error = schedule.isDirect()
                              ? planDirect(contraction, schedule, chip, tiling)
                              : planMatrix(contraction, schedule, chip, tiling))
    return error;
  if (llvm::Error error = fitOnChip(chip, tiling))
    return error;

  Shape shape = contraction.shape();
  for (Dim dim : {B, M, N, K})
    tiling.counts[dim] = ceilDiv(shape[dim], tiling.tile[dim]);
  if (!schedule.isDirect())
    tiling.counts[M] =
        ceilDiv(tiling.counts[M], schedule.cluster) * schedule.cluster;
  constexpr int64_t mostTiles = int64_t{1} << 30;
  if (tiling.tileCount() > mostTiles / schedule.split ||
      tiling.counts[K] > mostTiles)
    return illegal("the problem has more than 2^30 tiles, or steps along k");
  return tiling;
}

} // namespace gemcut::schedule
