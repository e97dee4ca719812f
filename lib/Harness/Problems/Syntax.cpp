// Gemcut's own syntax, from flags to problems.

#include "Attention.h"
#include "Chain.h"
#include "Validate.h"
#include "gemcut/Harness/Problems/Layouts.h"
#include "gemcut/Harness/Problems/Operands.h"
#include "gemcut/Harness/Problems/Reading.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/Text.h"

#include <algorithm>

namespace gemcut {
namespace {

std::optional<ElementType> readType(const Flags &flags, std::string_view name) {
  if (!flags.has(name))
    return std::nullopt;
  std::string text = toLower(flags.text(name));
  if (std::optional<ElementType> type = parseElementType(text))
    return type;
  std::vector<std::string> names;
  for (ElementType type : allElementTypes())
    names.emplace_back(toString(type));
  throwUnknown("type", text, names);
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
  gemm.raggedRows = flags.integers("ragged");
  std::optional<int64_t> allRows;
  for (int64_t rows : gemm.raggedRows) {
    requireInRange("a batch's ragged rows", rows, 0, INT32_MAX);
    allRows = allRows.value_or(0) + rows;
  }
  gemm.batch =
      readSize(flags, "batch", allRows ? std::ssize(gemm.raggedRows) : 1);
  gemm.m = readSize(flags, "m", allRows);
  gemm.n = readSize(flags, "n");
  gemm.k = readSize(flags, "k");
  for (size_t i = 0; i < gemm.deviceSizes.size(); ++i)
    if (std::string name = concat("device-", "mnk"[i]);
        flags.text(name, "none") != "none")
      gemm.deviceSizes[i] = flags.integer(name);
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

/// Each flag of a GEMM has one value for all groups, or one for each.
GroupedGemmProblem readGroups(const Flags &flags) {
  using enum ProblemFlag::Scope;
  std::map<std::string_view, std::vector<std::string>> lists;
  size_t count = 1;
  for (const ProblemFlag &flag : problemFlags())
    if ((flag.scope == Size || flag.scope == Gemm) && flags.has(flag.name))
      count =
          std::max(count, (lists[flag.name] = flags.list(flag.name)).size());
  requireInRange("the number of groups", static_cast<int64_t>(count), 1,
                 mostGroups);

  GroupedGemmProblem grouped;
  for (size_t i = 0; i < count; ++i) {
    Flags group;
    for (const auto &[name, values] : lists) {
      if (values.size() != 1 && values.size() != count)
        throwBadInput("--", name, " has ", values.size(),
                      " values, but there are ", count, " groups");
      group.set(name, values[i % values.size()]);
    }
    grouped.groups.push_back(readGemm(group));
  }
  return grouped;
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
    conv.input[i] = spread + dimensionOf(conv, i).window() - conv.padBegin[i] -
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

decltype(Problem::operation) readOperation(std::string_view operation,
                                           const Flags &flags,
                                           std::string_view direction) {
  if (operation == "attention")
    return readAttention(flags, direction);
  if (operation == "gemm")
    return readGemm(flags);
  if (operation == "conv")
    return readConv(flags, readDirection(direction));
  if (operation == "grouped-gemm")
    return readGroups(flags);
  if (operation == "layer-norm")
    return LayerNormProblem{flags.integer("m"), flags.integer("n"),
                            !flags.isOn("no-gamma"), !flags.isOn("no-beta"),
                            flags.real("epsilon", LayerNormProblem().epsilon)};
  if (operation == "amax")
    return AmaxProblem{flags.integer("m"), flags.integer("n")};
  if (!flags.has("rows"))
    throwBadInput("--rows is required");
  return KhatriRaoProblem{flags.integers("rows"), flags.integer("cols")};
}

/// Nothing for the scales that the epilogue applies.
std::optional<std::array<int64_t, 2>> readBlock(const Flags &flags,
                                                char operand) {
  std::string name = concat("scale-", operand),
              text = toLower(flags.text(name, ""));
  if (text.find_first_of("0123456789") == std::string::npos)
    return std::nullopt;
  std::vector<std::string_view> sides = splitAt(text, "x");
  std::optional<int64_t> rows = parseInteger(sides[0]),
                         depth = parseInteger(sides.back());
  if (sides.size() != 2 || !rows || !depth)
    throwBadInput("--", name,
                  " takes scalar, vector, or a block such as 1x128, not ",
                  quote(text));
  return std::array{*rows, *depth};
}

Prologue readPrologue(const Flags &flags, char operand) {
  return {.cast = readType(flags, concat("cast-", operand)),
          .prescale = flags.isOn(concat("prescale-", operand)),
          .blockScales = flags.isOn(concat("block-scale-", operand)),
          .block = readBlock(flags, operand),
          .zeros = flags.isOn(concat("zero-", operand))};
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
                quote(text), suggestionFor(text, names));
}

Epilogue readEpilogue(const Flags &flags) {
  auto scale = [&](char operand) {
    return readBlock(flags, operand)
               ? ScaleShape::None
               : readChoice(flags, concat("scale-", operand),
                            ScaleShape::Vector);
  };
  Epilogue epilogue = {
      .bias = flags.isOn("bias"),
      .alphaVector = flags.isOn("alpha-vec"),
      .scaleA = scale('a'),
      .scaleB = scale('b'),
      .scaleC = flags.isOn("scale-c"),
      .scaleD = flags.isOn("scale-d"),
      .residual = flags.isOn("residual"),
      .activation =
          flags.has("activation") && flags.text("activation") == "silu"
              ? Activation::Swish
              : readChoice(flags, "activation", Activation::Clamp),
      .gradient = flags.isOn("gradient"),
      .auxOutput = flags.isOn("aux"),
      .scaleAux = flags.isOn("scale-aux"),
      .auxType = readType(flags, "aux-type"),
      .amax = flags.isOn("amax"),
      .biasGradient = readChoice(flags, "bias-grad", BiasGradient::D),
      .biasType = readType(flags, "bias-type")};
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

} // namespace

void applyKernelFlags(const Flags &flags, Request &request) {
  if (request.splitK == 0 && findFlag("split-k", operationOf(request.problem)))
    request.splitK = readSize(flags, "split-k", 0);
  if (!request.maxWorkspaceBytes && flags.has("max-workspace"))
    request.maxWorkspaceBytes = readBytes(flags, "max-workspace");
  if (request.schedule.empty())
    request.schedule = flags.text("schedule", "");
  if (request.sizes.empty())
    request.sizes = flags.integers("sizes");
  if (!request.sizes.empty() && !request.function)
    throwBadInput(
        "--sizes applies only to an MLIR function with dynamic sizes");
}

std::vector<Request> readProblem(std::string_view operation,
                                 const Flags &flags) {
  for (const auto &entry : flags.all())
    if (!findFlag(entry.first, operation))
      throwBadInput(operation, " has no flag ", quote("--" + entry.first));
  Request request;
  Problem &problem = request.problem;
  problem.type = readType(flags, "type").value_or(problem.type);
  if (std::optional<ElementType> second = readType(flags, "type-b");
      second != problem.type)
    problem.secondType = second;
  problem.prologues = {readPrologue(flags, 'a'), readPrologue(flags, 'b')};
  problem.constantB = flags.isOn("constant-b");
  problem.outType =
      readType(flags, "out-type").value_or(defaultOutType(problem));
  problem.alignment = flags.integer("align", problem.alignment);
  problem.epilogue = readEpilogue(flags);
  if (problem.epilogue.biasType == epilogueTypeOf(problem))
    problem.epilogue.biasType.reset();

  std::vector<Request> requests;
  std::string directions = flags.text("dir", "fwd");
  for (std::string_view direction : splitAt(directions, ",")) {
    problem.operation = readOperation(operation, flags, direction);
    // This gradient is restated as a forward convolution.
    problem.keepSubnormals =
        flags.isOn("keep-subnormals") ||
        (flags.isOn("transposed") && problem.type == ElementType::F16 &&
         readDirection(direction) == ConvDirection::BackwardData);
    validate(problem);
    applyKernelFlags(flags, request);
    if (std::ranges::count(requests, problem, &Request::problem))
      throwBadInput("--dir lists ", quote(direction), " twice");
    requests.push_back(request);
  }
  for (Request &each : requests)
    applyChainFlags(flags, each);
  return requests;
}

} // namespace gemcut
