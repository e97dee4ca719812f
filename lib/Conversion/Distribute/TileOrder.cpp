// The part of a Kernel that deals tiles out to workgroups.

#include "Kernel.h"
#include "LaunchSizes.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::ceilDiv;

namespace gemcut::distribute {

int64_t Kernel::workCount() const {
  return program.tiling.tileCount() * program.schedule.split *
         program.schedule.kCluster / program.launchRows();
}

Index Kernel::countWork() const {
  if (!program.hasDynamicShape())
    return workCount();
  return e.once([&] {
    return distribute::countWork(
        program, [&](int64_t number) { return e.size(number); });
  });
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

/// The same order, for any number of tiles.
Tile Kernel::dynamicTileAt(Index work, const Index &workCount) {
  const Schedule &schedule = program.schedule;
  auto count = [&](Dim dim) {
    return e.once([&] {
      return countTiles(program, dim,
                        [&](int64_t number) { return e.size(number); });
    });
  };
  if (int64_t chiplets = program.chip->chiplets;
      chiplets > 1 && !schedule.isDirect()) {
    Index run = workCount / chiplets;
    work = e.choose(e.within(work, run * chiplets),
                    work % chiplets * run + work / chiplets, work);
  }
  Index rows = count(M) / schedule.cluster, columns = count(N);
  // Without these, a divisor that is not known would cost a division.
  Digits outer = {0, 0, work / schedule.clusterSize()};
  bool hasBatches = !count(B).isConstant() || count(B).knownValue() > 1;
  if (schedule.split > program.launchRows())
    outer = splitDigits({0, count(B), rows * columns}, outer[2]);
  else if (hasBatches)
    outer = {0, outer[2] / (rows * columns), outer[2] % (rows * columns)};
  int64_t height = std::max<int64_t>(schedule.group / schedule.cluster, 1);
  Index firstRow = outer[2] / (columns * height) * height;
  Index inBand = outer[2] % (columns * height);
  Index row = inBand % height, column = inBand / height;
  if (height > 1) {
    Index last = (rows - 1) % height + 1;
    Value isWhole = e.within(firstRow, rows - last);
    row = e.choose(isWhole, row, inBand % last);
    column = e.choose(isWhole, column, inBand / last);
  }

  Tile tile;
  tile.slice = program.launchRows() > 1
                   ? machine->workgroupId(1, schedule.split)
                   : outer[0];
  tile.steps = count(K);
  tile.origin = {outer[1],
                 (firstRow + row) * schedule.cluster +
                     workgroup % schedule.cluster,
                 column, 0};
  if (int64_t parts = schedule.split * schedule.kCluster; parts > 1) {
    // A part with nothing left takes one step, all of it masked.
    Index part = tile.slice * schedule.kCluster + workgroup % schedule.kCluster;
    Index share = (count(K) + (parts - 1)) / parts;
    tile.origin[K] = e.least(part * share, count(K));
    tile.steps = e.greatest(e.least(share, count(K) - tile.origin[K]), 1);
  }
  for (Dim dim : {B, M, N, K})
    tile.origin[dim] = count(dim).isConstant() && count(dim).knownValue() <= 1
                           ? 0
                           : tile.origin[dim] * program.tiling.tile[dim];
  return tile;
}

bool Kernel::revisits() const {
  return program.hasDynamicShape() ? program.staysResident()
                                   : program.workgroups < workCount();
}

Values
Kernel::forEachTile(ValueRange state,
                    function_ref<Values(const Tile &, ValueRange)> body) {
  if (!program.contraction.sizes)
    awaitEarlierKernel();
  if (program.tiling.streamK)
    return streamTiles(state, body);
  Index count = countWork();
  return e.loop(workgroup, revisits() ? count : workgroup + 1,
                program.workgroups, state,
                [&](const Index &work, ValueRange carried) {
                  Tile tile = program.hasDynamicShape()
                                  ? dynamicTileAt(work, count)
                                  : tileAt(work);
                  Value isNeeded = applyLimits(tile);
                  return e.computeWhen(
                      isNeeded, [&] { return body(tile, carried); }, carried);
                });
}

/// The first two rounds take the ends of the cluster's run of shared steps. The
/// later end comes first: others wait for its sums, and this cluster waits only
/// for those before it. So a chip that holds fewer workgroups cannot deadlock.
Values
Kernel::streamTiles(ValueRange state,
                    function_ref<Values(const Tile &, ValueRange)> body) {
  const schedule::StreamK &plan = program.tiling.streamK;
  int64_t size = program.schedule.cluster, steps = program.tiling.counts[K];
  int64_t clusters = program.workgroups / size, count = workCount() / size;
  Index cluster = workgroup / size, begin = cluster * plan.run;
  Index end = e.least(begin + plan.run, plan.tiles * steps);
  return e.loop(
      0, 2 + count / clusters, 1, state,
      [&](const Index &round, ValueRange carried) {
        Value isShared = e.within(round, 2);
        Index number = e.choose(isShared, (end - 1) / steps - round,
                                (round - 2) * clusters + cluster + plan.tiles);
        Index first = e.choose(isShared, number, 0) * steps;
        Index from = e.choose(isShared, e.greatest(begin - first, 0), 0);
        Index to = e.choose(isShared, e.least(end - first, steps), steps);
        auto take = [&] {
          Tile tile = tileAt(number * size);
          tile.origin[K] = from * program.tiling.tile[K];
          tile.steps = to - from;
          tile.isFinished = e.equal(to, steps);
          tile.helpers = e.choose(isShared, cluster - first / plan.run, 0);
          return body(tile, carried);
        };
        return e.computeWhen(e.within(from, to), take, carried);
      });
}

/// The tiles of all grids are dealt out as if they followed each other, but a
/// round takes some of each. Those find their inputs in the cache.
Values Kernel::forEachTile(
    MutableArrayRef<Kernel> grids, ValueRange state,
    function_ref<Values(size_t, const Tile &, ValueRange)> body) {
  Kernel &first = grids[0];
  if (grids.size() == 1)
    return first.forEachTile(state, [&](const Tile &tile, ValueRange carried) {
      return body(0, tile, carried);
    });
  first.awaitEarlierKernel(grids.size());
  Emitter &e = first.e;
  int64_t workgroups = first.program.workgroups;
  bool isDynamic = first.program.hasDynamicShape();
  SmallVector<Index> counts;
  Index most = 0;
  for (const Kernel &grid : grids) {
    counts.push_back(grid.countWork());
    most = isDynamic ? e.greatest(most, counts.back())
                     : std::max(most.knownValue(), counts.back().knownValue());
  }
  auto takeRound = [&](const Index &round, ValueRange carried) {
    Values now = carried;
    Index dealt = 0;
    for (auto [number, grid, count] : llvm::enumerate(grids, counts)) {
      Index work = round * workgroups +
                   (first.workgroup + (Index(workgroups) - dealt)) % workgroups;
      auto take = [&] {
        return body(number,
                    isDynamic ? grid.dynamicTileAt(work, count)
                              : grid.tileAt(work),
                    now);
      };
      now = e.computeWhen(e.within(work, count), take, now);
      dealt = (dealt + count) % workgroups;
    }
    return now;
  };
  return e.loop(0, (most + (workgroups - 1)) / workgroups, 1, state, takeRound);
}

} // namespace gemcut::distribute
