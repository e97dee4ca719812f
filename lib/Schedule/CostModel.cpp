// A step of the k loop takes as long as its busiest unit, or as its latency
// where too few workgroups share the compute unit to hide that. A kernel takes
// as long as its busiest compute unit, or as its memory traffic.

#include "gemcut/Schedule/CostModel.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include <cmath>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

constexpr double sharedBytesPerCycle = 128;
constexpr double cacheLineBytes = 128;
constexpr double memoryLatency = 900;
constexpr double barrierCycles = 40;
constexpr double launchMicroseconds = 2;

/// Cycles of a compute unit for one workgroup.
struct Cost {
  /// While it keeps some unit busy.
  double busy = 0;
  /// From start to end, when it runs alone.
  double alone = 0;
};

double real(int64_t value) { return static_cast<double>(value); }

/// The largest, and a little more where others come close: units never overlap
/// perfectly.
double overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times)
    sum += time * time * time * time;
  return std::sqrt(std::sqrt(sum));
}

class Model {
public:
  Model(const Contraction &contraction, const Schedule &schedule,
        const Tiling &tiling, const Chip &chip)
      : contraction(contraction), schedule(schedule), tiling(tiling),
        chip(chip), shape(contraction.shape()) {}

  double microseconds() const;

private:
  Cost matrixStep() const;
  Cost directStep() const;
  Cost epilogue() const;
  double threadCopyCycles(const Operand &operand, double elements,
                          int64_t width) const;
  double sumBytes() const { return real(elementBytesOf(contraction.sumType)); }

  /// The elements of a tile over `dims`, and the share that is not overhang.
  double elementsOf(const std::array<Dim, 3> &dims) const {
    return real(llvm::product_of(select(tiling.tile, dims)));
  }
  double filledShare(const std::array<Dim, 3> &dims) const {
    double share = 1;
    for (Dim dim : dims)
      share *= real(shape[dim]) / real(tiling.counts[dim] * tiling.tile[dim]);
    return share;
  }

  const Contraction &contraction;
  const Schedule &schedule;
  const Tiling &tiling;
  const Chip &chip;
  Shape shape;
};

/// Every piece takes an address, its masks and a pass through the cache.
double Model::threadCopyCycles(const Operand &operand, double elements,
                               int64_t width) const {
  double masks = real(operand.flat.axes.size() - operand.flat.numDigits());
  return elements / real(width) / 32 * (4 + masks);
}

Cost Model::matrixStep() const {
  const target::MatrixInstruction &instruction = *tiling.instruction;
  auto [m, n, k] = schedule.tile;
  double instructions =
      real(m * n * k) / real(instruction.m * instruction.n * instruction.k);
  double issue = instructions * real(instruction.cycles) *
                 real(instruction.lanes() / chip.waveSize);
  double matrix = issue / real(chip.simds);

  double elementBytes = bytesOf(contraction.type);
  // Each wgmma reads its whole right operand again.
  int64_t rightReads =
      tiling.usesWgmma() ? m / instruction.m : schedule.waves[0];
  double shared = real(m * (1 + schedule.waves[1]) + n * (1 + rightReads)) *
                  real(k) * elementBytes / sharedBytesPerCycle;

  double cache = 0, copying = 0;
  bool waitsForLoads = !tiling.usesWgmma();
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    std::array<Dim, 3> dims = dimsOfFactor(number);
    Group along = factor.contiguousGroup();
    double runBytes = real(tiling.tile[dims[along]]) * elementBytes;
    double bytes = elementsOf(dims) * elementBytes * filledShare(dims);
    // Short runs use a part of each cache line that they move.
    bytes *= std::sqrt(std::max(1.0, cacheLineBytes / runBytes));
    cache += bytes / real(chip.cacheBytesPerCycle) /
             real(number == 1 ? schedule.cluster : 1);

    const Staging &staging = tiling.staging[number];
    if (staging.tma) {
      // One line of a box a cycle.
      copying += elementsOf(dims) * elementBytes / real(staging.swizzleBytes);
      continue;
    }
    copying +=
        threadCopyCycles(factor, elementsOf(dims), factor.vectorWidth(along));
    waitsForLoads |= !suitsAsyncCopy(factor);
  }

  double busy = overlapped({matrix, shared, cache, copying}) + barrierCycles;
  if (tiling.usesWgmma()) {
    double latency = waitsForLoads ? memoryLatency + copying
                                   : memoryLatency / real(schedule.stages - 1);
    return {busy, overlapped({busy, latency})};
  }
  // Waves that do everything themselves cannot multiply while they store.
  int64_t waves = tiling.threads / chip.waveSize;
  double alone = std::max(busy, issue / real(std::min(waves, chip.simds))) +
                 (copying + 2 * barrierCycles) / real(schedule.stages);
  return {busy, overlapped({alone, memoryLatency})};
}

Cost Model::directStep() const {
  double products = real(llvm::product_of(tiling.tile));
  double arithmetic = products / 32 / real(chip.simds), loading = 0;
  Dim fastest = contraction.contiguityOrder()[0];
  for (auto [number, factor] : llvm::enumerate(contraction.factors)) {
    std::array<Dim, 3> dims = dimsOfFactor(number);
    Triple block = select(schedule.block, dims);
    double elements = real(tiling.threads * llvm::product_of(block));
    double cycles =
        threadCopyCycles(factor, elements, widestRun(factor, block).second);
    // Neighbouring threads that are far apart each take a line of their own.
    for (Group group : allGroups)
      if (dims[group] == fastest && factor.flat.innerDistance(group) > 1)
        cycles *= std::min(4.0, real(schedule.threads[fastest]));
    loading += cycles;
    arithmetic += elements / 32 / real(chip.simds);
  }
  double busy = arithmetic + loading;
  return {busy, busy + memoryLatency};
}

Cost Model::epilogue() const {
  const Operand &output = contraction.output;
  bool partial = schedule.split > 1;
  double elements = elementsOf(dimsOfOutput);
  double bytes = elements * filledShare(dimsOfOutput) *
                 (partial ? sumBytes() : real(output.elementBytes));
  int64_t width = widestRun(output, select(tiling.tile, dimsOfOutput)).second;
  double busy = overlapped({bytes / real(chip.cacheBytesPerCycle),
                            threadCopyCycles(output, elements, width)});
  if (schedule.isDirect())
    busy += std::log2(real(schedule.threads[K])) *
            (barrierCycles + elements * sumBytes() / sharedBytesPerCycle);
  // A loader has fetched the next tile's first steps in the meantime.
  return {busy, busy + (tiling.usesWgmma() ? 0.3 : 1) * memoryLatency};
}

double Model::microseconds() const {
  Cost step = schedule.isDirect() ? directStep() : matrixStep();
  Cost finish = epilogue();
  double steps = real(ceilDiv(tiling.counts[K], schedule.split));
  int64_t tiles = tiling.tileCount() * schedule.split;
  int64_t perUnit = ceilDiv(tiles, chip.computeUnits);
  double busy = real(perUnit) * (steps * step.busy + finish.busy);
  double alone = real(ceilDiv(perUnit, tiling.occupancy)) *
                 (steps * step.alone + finish.alone);
  double compute = std::max(busy, alone) + 0.1 * std::min(busy, alone);

  double outputs = real(shape[B]) * real(shape[M]) * real(shape[N]);
  double partials =
      schedule.split > 1 ? outputs * real(schedule.split) * sumBytes() : 0;
  double traffic = contraction.output.footprintBytes();
  for (const Operand &factor : contraction.factors)
    traffic += factor.footprintBytes();
  double bytesPerMicrosecond = real(chip.memoryGigabytesPerSecond) * 1e3;

  double time = overlapped(
      {compute / real(chip.megahertz), traffic / bytesPerMicrosecond});
  // Partial sums are written at the end and read back, with nothing to overlap.
  if (partials > 0)
    time += launchMicroseconds + 2 * partials / bytesPerMicrosecond;
  return launchMicroseconds + time;
}

} // namespace

double estimateMicroseconds(const Contraction &contraction,
                            const Schedule &schedule, const Tiling &tiling,
                            const Chip &chip) {
  return Model(contraction, schedule, tiling, chip).microseconds();
}

} // namespace gemcut::schedule
