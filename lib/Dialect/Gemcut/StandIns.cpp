#include "gemcut/Dialect/Gemcut/StandIns.h"

#include "gemcut/Support/Text.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Operation.h"

using namespace mlir;

namespace gemcut::ir {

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
  require(
      result.primes.size() == result.values.size() && !result.hints.empty() &&
      llvm::all_of(result.primes, [](int64_t prime) { return prime > 256; }));
  for (const Formula &value : result.values)
    require(value.evaluate(result.hints) > 0);
  return result;
}

Attribute StandIns::write(MLIRContext *context) const {
  Builder builder(context);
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
  return fields.getDictionary(context);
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
    const int64_t *one = llvm::find(axis.coefficients, 1);
    size_t moving =
        axis.coefficients.size() - llvm::count(axis.coefficients, 0);
    bool isOneDigit = moving == 1 && one != axis.coefficients.end() &&
                      axis.offset == 0 &&
                      view.extent(one - axis.coefficients.begin()) == axis.size;
    axis.isOpen |= isDynamic(axis.size) && moving > 0 && !isOneDigit;
  }
}

} // namespace gemcut::ir
