// cuDNN's fused attention engines match a graph that spells out the definition.
// They accept only one order of its operations.

#include "CudnnGraph.h"

#include "gemcut/Harness/Problems/Operands.h"

#include <bit>
#include <cmath>

namespace gemcut::cudnn {
namespace {

using enum PointwiseMode;

struct Tensor {
  std::vector<int64_t> sizes, strides;
  Descriptor descriptor;
};

class AttentionGraph {
public:
  AttentionGraph(const Backend &backend, const Problem &problem,
                 const BufferSets &sets)
      : backend(backend), problem(problem), sets(sets),
        attention(std::get<AttentionProblem>(problem.operation)),
        half(problem.type == ElementType::F16 ? DataType::F16
                                              : DataType::BF16) {}

  void addForward(bool writesLse);
  void addBackward();
  OperationGraph finish() {
    return {
        Descriptor(backend, DescriptorType::Graph)
            .set(Attribute::GraphOperations, operations)
            .set(Attribute::GraphHandle, ValueType::Handle, backend.handle())
            .finalize(),
        ids, scalars, temporaries};
  }

private:
  using Sizes = std::vector<int64_t>;
  enum class Kind : uint8_t { Virtual, InMemory, ByValue };
  Tensor describe(const Sizes &sizes, Sizes strides, DataType type, Kind kind,
                  int64_t id = 0, int64_t alignment = 16);
  Tensor operand(std::string_view name, bool isTransposed = false);
  Tensor intermediate(const Sizes &sizes, DataType type = DataType::F32) {
    return describe(sizes, {}, type, Kind::Virtual);
  }
  /// Of f32, in memory.
  Tensor temporary(const Sizes &sizes);
  template <typename Number>
  Tensor scalar(Number value);
  /// One for each query of each head, with so many columns.
  Sizes byQuery(int64_t columns) const {
    return {attention.batch, attention.heads, attention.seqQ, columns};
  }

  Tensor pointwise(PointwiseMode mode, const std::vector<Tensor> &inputs,
                   const Tensor &result, DataType arithmetic = DataType::F32,
                   std::optional<int64_t> axis = {});
  Tensor pointwise(PointwiseMode mode, const std::vector<Tensor> &inputs) {
    return pointwise(mode, inputs, intermediate(inputs[0].sizes));
  }
  Tensor multiply(const Tensor &left, const Tensor &right,
                  const Tensor &result);
  Tensor reduce(ReductionMode mode, const Tensor &input, const Tensor &result);
  Tensor transpose(const Tensor &input, DataType type);
  Tensor scaled(const Tensor &input);
  Tensor masked(Tensor scores);
  /// The gradient `name` of keys or values, summed over the heads that share
  /// them.
  void addByKey(const Tensor &weights, const Tensor &rows,
                std::string_view name);

  const Backend &backend;
  const Problem &problem;
  const BufferSets &sets;
  const AttentionProblem &attention;
  DataType half;
  std::vector<Descriptor> operations;
  std::vector<int64_t> ids;
  std::map<int64_t, uint32_t> scalars;
  std::map<int64_t, uint64_t> temporaries;
  int64_t lastId = biasId;
};

Tensor AttentionGraph::describe(const Sizes &sizes, Sizes strides,
                                DataType type, Kind kind, int64_t id,
                                int64_t alignment) {
  if (strides.empty())
    strides = {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3],
               1};
  id = id == 0 ? ++lastId : id;
  if (kind != Kind::Virtual && !std::ranges::count(ids, id))
    ids.push_back(id);
  return {sizes, strides,
          Descriptor(backend, DescriptorType::Tensor)
              .set(Attribute::TensorType, ValueType::DataType, type)
              .set(Attribute::TensorSizes, sizes)
              .set(Attribute::TensorStrides, strides)
              .set(Attribute::TensorId, id)
              .set(Attribute::TensorAlignment, alignment)
              .set(Attribute::TensorIsVirtual, ValueType::Boolean,
                   kind == Kind::Virtual)
              .set(Attribute::TensorIsByValue, ValueType::Boolean,
                   kind == Kind::ByValue)
              .finalize()};
}

Tensor AttentionGraph::operand(std::string_view name, bool isTransposed) {
  std::vector<Operand> all = operandsOf(problem);
  std::vector<Axis> axes = std::ranges::find(all, name, &Operand::name)->axes;
  axes.resize(4, {1, 1});
  if (isTransposed)
    std::swap(axes[2], axes[3]);
  Sizes sizes, strides;
  for (const Axis &axis : axes) {
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  OperandSlot slot(sets, name);
  return describe(sizes, strides, name == "lse" ? DataType::F32 : half,
                  Kind::InMemory, static_cast<int64_t>(slot.index) + 1,
                  std::min(slot.alignment, 16U));
}

Tensor AttentionGraph::temporary(const Sizes &sizes) {
  Tensor tensor = describe(sizes, {}, DataType::F32, Kind::InMemory);
  temporaries[lastId] = sizes[0] * tensor.strides[0] * sizeof(float);
  return tensor;
}

template <typename Number>
Tensor AttentionGraph::scalar(Number value) {
  Tensor tensor =
      describe({1, 1, 1, 1}, {},
               std::is_integral_v<Number> ? DataType::I32 : DataType::F32,
               Kind::ByValue);
  scalars[lastId] = std::bit_cast<uint32_t>(value);
  return tensor;
}

Tensor AttentionGraph::pointwise(PointwiseMode mode,
                                 const std::vector<Tensor> &inputs,
                                 const Tensor &result, DataType arithmetic,
                                 std::optional<int64_t> axis) {
  Descriptor function(backend, DescriptorType::Pointwise);
  function.set(Attribute::PointwiseMode, ValueType::PointwiseMode, mode)
      .set(Attribute::PointwiseComputeType, ValueType::DataType, arithmetic);
  if (axis)
    function.set(Attribute::PointwiseAxis, *axis);
  Descriptor operation(backend, DescriptorType::PointwiseOperation);
  operation.set(Attribute::PointwiseFunction, function.finalize())
      .set(Attribute::PointwiseResult, result.descriptor);
  constexpr std::array places = {Attribute::PointwiseFirst,
                                 Attribute::PointwiseSecond,
                                 Attribute::PointwiseThird};
  for (size_t i = 0; i < inputs.size(); ++i)
    operation.set(places.at(i), inputs[i].descriptor);
  operations.push_back(operation.finalize());
  return result;
}

Tensor AttentionGraph::multiply(const Tensor &left, const Tensor &right,
                                const Tensor &result) {
  operations.push_back(Descriptor(backend, DescriptorType::MatmulOperation)
                           .set(Attribute::MatmulLeft, left.descriptor)
                           .set(Attribute::MatmulRight, right.descriptor)
                           .set(Attribute::MatmulResult, result.descriptor)
                           .set(Attribute::MatmulFunction,
                                Descriptor(backend, DescriptorType::Matmul)
                                    .set(Attribute::MatmulComputeType,
                                         ValueType::DataType, DataType::F32)
                                    .finalize())
                           .finalize());
  return result;
}

Tensor AttentionGraph::reduce(ReductionMode mode, const Tensor &input,
                              const Tensor &result) {
  operations.push_back(Descriptor(backend, DescriptorType::ReductionOperation)
                           .set(Attribute::ReductionFunction,
                                Descriptor(backend, DescriptorType::Reduction)
                                    .set(Attribute::ReductionComputeType,
                                         ValueType::DataType, DataType::F32)
                                    .set(Attribute::ReductionMode,
                                         ValueType::ReductionMode, mode)
                                    .finalize())
                           .set(Attribute::ReductionInput, input.descriptor)
                           .set(Attribute::ReductionResult, result.descriptor)
                           .finalize());
  return result;
}

Tensor AttentionGraph::transpose(const Tensor &input, DataType type) {
  Sizes sizes = input.sizes, strides = input.strides;
  std::swap(sizes[2], sizes[3]);
  std::swap(strides[2], strides[3]);
  Tensor result = describe(sizes, strides, type, Kind::Virtual);
  operations.push_back(Descriptor(backend, DescriptorType::ReshapeOperation)
                           .set(Attribute::ReshapeInput, input.descriptor)
                           .set(Attribute::ReshapeResult, result.descriptor)
                           .finalize());
  return result;
}

Tensor AttentionGraph::scaled(const Tensor &input) {
  double scale = attention.scale.value_or(1 / std::sqrt(attention.headDim));
  return pointwise(Multiply, {input, scalar(static_cast<float>(scale))});
}

Tensor AttentionGraph::masked(Tensor scores) {
  auto integers = [&] { return intermediate(scores.sizes, DataType::I32); };
  auto indices = [&](int64_t axis) {
    return pointwise(Index, {scores}, integers(), DataType::F32, axis);
  };
  auto moved = [&](const Tensor &index, PointwiseMode how, int64_t distance) {
    return pointwise(how, {index, scalar(static_cast<int32_t>(distance))},
                     integers(), DataType::I32);
  };
  auto keepWhere = [&](const Tensor &left, PointwiseMode order,
                       const Tensor &right) {
    Tensor holds = pointwise(order, {left, right},
                             intermediate(scores.sizes, DataType::Boolean),
                             DataType::Boolean);
    scores = pointwise(Select, {scores, scalar(-HUGE_VALF), holds});
  };
  bool isShifted = !attention.topLeft && attention.seqQ != attention.seqK;
  if (attention.causal) {
    Tensor query = indices(2), key = indices(3);
    if (isShifted)
      query =
          moved(moved(query, Add, attention.seqK), Subtract, attention.seqQ);
    keepWhere(query, AtLeast, key);
  }
  if (attention.window > 0) {
    Tensor query = indices(2), key = moved(indices(3), Add, attention.window);
    if (isShifted)
      key = moved(moved(key, Subtract, attention.seqK), Add, attention.seqQ);
    keepWhere(key, Above, query);
  }
  return scores;
}

void AttentionGraph::addForward(bool writesLse) {
  Sizes all = byQuery(attention.seqK);
  Tensor scores = masked(
      scaled(multiply(operand("q"), operand("k", true), intermediate(all))));
  Tensor largest = reduce(ReductionMode::Max, scores, intermediate(byQuery(1)));
  Tensor weights = pointwise(Exp, {pointwise(Subtract, {scores, largest})});
  Tensor total = reduce(ReductionMode::Add, weights, intermediate(byQuery(1)));
  if (writesLse)
    pointwise(Add, {largest, pointwise(Log, {total})}, operand("lse"));
  multiply(pointwise(Divide, {weights, total}, intermediate(all, half)),
           operand("v"), operand("o"));
}

void AttentionGraph::addByKey(const Tensor &weights, const Tensor &rows,
                              std::string_view name) {
  Tensor byKey = transpose(weights, half), gradient = operand(name);
  if (attention.heads == attention.kvHeads) {
    multiply(byKey, rows, gradient);
    return;
  }
  Sizes sizes = gradient.sizes;
  sizes[1] = attention.heads;
  reduce(ReductionMode::Add, multiply(byKey, rows, intermediate(sizes, half)),
         gradient);
}

void AttentionGraph::addBackward() {
  Sizes all = byQuery(attention.seqK);
  Tensor q = operand("q"), k = operand("k", true), gradient = operand("do");
  Tensor sums =
      reduce(ReductionMode::Add, pointwise(Multiply, {gradient, operand("o")}),
             intermediate(byQuery(1)));
  Tensor delta =
      pointwise(Multiply, {sums, scalar(1.0F)}, temporary(byQuery(1)));
  Tensor scores = scaled(multiply(q, k, intermediate(all)));
  Tensor weights =
      pointwise(Exp, {masked(pointwise(Subtract, {scores, operand("lse")}))});
  addByKey(weights, gradient, "dv");

  Tensor slopes = multiply(gradient, operand("v", true), intermediate(all));
  slopes = scaled(
      pointwise(Multiply, {pointwise(Subtract, {slopes, delta}), weights}));
  addByKey(slopes, q, "dk");
  // Its default adds dq with atomics, in f32.
  pointwise(Identity,
            {multiply(slopes, transpose(k, half),
                      temporary(byQuery(attention.headDim)))},
            operand("dq"));
}

} // namespace

std::vector<OperationGraph> describeAttention(const Backend &backend,
                                              const Problem &problem,
                                              const BufferSets &sets) {
  const auto &attention = std::get<AttentionProblem>(problem.operation);
  if (bitsOf(problem.type) != 16 || problem.outType != problem.type)
    throw BaselineUnavailable("cuDNN's attention is timed in f16 and bf16");
  if (attention.softcap || attention.scoreScale || attention.scoreBias ||
      !attention.lengths.empty())
    throw BaselineUnavailable(
        "cuDNN's attention is timed with no soft cap, bias or lengths");
  std::vector<OperationGraph> graphs;
  for (bool writesLse : {true, false}) {
    AttentionGraph graph(backend, problem, sets);
    attention.backward ? graph.addBackward() : graph.addForward(writesLse);
    graphs.push_back(graph.finish());
    // Decoding needs no lse, and has engines of its own without it.
    if (attention.backward || attention.seqQ > 1)
      break;
  }
  return graphs;
}

} // namespace gemcut::cudnn
