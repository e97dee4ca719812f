// For the few instructions that the NVVM dialect cannot express.

#ifndef GEMCUT_LIB_CONVERSION_DISTRIBUTE_INLINEPTX_H
#define GEMCUT_LIB_CONVERSION_DISTRIBUTE_INLINEPTX_H

#include "Emitter.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace gemcut::distribute {

inline Type structOf(Emitter &e, mlir::TypeRange types) {
  return mlir::LLVM::LLVMStructType::getLiteral(e.getContext(),
                                                llvm::to_vector(types));
}

inline Values fieldsOf(Emitter &e, Value aggregate) {
  auto type = mlir::dyn_cast<mlir::LLVM::LLVMStructType>(aggregate.getType());
  if (!type)
    return {aggregate};
  Values fields;
  for (int64_t i : llvm::seq<int64_t>(llvm::size(type.getBody())))
    fields.push_back(mlir::LLVM::ExtractValueOp::create(e, aggregate, i));
  return fields;
}

/// Stays in order with everything else that has effects.
inline Values emitPtx(Emitter &e, mlir::TypeRange results, ValueRange operands,
                      llvm::StringRef text, llvm::StringRef constraints) {
  Type type = results.empty()       ? Type()
              : results.size() == 1 ? results[0]
                                    : structOf(e, results);
  auto op = mlir::LLVM::InlineAsmOp::create(
      e, type, operands, text, constraints, /*has_side_effects=*/true,
      /*is_align_stack=*/false, mlir::LLVM::tailcallkind::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
  return type ? fieldsOf(e, op.getRes()) : Values();
}

/// For an instruction with one result and no effects.
inline Value computePtx(Emitter &e, Type result, ValueRange operands,
                        llvm::StringRef text, llvm::StringRef constraints) {
  Value value = emitPtx(e, result, operands, text, constraints)[0];
  value.getDefiningOp<mlir::LLVM::InlineAsmOp>().setHasSideEffects(false);
  return value;
}

} // namespace gemcut::distribute

#endif // GEMCUT_LIB_CONVERSION_DISTRIBUTE_INLINEPTX_H
