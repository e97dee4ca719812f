#include "gemcut/Conversion/DynamicSizes.h"

#include "../Views/Compose.h"
#include "Shapes.h"

#include "gemcut/Dialect/Gemcut/StandIns.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace gemcut::sizes;

namespace gemcut {
namespace {

ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

bool isDynamicTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.hasStaticShape();
}

/// Restates the sizes that `op` took as operands, now that its types have them.
void dropSizeOperands(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case(
          [](tensor::EmptyOp empty) { empty.getDynamicSizesMutable().clear(); })
      .Case([](tensor::ExpandShapeOp expand) {
        expand.getOutputShapeMutable().clear();
        expand.setStaticOutputShape(shapeOf(expand));
      })
      .Case([](tensor::ExtractSliceOp slice) {
        SmallVector<int64_t> sizes(slice.getStaticSizes());
        const int64_t *kept = shapeOf(slice).begin();
        // Only static dimensions of size one can be dropped.
        bool dropsAny = sizes.size() > shapeOf(slice).size();
        for (auto [size, given, whole] : llvm::zip(
                 sizes, slice.getMixedSizes(), shapeOf(slice.getSource()))) {
          if (ShapedType::isDynamic(size))
            size =
                dropsAny ? getConstantIntValue(given).value_or(whole) : *kept;
          kept += dropsAny ? 0 : 1;
        }
        slice.getSizesMutable().clear();
        slice.setStaticSizes(sizes);
      })
      .Case([](tensor::InsertSliceOp insert) {
        insert.getSizesMutable().clear();
        insert.setStaticSizes(shapeOf(insert.getSource()));
      })
      .Case([](tensor::PadOp pad) {
        SmallVector<int64_t> lows =
            getConstantIntValues(pad.getMixedLowPad()).value();
        SmallVector<int64_t> highs;
        for (auto [low, before, after] :
             llvm::zip(lows, shapeOf(pad.getSource()), shapeOf(pad)))
          highs.push_back(after - before - low);
        pad.getLowMutable().clear();
        pad.getHighMutable().clear();
        pad.setStaticLow(lows);
        pad.setStaticHigh(highs);
      });
}

LogicalResult makeStatic(func::FuncOp function, const Shapes &shapes,
                         function_ref<int64_t(AffineExpr)> valueOf) {
  SetVector<Operation *> changed;
  for (auto [value, shape] : shapes.shapes) {
    auto type = cast<RankedTensorType>(value.getType());
    if (type.hasStaticShape())
      continue;
    value.setType(type.clone(llvm::map_to_vector(shape, valueOf)));
    changed.insert(value.getDefiningOp());
  }
  changed.remove(nullptr);
  llvm::for_each(changed, dropSizeOperands);
  Block &body = function.front();
  function.setFunctionType(
      FunctionType::get(function.getContext(), body.getArgumentTypes(),
                        body.getTerminator()->getOperandTypes()));
  views::eraseDeadOps(body);
  WalkResult walk = function.walk([](tensor::DimOp dim) -> WalkResult {
    return dim.emitOpError("cannot be compiled: a dynamic size may only give "
                           "tensors their shapes");
  });
  return failure(walk.wasInterrupted());
}

LogicalResult check(func::FuncOp function, const Shapes &shapes,
                    ArrayRef<int64_t> sizes, StringRef name,
                    StringRef advice = "") {
  if (sizes.size() != shapes.hints.size())
    return function.emitOpError("takes ")
           << shapes.hints.size() << " sizes, not " << sizes.size();
  for (const Formula &requirement : shapes.requirements)
    if (requirement.evaluate(sizes) == 0)
      return function.emitOpError("needs ")
             << requirement.str() << ", which the " << name << " "
             << joinNumbers(sizes, ", ") << " break" << advice;
  return success();
}

/// Every constant of `function` that may become a factor of a view's number.
SetVector<int64_t> constantsOf(func::FuncOp function, const Shapes &shapes) {
  SetVector<int64_t> constants;
  auto addAll = [&](AffineExpr expression) {
    expression.walk([&](AffineExpr part) {
      if (auto constant = dyn_cast<AffineConstantExpr>(part))
        constants.insert(constant.getValue());
    });
  };
  for (const auto &[value, shape] : shapes.shapes) {
    llvm::for_each(shape, addAll);
    if (auto type = cast<ShapedType>(value.getType()); type.hasStaticShape()) {
      constants.insert_range(ir::stridesOf(type));
      constants.insert(ir::spanOf(type));
    }
  }
  function.walk([&](Operation *op) {
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      for (AffineMap map : structured.getIndexingMapsArray())
        llvm::for_each(map.getResults(), addAll);
    for (NamedAttribute named : op->getAttrDictionary())
      if (auto numbers = dyn_cast<DenseI64ArrayAttr>(named.getValue()))
        constants.insert_range(numbers.asArrayRef());
  });
  return constants;
}

/// Stride phases have extents that are none of the constants. All are below
/// this.
int64_t boundOfPhases(ir::ConvOp conv) {
  constexpr int64_t most = 1 << 12;
  int64_t bound = 0;
  for (auto [i, letter] : llvm::enumerate(conv.getSpaceLetters())) {
    auto entry = [&](std::optional<ArrayRef<int64_t>> list) {
      return list ? std::clamp<int64_t>((*list)[i], 1, most) : 1;
    };
    int64_t image = std::clamp<int64_t>(
        shapeOf(conv)[conv.getXLayout().find(letter)], 0, most * most);
    int64_t taps = std::clamp<int64_t>(
        shapeOf(conv.getRhs())[conv.getWLayout().find(letter)], 1, most * most);
    bound = std::max(bound, image + taps + entry(conv.getStride()) +
                                entry(conv.getDilation()) + 2);
  }
  return bound;
}

/// The two factors of a product, even one that is multiplied out, as 8 * s - 16
/// is.
std::optional<std::pair<AffineExpr, AffineExpr>> factorsOf(AffineExpr size) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(size);
  if (size.getKind() == AffineExprKind::Mul)
    return std::pair(binary.getLHS(), binary.getRHS());
  int64_t common = size.getLargestKnownDivisor();
  if (size.getKind() != AffineExprKind::Add || common <= 1)
    return std::nullopt;
  return std::pair(binary.getLHS().floorDiv(common) +
                       binary.getRHS().floorDiv(common),
                   getAffineConstantExpr(common, size.getContext()));
}

class Caster {
public:
  Caster(func::FuncOp function, const Shapes &shapes, bool takesAnySize);

  int64_t standInFor(AffineExpr size);

  ir::StandIns standIns;

private:
  void assumeAligned(AffineExpr size, int64_t most);

  int64_t leastPrime = 0;
  DenseMap<AffineExpr, int64_t> divisors, known;
};

Caster::Caster(func::FuncOp function, const Shapes &shapes, bool takesAnySize)
    : standIns{.hints = ir::Integers(ArrayRef(shapes.hints)),
               .requirements = shapes.requirements,
               .takesAnySize = takesAnySize} {
  for (int64_t constant : constantsOf(function, shapes))
    standIns.reserve(constant);
  for (auto conv : function.getOps<ir::ConvOp>())
    if (conv.getDirection() == ir::Direction::BackwardData)
      leastPrime = std::max(leastPrime, boundOfPhases(conv));
  for (const auto &[value, shape] : shapes.shapes)
    if (!takesAnySize && !shape.empty() &&
        !value.getDefiningOp<tensor::PadOp>() &&
        ir::isElementType(getElementTypeOrSelf(value)))
      assumeAligned(shape.back(), 16 / ir::elementBytesOf(value.getType()));
}

void Caster::assumeAligned(AffineExpr size, int64_t most) {
  if (factorsOf(size) || isa<AffineConstantExpr>(size))
    return;
  int64_t &divisor = divisors[size];
  divisor = std::max(divisor,
                     std::gcd(toFormula(size).evaluate(standIns.hints), most));
}

int64_t Caster::standInFor(AffineExpr size) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return constant.getValue();
  if (auto factors = factorsOf(size)) {
    int64_t left = standInFor(factors->first), product = 0;
    if (llvm::MulOverflow(left, standInFor(factors->second), product) ||
        product < 0)
      throwBadInput("has a size that is a product of too many dynamic ones");
    return product;
  }
  int64_t &standIn = known[size];
  if (standIn != 0)
    return standIn;
  int64_t divisor = std::max<int64_t>(1, divisors.lookup(size));
  Formula value = toFormula(size) / divisor;
  if (divisor > 1)
    standIns.assumptions.push_back(areEqual(toFormula(size) % divisor, 0));
  // Near its hint, so that the schedules that suit the hint are legal.
  int64_t prime = standIns.freePrime(std::max(
      leastPrime, std::min<int64_t>(value.evaluate(standIns.hints), 1 << 24)));
  standIns.primes.push_back(prime);
  standIns.values.push_back(value);
  return standIn = prime * divisor;
}

/// Stand-ins for x and y are unrelated, so the padding makes up the difference.
void fitPadding(ir::ConvOp op, const ir::StandIns &standIns) {
  std::array<Value, 3> tensors = {op.getLhs(), op.getRhs(), op.getResult()};
  if (op.getDirection() == ir::Direction::BackwardData)
    tensors = {op.getResult(), op.getRhs(), op.getLhs()};
  else if (op.getDirection() == ir::Direction::BackwardWeight)
    tensors = {op.getRhs(), op.getResult(), op.getLhs()};
  if (!standIns.isDynamic(
          cast<ShapedType>(tensors[0].getType()).getNumElements()))
    return;
  SmallVector<int64_t> ends;
  for (auto [i, letter] : llvm::enumerate(op.getSpaceLetters())) {
    auto entry = [&](std::optional<ArrayRef<int64_t>> list, int64_t otherwise) {
      return list ? (*list)[i] : otherwise;
    };
    int64_t x = shapeOf(tensors[0])[op.getXLayout().find(letter)];
    int64_t w = shapeOf(tensors[1])[op.getWLayout().find(letter)];
    int64_t y = shapeOf(tensors[2])[op.getYLayout().find(letter)];
    int64_t pad = entry(op.getPad(), 0);
    ends.push_back(standIns.isDynamic(x)
                       ? (y - 1) * entry(op.getStride(), 1) +
                             (w - 1) * entry(op.getDilation(), 1) + 1 - x - pad
                       : entry(op.getPadEnd(), pad));
  }
  op.setPadEnd(ends);
}

} // namespace

bool hasDynamicSizes(func::FuncOp function) {
  return llvm::any_of(function.getArgumentTypes(), isDynamicTensor);
}

bool hasDynamicTypes(func::FuncOp function) {
  return hasDynamicSizes(function) ||
         llvm::any_of(function.getOps(), [](Operation &op) {
           return llvm::any_of(op.getResultTypes(), isDynamicTensor);
         });
}

LogicalResult fixSizes(func::FuncOp function, ArrayRef<int64_t> sizes) {
  FailureOr<Shapes> shapes = inferShapes(function);
  return success(succeeded(shapes) &&
                 succeeded(check(function, *shapes, sizes, "sizes")) &&
                 succeeded(makeStatic(function, *shapes,
                                      [&](AffineExpr size) {
                                        return toFormula(size).evaluate(sizes);
                                      })) &&
                 succeeded(verify(function)));
}

LogicalResult useStandIns(func::FuncOp function, bool takesAnySize) {
  FailureOr<Shapes> shapes = inferShapes(function);
  if (failed(shapes) || failed(check(function, *shapes, shapes->hints, "hints",
                                     "; set gemcut.hint on its arguments")))
    return failure();
  for (Value argument : function.getArguments())
    if (isPacked(ir::elementTypeOf(argument.getType())))
      return function.emitOpError(
          "cannot have both dynamic sizes and a packed type");
  Caster caster(function, *shapes, takesAnySize);
  if (failed(makeStatic(function, *shapes, [&](AffineExpr size) {
        return caster.standInFor(size);
      })))
    return failure();
  caster.standIns.attachAround(function);
  for (Operation &op : function.front()) {
    if (auto conv = dyn_cast<ir::ConvOp>(op))
      fitPadding(conv, caster.standIns);
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if ((!structured || structured.getNumReductionLoops() == 0) &&
        failed(verify(&op)))
      return failure();
  }
  return success();
}

} // namespace gemcut
