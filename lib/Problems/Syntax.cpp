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
    {"bias", "", Both, "Refused: epilogues are not supported"},
    {"activation", "NAME", Both, "Refused, unless it is none"},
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
  if (flags.isOn("bias"))
    throwBadInput("--bias is not supported");
  if (flags.text("activation", "none") != "none")
    throwBadInput("--activation is not supported");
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
