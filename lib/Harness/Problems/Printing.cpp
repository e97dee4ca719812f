// Problems in Gemcut's own syntax, with every default left out.

#include "Attention.h"
#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Harness/Problems/Reading.h"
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

std::string ifOn(std::string_view name, bool isOn) {
  return isOn ? concat(" --", name) : "";
}

std::string ifSet(std::string_view name, std::optional<ElementType> type) {
  return type ? concat(" --", name, " ", toString(*type)) : "";
}

/// What one GEMM says for a flag. A required flag has no standard.
struct Setting {
  std::string flag, value, standard;
  bool isSwitch = false;
};

/// Every GEMM lists the same flags in the same order.
std::vector<Setting> settingsOf(const GemmProblem &gemm) {
  bool isRagged = !gemm.raggedRows.empty();
  std::vector<Setting> settings = {
      {"m", concat(gemm.m)},
      {"n", concat(gemm.n)},
      {"k", concat(gemm.k)},
      {"batch", concat(gemm.batch), concat(isRagged ? gemm.batch : 1)},
      {"ragged", isRagged ? joinNumbers(gemm.raggedRows, ",") : "none",
       "none"}};
  for (size_t i = 0; i < gemm.deviceSizes.size(); ++i) {
    const std::optional<int64_t> &size = gemm.deviceSizes[i];
    settings.push_back(
        {concat("device-", "mnk"[i]), size ? concat(*size) : "none", "none"});
  }
  settings.push_back({"trans-a", concat(gemm.transA), "0", true});
  settings.push_back({"trans-b", concat(gemm.transB), "0", true});
  for (const GemmMatrix &matrix : matricesOf(gemm)) {
    bool isAbsent = matrix.letter == 'c' && (gemm.inPlace || gemm.beta == 0);
    const MatrixLayout &layout = isAbsent ? gemm.d : gemm.*matrix.layout;
    auto add = [&](const char *prefix, int64_t value, int64_t standard) {
      settings.push_back({concat(prefix, matrix.letter), concat(value),
                          concat(isAbsent ? value : standard)});
    };
    add("ld", layout.leading, matrix.shape.columns);
    add("stride-", layout.batchStride,
        matrix.packedBatchStride(layout.leading));
  }
  settings.push_back({"alpha", concat(gemm.alpha), "1"});
  settings.push_back({"beta", concat(gemm.beta + 0.0), "0"});
  settings.push_back({"in-place", concat(gemm.inPlace), "0", true});
  return settings;
}

/// A flag has one value where that serves all `gemms`, and else a list. The
/// list of m is always whole, since it tells how many there are.
std::string describeGemms(const std::vector<GemmProblem> &gemms) {
  std::vector<std::vector<Setting>> table(gemms.size());
  std::ranges::transform(gemms, table.begin(), settingsOf);
  std::string text;
  for (size_t i = 0; !table.empty() && i < table[0].size(); ++i) {
    std::vector<std::string> values;
    bool isStandard = true;
    for (const std::vector<Setting> &settings : table) {
      values.push_back(settings[i].value);
      isStandard &= settings[i].value == settings[i].standard;
    }
    if (isStandard)
      continue;
    const Setting &setting = table[0][i];
    if (setting.flag != "m" &&
        std::ranges::count(values, values[0]) == std::ssize(values))
      values.resize(1);
    text += " --" + setting.flag;
    if (!setting.isSwitch || values.size() > 1)
      text += (setting.isSwitch ? "=" : " ") + joinWords(values, ",");
  }
  return text;
}

std::string describe(const GemmProblem &gemm) { return describeGemms({gemm}); }

std::string describe(const GroupedGemmProblem &grouped) {
  return describeGemms(grouped.groups);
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
  return concat(" --n ", conv.n, " --c ", conv.c, " --k ", conv.k, " --input ",
                joinNumbers(conv.input, "x"), " --filter ",
                joinNumbers(conv.filter, "x"),
                unlessDefault("stride", perDimension(conv.stride), "1"),
                unlessDefault("dilation", perDimension(conv.dilation), "1"),
                unlessDefault("pad", pad, "0"),
                unlessDefault("pad-end", perDimension(conv.padEnd), pad),
                unlessDefault("groups", conv.groups, 1),
                unlessDefault("dir", toString(conv.direction), "fwd"),
                describeLayouts(conv), ifOn("flip", conv.flip));
}

std::string describe(const LayerNormProblem &norm) {
  return concat(
      " --m ", norm.m, " --n ", norm.n, ifOn("no-gamma", !norm.gamma),
      ifOn("no-beta", !norm.beta),
      unlessDefault("epsilon", norm.epsilon, LayerNormProblem().epsilon));
}

std::string describe(const AmaxProblem &amax) {
  return concat(" --m ", amax.m, " --n ", amax.n);
}

std::string describe(const KhatriRaoProblem &product) {
  return concat(" --rows ", joinNumbers(product.rows, ","), " --cols ",
                product.cols);
}

std::string describe(const Prologue &prologue, char operand) {
  return concat(ifSet(concat("cast-", operand), prologue.cast),
                ifOn(concat("prescale-", operand), prologue.prescale),
                ifOn(concat("block-scale-", operand), prologue.blockScales),
                prologue.block
                    ? concat(" --scale-", operand, " ", (*prologue.block)[0],
                             "x", (*prologue.block)[1])
                    : "",
                ifOn(concat("zero-", operand), prologue.zeros));
}

std::string describe(const Epilogue &epilogue) {
  return concat(
      ifOn("alpha-vec", epilogue.alphaVector),
      unlessDefault("scale-a", toString(epilogue.scaleA), "none"),
      unlessDefault("scale-b", toString(epilogue.scaleB), "none"),
      ifOn("scale-c", epilogue.scaleC), ifOn("bias", epilogue.bias),
      ifSet("bias-type", epilogue.biasType),
      ifOn("residual", epilogue.residual),
      unlessDefault("activation", toString(epilogue.activation), "none"),
      epilogue.activation == Activation::Clamp
          ? concat(" --clamp ", epilogue.clampLow, ",", epilogue.clampHigh)
          : "",
      ifOn("gradient", epilogue.gradient), ifOn("scale-d", epilogue.scaleD),
      ifOn("aux", epilogue.auxOutput), ifOn("scale-aux", epilogue.scaleAux),
      ifSet("aux-type", epilogue.auxType), ifOn("amax", epilogue.amax),
      unlessDefault("bias-grad", toString(epilogue.biasGradient), "none"));
}

} // namespace

std::string toString(const Problem &problem) {
  return concat(
      operationOf(problem),
      std::visit([](const auto &operation) { return describe(operation); },
                 problem.operation),
      describe(problem.prologues[0], 'a'), describe(problem.prologues[1], 'b'),
      ifOn("constant-b", problem.constantB), describe(problem.epilogue),
      " --type ", toString(problem.type),
      unlessDefault("type-b", toString(problem.storedType(1)),
                    toString(problem.type)),
      unlessDefault("out-type", toString(problem.outType),
                    toString(defaultOutType(problem))),
      ifOn("keep-subnormals", problem.keepSubnormals),
      unlessDefault("align", problem.alignment, Problem().alignment));
}

std::string toString(const Request &request) {
  if (!request.refusal.empty())
    return request.refusedText;
  const auto &function = request.function;
  std::string text = !function                   ? toString(request.problem)
                     : function->command.empty() ? shellWord(function->fileName)
                                                 : function->command;
  if (function && function->isOneOfSeveral)
    text += concat(" --only ", shellWord(request.problem.name));
  if (!request.sizes.empty())
    text += concat(" --sizes ", joinNumbers(request.sizes, ","));
  if (request.splitK)
    text += concat(" --split-k ", request.splitK);
  if (request.maxWorkspaceBytes)
    text += concat(" --max-workspace ", *request.maxWorkspaceBytes);
  if (!request.schedule.empty())
    text += concat(" --schedule ", shellWord(request.schedule));
  return text;
}

} // namespace gemcut
