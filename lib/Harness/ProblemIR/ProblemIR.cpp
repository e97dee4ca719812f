#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Dialect/Gemcut/Transforms/ScoreFunction.h"

#include "EpilogueIR.h"

#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"
#include "gemcut/Harness/ProblemIR/Modules.h"
#include "gemcut/Harness/Problems/Operands.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;

namespace gemcut {
namespace {

struct NamedTensor {
  StringRef name;
  RankedTensorType type;
  /// One letter for each dimension.
  std::string layout;
};

struct Dimension {
  char letter;
  int64_t size, stride;
};

bool hasEpilogue(const Problem &problem) {
  return problem.epilogue != Epilogue();
}

bool multipliesTf32(const Problem &problem) {
  return problem.multipliedType(0) == ElementType::TF32;
}

/// An epilogue takes the accumulators unrounded.
RankedTensorType resultTypeOf(const Problem &problem, RankedTensorType output) {
  if (!hasEpilogue(problem))
    return output;
  return output.clone(ir::getElementType(
      output.getContext(),
      accumulatorTypeOf(problem.multipliedType(0), problem.multipliedType(1))));
}

/// The operand on `side` 0 or 1 as it is multiplied.
Value castOperand(FunctionWriter &writer, const Problem &problem, size_t side,
                  Value stored) {
  const Prologue &prologue = problem.prologues[side];
  if (!prologue.cast)
    return stored;
  Type single = writer.builder.getF32Type(),
       narrow = writer.typeOf(*prologue.cast);
  auto type = cast<RankedTensorType>(stored.getType());
  Generic generic(writer.builder, type.getRank());
  Real x = generic.read(stored, single);
  if (prologue.prescale)
    x.value = (x * generic.read(
                       writer.addInput(side == 0 ? "prescale_a" : "prescale_b",
                                       RankedTensorType::get({}, single)),
                       single, {}))
                  .value;
  generic.write(x.as(narrow), type.clone(narrow));
  return generic.finish()[0];
}

/// The same for a GEMM's quantised operand.
Value dequantize(FunctionWriter &writer, const Problem &problem, size_t side,
                 Value codes, bool isTransposed) {
  auto type = cast<RankedTensorType>(codes.getType());
  std::vector<Operand> operands = operandsOf(problem);
  auto find = [&](const std::string &name) -> const Operand & {
    return *std::ranges::find(operands, name, &Operand::name);
  };
  auto add = [&](const std::string &name) {
    const Operand &operand = find(name);
    ir::Integers shape =
        llvm::map_to_vector<8>(operand.axes, std::mem_fn(&Axis::size));
    return writer.addInput(
        name, RankedTensorType::get(ArrayRef(shape).take_back(type.getRank()),
                                    writer.typeOf(operand.type)));
  };
  const Prologue &prologue = problem.prologues[side];
  Value scales, zeros;
  std::string letter(1, "ab"[side]);
  std::array<int64_t, 2> block = {1, 1};
  if (prologue.block) {
    block = *prologue.block;
    scales = add("scale_" + letter);
    zeros = prologue.zeros ? add("zero_" + letter) : Value();
  } else if (prologue.zeros) {
    // All batches share them, as they do the epilogue's scales.
    const Operand &operand = find("zero_" + letter);
    block = {problem.hasVectorOfZeros(side) ? 1 : largestBlockSide,
             largestBlockSide};
    const auto &gemm = std::get<GemmProblem>(problem.operation);
    ir::Integers shape = {
        gemm.batch,
        llvm::divideCeilSigned(side == 0 ? gemm.m : gemm.n, block[0]),
        llvm::divideCeilSigned(gemm.k, block[1])};
    zeros = writer.addInput(
        operand.name,
        ir::getTensorType(ArrayRef(shape).take_back(type.getRank()),
                          ArrayRef<int64_t>{0, 1, 1}.take_back(type.getRank()),
                          writer.typeOf(operand.type)));
  }
  return ir::DequantizeOp::create(
      writer.builder, type.clone(writer.typeOf(problem.dequantizedType(side))),
      codes, scales, zeros, block, isTransposed);
}

/// The same for a convolution's. A vector of zero points runs along the
/// dimensions `features`.
Value subtractZeros(FunctionWriter &writer, size_t side, Value codes,
                    ArrayRef<unsigned> features) {
  auto type = cast<RankedTensorType>(codes.getType());
  auto shape = llvm::map_to_vector(
      features, [&](unsigned dimension) { return type.getDimSize(dimension); });
  Value zeros =
      writer.addInput(side == 0 ? "zero_a" : "zero_b",
                      RankedTensorType::get(shape, type.getElementType()));
  Type wide = writer.builder.getI32Type();
  Generic generic(writer.builder, type.getRank());
  Value code = generic.read(codes, wide).value,
        zero = generic.read(zeros, wide, features).value;
  generic.write(arith::SubIOp::create(writer.builder, code, zero),
                type.clone(wide));
  return generic.finish()[0];
}

void write(FunctionWriter &writer, const Problem &problem,
           const GemmProblem &gemm, bool grouped = false) {
  ImplicitLocOpBuilder &builder = writer.builder;
  bool ragged = !gemm.raggedRows.empty();
  auto matrix = [&](int64_t rows, int64_t cols, bool transposed,
                    const MatrixLayout &layout, ElementType type,
                    bool isSecond = false) {
    if (transposed)
      std::swap(rows, cols);
    size_t skipped = (ragged ? isSecond : gemm.batch != 1) ? 0 : 1;
    return ir::getTensorType(
        ArrayRef<int64_t>{gemm.batch, rows, cols}.drop_front(skipped),
        ArrayRef<int64_t>{layout.batchStride, layout.leading, 1}.drop_front(
            skipped),
        writer.typeOf(type));
  };
  std::array<Value, 2> stored = {
      writer.addInput(
          "a", matrix(gemm.m, gemm.k, gemm.transA, gemm.a, problem.type)),
      writer.addInput("b", matrix(gemm.k, gemm.n, gemm.transB, gemm.b,
                                  problem.storedType(1), /*isSecond=*/true))};
  RankedTensorType d = matrix(gemm.m, gemm.n, false, gemm.d, problem.outType);
  Value c;
  if (gemm.beta != 0)
    c = gemm.inPlace ? writer.addInput("d", d)
                     : writer.addInput("c", matrix(gemm.m, gemm.n, false,
                                                   gemm.c, problem.outType));

  std::array<Value, 2> operands, scales;
  for (size_t side : {0, 1}) {
    operands[side] = problem.isQuantized(side)
                         ? dequantize(writer, problem, side, stored[side],
                                      side == 0 ? gemm.transA : !gemm.transB)
                         : castOperand(writer, problem, side, stored[side]);
    int64_t rows = side == 0 ? gemm.m : gemm.n, blocks = gemm.k / scaleBlock;
    if (problem.prologues[side].blockScales)
      scales[side] = writer.addInput(
          side == 0 ? "block_scale_a" : "block_scale_b",
          RankedTensorType::get(
              ArrayRef<int64_t>{gemm.batch, rows, blocks}.take_back(
                  cast<ShapedType>(stored[side].getType()).getRank()),
              writer.typeOf(ElementType::E8M0)));
  }
  ir::Limits limits = ragged ? ir::Limits::Ragged : ir::Limits::None;
  for (auto [size, bit] :
       llvm::zip(gemm.deviceSizes,
                 std::array{ir::Limits::M, ir::Limits::N, ir::Limits::K}))
    limits = size ? limits | bit : limits;
  Value sizes;
  if (hasSizesOnDevice(gemm))
    sizes = writer.addInput(
        "sizes",
        RankedTensorType::get({ragged ? gemm.batch : 3}, builder.getI32Type()));

  auto op = ir::GemmOp::create(
      builder, resultTypeOf(problem, d), operands[0], operands[1],
      /*c=*/Value(), scales[0], scales[1], sizes, gemm.transA, gemm.transB,
      APFloat(1.0), APFloat(1.0), /*in_place=*/false, multipliesTf32(problem),
      limits, grouped, problem.keepSubnormals);
  if (hasEpilogue(problem)) {
    // The epilogue applies any other alpha.
    if (gemm.alpha == 0)
      op.setAlpha(APFloat(0.0));
    auto rank = static_cast<unsigned>(d.getRank());
    return writeEpilogue(writer, problem,
                         {"d", op, c, d, {rank - 2}, {rank - 1}, stored});
  }
  op.setAlpha(APFloat(gemm.alpha));
  if (c) {
    op.getCMutable().assign(c);
    op.setBeta(APFloat(gemm.beta));
    op.setInPlace(gemm.inPlace);
  }
  writer.addOutput("d", op);
}

void write(FunctionWriter &writer, const Problem &problem,
           const GroupedGemmProblem &grouped) {
  // Groups with nothing to multiply come last, so as not to part the others.
  std::vector<Problem> members = membersOf(problem);
  for (bool multiplies : {true, false}) {
    for (auto [number, gemm] : llvm::enumerate(grouped.groups)) {
      bool hasProducts =
          gemm.alpha != 0 && std::min({gemm.batch, gemm.m, gemm.n, gemm.k}) > 0;
      if (hasProducts != multiplies)
        continue;
      writer.suffix = std::to_string(number);
      write(writer, members[number], gemm, multiplies);
    }
  }
}

/// For operations whose operands are all packed.
template <typename Create>
void writePacked(FunctionWriter &writer, const Problem &problem,
                 Create create) {
  SmallVector<Value> inputs;
  SmallVector<Type> results;
  SmallVector<std::string> names;
  for (const Operand &operand : operandsOf(problem)) {
    auto type = RankedTensorType::get(
        llvm::map_to_vector(operand.axes, std::mem_fn(&Axis::size)),
        writer.typeOf(operand.type));
    if (!operand.isOutput) {
      inputs.push_back(writer.addInput(operand.name, type));
      continue;
    }
    results.push_back(type);
    names.push_back(operand.name);
  }
  // The ops give their main output first.
  std::rotate(results.begin(), results.end() - 1, results.end());
  std::rotate(names.begin(), names.end() - 1, names.end());
  Operation *op = create(results, inputs);
  for (auto [name, result] : llvm::zip(names, op->getResults()))
    writer.addOutput(name, result);
}

void write(FunctionWriter &writer, const Problem &problem,
           const LayerNormProblem &norm) {
  writePacked(writer, problem, [&](TypeRange results, ArrayRef<Value> inputs) {
    return ir::LayerNormOp::create(
        writer.builder, results, inputs[0], norm.gamma ? inputs[1] : Value(),
        norm.beta ? inputs.back() : Value(), APFloat(norm.epsilon));
  });
}

void write(FunctionWriter &writer, const Problem &problem,
           const AmaxProblem &) {
  writePacked(writer, problem, [&](TypeRange results, ValueRange inputs) {
    return ir::AmaxOp::create(writer.builder, results, inputs);
  });
}

void write(FunctionWriter &writer, const Problem &problem,
           const KhatriRaoProblem &) {
  writePacked(writer, problem, [&](TypeRange results, ValueRange inputs) {
    return ir::KhatriRaoOp::create(writer.builder, results[0], inputs);
  });
}

template <typename Op>
void describeScores(Op op, const AttentionProblem &attention) {
  ImplicitLocOpBuilder builder(op.getLoc(), op.getContext());
  if (attention.scale)
    op.setScale(APFloat(*attention.scale));
  if (attention.softcap)
    op.setSoftcap(APFloat(*attention.softcap));
  if (attention.causal)
    op.setCausal(attention.topLeft ? ir::Causal::TopLeft
                                   : ir::Causal::BottomRight);
  if (attention.window > 0)
    op.setWindow(attention.window);
  if (op.getScoreOperands().empty())
    return;
  ValueRange arguments =
      startScore(builder, op.getScore(), op.getScoreOperands().getTypes());
  auto widened = [&](Value element) -> Real {
    return {builder, convertScalar(builder, element, builder.getF32Type())};
  };
  Value score = arguments[ir::AttendOp::ScoreArgument];
  if (attention.scoreScale)
    score =
        (widened(score) * widened(arguments[ir::AttendOp::FirstElement])).value;
  if (attention.scoreBias)
    score = (widened(score) + widened(arguments.back())).value;
  ir::YieldOp::create(builder, score);
}

void write(FunctionWriter &writer, const Problem &problem,
           const AttentionProblem &attention) {
  llvm::StringMap<Value> in;
  llvm::StringMap<Type> out;
  SmallVector<Value> scoreOperands;
  for (const Operand &operand : operandsOf(problem)) {
    RankedTensorType type = ir::getTensorType(
        llvm::map_to_vector(operand.axes, std::mem_fn(&Axis::size)),
        llvm::map_to_vector(operand.axes, std::mem_fn(&Axis::stride)),
        writer.typeOf(operand.type));
    if (operand.isOutput)
      out[operand.name] = type;
    else
      in[operand.name] = writer.addInput(operand.name, type);
    if (operand.name.starts_with("score"))
      scoreOperands.push_back(in[operand.name]);
  }
  auto finish = [&](auto op, std::initializer_list<const char *> names) {
    describeScores(op, attention);
    for (auto [name, result] : llvm::zip(names, op.getResults()))
      writer.addOutput(name, result);
  };
  if (attention.backward)
    return finish(ir::AttentionBackwardOp::create(
                      writer.builder, out["dq"], out["dk"], out["dv"], in["q"],
                      in["k"], in["v"], in["o"], in["lse"], in["do"],
                      scoreOperands, FloatAttr(), FloatAttr(), ir::CausalAttr(),
                      IntegerAttr()),
                  {"dq", "dk", "dv"});
  finish(ir::AttentionOp::create(writer.builder, out["o"], out["lse"], in["q"],
                                 in["k"], in["v"], in.lookup("lengths"),
                                 in.lookup("pages"), scoreOperands, FloatAttr(),
                                 FloatAttr(), ir::CausalAttr(), IntegerAttr()),
         {"o", "lse"});
}

/// `outer` and `channel` are sized per group, and the groups divide `grouped`.
NamedTensor convTensor(StringRef name, Type elementType,
                       const ConvProblem &conv, const ConvLayout &layout,
                       std::pair<char, int64_t> outer,
                       std::pair<char, int64_t> channel, char grouped,
                       ArrayRef<int64_t> sizes) {
  SmallVector<Dimension> dimensions = {
      {outer.first, outer.second, layout.outer}};
  for (auto [letter, size, stride] : llvm::zip(
           StringRef("dhw").take_back(sizes.size()), sizes, layout.spatial))
    dimensions.push_back({letter, size, stride});
  dimensions.push_back({channel.first, channel.second, layout.channel});

  Dimension *within =
      grouped == outer.first ? dimensions.begin() : &dimensions.back();
  if (conv.groups == 1 || layout.group == within->size * within->stride)
    within->size *= conv.groups;
  else
    dimensions.insert(within, {'g', conv.groups, layout.group});

  llvm::stable_sort(dimensions,
                    [](const Dimension &left, const Dimension &right) {
                      return left.stride > right.stride;
                    });
  ir::Integers shape, strides;
  std::string letters;
  for (const Dimension &dimension : dimensions) {
    shape.push_back(dimension.size);
    strides.push_back(dimension.stride);
    letters += dimension.letter;
  }
  return {name, ir::getTensorType(shape, strides, elementType), letters};
}

void write(FunctionWriter &writer, const Problem &problem,
           const ConvProblem &conv) {
  ImplicitLocOpBuilder &builder = writer.builder;
  // Backward-weight's first operand is x, and the op's is y.
  bool swaps = conv.direction == ConvDirection::BackwardWeight;
  auto typeOf = [&](ConvDirection computedIn) {
    bool isSecond = computedIn == (swaps ? ConvDirection::Forward
                                         : ConvDirection::BackwardWeight);
    return writer.typeOf(conv.direction == computedIn
                             ? problem.outType
                             : problem.storedType(isSecond ? 1 : 0));
  };
  std::pair<char, int64_t> n = {'n', conv.n}, c = {'c', conv.c / conv.groups},
                           k = {'k', conv.k / conv.groups};
  NamedTensor x = convTensor("x", typeOf(ConvDirection::BackwardData), conv,
                             conv.x, n, c, 'c', conv.input);
  NamedTensor w = convTensor("w", typeOf(ConvDirection::BackwardWeight), conv,
                             conv.w, k, c, 'k', conv.filter);
  NamedTensor y = convTensor("y", typeOf(ConvDirection::Forward), conv, conv.y,
                             n, k, 'k', conv.output());

  ir::Direction direction = ir::Direction::Forward;
  std::array<NamedTensor, 3> tensors = {x, w, y};
  if (conv.direction == ConvDirection::BackwardData) {
    direction = ir::Direction::BackwardData;
    tensors = {y, w, x};
  } else if (conv.direction == ConvDirection::BackwardWeight) {
    direction = ir::Direction::BackwardWeight;
    tensors = {y, x, w};
  }
  std::array<Value, 2> operands;
  for (size_t i : {0, 1})
    operands[i] = writer.addInput(tensors[i].name, tensors[i].type);
  auto featuresOf = [&](const NamedTensor &tensor) {
    SmallVector<unsigned, 2> features;
    for (char letter : {'g', direction == ir::Direction::Forward ? 'k' : 'c'})
      if (size_t dimension = tensor.layout.find(letter);
          dimension != std::string::npos)
        features.push_back(dimension);
    return features;
  };
  for (size_t i : {0, 1})
    operands[i] =
        problem.prologues[i].zeros
            ? subtractZeros(writer, i, operands[i],
                            problem.hasVectorOfZeros(i)
                                ? featuresOf(tensors[i])
                                : SmallVector<unsigned, 2>())
            : castOperand(writer, problem, swaps ? 1 - i : i, operands[i]);

  auto unless = [&](const std::vector<int64_t> &values,
                    const std::vector<int64_t> &otherwise) {
    return values == otherwise ? nullptr : builder.getDenseI64ArrayAttr(values);
  };
  std::vector<int64_t> ones(conv.input.size(), 1), zeros(conv.input.size(), 0);
  const NamedTensor &output = tensors[2];
  Value accumulators = ir::ConvOp::create(
      builder, resultTypeOf(problem, output.type), direction, operands[0],
      operands[1], x.layout, w.layout, y.layout, unless(conv.stride, ones),
      unless(conv.dilation, ones), unless(conv.padBegin, zeros),
      unless(conv.padEnd, conv.padBegin), conv.groups, conv.flip,
      multipliesTf32(problem), problem.keepSubnormals);
  if (!hasEpilogue(problem))
    return writer.addOutput(output.name, accumulators);
  EpilogueSite site{output.name, accumulators, /*c=*/nullptr, output.type};
  site.features = featuresOf(output);
  writeEpilogue(writer, problem, site);
}

std::string nameOf(const Problem &problem) {
  std::string name(operationOf(problem));
  if (const auto *conv = std::get_if<ConvProblem>(&problem.operation))
    name += "_" + std::string(toString(conv->direction));
  std::ranges::replace(name, '-', '_');
  return name;
}

} // namespace

OwningOpRef<ModuleOp> buildModule(MLIRContext &context,
                                  const Problem &problem) {
  validate(problem);
  context
      .loadDialect<arith::ArithDialect, ir::GemcutDialect, func::FuncDialect>();
  if (hasEpilogue(problem) || problem.prologues != Problem().prologues)
    context.loadDialect<linalg::LinalgDialect, math::MathDialect,
                        tensor::TensorDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  FunctionWriter writer(*module, nameOf(problem), problem.alignment);
  if (problem.constantB)
    writer.constants = {"b",      "w",          "scale_b",
                        "zero_b", "prescale_b", "block_scale_b"};
  std::visit([&](const auto &operation) { write(writer, problem, operation); },
             problem.operation);
  writer.finish();
  return module;
}

std::string toMlir(const Problem &problem) {
  Workbench bench;
  std::string text;
  llvm::raw_string_ostream stream(text);
  // The parser verifies it, and keeps the unknown locations if they are there.
  buildModule(bench.context(), problem)
      ->print(
          stream,
          OpPrintingFlags().assumeVerified().enableDebugInfo().useLocalScope());
  return text;
}

Plan compile(const Problem &problem, const CompileOptions &options) {
  return compileMlir(toMlir(problem), toString(problem), options);
}

std::string emitStage(const Problem &problem, const CompileOptions &options,
                      std::string_view stage) {
  return emitStageMlir(toMlir(problem), toString(problem), options, stage);
}

std::vector<std::string> legalSchedules(const Problem &problem,
                                        const CompileOptions &options) {
  return legalSchedulesMlir(toMlir(problem), toString(problem), options);
}

} // namespace gemcut
