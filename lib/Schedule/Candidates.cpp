#include "Candidates.h"

#include "Planners.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::target::Chip;
using gemcut::target::MatrixInstruction;

namespace gemcut::schedule {

static int64_t powerOfTwoAbove(int64_t value) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(value, 1)));
}

Integers upToCovering(ArrayRef<int64_t> options, int64_t size) {
  Integers kept;
  for (int64_t option : options) {
    kept.push_back(option);
    if (option >= size)
      break;
  }
  return kept;
}

Integers listRuns(Window window, ArrayRef<int64_t> longest) {
  Integers runs;
  int64_t width = window.width.staticValue();
  for (int64_t limit : longest) {
    window.run = ceilDiv(width, ceilDiv(width, limit));
    if (window.sharesInputs() && !llvm::is_contained(runs, window.run))
      runs.push_back(window.run);
  }
  return runs;
}

int64_t bandHeight(const Shape &shape, const Schedule &schedule) {
  return ceilDiv(shape[N], schedule.tile[1]) > 8 && shape[M] > schedule.tile[0]
             ? 8 * schedule.cluster
             : schedule.cluster;
}

/// What the threads of a direct schedule may spread over.
static Shape shapeToShare(const Contraction &contraction) {
  Shape shape = contraction.staticShape();
  if (contraction.isRagged())
    shape[B] = 1;
  return shape;
}

/// A block that makes 16-byte loads along the most contiguous dimension, and
/// uses each loaded element up to `reuse` times, first along `wide`.
static Shape chooseBlock(const Contraction &contraction, int64_t reuse,
                         Dim wide = N) {
  Shape shape = shapeToShare(contraction), block = {1, 1, 1, 1};
  std::array<Dim, 4> order = contraction.contiguityOrder();
  int64_t elementBytes = contraction.operands.empty()
                             ? contraction.output().elementBytes
                             : contraction.operands[0].elementBytes;
  block[order[0]] =
      std::min({16 / elementBytes, powerOfTwoAbove(shape[order[0]]),
                int64_t{contraction.operands.size() == 2 ? 8 : 16}});
  // A thread loads all that it needs at once, also from a great many operands.
  if (size_t count = contraction.epilogueOperands.size();
      contraction.operands.empty() && count > 8)
    block[order[0]] = std::min<int64_t>(
        block[order[0]], llvm::bit_floor(std::max<size_t>(1, 64 / count)));

  if (order[0] != K && !contraction.operands.empty()) {
    // Whole rows of a filter keep the coordinates the same for every thread.
    int64_t inner = std::min(
        contraction.operands.front().flat.extents[Cols].back().staticValue(),
        contraction.operands.back().flat.extents[Cols].back().staticValue());
    block[K] = inner <= 7 ? inner : 4 / std::min<int64_t>(reuse, 2);
  }
  if (contraction.operands.size() == 2) {
    for (Dim dim : {wide, wide == N ? M : N}) {
      if (dim == order[0])
        continue;
      // Equal blocks leave the least overhang.
      block[dim] = ceilDiv(shape[dim], ceilDiv(shape[dim], reuse));
      reuse /= block[dim];
    }
  }
  // With nothing to reuse, a larger block keeps more loads in flight.
  if (contraction.operands.size() == 1 && order[0] == K)
    block[K] *= std::min(ceilDiv(shape[K], 256 * block[K]), ceilDiv(reuse, 2));
  if (contraction.operands.empty() && !contraction.epilogueOperands.empty()) {
    Dim dim = order[1] != K && shape[order[1]] > 1 ? order[1] : order[0];
    if (dim != K)
      block[dim] *=
          std::min(ceilDiv(shape[dim], block[dim]), ceilDiv(reuse, 2));
  }
  return block;
}

/// One workgroup, or a part of one, holds each row.
static void addWholeRows(const Contraction &contraction,
                         std::vector<Schedule> &candidates) {
  Shape shape = contraction.staticShape();
  int64_t width = outputRun(contraction, {1, 1, 8}).second;
  // Where rows are strided, neighbouring threads take neighbouring rows.
  int64_t rows = contraction.contiguityOrder()[0] == M
                     ? std::min<int64_t>(powerOfTwoAbove(shape[M]), 32)
                     : 1;
  for (int64_t elements : {8, 16, 32, 64}) {
    Schedule schedule;
    int64_t along = powerOfTwoAbove(ceilDiv(shape[N], elements));
    int64_t across = std::min(std::max(rows, 128 / along), mostThreads / along);
    schedule.threads = {1, std::max<int64_t>(1, across), along, 1};
    schedule.block = {1, 1, ceilDiv(shape[N], along * width) * width, 1};
    candidates.push_back(schedule);
  }
}

/// The blocks of direct schedules, with their taps.
static std::vector<Schedule> listBlocks(const Contraction &contraction,
                                        const Chip &chip) {
  std::vector<Schedule> blocks;
  for (int64_t reuse : {1, 4, 8})
    blocks.emplace_back().block = chooseBlock(contraction, reuse);
  // A block with all of a few rows reads the right operand once. That counts
  // where no cache serves the whole chip.
  if (int64_t rows = contraction.staticShape()[M];
      chip.chiplets > 1 && contraction.operands.size() == 2 && rows > 1 &&
      rows < 8)
    for (int64_t reuse : {rows, 2 * rows})
      blocks.emplace_back().block = chooseBlock(contraction, reuse, M);
  // Planes would cut up the vectors of a contiguous k.
  if (auto window = llvm::expectedToOptional(Window::of(contraction));
      window && contraction.contiguityOrder()[0] != K) {
    for (int64_t run : listRuns(*window, {4, 7, 8, 10})) {
      Schedule &schedule = blocks.emplace_back();
      schedule.block = blocks[0].block;
      schedule.block[window->pixelDim()] = run;
      schedule.block[K] = 1;
      schedule.taps = window->taps;
    }
  }
  return blocks;
}

/// Whether a copy's neighbours along `dim` lie far apart in what it reads.
static bool transposes(const Contraction &contraction, Dim dim) {
  auto group = static_cast<Group>(dim);
  return contraction.operands.empty() &&
         contraction.epilogueOperands.size() == 1 &&
         contraction.epilogueOperands[0].isFullSize() &&
         contraction.epilogueOperands[0].flat.innerDistance(group) > 8;
}

static void addDirect(const Contraction &contraction, const Chip &chip,
                      std::vector<Schedule> &candidates) {
  constexpr int64_t workgroupSize = 256;
  Shape shape = shapeToShare(contraction);
  for (Schedule &schedule : listBlocks(contraction, chip)) {
    int64_t runs = ceilDiv(shape[K], schedule.block[K] * schedule.taps);
    for (int64_t alongK : upToCovering({1, 4, 16, 64, workgroupSize}, runs)) {
      // Half of the threads would otherwise sit out a short row's sum.
      if (contraction.operands.size() == 1)
        alongK = std::min(alongK, powerOfTwoAbove(runs));
      schedule.threads = {1, 1, 1, alongK};
      int64_t left = workgroupSize / alongK;
      Dim last = B;
      for (Dim dim : contraction.contiguityOrder()) {
        if (dim == K || (dim == B && contraction.isRagged()))
          continue;
        schedule.threads[dim] = std::min(
            left, powerOfTwoAbove(ceilDiv(shape[dim], schedule.block[dim])));
        // Threads that share their channels also share the loads of the filter.
        if (dim == B && schedule.taps > 1)
          schedule.threads[B] =
              std::min(schedule.threads[B],
                       powerOfTwoAbove(cacheLineBytes / schedule.block[B] /
                                       contraction.operands[0].elementBytes));
        // A wave then reads and writes a few lines, not one and many.
        if (left == workgroupSize && transposes(contraction, dim))
          schedule.threads[dim] = std::min<int64_t>(schedule.threads[dim], 4);
        left /= schedule.threads[dim];
        last = dim;
      }
      // A tiny problem still takes a whole wave.
      schedule.threads[last] *= std::max<int64_t>(1, left * 64 / workgroupSize);
      candidates.push_back(schedule);
    }
  }
}

std::vector<Schedule> listCandidates(const Contraction &contraction,
                                     const Chip &chip) {
  std::vector<Schedule> candidates;
  if (contraction.rowReductions > 0 && contraction.operands.empty()) {
    addWholeRows(contraction, candidates);
    return candidates;
  }
  const MatrixInstruction *instruction = chooseInstruction(contraction, chip);
  if (instruction && contraction.operands.size() == 2) {
    if (instruction->readsSharedMemory())
      addWarpSpecialized(contraction, chip, *instruction, candidates);
    else
      addStaged(contraction, chip, *instruction, candidates);
    if (canFeedByTma(*instruction, chip))
      addDoublesByTma(contraction, chip, *instruction, candidates);
    for (const MatrixOperand &operand : contraction.operands)
      if (scalesSums(operand, *instruction))
        for (Schedule &schedule : candidates) {
          // A second workgroup multiplies while the first scales its sums. A
          // large tile leaves room for one only with short steps.
          bool isLarge = schedule.tile[0] * schedule.tile[1] >= 128 * 128;
          int64_t runs = isLarge ? 1 : mostScaledRunsPerStep(*instruction);
          schedule.tile[2] =
              std::min(schedule.tile[2], operand.scaledRun() * runs);
          schedule.loop = Loop::Auto;
        }
  }
  addDirect(contraction, chip, candidates);
  addPatches(contraction, chip, candidates);
  return candidates;
}

} // namespace gemcut::schedule
