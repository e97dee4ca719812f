// The assembly formats and verifiers of the attributes.

#include "gemcut/Dialect/Gemcut/Ops.h"

#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

using namespace mlir;

namespace gemcut::ir {

static ParseResult parseIntegers(AsmParser &parser, Integers &values) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseInteger(values.emplace_back());
  });
}

static void printIntegers(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << '[';
  llvm::interleaveComma(values, printer);
  printer << ']';
}

/// Adds `scale * expression` to `axis`. Fails unless that is linear.
static bool addLinear(AffineExpr expression, int64_t scale, Axis &axis) {
  if (auto digit = dyn_cast<AffineDimExpr>(expression)) {
    int64_t &coefficient = axis.coefficients[digit.getPosition()];
    return !llvm::AddOverflow(coefficient, scale, coefficient);
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return !llvm::MulOverflow(scale, constant.getValue(), scale) &&
           !llvm::AddOverflow(axis.offset, scale, axis.offset);
  auto binary = dyn_cast<AffineBinaryOpExpr>(expression);
  if (expression.getKind() == AffineExprKind::Add)
    return addLinear(binary.getLHS(), scale, axis) &&
           addLinear(binary.getRHS(), scale, axis);
  if (expression.getKind() != AffineExprKind::Mul)
    return false;
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return factor && !llvm::MulOverflow(scale, factor.getValue(), scale) &&
         addLinear(binary.getLHS(), scale, axis);
}

Attribute ViewAttr::parse(AsmParser &parser, Type) {
  SMLoc location = parser.getCurrentLocation();
  View view;
  AffineMap map;
  Integers bounds, strides, open;
  auto field = [&](StringRef name) -> ParseResult {
    return failure(parser.parseComma() || parser.parseKeyword(name));
  };
  if (parser.parseLess() || parseIntegers(parser, view.extents[Batch]) ||
      parser.parseKeyword("x") || parseIntegers(parser, view.extents[Rows]) ||
      parser.parseKeyword("x") || parseIntegers(parser, view.extents[Cols]) ||
      parser.parseComma() || parser.parseAffineMap(map) || field("bounds") ||
      parseIntegers(parser, bounds) || field("strides") ||
      parseIntegers(parser, strides) ||
      (succeeded(parser.parseOptionalPlus()) &&
       parser.parseInteger(view.base)) ||
      (succeeded(parser.parseOptionalKeyword("open")) &&
       parseIntegers(parser, open)) ||
      field("align") || parser.parseInteger(view.alignment) ||
      parser.parseGreater())
    return {};

  auto refuse = [&](const Twine &why) {
    parser.emitError(location, "invalid view: " + why);
    return Attribute();
  };
  if (map.getNumDims() != view.numDigits())
    return refuse("the map needs one dimension for each extent");
  if (map.getNumResults() != bounds.size() || bounds.size() != strides.size())
    return refuse("each result of the map needs one bound and one stride");
  for (auto [result, bound, stride] :
       llvm::zip(map.getResults(), bounds, strides)) {
    view.axes.push_back({Integers(view.numDigits()), 0, bound, stride});
    if (!addLinear(result, 1, view.axes.back()))
      return refuse("the map must be linear");
  }
  for (int64_t axis : open) {
    if (axis < 0 || axis >= std::ssize(view.axes))
      return refuse("open must list results of the map");
    view.axes[axis].isOpen = true;
  }
  if (std::optional<std::string> fault = view.findFault())
    return refuse(*fault);
  return get(parser.getContext(), view);
}

void ViewAttr::print(AsmPrinter &printer) const {
  const View &view = getValue();
  printer << '<';
  llvm::interleave(
      view.extents,
      [&](const Integers &sizes) { printIntegers(printer, sizes); },
      [&] { printer << " x "; });

  Builder builder(getContext());
  SmallVector<AffineExpr> results;
  Integers bounds, strides, open;
  for (const Axis &axis : view.axes) {
    if (axis.isOpen)
      open.push_back(std::ssize(bounds));
    AffineExpr sum = builder.getAffineConstantExpr(0);
    for (auto [digit, coefficient] : llvm::enumerate(axis.coefficients))
      sum = sum + builder.getAffineDimExpr(digit) * coefficient;
    results.push_back(sum + axis.offset);
    bounds.push_back(axis.size);
    strides.push_back(axis.stride);
  }
  printer << ", " << AffineMap::get(view.numDigits(), 0, results, getContext())
          << ", bounds ";
  printIntegers(printer, bounds);
  printer << ", strides ";
  printIntegers(printer, strides);
  if (view.base)
    printer << " + " << view.base;
  if (!open.empty())
    printIntegers(printer << " open ", open);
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

LogicalResult FoldAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                               Combiner, ArrayRef<int64_t> grain) {
  if (grain.size() != 3 || *llvm::min_element(grain) < 0)
    return emitError() << "a grain is three numbers, none negative";
  return success();
}

Triple countBoxes(FoldAttr fold, const View &view) {
  Triple counts;
  for (Group group : allGroups) {
    int64_t grain = fold.getGrain()[group];
    counts[group] =
        grain == 0 ? 1 : llvm::divideCeilSigned(view.size(group), grain);
  }
  return counts;
}

} // namespace gemcut::ir
