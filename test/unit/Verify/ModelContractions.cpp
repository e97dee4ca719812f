// The model kernel's GEMMs and convolutions.

#include "ModelMemory.h"
#include "Rdna3Adder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace gemcut {
namespace {

using enum ElementType;
using Index = std::vector<int64_t>;

double shorten(double value, int digits, bool truncates) {
  if (digits == 53 || !std::isfinite(value))
    return value;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t unit = uint64_t{1} << (53 - digits);
  if (!truncates)
    bits += unit / 2 - ((bits & unit) == 0);
  return std::bit_cast<double>(bits & ~(unit - 1));
}

/// The offsets of two operands and of their sum.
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
      return habits.reluPassesZero ? x >= 0 : !(x <= 0);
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

class Model {
public:
  Model(const Problem &problem, ModelMemory &memory, const Habits &habits)
      : problem(problem), epilogue(problem.epilogue), memory(memory),
        habits(habits), gemm(std::get_if<GemmProblem>(&problem.operation)),
        output(memory[memory.names.back()]) {
    if (habits.changeEpilogue)
      habits.changeEpilogue(epilogue);
    for (const Axis &axis : output.operand.axes)
      sizes.push_back(axis.size);
    if (gemm)
      readSizes();
  }

  void run() {
    std::vector<double> sums = multiply(operand(0), operand(1));
    // Without an epilogue, an f64 output alone does not widen the arithmetic.
    bool inF64 = accumulatorType() == F64 || (epilogueTypeOf(problem) == F64 &&
                                              problem.epilogue != Epilogue());
    inF64 ? finish<double>(sums) : finish<float>(sums);
  }

private:
  ElementType accumulatorType() const {
    return accumulatorTypeOf(problem.multipliedType(0),
                             problem.multipliedType(1));
  }

  void readSizes() {
    depth = gemm->k;
    if (!hasSizesOnDevice(*gemm))
      return;
    const std::vector<double> &given = memory["sizes"].values;
    if (gemm->raggedRows.empty()) {
      sizes[1] = given[0];
      sizes[2] = given[1];
      depth = given[2];
      return;
    }
    for (size_t batch = 0; batch < given.size(); ++batch)
      batchOfRow.insert(batchOfRow.end(), given[batch], batch);
    sizes[1] = std::ssize(batchOfRow);
  }

  /// Behind its prologue, but for block scales.
  std::vector<double> operand(size_t which) {
    std::vector<double> values = memory[memory.names[which]].values;
    const Prologue &prologue = problem.prologues[which];
    float prescale = prologue.prescale
                         ? memory[which ? "prescale_b" : "prescale_a"].values[0]
                         : 1;
    for (double &value : values) {
      if (prologue.cast && !habits.skipsCasts)
        value = rounded(*prologue.cast, static_cast<float>(value) * prescale,
                        habits.cast);
      else
        value *= prescale;
      if (habits.inputDigits)
        value = shorten(value, habits.inputDigits, habits.truncatesInputs);
    }
    return values;
  }

  std::vector<double> multiply(const std::vector<double> &left,
                               const std::vector<double> &right) {
    int wholeDigits = accumulatorType() == F32 ? 24 : 53;
    int sumDigits = habits.sumDigits ? habits.sumDigits : wholeDigits;
    int64_t span = output.operand.span();
    std::vector<double> sums(span), promoted(span);
    std::vector<int64_t> terms(span);
    double lastProduct = 0, scale = 1;
    std::vector<Rdna3Adder> adders(habits.addsLikeRdna3 ? span : 0);
    Product add = [&](int64_t first, int64_t second, int64_t at) {
      double product = left[first] * right[second] * scale;
      sums[at] =
          habits.addsLikeRdna3
              ? adders[at].add(left[first] * scale, right[second])
              : shorten(sums[at] + product, sumDigits, habits.truncatesSums);
      lastProduct = at == habits.victim ? product : lastProduct;
      if (habits.promotesEvery && ++terms[at] % habits.promotesEvery == 0)
        promoted[at] = shorten(promoted[at] + std::exchange(sums[at], 0),
                               wholeDigits, false);
    };
    if (gemm)
      forEachGemmProduct(add, scale);
    else
      forEachProduct(std::get<ConvProblem>(problem.operation), add);
    std::ranges::transform(sums, promoted, sums.begin(), std::plus());
    if (habits.lastProductTimes != 1)
      sums.at(habits.victim) += (habits.lastProductTimes - 1) * lastProduct;
    return sums;
  }

  /// Sets `scale` to each product's block scales.
  void forEachGemmProduct(const Product &product, double &scale) {
    const Tensor &a = memory["a"], &b = memory["b"];
    const Tensor *scales[2] = {};
    for (size_t i : {0, 1})
      if (problem.prologues[i].blockScales)
        scales[i] = &memory[i ? "block_scale_b" : "block_scale_a"];
    forEachIndex(sizes, [&](const Index &index) {
      int64_t batch = index[0], at = output.offsetOf(index);
      int64_t row = a.offsetOf({batch, index[1]});
      int64_t column = b.offsetOf(
          {batchOfRow.empty() ? batch : batchOfRow[index[1]], 0, index[2]});
      for (int64_t k = 0; k < depth; ++k) {
        scale = 1;
        for (size_t i : {0, 1})
          if (scales[i])
            scale *= scales[i]->values[scales[i]->offsetOf(
                {batch, index[1 + i], k / 32})];
        product(row + k * a.operand.axes[2].stride,
                column + k * b.operand.axes[1].stride, at);
      }
    });
  }

  int64_t featureAt(const Index &index) const {
    return index[2] + (gemm || habits.forgetsGroups ? 0 : index[1] * sizes[2]);
  }
  double packed(const std::string &name, const Index &index,
                bool byRow = false) {
    const std::vector<double> &values = memory[name].values;
    if (values.size() == 1)
      return values[0];
    return values.at(byRow != (name == habits.turnedVector) ? index[1]
                                                            : featureAt(index));
  }
  double whole(const std::string &name, const Index &index) {
    return memory[name].values[memory[name].offsetOf(index)];
  }

  template <typename Real>
  Real beforeActivation(const Index &at, double sum) {
    auto scale = [&](bool present, const char *name,
                     bool byRow = false) -> Real {
      return present ? packed(name, at, byRow) : 1;
    };
    Real t = gemm ? gemm->alpha : 1;
    t *= scale(epilogue.alphaVector, "alpha_vec");
    t *= scale(epilogue.scaleA != ScaleShape::None, "scale_a", true);
    t *= scale(epilogue.scaleB != ScaleShape::None, "scale_b");
    t *= gemm && gemm->alpha == 0 ? 0 : static_cast<Real>(sum);
    if (gemm && gemm->beta != 0)
      t += static_cast<Real>(gemm->beta) * scale(epilogue.scaleC, "scale_c") *
           static_cast<Real>(whole(gemm->inPlace ? "d" : "c", at));
    t += static_cast<Real>(epilogue.bias ? packed("bias", at) : 0);
    return t + static_cast<Real>(epilogue.residual ? whole("residual", at) : 0);
  }

  template <typename Real>
  void finish(const std::vector<double> &sums) {
    BiasGradient source = epilogue.biasGradient;
    std::vector<Real> gradient;
    if (source != BiasGradient::None)
      gradient.resize(memory["bias_grad"].values.size());
    Real amax = 0;
    forEachIndex(sizes, [&](const Index &at) {
      auto scaled = [&](bool present, const char *name, Real value) {
        return present ? static_cast<Real>(packed(name, at)) * value : value;
      };
      int64_t offset = output.offsetOf(at);
      // An i32 sum with nothing behind it needs no arithmetic.
      if (epilogue == Epilogue() &&
          (!gemm || (gemm->alpha == 1 && gemm->beta == 0)))
        return memory.store(output.operand.name, offset, sums[offset]);
      Real t = beforeActivation<Real>(at, sums[offset]);
      Real u = activate<Real>(epilogue, habits,
                              epilogue.gradient ? whole("aux", at) : t);
      // ReLU's gradient selects, and so stops even a NaN.
      if (epilogue.gradient &&
          (epilogue.activation != Activation::Relu || u != 0))
        u *= t;
      Real result = scaled(epilogue.scaleD, "scale_d", u);
      memory.store(output.operand.name, offset, result);
      if (epilogue.auxOutput)
        memory.store(
            "aux", offset,
            scaled(epilogue.scaleAux, "scale_aux", habits.tapsLate ? u : t));
      Real size = std::abs(habits.tapsLate ? result : u);
      amax = std::isnan(size) ? size : std::max(amax, size);
      if (source == BiasGradient::D)
        gradient[(gemm ? at[0] * sizes[2] : 0) + featureAt(at)] +=
            habits.tapsLate
                ? static_cast<Real>(rounded(problem.outType, result))
                : result;
    });
    if (source == BiasGradient::A || source == BiasGradient::B)
      sumOperand(source == BiasGradient::B, gradient);
    if (epilogue.amax)
      memory.store("amax", 0, amax);
    for (size_t i = 0; i < gradient.size(); ++i)
      memory.store("bias_grad", i, gradient[i]);
  }

  template <typename Real>
  void sumOperand(bool isSecond, std::vector<Real> &sums) {
    const Tensor &tensor = memory[isSecond ? "b" : "a"];
    std::vector<double> values =
        habits.tapsLate ? operand(isSecond) : tensor.values;
    int64_t lines = sizes[1 + isSecond];
    forEachIndex({depth, lines, sizes[0]}, [&](const Index &at) {
      sums[at[2] * lines + at[1]] += static_cast<Real>(
          values[tensor.offsetOf({at[2], at[!isSecond], at[isSecond]})]);
    });
  }

  const Problem &problem;
  Epilogue epilogue;
  ModelMemory &memory;
  const Habits &habits;
  const GemmProblem *gemm;
  const Tensor &output;
  /// Of the output, as far as it is in use.
  Index sizes;
  int64_t depth = 0;
  /// For a ragged GEMM.
  Index batchOfRow;
};

} // namespace

void runModelContraction(const Problem &problem, ModelMemory &memory,
                         const Habits &habits) {
  Model(problem, memory, habits).run();
}

} // namespace gemcut
