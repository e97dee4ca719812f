#include "gemcut/Compiler/Compiler.h"

#include "Dispatches.h"
#include "DynamicPlan.h"
#include "KernelCompiler.h"
#include "Pipeline.h"
#include "PlanExport.h"
#include "TileInput.h"

#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Support/Names.h"
#include "gemcut/Support/TargetName.h"
#include "gemcut/Support/Text.h"

using namespace mlir;

namespace gemcut {
namespace {

/// In the order of Stage.
constexpr std::array<std::string_view, 13> stages = {
    "gemcut",       "contraction", "dispatch",  "scheduled",    "tile",
    "layouts",      "allocated",   "pipelined", "synchronized", "vector",
    "llvm-dialect", "llvm",        "asm"};

const target::Chip &chipFor(const CompileOptions &options) {
  llvm::Expected<const target::Chip &> chip = target::findChip(options.target);
  if (!chip)
    throwBadInput(llvm::toString(chip.takeError()));
  return *chip;
}

/// One function, or else tile programs.
OwningOpRef<ModuleOp> parseInput(Workbench &bench, std::string_view source,
                                 std::string_view fileName) {
  OwningOpRef<ModuleOp> file = bench.parse(source, fileName);
  return holdsTilePrograms(*file)
             ? std::move(file)
             : bench.takeFunction(std::move(file), fileName);
}

OwningOpRef<ModuleOp> formDispatches(Workbench &bench, ModuleOp source,
                                     const CompileOptions &options,
                                     bool anySize = false) {
  OwningOpRef<ModuleOp> module = source.clone();
  lower(bench, *module, options, Stage::Gemcut, Stage::Dispatch, anySize);
  return module;
}

/// One of the forms in which a function is compiled.
struct Variant {
  CompileOptions options;
  OwningOpRef<ModuleOp> dispatches, compiled;
};

Variant mainVariant(Workbench &bench, ModuleOp source, CompileOptions options) {
  OwningOpRef<ModuleOp> module = formDispatches(bench, source, options);
  if (options.reviseSchedule)
    options.schedule =
        options.reviseSchedule(describeDispatches(*module, options));
  return {std::move(options), std::move(module)};
}

/// The user's schedule is for the sizes that the hints describe.
Variant anySizeVariant(Workbench &bench, ModuleOp source,
                       CompileOptions options) {
  options.schedule.clear();
  return {options, formDispatches(bench, source, options, /*anySize=*/true)};
}

/// Compiles to binaries. While a kernel spills, its dispatch asks the cost
/// model for a schedule with more registers to spare.
void compileWithoutSpills(Workbench &bench, MutableArrayRef<Variant> variants) {
  KernelCompiler kernels(bench, variants.front().options);
  auto pending = llvm::to_vector(llvm::make_pointer_range(variants));
  while (!pending.empty()) {
    SmallVector<ModuleOp> modules;
    for (Variant *variant : pending) {
      variant->compiled = variant->dispatches->clone();
      modules.push_back(*variant->compiled);
      lower(bench, modules.back(), variant->options, Stage::Dispatch,
            Stage::Tile);
    }
    kernels.compile(modules);
    llvm::erase_if(pending, [](Variant *variant) {
      return !lowerRegisterBudgets(*variant->dispatches, *variant->compiled,
                                   variant->options);
    });
  }
}

/// No pass of the compiler wrote these programs, so what one refuses is bad
/// input.
OwningOpRef<ModuleOp> lowerTilePrograms(Workbench &bench, ModuleOp file,
                                        const CompileOptions &options,
                                        Stage last) {
  if (!options.schedule.empty() || options.splitK > 1)
    throwBadInput(
        "a tile program takes no schedule, as its ops have the fields");
  if (last < Stage::Tile)
    throwBadInput("a tile program has no stage before tile");
  OwningOpRef<ModuleOp> module = takeTileProgram(file, options.target);
  bench.check(success(bool(module)));
  PassManager passes(&bench.context());
  passes.enableVerifier(options.verifyEachPass);
  buildPipeline(passes, {}, Stage::Tile, last);
  bench.run(passes, *module);
  return module;
}

Plan compileFunction(Workbench &bench, ModuleOp source,
                     const CompileOptions &options) {
  const target::Chip &chip = chipFor(options);
  SmallVector<Variant, 2> variants;
  variants.push_back(mainVariant(bench, source, options));
  bool isDynamic = bool(ir::SizeVariant::of(*variants[0].dispatches));
  // The source may be one variant already.
  if (isDynamic && !ir::SizeVariant::of(source))
    variants.push_back(anySizeVariant(bench, source, options));
  compileWithoutSpills(bench, variants);

  auto modules = llvm::map_to_vector(
      variants, [](const Variant &variant) { return *variant.compiled; });
  return isDynamic ? exportDynamicPlan(modules, chip, options.maxWorkspaceBytes)
                   : exportPlan(modules[0], chip);
}

Plan planFor(Workbench &bench, ModuleOp source, const CompileOptions &options) {
  const target::Chip &chip = chipFor(options);
  Plan plan =
      holdsTilePrograms(source)
          ? exportPlan(
                *lowerTilePrograms(bench, source, options, Stage::Binary), chip)
          : compileFunction(bench, source, options);
  plan.computeUnits = chip.computeUnits;
  for (const PlanBuffer &buffer : plan.buffers)
    if (buffer.role == PlanBuffer::Role::Workspace &&
        buffer.bytes > options.maxWorkspaceBytes.value_or(buffer.bytes))
      throwBadInput("the values that pass between the kernels need ",
                    buffer.bytes, " bytes of workspace, and the limit is ",
                    options.maxWorkspaceBytes.value_or(0));
  return plan;
}

std::string textAfter(Workbench &bench, ModuleOp source,
                      const CompileOptions &options, std::string_view stage) {
  const auto *found = llvm::find(stages, stage);
  if (found == stages.end())
    throwBadInput("unknown stage ", quote(stage), "; the stages are ",
                  joinWords(stageNames(), ", "));
  auto last = static_cast<Stage>(found - stages.begin());
  chipFor(options);

  OwningOpRef<ModuleOp> module;
  if (holdsTilePrograms(source)) {
    module = lowerTilePrograms(bench, source, options, last);
  } else if (last >= Stage::Scheduled) {
    // Shows the schedules that `compile` ends up with.
    Variant variant = mainVariant(bench, source, options);
    compileWithoutSpills(bench, variant);
    module = std::move(variant.dispatches);
    lower(bench, *module, variant.options, Stage::Dispatch, last);
  } else {
    module = source.clone();
    lower(bench, *module, options, Stage::Gemcut, last);
  }
  if (last >= Stage::Llvm)
    return compiledCodeOf(*module).str();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return text;
}

std::vector<std::string> schedulesFor(Workbench &bench, ModuleOp source,
                                      const CompileOptions &options,
                                      std::optional<size_t> dispatch) {
  const target::Chip &chip = chipFor(options);
  if (holdsTilePrograms(source))
    return {""};
  OwningOpRef<ModuleOp> module = formDispatches(bench, source, options);
  bench.check(ScheduleOverrides(options.schedule).verify(*module));
  return rankSchedulesOf(*module, dispatch, chip, options);
}

} // namespace

Plan compileMlir(std::string_view source, std::string_view fileName,
                 const CompileOptions &options) {
  Workbench bench;
  Plan plan = planFor(bench, *parseInput(bench, source, fileName), options);
  plan.problem = fileName;
  return plan;
}

std::vector<std::string> stageNames() { return {stages.begin(), stages.end()}; }

std::string emitStageMlir(std::string_view source, std::string_view fileName,
                          const CompileOptions &options,
                          std::string_view stage) {
  Workbench bench;
  return textAfter(bench, *parseInput(bench, source, fileName), options, stage);
}

std::vector<Dispatch> listDispatchesMlir(std::string_view source,
                                         std::string_view fileName,
                                         const CompileOptions &options) {
  Workbench bench;
  OwningOpRef<ModuleOp> module = parseInput(bench, source, fileName);
  if (holdsTilePrograms(*module))
    return {};
  return describeDispatches(*formDispatches(bench, *module, options), options);
}

std::vector<std::string> legalSchedulesMlir(std::string_view source,
                                            std::string_view fileName,
                                            const CompileOptions &options,
                                            std::optional<size_t> dispatch) {
  Workbench bench;
  return schedulesFor(bench, *parseInput(bench, source, fileName), options,
                      dispatch);
}

std::vector<std::string> targetNames() {
  std::vector<std::string> names;
  for (const target::Chip &chip : target::allChips())
    names.push_back(chip.name.str());
  return names;
}

std::string readTarget(std::string_view typed) {
  std::vector<std::string> known = targetNames();
  if (!std::ranges::count(known, parseTargetName(chipOf(typed)).chip))
    throwUnknown("target", chipOf(typed), known);
  return toString(parseTargetName(typed));
}

} // namespace gemcut
