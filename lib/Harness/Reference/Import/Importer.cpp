// Functions, constants, elementwise ops and the tensor dialect.

#include "Importer.h"

#include "Harness/Reference/Formats.h"
#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/DynamicSizes.h"
#include "gemcut/Harness/ProblemIR/Modules.h"
#include "gemcut/Harness/ProblemIR/ProblemIR.h"
#include "gemcut/Harness/Reference/Import.h"
#include "gemcut/Support/TargetName.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace gemcut::verify {

/// Empty if it is not known.
static std::string placeOf(Operation *op) {
  auto at = op->getLoc()->findInstanceOf<FileLineColLoc>();
  return at ? concat(at.getFilename().str(), ":", at.getLine(), ":",
                     at.getColumn())
            : "";
}

void refuse(Operation *op, const std::string &reason) {
  std::string place = placeOf(op);
  throwBadInput(place, place.empty() ? "" : ": ",
                "the reference cannot evaluate '",
                op->getName().getStringRef().str(), "'",
                reason.empty() ? "" : ": ", reason);
}

Indices shapeOf(Value value) {
  auto type = dyn_cast<ShapedType>(value.getType());
  return type ? type.getShape().vec() : Indices();
}

std::optional<ElementType> bufferTypeOf(Type type) {
  using enum ElementType;
  type = getElementTypeOrSelf(type);
  for (ElementType known : {Bool, U16, U32, U64})
    if (type == ir::getElementType(type.getContext(), known))
      return known;
  return ir::isStoredType(type) ? std::optional(ir::elementTypeOf(type))
                                : std::nullopt;
}

Read along(const Read &tensor, ArrayRef<size_t> chosen, size_t count) {
  std::vector<Coordinate> indices;
  for (size_t loop : chosen)
    indices.push_back(Coordinate::of(loop, count));
  return tensor.at(indices, count);
}

Read Importer::toFloat(const Read &read, Type type, const Indices &loops) {
  uint32_t bits = integerBitsOf(type);
  ScalarOp op = bits == 1 || getElementTypeOrSelf(type).isUnsignedInteger()
                    ? ScalarOp::FromUnsigned
                    : ScalarOp::FromSigned;
  return bits ? graph.apply({op, {bits}}, {read}, loops) : read;
}

Read Importer::fromFloat(const Read &read, Type type, const Indices &loops) {
  uint32_t bits = integerBitsOf(type);
  return bits ? graph.apply({ScalarOp::ToWrapped, {}, bits}, {read}, loops)
              : read;
}

Read Importer::saturated(const Read &read, Type type, const Indices &loops,
                         double relativeSlack) {
  Scalar rounding =
      integerBitsOf(type) ? Scalar{.rounds = true} : roundingTo(type);
  rounding.grid = gridOf(ir::elementTypeOf(type));
  rounding.relativeSlack = relativeSlack;
  return fromFloat(graph.apply(rounding, {read}, loops), type, loops);
}

Read Importer::asMultiplied(const Read &read, Type type, const Indices &loops,
                            const Problem &problem) {
  bool meetsFlush = type.isF16() && flushesHalves;
  Scalar scalar = {.op = ScalarOp::MayRound, .grid = gridOf(ElementType::BF16)};
  if (problem.type == ElementType::TF32) {
    scalar.grid = gridOf(ElementType::F32);
    scalar.grid.epsilon *= 0x1p13;
    scalar.grid.leastSpacing *= 0x1p13;
  } else if (!meetsFlush) {
    return toFloat(read, type, loops);
  } else if (!keepsSubnormals(problem)) {
    scalar.op = ScalarOp::MayFlush;
  }
  return graph.apply(scalar, {read}, loops);
}

namespace {

Indices constantsOf(Operation *op, ArrayRef<OpFoldResult> numbers) {
  auto constants = getConstantIntValues(numbers);
  if (!constants)
    refuse(op, "its offsets and sizes are not constants");
  return {constants->begin(), constants->end()};
}

/// The indices of a slice that has `rank` dimensions, where `dropped` are zero.
std::vector<Coordinate> withDropped(const llvm::SmallBitVector &dropped,
                                    size_t rank) {
  std::vector<Coordinate> indices(dropped.size(), {0, Indices(rank)});
  for (size_t i = 0, kept = 0; i < dropped.size(); ++i)
    if (!dropped[i])
      indices[i].steps[kept++] = 1;
  return indices;
}

Read extractSlice(const Importer &known, tensor::ExtractSliceOp op) {
  size_t rank = op.getType().getRank();
  std::vector<Coordinate> indices = withDropped(op.getDroppedDims(), rank);
  for (auto [index, offset, stride] :
       llvm::zip(indices, constantsOf(op, op.getMixedOffsets()),
                 constantsOf(op, op.getMixedStrides()))) {
    index.start = offset;
    for (int64_t &step : index.steps)
      step *= stride;
  }
  return known[op.getSource()].at(indices, rank);
}

Read insertSlice(Importer &known, tensor::InsertSliceOp op) {
  Indices shape = shapeOf(op), steps = constantsOf(op, op.getMixedStrides());
  if (llvm::is_contained(steps, 0))
    refuse(op, "it has a stride of zero");
  llvm::SmallBitVector dropped = op.getDroppedDims();
  std::vector<Coordinate> kept;
  for (size_t i = 0; i < shape.size(); ++i)
    if (!dropped[i])
      kept.push_back(Coordinate::of(i, shape.size()));
  return known.graph.place(known[op.getSource()].at(kept, shape.size()),
                           constantsOf(op, op.getMixedSizes()),
                           known[op.getDest()], shape,
                           constantsOf(op, op.getMixedOffsets()), steps);
}

Read pad(Importer &known, tensor::PadOp op) {
  Attribute padding;
  Value value = op.getConstantPaddingValue();
  if (!value || !matchPattern(value, m_Constant(&padding)))
    refuse(op, "its padding is not a constant");
  return known.graph.place(known[op.getSource()], shapeOf(op.getSource()),
                           known.graph.constant(numberOf(padding)), shapeOf(op),
                           constantsOf(op, op.getMixedLowPad()));
}

Read concatenate(Importer &known, tensor::ConcatOp op) {
  Read whole = known.graph.constant({});
  Indices starts(op.getRank());
  for (Value part : op.getInputs()) {
    whole = known.graph.place(known[part], shapeOf(part), whole, shapeOf(op),
                              starts);
    starts[op.getDim()] += shapeOf(part)[op.getDim()];
  }
  return whole;
}

Read constant(Importer &known, arith::ConstantOp op) {
  Graph &graph = known.graph;
  if (isa<FloatAttr, IntegerAttr>(op.getValue()))
    return graph.constant(numberOf(op.getValue()));
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(op.getValue());
  if (dense && dense.isSplat())
    return graph.constant(numberOf(dense.getSplatValue<Attribute>()));
  auto resource = dyn_cast<DenseResourceElementsAttr>(op.getValue());
  if (!dense && !resource)
    refuse(op);
  Node node = {Node::Kind::Constant, shapeOf(op)};
  std::optional<ElementType> type = bufferTypeOf(op.getType());
  // A double does not hold every i64.
  if (resource && type == ElementType::I64 &&
      resource.getData().size() ==
          8 * static_cast<size_t>(resource.getNumElements()))
    dense = cast<DenseIntOrFPElementsAttr>(DenseElementsAttr::getFromRawBuffer(
        resource.getType(), resource.getData()));
  if (dense && (!type || isPacked(*type) || integerBitsOf(op.getType()))) {
    for (Attribute element : dense.getValues<Attribute>())
      node.values.push_back(numberOf(element));
    return graph.add(std::move(node));
  }
  auto bytes =
      std::as_bytes(std::span(dense ? dense.getRawData() : resource.getData()));
  if (!type || isPacked(*type) ||
      std::ssize(bytes) != bytesFor(*type, llvm::product_of(node.shape)))
    refuse(op);
  node.stored =
      std::make_shared<StoredTensor>(StoredTensor{{bytes.begin(), bytes.end()},
                                                  storageOf(*type),
                                                  rowMajorStrides(node.shape)});
  return known.fromFloat(graph.add(std::move(node)), op.getType(), shapeOf(op));
}

Read dequantize(Importer &known, ir::DequantizeOp op) {
  Indices shape = shapeOf(op);
  size_t rank = shape.size();
  auto spread = [&](Value tensor) {
    Indices blocks = shapeOf(tensor), whole = blocks, loops = blocks;
    whole[rank - 2] *= op.getBlock()[0];
    whole[rank - 1] *= op.getBlock()[1];
    loops.insert(loops.end() - 1, op.getBlock()[0]);
    loops.push_back(op.getBlock()[1]);
    // A block that is larger than its matrix needs no more elements than that.
    for (size_t i : {0, 1})
      if (blocks[rank - 2 + i] == 1)
        whole[rank - 2 + i] = loops[rank - 1 + 2 * i] =
            shape[rank - 2 + (op.getTransposed() ? 1 - i : i)];
    SmallVector<size_t> chosen = llvm::to_vector(llvm::seq(rank));
    chosen.back() = rank;
    Read read = known.graph.reshape(
        along(known.toFloat(known[tensor], tensor.getType(), blocks), chosen,
              rank + 2),
        loops, whole);
    chosen.back() = rank - 1;
    if (op.getTransposed())
      std::swap(chosen[rank - 2], chosen[rank - 1]);
    return along(read, chosen, rank);
  };
  Read value =
      known.toFloat(known[op.getCodes()], op.getCodes().getType(), shape);
  Type result = op.getType().getElementType();
  auto inSingles = [&](ScalarOp kind, Value operand) {
    Scalar step = result.isInteger()
                      ? Scalar()
                      : roundingTo(Float32Type::get(op.getContext()));
    step.op = kind;
    // Scales may go to partial sums, which rounds elsewhere.
    step.relativeSlack = result.isF32() ? 0x1p-24 : 0;
    value = known.graph.apply(step, {value, spread(operand)}, shape);
  };
  if (Value zeros = op.getZeros())
    inSingles(ScalarOp::Subtract, zeros);
  if (result.isInteger())
    return known.fromFloat(value, op.getType(), shape);
  if (Value scales = op.getScales())
    inSingles(ScalarOp::Multiply, scales);
  return known.graph.apply(roundingTo(result), {value}, shape);
}

/// As a product with a matrix that has a one where an index names a row.
Read gather(Importer &known, ir::GatherOp op) {
  using enum ScalarOp;
  Graph &graph = known.graph;
  Indices shape = shapeOf(op), picks = shapeOf(op.getIndices());
  int64_t rows = shapeOf(op.getSource())[0];
  // The result's row and column, its term, and the source's row.
  Indices loops = {shape[0], shape[1], picks.size() == 2 ? picks[1] : 1, rows};
  auto real = [&](Value tensor, ArrayRef<size_t> chosen, size_t count) {
    Indices own = shapeOf(tensor);
    return along(known.toFloat(known[tensor], tensor.getType(), own),
                 chosen.take_front(own.size()), count);
  };
  Node numbers = {Node::Kind::Constant, {rows}};
  for (int64_t row : llvm::seq(rows))
    numbers.values.push_back({static_cast<double>(row)});
  Read distance = graph.apply(
      {Subtract},
      {real(op.getIndices(), {0, 2}, 4), along(graph.add(numbers), {3}, 4)},
      loops);
  Read one = graph.constant({1}), zero = graph.constant({});
  Read isNamed = graph.apply(
      {Maximum},
      {graph.apply({Subtract}, {one, graph.apply({Abs}, {distance}, loops)},
                   loops),
       zero},
      loops);
  Read picked = graph.reduce({Add}, {isNamed, real(op.getSource(), {3, 1}, 4)},
                             zero, loops, 1, 0);
  loops.pop_back();
  Value weights = op.getWeights();
  Type sum = ir::accumulatorTypeOf(
      op.getSource().getType(), (weights ? weights : op.getSource()).getType());
  return known.saturated(
      graph.reduce({Add}, {picked, weights ? real(weights, {0, 2}, 3) : one},
                   zero, loops, 1, sum.isInteger() ? 0 : roundoffOf(sum)),
      op.getType().getElementType(), shape);
}

Read elementwise(Importer &known, Operation *op) {
  if (!op->hasTrait<OpTrait::Elementwise>())
    refuse(op);
  Indices shape = shapeOf(op->getResult(0));
  Reads operands;
  for (Value operand : op->getOperands())
    operands.push_back(isa<ShapedType>(operand.getType())
                           ? known[operand]
                           : known.everywhere(operand, shape.size()));
  return known.graph.apply(scalarOf(op), operands, shape);
}

/// The argument whose storage `result` may have taken.
std::optional<size_t> updatedBy(Value result) {
  Value init;
  if (auto gemm = result.getDefiningOp<ir::GemmOp>())
    init = gemm.getInPlace() ? gemm.getC() : Value();
  else if (auto op = result.getDefiningOp<DestinationStyleOpInterface>())
    init = op.getTiedOpOperand(cast<OpResult>(result))->get();
  if (init && init.getDefiningOp<ir::GemmOp>())
    return updatedBy(init);
  if (auto argument = dyn_cast_if_present<BlockArgument>(init))
    return argument.getArgNumber();
  return std::nullopt;
}

/// As torch-mlir does. A kernel rounds only its result.
bool spellsNarrowGelu(Operation *op) {
  auto start = m_Op<math::ErfOp>(
      m_Op<arith::DivFOp>(matchers::m_Any(), m_Op<math::SqrtOp>(m_Constant())));
  bool isFound = false;
  op->walk([&](math::ErfOp step) {
    isFound |= (step.getType().isF16() || step.getType().isBF16()) &&
               matchPattern(step.getOperation(), start);
  });
  return isFound;
}

Operand operandOf(Operation *function, Value tensor, bool isOutput) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || !bufferTypeOf(type))
    refuse(function, "no buffer holds one of its arguments or results");
  Operand operand = {.type = bufferTypeOf(type).value(),
                     .isOutput = isOutput,
                     .groupAxis = SIZE_MAX};
  for (auto [size, stride] : llvm::zip(type.getShape(), ir::stridesOf(type)))
    operand.axes.push_back({size, stride.staticValue()});
  return operand;
}

} // namespace

Reads Importer::import(Operation *op) {
  if (op->getName().getDialectNamespace() == "linalg")
    return importLinalg(op);
  if (isa<ir::AttentionOp, ir::AttentionBackwardOp>(op))
    return importAttention(op);
  if (std::optional<Problem> problem = describeOp(op))
    return importGemcut(op, *problem);
  if (op->getNumResults() != 1)
    refuse(op);
  return {
      TypeSwitch<Operation *, Read>(op)
          .Case([&](arith::ConstantOp each) { return constant(*this, each); })
          .Case([&](ir::DequantizeOp each) { return dequantize(*this, each); })
          .Case([&](ir::GatherOp each) { return gather(*this, each); })
          .Case([&](tensor::EmptyOp) { return graph.constant({}); })
          .Case([&](ir::SizeOp each) {
            return graph.constant(
                {std::bit_cast<double>(each.getValue().staticValue())});
          })
          .Case<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                tensor::ReshapeOp, tensor::CastOp>([&](auto) {
            Value source = op->getOperand(0);
            return graph.reshape(values.at(source), shapeOf(source),
                                 shapeOf(op->getResult(0)));
          })
          .Case([&](tensor::ExtractSliceOp each) {
            return extractSlice(*this, each);
          })
          .Case([&](tensor::InsertSliceOp each) {
            return insertSlice(*this, each);
          })
          .Case([&](tensor::PadOp each) { return pad(*this, each); })
          .Case([&](tensor::ConcatOp each) { return concatenate(*this, each); })
          .Default([&](auto) { return elementwise(*this, op); })};
}

} // namespace gemcut::verify

namespace gemcut {

static verify::Graph importGraph(std::string_view source,
                                 std::string_view fileName,
                                 std::string_view target,
                                 std::span<const int64_t> sizes,
                                 std::vector<int64_t> raggedRows = {}) {
  using namespace verify;
  Workbench bench;
  OwningOpRef<ModuleOp> module = bench.parseFunction(source, fileName);
  auto function = cast<func::FuncOp>(module->front());
  if (!function.getBody().hasOneBlock())
    refuse(function, "its body is not one block");
  if (hasDynamicTypes(function))
    bench.check(fixSizes(function, {sizes.data(), sizes.size()}));

  Importer importer;
  importer.raggedRows = std::move(raggedRows);
  importer.flushesHalves = chipOf(target) == "gfx90a";
  Graph &graph = importer.graph;
  for (Value argument : function.getArguments()) {
    Indices shape = shapeOf(argument);
    Read read = graph.add({.kind = Node::Kind::Argument,
                           .shape = shape,
                           .argument = graph.arguments.size()});
    graph.arguments.push_back(
        {operandOf(function, argument, /*isOutput=*/false)});
    importer.values[argument] =
        importer.fromFloat(read, argument.getType(), shape);
  }
  DenseSet<Operation *> inAttention = findAttentionOps(function.front());
  for (Operation &op : function.front().without_terminator()) {
    // Sizes are fixed by now, so a reshape's type says all that its shape does.
    if (llvm::all_of(op.getUses(), [](OpOperand &use) {
          return isa<tensor::ReshapeOp>(use.getOwner()) &&
                 use.getOperandNumber() == 1;
        }))
      continue;
    if (!ir::hasStaticShapes(&op))
      refuse(&op, "its sizes are not known");
    mayNarrowWeights(importer, &op, inAttention);
    size_t first = graph.nodes.size();
    for (auto [result, read] :
         llvm::zip_equal(op.getResults(), importer.import(&op))) {
      importer.values[result] = read;
      std::optional<ElementType> type = bufferTypeOf(result.getType());
      if (read.node >= first && type && !integerBitsOf(result.getType()) &&
          !isPacked(*type))
        graph.tensors.push_back(
            {read.node, *type,
             concat(op.getName().getStringRef().str(), " at ", placeOf(&op))});
    }
    if (inAttention.contains(&op) || spellsNarrowGelu(&op))
      llvm::for_each(llvm::drop_begin(graph.nodes, first), keepDigits);
  }
  for (Value result : function.front().getTerminator()->getOperands())
    graph.results.push_back(
        {operandOf(function, result, /*isOutput=*/true),
         importer.toFloat(importer[result], result.getType(), shapeOf(result)),
         updatedBy(result)});
  for (auto [argument, values] : llvm::zip_equal(
           graph.arguments, sourcesOf(function, importer.flushesHalves)))
    argument.source = values;
  return std::move(graph);
}

FunctionGraph importFunction(std::string_view source, std::string_view fileName,
                             std::string_view target,
                             std::span<const int64_t> sizes) {
  return std::make_shared<verify::Graph>(
      importGraph(source, fileName, target, sizes));
}

FunctionGraph importRequest(const Request &request, std::string_view target,
                            std::span<const int64_t> sizes) {
  if (request.function)
    return importFunction(request.function->source, request.function->fileName,
                          target, sizes);
  const Problem &problem = request.problem;
  if (!isVerifiedAsFunction(problem))
    return nullptr;
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  std::vector<int64_t> rows = gemm ? gemm->raggedRows : std::vector<int64_t>();
  verify::Graph graph =
      importGraph(toMlir(problem), toString(problem), target, {}, rows);
  if (!rows.empty())
    for (verify::Graph::Result &result : graph.results)
      result.written.emplace(result.operand).axes[0].size = llvm::sum_of(rows);
  return std::make_shared<verify::Graph>(std::move(graph));
}

} // namespace gemcut
