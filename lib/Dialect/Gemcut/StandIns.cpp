#include "gemcut/Dialect/Gemcut/StandIns.h"

#include "gemcut/Support/Text.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;

namespace gemcut::ir {

/// Above any tile, so that no pass takes a size to fit into one.
static constexpr int64_t leastPrime = 257;

StandIns StandIns::of(Operation *op) {
  for (; op; op = op->getParentOp())
    if (Attribute attribute = op->getDiscardableAttr(standInsAttrName))
      return read(attribute);
  return {};
}

StandIns StandIns::read(Attribute attribute) {
  auto require = [](bool holds) {
    if (!holds)
      throwBadInput(standInsAttrName.str(),
                    " must have primes above 256 with a value for each, hints, "
                    "requirements and assumptions");
  };
  auto fields = dyn_cast<DictionaryAttr>(attribute);
  require(bool(fields));
  auto numbers = [&](StringRef name) {
    auto array = fields.getAs<DenseI64ArrayAttr>(name);
    require(bool(array));
    return Integers(array.asArrayRef());
  };
  auto formulas = [&](StringRef name) {
    auto array = fields.getAs<ArrayAttr>(name);
    require(array && llvm::all_of(array, llvm::IsaPred<StringAttr>));
    std::vector<Formula> all;
    for (StringRef text : array.getAsValueRange<StringAttr>())
      all.push_back(Formula::parse(text));
    return all;
  };
  StandIns result = {numbers("primes"),       formulas("values"),
                     numbers("hints"),        formulas("requirements"),
                     formulas("assumptions"), fields.contains("any_size")};
  if (fields.contains("reserved"))
    result.reserved = numbers("reserved");
  require(result.primes.size() == result.values.size() &&
          !result.hints.empty() &&
          llvm::all_of(llvm::concat<int64_t>(result.primes, result.reserved),
                       [](int64_t number) { return number >= leastPrime; }));
  for (const Formula &value : result.values)
    require(value.evaluate(result.hints) > 0);
  return result;
}

void StandIns::attachAround(Operation *op) const {
  Builder builder(op);
  auto texts = [&](ArrayRef<Formula> formulas) {
    return builder.getArrayAttr(
        llvm::map_to_vector(formulas, [&](const Formula &formula) -> Attribute {
          return builder.getStringAttr(formula.str());
        }));
  };
  NamedAttrList fields;
  fields.set("primes", builder.getDenseI64ArrayAttr(primes));
  fields.set("values", texts(values));
  fields.set("hints", builder.getDenseI64ArrayAttr(hints));
  fields.set("requirements", texts(requirements));
  fields.set("assumptions", texts(assumptions));
  if (takesAnySize)
    fields.set("any_size", builder.getUnitAttr());
  if (!reserved.empty())
    fields.set("reserved", builder.getDenseI64ArrayAttr(reserved));
  op->getParentOfType<ModuleOp>()->setAttr(
      standInsAttrName, fields.getDictionary(op->getContext()));
}

template <typename SomeView, typename Visit>
static void forEachSize(SomeView &view, Visit visit) {
  for (auto &extents : view.extents)
    llvm::for_each(extents, visit);
  for (auto &axis : view.axes) {
    llvm::for_each(axis.coefficients, visit);
    visit(axis.size);
    visit(axis.stride);
  }
}

bool StandIns::isDynamic(const View &view) const {
  bool found = false;
  forEachSize(view, [&](int64_t number) { found |= isDynamic(number); });
  return found;
}

Formula StandIns::formulaOf(int64_t number) const {
  return expand<Formula>(number, [&](size_t index) { return values[index]; });
}

View StandIns::atHints(View view) const {
  forEachSize(view, [&](int64_t &number) {
    number = expand<int64_t>(number, [&](size_t index) {
      return values[index].evaluate(hints) | (takesAnySize ? 1 : 0);
    });
  });
  for (Axis &axis : view.axes)
    axis.isOpen = false;
  return view;
}

void StandIns::markOpenAxes(View &view) const {
  for (Axis &axis : view.axes) {
    int64_t moving = 0;
    bool varies = isDynamic(axis.size), spansIt = false;
    for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients)) {
      int64_t extent = view.extent(digit);
      if (coefficient == 0 || extent == 1)
        continue;
      ++moving;
      varies |= isDynamic(extent);
      spansIt |= coefficient == 1 && extent == axis.size;
    }
    // Even the smallest size has an element zero.
    axis.isOpen |= varies && (axis.offset != 0 || moving > (spansIt ? 1 : 0));
  }
}

void StandIns::reserve(int64_t number) {
  // Most numbers have only factors that no stand-in can be.
  number = std::abs(number);
  auto strip = [&](int64_t factor) {
    while (number >= leastPrime && number % factor == 0)
      number /= factor;
  };
  llvm::for_each(primes, strip);
  for (int64_t factor = 2; factor < leastPrime && number >= leastPrime;
       ++factor)
    strip(factor);
  if (number >= leastPrime && !llvm::is_contained(reserved, number))
    reserved.push_back(number);
}

void StandIns::reserve(const View &view) {
  forEachSize(view, [&](int64_t number) { reserve(number); });
}

int64_t StandIns::freePrime(int64_t least) const {
  auto isFree = [&](int64_t number) {
    for (int64_t factor = 2; factor * factor <= number; ++factor)
      if (number % factor == 0)
        return false;
    return !isDynamic(number) && llvm::none_of(reserved, [&](int64_t other) {
      return other % number == 0;
    });
  };
  int64_t prime = std::max(least, leastPrime);
  while (!isFree(prime))
    ++prime;
  return prime;
}

int64_t StandIns::derive(const Formula &value, int64_t least) {
  for (auto [prime, known] : llvm::zip(primes, values))
    if (known == value && prime >= least)
      return prime;
  // The function's own primes lie above the extents of its stride phases.
  int64_t prime = freePrime(std::max(least, *llvm::min_element(primes)));
  values.push_back(value);
  return primes.emplace_back(prime);
}

int64_t StandIns::roundUp(int64_t number, int64_t unit) {
  int64_t units = llvm::divideCeilSigned(number, unit);
  if (number % unit == 0 || !isDynamic(number))
    return units * unit;
  return derive((formulaOf(number) + (unit - 1)) / unit, units) * unit;
}

} // namespace gemcut::ir
