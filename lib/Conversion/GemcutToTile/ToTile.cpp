// Gives each tensor a place in a buffer, and each contraction and attention
// kernel a launch.

#include "Kernel.h"
#include "Preparation.h"
#include "gemcut/Dialect/Gemcut/Transforms/ModuleTarget.h"

#include "gemcut/Dialect/Gemcut/SizeVariant.h"
#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Contents.h"
#include "gemcut/Dialect/Gemcut/Transforms/Dispatch.h"
#include "gemcut/Dialect/Gemcut/Transforms/Workspace.h"
#include "gemcut/Passes.h"
#include "gemcut/Schedule/Contraction.h"
#include "gemcut/Support/Error.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

namespace gemcut {
#define GEN_PASS_DEF_TOTILE
#include "gemcut/Passes.h.inc"
} // namespace gemcut

using namespace mlir;
using namespace gemcut;
using ir::ContractOp;
using tile::PlannedLaunch;
using tile::rootOf;

namespace {

bool isData(Value tensor) { return matchPattern(tensor, m_Constant()); }

struct Buffer {
  MemRefType type;
  std::string name;
  StringRef role;
  /// What it holds; null for a static workspace.
  RankedTensorType tensor;
  /// Set for the plan's data.
  Attribute contents;
  /// Its type in the plan, if that is not its tensor's.
  Attribute planType;
};

/// Where a tensor lives.
struct Place {
  unsigned buffer = 0;
  ir::SizeSum byteOffset;
};

/// The module's kernels, of which no two are equal.
class KernelSet {
public:
  KernelSet(gpu::GPUModuleOp module, const target::Chip &chip)
      : module(module), chip(chip) {}

  /// For the launch that starts with `first`.
  FailureOr<PlannedLaunch> add(Operation *first);

  gpu::GPUModuleOp module;

private:
  std::string nameFor(Operation *op) const;

  const target::Chip &chip;
  /// By the name that they asked for.
  llvm::StringMap<SmallVector<Operation *, 1>> kernels;
  llvm::StringSet<> names;
};

std::string KernelSet::nameFor(Operation *op) const {
  std::optional<DispatchMark> mark = DispatchMark::of(op);
  std::string name = !mark ? (op->getParentOfType<func::FuncOp>().getName() +
                              "_" + Twine(names.size()))
                                 .str()
                     : mark->job.empty() ? mark->name
                                         : mark->name + "_" + mark->job;
  // PTX allows little more in a name.
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  return name.empty() || llvm::isDigit(name[0]) ? "kernel" + name : name;
}

FailureOr<PlannedLaunch> KernelSet::add(Operation *first) {
  PlannedLaunch launch = {first};
  std::string wanted = nameFor(launch.op);
  OpBuilder builder = OpBuilder::atBlockEnd(module.getBody());
  auto build = [&](const auto &work) {
    return tile::buildKernel(builder, work, chip, wanted, launch.tensors);
  };
  if (failed(isa<ir::AttendOp>(first)
                 ? build(cast<ir::AttendOp>(first))
                 : build(ir::launchFrom(cast<ContractOp>(first)))))
    return failure();
  Operation *kernel = &module.getBody()->back();

  for (Operation *earlier : kernels[wanted]) {
    launch.kernel = SymbolTable::getSymbolName(earlier);
    SymbolTable::setSymbolName(kernel, launch.kernel);
    if (OperationEquivalence::isEquivalentTo(
            kernel, earlier, OperationEquivalence::IgnoreLocations)) {
      kernel->erase();
      return launch;
    }
  }
  std::string name = wanted;
  for (size_t count = 2; !names.insert(name).second; ++count)
    name = wanted + "_" + llvm::utostr(count);
  launch.kernel = builder.getStringAttr(name);
  SymbolTable::setSymbolName(kernel, launch.kernel);
  kernels[wanted].push_back(kernel);
  return launch;
}

class FunctionLowering {
public:
  explicit FunctionLowering(func::FuncOp function) : function(function) {}

  LogicalResult run(KernelSet &kernels);

private:
  LogicalResult check();
  void placeArgumentsAndResults();
  bool hasConstants() const {
    return llvm::is_contained(
        llvm::map_range(buffers, std::mem_fn(&Buffer::role)), "constant");
  }
  /// Gives a buffer of that role to the unplaced tensors of those launches.
  void placeTensorsOf(bool preparation, StringRef role);
  void placeData();
  void createLaunch(OpBuilder &builder, const PlannedLaunch &launch,
                    StringAttr kernelModule);
  void replaceSignature();

  func::FuncOp function;
  SmallVector<ContractOp> contractions;
  SmallVector<PlannedLaunch, 0> launches;
  SmallVector<Buffer> buffers;
  /// Of the tensors that rootOf gives.
  DenseMap<Value, Place> places;
};

/// The last op that reads `tensor`, or null. A prologue reads when its user
/// runs.
Operation *lastReaderOf(Value tensor) {
  Operation *last = nullptr;
  for (Operation *user : tensor.getUsers()) {
    if (isa<ir::PrologueOp, ir::ReinterpretOp>(user))
      user = lastReaderOf(user->getResult(0));
    if (user && (!last || last->isBeforeInBlock(user)))
      last = user;
  }
  return last;
}

bool findSameElements(const ir::View &left, const ir::View &right) {
  return left.extents == right.extents &&
         left.originOffset() == right.originOffset() &&
         llvm::all_of(llvm::seq(left.numDigits()), [&](unsigned digit) {
           return left.extent(digit) == 1 ||
                  left.strideOf(digit) == right.strideOf(digit);
         });
}

/// A thread may read only those elements of `into` that it writes itself.
bool overwritesNeededTensor(ContractOp op, Value into, const ir::View &view) {
  auto ownReads = llvm::count_if(
      ir::ContractionParts(op).epilogueOperands, [&](const auto &operand) {
        return operand.tensor == into &&
               (ir::isEmpty(op) || findSameElements(operand.view, view));
      });
  return llvm::count(tile::inputsOf(op), into) > ownReads ||
         llvm::count(op.getInto(), into) > 1 || lastReaderOf(into) != op ||
         (op.getGrouped() &&
          llvm::any_of(into.getUsers(),
                       [&](Operation *user) { return user != op; }));
}

LogicalResult FunctionLowering::check() {
  if (!function.getBody().hasOneBlock())
    return function.emitOpError("must have a body of one block");
  for (Type type : function.getArgumentTypes()) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    if (!tensor || !ir::hasKnownSizes(tensor) ||
        !ir::isStoredType(tensor.getElementType()))
      return function.emitOpError("takes ")
             << type << ", which is not a tensor of known sizes and type";
  }
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), ir::constantAttrName) &&
        !ir::isConstant(argument))
      return function.emitOpError("has a constant argument of dynamic shape");

  for (Operation &op : function.front().without_terminator()) {
    if (isa<ir::PrologueOp>(op)) {
      for (OpOperand &use : op.getUses()) {
        auto user = dyn_cast<ContractOp>(use.getOwner());
        if (!user || use.getOperandNumber() >= user.getInputs().size())
          return op.emitOpError("must be used as a left or right operand");
      }
      continue;
    }
    if (isa<ir::ReinterpretOp>(op)) {
      // A tensor that is returned or overwritten has one type.
      for (OpOperand &use : op.getUses())
        if (auto user = dyn_cast<ContractOp>(use.getOwner());
            user ? llvm::is_contained(user.getInto(), use.get())
                 : !isa<ir::PrologueOp>(use.getOwner()))
          return op.emitOpError("may only be read, by a contraction");
      continue;
    }
    if (isa<ir::AttendOp>(op))
      continue;
    if (Attribute elements; matchPattern(&op, m_Constant(&elements))) {
      if (std::optional<std::string> fault = Contents::findFault(elements))
        return op.emitOpError("cannot be compiled: ") << *fault;
      continue;
    }
    // What has no operand, as tensor.empty, is left only because its user is.
    if (op.getNumOperands() == 0 && !isa<ContractOp>(op) &&
        llvm::any_of(op.getUsers(), [](Operation *user) {
          return !isa<ContractOp, ir::AttendOp, ir::PrologueOp, func::ReturnOp>(
              user);
        }))
      continue;
    auto contraction = dyn_cast<ContractOp>(op);
    if (!contraction)
      return op.emitOpError(
          "cannot be compiled: it is no contraction, nor an elementwise op, a "
          "reduction or a uniform constant that gemcut-fuse has taken");
    contractions.push_back(contraction);
    for (auto [into, view] :
         llvm::zip(contraction.getInto(), ir::viewsIn(contraction.getViews())))
      if (overwritesNeededTensor(contraction, into, view))
        return op.emitOpError("would overwrite a tensor that is still needed");
    for (Value into : contraction.getInto())
      if (isa<BlockArgument>(into) ? ir::isConstant(into) : isData(into))
        return op.emitOpError("would overwrite a constant argument");
  }

  DenseSet<Value> returned;
  for (Value result : function.front().getTerminator()->getOperands())
    if (isa<BlockArgument>(result) || isData(result) ||
        !returned.insert(result).second)
      return function.emitOpError("must return distinct, computed tensors");
  return success();
}

void FunctionLowering::placeArgumentsAndResults() {
  auto addBuffer = [&](Value tensor, const NamedAttrList &attributes,
                       const Twine &otherwise, StringRef role) {
    auto name =
        dyn_cast_if_present<StringAttr>(attributes.get(ir::nameAttrName));
    places[tensor] = {static_cast<unsigned>(buffers.size())};
    buffers.push_back({tile::bufferTypeOf(tensor.getType()),
                       name ? name.str() : otherwise.str(), role,
                       cast<RankedTensorType>(tensor.getType()),
                       /*contents=*/nullptr, attributes.get(ir::typeAttrName)});
  };
  for (auto [i, argument] : llvm::enumerate(function.getArguments()))
    addBuffer(argument, function.getArgAttrDict(i), "in" + Twine(i),
              function.getArgAttr(i, ir::constantAttrName) ? "constant"
                                                           : "input");
  for (auto [i, result] :
       llvm::enumerate(function.front().getTerminator()->getOperands()))
    if (!places.contains(rootOf(result)))
      addBuffer(rootOf(result), function.getResultAttrDict(i), "out" + Twine(i),
                "output");
  for (ContractOp op : contractions)
    for (Value result : op.getResults())
      if (isa<BlockArgument>(rootOf(result)))
        buffers[places[rootOf(result)].buffer].role = "inout";
}

void FunctionLowering::placeTensorsOf(bool preparation, StringRef role) {
  llvm::MapVector<Value, Lifetime> lifetimes;
  for (auto [number, launch] : llvm::enumerate(launches))
    for (Value root : llvm::map_range(launch.tensors, rootOf)) {
      if (places.contains(root) || isData(root))
        continue;
      ir::Size bytes =
          ir::spanOf(root.getType()) * ir::elementBytesOf(root.getType());
      if (launch.prepares == preparation)
        lifetimes.insert({root, {bytes, number}}).first->second.last = number;
      else if (auto *prepared = lifetimes.find(root);
               prepared != lifetimes.end())
        prepared->second.last = launches.size();
    }
  // A plan with constants has the same buffers under every schedule.
  if (lifetimes.empty() && !preparation)
    return;

  WorkspaceLayout layout = planWorkspace(
      llvm::to_vector(llvm::make_second_range(lifetimes)),
      schedule::workspaceAlignment, ir::SizeVariant::of(function).hints);
  for (auto [root, offset] :
       llvm::zip(llvm::make_first_range(lifetimes), layout.offsets))
    places[root] = {static_cast<unsigned>(buffers.size()), offset};
  bool isStatic = layout.bytes.isStatic();
  ir::Sizes shape = {isStatic ? layout.bytes.staticValue()
                              : layout.bytes.asExtent()};
  RankedTensorType bytes =
      ir::getTensorType(shape, IntegerType::get(function.getContext(), 8));
  buffers.push_back({tile::bufferTypeOf(bytes), role.str(), role,
                     isStatic ? nullptr : bytes});
}

void FunctionLowering::placeData() {
  for (const PlannedLaunch &launch : launches)
    for (Value root : llvm::map_range(launch.tensors, rootOf))
      if (Attribute contents;
          !places.contains(root) && matchPattern(root, m_Constant(&contents))) {
        places[root] = {static_cast<unsigned>(buffers.size())};
        buffers.push_back({tile::bufferTypeOf(root.getType()), "data", "data",
                           nullptr, contents});
      }
}

void FunctionLowering::createLaunch(OpBuilder &builder,
                                    const PlannedLaunch &launch,
                                    StringAttr kernelModule) {
  SmallVector<Value> operands;
  SmallVector<int64_t> offsets;
  std::vector<Formula> dynamicOffsets;
  for (Value tensor : launch.tensors) {
    const auto &[buffer, offset] = places.at(rootOf(tensor));
    operands.push_back(builder.getBlock()->getArgument(buffer));
    offsets.push_back(offset.isStatic() ? offset.staticValue() : 0);
    dynamicOffsets.push_back(offset.isStatic() ? 0 : offset.formula());
  }
  Operation *op = launch.op;
  auto created = tile::LaunchOp::create(
      builder, op->getLoc(),
      SymbolRefAttr::get(kernelModule, FlatSymbolRefAttr::get(launch.kernel)),
      operands, offsets, op->getAttrOfType<ir::ScheduleAttr>("schedule"),
      /*grid=*/nullptr,
      /*block=*/nullptr, /*shared=*/nullptr, /*tensor_maps=*/nullptr,
      /*formulas=*/nullptr, /*assumptions=*/nullptr);
  if (llvm::any_of(dynamicOffsets,
                   [](const Formula &offset) { return offset != 0; }))
    created->setAttr(offsetsAttrName,
                     ir::getFormulasAttr(op->getContext(), dynamicOffsets));
  if (launch.prepares)
    created->setAttr(ir::preparesAttrName, builder.getUnitAttr());
  if (std::optional<DispatchMark> mark = DispatchMark::of(op)) {
    mark->structure.clear();
    mark->attachTo(created);
  }
}

/// Drops the block of tensors, and makes the one of buffers the body.
void FunctionLowering::replaceSignature() {
  function.front().dropAllDefinedValueUses();
  function.front().erase();
  Builder builder(function);
  SmallVector<DictionaryAttr> attributes;
  for (const Buffer &buffer : buffers)
    attributes.push_back(builder.getDictionaryAttr(
        {{ir::nameAttrName, builder.getStringAttr(buffer.name)},
         {ir::roleAttrName, builder.getStringAttr(buffer.role)}}));
  function.setFunctionType(
      builder.getFunctionType(function.front().getArgumentTypes(), {}));
  function.removeResAttrsAttr();
  function.setAllArgAttrs(attributes);
  for (auto [number, buffer] : llvm::enumerate(buffers)) {
    if (buffer.contents)
      function.setArgAttr(number, contentsAttrName, buffer.contents);
    if (buffer.planType)
      function.setArgAttr(number, ir::typeAttrName, buffer.planType);
    if (!buffer.tensor)
      continue;
    function.setArgAttr(
        number, ir::shapeAttrName,
        builder.getAttr<ir::SizesAttr>(ir::sizesOf(buffer.tensor)));
    if (ir::isStrided(buffer.tensor))
      function.setArgAttr(number, ir::StridesAttr::name,
                          buffer.tensor.getEncoding());
  }
}

LogicalResult FunctionLowering::run(KernelSet &kernels) {
  if (failed(check()))
    return failure();
  SmallVector<ContractOp> members;
  for (Operation &op : function.front()) {
    auto contraction = dyn_cast<ContractOp>(op);
    if (contraction ? ir::isEmpty(contraction) ||
                          llvm::is_contained(members, contraction)
                    : !isa<ir::AttendOp>(op))
      continue;
    if (contraction)
      members = ir::launchFrom(contraction);
    FailureOr<PlannedLaunch> launch = kernels.add(&op);
    if (failed(launch))
      return failure();
    launches.push_back(std::move(*launch));
  }
  placeArgumentsAndResults();
  if (hasConstants()) {
    tile::markPreparation(launches, [&](Value root) {
      auto place = places.find(root);
      return place != places.end() &&
             buffers[place->second.buffer].role != "constant";
    });
    std::ranges::stable_partition(launches, &PlannedLaunch::prepares);
    placeTensorsOf(/*preparation=*/true, "prepared");
  }
  placeTensorsOf(/*preparation=*/false, "workspace");
  placeData();

  OpBuilder builder(function);
  Block *body =
      builder.createBlock(&function.getBody(), function.getBody().end());
  for (const Buffer &buffer : buffers)
    body->addArgument(buffer.type, function.getLoc());
  for (const PlannedLaunch &launch : launches)
    createLaunch(builder, launch, kernels.module.getSymNameAttr());
  func::ReturnOp::create(builder, function.getLoc());
  replaceSignature();
  return success();
}

struct ToTilePass : gemcut::impl::ToTileBase<ToTilePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    const target::Chip *chip = targetOf(module);
    if (!chip)
      return signalPassFailure();
    OpBuilder builder(module.getContext());
    KernelSet kernels(
        gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels"), *chip);
    SymbolTable(module).insert(kernels.module);
    for (auto function : module.getOps<func::FuncOp>())
      if (failed(reportErrors(function, [&] {
            return FunctionLowering(function).run(kernels);
          })))
        return signalPassFailure();
  }
};

} // namespace
