#include "Kernel.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::ceilDiv;

namespace gemcut::distribute {

Kernel::Kernel(Function &function, const Program &program,
               const Index &workgroup)
    : function(function), e(function.e), program(program),
      machine(function.machine.get()), thread(function.thread),
      workgroup(workgroup) {
  if (program.contraction.sizes)
    awaitEarlierKernel();
  readLimits();
}

/// Whether the matrix units alone take more than a few launches' time.
static bool multipliesForLong(const Program &program) {
  constexpr double microseconds = 7;
  const schedule::Tiling &tiling = program.tiling;
  const target::MatrixInstruction *instruction = tiling.instruction;
  if (!instruction)
    return false;
  int64_t parts = program.schedule.split * program.schedule.kCluster;
  int64_t perStep = llvm::product_of(tiling.tile) /
                    (instruction->m * instruction->n * instruction->k) *
                    instruction->cycles * instruction->lanes() /
                    (program.chip->waveSize * program.chip->simds);
  int64_t steps =
      ceilDiv(tiling.counts[K], parts) *
      ceilDiv(tiling.tileCount() * parts, program.chip->computeUnits);
  return static_cast<double>(steps) * static_cast<double>(perStep) >
         microseconds * static_cast<double>(program.chip->megahertz);
}

void Kernel::awaitEarlierKernel() {
  if (!program.chip->startsKernelsEarly)
    return;
  machine->awaitEarlierKernel();
  // Workgroups that start early go wherever there is room, and not evenly over
  // the chip. After a long product that costs more than the launch.
  if (!multipliesForLong(program))
    machine->admitNextKernel();
}

GlobalTensor Kernel::tensor(const schedule::Operand &operand,
                            const std::array<Dim, 3> &dims) const {
  return {e, operand, program.coveredTile(dims), pointerTo(operand)};
}

GlobalTensor Kernel::factor(unsigned number) const {
  const schedule::Factor &operand = program.contraction.factors[number];
  GlobalTensor result(
      e, operand,
      schedule::storedTile(program.contraction, program.schedule, number),
      pointerTo(operand));
  if (const std::optional<Index> &end = limits[K])
    result.limit(Cols, 0, *end);
  return result;
}

GlobalTensor Kernel::output(const schedule::Operand &operand,
                            const Tile &tile) const {
  GlobalTensor result = tensor(operand, schedule::dimsOfOutput);
  if (const std::optional<Index> &end = tile.ends[M])
    result.limit(Rows, tile.firstRow, *end);
  if (const std::optional<Index> &end = tile.ends[N])
    result.limit(Cols, 0, *end);
  return result;
}

static bool isHuge(int64_t size) { return size > int64_t{1} << 30; }

std::array<Index, 3> Kernel::outputOrigin(const Tile &tile) const {
  std::array<Index, 3> origin = tile.originOf(schedule::dimsOfOutput);
  bool wide = isHuge(program.contraction.output().flat.size(Batch));
  origin[Batch] = origin[Batch] +
                  tile.slice.widenedIf(wide) * program.contraction.shape()[B];
  return origin;
}

int64_t Kernel::workCount() const {
  return program.tiling.tileCount() * program.schedule.split *
         program.schedule.kCluster / program.launchRows();
}

Tile Kernel::tileAt(Index work) {
  const Schedule &schedule = program.schedule;
  const Shape &counts = program.tiling.counts;
  // Chiplets take workgroups in turn. Give each a run of neighbouring tiles.
  int64_t chiplets = program.chip->chiplets, run = workCount() / chiplets;
  if (chiplets > 1 && run > 1 && !schedule.isDirect())
    work = e.choose(workCount() % chiplets ? e.within(work, run * chiplets)
                                           : Value(),
                    work % chiplets * run + work / chiplets, work);

  // From here, the rows count whole clusters.
  int64_t rows = counts[M] / schedule.cluster;
  Digits outer = splitDigits(
      {schedule.split / program.launchRows(), counts[B], rows * counts[N]},
      work / schedule.clusterSize());
  int64_t height =
      std::clamp<int64_t>(schedule.group / schedule.cluster, 1, rows);
  Index band = outer[2] / (height * counts[N]);
  Index inBand = outer[2] % (height * counts[N]);
  Index row = inBand % height, column = inBand / height;
  if (int64_t last = rows % height) {
    Value isWhole = e.within(band, rows / height);
    row = e.choose(isWhole, row, inBand % last);
    column = e.choose(isWhole, column, inBand / last);
  }
  row = (band * height + row) * schedule.cluster + workgroup % schedule.cluster;

  Tile tile;
  if (schedule.split > 1)
    tile.slice = program.launchRows() > 1
                     ? machine->workgroupId(1, schedule.split)
                     : outer[0];
  int64_t parts = schedule.split * schedule.kCluster;
  Index part = tile.slice * schedule.kCluster + workgroup % schedule.kCluster;
  int64_t steps = ceilDiv(counts[K], parts);
  int64_t lastSteps = counts[K] - steps * (parts - 1);
  tile.steps = lastSteps == steps
                   ? steps
                   : e.choose(e.within(part, parts - 1), steps, lastSteps);
  tile.origin = {outer[1], row, column, part * steps};
  for (Dim dim : {B, M, N, K}) {
    int64_t size = program.tiling.tile[dim];
    tile.origin[dim] =
        counts[dim] <= 1
            ? 0
            : tile.origin[dim].widenedIf(isHuge(counts[dim] * size)) * size;
  }
  return tile;
}

void Kernel::forEachTile(ValueRange state,
                         function_ref<Values(const Tile &, ValueRange)> body) {
  if (!program.contraction.sizes)
    awaitEarlierKernel();
  e.loop(workgroup, revisits() ? workCount() : workgroup + 1,
         program.workgroups, state, [&](const Index &work, ValueRange carried) {
           Tile tile = tileAt(work);
           Value isNeeded = applyLimits(tile);
           return e.computeWhen(
               isNeeded, [&] { return body(tile, carried); }, carried);
         });
}

int64_t Kernel::allocateShared(int64_t bytes) {
  int64_t alignment = program.tiling.usesWgmma() ? widestSwizzleAlignment : 16;
  int64_t offset = ceilDiv(sharedTop, alignment) * alignment;
  sharedTop = offset + bytes;
  function.sharedBytes = std::max(function.sharedBytes, sharedTop);
  return offset;
}

Value Kernel::loadShared(const Index &offset, Type type) const {
  return LLVM::LoadOp::create(e, type, sharedPointer(offset), bytesOf(type));
}

void Kernel::storeShared(const Index &offset, Value value) const {
  LLVM::StoreOp::create(e, value, sharedPointer(offset),
                        bytesOf(value.getType()));
}

} // namespace gemcut::distribute
