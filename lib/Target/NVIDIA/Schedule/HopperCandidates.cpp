// The schedules worth trying with wgmma.

#include "Schedule/Candidates.h"
#include "Schedule/Planners.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;

namespace gemcut::schedule {
namespace {

class Lister {
public:
  Lister(const Contraction &contraction, const Chip &chip, bool unpacks,
         std::vector<Schedule> &candidates)
      : contraction(contraction), chip(chip), shape(contraction.staticShape()),
        unpacks(unpacks), candidates(candidates) {}

  /// Adds the ways to run `schedule`'s tile.
  void addVariants(Schedule schedule);

private:
  void addAccesses(const Schedule &schedule);
  void addWithStages(Schedule schedule);

  const Contraction &contraction;
  const Chip &chip;
  Shape shape;
  /// A warp group that unpacks waits for much, so others must fill the gaps.
  bool unpacks;
  int64_t mostOccupancy = unpacks ? 4 : 2;
  std::vector<Schedule> &candidates;
};

/// Takes the most stages for one workgroup a unit, and for more.
void Lister::addWithStages(Schedule schedule) {
  schedule.stages = 2;
  schedule.group = bandHeight(shape, schedule);
  std::optional<Tiling> tiling =
      llvm::expectedToOptional(planTiling(contraction, schedule, chip));
  if (!tiling)
    return;
  int64_t stageBytes = tiling->slotBytes(0) + tiling->slotBytes(1);
  int64_t reserved = chip.sharedBytesPerUnit - chip.sharedBytesPerWorkgroup;
  int64_t depth = tiling->counts[K].staticValue(),
          tiles = tiling->tileCount().staticValue();
  // More slots than a workgroup has steps would only take up room.
  int64_t steps =
      ceilDiv(depth, schedule.kCluster) * ceilDiv(tiles, chip.computeUnits);
  for (int64_t occupancy = 1;
       occupancy <= std::min(tiling->occupancy, mostOccupancy); ++occupancy) {
    int64_t spare =
        chip.sharedBytesPerUnit / occupancy - reserved - tiling->sharedBytes;
    schedule.stages =
        std::clamp<int64_t>(std::min(2 + spare / stageBytes, steps), 2,
                            stageBytes < 16384 ? 12 : 8);
    candidates.push_back(schedule);
    // A ring of whole tiles can keep an operand resident.
    if (depth > 0 && depth < schedule.stages && schedule.stages % depth != 0 &&
        schedule.clusterSize() == 1 && tiles > chip.computeUnits * occupancy &&
        std::min(tiling->counts[M].staticValue(),
                 tiling->counts[N].staticValue()) <= 6) {
      candidates.push_back(schedule);
      candidates.back().stages -= schedule.stages % depth;
    }
    // In a long k, deep rings let workgroups that share an operand drift apart.
    if (int64_t few = 128 * 1024 / stageBytes;
        occupancy == 1 && depth >= 128 && few >= 4 && few < schedule.stages &&
        tiles < chip.computeUnits) {
      candidates.push_back(schedule);
      candidates.back().stages = few;
    }
    // With many rounds, the last one counts for little.
    if (occupancy == 1 && schedule.kCluster == 1 && depth >= 16 &&
        tiles < 8 * chip.computeUnits &&
        schedule.tile[0] * schedule.tile[1] >= 16384) {
      candidates.push_back(schedule);
      candidates.back().streamK = true;
    }
  }
}

/// Adds `schedule` with each way to load and store that may pay.
void Lister::addAccesses(const Schedule &schedule) {
  auto [m, n, k] = schedule.tile;
  // TMA asks for a row that straddles lines of the cache sector by sector.
  auto straddles = [&](unsigned side) {
    const MatrixOperand &operand = contraction.operands[side];
    return operand.elementBytes == 2 && !operand.prologue &&
           operand.vectorWidth(operand.contiguous) == 8 &&
           !operand.rowsOverlap() &&
           straddlingShare(operand, cacheLineBytes) > 0;
  };
  bool mayGather = k == 64 && shape[K] > k && schedule.taps == 1 &&
                   !schedule.halo && !unpacks && !contraction.paired;
  bool mayWiden = n > 64 && n % 64 != 0 && shape[K] <= 16 * k &&
                  schedule.kCluster == 1 && !contraction.paired;
  for (Sides async : {Sides::None, Sides::Left, Sides::Right, Sides::Both}) {
    Schedule variant = schedule;
    variant.async = async;
    if ((variant.copiesAsync(0) && !(mayGather && straddles(0))) ||
        (variant.copiesAsync(1) && !(mayGather && straddles(1))))
      continue;
    addWithStages(variant);
    variant.wideStores = true;
    if (mayWiden)
      addWithStages(variant);
  }
}

void Lister::addVariants(Schedule schedule) {
  auto [m, n, k] = schedule.tile;
  int64_t tiles = shape[B] * ceilDiv(shape[M], m) * ceilDiv(shape[N], n);
  for (int64_t cluster : upToCovering({1, 2}, ceilDiv(shape[M], m))) {
    if (cluster > 1 && (schedule.halo || n < 64 || m * n < 8192))
      continue;
    Schedule variant = schedule;
    variant.cluster = cluster;
    addAccesses(variant);
    if (!contraction.grouped && !unpacks && !schedule.halo &&
        tiles > chip.computeUnits && (m <= 128 || n <= 64) && m * n >= 4096) {
      variant.waves = {1, 1};
      variant.teams = 2;
      addAccesses(variant);
    }
  }
  for (int64_t size : {2, 3, 4, 6, 8}) {
    schedule.kCluster = size;
    if (tiles * size <= mostOccupancy * chip.computeUnits &&
        shape[K] >= 2 * size * k)
      addAccesses(schedule);
  }
}

/// The usual widths; those that cut the columns into one or two equal tiles;
/// and those whose tiles just fill the chip, in one round or two.
Integers listWidths(const Shape &shape, int64_t height, const Chip &chip) {
  Integers widths = {16, 32, 48, 64, 96, 128, 160, 192, 224, 256};
  int64_t down = shape[B] * ceilDiv(shape[M], height);
  for (int64_t tiles : {int64_t{1}, int64_t{2}, chip.computeUnits / down,
                        2 * chip.computeUnits / down})
    if (int64_t width =
            ceilDiv(shape[N], 16 * std::max<int64_t>(tiles, 1)) * 16;
        width < widths.back() && !llvm::is_contained(widths, width))
      widths.insert(llvm::lower_bound(widths, width), width);
  return upToCovering(widths, shape[N]);
}

/// The longest step that divides a convolution's channels, if no power of two
/// does so as well. With 48 channels, taps would otherwise take steps of 16.
std::optional<int64_t> depthOfChannels(const Contraction &contraction,
                                       int64_t shortest) {
  const Sizes &digits = contraction.operands[0].flat.extents[Cols];
  int64_t channels = digits.back().staticValue();
  if (digits.size() > 1 && channels % (4 * shortest) != 0)
    for (int64_t multiple : {7, 6, 5, 3})
      if (channels % (multiple * shortest) == 0)
        return multiple * shortest;
  return std::nullopt;
}

/// The two longest steps that a halo can take, of up to 128 pixels.
Integers listHaloDepths(Halo halo, Schedule schedule) {
  Integers depths;
  for (int64_t k = 128; k >= 32 && depths.size() < 2; k -= 16) {
    schedule.tile[2] = k;
    if (!llvm::errorToBool(halo.fit(schedule)))
      depths.push_back(k);
  }
  return depths;
}

void addHalos(const Contraction &contraction,
              const target::MatrixInstruction &instruction, Lister &lister) {
  std::optional<Halo> halo = llvm::expectedToOptional(Halo::of(contraction));
  if (!halo)
    return;
  int64_t channels = halo->window.back().staticValue();
  for (int64_t width : {32, 64}) {
    if (width * halo->taps > 256 || (width > 32 && channels <= 32) ||
        (width == 32 && channels % 64 == 0 && halo->taps <= 4))
      continue;
    for (auto [tall, wide] :
         {std::pair(1, 1), {2, 1}, {3, 1}, {1, 2}, {1, 3}}) {
      for (int64_t rows : {64, 128}) {
        Schedule schedule{instruction.name.str(),
                          {tall * rows, wide * width * halo->taps, 0},
                          {tall, wide}};
        schedule.halo = true;
        if (schedule.tile[0] - 64 >= contraction.staticShape()[M])
          continue;
        for (int64_t k : listHaloDepths(*halo, schedule)) {
          schedule.tile[2] = k;
          lister.addVariants(schedule);
        }
      }
    }
  }
}

} // namespace

void addWarpSpecialized(const Contraction &contraction, const Chip &chip,
                        const target::MatrixInstruction &instruction,
                        std::vector<Schedule> &candidates) {
  Shape shape = contraction.staticShape();
  int64_t depth = instruction.k;
  int64_t unpacked = unpackedDepth(contraction.operands[0], instruction);
  Lister lister(contraction, chip, unpacked > 0, candidates);
  Integers depths(upToCovering({depth, 2 * depth, 4 * depth}, shape[K]));
  if (unpacked > 0)
    depths = unpacked > 128 ? Integers{128, unpacked} : Integers{unpacked};
  // A wide tile has room for more stages with short steps.
  if (unpacked > 64 && contraction.operands[0].prologueOperands.empty())
    depths.push_back(64);
  int64_t deepest = std::max(4 * depth, unpacked);
  for (const MatrixOperand &operand : contraction.operands)
    if (scalesSums(operand, instruction))
      deepest = std::min(deepest, operand.scaledRun());
  bool hasPieces = multipliesPieces(contraction, instruction);
  if (hasPieces)
    deepest = llvm::bit_floor<uint64_t>(longestStepOfPieces(shape[K]));
  for (int64_t &k : depths)
    k = std::min(k, deepest);
  depths.erase(llvm::unique(depths), depths.end());
  if (std::optional<int64_t> channels = depthOfChannels(contraction, depth))
    depths.push_back(*channels);
  // A tile within one block needs one scale a step, and others one a column.
  const MatrixOperand &right = contraction.operands[1];
  int64_t scaledColumns =
      scalesSums(right, instruction)
          ? right.prologueOperands[0].flat.repeatsAlong(Rows)
          : 0;
  addHalos(contraction, instruction, lister);
  auto window = llvm::expectedToOptional(Window::of(contraction));
  for (int64_t m : upToCovering({64, 128, 192, 256}, shape[M]))
    for (int64_t n : listWidths(shape, m, chip))
      for (int64_t k : depths) {
        // Shallow steps only pay where k's innermost digit ends sooner.
        bool suits =
            k >= std::min((hasPieces ? 2 : 4) * depth, deepest) ||
            shape[K] <= k ||
            llvm::any_of(contraction.operands, [&](const MatrixOperand &x) {
              return !x.flat.extents[Cols].back().isMultipleOf(2 * k) ||
                     x.vectorWidth(x.contiguous) * x.elementBytes < 16;
            });
        int64_t warpGroups = m == 256 ? 2 : m / instruction.m;
        if (!suits || (scaledColumns % 64 == 0 && scaledColumns < shape[N] &&
                       scaledColumns % (n > 128 ? n / 2 : n) != 0))
          continue;
        Schedule schedule{instruction.name.str(), {m, n, k}, {warpGroups, 1}};
        lister.addVariants(schedule);
        if (unpacked > 0 && m == 256 && n <= 32)
          lister.addVariants({schedule.mma, schedule.tile, {4, 1}});
        // Wider tiles load little of the image as it is.
        if (window && n <= 128) {
          schedule.taps = window->taps;
          lister.addVariants(schedule);
        }
      }
}

} // namespace gemcut::schedule
