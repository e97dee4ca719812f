#include "gemcut/Problems/Problem.h"

#include "Validate.h"
#include "gemcut/Problems/Layouts.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

/// A flag with its value, or nothing where that is the default.
template <typename Value>
std::string unlessDefault(std::string_view name, const Value &value,
                          const std::type_identity_t<Value> &standard) {
  return value == standard ? "" : concat(" --", name, " ", value);
}

/// One number where it serves every dimension.
std::string perDimension(const std::vector<int64_t> &values) {
  if (!values.empty() &&
      std::ranges::count(values, values[0]) == std::ssize(values))
    return concat(values[0]);
  return joinNumbers(values, "x");
}

std::string describe(const GemmProblem &gemm) {
  std::string text =
      concat("gemm --m ", gemm.m, " --n ", gemm.n, " --k ", gemm.k,
             unlessDefault("batch", gemm.batch, 1),
             gemm.transA ? " --trans-a" : "", gemm.transB ? " --trans-b" : "");
  for (const GemmMatrix &matrix : matricesOf(gemm)) {
    const MatrixLayout &layout = gemm.*matrix.layout;
    if (matrix.letter == 'c' && (gemm.inPlace || gemm.beta == 0))
      continue;
    text += unlessDefault(concat("ld", matrix.letter), layout.leading,
                          matrix.shape.columns);
    text += unlessDefault(concat("stride-", matrix.letter), layout.batchStride,
                          matrix.packedBatchStride(layout.leading));
  }
  return concat(text, unlessDefault("alpha", gemm.alpha, 1),
                unlessDefault("beta", gemm.beta, 0),
                gemm.inPlace ? " --in-place" : "");
}

std::string describeLayouts(const ConvProblem &conv) {
  for (std::string name : {"nhwc", "nchw", "gnhwc"})
    if (conv.x == parseConvLayout(conv, ConvTensor::X, name) &&
        conv.w == parseConvLayout(conv, ConvTensor::W, name) &&
        conv.y == parseConvLayout(conv, ConvTensor::Y, name))
      return unlessDefault("layout", name, "nhwc");
  auto flag = [&](const char *name, ConvTensor tensor) {
    return unlessDefault(name, describeConvLayout(conv, tensor), "nhwc");
  };
  return concat(flag("in-layout", ConvTensor::X),
                flag("filter-layout", ConvTensor::W),
                flag("out-layout", ConvTensor::Y));
}

std::string describe(const ConvProblem &conv) {
  std::string pad = perDimension(conv.padBegin);
  return concat("conv --n ", conv.n, " --c ", conv.c, " --k ", conv.k,
                " --input ", joinNumbers(conv.input, "x"), " --filter ",
                joinNumbers(conv.filter, "x"),
                unlessDefault("stride", perDimension(conv.stride), "1"),
                unlessDefault("dilation", perDimension(conv.dilation), "1"),
                unlessDefault("pad", pad, "0"),
                unlessDefault("pad-end", perDimension(conv.padEnd), pad),
                unlessDefault("groups", conv.groups, 1),
                unlessDefault("dir", toString(conv.direction), "fwd"),
                describeLayouts(conv), conv.flip ? " --flip" : "");
}

std::string describe(const Epilogue &epilogue) {
  return concat(
      epilogue.alphaVector ? " --alpha-vec" : "",
      unlessDefault("scale-a", toString(epilogue.scaleA), "none"),
      unlessDefault("scale-b", toString(epilogue.scaleB), "none"),
      epilogue.scaleC ? " --scale-c" : "", epilogue.bias ? " --bias" : "",
      epilogue.residual ? " --residual" : "",
      unlessDefault("activation", toString(epilogue.activation), "none"),
      epilogue.activation == Activation::Clamp
          ? concat(" --clamp ", epilogue.clampLow, ",", epilogue.clampHigh)
          : "",
      epilogue.gradient ? " --gradient" : "",
      epilogue.scaleD ? " --scale-d" : "");
}

} // namespace

std::vector<int64_t> ConvProblem::output() const {
  std::vector<int64_t> sizes;
  for (size_t i = 0; i < input.size(); ++i) {
    int64_t room = input[i] + padBegin[i] + padEnd[i] - windowOf(*this, i);
    sizes.push_back(room < 0 ? 0 : room / stride[i] + 1);
  }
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
  return type == ElementType::I8 || type == ElementType::TF32 ? sumTypeOf(type)
                                                              : type;
}

std::string toString(const Problem &problem) {
  return concat(
      std::visit([](const auto &operation) { return describe(operation); },
                 problem.operation),
      describe(problem.epilogue), " --type ", toString(problem.type),
      unlessDefault("out-type", toString(problem.outType),
                    toString(defaultOutType(problem.type))),
      unlessDefault("align", problem.alignment, Problem().alignment));
}

} // namespace gemcut
