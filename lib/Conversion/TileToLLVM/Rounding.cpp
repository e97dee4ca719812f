#include "Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace gemcut::lowering {

/// Adds just under half a unit of bf16 to an even number and just over that to
/// an odd one, and truncates. With one packed FMA that is six instructions a
/// pair, and twelve in LLVM's conversion on a chip that has none for it.
static Value halvesToBf16(Emitter &e, Value word) {
  constexpr int32_t signExponentAndLastDigit = ~0x007effff;
  auto singles = VectorType::get({2}, e.getF32Type());
  auto words = VectorType::get({2}, e.getI32Type());
  auto constant = [&](float value) -> Value {
    return arith::ConstantOp::create(e, e.getF32FloatAttr(value));
  };
  // A mixed-precision FMA that adds too little to matter converts at full rate.
  Value pair = e.gather(llvm::map_to_vector(
      e.regroup(word, e.getF16Type()), [&](Value half) -> Value {
        Value single = arith::ExtFOp::create(e, e.getF32Type(), half);
        return LLVM::FMAOp::create(e, single, constant(0x1p-60F), single);
      }));
  Value units = arith::AndIOp::create(
      e, e.bitcast(pair, words),
      e.spread(e.integer(signExponentAndLastDigit), words));
  Value rounded =
      LLVM::FMAOp::create(e, e.bitcast(units, singles),
                          e.spread(constant(0x1.fep-9F), singles), pair);
  Values halves = e.regroup(rounded, e.getI16Type());
  return e.join({halves[1], halves[3]}, e.getI32Type());
}

Value roundWord(Kernel &kernel, Value word, bool toTf32) {
  Emitter &e = kernel.e;
  if (!toTf32)
    return halvesToBf16(e, word);
  return e.bitcast(kernel.machine->roundToTf32(e.bitcast(word, e.getF32Type())),
                   e.getI32Type());
}

} // namespace gemcut::lowering
