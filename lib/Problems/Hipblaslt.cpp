// hipBLASLt is column-major. Its D = A B is the row-major D' = B' A', so m and
// n trade places, and so do A and B.

#include "OtherTools.h"

#include "Validate.h"
#include "gemcut/Problems/Layouts.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

constexpr std::string_view refusedSwitches =
    "amaxScaleA amaxScaleB amaxD grouped_gemm swizzleA swizzleB";
constexpr std::string_view otherSwitches =
    "bias_vector scaleAlpha_vector use_e gradient c_equal_d any_stride flush "
    "use_gpu_timer print_kernel_info ulp adaptive";
constexpr std::string_view withValues =
    "lda ldb ldc ldd lde stride_a stride_b stride_c stride_d stride_e transA "
    "transB batch_count batch batch_mode alpha beta alphai betai a_type b_type "
    "c_type d_type compute_type compute_input_typeA compute_input_typeB "
    "scale_type bias_type bias_source bias_stride aux_type activation_type "
    "activation_arg1 activation_arg2 scaleA scaleB scaleC scaleD "
    "initialization rotating workspace api_method algo_method solution_index "
    "requested_solution splitk wgm device skip_slow_solution_ratio";

Flags parseHipblaslt(std::span<const std::string> words) {
  std::vector<FlagSyntax> syntax = {
      {"sizem", true, 'm'},      {"sizen", true, 'n'},    {"sizek", true, 'k'},
      {"precision", true, 'r'},  {"function", true, 'f'}, {"iters", true, 'i'},
      {"cold_iters", true, 'j'}, {"verify", false, 'v'}};
  for (std::string_view names : {refusedSwitches, otherSwitches, withValues})
    for (std::string_view name : splitAt(names, " "))
      syntax.push_back({name, names == withValues});
  // Older logs print these two with no value.
  std::vector<std::string> spelled(words.begin(), words.end());
  for (size_t i = 0; i < words.size(); ++i)
    if ((words[i] == "--scaleC" || words[i] == "--scaleD") &&
        (i + 1 == words.size() || words[i + 1].starts_with('-')))
      spelled[i] += "=1";
  return parseFlags(spelled, syntax, "hipblaslt-bench");
}

[[noreturn]] void refuse(std::string_view name, const std::string &value) {
  throwBadInput("hipblaslt-bench's --", name, " ", quote(value),
                " is not supported");
}

void refuseUnsupported(const Flags &flags) {
  for (std::string_view name : splitAt(refusedSwitches, " "))
    if (flags.has(name))
      throwBadInput("hipblaslt-bench's --", name, " is not supported");
  for (const char *name : {"alphai", "betai", "batch_mode", "bias_stride"})
    if (parseReal(flags.text(name, "0")) != 0.0)
      refuse(name, flags.text(name));
  if (flags.text("function", "matmul") != "matmul")
    refuse("function", flags.text("function"));
}

std::string_view typeOf(const Flags &flags, std::string_view name) {
  constexpr std::string_view types[][3] = {
      {"f16", "f16_r", "h"}, {"bf16", "bf16_r", "bf16_r"},
      {"f32", "f32_r", "s"}, {"f64", "f64_r", "d"},
      {"i8", "i8_r", "i8"},  {"i32", "i32_r", "i"}};
  if (!flags.has(name))
    name = "precision";
  std::string spelling = flags.text(name, "f16_r");
  for (const auto &[type, full, brief] : types)
    if (spelling == full || spelling == brief)
      return type;
  refuse(name, spelling);
}

std::string_view commonType(const Flags &flags, const char *first,
                            const char *second) {
  std::string_view type = typeOf(flags, first);
  if (type != typeOf(flags, second))
    throwBadInput("hipblaslt-bench's --", first, " and --", second,
                  " differ, which is not supported");
  return type;
}

std::string_view inputTypeOf(const Flags &flags) {
  std::string_view type = commonType(flags, "a_type", "b_type");
  for (const char *name : {"compute_input_typeA", "compute_input_typeB"})
    if (flags.has(name) && typeOf(flags, name) != type)
      refuse(name, flags.text(name));
  if (!flags.has("compute_type"))
    return type;
  std::string compute = flags.text("compute_type");
  if (type == "f32" && (compute == "xf32_r" || compute == "x"))
    return "tf32";
  if (typeOf(flags, "compute_type") !=
      toString(sumTypeOf(*parseElementType(type))))
    refuse("compute_type", compute);
  return type;
}

bool isTransposed(const Flags &flags, const char *name) {
  std::string letter = toLower(flags.text(name, "n"));
  if (letter != "n" && letter != "t" && letter != "c")
    throwBadInput("--", name, " takes N, T or C, not ",
                  quote(flags.text(name)));
  return letter != "n";
}

std::string_view scaleShapeOf(const Flags &flags, const char *name) {
  std::string mode = flags.text(name, "0");
  if (mode == "1" || mode == "s")
    return "scalar";
  if (mode == "2" || mode == "v")
    return "vector";
  if (mode != "0")
    refuse(name, mode);
  return "none";
}

bool hasScalar(const Flags &flags, const char *name) {
  std::string mode = flags.text(name, "0");
  if (mode != "0" && mode != "1")
    refuse(name, mode);
  return mode == "1";
}

void translateActivation(const Flags &flags, Flags &gemm) {
  std::string activation = flags.text("activation_type", "none");
  if (!std::ranges::count(splitAt("none relu gelu swish clamp", " "),
                          activation))
    refuse("activation_type", activation);
  gemm.set("activation", activation);
  std::vector<std::string> bounds;
  for (auto [name, standard] :
       {std::pair("activation_arg1", "0"), {"activation_arg2", "inf"}}) {
    bounds.push_back(flags.text(name, standard));
    if (activation != "clamp" && activation != "none" &&
        parseReal(bounds.back()) != parseReal(standard))
      refuse(name, bounds.back());
  }
  if (activation == "clamp")
    gemm.set("clamp", joinWords(bounds, ","));
}

/// E is Gemcut's aux, which is an input with D's type and layout.
void translateGradient(const Flags &flags, const GemmProblem &shape,
                       Flags &gemm) {
  if (!flags.has("gradient")) {
    if (flags.has("use_e"))
      throwBadInput("hipblaslt-bench's --use_e is supported only with "
                    "--gradient");
    return;
  }
  if (flags.has("bias_vector"))
    throwBadInput("hipblaslt-bench's --gradient with --bias_vector is a bias "
                  "gradient, which is not supported");
  if (flags.has("aux_type") &&
      typeOf(flags, "aux_type") != gemm.text("out-type"))
    refuse("aux_type", flags.text("aux_type"));
  int64_t leading = std::max(flags.integer("lde", 0), shape.n);
  bool likeD = leading == gemm.integer("ldd");
  if (likeD && shape.batch > 1) {
    int64_t packed = saturatingProduct(leading, shape.m);
    int64_t stride = std::max(flags.integer("stride_e", packed),
                              flags.has("any_stride") ? 0 : packed);
    likeD = stride == gemm.integer("stride-d", packed);
  }
  if (!likeD)
    throwBadInput("hipblaslt-bench's --lde and --stride_e must equal --ldd and "
                  "--stride_d");
  gemm.set("gradient");
}

/// Their rows are Gemcut's features, so their vectors need no turning.
void translateEpilogue(const Flags &flags, const GemmProblem &shape,
                       Flags &gemm) {
  gemm.set("bias", concat(flags.has("bias_vector")));
  gemm.set("alpha-vec", concat(flags.has("scaleAlpha_vector")));
  gemm.set("scale-a", scaleShapeOf(flags, "scaleB"));
  gemm.set("scale-b", scaleShapeOf(flags, "scaleA"));
  gemm.set("scale-c",
           concat(hasScalar(flags, "scaleC") && flags.real("beta", 0) != 0));
  gemm.set("scale-d", concat(hasScalar(flags, "scaleD")));
  translateActivation(flags, gemm);
  translateGradient(flags, shape, gemm);
}

} // namespace

Flags translateHipblaslt(std::span<const std::string> words) {
  Flags flags = parseHipblaslt(words);
  Flags gemm;
  gemm.set("type", inputTypeOf(flags));
  gemm.set("out-type", commonType(flags, "c_type", "d_type"));
  refuseUnsupported(flags);

  auto size = [&](std::string_view name, int64_t fallback) {
    int64_t value = flags.integer(name, fallback);
    requireInRange(concat("--", name), value, 0);
    return value;
  };
  GemmProblem shape;
  shape.batch = size("batch_count", size("batch", 1));
  shape.m = size("sizen", 128);
  shape.n = size("sizem", 128);
  shape.k = size("sizek", 128);
  shape.transA = isTransposed(flags, "transB");
  shape.transB = isTransposed(flags, "transA");
  bool inPlace = flags.has("c_equal_d");

  for (const GemmMatrix &matrix : matricesOf(shape)) {
    char theirs =
        std::string_view(inPlace ? "bacc" : "bacd")[matrix.letter - 'a'];
    // hipblaslt-bench raises values that are too small.
    int64_t leading =
        std::max(size(concat("ld", theirs), 0), matrix.shape.columns);
    gemm.set(concat("ld", matrix.letter), concat(leading));
    int64_t packed = matrix.packedBatchStride(leading);
    std::string strideName = concat("stride_", theirs);
    if (shape.batch > 1 && flags.has(strideName))
      gemm.set(concat("stride-", matrix.letter),
               concat(std::max(size(strideName, 0),
                               flags.has("any_stride") ? 0 : packed)));
  }
  gemm.set("batch", concat(shape.batch));
  gemm.set("m", concat(shape.m));
  gemm.set("n", concat(shape.n));
  gemm.set("k", concat(shape.k));
  gemm.set("trans-a", concat(shape.transA));
  gemm.set("trans-b", concat(shape.transB));
  gemm.set("in-place", concat(inPlace));
  gemm.set("alpha", flags.text("alpha", "1"));
  gemm.set("beta", flags.text("beta", "0"));
  translateEpilogue(flags, shape, gemm);
  return gemm;
}

} // namespace gemcut
