#include "EpilogueIR.h"

#include "gemcut/Conversion/Scalars.h"
#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;

namespace gemcut {
namespace {

/// A number in the epilogue's body, so that formulas read as formulas.
struct Real {
  ImplicitLocOpBuilder &builder;
  Value value;

  Real constant(double number) const {
    return {builder, createReal(builder, value.getType(), number)};
  }
  template <typename Op, typename... Others>
  Real apply(const Others &...others) const {
    return {builder, Op::create(builder, value, others.value...)};
  }
  Real operator+(const Real &other) const {
    return apply<arith::AddFOp>(other);
  }
  Real operator*(const Real &other) const {
    return apply<arith::MulFOp>(other);
  }
  Real operator+(double number) const { return *this + constant(number); }
  Real operator*(double number) const {
    return number == 1 ? *this : *this * constant(number);
  }
};

constexpr double geluScale = 0.7978845608028654, geluCubic = 0.044715;

Real geluTanh(const Real &x) {
  return ((x * x * geluCubic + 1) * x * geluScale).apply<math::TanhOp>();
}

Real activate(const Real &x, const Epilogue &epilogue) {
  switch (epilogue.activation) {
  case Activation::None:
    return x;
  case Activation::Relu:
    return x.apply<arith::MaximumFOp>(x.constant(0));
  case Activation::Gelu:
    return (geluTanh(x) + 1) * 0.5 * x;
  case Activation::GeluErf:
    return ((x * (1 / std::numbers::sqrt2)).apply<math::ErfOp>() + 1) * 0.5 * x;
  case Activation::Swish:
    return x.apply<arith::DivFOp>(
        x.apply<arith::NegFOp>().apply<math::ExpOp>() + 1);
  case Activation::Clamp:
    Real raised = x.apply<arith::MaximumFOp>(x.constant(epilogue.clampLow));
    return raised.apply<arith::MinimumFOp>(x.constant(epilogue.clampHigh));
  }
  llvm_unreachable("every activation is handled");
}

Real slopeAt(const Real &x, Activation activation) {
  ImplicitLocOpBuilder &builder = x.builder;
  if (activation == Activation::Relu) {
    Value zero = x.constant(0).value, one = x.constant(1).value;
    Value rises = arith::CmpFOp::create(builder, arith::CmpFPredicate::OGT,
                                        x.value, zero);
    return {builder, arith::SelectOp::create(builder, rises, one, zero)};
  }
  Real tanh = geluTanh(x);
  Real inner = (x * x * (3 * geluCubic) + 1) * geluScale;
  Real bend = (tanh * tanh * -1 + 1) * inner * x;
  return (bend + tanh + 1) * 0.5;
}

class EpilogueWriter {
public:
  EpilogueWriter(ImplicitLocOpBuilder &builder, const Problem &problem,
                 const EpilogueSite &site)
      : builder(builder), problem(problem), site(site),
        function(cast<func::FuncOp>(builder.getBlock()->getParentOp())),
        all(llvm::to_vector(llvm::seq<unsigned>(site.output.getRank()))),
        type(problem.type == ElementType::F64 ||
                     problem.outType == ElementType::F64
                 ? Type(builder.getF64Type())
                 : builder.getF32Type()) {}

  Value write();

private:
  AffineMap mapTo(ArrayRef<unsigned> dimensions) const {
    return AffineMap::getMultiDimMapWithTargets(all.size(), dimensions,
                                                builder.getContext());
  }
  Real read(Value tensor, ArrayRef<unsigned> dimensions);
  Value addArgument(StringRef name, Type tensor);
  Real readVector(StringRef name, ArrayRef<unsigned> dimensions);
  Real readMatrix(StringRef name) {
    return read(addArgument(name, site.output), all);
  }
  Value writeFormula(const GemmProblem *gemm, Value c);

  ImplicitLocOpBuilder &builder;
  const Problem &problem;
  const EpilogueSite &site;
  func::FuncOp function;
  SmallVector<unsigned> all;
  Type type;
  SmallVector<Value> inputs;
  SmallVector<AffineMap> maps;
};

Real EpilogueWriter::read(Value tensor, ArrayRef<unsigned> dimensions) {
  Value element = builder.getBlock()->insertArgument(
      inputs.size(), getElementTypeOrSelf(tensor), builder.getLoc());
  inputs.push_back(tensor);
  maps.push_back(mapTo(dimensions));
  return {builder, convertScalar(builder, element, type)};
}

Value EpilogueWriter::addArgument(StringRef name, Type tensor) {
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(
      position, tensor,
      builder.getDictionaryAttr(
          {{ir::nameAttrName, builder.getStringAttr(name)}}),
      builder.getLoc());
  return function.getArgument(position);
}

Real EpilogueWriter::readVector(StringRef name, ArrayRef<unsigned> dimensions) {
  SmallVector<int64_t> shape;
  for (unsigned dimension : dimensions)
    shape.push_back(site.output.getDimSize(dimension));
  return read(addArgument(name, RankedTensorType::get(shape, type)),
              dimensions);
}

/// `c` is the element of the tensor that is updated in place, if any is.
Value EpilogueWriter::writeFormula(const GemmProblem *gemm, Value c) {
  const Epilogue &epilogue = problem.epilogue;
  // The factors meet first, so that one may make up for the size of another.
  Real sum = read(site.sums, all), t = sum.constant(gemm ? gemm->alpha : 1);
  auto scaleBy = [&](Real &term, StringRef name, ScaleShape shape,
                     ArrayRef<unsigned> dimensions = {}) {
    if (shape != ScaleShape::None)
      term.value = (term * readVector(name, shape == ScaleShape::Vector
                                                ? dimensions
                                                : ArrayRef<unsigned>()))
                       .value;
  };
  if (epilogue.alphaVector)
    scaleBy(t, "alpha_vec", ScaleShape::Vector, site.features);
  scaleBy(t, "scale_a", epilogue.scaleA, site.rows);
  scaleBy(t, "scale_b", epilogue.scaleB, site.features);
  t.value = (t * sum).value;
  if (gemm && site.c) {
    Real addend = (c ? Real{builder, convertScalar(builder, c, type)}
                     : read(site.c, all)) *
                  gemm->beta;
    if (epilogue.scaleC)
      scaleBy(addend, "scale_c", ScaleShape::Scalar);
    t.value = (t + addend).value;
  }
  if (epilogue.bias)
    t.value = (t + readVector("bias", site.features)).value;
  if (epilogue.residual)
    t.value = (t + readMatrix("residual")).value;
  t.value =
      (epilogue.gradient ? t * slopeAt(readMatrix("aux"), epilogue.activation)
                         : activate(t, epilogue))
          .value;
  if (epilogue.scaleD)
    scaleBy(t, "scale_d", ScaleShape::Scalar);
  return convertScalar(builder, t.value, site.output.getElementType());
}

Value EpilogueWriter::write() {
  const auto *gemm = std::get_if<GemmProblem>(&problem.operation);
  bool inPlace = gemm && gemm->inPlace && site.c;
  Region body;
  {
    OpBuilder::InsertionGuard guard(builder);
    Value old = builder
                    .createBlock(&body, {}, site.output.getElementType(),
                                 builder.getLoc())
                    ->getArgument(0);
    linalg::YieldOp::create(builder,
                            writeFormula(gemm, inPlace ? old : Value()));
  }
  Value init =
      inPlace ? site.c
              : tensor::EmptyOp::create(builder, site.output, ValueRange());
  maps.push_back(mapTo(all));
  auto generic =
      linalg::GenericOp::create(builder, site.output, inputs, init, maps,
                                SmallVector<utils::IteratorType>(
                                    all.size(), utils::IteratorType::parallel));
  generic.getRegion().takeBody(body);
  return generic.getResult(0);
}

} // namespace

Value buildEpilogue(ImplicitLocOpBuilder &builder, const Problem &problem,
                    const EpilogueSite &site) {
  builder.getContext()
      ->loadDialect<linalg::LinalgDialect, math::MathDialect,
                    tensor::TensorDialect>();
  return EpilogueWriter(builder, problem, site).write();
}

} // namespace gemcut
