// Works out the tiles, registers and shared memory of an attention schedule.

#include "../Planners.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Attention.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

static const MatrixInstruction *firstFor(ElementType type, const Chip &chip) {
  auto found =
      std::ranges::find(chip.instructions, type, &MatrixInstruction::type);
  return found == chip.instructions.end() ? nullptr : &*found;
}

const MatrixInstruction *chooseInstruction(const Attention &attention,
                                           const Chip &chip) {
  ElementType type = attention.inputs[AttendOp::Q].type;
  if (!isFp8(type))
    return firstFor(type, chip);
  // Weights of fp8 would keep three digits.
  const MatrixInstruction *half = firstFor(ElementType::F16, chip);
  return half->flushesSubnormals ? firstFor(ElementType::BF16, chip) : half;
}

int64_t registerLimit(const AttentionTiling &tiling, const Chip &chip) {
  constexpr int64_t addressable = 256;
  int64_t waves = tiling.threads / chip.waveSize;
  if (tiling.producerRegisters > 0)
    return registersAfterMove(waves / chip.simds, tiling.producerRegisters);
  int64_t perSimd =
      ceilDiv(tiling.occupancy * (waves + tiling.producers), chip.simds);
  return std::min(addressable, chip.registersPerSimd / perSimd / 8 * 8);
}

namespace {

using Held = AttentionTiling::Held;

int64_t roundedUp(int64_t number, int64_t unit) {
  return ceilDiv(number, unit) * unit;
}

class Planner {
public:
  Planner(const Attention &attention, const Schedule &schedule,
          const Chip &chip)
      : attention(attention), schedule(schedule), chip(chip) {}

  llvm::Expected<AttentionTiling> run();

private:
  llvm::Error checkFields();
  llvm::Error cutTiles();
  llvm::Error planCopies();
  llvm::Error planCopy(unsigned input, bool isTransposed, const Triple &tile,
                       int64_t slots);
  int64_t countRegisters() const;
  void fillComputeUnit();

  /// What a lane holds of `columns` columns of the tile.
  int64_t perLane(int64_t columns) const {
    return ceilDiv(tiling.rows * columns, tiling.threads);
  }
  int64_t elementBytes() const { return bytesOf(tiling.forScores->type()); }
  bool usesWarpGroups() const { return tiling.forScores->readsSharedMemory(); }
  /// Whether several lanes would each hold a whole row of a left operand.
  bool repeatsOperands() const {
    return llvm::any_of(tiling.forScores->b.lanes,
                        [](target::Mode mode) { return mode.stride == 0; });
  }
  int64_t heldBytes() const {
    return tiling.rows * llvm::sum_of(tiling.depths) * elementBytes();
  }

  const Attention &attention;
  const Schedule &schedule;
  const Chip &chip;
  AttentionTiling tiling;
  /// Whether some copy cannot go by TMA, and what threads hold of all copies.
  bool gathers = false;
  int64_t fetchedBytes = 0;
};

llvm::Error Planner::checkFields() {
  const MatrixInstruction *usual = chooseInstruction(attention, chip);
  const MatrixInstruction *named = chip.findInstruction(schedule.mma);
  if (!named ||
      (named->type() != usual->type() && named->type() != ElementType::F32))
    return illegal("attention on " + chip.name + " takes mma=" + usual->name +
                   ", or an instruction for f32, and not '" + schedule.mma +
                   "'");
  tiling.forScores = tiling.forOthers = named;
  if (!attention.op.isForward() && named->flushesSubnormals)
    tiling.forOthers = firstFor(ElementType::BF16, chip);

  constexpr int64_t mostSlices = 64;
  if (schedule.waves[1] > 1 || schedule.clusterSize() > 1 ||
      schedule.teams > 1 || schedule.taps > 1 || schedule.halo ||
      schedule.async != Sides::None || schedule.wideStores ||
      schedule.streamK || schedule.repack != Repack::None ||
      schedule.split > mostSlices)
    return illegal(
        "attention takes waves=Nx1 and a split of at most 64, and no "
        "cluster, kcluster, teams, taps, halo, async, stores, streamk or "
        "repack");
  tiling.lags =
      attention.op.isForward() &&
      (schedule.loop == Loop::Interleaved || schedule.loop == Loop::PingPong);
  if (!usesWarpGroups())
    return llvm::isPowerOf2_64(schedule.waves[0]) && schedule.waves[0] <= 8 &&
                   schedule.stages <= 2 && schedule.loop <= Loop::Plain
               ? llvm::Error::success()
               : illegal(
                     "attention with " + named->name +
                     " takes 1, 2, 4 or 8 waves, 1 or 2 stages and loop=plain");
  if (schedule.waves[0] > 3 || schedule.stages < 2 || schedule.stages > 8 ||
      schedule.loads != Loads::Registers || schedule.reads != Reads::Plain)
    return illegal("attention with wgmma takes 1 to 3 warp groups and 2 to 8 "
                   "stages, and no loads or reads");
  if (schedule.loop == Loop::PingPong && schedule.waves[0] == 1)
    return illegal("loop=pingpong needs two or three warp groups");
  if (schedule.loop == Loop::Interleaved && !tiling.lags)
    return illegal("loop=interleaved is for the forward kernel");
  return llvm::Error::success();
}

llvm::Error Planner::cutTiles() {
  const MatrixInstruction &instruction = *tiling.forScores;
  auto [rowUnit, columnUnit, depthUnit] = smallestWaveTile(instruction);
  auto [rows, step, depth] = schedule.tile;
  tiling.rows = rows;
  tiling.step = step;
  tiling.threads = schedule.waves[0] * instruction.lanes();
  int64_t stepUnit = std::max(columnUnit, depthUnit);
  if (rows % (rowUnit * schedule.waves[0]) != 0 || step % stepUnit != 0 ||
      depth % depthUnit != 0 || step > 256 || perLane(step) > 256 ||
      (!usesWarpGroups() && !llvm::isPowerOf2_64(step)))
    return illegal("attention with " + instruction.name +
                   " needs each wave's tile to be a multiple of " +
                   Twine(rowUnit) + "x" + Twine(stepUnit) + "x" +
                   Twine(depthUnit) +
                   ", with at most 256 scores in a row and in a lane" +
                   (usesWarpGroups() ? "" : ", and a power of two in a row"));
  tiling.lanesPerRow = 1;
  for (target::Mode mode : instruction.d.lanes)
    if ((mode.stride < instruction.m) == swapsOperands(instruction))
      tiling.lanesPerRow *= mode.size;

  for (const Attention::Product &product : attention.products) {
    int64_t whole = roundedUp(attention.widthOf(product.held), depthUnit);
    tiling.chunks.push_back(std::min(whole, depth));
    tiling.depths.push_back(roundedUp(whole, tiling.chunks.back()));
  }
  bool isWhole = tiling.chunks == tiling.depths;
  if (!usesWarpGroups() && !isWhole)
    tiling.held = Held::CopiedEachStep;
  else if (!usesWarpGroups() && !repeatsOperands())
    tiling.held = Held::InRegisters;

  // The rest of a lane's registers are for the scores, and for copies.
  int64_t mostAccumulators = usesWarpGroups() ? 160 : 128;
  for (;; ++tiling.columnTiles) {
    tiling.widths.clear();
    for (unsigned input : attention.summed)
      tiling.widths.push_back(roundedUp(
          ceilDiv(attention.widthOf(input), tiling.columnTiles), stepUnit));
    int64_t widest = *llvm::max_element(tiling.widths);
    if (widest == stepUnit ||
        (widest <= 256 &&
         perLane(llvm::sum_of(tiling.widths)) <= mostAccumulators))
      break;
  }
  // ptxas fits each instruction into the registers that a thread starts with.
  if (usesWarpGroups() && schedule.waves[0] == 3 &&
      std::max(step, *llvm::max_element(tiling.widths)) > 192)
    return illegal(
        "three warp groups take steps and results of up to 192 columns");
  tiling.transposes = usesWarpGroups() && isWhole && tiling.columnTiles == 1;
  return llvm::Error::success();
}

llvm::Error Planner::planCopy(unsigned input, bool isTransposed,
                              const Triple &tile, int64_t slots) {
  MatrixOperand source = attention.inputs[input];
  if (isTransposed) {
    source.setView(source.view.transposed());
    std::swap(source.sizes[Rows], source.sizes[Cols]);
    std::swap(source.limited[Rows], source.limited[Cols]);
  }
  Staging staging = {.type = tiling.forScores->type(),
                     .converts = source.type != tiling.forScores->type(),
                     .trims = false};
  int64_t bytes = staging.bytesFor(llvm::product_of(tile));
  tiling.sharedBytes += slots * bytes;
  if (usesWarpGroups()) {
    planProducerCopy(staging, source, tile, tile[Rows], /*sharers=*/1);
    gathers |= !staging.tma;
    return llvm::Error::success();
  }
  if (schedule.loads != Loads::Dma) {
    fetchedBytes += bytes;
    return llvm::Error::success();
  }
  if (attention.op.getPaged() || schedule.stages < 2 ||
      tiling.held != Held::InRegisters)
    return illegal("loads=dma needs two stages and whole heads, and no pages");
  staging.kMajor = schedule.reads == Reads::Plain ||
                   source.contiguous == Cols || elementBytes() > 2;
  return checkDmaCopy(chip, staging, source, tile, bytes, tiling.threads);
}

llvm::Error Planner::planCopies() {
  if (schedule.reads == Reads::Transposed && !chip.transposesReads)
    return illegal(chip.name + " has no transposing reads");
  // A chunk is small, so more of them are under way.
  tiling.chunkStages = schedule.stages * (usesWarpGroups() ? 2 : 1);
  int64_t streamedColumns = 0;
  for (auto [product, depth, chunk] :
       llvm::zip(attention.products, tiling.depths, tiling.chunks)) {
    int64_t slots = chunk < depth ? tiling.chunkStages : schedule.stages;
    streamedColumns += depth;
    if (llvm::Error error =
            planCopy(product.streamed, false, {1, tiling.step, chunk}, slots))
      return error;
    if (tiling.held == Held::InRegisters)
      continue;
    if (tiling.held == Held::InShared) {
      slots = depth / chunk;
      fetchedBytes -= tiling.rows * chunk * elementBytes();
    }
    if (llvm::Error error =
            planCopy(product.held, false, {1, tiling.rows, chunk}, slots))
      return error;
  }
  for (auto [input, width] : llvm::zip(attention.summed, tiling.widths)) {
    if (tiling.transposes && std::ranges::count(attention.products, input,
                                                &Attention::Product::streamed))
      continue;
    streamedColumns += width;
    if (llvm::Error error =
            planCopy(input, true, {1, width, tiling.step}, schedule.stages))
      return error;
  }
  tiling.stepBytes = tiling.step * streamedColumns * elementBytes() +
                     (tiling.held == Held::CopiedEachStep ? heldBytes() : 0);

  // Such weights reach their operand's layout through shared memory.
  if (repeatsOperands())
    tiling.sharedBytes +=
        llvm::size(tiling.widths) * tiling.rows * tiling.step * elementBytes();
  if (usesWarpGroups()) {
    constexpr int64_t barrierBytes = 1024;
    // Each ring and its barriers start at a multiple of that.
    tiling.sharedBytes += barrierBytes * (1 + llvm::size(tiling.depths) +
                                          llvm::size(tiling.widths));
    for (auto [output, width] : llvm::zip(attention.outputs, tiling.widths))
      if (schedule.split == 1)
        tiling.sharedBytes += tiling.threads / chip.waveSize *
                              storeBoxesPerWarp *
                              storeBoxBytes(output, width, /*isWide=*/false);
  }
  if (tiling.sharedBytes > chip.sharedBytesPerWorkgroup)
    return illegal("the schedule needs " + Twine(tiling.sharedBytes) +
                   " bytes of shared memory, and " + chip.name + " has " +
                   Twine(chip.sharedBytesPerWorkgroup));
  return llvm::Error::success();
}

int64_t Planner::countRegisters() const {
  AttendOp op = attention.op;
  int64_t scores = perLane(tiling.step), rows = perLane(tiling.lanesPerRow);
  int64_t count = perLane(llvm::sum_of(tiling.widths)) +
                  scores * llvm::size(attention.products);
  // Each row's statistics, or each column's; and addresses.
  count += attention.holdsQueries ? 4 * rows : tiling.step / tiling.lanesPerRow;
  count += 20;
  // Weights are rounded, for each result, before their scores are let go.
  if (attention.summed.size() > 1 && tiling.step > 64)
    count += scores / 3;
  if (tiling.lags)
    count += scores / 2;
  if (!op.getScore().empty())
    count += 16 + (op.getKind() == Attended::Dkv ? scores : 0);
  for (const Operand &operand :
       llvm::drop_begin(attention.inputs, op.getFirstScoreOperand()))
    count += scores * operand.elementBytes / 4;
  if (usesWarpGroups())
    return count;
  // What is read from shared memory, and what is on its way there.
  count += (repeatsOperands() ? 64 : 32) + fetchedBytes / tiling.threads / 4;
  return count + (tiling.held == Held::InRegisters
                      ? heldBytes() / tiling.threads / 4
                      : 0);
}

void Planner::fillComputeUnit() {
  tiling.registers = countRegisters();
  if (usesWarpGroups()) {
    bool moves = schedule.waves[0] > 1;
    tiling.producers = moves || gathers ? 4 : 1;
    // Producers give up their last registers only where those are needed.
    if (moves)
      tiling.producerRegisters = gathers                  ? 88
                                 : schedule.waves[0] == 3 ? 32
                                 : tiling.registers > consumerRegisters - 8
                                     ? 24
                                     : 40;
  }
  constexpr int64_t mostWorkgroups = 4;
  int64_t reserved = chip.vendor == target::Vendor::Nvidia ? 1024 : 0;
  auto fit = [&](int64_t bytes) {
    return bytes <= chip.sharedBytesPerWorkgroup &&
           tiling.occupancy * (bytes + reserved) <= chip.sharedBytesPerUnit;
  };
  if (tiling.producerRegisters == 0)
    tiling.occupancy = mostWorkgroups;
  while (tiling.occupancy > 1 &&
         (!fit(tiling.sharedBytes) ||
          tiling.registers > registerLimit(tiling, chip)))
    --tiling.occupancy;
  // The producers can then fetch the next tile's rows early.
  if (usesWarpGroups() && fit(tiling.sharedBytes + heldBytes())) {
    tiling.heldStages = 2;
    tiling.sharedBytes += heldBytes();
  }
}

llvm::Expected<AttentionTiling> Planner::run() {
  for (auto part :
       {&Planner::checkFields, &Planner::cutTiles, &Planner::planCopies})
    if (llvm::Error error = (this->*part)())
      return error;
  fillComputeUnit();
  return tiling;
}

} // namespace

llvm::Expected<AttentionTiling> planTiling(const Attention &attention,
                                           const Schedule &schedule,
                                           const Chip &chip) {
  return Planner(attention, schedule, chip).run();
}

} // namespace gemcut::schedule
