#include "RandomFunction.h"

#include "gemcut/Problems/Random.h"
#include "gemcut/Support/Text.h"

#include <algorithm>
#include <numeric>

namespace gemcut::test {
namespace {

using Shape = std::vector<int64_t>;
using Words = std::vector<std::string>;

struct Tensor {
  std::string name;
  Shape shape;
};

std::string list(const Shape &numbers) {
  return concat("[", joinNumbers(numbers, ", "), "]");
}

int64_t elementsOf(const Shape &shape) {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Shape countTo(size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

std::string loop(int64_t number) { return concat("d", number); }

Words loopsTo(size_t count) {
  Words names;
  for (int64_t number : countTo(count))
    names.push_back(loop(number));
  return names;
}

class Writer {
public:
  explicit Writer(uint64_t seed) : random(seed, 0) {}
  std::string write();

private:
  std::string typeOf(const Shape &shape) const {
    return concat("tensor<", joinNumbers(shape, "x"), shape.empty() ? "" : "x",
                  element, ">");
  }
  std::string typed(const Tensor &x) const {
    return concat(x.name, " : ", typeOf(x.shape));
  }
  template <typename... Parts>
  Tensor emit(const Shape &shape, const Parts &...parts) {
    Tensor result = {concat("%", values++), shape};
    body += concat("  ", result.name, " = ", parts..., "\n");
    return result;
  }
  Tensor empty(const Shape &shape) {
    return emit(shape, "tensor.empty() : ", typeOf(shape));
  }
  Tensor argument(const Shape &shape) {
    Tensor x = {concat("%a", arguments.size()), shape};
    arguments.push_back(typed(x));
    return x;
  }
  size_t dimensionOf(const Shape &shape) {
    return random.between(0, std::ssize(shape) - 1);
  }
  int64_t size() { return random.pick(Shape{1, 2, 3, 4, 5, 6, 8, 8, 16, 24}); }
  Shape shuffled(Shape numbers);
  Shape otherShape(const Shape &shape);

  Tensor reshape(const Tensor &x, const Shape &shape);
  Tensor transpose(const Tensor &x, const Shape &order);
  Tensor pad(const Tensor &x, const Shape &low, const Shape &high);
  Tensor slice(const Tensor &x, const Shape &start, const Shape &sizes,
               const Shape &steps);
  Tensor generic(const std::vector<Tensor> &inputs, const Tensor &init,
                 const std::vector<Words> &maps, size_t loops,
                 const std::string &scalars);
  Tensor combine(const Tensor &x, const Tensor &y);
  Tensor initial(const Shape &shape);

  /// These make a tensor of the given shape.
  Tensor input(const Shape &shape, int depth);
  /// These make any tensor from the given one.
  Tensor rearrange(const Tensor &x);
  Tensor contract(const Tensor &x);

  Random random;
  std::string element = random.pick(Words{"f16", "f16", "bf16", "f32"});
  std::string body;
  Words arguments;
  int values = 0;
  std::vector<Tensor> earlier;
};

Shape Writer::shuffled(Shape numbers) {
  for (size_t i = numbers.size(); i > 1; --i)
    std::swap(numbers[i - 1], numbers[random.between(0, int64_t(i) - 1)]);
  return numbers;
}

/// Has as many elements.
Shape Writer::otherShape(const Shape &shape) {
  Shape other = shape;
  size_t at = dimensionOf(shape);
  if (random.oneIn(5))
    return shuffled(other);
  if (at > 0 && (shape.size() > 3 || random.oneIn(2))) {
    other[at - 1] *= other[at];
    other.erase(other.begin() + at);
    return other;
  }
  int64_t inner = std::gcd(shape[at], size());
  other[at] /= inner;
  other.insert(other.begin() + at + 1, inner);
  return other;
}

Tensor Writer::reshape(const Tensor &x, const Shape &shape) {
  auto all = [](const Shape &of) {
    return concat("[", list(countTo(of.size())), "]");
  };
  Tensor flat = x;
  if (x.shape.size() > 1)
    flat = emit({elementsOf(shape)}, "tensor.collapse_shape ", x.name, " ",
                all(x.shape), " : ", typeOf(x.shape), " into ",
                typeOf({elementsOf(shape)}));
  if (shape.size() == 1)
    return flat;
  return emit(shape, "tensor.expand_shape ", flat.name, " ", all(shape),
              " output_shape ", list(shape), " : ", typeOf(flat.shape),
              " into ", typeOf(shape));
}

Tensor Writer::transpose(const Tensor &x, const Shape &order) {
  Shape shape;
  for (int64_t from : order)
    shape.push_back(x.shape[from]);
  return emit(shape, "linalg.transpose ins(", typed(x), ") outs(",
              typed(empty(shape)), ") permutation = ", list(order));
}

Tensor Writer::pad(const Tensor &x, const Shape &low, const Shape &high) {
  Shape shape = x.shape;
  Words indices;
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] += low[i] + high[i];
    indices.push_back(concat("%i", i, ": index"));
  }
  return emit(shape, "tensor.pad ", x.name, " low", list(low), " high",
              list(high), " { ^bb0(", joinWords(indices, ", "),
              "): tensor.yield ", random.oneIn(3) ? "%half" : "%zero", " : ",
              element, " } : ", typeOf(x.shape), " to ", typeOf(shape));
}

Tensor Writer::slice(const Tensor &x, const Shape &start, const Shape &sizes,
                     const Shape &steps) {
  return emit(sizes, "tensor.extract_slice ", x.name, list(start), list(sizes),
              list(steps), " : ", typeOf(x.shape), " to ", typeOf(sizes));
}

/// `scalars` computes %r from %x0, %x1, ... and %out.
Tensor Writer::generic(const std::vector<Tensor> &inputs, const Tensor &init,
                       const std::vector<Words> &maps, size_t loops,
                       const std::string &scalars) {
  Words attributes, iterators, names, types, elements;
  for (const Words &map : maps)
    attributes.push_back(concat("affine_map<(", joinWords(loopsTo(loops), ", "),
                                ") -> (", joinWords(map, ", "), ")>"));
  for (const std::string &name : loopsTo(loops))
    iterators.emplace_back(std::ranges::count(maps.back(), name)
                               ? "\"parallel\""
                               : "\"reduction\"");
  for (const Tensor &x : inputs) {
    elements.push_back(concat("%x", names.size(), ": ", element));
    names.push_back(x.name);
    types.push_back(typeOf(x.shape));
  }
  return emit(init.shape, "linalg.generic {indexing_maps = [",
              joinWords(attributes, ", "), "], iterator_types = [",
              joinWords(iterators, ", "), "]} ins(", joinWords(names, ", "),
              " : ", joinWords(types, ", "), ") outs(", typed(init),
              ") { ^bb0(", joinWords(elements, ", "), ", %out: ", element,
              "): ", scalars, " : ", element, " linalg.yield %r : ", element,
              " } -> ", typeOf(init.shape));
}

Tensor Writer::combine(const Tensor &x, const Tensor &y) {
  return emit(x.shape, "arith.", random.pick(Words{"addf", "mulf", "maximumf"}),
              " ", x.name, ", ", typed(y));
}

Tensor Writer::initial(const Shape &shape) {
  if (random.oneIn(3))
    return input(shape, 1);
  return emit(shape, "linalg.fill ins(", random.oneIn(4) ? "%half" : "%zero",
              " : ", element, ") outs(", typed(empty(shape)), ") -> ",
              typeOf(shape));
}

Tensor Writer::input(const Shape &shape, int depth) {
  for (const Tensor &x : earlier)
    if (x.shape == shape && random.oneIn(2))
      return x;
  size_t at = dimensionOf(shape);
  Shape other = shape, start(shape.size()), end = start, steps(shape.size(), 1);
  switch (depth-- > 0 ? random.between(0, 7) : 7) {
  case 0:
    return reshape(input(otherShape(shape), depth), shape);
  case 1: {
    Shape order = shuffled(countTo(shape.size()));
    for (size_t i = 0; i < shape.size(); ++i)
      other[order[i]] = shape[i];
    return transpose(input(other, depth), order);
  }
  case 2:
    start[at] = random.between(0, (shape[at] - 1) / 2);
    end[at] = random.between(0, (shape[at] - 1) / 2);
    other[at] -= start[at] + end[at];
    return pad(input(other, depth), start, end);
  case 3:
    start[at] = random.pick(Shape{0, 1, 8});
    steps[at] = random.between(1, 2);
    other[at] = start[at] + shape[at] * steps[at] + random.pick(Shape{0, 1, 8});
    return slice(input(other, depth), start, shape, steps);
  case 4:
    if (shape.size() == 1)
      break;
    other.erase(other.begin() + at);
    {
      Tensor less = input(other, depth);
      return emit(shape, "linalg.broadcast ins(", typed(less), ") outs(",
                  typed(empty(shape)), ") dimensions = [", at, "]");
    }
  case 5: {
    Tensor first = input(shape, depth);
    return combine(first, input(shape, depth));
  }
  default:
    break;
  }
  return argument(shape);
}

Tensor Writer::rearrange(const Tensor &x) {
  size_t at = dimensionOf(x.shape);
  Shape other = x.shape, start(other.size()), end = start,
        steps(other.size(), 1);
  switch (random.between(0, 6)) {
  case 0:
    return transpose(x, shuffled(countTo(other.size())));
  case 1:
    start[at] = random.between(0, 2);
    end[dimensionOf(other)] = random.between(0, 2);
    return pad(x, start, end);
  case 2:
    start[at] = random.between(0, other[at] / 2);
    steps[at] = random.between(1, 2);
    other[at] = random.between(1, (other[at] - start[at] - 1) / steps[at] + 1);
    return slice(x, start, other, steps);
  case 3: {
    other[at] = size();
    Tensor y = input(other, 1);
    other[at] += x.shape[at];
    return emit(other, "tensor.concat dim(", at, ") ", x.name, ", ", y.name,
                " : (", typeOf(x.shape), ", ", typeOf(y.shape), ") -> ",
                typeOf(other));
  }
  case 4: {
    start[at] = random.between(0, 2);
    steps[at] = random.between(1, 2);
    other[at] = other[at] * steps[at] + start[at];
    Tensor whole = input(other, 1);
    return emit(other, "tensor.insert_slice ", x.name, " into ", whole.name,
                list(start), list(x.shape), list(steps), " : ", typeOf(x.shape),
                " into ", typeOf(other));
  }
  default:
    return reshape(x, otherShape(other));
  }
}

/// Each dimension of `x` is kept, summed, slid over or a batch.
Tensor Writer::contract(const Tensor &x) {
  using Index = std::pair<std::string, int64_t>;
  std::vector<Index> weights, results;
  Words inX;
  int64_t loops = 0;
  size_t summed = dimensionOf(x.shape);
  for (size_t i = 0; i < x.shape.size(); ++i) {
    Index own = {loop(loops++), x.shape[i]};
    inX.push_back(own.first);
    int64_t kind = i == summed ? 0 : random.between(1, 4);
    if (kind == 2) {
      int64_t stride = random.between(1, 2), dilation = random.between(1, 2);
      int64_t taps =
          std::min(random.between(1, 3), (own.second - 1) / dilation + 1);
      weights.emplace_back(loop(loops++), taps);
      inX.back() +=
          concat(" * ", stride, " + ", weights.back().first, " * ", dilation);
      own.second = (own.second - (taps - 1) * dilation - 1) / stride + 1;
    }
    if (kind <= 1)
      weights.push_back(own);
    if (kind != 0)
      results.push_back(own);
  }
  bool pools = !results.empty() && random.oneIn(5);
  if (!pools) {
    results.emplace_back(loop(loops++), size());
    weights.push_back(results.back());
  }

  auto arrange = [&](const std::vector<Index> &indices) {
    std::pair<Words, Shape> operand;
    Shape order = countTo(indices.size());
    for (int64_t i : random.oneIn(2) ? shuffled(order) : order) {
      operand.first.push_back(indices[i].first);
      operand.second.push_back(indices[i].second);
    }
    return operand;
  };
  auto [inW, wShape] = arrange(weights);
  auto [inY, yShape] = arrange(results);
  Tensor w = pools ? empty(wShape) : input(wShape, 2);
  return generic(
      {x, w}, initial(yShape), {inX, inW, inY}, loops,
      pools ? concat("%r = arith.",
                     random.pick(Words{"addf", "maximumf", "minimumf"}),
                     " %out, %x0")
            : concat("%p = arith.mulf %x0, %x1 : ", element,
                     " %r = arith.addf %out, %p"));
}

std::string Writer::write() {
  Shape shape(random.between(1, 4));
  std::ranges::generate(shape, [&] { return size(); });
  Tensor x = input(shape, 3);
  int products = 0;
  for (int64_t steps = random.between(1, 7);
       steps-- > 0 && elementsOf(x.shape) < 20000;) {
    earlier.push_back(x);
    int64_t kind = random.between(0, 2);
    x = kind == 0 && products++ < 2 ? contract(x)
        : kind == 1                 ? combine(x, input(x.shape, 2))
                                    : rearrange(x);
  }
  Words names = {x.name}, types = {typeOf(x.shape)};
  if (!earlier.empty() && random.oneIn(3)) {
    Tensor second = random.pick(earlier);
    names.push_back(second.name);
    types.push_back(typeOf(second.shape));
  }
  return concat(
      "func.func @f(", joinWords(arguments, ", "), ") -> (",
      joinWords(types, ", "), ") {\n  %zero = arith.constant 0.0 : ", element,
      "\n  %half = arith.constant 0.5 : ", element, "\n", body, "  return ",
      joinWords(names, ", "), " : ", joinWords(types, ", "), "\n}\n");
}

} // namespace

std::string randomFunction(uint64_t seed) { return Writer(seed).write(); }

} // namespace gemcut::test
