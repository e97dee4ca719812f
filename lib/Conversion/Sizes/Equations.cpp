#include "Equations.h"

#include "gemcut/Support/Error.h"

#include "mlir/IR/Visitors.h"

using namespace mlir;

namespace gemcut::sizes {

Formula toFormula(AffineExpr size) {
  if (auto constant = dyn_cast<AffineConstantExpr>(size))
    return constant.getValue();
  if (auto symbol = dyn_cast<AffineSymbolExpr>(size))
    return Formula::size(symbol.getPosition());
  auto binary = cast<AffineBinaryOpExpr>(size);
  Formula left = toFormula(binary.getLHS()), right = toFormula(binary.getRHS());
  switch (size.getKind()) {
  case AffineExprKind::Add:
    return right.constant().value_or(0) < 0 ? left - (0 - right) : left + right;
  case AffineExprKind::Mul:
    return left * right;
  case AffineExprKind::Mod:
    return left % right;
  case AffineExprKind::CeilDiv:
    return (left + (right - 1)) / right;
  default:
    return left / right;
  }
}

void require(bool holds, const char *rule) {
  if (!holds)
    throw Error(ErrorKind::BadInput, rule);
}

AffineExpr Equations::addSymbol(MLIRContext *context,
                                std::optional<int64_t> hint) {
  given.push_back(hint);
  return symbols.emplace_back(getAffineSymbolExpr(symbols.size(), context));
}

AffineExpr Equations::resolve(AffineExpr size) const {
  return simplifyAffineExpr(size.replaceSymbols(symbols), 0, symbols.size());
}

bool Equations::define(AffineExpr symbol, AffineExpr value) {
  auto bare = dyn_cast<AffineSymbolExpr>(symbol);
  if (!bare || value.isFunctionOfSymbol(bare.getPosition()))
    return false;
  if (auto other = dyn_cast<AffineSymbolExpr>(value);
      other && !given[other.getPosition()])
    given[other.getPosition()] = given[bare.getPosition()];
  for (AffineExpr &known : symbols)
    known = known.replace(symbol, value);
  return true;
}

/// Splitting a dimension s says that it is c * (s floordiv c).
bool Equations::defineMultiple(AffineExpr left, AffineExpr right) {
  AffineExpr difference = left - right;
  WalkResult walk = difference.walk([&](AffineExpr part) {
    if (part.getKind() != AffineExprKind::FloorDiv)
      return WalkResult::advance();
    auto quotient = cast<AffineBinaryOpExpr>(part);
    AffineExpr whole = quotient.getLHS(), multiple = part * quotient.getRHS();
    if (!isa<AffineSymbolExpr>(whole) ||
        !isa<AffineConstantExpr>(quotient.getRHS()) ||
        simplifyAffineExpr(difference.replace(whole, multiple), 0,
                           symbols.size()) != 0)
      return WalkResult::advance();
    requirements.push_back(areEqual(toFormula(whole % quotient.getRHS()), 0));
    for (AffineExpr &known : symbols)
      known = known.replace(whole, multiple);
    return WalkResult::interrupt();
  });
  return walk.wasInterrupted();
}

void Equations::equate(AffineExpr left, AffineExpr right) {
  left = resolve(left);
  right = resolve(right);
  if (left == right)
    return;
  Formula requirement = areEqual(toFormula(right), toFormula(left));
  require(requirement.constant() != 0, "its sizes contradict each other");
  requirements.push_back(requirement);
  require(
      define(right, left) || define(left, right) || defineMultiple(left, right),
      "two sizes must be equal, and neither is an argument's own dimension");
}

void Equations::equate(ArrayRef<AffineExpr> left, ArrayRef<AffineExpr> right) {
  require(left.size() == right.size(), "its operands differ in rank");
  for (auto [first, second] : llvm::zip(left, right))
    equate(first, second);
}

void Equations::order(AffineExpr less, AffineExpr more) {
  requirements.push_back(
      isAtMost(toFormula(resolve(less)), toFormula(resolve(more))));
}

std::vector<int64_t> Equations::hints() const {
  constexpr int64_t defaultHint = 256;
  std::vector<int64_t> free, all;
  free.reserve(given.size());
  all.reserve(given.size());
  for (std::optional<int64_t> hint : given)
    free.push_back(hint.value_or(defaultHint));
  for (AffineExpr symbol : symbols)
    all.push_back(toFormula(symbol).evaluate(free));
  return all;
}

} // namespace gemcut::sizes
