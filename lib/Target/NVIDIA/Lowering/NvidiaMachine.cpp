#include "Conversion/TileToLLVM/Machine.h"
#include "InlinePtx.h"
#include "gemcut/Dialect/Gemcut/Transforms/Tf32.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gemcut::lowering {
namespace {

/// How PTX spells an access of some size. LLVM has no predicated accesses, and
/// a branch around each one would take long to compile.
struct PtxAccess {
  explicit PtxAccess(int64_t bytes)
      : count(std::max<int64_t>(1, bytes / 4)), bits(bytes < 4 ? 16 : 32),
        constraint(bytes < 4 ? "h" : "r"),
        suffix(count > 1 ? ".v" + llvm::itostr(count) + ".b32"
                         : ".b" + llvm::itostr(8 * bytes)) {
    for (int64_t i = 0; i < count; ++i)
      registers += (i ? ", $" : "$") + llvm::itostr(i);
    if (count > 1)
      registers = "{" + registers + "}";
  }

  /// The operand that comes `later` after the data's registers.
  std::string operand(int64_t later) const {
    return "$" + llvm::itostr(count + later);
  }
  std::string constraints(StringRef prefix) const {
    std::string text;
    for (int64_t i = 0; i < count; ++i)
      text += (prefix + constraint + ",").str();
    return text + "l,b";
  }

  int64_t count;
  unsigned bits;
  StringRef constraint;
  std::string suffix, registers;
};

class NvidiaMachine : public Machine {
public:
  using Machine::Machine;

  void declareKernel(Operation *function, int64_t threads, int64_t occupancy,
                     int64_t cluster) override {
    auto alongX = [&](int64_t size) {
      return e.getDenseI32ArrayAttr({static_cast<int32_t>(size), 1, 1});
    };
    function->setAttr("nvvm.kernel", e.getUnitAttr());
    function->setAttr("nvvm.maxntid", alongX(threads));
    function->setAttr("nvvm.minctasm",
                      e.getI32IntegerAttr(static_cast<int32_t>(occupancy)));
    if (cluster > 1)
      function->setAttr("nvvm.cluster_dim", alongX(cluster));
  }

  bool hasDynamicSharedMemory() const override { return true; }

  Index threadId(int64_t threads) override {
    return e.index(NVVM::ThreadIdXOp::create(e, e.getI32Type(), upTo(threads)));
  }

  Index workgroupId(unsigned dimension, int64_t workgroups) override {
    if (dimension == 0)
      return e.index(
          NVVM::BlockIdXOp::create(e, e.getI32Type(), upTo(workgroups)));
    return e.index(
        NVVM::BlockIdYOp::create(e, e.getI32Type(), upTo(workgroups)));
  }

  Index uniform(const Index &index) override {
    Values operands = {e.integer(-1), e.value(index), e.integer(0),
                       e.integer(chip.waveSize - 1)};
    return e.index(NVVM::ShflOp::create(e, e.getI32Type(), operands[0],
                                        operands[1], operands[2], operands[3],
                                        NVVM::ShflKind::idx, nullptr));
  }

  void barrier() override { NVVM::Barrier0Op::create(e); }

  void awaitEarlierKernel() override {
    emitPtx(e, {}, {}, "griddepcontrol.wait;", "~{memory}");
  }

  void admitNextKernel() override {
    emitPtx(e, {}, {}, "griddepcontrol.launch_dependents;", "");
  }

  Value load(const GlobalBuffer &buffer, const Access &access,
             Type type) override {
    Value address = addressOf(buffer, access);
    if (!access.valid)
      return LLVM::LoadOp::create(e, type, address, bytesOf(type));
    PtxAccess ptx(bytesOf(type));
    std::string text;
    for (int64_t i = 0; i < ptx.count; ++i)
      text += ("mov.b" + Twine(ptx.bits) + " $" + Twine(i) + ", 0; ").str();
    text += "@" + ptx.operand(1) + " ld.global" + ptx.suffix + " " +
            ptx.registers + ", [" + ptx.operand(0) + "];";
    Values words =
        emitPtx(e, SmallVector<Type>(ptx.count, e.getIntegerType(ptx.bits)),
                {address, access.valid}, text, ptx.constraints("=&"));
    if (type.isInteger(8))
      return arith::TruncIOp::create(e, type, words[0]);
    return e.join(words, type);
  }

  void store(const GlobalBuffer &buffer, const Access &access,
             Value value) override {
    Value address = addressOf(buffer, access);
    int64_t bytes = bytesOf(value.getType());
    if (!access.valid) {
      LLVM::StoreOp::create(e, value, address, bytes);
      return;
    }
    PtxAccess ptx(bytes);
    if (bytes == 1)
      value = arith::ExtUIOp::create(e, e.getI16Type(), value);
    Values operands = e.regroup(value, e.getIntegerType(ptx.bits));
    operands.append({address, access.valid});
    emitPtx(e, {}, operands,
            "@" + ptx.operand(1) + " st.global" + ptx.suffix + " [" +
                ptx.operand(0) + "], " + ptx.registers + ";",
            ptx.constraints(""));
  }

  Value multiply(const target::MatrixInstruction &instruction,
                 const Fragment &a, const Fragment &b,
                 Value accumulator) override {
    if (isFp8(a.type))
      return arith::AddFOp::create(e, accumulator, multiplyFp8(a, b));
    auto [operandType, ptxType] = operandTypesOf(a.type);
    Values left = e.regroup(a.words, operandType),
           right = e.regroup(b.words, operandType);
    auto accumulatorType = cast<VectorType>(accumulator.getType());
    Values partial = vector::ToElementsOp::create(e, accumulator).getResults();
    // NVVM knows only Ampere's shape for f64.
    if (a.type == ElementType::F64 && instruction.m == 16)
      return vector::FromElementsOp::create(
          e, accumulatorType,
          emitPtx(e, ValueRange(partial).getTypes(),
                  llvm::to_vector(llvm::concat<Value>(left, right, partial)),
                  "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                  "{$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, "
                  "{$10, $11, $12, $13};",
                  "=d,=d,=d,=d,d,d,d,d,d,d,d,d,d,d"));
    std::optional<NVVM::MMAIntOverflow> overflow;
    if (a.type == ElementType::I8)
      overflow = NVVM::MMAIntOverflow::wrapped;
    Value result = NVVM::MmaOp::create(
        e, structOf(e, ValueRange(partial).getTypes()), left, right, partial,
        ArrayRef<int64_t>{instruction.m, instruction.n, instruction.k},
        /*b1Op=*/std::nullopt, overflow, std::array{ptxType, ptxType},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    return vector::FromElementsOp::create(e, accumulatorType,
                                          e.elementsOf(result));
  }

  Value exchange(Value word, const Index &, int64_t bit) override {
    Values operands = {e.integer(-1), e.integer(bit),
                       e.integer(chip.waveSize - 1)};
    return NVVM::ShflOp::create(e, e.getI32Type(), operands[0], word,
                                operands[1], operands[2], NVVM::ShflKind::bfly,
                                nullptr);
  }

  Value inAnyLane(Value condition) override {
    return NVVM::VoteSyncOp::create(e, e.getI1Type(), e.integer(-1), condition,
                                    NVVM::VoteSyncKind::any);
  }

  Value approximateExp2(Value x) override {
    return computePtx(e, x.getType(), x, "ex2.approx.ftz.f32 $0, $1;", "=f,f");
  }

  Value approximateReciprocal(Value x) override {
    return NVVM::RcpApproxFtzF32Op::create(e, x.getType(), x);
  }

  Value roundPair(Value low, Value high, Type half) override {
    return computePtx(e, e.getI32Type(), {high, low},
                      half.isF16() ? "cvt.rn.f16x2.f32 $0, $1, $2;"
                                   : "cvt.rn.bf16x2.f32 $0, $1, $2;",
                      "=r,f,f");
  }

  Value roundToTf32(Value x) override {
    if (!chip.convertsToTf32)
      return gemcut::roundToTf32(e, x);
    return e.bitcast(
        computePtx(e, e.getI32Type(), x, "cvt.rn.tf32.f32 $0, $1;", "=r,f"),
        x.getType());
  }

  Value encodePair(Value low, Value high, ElementType type) override {
    return computePtx(e, e.getI16Type(), {high, low},
                      "cvt.rn.satfinite." + std::string(toString(type)) +
                          "x2.f32 $0, $1, $2;",
                      "=h,f,f");
  }

  Values decodePair(Value pair, ElementType type) override {
    Value word = computePtx(
        e, e.getI32Type(), pair,
        "cvt.rn.f16x2." + std::string(toString(type)) + "x2 $0, $1;", "=r,h");
    Values singles = e.regroup(word, e.getF16Type());
    for (Value &value : singles)
      value = arith::ExtFOp::create(e, e.getF32Type(), value);
    return singles;
  }

private:
  /// Starts from zero, because the instruction's adder keeps too few bits to
  /// carry the accumulator.
  Value multiplyFp8(const Fragment &a, const Fragment &b) {
    Values operands = e.regroup(a.words, e.getI32Type());
    operands.append(e.regroup(b.words, e.getI32Type()));
    operands.push_back(arith::ConstantOp::create(e, e.getF32FloatAttr(0)));
    return e.gather(
        emitPtx(e, SmallVector<Type>(4, e.getF32Type()), operands,
                "mma.sync.aligned.m16n8k32.row.col.f32." +
                    std::string(toString(a.type)) + "." +
                    std::string(toString(b.type)) +
                    ".f32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, {$8, $9}, "
                    "{$10, $10, $10, $10};",
                "=f,=f,=f,=f,r,r,r,r,r,r,f"));
  }

  LLVM::ConstantRangeAttr upTo(int64_t end) {
    return LLVM::ConstantRangeAttr::get(e.getContext(), 32, 0, end);
  }

  Value addressOf(const GlobalBuffer &buffer, const Access &access) {
    return e.offsetPointer(e.offsetPointer(buffer.pointer, access.uniform),
                           access.offset);
  }

  std::pair<Type, NVVM::MMATypes> operandTypesOf(ElementType type) {
    switch (type) {
    case ElementType::F16:
      return {VectorType::get({2}, e.getF16Type()), NVVM::MMATypes::f16};
    case ElementType::BF16:
      return {e.getI32Type(), NVVM::MMATypes::bf16};
    case ElementType::F64:
      return {e.getF64Type(), NVVM::MMATypes::f64};
    case ElementType::I8:
      return {e.getI32Type(), NVVM::MMATypes::s8};
    default:
      return {e.getI32Type(), NVVM::MMATypes::tf32};
    }
  }
};

} // namespace

std::unique_ptr<Machine> createNvidiaMachine(Emitter &emitter,
                                             const target::Chip &chip) {
  return std::make_unique<NvidiaMachine>(emitter, chip);
}

} // namespace gemcut::lowering
