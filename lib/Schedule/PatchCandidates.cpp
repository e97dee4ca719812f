// The direct schedules in which each thread takes a patch of pixels.

#include "Candidates.h"
#include "Planners.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {

/// Of a thread's block: its pixels times its channels, and its taps.
constexpr int64_t fewestOutputs = 8, mostOutputs = 64, mostTaps = 64;

/// One length up to each limit, with the least overhang.
static Integers listLengths(int64_t size, ArrayRef<int64_t> limits) {
  Integers lengths;
  for (int64_t limit : limits)
    if (int64_t length = ceilDiv(size, ceilDiv(size, limit));
        !llvm::is_contained(lengths, length))
      lengths.push_back(length);
  return lengths;
}

static SmallVector<std::array<int64_t, 2>> listShapes(const Patch &patch) {
  int64_t width = patch.pixels.back().staticValue();
  // The rows of a sound are other sounds, which share no input.
  bool isPlane = patch.pixels.size() > 2;
  int64_t height = isPlane ? patch.pixels.end()[-2].staticValue() : 1;
  SmallVector<std::array<int64_t, 2>> shapes;
  for (int64_t rows : listLengths(height, {1, 2, 4, 8}))
    for (int64_t columns : listLengths(width, {1, 2, 4, 8, 16}))
      if (rows * columns > 1 && (columns <= 8 || height == 1))
        shapes.push_back({rows, columns});
  return shapes;
}

/// All taps, and for a volume also those of one plane.
static Integers listTaps(const Contraction &contraction, const Patch &patch) {
  const View &image = contraction.operands[patch.image].view;
  Integers counts;
  int64_t count = 1;
  for (const Size &extent :
       llvm::reverse(image.extents[patch.tapDim == K ? Cols : Rows]))
    if (count *= extent.staticValue(); extent != 1 && count <= mostTaps)
      counts.push_back(count);
  if (counts.size() > 1)
    counts.erase(counts.begin());
  return counts;
}

/// The threads that lie side by side along `vectors` of channels: those that
/// fill a line of the cache, or failing that some that leave none idle.
static Integers listLanes(int64_t vectors, int64_t vectorBytes,
                          const Chip &chip) {
  constexpr int64_t mostWaves = 9;
  int64_t line = std::min<int64_t>(cacheLineBytes / vectorBytes,
                                   llvm::bit_ceil<uint64_t>(vectors));
  Integers options = {line};
  if (vectors % line == 0)
    return options;
  options.push_back(line / 2);
  // A workgroup that takes whole pixels shares no line with its neighbour.
  if (vectors > 2 * line &&
      vectors * chip.waveSize / std::gcd(vectors, chip.waveSize) <=
          mostThreads / 2)
    options.push_back(vectors);
  for (int64_t lanes = 2 * line; lanes > line / 2; --lanes)
    if (vectors % lanes == 0 &&
        lanes / std::gcd(lanes, chip.waveSize) <= mostWaves) {
      options.push_back(lanes);
      break;
    }
  return options;
}

static void addThreads(Schedule schedule, const Contraction &contraction,
                       const Patch &patch, const Chip &chip,
                       std::vector<Schedule> &candidates) {
  Shape shape = contraction.staticShape();
  const Operand &image = contraction.operands[patch.image];
  for (int64_t threads : {128, 256}) {
    if (contraction.contiguityOrder()[0] != B) {
      int64_t along =
          std::min<int64_t>(threads, llvm::bit_ceil<uint64_t>(ceilDiv(
                                         shape[patch.pixelDim], patch.size())));
      schedule.threads = {threads / along, 1, 1, 1};
      schedule.threads[patch.pixelDim] = along;
      candidates.push_back(schedule);
      continue;
    }
    for (int64_t lanes :
         listLanes(shape[B] / schedule.block[B],
                   schedule.block[B] * image.elementBytes, chip)) {
      schedule.threads = {lanes, 1, 1, 1};
      schedule.threads[patch.pixelDim] =
          std::max<int64_t>(llvm::bit_floor<uint64_t>(threads / lanes),
                            chip.waveSize / std::gcd(lanes, chip.waveSize));
      candidates.push_back(schedule);
    }
  }
}

void addPatches(const Contraction &contraction, const Chip &chip,
                std::vector<Schedule> &candidates) {
  std::optional<Patch> patch = llvm::expectedToOptional(Patch::of(contraction));
  if (!patch)
    return;
  Shape shape = contraction.staticShape();
  // The filters of a group, or the stride phases of a backward-data.
  auto filters = static_cast<Dim>(M + N + K - patch->pixelDim - patch->tapDim);
  const Operand &image = contraction.operands[patch->image];
  int64_t widest = image.vectorWidth(Batch);
  for (int64_t channels =
           std::clamp<int64_t>(4 / image.elementBytes, 1, widest);
       channels <= widest; channels *= 2) {
    for (int64_t taps : listTaps(contraction, *patch)) {
      for (const std::array<int64_t, 2> &rectangle : listShapes(*patch)) {
        Schedule schedule;
        schedule.patch = patch->shape = rectangle;
        schedule.block[B] = channels;
        schedule.block[patch->pixelDim] = patch->size();
        schedule.block[patch->tapDim] = taps;
        int64_t outputs = channels * patch->size() * shape[filters];
        if (outputs < fewestOutputs || outputs > mostOutputs)
          continue;
        schedule.block[filters] = shape[filters];
        addThreads(schedule, contraction, *patch, chip, candidates);
      }
    }
  }
}

} // namespace gemcut::schedule
