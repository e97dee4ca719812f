// Gemcut's own gemm and conv syntax.

#include "Validate.h"
#include "gemcut/Problems/Layouts.h"
#include "gemcut/Problems/Operands.h"
#include "gemcut/Problems/Reading.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

using enum ProblemFlag::Scope;

constexpr ProblemFlag flagTable[] = {
    {"n", "N", Both, "Columns of D; images of a convolution"},
    {"k", "K", Both, "Length of the sum; output channels of all groups"},
    {"type", "TYPE", Both, "f16 (default), bf16, f32, tf32, f64 or i8"},
    {"out-type", "TYPE", Both, "Default: --type, but i32 for i8"},
    {"align", "BYTES", Both, "Alignment of every pointer (16)"},
    {"alpha-vec", "", Fused, "Multiply the sum by a value for each feature"},
    {"scale-a", "SHAPE", Fused, "Multiply it by a scalar, or a vector by row"},
    {"scale-b", "SHAPE", Fused, "By a scalar, or a vector by feature"},
    {"bias", "", Fused, "Add a value for each feature"},
    {"residual", "", Fused, "Add a tensor like the output"},
    {"activation", "NAME", Fused, "relu, gelu, gelu-erf, swish or clamp"},
    {"clamp", "LO,HI", Fused, "The bounds of --activation clamp"},
    {"gradient", "", Fused, "Multiply by the slope of relu or gelu at aux"},
    {"scale-d", "", Fused, "Multiply the result by a scalar"},
    {"m", "M", Gemm, "Rows of D"},
    {"batch", "N", Gemm, "Matrices; a factor for a suite or shape list"},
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
    {"scale-c", "", Gemm, "Multiply C by a scalar too"},
    {"in-place", "", Gemm, "D holds C on entry"},
    {"c", "C", Conv, "Input channels of all groups"},
    {"input", "HxW", Conv, "One to three sizes"},
    {"filter", "HxW", Conv, "As many sizes as --input"},
    {"stride", "HxW", Conv, "One for all dimensions, or one each (1)"},
    {"dilation", "HxW", Conv, "Likewise (1)"},
    {"pad", "HxW", Conv, "Likewise (0); a negative pad crops"},
    {"pad-end", "HxW", Conv, "Default: --pad"},
    {"groups", "G", Conv, "Divides --c and --k (1)"},
    {"dir", "LIST", Conv, "Of fwd (default), bwd-data and bwd-weight"},
    {"layout", "LAYOUT", Conv, "nhwc (default), nchw, gnhwc, nhwgc, ..."},
    {"in-layout", "LAYOUT", Conv, "Of x alone: a name, or strides n,g,c,h,w"},
    {"filter-layout", "LAYOUT", Conv, "Of w alone; strides are k,g,c,h,w"},
    {"out-layout", "LAYOUT", Conv, "Of y alone; strides are n,g,k,h,w"},
    {"flip", "", Conv, "Mirror the filter"},
    {"transposed", "", Conv, "The sizes describe a transposed convolution"},
    {"output-pad", "HxW", Conv, "Extra output of a transposed convolution"},
    {"split-k", "N", Kernel, "Slices of the sum; 0 lets the compiler choose"},
    {"max-workspace", "BYTES", Kernel, "A cap; takes KiB, MiB and GiB"},
    {"schedule", "FIELDS", Kernel, "Override the cost model's choice"},
};

ElementType readType(const Flags &flags, std::string_view name,
                     ElementType fallback) {
  std::string text = flags.text(name, toString(fallback));
  if (std::optional<ElementType> type = parseElementType(toLower(text)))
    return *type;
  throwBadInput("--", name, " ", quote(text),
                " is not supported; the types are f16, bf16, f32, tf32, f64, "
                "i8 and i32");
}

int64_t readSize(const Flags &flags, std::string_view name,
                 std::optional<int64_t> fallback = {}) {
  int64_t size = flags.integer(name, fallback);
  if (flags.has(name))
    requireInRange(name, size, 0);
  return size;
}

GemmProblem readGemm(const Flags &flags) {
  GemmProblem gemm;
  gemm.batch = readSize(flags, "batch", 1);
  gemm.m = readSize(flags, "m");
  gemm.n = readSize(flags, "n");
  gemm.k = readSize(flags, "k");
  gemm.transA = flags.isOn("trans-a");
  gemm.transB = flags.isOn("trans-b");
  gemm.alpha = flags.real("alpha", 1);
  gemm.beta = flags.real("beta", 0);
  gemm.inPlace = flags.isOn("in-place");
  for (const GemmMatrix &matrix : matricesOf(gemm)) {
    MatrixLayout &layout = gemm.*matrix.layout;
    layout.leading =
        readSize(flags, concat("ld", matrix.letter), matrix.shape.columns);
    layout.batchStride = readSize(flags, concat("stride-", matrix.letter),
                                  matrix.packedBatchStride(layout.leading));
  }
  if (gemm.inPlace &&
      ((flags.has("ldc") && gemm.c.leading != gemm.d.leading) ||
       (flags.has("stride-c") && gemm.c.batchStride != gemm.d.batchStride)))
    throwBadInput("--in-place needs --ldc and --stride-c to equal --ldd and "
                  "--stride-d");
  if (gemm.inPlace || gemm.beta == 0)
    gemm.c = gemm.d;
  return gemm;
}

/// A single number is repeated `rank` times.
std::vector<int64_t> readSizes(const Flags &flags, std::string_view name,
                               size_t rank = 1,
                               std::optional<std::string_view> fallback = {}) {
  std::string text = flags.text(name, fallback);
  std::vector<int64_t> sizes;
  for (std::string_view piece : splitAt(text, "xX")) {
    std::optional<int64_t> size = parseInteger(piece);
    if (!size)
      throwBadInput("--", name, " takes 64-bit whole numbers such as 3 or 3x3",
                    ", not ", quote(text));
    sizes.push_back(*size);
  }
  if (sizes.size() == 1)
    sizes.assign(rank, sizes[0]);
  return sizes;
}

ConvDirection readDirection(std::string_view text) {
  using enum ConvDirection;
  for (ConvDirection direction : {Forward, BackwardData, BackwardWeight})
    if (toLower(trimSpace(text)) == toString(direction))
      return direction;
  throwBadInput("--dir takes fwd, bwd-data or bwd-weight, not ", quote(text));
}

/// Restates a transposed convolution as the convolution whose data gradient it
/// is: input and output trade places.
void untranspose(ConvProblem &conv, const std::vector<int64_t> &outputPad) {
  validateRanges(conv);
  if (outputPad.size() != conv.input.size())
    throwBadInput("output-pad has ", outputPad.size(),
                  " dimensions, but input has ", conv.input.size());
  std::swap(conv.c, conv.k);
  for (size_t i = 0; i < conv.input.size(); ++i) {
    requireInRange("output-pad", outputPad[i], 0);
    int64_t spread = saturatingProduct(conv.input[i] - 1, conv.stride[i]);
    requireInRange("input times stride", spread, 0);
    conv.input[i] = spread + windowOf(conv, i) - conv.padBegin[i] -
                    conv.padEnd[i] + outputPad[i];
    requireInRange("the transposed convolution's output", conv.input[i], 1);
    // Whole strides of extra output would otherwise add windows.
    conv.padEnd[i] -= outputPad[i] / conv.stride[i] * conv.stride[i];
  }
  if (conv.direction == ConvDirection::Forward)
    conv.direction = ConvDirection::BackwardData;
  else if (conv.direction == ConvDirection::BackwardData)
    conv.direction = ConvDirection::Forward;
}

ConvProblem readConv(const Flags &flags, ConvDirection direction) {
  ConvProblem conv;
  conv.direction = direction;
  conv.n = flags.integer("n", 1);
  conv.c = flags.integer("c");
  conv.k = flags.integer("k");
  conv.groups = flags.integer("groups", 1);
  conv.input = readSizes(flags, "input");
  conv.filter = readSizes(flags, "filter");
  size_t rank = conv.input.size();
  conv.stride = readSizes(flags, "stride", rank, "1");
  conv.dilation = readSizes(flags, "dilation", rank, "1");
  conv.padBegin = readSizes(flags, "pad", rank, "0");
  conv.padEnd = readSizes(flags, "pad-end", rank, flags.text("pad", "0"));
  conv.flip = flags.isOn("flip");

  std::string_view xFlag = "in-layout", yFlag = "out-layout";
  if (flags.isOn("transposed")) {
    untranspose(conv, readSizes(flags, "output-pad", rank, "0"));
    std::swap(xFlag, yFlag);
  } else if (flags.has("output-pad")) {
    throwBadInput("--output-pad needs --transposed");
  }
  validateShape(conv);

  std::string layout = flags.text("layout", "nhwc");
  conv.x = parseConvLayout(conv, ConvTensor::X, flags.text(xFlag, layout));
  conv.w =
      parseConvLayout(conv, ConvTensor::W, flags.text("filter-layout", layout));
  conv.y = parseConvLayout(conv, ConvTensor::Y, flags.text(yFlag, layout));
  return conv;
}

/// One of an enumeration's values up to `last`, by name; by default the first.
template <typename Enum>
Enum readChoice(const Flags &flags, std::string_view name, Enum last) {
  std::string text = flags.text(name, toString(Enum()));
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(last); ++i)
    if (names.emplace_back(toString(static_cast<Enum>(i))) == toLower(text))
      return static_cast<Enum>(i);
  throwBadInput("--", name, " takes one of ", joinWords(names, ", "), ", not ",
                quote(text));
}

Epilogue readEpilogue(const Flags &flags) {
  Epilogue epilogue = {
      .bias = flags.isOn("bias"),
      .alphaVector = flags.isOn("alpha-vec"),
      .scaleA = readChoice(flags, "scale-a", ScaleShape::Vector),
      .scaleB = readChoice(flags, "scale-b", ScaleShape::Vector),
      .scaleC = flags.isOn("scale-c"),
      .scaleD = flags.isOn("scale-d"),
      .residual = flags.isOn("residual"),
      .activation = readChoice(flags, "activation", Activation::Clamp),
      .gradient = flags.isOn("gradient")};
  if (flags.has("clamp") != (epilogue.activation == Activation::Clamp))
    throwBadInput("--activation clamp and --clamp LO,HI need each other");
  if (!flags.has("clamp"))
    return epilogue;
  std::string text = flags.text("clamp");
  std::vector<std::string_view> bounds = splitAt(text, ",");
  std::optional<double> low = parseReal(trimSpace(bounds.front()));
  std::optional<double> high = parseReal(trimSpace(bounds.back()));
  if (bounds.size() != 2 || !low || !high)
    throwBadInput("--clamp takes two numbers such as 0,6, not ", quote(text));
  epilogue.clampLow = *low;
  epilogue.clampHigh = *high;
  return epilogue;
}

uint64_t readBytes(const Flags &flags, std::string_view name) {
  std::string text = flags.text(name);
  size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::optional<int64_t> count = parseInteger(text.substr(0, digits));
  int64_t scale = 1;
  for (std::string_view unit : {"", "kib", "mib", "gib"}) {
    if (count && toLower(text.substr(digits)) == unit)
      return saturatingProduct(*count, scale);
    scale *= 1024;
  }
  throwBadInput("--", name, " takes bytes, such as 0, 4096 or 32MiB, not ",
                quote(text));
}

void refuseForeignFlags(std::string_view operation, const Flags &flags) {
  for (const auto &entry : flags.all())
    if (std::ranges::none_of(flagTable, [&](const ProblemFlag &flag) {
          return flag.name == entry.first && flag.appliesTo(operation);
        }))
      throwBadInput(operation, " has no flag ", quote("--" + entry.first));
}

} // namespace

bool ProblemFlag::appliesTo(std::string_view operation) const {
  return scope != (operation == "gemm" ? Conv : Gemm);
}

std::span<const ProblemFlag> problemFlags() { return flagTable; }

void applyKernelFlags(const Flags &flags, Request &request) {
  if (request.splitK == 0)
    request.splitK = readSize(flags, "split-k", 0);
  if (!request.maxWorkspaceBytes && flags.has("max-workspace"))
    request.maxWorkspaceBytes = readBytes(flags, "max-workspace");
  if (request.schedule.empty())
    request.schedule = flags.text("schedule", "");
}

std::vector<Request> readProblem(std::string_view operation,
                                 const Flags &flags) {
  refuseForeignFlags(operation, flags);
  Request request;
  applyKernelFlags(flags, request);
  Problem &problem = request.problem;
  problem.type = readType(flags, "type", ElementType::F16);
  problem.outType = readType(flags, "out-type", defaultOutType(problem.type));
  problem.alignment = flags.integer("align", problem.alignment);
  problem.epilogue = readEpilogue(flags);

  std::vector<Request> requests;
  std::string directions = flags.text("dir", "fwd");
  for (std::string_view direction : splitAt(directions, ",")) {
    if (operation == "gemm")
      problem.operation = readGemm(flags);
    else
      problem.operation = readConv(flags, readDirection(direction));
    validate(problem);
    requests.push_back(request);
  }
  return requests;
}

std::string toString(const Request &request) {
  if (!request.refusal.empty())
    return request.refusedText;
  std::string text = toString(request.problem);
  if (request.splitK)
    text += concat(" --split-k ", request.splitK);
  if (request.maxWorkspaceBytes)
    text += concat(" --max-workspace ", *request.maxWorkspaceBytes);
  if (!request.schedule.empty())
    text += concat(" --schedule ", shellWord(request.schedule));
  return text;
}

} // namespace gemcut
