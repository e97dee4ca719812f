#include "gemcut/Dialect/Gemcut/Ops.h"
#include "gemcut/Dialect/Gemcut/Weights.h"

#include "SizeSyntax.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Support/Error.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "gemcut/Dialect/Gemcut/Dialect.cpp.inc"
#include "gemcut/Dialect/Gemcut/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "gemcut/Dialect/Gemcut/Attrs.cpp.inc"
#define GET_OP_CLASSES
#include "gemcut/Dialect/Gemcut/Ops.cpp.inc"

namespace gemcut::ir {
namespace {

/// Prints long attributes once, at the top of the file.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Attribute attribute, raw_ostream &os) const override {
    StringRef name = isa<ViewAttr>(attribute)       ? "view"
                     : isa<ScheduleAttr>(attribute) ? "schedule"
                     : isa<SizesAttr>(attribute)    ? "sizes"
                                                    : "";
    os << name;
    return name.empty() ? AliasResult::NoAlias : AliasResult::FinalAlias;
  }
};

} // namespace

void GemcutDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "gemcut/Dialect/Gemcut/Attrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "gemcut/Dialect/Gemcut/Ops.cpp.inc"
      >();
  addInterfaces<Aliases>();
}

LogicalResult GemcutDialect::verifyOperationAttribute(Operation *op,
                                                      NamedAttribute named) {
  if (named.getName() == AlignmentAttrHelper::getNameStr()) {
    auto bytes = dyn_cast<IntegerAttr>(named.getValue());
    if (!bytes || !bytes.getType().isSignlessInteger(64) ||
        !llvm::isPowerOf2_64(bytes.getInt()) || bytes.getUInt() > 4096)
      return op->emitError("gemcut.alignment must be a power of two, at most "
                           "4096");
    return success();
  }
  // gemcut-upgrade checks it.
  if (named.getName() == version1SizesAttrName)
    return success();
  if (named.getName() == preparesAttrName ||
      named.getName() == StringRef(weightsAttrName))
    return success();
  if (named.getName() == variantAttrName) {
    try {
      GuardedVariant::read(named.getValue());
      return success();
    } catch (const Error &error) {
      return op->emitError(error.what());
    }
  }
  if (named.getName() == "gemcut.dispatch") {
    auto mark = dyn_cast<DictionaryAttr>(named.getValue());
    if (!mark || !mark.getAs<IntegerAttr>("number") ||
        !mark.getAs<StringAttr>("name"))
      return op->emitError("gemcut.dispatch must have a number and a name");
    return success();
  }
  if (named.getName() == "gemcut.offsets") {
    auto formulas = dyn_cast<ArrayAttr>(named.getValue());
    if (!formulas || formulas.size() != op->getNumOperands() ||
        !llvm::all_of(formulas, llvm::IsaPred<StringAttr>))
      return op->emitError("gemcut.offsets needs a formula for each operand");
    return success();
  }
  if (named.getName() != TargetAttrHelper::getNameStr())
    return op->emitError("unknown attribute ") << named.getName();
  if (!isa<StringAttr>(named.getValue()))
    return op->emitError("gemcut.target must be a string");
  return success();
}

int64_t alignmentOf(Operation *function) {
  auto bytes = function->getAttrOfType<IntegerAttr>(
      GemcutDialect::AlignmentAttrHelper::getNameStr());
  return bytes ? bytes.getInt() : 16;
}

bool isConstant(Value tensor) {
  // Keeps the time linear in the length of a function.
  constexpr size_t mostVisited = 64;
  llvm::SmallSetVector<Value, 8> sources;
  sources.insert(tensor);
  bool hasSource = false;
  for (size_t i = 0; i < sources.size(); ++i) {
    Value value = sources[i];
    auto type = dyn_cast<RankedTensorType>(value.getType());
    if (i == mostVisited || !type || !type.hasStaticShape())
      return false;
    if (Operation *op = value.getDefiningOp()) {
      if (op->hasTrait<OpTrait::ConstantLike>()) {
        hasSource = true;
        continue;
      }
      if (!isa<ContractOp, PrologueOp, ReinterpretOp>(op))
        return false;
      sources.insert_range(op->getOperands());
      continue;
    }
    auto function =
        dyn_cast<FunctionOpInterface>(value.getParentBlock()->getParentOp());
    if (!function ||
        !function.getArgAttr(cast<BlockArgument>(value).getArgNumber(),
                             constantAttrName))
      return false;
    hasSource = true;
  }
  return hasSource;
}

bool limitsSize(Limits limits, Dim dim) {
  constexpr std::array<Limits, 4> bits = {Limits::None, Limits::M, Limits::N,
                                          Limits::K};
  return bitEnumContainsAny(limits, bits[dim]);
}

std::optional<Dim> raggedDimOf(Limits limits) {
  if (limits != Limits::Ragged && limits != Limits::RaggedN)
    return std::nullopt;
  return limits == Limits::Ragged ? M : N;
}

std::optional<std::string> findLimitsFault(Limits limits, Value sizes,
                                           const Size &batches) {
  if (bool(sizes) != (limits != Limits::None))
    return "sizes and limits must come together";
  if (!sizes)
    return std::nullopt;
  bool ragged = bitEnumContainsAny(limits, Limits::Ragged | Limits::RaggedN);
  if (ragged && !raggedDimOf(limits))
    return "ragged rows take no other limits";
  auto type = cast<ShapedType>(sizes.getType());
  auto tensor = dyn_cast<RankedTensorType>(type);
  Size entries = ragged ? batches : 3;
  if (!type.hasStaticShape() || type.getNumElements() != entries ||
      !type.getElementType().isInteger(32) || (tensor && tensor.getEncoding()))
    return "the sizes must be " + entries.formula().str() + " packed i32";
  return std::nullopt;
}

SmallVector<View, 2> viewsIn(ArrayAttr views) {
  SmallVector<View, 2> result;
  if (views)
    for (auto view : views.getAsRange<ViewAttr>())
      result.push_back(view.getValue());
  return result;
}

ArrayAttr getViewsAttr(MLIRContext *context, ArrayRef<View> views) {
  SmallVector<Attribute> attributes;
  for (const View &view : views)
    attributes.push_back(ViewAttr::get(context, view));
  return ArrayAttr::get(context, attributes);
}

} // namespace gemcut::ir
