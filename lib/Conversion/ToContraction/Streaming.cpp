// LayerNorm, AMax and Khatri-Rao.

#include "Lowerings.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace gemcut::ir {

using Input = ContractionParts::Input;

/// The view of a vector, which only `group` of the packed `matrix` indexes.
static View vectorAlong(Group group, View matrix) {
  matrix.axes = {matrix.axes[matrix.firstDigit(group)]};
  matrix.axes[0].stride = 1;
  return matrix;
}

static Type arithmeticOf(Operation *op) {
  return sumTypeOf(op->getOperand(0).getType(), op->getResult(0).getType());
}

/// `x` as a factor, with `change` applied to its element and the extras', which
/// it gets in the arithmetic's type.
static Value mapFactor(Operation *source, Value x, ArrayRef<Input> extras,
                       function_ref<Value(ArrayRef<Real>)> change) {
  ImplicitLocOpBuilder builder(source->getLoc(), source);
  Type type = arithmeticOf(source);
  PrologueOp prologue = createPrologue(builder, x, extras, type);
  SmallVector<Real> elements;
  for (Value element :
       startBody(builder, prologue.getBody(), prologue->getOperandTypes()))
    elements.push_back({builder, convertScalar(builder, element, type)});
  YieldOp::create(builder, change(elements));
  return prologue;
}

Results lower(AmaxOp op) {
  int64_t count = op.getX().getType().getNumElements();
  ContractionParts parts;
  parts.outputs = {{op.getType(), View::packed({Integers{1}, {}, {}})}};
  if (count > 0) {
    parts.combiner = Combiner::Max;
    parts.factors = {{mapFactor(op, op.getX(), {},
                                [](ArrayRef<Real> x) {
                                  return x[0].apply<math::AbsFOp>().value;
                                }),
                      View::packed({Integers{}, {}, {count}})}};
  }
  return createContraction(op, parts, arithmeticOf(op),
                           [](ImplicitLocOpBuilder &, ValueRange largest) {
                             return Results(largest);
                           })
      .getResults();
}

Results lower(KhatriRaoOp op) {
  auto product = std::get<KhatriRaoProblem>(op.describe().operation);
  if (op.getType().getNumElements() == 0)
    llvm::fill(product.rows, 0);
  View digits = View::packed(
      {Integers{}, Integers(ArrayRef(product.rows)), {product.cols}});
  Axis column = digits.axes.back();
  Axis row{Integers(digits.numDigits()), 0, op.getType().getDimSize(0),
           product.cols};

  ContractionParts parts;
  for (auto [number, matrix] : llvm::enumerate(op.getMatrices())) {
    View view = digits;
    view.axes = {digits.axes[number], column};
    view.axes[0].stride = product.cols;
    parts.extras.push_back({matrix, view});
    row.coefficients[number] =
        llvm::product_of(ArrayRef(product.rows).drop_front(number + 1));
  }
  digits.axes = {row, column};
  parts.outputs = {{op.getType(), digits}};

  Type type = arithmeticOf(op);
  auto multiply = [&](ImplicitLocOpBuilder &builder, ValueRange elements) {
    Value result = convertScalar(builder, elements[1], type);
    for (Value next : elements.drop_front(2))
      result = combine(builder, Combiner::Mul, result,
                       convertScalar(builder, next, type));
    return Results{result};
  };
  return createContraction(op, parts, type, multiply).getResults();
}

namespace {

class LayerNormLowering {
public:
  explicit LayerNormLowering(LayerNormOp op)
      : op(op), type(arithmeticOf(op)), m(op.getX().getType().getDimSize(0)),
        n(op.getX().getType().getDimSize(1)),
        matrix(View::packed({Integers{}, {m}, {n}})),
        perRow(alignedFor(op, vectorAlong(Rows, matrix))) {
    parts.extras = {{op.getX(), matrix}};
    for (Value vector : {op.getGamma(), op.getBeta()})
      if (vector)
        parts.extras.push_back({vector, vectorAlong(Cols, matrix)});
    parts.outputs = {{op.getOut().getType(), matrix}};
  }

  Results run() {
    // What the registers of one workgroup hold with room to spare.
    constexpr int64_t longestRowBytes = int64_t{128} << 10;
    return n * elementBytesOf(type) <= longestRowBytes ? inOnePass()
                                                       : inThreePasses();
  }

private:
  Real averageOf(const Real &sum) const {
    return sum / sum.constant(static_cast<double>(n));
  }
  Real invvarOf(const Real &squares) {
    return squares.constant(1) /
           (averageOf(squares) + op.getEpsilon().convertToDouble())
               .apply<math::SqrtOp>();
  }
  Real read(ImplicitLocOpBuilder &builder, Value element) const {
    return {builder, convertScalar(builder, element, type)};
  }
  /// `vectors` starts with the elements of those that the op has.
  Value scaleAndShift(Real x, ValueRange vectors) {
    if (op.getGamma())
      x.value = (x * read(x.builder, vectors[0])).value;
    if (op.getBeta())
      x.value = (x + read(x.builder, vectors[op.getGamma() ? 1 : 0])).value;
    return x.value;
  }

  Results inOnePass() {
    View firstColumn = perRow;
    firstColumn.axes.push_back({{0, 1}, 0, 1, 0});
    parts.outputs.append(2, {op.getMean().getType(), firstColumn});
    auto normalise = [&](ImplicitLocOpBuilder &builder, ValueRange elements) {
      auto sumOf = [&](const Real &x) {
        return Real{builder,
                    FoldRowOp::create(builder, type, Combiner::Add, x.value)};
      };
      Real x = read(builder, elements[1]), mean = averageOf(sumOf(x));
      Real centred = x - mean, invvar = invvarOf(sumOf(centred * centred));
      return Results{scaleAndShift(centred * invvar, elements.drop_front(2)),
                     mean.value, invvar.value};
    };
    return createContraction(op, parts, type, normalise).getResults();
  }

  Value sumRows(Value factor, function_ref<Real(const Real &)> finish) {
    ContractionParts sum;
    sum.factors = {{factor, matrix}};
    sum.outputs = {
        {op.getMean().getType(), View::packed({Integers{}, {m}, {}})}};
    return createContraction(
               op, sum, type,
               [&](ImplicitLocOpBuilder &builder, ValueRange total) {
                 return Results{finish({builder, total[0]}).value};
               })
        .getResult(0);
  }

  Results inThreePasses() {
    Value mean = sumRows(mapFactor(op, op.getX(), {},
                                   [](ArrayRef<Real> x) { return x[0].value; }),
                         [&](const Real &sum) { return averageOf(sum); });
    Value invvar = sumRows(mapFactor(op, op.getX(), {{mean, perRow}},
                                     [](ArrayRef<Real> x) {
                                       Real centred = x[0] - x[1];
                                       return (centred * centred).value;
                                     }),
                           [&](const Real &sum) { return invvarOf(sum); });
    parts.extras.insert(parts.extras.begin() + 1,
                        {{mean, perRow}, {invvar, perRow}});
    auto normalise = [&](ImplicitLocOpBuilder &builder, ValueRange elements) {
      Real centred = read(builder, elements[1]) - Real{builder, elements[2]};
      return Results{scaleAndShift(centred * Real{builder, elements[3]},
                                   elements.drop_front(4))};
    };
    return {createContraction(op, parts, type, normalise).getResult(0), mean,
            invvar};
  }

  LayerNormOp op;
  Type type;
  int64_t m, n;
  View matrix, perRow;
  /// Of the contraction that writes the output.
  ContractionParts parts;
};

} // namespace

Results lower(LayerNormOp op) { return LayerNormLowering(op).run(); }

} // namespace gemcut::ir
