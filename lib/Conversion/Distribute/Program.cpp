#include "Program.h"

#include "../ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Search.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Operand;

namespace gemcut::distribute {

static unsigned argumentOf(Value buffer) {
  return cast<BlockArgument>(buffer).getArgNumber();
}

static void addFactor(Program &program, Value buffer, const View &view) {
  program.contraction.factors.emplace_back(view, buffer.getType());
  program.factorArguments.push_back(argumentOf(buffer));
}

static void readDirect(Program &program, tile::DirectOp op) {
  for (auto [buffer, view] : llvm::zip(op.getFactors(), viewsIn(op.getViews())))
    addFactor(program, buffer, view);
  llvm::copy(op.getThreads(), program.schedule.threads.begin());
  llvm::copy(op.getBlock(), program.schedule.block.begin());
}

static void readLoop(Program &program, tile::LoopOp op) {
  for (auto copy : op.getProduce().getOps<tile::CopyOp>()) {
    addFactor(program, copy.getSource(), copy.getView().getValue());
    program.rings.push_back(copy.getRing().getType());
  }
  auto mma = cast<tile::MmaOp>(op.getConsume().front().front());
  Schedule &schedule = program.schedule;
  schedule.mma = mma.getInstruction().str();
  llvm::copy(mma.getWaves(), schedule.waves.begin());
  schedule.tile = {program.rings[0].getRows(), program.rings[1].getRows(),
                   program.rings[0].getDepth()};
  schedule.stages = program.rings[0].getStages();
}

static void readStore(Program &program, tile::StoreOp op) {
  schedule::Contraction &contraction = program.contraction;
  contraction.output =
      Operand(op.getView().getValue(), op.getTarget().getType());
  program.outputArgument = argumentOf(op.getTarget());
  for (auto [buffer, view] :
       llvm::zip(op.getExtras(), viewsIn(op.getExtraViewsAttr()))) {
    contraction.extras.emplace_back(view, buffer.getType());
    program.extraArguments.push_back(argumentOf(buffer));
  }
  contraction.sumType = op.getSums().getType().getElementType();
  program.epilogue = &op.getEpilogue().front();
}

static bool shapesAgree(const schedule::Contraction &contraction) {
  Shape shape = contraction.shape();
  auto has = [&](const Operand &operand, const std::array<Dim, 3> &dims) {
    return llvm::all_of(allGroups, [&](Group group) {
      return operand.flat.size(group) == shape[dims[group]] &&
             shape[dims[group]] > 0;
    });
  };
  for (auto [number, factor] : llvm::enumerate(contraction.factors))
    if (!has(factor, schedule::dimsOfFactor(number)))
      return false;
  for (const Operand &extra : contraction.extras)
    if (!has(extra, schedule::dimsOfOutput))
      return false;
  shape[B] *= contraction.slices;
  return has(contraction.output, schedule::dimsOfOutput);
}

/// Takes over the IR's choices, where the lowering can follow them.
static LogicalResult adoptStaging(Program &program, tile::LoopOp loop) {
  schedule::Tiling &tiling = program.tiling;
  for (auto [number, copy] :
       llvm::enumerate(loop.getProduce().getOps<tile::CopyOp>())) {
    tile::RingType ring = program.rings[number];
    schedule::Staging &staging = tiling.staging[number];
    if (ring.getKMajor() != staging.kMajor ||
        ring.getSwizzleBytes() != staging.swizzleBytes ||
        (ring.getSkewed() && tiling.usesWgmma()))
      return copy->emitOpError("needs a ring that is ")
             << (staging.kMajor ? "k_major" : "row_major") << " with swizzle "
             << staging.swizzleBytes
             << (tiling.usesWgmma() ? ", not skewed" : "");
    if (tile::CopyOp(copy).getTma() && !staging.tma)
      return copy->emitOpError("cannot be done by TMA");
    staging.tma = tile::CopyOp(copy).getTma();
  }
  if (program.schedule.cluster > 1 && !tiling.staging[1].tma)
    return loop.emitOpError("needs TMA for its right factor, in a cluster");

  auto loaders = static_cast<int64_t>(loop.getLoaders());
  if (tiling.usesWgmma() ? !llvm::is_contained({1, 2, 4, 8}, loaders)
                         : loaders != 0)
    return loop.emitOpError("needs 1, 2, 4 or 8 loaders for wgmma, and none "
                            "otherwise");
  tiling.threads += (loaders - tiling.loaders) * program.chip->waveSize;
  tiling.loaders = loaders;
  return success();
}

FailureOr<Program> Program::read(tile::KernelOp op, const target::Chip &chip) {
  auto grid = cast<tile::GridOp>(op.getBody()->back());
  auto store = cast<tile::StoreOp>(grid.getBody()->back());
  auto loop = dyn_cast<tile::LoopOp>(grid.getBody()->front());

  Program program;
  program.chip = &chip;
  program.workgroups = static_cast<int64_t>(grid.getWorkgroups());
  program.occupancy = static_cast<int64_t>(op.getOccupancy());
  Schedule &schedule = program.schedule;
  schedule.split = program.contraction.slices = grid.getSlicesAttr().getInt();
  schedule.group = grid.getGroupAttr().getInt();
  schedule.cluster = grid.getClusterAttr().getInt();
  if (loop)
    readLoop(program, loop);
  else
    readDirect(program, cast<tile::DirectOp>(grid.getBody()->front()));
  readStore(program, store);

  schedule::Contraction &contraction = program.contraction;
  const target::MatrixInstruction *named = chip.findInstruction(schedule.mma);
  contraction.type = elementTypeOf(contraction.factors.empty()
                                       ? contraction.sumType
                                       : contraction.factors[0].elementType,
                                   named && named->type == ElementType::TF32);
  if (!shapesAgree(contraction))
    return op.emitOpError("has views that are empty, or disagree on its shape");
  // Reading the schedule back checks the range of each of its numbers.
  if (llvm::Error error = Schedule().update(schedule.str()))
    return op.emitOpError(llvm::toString(std::move(error)));
  FailureOr<schedule::Tiling> tiling =
      orReport(op, schedule::planTiling(contraction, schedule, chip));
  if (failed(tiling))
    return failure();
  program.tiling = *tiling;

  if (grid.getTiles() != ArrayRef(program.tiling.counts).drop_back())
    return grid.emitOpError("does not have the tiles that cover its output");
  if (schedule::usableSlices(program.tiling.counts[K], schedule.split) !=
      schedule.split)
    return grid.emitOpError("has slices with no step along k");
  int64_t work = program.tiling.tileCount() *
                 (program.tiling.usesWgmma() ? schedule.split : 1);
  if (program.workgroups > work || (!loop && schedule.cluster > 1))
    return grid.emitOpError("has more workgroups than it can use");
  if (store.getTma() && !program.tiling.tmaStore)
    return store.emitOpError("cannot be done by TMA");
  program.tiling.tmaStore = store.getTma();
  if (loop && failed(adoptStaging(program, loop)))
    return failure();
  return program;
}

Triple Program::coveredTile(const std::array<Dim, 3> &dims) const {
  Shape tile = tiling.tile;
  tile[M] *= schedule.cluster;
  return schedule::select(tile, dims);
}

} // namespace gemcut::distribute
