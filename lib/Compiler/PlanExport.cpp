#include "PlanExport.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;

namespace gemcut {

static StringRef codeOf(gpu::BinaryOp binary) {
  return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject();
}

StringRef compiledCodeOf(ModuleOp module) {
  return codeOf(*module.getOps<gpu::BinaryOp>().begin());
}

/// A dynamic plan works out the layouts of dynamic shapes from its formulas.
static std::optional<TensorLayout> exportLayout(func::FuncOp function,
                                                unsigned number) {
  auto shape =
      function.getArgAttrOfType<ir::SizesAttr>(number, ir::shapeAttrName);
  if (!shape ||
      !llvm::all_of(shape.getValue(), std::mem_fn(&ir::Size::isStatic)))
    return std::nullopt;
  std::vector<int64_t> sizes =
      ArrayRef(ir::staticValuesOf(shape.getValue())).vec();
  if (auto strides = function.getArgAttrOfType<ir::StridesAttr>(
          number, ir::StridesAttr::name))
    return TensorLayout{sizes, strides.getStrides().vec()};
  return TensorLayout::packed(sizes);
}

static PlanBuffer exportBuffer(func::FuncOp function, unsigned number) {
  using Role = PlanBuffer::Role;
  auto text = [&](StringRef name) {
    return function.getArgAttrOfType<StringAttr>(number, name).getValue();
  };
  auto type = cast<MemRefType>(function.getArgument(number).getType());
  Role role = StringSwitch<Role>(text(ir::roleAttrName))
                  .Case("output", Role::Output)
                  .Case("inout", Role::InOut)
                  .Case("workspace", Role::Workspace)
                  .Case("constant", Role::Constant)
                  .Case("prepared", Role::Prepared)
                  .Default(Role::Input);
  int64_t elementBytes = ir::elementBytesOf(type);
  int64_t alignment =
      role == Role::Workspace || role == Role::Prepared
          ? 16
          : std::clamp<int64_t>(ir::alignmentOf(function), elementBytes, 16);
  ElementType element = ir::elementTypeOf(type);
  if (auto name =
          function.getArgAttrOfType<StringAttr>(number, ir::typeAttrName)) {
    std::optional<ElementType> given = parseBufferType(name.getValue());
    if (!given || !isInteger(*given) || !isInteger(element) ||
        bitsOf(*given) != bitsOf(element))
      throwBadInput("a buffer of ", toString(element),
                    " cannot have the gemcut.type ", quote(name.getValue()));
    element = *given;
  }
  int64_t elements = type.hasStaticShape() ? type.getNumElements() : 0;
  return {text(ir::nameAttrName).str(),
          role,
          element,
          static_cast<uint64_t>(bytesFor(element, elements)),
          static_cast<uint32_t>(alignment),
          exportLayout(function, number)};
}

template <typename T>
static std::vector<T> toVector(ArrayRef<int64_t> values) {
  return {values.begin(), values.end()};
}

static TensorMapArgument exportTensorMap(tile::TensorMapAttr recipe,
                                         PointerArgument base) {
  base.byteOffset += recipe.getByteOffset();
  TensorMapArgument map{.base = base,
                        .elementBytes = recipe.getElementBytes(),
                        .sizes = toVector<uint64_t>(recipe.getSizes()),
                        .byteStrides =
                            toVector<uint64_t>(recipe.getByteStrides()),
                        .elementStrides = toVector<uint32_t>(recipe.getSteps()),
                        .box = toVector<uint32_t>(recipe.getBox()),
                        .swizzleBytes = recipe.getSwizzleBytes()};
  if (recipe.getTf32())
    map.roundsTo = ElementType::TF32;
  if (!recipe.getLowerCorner().empty()) {
    map.im2col = {toVector<int32_t>(recipe.getLowerCorner()),
                  toVector<int32_t>(recipe.getUpperCorner()), map.box[0],
                  map.box[1]};
    map.box.clear();
  }
  return map;
}

static Launch exportLaunch(tile::LaunchOp op, const WeightsFile &weights) {
  ArrayRef<int64_t> grid = op.getGridAttr();
  Launch launch{
      .kernel = op.getKernel().getLeafReference().str(),
      .schedule =
          op.getScheduleAttr() ? op.getScheduleAttr().getValue().str() : "",
      .grid = {static_cast<uint32_t>(grid[0]), static_cast<uint32_t>(grid[1]),
               1},
      .block = {static_cast<uint32_t>(op.getBlockAttr().getInt()), 1, 1},
      .dynamicSharedBytes = static_cast<uint32_t>(op.getSharedAttr().getInt())};
  for (auto [buffer, offset] : llvm::zip(op.getBuffers(), op.getOffsets())) {
    auto argument = cast<BlockArgument>(buffer);
    std::optional<uint64_t> start = weights.offsetOf(argument);
    launch.arguments.emplace_back(PointerArgument{
        start ? std::nullopt : std::optional(argument.getArgNumber()),
        start.value_or(0) + static_cast<uint64_t>(offset)});
  }
  // Each scalar has a formula.
  if (DictionaryAttr formulas = op.getFormulasAttr())
    for (NamedAttribute field : formulas)
      if (field.getName().strref().ends_with("].value"))
        launch.arguments.emplace_back(ScalarArgument());
  if (ArrayAttr recipes = op.getTensorMapsAttr())
    for (auto recipe : recipes.getAsRange<tile::TensorMapAttr>())
      launch.arguments.emplace_back(exportTensorMap(
          recipe,
          std::get<PointerArgument>(launch.arguments[recipe.getOperand()])));
  return launch;
}

Plan exportPlan(ModuleOp module, const target::Chip &chip) {
  WeightsFile weights(module);
  Plan plan = exportPlan(module, chip, weights);
  plan.data = weights.write();
  return plan;
}

Plan exportPlan(ModuleOp module, const target::Chip &chip,
                const WeightsFile &weights) {
  func::FuncOp function = *module.getOps<func::FuncOp>().begin();
  Plan plan{.target = chip.name.str()};
  for (BlockArgument argument : function.getArguments())
    if (!weights.offsetOf(argument))
      plan.buffers.push_back(exportBuffer(function, argument.getArgNumber()));
  SymbolTable symbols(module);
  DenseMap<StringAttr, uint32_t> binaries;
  for (auto op : function.getOps<tile::LaunchOp>()) {
    StringAttr binary = op.getKernel().getRootReference();
    auto [entry, isNew] = binaries.try_emplace(binary, binaries.size());
    if (isNew)
      plan.binaries.push_back(
          {concat("kernels", entry->second ? concat("-", binaries.size()) : "",
                  chip.vendor == target::Vendor::Amd ? ".hsaco" : ".ptx"),
           codeOf(symbols.lookup<gpu::BinaryOp>(binary)).str()});
    Launch &launch =
        (op->hasAttr(ir::preparesAttrName) ? plan.preparation : plan.launches)
            .emplace_back(exportLaunch(op, weights));
    launch.binary = entry->second;
    launch.isDependentLaunch = chip.hasDependentLaunch;
  }
  return plan;
}

} // namespace gemcut
