// The flags of Gemcut's own syntax.

#include "gemcut/Harness/Problems/Reading.h"
#include "gemcut/Support/Names.h"

#include <algorithm>

namespace gemcut {
namespace {

using enum ProblemFlag::Scope;

constexpr std::string_view gemms = "gemm grouped-gemm";
constexpr std::string_view contractions = "gemm grouped-gemm conv";

constexpr ProblemFlag flagTable[] = {
    {"m", "M", Size, "Rows of D, or of x", "gemm grouped-gemm layer-norm amax"},
    {"n", "N", Size, "Columns of D, or of x; images of a convolution",
     "gemm grouped-gemm conv layer-norm amax"},
    {"k", "K", Size, "Length of the sum; output channels of all groups",
     contractions},
    {"chain-n", "N", Size, "Multiply the output by a further matrix [.,N]",
     "gemm conv"},
    {"chain-trans-b", "", Size, "That matrix is stored as [N,.]", "gemm conv"},
    {"chain-trans-d", "", Size, "The second GEMM's result is stored transposed",
     "gemm conv"},
    {"type", "TYPE", Type,
     "f16 (default), bf16, f32, e4m3, ...; see `list types`"},
    {"type-b", "TYPE", Type, "Of the second operand, if it differs",
     contractions},
    {"out-type", "TYPE", Type, "Default: --type, but i32 for i8, f16 for fp8"},
    {"keep-subnormals", "", Type,
     "For gradients: gfx90a multiplies f16 as bf16", contractions},
    {"align", "BYTES", Type, "Alignment of every pointer (16)"},
    {"batch", "N", Gemm, "Matrices or sequences; a factor for a suite or list",
     "gemm grouped-gemm attention"},
    {"trans-a", "", Gemm, "A is stored as [k,m]"},
    {"trans-b", "", Gemm, "B is stored as [n,k]"},
    {"lda", "N", Gemm, "Elements from one stored row of A to the next"},
    {"ldb", "N", Gemm, "The same for B"},
    {"ldc", "N", Gemm, "The same for C"},
    {"ldd", "N", Gemm, "The same for D"},
    {"stride-a", "N", Gemm, "Elements from one A to the next; 0 broadcasts"},
    {"stride-b", "N", Gemm, "The same for B"},
    {"stride-c", "N", Gemm, "The same for C"},
    {"stride-d", "N", Gemm, "The same for D"},
    {"alpha", "X", Gemm, "D = alpha A B + beta C (1)"},
    {"beta", "X", Gemm, "With 0, the default, C is not read"},
    {"in-place", "", Gemm, "D holds C on entry"},
    {"ragged", "LIST", Gemm, "Rows of A for each B, read from the device",
     "gemm"},
    {"device-m", "N", Gemm, "The m that is read from the device; --m is room"},
    {"device-n", "N", Gemm, "The same for n"},
    {"device-k", "N", Gemm, "The same for k"},
    {"c", "C", Conv, "Input channels of all groups"},
    {"input", "HxW", Conv, "One to three sizes"},
    {"filter", "HxW", Conv, "As many sizes as --input"},
    {"stride", "HxW", Conv, "One for all dimensions, or one each (1)"},
    {"dilation", "HxW", Conv, "Likewise (1)"},
    {"pad", "HxW", Conv, "Likewise (0); a negative pad crops"},
    {"pad-end", "HxW", Conv, "Default: --pad"},
    {"groups", "G", Conv, "Divides --c and --k (1)"},
    {"dir", "LIST", Conv, "Of fwd (default), bwd-data and bwd-weight; or bwd",
     "conv attention"},
    {"layout", "LAYOUT", Conv, "nhwc (default), nchw, gnhwc, nhwgc, ..."},
    {"in-layout", "LAYOUT", Conv, "Of x alone: a name, or strides n,g,c,h,w"},
    {"filter-layout", "LAYOUT", Conv, "Of w alone; strides are k,g,c,h,w"},
    {"out-layout", "LAYOUT", Conv, "Of y alone; strides are n,g,k,h,w"},
    {"flip", "", Conv, "Mirror the filter"},
    {"transposed", "", Conv, "The sizes describe a transposed convolution"},
    {"output-pad", "HxW", Conv, "Extra output of a transposed convolution"},
    {"heads", "H", Attention, "Of the queries"},
    {"kv-heads", "H", Attention,
     "Of keys and values; divides --heads, the default"},
    {"seq-q", "N", Attention, "Queries"},
    {"seq-k", "N", Attention, "Keys"},
    {"head-dim", "D", Attention, "Of q and k, up to 576"},
    {"head-dim-v", "D", Attention, "Of v and o; default: --head-dim"},
    {"causal", "", Attention, "Hide later keys; the last query sees them all"},
    {"top-left", "", Attention,
     "With --causal: the first query sees the first key"},
    {"window", "W", Attention, "With --causal: a query sees its last W keys"},
    {"scale", "X", Attention, "Default: 1 / sqrt(head-dim)"},
    {"softcap", "X", Attention, "A score s becomes X tanh(s / X)"},
    {"score-scale", "", Attention, "Multiply the scores by a tensor"},
    {"score-bias", "", Attention, "Add a tensor to them"},
    {"lengths", "LIST", Attention,
     "Keys of each sequence, read from the device"},
    {"page-size", "N", Attention, "k and v lie in pages of N keys"},
    {"seq-first", "", Attention, "Tensors are stored as [batch,seq,heads,dim]"},
    {"trans-q", "", Attention, "q is stored as [batch,heads,dim,seq]"},
    {"trans-k", "", Attention, "The same for k"},
    {"trans-v", "", Attention, "The same for v"},
    {"trans-o", "", Attention, "The same for o"},

    {"no-gamma", "", Other, "Do not multiply by gamma", "layer-norm"},
    {"no-beta", "", Other, "Do not add beta", "layer-norm"},
    {"epsilon", "X", Other, "Added to the variance (1e-5)", "layer-norm"},
    {"rows", "LIST", Other, "Of each Khatri-Rao input", "khatri-rao"},
    {"cols", "N", Other, "Of all of them", "khatri-rao"},
    {"cast-a", "TYPE", Prologue, "Round the first operand to this type"},
    {"cast-b", "TYPE", Prologue, "The same for the second"},
    {"prescale-a", "", Prologue, "Multiply it by a scalar before the cast"},
    {"prescale-b", "", Prologue, "The same for the second"},
    {"block-scale-a", "", Prologue, "An E8M0 scale for each 32 along k", gemms},
    {"block-scale-b", "", Prologue, "The same for the second", gemms},
    {"zero-a", "", Prologue, "Subtract zero points, shaped like --scale-a",
     "gemm conv"},
    {"zero-b", "", Prologue, "The same for the second", "gemm conv"},
    {"constant-b", "", Prologue, "B, or the filter, is packed once and reused"},
    {"alpha-vec", "", Fused, "Multiply the sum by a value for each feature"},
    {"scale-a", "SHAPE", Fused,
     "By a scalar, a vector by row, or blocks of RxK"},
    {"scale-b", "SHAPE", Fused,
     "By a scalar, a vector by feature, or blocks of RxK"},
    {"scale-c", "", Fused, "Multiply C by a scalar too", gemms},
    {"bias", "", Fused, "Add a value for each feature"},
    {"bias-type", "TYPE", Fused, "f16 or bf16, in place of f32"},
    {"residual", "", Fused, "Add a tensor like the output"},
    {"activation", "NAME", Fused,
     "relu, gelu, gelu-erf, swish (silu) or clamp"},
    {"clamp", "LO,HI", Fused, "The bounds of --activation clamp"},
    {"gradient", "", Fused, "Multiply by the slope of relu or gelu at aux"},
    {"scale-d", "", Fused, "Multiply the result by a scalar"},
    {"aux", "", Fused, "Also write the value before the activation"},
    {"scale-aux", "", Fused, "Multiply that by a scalar"},
    {"aux-type", "TYPE", Fused, "Default: the output's"},
    {"amax", "", Fused, "Also write the result's largest magnitude"},
    {"bias-grad", "a|b|d", Fused, "Also write the sums of A, B or the result"},
    {"split-k", "N", Kernel, "Slices of the sum; 0 lets the compiler choose",
     "gemm grouped-gemm conv attention"},
    {"max-workspace", "BYTES", Kernel, "A cap; takes KiB, MiB and GiB"},
    {"schedule", "FIELDS", Kernel, "Override the cost model's choice"},
    {"sizes", "LIST", Kernel,
     "Values for the ? in an MLIR function's arguments"},
};

} // namespace

bool ProblemFlag::appliesTo(std::string_view operation) const {
  if (!operations.empty())
    return isOneOf(operation, operations);
  if (scope == Scope::Type || scope == Scope::Kernel)
    return true;
  if (scope == Scope::Conv)
    return operation == "conv";
  if (scope == Scope::Attention)
    return operation == "attention";
  return isOneOf(operation, scope == Scope::Gemm ? gemms : contractions);
}

std::span<const ProblemFlag> problemFlags() { return flagTable; }

const ProblemFlag *findFlag(std::string_view name, std::string_view operation) {
  for (const ProblemFlag &flag : flagTable)
    if (flag.name == name && flag.appliesTo(operation))
      return &flag;
  return nullptr;
}

bool isOperation(std::string_view word) {
  return std::ranges::count(operationNames, word) > 0;
}

} // namespace gemcut
