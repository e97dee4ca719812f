#include "Kernel.h"

using namespace mlir;
using namespace gemcut::ir;
using gemcut::schedule::ceilDiv;

namespace gemcut::distribute {

static constexpr unsigned globalSpace = 1, sharedSpace = 3;
static constexpr int64_t sharedAlignment = 1024;

SwizzledTile SwizzledTile::of(tile::RingType ring) {
  return {ring.getKMajor() ? ring.getRows() : ring.getDepth(),
          ring.getSwizzleBytes(), ring.getSkewed()};
}

Index SwizzledTile::offsetOf(const Index &line, int64_t further,
                             const Index &byte) const {
  int64_t units = swizzleBytes / 16, period = skewed ? 32 : 8;
  Index near = line + further % period;
  Index phase = near / (8 / units) % units;
  if (skewed)
    phase = phase ^ (near / 8 % 2 * (units / 2) + near / 16 % 2 * (units / 4));
  return byte / swizzleBytes * (lines * swizzleBytes) +
         (byte % swizzleBytes ^ phase * 16) + (line + further) * swizzleBytes;
}

Kernel::Kernel(Emitter &emitter, const Program &program, tile::KernelOp op)
    : e(emitter), program(program),
      machine(program.chip->vendor == target::Vendor::Amd
                  ? createAmdMachine(emitter, *program.chip)
                  : createNvidiaMachine(emitter)) {
  MLIRContext *context = e.getContext();
  SmallVector<Type> pointers(op.getRegion().getNumArguments(),
                             LLVM::LLVMPointerType::get(context, globalSpace));
  function = LLVM::LLVMFuncOp::create(
      e, op.getSymName(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(context), pointers));
  machine->declareKernel(function, program.tiling.threads, program.occupancy,
                         program.schedule.cluster);
  e.setInsertionPointToStart(function.addEntryBlock(e));

  thread = machine->threadId(program.tiling.threads);
  if (program.workgroups > 1)
    workgroup = machine->workgroupId(0, program.workgroups);
  sharedBase = LLVM::AddressOfOp::create(
      e, LLVM::LLVMPointerType::get(context, sharedSpace),
      (op.getSymName() + "_shared").str());
}

void Kernel::declareTensorMaps() {
  unsigned first = function.getNumArguments();
  function.setFunctionType(LLVM::LLVMFunctionType::get(
      function.getFunctionType().getReturnType(),
      llvm::to_vector(function.front().getArgumentTypes())));
  auto byValue = e.getDictionaryAttr(
      {{LLVM::LLVMDialect::getByValAttrName(),
        TypeAttr::get(LLVM::LLVMArrayType::get(e.getI8Type(), 128))},
       {LLVM::LLVMDialect::getAlignAttrName(), e.getI64IntegerAttr(64)},
       {"nvvm.grid_constant", e.getUnitAttr()}});
  for (unsigned position : llvm::seq(first, function.getNumArguments()))
    function.setArgAttrs(position, byValue);
}

void Kernel::finish() {
  LLVM::ReturnOp::create(e, ValueRange());
  declareTensorMaps();
  auto address = sharedBase.getDefiningOp<LLVM::AddressOfOp>();
  if (sharedTop == 0)
    return address.erase();
  e.setInsertionPoint(function);
  bool dynamic = machine->hasDynamicSharedMemory();
  LLVM::GlobalOp::create(
      e, LLVM::LLVMArrayType::get(e.getI8Type(), dynamic ? 0 : sharedTop),
      /*isConstant=*/false,
      dynamic ? LLVM::Linkage::External : LLVM::Linkage::Internal,
      address.getGlobalName(), /*value=*/Attribute(),
      dynamic ? sharedAlignment : 16, sharedSpace);
}

static GlobalTensor tensorFor(const Kernel &kernel, LLVM::LLVMFuncOp function,
                              const schedule::Operand &operand,
                              const std::array<Dim, 3> &dims,
                              unsigned argument) {
  return {kernel.e, operand, kernel.program.coveredTile(dims),
          function.getArgument(argument)};
}

GlobalTensor Kernel::factor(unsigned number) const {
  return tensorFor(*this, function, program.contraction.factors[number],
                   schedule::dimsOfFactor(number),
                   program.factorArguments[number]);
}

GlobalTensor Kernel::extra(unsigned number) const {
  return tensorFor(*this, function, program.contraction.extras[number],
                   schedule::dimsOfOutput, program.extraArguments[number]);
}

GlobalTensor Kernel::output() const {
  return tensorFor(*this, function, program.contraction.output,
                   schedule::dimsOfOutput, program.outputArgument);
}

static bool isHuge(int64_t size) { return size > int64_t{1} << 30; }

std::array<Index, 3> Kernel::outputOrigin(const Tile &tile) const {
  std::array<Index, 3> origin = tile.originOf(schedule::dimsOfOutput);
  bool wide = isHuge(program.contraction.output.flat.size(Batch));
  origin[Batch] = origin[Batch] +
                  tile.slice.widenedIf(wide) * program.contraction.shape()[B];
  return origin;
}

std::array<int64_t, 2> Kernel::grid() const {
  // Resident workgroups take slices as they take tiles.
  return {program.workgroups,
          program.tiling.usesWgmma() ? 1 : program.schedule.split};
}

int64_t Kernel::workCount() const {
  return program.tiling.tileCount() * program.schedule.split / grid()[1];
}

Tile Kernel::tileAt(Index work) {
  const Schedule &schedule = program.schedule;
  const Shape &counts = program.tiling.counts;
  // Chiplets take workgroups in turn. Give each a run of neighbouring tiles.
  int64_t chiplets = program.chip->chiplets, run = workCount() / chiplets;
  if (chiplets > 1 && run > 1 && !schedule.isDirect())
    work = e.choose(workCount() % chiplets ? e.within(work, run * chiplets)
                                           : Value(),
                    work % chiplets * run + work / chiplets, work);

  // From here, the rows count whole clusters.
  int64_t rows = counts[M] / schedule.cluster;
  Digits outer =
      splitDigits({schedule.split / grid()[1], counts[B], rows * counts[N]},
                  work / schedule.cluster);
  int64_t height =
      std::clamp<int64_t>(schedule.group / schedule.cluster, 1, rows);
  Index band = outer[2] / (height * counts[N]);
  Index inBand = outer[2] % (height * counts[N]);
  Index row = inBand % height, column = inBand / height;
  if (int64_t last = rows % height) {
    Value isWhole = e.within(band, rows / height);
    row = e.choose(isWhole, row, inBand % last);
    column = e.choose(isWhole, column, inBand / last);
  }
  row = (band * height + row) * schedule.cluster + clusterRank();

  Tile tile;
  if (schedule.split > 1)
    tile.slice =
        grid()[1] > 1 ? machine->workgroupId(1, schedule.split) : outer[0];
  int64_t steps = ceilDiv(counts[K], schedule.split);
  int64_t lastSteps = counts[K] - steps * (schedule.split - 1);
  tile.steps = lastSteps == steps
                   ? steps
                   : e.choose(e.within(tile.slice, schedule.split - 1), steps,
                              lastSteps);
  tile.origin = {outer[1], row, column, tile.slice * steps};
  for (Dim dim : {B, M, N, K}) {
    int64_t size = program.tiling.tile[dim];
    tile.origin[dim] =
        counts[dim] <= 1
            ? 0
            : tile.origin[dim].widenedIf(isHuge(counts[dim] * size)) * size;
  }
  return tile;
}

void Kernel::forEachTile(ValueRange state,
                         function_ref<Values(const Tile &, ValueRange)> body) {
  e.loop(workgroup, revisits() ? workCount() : workgroup + 1,
         program.workgroups, state, [&](const Index &work, ValueRange carried) {
           return body(tileAt(work), carried);
         });
}

int64_t Kernel::allocateShared(int64_t bytes) {
  int64_t alignment = program.tiling.usesWgmma() ? sharedAlignment : 16;
  int64_t offset = ceilDiv(sharedTop, alignment) * alignment;
  sharedTop = offset + bytes;
  return offset;
}

Value Kernel::loadShared(const Index &offset, Type type) const {
  return LLVM::LoadOp::create(e, type, sharedPointer(offset), bytesOf(type));
}

void Kernel::storeShared(const Index &offset, Value value) const {
  LLVM::StoreOp::create(e, value, sharedPointer(offset),
                        bytesOf(value.getType()));
}

Value Kernel::addTensorMap(tile::TensorMapAttr recipe) {
  recipes.push_back(recipe);
  return function.front().addArgument(
      LLVM::LLVMPointerType::get(e.getContext()), e.getLoc());
}

} // namespace gemcut::distribute
