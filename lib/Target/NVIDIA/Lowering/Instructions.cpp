#include "Instructions.h"

#include "InlinePtx.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::NVVM;

namespace gemcut::lowering::hopper {

static constexpr int64_t allLanes = -1;

static Type clusterPointerType(Emitter &e) {
  return LLVM::LLVMPointerType::get(
      e.getContext(), static_cast<unsigned>(NVVMMemorySpace::SharedCluster));
}

Value Instructions::elect() {
  return ElectSyncOp::create(e, e.getI1Type(), /*membermask=*/Value());
}

void Instructions::syncWarp() { SyncWarpOp::create(e, e.integer(allLanes)); }

void Instructions::arriveAtCluster() {
  // A releasing arrival would wait for all of the thread's global writes.
  ClusterArriveRelaxedOp::create(e, /*aligned=*/UnitAttr());
}

void Instructions::waitForCluster() {
  ClusterWaitOp::create(e, /*aligned=*/UnitAttr());
}

void Instructions::signal(const Index &name, int64_t threads) {
  emitPtx(e, {}, e.value(name), "bar.arrive $0, " + llvm::itostr(threads) + ";",
          "r");
}

void Instructions::await(const Index &name, int64_t threads) {
  emitPtx(e, {}, e.value(name), "bar.sync $0, " + llvm::itostr(threads) + ";",
          "r");
}

Value Instructions::addressOf(const Index &offset) {
  return LLVM::PtrToIntOp::create(e, e.getI32Type(),
                                  kernel.sharedPointer(offset));
}

Value Instructions::addressIn(const Index &rank, const Index &offset) {
  Value local = addressOf(0);
  Value base = computePtx(e, e.getI32Type(), {local, e.value(rank)},
                          "mapa.shared::cluster.u32 $0, $1, $2;", "=r,r,r");
  return e.value(e.index(base) + offset);
}

void Instructions::send(const Index &rank, const Index &to, ValueRange words,
                        const Index &barrier) {
  Values operands = {addressIn(rank, to), addressIn(rank, barrier)};
  operands.append(e.regroup(words, e.getI32Type()));
  emitPtx(e, {}, operands,
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [$0], "
          "{$2, $3, $4, $5}, [$1];",
          "r,r,r,r,r,r");
}

void Instructions::fenceAsyncProxy() {
  FenceProxyOp::create(e, ProxyKind::async_shared,
                       e.getAttr<SharedSpaceAttr>(SharedSpace::shared_cta));
}

void Instructions::growRegisters(int64_t count) {
  SetMaxRegisterOp::create(e, static_cast<uint32_t>(count),
                           SetMaxRegisterAction::increase);
}

void Instructions::shrinkRegisters(int64_t count) {
  SetMaxRegisterOp::create(e, static_cast<uint32_t>(count),
                           SetMaxRegisterAction::decrease);
}

void Instructions::initBarrier(const Index &barrier, int64_t arrivals) {
  Value pointer = kernel.sharedPointer(barrier);
  MBarrierInitOp::create(e, pointer, e.integer(arrivals),
                         /*predicate=*/Value());
}

void Instructions::publishBarriers() {
  FenceMbarrierInitOp::create(e);
  fenceAsyncProxy();
}

void Instructions::waitForPhase(const Index &barrier, const Index &parity) {
  // NVVM's op needs a time limit, and with one a waiting warp goes to sleep.
  Value address = addressOf(barrier);
  emitPtx(e, {}, {address, e.value(parity)},
          "{ .reg .pred done; again: "
          "mbarrier.try_wait.parity.shared.b64 done, [$0], $1; "
          "@!done bra again; }",
          "r,r");
}

void Instructions::arrive(const Index &barrier) {
  MBarrierArriveOp::create(e, /*res=*/Type(), kernel.sharedPointer(barrier),
                           /*count=*/Value());
}

void Instructions::arriveInCluster(const Index &barrier, const Index &rank) {
  Value local = kernel.sharedPointer(barrier);
  MBarrierArriveOp::create(
      e, /*res=*/Type(),
      MapaOp::create(e, clusterPointerType(e), local, e.value(rank)),
      /*count=*/Value());
}

void Instructions::arriveAndExpect(const Index &barrier, const Index &bytes) {
  Value pointer = kernel.sharedPointer(barrier);
  MBarrierArriveExpectTxOp::create(e, /*res=*/Type(), pointer, e.value(bytes),
                                   MemScopeKind::CTA, /*relaxed=*/false,
                                   /*predicate=*/Value());
}

void Instructions::arriveAfterCopies(const Index &barrier) {
  CpAsyncMBarrierArriveOp::create(e, kernel.sharedPointer(barrier),
                                  /*noinc=*/true);
}

void Instructions::copyAsync(const Index &to, const GlobalBuffer &buffer,
                             ArrayRef<Access> pieces, int64_t pieceBytes,
                             bool recurs) {
  // Masked pieces are not read, and become zero.
  Index read = 0;
  for (const Access &piece : pieces)
    read = read + e.choose(piece.valid, pieceBytes, 0);
  Value size = read.isConstant() ? Value() : e.value(read);
  const Access &access = pieces.front();
  int64_t bytes = llvm::size(pieces) * pieceBytes;
  Value source = e.offsetPointer(
      buffer.pointer,
      e.choose(access.valid, access.offset + access.uniform, 0));
  CpAsyncOp::create(e, kernel.sharedPointer(to), source, bytes,
                    bytes == 16 && !recurs ? LoadCacheModifierKind::CG
                                           : LoadCacheModifierKind::CA,
                    size);
}

void Instructions::waitForCopies() {
  CpAsyncCommitGroupOp::create(e);
  CpAsyncWaitGroupOp::create(e, 0U);
}

void Instructions::prefetchDescriptor(Value descriptor) {
  PrefetchOp::create(e, PrefetchCacheLevelAttr(), CacheEvictionPriorityAttr(),
                     descriptor, /*predicate=*/Value(), /*tensormap=*/true);
}

void Instructions::loadTensor(const Index &to, Value descriptor,
                              ValueRange coordinates, ValueRange im2colOffsets,
                              const Index &barrier, int64_t sharers) {
  // A cast between the two spaces would take a detour through generic
  // addresses.
  Value target =
      LLVM::IntToPtrOp::create(e, clusterPointerType(e), addressOf(to));
  Value mask = sharers > 1 ? e.integer((1 << sharers) - 1, 16) : Value();
  CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      e, target, descriptor, coordinates, kernel.sharedPointer(barrier),
      im2colOffsets, mask, /*l2CacheHint=*/Value(),
      im2colOffsets.empty() ? TMALoadMode::TILE : TMALoadMode::IM2COL,
      /*isCTAOnly=*/false, CTAGroupKindAttr(), /*predicate=*/Value());
}

void Instructions::storeTensor(const Index &from, Value descriptor,
                               ValueRange coordinates) {
  CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      e, descriptor, kernel.sharedPointer(from), coordinates,
      /*l2CacheHint=*/Value(), TMAStoreMode::TILE, /*predicate=*/Value());
  CpAsyncBulkCommitGroupOp::create(e);
}

void Instructions::waitForStores(int64_t pending) {
  CpAsyncBulkWaitGroupOp::create(e, static_cast<uint32_t>(pending),
                                 /*read=*/e.getUnitAttr());
}

void Instructions::storeMatrices(const Index &row, ValueRange words,
                                 bool transposes) {
  StMatrixOp::create(e, kernel.sharedPointer(row), words,
                     transposes ? MMALayout::col : MMALayout::row,
                     e.getAttr<LdStMatrixShapeAttr>(8, 8),
                     LdStMatrixEltType::B16);
}

Values Instructions::loadMatrices(const Index &row) {
  SmallVector<Type> words(4, e.getI32Type());
  return e.elementsOf(LdMatrixOp::create(
      e, structOf(e, words), kernel.sharedPointer(row), words.size(),
      MMALayout::row, e.getAttr<LdStMatrixShapeAttr>(8, 8),
      LdStMatrixEltType::B16));
}

Value Instructions::matrixDescriptor(tile::SharedType tile, const Index &offset,
                                     int64_t panelLines) {
  // All distances count 16 bytes. In a cluster, the upper bits of an address
  // name the workgroup.
  constexpr int64_t addressSpace = 1 << 18;
  int64_t swizzle = tile.getLayout().getBytes();
  int64_t betweenPanels = tile.isKMajor() ? 1 : panelLines * swizzle / 16;
  int64_t betweenEightLines = 8 * swizzle / 16;
  uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : 3;
  Index base = e.index(addressOf(0));
  Value low =
      e.value((base % addressSpace + offset) / 16 + (betweenPanels << 16));
  Value wide = arith::ExtUIOp::create(e, e.getI64Type(), low);
  return arith::OrIOp::create(
      e, wide,
      e.integer(static_cast<int64_t>(mode << 62) | betweenEightLines << 32,
                64));
}

static StringRef resultConstraint(Type type) {
  return type.isInteger() ? "=r" : "=f";
}

/// Each of `values` is both a result and, in the same register, an operand.
static std::string tiedConstraints(ValueRange values) {
  SmallVector<std::string> constraints;
  for (Value value : values)
    constraints.push_back(resultConstraint(value.getType()).str());
  for (size_t tied : llvm::seq(values.size()))
    constraints.push_back(llvm::utostr(tied));
  return llvm::join(constraints, ",");
}

Value Instructions::fragmentOf(ValueRange elements) {
  Value fragment = e.poison(structOf(e, elements.getTypes()));
  for (auto [i, element] : llvm::enumerate(elements))
    fragment = LLVM::InsertValueOp::create(e, fragment, element,
                                           static_cast<int64_t>(i));
  return fragment;
}

Value Instructions::zeroFragment(Type element, int64_t size) {
  // LLVM would set constants at their first use, which is after wgmma's fence.
  std::string text;
  for (int64_t i : llvm::seq(size))
    text += "mov.b32 $" + llvm::itostr(i) + ", 0; ";
  return fragmentOf(emitPtx(
      e, SmallVector<Type>(size, element), {}, text,
      llvm::join(SmallVector<StringRef>(size, resultConstraint(element)),
                 ",")));
}

Values Instructions::beforeMmas(ValueRange registers) {
  return emitPtx(e, registers.getTypes(), registers, "",
                 tiedConstraints(registers));
}

void Instructions::beginMmas() { WgmmaFenceAlignedOp::create(e); }

/// NVVM's op takes no operand in registers.
static Values multiplyFromRegisters(Emitter &e, const tile::WaveTiling &tiling,
                                    ValueRange left, Value right,
                                    Value accumulator, int64_t columns,
                                    bool adds) {
  int64_t count = columns / 2, tied = accumulator ? count : 0;
  auto list = [](int64_t first, int64_t size) {
    SmallVector<std::string> names;
    for (int64_t number : llvm::seq(first, first + size))
      names.push_back("$" + llvm::itostr(number));
    return "{" + llvm::join(names, ", ") + "}";
  };
  Values operands = accumulator ? e.elementsOf(accumulator) : Values();
  std::string constraints =
      accumulator ? tiedConstraints(operands)
                  : llvm::join(SmallVector<StringRef>(count, "=f"), ",");
  llvm::append_range(operands, left);
  operands.push_back(right);
  return emitPtx(
      e, SmallVector<Type>(count, e.getF32Type()), operands,
      llvm::formatv("{{ .reg .pred adds; setp.ne.b32 adds, {0}, 0; "
                    "wgmma.mma_async.sync.aligned.m64n{1}k16.f32.{2}.{2} {3}, "
                    "{4}, ${5}, adds, 1, 1, {6}; }",
                    adds ? 1 : 0, columns, toString(tiling.sides[0].type),
                    list(0, count), list(count + tied, 4), count + tied + 4,
                    tiling.sides[1].isTransposed ? 1 : 0)
          .str(),
      constraints + ",r,r,r,r,l");
}

Value Instructions::multiply(const tile::WaveTiling &tiling, ValueRange left,
                             Value right, Value accumulator, int64_t columns,
                             bool overwrites) {
  bool adds = accumulator && !overwrites;
  if (left.size() > 1)
    return fragmentOf(multiplyFromRegisters(e, tiling, left, right, accumulator,
                                            columns, adds));
  const target::MatrixInstruction &instruction = *tiling.instruction;
  auto typeOf = [&](unsigned side) {
    ElementType type = tiling.sides[side].type;
    return symbolizeWGMMATypes(isInteger(type) ? "s8" : toString(type)).value();
  };
  bool isWhole = isInteger(instruction.type());
  WGMMAScaleOut kept = adds ? WGMMAScaleOut::one : WGMMAScaleOut::zero;
  if (!accumulator)
    accumulator = e.poison(structOf(
        e, SmallVector<Type>(columns / 2,
                             isWhole ? Type(e.getI32Type()) : e.getF32Type())));
  return WgmmaMmaAsyncOp::create(
      e, accumulator.getType(), accumulator, left[0], right,
      e.getAttr<MMAShapeAttr>(instruction.m, columns, instruction.k), typeOf(0),
      typeOf(1), isWhole ? WGMMATypes::s32 : WGMMATypes::f32, kept,
      WGMMAScaleIn::one, WGMMAScaleIn::one,
      tiling.sides[0].isTransposed ? MMALayout::col : MMALayout::row,
      tiling.sides[1].isTransposed ? MMALayout::row : MMALayout::col,
      /*satfinite=*/nullptr);
}

void Instructions::commitMmas() { WgmmaGroupSyncAlignedOp::create(e); }

void Instructions::waitForMmas(int64_t pending) {
  WgmmaWaitGroupSyncOp::create(e, static_cast<uint64_t>(pending));
}

Values Instructions::finishMmas(Value fragment, int64_t pending) {
  // The accumulators pass through the wait, or LLVM could move their uses above
  // it.
  Values fields = e.elementsOf(fragment);
  return emitPtx(e, ValueRange(fields).getTypes(), fields,
                 "wgmma.wait_group.sync.aligned " + llvm::itostr(pending) + ";",
                 tiedConstraints(fields));
}

} // namespace gemcut::lowering::hopper
