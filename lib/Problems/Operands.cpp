#include "gemcut/Problems/Operands.h"

#include <algorithm>
#include <limits>

namespace gemcut {
namespace {

constexpr int64_t largest = std::numeric_limits<int64_t>::max();

/// How far the last element of `axis` lies from its first, added to `span`.
int64_t extend(int64_t span, const Axis &axis) {
  int64_t reach = saturatingProduct(axis.size - 1, axis.stride);
  return reach > largest - span ? largest : span + reach;
}

std::vector<Operand> gemmOperands(const Problem &problem,
                                  const GemmProblem &gemm) {
  auto axes = [&](const MatrixLayout &layout, int64_t rows, int64_t columns,
                  bool transposed) -> std::vector<Axis> {
    return {{gemm.batch, layout.batchStride},
            {rows, transposed ? 1 : layout.leading},
            {columns, transposed ? layout.leading : 1}};
  };
  std::vector<Operand> operands = {
      {"a", problem.type, false, axes(gemm.a, gemm.m, gemm.k, gemm.transA)},
      {"b", problem.type, false, axes(gemm.b, gemm.k, gemm.n, gemm.transB)}};
  if (gemm.beta != 0 && !gemm.inPlace)
    operands.push_back(
        {"c", problem.outType, false, axes(gemm.c, gemm.m, gemm.n, false)});
  operands.push_back(
      {"d", problem.outType, true, axes(gemm.d, gemm.m, gemm.n, false)});
  return operands;
}

std::vector<Operand> convOperands(const Problem &problem,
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
  operands.back().type = problem.outType;
  operands.back().isOutput = true;
  return operands;
}

std::vector<Operand> epilogueOperands(const Problem &problem,
                                      const Operand &output) {
  int64_t rows = 0, features = 0;
  if (const auto *gemm = std::get_if<GemmProblem>(&problem.operation)) {
    rows = gemm->m;
    features = gemm->n;
  } else {
    const auto &conv = std::get<ConvProblem>(problem.operation);
    features = conv.direction == ConvDirection::BackwardData ? conv.c : conv.k;
  }

  std::vector<Operand> operands;
  auto packed = [&](bool present, const char *name, int64_t size) {
    if (present)
      operands.push_back({name, epilogueTypeOf(problem), false, {{size, 1}}});
  };
  auto scale = [&](ScaleShape shape, const char *name, int64_t size) {
    packed(shape != ScaleShape::None, name,
           shape == ScaleShape::Vector ? size : 1);
  };
  auto likeOutput = [&](bool present, const char *name) {
    if (present)
      operands.push_back(
          {name, output.type, false, output.axes, output.groupAxis});
  };
  const Epilogue &epilogue = problem.epilogue;
  packed(epilogue.alphaVector, "alpha_vec", features);
  scale(epilogue.scaleA, "scale_a", rows);
  scale(epilogue.scaleB, "scale_b", features);
  packed(epilogue.scaleC, "scale_c", 1);
  packed(epilogue.scaleD, "scale_d", 1);
  packed(epilogue.bias, "bias", features);
  likeOutput(epilogue.residual, "residual");
  likeOutput(epilogue.gradient, "aux");
  return operands;
}

} // namespace

int64_t saturatingProduct(int64_t left, int64_t right) {
  int64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? largest : product;
}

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
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  std::vector<Operand> operands =
      gemm ? gemmOperands(problem, *gemm)
           : convOperands(problem, std::get<ConvProblem>(problem.operation));
  std::vector<Operand> extra = epilogueOperands(problem, operands.back());
  operands.insert(operands.end() - 1, extra.begin(), extra.end());
  return operands;
}

ElementType epilogueTypeOf(const Problem &problem) {
  using enum ElementType;
  return problem.type == F64 || problem.outType == F64 ? F64 : F32;
}

double multiplyAddsOf(const Problem &problem) {
  std::vector<int64_t> factors;
  if (const auto *gemm = std::get_if<GemmProblem>(&problem.operation)) {
    factors = {gemm->batch, gemm->m, gemm->n, gemm->k};
  } else {
    const auto &conv = std::get<ConvProblem>(problem.operation);
    factors = conv.output();
    factors.insert(factors.end(), conv.filter.begin(), conv.filter.end());
    factors.insert(factors.end(), {conv.n, conv.k, conv.c / conv.groups});
  }
  double product = 1;
  for (int64_t factor : factors)
    product *= static_cast<double>(factor);
  return product;
}

} // namespace gemcut
