#include "gemcut/Harness/Problems/Operands.h"
#include "Attention.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace gemcut {
namespace {

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

/// How far the last element of `axis` lies from its first, added to `span`.
int64_t extend(int64_t span, const Axis &axis) {
  int64_t reach = saturatingProduct(axis.size - 1, axis.stride);
  return reach > largest - span ? largest : span + reach;
}

/// A row-major tensor with no gaps.
Operand dense(std::string name, ElementType type,
              const std::vector<int64_t> &sizes, bool isOutput = false) {
  Operand operand{std::move(name), type, isOutput};
  operand.axes.resize(sizes.size());
  int64_t stride = 1;
  for (size_t i = sizes.size(); i-- > 0;) {
    operand.axes[i] = {sizes[i], stride};
    stride = saturatingProduct(stride, std::max<int64_t>(sizes[i], 1));
  }
  return operand;
}

int64_t productOf(const std::vector<int64_t> &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t(1),
                         saturatingProduct);
}

/// The two multiplied operands, c and the output.
std::vector<Operand> tensorsOf(const Problem &problem,
                               const GemmProblem &gemm) {
  auto axes = [&](int64_t batch, const MatrixLayout &layout, int64_t rows,
                  int64_t columns, bool transposed) -> std::vector<Axis> {
    return {{batch, layout.batchStride},
            {rows, transposed ? 1 : layout.leading},
            {columns, transposed ? layout.leading : 1}};
  };
  int64_t batch = gemm.raggedRows.empty() ? gemm.batch : 1;
  std::vector<Operand> operands = {
      {"a", problem.type, false,
       axes(batch, gemm.a, gemm.m, gemm.k, gemm.transA)},
      {"b", problem.storedType(1), false,
       axes(gemm.batch, gemm.b, gemm.k, gemm.n, gemm.transB)}};
  if (gemm.beta != 0 && !gemm.inPlace)
    operands.push_back({"c", problem.outType, false,
                        axes(batch, gemm.c, gemm.m, gemm.n, false)});
  operands.push_back(
      {"d", problem.outType, true, axes(batch, gemm.d, gemm.m, gemm.n, false)});
  return operands;
}

std::vector<Operand> tensorsOf(const Problem &problem,
                               const ConvProblem &conv) {
  auto tensor = [&](const char *name, const ConvLayout &layout, int64_t outer,
                    int64_t channels, const std::vector<int64_t> &sizes) {
    Operand operand{name,
                    problem.type,
                    false,
                    {{outer, layout.outer},
                     {conv.groups, layout.group},
                     {channels / conv.groups, layout.channel}}};
    for (size_t i = 0; i < sizes.size(); ++i)
      operand.axes.push_back({sizes[i], layout.spatial[i]});
    return operand;
  };
  Operand x = tensor("x", conv.x, conv.n, conv.c, conv.input);
  Operand w = tensor("w", conv.w, conv.k / conv.groups, conv.c, conv.filter);
  Operand y = tensor("y", conv.y, conv.n, conv.k, conv.output());
  std::swap(w.axes[0], w.axes[1]);
  w.groupAxis = 0;

  std::vector<Operand> operands = {x, w, y};
  if (conv.direction == ConvDirection::BackwardData)
    operands = {y, w, x};
  else if (conv.direction == ConvDirection::BackwardWeight)
    operands = {x, y, w};
  operands[1].type = problem.storedType(1);
  operands.back().type = problem.outType;
  operands.back().isOutput = true;
  return operands;
}

/// The sizes that shape the operands of prologues and epilogues.
struct FusedShape {
  /// Of a GEMM; a convolution has no such axis.
  std::vector<int64_t> batch;
  int64_t rows = 0, features = 0, depth = 0;
  /// The entries of `sizes`.
  size_t deviceSizes = 0;
  bool isRagged = false;

  /// Ragged batches share what belongs to the rows of a.
  std::vector<int64_t> batched(std::vector<int64_t> sizes,
                               bool isOfA = false) const {
    sizes.insert(sizes.begin(), batch.begin(), batch.end());
    if (isRagged && isOfA)
      sizes[0] = 1;
    return sizes;
  }
};

/// Adds what the prologues and the epilogue use, before the output.
std::vector<Operand> withFused(const Problem &problem, const FusedShape &shape,
                               std::vector<Operand> operands) {
  Operand output = std::move(operands.back());
  operands.pop_back();
  auto add = [&](bool present, const Operand &operand) {
    if (present)
      operands.push_back(operand);
  };
  for (size_t side : {0, 1}) {
    const Prologue &prologue = problem.prologues[side];
    std::string letter(1, "ab"[side]);
    add(prologue.prescale, dense("prescale_" + letter, ElementType::F32, {1}));
    add(prologue.blockScales,
        dense("block_scale_" + letter, ElementType::E8M0,
              shape.batched({side == 0 ? shape.rows : shape.features,
                             shape.depth / scaleBlock},
                            side == 0)));
    int64_t rows = side == 0 ? shape.rows : shape.features;
    ElementType zero = isUnsigned(problem.storedType(side)) ? ElementType::U8
                                                            : ElementType::I8;
    if (!prologue.block) {
      add(prologue.zeros, dense("zero_" + letter, zero,
                                {problem.hasVectorOfZeros(side) ? rows : 1}));
      continue;
    }
    auto count = [](int64_t size, int64_t side) {
      return size / side + (size % side != 0);
    };
    std::vector<int64_t> blocks =
        shape.batched({count(rows, (*prologue.block)[0]),
                       count(shape.depth, (*prologue.block)[1])},
                      side == 0);
    add(true, dense("scale_" + letter, ElementType::F32, blocks));
    add(prologue.zeros, dense("zero_" + letter, zero, blocks));
  }

  const Epilogue &epilogue = problem.epilogue;
  ElementType arithmetic = epilogueTypeOf(problem);
  auto vector = [&](bool present, const char *name, int64_t size) {
    add(present, dense(name, arithmetic, {size}));
  };
  auto scale = [&](ScaleShape kind, const char *name, int64_t size) {
    vector(kind != ScaleShape::None, name,
           kind == ScaleShape::Vector ? size : 1);
  };
  auto likeOutput = [&](const char *name, ElementType type, bool isOutput) {
    return Operand{name, type, isOutput, output.axes, output.groupAxis};
  };
  ElementType auxType = epilogue.auxType.value_or(output.type);
  vector(epilogue.alphaVector, "alpha_vec", shape.features);
  scale(epilogue.scaleA, "scale_a", shape.rows);
  scale(epilogue.scaleB, "scale_b", shape.features);
  vector(epilogue.scaleC, "scale_c", 1);
  vector(epilogue.scaleD, "scale_d", 1);
  vector(epilogue.scaleAux, "scale_aux", 1);
  add(epilogue.bias, dense("bias", biasTypeOf(problem), {shape.features}));
  add(epilogue.residual, likeOutput("residual", output.type, false));
  add(epilogue.gradient, likeOutput("aux", auxType, false));
  add(shape.deviceSizes > 0, dense("sizes", ElementType::I32,
                                   {static_cast<int64_t>(shape.deviceSizes)}));

  add(epilogue.auxOutput, likeOutput("aux", auxType, true));
  add(epilogue.amax, dense("amax", arithmetic, {1}, true));
  bool isByRow = epilogue.biasGradient == BiasGradient::A;
  add(epilogue.biasGradient != BiasGradient::None,
      dense("bias_grad", arithmetic,
            shape.batched({isByRow ? shape.rows : shape.features}), true));
  operands.push_back(std::move(output));
  return operands;
}

std::vector<Operand> list(const Problem &problem, const GemmProblem &gemm) {
  FusedShape shape = {{gemm.batch}, gemm.m, gemm.n, gemm.k};
  shape.isRagged = !gemm.raggedRows.empty();
  if (hasSizesOnDevice(gemm))
    shape.deviceSizes = gemm.raggedRows.empty() ? gemm.deviceSizes.size()
                                                : gemm.raggedRows.size();
  return withFused(problem, shape, tensorsOf(problem, gemm));
}

std::vector<Operand> list(const Problem &problem, const ConvProblem &conv) {
  bool writesX = conv.direction == ConvDirection::BackwardData;
  return withFused(problem, {.features = writesX ? conv.c : conv.k},
                   tensorsOf(problem, conv));
}

std::vector<Operand> list(const Problem &problem,
                          const GroupedGemmProblem &grouped) {
  std::vector<Operand> operands;
  for (size_t i = 0; i < grouped.groups.size(); ++i)
    for (Operand &operand : list(problem, grouped.groups[i])) {
      operand.name += std::to_string(i);
      operands.push_back(std::move(operand));
    }
  return operands;
}

std::vector<Operand> list(const Problem &problem,
                          const LayerNormProblem &norm) {
  std::vector<Operand> operands = {dense("x", problem.type, {norm.m, norm.n})};
  if (norm.gamma)
    operands.push_back(dense("gamma", problem.type, {norm.n}));
  if (norm.beta)
    operands.push_back(dense("beta", problem.type, {norm.n}));
  for (const char *name : {"mean", "invvar"})
    operands.push_back(dense(name, epilogueTypeOf(problem), {norm.m}, true));
  operands.push_back(dense("out", problem.outType, {norm.m, norm.n}, true));
  return operands;
}

std::vector<Operand> list(const Problem &problem, const AmaxProblem &amax) {
  return {dense("x", problem.type, {amax.m, amax.n}),
          dense("out", problem.outType, {1}, true)};
}

std::vector<Operand> list(const Problem &problem,
                          const KhatriRaoProblem &product) {
  std::vector<Operand> operands;
  operands.reserve(product.rows.size() + 1);
  for (int64_t rows : product.rows)
    operands.push_back(dense("in" + std::to_string(operands.size()),
                             problem.type, {rows, product.cols}));
  operands.push_back(dense("out", problem.outType,
                           {productOf(product.rows), product.cols}, true));
  return operands;
}

double volumeOf(const std::vector<int64_t> &sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), 1.0, std::multiplies());
}

double workOf(const GemmProblem &gemm) {
  if (!gemm.raggedRows.empty())
    return volumeOf(
        {std::reduce(gemm.raggedRows.begin(), gemm.raggedRows.end()), gemm.n,
         gemm.k});
  const auto &[m, n, k] = gemm.deviceSizes;
  return volumeOf(
      {gemm.batch, m.value_or(gemm.m), n.value_or(gemm.n), k.value_or(gemm.k)});
}

double workOf(const ConvProblem &conv) {
  return volumeOf(conv.output()) * volumeOf(conv.filter) *
         volumeOf({conv.n, conv.k, conv.c / conv.groups});
}

double workOf(const GroupedGemmProblem &grouped) {
  double sum = 0;
  for (const GemmProblem &group : grouped.groups)
    sum += workOf(group);
  return sum;
}

double workOf(const LayerNormProblem &norm) {
  return volumeOf({norm.m, norm.n});
}

double workOf(const AmaxProblem &amax) { return volumeOf({amax.m, amax.n}); }

double workOf(const KhatriRaoProblem &product) {
  return volumeOf(product.rows) *
         volumeOf({product.cols, std::ssize(product.rows) - 1});
}

} // namespace

int64_t Operand::elements() const {
  int64_t count = 1;
  for (const Axis &axis : axes)
    count = saturatingProduct(count, axis.size);
  return count;
}

int64_t Operand::span() const {
  if (elements() == 0)
    return 0;
  int64_t span = 1;
  for (const Axis &axis : axes)
    span = extend(span, axis);
  return span;
}

std::optional<std::vector<Axis>> Operand::nestedAxes() const {
  std::vector<Axis> moving = axes;
  std::erase_if(moving, [](const Axis &axis) {
    return axis.size <= 1 || axis.stride == 0;
  });
  std::ranges::sort(moving, {}, &Axis::stride);
  int64_t span = 1;
  for (const Axis &axis : moving) {
    if (axis.stride < span)
      return std::nullopt;
    span = extend(span, axis);
  }
  std::ranges::reverse(moving);
  return moving;
}

bool Operand::hasDistinctElements() const {
  auto repeats = [](const Axis &axis) {
    return axis.size > 1 && axis.stride == 0;
  };
  return elements() == 0 ||
         (std::ranges::none_of(axes, repeats) && nestedAxes());
}

std::vector<Operand> operandsOf(const Problem &problem) {
  return std::visit([&](const auto &kind) { return list(problem, kind); },
                    problem.operation);
}

ElementType epilogueTypeOf(const Problem &problem) {
  using enum ElementType;
  return problem.type == F64 || problem.storedType(1) == F64 ||
                 problem.outType == F64
             ? F64
             : F32;
}

double multiplyAddsOf(const Problem &problem) {
  return std::visit([](const auto &kind) { return workOf(kind); },
                    problem.operation);
}

} // namespace gemcut
