#include "Lowerings.h"

#include "gemcut/Schedule/Tiling.h"

using namespace mlir;
using namespace gemcut::ir;

namespace gemcut::lowering {

Grid::Grid(Kernel &kernel, tile::GridOp op)
    : kernel(kernel), e(kernel.e), op(op),
      workgroup(op.countWorkgroups() > 1 ? kernel.workgroup : 0),
      slices(op.getSlices()), kCluster(op.getKCluster()),
      cluster(op.getCluster()), addsSlices(op.addsSlices()) {
  llvm::copy(op.getShape(), shape.begin());
  llvm::copy(op.getTiles().getValue(), counts.begin());
  shape[K] = op.getDepth();
  counts[K] = op.countSteps();
}

Index Grid::countWork() { return e.size(op.countWork()); }

Index Grid::clusterRank() const {
  return workgroup % tile::GridOp(op).getClusterSize();
}

void Grid::awaitEarlierKernel() {
  if (!kernel.chip.hasDependentLaunch)
    return;
  kernel.machine->awaitEarlierKernel();
  Index isShort = e.given(Formula::parse(op.getShortIf().value_or("0")));
  if (!isShort.isConstant() || isShort.knownValue() != 0)
    e.when(e.within(0, isShort), [&] { kernel.machine->admitNextKernel(); });
}

static bool isKnownAtMost(const Index &number, int64_t most) {
  return number.isConstant() && number.knownValue() <= most;
}

/// Chiplets take workgroups in turn. This gives each a run of neighbouring
/// tiles.
Index Grid::gatherOnChiplets(const Index &work, const Index &count) {
  int64_t chiplets = kernel.chip.chiplets;
  if (!op.getByChiplet() || chiplets == 1)
    return work;
  Index run = count / chiplets;
  if (isKnownAtMost(run, 1))
    return work;
  Value isInRun = isKnownAtMost(count % chiplets, 0)
                      ? Value()
                      : e.within(work, run * chiplets);
  return e.choose(isInRun, work % chiplets * run + work / chiplets, work);
}

/// The row and column of tile `number`, in bands that are walked column by
/// column. The last band may be lower.
static std::pair<Index, Index> placeInBands(Emitter &e, const Index &number,
                                            const Index &rows,
                                            const Index &columns,
                                            int64_t height) {
  if (rows.isConstant())
    height = std::min(height, rows.knownValue());
  Index band = number / (columns * height);
  Index inBand = number % (columns * height);
  Index row = inBand % height, column = inBand / height;
  if (!isKnownAtMost(rows % height, 0)) {
    Index last = (rows - 1) % height + 1;
    Value isWhole = e.within(band, (rows - 1) / height);
    row = e.choose(isWhole, row, inBand % last);
    column = e.choose(isWhole, column, inBand / last);
  }
  return {band * height + row, column};
}

/// The first of `count` steps that `part` takes, and how many it does.
static std::pair<Index, Index> shareSteps(Emitter &e, const Index &count,
                                          const Index &part, int64_t parts) {
  if (parts == 1)
    return {0, count};
  Index share = (count + (parts - 1)) / parts;
  if (!count.isConstant()) {
    // A part with nothing left takes one step, all of it masked.
    Index first = e.least(part * share, count);
    return {first, e.greatest(e.least(share, count - first), 1)};
  }
  Index last = count - share * (parts - 1);
  Value isWhole = last.knownValue() == share.knownValue()
                      ? Value()
                      : e.within(part, parts - 1);
  Index steps = e.choose(isWhole, share, last);
  return {part * share, steps};
}

Work Grid::workAt(Index number) {
  Work work;
  if (addsSlices && op.countLaunchRows() > 1) {
    // A chiplet takes all the tiles of a slice, since they share its operands.
    Index tiles = countWork(), row = kernel.machine->workgroupId(1, slices);
    number = gatherOnChiplets(row * tiles + number, tiles * slices);
    work.slice = number / tiles;
    number = number % tiles;
  } else if (op.getByChiplet() && !op.getStreamK()) {
    number = gatherOnChiplets(number, countWork());
  }

  // From here, the rows count whole clusters.
  Index rows = e.size(counts[M] / cluster), columns = e.size(counts[N]);
  Index batches = e.size(counts[B]), inBatch = rows * columns;
  Digits outer = {0, 0, number / (cluster * kCluster)};
  // Only the division by a constant is cheap enough to make for nothing.
  if (slices > op.countLaunchRows() || inBatch.isConstant())
    outer = splitDigits({0, batches, inBatch}, outer[2]);
  else if (!isKnownAtMost(batches, 1))
    outer = {0, outer[2] / inBatch, outer[2] % inBatch};
  auto [row, column] =
      placeInBands(e, outer[2], rows, columns,
                   std::max<int64_t>(op.getGroup() / cluster, 1));
  row = row * cluster + workgroup % cluster;

  if (slices > op.countLaunchRows())
    work.slice = outer[0];
  else if (slices > 1 && !addsSlices)
    work.slice = kernel.machine->workgroupId(1, slices);
  if (addsSlices) {
    work.part = work.slice;
    work.parts = slices;
    work.firstPlace = (outer[1] * inBatch + outer[2]) * slices;
  }
  Index part = work.slice * kCluster + workgroup % kCluster;
  work.origin = {outer[1], row, column};
  std::tie(work.origin[K], work.steps) =
      shareSteps(e, e.size(counts[K]), part, slices * kCluster);
  for (Dim dim : {B, M, N, K})
    work.origin[dim] =
        isKnownAtMost(e.size(counts[dim]), 1)
            ? 0
            : work.origin[dim].widenedIf(isHuge(counts[dim] * shape[dim])) *
                  shape[dim];
  return work;
}

std::pair<Index, Index> Grid::stepsOfSlice(const Work &work) const {
  Index count = e.size(counts[K]);
  if (slices == 1 || addsSlices)
    return {0, count};
  int64_t parts = slices * kCluster;
  Index share = (count + (parts - 1)) / parts * kCluster;
  Index first = work.slice * share;
  return {first, e.least(first + share, count)};
}

Values Grid::takeTile(const Work &work, ValueRange state) {
  kernel.grid = this;
  kernel.work = &work;
  std::array indices = {work.origin[B], work.origin[M], work.origin[N],
                        work.slice,     work.origin[K], work.steps};
  for (auto [argument, index] : llvm::zip(
           op.getBody()->getArguments().drop_back(op.getNumResults()), indices))
    kernel.set(argument, index);
  kernel.unpack(state, op.getInits(), tile::carriedBy(op));
  kernel.lower(*op.getBody());
  kernel.grid = nullptr;
  kernel.work = nullptr;
  return kernel.pack(tile::yieldOf(op.getRegion()).getValues());
}

Values Grid::takeAllTiles(ValueRange state) {
  readLimits();
  if (op.getStreamK())
    return streamTiles(state);
  int64_t workgroups = op.countWorkgroups();
  bool snakes = op.getSnakes() && op.revisits();
  Index end = op.revisits() ? countWork() : workgroup + 1;
  if (snakes)
    end = (end + (workgroups - 1)) / workgroups * workgroups;
  return e.loop(
      workgroup, end, workgroups, state, [&](Index number, ValueRange carried) {
        Value exists;
        if (snakes) {
          number = e.choose(e.equal(number / workgroups % 2, 0), number,
                            number + (workgroups - 1) - workgroup * 2);
          exists = e.within(number, countWork());
        }
        Work work = workAt(number);
        Value isNeeded = e.both(exists, applyLimits(work));
        return e.computeWhen(
            isNeeded, [&] { return takeTile(work, carried); }, carried);
      });
}

/// The first two rounds take the ends of the cluster's run of shared steps. The
/// later end comes first: where clusters wait at all, others wait for its
/// accumulators, and this cluster only for those before it. So a chip that
/// holds fewer workgroups cannot deadlock. Where none waits, those two rounds
/// come last, and neighbours start on the same operands together.
Values Grid::streamTiles(ValueRange state) {
  int64_t sharedTiles = (*op.getStreamK())[0], run = (*op.getStreamK())[1];
  int64_t steps = counts[K].staticValue();
  int64_t clusters = op.countWorkgroups() / cluster,
          count = countWork().knownValue() / cluster;
  Index own = gatherOnChiplets(workgroup / cluster, clusters);
  Index begin = own * run;
  Index end = e.least(begin + run, sharedTiles * steps);
  int64_t rounds = 2 + count / clusters;
  int64_t skipped = schedule::addsOnArrival(kernel.chip) ? 2 % rounds : 0;
  return e.loop(
      0, rounds, 1, state, [&](const Index &turn, ValueRange carried) {
        Index round = skipped == 0
                          ? turn
                          : e.choose(e.within(turn, rounds - skipped),
                                     turn + skipped, turn - (rounds - skipped));
        Value isShared = e.within(round, 2);
        Index number = e.choose(isShared, (end - 1) / steps - round,
                                (round - 2) * clusters + own + sharedTiles);
        Index first = e.choose(isShared, number, 0) * steps;
        Index from = e.choose(isShared, e.greatest(begin - first, 0), 0);
        Index to = e.choose(isShared, e.least(end - first, steps), steps);
        auto take = [&] {
          Work work = workAt(number * cluster);
          work.origin[K] = from * shape[K];
          work.steps = to - from;
          work.isFinished = e.equal(to, steps);
          Index firstRun = first / run;
          work.part = e.choose(isShared, own - firstRun, 0);
          work.parts =
              e.choose(isShared, (first + (steps - 1)) / run - firstRun + 1, 1);
          work.firstPlace = firstRun + number;
          return takeTile(work, carried);
        };
        return e.computeWhen(e.within(from, to), take, carried);
      });
}

void lower(Kernel &kernel, tile::GridOp op) {
  Grid grid(kernel, op);
  if (tile::gridsOf(*op->getBlock())[0] == op) {
    grid.awaitEarlierKernel();
  } else {
    kernel.machine->fence(LLVM::AtomicOrdering::release);
    kernel.barrier();
    kernel.machine->fence(LLVM::AtomicOrdering::acquire);
  }
  kernel.unpack(grid.takeAllTiles(kernel.pack(op.getInits())), op.getInits(),
                op.getResults());
}

void lower(Kernel &kernel, tile::JoinOp op) {
  Emitter &e = kernel.e;
  SmallVector<tile::GridOp, 1> members = tile::gridsOf(*op.getBody());
  std::vector<Grid> grids;
  SmallVector<Index> counts;
  Index most = 0;
  for (tile::GridOp member : members) {
    Index count = grids.emplace_back(kernel, member).countWork();
    counts.push_back(count);
    most = most.isConstant() && count.isConstant()
               ? std::max(most.knownValue(), count.knownValue())
               : e.greatest(most, count);
  }
  grids[0].awaitEarlierKernel();

  int64_t workgroups = members[0].countWorkgroups();
  auto takeRound = [&](const Index &round, ValueRange carried) {
    kernel.unpack(carried, op.getInits(), tile::carriedBy(op));
    Index dealt = 0;
    for (auto [member, grid, count] : llvm::zip(members, grids, counts)) {
      Index number =
          round * workgroups +
          (kernel.workgroup + (Index(workgroups) - dealt)) % workgroups;
      Values before = kernel.pack(member.getInits());
      auto take = [&] { return grid.takeTile(grid.workAt(number), before); };
      kernel.unpack(e.computeWhen(e.within(number, count), take, before),
                    member.getInits(), member.getResults());
      dealt = (dealt + count) % workgroups;
    }
    return kernel.pack(tile::yieldOf(op.getRegion()).getValues());
  };
  kernel.unpack(e.loop(0, (most + (workgroups - 1)) / workgroups, 1,
                       kernel.pack(op.getInits()), takeRound),
                op.getInits(), op.getResults());
}

SizeSum countWorkgroups(Block &program) {
  tile::GridOp grid = tile::gridsOf(program)[0];
  return grid.hasDynamicCounts() ? grid.countWork() : grid.countWorkgroups();
}

/// Each workgroup finds its member by bisection.
static void lowerMembers(Kernel &kernel, MutableArrayRef<Region> members,
                         const Index &workgroup) {
  Emitter &e = kernel.e;
  if (members.size() == 1) {
    kernel.workgroup = workgroup;
    return kernel.lowerProgram(members[0].front());
  }
  MutableArrayRef<Region> first = members.take_front(members.size() / 2);
  SizeSum total;
  for (Region &member : first)
    total += countWorkgroups(member.front());
  Index count = e.size(total);
  e.when(
      e.within(workgroup, count),
      [&] { lowerMembers(kernel, first, workgroup); },
      [&] {
        lowerMembers(kernel, members.drop_front(first.size()),
                     e.index(e.value(workgroup - count)));
      });
}

void lower(Kernel &kernel, tile::GroupOp op) {
  lowerMembers(kernel, op.getMembers(), Index(kernel.workgroup));
}

} // namespace gemcut::lowering
