#include "Equations.h"

#include "gemcut/Support/Error.h"

#include "llvm/ADT/STLExtras.h"

#include <numeric>

using gemcut::ir::Size;

namespace gemcut::sizes {

using Op = Formula::Op;

void require(bool holds, const char *rule) {
  if (!holds)
    throw Error(ErrorKind::BadInput, rule);
}

static SizeSum symbolFor(int64_t size) {
  return Size::symbol(Formula::size(size));
}

/// Which of the function's sizes `symbol` is, if it is one.
static std::optional<int64_t> sizeBehind(const Formula &symbol) {
  using Found = std::optional<int64_t>;
  return symbol.compute<Found>(
      [](Op op, int64_t number) {
        return op == Op::Size ? Found(number) : Found();
      },
      [](Op, Found, Found) { return Found(); });
}

static bool mentions(const SizeSum &sum,
                     llvm::function_ref<bool(int64_t)> isSought) {
  for (const Size &term : sum.symbolicTerms())
    for (const Formula &symbol : term.symbols())
      if (symbol.compute<int>(
              [&](Op op, int64_t number) {
                return op == Op::Size && isSought(number);
              },
              [](Op, int left, int right) { return left | right; }) != 0)
        return true;
  return false;
}

/// By interval arithmetic. A size is at least one, and its tensor fits memory.
static std::pair<double, double> rangeOf(const SizeSum &sum) {
  using Range = std::pair<double, double>;
  auto leaf = [](Op op, int64_t number) {
    return op == Op::Size ? Range(1, 0x1p56) : Range(number, number);
  };
  return sum.formula().compute<Range>(leaf, [](Op op, Range x, Range y) {
    if (op == Op::Add)
      return Range(x.first + y.first, x.second + y.second);
    if (op == Op::Min)
      return Range(std::min(x.first, y.first), std::min(x.second, y.second));
    if (op == Op::Max)
      return Range(std::max(x.first, y.first), std::max(x.second, y.second));
    if (op == Op::Multiply && x.first >= 0 && y.first >= 0)
      return Range(x.first * y.first, x.second * y.second);
    if (op == Op::Divide && x.first >= 0 && y.first >= 1)
      return Range(0, x.second);
    return Range(-INFINITY, INFINITY);
  });
}

bool isAlwaysAtMost(const SizeSum &less, const SizeSum &more) {
  // The largest integer stands for the end of a slice, and would overflow.
  if (less.isStatic() && more.isStatic())
    return less.staticValue() <= more.staticValue();
  auto [low, high] = rangeOf(less);
  auto [least, most] = rangeOf(more);
  return high <= least || (low <= most && isKnownAtMost(less, more));
}

SizeSum Equations::addSize(std::optional<int64_t> hint) {
  given.push_back(hint);
  definitions.emplace_back();
  return symbolFor(std::ssize(given) - 1);
}

SizeSum Equations::resolve(const SizeSum &sum) const {
  if (!mentions(sum, [&](int64_t size) { return bool(definitions[size]); }))
    return sum;
  return SizeSum::of(sum.formula(), [&](int64_t size) {
    return definitions[size].value_or(symbolFor(size));
  });
}

void Equations::define(int64_t size, const SizeSum &value) {
  for (std::optional<SizeSum> &known : definitions)
    if (known && mentions(*known, [&](int64_t other) { return other == size; }))
      known = SizeSum::of(known->formula(), [&](int64_t other) {
        return other == size ? value : symbolFor(other);
      });
  definitions[size] = value;
}

/// Succeeds if `term` is one size, or its negative, that the rest of `zero`
/// lacks.
bool Equations::solveFor(const Size &term, const SizeSum &zero) {
  if (std::abs(term.coefficient()) != 1 || term.symbols().size() != 1)
    return false;
  std::optional<int64_t> size = sizeBehind(term.symbols()[0]);
  SizeSum value = (SizeSum(term) - zero) * term.coefficient();
  if (!size || mentions(value, [&](int64_t other) { return other == size; }))
    return false;
  if (std::optional<int64_t> twin = sizeBehind(value.formula());
      twin && !given[*twin])
    given[*twin] = given[*size];
  define(*size, value);
  return true;
}

/// Does nothing unless `size` is a multiple of one of the function's.
void Equations::defineMultiple(const SizeSum &size, int64_t divisor) {
  Size product = size.factored();
  divisor /= std::gcd(divisor, product.coefficient());
  if (divisor == 1 || product.symbols().size() != 1)
    return;
  const Formula &symbol = product.symbols()[0];
  auto [whole, known] = symbol.asQuotient().value_or(std::pair(symbol, 1));
  std::optional<int64_t> number = sizeBehind(whole);
  if (!number || resolve(symbolFor(*number)) != Size::symbol(symbol) * known)
    return;
  int64_t all = (Size(known) * divisor).staticValue();
  define(*number, SizeSum::of(whole / all) * all);
}

void Equations::requireMultiple(const SizeSum &size, int64_t divisor) {
  SizeSum known = resolve(size);
  if (known.knownDivisor() % divisor == 0)
    return;
  requirements.push_back(areEqual(known.formula() % divisor, 0));
  defineMultiple(known, divisor);
}

/// Splitting a dimension x says that it is c * (x / c).
bool Equations::solveMultiple(const SizeSum &zero) {
  for (const Size &term : zero.symbolicTerms())
    for (const Formula &symbol : term.symbols())
      if (auto quotient = symbol.asQuotient()) {
        Equations trial = *this;
        trial.requireMultiple(SizeSum::of(quotient->first), quotient->second);
        if (trial.resolve(zero) != 0)
          continue;
        *this = std::move(trial);
        return true;
      }
  return false;
}

void Equations::equate(SizeSum left, SizeSum right) {
  left = resolve(left);
  right = resolve(right);
  SizeSum zero = right - left;
  if (zero == 0)
    return;
  require(!zero.isStatic(), "its sizes contradict each other");
  requirements.push_back(areEqual(right.formula(), left.formula()));
  // A size that stands alone on its side goes first, and then the latest.
  ir::Sizes terms = {right.factored(), -left.factored()};
  llvm::append_range(terms, llvm::reverse(zero.symbolicTerms()));
  if (llvm::none_of(terms,
                    [&](const Size &term) { return solveFor(term, zero); }) &&
      !solveMultiple(zero))
    unsolved.emplace_back(left, right);
}

void Equations::equate(llvm::ArrayRef<SizeSum> left,
                       llvm::ArrayRef<SizeSum> right) {
  require(left.size() == right.size(), "its operands differ in rank");
  for (auto [first, second] : llvm::zip(left, right))
    equate(first, second);
}

void Equations::order(const SizeSum &less, const SizeSum &more) {
  SizeSum low = resolve(less), high = resolve(more);
  if (!isAlwaysAtMost(low, high))
    requirements.push_back(isAtMost(low.formula(), high.formula()));
}

void Equations::unify(llvm::ArrayRef<SizeSum *> sizes) const {
  std::vector<std::pair<SizeSum, SizeSum>> replacements;
  auto settle = [&](const SizeSum &size) {
    SizeSum settled = resolve(size);
    for (const auto &[from, to] : replacements)
      if (settled == from)
        settled = to;
    return settled;
  };
  for (const auto &[left, right] : unsolved) {
    SizeSum to = settle(left), from = settle(right);
    if (from.isStatic())
      std::swap(from, to);
    if (!from.isStatic())
      replacements.emplace_back(from, to);
  }
  for (SizeSum *size : sizes)
    *size = settle(*size);
}

std::vector<int64_t> Equations::hints() const {
  constexpr int64_t defaultHint = 256;
  std::vector<int64_t> free, all;
  free.reserve(given.size());
  all.reserve(given.size());
  for (std::optional<int64_t> hint : given)
    free.push_back(hint.value_or(defaultHint));
  for (auto [definition, own] : llvm::zip(definitions, free))
    all.push_back(definition ? definition->formula().evaluate(free) : own);
  return all;
}

} // namespace gemcut::sizes
