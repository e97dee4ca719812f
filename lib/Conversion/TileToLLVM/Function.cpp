#include "Function.h"

#include "gemcut/Dialect/Tile/Transforms/Scratch.h"

using namespace mlir;

namespace gemcut::lowering {

static constexpr unsigned globalSpace = 1, sharedSpace = 3;

Function::Function(Emitter &emitter, tile::KernelOp kernel,
                   const target::Chip &chip)
    : e(emitter), variant(ir::SizeVariant::of(kernel)),
      machine(chip.vendor == target::Vendor::Amd
                  ? createAmdMachine(emitter, chip)
                  : createNvidiaMachine(emitter, chip)),
      threads(kernel.getThreads() * kernel.getTeams() +
              kernel.getProducers() * chip.waveSize),
      sharedBytes(kernel.getShared().value_or(0)) {
  MLIRContext *context = e.getContext();
  SmallVector<Type> arguments(kernel.getRegion().getNumArguments(),
                              LLVM::LLVMPointerType::get(context, globalSpace));
  op = LLVM::LLVMFuncOp::create(
      e, kernel.getSymName(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), arguments));
  machine->declareKernel(
      op, threads, kernel.getOccupancy(),
      tile::gridsOf(*tile::programsOf(kernel)[0])[0].getClusterSize());
  e.setInsertionPointToStart(op.addEntryBlock(e));

  thread = machine->threadId(threads);
  sharedBase = LLVM::AddressOfOp::create(
      e, LLVM::LLVMPointerType::get(context, sharedSpace),
      (kernel.getSymName() + "_shared").str());
  if (variant)
    e.setSizes(sizes.emplace(op.front()), &op.front().front());
}

NamedAttrList Function::formulas() const {
  NamedAttrList named;
  for (const auto &[argument, field, formula] : fields)
    named.set(("arguments[" + Twine(argumentOf(argument)) + "]" + field).str(),
              e.getStringAttr(formula.str()));
  return named;
}

Value Function::pointerTo(Value buffer) {
  return op.getArgument(argumentOf(buffer));
}

std::pair<Value, bool> Function::findTensorMap(tile::TensorMapAttr recipe,
                                               const Fields &dynamic) {
  for (const auto &[known, descriptor] : llvm::zip(recipes, descriptors))
    if (known == recipe && descriptor.second == dynamic)
      return {descriptor.first, false};
  Value pointer = op.front().addArgument(
      LLVM::LLVMPointerType::get(e.getContext()), e.getLoc());
  recipes.push_back(recipe);
  descriptors.emplace_back(pointer, dynamic);
  for (const auto &[field, formula] : dynamic)
    fields.emplace_back(pointer, field, formula);
  return {pointer, true};
}

void Function::declareArguments() {
  if (sizes)
    for (auto [argument, formula] : sizes->all())
      fields.emplace_back(argument, ".value", formula);
  unsigned first = op.front().getNumArguments() - recipes.size();
  op.setFunctionType(LLVM::LLVMFunctionType::get(
      op.getFunctionType().getReturnType(),
      llvm::to_vector(op.front().getArgumentTypes())));
  auto byValue = e.getDictionaryAttr(
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(e.getI8Type(), 128))},
       {LLVM::LLVMDialect::getAlignAttrName(), e.getI64IntegerAttr(64)},
       {"nvvm.grid_constant", e.getUnitAttr()}});
  for (unsigned position : llvm::seq(first, op.getNumArguments()))
    op.setArgAttrs(position, byValue);
}

void Function::finish() {
  LLVM::ReturnOp::create(e, ValueRange());
  declareArguments();
  auto address = sharedBase.getDefiningOp<LLVM::AddressOfOp>();
  if (address->use_empty())
    return address.erase();
  e.setInsertionPoint(op);
  bool dynamic = machine->hasDynamicSharedMemory();
  LLVM::GlobalOp::create(
      e, LLVM::LLVMArrayType::get(e.getI8Type(), dynamic ? 0 : sharedBytes),
      /*isConstant=*/false,
      dynamic ? LLVM::Linkage::External : LLVM::Linkage::Internal,
      address.getGlobalName(), /*value=*/Attribute(),
      dynamic ? tile::swizzleAlignment : 16, sharedSpace);
}

} // namespace gemcut::lowering
