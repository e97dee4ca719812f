#include "DynamicPlan.h"

#include "PlanExport.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Transforms/Workspace.h"
#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Runtime/Sizes.h"
#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace gemcut {
namespace {

bool isWorkspace(const PlanBuffer &buffer) {
  return buffer.role == PlanBuffer::Role::Workspace;
}

bool isPrepared(const PlanBuffer &buffer) {
  return buffer.role == PlanBuffer::Role::Prepared;
}

/// One compiled function.
class Variant {
public:
  Variant(ModuleOp module, const target::Chip &chip,
          const WeightsFile &weights);

  void describeBuffers(Plan &plan) const;
  void addLaunches(Plan &plan) const;

  ir::GuardedVariant sizes;
  Formula workspaceBytes;
  /// The variants lie one behind the other in the prepared buffer.
  uint64_t preparedStart = 0, preparedBytes = 0;

private:
  ir::Sizes shapeOf(size_t buffer) const {
    return function.getArgAttrOfType<ir::SizesAttr>(buffer, ir::shapeAttrName)
        .getValue();
  }
  Formula bytesOf(size_t buffer) const;
  Launch relocated(Launch launch, const Plan &plan) const;

  mutable func::FuncOp function;
  Plan own;
  /// The number of the workspace, which is the last buffer if there is one.
  uint32_t workspace;
};

Variant::Variant(ModuleOp module, const target::Chip &chip,
                 const WeightsFile &weights)
    : sizes(ir::GuardedVariant::read(module->getAttr(ir::variantAttrName))),
      function(*module.getOps<func::FuncOp>().begin()),
      own(exportPlan(module, chip, weights)),
      workspace(llvm::find_if(own.buffers, isWorkspace) - own.buffers.begin()) {
  if (workspace < own.buffers.size())
    workspaceBytes = bytesOf(workspace);
  for (const PlanBuffer &buffer : own.buffers)
    if (isPrepared(buffer))
      preparedBytes = buffer.bytes;
}

Formula Variant::bytesOf(size_t buffer) const {
  if (cast<ShapedType>(function.getArgumentTypes()[buffer]).hasStaticShape())
    return static_cast<int64_t>(own.buffers[buffer].bytes);
  ir::Size elements = ir::productOf(shapeOf(buffer));
  ElementType type = own.buffers[buffer].type;
  return (ceilDiv(elements, packOf(type)) * bytesFor(type, packOf(type)))
      .formula();
}

void Variant::describeBuffers(Plan &plan) const {
  plan.buffers.assign(own.buffers.begin(), own.buffers.begin() + workspace);
  for (uint32_t number = 0; number < workspace; ++number) {
    DynamicBuffer &buffer = plan.dynamic.value().buffers.emplace_back();
    if (isPrepared(own.buffers[number])) {
      buffer.bytes = static_cast<int64_t>(preparedStart + preparedBytes);
      buffer.shape = {buffer.bytes};
      continue;
    }
    buffer.bytes = bytesOf(number);
    for (const ir::Size &size : shapeOf(number))
      buffer.shape.push_back(size.formula());
  }
}

DynamicLaunch exportFormulas(const Launch &launch, tile::LaunchOp op) {
  std::map<std::string, Formula> fields;
  for (NamedAttribute named : op.getFormulasAttr())
    fields[named.getName().str()] =
        Formula::parse(cast<StringAttr>(named.getValue()).getValue());

  // A descriptor starts where its pointer does, plus an offset of its own.
  auto moveArgument = [&](size_t number, size_t operand,
                          const PointerArgument &pointer) {
    auto starts = op->getAttrOfType<ArrayAttr>(offsetsAttrName);
    Formula start =
        starts ? Formula::parse(cast<StringAttr>(starts[operand]).getValue())
               : 0;
    auto fixedStart = static_cast<int64_t>(
        std::get<PointerArgument>(launch.arguments[operand]).byteOffset);
    std::string path = concat("arguments[", number, "].byte_offset");
    if (auto given = fields.find(path); given != fields.end())
      given->second = given->second + start + fixedStart;
    else if (start != 0)
      fields[path] = start + static_cast<int64_t>(pointer.byteOffset);
  };
  for (size_t operand : llvm::seq(op.getBuffers().size()))
    moveArgument(operand, operand,
                 std::get<PointerArgument>(launch.arguments[operand]));
  if (ArrayAttr recipes = op.getTensorMapsAttr()) {
    size_t number = launch.arguments.size() - recipes.size();
    for (auto recipe : recipes.getAsRange<tile::TensorMapAttr>()) {
      moveArgument(number, recipe.getOperand(),
                   std::get<TensorMapArgument>(launch.arguments[number]).base);
      ++number;
    }
  }

  DynamicLaunch dynamic;
  for (const auto &[path, formula] : fields)
    dynamic.fields.push_back({path, formula});
  return dynamic;
}

Launch Variant::relocated(Launch launch, const Plan &plan) const {
  launch.binary += plan.binaries.size();
  for (Argument &argument : launch.arguments) {
    PointerArgument *pointer = pointerOf(argument);
    if (pointer && pointer->buffer && isPrepared(own.buffers[*pointer->buffer]))
      pointer->byteOffset += preparedStart;
  }
  return launch;
}

void Variant::addLaunches(Plan &plan) const {
  DynamicSizes &dynamic = plan.dynamic.value();
  std::vector<Formula> assumptions = sizes.assumptions;
  for (const Launch &launch : own.preparation)
    plan.preparation.push_back(relocated(launch, plan));
  auto ops = llvm::make_filter_range(
      function.getOps<tile::LaunchOp>(),
      [](tile::LaunchOp op) { return !op->hasAttr(ir::preparesAttrName); });
  for (auto [original, op] : llvm::zip(own.launches, ops)) {
    plan.launches.push_back(relocated(original, plan));
    dynamic.launches.push_back(exportFormulas(plan.launches.back(), op));
    dynamic.launches.back().variant = dynamic.variants.size();
    for (StringRef text : op.getAssumptionsAttr().getAsValueRange<StringAttr>())
      if (Formula assumption = Formula::parse(text);
          !llvm::is_contained(assumptions, assumption))
        assumptions.push_back(assumption);
  }
  for (Binary binary : own.binaries) {
    if (sizes.takesAnySize)
      binary.file.insert(0, "any-size-");
    plan.binaries.push_back(binary);
  }
  Formula condition = 1;
  for (const Formula &assumption : assumptions)
    condition = condition == 1 ? assumption : both(condition, assumption);
  dynamic.variants.push_back(condition);
}

} // namespace

Plan exportDynamicPlan(ArrayRef<ModuleOp> variants, const target::Chip &chip,
                       std::optional<uint64_t> maxWorkspaceBytes) {
  Plan plan{.target = chip.name.str()};
  DynamicSizes &dynamic = plan.dynamic.emplace();
  Formula workspaceBytes;
  uint64_t preparedBytes = 0;
  WeightsFile weights(variants);
  plan.data = weights.write();
  for (ModuleOp module : variants) {
    Variant variant(module, chip, weights);
    variant.preparedStart =
        llvm::alignTo(preparedBytes, schedule::workspaceAlignment);
    preparedBytes = variant.preparedStart + variant.preparedBytes;
    // Only the last one's formulas hold at every size that the plan takes.
    if (module == variants.back()) {
      dynamic.hints = ArrayRef(variant.sizes.hints).vec();
      dynamic.requirements = variant.sizes.requirements;
      llvm::append_range(dynamic.requirements, variant.sizes.assumptions);
      variant.describeBuffers(plan);
    }
    variant.addLaunches(plan);
    if (variant.workspaceBytes != 0 && variant.workspaceBytes != workspaceBytes)
      workspaceBytes = workspaceBytes == 0
                           ? variant.workspaceBytes
                           : Formula(Formula::Op::Max, workspaceBytes,
                                     variant.workspaceBytes);
  }
  if (workspaceBytes != 0) {
    plan.buffers.push_back({"workspace", PlanBuffer::Role::Workspace});
    dynamic.buffers.push_back({{workspaceBytes}, workspaceBytes});
  }
  applyHints(plan);
  if (workspaceBytes != 0 && maxWorkspaceBytes &&
      std::in_range<int64_t>(*maxWorkspaceBytes))
    dynamic.requirements.push_back(
        isAtMost(workspaceBytes, static_cast<int64_t>(*maxWorkspaceBytes)));
  return plan;
}

} // namespace gemcut
