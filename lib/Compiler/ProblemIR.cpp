#include "ProblemIR.h"

#include "EpilogueIR.h"

#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace gemcut {
namespace {

struct NamedTensor {
  StringRef name;
  RankedTensorType type;
  /// Of a convolution: one letter for each dimension.
  std::string layout;
};

struct Dimension {
  char letter;
  int64_t size, stride;
};

/// Starts the function, and returns it with the builder inside.
func::FuncOp startFunction(ImplicitLocOpBuilder &builder, StringRef name,
                           const Problem &problem, ArrayRef<NamedTensor> inputs,
                           const NamedTensor &output) {
  SmallVector<Type> types;
  for (const NamedTensor &input : inputs)
    types.push_back(input.type);
  auto function = func::FuncOp::create(
      builder, name, builder.getFunctionType(types, output.type));
  for (auto [number, input] : llvm::enumerate(inputs))
    function.setArgAttr(number, ir::nameAttrName,
                        builder.getStringAttr(input.name));
  function.setResultAttr(0, ir::nameAttrName,
                         builder.getStringAttr(output.name));
  if (problem.alignment != ir::alignmentOf(function))
    function->setAttr(ir::GemcutDialect::AlignmentAttrHelper::getNameStr(),
                      builder.getI64IntegerAttr(problem.alignment));
  builder.setInsertionPointToStart(function.addEntryBlock());
  return function;
}

bool hasEpilogue(const Problem &problem) {
  return problem.epilogue != Epilogue();
}

/// An epilogue takes the sums unrounded.
RankedTensorType resultTypeOf(const Problem &problem, RankedTensorType output) {
  if (!hasEpilogue(problem))
    return output;
  return RankedTensorType::get(
      output.getShape(),
      ir::getElementType(output.getContext(), sumTypeOf(problem.type)),
      output.getEncoding());
}

Value buildGemm(ImplicitLocOpBuilder &builder, const Problem &problem,
                const GemmProblem &gemm) {
  auto matrix = [&](StringRef name, int64_t rows, int64_t cols, bool transposed,
                    const MatrixLayout &layout, ElementType type) {
    if (transposed)
      std::swap(rows, cols);
    size_t skipped = gemm.batch == 1 ? 1 : 0;
    return NamedTensor{
        name,
        ir::getTensorType(
            ArrayRef<int64_t>{gemm.batch, rows, cols}.drop_front(skipped),
            ArrayRef<int64_t>{layout.batchStride, layout.leading, 1}.drop_front(
                skipped),
            ir::getElementType(builder.getContext(), type))};
  };
  SmallVector<NamedTensor> inputs = {
      matrix("a", gemm.m, gemm.k, gemm.transA, gemm.a, problem.type),
      matrix("b", gemm.k, gemm.n, gemm.transB, gemm.b, problem.type)};
  NamedTensor d = matrix("d", gemm.m, gemm.n, false, gemm.d, problem.outType);
  bool readsC = gemm.beta != 0;
  if (readsC)
    inputs.push_back(gemm.inPlace ? d
                                  : matrix("c", gemm.m, gemm.n, false, gemm.c,
                                           problem.outType));

  func::FuncOp function = startFunction(builder, "gemm", problem, inputs, d);
  auto op = ir::GemmOp::create(builder, resultTypeOf(problem, d.type),
                               function.getArgument(0), function.getArgument(1),
                               /*c=*/Value(), gemm.transA, gemm.transB,
                               APFloat(1.0), APFloat(1.0), /*in_place=*/false,
                               problem.type == ElementType::TF32);
  Value c = readsC ? function.getArgument(2) : Value();
  if (hasEpilogue(problem)) {
    auto rank = static_cast<unsigned>(d.type.getRank());
    return buildEpilogue(builder, problem,
                         {op, c, d.type, {rank - 2}, {rank - 1}});
  }
  op.setAlpha(APFloat(gemm.alpha));
  if (readsC) {
    op.getCMutable().assign(c);
    op.setBeta(APFloat(gemm.beta));
    op.setInPlace(gemm.inPlace);
  }
  return op;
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

Value buildConv(ImplicitLocOpBuilder &builder, const Problem &problem,
                const ConvProblem &conv) {
  auto typeOf = [&](ConvDirection computedIn) {
    return ir::getElementType(builder.getContext(), conv.direction == computedIn
                                                        ? problem.outType
                                                        : problem.type);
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
  func::FuncOp function =
      startFunction(builder, ("conv_" + stringifyDirection(direction)).str(),
                    problem, ArrayRef(tensors).drop_back(), tensors[2]);

  auto unless = [&](const std::vector<int64_t> &values,
                    const std::vector<int64_t> &otherwise) {
    return values == otherwise ? nullptr : builder.getDenseI64ArrayAttr(values);
  };
  std::vector<int64_t> ones(conv.input.size(), 1), zeros(conv.input.size(), 0);
  const NamedTensor &output = tensors[2];
  Value sums = ir::ConvOp::create(
      builder, resultTypeOf(problem, output.type), direction,
      function.getArgument(0), function.getArgument(1), x.layout, w.layout,
      y.layout, unless(conv.stride, ones), unless(conv.dilation, ones),
      unless(conv.padBegin, zeros), unless(conv.padEnd, conv.padBegin),
      conv.groups, conv.flip, problem.type == ElementType::TF32);
  if (!hasEpilogue(problem))
    return sums;
  EpilogueSite site{sums, /*c=*/nullptr, output.type};
  for (char letter : {'g', direction == ir::Direction::Forward ? 'k' : 'c'})
    if (size_t dimension = output.layout.find(letter);
        dimension != std::string::npos)
      site.features.push_back(dimension);
  return buildEpilogue(builder, problem, site);
}

} // namespace

OwningOpRef<ModuleOp> buildModule(MLIRContext &context,
                                  const Problem &problem) {
  validate(problem);
  context.loadDialect<ir::GemcutDialect, func::FuncDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(module->getLoc(), module->getBody());
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  func::ReturnOp::create(
      builder, gemm ? buildGemm(builder, problem, *gemm)
                    : buildConv(builder, problem,
                                std::get<ConvProblem>(problem.operation)));
  return module;
}

} // namespace gemcut
