// How each tile travels to shared memory.

#include "Layouts.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Schedule/Tiling.h"

#include <bit>
#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::tile {

/// The most rows that divide what each wave of its users takes.
static int64_t rowsPerWave(CopyOp op) {
  int64_t rows = op.getType().getHeight();
  for (OpOperand &use : op->getUses())
    if (auto mma = dyn_cast<MmaOp>(use.getOwner()))
      rows = std::gcd(rows, op.getType().getHeight() /
                                mma.getWaves()[use.getOperandNumber()]);
  return rows;
}

static FailureOr<Engine> planForProducers(CopyOp op, const target::Chip &chip,
                                          const schedule::MatrixOperand &source,
                                          schedule::Staging &staging) {
  int64_t sharers =
      op.getMulticast() ? op->getParentOfType<GridOp>().getCluster() : 1;
  Triple shape = op.getType().getShape();
  staging.overlaps = op.getOverlaps();
  staging.avoidsTma = op.getEngine() == Engine::Async;
  staging.trims = op.getTrims();
  schedule::planProducerCopy(staging, source, shape, rowsPerWave(op), sharers);
  if (staging.tma &&
      !(chip.copiesTensors &&
        schedule::planTensorLoad(
            source, toStored(source, tripleOf(*op.getCovers())),
            schedule::loadBox(staging, source, shape, sharers)))) {
    staging.tma = false;
    staging.viaRegisters = true;
  }
  Engine best = staging.tma            ? Engine::Tma
                : staging.viaRegisters ? Engine::Registers
                                       : Engine::Async;
  Engine engine = op.getEngine().value_or(best);
  if (engine != best && engine != Engine::Registers)
    return op.emitOpError("cannot be done by ")
           << stringifyEngine(engine) << "; it suits " << stringifyEngine(best);
  if ((sharers > 1 || staging.overlaps) && engine != Engine::Tma)
    return op.emitOpError("needs TMA to multicast, or to shift rows");
  return engine;
}

static FailureOr<Engine> planForWaves(CopyOp op, const target::Chip &chip,
                                      const schedule::MatrixOperand &source,
                                      schedule::Staging &staging,
                                      int64_t threads) {
  SharedType tile = op.getType();
  staging.kMajor = !op.getTransposingReads() || !chip.transposesReads ||
                   source.contiguous == Cols || bytesOf(staging.type) > 2 ||
                   isPacked(staging.type);
  staging.swizzleBytes = std::gcd(
      staging.bytesFor(staging.kMajor ? tile.getDepth() : tile.getRows()), 128);
  Engine engine = op.getEngine().value_or(Engine::Registers);
  if (engine == Engine::Tma || engine == Engine::Async || op.getMulticast())
    return op.emitOpError("needs producer warps for TMA or cp.async, and its "
                          "instruction has none");
  if (engine != Engine::Dma)
    return engine;
  if (op.getIndices())
    return op.emitOpError("cannot gather by DMA");
  if (llvm::Error error = schedule::checkDmaCopy(
          chip, staging, source, toStored(source, tripleOf(*op.getCovers())),
          tile.getBytes(), threads))
    return op.emitOpError(llvm::toString(std::move(error)));
  return engine;
}

LogicalResult planCopy(CopyOp op, const target::Chip &chip,
                       bool specializesWarps, int64_t threads) {
  schedule::MatrixOperand source =
      sourceOf(op, op.getSource(), op.getView().getValue());
  SharedType tile = op.getType();
  schedule::Staging staging{
      .type = elementTypeOf(tile.getElementType()),
      .converts = source.prologue ||
                  source.storedType != elementTypeOf(tile.getElementType()),
      .roundsToTf32 = op.getRoundTf32()};
  if (tile.getShape()[source.contiguous] % packOf(source.storedType) != 0 ||
      (isPacked(staging.type) && source.contiguous != Cols))
    return op.emitOpError("must take whole packs, and widen them unless they "
                          "lie along k");
  FailureOr<Engine> engine =
      specializesWarps ? planForProducers(op, chip, source, staging)
                       : planForWaves(op, chip, source, staging, threads);
  if (failed(engine))
    return failure();
  if (Operation *user = *op->user_begin();
      !isa<MmaOp>(user) && *engine != Engine::Tma)
    return op.emitOpError("needs TMA to feed a ")
           << user->getName().getStringRef();
  if (staging.swizzleBytes < 32)
    return op.emitOpError("needs lines that are multiples of 32 bytes");
  op.setEngine(engine);
  op.getResult().setType(tile.with(
      SwizzleAttr::get(op.getContext(), staging.kMajor ? Major::K : Major::Mn,
                       staging.swizzleBytes, {})));
  return success();
}

/// Threads own units along the source's contiguous direction, each 16 bytes of
/// the tile or one pack. Where that direction is not the tile's, a thread owns
/// a block of units and transposes it.
LayoutAttr copyLayout(CopyOp op, int64_t threads, bool isSkewed) {
  schedule::MatrixOperand source =
      sourceOf(op, op.getSource(), op.getView().getValue());
  SharedType tile = op.getType();
  Group along = source.contiguous, across = along == Cols ? Rows : Cols;
  int64_t length = tile.getDepth(), lines = tile.getRows();
  if (along == Rows)
    std::swap(length, lines);
  int64_t perUnit = 128 / tile.getElementBits();
  int64_t unit =
      std::gcd(std::max<int64_t>(perUnit, packOf(source.storedType)), length);
  int64_t units = length / unit, unitBytes = unit * tile.getElementBits() / 8;

  int64_t neighbours = std::gcd(units, threads), depth = 1;
  // A skew can only part the writes of different lines.
  if (isSkewed && unitBytes > 16)
    neighbours = std::gcd(neighbours, tile.getLayout().getBytes() / unitBytes);
  int64_t acrossLines = threads / neighbours;
  if (tile.isKMajor() && along == Rows) {
    auto share = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::max<int64_t>(1, units * lines / threads)));
    depth = std::min({share, perUnit, lines});
    acrossLines = std::gcd(lines / depth, threads);
    // Four neighbours read 64 bytes together, and still write to distinct
    // banks.
    neighbours = std::min<int64_t>(4, threads / acrossLines);
  }
  int64_t alongLines = threads / acrossLines;
  Modes values = coalesced(
      {{schedule::ceilDiv(units, alongLines), along, alongLines * unit},
       {schedule::ceilDiv(lines, acrossLines * depth), across,
        acrossLines * depth}});
  values.insert(values.begin(), {{unit, along, 1}, {depth, across, 1}});
  return LayoutAttr::get(
      op.getContext(),
      coalesced({{neighbours, along, unit},
                 {acrossLines, across, depth},
                 {alongLines / neighbours, along, neighbours * unit}}),
      values, 0, 0);
}

} // namespace gemcut::tile
