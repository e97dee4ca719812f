#include "RandomWriter.h"

namespace gemcut::test {

/// Up to two of a bias, a ReLU, a tanh and a residual.
Tensor Writer::activate(const Tensor &x) {
  Words all = loopsTo(x.shape.size());
  auto map = [&](const std::vector<Tensor> &inputs, std::vector<Words> maps,
                 const char *scalars) {
    maps.push_back(all);
    return generic(inputs, empty(x.shape), maps, all.size(), scalars);
  };
  Tensor y = x;
  for (int64_t steps = random.between(0, 2); steps > 0; --steps) {
    int64_t kind = random.between(0, 3);
    y = kind == 0   ? map({y, argument({x.shape.back()})}, {all, {all.back()}},
                          "%r = arith.addf %x0, %x1")
        : kind == 1 ? map({y}, {all}, "%r = arith.maximumf %x0, %zero")
        : kind == 2 ? map({y}, {all}, "%r = math.tanh %x0")
                    : combine(y, argument(x.shape));
  }
  if (random.oneIn(6))
    exposed.push_back(y);
  return y;
}

/// The matrix `x` times new weights, in either dialect.
Tensor Writer::multiply(const Tensor &x, const Formula &columns,
                        bool transposed) {
  Shape shape = {x.shape[0], columns};
  Tensor w = argument(transposed ? Shape{columns, x.shape[1]}
                                 : Shape{x.shape[1], columns});
  if (random.oneIn(2))
    return emit(shape, "gemcut.gemm ", x.name, ", ", w.name,
                transposed ? " transposed" : "", " : ", typeOf(x.shape), ", ",
                typeOf(w.shape), " -> ", typeOf(shape));
  Words inW = transposed ? Words{"d1", "d2"} : Words{"d2", "d1"};
  return generic({x, w}, filled(shape, "%zero"),
                 {{"d0", "d2"}, inW, {"d0", "d1"}}, 3,
                 concat("%p = arith.mulf %x0, %x1 : ", element,
                        " %r = arith.addf %out, %p"));
}

/// Keeps the size of the image `x`, whose channels are last.
Tensor Writer::convolve(const Tensor &x, int64_t taps) {
  Shape shape = x.shape;
  shape[3] = width();
  Tensor w = argument({shape[3], taps, taps, x.shape[3]});
  return emit(shape, "gemcut.conv fwd ", x.name, ", ", w.name,
              R"( layout "nhwc", "khwc", "nhwk" pad )",
              list({taps / 2, taps / 2}), " : ", typeOf(x.shape), ", ",
              typeOf(w.shape), " -> ", typeOf(shape));
}

/// A softmax, or one or two reductions whose results go back into their rows.
Tensor Writer::normalize(const Tensor &x) {
  size_t at = random.oneIn(3) ? dimensionOf(x.shape) : x.shape.size() - 1;
  if (random.oneIn(4))
    return emit(x.shape, "linalg.softmax dimension(", at, ") ins(", typed(x),
                ") outs(", typed(empty(x.shape)), ") -> ", typeOf(x.shape));
  Words all = loopsTo(x.shape.size()), kept;
  Shape shape;
  for (size_t i = 0; i < all.size(); ++i) {
    if (i == at || random.oneIn(6))
      continue;
    kept.push_back(all[i]);
    shape.push_back(x.shape[i]);
  }
  Tensor y = x;
  for (int64_t steps = random.between(1, 2); steps > 0; --steps) {
    bool isNorm = random.oneIn(2);
    Tensor totals =
        generic({random.oneIn(4) ? x : y}, filled(shape, "%half"), {all, kept},
                all.size(),
                isNorm ? concat("%p = arith.mulf %x0, %x0 : ", element,
                                " %r = arith.addf %out, %p")
                       : "%r = arith.maximumf %out, %x0");
    if (isNorm)
      totals = emit(shape, "math.rsqrt ", typed(totals));
    if (random.oneIn(4))
      exposed.push_back(totals);
    y = generic({y, totals}, empty(x.shape), {all, kept, all}, all.size(),
                concat("%r = arith.", isNorm ? "mulf" : "subf", " %x0, %x1"));
  }
  return y;
}

/// Two GEMMs that share an operand and meet in one epilogue.
Tensor Writer::gatedGemms() {
  Shape shape = {rows()};
  shape.push_back(width());
  Tensor x = input(shape, random.oneIn(4) ? 1 : 0);
  Formula columns = width();
  bool transposed = random.oneIn(2);
  Tensor gate = activate(multiply(x, columns, transposed));
  Tensor up = multiply(x, columns, transposed != random.oneIn(6));
  return combine(gate, up);
}

/// A GEMM or a convolution, elementwise ops, and a GEMM or a 1x1 convolution.
Tensor Writer::chainedGemms() {
  auto anyGemm = [&](const Tensor &x) {
    Formula columns = width();
    return multiply(x, columns, random.oneIn(2));
  };
  Shape shape = {rows()};
  if (random.oneIn(2)) {
    shape.push_back(width());
    return anyGemm(activate(anyGemm(argument(shape))));
  }
  shape = {random.between(1, 2), free > 0 ? freeLength() : 5,
           random.between(1, 4), random.pick(Numbers{3, 8, 16})};
  Tensor y = activate(convolve(argument(shape), random.oneIn(3) ? 1 : 3));
  if (random.oneIn(2))
    return convolve(y, 1);
  Shape matrix = {shape[0] * shape[1] * shape[2], y.shape[3]};
  return anyGemm(emit(matrix, "tensor.collapse_shape ", y.name,
                      " [[0, 1, 2], [3]] : ", typeOf(y.shape), " into ",
                      typeOf(matrix)));
}

DynamicFunction Writer::writeFusion() {
  Tensor x;
  switch (random.between(0, 3)) {
  case 0:
    x = gatedGemms();
    break;
  case 1:
    x = chainedGemms();
    break;
  case 2: {
    Shape shape = {rows(), width()};
    Formula columns = random.oneIn(4) ? rows() : width();
    x = normalize(
        activate(multiply(argument(shape), columns, random.oneIn(2))));
    break;
  }
  default:
    Shape shape(random.between(1, 3));
    std::ranges::generate(shape, [&] { return size(); });
    x = normalize(activate(input(shape, 2)));
  }
  x = activate(random.oneIn(4) ? rearrange(x) : x);
  if (x.shape.size() > 1 && random.oneIn(6))
    exposed.push_back(reduce(x));
  exposed.insert(exposed.begin(), x);
  return finish(exposed);
}

DynamicFunction randomFusion(uint64_t seed, bool isDynamic) {
  return Writer(seed, isDynamic).writeFusion();
}

} // namespace gemcut::test
