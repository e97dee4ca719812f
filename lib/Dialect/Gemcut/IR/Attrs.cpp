// The assembly formats and verifiers of the attributes.

#include "SizeSyntax.h"

#include "gemcut/Support/Text.h"

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

using namespace mlir;

namespace gemcut::ir {

/// Adds `scale * expression` to `axis`. Throws unless that is linear.
static void addLinear(AffineExpr expression, const Size &scale,
                      ArrayRef<SizeSum> symbols, Axis &axis) {
  auto valueOf = [&](AffineExpr part) -> SizeSum {
    if (auto symbol = dyn_cast<AffineSymbolExpr>(part))
      return symbols[symbol.getPosition()];
    if (auto constant = dyn_cast<AffineConstantExpr>(part))
      return constant.getValue();
    throwBadInput("the map must be linear");
  };
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (auto digit = dyn_cast<AffineDimExpr>(expression)) {
    Size &coefficient = axis.coefficients[digit.getPosition()];
    coefficient = (SizeSum(coefficient) + scale).factored();
  } else if (expression.getKind() == AffineExprKind::Add) {
    addLinear(binary.getLHS(), scale, symbols, axis);
    addLinear(binary.getRHS(), scale, symbols, axis);
  } else if (expression.getKind() == AffineExprKind::Mul) {
    addLinear(binary.getLHS(), scale * valueOf(binary.getRHS()).factored(),
              symbols, axis);
  } else {
    axis.offset += valueOf(expression) * scale;
  }
}

namespace {

/// A view as it is written: all its axes are results of one map.
struct WrittenView {
  WrittenView() = default;
  WrittenView(const View &view, MLIRContext *context);
  /// Gives `view` its axes. Throws Error where they are malformed.
  void addAxesTo(View &view) const;

  AffineMap map;
  SmallVector<SizeSum> symbols;
  Sizes bounds, strides, terms, repeats;
};

WrittenView::WrittenView(const View &view, MLIRContext *context) {
  auto expressionOf = [&](const SizeSum &number) {
    if (number.isStatic())
      return getAffineConstantExpr(number.staticValue(), context);
    symbols.push_back(number);
    return getAffineSymbolExpr(symbols.size() - 1, context);
  };
  SmallVector<AffineExpr> results;
  for (const Axis &axis : view.allAxes()) {
    if (results.size() >= view.axes.size() + view.terms.size())
      repeats.push_back(std::ssize(results));
    else if (results.size() >= view.axes.size())
      terms.push_back(std::ssize(results));
    AffineExpr sum = expressionOf(0);
    for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
      sum = sum + getAffineDimExpr(digit, context) * expressionOf(coefficient);
    results.push_back(sum + expressionOf(axis.offset));
    bounds.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  map = AffineMap::get(view.numDigits(), symbols.size(), results, context);
}

void WrittenView::addAxesTo(View &view) const {
  if (map.getNumDims() != view.numDigits())
    throwBadInput("the map needs one dimension for each extent");
  if (map.getNumSymbols() != symbols.size())
    throwBadInput("each symbol of the map needs a value behind 'where'");
  if (map.getNumResults() != bounds.size() || bounds.size() != strides.size())
    throwBadInput("each result of the map needs one bound and one stride");
  for (auto [number, result, bound, stride] :
       llvm::enumerate(map.getResults(), bounds, strides)) {
    auto isIn = [&](const Sizes &list) {
      return stride == 0 &&
             llvm::is_contained(list, static_cast<int64_t>(number));
    };
    Axis axis{Sizes(view.numDigits()), 0, bound, stride};
    addLinear(result, 1, symbols, axis);
    if (isIn(terms))
      view.terms.push_back(axis);
    else if (isIn(repeats))
      view.repeats.push_back(axis);
    else
      view.axes.push_back(axis);
  }
  if (view.terms.size() != terms.size())
    throwBadInput("terms must list results of the map whose stride is 0");
  if (view.repeats.size() != repeats.size())
    throwBadInput("repeats must list other results whose stride is 0");
  if (std::optional<std::string> fault = view.findFault())
    throwBadInput(*fault);
}

} // namespace

Attribute ViewAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  View view;
  WrittenView written;
  auto field = [&](StringRef name) -> ParseResult {
    return failure(parser.parseComma() || parser.parseKeyword(name));
  };
  auto has = [&](StringRef name) {
    return succeeded(parser.parseOptionalKeyword(name));
  };
  // Version 1 listed the axes to check behind `open`. Symbols now show that.
  Sizes open;
  if (parser.parseLess() || parseSizes(parser, view.extents[Batch]) ||
      parser.parseKeyword("x") || parseSizes(parser, view.extents[Rows]) ||
      parser.parseKeyword("x") || parseSizes(parser, view.extents[Cols]) ||
      parser.parseComma() || parser.parseAffineMap(written.map) ||
      (has("where") &&
       parser.parseCommaSeparatedList(
           AsmParser::Delimiter::Square,
           [&] { return parseSum(parser, written.symbols.emplace_back()); })) ||
      field("bounds") || parseSizes(parser, written.bounds) ||
      field("strides") || parseSizes(parser, written.strides) ||
      (succeeded(parser.parseOptionalPlus()) && parseSum(parser, view.base)) ||
      (has("open") && parseSizes(parser, open)) ||
      (has("terms") && parseSizes(parser, written.terms)) ||
      (has("repeats") && parseSizes(parser, written.repeats)) ||
      field("align") || parser.parseInteger(view.alignment) ||
      parser.parseGreater())
    return {};
  try {
    written.addAxesTo(view);
  } catch (const Error &error) {
    parser.emitError(location, "invalid view: ") << error.what();
    return {};
  }
  return get(parser.getContext(), view);
}

void ViewAttr::print(AsmPrinter &printer) const {
  const View &view = getValue();
  printer << '<';
  llvm::interleave(
      view.extents, [&](const Sizes &sizes) { printSizes(printer, sizes); },
      [&] { printer << " x "; });

  // The names s0, s1 and so on belong to the function's sizes.
  WrittenView written(view, getContext());
  std::string map;
  llvm::raw_string_ostream(map) << written.map;
  std::ranges::replace(map, 's', 'c');
  printer << ", " << map;
  if (!written.symbols.empty()) {
    printer << " where [";
    llvm::interleaveComma(written.symbols, printer,
                          [&](const SizeSum &sum) { printSum(printer, sum); });
    printer << ']';
  }
  printSizes(printer << ", bounds ", written.bounds);
  printSizes(printer << ", strides ", written.strides);
  if (view.base != 0)
    printSum(printer << " + ", view.base);
  if (!written.terms.empty())
    printSizes(printer << " terms ", written.terms);
  if (!written.repeats.empty())
    printSizes(printer << " repeats ", written.repeats);
  printer << ", align " << view.alignment << '>';
}

Attribute ScheduleAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  std::string text;
  if (parser.parseLess() || parser.parseString(&text) || parser.parseGreater())
    return {};
  Schedule schedule;
  if (llvm::Error error = schedule.update(text)) {
    parser.emitError(location, llvm::toString(std::move(error)));
    return {};
  }
  return get(parser.getContext(), schedule);
}

void ScheduleAttr::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printString(getValue().str());
  printer << '>';
}

LogicalResult
ReductionAttr::verify(function_ref<InFlightDiagnostic()> emitError, Combiner,
                      ArrayRef<int64_t> grain) {
  if (grain.size() != 3 || *llvm::min_element(grain) < 0)
    return emitError() << "a grain is three numbers, none negative";
  return success();
}

SizeTriple countBoxes(ReductionAttr reduction, const View &view) {
  SizeTriple counts;
  for (Group group : allGroups) {
    int64_t grain = reduction.getGrain()[group];
    counts[group] = grain == 0 ? 1 : ceilDiv(view.size(group), grain);
  }
  return counts;
}

} // namespace gemcut::ir
