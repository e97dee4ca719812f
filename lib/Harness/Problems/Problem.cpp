#include "gemcut/Harness/Problems/Problem.h"

#include "Validate.h"

namespace gemcut {

std::vector<int64_t> ConvProblem::output() const {
  std::vector<int64_t> sizes;
  sizes.reserve(input.size());
  for (size_t i = 0; i < input.size(); ++i)
    sizes.push_back(dimensionOf(*this, i).output());
  return sizes;
}

std::string_view toString(ConvDirection direction) {
  if (direction == ConvDirection::Forward)
    return "fwd";
  return direction == ConvDirection::BackwardData ? "bwd-data" : "bwd-weight";
}

std::string_view toString(Activation activation) {
  constexpr std::string_view names[] = {"none",     "relu",  "gelu",
                                        "gelu-erf", "swish", "clamp"};
  return names[static_cast<int>(activation)];
}

std::string_view toString(ScaleShape shape) {
  constexpr std::string_view names[] = {"none", "scalar", "vector"};
  return names[static_cast<int>(shape)];
}

std::string_view toString(BiasGradient source) {
  constexpr std::string_view names[] = {"none", "a", "b", "d"};
  return names[static_cast<int>(source)];
}

std::string_view operationOf(const Problem &problem) {
  return operationNames[problem.operation.index()];
}

std::vector<Problem> membersOf(const Problem &problem) {
  const auto *grouped = std::get_if<GroupedGemmProblem>(&problem.operation);
  if (!grouped)
    return {problem};
  Problem member = problem;
  std::vector<Problem> members;
  for (const GemmProblem &group : grouped->groups) {
    member.operation = group;
    members.push_back(member);
  }
  return members;
}

ElementType defaultOutType(ElementType type) {
  if (type == ElementType::I8 || type == ElementType::TF32)
    return accumulatorTypeOf(type);
  return bitsOf(type) < 16 ? ElementType::F16 : type;
}

ElementType defaultOutType(const Problem &problem) {
  if (multipliesIntegers(problem))
    return ElementType::I32;
  for (size_t operand : {0, 1})
    if (!isInteger(problem.storedType(operand)))
      return defaultOutType(problem.storedType(operand));
  return problem.isQuantized() ? ElementType::F32 : ElementType::F16;
}

/// Whether the operand's scales and zero points can wait for the whole sum, and
/// i32 holds that.
static bool isScaledByRows(const Problem &problem, size_t operand) {
  constexpr int64_t mostTerms = 32768;
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  const std::optional<std::array<int64_t, 2>> &block =
      problem.prologues[operand].block;
  if (!gemm || gemm->k > mostTerms || hasSizesOnDevice(*gemm))
    return false;
  int64_t rows = operand == 0 ? gemm->m : gemm->n;
  return !block || ((*block)[1] >= gemm->k &&
                    ((*block)[0] >= rows ||
                     rows % std::max<int64_t>((*block)[0], 1) == 0));
}

ElementType Problem::dequantizedType(size_t operand) const {
  using enum ElementType;
  ElementType own = storedType(operand),
              other =
                  prologues[1 - operand].cast.value_or(storedType(1 - operand));
  if (bitsOf(own) == 16)
    return own;
  if (isInteger(own) && isInteger(other) && !isPacked(own) &&
      !isPacked(other)) {
    const auto &[a, b] = prologues;
    if (!a.block && !b.block && (a.zeros || b.zeros))
      return I32;
    if (isScaledByRows(*this, 0) && isScaledByRows(*this, 1))
      return F32;
  }
  // Only plain scales can wait for the partial sums.
  const Prologue &prologue = prologues[operand];
  bool scalesSums = prologue.block && !prologue.zeros;
  if (bitsOf(other) == 16)
    return scalesSums && (*prologue.block)[1] % 64 == 0 ? F32 : other;
  return bitsOf(other) > 16 || scalesSums ? F32 : BF16;
}

bool multipliesIntegers(const Problem &problem) {
  return isInteger(problem.multipliedType(0)) &&
         isInteger(problem.multipliedType(1));
}

bool keepsSubnormals(const Problem &problem) {
  const auto *conv = std::get_if<ConvProblem>(&problem.operation);
  bool hasHalves = problem.multipliedType(0) == ElementType::F16 ||
                   problem.multipliedType(1) == ElementType::F16;
  return hasHalves && (problem.keepSubnormals ||
                       (conv && conv->direction != ConvDirection::Forward));
}

bool isVerifiedAsFunction(const Problem &problem) {
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  auto isNarrow = [&](size_t operand) {
    return problem.prologues[operand].blockScales ||
           isPacked(problem.storedType(operand));
  };
  return problem.isQuantized() ||
         (gemm && !gemm->raggedRows.empty() && (isNarrow(0) || isNarrow(1)));
}

bool hasSizesOnDevice(const GemmProblem &gemm) {
  return !gemm.raggedRows.empty() ||
         gemm.deviceSizes != decltype(gemm.deviceSizes)();
}

} // namespace gemcut
