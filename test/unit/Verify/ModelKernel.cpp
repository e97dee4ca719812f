#include "ModelKernel.h"

#include "gemcut/Problems/Operands.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace gemcut {
namespace {

using enum ElementType;

int digitsOf(ElementType type) {
  return type == F16                   ? 11
         : type == BF16                ? 8
         : type == F32 || type == TF32 ? 24
                                       : 53;
}

double shorten(double value, int digits, bool truncates) {
  if (digits == 53 || !std::isfinite(value))
    return value;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t unit = uint64_t{1} << (53 - digits);
  if (!truncates)
    bits += unit / 2 - ((bits & unit) == 0);
  return std::bit_cast<double>(bits & ~(unit - 1));
}

/// Calls `use` with a value of the C++ type that stores `type`.
template <typename Use>
void withStorage(ElementType type, Use use) {
  switch (type) {
  case F16:
    return use(_Float16());
  case BF16:
    return use(uint16_t());
  case F64:
    return use(double());
  case I8:
    return use(int8_t());
  case I32:
    return use(int32_t());
  default:
    return use(float());
  }
}

std::vector<double> load(Device &device, const Operand &operand,
                         DeviceAddress address) {
  std::vector<double> values;
  withStorage(operand.type, [&]<typename Stored>(Stored) {
    std::vector<Stored> memory(operand.span());
    device.download(std::as_writable_bytes(std::span(memory)), address);
    for (Stored element : memory) {
      if constexpr (std::is_same_v<Stored, uint16_t>)
        values.push_back(std::bit_cast<float>(uint32_t{element} << 16));
      else
        values.push_back(static_cast<double>(element));
    }
  });
  return values;
}

void store(Device &device, ElementType type, DeviceAddress address,
           double value, bool truncates) {
  withStorage(type, [&]<typename Stored>(Stored element) {
    if constexpr (std::is_same_v<Stored, uint16_t>)
      element =
          std::bit_cast<uint32_t>(float(shorten(value, 8, truncates))) >> 16;
    else if constexpr (std::is_integral_v<Stored>)
      element = std::clamp<double>(std::nearbyint(value),
                                   std::numeric_limits<Stored>::min(),
                                   std::numeric_limits<Stored>::max());
    else
      element = static_cast<Stored>(value);
    device.upload(address, std::as_bytes(std::span(&element, 1)));
  });
}

/// The offsets of two factors and of their sum.
using Product = std::function<void(int64_t, int64_t, int64_t)>;

void forEachIndex(
    const std::vector<int64_t> &sizes,
    const std::function<void(const std::vector<int64_t> &)> &use) {
  if (std::ranges::count(sizes, 0))
    return;
  std::vector<int64_t> index(sizes.size());
  for (size_t carried = 0; carried < sizes.size();) {
    use(index);
    for (carried = 0;
         carried < sizes.size() && ++index[carried] == sizes[carried];)
      index[carried++] = 0;
  }
}

void forEachProduct(const GemmProblem &gemm, const Product &product) {
  forEachIndex({gemm.k, gemm.n, gemm.m, gemm.batch}, [&](const auto &index) {
    int64_t k = index[0], j = index[1], i = index[2], batch = index[3];
    product(batch * gemm.a.batchStride +
                (gemm.transA ? k * gemm.a.leading + i : i * gemm.a.leading + k),
            batch * gemm.b.batchStride +
                (gemm.transB ? j * gemm.b.leading + k : k * gemm.b.leading + j),
            batch * gemm.d.batchStride + i * gemm.d.leading + j);
  });
}

void forEachProduct(const ConvProblem &conv, const Product &product) {
  size_t rank = conv.input.size();
  std::vector<int64_t> sizes = conv.output();
  sizes.insert(sizes.end(), conv.filter.begin(), conv.filter.end());
  sizes.insert(sizes.end(), {conv.groups, conv.n});
  forEachIndex(sizes, [&](const auto &index) {
    int64_t group = index[2 * rank], image = index.back();
    int64_t x = image * conv.x.outer + group * conv.x.group;
    int64_t y = image * conv.y.outer + group * conv.y.group;
    int64_t w = group * conv.w.group;
    for (size_t i = 0; i < rank; ++i) {
      int64_t tap = index[rank + i];
      int64_t at =
          index[i] * conv.stride[i] + tap * conv.dilation[i] - conv.padBegin[i];
      if (at < 0 || at >= conv.input[i])
        return;
      x += at * conv.x.spatial[i];
      y += index[i] * conv.y.spatial[i];
      w += (conv.flip ? conv.filter[i] - 1 - tap : tap) * conv.w.spatial[i];
    }
    for (int64_t k = 0; k < conv.k / conv.groups; ++k) {
      for (int64_t c = 0; c < conv.c / conv.groups; ++c) {
        int64_t xAt = x + c * conv.x.channel, yAt = y + k * conv.y.channel;
        int64_t wAt = w + k * conv.w.outer + c * conv.w.channel;
        if (conv.direction == ConvDirection::Forward)
          product(xAt, wAt, yAt);
        else if (conv.direction == ConvDirection::BackwardData)
          product(yAt, wAt, xAt);
        else
          product(xAt, yAt, wAt);
      }
    }
  });
}

int64_t offsetOf(const Operand &operand, const std::vector<int64_t> &index) {
  int64_t offset = 0;
  for (size_t i = 0; i < index.size(); ++i)
    offset += index[i] * operand.axes[i].stride;
  return offset;
}

struct Inputs {
  const std::vector<Operand> &operands;
  const std::vector<std::vector<double>> &values;

  size_t find(std::string_view name) const {
    return std::ranges::find(operands, name, &Operand::name) - operands.begin();
  }
};

/// The activation at `x`, or its slope.
template <typename Real>
Real activate(const Epilogue &epilogue, const Habits &habits, Real x) {
  auto spoil = [&](Real value) {
    int exponent = 0;
    std::frexp(value, &exponent);
    return value + std::ldexp(habits.functionUlps, exponent - 24);
  };
  constexpr Real half = 0.5, scale = 0.79788456, cubic = 0.044715;
  switch (epilogue.activation) {
  case Activation::Relu:
    if (epilogue.gradient)
      return habits.reluPassesZero ? x >= 0 : x > 0;
    return std::max<Real>(x, 0);
  case Activation::Gelu: {
    Real tanh = spoil(std::tanh(scale * (x + cubic * x * x * x)));
    if (!epilogue.gradient)
      return half * x * (1 + tanh);
    return half * (1 + tanh) +
           half * x * (1 - tanh * tanh) * scale * (1 + 3 * cubic * x * x);
  }
  case Activation::GeluErf:
    return half * x * (1 + spoil(std::erf(x * std::sqrt(half))));
  case Activation::Swish:
    return x / (1 + spoil(std::exp(-x)));
  case Activation::Clamp:
    return std::clamp<Real>(x, epilogue.clampLow, epilogue.clampHigh);
  default:
    return x;
  }
}

/// From the sum at `index` to the value before the output's rounding.
template <typename Real>
Real finish(const Problem &problem, const Habits &habits, const Inputs &inputs,
            const std::vector<int64_t> &index, double sum) {
  Epilogue epilogue = problem.epilogue;
  if (habits.changeEpilogue)
    habits.changeEpilogue(epilogue);
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  int64_t feature = index[2];
  if (!gemm && !habits.forgetsGroups)
    feature += index[1] * inputs.operands.back().axes[2].size;

  auto packed = [&](std::string_view name, bool byRow = false) -> Real {
    const std::vector<double> &values = inputs.values.at(inputs.find(name));
    if (values.size() == 1)
      return values[0];
    return values.at(byRow != (name == habits.turnedVector) ? index[1]
                                                            : feature);
  };
  auto whole = [&](std::string_view name) -> Real {
    size_t i = inputs.find(name);
    return inputs.values.at(i)[offsetOf(inputs.operands[i], index)];
  };
  Real t = gemm ? gemm->alpha : 1;
  t *= epilogue.alphaVector ? packed("alpha_vec") : 1;
  t *= epilogue.scaleA != ScaleShape::None ? packed("scale_a", true) : 1;
  t *= epilogue.scaleB != ScaleShape::None ? packed("scale_b") : 1;
  t *= static_cast<Real>(sum);
  if (gemm && gemm->beta != 0)
    t += static_cast<Real>(gemm->beta) *
         (epilogue.scaleC ? packed("scale_c") : 1) *
         whole(gemm->inPlace ? "d" : "c");
  t += epilogue.bias ? packed("bias") : 0;
  t += epilogue.residual ? whole("residual") : 0;
  t = epilogue.gradient ? t * activate(epilogue, habits, whole("aux"))
                        : activate(epilogue, habits, t);
  return epilogue.scaleD ? packed("scale_d") * t : t;
}

} // namespace

std::vector<PlanBuffer> modelBuffers(const Problem &problem) {
  std::vector<PlanBuffer> buffers;
  for (const Operand &operand : operandsOf(problem))
    buffers.push_back(
        {.name = operand.name,
         .bytes = uint64_t(operand.span() * bytesOf(operand.type)),
         .alignment = 1});
  buffers.push_back({"workspace", PlanBuffer::Role::Workspace, I8, 64});
  return buffers;
}

void runModelKernel(Device &device, const Problem &problem,
                    std::span<const DeviceAddress> buffers,
                    const Habits &habits) {
  std::vector<Operand> operands = operandsOf(problem);
  std::vector<std::vector<double>> values(operands.size());
  for (size_t i = 0; i < operands.size(); ++i)
    values[i] = load(device, operands[i], buffers[i]);
  for (int i = 0; i < 2 && habits.inputDigits; ++i)
    for (double &value : values[i])
      value = shorten(value, habits.inputDigits, habits.truncatesInputs);

  const Operand &output = operands.back();
  int sumDigits =
      habits.sumDigits ? habits.sumDigits : digitsOf(sumTypeOf(problem.type));
  std::vector<double> sums(output.span());
  double lastProduct = 0;
  Product add = [&](int64_t first, int64_t second, int64_t at) {
    double product = values[0][first] * values[1][second];
    sums[at] = shorten(sums[at] + product, sumDigits, habits.truncatesSums);
    lastProduct = at == habits.victim ? product : lastProduct;
  };
  std::visit([&](const auto &kind) { forEachProduct(kind, add); },
             problem.operation);
  if (habits.lastProductTimes != 1)
    sums.at(habits.victim) += (habits.lastProductTimes - 1) * lastProduct;

  Inputs inputs = {operands, values};
  // Without an epilogue, an f64 output alone does not widen the arithmetic.
  bool inF64 = problem.type == F64 ||
               (problem.outType == F64 && problem.epilogue != Epilogue());
  std::vector<int64_t> sizes(output.axes.size());
  std::ranges::transform(output.axes, sizes.begin(), &Axis::size);
  forEachIndex(sizes, [&](const auto &index) {
    int64_t at = offsetOf(output, index);
    double value =
        inF64 ? finish<double>(problem, habits, inputs, index, sums[at])
              : finish<float>(problem, habits, inputs, index, sums[at]);
    if (!habits.stores || habits.stores(at))
      store(device, output.type,
            buffers[operands.size() - 1] + at * bytesOf(output.type), value,
            habits.truncatesResult);
  });
}

} // namespace gemcut
