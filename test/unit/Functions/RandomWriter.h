// Writes random functions as text. RandomWriter.cpp has the single ops,
// RandomFunction.cpp any mix of them, and RandomFusion.cpp those that fuse.

#ifndef GEMCUT_TEST_FUNCTIONS_RANDOMWRITER_H
#define GEMCUT_TEST_FUNCTIONS_RANDOMWRITER_H

#include "RandomFunction.h"
#include "gemcut/Harness/Problems/Random.h"
#include "gemcut/Support/Formula.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <numeric>

namespace gemcut::test {

using Numbers = std::vector<int64_t>;
/// Formulas of the free lengths, which are the sizes of the first argument.
using Shape = std::vector<Formula>;
using Words = std::vector<std::string>;

struct Tensor {
  std::string name;
  Shape shape;
};

inline std::string list(const Numbers &numbers) {
  return concat("[", joinNumbers(numbers, ", "), "]");
}

inline Formula elementsOf(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), Formula(1),
                         std::multiplies());
}

inline Numbers countTo(size_t count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

inline std::string loop(int64_t number) { return concat("d", number); }

inline Words loopsTo(size_t count) {
  Words names;
  for (int64_t number : countTo(count))
    names.push_back(loop(number));
  return names;
}

/// An index into one dimension, and that dimension's size.
using Index = std::pair<std::string, Formula>;

class Writer {
public:
  Writer(uint64_t seed, bool isDynamic);
  DynamicFunction write();
  DynamicFunction writeFusion();

private:
  std::string typeOf(const Shape &shape) const;
  std::string typed(const Tensor &x) const {
    return concat(x.name, " : ", typeOf(x.shape));
  }
  template <typename... Parts>
  Tensor emit(const Shape &shape, const Parts &...parts) {
    Tensor result = {concat("%", values++), shape};
    body += concat("  ", result.name, " = ", parts..., "\n");
    return result;
  }
  /// The value that computes `number`.
  std::string indexFor(const Formula &number);
  /// As a slice's sizes are written.
  std::string mixed(const Shape &numbers);
  Tensor empty(const Shape &shape);
  Tensor argument(const Shape &shape);

  /// These three are over the samples, which are all that it must suit.
  Numbers valuesOf(const Formula &number) const;
  int64_t least(const Formula &x) const {
    return std::ranges::min(valuesOf(x));
  }
  int64_t most(const Formula &x) const { return std::ranges::max(valuesOf(x)); }

  size_t dimensionOf(const Shape &shape) {
    return random.between(0, std::ssize(shape) - 1);
  }
  int64_t staticSize() {
    return random.pick(Numbers{1, 2, 3, 4, 5, 6, 8, 8, 16, 24});
  }
  Formula size() {
    return free > 0 && random.oneIn(2) ? freeLength() : staticSize();
  }
  /// One that suits matrix instructions, more often than not.
  int64_t width() { return random.pick(Numbers{5, 8, 16, 24, 32, 33, 64, 72}); }
  Formula rows() { return free > 0 ? freeLength() : width(); }
  Formula freeLength() { return Formula::size(random.between(0, free - 1)); }
  /// A small number, or at times a dynamic one that may be zero.
  Formula margin(const Numbers &usual) {
    return free > 0 && random.oneIn(4) ? freeLength() - random.between(0, 1)
                                       : random.pick(usual);
  }
  template <typename List>
  List shuffled(List list);
  Shape otherShape(const Shape &shape);

  Tensor reshape(const Tensor &x, const Shape &shape);
  Tensor transpose(const Tensor &x, const Numbers &order);
  Tensor pad(const Tensor &x, const Shape &low, const Shape &high);
  Tensor slice(const Tensor &x, const Shape &start, const Shape &sizes,
               const Numbers &steps);
  Tensor generic(const std::vector<Tensor> &inputs, const Tensor &init,
                 const std::vector<Words> &maps, size_t loops,
                 const std::string &scalars);
  Tensor combine(const Tensor &x, const Tensor &y);
  Tensor filled(const Shape &shape, const char *scalar);
  Tensor initial(const Shape &shape);
  Index skewedIndex(const Shape &loops);

  /// These make a tensor of the given shape.
  Tensor input(const Shape &shape, int depth);
  /// These make any tensor from the given one.
  Tensor rearrange(const Tensor &x);
  Tensor contract(const Tensor &x);
  Tensor addDiagonal(const Tensor &x);
  Tensor reduce(const Tensor &x);
  Tensor activate(const Tensor &x);
  Tensor multiply(const Tensor &x, const Formula &columns, bool transposed);
  Tensor convolve(const Tensor &x, int64_t taps);
  Tensor normalize(const Tensor &x);

  Tensor gatedGemms();
  Tensor chainedGemms();
  DynamicFunction finish(const std::vector<Tensor> &results);

  Random random;
  std::string element = random.pick(Words{"f16", "f16", "bf16", "f32"});
  /// The number of free lengths, and sets of values for them.
  int64_t free;
  std::vector<Numbers> samples;
  std::string body;
  Words arguments;
  /// The function's own.
  Shape dynamicSizes;
  int values = 0;
  std::vector<Tensor> earlier;
  /// Values inside a fusion that the function also returns.
  std::vector<Tensor> exposed;
};

template <typename List>
List Writer::shuffled(List list) {
  for (size_t i = list.size(); i > 1; --i)
    std::swap(list[i - 1], list[random.between(0, int64_t(i) - 1)]);
  return list;
}

} // namespace gemcut::test

#endif // GEMCUT_TEST_FUNCTIONS_RANDOMWRITER_H
