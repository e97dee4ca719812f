#include "RandomWriter.h"

namespace gemcut::test {

Tensor Writer::input(const Shape &shape, int depth) {
  for (const Tensor &x : earlier)
    if (x.shape == shape && random.oneIn(2))
      return x;
  size_t at = dimensionOf(shape);
  Shape other = shape, start(shape.size()), end = start;
  Numbers steps(shape.size(), 1);
  switch (depth-- > 0 ? random.between(0, 7) : 7) {
  case 0:
    return reshape(input(otherShape(shape), depth), shape);
  case 1: {
    Numbers order = shuffled(countTo(shape.size()));
    for (size_t i = 0; i < shape.size(); ++i)
      other[order[i]] = shape[i];
    return transpose(input(other, depth), order);
  }
  case 2:
    start[at] = random.between(0, (least(shape[at]) - 1) / 2);
    end[at] = random.between(0, (least(shape[at]) - 1) / 2);
    other[at] = other[at] - start[at] - end[at];
    return pad(input(other, depth), start, end);
  case 3:
    start[at] = margin({0, 1, 8});
    steps[at] = random.between(1, 2);
    other[at] = start[at] + shape[at] * steps[at] + margin({0, 1, 8});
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
  Shape other = x.shape, start(other.size()), end = start;
  Numbers steps(other.size(), 1);
  switch (random.between(0, 6)) {
  case 0:
    return transpose(x, shuffled(countTo(other.size())));
  case 1:
    start[at] = margin({0, 1, 2});
    end[dimensionOf(other)] = margin({0, 1, 2});
    return pad(x, start, end);
  case 2:
    steps[at] = random.between(1, 2);
    start[at] = random.oneIn(3) ? other[at] / 2
                                : random.between(0, least(other[at]) / 2);
    other[at] = (other[at] - start[at] - 1) / steps[at] + 1;
    if (random.oneIn(2))
      other[at] = random.between(1, least(other[at]));
    // The last few.
    if (random.oneIn(4))
      start[at] = x.shape[at] - (other[at] - 1) * steps[at] - 1;
    return slice(x, start, other, steps);
  case 3: {
    other[at] = size();
    Tensor y = input(other, 1);
    other[at] = other[at] + x.shape[at];
    return emit(other, "tensor.concat dim(", at, ") ", x.name, ", ", y.name,
                " : (", typeOf(x.shape), ", ", typeOf(y.shape), ") -> ",
                typeOf(other));
  }
  case 4: {
    start[at] = margin({0, 1, 2});
    steps[at] = random.between(1, 2);
    other[at] = other[at] * steps[at] + start[at];
    Tensor whole = input(other, 1);
    std::string box = mixed(start);
    box += mixed(x.shape);
    return emit(other, "tensor.insert_slice ", x.name, " into ", whole.name,
                box, list(steps), " : ", typeOf(x.shape), " into ",
                typeOf(other));
  }
  default:
    return reshape(x, otherShape(other));
  }
}

/// Any linear index of two `loops`, which may run backwards.
Index Writer::skewedIndex(const Shape &loops) {
  std::string text;
  int64_t offset = 0;
  Formula size = 1;
  for (int term = 0; term < 2; ++term) {
    size_t number = dimensionOf(loops);
    int64_t step = random.pick(Numbers{-2, -1, 0, 1, 1, 2});
    text += concat(loop(int64_t(number)), " * ", step, " + ");
    if (step < 0)
      offset -= step * (most(loops[number]) - 1);
    else
      size = size + (loops[number] - 1) * step;
  }
  return {concat(text, offset), size + offset};
}

/// Adds a tensor each of whose dimensions follows any loop.
Tensor Writer::addDiagonal(const Tensor &x) {
  Words all = loopsTo(x.shape.size()), indices;
  Shape shape;
  for (int64_t rank = random.between(1, 3); rank > 0; --rank) {
    size_t number = dimensionOf(x.shape);
    if (rank == 1 || most(elementsOf(shape) * x.shape[number]) < 200) {
      indices.push_back(all[number]);
      shape.push_back(x.shape[number]);
    }
  }
  Tensor y = input(shape, 1);
  return generic({x, y}, empty(x.shape), {all, indices, all}, all.size(),
                 "%r = arith.addf %x0, %x1");
}

/// A sum, a maximum or a mean over one dimension.
Tensor Writer::reduce(const Tensor &x) {
  Words all = loopsTo(x.shape.size()), kept = all;
  Shape shape = x.shape;
  size_t at = dimensionOf(shape);
  kept.erase(kept.begin() + at);
  shape.erase(shape.begin() + at);
  Tensor totals =
      generic({x}, initial(shape), {all, kept}, all.size(),
              concat("%r = arith.", random.pick(Words{"addf", "maximumf"}),
                     " %out, %x0"));
  if (x.shape[at].constant() || random.oneIn(2))
    return totals;
  Tensor count =
      emit({}, "arith.index_cast ", indexFor(x.shape[at]), " : index to i32");
  count = emit({}, "arith.sitofp ", count.name, " : i32 to ", element);
  kept = loopsTo(shape.size());
  return generic({totals}, empty(shape), {kept, kept}, kept.size(),
                 "%r = arith.divf %x0, " + count.name);
}

/// Each dimension of `x` is kept, summed, slid over or a batch.
Tensor Writer::contract(const Tensor &x) {
  std::vector<Index> weights, results;
  Words inX;
  Shape loops;
  auto addLoop = [&](const Formula &length) {
    loops.push_back(length);
    return Index(loop(std::ssize(loops) - 1), length);
  };
  size_t summed = dimensionOf(x.shape);
  for (size_t i = 0; i < x.shape.size(); ++i) {
    Index own = addLoop(x.shape[i]);
    inX.push_back(own.first);
    int64_t kind = i == summed ? 0 : random.between(1, 4);
    if (kind == 2) {
      int64_t stride = random.between(1, 2), dilation = random.between(1, 2);
      int64_t taps = std::min(random.between(1, 3),
                              (least(own.second) - 1) / dilation + 1);
      weights.push_back(addLoop(taps));
      inX.back() +=
          concat(" * ", stride, " + ", weights.back().first, " * ", dilation);
      loops[loops.size() - 2] = own.second =
          (own.second - (taps - 1) * dilation - 1) / stride + 1;
    }
    if (kind <= 1)
      weights.push_back(own);
    if (kind != 0)
      results.push_back(own);
  }
  bool pools = !results.empty() && random.oneIn(5);
  if (!pools) {
    results.push_back(addLoop(size()));
    weights.push_back(results.back());
    if (Index skewed = skewedIndex(loops);
        random.oneIn(3) && weights.size() < 3 && most(skewed.second) < 100)
      weights.push_back(skewed);
  }

  auto arrange = [&](const std::vector<Index> &indices) {
    std::pair<Words, Shape> operand;
    Numbers order = countTo(indices.size());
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
      {x, w}, initial(yShape), {inX, inW, inY}, loops.size(),
      pools ? concat("%r = arith.",
                     random.pick(Words{"addf", "maximumf", "minimumf"}),
                     " %out, %x0")
            : concat("%p = arith.mulf %x0, %x1 : ", element,
                     " %r = arith.addf %out, %p"));
}

DynamicFunction Writer::write() {
  Shape shape(random.between(1, 4));
  std::ranges::generate(shape, [&] { return size(); });
  Tensor x = input(shape, 3);
  int contractions = 0;
  for (int64_t steps = random.between(1, 7);
       steps-- > 0 && most(elementsOf(x.shape)) < 20000;) {
    earlier.push_back(x);
    int64_t kind = random.between(0, 7);
    x = kind < 2 && contractions++ < 2    ? contract(x)
        : kind == 2                       ? combine(x, input(x.shape, 2))
        : kind == 3                       ? addDiagonal(x)
        : kind == 4 && x.shape.size() > 1 ? reduce(x)
                                          : rearrange(x);
  }
  if (!earlier.empty() && random.oneIn(3))
    return finish({x, random.pick(earlier)});
  return finish({x});
}

std::string randomFunction(uint64_t seed) {
  return Writer(seed, /*isDynamic=*/false).write().source;
}

DynamicFunction randomDynamicFunction(uint64_t seed) {
  return Writer(seed, /*isDynamic=*/true).write();
}

} // namespace gemcut::test
