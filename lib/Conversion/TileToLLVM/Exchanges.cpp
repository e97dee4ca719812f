// The ops that pass elements from thread to thread.

#include "Lowerings.h"
#include "NarrowFloats.h"
#include "Runs.h"
#include "SwizzledTile.h"

#include "Target/NVIDIA/Lowering/RowExchange.h"

#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Dialect/Tile/Transforms/Scratch.h"
#include "gemcut/Schedule/Tiling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

/// AMD's chips take several instructions for a maximum that cares about NaNs.
static Value combine(Emitter &e, Combiner combiner, Value left, Value right,
                     bool hasNoNan) {
  if (hasNoNan)
    return arith::MaxNumFOp::create(e, left, right, arith::FastMathFlags::nnan);
  return gemcut::combine(e, combiner, left, right);
}

Value reduceLanes(Kernel &kernel, Combiner combiner, Value value,
                  int64_t laneBits, bool hasNoNan) {
  Emitter &e = kernel.e;
  Index lane = kernel.thread % kernel.chip.waveSize;
  for (; laneBits != 0; laneBits &= laneBits - 1) {
    Values words = e.regroup(value, e.getI32Type());
    for (Value &word : words)
      word = kernel.machine->exchange(word, lane, laneBits & -laneBits);
    value =
        combine(e, combiner, value, e.join(words, value.getType()), hasNoNan);
  }
  return value;
}

/// By the first element of each of the thread's rows.
using Totals = std::map<Triple, Value>;

static Totals reduceInThread(Kernel &kernel, tile::ReduceOp op) {
  Emitter &e = kernel.e;
  tile::LayoutAttr layout = tile::layoutOf(op.getSource());
  Registers source = kernel.runsOf(op.getSource());
  Runs runs(kernel, layout);
  int64_t width = op.getSource().getType().getWidth();
  int64_t tiles = op.getAcrossCluster()
                      ? op->getParentOfType<tile::GridOp>().getClusterSize()
                      : 1;
  Size columns =
      op.getColumns() ? op.getColumns()->getValue()[0] : tiles * width;
  Index origin = runs.origin[Cols];
  if (tiles > 1)
    origin = origin + kernel.grid->clusterRank() * width;
  int64_t furthest =
      (tiles - 1) * width +
      tile::offsetOf(layout.getThreads(), layout.countThreads() - 1)[Cols];
  // So many neighbours count, or do not, together.
  int64_t together =
      runs.direction == Cols ? std::gcd(columns.coefficient(), runs.length) : 1;
  Value nothing =
      identityOf(e, op.getCombiner(), op.getType().getElementType());
  auto join = [&](Value &total, Value value) {
    total = total ? combine(e, op.getCombiner(), total, value, op.getNoNan())
                  : value;
  };

  Totals totals;
  for (Triple point : runs.starts) {
    for (int64_t done = 0; done < runs.length; done += together) {
      Value part;
      Triple first = point;
      for (int64_t i = 0; i < together; ++i, ++point[runs.direction])
        join(part, source.at(e, point));
      if (!isKnownAtMost(furthest + first[Cols] + 1, columns))
        if (Value counts = e.within(origin + first[Cols], e.size(columns)))
          part = arith::SelectOp::create(e, counts, part, nothing);
      join(totals[{first[Batch], first[Rows], 0}], part);
    }
  }
  return totals;
}

/// Each wave leaves its part of a row in shared memory, for all to join.
static void reduceAcrossWaves(Kernel &kernel, tile::ReduceOp op,
                              Totals &totals) {
  tile::LayoutAttr layout = tile::layoutOf(op.getSource());
  Type type = op.getType().getElementType();
  int64_t bytes = bytesOf(type), rowBytes = layout.countThreads() * bytes;
  int64_t offset = *op.getScratch();
  for (Value total : llvm::make_second_range(totals))
    kernel.storeShared(kernel.thread * bytes +
                           std::exchange(offset, offset + rowBytes),
                       total);
  kernel.barrier();

  Index leader = kernel.thread;
  int64_t place = 1;
  for (const tile::Mode &mode : layout.getThreads()) {
    if (mode.isAlong(Cols))
      leader = leader - kernel.thread / place % mode.size * place;
    place *= mode.size;
  }
  offset = *op.getScratch();
  for (Value &total : llvm::make_second_range(totals)) {
    total = Value();
    for (int64_t other : tile::wavesAlongRows(layout, kernel.chip.waveSize)) {
      Value part = kernel.loadShared((leader + other) * bytes + offset, type);
      total = total ? combine(kernel.e, op.getCombiner(), total, part,
                              op.getNoNan())
                    : part;
    }
    offset += rowBytes;
  }
}

void lower(Kernel &kernel, tile::ReduceOp op) {
  Totals totals = reduceInThread(kernel, op);
  int64_t lanes = op.isPartial() ? 0
                                 : tile::layoutOf(op.getSource())
                                       .getLaneBits(kernel.chip.waveSize)[Cols];
  for (Value &total : llvm::make_second_range(totals))
    total = reduceLanes(kernel, op.getCombiner(), total, lanes, op.getNoNan());
  if (op.getAcrossCluster()) {
    auto own = llvm::make_second_range(totals);
    llvm::copy(hopper::RowExchange(kernel, op).join(llvm::to_vector(own)),
               own.begin());
  } else if (op.getScratch()) {
    reduceAcrossWaves(kernel, op, totals);
  }
  kernel.set(
      op, Registers::ofPoints(kernel, op.getType(),
                              [&](const Triple &row) { return totals[row]; }));
}

/// Memory holds a truth value as a byte.
static Type storedTypeOf(Emitter &e, tile::RegistersType tile) {
  Type element = tile.getElementType();
  return element.isInteger(1) ? e.getI8Type() : carrierOf(element);
}

/// The neighbours along a row that one access takes.
static int64_t pieceOf(Emitter &e, tile::RegistersType tile) {
  tile::Run run = tile.getLayout().getRun();
  return run.direction == Cols
             ? std::gcd(run.length, 16 / bytesOf(storedTypeOf(e, tile)))
             : 1;
}

/// Writes each element once. `place` takes the thread's origin and a distance.
static void
writeShared(Kernel &kernel, Value value,
            function_ref<Index(const Origin &, const Triple &)> place) {
  Emitter &e = kernel.e;
  auto tile = cast<tile::RegistersType>(value.getType());
  Registers source = kernel.runsOf(value);
  Runs runs(kernel, tile.getLayout());
  int64_t piece = pieceOf(e, tile);
  Type stored = storedTypeOf(e, tile);
  e.when(kernel.isFirstHolder(tile.getLayout()), [&] {
    for (Triple point : runs.starts) {
      for (int64_t done = 0; done < runs.length;
           done += piece, point[runs.direction] += piece) {
        Value vector = source.vectorAt(e, point, {Cols, piece});
        if (tile.getElementType().isInteger(1))
          vector = arith::ExtUIOp::create(
              e, withElement(vector.getType(), stored), vector);
        kernel.storeShared(
            place(runs.origin, point),
            e.bitcast(vector, e.bitsType(piece * bytesOf(stored))));
      }
    }
  });
}

void fillFromRegisters(Kernel &kernel, tile::FillOp op) {
  tile::SharedType tile = op.getSlot().getType();
  SwizzledTile layout = SwizzledTile::of(tile);
  writeShared(kernel, op.getSource(), [&](const Origin &own, const Triple &at) {
    return kernel.index(op.getSlot()) +
           layout.offsetOf(own[Rows], at[Rows],
                           (own[Cols] + at[Cols]) *
                               (tile.getElementBits() / 8));
  });
  if (tile::usesWarpGroups(kernel.op, kernel.chip))
    hopper::Instructions(kernel).fenceAsyncProxy();
}

void lower(Kernel &kernel, tile::ConvertLayoutOp op) {
  Emitter &e = kernel.e;
  tile::RegistersType tile = op.getType();
  if (!op.getScratch()) {
    Registers source = kernel.runsOf(op.getSource());
    return kernel.set(op,
                      Registers::ofPoints(kernel, tile, [&](const Triple &at) {
                        return source.at(e, at);
                      }));
  }

  Type stored = storedTypeOf(e, tile);
  auto place = [&](const Origin &own, const Triple &at) {
    Index row =
        (own[Batch] + at[Batch]) * tile.getHeight() + own[Rows] + at[Rows];
    return row * tile::conversionPitch(tile) +
           (own[Cols] + at[Cols]) * bytesOf(stored) + *op.getScratch();
  };
  writeShared(kernel, op.getSource(), place);
  kernel.barrier();

  Origin own = kernel.originIn(tile.getLayout());
  int64_t piece = pieceOf(e, tile);
  Values loaded;
  auto read = [&](const Triple &at) -> Value {
    // The points of a run come in order.
    if (at[Cols] % piece == 0)
      loaded = e.regroup(kernel.loadShared(place(own, at),
                                           e.bitsType(piece * bytesOf(stored))),
                         stored);
    Value element = loaded[at[Cols] % piece];
    return tile.getElementType().isInteger(1)
               ? arith::TruncIOp::create(e, e.getI1Type(), element)
               : element;
  };
  kernel.set(op, Registers::ofPoints(kernel, tile, read));
}

void lower(Kernel &kernel, tile::ReduceKOp op) {
  Values own = kernel.get<Registers>(op.getAccumulator()).elements(kernel);
  auto finish = [&](ValueRange total) {
    Value argument = op.getRegion().getArgument(0);
    kernel.set(argument,
               Registers::ofElements(kernel, argument.getType(), total));
    kernel.lower(*op.getBody());
  };
  if (schedule::addsOnArrival(kernel.chip))
    return addOnArrival(kernel, op, own, finish);
  addInWarpGroups(kernel, op, own, finish);
}

} // namespace gemcut::lowering
