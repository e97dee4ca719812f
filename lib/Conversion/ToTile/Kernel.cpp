#include "Kernel.h"

#include "../ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Tiling.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::Tiling;

namespace gemcut::tile {

MemRefType bufferTypeOf(Type tensor) {
  auto type = cast<ShapedType>(tensor);
  return MemRefType::get({spanOf(type)}, type.getElementType());
}

static Block *addBlock(ImplicitLocOpBuilder &builder, Region &region,
                       TypeRange types) {
  return builder.createBlock(
      &region, {}, types,
      SmallVector<Location>(types.size(), builder.getLoc()));
}

static int64_t countWorkgroups(const Schedule &schedule, const Tiling &tiling,
                               const target::Chip &chip) {
  // Warp roles overlap one tile's loads with the last one's stores, so those
  // workgroups stay. Others loop only where a grid would pass 2^30 threads,
  // and then take equal shares.
  if (!tiling.usesWgmma()) {
    int64_t rounds =
        schedule::ceilDiv(tiling.tileCount() * tiling.threads, 1 << 30);
    return schedule::ceilDiv(tiling.tileCount(), rounds);
  }
  int64_t resident = chip.computeUnits * tiling.occupancy;
  return std::min(tiling.tileCount() * schedule.split,
                  resident / schedule.cluster * schedule.cluster);
}

static SmallVector<Value, 2> buildRings(ImplicitLocOpBuilder &builder,
                                        const Schedule &schedule,
                                        const Tiling &tiling,
                                        Type elementType) {
  SmallVector<Value, 2> rings;
  for (auto [rows, staging] : llvm::zip(schedule.tile, tiling.staging))
    rings.push_back(RingOp::create(
        builder, RingType::get(builder.getContext(), schedule.stages, rows,
                               tiling.tile[K], elementType, staging.kMajor,
                               staging.swizzleBytes,
                               /*skewed=*/!tiling.usesWgmma())));
  return rings;
}

/// `at` holds the slice, batch, row and column.
static Value buildLoop(ImplicitLocOpBuilder &builder, ContractOp op,
                       const Tiling &tiling, ValueRange buffers,
                       ValueRange rings, ValueRange at, VectorType sumsType) {
  auto loop = LoopOp::create(builder, sumsType, at[0], tiling.loaders);
  OpBuilder::InsertionGuard guard(builder);

  Value k = addBlock(builder, loop.getProduce(), builder.getIndexType())
                ->getArgument(0);
  for (unsigned factor : {0, 1})
    CopyOp::create(builder, buffers[factor], at[1], at[2 + factor], k,
                   cast<ViewAttr>(op.getFactorViews()[factor]), rings[factor],
                   tiling.staging[factor].tma);
  YieldOp::create(builder, Value());

  const Schedule &schedule = op.getScheduleAttr().getValue();
  Value sums = addBlock(builder, loop.getConsume(), sumsType)->getArgument(0);
  YieldOp::create(builder,
                  MmaOp::create(builder, sumsType, schedule.mma, schedule.waves,
                                rings[0], rings[1], sums)
                      .getResult());
  return loop;
}

FailureOr<KernelOp> buildKernel(OpBuilder &outer, ContractOp op,
                                const target::Chip &chip, StringRef name) {
  if (!op.getScheduleAttr())
    return op.emitOpError("has no schedule; gemcut-select-schedule gives one");
  const Schedule &schedule = op.getScheduleAttr().getValue();
  schedule::Contraction contraction(op);
  if (schedule.split != contraction.slices)
    return op.emitOpError("has a schedule that splits k; gemcut-split-k does "
                          "that");
  FailureOr<Tiling> planned =
      orReport(op, schedule::planTiling(contraction, schedule, chip));
  if (failed(planned))
    return failure();
  const Tiling &tiling = *planned;

  ImplicitLocOpBuilder builder(op.getLoc(), outer);
  auto kernel = KernelOp::create(builder, name,
                                 tiling.usesWgmma() ? tiling.occupancy : 1);
  SmallVector<Type> types;
  for (Value input : llvm::concat<Value>(op.getFactors(), op.getExtras()))
    types.push_back(bufferTypeOf(input.getType()));
  types.push_back(bufferTypeOf(op.getType()));
  ValueRange buffers =
      addBlock(builder, kernel.getRegion(), types)->getArguments();
  ValueRange factors = buffers.take_front(op.getFactors().size());

  SmallVector<Value, 2> rings;
  if (!schedule.isDirect())
    rings = buildRings(builder, schedule, tiling,
                       contraction.factors[0].elementType);
  auto grid = GridOp::create(builder, ArrayRef(tiling.counts).drop_back(),
                             schedule.split, schedule.group, schedule.cluster,
                             countWorkgroups(schedule, tiling, chip));
  ValueRange at = addBlock(builder, grid.getRegion(),
                           SmallVector<Type>(4, builder.getIndexType()))
                      ->getArguments();

  auto sumsType =
      VectorType::get(ArrayRef(tiling.tile).drop_back(), contraction.sumType);
  Value sums =
      schedule.isDirect()
          ? DirectOp::create(builder, sumsType, factors, op.getFactorViews(),
                             at[0], at[1], at[2], at[3], schedule.threads,
                             schedule.block)
          : buildLoop(builder, op, tiling, buffers, rings, at, sumsType);
  auto store = StoreOp::create(builder, sums, buffers.back(), at[0], at[1],
                               at[2], at[3], op.getView(),
                               buffers.drop_front(factors.size()).drop_back(),
                               op.getExtraViewsAttr(), tiling.tmaStore);
  IRMapping mapping;
  op.getEpilogue().cloneInto(&store.getEpilogue(), mapping);
  return kernel;
}

} // namespace gemcut::tile
