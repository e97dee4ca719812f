#include "gemcut/Harness/Problems/Random.h"

#include "RandomShapes.h"
#include "gemcut/Harness/Problems/Operands.h"

#include <algorithm>
#include <limits>

namespace gemcut {
namespace {

using enum ElementType;

constexpr double mostMultiplyAdds = 16e6;
constexpr int64_t mostElements = 400000;

enum class Kind {
  Gemm,
  Conv,
  NarrowGemm,
  NarrowConv,
  PackedGemm,
  QuantizedGemm,
  QuantizedConv,
  DeviceSizes,
  Ragged,
  Grouped,
  LayerNorm,
  Amax,
  KhatriRao,
  Attention
};

Kind randomKind(Random &random) {
  // In the order of Kind.
  constexpr int percents[] = {18, 35, 6, 4, 6, 6, 2, 3, 3, 4, 2, 2, 2, 7};
  int kind = 0;
  for (int64_t left = random.between(0, 99); left >= percents[kind]; ++kind)
    left -= percents[kind];
  return static_cast<Kind>(kind);
}

bool isSmall(const Problem &problem) {
  int64_t total = 0;
  for (const Operand &operand : operandsOf(problem)) {
    int64_t elements = std::max(operand.elements(), operand.span());
    if (elements > mostElements)
      return false;
    total += elements;
  }
  return multiplyAddsOf(problem) <= mostMultiplyAdds &&
         total <= 3 * mostElements;
}

ElementType randomFp8(Random &random) {
  return random.pick({E4M3, E5M2, E4M3FNUZ, E5M2FNUZ});
}

/// fp8 in `fp8Tenths` of ten draws.
ElementType randomFloat(Random &random, int fp8Tenths) {
  return random.between(0, 9) < fp8Tenths
             ? randomFp8(random)
             : random.pick({F16, F16, F16, BF16, BF16, F32, F32, F64});
}

void setOperandTypes(Problem &problem, ElementType first, ElementType second) {
  problem.type = first;
  if (second != first)
    problem.secondType = second;
}

void drawPlainTypes(Random &random, Problem &problem) {
  problem.type = random.pick({F16, F16, F16, BF16, BF16, F32, TF32, F64, I8});
  problem.outType = defaultOutType(problem.type);
  if (random.oneIn(3))
    problem.outType = problem.type == I8 && random.oneIn(2)
                          ? I8
                          : random.pick({F16, BF16, F32, F32, F64});
}

/// fp8, mixed operands and casts.
void drawNarrowTypes(Random &random, Problem &problem) {
  auto anyType = [&] { return random.oneIn(12) ? I8 : randomFloat(random, 6); };
  ElementType first = anyType();
  setOperandTypes(problem, first, random.oneIn(3) ? first : anyType());
  for (size_t i : {0, 1})
    if (random.oneIn(isFp8(problem.storedType(i)) ? 8 : 2))
      problem.prologues[i] = {.cast = random.oneIn(3)
                                          ? random.pick({F16, BF16, F32})
                                          : randomFp8(random),
                              .prescale = random.oneIn(2)};
  problem.outType =
      random.oneIn(3) ? defaultOutType(problem) : randomFloat(random, 4);
}

/// Packed types and block scales.
void drawPackedTypes(Random &random, Problem &problem) {
  auto narrow = [&] {
    return random.oneIn(4) ? randomFp8(random) : random.pick({FP4, FP6, BF6});
  };
  ElementType first = narrow(), second = first;
  if (random.oneIn(2))
    second = random.oneIn(3) ? randomFloat(random, 0) : narrow();
  if (random.oneIn(2))
    std::swap(first, second);
  setOperandTypes(problem, first, second);
  bool hasScales = !random.oneIn(3);
  for (size_t i : {0, 1})
    problem.prologues[i].blockScales =
        hasScales && bitsOf(problem.storedType(i)) <= 8 && !random.oneIn(5);
  problem.outType = randomFloat(random, 1);
}

/// Zero points that stay the same along k.
void drawZeroPoints(Random &random, bool isOfGemm, Problem &problem) {
  auto code = [&] { return isOfGemm ? random.pick({I8, U8}) : I8; };
  ElementType first = code();
  setOperandTypes(problem, first, code());
  problem.prologues[random.between(0, 1)].zeros = true;
  problem.prologues[random.between(0, 1)].zeros = true;
  problem.outType = random.pick({I32, I32, F32, I8});
}

void drawQuantizedTypes(Random &random, Problem &problem) {
  if (random.oneIn(4))
    return drawZeroPoints(random, /*isOfGemm=*/true, problem);
  auto code = [&] {
    return random.pick({I4, I4, U4, U8, I8, E4M3, E4M3, E4M3FNUZ, FP4});
  };
  ElementType weights = code();
  setOperandTypes(problem,
                  random.oneIn(2)   ? random.pick({F16, BF16})
                  : random.oneIn(2) ? weights
                                    : code(),
                  weights);
  for (size_t i : {0, 1}) {
    if (i == 0 ? bitsOf(problem.type) == 16 || random.oneIn(4)
               : isCode(weights) && random.oneIn(6))
      continue;
    problem.prologues[i].block = {random.pick({1, 1, 1, 3, 16, 128}),
                                  random.pick({1, 24, 32, 64, 128, 128, 4096})};
    problem.prologues[i].zeros =
        isInteger(problem.storedType(i)) && random.oneIn(3);
  }
  // Codes with no scale would overflow f16.
  problem.outType = random.pick({BF16, F32});
}

void drawTypes(Random &random, Kind kind, Problem &problem) {
  if (kind == Kind::Attention) {
    problem.type = random.oneIn(10) ? randomFp8(random)
                                    : random.pick({F16, F16, BF16, BF16, F32});
    problem.outType = random.oneIn(6) ? random.pick({F16, BF16, F32})
                                      : defaultOutType(problem);
  } else if (kind >= Kind::LayerNorm) {
    problem.type = randomFloat(random, 2);
    problem.outType =
        random.oneIn(2) ? defaultOutType(problem) : randomFloat(random, 2);
  } else if (kind == Kind::QuantizedGemm) {
    drawQuantizedTypes(random, problem);
  } else if (kind == Kind::QuantizedConv) {
    drawZeroPoints(random, /*isOfGemm=*/false, problem);
  } else if (kind == Kind::PackedGemm ||
             (kind == Kind::Grouped && random.oneIn(8))) {
    drawPackedTypes(random, problem);
  } else if (kind == Kind::NarrowGemm || kind == Kind::NarrowConv ||
             (kind >= Kind::DeviceSizes && random.oneIn(4))) {
    drawNarrowTypes(random, problem);
  } else {
    drawPlainTypes(random, problem);
  }
}

GroupedGemmProblem randomGroups(Random &random, bool aligned,
                                const Problem &problem) {
  bool mayBeOnDevice = random.oneIn(2);
  for (size_t i : {0, 1})
    mayBeOnDevice &=
        !isPacked(problem.storedType(i)) && !problem.prologues[i].blockScales;
  GroupedGemmProblem grouped;
  grouped.groups.resize(random.pick({1, 2, 2, 3, 3, 4, 5, 8}));
  for (GemmProblem &group : grouped.groups) {
    group = randomGemm(random, aligned, problem,
                       mayBeOnDevice && !random.oneIn(3) ? GemmSizes::OnDevice
                                                         : GemmSizes::Static);
    if (random.oneIn(8)) {
      group.m = 0;
      group.deviceSizes[0].reset();
    }
  }
  return grouped;
}

/// Of a row that is reduced: at times longer than a workgroup's reach.
int64_t randomLength(Random &random, bool aligned) {
  int64_t size = randomSize(random, aligned);
  return size * random.pick({1, 1, 1, 3, 16, 101});
}

KhatriRaoProblem randomKhatriRao(Random &random, bool aligned) {
  KhatriRaoProblem product = {.cols = randomSize(random, aligned)};
  product.rows.resize(random.pick({1, 2, 2, 2, 3, 3, 4, 7}));
  for (int64_t &rows : product.rows)
    rows = product.rows.size() < 3 ? randomSize(random, false)
           : random.oneIn(40)      ? 0
                                   : random.between(1, 6);
  return product;
}

decltype(Problem::operation) randomOperation(Random &random, Kind kind,
                                             bool aligned,
                                             const Problem &problem) {
  switch (kind) {
  case Kind::Conv:
  case Kind::NarrowConv:
    return randomConv(random, aligned);
  case Kind::QuantizedConv:
    for (;;)
      if (ConvProblem conv = randomConv(random, aligned);
          conv.direction != ConvDirection::BackwardWeight)
        return conv;
  case Kind::DeviceSizes:
    return randomGemm(random, aligned, problem, GemmSizes::OnDevice);
  case Kind::Ragged:
    return randomGemm(random, aligned, problem, GemmSizes::Ragged);
  case Kind::Grouped:
    return randomGroups(random, aligned, problem);
  case Kind::LayerNorm:
    return LayerNormProblem{randomSize(random, false),
                            std::max<int64_t>(randomLength(random, aligned), 1),
                            !random.oneIn(3), !random.oneIn(3),
                            random.pick({1e-5, 1e-5, 1e-12, 0.25})};
  case Kind::Amax:
    return AmaxProblem{randomSize(random, false),
                       randomLength(random, aligned)};
  case Kind::Attention:
    return randomAttention(random, aligned, problem);
  case Kind::KhatriRao:
    return randomKhatriRao(random, aligned);
  case Kind::PackedGemm:
  case Kind::QuantizedGemm:
    return randomGemm(random, aligned, problem,
                      random.oneIn(5) ? GemmSizes::Ragged : GemmSizes::Static);
  default:
    return randomGemm(random, aligned, problem, GemmSizes::Static);
  }
}

/// Which terms of an epilogue a problem admits.
struct Terms {
  bool rows = true, features = true, c = true, reductions = true;
};

std::optional<Terms> termsOf(const Problem &problem) {
  if (const auto *conv = std::get_if<ConvProblem>(&problem.operation))
    return Terms{.rows = false,
                 .features = conv->direction != ConvDirection::BackwardWeight,
                 .c = false};
  Terms terms = {.reductions =
                     std::holds_alternative<GemmProblem>(problem.operation)};
  for (const Problem &member : membersOf(problem)) {
    const auto *gemm = std::get_if<GemmProblem>(&member.operation);
    if (!gemm)
      return std::nullopt;
    terms.c &= gemm->beta != 0;
    terms.reductions &= !hasSizesOnDevice(*gemm);
  }
  return terms;
}

void drawFurtherOutputs(Random &random, const Problem &problem,
                        const Terms &terms, Epilogue &epilogue) {
  epilogue.auxOutput = !epilogue.gradient && random.oneIn(2);
  epilogue.scaleAux = epilogue.auxOutput && random.oneIn(3);
  if ((epilogue.auxOutput || epilogue.gradient) && random.oneIn(2))
    epilogue.auxType = randomFloat(random, 3);
  epilogue.amax = terms.reductions && random.oneIn(2);
  if (!terms.reductions || !terms.features || random.oneIn(3))
    return;
  std::vector<BiasGradient> sources = {BiasGradient::D};
  for (size_t i : {0, 1})
    if (terms.rows && !isPacked(problem.storedType(i)))
      sources.push_back(i == 0 ? BiasGradient::A : BiasGradient::B);
  epilogue.biasGradient = random.pick(sources);
}

} // namespace

Random::Random(uint64_t seed, uint64_t stream) {
  std::seed_seq words{seed, seed >> 32, stream, stream >> 32};
  engine.seed(words);
}

Epilogue randomEpilogue(Random &random, const Problem &problem) {
  using enum Activation;
  std::optional<Terms> admitted = termsOf(problem);
  if (!admitted)
    return {};
  const Terms &terms = *admitted;
  if (isVerifiedAsFunction(problem))
    return {.bias = true,
            .scaleB =
                !problem.prologues[1].block && random.oneIn(2) &&
                        !std::holds_alternative<ConvProblem>(problem.operation)
                    ? ScaleShape::Vector
                    : ScaleShape::None,
            .activation = random.pick({None, Relu})};
  auto scale = [&](bool mayBeVector) {
    if (!random.oneIn(4))
      return ScaleShape::None;
    return mayBeVector && random.oneIn(2) ? ScaleShape::Vector
                                          : ScaleShape::Scalar;
  };
  Epilogue epilogue;
  while (epilogue == Epilogue())
    epilogue = {.bias = terms.features && random.oneIn(2),
                .alphaVector = terms.features && random.oneIn(5),
                .scaleA = scale(terms.rows),
                .scaleB = scale(terms.features),
                .scaleC = terms.c && random.oneIn(2),
                .scaleD = random.oneIn(problem.outType == I8 ? 2 : 4),
                .residual = random.oneIn(3),
                .activation = epilogueTypeOf(problem) == F64
                                  ? random.pick({None, Relu, Clamp})
                                  : random.pick({None, None, Relu, Relu, Gelu,
                                                 Gelu, GeluErf, Swish, Clamp})};
  if (epilogue.activation == Relu || epilogue.activation == Gelu)
    epilogue.gradient = random.oneIn(3);
  if (epilogue.activation == Clamp) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    epilogue.clampLow = random.pick({0.0, -1.0, -2.3, -100.0, -infinity});
    epilogue.clampHigh = random.pick({6.0, 1.0, 0.7, 50.0, infinity});
  }
  if (random.oneIn(2))
    drawFurtherOutputs(random, problem, terms, epilogue);
  if (epilogue.bias && epilogueTypeOf(problem) == F32 && random.oneIn(4))
    epilogue.biasType = random.pick({F16, BF16});
  return epilogue;
}

Request randomRequest(Random &random) {
  Request request;
  Problem &problem = request.problem;
  Kind kind = randomKind(random);
  drawTypes(random, kind, problem);
  bool aligned = random.oneIn(3);
  if (!aligned && random.oneIn(3))
    problem.alignment = random.pick({1, 1, 4, 8, 256});
  do
    problem.operation = randomOperation(random, kind, aligned, problem);
  while (!isSmall(problem));
  if (random.oneIn(3))
    problem.epilogue = randomEpilogue(random, problem);
  validate(problem);

  if ((kind < Kind::LayerNorm || kind == Kind::Attention) && random.oneIn(3))
    request.splitK = random.pick({1, 2, 2, 3, 4, 7, 16, 64});
  const auto *attention = std::get_if<AttentionProblem>(&problem.operation);
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  bool needsSums = gemm && hasSizesOnDevice(*gemm) && problem.isQuantized() &&
                   multipliesIntegers(problem);
  bool needsWorkspace = (attention && attention->backward) || needsSums ||
                        problem.epilogue.amax ||
                        problem.epilogue.biasGradient == BiasGradient::D;
  if (!needsWorkspace && random.oneIn(6))
    request.maxWorkspaceBytes = random.pick({0, 4096, 100000, 1 << 20});
  problem.keepSubnormals = kind < Kind::LayerNorm && random.oneIn(8);
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  problem.constantB =
      kind < Kind::LayerNorm && random.oneIn(4) &&
      !(conv && conv->direction == ConvDirection::BackwardWeight);
  return request;
}

} // namespace gemcut
