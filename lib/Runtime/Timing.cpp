#include "gemcut/Runtime/Timing.h"

#include "gemcut/Support/Error.h"

#include <algorithm>
#include <memory>

namespace gemcut {
namespace {

/// Bounds the time that goes into building a graph.
constexpr uint64_t maxRunsInGraph = 256;
constexpr double plannedSamples = 11, maxSamples = 31;
constexpr uint64_t allocationAlignment = 256, vectorAlignment = 16;

/// Where a copy lies, modulo 256. An operand that vector loads can take is
/// timed as an allocator would place it, at the start of a cache line; one with
/// less alignment keeps its handicap.
uint64_t placementOf(DeviceAddress original) {
  return original % vectorAlignment == 0 ? 0 : original % allocationAlignment;
}

uint64_t ceilDiv(uint64_t a, uint64_t b) { return (a + b - 1) / b; }

/// Whether cycling through this many sets keeps each of them out of the cache.
bool outgrowsCache(const Gpu &gpu, const BufferSets &sets, uint64_t count) {
  return std::min<uint64_t>(count, sets.size()) * sets.operandBytes() >=
         gpu.evictionBytes();
}

/// How many runs of `runUs` make a sample of about `sampleUs`, with no run
/// that finds its operands in the cache.
uint64_t runsPerSample(const Gpu &gpu, const BufferSets &sets, double runUs,
                       double sampleUs) {
  uint64_t limit =
      outgrowsCache(gpu, sets, sets.size()) ? maxRunsInGraph : sets.size();
  auto runs = static_cast<uint64_t>(std::clamp(
      sampleUs / std::max(runUs, 1.0), 1.0, static_cast<double>(limit)));
  // A partial last cycle would warm the first sets of the next sample.
  return runs > sets.size() ? runs - runs % sets.size() : runs;
}

double quantile(const std::vector<double> &sorted, double share) {
  double position = share * static_cast<double>(sorted.size() - 1);
  auto below = static_cast<size_t>(position);
  size_t above = std::min(below + 1, sorted.size() - 1);
  return sorted[below] + (position - static_cast<double>(below)) *
                             (sorted[above] - sorted[below]);
}

struct Entrant {
  std::unique_ptr<Graph> graph;
  uint64_t runs = 1;
};

/// Replays each entrant `rounds` times, and returns the times of the replays
/// by entrant. A sweep over `flush`, if it has a size, precedes each.
std::vector<std::vector<double>> runRounds(Gpu &gpu,
                                           const std::vector<Entrant> &entrants,
                                           const DeviceBuffer &flush,
                                           size_t rounds) {
  std::vector<size_t> order;
  std::vector<std::function<void()>> steps;
  for (size_t round = 0; round < rounds; ++round)
    for (size_t turn = 0; turn < entrants.size(); ++turn) {
      // No one always inherits the same neighbour's heat and clocks.
      size_t index = round % 2 ? entrants.size() - 1 - turn : turn;
      order.push_back(index);
      steps.emplace_back(
          [&] { gpu.fill(flush.address(), std::byte{0}, flush.bytes()); });
      steps.emplace_back([&, index] { entrants[index].graph->replay(); });
    }
  std::vector<double> stepUs = gpu.timeSteps(steps);
  std::vector<std::vector<double>> replayUs(entrants.size());
  for (size_t i = 0; i < order.size(); ++i)
    replayUs[order[i]].push_back(stepUs[2 * i + 1]);
  return replayUs;
}

} // namespace

BufferSets::BufferSets(Gpu &gpu, std::span<const PlanBuffer> buffers,
                       std::span<const DeviceAddress> addresses)
    : descriptions(buffers.begin(), buffers.end()) {
  if (buffers.size() != addresses.size())
    throw Error(ErrorKind::BadInput, "each buffer needs one address");

  // Each copy is one slab, with the operands at these offsets.
  std::vector<std::pair<size_t, uint64_t>> placements;
  uint64_t slabBytes = 0;
  bool isPlaced = true;
  std::vector<DeviceAddress> originals(addresses.begin(), addresses.end());
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].role == PlanBuffer::Role::Workspace) {
      if (addresses[i] % allocationAlignment != 0 &&
          buffers[i].bytes < gpu.freeBytes() / 4)
        originals[i] = workspaces.emplace_back(gpu, buffers[i].bytes).address();
      continue;
    }
    isPlaced &= placementOf(addresses[i]) == addresses[i] % allocationAlignment;
    uint64_t offset = slabBytes + placementOf(addresses[i]);
    placements.emplace_back(i, offset);
    slabBytes = ceilDiv(offset + buffers[i].bytes, allocationAlignment) *
                allocationAlignment;
    // A run reads either the prepared buffer or the constants behind it.
    setBytes += buffers[i].isOperand() ? buffers[i].bytes : 0;
  }
  uint64_t count = std::clamp<uint64_t>(
      ceilDiv(gpu.evictionBytes(), std::max<uint64_t>(setBytes, 1)), 1,
      maxRunsInGraph);
  if (isPlaced || slabBytes > gpu.freeBytes() / 2)
    sets.push_back(originals);
  uint64_t slabs = count - sets.size();
  if (slabs > 0)
    copies = DeviceBuffer(gpu, slabs * slabBytes);
  for (uint64_t slab = 0; slab < slabs; ++slab) {
    sets.push_back(originals);
    for (auto [i, offset] : placements) {
      sets.back()[i] = copies.address() + slab * slabBytes + offset;
      gpu.copy(sets.back()[i], addresses[i], buffers[i].bytes);
    }
  }
}

Timing summarize(std::vector<double> samplesUs) {
  std::sort(samplesUs.begin(), samplesUs.end());
  return {quantile(samplesUs, 0.5), quantile(samplesUs, 0.25),
          quantile(samplesUs, 0.75), static_cast<int>(samplesUs.size())};
}

std::vector<double> timeOnce(Gpu &gpu, const BufferSets &sets,
                             const std::vector<Work> &contenders) {
  std::vector<std::function<void()>> steps;
  steps.reserve(contenders.size());
  for (const Work &work : contenders)
    steps.emplace_back([&] { work(sets[0]); });
  return gpu.timeSteps(steps);
}

std::vector<Timing> timeInterleaved(Gpu &gpu, const BufferSets &sets,
                                    const std::vector<Work> &contenders,
                                    const TimingOptions &options) {
  // A first run loads code, which must not happen in a capture or a sample.
  for (const Work &work : contenders)
    work(sets[0]);
  std::vector<double> roughUs = timeOnce(gpu, sets, contenders);

  std::vector<Entrant> entrants;
  bool needsFlush = false;
  for (size_t i = 0; i < contenders.size(); ++i) {
    double sampleUs = options.budgetUs / plannedSamples /
                      static_cast<double>(contenders.size());
    uint64_t runs = runsPerSample(gpu, sets, roughUs[i], sampleUs);
    needsFlush |= !outgrowsCache(gpu, sets, runs);
    auto enqueue = [&] {
      for (uint64_t run = 0; run < runs; ++run)
        contenders[i](sets[run % sets.size()]);
    };
    entrants.push_back({gpu.capture(enqueue), runs});
  }
  DeviceBuffer flush;
  if (needsFlush)
    flush = DeviceBuffer(gpu, gpu.evictionBytes());

  // The first round uploads the graphs, and only tells how many more fit.
  double roundUs = 1;
  for (const std::vector<double> &first : runRounds(gpu, entrants, flush, 1))
    roundUs += first[0];
  int rounds = std::max(
      {static_cast<int>(std::min(options.budgetUs / roundUs, maxSamples)),
       options.minSamples, 1});

  std::vector<Timing> timings;
  auto replayUs = runRounds(gpu, entrants, flush, rounds);
  for (size_t i = 0; i < entrants.size(); ++i) {
    for (double &sample : replayUs[i])
      sample /= static_cast<double>(entrants[i].runs);
    timings.push_back(summarize(replayUs[i]));
  }
  return timings;
}

} // namespace gemcut
