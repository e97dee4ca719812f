#include "Emitter.h"

#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;

namespace gemcut::lowering {

static unsigned bitsFor(const Index &left, const Index &right) {
  return left.isWide() || right.isWide() ? 64 : 32;
}

template <typename Op>
static Value apply(Emitter &e, const Index &left, const Index &right) {
  unsigned bits = bitsFor(left, right);
  Value first = e.value(left, bits);
  return Op::create(e, first, e.value(right, bits));
}

bool Index::isWide() const {
  return !llvm::isInt<32>(constant) ||
         (dynamic && dynamic.getType().isInteger(64));
}

Index Index::widenedIf(bool wide) const {
  if (!wide || !dynamic)
    return *this;
  return {*emitter, emitter->value({*emitter, dynamic}, 64), constant};
}

Index Index::operator+(const Index &other) const {
  Index sum = dynamic ? *this : other;
  sum.constant = constant + other.constant;
  if (dynamic && other.dynamic)
    sum.dynamic = apply<arith::AddIOp>(*emitter, {*emitter, dynamic},
                                       {*emitter, other.dynamic});
  return sum;
}

Index Index::operator*(int64_t factor) const {
  if (!dynamic || factor == 0)
    return constant * factor;
  if (factor == 1)
    return *this;
  return {*emitter, apply<arith::MulIOp>(*emitter, {*emitter, dynamic}, factor),
          constant * factor};
}

/// The constant by which `value` is a product, or zero.
static int64_t factorOf(Value value) {
  auto product = value.getDefiningOp<arith::MulIOp>();
  APInt factor;
  return product && matchPattern(product.getRhs(), m_ConstantInt(&factor))
             ? factor.getSExtValue()
             : 0;
}

/// Whether `value` is a sum of products whose constants show it to be a
/// multiple of `divisor`. The digits of a block's elements then share all
/// their arithmetic.
static bool isMultiple(Value value, int64_t divisor) {
  if (divisor == 1)
    return true;
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    return isMultiple(sum.getLhs(), divisor) &&
           isMultiple(sum.getRhs(), divisor);
  int64_t factor = factorOf(value);
  return factor != 0 && isMultiple(value.getDefiningOp()->getOperand(0),
                                   divisor / std::gcd(divisor, factor));
}

static Index divideMultiple(Emitter &e, Value value, int64_t divisor) {
  if (divisor == 1)
    return e.index(value);
  Operation *op = value.getDefiningOp();
  int64_t factor = factorOf(value), common = std::gcd(divisor, factor);
  if (factor != 0)
    return divideMultiple(e, op->getOperand(0), divisor / common) *
           (factor / common);
  Index left = divideMultiple(e, op->getOperand(0), divisor);
  return left + divideMultiple(e, op->getOperand(1), divisor);
}

Index Index::operator/(int64_t divisor) const {
  if (!dynamic)
    return constant / divisor;
  if (divisor == 1)
    return *this;
  if (isMultiple(dynamic, divisor))
    return divideMultiple(*emitter, dynamic, divisor) +
           llvm::divideFloorSigned(constant, divisor);
  return {*emitter, apply<arith::DivUIOp>(*emitter, *this, divisor)};
}

Index Index::operator%(int64_t divisor) const {
  if (!dynamic || divisor == 1)
    return constant % divisor;
  if (isMultiple(dynamic, divisor))
    return llvm::mod(constant, divisor);
  return {*emitter, apply<arith::RemUIOp>(*emitter, *this, divisor)};
}

Index Index::operator*(const Index &factor) const {
  if (!dynamic || !factor.dynamic)
    return dynamic ? *this * factor.constant : factor * constant;
  return {*emitter, apply<arith::MulIOp>(*emitter, *this, factor)};
}

Index Index::operator/(const Index &divisor) const {
  if (!divisor.dynamic)
    return *this / divisor.constant;
  if (!dynamic && constant == 0)
    return 0;
  return divisor.emitter->divide(*this, divisor);
}

Index Index::operator%(const Index &divisor) const {
  if (!divisor.dynamic)
    return *this % divisor.constant;
  // This shares the quotient.
  return *this - *this / divisor * divisor;
}

Index Index::operator^(const Index &other) const {
  if (!dynamic && !other.dynamic)
    return constant ^ other.constant;
  Emitter &e = *(dynamic ? emitter : other.emitter);
  return {e, apply<arith::XOrIOp>(e, *this, other)};
}

Value Emitter::integer(int64_t value, unsigned bits) {
  return arith::ConstantOp::create(
      *this, getIntegerAttr(getIntegerType(bits),
                            APInt(64, value, true).sextOrTrunc(bits)));
}

void Emitter::setSizes(SizeArguments &arguments, Operation *entry) {
  sizeArguments = &arguments;
  start = entry;
}

Index Emitter::argumentFor(const Formula &formula, unsigned bits) {
  if (!sizeArguments)
    throwBadInput("needs ", formula.str(), ", and has no dynamic sizes");
  return index(value(index(sizeArguments->request(formula)), bits));
}

Index Emitter::size(const ir::SizeSum &sum, bool wide) {
  if (sum.isStatic())
    return sum.staticValue();
  return once([&] {
    Index total = sum.constantTerm();
    for (const ir::Size &term : sum.symbolicTerms()) {
      Index product = 1;
      for (const Formula &symbol : term.symbols())
        product = product * argumentFor(symbol, wide ? 64 : 32);
      total = total + product * term.coefficient();
    }
    return total;
  });
}

Index Emitter::given(const Formula &formula) {
  if (std::optional<int64_t> constant = formula.constant())
    return *constant;
  return once([&] { return argumentFor(formula, 32); });
}

/// A GPU takes dozens of instructions to divide. So the host divides sizes by
/// each other, and gives a reciprocal for any other division by a size.
Index Emitter::divide(const Index &dividend, const Index &divisor) {
  auto formulaOf = [&](const Index &number) -> std::optional<Formula> {
    if (!number.dynamic)
      return number.constant;
    std::optional<Formula> part =
        sizeArguments ? sizeArguments->formulaOf(number.dynamic) : std::nullopt;
    return part ? std::optional(*part + number.constant) : std::nullopt;
  };
  unsigned bits = bitsFor(dividend, divisor);
  std::optional<Formula> above = formulaOf(dividend),
                         below = formulaOf(divisor);
  if (above && below)
    return argumentFor(*above / *below, bits);
  if (!below || bits > 32)
    return index(apply<arith::DivUIOp>(*this, dividend, divisor));

  // Both numbers are below 2^31, so the error is below 2^-31 and 1 / divisor.
  Value reciprocal =
      sizeArguments->request(Formula(int64_t{1} << 62) / *below + 1);
  auto narrow = [&](Value wide) { return value(index(wide), 32); };
  auto widen = [&](Value word) -> Value {
    return arith::ExtUIOp::create(*this, getI64Type(), word);
  };
  auto shift = [&](Value wide, int64_t count) -> Value {
    return arith::ShRUIOp::create(*this, wide, integer(count, 64));
  };
  Value number = widen(value(dividend));
  auto times = [&](Value half) -> Value {
    return arith::MulIOp::create(*this, number, widen(narrow(half)));
  };
  Value low = shift(times(reciprocal), 32);
  Value high = times(shift(reciprocal, 32));
  return index(narrow(shift(arith::AddIOp::create(*this, high, low), 30)));
}

SmallVector<Index, 4> Emitter::radices(ArrayRef<ir::Size> extents) {
  SmallVector<Index, 4> all;
  for (const ir::Size &extent : extents)
    all.push_back(all.empty() ? Index() : size(extent));
  return all;
}

Value Emitter::zero(Type type) {
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Value Emitter::poison(Type type) { return LLVM::PoisonOp::create(*this, type); }

Value Emitter::value(const Index &index, unsigned bits) {
  if (bits == 0)
    bits = index.isWide() ? 64 : 32;
  Value result = index.dynamic;
  if (!result)
    return integer(index.constant, bits);
  if (result.getType().getIntOrFloatBitWidth() < bits)
    result = arith::ExtSIOp::create(*this, getIntegerType(bits), result);
  else if (result.getType().getIntOrFloatBitWidth() > bits)
    result = arith::TruncIOp::create(*this, getIntegerType(bits), result);
  if (index.constant == 0)
    return result;
  return arith::AddIOp::create(*this, result, integer(index.constant, bits));
}

static Value compare(Emitter &e, arith::CmpIPredicate predicate,
                     const Index &left, const Index &right) {
  unsigned bits = bitsFor(left, right);
  Value first = e.value(left, bits);
  return arith::CmpIOp::create(e, predicate, first, e.value(right, bits));
}

Value Emitter::within(const Index &index, const Index &limit) {
  if (index.isConstant() && limit.isConstant() && index.constant >= 0 &&
      index.constant < limit.constant)
    return {};
  return compare(*this, arith::CmpIPredicate::ult, index, limit);
}

Value Emitter::equal(const Index &left, const Index &right) {
  return compare(*this, arith::CmpIPredicate::eq, left, right);
}

Value Emitter::both(Value left, Value right) {
  if (!left || !right)
    return left ? left : right;
  return arith::AndIOp::create(*this, left, right);
}

Index Emitter::choose(Value condition, const Index &then,
                      const Index &otherwise) {
  if (!condition)
    return then;
  unsigned bits = bitsFor(then, otherwise);
  Value first = value(then, bits);
  return index(
      arith::SelectOp::create(*this, condition, first, value(otherwise, bits)));
}

Index Emitter::least(const Index &left, const Index &right) {
  return index(apply<arith::MinSIOp>(*this, left, right));
}

Index Emitter::greatest(const Index &left, const Index &right) {
  return index(apply<arith::MaxSIOp>(*this, left, right));
}

void Emitter::when(Value condition, function_ref<void()> then,
                   function_ref<void()> otherwise) {
  if (!condition)
    return then();
  auto branch = scf::IfOp::create(*this, condition, bool(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

Values Emitter::computeWhen(Value condition, function_ref<Values()> then,
                            ValueRange otherwise) {
  if (!condition)
    return then();
  // The builders that the op hands over are this one, moved inside.
  Values results;
  return scf::IfOp::create(
             *this, condition,
             [&](OpBuilder &, Location) {
               results = then();
               scf::YieldOp::create(*this, results);
             },
             [&](OpBuilder &, Location) {
               for (auto [i, result] : llvm::enumerate(results))
                 result = otherwise.empty() ? poison(result.getType())
                                            : otherwise[i];
               scf::YieldOp::create(*this, results);
             })
      .getResults();
}

Values Emitter::loop(const Index &begin, const Index &end, int64_t step,
                     ValueRange initial,
                     function_ref<Values(Index, ValueRange)> body) {
  if (begin.dynamic == end.dynamic && end.constant - begin.constant <= step)
    return body(begin, initial);
  Value first = value(begin), last = value(end);
  auto loop =
      scf::ForOp::create(*this, first, last, integer(step), initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      *this, body(index(loop.getInductionVar()), loop.getRegionIterArgs()));
  return loop.getResults();
}

int64_t bytesOf(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * bytesOf(vector.getElementType());
  return type.getIntOrFloatBitWidth() / 8;
}

Type Emitter::bitsType(int64_t bytes) {
  if (bytes <= 4)
    return getIntegerType(8 * bytes);
  return VectorType::get({bytes / 4}, getI32Type());
}

Value Emitter::bitcast(Value value, Type type) {
  if (value.getType() == type)
    return value;
  return LLVM::BitcastOp::create(*this, type, value);
}

Values Emitter::regroup(ValueRange values, Type type) {
  int64_t from = bytesOf(values[0].getType()), to = bytesOf(type);
  Values results;
  if (from == to) {
    for (Value value : values)
      results.push_back(bitcast(value, type));
    return results;
  }

  int64_t grain = std::gcd(std::gcd(from, to), 4);
  auto inGrains = [&](int64_t bytes) {
    return VectorType::get({bytes / grain}, bitsType(grain));
  };
  Values grains;
  for (Value value : values) {
    if (from == grain) {
      grains.push_back(bitcast(value, bitsType(grain)));
      continue;
    }
    Value whole = bitcast(value, inGrains(from));
    for (int64_t i = 0; i < from / grain; ++i)
      grains.push_back(vector::ExtractOp::create(*this, whole, i));
  }
  for (ArrayRef<Value> left = grains; !left.empty();
       left = left.drop_front(to / grain)) {
    Value whole = to == grain
                      ? left[0]
                      : vector::FromElementsOp::create(
                            *this, inGrains(to), left.take_front(to / grain));
    results.push_back(bitcast(whole, type));
  }
  return results;
}

Type withElement(Type shape, Type element) {
  auto vector = dyn_cast<VectorType>(shape);
  return vector ? vector.clone(element) : element;
}

Values Emitter::elementsOf(Value value) {
  Values elements;
  if (auto fields = dyn_cast<LLVM::LLVMStructType>(value.getType())) {
    for (int64_t i : llvm::seq<int64_t>(llvm::size(fields.getBody())))
      elements.push_back(LLVM::ExtractValueOp::create(*this, value, i));
    return elements;
  }
  auto type = dyn_cast<VectorType>(value.getType());
  if (!type)
    return {value};
  for (int64_t i : llvm::seq(type.getNumElements()))
    elements.push_back(vector::ExtractOp::create(*this, value, i));
  return elements;
}

Value Emitter::gather(ValueRange elements) {
  return vector::FromElementsOp::create(
      *this, VectorType::get({llvm::size(elements)}, elements[0].getType()),
      elements);
}

Value Emitter::spread(Value scalar, Type shape) {
  if (!isa<VectorType>(shape))
    return scalar;
  return vector::BroadcastOp::create(
      *this, withElement(shape, scalar.getType()), scalar);
}

Value Emitter::offsetPointer(Value pointer, const Index &bytes) {
  // Two steps, so that the constant becomes the instruction's immediate.
  auto step = [&](Value offset) {
    pointer = LLVM::GEPOp::create(*this, pointer.getType(), getI8Type(),
                                  pointer, offset);
  };
  if (bytes.dynamic)
    step(bytes.dynamic);
  if (bytes.constant != 0)
    step(value(bytes.constant));
  return pointer;
}

} // namespace gemcut::lowering
