#include "RandomWriter.h"

namespace gemcut::test {

Writer::Writer(uint64_t seed, bool isDynamic)
    : random(seed, 0), free(isDynamic ? random.between(1, 3) : 0),
      samples(isDynamic ? 4 : 1) {
  for (int64_t length = 0; length < free; ++length) {
    int64_t unit = random.pick(Numbers{1, 1, 2, 8});
    // The second suits the fast variant, and the others most often do not.
    samples[0].push_back(random.pick(Numbers{8, 16}));
    samples[1].push_back(samples[0].back() * random.between(1, 2));
    samples[2].push_back(unit * random.between(1, 3));
    samples[3].push_back(unit * random.between(1, 24 / unit));
  }
  if (free > 0) {
    Shape lengths;
    for (int64_t number : countTo(free))
      lengths.push_back(Formula::size(number));
    argument(lengths);
  }
}

Numbers Writer::valuesOf(const Formula &number) const {
  Numbers all;
  for (const Numbers &sample : samples)
    all.push_back(number.evaluate(sample));
  return all;
}

std::string Writer::typeOf(const Shape &shape) const {
  std::string type = "tensor<";
  for (const Formula &size : shape)
    type += size.constant() ? size.str() + "x" : "?x";
  return concat(type, element, ">");
}

std::string Writer::indexFor(const Formula &number) {
  using enum Formula::Op;
  auto leaf = [&](Formula::Op op, int64_t value) {
    std::string name = emit({}, "arith.constant ", value, " : index").name;
    return op == Constant ? name
                          : emit({}, "tensor.dim %a0, ", name, " : ",
                                 typeOf(Shape(free, Formula::size(0))))
                                .name;
  };
  auto apply = [&](Formula::Op op, const std::string &x, const std::string &y) {
    const char *name = op == Add        ? "addi"
                       : op == Subtract ? "subi"
                       : op == Multiply ? "muli"
                                        : "divsi";
    return emit({}, "arith.", name, " ", x, ", ", y, " : index").name;
  };
  return number.compute<std::string>(leaf, apply);
}

std::string Writer::mixed(const Shape &numbers) {
  Words words;
  for (const Formula &number : numbers)
    words.push_back(number.constant() ? number.str() : indexFor(number));
  return concat("[", joinWords(words, ", "), "]");
}

Tensor Writer::empty(const Shape &shape) {
  Words sizes;
  for (const Formula &size : shape)
    if (!size.constant())
      sizes.push_back(indexFor(size));
  return emit(shape, "tensor.empty(", joinWords(sizes, ", "),
              ") : ", typeOf(shape));
}

Tensor Writer::argument(const Shape &shape) {
  Tensor x = {concat("%a", arguments.size()), shape};
  Numbers hint;
  for (const Formula &size : shape) {
    hint.push_back(valuesOf(size)[0]);
    if (!size.constant())
      dynamicSizes.push_back(size);
  }
  arguments.push_back(typed(x));
  if (!elementsOf(shape).constant())
    arguments.back() +=
        concat(" {gemcut.hint = array<i64: ", joinNumbers(hint, ", "), ">}");
  return x;
}

/// Has as many elements.
Shape Writer::otherShape(const Shape &shape) {
  Shape other = shape;
  size_t at = dimensionOf(shape);
  if (random.oneIn(5))
    return shuffled(other);
  if (at > 0 && (shape.size() > 3 || random.oneIn(2))) {
    other[at - 1] = other[at - 1] * other[at];
    other.erase(other.begin() + at);
    return other;
  }
  int64_t inner = staticSize();
  for (int64_t size : valuesOf(shape[at]))
    inner = std::gcd(inner, size);
  other[at] = other[at] / inner;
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
    return {flat.name, shape};
  return emit(shape, "tensor.expand_shape ", flat.name, " ", all(shape),
              " output_shape ", mixed(shape), " : ", typeOf(flat.shape),
              " into ", typeOf(shape));
}

Tensor Writer::transpose(const Tensor &x, const Numbers &order) {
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
    shape[i] = shape[i] + low[i] + high[i];
    indices.push_back(concat("%i", i, ": index"));
  }
  std::string amounts = " low" + mixed(low);
  amounts += " high" + mixed(high);
  return emit(shape, "tensor.pad ", x.name, amounts, " { ^bb0(",
              joinWords(indices, ", "), "): tensor.yield ",
              random.oneIn(3) ? "%half" : "%zero", " : ", element,
              " } : ", typeOf(x.shape), " to ", typeOf(shape));
}

Tensor Writer::slice(const Tensor &x, const Shape &start, const Shape &sizes,
                     const Numbers &steps) {
  std::string box = mixed(start);
  box += mixed(sizes);
  return emit(sizes, "tensor.extract_slice ", x.name, box, list(steps), " : ",
              typeOf(x.shape), " to ", typeOf(sizes));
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

Tensor Writer::filled(const Shape &shape, const char *scalar) {
  return emit(shape, "linalg.fill ins(", scalar, " : ", element, ") outs(",
              typed(empty(shape)), ") -> ", typeOf(shape));
}

Tensor Writer::initial(const Shape &shape) {
  if (random.oneIn(3))
    return input(shape, 1);
  return filled(shape, random.oneIn(4) ? "%half" : "%zero");
}

DynamicFunction Writer::finish(const std::vector<Tensor> &results) {
  Words names, types;
  for (const Tensor &result : results) {
    names.push_back(result.name);
    types.push_back(typeOf(result.shape));
  }
  DynamicFunction function;
  for (const Numbers &sample : samples) {
    Numbers &sizes = function.sizes.emplace_back();
    for (const Formula &size : dynamicSizes)
      sizes.push_back(size.evaluate(sample));
  }
  function.source = concat(
      "func.func @f(", joinWords(arguments, ", "), ") -> (",
      joinWords(types, ", "), ") {\n  %zero = arith.constant 0.0 : ", element,
      "\n  %half = arith.constant 0.5 : ", element, "\n", body, "  return ",
      joinWords(names, ", "), " : ", joinWords(types, ", "), "\n}\n");
  return function;
}

} // namespace gemcut::test
