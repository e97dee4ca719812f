// The grid and the main loop. Epilogues.cpp has the rest.

#include "ProgramBuilder.h"

#include "Kernel.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Tile/Transforms/Accesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

ProgramBuilder::ProgramBuilder(const ImplicitLocOpBuilder &outer,
                               IRMapping given, const Member &member)
    : builder(outer), buffers(std::move(given)), own(member) {
  const auto &[op, chip, contraction, schedule, tiling, merged] = member;
  builder.setLoc(op.getLoc());
  GridOp::Properties fields = {};
  fields.setTiles(
      builder.getAttr<SizesAttr>(Sizes(ArrayRef(tiling.counts).drop_back())));
  fields.setShape(
      builder.getDenseI64ArrayAttr(ArrayRef(tiling.tile).drop_back()));
  grid = GridOp::create(builder, TypeRange(), ValueRange(), fields);
  bool hasSteps = !contraction.operands.empty();
  if (hasSteps) {
    grid.setStepsAttr(builder.getAttr<SizesAttr>(Sizes{tiling.counts[K]}));
    grid.setDepth(tiling.tile[K]);
  }
  // Without clusters, a kcluster's parts are slices that a reduce_k adds.
  bool addsSlices = schedule.kCluster > 1 && !chip->hasClusters;
  grid.setSlices(addsSlices ? schedule.kCluster : schedule.split);
  grid.setKCluster(addsSlices ? 1 : schedule.kCluster);
  if (tiling.streamK)
    grid.setStreamK(ArrayRef{tiling.streamK.tiles, tiling.streamK.run});
  if (!schedule.isDirect())
    grid.setCluster(schedule.cluster);
  grid.setGroup(schedule.group);
  grid.setRowCluster(member.needsRowCluster());
  grid.setByChiplet(chip->chiplets > 1 && (!schedule.isDirect() || addsSlices));
  grid.setPersistent(tiling.specializesWarps || bool(tiling.streamK));
  grid.setMovesRegisters(tiling.movesRegisters);
  if (tiling.movesRegisters)
    grid.setProducerRegisters(tiling.producerRegisters);
  if (member.countWorkgroups() != grid.countWorkgroups())
    grid.setWorkgroups(member.countWorkgroups());
  if (contraction.sizes) {
    grid.getSizesMutable().assign(buffers.lookup(contraction.sizes));
    grid.setLimits(contraction.limits);
    grid.setRoom(ArrayRef<int64_t>(contraction.staticShape()));
    grid.setAligned(contraction.isRagged() ? contraction.raggedAlignment() : 1);
  }
  unsigned indices = hasSteps ? GridOp::StepCount + 1 : 3;
  builder.createBlock(&grid.getRegion(), {},
                      SmallVector<Type>(indices, builder.getIndexType()),
                      SmallVector<Location>(indices, builder.getLoc()));
  builder.setInsertionPoint(YieldOp::create(builder));
}

Value ProgramBuilder::constant(int64_t number) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(grid.getBody());
  return arith::ConstantIndexOp::create(builder, number);
}

Value ProgramBuilder::sourceOf(Value operand) {
  if (!buffers.contains(operand)) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(
        isa<JoinOp>(grid->getParentOp()) ? grid->getParentOp() : grid);
    builder.clone(*operand.getDefiningOp<PrologueOp>(), buffers)
        ->getResult(0)
        .setType(bufferTypeOf(operand.getType()));
  }
  return buffers.lookup(operand);
}

ViewAttr ProgramBuilder::viewOf(const Member &member, unsigned operand) {
  // That of a packed operand has become one of bytes.
  if (!member.tiling.changesViews())
    return cast<ViewAttr>(member.op.getFactorViews()[operand]);
  return builder.getAttr<ViewAttr>(member.contraction.operands[operand].view);
}

Value ProgramBuilder::zeros(const Member &member) {
  Type sum = member.contraction.accumulatorType;
  Triple shape = tripleOf(member.tiling.tile);
  shape[Cols] /= member.tiling.columnParts;
  return SplatOp::create(builder, RegistersType::get(shape, sum),
                         builder.getZeroAttr(sum));
}

/// The registers that operands may take: those of one round, which the tiling
/// has counted, and most of what it leaves at its occupancy.
static int64_t operandBudget(const Member &member) {
  const schedule::Tiling &tiling = member.tiling;
  const target::Chip &chip = *member.chip;
  int64_t waves = tiling.occupancy * tiling.threads / chip.waveSize;
  return std::min(tiling.registerLimit,
                  chip.registersPerSimd /
                      schedule::ceilDiv(waves, chip.simds)) -
         tiling.registers + tiling.operandRegisters;
}

Values ProgramBuilder::loop(Loop form, Value first, Value count, int64_t step,
                            ValueRange inits,
                            function_ref<Values(Value, ValueRange)> body) {
  ForOp op = builder.loop(first, count, step, inits, body);
  if (form != Loop::Plain) {
    op.setOrder(form == Loop::PingPong ? Order::PingPong : Order::Interleaved);
    if (!own.tiling.specializesWarps)
      op.setOperandRegisters(operandBudget(own));
  }
  return op.getResults();
}

ProgramBuilder::Operand ProgramBuilder::copy(const Member &member,
                                             unsigned side, const Origin &at,
                                             Value k) {
  const auto &[op, chip, contraction, schedule, tiling, merged] = member;
  const schedule::MatrixOperand &operand = contraction.operands[side];
  const schedule::Staging &staging = tiling.staging[side];
  bool isScaled = appliesScales(operand, *tiling.instruction),
       hasSumScales = scalesSums(operand, *tiling.instruction);
  Value row = at[side == 0 ? Rows : Cols];
  if (side == tiling.window.image && tiling.window.run > 1)
    row = arith::DivUIOp::create(builder, row, constant(tiling.window.run));
  if (side == 1 && tiling.halo) {
    row = arith::DivUIOp::create(builder, row, constant(tiling.halo.taps));
    Value step = arith::DivUIOp::create(builder, k, constant(tiling.tile[K]));
    k = arith::MulIOp::create(builder, step, constant(tiling.halo.depth()));
  }
  Triple shape = tiling.operandTile(side), covers = member.covers(side);
  shape[Cols] /= tiling.copiesPerStep;
  if (side == 1)
    shape[Rows] /= tiling.columnParts;

  auto copy = CopyOp::create(
      builder,
      SharedType::get(shape,
                      getElementType(builder.getContext(), staging.type)),
      isScaled || hasSumScales || staging.isUnpacked || staging.pieces > 1
          ? buffers.lookup(operand.buffer)
          : sourceOf(op.getInputs()[side]),
      ValueRange{at[Batch], row, k}, viewOf(member, side), covers,
      schedule.stages);
  copy.setTrims(tiling.specializesWarps &&
                (side == 0 || tiling.columnParts == 1) &&
                !isKnownAtMost(shape[Rows], roundUp(operand.sizes[Rows], 8)));
  if (schedule.loads == Loads::Dma && !tiling.specializesWarps)
    copy.setEngine(Engine::Dma);
  if (staging.avoidsTma)
    copy.setEngine(Engine::Async);
  copy.setTransposingReads(schedule.reads == Reads::Transposed &&
                           !staging.kMajor);
  copy.setMulticast(side == 1 && schedule.cluster > 1);
  copy.setRoundTf32(staging.roundsToTf32);
  copy.setOverflows(member.mayOverflow(side));
  copy.setOverlaps(staging.overlaps);
  copy.setResident(staging.isResident && !own.contraction.paired);
  if (staging.pieces > 1) {
    Values pieces = {copy};
    for (const schedule::Operand &piece : operand.prologueOperands) {
      auto next = cast<CopyOp>(builder.clone(*copy));
      next.getSourceMutable().set(buffers.lookup(piece.buffer));
      pieces.push_back(next);
    }
    return {.tile = copy, .pieces = pieces};
  }
  if (hasSumScales || staging.isUnpacked) {
    Values inputs;
    for (unsigned number : llvm::seq(operand.prologueOperands.size()))
      inputs.push_back(
          side == 0 && llvm::is_contained(tiling.stagedInputs, number)
              ? stageForStep(member, number, {at[Batch], row, k})
              : loadForStep(member, side, number, {at[Batch], row, k}));
    return {copy, {}, inputs};
  }
  if (!isScaled)
    return {copy};
  const schedule::Operand &scales = operand.prologueOperands[0];
  return {copy,
          LoadOp::create(builder, RegistersType::get(shape, scales.elementType),
                         buffers.lookup(scales.buffer), at[Batch], row, k,
                         builder.getAttr<ViewAttr>(scales.view),
                         builder.getDenseI64ArrayAttr(covers))};
}

MmaOp ProgramBuilder::createMma(const Member &member, const Operand &lhs,
                                const Operand &rhs, Value start) {
  auto op =
      MmaOp::create(builder, start.getType(), lhs.tile, rhs.tile, start,
                    lhs.scales, rhs.scales, member.schedule.waves,
                    builder.getStringAttr(member.schedule.mma),
                    getWindowAttr(builder.getContext(), member.tiling.window),
                    /*shifts=*/nullptr);
  if (const schedule::Halo &halo = member.tiling.halo)
    op.setShifts(ArrayRef{halo.taps, halo.tapStep});
  return op;
}

Value ProgramBuilder::multiplyPieces(const Member &member, const Operand &lhs,
                                     const Operand &rhs, Value accumulator,
                                     Value &spent) {
  bool overwrites = bool(spent);
  Value sums = spent ? spent : zeros(member);
  for (auto [left, right] : schedule::productsOfPieces) {
    MmaOp mma =
        createMma(member, {lhs.pieces[left]}, {rhs.pieces[right]}, sums);
    mma.setOverwrites(std::exchange(overwrites, false));
    sums = mma;
  }
  spent = sums;
  return builder.map({accumulator, sums}, [&](ValueRange x) -> Values {
    Value scale = createReal(builder, x[0].getType(),
                             1 / (schedule::pieceScale * schedule::pieceScale));
    return {math::FmaOp::create(builder, x[1], scale, x[0])};
  })[0];
}

Value ProgramBuilder::multiply(const Member &member, const Operand &lhs,
                               const Operand &rhs, Value accumulator,
                               Value *spent) {
  Values scales = lhs.inputs;
  scales.append(rhs.inputs);
  bool overwrites = !scales.empty() && spent && *spent;
  Value start = overwrites ? *spent : accumulator;
  if (!scales.empty() && !overwrites) {
    Type sum =
        getElementType(builder.getContext(),
                       accumulatorTypeOf(member.tiling.instruction->type()));
    start = SplatOp::create(
        builder, RegistersType::get(shapeOf(accumulator.getType()), sum),
        builder.getZeroAttr(sum));
  }
  MmaOp sums = createMma(member, lhs, rhs, start);
  sums.setOverwrites(overwrites);
  if (spent)
    *spent = sums;
  return scales.empty() ? sums : addScaled(accumulator, sums, scales);
}

Value ProgramBuilder::accumulate(const Origin &at) {
  const schedule::Tiling &tiling = own.tiling;
  auto advanced = [&](Value index, int64_t distance) -> Value {
    return distance == 0
               ? index
               : arith::AddIOp::create(builder, index, constant(distance));
  };
  SmallVector<Origin, 2> parts;
  Values inits;
  for (int64_t part : llvm::seq(tiling.columnParts)) {
    parts.push_back(
        {at[Batch], at[Rows],
         advanced(at[Cols], part * tiling.tile[N] / tiling.columnParts)});
    inits.push_back(zeros(own));
  }
  auto step = [&](Value k, ValueRange partial) {
    // All copies come first, and can then share their barriers.
    SmallVector<SmallVector<Operand, 0>, 0> blocks;
    for (int64_t number : llvm::seq(tiling.copiesPerStep)) {
      Value start = advanced(k, number * tiling.tile[K] / tiling.copiesPerStep);
      blocks.push_back({copy(own, 0, at, start)});
      for (const Origin &part : parts)
        blocks.back().push_back(copy(own, 1, part, start));
    }
    Values accumulators = partial;
    for (ArrayRef<Operand> operands : blocks) {
      Operand lhs = receive(own, operands.front());
      Value spent;
      for (auto [rhs, sum] : llvm::zip(operands.drop_front(), accumulators))
        sum = lhs.pieces.empty() ? multiply(own, lhs, rhs, sum, &spent)
                                 : multiplyPieces(own, lhs, rhs, sum, spent);
    }
    return accumulators;
  };
  Values sums = loop(tiling.loop, argument(GridOp::FirstK),
                     argument(GridOp::StepCount), tiling.tile[K], inits, step);
  if (sums.size() == 1)
    return sums[0];
  return ConcatOp::create(builder,
                          RegistersType::get(tripleOf(tiling.tile),
                                             own.contraction.accumulatorType),
                          sums[0], sums[1]);
}

LayoutAttr directLayout(const Member &member) {
  const auto &[op, chip, contraction, schedule, tiling, merged] = member;
  Triple block = tripleOf(schedule.block);
  auto [direction, width] = schedule::outputRun(contraction, block);
  // A run must not reach from one slice's batches into the next's.
  if (schedule.split > 1 && direction == Batch)
    width = std::gcd(width, contraction.shape()[B].coefficient());
  // Where nothing is reused, neighbouring threads take neighbouring runs.
  bool interleaves = contraction.operands.empty();
  Triple run = {1, 1, 1};
  run[direction] = width;

  Modes threads, values;
  for (Dim dim : contraction.contiguityOrder())
    threads.push_back(dim == K
                          ? Mode(schedule.threads[K], Along::First)
                          : Mode(schedule.threads[dim], static_cast<Group>(dim),
                                 interleaves ? run[dim] : block[dim]));
  for (Group group : {Cols, Rows, Batch})
    values.emplace_back(block[group] / run[group], group,
                        run[group] *
                            (interleaves ? schedule.threads[group] : 1));
  values = coalesced(values);
  values.insert(values.begin(), {width, direction, 1});
  return LayoutAttr::get(op.getContext(), coalesced(threads), values, 0, 0);
}

/// Sets what a tile.direct and a tile.recompute know of their operands.
template <typename Op>
static Op describeOperands(Op op, const Member &member) {
  Integers overflows;
  for (unsigned operand : llvm::seq(member.contraction.operands.size()))
    if (member.mayOverflow(operand))
      overflows.push_back(operand);
  if (!overflows.empty())
    op.setOverflows(ArrayRef<int64_t>(overflows));
  if (WindowAttr window = getWindowAttr(op.getContext(), member.tiling.window))
    op.setWindowAttr(window);
  op.setSkipsPadding(
      member.skipsPadding() && !member.tiling.patch &&
      llvm::any_of(member.contraction.operands,
                   [](auto &operand) { return !operand.view.terms.empty(); }));
  return op;
}

ProgramBuilder::Sources ProgramBuilder::listSources(const Member &member) {
  Sources all;
  for (auto [number, operand] : llvm::enumerate(member.op.getInputs())) {
    all.buffers.push_back(sourceOf(operand));
    all.views.push_back(viewOf(member, number));
    llvm::append_range(all.covers, member.covers(number));
  }
  return all;
}

Value ProgramBuilder::contractDirectly() {
  Sources sources = listSources(own);
  auto type =
      RegistersType::get(tripleOf(own.tiling.tile),
                         own.contraction.accumulatorType, directLayout(own));
  return describeOperands(
      DirectOp::create(
          builder, type, sources.buffers, argument(0), argument(1), argument(2),
          argument(GridOp::FirstK), argument(GridOp::StepCount),
          builder.getArrayAttr(sources.views), sources.covers,
          own.schedule.block[K], own.contraction.combiner, WindowAttr(),
          DenseI64ArrayAttr(), false, IntegerAttr(), bool(own.tiling.patch)),
      own);
}

Value ProgramBuilder::recompute(Value accumulator) {
  if (!own.needsRecompute())
    return accumulator;
  Sources sources = listSources(own);
  const schedule::Tiling &tiling = own.tiling;
  SmallVector<Type, 2> types;
  for (auto [staging, operand] :
       llvm::zip(tiling.staging, own.contraction.operands))
    types.push_back(getElementType(builder.getContext(), tiling.instruction
                                                             ? staging.type
                                                             : operand.type));
  return describeOperands(
      RecomputeOp::create(builder, accumulator.getType(), accumulator,
                          sources.buffers, argument(0), argument(1),
                          argument(2), builder.getArrayAttr(sources.views),
                          sources.covers, builder.getTypeArrayAttr(types),
                          WindowAttr(), DenseI64ArrayAttr(), false,
                          tiling.instruction &&
                              tiling.instruction->takes(ElementType::TF32)),
      own);
}

Value ProgramBuilder::addParts(Value accumulator) {
  if (own.schedule.kCluster == 1 && !own.tiling.streamK)
    return accumulator;
  auto reduce = ReduceKOp::create(builder, accumulator,
                                  buffers.lookupOrNull(own.op.getScratch()),
                                  IntegerAttr());
  if (int64_t fanIn = own.tiling.partials.fanIn)
    reduce.setFanIn(fanIn);
  Block *body = builder.createBlock(&reduce.getRegion(), {},
                                    accumulator.getType(), builder.getLoc());
  builder.setInsertionPoint(YieldOp::create(builder));
  return body->getArgument(0);
}

void ProgramBuilder::buildContraction() {
  if (own.contraction.operands.empty())
    return store(own, origin(), {});

  // The main loop hides these loads, unless only some warps will need them.
  bool sharesK = own.schedule.kCluster > 1;
  Value prefetched =
      sharesK || own.contraction.rowReductions > 0 ? Value() : prefetch(own);
  Value accumulator = addParts(own.schedule.isDirect() ? contractDirectly()
                                                       : accumulate(origin()));
  if (sharesK)
    prefetched = prefetch(own);
  store(own, origin(), recompute(accumulator), prefetched);
}

} // namespace gemcut::tile
