#include "TileInput.h"

#include "gemcut/Compiler/Workbench.h"
#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"
#include "gemcut/Dialect/Tile/Ops.h"
#include "gemcut/Support/TargetName.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;

namespace gemcut {

template <typename Op>
static SmallVector<Op> findAll(Operation *root) {
  SmallVector<Op> all;
  root->walk([&](Op op) { all.push_back(op); });
  return all;
}

bool holdsTilePrograms(ModuleOp file) {
  return !findAll<tile::KernelOp>(file).empty();
}

static bool hasLaunches(func::FuncOp function) {
  return !findAll<tile::LaunchOp>(function).empty();
}

Operation *findReference(ModuleOp file) {
  auto functions = llvm::filter_to_vector(findAll<func::FuncOp>(file),
                                          std::not_fn(hasLaunches));
  return functions.size() == 1 ? functions[0] : nullptr;
}

static bool isStoredTo(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    auto store = dyn_cast<tile::StoreOp>(user);
    return store && llvm::is_contained(store.getTargets(), buffer);
  });
}

/// Gives the buffers of `host` the names and shapes of the reference's
/// arguments, and then of its results.
static LogicalResult describeBuffers(func::FuncOp host, tile::KernelOp kernel,
                                     func::FuncOp reference) {
  Builder builder(host);
  SmallVector<Type> tensors;
  if (reference) {
    llvm::append_range(tensors, reference.getArgumentTypes());
    llvm::append_range(tensors, reference.getResultTypes());
    if (tensors.size() != host.getNumArguments())
      return kernel.emitOpError("needs a buffer for each of the ")
             << tensors.size() << " arguments and results of @"
             << reference.getName();
  }
  std::array<unsigned, 2> counts = {};
  for (BlockArgument buffer : kernel.getBody()->getArguments()) {
    unsigned number = buffer.getArgNumber();
    bool isOutput = isStoredTo(buffer);
    unsigned rank = counts[isOutput]++;
    StringAttr name;
    if (reference) {
      auto type = cast<MemRefType>(buffer.getType());
      auto tensor = dyn_cast<RankedTensorType>(tensors[number]);
      if (!tensor || !tensor.hasStaticShape() || !type.hasStaticShape() ||
          tensor.getElementType() != type.getElementType() ||
          ir::spanOf(tensor) != type.getNumElements())
        return kernel.emitOpError("takes ")
               << type << " for " << tensors[number]
               << ", and needs a static buffer of exactly its elements";
      if (isOutput != (number >= reference.getNumArguments()))
        return kernel.emitOpError(
                   "must store to the buffer of each result of @")
               << reference.getName() << ", and to no other";
      name =
          isOutput
              ? reference.getResultAttrOfType<StringAttr>(rank,
                                                          ir::nameAttrName)
              : reference.getArgAttrOfType<StringAttr>(rank, ir::nameAttrName);
      host.setArgAttr(number, ir::shapeAttrName,
                      builder.getAttr<ir::SizesAttr>(ir::sizesOf(tensor)));
      if (ir::isStrided(tensor))
        host.setArgAttr(number, ir::StridesAttr::name, tensor.getEncoding());
    }
    host.setArgAttr(
        number, ir::nameAttrName,
        name ? name
             : builder.getStringAttr((isOutput ? "out" : "in") + Twine(rank)));
    host.setArgAttr(number, ir::roleAttrName,
                    builder.getStringAttr(isOutput ? "output" : "input"));
  }
  return success();
}

/// A module with `kernel`, and a function that launches it once.
static OwningOpRef<ModuleOp> addLaunch(tile::KernelOp kernel,
                                       func::FuncOp reference) {
  ImplicitLocOpBuilder builder(kernel.getLoc(), kernel.getContext());
  kernel.getContext()->loadDialect<func::FuncDialect, gpu::GPUDialect>();
  OwningOpRef<ModuleOp> module = ModuleOp::create(builder.getLoc());
  module.get()->setDiscardableAttrs(
      kernel->getParentOfType<ModuleOp>()->getDiscardableAttrDictionary());
  builder.setInsertionPointToEnd(module->getBody());
  auto host = func::FuncOp::create(
      builder, "main",
      builder.getFunctionType(kernel.getBody()->getArgumentTypes(), {}));
  auto kernels = gpu::GPUModuleOp::create(builder, "kernels");
  builder.setInsertionPointToEnd(kernels.getBody());
  builder.clone(*kernel);

  builder.setInsertionPointToEnd(host.addEntryBlock());
  tile::LaunchOp::Properties fields = {};
  fields.setKernel(
      SymbolRefAttr::get(kernels.getSymNameAttr(), SymbolRefAttr::get(kernel)));
  fields.setOffsets(builder.getDenseI64ArrayAttr(
      SmallVector<int64_t>(host.getNumArguments(), 0)));
  tile::LaunchOp::create(builder, TypeRange(), host.getArguments(), fields);
  func::ReturnOp::create(builder);
  if (failed(describeBuffers(host, kernel, reference)))
    return nullptr;
  return module;
}

static LogicalResult checkLaunch(tile::LaunchOp launch) {
  auto kernel = SymbolTable::lookupNearestSymbolFrom<tile::KernelOp>(
      launch, launch.getKernel());
  if (!kernel || !isa<gpu::GPUModuleOp>(kernel->getParentOp()))
    return launch.emitOpError("must name a tile.kernel in a gpu.module");
  for (auto [given, offset, wanted] :
       llvm::zip(launch.getBuffers().getTypes(), launch.getOffsets(),
                 kernel.getBody()->getArgumentTypes())) {
    auto bytesIn = [](Type type) {
      return bytesFor(ir::elementTypeOf(type),
                      cast<MemRefType>(type).getNumElements());
    };
    if (cast<MemRefType>(given).hasStaticShape() &&
        cast<MemRefType>(wanted).hasStaticShape() &&
        (offset % 16 != 0 || offset > bytesIn(given) - bytesIn(wanted)))
      return launch.emitOpError("passes ")
             << given << " from byte " << offset << " on for " << wanted
             << ", which must lie inside it at a multiple of 16";
  }
  return success();
}

/// What a plan is made from must be there, as a user may have edited it.
static LogicalResult checkHost(ModuleOp module) {
  func::FuncOp host = *module.getOps<func::FuncOp>().begin();
  bool isDynamic = bool(ir::SizeVariant::of(module));
  for (BlockArgument buffer : host.getArguments()) {
    auto type = dyn_cast<MemRefType>(buffer.getType());
    auto has = [&](StringRef name) {
      return host.getArgAttrOfType<StringAttr>(buffer.getArgNumber(), name);
    };
    if (!type || !ir::isStoredType(type.getElementType()) ||
        !has(ir::nameAttrName) || !has(ir::roleAttrName))
      return host.emitOpError("must take buffers that have a ")
             << ir::nameAttrName << " and a " << ir::roleAttrName;
    if (isDynamic || !type.hasStaticShape())
      return host.emitOpError("has dynamic sizes, which only a function on "
                              "tensors can have");
  }
  for (Operation &op : host.getOps()) {
    auto launch = dyn_cast<tile::LaunchOp>(op);
    if (!launch && !isa<func::ReturnOp>(op))
      return op.emitOpError("cannot be among launches");
    if (launch && failed(checkLaunch(launch)))
      return failure();
  }
  return success();
}

OwningOpRef<ModuleOp> takeTileProgram(ModuleOp file, StringRef target) {
  auto reference = cast_if_present<func::FuncOp>(findReference(file));
  SmallVector<func::FuncOp> functions = findAll<func::FuncOp>(file);
  auto hosts = llvm::filter_to_vector(functions, hasLaunches);
  SmallVector<tile::KernelOp> kernels = findAll<tile::KernelOp>(file);
  if (functions.size() > hosts.size() + 1 ||
      (hosts.empty() ? kernels.size() : hosts.size()) > 1) {
    emitError(kernels[0].getLoc(),
              "a file of tile programs holds one kernel, or one function that "
              "launches several, and at most one function on tensors");
    return nullptr;
  }

  OwningOpRef<ModuleOp> module;
  if (hosts.empty()) {
    module = addLaunch(kernels[0], reference);
  } else {
    module = hosts[0]->getParentOfType<ModuleOp>().clone();
    for (Operation &op : llvm::make_early_inc_range(*module->getBody()))
      if (auto function = dyn_cast<func::FuncOp>(op);
          function ? !hasLaunches(function) : !isa<gpu::GPUModuleOp>(op))
        op.erase();
  }
  if (!module || failed(checkHost(*module)))
    return nullptr;
  auto given = module.get()->getAttrOfType<StringAttr>(targetAttrName);
  if (given && chipOf(given.strref()) != chipOf(target)) {
    emitError(kernels[0].getLoc(), "the kernels are for ")
        << given.strref() << ", not " << target
        << "; name that target, or drop " << targetAttrName;
    return nullptr;
  }
  module.get()->setAttr(targetAttrName,
                        StringAttr::get(file.getContext(), target));
  return module;
}

} // namespace gemcut
