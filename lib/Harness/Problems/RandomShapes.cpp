#include "RandomShapes.h"

#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Harness/Problems/Operands.h"

#include <algorithm>
#include <numeric>

namespace gemcut {
namespace {

int64_t roundUp(int64_t size, int64_t unit) {
  return (size + unit - 1) / unit * unit;
}

int64_t randomGap(Random &random, bool aligned) {
  if (!random.oneIn(3))
    return 0;
  return aligned || random.oneIn(2) ? 16 * random.between(1, 2)
                                    : random.between(1, 9);
}

void randomLayouts(Random &random, bool aligned, const Problem &problem,
                   GemmProblem &gemm) {
  for (const GemmMatrix &matrix : matricesOf(gemm)) {
    int pack = matrix.letter < 'c'
                   ? packOf(problem.storedType(matrix.letter - 'a'))
                   : 1;
    MatrixLayout &layout = gemm.*matrix.layout;
    layout.leading =
        matrix.shape.columns + roundUp(randomGap(random, aligned), pack);
    layout.batchStride = matrix.packedBatchStride(layout.leading);
    if (gemm.batch < 2 || matrix.isShared)
      continue;
    layout.batchStride += roundUp(randomGap(random, aligned), pack);
    if (matrix.letter != 'd' && random.oneIn(5))
      layout.batchStride = 0;
    else if (random.oneIn(8)) // The matrices lie side by side, as heads do.
      layout = {layout.leading * gemm.batch, layout.leading};
  }
  if (gemm.inPlace || gemm.beta == 0)
    gemm.c = gemm.d;
}

/// Often all of `room`, or none.
int64_t randomShare(Random &random, int64_t room) {
  if (random.oneIn(3))
    return random.oneIn(2) ? 0 : room;
  return random.between(0, room);
}

void randomRaggedRows(Random &random, GemmProblem &gemm) {
  gemm.batch = random.pick({1, 2, 3, 4, 8, 17, 70});
  gemm.m = 0;
  while (std::ssize(gemm.raggedRows) < gemm.batch)
    gemm.m += gemm.raggedRows.emplace_back(
        random.oneIn(4) ? 0
                        : randomSize(random, false) / (gemm.batch > 8 ? 8 : 1));
  if (random.oneIn(2))
    gemm.m += random.between(1, 140);
}

/// Nests the axes in a random order, with gaps. An input may repeat along one.
ConvLayout randomStrides(Random &random, const Operand &operand, bool aligned) {
  std::vector<size_t> order(operand.axes.size());
  std::iota(order.rbegin(), order.rend(), 0);
  if (random.oneIn(2)) // Channels last.
    std::rotate(order.begin(), order.end() - 3, order.end() - 1);
  else
    for (size_t i = 1; i < order.size(); ++i)
      std::swap(order[i], order[random.between(0, i)]);

  std::vector<int64_t> strides(order.size());
  int64_t next = random.oneIn(8) ? 2 : 1;
  for (size_t axis : order) {
    strides[axis] = !operand.isOutput && random.oneIn(20) ? 0 : next;
    next *= std::max<int64_t>(operand.axes[axis].size, 1);
    next += randomGap(random, aligned);
  }
  if (operand.name == "w")
    std::swap(strides[0], strides[1]);
  return {
      strides[0], strides[1], strides[2], {strides.begin() + 3, strides.end()}};
}

void randomLayouts(Random &random, bool aligned, ConvProblem &conv) {
  bool mixed = random.oneIn(3);
  auto name = [&] {
    return random.pick({"nhwc", "nhwc", "nhwc", "nchw", "nchw", "gnhwc"});
  };
  const char *common = name();
  conv.x = parseConvLayout(conv, ConvTensor::X, mixed ? name() : common);
  conv.w = parseConvLayout(conv, ConvTensor::W, mixed ? name() : common);
  conv.y = parseConvLayout(conv, ConvTensor::Y, mixed ? name() : common);
  for (const Operand &operand : operandsOf({.operation = conv}))
    if (mixed && random.oneIn(3))
      (operand.name == "x"   ? conv.x
       : operand.name == "w" ? conv.w
                             : conv.y) =
          randomStrides(random, operand, aligned);
}

void addRandomDimension(Random &random, int64_t longest, bool pointwise,
                        ConvProblem &conv) {
  int64_t filter = pointwise ? 1 : random.pick({1, 2, 3, 3, 3, 4, 5, 7});
  int64_t dilation = random.oneIn(4) ? random.between(2, 3) : 1;
  int64_t window = (filter - 1) * dilation + 1;
  auto pad = [&] {
    return random.oneIn(4) ? random.between(-2, window + 1)
                           : random.pick<int64_t>({0, window / 2});
  };
  int64_t padBegin = pad();
  int64_t padEnd = random.oneIn(3) ? pad() : padBegin;
  conv.input.push_back(
      std::max(random.between(1, longest), window - padBegin - padEnd));
  conv.filter.push_back(filter);
  conv.stride.push_back(random.pick({1, 1, 1, 1, 1, 2, 2, 2, 3, 5}));
  conv.dilation.push_back(dilation);
  conv.padBegin.push_back(padBegin);
  conv.padEnd.push_back(padEnd);
}

} // namespace

int64_t randomSize(Random &random, bool aligned) {
  if (aligned)
    return random.pick({8, 16, 32, 64}) * random.between(1, 5);
  switch (random.between(0, 5)) {
  case 0:
    return random.oneIn(10) ? 0 : random.between(1, 4);
  case 1:
    return random.between(1, 17);
  case 2: {
    int64_t edge = random.pick({32, 64, 128, 256});
    return edge + random.between(-1, 1);
  }
  case 3:
    return 8 * random.between(1, 36);
  case 4:
    return 2 * random.between(1, 40);
  default:
    return random.between(1, 300);
  }
}

GemmProblem randomGemm(Random &random, bool aligned, const Problem &problem,
                       GemmSizes sizes) {
  GemmProblem gemm;
  gemm.batch = random.oneIn(100) ? 0 : random.pick({1, 1, 1, 1, 2, 3, 7});
  gemm.m = randomSize(random, aligned && random.oneIn(2));
  gemm.n = randomSize(random, aligned);
  gemm.k = randomSize(random, aligned);
  if (random.oneIn(6))
    gemm.k *= random.pick({4, 7, 32, 100});
  gemm.transA = random.oneIn(2);
  gemm.transB = random.oneIn(2);
  if (random.oneIn(3)) {
    gemm.alpha = random.pick({1.0, 1.0, -1.0, 2.0, 0.5, -0.3, 0.0});
    gemm.beta = random.pick({0.0, 1.0, 1.0, -2.0, 0.25, 1.7});
    gemm.inPlace = random.oneIn(3);
  }
  if (problem.prologues[0].blockScales || problem.prologues[1].blockScales)
    gemm.k = roundUp(gemm.k, scaleBlock);
  if (sizes == GemmSizes::Ragged)
    randomRaggedRows(random, gemm);
  int64_t &rowOfA = gemm.transA ? gemm.m : gemm.k;
  int64_t &rowOfB = gemm.transB ? gemm.k : gemm.n;
  rowOfA = roundUp(rowOfA, packOf(problem.storedType(0)));
  rowOfB = roundUp(rowOfB, packOf(problem.storedType(1)));

  if (sizes == GemmSizes::OnDevice) {
    int64_t chosen = random.between(1, 7);
    const int64_t room[] = {gemm.m, gemm.n, gemm.k};
    for (size_t i = 0; i < gemm.deviceSizes.size(); ++i)
      if (chosen >> i & 1)
        gemm.deviceSizes[i] = randomShare(random, room[i]);
  }
  randomLayouts(random, aligned, problem, gemm);
  return gemm;
}

ConvProblem randomConv(Random &random, bool aligned) {
  using enum ConvDirection;
  ConvProblem conv;
  conv.direction = random.pick({Forward, BackwardData, BackwardWeight});
  conv.n = random.oneIn(100) ? 0 : random.pick({1, 1, 2, 3, 5, 8});
  conv.c = randomSize(random, aligned);
  conv.k = randomSize(random, aligned);
  if (random.oneIn(3)) {
    conv.groups = random.pick({2, 3, 4, 8, 16, 17, 32, 72});
    if (random.oneIn(3)) {
      conv.c = 1;
      conv.k = random.pick({1, 1, 1, 2, 3});
    } else if (random.oneIn(2)) {
      conv.c = random.pick({2, 3, 4, 4, 8, 16});
      conv.k = random.pick<int64_t>({conv.c, conv.c, 1, 5, 8});
    }
    conv.c *= conv.groups;
    conv.k *= conv.groups;
  }
  int rank = random.pick({1, 2, 2, 2, 3});
  int64_t longest = rank == 1 ? 200 : rank == 2 ? 24 : 8;
  bool pointwise = random.oneIn(6);
  for (int i = 0; i < rank; ++i)
    addRandomDimension(random, longest, pointwise, conv);
  conv.flip = random.oneIn(5);
  randomLayouts(random, aligned, conv);
  return conv;
}

AttentionProblem randomAttention(Random &random, bool aligned,
                                 const Problem &problem) {
  auto headSize = [&] {
    if (random.oneIn(8))
      return random.pick<int64_t>({192, 256, 264, 512, 576});
    return aligned ? random.pick<int64_t>({16, 32, 64, 96, 128})
                   : random.between(1, 130);
  };
  AttentionProblem attention;
  attention.batch = random.pick({1, 1, 2, 3});
  attention.kvHeads = random.pick({1, 1, 2, 3});
  attention.heads = attention.kvHeads * random.pick({1, 1, 2, 5});
  attention.seqQ =
      random.oneIn(4) ? random.between(1, 3) : randomSize(random, aligned);
  attention.seqK = randomSize(random, aligned) * random.pick({1, 1, 1, 5});
  attention.headDim = headSize();
  attention.headDimV = random.oneIn(4) ? headSize() : attention.headDim;
  attention.backward = !isFp8(problem.type) && random.oneIn(2);

  attention.causal = random.oneIn(2);
  attention.topLeft = attention.causal && random.oneIn(3);
  if (attention.causal && random.oneIn(3))
    attention.window = random.between(1, 100);
  if (random.oneIn(5))
    attention.scale = random.pick({0.01, 0.125, -0.1, 0.0});
  if (random.oneIn(6))
    attention.softcap = random.pick({1.0, 30.0});
  attention.scoreScale = random.oneIn(8);
  attention.scoreBias = random.oneIn(6);

  if (!attention.backward && attention.seqK > 0 && random.oneIn(3)) {
    if (random.oneIn(2)) {
      attention.pageSize = random.pick({1, 5, 16, 64});
      attention.seqK +=
          attention.pageSize - 1 - (attention.seqK - 1) % attention.pageSize;
    }
    for (int64_t entry = 0; entry < attention.batch; ++entry)
      attention.lengths.push_back(
          random.oneIn(6) ? 0 : random.between(1, attention.seqK));
  }
  attention.sequenceFirst = random.oneIn(3);
  if (!attention.sequenceFirst && random.oneIn(4))
    for (bool &isTransposed : attention.transposed)
      isTransposed = random.oneIn(2);
  return attention;
}

} // namespace gemcut
