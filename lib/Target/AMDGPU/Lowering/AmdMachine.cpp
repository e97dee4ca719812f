#include "AmdInstructions.h"
#include "gemcut/Dialect/Gemcut/Transforms/Tf32.h"

#include "gemcut/Dialect/Gemcut/Tensors.h"
#include "gemcut/Dialect/Gemcut/Transforms/Scalars.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace gemcut::lowering {
namespace {

class AmdMachine : public Machine {
public:
  using Machine::Machine;

  void declareKernel(Operation *function, int64_t threads, int64_t occupancy,
                     int64_t) override {
    auto size = static_cast<int32_t>(threads);
    function->setAttr("rocdl.kernel", e.getUnitAttr());
    function->setAttr("rocdl.reqd_work_group_size",
                      e.getDenseI32ArrayAttr({size, 1, 1}));
    function->setAttr("rocdl.flat_work_group_size",
                      e.getStringAttr(Twine(size) + "," + Twine(size)));
    if (occupancy > 1)
      function->setAttr("rocdl.waves_per_eu",
                        e.getI32IntegerAttr(llvm::divideCeil(
                            occupancy * threads, chip.waveSize * chip.simds)));
  }

  bool hasDynamicSharedMemory() const override { return false; }

  Index threadId(int64_t threads) override {
    return e.index(
        ROCDL::ThreadIdXOp::create(e, e.getI32Type(), upTo(threads)));
  }

  Index workgroupId(unsigned dimension, int64_t workgroups) override {
    if (dimension == 0)
      return e.index(
          ROCDL::BlockIdXOp::create(e, e.getI32Type(), upTo(workgroups)));
    return e.index(
        ROCDL::BlockIdYOp::create(e, e.getI32Type(), upTo(workgroups)));
  }

  Index uniform(const Index &index) override {
    return e.index(
        ROCDL::ReadfirstlaneOp::create(e, e.getI32Type(), e.value(index)));
  }

  void barrier() override { amdgpu::LDSBarrierOp::create(e); }

  void fence(LLVM::AtomicOrdering ordering) override {
    LLVM::FenceOp::create(e, ordering, "workgroup");
  }

  void keepOrder() override { ROCDL::SchedBarrier::create(e, 0); }

  Value load(const GlobalBuffer &buffer, const Access &access,
             Type type) override {
    if (!buffer.wide) {
      auto [resource, lane, uniform] = amd::addressOf(e, chip, buffer, access);
      return ROCDL::RawPtrBufferLoadOp::create(e, type, resource, lane, uniform,
                                               e.integer(0), nullptr, nullptr,
                                               nullptr);
    }
    // A masked lane reads the buffer's first bytes instead.
    Index offset = e.choose(access.valid, access.offset + access.uniform, 0);
    Value loaded = LLVM::LoadOp::create(
        e, type, e.offsetPointer(buffer.pointer, offset), bytesOf(type));
    if (!access.valid)
      return loaded;
    return arith::SelectOp::create(e, access.valid, loaded, e.zero(type));
  }

  void store(const GlobalBuffer &buffer, const Access &access,
             Value value) override {
    if (!buffer.wide) {
      auto [resource, lane, uniform] = amd::addressOf(e, chip, buffer, access);
      ROCDL::RawPtrBufferStoreOp::create(e, value, resource, lane, uniform,
                                         e.integer(0), nullptr, nullptr,
                                         nullptr);
      return;
    }
    e.when(access.valid, [&] {
      LLVM::StoreOp::create(
          e, value,
          e.offsetPointer(buffer.pointer, access.offset + access.uniform),
          bytesOf(value.getType()));
    });
  }

  Value multiply(const target::MatrixInstruction &instruction,
                 const Fragment &a, const Fragment &b,
                 Value accumulator) override {
    if (instruction.takesScales)
      return multiplyScaled(a, b, accumulator);
    Value left = operandOf(a, instruction), right = operandOf(b, instruction);
    if (instruction.kind == target::MatrixUnit::Wmma)
      return amdgpu::WMMAOp::create(e, accumulator.getType(), instruction.m,
                                    instruction.n, instruction.k, left, right,
                                    accumulator);
    auto mfma = amdgpu::MFMAOp::create(e, accumulator.getType(), instruction.m,
                                       instruction.n, instruction.k,
                                       /*blocks=*/1, left, right, accumulator);
    mfma.setReducePrecision(instruction.type() == ElementType::TF32);
    return mfma;
  }

  /// LLVM 22 would sink a WMMA into the branch around a masked store. It reads
  /// every lane there too, but a reload of its operands skips the masked ones.
  void settle(Value fragment) override {
    int64_t size = cast<VectorType>(fragment.getType()).getNumElements();
    if (llvm::any_of(chip.instructions, [&](const auto &instruction) {
          return instruction.kind == target::MatrixUnit::Wmma &&
                 instruction.d.valueCount() == size;
        }))
      amd::pin(e, fragment);
    // It also lets a vector instruction overwrite an unused result of gfx950's
    // f64 MFMA after 11 wait states, where AMD's manual asks for 19.
    if (cast<VectorType>(fragment.getType()).getElementType().isF64() &&
        chip.findInstruction("mfma_16x16x4_f64_cdna4")) {
      amd::pin(e, fragment);
      for (int16_t waitStates : {16, 3})
        ROCDL::SNopOp::create(e, waitStates - 1);
      amd::pin(e, fragment);
    }
  }

  Value exchange(Value word, const Index &lane, int64_t bit) override {
    return ROCDL::DsBpermuteOp::create(e, e.getI32Type(),
                                       e.value((lane ^ bit) * 4), word);
  }

  Value inAnyLane(Value condition) override {
    Type mask = e.getIntegerType(chip.waveSize);
    Value lanes = ROCDL::BallotOp::create(e, mask, condition);
    return arith::CmpIOp::create(e, arith::CmpIPredicate::ne, lanes,
                                 e.zero(mask));
  }

  Value approximateExp2(Value x) override {
    return ROCDL::ROCDLExp2::create(e, x.getType(), x);
  }

  Value approximateReciprocal(Value x) override {
    return ROCDL::ROCDLRcp::create(e, x.getType(), x);
  }

  /// Adds half a unit for the MFMA to truncate. These three instructions fit
  /// between two MFMAs, which a test for NaN and its wait states would not.
  Value roundToTf32(Value x) override {
    constexpr int32_t half = 1 << (bitsBelowTf32 - 1);
    // A quiet NaN survives the truncation, and saturation keeps its exponent.
    Value quiet = LLVM::CallIntrinsicOp::create(
                      e, x.getType(), e.getStringAttr("llvm.canonicalize"), x)
                      .getResult(0);
    Value bits = arith::MinSIOp::create(e, e.bitcast(quiet, e.getI32Type()),
                                        e.integer(INT32_MAX - half));
    return e.bitcast(LLVM::UAddSat::create(e, bits, e.integer(half)),
                     x.getType());
  }

  Value encodePair(Value low, Value high, ElementType type) override {
    // The instruction saturates only in a mode that kernels do not start in.
    auto fp8 = cast<FloatType>(ir::getElementType(e.getContext(), type));
    Values operands;
    for (Value single : {low, high})
      operands.push_back(saturate({e, single}, fp8).value);
    Value old = e.integer(0), word;
    if (hasFiveExponentBits(type))
      word = ROCDL::CvtPkBf8F32Op::create(e, e.getI32Type(), operands[0],
                                          operands[1], old, false);
    else
      word = ROCDL::CvtPkFp8F32Op::create(e, e.getI32Type(), operands[0],
                                          operands[1], old, false);
    return arith::TruncIOp::create(e, e.getI16Type(), word);
  }

  Values decodePair(Value pair, ElementType type) override {
    Value word = arith::ExtUIOp::create(e, e.getI32Type(), pair);
    auto singles = VectorType::get({2}, e.getF32Type());
    if (hasFiveExponentBits(type))
      return e.elementsOf(
          ROCDL::CvtPkF32Bf8Op::create(e, singles, word, false));
    return e.elementsOf(ROCDL::CvtPkF32Fp8Op::create(e, singles, word, false));
  }

private:
  static bool hasFiveExponentBits(ElementType type) {
    return type == ElementType::E5M2 || type == ElementType::E5M2FNUZ;
  }

  Value operandOf(const Fragment &fragment,
                  const target::MatrixInstruction &instruction) {
    Type type = ir::getElementType(e.getContext(), fragment.type);
    int64_t count = instruction.a.valueCount();
    if (!isFp8(fragment.type))
      return e.join(fragment.words,
                    count > 1 ? VectorType::get({count}, type) : type);
    return arith::BitcastOp::create(
        e, VectorType::get({count}, type),
        e.join(fragment.words, VectorType::get({count}, e.getI8Type())));
  }

  /// The word and the number of the byte that `scale` was taken from. A scaled
  /// MFMA selects that for nothing.
  static std::pair<Value, int64_t> byteBehind(Value scale) {
    Value word;
    APInt bits;
    bool isByte = matchPattern(
        scale, m_Op<arith::ExtUIOp>(m_Op<arith::TruncIOp>(m_Op<arith::ShRUIOp>(
                   matchers::m_Any(&word), m_ConstantInt(&bits)))));
    if (isByte && word.getType().isInteger(32) && bits.getZExtValue() % 8 == 0)
      return {word, bits.getZExtValue() / 8};
    return {scale, 0};
  }

  Value multiplyScaled(const Fragment &a, const Fragment &b,
                       Value accumulator) {
    using enum ElementType;
    constexpr std::array formats = {E4M3, E5M2, FP6, BF6, FP4};
    // Two literal zeros select the instruction that has no scales.
    int64_t noScale = a.scale || b.scale ? 127 : 0;
    Values operands = {e.gather(a.words), e.gather(b.words), accumulator};
    for (const Fragment *side : {&a, &b})
      operands.push_back(
          e.integer(llvm::find(formats, side->type) - formats.begin()));
    for (const Fragment *side : {&a, &b}) {
      auto [word, byte] =
          byteBehind(side->scale ? side->scale : e.integer(noScale));
      operands.append({e.integer(byte), word});
    }
    return ROCDL::mfma_scale_f32_16x16x128_f8f6f4::create(
        e, accumulator.getType(), operands);
  }

  LLVM::ConstantRangeAttr upTo(int64_t end) {
    return LLVM::ConstantRangeAttr::get(e.getContext(), 32, 0, end);
  }
};

} // namespace

std::unique_ptr<Machine> createAmdMachine(Emitter &emitter,
                                          const target::Chip &chip) {
  return std::make_unique<AmdMachine>(emitter, chip);
}

} // namespace gemcut::lowering
